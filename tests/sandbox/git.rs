//! Git that writes, as part of a staged command's change.

#[path = "../suite/checkpoints/state.rs"]
mod state;

use super::*;
use crate::support::{tree, wait_until};
use state::*;

const AUTO: &str = "execution: {default-action: allow}\nfilesystem: {default-action: allow}\ngit: {changes: allow}\n";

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
fn credentials_in_the_configuration_stay_hidden_and_survive_a_change_to_it() {
    let scratch = busy(AUTO);
    person(&scratch, "git remote add origin https://me:fake42@example.invalid/a.git");
    person(&scratch, "git config http.extraheader 'Authorization: fake42'");
    let mut server = scratch.serve();
    staged(&mut server, "git branch -qD side; ! grep fake42 .git/config").outcome("SUCCEEDED");
    let request = staged(&mut server, "git config a.b c").outcome("CHANGES_PENDING").request_id();
    scratch.approve(&request);
    server.resume(&request).outcome("SUCCEEDED");
    assert_eq!(
        person(&scratch, "git config a.b; git remote get-url origin; git config http.extraheader"),
        "c\nhttps://me:fake42@example.invalid/a.git\nAuthorization: fake42\n"
    );
    staged(&mut server, "git config --unset http.extraheader").outcome("CHANGES_REFUSED");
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

const SECRET: &str = "TOKEN=fake-Zq81x\n";

#[test]
fn git_passes_over_masked_files_and_records_a_plain_one_as_it_is() {
    let worktree = "git init -q -b trunk ../main; git -C ../main commit -q --allow-empty -m Start
                    git -C ../main worktree add -q -b main \"$PWD\"";
    for setup in ["true", "git init -q -b main --template=", worktree] {
        let scratch = prepared(setup, "echo legacy-peer-deps=true > .npmrc")();
        for name in [".env", "app [1]/.env.local", "deploy.key"] {
            scratch.write(name, SECRET);
        }
        let mut server = scratch.serve();
        staged(&mut server, "git add -A && git commit -qm All").outcome("SUCCEEDED");
        staged(&mut server, "echo > new; git stash -qu; git clean -qfd").outcome("SUCCEEDED");
        assert_eq!(
            person(
                &scratch,
                "git show HEAD:.npmrc; git ls-tree --name-only stash^3; git status -s"
            ),
            "legacy-peer-deps=true\nnew\n?? .env\n?? \"app [1]/\"\n?? deploy.key\n"
        );
    }
}

#[test]
fn the_persons_own_excludes_hold_and_can_be_added_to_beside_a_masked_file() {
    let scratch = prepared("true", "echo draft.md > .git/info/exclude")();
    scratch.write(".env", SECRET);
    let mut server = scratch.serve();
    assert_eq!(server.can("git status -s"), "MM b.txt\n");
    let reply = staged(&mut server, "echo more >> .git/info/exclude").outcome("CHANGES_PENDING");
    scratch.approve(&reply.request_id());
    server.resume(&reply.request_id()).outcome("SUCCEEDED");
    assert_eq!(scratch.read(".git/info/exclude"), "draft.md\nmore\n");
}

#[test]
fn excludes_that_are_a_link_show_nothing_hidden() {
    for link in ["ln -sf ~/exclude .git/info/exclude", "rm -r .git/info; ln -s ~ .git/info"] {
        let scratch = prepared("true", link)();
        scratch.write(scratch.home.join("exclude"), "private\n");
        scratch.write(".env", SECRET);
        let mut server = scratch.serve();
        server.can("! grep private .git/info/exclude ~/exclude");
        staged(&mut server, "git add -A").outcome("CHANGES_REFUSED");
    }
}

#[test]
fn no_stand_in_lands_in_git() {
    let scratch = busy(AUTO);
    scratch.write(".env", SECRET);
    let (before, mut server) = (everything(&scratch), scratch.serve());
    for script in [
        "git add -f .env",
        "git add -fN .env",
        "git -c filter.upper.clean='tr a-z A-Z' -c core.attributesFile=/tmp/rules add -f .env",
        "git stash -qa",
        "echo PORT=1 >> .env; git stash -qa",
        "git checkout -qb x; git add -f .env; git commit -qm Env; git rm -q --cached .env",
        "cp .env copy; git add copy; rm copy",
    ] {
        let reply =
            staged(&mut server, &format!("echo '.env filter=upper' > /tmp/rules; {script}"));
        reply.outcome("CHANGES_REFUSED").says("record .env,").says("`sandboxed: false`");
        assert_eq!(everything(&scratch), before, "{script}");
    }

    let scratch = Scratch::with_config(AUTO);
    scratch.write(".env", SECRET);
    let reply = staged(&mut scratch.serve(), "git init -q && git add -A && git commit -qm First");
    reply.outcome("CHANGES_REFUSED").says("record .env,");
}

#[test]
fn what_the_persons_configuration_points_to_is_there() {
    let scratch = busy(AUTO);
    person(
        &scratch,
        r#"set_in() { file=$1; shift; git config --file ~/$file "$@"; }
           set_in .gitconfig include.path .local.inc; set_in .local.inc user.name Local
           set_in .local.inc "includeIf.gitdir:$PWD/.path" '~/.work'
           set_in .work user.email work@example.org; set_in .work github.token fake42
           set_in .work core.excludesFile '~/.ignored'; echo draft.md > ~/.ignored
           set_in .work core.attributesFile ~/.marks; echo 'a.txt mine' > ~/.marks
           set_in .work core.hooksPath '~/hooks'; mkdir ~/hooks; ln -s ../check ~/hooks/pre-commit"#,
    );
    scratch.script(scratch.home.join("check"), "touch hooked");
    let printed = scratch.serve().can(
        "git add -A; git commit -qm All; git check-attr -a a.txt; ! grep fake42 ~/.work && ! touch ~/hooks/x",
    );
    assert_eq!(printed, "a.txt: mine: set\n");
    assert_eq!(
        person(&scratch, "git show --format='%an %ae' --name-only; git status -s"),
        "Local work@example.org\n\nb.txt\n?? hooked\n"
    );
}

#[test]
fn what_the_workspaces_configuration_points_to_stays_hidden() {
    let scratch = busy(AUTO);
    person(
        &scratch,
        r#"for name in one two three four; do echo '# private' > ~/$name; done
           git config core.excludesFile ~/one; git config include.path ~/two
           git config --global include.path "$PWD/shared.inc"
           git config --file shared.inc core.attributesFile ~/three
           git config --file shared.inc include.path ~/four"#,
    );
    assert_eq!(scratch.serve().can("cat ~/one ~/two ~/three ~/four || true"), "");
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

/// Runs each script as a change of its own, approving those that ask.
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
