//! What the audit log holds, and the commands that read it.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::support::*;

fn log(scratch: &Scratch) -> String {
    scratch.read(scratch.state.join("audit.jsonl"))
}

fn read(server: &mut Client, path: &str) -> Reply {
    server.call("filesystem_read_file", json!({"path": path}))
}

fn field(events: &Value, name: &str) -> Vec<Value> {
    events
        .as_array()
        .unwrap()
        .iter()
        .map(|event| event.pointer(name).cloned().unwrap_or_default())
        .collect()
}

#[test]
fn a_request_its_approval_and_its_run_are_one_line_each() {
    let scratch = Scratch::new();
    let mut server = scratch.serve();
    server.call("toolhub_ping", json!({})).ok();
    let ran = server
        .call_approved("shell_run", json!({"program": "git", "args": ["--version"]}))
        .outcome("SUCCEEDED");
    let recent = server.call("toolhub_audit_recent", json!({})).ok();
    let events = Value::from(scratch.audit());
    assert_eq!(recent["events"], events);
    assert_eq!(field(&events, "/action"), ["request", "approve", "run"]);
    assert_eq!(field(&events, "/approval_status"), ["PENDING", "APPROVED", "CONSUMED"]);
    assert_eq!(field(&events, "/request_id"), [ran.text("request_id"); 3]);
    assert_eq!(
        (&events[2]["returncode"], &events[2]["stdout_chars"]),
        (&json!(0), &json!(ran.text("stdout").len()))
    );
    assert!(events[2]["executable"]["name"].as_str().unwrap().starts_with("git"));
    assert!(!log(&scratch).contains("git version"));
}

#[test]
fn no_content_secret_or_outside_path_is_logged() {
    let scratch = Scratch::new();
    scratch.write("a", "PRIVATE text\n");
    let mut server = scratch.serve();
    read(&mut server, "a").ok();
    let edit = json!({"changes": [{"path": "a", "old_text": "PRIVATE test", "new_text": "other"}]});
    server.call("filesystem_edit", edit).fails("NO_MATCH").says("PRIVATE text");
    server
        .call("filesystem_write_file", json!({"path": "b", "contents": "PRIVATE"}))
        .fails("INVALID_ARGUMENTS");
    server.call_approved("filesystem_write_file", json!({"path": "b", "content": "PRIVATE"})).ok();
    let program = binary("mcp-toolhub");
    for (tool, arguments) in [
        (
            "shell_run",
            json!({"program": program, "args": ["--password", "PRIVATE", "https://me:PRIVATE@host/kept"]}),
        ),
        (
            "execute_command",
            json!({"command": "git -c 'http.extraHeader=Authorization: Bearer PRIVATE' x", "env": {"NPM_TOKEN": "PRIVATE"}}),
        ),
        (
            "execute_command",
            json!({"command": format!("\"{}\" '--token=a PRIVATE'", program.display())}),
        ),
        // A summary is cut inside the first secret, and just before the second.
        (
            "execute_command",
            json!({"command": format!("git {} https://me:{}@host", "x".repeat(170), "PRIVATE".repeat(9))}),
        ),
        (
            "execute_command",
            json!({"command": format!("git {} --token PRIVATE {}", "é".repeat(62), "é".repeat(55))}),
        ),
        (
            "execute_command",
            json!({"command": "git x ghp_PRIVATE0123456789abcdef; API_KEY=PRIVATE git y"}),
        ),
    ] {
        let id = server.ask(tool, arguments);
        scratch.admin(&["reject", &id]).ok();
        server.resume(&id).outcome("APPROVAL_REJECTED");
    }
    let log = log(&scratch);
    assert!(log.contains("host/kept") && log.contains("git y"), "{log}");
    assert!(
        !log.contains("PRIVATE") && !log.contains(program.parent().unwrap().to_str().unwrap()),
        "{log}"
    );
}

#[test]
fn several_servers_keep_one_chain_and_verify_names_a_changed_line() {
    let scratch = Scratch::new();
    scratch.admin(&["audit", "verify"]).ok().says("0 chained");
    std::thread::scope(|scope| {
        for _ in 0..4 {
            let mut server = scratch.serve();
            scope.spawn(move || (0..50).for_each(|n| drop(read(&mut server, &format!("file{n}")))));
        }
    });
    scratch.admin(&["audit", "verify"]).ok().says("200 chained");
    let mut lines: Vec<String> = log(&scratch).split_inclusive('\n').map(str::to_owned).collect();
    lines[122] = lines[122].replace("\"success\":false", "\"success\":true");
    scratch.write(scratch.state.join("audit.jsonl"), lines.concat());
    scratch.admin(&["audit", "verify"]).exits(1).says("line 123 of audit.jsonl");
    assert_eq!(scratch.admin(&["audit", "verify", "--json"]).exits(1).json()["breaks"], 1);
}

#[test]
fn a_python_log_with_a_torn_end_stays_readable() {
    let scratch = Scratch::new();
    let old = r#"{"timestamp": "2025-05-01T10:00:00.123456+00:00", "tool": "filesystem.read_file", "action": "read"}"#;
    scratch.write(scratch.state.join("audit.jsonl"), format!("{old}\n{old}\n{}", &old[..20]));
    read(&mut scratch.serve(), "a");
    scratch.admin(&["audit", "verify"]).ok().says("1 chained, 2 unchained, 1 torn");
    let reads = scratch
        .admin(&["audit", "--tool", "filesystem_read", "--until", "2025-05-02", "--json"])
        .ok()
        .json();
    assert_eq!(field(&reads, "/tool"), ["filesystem.read_file"; 2]);
}

#[test]
fn filters_choose_events() {
    let scratch = Scratch::new();
    scratch.write("there", "x");
    let mut server = scratch.serve();
    read(&mut server, "there").ok();
    read(&mut server, "Absent").fails("NOT_FOUND");
    let id = server.ask("filesystem_write_file", json!({"path": "new", "content": "x"}));
    scratch.admin(&["reject", &id]).ok();
    let actions = |flags: &[&str]| {
        field(
            &run(scratch.admin_command(&["audit", "--json"]).args(flags), "").ok().json(),
            "/action",
        )
    };
    let all = actions(&[]);
    assert_eq!(all.len(), 4);
    for (flags, kept) in [
        (&["-n", "3"][..], 1..4),
        (&["--tool", "filesystem.read_file"], 0..2),
        (&["--tool", "filesystem", "-n", "1"], 2..3),
        (&["--action", "REJECT"], 3..4),
        (&["--id", &id[..12]], 2..4),
        (&["--failed"], 1..2),
        (&["--grep", "absent read_file"], 1..2),
        (&["--since", "1h"], 0..4),
        (&["--until", "1h"], 0..0),
    ] {
        assert_eq!(actions(flags), all[kept], "{flags:?}");
    }
    scratch.admin(&["audit", "--since", "soon"]).exits(2).says("such as 2h");
}

#[test]
fn follow_prints_each_event_as_it_is_written() {
    let scratch = Scratch::new();
    let mut server = scratch.serve();
    read(&mut server, "first");
    let mut follower =
        scratch.admin_command(&["audit", "-f"]).stdout(Stdio::piped()).spawn().unwrap();
    let (sender, lines) = std::sync::mpsc::channel();
    let stdout = BufReader::new(follower.stdout.take().unwrap());
    std::thread::spawn(move || {
        stdout.lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
    });
    let first = lines.recv_timeout(PATIENCE);
    read(&mut server, "second");
    let second = lines.recv_timeout(PATIENCE);
    follower.kill().unwrap();
    follower.wait().unwrap();
    assert!(first.unwrap().contains("first") && second.unwrap().contains("second"));
}

#[test]
fn a_log_that_cannot_be_written_stops_neither_a_tool_nor_a_decision() {
    let scratch = Scratch::new();
    scratch.mkdir(scratch.state.join("audit.jsonl"));
    let mut server = scratch.serve();
    let id = server.ask("filesystem_write_file", json!({"path": "a", "content": "x"}));
    scratch.approve(&id).says("not audited");
    let written = server.resume(&id).outcome("SUCCEEDED");
    assert!(written.fields.to_string().contains("audit.jsonl"), "{written:?}");
}

#[test]
fn reading_the_log_creates_no_state_root() {
    let scratch = Scratch::new();
    let state = scratch.root.join("never-served");
    for words in [&["audit"][..], &["audit", "verify"]] {
        run(scratch.admin_command(words).env("TOOLHUB_STATE_ROOT", &state), "").ok();
        assert!(!state.exists());
    }
}

#[test]
fn a_span_may_end_in_ago_and_is_never_read_as_months() {
    let scratch = Scratch::new();
    read(&mut scratch.serve(), "missing");
    scratch.admin(&["audit", "--since", "2 hours ago"]).ok().says("missing");
    scratch.admin(&["rewind", "--yes", "--since", "30M"]).exits(2).says("a span such as 2h");
}
