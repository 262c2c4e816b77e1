//! What it costs to make an unsandboxed command undoable, beside a shadow git repository, which is
//! how other agents do it.

use std::path::Path;
use std::time::Duration;

use crate::bench::{Bench, UNSANDBOXED, program_in, whole};
use crate::staging::{natively, run_line};
use crate::table::{Case, Goal};

pub fn run(bench: &Bench) {
    around_true(bench, "small", &bench.small_tree(), false);
    around_true(bench, "Linux", &bench.supplies.linux(), true);
}

fn around_true(bench: &Bench, name: &str, tree: &Path, has_goals: bool) {
    let goal = |times| if has_goals { Goal::Faster(times) } else { Goal::None };
    // Refreshes the index, as any use of git since the tree was made would have.
    natively(tree, "git status");
    let (hub, shadow) = (bench.hub(tree, UNSANDBOXED), bench.folder());
    natively(&shadow, "git init -q --bare");
    let mut ours = hub.start();

    let first =
        Case::new(format!("The first checkpoints around `true`, {name} tree"), 1, goal(25.0))
            .ours(|_| run_line(&mut ours, "true", "direct"))
            .peer("shadow git", |_| snapshot(tree, &shadow))
            .measure_cold();
    let note = format!(", in {} MB against {}", megabytes(&hub.state), megabytes(&shadow));
    first.noting(&note).print_with_memory(ours.peak_mib(), None);

    Case::new(format!("Checkpoints around `true`, {name} tree, repeated"), 9, goal(50.0))
        .ours(|_| run_line(&mut ours, "true", "direct"))
        .peer("shadow git", |_| snapshot(tree, &shadow))
        .measure()
        .print_with_memory(ours.peak_mib(), None);
}

/// One snapshot, where ToolHub takes two and runs the command as well.
fn snapshot(tree: &Path, shadow: &Path) -> Duration {
    let git = |args: &[&str]| {
        let mut git = program_in(tree, "git", args);
        git.env("GIT_DIR", shadow).env("GIT_WORK_TREE", tree);
        whole(git).0
    };
    git(&["add", "-A"]) + git(&["write-tree"])
}

/// A hard link to one of git's own files takes no room.
fn megabytes(folder: &Path) -> u64 {
    let own = [".", "(", "-type", "d", "-o", "-links", "1", ")", "-printf", "%k\n"];
    let sizes = whole(program_in(folder, "find", &own)).1;
    sizes.lines().map(|kib| kib.parse::<u64>().unwrap()).sum::<u64>() * 1024 / 1_000_000
}
