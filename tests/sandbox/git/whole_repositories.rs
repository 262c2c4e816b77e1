//! Undoing commands that make, delete or replace a repository.

use super::*;

/// Runs each script as a change of its own, approving those that ask.
const COMMIT: &str = "echo more >> f; git add f; git commit -qm More";
const REWIND: [&str; 4] = ["rewind", "--since", "1h", "--yes"];

/// Rewinding, or undoing one by one, must give what `state` gave before; redoing, what it gave after.
#[track_caller]
fn assert_reversible<T: PartialEq + std::fmt::Debug>(
    scratch: &Scratch,
    scripts: &[&str],
    state: impl Fn(&Scratch) -> T,
) {
    let every_repository = || {
        let each = "for git in $(find . -name .git | sort); do (cd $git/..
            git fsck --no-dangling --no-progress; git for-each-ref; git status -sb); done";
        (files(scratch), person(scratch, each))
    };
    let before = state(scratch);
    landed(scratch, scripts);
    let after = every_repository();
    for (back, times) in [(&REWIND[..], 1), (&["undo"], scripts.len())] {
        (0..times).for_each(|_| drop(scratch.admin(back).ok()));
        assert_eq!(state(scratch), before, "{back:?} {scripts:?}");
        (0..times).for_each(|_| drop(scratch.admin(&["redo"]).ok()));
        assert_eq!(every_repository(), after, "{back:?} {scripts:?}");
    }
}

#[test]
fn a_new_repository_goes_whole_with_the_commits_that_commands_made_in_it() {
    let nested = format!("cd app; {COMMIT}");
    for scripts in [
        &["git init -q", COMMIT][..],
        &[
            "git init -q; git add -A; git commit -qm First",
            COMMIT,
            "git checkout -qb x; git config a.b c",
        ],
        &["git init -q --ref-format=reftable --object-format=sha256", COMMIT],
        &["git init -q app", &nested, "mv app moved"],
        &["git init -q app", &nested, "rm -rf app"],
        &["git init -q", COMMIT, "git worktree add -q app", &nested],
    ] {
        let scratch = Scratch::with_config(AUTO);
        scratch.write("f", "1\n");
        assert_reversible(&scratch, scripts, Scratch::tree);
    }
}

#[test]
fn a_worktree_or_a_deleted_or_replaced_repository_is_undone_with_its_commits() {
    let (in_tree, in_inner) = (format!("cd tree; {COMMIT}"), format!("cd inner; {COMMIT}"));
    for scripts in [
        &["git worktree add -q tree", &in_tree][..],
        &[&in_inner, "rm -rf inner"],
        &[COMMIT, "rm -rf .git; git init -q -b other", COMMIT],
    ] {
        let scratch = busy(AUTO);
        person(&scratch, "git init -q inner; git -C inner commit -q --allow-empty -m One");
        assert_reversible(&scratch, scripts, |scratch| {
            let rest = person(scratch, "git worktree list; git -C inner log; git -C inner status");
            (everything(scratch), rest)
        });
    }
}

#[test]
fn a_new_repository_stays_whole_if_the_person_has_worked_in_it() {
    let scratch = Scratch::with_config(AUTO);
    landed(&scratch, &["git init -q -b main", COMMIT]);
    for (work, named, taking_back) in [
        ("git commit -q --allow-empty -m Mine", "refs/heads/main", "git reset -q HEAD~"),
        ("git branch mine $(git commit-tree -m Mine HEAD^{tree})", "mine", "git branch -qD mine"),
        ("echo 1 > g; git stash -qu", "the stash", "git stash drop -q"),
        ("echo 1 > g; git add g; rm g", "entry of g", "git reset -q"),
        ("git config a.b c", "config", "git config --remove-section a"),
        ("git worktree add -q --detach ../tree", "worktrees/tree", "git worktree remove ../tree"),
    ] {
        person(&scratch, work);
        let (before, refused) = (scratch.tree(), scratch.admin(&REWIND));
        assert!(refused.code == Some(1) && refused.stderr.contains(named), "{refused:?}");
        assert_eq!(scratch.tree(), before);
        person(&scratch, taking_back);
    }
    person(&scratch, "git status; git gc -q");
    scratch.admin(&REWIND).ok();
    assert_eq!(scratch.tree(), [].into());
}
