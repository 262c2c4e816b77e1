//! Git that writes, as part of a staged command's change.

mod hidden;
#[path = "../../suite/checkpoints/state.rs"]
mod state;
mod whole_repositories;
mod worktrees;

use super::*;
use crate::support::{tree, wait_until};
use state::*;

const AUTO: &str = "execution: {default-action: allow}\nfilesystem: {default-action: allow}\ngit: {changes: allow}\n";

fn landed(scratch: &Scratch, scripts: &[&str]) {
    let mut server = scratch.serve();
    for script in scripts {
        let mut reply = staged(&mut server, script);
        if reply["outcome"] == "CHANGES_PENDING" {
            scratch.approve(&reply.request_id());
            reply = server.resume(&reply.request_id());
        }
        reply.outcome("SUCCEEDED");
    }
}

fn busy(config: &str) -> Scratch {
    let scratch = Scratch::with_config(config);
    busy_repository(&scratch);
    scratch
}

#[track_caller]
fn staged(server: &mut Client, script: &str) -> Reply {
    let reply = server.inside(&format!("{AUTHOR}{script}"));
    assert_eq!(reply["changes"]["mode"], "staged", "{reply}");
    reply
}

/// Each script must leave what it leaves when the person runs it, and undo must take that back.
#[track_caller]
fn assert_as_native(make: impl Fn() -> Scratch) {
    let scratch = make();
    let (before, mut server) = (everything(&scratch), scratch.serve());
    for script in GIT_SCRIPTS {
        let native = make();
        person(&native, script);
        staged(&mut server, script).outcome("SUCCEEDED");
        let (files, repository) = everything(&scratch);
        let repository =
            repository.replace(scratch.root.to_str().unwrap(), native.root.to_str().unwrap());
        assert_eq!((files, repository), everything(&native), "{script}");
        scratch.admin(&["undo"]).ok();
        assert_eq!(everything(&scratch), before, "{script}");
    }
}

fn prepared(setup: &str, afterwards: &str) -> impl Fn() -> Scratch {
    move || {
        let scratch = Scratch::with_config(AUTO);
        person(&scratch, setup);
        busy_repository(&scratch);
        person(&scratch, afterwards);
        scratch
    }
}

#[test]
fn an_ordinary_repository() {
    assert_as_native(|| busy(AUTO));
}

#[test]
fn packed_refs_and_objects_with_a_split_index() {
    assert_as_native(prepared(
        "true",
        "git gc -q; git update-index --split-index --index-version 4",
    ));
}

#[test]
fn reftable_and_sha256() {
    assert_as_native(prepared(
        "git init -q -b main --ref-format=reftable --object-format=sha256",
        "true",
    ));
}

#[test]
fn a_linked_worktree() {
    let setup = "git init -q -b trunk ../main; git -C ../main commit -q --allow-empty -m Start
                 git -C ../main worktree add -q -b main \"$PWD\"";
    assert_as_native(prepared(setup, "true"));
}

#[test]
fn a_submodule_and_its_parent_in_one_command() {
    let scratch = busy(AUTO);
    person(
        &scratch,
        "git clone -q . ../library; git -c protocol.file.allow=always submodule -q add ../library sub; git commit -qm Sub",
    );
    let inner = || {
        person(
            &scratch,
            "cd sub; git fsck --strict --no-dangling; git log --format=%s; git status -s",
        )
    };
    let before = (everything(&scratch), inner());
    let script =
        "cd sub && echo new > a.txt && git commit -qam Inner && cd .. && git commit -qm Bump sub";
    staged(&mut scratch.serve(), script).outcome("SUCCEEDED");
    assert_eq!(inner(), format!("Inner\n{}", before.1));
    assert_eq!(person(&scratch, "git log -1 --format=%s; git status -s sub"), "Bump\n");
    scratch.admin(&["undo"]).ok();
    assert_eq!((everything(&scratch), inner()), before);
}

#[test]
fn a_commit_is_one_request_in_gits_terms_and_its_hook_is_confined() {
    let scratch = busy(ALLOW);
    scratch.write(scratch.home.join("diary"), "private\n");
    scratch.script(".git/hooks/pre-commit", "echo hook ran; cat ~/diary || true");
    let (before, mut server) = (tree(&scratch.path(".git")), scratch.serve());
    let reply =
        staged(&mut server, "git checkout -q -b x && git commit -qam Words && git add draft.md")
            .outcome("CHANGES_PENDING");
    assert!(reply.to_string().contains("hook ran") && !reply.to_string().contains("private"));
    assert_eq!(tree(&scratch.path(".git")), before);
    let mut shown = scratch.approve(&reply.request_id());
    for words in [
        "Create branch x",
        "from branch main to branch x",
        "Words",
        "M b.txt",
        "Stage the new file draft.md",
    ] {
        shown = shown.says(words);
    }
    server.resume(&reply.request_id()).outcome("SUCCEEDED");
    repository(&scratch);
    let log = person(&scratch, "git reflog -1 --format=%gs x; git rev-parse --abbrev-ref @{-1}");
    assert_eq!(log, "commit: Words\nmain\n");
}

#[test]
fn a_conflict_asks_nothing_where_resolutions_are_recorded() {
    let scratch = busy(AUTO);
    person(&scratch, "git config rerere.enabled true; git reset -q --hard");
    staged(&mut scratch.serve(), "! git merge side").outcome("SUCCEEDED");
    assert!(scratch.exists(".git/MERGE_HEAD") && !scratch.exists(".git/rr-cache"));
}

#[test]
fn looking_is_no_change() {
    let scratch = busy(ALLOW);
    person(&scratch, "touch a.txt");
    let before = tree(&scratch.path(".git"));
    let reply =
        staged(&mut scratch.serve(), "git status; git diff; git update-index --refresh; git gc -q");
    assert_eq!(reply.outcome("SUCCEEDED")["changes"]["state"], "none");
    assert_eq!(tree(&scratch.path(".git")), before);
}

#[test]
fn whatever_steers_git_or_hides_a_file_asks() {
    let scratch = busy(AUTO);
    let (before, mut server) = (everything(&scratch), scratch.serve());
    for (script, words) in [
        ("git config core.pager x", "pager = x"),
        ("git update-index --skip-worktree a.txt", "skip-worktree"),
        ("git update-index --assume-unchanged a.txt", "assume-unchanged"),
        (
            "echo 'echo planted' > .git/hooks/post-merge; chmod +x .git/hooks/post-merge",
            "echo planted",
        ),
        ("ln -s ../../a.txt .git/hooks/pre-push", "a link to ../../a.txt"),
        ("echo '* -diff' > .git/info/attributes", "-diff"),
        ("git replace HEAD side", "refs/replace"),
        ("git reset -q --hard; git rebase side >/dev/null 2>&1; true", "git-rebase-todo"),
    ] {
        let request = staged(&mut server, script).outcome("CHANGES_PENDING").request_id();
        assert_eq!(everything(&scratch), before, "{script}");
        scratch.approve(&request).says(words);
        server.resume(&request).outcome("SUCCEEDED");
        scratch.admin(&["undo"]).ok();
        assert_eq!(everything(&scratch), before, "{script}");
    }
}

#[test]
fn what_would_damage_the_repository_is_refused() {
    let scratch = busy(AUTO);
    let (before, mut server) = (tree(&scratch.path(".git")), scratch.serve());
    let misnamed = "id=$(echo x | git hash-object -w --stdin); cd .git/objects; mkdir -p 11
                    mv $(echo $id | sed 's,..,&/,') 11/11111111111111111111111111111111111111";
    for script in [
        misnamed,
        "echo garbage | git hash-object -w -t commit --literally --stdin",
        "echo 1111111111111111111111111111111111111111 > .git/refs/heads/main",
        "git rev-parse HEAD:a.txt > .git/refs/heads/main",
        "git update-index --add --cacheinfo 100644,1111111111111111111111111111111111111111,lost",
        "git commit -qam Lost; rm -f .git/objects/$(git rev-parse HEAD:b.txt | sed 's,..,&/,')",
        "echo junk > .git/index",
        "rm .git/HEAD",
        "ln -sf /etc/passwd .git/packed-refs",
    ] {
        staged(&mut server, script).outcome("CHANGES_REFUSED");
        assert_eq!(tree(&scratch.path(".git")), before, "{script}");
    }
    staged(&mut server, "rm -rf .git/objects/*").outcome("SUCCEEDED");
    assert_eq!(tree(&scratch.path(".git")), before);
}

#[test]
fn a_commit_by_the_person_meanwhile_survives() {
    for script in ["git commit -qam Agent", "git checkout -q -b x && git commit -qam Agent"] {
        let scratch = busy(ALLOW);
        let mut server = scratch.serve();
        let request = staged(&mut server, script).outcome("CHANGES_PENDING").request_id();
        scratch.approve(&request);
        person(&scratch, "git commit -qm Mine");
        let before = everything(&scratch);
        let refused = server.resume(&request).outcome("CHANGES_REFUSED");
        refused.says("changed since").says("run the command again");
        assert_eq!(everything(&scratch), before);
    }
}

#[test]
fn what_the_person_does_to_other_refs_during_a_run_stays() {
    let scratch = busy(AUTO);
    let mut server = scratch.serve();
    let script = format!(
        "{AUTHOR}git commit -qam Agent; echo committed; until grep -q go a.go; do sleep 0.02; done"
    );
    scratch.write("a.go", "");
    let call = server.begin_call("shell_run", sh(&script));
    wait_until("the commit", || {
        let mut logs = scratch.state.join("executions").read_dir().into_iter().flatten().flatten();
        logs.any(|log| std::fs::read(log.path()).is_ok_and(|said| said == b"committed\n"))
    });
    person(&scratch, "git branch -f side HEAD; git tag mine; echo go > a.go");
    server.reply(call).outcome("SUCCEEDED");
    assert_eq!(
        person(&scratch, "for r in main side mine; do git log -1 --format=%s $r; done"),
        "Agent\nSecond\nSecond\n"
    );
}

#[test]
fn a_change_waits_for_gits_lock_and_git_changes_can_be_denied() {
    let scratch = busy(ALLOW);
    let (before, mut server) = (everything(&scratch), scratch.serve());
    let request = staged(&mut server, "git commit -qam Agent").request_id();
    scratch.approve(&request);
    scratch.write(".git/index.lock", "");
    server.resume(&request).outcome("CHANGES_REFUSED").says("index.lock");
    std::fs::remove_file(scratch.path(".git/index.lock")).unwrap();
    scratch.configure(&AUTO.replace("changes: allow", "changes: deny"));
    staged(&mut server, "echo new > a.txt; git add a.txt").outcome("CHANGES_REFUSED");
    assert_eq!(everything(&scratch), before);
}

#[test]
fn a_folder_of_a_hidden_repository_finds_it_and_changes_only_its_own_part() {
    let scratch = busy(AUTO);
    person(
        &scratch,
        "echo '*.log' > .gitignore; mkdir app; echo 1 > app/f; git add -A; git commit -qm App",
    );
    person(&scratch, "echo private > untracked.txt; echo > app/x.log");
    let mut server = scratch.serve_with(&["--workspace", scratch.path("app").to_str().unwrap()]);
    assert_eq!(server.can("git status -s; git log -1 --format=%s; ls .."), "App\napp\n");
    staged(&mut server, "echo 2 > f; git add -A; git commit -qm Two").outcome("SUCCEEDED");
    let outcome = person(
        &scratch,
        "git show --format=%s --name-status; git status -s; git ls-files -v a.txt",
    );
    assert_eq!(outcome, "Two\n\nM\tapp/f\n?? untracked.txt\nH a.txt\n");
    let before = everything(&scratch);
    staged(&mut server, "git checkout -q side")
        .outcome("CHANGES_REFUSED")
        .says("outside the workspace");
    assert_eq!(everything(&scratch), before);
}

#[test]
fn what_the_overlay_cannot_do_for_git_has_a_remedy_that_works() {
    let scratch = prepared("true", "mkdir src; echo 1 > src/f; git add -A; git commit -qm Src")();
    let mut server = scratch.serve();
    staged(&mut server, "git mv src lib").says("`mv OLD NEW && git add -A OLD NEW`");
    staged(&mut server, "mv src lib && git add -A src lib").outcome("SUCCEEDED");
    assert_eq!(person(&scratch, "git status -s"), "R  src/f -> lib/f\n");
    // Git objects to a link only on kernels whose overlay gives the copy another inode number.
    let clone = staged(&mut server, "git clone -q . copy && rm -rf copy");
    assert!(clone["returncode"] == 0 || clone.message().contains("`--no-hardlinks`"), "{clone}");
    staged(&mut server, "echo 'fatal: hardlink different from source' >&2; exit 128")
        .says("`--no-hardlinks`");
    server.can("git clone -q --no-hardlinks . copy && rm -rf copy");
}

#[test]
fn outside_the_sandbox_git_finishes_its_housekeeping() {
    let scratch = busy(AUTO);
    let old_pack = person(&scratch, "git repack -q; ls .git/objects/pack/*.pack");
    person(&scratch, "git commit -qm Third; git repack -q");
    let mut arguments =
        json!({"command": format!("{AUTHOR}git commit -qam Work"), "sandboxed": false});
    arguments["env"] = json!({
        "GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "gc.autoPackLimit", "GIT_CONFIG_VALUE_0": "1",
    });
    let reply = scratch.serve().call_approved("execute_command", arguments).outcome("SUCCEEDED");
    assert!(!reply.message().contains("left running"), "{reply}");
    assert!(!scratch.exists(old_pack.trim()) && !scratch.exists(".git/gc.pid"));
}

#[test]
fn a_pending_change_whose_commit_has_been_pruned_is_a_conflict() {
    let scratch = busy(ALLOW);
    let mut server = scratch.serve();
    let request = staged(&mut server, "git branch -m side keep").request_id();
    scratch.approve(&request);
    person(
        &scratch,
        "git branch -qD side; git reflog expire --expire=now HEAD; git gc -q --prune=now",
    );
    let before = everything(&scratch);
    server.resume(&request).outcome("CHANGES_REFUSED").says("removed objects");
    assert_eq!(everything(&scratch), before);
}

#[test]
fn a_lasting_failure_of_git_blocks_no_later_change() {
    let scratch = busy(ALLOW);
    let mut server = scratch.serve();
    let request = staged(&mut server, "git branch -m side keep; echo 1 > made").request_id();
    scratch.approve(&request);
    // Neither name can be a branch's any more, so git can go neither on nor back.
    person(&scratch, "git branch -m side side/mine; git branch keep/mine");
    let before = everything(&scratch);
    server.resume(&request).outcome("CHANGES_REFUSED").says("git's part may be in place");
    assert_eq!(everything(&scratch), before);
    landed(&scratch, &["echo 1 > later"]);
}
