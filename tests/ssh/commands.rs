//! A remote command behaves as a local one: same gate, same words, same end.

use std::cell::RefCell;

use proptest::collection::{btree_map, vec};
use proptest::test_runner::TestRunner;

use crate::rack::{Rack, execute, script, words};
use crate::support::{Signal, json, seeded, wait_until, wait_until_gone};

/// Leaves one process that ignores TERM and one in a session of its own.
const STUBBORN: &str = "echo go; setsid sh -c 'echo $$ > away; exec sleep 999' & \
    trap '' TERM; echo $$ > pid; exec sleep 999";

fn stubborn_processes(rack: &Rack) -> [u32; 2] {
    ["pid", "away"].map(|file| rack.remote.pid_in(file))
}

#[test]
fn words_directories_and_variables_arrive_unchanged() {
    let rack = Rack::new();
    let record =
        r#"exec > "$HOME/seen"; cat /proc/$$/environ; printf '%s\0' "$(pwd -P; echo .)" "$@""#;
    let program = rack.remote.script("-record=it", record);
    let server = RefCell::new(rack.local.serve());
    let text = r"([ -~]|[ -/]|[\x01-\x1f\x7f-\u{a0}]|\PC){0,12}";
    let variables = btree_map("IFS|UID|hub_id|V[A-Za-z0-9_]{0,5}", text, 0..3);
    let inputs = (vec(text, 0..6), r"[^/\x00.][^/\x00]{0,8}|-|-P|\$HOME|\*", variables);
    let outcome = TestRunner::new(seeded(64)).run(&inputs, |(args, folder, env)| {
        let directory = rack.remote.mkdir(&folder);
        let argv = [program.to_str().unwrap()].into_iter().chain(args.iter().map(String::as_str));
        let mut call = words(&argv.collect::<Vec<_>>());
        (call["workingDirectory"], call["env"]) = (json!(folder), json!(env));
        let mut server = server.borrow_mut();
        let mut reply = server.call("execute_command", call);
        if reply["outcome"] == "APPROVAL_REQUIRED" {
            rack.local.approve(&reply.request_id());
            reply = server.resume(&reply.request_id());
        }
        reply.outcome("SUCCEEDED");

        let seen = rack.remote.read("seen");
        let seen: Vec<_> = seen.split_terminator('\0').collect();
        let (environment, rest) = seen.split_at(seen.len() - args.len() - 1);
        assert_eq!(rest[0], format!("{}\n.", directory.display()));
        assert_eq!(rest[1..], args);
        for (name, value) in env {
            assert!(environment.contains(&format!("{name}={value}").as_str()), "{name}");
        }
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn an_argument_larger_than_a_pipe_arrives() {
    let rack = Rack::new();
    let long = "x".repeat(100_000);
    let reply = execute(&mut rack.local.serve(), &["sh", "-c", "echo ${#0}", &long]);
    assert_eq!(reply.outcome("SUCCEEDED")["output"], "100000\n");
}

#[test]
fn every_exit_code_is_the_command_s_own() {
    let rack = Rack::new();
    let mut server = rack.local.serve();
    for code in [1, 127, 255] {
        let text = format!("echo out; echo err >&2; printf end; exit {code}");
        let reply = execute(&mut server, &["sh", "-c", &text]).outcome("COMMAND_FAILED");
        assert_eq!(
            (&reply["exit"]["code"], &reply["output"]),
            (&json!(code), &json!("out\nerr\nend"))
        );
    }
    let signals_its_group = execute(&mut server, &["sh", "-c", "trap 'exit 9' TERM; kill 0"]);
    assert_eq!(signals_its_group["exit"]["code"], 9);
    assert_eq!(execute(&mut server, &["cat"]).outcome("SUCCEEDED")["output"], "");
    assert!(rack.local.audit().iter().any(|event| event["returncode"] == 255));
}

#[test]
fn a_shell_line_asks_and_then_runs_on_the_far_side() {
    let rack = Rack::new();
    let line = json!({"command": "echo \"$USER\" | tr a-z A-Z > name", "server": "rack"});
    rack.local.serve().call_approved("execute_command", line).outcome("SUCCEEDED");
    assert_eq!(rack.remote.read("name"), "CI\n");
}

#[test]
fn an_allow_rule_asks_since_there_is_no_sandbox_and_an_edited_target_voids_the_approval() {
    let rack = Rack::new();
    rack.configure(json!({"sandboxed": true}));
    let mut server = rack.local.serve();
    let request = server.ask("execute_command", words(&["touch", "ran"]));
    rack.local.approve(&request).says("127.0.0.1");
    rack.configure(json!({"sandboxed": true, "user": "root"}));
    server.resume(&request).outcome("CONFLICT");
    assert_eq!(rack.logins(), 0);

    rack.configure(json!({"sandboxed": true}));
    server.call_approved("execute_command", words(&["touch", "ran"])).outcome("SUCCEEDED");
    assert!(rack.remote.exists("ran"));
}

#[test]
fn paths_are_mapped_for_the_target() {
    let rack = Rack::new();
    rack.configure(json!({"path-mappings": [{"from": "/project", "to": rack.remote.workspace}]}));
    rack.remote.write("sub/a.txt", "mapped\n");
    let mut call = words(&["cat", "/project/sub/a.txt", "a.txt"]);
    call["workingDirectory"] = json!("/project/sub");
    let reply = rack.local.serve().call("execute_command", call).outcome("SUCCEEDED");
    assert_eq!(reply["output"], "mapped\nmapped\n");
}

#[test]
fn a_command_ends_with_its_process_and_leaves_nothing() {
    let rack = Rack::new();
    let text = "sleep 999 & echo $! > pid; setsid sleep 999 & echo $! > away; echo up";
    let reply = execute(&mut rack.local.serve(), &["sh", "-c", text]).outcome("SUCCEEDED");
    assert_eq!(reply["output"], "up\n");
    stubborn_processes(&rack).into_iter().for_each(wait_until_gone);
}

#[test]
fn the_wrapper_works_under_each_common_sh() {
    for shell in ["/bin/dash", "/bin/bash"] {
        let rack = Rack::new();
        rack.remote.symlink(shell, rack.remote.mkdir(rack.remote.root.join("bin")).join("sh"));
        let mut server = rack.local.serve();
        // The first daemon is among the newest processes; the second needs a search of them all.
        for pause in ["0", "1.1"] {
            let text = format!("setsid sleep 999 & echo $!; sleep 0.05 {pause}; exit 3");
            let reply = execute(&mut server, &["dash", "-c", &text]);
            assert_eq!(reply["exit"]["code"], 3, "{reply}");
            wait_until_gone(reply.text("output").trim().parse().unwrap());
        }
    }
}

#[test]
fn a_timeout_ends_the_remote_tree_and_holds_up_nothing() {
    let rack = Rack::new();
    let mut server = rack.local.serve();
    execute(&mut server, &["true"]).outcome("SUCCEEDED");
    let neighbour = script("until [ -e done ]; do sleep 0.1; done", json!({}));
    let neighbour = server.begin_call("execute_command", neighbour);
    let reply = server.call("execute_command", script(STUBBORN, json!({"timeoutMs": 4000})));
    assert_eq!(reply.outcome("TIMED_OUT")["output"], "go\n");
    stubborn_processes(&rack).into_iter().for_each(wait_until_gone);
    rack.remote.write("done", "");
    server.reply(neighbour).outcome("SUCCEEDED");
}

#[test]
fn a_cancel_ends_the_remote_tree() {
    let rack = Rack::new();
    let mut server = rack.local.serve();
    let call = server.begin_call("execute_command", script(STUBBORN, json!({})));
    let processes = stubborn_processes(&rack);
    server.cancel(call);
    processes.into_iter().for_each(wait_until_gone);
}

#[test]
fn a_stop_lets_the_remote_command_clean_up() {
    let rack = Rack::new();
    let mut server = rack.local.serve();
    let text = "trap ': > cleaned; exit' TERM; sleep 999 & echo $! > pid; wait";
    let running = server.call("execute_command", script(text, json!({"background": true})));
    let pid = rack.remote.pid_in("pid");
    server.call("shell_stop", json!({"execution_id": running["executionId"]})).ok();
    wait_until_gone(pid);
    wait_until("the clean-up", || rack.remote.exists("cleaned"));
}

#[test]
fn the_remote_tree_ends_however_the_server_does() {
    for signal in [None, Some(Signal::TERM), Some(Signal::KILL)] {
        let rack = Rack::new();
        let mut server = rack.local.serve();
        let call = script(STUBBORN, json!({"background": true}));
        server.call("execute_command", call).outcome("RUNNING");
        let processes = stubborn_processes(&rack);
        signal.inspect(|&signal| server.signal(signal));
        server.finish();
        processes.into_iter().for_each(wait_until_gone);
    }
}

#[test]
fn a_line_goes_to_bash_and_never_to_an_sh_that_would_misread_it() {
    let rack = Rack::new();
    let mut server = rack.local.serve();
    let mut run = |line: &str, path: Option<&std::path::Path>| {
        let env = path.map_or(json!({}), |path| json!({"PATH": path}));
        server.call_approved("execute_command", json!({"command": line, "env": env}))
    };
    assert_eq!(run("sh -c 'exit 3' &> log", None)["exit"]["code"], 3);
    assert_eq!(run("echo {a,b}; printf é | wc -m", None)["output"], "a b\n1\n");

    let without_bash = rack.remote.mkdir("empty");
    assert_eq!(run("echo a && echo b", Some(&without_bash))["output"], "a\nb\n");
    run("echo a > made; echo {a,b}", Some(&without_bash)).outcome("FAILED").says("no bash");
    assert!(!rack.remote.exists("made"));
}

#[test]
fn the_result_says_that_a_remote_daemon_was_ended() {
    let rack = Rack::new();
    let mut server = rack.local.serve();
    let daemon =
        "setsid sh -c 'echo $$ > pid; exec sleep 999' >&- 2>&- & until [ -s pid ]; do :; done";
    execute(&mut server, &["sh", "-c", daemon]).outcome("SUCCEEDED").says("left running");
    wait_until_gone(rack.remote.pid_in("pid"));
    assert!(!execute(&mut server, &["true"]).to_string().contains("left running"));
}
