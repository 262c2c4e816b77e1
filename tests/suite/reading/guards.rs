//! Nothing outside the workspace, under `.git` or in a secret file is read, by any route.

use super::*;

/// Asserts that all four tools refuse `path`.
fn refused_everywhere(server: &mut Client, path: &str, code: &str) {
    server.call(READ, json!({"path": path})).fails(code);
    server.call(LIST, json!({"path": path})).fails(code);
    server.call(FIND, json!({"path": path, "glob": "*"})).fails(code);
    server.call(SEARCH, json!({"path": path, "pattern": "."})).fails(code);
}

#[test]
fn paths_stay_inside_the_workspace_and_out_of_git() {
    let scratch = with_files(&["a", ".git/config", "sub/.git"]);
    let sibling = format!("{}-evil/a", scratch.workspace.display());
    scratch.write(&sibling, "word\n");
    let mut server = scratch.serve();
    for path in ["..", "a/../../x", &sibling] {
        refused_everywhere(&mut server, path, "OUTSIDE_WORKSPACE");
    }
    for path in [".git", ".GIT/config", "sub/.git", "x/../.git/config"] {
        refused_everywhere(&mut server, path, "PROTECTED_PATH");
    }
    assert_eq!(server.call(READ, json!({"path": scratch.path("a")}))["path"], "a");
    assert_eq!(paths(&server.call(FIND, json!({"glob": "*", "include_ignored": true}))), ["a"]);
    assert_eq!(
        server.call(SEARCH, json!({"pattern": "word", "include_ignored": true}))["count"],
        1
    );
}

#[test]
fn a_secret_is_withheld_and_its_count_tells_nothing() {
    let scratch = Scratch::new();
    scratch.write(".env", "PW=fake42\n");
    scratch.write(".env.example", "PW=\n");
    let mut server = scratch.serve();
    server
        .call(READ, json!({"path": ".env"}))
        .fails("SECRET_FILE")
        .says("filesystem.secrets.except");
    assert_eq!(server.call(READ, json!({"path": ".env.example"})).text("content"), "PW=\n");
    let found = server.call(SEARCH, json!({"pattern": "PW"}));
    assert_eq!((found.text("matches"), &found["withheld"]), (".env.example:1:PW=\n", &json!(1)));
    for (path, output) in [(".", "lines"), (".", "files"), (".", "count"), (".env", "lines")] {
        let mut guess = |pattern| {
            server
                .call(SEARCH, json!({"pattern": pattern, "path": path, "output": output}))
                .ok()
                .fields
        };
        assert_eq!(guess("PW=f"), guess("PW=g"));
    }
}

#[test]
fn a_saved_change_to_the_secrets_applies_to_the_next_call() {
    let scratch = Scratch::with_config("{}");
    scratch.write(".env", "word\n");
    scratch.write("a/b.vars", "word\n");
    let mut server = scratch.serve();
    let arguments = json!({"pattern": "word", "output": "files"});
    assert_eq!(server.call(SEARCH, arguments.clone()).text("matches"), "a/b.vars\n");
    scratch.configure("filesystem: {secrets: {add: ['*.vars'], except: [.env]}}");
    assert_eq!(server.call(SEARCH, arguments).text("matches"), ".env\n");
    server.call(READ, json!({"path": "a/b.vars"})).fails("SECRET_FILE");
}

#[cfg(unix)]
mod links {
    use std::fs;
    use std::sync::atomic::{AtomicBool, Ordering};

    use proptest::prelude::*;
    use proptest::test_runner::TestRunner;

    use super::*;
    use crate::support::{PATIENCE, seeded};

    #[test]
    fn links_that_stay_inside_are_followed_when_named() {
        let scratch = with_files(&["docs/a"]);
        let name = scratch.workspace.file_name().unwrap().to_str().unwrap();
        scratch.symlink("docs", "relative");
        scratch.symlink(scratch.path("docs"), "absolute");
        scratch.symlink(format!("../{name}/relative"), "round");
        scratch.symlink(&scratch.workspace, scratch.root.join("alias"));
        let mut server = scratch.serve();
        for folder in
            ["relative", "absolute", "round", scratch.root.join("alias/docs").to_str().unwrap()]
        {
            assert_eq!(
                server.call(READ, json!({"path": format!("{folder}/a")})).text("content"),
                "word\n"
            );
            assert_eq!(names(&server.call(LIST, json!({"path": folder}))), ["a"]);
        }
        assert_eq!(
            server.call(SEARCH, json!({"pattern": "word"})).text("matches"),
            "docs/a:1:word\n"
        );
        assert_eq!(server.call(LIST, json!({"depth": 9}))["entries"][0]["kind"], "symlink");
    }

    #[test]
    fn dots_in_a_target_are_taken_as_the_system_takes_them() {
        let scratch = with_files(&["a/b/file", "file"]);
        scratch.write("a/file", "the one in a\n");
        scratch.symlink("a/b", "deep");
        scratch.symlink("deep/../file", "link");
        assert_eq!(
            scratch.serve().call(READ, json!({"path": "link"})).text("content"),
            scratch.read("link")
        );
    }

    #[test]
    fn other_links_are_refused_without_saying_what_is_there() {
        let scratch = with_files(&[".git/config"]);
        scratch.write(scratch.root.join("private/a"), "word\n");
        for (target, link) in
            [("../private", "out"), ("../absent", "dangling"), (".git", "git"), ("loop", "loop")]
        {
            scratch.symlink(target, link);
        }
        let mut server = scratch.serve();
        for path in ["out", "out/a", "out/absent", "dangling"] {
            refused_everywhere(&mut server, path, "OUTSIDE_WORKSPACE");
            assert!(!server.call(READ, json!({"path": path})).message().contains("private"));
        }
        refused_everywhere(&mut server, "git/config", "PROTECTED_PATH");
        refused_everywhere(&mut server, "loop", "SYMBOLIC_LINK");
        assert_eq!(server.call(SEARCH, json!({"pattern": "word"}))["count"], 0);
    }

    #[test]
    fn a_link_of_either_kind_to_a_secret_is_withheld() {
        let scratch = with_files(&["ignored/.env", "plain"]);
        scratch.write(".gitignore", "ignored\n");
        scratch.symlink("ignored/.env", "soft");
        fs::hard_link(scratch.path("ignored/.env"), scratch.path("hard")).unwrap();
        fs::hard_link(scratch.path("plain"), scratch.path("twin")).unwrap();
        let mut server = scratch.serve();
        for path in ["soft", "hard"] {
            server.call(READ, json!({"path": path})).fails("SECRET_FILE").says("ignored/.env");
            let found = server.call(SEARCH, json!({"pattern": "word", "path": path}));
            assert_eq!((found.text("matches"), &found["withheld"]), ("", &json!(1)));
        }
        assert_eq!(server.call(READ, json!({"path": "twin"})).text("content"), "word\n");
        let found = server.call(SEARCH, json!({"pattern": "word", "output": "files"}));
        assert_eq!((found.text("matches"), &found["withheld"]), ("plain\ntwin\n", &json!(1)));
    }

    #[test]
    fn no_path_and_no_web_of_links_gets_outside() {
        let scratch = with_files(&["f", "d/f"]);
        for guarded in [
            scratch.root.join("f"),
            scratch.root.join("d/f"),
            scratch.path(".git/f"),
            scratch.path("d/.env"),
        ] {
            scratch.write(guarded, "guarded\n");
        }
        let server = std::cell::RefCell::new(scratch.serve());
        let path = r"((\.\.|\.|d|l|m|\.git)/){0,3}(f|f|l|m|d|\.\.|\.env)";
        let cases = (prop::collection::vec(path, 3), prop::collection::vec(path, 12));
        let reads = std::cell::Cell::new(0);
        let result = TestRunner::new(seeded(60)).run(&cases, |(targets, paths)| {
            for (link, target) in ["l", "m", "d/l"].iter().zip(targets) {
                let _ = fs::remove_file(scratch.path(link));
                scratch.symlink(target, link);
            }
            for path in paths {
                let read = server.borrow_mut().call(READ, json!({"path": path}));
                let found = server.borrow_mut().call(SEARCH, json!({"path": path, "pattern": "."}));
                prop_assert!(!format!("{read}{found}").contains("guarded"), "{path}");
                reads.set(reads.get() + usize::from(!read.is_error));
            }
            Ok(())
        });
        result.unwrap();
        assert!(reads.get() > 20);
    }

    #[test]
    fn a_directory_swapped_for_a_link_in_mid_call_leaks_nothing() {
        let scratch = with_files(&["real/inner/file"]);
        for place in [scratch.root.join("outside"), scratch.path(".git")] {
            scratch.write(place.join("inner/file"), "guarded\n");
            scratch.write(place.join("inner/guarded"), "");
        }
        scratch.symlink("../outside", "out");
        scratch.symlink(".git", "git");
        let (mut server, done) = (scratch.serve(), AtomicBool::new(false));
        let deadline = std::time::Instant::now() + PATIENCE;
        let in_time = || std::time::Instant::now() < deadline;
        let (mut leaks, mut reads, mut refusals) = (Vec::new(), 0, 0);
        std::thread::scope(|scope| {
            scope.spawn(|| {
                for name in ["real", "out", "real", "git"]
                    .iter()
                    .cycle()
                    .take_while(|_| !done.load(Ordering::Relaxed) && in_time())
                {
                    fs::rename(scratch.path(name), scratch.path("dir")).unwrap();
                    fs::rename(scratch.path("dir"), scratch.path(name)).unwrap();
                }
            });
            while (reads < 40 || refusals < 40) && in_time() {
                let read = server.call(READ, json!({"path": "dir/inner/file"}));
                reads += usize::from(!read.is_error);
                refusals += usize::from(read["error"]["code"] == "OUTSIDE_WORKSPACE");
                let replies = [
                    read,
                    server.call(SEARCH, json!({"pattern": "."})),
                    server.call(FIND, json!({"glob": "*", "path": "dir/inner"})),
                    server.call(LIST, json!({"depth": 3})),
                ];
                leaks.extend(
                    replies.into_iter().filter(|reply| reply.to_string().contains("guarded")),
                );
            }
            done.store(true, Ordering::Relaxed);
        });
        assert!(leaks.is_empty(), "{leaks:?}");
        assert!(
            reads >= 40 && refusals >= 40,
            "the swap was hardly seen: {reads} reads, {refusals} refusals"
        );
    }
}

/// Windows does not let an open folder be moved.
#[cfg(unix)]
#[test]
fn a_workspace_that_has_been_replaced_is_neither_read_nor_changed() {
    let scratch = with_files(&["a"]);
    let mut server = scratch.serve();
    let id = server.call("filesystem_write_file", json!({"path": "b", "content": ""})).request_id();
    let old = scratch.root.join("old");
    std::fs::rename(&scratch.workspace, &old).unwrap();
    scratch.write("a", "new\n");
    refused_everywhere(&mut server, "a", "CONFLICT");
    crate::support::run(&mut scratch.admin_command(&["approve", &id]), "APPROVE\n").ok();
    server.call("toolhub_resume", json!({"request_id": id})).fails("CONFLICT").says("restart");
    assert!(!old.join("b").exists());
    assert_eq!(scratch.serve().call(READ, json!({"path": "a"})).text("content"), "new\n");
}
