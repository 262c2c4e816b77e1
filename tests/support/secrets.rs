//! A check that holds in the sandbox and outside it.

use super::{Scratch, json};

/// `sandboxed` is that line of the `execution` settings.
pub fn assert_a_new_secret_is_masked_while_its_command_runs(sandboxed: &str) {
    const SHOWN: &str = "KEY=[toolhub-masked]\n";
    let scratch = Scratch::with_config(&format!(
        "tools: {{wait-seconds: 2}}\nexecution: {{default-action: allow, {sandboxed}}}"
    ));
    let command = |value: usize| {
        let script = format!(
            "mkdir app{value}; cd app{value}; echo KEY=fake-Nw$((40 + {value}))x > .env; cat .env; sleep 999"
        );
        json!({"program": "sh", "args": ["-c", script]})
    };
    let mut server = scratch.serve();
    let running = server.call("shell_run", command(1)).outcome("RUNNING");
    // On a slow machine it may have printed nothing yet.
    assert!(["", SHOWN].contains(&running.text("stdout")), "{running}");

    let mut other = scratch.serve();
    let started = server.call("shell_run", command(2)).outcome("RUNNING");
    let query = json!({"execution_id": started["execution_id"], "wait_seconds": 0});
    let page = super::wait_for("the output", || {
        Some(other.call("shell_output", query.clone())).filter(|page| page["output"] != "")
    });
    assert_eq!(page["output"], SHOWN);

    other.request("logging/setLevel", json!({"level": "debug"}));
    other.begin_call("shell_run", command(3));
    let live = other.receive_where(|frame| frame.to_string().contains("KEY="));
    assert!(live.to_string().contains("KEY=[toolhub-masked]"), "{live}");
    other.finish();
}
