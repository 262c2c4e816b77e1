//! No fault loses content that a request or the journal refers to, or leaves any that nothing does.

use crate::changes::recorded;
use crate::faults::{Victim, at_every_point, outcome};
use crate::support::{Scratch, Value, json, tree};

fn large(word: &str) -> String {
    format!("{word}\n").repeat(20_000)
}

fn write(word: &str) -> Value {
    json!({"path": "f", "content": large(word)})
}

fn holding_old(scratch: Scratch) -> Scratch {
    scratch.write("f", large("old"));
    scratch.serve().finish();
    scratch
}

fn objects_after_pruning(scratch: &Scratch) -> usize {
    scratch.admin(&["prune"]).ok();
    tree(&scratch.state).keys().filter(|name| name.starts_with("store/objects/")).count()
}

#[test]
fn a_change_whose_undo_data_is_in_the_store() {
    let victim = || Victim::server("filesystem_write_file", write("new"));
    let prepare = || (holding_old(Scratch::allowing_everything()), victim(), ());
    at_every_point("storing undo data", prepare, |scratch, (), _, ran| {
        // Collecting comes first: it must spare what an interrupted change needs.
        scratch.admin(&["prune"]).ok();
        let stands = recorded(scratch) == 1;
        assert!(outcome(ran).is_none_or(|outcome| stands == (outcome == "SUCCEEDED")), "{ran:#?}");
        assert_eq!(objects_after_pruning(scratch) > 0, stands);
        if stands {
            assert!(scratch.read("f") == large("new"));
            scratch.admin(&["undo"]).ok();
        }
        assert!(scratch.read("f") == large("old") && scratch.tree().len() == 1);
    });
}

#[test]
fn a_request_whose_content_is_in_the_store() {
    let prepare =
        || (holding_old(Scratch::new()), Victim::server("filesystem_write_file", write("new")), ());
    at_every_point("storing a request", prepare, |scratch, (), _, _| {
        let requests = scratch.requests();
        assert_eq!(objects_after_pruning(scratch), 2 * requests.len());
        if let Some(id) = requests.first().and_then(|request| request["request_id"].as_str()) {
            scratch.approve(id);
            scratch.serve().resume(id).outcome("SUCCEEDED");
            assert!(scratch.read("f") == large("new"));
        }
    });
}

#[test]
fn a_collection() {
    let prepare = || {
        let scratch = holding_old(Scratch::new());
        let mut server = scratch.serve();
        server.call_approved("filesystem_write_file", write("new")).outcome("SUCCEEDED");
        let waiting = server.ask("filesystem_write_file", write("next"));
        scratch.admin(&["reject", &server.ask("filesystem_write_file", write("bad"))]).ok();
        (scratch, Victim::admin(&["prune"], ""), waiting)
    };
    at_every_point("collecting", prepare, |scratch, waiting, _, _| {
        assert_eq!(objects_after_pruning(scratch), 3);
        scratch.approve(waiting);
        scratch.serve().resume(waiting).outcome("SUCCEEDED");
        scratch.admin(&["rewind", "--since", "1h", "--yes"]).ok();
        assert!(scratch.read("f") == large("old"));
    });
}

#[test]
fn the_upgrade_of_an_old_state_root() {
    let prepare = || {
        let scratch = Scratch::new();
        let id =
            scratch.serve().ask("filesystem_write_file", json!({"path": "f", "content": "new"}));
        for (name, new, old) in [("workspace-binding.json", 2, 1), ("approvals.json", 4, 3)] {
            let file = scratch.state.join(name);
            let version = |number| format!("\"schema_version\":{number}");
            scratch.write(&file, scratch.read(&file).replace(&version(new), &version(old)));
        }
        (scratch, Victim::server("toolhub_ping", json!({})), id)
    };
    at_every_point("upgrading", prepare, |scratch, id, _, _| {
        scratch.approve(id);
        scratch.serve().resume(id).outcome("SUCCEEDED");
    });
}
