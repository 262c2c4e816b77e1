//! State roots that earlier versions wrote, in `stored/`, still open and still work.

use std::path::Path;

use regex::Regex;

use crate::support::{Client, LEGACY, Node, Scratch, json, tree};

const STORED: &str = "tests/suite/trust/stored";
/// Nothing in a stored root may be pruned, however old it gets.
const CONFIG: &str = "retention: {days: 0}\n";
const WRITE: &str = "filesystem_write_file";

/// Leaves a change, a command's log, a grant, and a request in each state that a person can give it.
fn write_history(scratch: &Scratch) {
    let mut command = scratch.hub_command(&["serve"]);
    let mut server = Client::start(scratch, command.env("PATH", "/bin")).speaking(LEGACY);
    let write = |name: &str| json!({"path": format!("{name}.txt"), "content": "new\n"});
    scratch.write("done.txt", "old\n");
    server.call_approved(WRITE, write("done")).outcome("SUCCEEDED");
    let echo = |word: &str| json!({"program": "echo", "args": [word]});
    server.call_approved("shell_run", echo("logged")).outcome("SUCCEEDED");
    scratch.approve(&server.ask(WRITE, write("approved")));
    let rejected = server.ask(WRITE, write("rejected"));
    scratch.admin(&["reject", &rejected, "--reason", "Not today"]).ok();
    server.ask(WRITE, write("pending"));
    server.ask("shell_run", echo("waiting"));
    scratch.admin(&["grant", "--path", "granted.txt"]).ok();
}

#[derive(PartialEq)]
enum Writer {
    ThisUser,
    AnyUser,
}

fn check_history(scratch: &Scratch, writer: Writer) {
    let listed = |args: &[&str]| scratch.admin(&[args, &["--json"]].concat()).ok().json();
    let requests = listed(&["list", "--all"]);
    let requests = requests.as_array().unwrap();
    let statuses: Vec<_> = requests.iter().map(|request| &request["status"]).collect();
    let expected = ["CONSUMED", "CONSUMED", "APPROVED", "REJECTED", "PENDING", "PENDING"];
    assert_eq!(statuses, expected);
    let id = |index: usize| requests[index]["request_id"].as_str().unwrap();

    scratch.admin(&["audit", "verify"]).ok();
    scratch.admin(&["show", id(5)]).ok().says("\"waiting\"");
    let runs = listed(&["runs"]);
    let run = runs[0]["execution_id"].as_str().unwrap();
    assert_eq!(scratch.admin(&["logs", run]).ok().stdout, "logged\n");
    let undo = scratch.admin(&["undo"]);
    if undo.code == Some(0) || writer == Writer::ThisUser {
        undo.ok();
        assert_eq!(scratch.read("done.txt"), "old\n");
    } else {
        // Undo restores the owner too, which only that user or root can.
        undo.exits(1).says("done.txt belongs to another user");
    }

    let mut server = scratch.serve();
    server.resume(id(0)).outcome("APPROVAL_CONSUMED");
    server.resume(id(2)).outcome("SUCCEEDED");
    server.resume(id(3)).says("Not today");
    scratch.approve(id(4));
    server.resume(id(4)).outcome("SUCCEEDED");
    let granted = json!({"path": "granted.txt", "content": "new\n"});
    server.call(WRITE, granted).outcome("SUCCEEDED");
    for name in ["approved.txt", "pending.txt", "granted.txt"] {
        assert_eq!(scratch.read(name), "new\n");
    }
    scratch.admin(&["audit", "verify"]).ok();
}

/// Copies the state root and the workspace from one scratch folder, or stored one, to another.
fn copy(scratch: &Scratch, from: &Path, to: &Path) {
    for (path, node) in tree(from) {
        if let (Node::File(bytes), Some(("state" | "ws", _))) = (node, path.split_once('/')) {
            scratch.write(to.join(path), bytes);
        }
    }
}

#[test]
fn every_stored_state_root_opens() {
    let versions = std::fs::read_dir(STORED).unwrap().map(|entry| entry.unwrap().path());
    let versions: Vec<_> = versions.filter(|path| path.is_dir()).collect();
    assert!(!versions.is_empty());
    for version in versions {
        let scratch = Scratch::with_config(CONFIG);
        copy(&scratch, &version, &scratch.root);
        scratch.chmod(&scratch.state, 0o700);
        scratch.admin(&["list"]).exits(2).says("different workspace");

        // Only the place and the date are brought up to the present.
        let workspace = json!(scratch.workspace).to_string();
        for (name, old, new) in [
            ("workspace-binding.json", r#"("canonical_workspace": ?)"[^"]*""#, &*workspace),
            ("approvals.json", r#"("expires_at": ?")\d{4}"#, "2999"),
            ("grants.json", r#"("expires_at": ?")\d{4}"#, "2999"),
        ] {
            let file = scratch.state.join(name);
            let text = scratch.read(&file);
            let text = Regex::new(old).unwrap().replace_all(&text, format!("${{1}}{new}"));
            scratch.write(file, &*text);
        }
        check_history(&scratch, Writer::AnyUser);
    }
}

/// With `TOOLHUB_TEST_STORE` set, this also adds this version's root to `stored/`.
#[test]
fn a_root_of_this_version_holds_the_same_history() {
    let scratch = Scratch::with_config(CONFIG);
    write_history(&scratch);
    if std::env::var_os("TOOLHUB_TEST_STORE").is_some() {
        let folder = std::path::absolute(STORED).unwrap().join(env!("CARGO_PKG_VERSION"));
        assert!(!folder.exists(), "a stored root is never rewritten");
        copy(&scratch, &scratch.root, &folder);
    }
    check_history(&scratch, Writer::ThisUser);
}

/// 0.1.0 reads the first of these files when it starts, and the second before it changes or runs
/// anything. It refuses any version but 1 and 3.
#[test]
fn opening_an_old_root_keeps_its_servers_out() {
    let scratch = Scratch::new();
    let binding = json!({"canonical_workspace": scratch.workspace, "schema_version": 1});
    scratch.write(scratch.state.join("workspace-binding.json"), binding.to_string());
    scratch.serve().ping();
    for (name, newest_known) in [("workspace-binding.json", 1), ("approvals.json", 3)] {
        let stored: serde_json::Value =
            serde_json::from_str(&scratch.read(scratch.state.join(name))).unwrap();
        assert!(stored["schema_version"].as_u64().unwrap() > newest_known, "{name}");
    }
}
