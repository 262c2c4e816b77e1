//! A staged command's files and disposable folders land together or not at all, and its staging
//! folder never stays. These need bubblewrap.

use std::sync::LazyLock;

use crate::changes::{Tree, recorded};
use crate::faults::{Victim, at_every_point, outcome};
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
