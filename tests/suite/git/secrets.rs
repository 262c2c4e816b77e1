//! A secret file's content reaches the agent by no route through git.

use super::*;

fn with_secret() -> Scratch {
    let scratch = repository();
    scratch.write(".env", numbered("PW=fake", 20));
    scratch.write(".env.example", "PW=example\n");
    scratch.commit("Settings");
    scratch
}

/// Asserts that a call withholds this many files, and that `git CONTROL` shows what it hides.
#[track_caller]
fn assert_withholds(scratch: &Scratch, tool: &str, arguments: Value, files: u64, control: &str) {
    let reply = scratch.serve().call(tool, arguments).ok();
    assert!(!reply.result.to_string().contains("fake"), "{}", reply.result);
    assert_eq!(reply["withheld"], files);
    assert!(git(scratch, control).contains("fake"));
}

#[test]
fn diffs_and_commits_name_a_secret_but_do_not_show_it() {
    let scratch = with_secret();
    assert_withholds(&scratch, "git_show", json!({"revision": "HEAD"}), 1, "show");
    assert_withholds(
        &scratch,
        "git_diff",
        json!({"revision": "HEAD~1..HEAD"}),
        1,
        "diff HEAD~1 HEAD",
    );
    append(&scratch, ".env", "PW=fake42\n");
    append(&scratch, ".env.example", "USER=example\n");
    assert_withholds(&scratch, "git_diff", json!({"path": ".env"}), 1, "diff");
    let expected = "diff --git a/.env b/.env\n[withheld: a secret file]\n".to_owned()
        + &git(&scratch, "diff .env.example");
    assert_eq!(raw(&mut scratch.serve(), "git_diff", json!({})), expected);
    scratch.write("a b/.env.local", "PW=fake43\n");
    assert_withholds(&scratch, "git_diff", json!({"untracked": true}), 2, "diff");
    git(&scratch, "rm -qf .env");
    assert_withholds(&scratch, "git_diff", json!({"staged": true}), 1, "diff --cached");
}

#[cfg(unix)]
#[test]
fn a_name_that_git_quotes_hides_no_secret() {
    let scratch = repository();
    scratch.write("tab\t\"and\nline/.env", "PW=fake42\n");
    scratch.commit("Odd");
    assert_withholds(&scratch, "git_show", json!({"revision": "HEAD"}), 1, "show");
}

#[test]
fn a_rename_in_either_direction_is_withheld() {
    let scratch = with_secret();
    git(&scratch, "mv .env notes.txt");
    append(&scratch, "notes.txt", "plain\n");
    scratch.commit("Away");
    assert_withholds(&scratch, "git_show", json!({"revision": "HEAD"}), 1, "show");
    assert_withholds(&scratch, "git_blame", json!({"path": "notes.txt"}), 20, "blame notes.txt");
    git(&scratch, "mv notes.txt .env");
    append(&scratch, ".env", "PW=fake42\n");
    assert_withholds(&scratch, "git_diff", json!({"revision": "HEAD"}), 1, "diff HEAD");
}

#[test]
fn a_conflict_and_a_merge_across_a_rename_are_withheld() {
    let scratch = with_secret();
    git(&scratch, "checkout -q -b other");
    append(&scratch, ".env", "PW=fake theirs\n");
    scratch.commit("Theirs");
    git(&scratch, "checkout -q main");
    append(&scratch, ".env", "PW=fake ours\n");
    scratch.commit("Ours");
    merge_in_conflict(&scratch, "other");
    assert_withholds(&scratch, "git_diff", json!({}), 1, "diff");
    std::fs::rename(scratch.path(".env"), scratch.path("notes.txt")).unwrap();
    scratch.commit("Merge");
    assert_withholds(&scratch, "git_show", json!({"revision": "HEAD"}), 1, "show");
}

#[test]
fn a_secret_cannot_be_asked_for_by_any_name() {
    let scratch = with_secret();
    let blob = git(&scratch, "rev-parse HEAD:.env").trim().to_owned();
    git(&scratch, &format!("tag -a -m Blob tagged {blob}"));
    let mut server = scratch.serve();
    for arguments in
        [json!({"revision": "HEAD", "path": "dir/../.env"}), json!({"revision": "HEAD:./.env"})]
    {
        server.call("git_show", arguments).fails("SECRET_FILE");
    }
    server.call("git_blame", json!({"path": ".env"})).fails("SECRET_FILE");
    for revision in
        [&blob, "tagged", ":.env", ":0:.env", "HEAD:a.txt..HEAD:.env", &format!("{blob}..HEAD")]
    {
        assert!(server.call("git_show", json!({"revision": revision})).is_error, "{revision}");
        server.call("git_diff", json!({"revision": revision})).fails("INVALID_REVISION");
    }
    assert_eq!(
        raw(&mut server, "git_show", json!({"revision": "HEAD:.env.example"})),
        "PW=example\n"
    );
}

#[test]
fn a_configured_secret_goes_by_its_workspace_path_from_the_next_call() {
    let scratch = repository();
    scratch.configure("{}");
    append(&scratch, "dir/b.txt", "fake\n");
    let mut server = serve_in(&scratch, "dir");
    assert!(raw(&mut server, "git_diff", json!({})).contains("fake"));
    scratch.configure("filesystem: { secrets: { add: [b.txt] } }");
    assert_eq!(
        raw(&mut server, "git_diff", json!({})),
        "diff --git a/b.txt b/b.txt\n[withheld: a secret file]\n"
    );
}

#[test]
fn a_hard_link_to_a_secret_is_withheld_and_any_other_is_not() {
    let scratch = with_secret();
    for (from, to) in [(".env", "notes.txt"), ("a.txt", "twin.txt")] {
        std::fs::hard_link(scratch.path(from), scratch.path(to)).unwrap();
    }
    let diff = scratch.serve().call("git_diff", json!({"untracked": true})).ok();
    assert!(!diff.text("raw").contains("fake") && diff.text("raw").contains("+a 20"));
    git(&scratch, "add -A");
    assert_withholds(&scratch, "git_diff", json!({"staged": true}), 1, "diff --cached");
    scratch.serve().call("git_blame", json!({"path": "notes.txt"})).fails("SECRET_FILE");
}

#[test]
fn a_key_is_withheld_under_any_name_even_where_a_hunk_does_not_show_its_start() {
    let scratch = repository();
    let key = |body: String| {
        format!("-----BEGIN {0}-----\n{body}-----END {0}-----\n", "OPENSSH PRIVATE KEY")
    };
    let body = numbered("fake", 20).replace(' ', &"A".repeat(60));
    scratch.write("deploy", key(body.clone()));
    assert_withholds(&scratch, "git_diff", json!({"untracked": true}), 1, "grep --untracked fake");
    scratch.commit("Key");
    scratch.write("deploy", key(body.replace("A15", "B15")));
    append(&scratch, "a.txt", "plain\n");
    assert_withholds(&scratch, "git_diff", json!({}), 1, "diff");
    scratch.serve().call("git_blame", json!({"path": "deploy"})).fails("SECRET_FILE");
    scratch.commit("Rotated");
    scratch.write("deploy", "gone\n");
    assert_withholds(&scratch, "git_show", json!({"revision": "HEAD"}), 1, "show");
    assert_withholds(&scratch, "git_diff", json!({}), 1, "diff");
    let mut server = scratch.serve();
    assert!(raw(&mut server, "git_show", json!({"revision": "HEAD"})).contains("+plain"));
    for tool in ["git_show", "git_blame"] {
        server.call(tool, json!({"revision": "HEAD", "path": "deploy"})).fails("SECRET_FILE");
    }
}
