//! A staged command's files and disposable folders land together or not at all, and its staging
//! folder never stays. These need bubblewrap.

use std::sync::LazyLock;

use crate::changes::{Tree, recorded};
use crate::faults::{Victim, at_every_point, at_many_points, outcome};
use crate::intercept::Response;
use crate::support::{Scratch, json, tree};

/// It rewrites, creates and deletes files; and replaces, adds to and deletes disposable folders.
const SCRIPT: &str = "echo new > a; mkdir -p made/node_modules; echo b > made/b; \
    echo m > made/node_modules/m; echo new > node_modules/kept; echo n > node_modules/new; \
    rm -r gone; chmod 750 mode";

fn filled(config: &str) -> Scratch {
    let scratch = Scratch::with_config(config);
    for path in ["a", "gone/c", "gone/node_modules/d", "mode/e", "node_modules/kept"] {
        scratch.write(path, "old\n");
    }
    scratch
}

fn approved() -> (Scratch, String) {
    let scratch = filled("execution: {default-action: allow}");
    let command = json!({"program": "sh", "args": ["-c", SCRIPT]});
    let id = scratch.serve().call("shell_run", command).outcome("CHANGES_PENDING").request_id();
    scratch.approve(&id);
    (scratch, id)
}

static OLD: LazyLock<Tree> = LazyLock::new(|| filled("").tree());
static NEW: LazyLock<Tree> = LazyLock::new(|| {
    let scratch = filled("");
    let mut native = scratch.command("sh");
    crate::support::run(native.args(["-c", SCRIPT]).current_dir(&scratch.workspace), "").ok();
    scratch.tree()
});

#[test]
fn landing_a_change_that_waited() {
    let prepare = || {
        let (scratch, id) = approved();
        (scratch, Victim::call("toolhub_resume", json!({"request_id": id})), ())
    };
    at_every_point("landing", prepare, |scratch, (), _, ran| {
        scratch.serve().finish();
        let stands = recorded(scratch) == 1;
        assert_eq!(scratch.tree(), if stands { &*NEW } else { &*OLD }.clone());
        assert_eq!(scratch.mode("mode") == 0o750, stands);
        assert!(outcome(ran).is_none_or(|outcome| stands == (outcome == "SUCCEEDED")), "{ran:#?}");
        let staged =
            tree(&scratch.state).into_keys().filter(|name| name.starts_with("store/held/"));
        assert_eq!(staged.count() == 0, scratch.requests().is_empty());
    });
}

#[test]
fn a_request_that_is_listed_but_not_flushed_keeps_its_changes() {
    let scratch = filled("execution: {default-action: allow}");
    let (mut is_listed, mut has_failed) = (false, false);
    let victim = Victim::call("shell_run", json!({"program": "sh", "args": ["-c", SCRIPT]}));
    let ran = victim.run(&scratch, |call| {
        is_listed |= call.name == "rename"
            && call.arguments.last().is_some_and(|to| to.ends_with("approvals.json"));
        if is_listed && call.name == "fsync" && !std::mem::replace(&mut has_failed, true) {
            return Response::DiskFull;
        }
        Response::Proceed
    });
    assert!(has_failed);
    assert_eq!(outcome(&ran).unwrap(), "CHANGES_PENDING");
    let id = scratch.requests()[0]["request_id"].as_str().unwrap().to_owned();
    scratch.approve(&id);
    scratch.serve().resume(&id).outcome("SUCCEEDED");
    assert_eq!(scratch.tree(), *NEW);
}

#[test]
fn a_rewind_that_restores_a_repository_and_then_takes_back_its_commit() {
    let prepare = || {
        let scratch = filled("execution: {default-action: allow}");
        let git = "git -C inner -c user.name=Test -c user.email=test@example.org";
        let commit = format!("{git} add -A; {git} commit -q --allow-empty -m One");
        let mut native = scratch.command("sh");
        native.args(["-c", &format!("git init -q --template= inner; {commit}")]);
        crate::support::run(native.current_dir(&scratch.workspace), "").ok();
        let mut server = scratch.serve();
        for script in [&format!("echo 1 > inner/f; {commit}"), "rm -rf inner"] {
            let command = json!({"program": "sh", "args": ["-c", script]});
            let id = server.call("shell_run", command).request_id();
            scratch.approve(&id);
            server.resume(&id).outcome("SUCCEEDED");
        }
        server.finish();
        (scratch, Victim::admin(&["rewind", "--since", "1h", "--yes"], ""), ())
    };
    at_many_points("rewinding", prepare, |scratch, (), _, _| {
        scratch.serve().finish();
        if recorded(scratch) == 2 {
            assert_eq!(scratch.tree(), *OLD);
            scratch.admin(&["rewind", "--since", "1h", "--yes"]).ok();
        }
        assert_eq!(scratch.git(&["-C", "inner", "log", "--format=%s"]).trim(), "One");
        assert_eq!(scratch.git(&["-C", "inner", "status", "-s"]), "");
    });
}
