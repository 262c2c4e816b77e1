//! A fault may waste an approval. It never replays one, and never makes one up.

use crate::changes::{NEW, OLD, changes, fill, recover};
use crate::faults::{Victim, at_every_point, outcome};
use crate::support::{Scratch, json};

fn requested() -> (Scratch, String) {
    let scratch = fill(Scratch::new());
    let id = scratch.serve().ask("filesystem_edit", changes());
    (scratch, id)
}

#[test]
fn a_request_on_a_new_state_root() {
    let prepare = || (fill(Scratch::new()), Victim::server("filesystem_edit", changes()), ());
    at_every_point("requesting", prepare, |scratch, (), _, ran| {
        assert_eq!(scratch.tree(), *OLD);
        if outcome(ran).is_some_and(|outcome| outcome == "APPROVAL_REQUIRED") {
            assert_eq!(scratch.requests().len(), 1);
        }
        scratch.serve().call_approved("filesystem_edit", changes()).outcome("SUCCEEDED");
        assert_eq!((scratch.tree(), scratch.requests()), (NEW.clone(), vec![]));
    });
}

#[test]
fn an_approval() {
    let prepare = || {
        let (scratch, id) = requested();
        (scratch, Victim::admin(&["approve", &id], "APPROVE\n"), id)
    };
    at_every_point("approving", prepare, |scratch, id, _, ran| {
        if scratch.requests()[0]["status"] == "PENDING" {
            assert_ne!(ran.code, Some(0), "a false success: {ran:#?}");
            scratch.approve(id);
        }
        let mut server = scratch.serve();
        server.resume(id).outcome("SUCCEEDED");
        server.resume(id).outcome("APPROVAL_CONSUMED");
    });
}

#[test]
fn resuming_a_change() {
    let prepare = || {
        let (scratch, id) = requested();
        scratch.approve(&id);
        (scratch, Victim::server("toolhub_resume", json!({"request_id": id})), id)
    };
    at_every_point("resuming a change", prepare, |scratch, id, _, ran| {
        let stands = recover(scratch);
        assert!(outcome(ran).is_none_or(|outcome| stands == (outcome == "SUCCEEDED")), "{ran:#?}");
        if stands {
            // With the old files back, only the spent approval keeps it from happening again.
            scratch.admin(&["undo"]).ok();
        }
        let again = scratch.serve().resume(id);
        if stands || again.is_error {
            again.outcome("APPROVAL_CONSUMED");
            assert_eq!(scratch.tree(), *OLD);
        }
    });
}

#[test]
fn resuming_a_command() {
    let prepare = || {
        let scratch = Scratch::new();
        scratch.write("runs", "");
        let id = scratch
            .serve()
            .ask("shell_run", json!({"program": "sh", "args": ["-c", "printf x >> runs"]}));
        scratch.approve(&id);
        (scratch, Victim::call("toolhub_resume", json!({"request_id": id})), id)
    };
    at_every_point("resuming a command", prepare, |scratch, id, _, ran| {
        let again = scratch.serve().resume(id);
        let reported = [outcome(ran).as_deref(), again["outcome"].as_str()]
            .map(|outcome| outcome == Some("SUCCEEDED"));
        let runs = scratch.read("runs").len();
        assert!(
            (usize::from(reported[0]) + usize::from(reported[1])..=1).contains(&runs),
            "{runs} runs: {ran:#?} {again}"
        );
    });
}
