//! Repositories in every shape and state.

use super::*;

#[test]
fn a_folder_that_is_no_repository_gets_a_plain_message() {
    let scratch = Scratch::new();
    // These ordinary files are all that git needs to take a folder for a repository.
    scratch.write("HEAD", "ref: refs/heads/main\n");
    scratch.mkdir("objects");
    scratch.mkdir("refs");
    assert_eq!(git(&scratch, "rev-parse --git-dir"), ".\n");
    let mut server = scratch.serve();
    for tool in ["git_status", "git_diff", "git_log"] {
        server.call(tool, json!({})).fails("NOT_A_REPOSITORY").says("not a git repository");
    }
}

#[test]
fn with_no_commit_the_log_is_empty_and_the_status_true() {
    let scratch = Scratch::new();
    scratch.git_init();
    scratch.write("a.txt", "a\n");
    scratch.write("b.txt", "b\n");
    let mut server = scratch.serve();
    assert_agrees_with_git(&scratch, &mut server);
    git(&scratch, "add a.txt");
    assert_agrees_with_git(&scratch, &mut server);
    assert_eq!(server.call("git_log", json!({})).ok()["commits"], json!([]));
    server
        .call("git_show", json!({"revision": "HEAD"}))
        .fails("INVALID_REVISION")
        .says("no commit");
    server.call("git_blame", json!({"path": "a.txt"})).fails("NOT_FOUND");
}

#[test]
fn a_detached_head_has_no_branch() {
    let scratch = repository();
    git(&scratch, "checkout -q --detach");
    let mut server = scratch.serve();
    assert_agrees_with_git(&scratch, &mut server);
    let status = server.call("git_status", json!({})).ok();
    assert_eq!(json!([status["branch"], status["clean"]]), json!([null, true]));
}

#[test]
fn the_distance_to_the_upstream_is_counted() {
    let scratch = repository();
    git(&scratch, "checkout -q --track -b topic main");
    let mut server = scratch.serve();
    for step in [
        "commit --allow-empty -m Ours",
        "commit --allow-empty -m More",
        "checkout main",
        "commit --allow-empty -m Theirs",
        "checkout topic",
    ] {
        assert_agrees_with_git(&scratch, &mut server);
        git(&scratch, step);
    }
    let status = server.call("git_status", json!({})).ok();
    assert_eq!(
        json!([status["upstream"], status["ahead"], status["behind"]]),
        json!(["main", 2, 1])
    );
    git(&scratch, "branch -D main");
    assert_agrees_with_git(&scratch, &mut server);
}

#[test]
fn a_merge_in_conflict_and_its_commit_are_shown_as_git_shows_them() {
    let scratch = repository();
    git(&scratch, "checkout -q -b other");
    append(&scratch, "a.txt", "theirs\n");
    git(&scratch, "rm -q dir/b.txt");
    scratch.commit("Theirs");
    git(&scratch, "checkout -q main");
    append(&scratch, "a.txt", "ours\n");
    append(&scratch, "dir/b.txt", "ours\n");
    scratch.commit("Ours");
    merge_in_conflict(&scratch, "other");
    let mut server = scratch.serve();
    assert_agrees_with_git(&scratch, &mut server);
    assert_eq!(server.call("git_status", json!({})).ok()["operation"], "merge");
    let theirs = git(&scratch, "rev-parse --short=10 other");
    let blame = raw(&mut server, "git_blame", json!({"path": "a.txt"}));
    assert!(blame.lines().any(|line| line.starts_with(theirs.trim()) && line.ends_with("theirs")));
    scratch.commit("Merge");
    assert_eq!(raw(&mut server, "git_show", json!({"revision": "HEAD"})), git(&scratch, "show"));
}

#[test]
fn applying_mail_is_not_taken_for_a_rebase() {
    let scratch = repository();
    let mut server = scratch.serve();
    for (file, operation) in [("rebasing", "rebase"), ("applying", "am")] {
        scratch.write(format!(".git/rebase-apply/{file}"), "");
        assert_eq!(server.call("git_status", json!({})).ok()["operation"], operation);
    }
}

#[test]
fn a_linked_worktree_has_its_own_head_and_index() {
    let scratch = repository();
    git(&scratch, "worktree add -q -b side ../side");
    append(&scratch, "../side/a.txt", "side\n");
    scratch.write(".git/info/exclude", "*.log\n");
    scratch.write("../side/x.log", "");
    let mut server = serve_in(&scratch, "../side");
    assert_eq!(raw(&mut server, "git_status", json!({})), "## side\n M a.txt\n");
    assert_eq!(raw(&mut server, "git_diff", json!({})), git(&scratch, "-C ../side diff"));
}

#[test]
fn a_subfolder_sees_only_its_own_part() {
    let scratch = repository();
    append(&scratch, "a.txt", "outside\n");
    let outside = scratch.commit("Outside only");
    git(&scratch, "mv a.txt dir/moved.txt");
    scratch.write("dir/image", "\0");
    scratch.write("top.txt", "outside\n");
    scratch.commit("Move in");
    git(&scratch, "mv dir/b.txt dir/c.txt");
    for path in ["top.txt", "dir/c.txt", "dir/image"] {
        append(&scratch, path, "edited\n");
    }
    scratch.write("dir/new.txt", "");
    let mut server = serve_in(&scratch, "dir");
    assert_eq!(
        raw(&mut server, "git_status", json!({})),
        "## main\nRM b.txt -> c.txt\n M image\n?? new.txt\n"
    );
    for (tool, arguments, line) in [
        ("git_diff", json!({}), "diff"),
        ("git_diff", json!({"revision": "HEAD"}), "diff HEAD"),
        ("git_show", json!({"revision": "HEAD"}), "show"),
    ] {
        assert_eq!(
            raw(&mut server, tool, arguments),
            git(&scratch, &format!("-C dir {line} --relative"))
        );
    }
    assert_eq!(server.call("git_log", json!({})).ok()["commits"].as_array().unwrap().len(), 2);
    assert_eq!(
        server.call("git_show", json!({"revision": outside})).ok().says("nothing")["raw"],
        ""
    );
    assert!(!raw(&mut server, "git_blame", json!({"path": "moved.txt"})).contains("a.txt"));
    server.call("git_show", json!({"revision": "HEAD:top.txt"})).fails("NOT_FOUND");
    server.call("git_show", json!({"revision": "HEAD:../top.txt"})).fails("OUTSIDE_WORKSPACE");
    server.call("git_diff", json!({"revision": "HEAD^{tree}"})).fails("INVALID_REVISION");
}

#[test]
fn a_working_tree_configured_elsewhere_is_refused() {
    let scratch = repository();
    scratch.git(&["config", "core.worktree", scratch.home.to_str().unwrap()]);
    scratch.serve().call("git_status", json!({})).fails("NOT_A_REPOSITORY").says("core.worktree");
}

#[test]
fn edits_inside_submodules_show_as_they_do_in_git() {
    let (scratch, library) = (repository(), repository());
    let add = |to: &str, name: &str| {
        let from = library.workspace.to_str().unwrap();
        scratch.git(&[
            "-c",
            "protocol.file.allow=always",
            "-C",
            to,
            "submodule",
            "-q",
            "add",
            from,
            name,
        ]);
    };
    add(".", "b-lib");
    add("b-lib", "inner");
    git(&scratch, "-C b-lib commit -qm Inner");
    add(".", "z-lib");
    scratch.commit("Submodules");
    append(&scratch, "dir/b.txt", "between the two\n");
    scratch.write("untracked", "");
    let mut server = scratch.serve();
    assert_agrees_with_git(&scratch, &mut server);
    for path in ["z-lib/untracked", "b-lib/inner/a.txt", "z-lib/a.txt"] {
        scratch.write(path, "edited\n");
        assert_agrees_with_git(&scratch, &mut server);
    }
    git(&scratch, "-C z-lib commit -q --allow-empty -m Moved");
    assert_agrees_with_git(&scratch, &mut server);
    let inside = server.call("git_diff", json!({"path": "z-lib/a.txt"})).ok();
    assert_eq!(inside["repository"], "z-lib");
    assert_eq!(
        inside["raw"],
        git(&scratch, "-C z-lib diff --src-prefix=a/z-lib/ --dst-prefix=b/z-lib/")
    );
}

#[test]
fn other_ways_of_storing_a_repository_give_the_same_answers() {
    for (init, step) in [
        ("init -q --object-format=sha256", "gc -q"),
        ("init -q", "update-index --split-index"),
        ("init -q", "update-index --index-version 4"),
        ("init -q", "sparse-checkout init --cone --sparse-index"),
        ("init -q --separate-git-dir ../elsewhere", "pack-refs --all"),
    ] {
        let scratch = Scratch::new();
        git(&scratch, init);
        scratch.write("a.txt", "a\n");
        scratch.write("dir/b.txt", "b\n");
        scratch.commit("First");
        git(&scratch, step);
        append(&scratch, "a.txt", "more\n");
        scratch.write("new.txt", "new\n");
        let mut server = scratch.serve();
        assert_agrees_with_git(&scratch, &mut server);
        assert_eq!(
            server.call("git_diff", json!({"untracked": true})).ok()["additions"],
            2,
            "{step}"
        );
    }
}

#[test]
fn a_shallow_clone_has_a_log_that_ends() {
    let scratch = repository();
    scratch.commit("Second");
    git(&scratch, "clone -q --no-local --depth=1 . ../shallow");
    let log = serve_in(&scratch, "../shallow").call("git_log", json!({})).ok();
    assert_eq!(log["commits"].as_array().unwrap().len(), 1);
}

#[test]
fn line_endings_follow_the_settings_of_user_and_repository() {
    let scratch = repository();
    scratch.write("a.txt", numbered("a", 21).replace('\n', "\r\n"));
    let mut server = scratch.serve();
    for (setting, additions) in [("--global core.autocrlf true", 1), ("core.autocrlf false", 21)] {
        git(&scratch, &format!("config {setting}"));
        assert_agrees_with_git(&scratch, &mut server);
        assert_eq!(server.call("git_diff", json!({})).ok()["additions"], additions);
    }
}

#[test]
fn a_stopped_pick_or_revert_is_named_however_refs_are_stored() {
    for format in ["files", "reftable"] {
        let scratch = Scratch::new();
        // A git that has no reftable passes over the variable.
        let attempt = |line: &str| {
            let mut git = scratch.command("git");
            git.current_dir(&scratch.workspace).env("GIT_DEFAULT_REF_FORMAT", format);
            git.args(["-c", "user.name=Test", "-c", "user.email=test@example.org"]);
            crate::support::run(git.args(line.split(' ')), "")
        };
        attempt("init -q -b main").ok();
        for version in ["one", "two", "three", "four"] {
            scratch.write("a.txt", version);
            scratch.commit(version);
        }
        let mut server = scratch.serve();
        let mut operation = || server.call("git_status", json!({})).ok()["operation"].clone();
        for name in ["cherry-pick", "revert"] {
            attempt(&format!("{name} HEAD~2")).exits(1);
            assert_eq!(operation(), name, "{format}");
            attempt(&format!("{name} --abort")).ok();
            assert_eq!(operation(), Value::Null);
        }
        attempt("cherry-pick HEAD~2 HEAD~1").exits(1);
        scratch.commit("Resolved");
        assert_eq!(operation(), "cherry-pick");
    }
}

#[test]
fn what_a_partial_clone_lacks_is_explained() {
    let scratch = repository();
    append(&scratch, "a.txt", "more\n");
    scratch.commit("Second");
    git(&scratch, "config uploadpack.allowFilter true");
    git(&scratch, "clone -q --no-local --filter=blob:none . clone");
    let mut server = serve_in(&scratch, "clone");
    for (tool, arguments) in [
        ("git_blame", json!({"path": "a.txt"})),
        ("git_blame", json!({"path": "a.txt", "revision": "HEAD~1"})),
        ("git_show", json!({"revision": "HEAD"})),
        ("git_show", json!({"revision": "HEAD~1", "path": "a.txt"})),
    ] {
        server.call(tool, arguments).fails("GIT_FAILED").says("partial clone");
    }
}

#[test]
fn the_repositorys_own_excludes_file_counts() {
    let scratch = repository();
    scratch.write("new.log", "");
    let mut server = scratch.serve();
    git(&scratch, "config core.excludesFile .git/mine");
    for rule in ["*.log\n", "*.tmp\n"] {
        scratch.write(".git/mine", rule);
        assert_agrees_with_git(&scratch, &mut server);
    }
}
