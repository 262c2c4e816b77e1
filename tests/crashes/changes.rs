//! A change, its undo and its recovery are each all or nothing.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use crate::faults::{Fault, Victim, at_every_point, outcome};
use crate::support::{Node, Scratch, Value, json};

pub type Tree = BTreeMap<String, Node>;

/// One of every kind of step.
pub fn changes() -> Value {
    json!({"changes": [
        {"path": "a", "old_text": "old", "new_text": "new"},
        {"op": "create", "path": "made/deep/b", "content": "b"},
        {"op": "move", "path": "c", "to": "made/c"},
        {"op": "move", "path": "link", "to": "made/link"},
        {"op": "delete", "path": "folder"},
        {"op": "create", "path": "folder", "content": "now a file"},
        {"path": "z", "old_text": "old", "new_text": "new"},
    ]})
}

pub fn fill(scratch: Scratch) -> Scratch {
    for path in ["a", "c", "folder/d", "z"] {
        scratch.write(path, format!("old {path}\n"));
    }
    scratch.symlink("a", "link");
    scratch
}

fn unchanged() -> Scratch {
    fill(Scratch::allowing_everything())
}

fn changed() -> Scratch {
    let scratch = unchanged();
    scratch.serve().call("filesystem_edit", changes()).outcome("SUCCEEDED");
    scratch
}

pub static OLD: LazyLock<Tree> = LazyLock::new(|| unchanged().tree());
pub static NEW: LazyLock<Tree> = LazyLock::new(|| changed().tree());

/// Starts a server, which recovers what was interrupted, and returns whether the change stands.
#[track_caller]
pub fn recover(scratch: &Scratch) -> bool {
    for (path, node) in scratch.tree().iter().filter(|(path, _)| !path.contains(".toolhub-")) {
        assert!([OLD.get(path), NEW.get(path)].contains(&Some(node)), "{path} is torn: {node:?}");
    }
    scratch.serve().ping();
    let tree = scratch.tree();
    assert!(tree == *OLD || tree == *NEW, "neither all nor nothing: {tree:#?}");
    tree == *NEW
}

pub fn recorded(scratch: &Scratch) -> usize {
    scratch.admin(&["changes", "--json"]).ok().json().as_array().unwrap().len()
}

#[test]
fn a_change_of_many_files() {
    let prepare = || (unchanged(), Victim::server("filesystem_edit", changes()), ());
    at_every_point("changing", prepare, |scratch, (), fault, ran| {
        let at_once = scratch.tree();
        let stands = recover(scratch);
        if let Some(outcome) = outcome(ran) {
            assert_eq!(stands, outcome == "SUCCEEDED", "{ran:#?}");
        }
        assert!(
            fault != Fault::DiskFull || at_once == scratch.tree(),
            "left for the next start: {at_once:#?}"
        );
        assert_eq!(recorded(scratch), usize::from(stands));
        if stands {
            scratch.admin(&["undo"]).ok();
            assert_eq!(scratch.tree(), *OLD);
        }
    });
}

#[test]
fn a_write_that_starts_a_new_journal_file() {
    let prepare = || {
        let scratch = fill(Scratch::with_config(
            "filesystem: {default-action: allow}\nretention: {max-mib: 8}",
        ));
        scratch.write("big", vec![b'x'; 1 << 20]);
        let reply = scratch
            .serve()
            .call("filesystem_edit", json!({"changes": [{"op": "delete", "path": "big"}]}));
        let victim =
            Victim::server("filesystem_write_file", json!({"path": "a", "content": "new a\n"}));
        (scratch, victim, reply.text("change_id").to_owned())
    };
    at_every_point("sealing the journal", prepare, |scratch, earlier, _, ran| {
        let stands = recorded(scratch) == 2;
        assert!(outcome(ran).is_none_or(|outcome| stands == (outcome == "SUCCEEDED")), "{ran:#?}");
        assert_eq!(scratch.read("a"), if stands { "new a\n" } else { "old a\n" });
        assert_eq!(scratch.tree().len(), OLD.len());
        scratch.admin(&["undo", earlier]).ok();
        assert_eq!(scratch.bytes("big").len(), 1 << 20);
    });
}

#[test]
fn an_undo() {
    at_every_point(
        "undoing",
        || (changed(), Victim::admin(&["undo"], ""), ()),
        |scratch, (), _, ran| {
            let stands = recover(scratch);
            assert!(!(stands && ran.code == Some(0)), "a false success: {ran:#?}");
            assert_eq!(recorded(scratch), if stands { 1 } else { 2 });
            scratch.admin(&[if stands { "undo" } else { "redo" }]).ok();
            assert_eq!(scratch.tree(), if stands { &*OLD } else { &*NEW }.clone());
        },
    );
}

/// A world in which the server was killed with only `z` left to put in place.
fn interrupted() -> Scratch {
    let victim = Victim::server("filesystem_edit", changes());
    let points = victim.points(&unchanged());
    let last = points
        .iter()
        .rfind(|point| point.call.name == "rename" && point.call.arguments.contains(&"z".into()));
    let scratch = unchanged();
    victim.suffer(&scratch, last.unwrap(), Fault::Kill).unwrap();
    assert_eq!([scratch.read("a"), scratch.read("z")], ["new a\n", "old z\n"]);
    scratch
}

#[test]
fn a_recovery() {
    let prepare = || (interrupted(), Victim::server("toolhub_ping", json!({})), ());
    at_every_point("recovering", prepare, |scratch, (), _, _| {
        assert!(!recover(scratch));
        assert_eq!(recorded(scratch), 0);
    });
}

#[test]
fn recovery_keeps_what_a_person_has_saved_since() {
    for path in ["a", "c", "made/c", "made/deep/theirs", "z"] {
        let (scratch, expected) = (interrupted(), unchanged());
        scratch.write(path, "theirs");
        expected.write(path, "theirs");
        scratch.serve().ping();
        assert_eq!(scratch.tree(), expected.tree());
    }
}
