//! Status and diff in an ordinary repository.

use std::fs;

use super::*;

fn with_every_kind_of_change() -> Scratch {
    let scratch = repository();
    scratch.write("gone.txt", "soon gone\n");
    scratch.write("image.bin", b"\0\x01");
    scratch.write("año nuevo.txt", "uno\n");
    scratch.commit("Second");
    append(&scratch, "a.txt", "staged\n");
    git(&scratch, "add a.txt");
    git(&scratch, "mv dir/b.txt dir/c.txt");
    append(&scratch, "a.txt", "-- like a header\n++ this too\ndiff --git a/x b/x\nno newline");
    append(&scratch, "año nuevo.txt", "dos\n");
    scratch.write("image.bin", b"\0\x02");
    scratch.write("new/file.txt", "new\n");
    fs::remove_file(scratch.path("gone.txt")).unwrap();
    scratch
}

#[test]
fn every_kind_of_change_is_shown_as_git_shows_it() {
    let scratch = with_every_kind_of_change();
    let mut server = scratch.serve();
    assert_agrees_with_git(&scratch, &mut server);
    let status = server.call("git_status", json!({})).ok();
    assert_eq!((&status["branch"], &status["clean"]), (&json!("main"), &json!(false)));
    assert_eq!(
        status["entries"],
        json!([
            {"code": "MM", "path": "a.txt"},
            {"code": " M", "path": "año nuevo.txt"},
            {"code": "R ", "path": "dir/c.txt", "from": "dir/b.txt"},
            {"code": " D", "path": "gone.txt"},
            {"code": " M", "path": "image.bin"},
            {"code": "??", "path": "new/"},
        ])
    );
    let diff = server.call("git_diff", json!({})).ok();
    assert_eq!(json!([diff["additions"], diff["deletions"], diff["binary"]]), json!([5, 1, true]));
}

#[test]
fn path_revision_and_context_mean_what_they_mean_to_git() {
    let scratch = with_every_kind_of_change();
    git(&scratch, "tag -a -m Tagged v1 HEAD~1");
    let mut server = scratch.serve();
    for (arguments, line) in [
        (json!({"path": "a.txt", "context": 0}), "diff -U0 -- a.txt"),
        (json!({"revision": "HEAD"}), "diff HEAD"),
        (json!({"revision": "v1", "staged": true}), "diff --cached v1"),
        (json!({"revision": "v1..main"}), "diff v1..main"),
        (json!({"revision": "v1..."}), "diff v1...HEAD"),
        (json!({"revision": ":/First", "path": "dir"}), "diff v1 -- dir"),
    ] {
        assert_eq!(raw(&mut server, "git_diff", arguments), git(&scratch, line), "{line}");
    }
    let status = raw(&mut server, "git_status", json!({"path": "dir"}));
    assert_eq!(status, "## main\nR  dir/b.txt -> dir/c.txt\n");
    let stat = raw(&mut server, "git_diff", json!({"stat": true, "staged": true}));
    assert_eq!(stat, "a.txt | +1 -0\ndir/b.txt => dir/c.txt | +0 -0\n");
    server
        .call("git_diff", json!({"revision": "v1..main", "staged": true}))
        .fails("INVALID_ARGUMENTS");
}

#[test]
fn an_empty_answer_says_so_if_the_path_names_nothing() {
    let scratch = repository();
    std::fs::remove_file(scratch.path("a.txt")).unwrap();
    let mut server = scratch.serve();
    for tool in ["git_status", "git_diff", "git_log"] {
        server.call(tool, json!({"path": "*.txt"})).ok().says("no glob");
        for path in ["a.txt", "dir"] {
            assert_eq!(server.call(tool, json!({"path": path})).ok()["message"], Value::Null);
        }
    }
    server.call("git_diff", json!({"revision": "main HEAD"})).says("A..B");
}

#[test]
fn untracked_files_are_added_as_new_without_a_trace_in_the_repository() {
    let scratch = repository();
    append(&scratch, "a.txt", "more\n");
    for (path, content) in
        [("z/new.txt", "one\n"), ("z/empty", ""), ("z/bin", "\0"), ("z/x.log", "x")]
    {
        scratch.write(path, content);
    }
    scratch.write("z/.gitignore", "*.log\n");
    #[cfg(unix)]
    scratch.symlink("/nowhere", "z/link");
    let before = scratch.tree();
    let ours = raw(&mut scratch.serve(), "git_diff", json!({"untracked": true}));
    assert_eq!(scratch.tree(), before);
    git(&scratch, "add -N z");
    assert_eq!(ours, git(&scratch, "diff"));
}

#[test]
fn a_latin_1_byte_gets_an_answer() {
    let scratch = repository();
    scratch.write("a.txt", b"a\xF1o\n");
    let diff = scratch.serve().call("git_diff", json!({})).ok();
    assert!(diff.text("raw").ends_with("+a\u{fffd}o\n"));
    assert_eq!(diff["lossy"], true);
}

#[cfg(unix)]
#[test]
fn odd_names_modes_and_types_are_shown_as_git_shows_them() {
    let scratch = repository();
    let names = ["tab\there", "quote\"d", "a b/ b/c", "line\nbreak", "-dash", "*", ":(top)"];
    for name in names {
        scratch.write(name, "old\n");
    }
    scratch.commit("Odd");
    for name in names {
        scratch.write(name, "new\n");
    }
    scratch.chmod("a.txt", 0o755);
    fs::remove_file(scratch.path("dir/b.txt")).unwrap();
    scratch.symlink("../a.txt", "dir/b.txt");
    git(&scratch, "mv tab\there moved");
    let mut server = scratch.serve();
    assert_agrees_with_git(&scratch, &mut server);
    for literal in ["*", ":(top)", "-dash"] {
        let stat = raw(&mut server, "git_diff", json!({"path": literal, "stat": true}));
        assert_eq!(stat, format!("{literal} | +1 -1\n"));
    }
}

#[test]
fn a_long_diff_comes_in_pages_and_is_counted_whole() {
    let scratch = repository();
    scratch.configure("tools: { max-result-bytes: 8000 }");
    scratch.write("a.txt", numbered("é", 3000));
    scratch.write("dir/b.txt", "long ".repeat(5000));
    let mut server = scratch.serve();
    let first = server.call("git_diff", json!({})).ok();
    assert_eq!(
        json!([first["truncated"], first["additions"], first["deletions"]]),
        json!([true, 3001, 40])
    );
    assert_eq!(all_pages(&mut server, "git_diff", &json!({}), 8000), git(&scratch, "diff"));
}

#[test]
fn a_long_status_comes_in_pages() {
    let scratch = repository();
    scratch.configure("tools: { max-result-bytes: 4000 }");
    for number in 0..200 {
        scratch.write(format!("file-{number}"), "");
    }
    let (mut server, mut lines, mut skip) = (scratch.serve(), String::new(), json!(0));
    while !skip.is_null() {
        let page = server.call("git_status", json!({"skip": skip})).ok();
        assert!(page["entries"].as_array().unwrap().len() < 100 && page["count"] == 200);
        lines += page.text("raw").strip_prefix("## main\n").unwrap();
        skip = page["next_skip"].clone();
    }
    assert_eq!(lines, git(&scratch, "status --porcelain"));
}

#[test]
fn no_argument_becomes_an_option() {
    let scratch = repository();
    append(&scratch, "a.txt", "more\n");
    let (before, mut server) = (scratch.tree(), scratch.serve());
    for tool in ["git_diff", "git_log", "git_show", "git_blame"] {
        for revision in
            ["--output=x", "HEAD..--output=x", ":(top)", "HEAD --output=x", "HEAD\nHEAD"]
        {
            server
                .call(tool, json!({"revision": revision, "path": "a.txt"}))
                .fails("INVALID_REVISION");
        }
    }
    assert_eq!(raw(&mut server, "git_diff", json!({"path": "--output=x"})), "");
    assert_eq!(server.call("git_log", json!({"path": "--output=x"})).ok()["commits"], json!([]));
    assert_eq!(server.call("git_log", json!({"grep": "--output=x"})).ok()["commits"], json!([]));
    server.call("git_diff", json!({"path": "../elsewhere"})).fails("OUTSIDE_WORKSPACE");
    assert_eq!(scratch.tree(), before);
}

#[test]
fn a_burst_of_calls_is_answered_and_leaves_nothing_behind() {
    let scratch = repository();
    append(&scratch, "a.txt", "more\n");
    let mut killed = scratch.serve();
    killed.call("git_status", json!({})).ok();
    killed.kill();
    let mut server = scratch.serve();
    let calls: Vec<u64> = (0..40).map(|_| server.begin_call("git_status", json!({}))).collect();
    for call in calls {
        assert_eq!(server.reply(call).ok()["raw"], "## main\n M a.txt\n");
    }
    drop(server);
    assert_eq!(fs::read_dir(scratch.state.join("git")).unwrap().count(), 0);
}

#[test]
fn the_text_form_of_a_status_names_each_file_once() {
    let scratch = repository();
    append(&scratch, "a.txt", "more\n");
    let reply = scratch.serve_with(&["--results", "text"]).call("git_status", json!({})).ok();
    assert_eq!(reply.result["content"][1]["text"], "raw:\n## main\n M a.txt\n");
    assert_eq!(reply.result.to_string().matches("a.txt").count(), 1);
}
