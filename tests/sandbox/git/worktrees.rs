//! Commands that add, remove or pass by other worktrees.

use super::*;

#[test]
fn a_worktree_beside_the_workspace_is_not_blamed_on_the_git_directory() {
    let scratch = busy(AUTO);
    let mut server = scratch.serve();
    for place in ["../beside".into(), scratch.root.join("beside")] {
        let reply = staged(&mut server, &format!("git worktree add --detach {}", place.display()));
        reply.says("`sandbox.writable`");
    }
}

#[test]
fn a_worktree_and_its_branch_go_in_one_command_and_come_back() {
    for (script, branches) in [
        ("git worktree remove trees/wt && git branch -D w", ""),
        ("rm -r trees/wt && git branch w2", "w\nw2\n"),
    ] {
        let scratch = busy(AUTO);
        person(&scratch, "git worktree add -q -b w trees/wt");
        let state =
            || person(&scratch, "git worktree list; git branch; git -C trees/wt status -sb");
        let (before, mut server) = (state(), scratch.serve());
        let mut reply = staged(&mut server, script);
        if reply["outcome"] == "CHANGES_PENDING" {
            scratch.approve(&reply.request_id());
            reply = server.resume(&reply.request_id());
        }
        reply.outcome("SUCCEEDED");
        assert!(!scratch.exists("trees/wt"));
        assert_eq!(person(&scratch, "git branch --format='%(refname:short)' -l w w2"), branches);
        scratch.admin(&["undo"]).ok();
        assert_eq!(state(), before, "{script}");
    }
}

#[test]
fn housekeeping_leaves_a_worktree_outside_the_sandbox_alone() {
    let scratch = busy(AUTO);
    person(&scratch, "git worktree add -q -b other ../other");
    let mut server = scratch.serve();
    let reply = staged(&mut server, "git worktree prune; git gc -q; git worktree list -v");
    let reply = reply.outcome("SUCCEEDED");
    assert_eq!(reply["changes"]["state"], "none");
    assert!(reply.text("stdout").contains("locked: it is outside the sandbox"), "{reply}");
    staged(&mut server, "git worktree unlock ../other; true").outcome("SUCCEEDED");
    assert!(!person(&scratch, "git worktree list").contains("locked"));
    person(&scratch, "rm -r ../other");
    staged(&mut server, "git worktree prune").outcome("CHANGES_PENDING");
}

#[test]
fn an_empty_list_of_worktrees_is_no_change() {
    let scratch = busy(AUTO);
    let mut server = scratch.serve();
    let reply = staged(&mut server, "mkdir .git/worktrees").outcome("SUCCEEDED");
    assert_eq!(reply["changes"]["state"], "none");
    scratch.mkdir(".git/worktrees");
    let reply = staged(&mut server, "git worktree prune; ! ls .git/worktrees").outcome("SUCCEEDED");
    assert_eq!(reply["changes"]["state"], "none");
    staged(&mut server, "git worktree add -q --detach /tmp/other").outcome("CHANGES_PENDING");
}

#[test]
fn a_branch_that_another_worktree_has_checked_out_since_does_not_move() {
    let scratch = busy(AUTO);
    let mut server = scratch.serve();
    staged(&mut server, "git branch new").outcome("SUCCEEDED");
    scratch.configure(ALLOW);
    let request = staged(&mut server, "git branch -f side HEAD").request_id();
    scratch.approve(&request);
    person(&scratch, "git worktree add -q ../one new; git worktree add -q ../two side");
    let before = everything(&scratch);
    server.resume(&request).outcome("CHANGES_REFUSED").says("branch side checked out");
    let undo = scratch.admin(&["undo"]);
    assert!(undo.stderr.contains("branch new checked out"), "{undo:?}");
    assert_eq!(everything(&scratch), before);
}
