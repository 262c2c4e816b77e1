//! From its start to its undo, a command's files and commit stand or fall together. All but the
//! checkpoint and the rewind need bubblewrap.

use std::sync::LazyLock;

use crate::changes::recorded;
use crate::faults::{Victim, at_many_points, outcome};
use crate::intercept::Response;
use crate::state::{AUTHOR, files, person};
use crate::support::{Node, Scratch, Value, json, run, tree};

pub const AUTO: &str = "execution: {default-action: allow}\nfilesystem: {default-action: allow}\n\
    git: {changes: allow}\n";
const UNSANDBOXED: &str = "execution: {default-action: allow, sandboxed: false}\n\
    filesystem: {default-action: allow}\n";
const SCRIPT: &str = "echo new > a; echo b > b; git add a b; git commit -qm Work";

/// The files, and `HEAD` with what is staged.
type Project = (Vec<String>, String);

fn sh(script: &str) -> Value {
    json!({"program": "sh", "args": ["-c", format!("{AUTHOR}{script}")]})
}

fn project(config: &str) -> Scratch {
    static TEMPLATE: LazyLock<Vec<(String, Node)>> = LazyLock::new(|| {
        let scratch = Scratch::new();
        scratch.write("a", "old\n");
        scratch.commit("Start");
        scratch.git(&["config", "maintenance.auto", "false"]);
        scratch.tree().into_iter().collect()
    });
    let scratch = Scratch::with_config(config);
    for (path, node) in &*TEMPLATE {
        match node {
            Node::File(bytes) => scratch.write(path, bytes),
            _ => scratch.mkdir(path),
        };
    }
    scratch
}

/// It also asserts that no object is missing, and that nothing keeps the person's git out.
#[track_caller]
fn state(scratch: &Scratch) -> Project {
    let locks = tree(&scratch.path(".git")).into_keys().filter(|name| name.ends_with(".lock"));
    assert_eq!(locks.collect::<Vec<_>>(), [""; 0]);
    (files(scratch), person(scratch, "git rev-list --objects HEAD; git ls-files --stage"))
}

static OLD: LazyLock<Project> = LazyLock::new(|| state(&project("")));
static NEW: LazyLock<Project> = LazyLock::new(|| {
    let scratch = project("");
    person(&scratch, SCRIPT);
    state(&scratch)
});

fn recover(scratch: &Scratch) {
    assert_eq!(scratch.serve().finish().stderr, "");
}

#[track_caller]
fn assert_staging_folders(scratch: &Scratch, expected: usize) {
    let held = scratch.state.join("store/held");
    let found = std::fs::read_dir(&held).map_or(0, Iterator::count);
    assert_eq!(found, expected, "{:#?}", tree(&held).keys());
}

#[test]
fn staging_and_landing_a_commit() {
    let prepare = || (project(AUTO), Victim::call("shell_run", sh(SCRIPT)), ());
    at_many_points("staging and landing a commit", prepare, |scratch, (), _, ran| {
        recover(scratch);
        // If the repository could not be recorded, what git wrote is for a person to decide.
        if outcome(ran).as_deref() == Some("CHANGES_PENDING") {
            scratch.admin(&["reject", scratch.requests()[0]["request_id"].as_str().unwrap()]).ok();
            recover(scratch);
        }
        let stands = recorded(scratch) == 1;
        // A fault in trying out the overlay makes it a direct command, which cannot commit.
        if !ran.stdout.contains(".git is read-only") {
            assert_eq!(&state(scratch), if stands { &*NEW } else { &*OLD }, "{ran:#?}");
            assert!(outcome(ran).is_none_or(|it| stands == (it == "SUCCEEDED")), "{ran:#?}");
        }
        assert_staging_folders(scratch, 0);
        if stands {
            scratch.admin(&["undo", "--yes"]).ok();
            assert_eq!(state(scratch), *OLD);
        }
    });
}

#[test]
fn a_full_disk_leaves_no_lock_that_keeps_the_persons_git_out() {
    const LOCK: &str = "/.git/index.lock";
    const DRAFT: &str = "/.git/index.toolhub-";
    // Which calls fail on which file, and how many times at most.
    for (failing, most_failures) in [
        (&[("write", DRAFT), ("write", LOCK)][..], usize::MAX),
        (&[("link", LOCK), ("write", LOCK)], usize::MAX),
        (&[("unlink", LOCK)], 1),
        (&[("unlink", LOCK)], usize::MAX),
    ] {
        let (scratch, mut failures) = (project(AUTO), 0);
        let ran = Victim::call("shell_run", sh(SCRIPT)).run(&scratch, |call| {
            let is_on = |file: &str| call.arguments.iter().any(|path| path.contains(file));
            let is_chosen = failing.iter().any(|&(name, file)| call.name == name && is_on(file));
            if !is_chosen || failures == most_failures {
                return Response::Proceed;
            }
            failures += 1;
            Response::DiskFull
        });
        assert!(ran.stdout.contains("No space left on device"), "{failing:?}: {ran:#?}");
        recover(&scratch);
        assert_eq!(state(&scratch), *OLD, "{failing:?}: {ran:#?}");
    }
}

#[test]
fn staging_changes_for_a_person() {
    let prepare = || {
        let scratch = Scratch::with_config("execution: {default-action: allow}");
        scratch.write("a", "old\n");
        (scratch, Victim::call("shell_run", sh("echo new > a")), ())
    };
    at_many_points("staging for a person", prepare, |scratch, (), _, ran| {
        recover(scratch);
        let requests = scratch.requests();
        // A request whose flush failed may be listed, though its changes were dropped.
        let is_dropped = outcome(ran).as_deref() == Some("CHANGES_REFUSED");
        assert_staging_folders(scratch, if is_dropped { 0 } else { requests.len() });
        assert_eq!(scratch.read("a"), "old\n");
        assert!(outcome(ran).as_deref() != Some("CHANGES_PENDING") || requests.len() == 1);
        if let Some(id) = requests.first().and_then(|request| request["request_id"].as_str()) {
            run(&mut scratch.admin_command(&["approve", id]), "APPROVE\n");
            assert_eq!(scratch.serve().resume(id).is_error, is_dropped);
            assert_eq!(scratch.read("a"), if is_dropped { "old\n" } else { "new\n" });
        }
    });
}

#[test]
fn moving_a_control_file_aside() {
    let plant = json!({"program": "touch", "args": [".mcp.json"], "direct": true});
    let prepare = || (Scratch::with_config(AUTO), Victim::call("shell_run", plant.clone()), ());
    at_many_points("moving aside", prepare, |scratch, (), _, ran| {
        recover(scratch);
        assert!(!scratch.exists(".mcp.json"), "{ran:#?}");
    });
}

#[test]
fn the_checkpoints_of_a_direct_command() {
    let prepare = || (project(UNSANDBOXED), Victim::call("shell_run", sh(SCRIPT)), ());
    at_many_points("taking checkpoints", prepare, |scratch, (), _, ran| {
        // Collecting comes first: it must spare what an interrupted command needs.
        scratch.admin(&["prune"]).ok();
        let has_run = scratch.exists("b");
        assert!(outcome(ran).is_none_or(|outcome| has_run == (outcome == "SUCCEEDED")), "{ran:#?}");
        assert_eq!(recorded(scratch), usize::from(has_run), "{ran:#?}");
        if has_run {
            scratch.admin(&["undo", "--yes"]).ok();
        }
        let (files, repository) = state(scratch);
        assert_eq!(files, OLD.0);
        assert!(repository == OLD.1 || ran.stdout.contains("\".git: "), "not named: {ran:#?}");
    });
}

#[test]
fn a_rewind_of_an_edit_and_a_commit() {
    let rewind = ["rewind", "--since", "1d", "--yes"];
    let prepare = || {
        let scratch = project(UNSANDBOXED);
        let mut server = scratch.serve();
        let write = json!({"path": "a", "content": "between\n"});
        server.call("filesystem_write_file", write).outcome("SUCCEEDED");
        server.call("shell_run", sh(SCRIPT)).outcome("SUCCEEDED");
        (scratch, Victim::admin(&rewind, ""), ())
    };
    at_many_points("rewinding", prepare, |scratch, (), _, ran| {
        let stands = recorded(scratch) == 3;
        assert!(stands || ran.code != Some(0), "a false success: {ran:#?}");
        assert_eq!(&state(scratch), if stands { &*OLD } else { &*NEW }, "{ran:#?}");
        scratch.admin(if stands { &["redo"] } else { &rewind }).ok();
        assert_eq!(&state(scratch), if stands { &*NEW } else { &*OLD });
    });
}
