//! What git may run: the user's filters, and nothing that a repository configures.

use std::fs;

use super::*;
use crate::support::{LEGACY, run, tree, wait_until, wait_until_gone};

/// A repository, and a script outside it that leaves the file `ran` beside itself.
fn with_tell_tale() -> (Scratch, String) {
    let scratch = repository();
    let script = scratch.script(scratch.root.join("tell"), r#"echo > "${0%/*}/ran""#);
    (scratch, script.to_str().unwrap().to_owned())
}

fn has_run(scratch: &Scratch) -> bool {
    scratch.exists(scratch.root.join("ran"))
}

/// Asserts that no tool runs the script or changes the repository, and that `git CONTROL` runs it.
#[track_caller]
fn assert_inert(scratch: &Scratch, control: &str) {
    scratch.write("a.txt", numbered("A", 20));
    scratch.write("dir/b.txt", numbered("b", 20));
    scratch.write("new.txt", "new\n");
    let (before, mut server) = (tree(&scratch.path(".git")), scratch.serve());
    server.call("git_status", json!({})).ok();
    server.call("git_log", json!({"revision": "main"})).ok();
    server.call("git_blame", json!({"path": "a.txt"})).ok();
    assert!(raw(&mut server, "git_show", json!({"revision": "main"})).starts_with("commit "));
    let diff = raw(&mut server, "git_diff", json!({"untracked": true}));
    assert!(
        diff.starts_with("diff --git a/a.txt b/a.txt\n") && diff.contains("\n+A 1\n"),
        "{diff}"
    );
    assert!(!has_run(scratch), "it ran under {control}");
    assert_eq!(tree(&scratch.path(".git")), before);
    run(scratch.command("git").current_dir(&scratch.workspace).args(control.split(' ')), "");
    assert!(has_run(scratch), "the control does not run it: {control}");
}

#[test]
fn no_program_named_in_the_repository_runs() {
    for (settings, control) in [
        ("[diff]\nexternal = @", "diff"),
        ("[diff \"x\"]\ncommand = @", "diff"),
        ("[diff \"x\"]\ntextconv = @", "diff"),
        ("[filter \"x\"]\nclean = @\nrequired", "diff"),
        ("[filter \"x\"]\nprocess = @", "diff"),
        ("[core]\nfsmonitor = @", "status"),
    ] {
        let (scratch, script) = with_tell_tale();
        scratch.write(".git/info/attributes", "* diff=x filter=x\n");
        scratch.write(".git/included", settings.replace('@', &script) + "\n");
        let form = "[color]\nui = always\n[core]\npager = less\n[diff]\nnoprefix\n[format]\npretty = oneline\n";
        append(&scratch, ".git/config", &format!("{form}[include]\npath = included\n"));
        assert_inert(&scratch, control);
    }
}

#[test]
fn no_hook_runs() {
    let (scratch, script) = with_tell_tale();
    scratch.script(".git/hooks/post-index-change", &script);
    assert_inert(&scratch, "status");
}

#[test]
fn no_signature_is_checked() {
    let (scratch, script) = with_tell_tale();
    let signature = "\ngpgsig -----BEGIN PGP SIGNATURE-----\n x\n -----END PGP SIGNATURE-----\n\n";
    scratch
        .write("../signed", git(&scratch, "cat-file commit HEAD").replacen("\n\n", signature, 1));
    let id = git(&scratch, "hash-object -w -t commit ../signed");
    git(&scratch, &format!("update-ref HEAD {}", id.trim()));
    append(&scratch, ".git/config", &format!("[log]\nshowSignature\n[gpg]\nprogram = {script}\n"));
    assert_inert(&scratch, "log");
}

#[test]
fn no_program_named_in_a_submodule_runs() {
    let (scratch, script) = with_tell_tale();
    scratch.write("sub/file", "old\n");
    for step in ["init -q", "add file", "commit -qm Sub"] {
        git(&scratch, &format!("-C sub {step}"));
    }
    scratch.commit("Embed");
    scratch.write("sub/file", "new\n");
    scratch.write("sub/.gitattributes", "* filter=x\n");
    append(&scratch, "sub/.git/config", &format!("[filter \"x\"]\nclean = {script}\n"));
    assert_inert(&scratch, "status");
}

#[test]
fn a_missing_object_is_not_fetched() {
    let (scratch, script) = with_tell_tale();
    let remote = format!("[remote \"origin\"]\nurl = ext::{script}\npromisor\n");
    append(&scratch, ".git/config", &(remote + "[protocol]\nallow = always\n"));
    let missing = "1".repeat(40);
    scratch.serve().call("git_show", json!({"revision": missing})).fails("INVALID_REVISION");
    assert!(!has_run(&scratch));
    run(scratch.command("git").current_dir(&scratch.workspace).args(["show", &missing]), "");
    assert!(has_run(&scratch));
}

#[test]
fn the_users_filter_runs_and_the_repositorys_is_named() {
    let scratch = repository();
    let filter = "[filter \"upper\"]\nclean = tr a-z A-Z\n";
    let (global, local) =
        (scratch.write(scratch.home.join(".gitconfig"), filter), scratch.read(".git/config"));
    scratch.write(".gitattributes", "*.up filter=upper\n");
    scratch.write("x.up", "lower\n");
    scratch.commit("Filtered");
    scratch.write("x.up", "lOwEr\n");
    let mut server = scratch.serve();
    assert_eq!(server.call("git_status", json!({})).ok()["clean"], true);
    fs::remove_file(global).unwrap();
    scratch.write(".git/config", local + filter);
    assert_eq!(server.call("git_status", json!({})).ok().says("(upper)")["clean"], false);
}

fn serve_with_git(scratch: &Scratch, body: &str) -> Client {
    let folder = scratch.root.join("bin");
    scratch.script(folder.join("git"), body);
    let path = format!("{}:{}", folder.display(), std::env::var("PATH").unwrap());
    Client::start(scratch, scratch.hub_command(&["serve"]).env("PATH", path)).speaking(LEGACY)
}

#[test]
fn a_git_that_is_too_old_is_named() {
    let scratch = repository();
    let mut server = serve_with_git(&scratch, "echo git version 2.25.1");
    server.call("git_status", json!({})).fails("GIT_FAILED").says("or newer, and this is 2.25.1");
}

#[test]
fn a_slow_git_holds_nothing_up_and_ends_when_cancelled() {
    let scratch = repository();
    let mut server = serve_with_git(&scratch, "echo $$ > pid; exec sleep 600");
    let call = server.begin_call("git_status", json!({}));
    let pid = scratch.pid_in("pid");
    server.ping();
    server.cancel(call);
    wait_until_gone(pid);
}

#[test]
fn a_repeated_call_starts_one_process() {
    let scratch = repository();
    let mut server = serve_with_git(&scratch, r#"echo >> "$0.log"; PATH=${PATH#*:} exec git "$@""#);
    for tool in ["git_status", "git_diff"] {
        wait_until("the repository to be remembered", || {
            let log = scratch.write(scratch.root.join("bin/git.log"), "");
            server.call(tool, json!({})).ok();
            scratch.read(log) == "\n"
        });
    }
}

#[test]
fn a_local_lfs_install_works_and_leaves_no_copies_and_no_hooks() {
    let scratch = repository();
    // As the real one does, it keeps each file that it sees, and installs its hooks.
    let lfs = r#"
        kept=$(git config lfs.storage || echo "$(git rev-parse --git-dir)/lfs")/objects
        mkdir -p "$kept"; tee "$kept/copy$$" | cksum
        hooks=$(git config core.hooksPath) && mkdir -p "$hooks" 2>/dev/null && echo > "${0%/*}/../ran"
        true"#;
    let program = scratch.script(scratch.root.join("bin/git-lfs"), lfs);
    scratch.write(".gitattributes", "*.bin filter=lfs\n");
    scratch.write("big.bin", "version 0");
    scratch.git(&["config", "filter.lfs.clean", program.to_str().unwrap()]);
    scratch.commit("Large");
    scratch.git(&["config", "filter.lfs.clean", "git-lfs clean -- %f"]);
    let mut server = serve_with_git(&scratch, r#"PATH=${PATH#*:}:${0%/*} exec git "$@""#);
    for version in [1, 2, 3, 0] {
        scratch.write("big.bin", format!("version {version}"));
        assert_eq!(server.call("git_status", json!({})).ok()["clean"], version == 0);
        assert!(!raw(&mut server, "git_diff", json!({})).contains("version"));
    }
    assert_eq!(tree(&scratch.state).into_keys().find(|path| path.contains("copy")), None);
    assert!(!has_run(&scratch));
}
