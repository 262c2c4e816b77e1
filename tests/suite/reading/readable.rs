//! `filesystem.readable`.

use super::*;

#[test]
fn a_readable_folder_is_read_by_absolute_path_under_the_same_guards() {
    let scratch = Scratch::new();
    for path in ["deps/lib/a.rs", "deps/.env", "deps/.git/config", "private/b.rs", ".kube/config"] {
        scratch.write(scratch.home.join(path), "word\n");
    }
    let home = dunce::canonicalize(&scratch.home).unwrap().display().to_string().replace('\\', "/");
    let at = |path: &str| json!({"path": format!("{home}/{path}")});
    scratch.configure(&format!(
        "filesystem: {{default-action: allow, readable: ['{home}/deps', '{home}/.kube']}}"
    ));
    let mut server = scratch.serve();

    let read = server.call(READ, at("deps/lib/a.rs")).ok();
    assert_eq!((&read["content"], &read["path"]), (&json!("word\n"), &at("deps/lib/a.rs")["path"]));
    assert_eq!(names(&server.call(LIST, at("deps/lib"))), ["a.rs"]);
    let found = server.call(FIND, json!({"glob": "*.rs", "path": format!("{home}/deps")}));
    assert_eq!(paths(&found), [format!("{home}/deps/lib/a.rs")]);
    let found = server.call(SEARCH, json!({"pattern": "word", "path": format!("{home}/deps")}));
    assert_eq!(found.text("matches"), format!("{home}/deps/lib/a.rs:1:word\n"));
    assert_eq!(found["withheld"], 1);

    for path in ["deps/.env", ".kube/config"] {
        server.call(READ, at(path)).fails("SECRET_FILE");
    }
    for path in ["private/b.rs", "deps/../private/b.rs", "deps/.git/config"] {
        server.call(READ, at(path)).fails("OUTSIDE_WORKSPACE");
    }
    let write = json!({"path": at("deps/new")["path"], "content": ""});
    server.call("filesystem_write_file", write).fails("OUTSIDE_WORKSPACE");
    #[cfg(unix)]
    {
        scratch.symlink("../private/b.rs", scratch.home.join("deps/out"));
        server.call(READ, at("deps/out")).fails("OUTSIDE_WORKSPACE");
        assert_eq!(server.call(READ, json!({"path": "~/deps/lib/a.rs"}))["content"], "word\n");
    }
}
