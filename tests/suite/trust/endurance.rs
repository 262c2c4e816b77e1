//! Long sessions and badly behaved clients. These read `/proc`, so they are for Linux.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};

use crate::support::stress::{assert_flat, assert_peak_memory_below, bytes_in, open_entries, size};
use crate::support::{MODERN, Reply, Scratch, Value, json, wait_for, wait_until_gone};

/// One round is a hundred calls.
#[test]
fn quick_calls_leave_memory_and_descriptors_flat() {
    let scratch = Scratch::new();
    scratch.write("src/a.txt", "a line\n".repeat(100));
    assert_flat(&mut scratch.serve(), size(30, 10_000), |server, round| {
        let mut calls = Vec::new();
        for number in round * 20..(round + 1) * 20 {
            for (tool, arguments, is_error) in [
                ("toolhub_ping", json!({"message": number.to_string()}), false),
                ("filesystem_read_file", json!({"path": "src/a.txt"}), false),
                ("filesystem_read_file", json!({"path": format!("no{number}")}), true),
                ("filesystem_list_directory", json!({"depth": 2}), false),
                ("toolhub_resume", json!({"request_id": format!("req_{number:032x}")}), true),
            ] {
                calls.push((server.begin_call(tool, arguments), is_error));
            }
        }
        for (id, is_error) in calls {
            assert_eq!(server.reply(id).is_error, is_error);
        }
    });
    scratch.admin(&["audit", "verify"]).ok();
}

#[test]
fn changes_commands_and_searches_leave_memory_and_descriptors_flat() {
    let scratch = Scratch::allowing_everything();
    scratch.commit("Start");
    assert_flat(&mut scratch.serve(), size(20, 3000), |server, round| {
        let text = format!("round{round}");
        let write = json!({"path": "a.txt", "content": text});
        server.call("filesystem_write_file", write).outcome("SUCCEEDED");
        let cancelled = json!({"program": "sleep", "args": ["999"]});
        let cancelled = server.begin_call("shell_run", cancelled);
        server.cancel(cancelled);
        let found = server.call("filesystem_search", json!({"pattern": text}));
        assert_eq!(found["count"], 1);
        assert_eq!(server.call("git_status", json!({}))["clean"], false);
        let cat = json!({"program": "cat", "args": ["a.txt"]});
        assert_eq!(server.call("shell_run", cat)["stdout"], text);
    });
}

/// One round is five operations, and leaves about 300 KiB for undo.
#[test]
fn checkpoints_undo_and_the_store_stay_within_retention() {
    let scratch = Scratch::allowing_everything();
    scratch.configure(&(scratch.read(&scratch.config) + "retention: {max-mib: 2}"));
    let large = |round: usize| format!("{round:099}\n").repeat(1000);
    assert_flat(&mut scratch.serve(), size(15, 150), |server, round| {
        let write = json!({"path": "edited", "content": large(round)});
        let first = server.call("filesystem_write_file", write).outcome("SUCCEEDED");
        let copy = json!({"program": "sh", "args": ["-c", "tr 0 o < edited > copied"]});
        server.call("shell_run", copy).outcome("SUCCEEDED");
        let after = scratch.tree();
        scratch.admin(&["rewind", first.text("change_id"), "--yes"]).ok();
        assert!(round == 0 || scratch.read("edited") == large(round - 1));
        scratch.admin(&["redo"]).ok();
        assert_eq!(scratch.tree(), after);
        server.call("filesystem_read_file", json!({"path": "edited", "max_lines": 1})).ok();
    });
    let kept = ["journal", "store", "checkpoints"].map(|name| bytes_in(&scratch.state.join(name)));
    assert!(kept.iter().sum::<usize>() < 4 << 20, "{kept:?}");
}

/// A server whose pipes the test handles itself.
struct Bare(Child);

impl Bare {
    fn start(scratch: &Scratch) -> Self {
        let mut command = scratch.hub_command(&["serve"]);
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        Self(command.stderr(Stdio::piped()).spawn().unwrap())
    }

    fn exit_code(&mut self) -> Option<i32> {
        wait_for("the server to exit", || self.0.try_wait().unwrap()).code()
    }
}

impl Drop for Bare {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

fn send_call(to: &mut impl Write, id: usize, tool: &str, arguments: Value) {
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": MODERN,
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let params = json!({"name": tool, "arguments": arguments, "_meta": meta});
    let frame = json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params});
    to.write_all(format!("{frame}\n").as_bytes()).unwrap();
}

fn sleeper() -> Value {
    json!({"program": "sh", "args": ["-c", "echo $$ > pid; exec sleep 999"]})
}

/// Replies worth 100 MiB are asked for and left unread.
#[test]
fn a_client_that_stops_reading_freezes_no_timeout_and_loses_no_reply() {
    const READS: usize = 1400;
    let scratch = Scratch::allowing_everything();
    scratch.write("a.txt", format!("{}\n", "a".repeat(999)).repeat(38));
    let mut server = Bare::start(&scratch);
    let (mut stdin, stdout) = (server.0.stdin.take().unwrap(), server.0.stdout.take());
    let mut command = sleeper();
    command["timeout_seconds"] = json!(3);
    send_call(&mut stdin, 0, "shell_run", command);
    let sleeper = scratch.pid_in("pid");
    let writer = std::thread::spawn(move || {
        for id in 1..=READS {
            send_call(&mut stdin, id, "filesystem_read_file", json!({"path": "a.txt"}));
        }
        stdin
    });
    wait_until_gone(sleeper);

    let mut answered = Vec::new();
    // Kept to the end, since the server leaves as soon as its output is closed.
    let mut stdout = BufReader::new(stdout.unwrap());
    for line in (&mut stdout).lines().take(READS + 1) {
        let frame: Value = serde_json::from_str(&line.unwrap()).unwrap();
        answered.push(frame["id"].as_u64().unwrap() as usize);
        if frame["id"] == 0 {
            Reply::from_frame(frame).outcome("TIMED_OUT");
        }
    }
    answered.sort_unstable();
    assert!(answered.into_iter().eq(0..=READS));
    assert_peak_memory_below(server.0.id(), 64);
    drop(writer.join().unwrap());
    assert_eq!(server.exit_code(), Some(0));
}

#[test]
fn a_client_that_closes_the_output_ends_the_server_and_its_children() {
    let scratch = Scratch::allowing_everything();
    let mut server = Bare::start(&scratch);
    let mut stdin = server.0.stdin.take().unwrap();
    send_call(&mut stdin, 1, "shell_run", sleeper());
    let sleeper = scratch.pid_in("pid");
    send_call(&mut stdin, 2, "toolhub_ping", json!({}));
    server.0.stdout = None;
    // The server may have noticed already, and then this write fails.
    stdin.write_all(b"{}\n").ok();
    assert_eq!(server.exit_code(), Some(0));
    wait_until_gone(sleeper);
}

#[test]
fn a_client_that_closes_stderr_is_still_served() {
    let scratch = Scratch::with_config("{}");
    let mut server = Bare::start(&scratch);
    server.0.stderr = None;
    let mut stdin = server.0.stdin.take().unwrap();
    let mut lines = BufReader::new(server.0.stdout.take().unwrap()).lines();
    for id in 1..=2 {
        send_call(&mut stdin, id, "filesystem_list_directory", json!({}));
        Reply::from_frame(serde_json::from_str(&lines.next().unwrap().unwrap()).unwrap()).ok();
        // This gives the server something to say on stderr.
        scratch.configure("no-such-key: 1");
    }
    drop(stdin);
    assert_eq!(server.exit_code(), Some(0));
}

#[test]
fn a_flood_of_requests_is_answered_in_order_by_one_thread() {
    let requests = size(20_000, 1_000_000);
    let scratch = Scratch::new();
    let mut server = Bare::start(&scratch);
    let (mut stdin, stdout) = (server.0.stdin.take().unwrap(), server.0.stdout.take());
    let writer = std::thread::spawn(move || {
        (0..requests).for_each(|id| send_call(&mut stdin, id, "toolhub_ping", json!({})));
        stdin
    });
    // Both pipes stay open to the end, since the server exits when either is closed.
    let mut stdout = BufReader::new(stdout.unwrap());
    let lines = (&mut stdout).lines().take(requests);
    let ids = lines.map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap()["id"].take());
    assert!(ids.eq((0..requests).map(Value::from)));
    let _stdin = writer.join().unwrap();
    // The loop, and idle threads that did the recovery and the clean-up at the start.
    assert!(open_entries(server.0.id(), "task") <= 3);
    assert_peak_memory_below(server.0.id(), 64);
}
