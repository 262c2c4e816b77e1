//! Every stated limit, at it and just past it. Past one, the refusal names it and the server
//! carries on. On Linux each test also caps the server's peak memory.

use std::io::{Seek, SeekFrom, Write};

use crate::support::stress::size;
use crate::support::{Client, Scratch, Value, json};

const MIB: usize = 1 << 20;

#[track_caller]
fn carries_on_within(server: &mut Client, mib: usize) {
    server.ping();
    #[cfg(target_os = "linux")]
    crate::support::stress::assert_peak_memory_below(server.pid(), mib);
    #[cfg(not(target_os = "linux"))]
    let _ = mib;
}

fn ping_with(params: &str) -> String {
    format!(r#"{{"jsonrpc":"2.0","id":"p","method":"ping","params":{{"x":{params}}}}}"#)
}

#[track_caller]
fn answer_to(server: &mut Client, frame: &str) -> Value {
    server.send_bytes(frame);
    server.send_bytes("\n");
    server.receive()
}

#[track_caller]
fn assert_refused_naming(answer: &Value, limit: &str) {
    let message = answer["error"]["message"].as_str().unwrap_or_default();
    assert!(message.contains(limit), "{answer}");
}

#[test]
fn a_frame_may_be_32_mib() {
    let frame = |bytes: usize| {
        let padding = "a".repeat(bytes - ping_with("\"\"").len());
        ping_with(&format!("\"{padding}\""))
    };
    let mut server = Scratch::new().serve();
    for ending in ["", "\r"] {
        let answer = answer_to(&mut server, &(frame(32 * MIB) + ending));
        assert_eq!(answer["result"], json!({}), "{answer}");
    }
    for bytes in [32 * MIB + 1, size(100, 2000) * MIB] {
        assert_refused_naming(&answer_to(&mut server, &frame(bytes)), "32 MiB");
    }
    carries_on_within(&mut server, 96);
}

#[test]
fn json_may_nest_128_deep() {
    // The envelope and `params` are two levels.
    let frame = |depth: usize| ping_with(&("[".repeat(depth - 2) + &"]".repeat(depth - 2)));
    let mut server = Scratch::new().serve();
    assert_eq!(answer_to(&mut server, &frame(128))["result"], json!({}));
    for depth in [129, 1_000_000] {
        assert_refused_naming(&answer_to(&mut server, &frame(depth)), "128");
    }
    carries_on_within(&mut server, 48);
}

#[test]
fn bulk_text_is_cut_at_its_limit_and_the_rest_is_a_page_away() {
    for (config, limit) in [("{}", 40_000), ("tools: {max-result-bytes: 1048576}", MIB)] {
        let scratch = Scratch::with_config(config);
        let text = format!("{}\n", "a".repeat(63)).repeat(limit / 64);
        scratch.write("past.txt", &text);
        let mut server = scratch.serve();
        let cut = server.call("filesystem_read_file", json!({"path": "past.txt"}));
        let block = cut.result["content"][0]["text"].as_str().unwrap().len();
        assert!((limit - 1500..=limit).contains(&block) && cut["truncated"] == true, "{block}");
        let next = json!({"path": "past.txt", "start_line": cut["next_line"]});
        let rest = server.call("filesystem_read_file", next);
        assert!(
            cut.text("content").to_owned() + rest.text("content") == text
                && rest["truncated"] == false
        );
        carries_on_within(&mut server, 48);
    }
    let scratch = Scratch::with_config("tools: {max-result-bytes: 1048577}");
    let refusal = crate::support::run(&mut scratch.hub_command(&["serve"]), "");
    refusal.exits(2).says("max-result-bytes");
}

#[test]
fn a_file_of_any_size_is_read_and_searched_in_flat_memory() {
    let mibs = size(96, 3000);
    let scratch = Scratch::new();
    let block = format!("{}\n", "a".repeat(1023)).repeat(1024);
    for (name, block) in [("lines.txt", block), ("one-line.txt", "a".repeat(MIB))] {
        let mut file = std::fs::File::create(scratch.path(name)).unwrap();
        (0..mibs).for_each(|_| file.write_all(block.as_bytes()).unwrap());
        file.seek(SeekFrom::End(-7)).unwrap();
        file.write_all(b"needle\n").unwrap();
    }
    let mut server = scratch.serve();
    let last = json!({"path": "lines.txt", "start_line": mibs * 1024});
    let last = server.call("filesystem_read_file", last).ok();
    assert!(last.text("content").ends_with("needle\n") && last["sha256"].is_null());
    let head = server.call("filesystem_read_file", json!({"path": "one-line.txt"}));
    assert_eq!(head["next_byte"], head.text("content").len());
    assert!((38_000..40_000).contains(&head.text("content").len()));
    for path in ["lines.txt", "one-line.txt"] {
        let found = server.call("filesystem_search", json!({"pattern": "needle", "path": path}));
        assert_eq!(found["count"], 1, "{found}");
        carries_on_within(&mut server, 80);
    }
}

#[test]
fn a_file_to_change_may_be_16_mib() {
    let scratch = Scratch::allowing_everything();
    let text = format!("{}\n", "a".repeat(1023)).repeat(16 * 1024 - 1) + &"b".repeat(1023) + "c";
    let edit =
        |path, old, new| json!({"changes": [{"path": path, "old_text": old, "new_text": new}]});
    scratch.write("past.txt", format!("{text}e"));
    let mut server = scratch.serve();
    let write = json!({"path": "at.txt", "content": text});
    server.call("filesystem_write_file", write).outcome("SUCCEEDED");
    server.call("filesystem_edit", edit("at.txt", "c", "d")).outcome("SUCCEEDED");
    for (tool, arguments) in [
        ("filesystem_write_file", json!({"path": "new.txt", "content": format!("{text}e")})),
        ("filesystem_edit", edit("at.txt", "d", "dd")),
        ("filesystem_edit", edit("past.txt", "c", "d")),
    ] {
        server.call(tool, arguments).fails("LIMIT_EXCEEDED").says("16 MiB");
    }
    assert!(scratch.read("at.txt") == text.replace('c', "d") && !scratch.exists("new.txt"));
    carries_on_within(&mut server, 256);
}

#[test]
fn a_change_may_hold_1000_files() {
    let create = |count| {
        let file = |n| json!({"op": "create", "path": format!("{n}.txt"), "content": "a\n"});
        json!({"changes": Value::from_iter((0..count).map(file))})
    };
    let scratch = Scratch::allowing_everything();
    let mut server = scratch.serve();
    let refusal = server.call("filesystem_edit", create(1001)).fails("LIMIT_EXCEEDED");
    assert!(refusal.message().replace(',', "").contains("1000"), "{refusal}");
    assert!(scratch.tree().is_empty());
    server.call("filesystem_edit", create(1000)).outcome("SUCCEEDED");
    assert_eq!(scratch.tree().len(), 1000);
    carries_on_within(&mut server, 64);
}

#[test]
fn there_may_be_256_live_requests() {
    const WRITE: &str = "filesystem_write_file";
    let write = |n: usize| json!({"path": "a.txt", "content": n.to_string()});
    let scratch = Scratch::new();
    let mut server = scratch.serve();
    let ids: Vec<_> = (0..256).map(|n| server.ask(WRITE, write(n))).collect();
    server.call(WRITE, write(256)).fails("BUSY").says("256");
    assert_eq!(server.ask(WRITE, write(0)), ids[0], "joining needs no room");
    scratch.admin(&["reject", &ids[0]]).ok();
    server.ask(WRITE, write(256));
    carries_on_within(&mut server, 48);
}

#[cfg(unix)]
#[test]
fn there_may_be_32_running_commands() {
    let sleep = |n: usize| json!({"command": format!("sleep {}", 900 + n), "background": true});
    let scratch = Scratch::allowing_everything();
    let mut server = scratch.serve();
    let id = server.ask("execute_command", json!({"command": "true && true"}));
    let start = |n| server.call("execute_command", sleep(n)).outcome("RUNNING");
    let running: Vec<_> = (0..32).map(start).collect();
    server.call("execute_command", sleep(32)).fails("BUSY").says("32");

    // A refusal for lack of room does not spend an approval.
    scratch.approve(&id);
    server.resume(&id).fails("BUSY");
    let first = json!({"execution_id": running[0]["executionId"]});
    server.call("shell_stop", first).ok();
    server.resume(&id).outcome("SUCCEEDED");
    carries_on_within(&mut server, 48);
}

#[test]
fn intake_pauses_at_256_calls_in_flight() {
    let scratch = Scratch::new();
    let mut server = scratch.serve();
    let id = server.ask("filesystem_write_file", json!({"path": "a", "content": ""}));
    let wait = |server: &mut Client| server.begin_call("toolhub_resume", json!({"request_id": id}));
    let mut waiting: Vec<_> = (0..255).map(|_| wait(&mut server)).collect();
    server.ping();
    waiting.push(wait(&mut server));
    let held = server.begin_call("toolhub_ping", json!({}));
    scratch.admin(&["reject", &id]).ok();

    let first = server.receive()["id"].as_u64().unwrap();
    assert_ne!(first, held, "a 257th call was taken in");
    for call in waiting.into_iter().filter(|call| *call != first) {
        server.reply(call).outcome("APPROVAL_REJECTED");
    }
    server.reply(held).ok();
    carries_on_within(&mut server, 48);
}

#[cfg(unix)]
#[test]
fn a_log_may_be_256_mib_and_then_keeps_its_tail() {
    let scratch = Scratch::allowing_everything();
    let mut server = scratch.serve();
    for bytes in [256 * MIB, size(260, 2000) * MIB] {
        let script = format!("yes {} | head -c {}; printf BOOM", "a".repeat(1023), bytes - 4);
        let mut ran = server.call("shell_run", json!({"program": "sh", "args": ["-c", script]}));
        let id = ran.text("execution_id").to_owned();
        while ran["outcome"] == "RUNNING" || ran["status"] == "running" {
            ran = server.call("shell_output", json!({"execution_id": id, "wait_seconds": 40}));
        }
        let last = json!({"execution_id": id, "pattern": "BOOM"});
        assert!(server.call("shell_output", last).text("output").contains("BOOM"));
        let log = scratch.state.join(format!("executions/{id}.log"));
        let kept = log.metadata().unwrap().len() as usize;
        if bytes == 256 * MIB {
            assert_eq!(kept, bytes);
        } else {
            assert!(kept < 258 * MIB, "{kept}");
            let runs = scratch.admin(&["runs", "--json"]).ok();
            runs.says(&bytes.to_string());
        }
        std::fs::remove_file(log).unwrap();
    }
    carries_on_within(&mut server, 48);
}
