//! Many processes on one state root, and a workspace that changes under the server's feet.

use std::collections::BTreeSet;
use std::sync::Mutex;

use crate::support::stress::{size, together};
use crate::support::{Client, Reply, Scratch, json, run};

const SERVERS: usize = 8;

fn servers(scratch: &Scratch) -> Vec<Client> {
    together(0..SERVERS, |_| scratch.serve())
}

/// Asks to run a command that adds `line` to `runs.txt`, so that a second run would show.
fn ask_to_append(server: &mut Client, line: &str) -> String {
    let command = format!("echo {line}>> runs.txt");
    server.ask("execute_command", json!({"command": command}))
}

fn runs(scratch: &Scratch) -> Vec<String> {
    scratch.read("runs.txt").lines().map(Into::into).collect()
}

#[track_caller]
fn assert_one_winner(replies: Vec<Reply>) {
    let (winners, losers): (Vec<_>, Vec<_>) = replies.into_iter().partition(|r| !r.is_error);
    assert_eq!(winners.len(), 1, "{winners:#?} {losers:#?}");
    winners[0].clone().outcome("SUCCEEDED");
    for loser in losers {
        loser.outcome("APPROVAL_CONSUMED");
    }
}

#[test]
fn eight_servers_resuming_one_approval_run_it_once() {
    let scratch = Scratch::new();
    let mut servers = servers(&scratch);
    let rounds: Vec<_> = (0..size(5, 200)).map(|n| format!("r{n}x")).collect();
    for round in &rounds {
        let id = ask_to_append(&mut servers[0], round);
        scratch.approve(&id);
        assert_one_winner(together(&mut servers, |server| server.resume(&id)));
    }
    assert_eq!(runs(&scratch), rounds);
}

#[test]
fn eight_servers_waiting_for_one_decision_run_it_once() {
    let scratch = Scratch::new();
    let mut servers = servers(&scratch);
    let ids = together(&mut servers, |server| ask_to_append(server, "once"));
    assert_eq!(BTreeSet::from_iter(&ids).len(), 1, "twins were queued");
    let waiting = together(&mut servers, |server| {
        let call = server.begin_call("toolhub_resume", json!({"request_id": ids[0]}));
        server.ping();
        (server, call)
    });
    scratch.approve(&ids[0]);
    assert_one_winner(together(waiting, |(server, call)| server.reply(call)));
    assert_eq!(runs(&scratch), ["once"]);
}

#[test]
fn a_rejection_racing_a_resume_wins_wholly_or_not_at_all() {
    let scratch = Scratch::new();
    scratch.write("runs.txt", "");
    let mut server = scratch.serve();
    let mut expected = Vec::new();
    for round in 0..size(6, 200) {
        let line = format!("r{round}x");
        let id = ask_to_append(&mut server, &line);
        let call = server.begin_call("toolhub_resume", json!({"request_id": id}));
        let verdicts = together(["approve", "reject"], |verdict| {
            run(&mut scratch.admin_command(&[verdict, &id]), "APPROVE\n")
        });
        if verdicts[1].code == Some(0) {
            server.reply(call).outcome("APPROVAL_REJECTED");
        } else {
            server.reply(call).outcome("SUCCEEDED");
            expected.push(line);
        }
    }
    assert_eq!(runs(&scratch), expected);
}

/// One round is ten operations: eight calls, and two runs of the admin program.
#[test]
fn mixed_operations_lose_nothing_and_repeat_nothing() {
    let rounds = size(4, 125);
    let scratch = Scratch::with_config("filesystem: {default-action: allow}");
    scratch.write("shared.txt", "end\n");
    scratch.write("runs.txt", "");
    let approved = Mutex::new(Vec::<String>::new());
    let mut servers = servers(&scratch);
    let traces = together(servers.iter_mut().enumerate(), |(number, server)| {
        let mut traces = Vec::new();
        for round in 0..rounds {
            let mark = format!("s{number}r{round}x");
            let edit = json!({"path": "shared.txt", "old_text": "end\n", "new_text": format!("{mark}\nend\n")});
            let edited = server.call("filesystem_edit", json!({"changes": [edit]}));
            traces.push(edited.outcome("SUCCEEDED"));
            let read = server.call("filesystem_read_file", json!({"path": "shared.txt"}));
            let text = read.ok().text("content").to_owned();
            assert!(text.contains(&mark) && text.ends_with("\nend\n"), "{text}");
            let search = json!({"pattern": mark, "glob": "shared.txt"});
            assert_eq!(server.call("filesystem_search", search).ok()["count"], 1);

            // Resume the newest approval, which its own server may be resuming too, and then our own.
            let id = ask_to_append(server, &mark);
            scratch.approve(&id);
            approved.lock().unwrap().push(id.clone());
            let unwanted = ask_to_append(server, &format!("rejected{mark}"));
            scratch.admin(&["reject", &unwanted]).ok();
            traces.push(server.resume(&unwanted).outcome("APPROVAL_REJECTED"));
            let newest = approved.lock().unwrap().last().unwrap().clone();
            for reply in [server.resume(&newest), server.resume(&id)] {
                let outcome = if reply.is_error { "APPROVAL_CONSUMED" } else { "SUCCEEDED" };
                traces.push(reply.outcome(outcome));
            }
        }
        traces
    });
    drop(servers);

    let mark = |n| format!("s{}r{}x", n % SERVERS, n / SERVERS);
    let sorted = |mut lines: Vec<String>| {
        lines.sort();
        lines
    };
    let marks = sorted((0..SERVERS * rounds).map(mark).collect());
    assert_eq!(sorted(runs(&scratch)), marks);
    let shared = scratch.read("shared.txt");
    let edits = shared.strip_suffix("end\n").unwrap().lines();
    assert_eq!(sorted(edits.map(Into::into).collect()), marks);

    scratch.admin(&["audit", "verify"]).ok();
    let audit = scratch.audit();
    assert!(audit.len() >= SERVERS * rounds * 10, "{} lines", audit.len());
    let logged: BTreeSet<_> = audit.iter().map(|line| line["trace_id"].as_str()).collect();
    for reply in traces.iter().flatten() {
        assert!(logged.contains(&reply["trace_id"].as_str()), "{reply}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_folder_swapped_for_a_link_never_leads_outside() {
    use std::thread;

    use rustix::fs::{CWD, RenameFlags, renameat_with};

    use crate::support::tree;

    let scratch = Scratch::with_config("filesystem: {default-action: allow}");
    let outside = scratch.root.join("outside");
    scratch.write(outside.join("a.txt"), "LEAKED\n");
    scratch.write(outside.join("LEAKED.txt"), "");
    scratch.write("folder/a.txt", "inside\n");
    scratch.symlink(&outside, "link");
    let before = tree(&outside);

    let calls = || {
        let mut server = scratch.serve();
        let (mut served, mut refused) = (0, 0);
        // Both states must have been met, or the test has shown nothing.
        for round in 0.. {
            if round >= size(40, 3000) && served > 0 && refused > 0 {
                break;
            }
            assert!(round < 10_000, "{served} served, {refused} refused");
            let new = format!("folder/new{}/b.txt", round % 8);
            for (tool, arguments) in [
                ("filesystem_read_file", json!({"path": "folder/a.txt"})),
                ("filesystem_list_directory", json!({"depth": 3})),
                ("filesystem_list_directory", json!({"path": "folder"})),
                ("filesystem_search", json!({"pattern": "EAK|inside"})),
                ("filesystem_find", json!({"glob": "*.txt"})),
                (
                    "filesystem_write_file",
                    json!({"path": "folder/a.txt", "content": format!("inside {round}\n")}),
                ),
                (
                    "filesystem_edit",
                    json!({"changes": [{"op": "create", "path": new, "content": ""}]}),
                ),
                ("filesystem_edit", json!({"changes": [{"op": "delete", "path": new}]})),
            ] {
                let reply = server.call(tool, arguments);
                assert!(!reply.result.to_string().contains("LEAKED"), "{tool}: {reply}");
                if tool == "filesystem_read_file" {
                    *(if reply.is_error { &mut refused } else { &mut served }) += 1;
                }
            }
        }
    };
    thread::scope(|scope| {
        let calls = scope.spawn(calls);
        let (folder, link) = (scratch.path("folder"), scratch.path("link"));
        while !calls.is_finished() {
            renameat_with(CWD, &folder, CWD, &link, RenameFlags::EXCHANGE).unwrap();
            // A pause leaves the processor to the server, and waking from it interrupts a call.
            thread::sleep(std::time::Duration::from_micros(20));
        }
    });
    assert_eq!(tree(&outside), before);
}
