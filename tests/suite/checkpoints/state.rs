//! All that a person could see of a workspace and its repository, for comparing two moments.

use std::os::unix::fs::PermissionsExt;

use crate::support::{Scratch, run, tree};

/// Commits that are made from the same files have the same ids.
pub const AUTHOR: &str = "export GIT_AUTHOR_NAME=Test GIT_AUTHOR_EMAIL=test@example.org \
    GIT_COMMITTER_NAME=Test GIT_COMMITTER_EMAIL=test@example.org \
    GIT_AUTHOR_DATE=2026-01-02T03:04:05Z GIT_COMMITTER_DATE=2026-01-02T03:04:05Z\n";

/// Runs a script as the person would, and gives its output.
#[track_caller]
pub fn person(scratch: &Scratch, script: &str) -> String {
    let mut shell = scratch.command("sh");
    shell.current_dir(&scratch.workspace).args(["-ec", &format!("{AUTHOR}{script}")]);
    run(&mut shell, "").ok().stdout
}

/// Each path outside `.git`, with its content and mode.
pub fn files(scratch: &Scratch) -> Vec<String> {
    let own = tree(&scratch.workspace).into_iter();
    let own = own.filter(|(path, _)| !path.split('/').any(|name| name == ".git"));
    let mode = |path: &str| scratch.path(path).symlink_metadata().unwrap().permissions().mode();
    own.map(|(path, node)| format!("{path} {:o} {node:?}", mode(&path))).collect()
}

/// `HEAD`, refs, stash, index and status. It also asserts that the repository is sound.
#[track_caller]
pub fn repository(scratch: &Scratch) -> String {
    person(
        scratch,
        "git fsck --strict --no-dangling --no-progress
         git symbolic-ref -q HEAD || true; git rev-parse -q --verify HEAD || true
         git for-each-ref; git stash list --format='%H %gs'; git ls-files --stage -v
         git --no-optional-locks status | grep -v '^HEAD detached'
         cat \"$(git rev-parse --git-common-dir)/config\"",
    )
}

pub fn everything(scratch: &Scratch) -> (Vec<String>, String) {
    (files(scratch), repository(scratch))
}

/// Scripts for a repository that [`busy_repository`] has made.
pub const GIT_SCRIPTS: [&str; 16] = [
    "git add -A",
    "git add -N draft.md",
    "git commit -qam Work",
    "git checkout -q -b topic && git add -A && git commit -qm Topic",
    "git commit -q --amend -m Reworded",
    "git reset -q --hard HEAD~1",
    "git reset -q --soft HEAD~1",
    "git restore --staged --worktree .",
    "git stash -q -u",
    "git stash drop -q",
    "git checkout -qf --detach side",
    "git branch -q -D side && git branch side/new",
    "git tag -a -m Release v1 && git tag light",
    "git reset -q --hard && git merge -q side >/dev/null || true",
    "git reset -q --hard && git cherry-pick side >/dev/null 2>&1 || true",
    "git rm -qf --cached b.txt && git update-index --chmod=+x a.txt",
];

/// Two branches in conflict, a stash, and staged, unstaged and untracked work.
pub fn busy_repository(scratch: &Scratch) {
    person(
        scratch,
        "[ -e .git ] || git init -q -b main
         echo 1 > a.txt; echo 1 > b.txt; git add -A; git commit -qm First
         git checkout -q -b side; echo side > a.txt; git commit -qam Side; git checkout -q -
         echo 2 > a.txt; git commit -qam Second
         echo stashed > b.txt; git stash -q
         echo staged > b.txt; git add b.txt; echo unstaged >> b.txt; echo draft > draft.md",
    );
}
