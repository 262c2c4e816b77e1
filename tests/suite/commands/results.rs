//! What a finished command's result holds.

use serde_json::json;

use super::{allowing, sh, sh_line};
use crate::support::Scratch;

#[test]
fn shell_run_keeps_the_streams_apart_and_trims_nothing() {
    let scratch = allowing("");
    let reply = scratch
        .serve()
        .call("shell_run", sh(r"printf ' M file\t\n\n'; printf ' oops' >&2; exit 3"));
    let reply = reply.outcome("COMMAND_FAILED");
    assert_eq!((reply.text("stdout"), reply.text("stderr")), (" M file\t\n\n", " oops"));
    assert_eq!(
        (&reply["returncode"], &reply["timed_out"], &reply["sandboxed"]),
        (&json!(3), &json!(false), &json!(false))
    );
    assert_eq!((reply.text("program"), reply.text("cwd"), reply.text("risk")), ("sh", ".", "HIGH"));
}

#[test]
fn execute_command_merges_the_streams_in_order() {
    let scratch = allowing("");
    let command = sh_line("echo 1; echo 2 >&2; echo 3");
    let reply =
        scratch.serve().call("execute_command", json!({"command": command})).outcome("SUCCEEDED");
    assert_eq!((reply.text("output"), reply.text("status")), ("1\n2\n3\n", "completed"));
    assert_eq!(reply["exit"], json!({"code": 0, "success": true, "timedOut": false}));
    assert!(uuid::Uuid::try_parse(reply.text("executionId")).is_ok());
}

#[test]
fn arguments_are_passed_as_they_are() {
    let scratch = allowing("");
    let mut server = scratch.serve();
    let argv = server.call(
        "shell_run",
        json!({"program": "printf", "args": ["[%s]", "fix a; tidy b", "|", ""]}),
    );
    let line =
        server.call("execute_command", json!({"command": "printf '[%s]' 'fix a; tidy b' '|' ''"}));
    assert_eq!([argv.text("stdout"), line.text("output")], ["[fix a; tidy b][|][]"; 2]);
}

#[test]
fn a_long_command_runs_whole_and_is_not_echoed_whole() {
    let scratch = Scratch::new();
    let mut server = scratch.serve();
    let long = "x".repeat(100_000);
    for (rest, count) in [(vec![long.as_str(); 9], "9\n"), (vec![""; 50_000], "50000\n")] {
        let args = [vec!["-c", "echo $#", "sh"], rest].concat();
        let call = json!({"program": format!("/bin/{}sh", "./".repeat(30_000)), "args": args});
        let asked = server.call("shell_run", call.clone()).outcome("APPROVAL_REQUIRED");
        let ran = server.call_approved("shell_run", call).outcome("SUCCEEDED");
        assert_eq!(ran.text("stdout"), count);
        for reply in [asked, ran] {
            assert_eq!(reply["args"][1], "echo $#");
            assert!(reply["args"].to_string().ends_with(r#" more not shown ...]"]"#));
            assert!(reply.result.to_string().len() < 40_000);
        }
    }
    let call = json!({"command": "absent", "env": {"PATH": format!("/{long}")}});
    assert!(server.call("execute_command", call).fails("PROGRAM_NOT_FOUND").message().len() < 1000);
}

#[test]
fn whole_numbers_may_have_a_point_and_an_empty_server_is_the_default() {
    let call = json!({"command": "seq 3", "timeoutMs": 6e4, "tailLines": 1.0, "server": ""});
    let reply = allowing("").serve().call("execute_command", call).outcome("SUCCEEDED");
    assert_eq!(reply.text("output"), "[... 2 lines omitted ...]\n3\n");
}

#[test]
fn a_command_cannot_read_the_protocol_stream() {
    let scratch = allowing("");
    let mut server = scratch.serve();
    let call = server.begin_call("shell_run", json!({"program": "cat"}));
    server.ping();
    assert_eq!(server.reply(call).outcome("SUCCEEDED").text("stdout"), "");
}

#[test]
fn long_output_keeps_its_ends_its_size_and_a_way_to_the_rest() {
    let scratch = allowing("");
    let mut server = scratch.serve();
    let reply =
        server.call("shell_run", sh("seq 1 450000; echo BOOM; exit 7")).outcome("COMMAND_FAILED");
    let (stdout, id) = (reply.text("stdout"), reply.text("execution_id"));
    assert!(
        stdout.starts_with("1\n2\n")
            && stdout.ends_with("450000\nBOOM\n")
            && stdout.len() <= 40_000
    );
    assert_eq!(
        (&reply["returncode"], &reply["output_bytes"], &reply["truncated"]),
        (&json!(7), &json!(3_038_900), &json!(true))
    );
    assert!(reply.message().contains("shell_output"), "{reply}");

    let page = server
        .call("shell_output", json!({"execution_id": id, "start_line": 200_000, "max_lines": 2}))
        .ok();
    assert_eq!(
        (page.text("output"), &page["next_line"], &page["total_lines"]),
        ("200000\n200001\n", &json!(200_002), &json!(450_001))
    );
    let found =
        server.call("shell_output", json!({"execution_id": id, "pattern": "^(BOOM|31337)$"})).ok();
    assert_eq!(found.text("output"), "31337:31337\n450001:BOOM\n");
    assert_eq!(found["exit"]["code"], 7);
}

#[test]
fn both_streams_share_the_limit_and_neither_crowds_out_the_other() {
    let scratch = allowing("");
    let mut server = scratch.serve();
    let reply = server.call("shell_run", sh("seq 1 99999; seq 1 99999 >&2"));
    let sizes = [reply.text("stdout").len(), reply.text("stderr").len()];
    assert!(sizes.iter().all(|size| (15_000..=20_000).contains(size)), "{sizes:?}");
    let reply = server.call("shell_run", sh("seq 1 99999; echo why >&2"));
    assert!(reply.text("stdout").len() > 30_000 && reply.text("stderr") == "why\n");
}

#[test]
fn line_limits_apply_before_the_limit_on_characters() {
    let scratch = allowing("");
    let mut server = scratch.serve();
    let mut output = |mut options: serde_json::Value| {
        options["command"] = "seq 1 20000".into();
        server.call("execute_command", options).outcome("SUCCEEDED").text("output").to_owned()
    };
    assert_eq!(
        output(json!({"headLines": 2, "tailLines": 1})),
        "1\n2\n[... 19997 lines omitted ...]\n20000\n"
    );
    let cut = output(json!({"headLines": 500, "tailLines": 500, "maxChars": 100}));
    assert!(
        cut.chars().count() == 100 && cut.starts_with("1\n2\n") && cut.ends_with("20000\n"),
        "{cut}"
    );
    assert!(output(json!({})).len() <= 40_000);
    assert_eq!(output(json!({"maxChars": 0})).lines().count(), 20_000);
}

#[test]
fn colour_and_progress_leave_the_result_and_stay_in_the_log() {
    let scratch = allowing("");
    let reply = scratch.serve().call("shell_run", sh(r"printf '\033[31mred\033[0m\n1%%\r100%%\n'"));
    assert_eq!(reply.text("stdout"), "red\n100%\n");
    let log = scratch.state.join(format!("executions/{}.log", reply.text("execution_id")));
    assert_eq!(
        (scratch.read(&log).as_str(), scratch.mode(&log)),
        ("\x1b[31mred\x1b[0m\n1%\r100%\n", 0o600)
    );
}

#[test]
fn a_log_stops_at_its_limit_and_keeps_the_tail() {
    let scratch = allowing("");
    let reply = scratch
        .serve()
        .call("shell_run", sh("head -c 272629760 /dev/zero; echo END"))
        .outcome("SUCCEEDED");
    assert_eq!(reply["output_bytes"], (260 << 20) + 4);
    let id = reply.clone().says("first 256 MiB").text("execution_id").to_owned();
    let log = scratch.bytes(scratch.state.join(format!("executions/{id}.log")));
    assert!(log.len() < (257 << 20) + 100 && log.ends_with(b"\0END\n"));
    assert!(log[256 << 20..].starts_with(b"\n[... 3145732 bytes not kept ...]\n"));
}

#[test]
fn a_program_that_cannot_start_fails_and_leaves_no_run() {
    let scratch = allowing("");
    let program = scratch.write("broken", "binary\0, but no program");
    scratch.chmod(&program, 0o755);
    let mut server = scratch.serve();
    server
        .call("shell_run", json!({"program": "./broken"}))
        .outcome("FAILED")
        .fails("SPAWN_FAILED")
        .says("#!");
    assert_eq!(scratch.admin(&["runs", "--json"]).json(), json!([]));
}

#[test]
fn a_script_that_could_not_start_is_refused_before_anyone_is_asked() {
    let scratch = Scratch::new();
    let mut server = scratch.serve();
    let mut run = |text: &str| {
        scratch.chmod(scratch.write("script", text), 0o755);
        server.call("shell_run", json!({"program": "./script"}))
    };
    for (text, cause) in [
        ("", "does not open with a #! line"),
        ("echo hi\n", "does not open with a #! line"),
        ("\n#!/bin/sh\n", "blank line"),
        ("\u{feff}#!/bin/sh\n", "byte order mark"),
        ("#!/bin/sh\r\n", "CRLF"),
        ("#!/no/such\n", "needs the interpreter `such`"),
    ] {
        run(text).outcome("REFUSED").says(cause);
    }
    assert!(scratch.requests().is_empty());
    run("#!/bin/sh\n").outcome("APPROVAL_REQUIRED");
}

#[test]
fn a_death_by_signal_is_a_failure_that_names_it() {
    let scratch = allowing("");
    let reply = scratch
        .serve()
        .call("shell_run", sh("kill -9 $$"))
        .outcome("COMMAND_FAILED")
        .says("signal 9");
    assert_eq!(reply["returncode"], -9);
}

#[test]
fn a_script_keeps_the_name_it_was_found_under() {
    let scratch = allowing("");
    scratch.script("real", "basename \"$0\"");
    scratch.symlink("real", "alias");
    let reply = scratch.serve().call("shell_run", json!({"program": "./alias"}));
    assert_eq!(reply.outcome("SUCCEEDED").text("stdout"), "alias\n");
}

#[test]
fn the_environment_names_the_targets_and_what_runs_unasked() {
    let scratch = crate::support::Scratch::with_config(
        "execution: {commands: [{command: make, action: allow, sandboxed: false}]}",
    );
    let reply = scratch.serve().call("get_execution_environment", json!({})).ok();
    assert_eq!(
        (reply.text("defaultEnvironment"), &reply["environments"][0]["name"]),
        ("host", &json!("host"))
    );
    assert!(
        reply["sandbox"]["available"].is_boolean()
            && reply["commandsWithoutAsking"].to_string().contains("make"),
        "{reply}"
    );
}

#[test]
fn a_cut_result_names_only_a_tool_that_the_profile_has() {
    let scratch = allowing("");
    let arguments = json!({"program": "seq", "args": ["20000"]});
    scratch.serve().call("shell_run", arguments.clone()).says("shell_output");
    let reply = scratch.serve_with(&["--profile", "toolhub"]).call("shell_run", arguments);
    assert!(!reply.message().contains("shell_output"), "{reply}");
    let id = reply.text("execution_id").to_owned();
    reply.says(&format!("mcp-toolhub-admin logs {id}"));
}
