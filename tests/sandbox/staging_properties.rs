//! For random scripts, staging and landing gives what running natively gives, and undo takes it back.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;

use proptest::prelude::*;

use crate::support::{Node, Scratch, run, seeded};
use crate::{Sandbox, scratch};

fn path() -> impl Strategy<Value = String> {
    let name = prop::sample::select(&["a", "b", "c"][..]);
    let top = prop::sample::select(&["", "", "", "node_modules/"][..]);
    (top, prop::collection::vec(name, 1..4))
        .prop_map(|(top, names)| format!("{top}{}", names.join("/")))
}

fn step() -> impl Strategy<Value = String> {
    let steps = [
        "echo N > X",
        "echo N >> X",
        "mkdir -p $(dirname X); echo N > X",
        "true >> X",
        "touch X",
        "mkdir -p X",
        "rm -rf X",
        "rm -rf X; mkdir -p X",
        "rm -rf X; echo N > X",
        "rm -rf X; ln -s b X",
        "[ -f X ] && mv X Y",
        "[ -e Y ] || case Y in X/*) ;; *) mv X Y;; esac",
        "[ -e Y ] || case Y in X/*) ;; *) cp -r X Y;; esac",
        "chmod 750 X",
        "sed -i s/1/N/ X",
    ];
    (prop::sample::select(steps.to_vec()), path(), path(), 0..100_u8).prop_map(
        |(step, x, y, number)| {
            step.replace('X', &x).replace('Y', &y).replace('N', &number.to_string())
        },
    )
}

fn script() -> impl Strategy<Value = String> {
    prop::collection::vec(step(), 1..20).prop_map(|steps| steps.join("\n") + "\ntrue")
}

fn run_natively(scratch: &Scratch, script: &str) {
    run(scratch.command("sh").args(["-c", script]).current_dir(&scratch.workspace), "").ok();
}

/// Every path, with what it holds and its mode.
fn contents(scratch: &Scratch) -> BTreeMap<String, (Node, u32)> {
    let mode = |path: &str| scratch.path(path).symlink_metadata().unwrap().permissions().mode();
    scratch.tree().into_iter().map(|(path, node)| (path.clone(), (node, mode(&path)))).collect()
}

fn undoable(scratch: &Scratch) -> BTreeMap<String, (Node, u32)> {
    contents(scratch).into_iter().filter(|(path, _)| !path.starts_with("node_modules")).collect()
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn staged_and_landed_equals_native_and_undo_restores(start in script(), script in script()) {
        let (staged, native) = (scratch(), Scratch::new());
        let start = format!("mkdir -p a/a a/b node_modules/a; echo 1 | tee b a/c a/a/a node_modules/a/a\n{start}");
        run_natively(&staged, &start);
        run_natively(&native, &start);
        let before = undoable(&staged);

        let reply = staged.serve().inside(&script).outcome("SUCCEEDED");
        run_natively(&native, &script);
        prop_assert_eq!(&reply["changes"]["mode"], "staged");
        prop_assert_eq!(contents(&staged), contents(&native));
        if let Some(change) = reply["changes"]["change_id"].as_str() {
            staged.admin(&["undo", change, "--yes"]).ok();
        }
        prop_assert_eq!(undoable(&staged), before);
    }
}
