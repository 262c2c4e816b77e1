//! Races over what servers keep for each other: checkpoints, the journal, the store and the index.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::support::stress::{fill_for_indexing, indexed_path, size, together};
use crate::support::{Scratch, json, wait_until};

const SERVERS: usize = 4;

/// Too large for the journal, so the store has it. All servers write the same texts.
fn large(round: usize) -> String {
    format!("{round:099}\n").repeat(1000)
}

/// One round is three operations.
#[test]
fn one_rewind_takes_back_overlapping_commands_and_edits_whatever_was_pruned() {
    let scratch = Scratch::allowing_everything();
    for number in 0..SERVERS {
        scratch.write(format!("s{number}/log"), "start\n");
    }
    let before = scratch.tree();
    together(0..SERVERS, |number| {
        let mut server = scratch.serve();
        for round in 0..size(4, 40) {
            let write = json!({"path": format!("s{number}/large"), "content": large(round)});
            server.call("filesystem_write_file", write).outcome("SUCCEEDED");
            // Each file changes in one step, since a checkpoint beside it would keep half of one.
            let script = format!(
                "cd s{number}; echo {round} >> log; tr 0 o < large > $TMPDIR/$$; mv $TMPDIR/$$ copy"
            );
            let ran = server.call("shell_run", json!({"program": "sh", "args": ["-c", script]}));
            assert!(ran.outcome("SUCCEEDED")["changes"]["not_covered"].is_null());
            scratch.admin(&["prune"]).ok();
        }
    });
    let after = scratch.tree();
    scratch.admin(&["rewind", "--since", "1d", "--yes"]).ok();
    assert_eq!(scratch.tree(), before);
    scratch.admin(&["redo"]).ok();
    assert_eq!(scratch.tree(), after);
}

/// One round is an edit and an undo.
#[test]
fn undos_that_race_each_other_and_edits_each_take_back_one_change() {
    let scratch = Scratch::allowing_everything();
    let (rounds, undone) = (size(5, 50), AtomicUsize::new(0));
    together(0..SERVERS, |number| {
        let mut server = scratch.serve();
        for round in 0..rounds {
            let write = json!({"path": format!("s{number}r{round}"), "content": large(round)});
            server.call("filesystem_write_file", write).outcome("SUCCEEDED");
            if round % 5 > 0 {
                let undo = scratch.admin(&["undo"]);
                if undo.code == Some(0) {
                    undone.fetch_add(1, Ordering::Relaxed);
                } else {
                    undo.exits(1).says("has been undone already");
                }
            }
        }
    });
    assert_eq!(scratch.tree().len(), SERVERS * rounds - undone.into_inner());
    let rewinds = together(0..2, |_| scratch.admin(&["rewind", "--since", "1d", "--yes"]));
    assert!(rewinds.iter().any(|ran| ran.code == Some(0)), "{rewinds:#?}");
    assert!(scratch.tree().is_empty());
    scratch.admin(&["audit", "verify"]).ok();
}

/// One round is a save and two searches.
#[test]
fn searches_are_never_stale_while_servers_share_and_rebuild_the_index() {
    let scratch = Scratch::new();
    fill_for_indexing(&scratch);
    let base = scratch.state.join("index/base");
    together(0..2, |number| {
        let mut server = scratch.serve();
        let mut found = |pattern: String| {
            let search = json!({"pattern": pattern, "output": "files"});
            server.call("filesystem_search", search).ok().text("matches").to_owned()
        };
        for round in 0..size(10, 100) {
            if round % 50 == 0 {
                wait_until("the index", || found("absent".into()).is_empty() && base.exists());
            }
            let file = 2 * round + number;
            scratch.write(indexed_path(file), format!("omega {file}\n"));
            if number == 0 && round % 50 == 7 {
                std::fs::remove_file(&base).unwrap();
            }
            assert_eq!(found(format!("omega {file}$")), indexed_path(file) + "\n");
            assert_eq!(found(format!("alpha {file}$")), "");
        }
    });
}
