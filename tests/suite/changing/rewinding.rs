//! Walking back through history: repeated undo, merging, redo, rewind and diff.

use proptest::prelude::*;

use super::*;
use crate::support::{run, seeded};

const LINES: &str = "1\n2\n3\n4\n5\n6\n7\n8\n9\n";

#[track_caller]
fn change(server: &mut Client, change: Value) -> String {
    edit(server, json!([change])).outcome("SUCCEEDED").text("change_id").to_owned()
}

fn edit_as_person(scratch: &Scratch, path: &str, old: &str, new: &str) {
    scratch.write(path, scratch.read(path).replace(old, new));
}

#[test]
fn undo_walks_back_and_redo_forward() {
    let (scratch, mut server) = allowed(&[("f", "a")]);
    scratch.admin(&["redo"]).exits(1).says("no undo");
    for (old, new) in [("a", "b"), ("b", "c"), ("c", "d")] {
        change(&mut server, replacing("f", old, new));
    }
    let steps = [
        ("undo", "c"),
        ("undo", "b"),
        ("redo", "c"),
        ("undo", "b"),
        ("undo", "a"),
        ("redo", "b"),
        ("redo", "c"),
        ("redo", "d"),
    ];
    for (command, expected) in steps {
        scratch.admin(&[command]).ok();
        assert_eq!(scratch.read("f"), expected, "{command}");
    }
    scratch.admin(&["redo"]).exits(1);
    scratch.admin(&["undo"]).ok();
    change(&mut server, creating("g", ""));
    scratch.admin(&["redo"]).exits(1).says("came after");
}

#[test]
fn undo_keeps_a_later_edit_that_merges_cleanly() {
    // The record holds the small file, and the store the large one.
    for filler in [String::new(), "filler\r\n".repeat(20_000)] {
        let (scratch, mut server) = allowed(&[("f", &format!("{LINES}{filler}")), ("g", "old")]);
        edit(&mut server, json!([replacing("f", "2", "agent"), replacing("g", "old", "new")]))
            .outcome("SUCCEEDED");
        edit_as_person(&scratch, "f", "agent", "both");
        scratch.admin(&["undo"]).exits(1).says("f has changed");
        assert_eq!(scratch.read("g"), "new");
        edit_as_person(&scratch, "f", "both", "agent");
        edit_as_person(&scratch, "f", "8", "person");
        scratch.admin(&["undo"]).ok();
        assert!(scratch.read("f") == format!("{}{filler}", LINES.replace('8', "person")));
        edit_as_person(&scratch, "f", "5", "again");
        scratch.admin(&["redo"]).ok();
        assert!(scratch.read("f").starts_with("1\nagent\n3\n4\nagain\n6\n7\nperson\n9\n"));
    }
}

#[test]
fn utf16_merges_as_text_and_binary_data_does_not_merge() {
    let (scratch, mut server) = allowed(&[]);
    let save = |text: &str| scratch.write("f", utf16(text, u16::to_le_bytes));
    save(LINES);
    change(&mut server, replacing("f", "2", "agent"));
    save(&LINES.replace('2', "agent").replace('8', "\u{10a}"));
    scratch.admin(&["undo"]).ok();
    assert_eq!(scratch.bytes("f"), utf16(&LINES.replace('8', "\u{10a}"), u16::to_le_bytes));

    scratch.write("f", LINES);
    change(&mut server, replacing("f", "2", "agent"));
    edit_as_person(&scratch, "f", "8", "\0");
    scratch.admin(&["undo"]).exits(1).says("cannot be merged");
}

#[test]
fn a_later_edit_moves_back_with_its_file() {
    let (scratch, mut server) = allowed(&[("a", LINES)]);
    edit(&mut server, json!([moving("a", "b"), replacing("b", "2", "agent")])).outcome("SUCCEEDED");
    edit_as_person(&scratch, "b", "8", "person");
    scratch.admin(&["undo"]).ok();
    assert_eq!((scratch.read("a"), scratch.exists("b")), (LINES.replace('8', "person"), false));
}

#[test]
fn undo_passes_a_change_that_the_person_has_reverted() {
    let (scratch, mut server) = allowed(&[("f", "a"), ("g", "a")]);
    change(&mut server, replacing("f", "a", "b"));
    change(&mut server, replacing("g", "a", "b"));
    scratch.write("g", "a");
    scratch.admin(&["undo"]).ok().says("No file had to change");
    scratch.admin(&["undo"]).ok();
    assert_eq!(scratch.read("f"), "a");
}

#[test]
fn rewind_shows_asks_and_takes_back_only_the_agents_part() {
    let (scratch, mut server) = allowed(&[("f", LINES), ("gone", "x\n")]);
    change(&mut server, creating("earlier", "stays\n"));
    let first = change(&mut server, replacing("f", "1", "one"));
    edit_as_person(&scratch, "f", "5", "person");
    change(&mut server, replacing("f", "9", "nine"));
    change(&mut server, deleting("gone"));
    change(&mut server, creating("d/new", "y\n"));
    scratch.write("theirs", "");
    let late = scratch.tree();

    let diff = scratch
        .admin(&["diff", "--since", &first])
        .ok()
        .says("+one")
        .says("+nine")
        .says("delete gone");
    assert!(!diff.stdout.contains("+person") && !diff.stdout.contains("earlier"), "{diff:?}");
    assert!(!scratch.admin(&["diff", &first]).ok().says("+one").stdout.contains("nine"));
    scratch.admin(&["diff", "--since", "1h"]).ok().says("create earlier");

    scratch.admin(&["rewind", &first]).exits(1).says("-nine").says("Cancelled");
    assert_eq!(scratch.tree(), late);
    run(&mut scratch.admin_command(&["rewind", &first]), "y\n").ok().says("3 later changes");
    assert_eq!(scratch.tree().into_keys().collect::<Vec<_>>(), ["earlier", "f", "gone", "theirs"]);
    assert_eq!(scratch.read("f"), LINES.replace('5', "person"));
    scratch.admin(&["redo"]).ok();
    assert_eq!(scratch.tree(), late);
    scratch.admin(&["rewind", "--since", "1h", "--yes"]).ok();
    assert!(!scratch.exists("earlier"));
    scratch.admin(&["undo"]).exits(1).says("no change");
    scratch.admin(&["rewind", "--since", "2999-01-01", "--yes"]).exits(1).says("no change");
    scratch.admin(&["rewind", "--since", "soon"]).exits(2).says("2h");
}

#[test]
fn a_rewind_that_cannot_keep_the_persons_work_changes_nothing() {
    let (scratch, mut server) = allowed(&[("f", "a")]);
    let first = change(&mut server, creating("new", "agent"));
    change(&mut server, replacing("f", "a", "b"));
    scratch.write("new", "person");
    scratch.admin(&["rewind", &first, "--yes"]).exits(1).says("new has changed");
    assert_eq!(scratch.read("f"), "b");
}

proptest! {
    #![proptest_config(seeded(12))]

    /// The model is an editor's: a list of states, and a place in it.
    #[test]
    fn any_walk_through_history_gives_the_trees_that_were(steps in prop::collection::vec((0..8_usize, 0..4_usize), 14)) {
        const PATHS: [&str; 4] = ["a", "d", "d/b", "d/e/c"];
        let (scratch, mut server) = allowed(&[("a", "0"), ("d/b", "0")]);
        let (mut states, mut at) = (vec![(String::new(), scratch.tree())], 0);
        let first = scratch.tree();
        for (nth, (kind, path)) in steps.into_iter().enumerate() {
            let change = match kind {
                0 | 1 => creating(PATHS[path], &nth.to_string()),
                2 => deleting(PATHS[path]),
                3 | 4 => moving(PATHS[path], PATHS[(path + kind - 2) % 4]),
                _ => {
                    let (command, next) = if kind < 7 { ("undo", usize::checked_sub(at, 1)) } else { ("redo", Some(at + 1)) };
                    let next = next.filter(|&next| next < states.len());
                    scratch.admin(&[command]).exits(i32::from(next.is_none()));
                    at = next.unwrap_or(at);
                    prop_assert_eq!(&scratch.tree(), &states[at].1);
                    continue;
                }
            };
            if let Some(id) = edit(&mut server, json!([change])).fields["change_id"].as_str() {
                at += 1;
                states.truncate(at);
                states.push((id.to_owned(), scratch.tree()));
            }
        }
        if let Some((id, _)) = states.get(1) {
            scratch.admin(&["rewind", id, "--yes"]).ok();
        }
        prop_assert_eq!(scratch.tree(), first);
    }
}

#[cfg(unix)]
#[test]
fn undoing_a_direct_command_asks_first_and_names_what_was_too_large_to_keep() {
    let scratch = Scratch::with_config("retention: {max-mib: 8}");
    scratch.write("small", "old\n");
    let command = json!({"program": "sh", "args": ["-c", "echo new > small; rm -f large"], "sandboxed": false});
    scratch.write("large", vec![b'x'; 5 << 20]);
    scratch.serve().call_approved("shell_run", command).outcome("SUCCEEDED");
    scratch.admin(&["changes"]).ok().says("echo new");
    scratch.admin(&["undo"]).exits(1).says("-new").says("large");
    assert_eq!(scratch.read("small"), "new\n");
    scratch.admin(&["undo", "--yes"]).ok().says("Not restored");
    assert_eq!(scratch.read("small"), "old\n");
}
