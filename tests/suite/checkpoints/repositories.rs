//! `HEAD`, refs, the stash and the index, and the files that a checkpoint leaves to git.

use super::*;
use crate::support::{tree, wait_until};

const FORGET: &str = "git reflog expire --expire=now --all; git gc -q --prune=now";

#[test]
fn every_kind_of_git_command_is_undone_and_redone() {
    let scratch = scratch();
    busy_repository(&scratch);
    let (before, mut server) = (everything(&scratch), scratch.serve());
    let others =
        ["git reset -q --hard && git rebase side >/dev/null 2>&1 || true", "git config a.b c"];
    for script in GIT_SCRIPTS.into_iter().chain(others) {
        direct(&mut server, script);
        let after = everything(&scratch);
        assert_ne!(after, before, "{script}");
        undo(&scratch);
        assert_eq!(everything(&scratch), before, "{script}");
        scratch.admin(&["redo"]).ok();
        assert_eq!(everything(&scratch), after, "{script}");
        undo(&scratch);
    }
}

#[test]
fn a_hard_reset_is_undone_after_git_has_forgotten_it() {
    let scratch = scratch();
    busy_repository(&scratch);
    person(&scratch, "git stash clear");
    let before = everything(&scratch);
    direct(
        &mut scratch.serve(),
        &format!("git reset -q --hard HEAD~1; git branch -qD side; {FORGET}"),
    );
    person(&scratch, FORGET);
    undo(&scratch);
    assert_eq!(everything(&scratch), before);
}

#[test]
fn a_checkpoint_writes_nothing_to_git_and_runs_nothing_of_its() {
    let scratch = scratch();
    busy_repository(&scratch);
    let tell = scratch.script(scratch.root.join("tell"), r#"echo > "${0%/*}/ran""#);
    for key in ["core.fsmonitor", "filter.x.clean"] {
        scratch.git(&["config", key, tell.to_str().unwrap()]);
    }
    scratch.write(".git/info/attributes", "* filter=x\n");
    for hook in ["reference-transaction", "post-index-change"] {
        scratch.symlink(&tell, format!(".git/hooks/{hook}"));
    }
    let (before, mut server) = (tree(&scratch.path(".git")), scratch.serve());
    direct(&mut server, "rm a.txt");
    assert_eq!(tree(&scratch.path(".git")), before);
    direct(&mut server, "git reset -q HEAD~1; rm ../ran");
    undo(&scratch);
    assert!(!scratch.exists("../ran"));
}

#[test]
fn undo_leaves_a_commit_that_the_person_has_made_since() {
    let scratch = scratch();
    busy_repository(&scratch);
    direct(&mut scratch.serve(), "echo 3 > a.txt; git commit -qam Agent");
    person(&scratch, "git commit -q --allow-empty -m Mine");
    let before = everything(&scratch);
    scratch.admin(&["undo", "--yes"]).exits(1).says("main");
    assert_eq!(everything(&scratch), before);
}

#[test]
fn a_rewind_takes_back_the_agents_part_and_only_that() {
    let scratch = scratch();
    busy_repository(&scratch);
    let (before, mut server) = (everything(&scratch), scratch.serve());
    let first =
        direct(&mut server, "echo 3 > a.txt")["changes"]["change_id"].as_str().unwrap().to_owned();
    direct(&mut server, "git checkout -q -b topic; git add -A");
    direct(&mut server, "git commit -qm Agent");
    scratch.write("later.txt", "mine\n");
    scratch.admin(&["rewind", &first, "--yes"]).ok();
    std::fs::remove_file(scratch.path("later.txt")).unwrap();
    assert_eq!(everything(&scratch), before);
    assert!(!scratch.read(".git/logs/HEAD").contains(&format!(" {} ", "0".repeat(40))));
}

#[test]
fn nested_repositories_and_worktrees_are_covered_and_a_new_one_is_named() {
    let scratch = scratch();
    busy_repository(&scratch);
    person(
        &scratch,
        "git worktree add -q -b other tree; git init -q inner; git -C inner commit -q --allow-empty -m One",
    );
    let logs =
        || person(&scratch, "git -C inner log; git -C tree log; git -C tree status; git tag");
    let (before, mut server) = (logs(), scratch.serve());
    direct(
        &mut server,
        "for d in inner tree; do cd $d; echo > f; git add f; git commit -qm Two; cd ..; done; git tag v",
    );
    undo(&scratch);
    assert_eq!(logs(), before);
    let reply = direct(&mut server, "git init -q fresh");
    assert!(reply["changes"]["not_covered"].to_string().contains("fresh/.git"), "{reply}");
}

#[test]
fn a_large_tree_is_left_to_gits_objects_unless_a_file_differs_from_its_blob() {
    let scratch = scratch();
    scratch.write(scratch.home.join(".gitconfig"), "[filter \"upper\"]\nclean = tr a-z A-Z\n");
    scratch.write(".gitattributes", "*.crlf text\n*.up filter=upper\n");
    scratch.write("large.bin", vec![b'x'; 33 << 20]);
    person(&scratch, r"printf 'a\r\n' > a.crlf; echo lower > a.up; echo old > hidden.txt");
    scratch.commit("First");
    person(&scratch, "git update-index --assume-unchanged hidden.txt; echo new > hidden.txt");
    let written = |path: &str| scratch.path(path).metadata().unwrap().modified().unwrap();
    wait_until("an index that is newer than the files", || {
        scratch.git(&["update-index", "--force-write-index"]);
        written(".git/index") > written("hidden.txt")
    });
    let (before, mut server) = (files(&scratch), scratch.serve());
    direct(&mut server, "true");
    let objects = scratch.state.join("store/objects").read_dir().unwrap();
    assert!(objects.map(|entry| entry.unwrap().metadata().unwrap().len()).sum::<u64>() < 1 << 20);
    let reply = direct(&mut server, "rm -rf .git *");
    assert!(reply["changes"]["not_covered"].to_string().contains("deleted"), "{reply}");
    undo(&scratch);
    assert_eq!(files(&scratch), before);
    assert_eq!(scratch.bytes("large.bin").len(), 33 << 20);
}

#[test]
fn a_pin_that_has_lost_its_checkpoint_is_removed() {
    let scratch = scratch();
    let mut server = scratch.serve();
    direct(&mut server, "echo 1 > a.txt");
    let left = scratch.write(scratch.state.join("store/pins/checkpoint-left"), "");
    direct(&mut server, "echo 2 > a.txt");
    assert!(!left.exists());
}
