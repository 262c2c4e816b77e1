//! A result says so when the way in which commands are run may not be what the agent expected.

use crate::support::{Client, LEGACY, Scratch, Value, json};

fn script(body: &str) -> Value {
    json!({"program": "sh", "args": ["-c", body]})
}

#[cfg(target_os = "linux")]
#[test]
fn a_daemon_that_was_ended_is_mentioned() {
    let scratch = Scratch::allowing_everything();
    let mut server = scratch.serve();
    for leaves_one in ["sleep 600 &", "setsid sleep 600 &"] {
        let ran = server.call("shell_run", script(leaves_one)).outcome("SUCCEEDED");
        ran.says("1 process that it left running was ended").says("background");
    }
    let tidy = server.call("shell_run", script("sleep 0 & wait")).outcome("SUCCEEDED");
    assert!(!tidy.message().contains("left running"), "{tidy}");
}

#[test]
fn a_failure_for_want_of_a_withheld_variable_names_env_pass() {
    let scratch = Scratch::allowing_everything();
    let mut serve = scratch.hub_command(&["serve"]);
    serve.env("SSH_AUTH_SOCK", "/nowhere").env("DEPLOY_REGION", "north");
    let mut server = Client::start(&scratch, &mut serve).speaking(LEGACY);
    let signing = script("echo \"error: Couldn't get agent socket?\" >&2; exit 128");
    server.call("shell_run", signing).says("SSH_AUTH_SOCK").says("execution.env-pass");
    server.call("shell_run", script(": ${DEPLOY_REGION:?}")).says("DEPLOY_REGION").says("env-pass");
    let unrelated = server.call("shell_run", script(": ${NEVER_SET:?}")).outcome("COMMAND_FAILED");
    assert!(!unrelated.message().contains("env-pass"), "{unrelated}");
}

#[test]
fn a_server_that_was_stopped_does_not_read_as_failed() {
    let scratch = Scratch::allowing_everything();
    let mut server = scratch.serve();
    let sleep = json!({"command": "sleep 600", "background": true});
    let id = server.call("execute_command", sleep).outcome("RUNNING")["executionId"].clone();
    for tool in ["shell_stop", "shell_output"] {
        assert_eq!(server.call(tool, json!({"execution_id": id})).ok()["status"], "stopped");
    }
}

#[test]
fn a_whole_result_fits_in_a_block_whatever_json_must_escape() {
    let scratch = Scratch::allowing_everything();
    let mut server = scratch.serve();
    for unit in ["x", r"\n", r#"\""#, r"\001"] {
        let flood = format!(
            "awk 'BEGIN {{ for (i = 0; i < 99999; i++) printf \"{unit}\" }}' | tee /dev/stderr"
        );
        let long_arguments = json!({"program": "sh", "args": ["-c", flood, "\"".repeat(4000)]});
        let calls = [
            ("shell_run", long_arguments),
            (
                "execute_command",
                json!({"command": format!("sh -c {}", shlex::try_quote(&flood).unwrap())}),
            ),
        ];
        for (tool, arguments) in calls {
            let ran = server.call(tool, arguments).outcome("SUCCEEDED");
            let block = ran.result["content"][0]["text"].as_str().unwrap();
            assert!((30_000..=40_000).contains(&block.len()), "{tool}, {unit}: {}", block.len());
        }
    }
}

#[test]
fn a_command_that_never_started_is_not_blamed_for_later_edits() {
    let scratch = Scratch::allowing_everything();
    let broken = scratch.script("broken", "");
    scratch.write(&broken, "binary\0, but no program");
    let mut server = scratch.serve();
    server.call("shell_run", json!({"program": broken})).fails("SPAWN_FAILED");
    for pings in 0..20 {
        let call = server.begin_call("shell_run", script("sleep 600"));
        (0..pings).for_each(|_| server.ping());
        server.cancel(call);
    }
    drop(server);
    scratch.write("mine.txt", "the person's\n");
    scratch.serve().call("filesystem_list_directory", json!({})).ok();
    assert_eq!(scratch.admin(&["changes", "--json"]).ok().json(), json!([]));
}
