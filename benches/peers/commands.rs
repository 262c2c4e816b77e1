//! Allowed commands: the cost of a spawn and of a flood of output.

use std::fs;
use std::path::Path;
use std::time::Duration;

use serde_json::json;

use crate::bench::{Bench, UNSANDBOXED, program_in, source_text, whole, whole_saying};
use crate::client::Client;
use crate::table::{Case, Goal};

const SECRET: &str = "fake-Zq81x";

type Attempt = fn(&mut Client) -> Duration;

pub fn run(bench: &Bench) {
    spawns(bench, &bench.small_tree());
    judging(bench);
    floods(bench);
}

/// Both commands are refused, so that nothing but the judging differs.
fn judging(bench: &Bench) {
    let config = "execution: {default-action: allow, commands: [{command: rm, action: deny}]}";
    let [mut lines, mut plain] = [(); 2].map(|()| bench.hub(&bench.folder(), config).start());
    let refused = |ours: &mut Client, command| {
        let refusal = ours.call("execute_command", json!({"command": command}));
        assert_eq!(refusal.result["structuredContent"]["error"]["code"], "POLICY_DENIED");
        refusal.took
    };
    let line = "CI=1 timeout 60 git status 2>&1 | grep -v clean && echo $(ls *.rs) | xargs rm";
    Case::new("Judging a line of five commands", 500, Goal::OverFloorMs(0.1))
        .ours(|_| refused(&mut lines, line))
        .floor("one command", |_| refused(&mut plain, "rm a"))
        .measure()
        .print();
}

/// Twenty secret values.
fn dotenv() -> String {
    let others = (1..20).map(|index| format!("KEY_{index}={index}-fake-Zq{index}x\n"));
    format!("TOKEN={SECRET}\n") + &others.collect::<String>()
}

fn spawns(bench: &Bench, root: &Path) {
    let rules: String = (0..500)
        .map(|index| format!("    - {{command: tool{index}, action: allow, rules: [{{args-prefix: [a{index}], action: deny}}]}}\n"))
        .collect();
    let ruled = format!(
        "execution:\n  sandboxed: false\n  commands:\n{rules}    - {{command: 'true', action: allow}}\n"
    );
    let execute = |ours: &mut Client| {
        ours.call("execute_command", json!({"command": "true"})).having("outcome", "SUCCEEDED")
    };
    let cases: [(&str, &str, Attempt); 3] = [
        ("`shell_run` of `true`", UNSANDBOXED, run_true),
        ("`execute_command` of `true`", UNSANDBOXED, execute),
        ("`shell_run` of `true` under 500 rules", &ruled, run_true),
    ];
    let with_secrets = bench.small_tree();
    fs::write(with_secrets.join(".env"), dotenv()).unwrap();
    let [mut masking, mut plain] =
        [&with_secrets, root].map(|root| bench.hub(root, UNSANDBOXED).start());
    Case::new("`shell_run` of `true` with 20 secret values", 300, Goal::None)
        .ours(|_| run_true(&mut masking))
        .floor("with none", |_| run_true(&mut plain))
        .measure()
        .print();
    let mut peer = py_shell(bench, root);
    for (name, config, attempt) in cases {
        let mut ours = bench.hub(root, config).start();
        Case::new(name, 300, Goal::Faster(2.0))
            .ours(|_| attempt(&mut ours))
            .peer("py-shell", |_| {
                peer.call("shell_execute", json!({"command": ["true"], "directory": root}))
                    .saying("")
            })
            .floor("spawn", |_| whole(program_in(root, "true", &[])).0)
            .measure()
            .print();
    }
    let mut ours = bench.hub(root, UNSANDBOXED).start();
    Case::new("`get_execution_environment`", 200, Goal::None)
        .ours(|_| {
            ours.call("get_execution_environment", json!({})).having("defaultEnvironment", "host")
        })
        .measure()
        .print();
    Case::new("`shell_stop`", 50, Goal::None)
        .ours(|_| {
            let started =
                ours.call("execute_command", json!({"command": "sleep 60", "background": true}));
            let stopped =
                ours.call("shell_stop", json!({"execution_id": started.field("executionId")}));
            assert_ne!(stopped.string("status"), "running");
            stopped.took
        })
        .measure()
        .print();
}

fn floods(bench: &Bench) {
    let (root, outside) = (bench.folder(), bench.folder());
    fs::write(root.join("flood"), source_text(100_000_000, 0) + "THE END\n").unwrap();
    let hub = bench.hub(&root, UNSANDBOXED);
    let (mut ours, mut peer) = (hub.start(), py_shell(bench, &root));
    let cat = |ours: &mut Client, times| {
        ours.call("shell_run", json!({"program": "cat", "args": vec!["flood"; times]}))
    };
    Case::new("A command that prints 100 MB", 5, Goal::Faster(5.0))
        .ours(|_| cat(&mut ours, 1).saying("THE END"))
        .peer("py-shell", |_| {
            peer.call("shell_execute", json!({"command": ["cat", "flood"], "directory": root}))
                .saying("THE END")
        })
        .floor("pipe to a new file", |round| {
            let copy = outside.join(round.to_string());
            whole(program_in(
                &root,
                "sh",
                &["-c", "cat flood | cat >\"$0\"", copy.to_str().unwrap()],
            ))
            .0
        })
        .measure()
        .print_with_memory(ours.peak_mib(), Some(16.0));
    let with_secrets = bench.folder();
    fs::write(with_secrets.join(".env"), dotenv()).unwrap();
    fs::write(with_secrets.join("flood"), source_text(100_000_000, 0) + SECRET).unwrap();
    let mut masking = bench.hub(&with_secrets, UNSANDBOXED).start();
    Case::new("The same with 20 secret values to mask", 41, Goal::WithinFloor(1.2))
        .ours(|_| cat(&mut masking, 1).having("masked", 1))
        .floor("with none", |_| cat(&mut ours, 1).saying("THE END"))
        .measure()
        .print_with_memory(masking.peak_mib(), Some(16.0));
    Case::new("A command that prints 1 GB", 3, Goal::None)
        .ours(|_| cat(&mut ours, 10).saying("THE END"))
        .measure()
        .print_with_memory(ours.peak_mib(), Some(16.0));
    let id = cat(&mut ours, 1).string("execution_id").to_owned();
    Case::new("`shell_output` with a pattern, on 100 MB", 5, Goal::None)
        .ours(|_| {
            ours.call("shell_output", json!({"execution_id": id, "pattern": "THE E.D"}))
                .saying("THE END")
        })
        .floor("grep", |_| {
            whole_saying(program_in(&root, "grep", &["-n", "THE E.D", "flood"]), "THE END")
        })
        .measure()
        .print_with_memory(ours.peak_mib(), None);
}

fn run_true(ours: &mut Client) -> Duration {
    ours.call("shell_run", json!({"program": "true"})).having("returncode", 0)
}

fn py_shell(bench: &Bench, root: &Path) -> Client {
    let mut command = program_in(root, bench.supplies.python("mcp-shell-server"), &[]);
    Client::start(
        command.env("ALLOW_COMMANDS", "true,cat").env("MCP_SHELL_OUTPUT_LIMIT_BYTES", "2000000000"),
    )
}
