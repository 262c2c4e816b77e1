//! Secret files by name and by content.

use crate::support::{Scratch, json};

const KEY: &str = "-----BEGIN OPENSSH PRIVATE KEY-----\nword\n";

#[test]
fn they_are_withheld_from_reading_and_searching() {
    let scratch = Scratch::with_config("filesystem: {secrets: {except: [fixtures/]}}");
    let account = json!({"type": "service_account", "private_key": "word"}).to_string();
    let named = ["terraform.tfstate", ".dev.vars", "prod.env", "a/kubeconfig", ".codex/auth.json"];
    let files = [("deploy", KEY), ("project-1a2b.json", &account)];
    let files: Vec<_> = named.map(|path| (path, "word\n")).into_iter().chain(files).collect();
    scratch.write("fixtures/key", KEY);
    let mut server = scratch.serve();
    for (path, text) in &files {
        scratch.write(path, text);
        server
            .call("filesystem_read_file", json!({"path": path, "start_line": 2}))
            .fails("SECRET_FILE");
        let found = server.call("filesystem_search", json!({"pattern": "word", "path": path}));
        assert_eq!((&found["count"], &found["withheld"]), (&json!(0), &json!(1)), "{path}");
    }
    for (pattern, matches) in [("word", "fixtures/key:2:word\n"), ("absent", "")] {
        let found = server.call("filesystem_search", json!({"pattern": pattern}));
        assert_eq!((found.text("matches"), &found["withheld"]), (matches, &json!(files.len())));
    }
}

#[cfg(unix)]
#[test]
fn the_file_behind_a_secret_link_is_withheld_too() {
    let scratch = Scratch::new();
    scratch.write("config/dev", "TOKEN=word\n");
    scratch.symlink("config/dev", ".env");
    let mut server = scratch.serve();
    server.call("filesystem_read_file", json!({"path": "config/dev"})).fails("SECRET_FILE");
    assert_eq!(server.call("filesystem_search", json!({"pattern": "word"}))["count"], 0);
}
