//! Many calls at once.

use crate::support::{Scratch, json};

#[test]
fn a_ping_and_cancellations_pass_a_full_table_of_calls() {
    let scratch = Scratch::new();
    let mut server = scratch.serve();
    let request = server.ask("filesystem_write_file", json!({"path": "a", "content": ""}));
    let resume = json!({"request_id": request, "wait_seconds": 3600});
    let waiting: Vec<u64> =
        (0..300).map(|_| server.begin_call("toolhub_resume", resume.clone())).collect();
    server.ping();
    waiting.into_iter().for_each(|id| server.cancel(id));
    server.call("toolhub_ping", json!({})).ok();
}

#[test]
fn calls_that_are_sent_together_take_effect_in_order() {
    let scratch = Scratch::allowing_everything();
    scratch.write("n.txt", "0\n");
    let mut server = scratch.serve();
    let mut calls = Vec::new();
    for number in 1..=20 {
        let (old, new) = (format!("{}\n", number - 1), format!("{number}\n"));
        let edit = json!({"changes": [{"path": "n.txt", "old_text": old, "new_text": new}]});
        let edited = server.begin_call("filesystem_edit", edit);
        calls.push((
            edited,
            server.begin_call("filesystem_read_file", json!({"path": "n.txt"})),
            new,
        ));
    }
    for (edited, read, content) in calls {
        server.reply(edited).outcome("SUCCEEDED");
        assert_eq!(server.reply(read).ok()["content"], content);
    }
}

#[test]
fn cancelled_searches_give_their_threads_back() {
    let scratch = Scratch::new();
    // A pseudo-random line, on which no lazy automaton can reuse its states.
    let mut state = 1_u32;
    let letter = |_| {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        if state >> 31 == 0 { 'a' } else { 'b' }
    };
    scratch
        .write("slow/line.txt", (0..4_000_000).map(letter).chain(['\n', 'c']).collect::<String>());
    scratch.write("quick/needle.txt", "needle\n".repeat(200_000));
    let mut server = scratch.serve();
    let slow = json!({"pattern": "a[ab]{5000}[cd]", "path": "slow"});
    let searches: Vec<u64> =
        (0..8).map(|_| server.begin_call("filesystem_search", slow.clone())).collect();
    server.ping();
    searches.into_iter().for_each(|id| server.cancel(id));
    let found =
        server.call("filesystem_search", json!({"pattern": "needle", "path": "quick"})).ok();
    assert!(found.text("matches").contains("needle"), "{found}");
}

#[cfg(unix)]
#[test]
fn git_works_beside_32_commands_with_256_descriptors() {
    use crate::support::{Client, LEGACY, binary};
    let scratch = Scratch::allowing_everything();
    scratch.write("a.txt", "a\n");
    scratch.commit("first");
    let mut limited = scratch.command("sh");
    limited.args(["-c", r#"ulimit -n 256 && exec "$0" serve"#]).arg(binary("mcp-toolhub"));
    let mut server = Client::start(&scratch, &mut limited).speaking(LEGACY);
    for _ in 0..32 {
        let sleep = json!({"command": "sleep 600", "background": true});
        server.call("execute_command", sleep).outcome("RUNNING");
    }
    let queries = ["git_status", "git_diff", "git_log"].repeat(4);
    let calls: Vec<u64> = queries.iter().map(|tool| server.begin_call(tool, json!({}))).collect();
    for call in calls {
        server.reply(call).ok();
    }
}
