//! State roots that earlier versions wrote, in `stored/`, still open and still work.

use std::path::{Path, PathBuf};

use regex::Regex;

use crate::support::{Client, LEGACY, Node, Ran, Scratch, json, tree};

const STORED: &str = "tests/suite/trust/stored";
/// Nothing in a stored root may be pruned, however old it gets.
const CONFIG: &str = "retention: {days: 0}\n";
const WRITE: &str = "filesystem_write_file";

/// A request stores its command's PATH.
fn serve_with_a_plain_path(scratch: &Scratch) -> Client {
    let mut command = scratch.hub_command(&["serve"]);
    Client::start(scratch, command.env("PATH", "/bin:/usr/bin")).speaking(LEGACY)
}

/// Leaves a change, a command's log, a grant, and a request in each state that a person can give it.
fn write_history(scratch: &Scratch) {
    let mut server = serve_with_a_plain_path(scratch);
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

/// Adds what is new in 0.2.0: lasting and host grants, contents in the store, an undo and a redo, a
/// checkpoint, and a command's commit that has been rewound.
fn write_command_history(scratch: &Scratch) {
    scratch.write("stored.txt", "old\n");
    scratch.write("ran.txt", "old\n");
    scratch.commit("Start");
    scratch.admin(&["grant", "--forever", "--path", "stored.txt"]).ok();
    scratch.admin(&["grant", "--host", "mirror.example.org"]).ok();
    let mut server = serve_with_a_plain_path(scratch);
    let large = json!({"path": "stored.txt", "content": "new\n".repeat(2100)});
    server.call(WRITE, large).outcome("SUCCEEDED");
    scratch.admin(&["undo"]).ok();
    scratch.admin(&["redo"]).ok();
    let commit = "echo new > ran.txt; git -c maintenance.auto=false -c user.name=Test \
        -c user.email=test@example.org commit -qm Ran ran.txt";
    let ran = server.call_approved("shell_run", json!({"program": "sh", "args": ["-c", commit]}));
    let change_id = ran.outcome("SUCCEEDED")["changes"]["change_id"].clone();
    scratch.admin(&["rewind", change_id.as_str().unwrap(), "--yes"]).ok();
}

/// Leaves a staged command's changes waiting. It needs the sandbox.
fn write_staged_changes(scratch: &Scratch) {
    scratch.configure(&format!("{CONFIG}execution: {{default-action: allow}}"));
    let command = json!({"program": "sh", "args": ["-c", "echo new | tee staged.txt"]});
    serve_with_a_plain_path(scratch).call("shell_run", command).outcome("CHANGES_PENDING");
    scratch.configure(CONFIG);
}

/// It ends by taking back all the changes that it has checked.
fn check_command_history(scratch: &Scratch, writer: Writer) {
    scratch.admin(&["grants"]).ok().says("stored.txt").says("mirror.example.org");
    let changes = scratch.admin(&["changes", "--json"]).ok().json();
    let id = |index: usize| changes[index]["change_id"].as_str().unwrap();
    assert_eq!([&changes[2]["undoes"], &changes[5]["undoes"]], [id(1), id(4)]);
    scratch.admin(&["diff", id(4)]).ok().says("ran.txt").says("Ran");
    if !writer.may_restore(scratch.admin(&["redo"])) {
        return;
    }
    assert_eq!(
        [scratch.read("ran.txt"), scratch.git(&["log", "--format=%s"])],
        ["new\n", "Ran\nStart\n"]
    );

    if let Some(waiting) = scratch.requests().iter().find(|it| it["execution_id"].is_string()) {
        let request_id = waiting["request_id"].as_str().unwrap();
        scratch.approve(request_id).says("+new");
        let landed = scratch.serve().resume(request_id).outcome("SUCCEEDED");
        assert_eq!([landed.text("stdout"), &scratch.read("staged.txt")], ["new\n"; 2]);
    }
    let remove = json!({"program": "rm", "args": ["stored.txt"]});
    scratch.serve().call_approved("shell_run", remove).outcome("SUCCEEDED");
    scratch.admin(&["rewind", id(1), "--yes"]).ok();
    assert_eq!(
        scratch.git(&["status", "--porcelain"]) + &scratch.git(&["log", "--format=%s"]),
        "Start\n"
    );
}

#[derive(Clone, Copy, PartialEq)]
enum Writer {
    ThisUser,
    AnyUser,
}

impl Writer {
    /// Undo restores the owner too, which only that user or root can.
    #[track_caller]
    fn may_restore(self, attempt: Ran) -> bool {
        if attempt.code == Some(0) || self == Self::ThisUser {
            attempt.ok();
            return true;
        }
        attempt.exits(1).says("belongs to another user");
        false
    }
}

fn check_history(scratch: &Scratch, writer: Writer) {
    let listed = |args: &[&str]| scratch.admin(&[args, &["--json"]].concat()).ok().json();
    let requests = listed(&["list", "--all"]);
    let requests = requests.as_array().unwrap();
    let statuses: Vec<_> = requests.iter().take(6).map(|request| &request["status"]).collect();
    let expected = ["CONSUMED", "CONSUMED", "APPROVED", "REJECTED", "PENDING", "PENDING"];
    assert_eq!(statuses, expected);
    let id = |index: usize| requests[index]["request_id"].as_str().unwrap();

    scratch.admin(&["audit", "verify"]).ok();
    scratch.admin(&["show", id(5)]).ok().says("\"waiting\"");
    let runs = listed(&["runs"]);
    let run = runs[0]["execution_id"].as_str().unwrap();
    assert_eq!(scratch.admin(&["logs", run]).ok().stdout, "logged\n");
    if writer.may_restore(scratch.admin(&["undo"])) {
        assert_eq!(scratch.read("done.txt"), "old\n");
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
/// Git stores no `.git`, so that name and `dot-git` trade places.
fn copy(scratch: &Scratch, from: &Path, to: &Path) {
    for (path, node) in tree(from) {
        if let (Node::File(bytes), Some(("state" | "ws", _))) = (node, path.split_once('/')) {
            let names = path.split('/').map(|name| match name {
                ".git" => "dot-git",
                "dot-git" => ".git",
                other => other,
            });
            scratch.write(to.join(names.collect::<PathBuf>()), bytes);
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
        if !version.ends_with("0.1.0") {
            assert!(scratch.requests().iter().any(|request| request["execution_id"].is_string()));
            check_command_history(&scratch, Writer::AnyUser);
        }
        check_history(&scratch, Writer::AnyUser);
    }
}

/// With `TOOLHUB_TEST_STORE` set, this also adds this version's root to `stored/`. That needs
/// the sandbox.
#[test]
fn a_root_of_this_version_holds_the_same_history() {
    let scratch = Scratch::with_config(CONFIG);
    write_history(&scratch);
    write_command_history(&scratch);
    if std::env::var_os("TOOLHUB_TEST_STORE").is_some() {
        let folder = std::path::absolute(STORED).unwrap().join(env!("CARGO_PKG_VERSION"));
        assert!(!folder.exists(), "a stored root is never rewritten");
        write_staged_changes(&scratch);
        copy(&scratch, &scratch.root, &folder);
    }
    check_command_history(&scratch, Writer::ThisUser);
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
