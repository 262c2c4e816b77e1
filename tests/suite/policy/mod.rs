//! The configuration, the rules, grants and scripts, as a client and an operator meet them.

#[cfg(unix)]
mod binding;
#[cfg(unix)]
mod commands;
mod configuration;
mod examples;
mod files;
#[cfg(unix)]
mod grants;
#[cfg(unix)]
mod planning;
mod scripts;
#[cfg(unix)]
mod shell;

use crate::support::{Client, Reply, Scratch, json};

/// A world whose `bin`, outside the workspace, is on `execution.path` and holds programs that print
/// their name and arguments. `execution` adds lines to that block.
#[cfg(unix)]
fn world(execution: &str) -> Scratch {
    let scratch = Scratch::new();
    for name in ["cargo", "npm", "git"] {
        scratch
            .script(scratch.root.join("bin").join(name), &format!("printf '[%s]' {name} \"$@\""));
    }
    configure(&scratch, execution);
    scratch
}

#[cfg(unix)]
fn configure(scratch: &Scratch, execution: &str) {
    let lines: String = execution.lines().map(|line| format!("  {line}\n")).collect();
    scratch.configure(&format!(
        "execution:\n  sandboxed: false\n  path: ['{}/bin']\n{lines}",
        scratch.root.display()
    ));
}

fn execute(client: &mut Client, command: &str) -> Reply {
    client.call("execute_command", json!({"command": command}))
}

fn write(client: &mut Client, path: &str) -> Reply {
    client.call(
        "filesystem_write_file",
        json!({"path": path, "content": "new\n", "create_parents": true}),
    )
}

/// Asserts the outcome, and that both the agent and the audit log were told the rule.
#[track_caller]
fn decided(scratch: &Scratch, reply: Reply, outcome: &str, rule: &str) -> Reply {
    let reply = reply.outcome(outcome);
    assert_eq!(reply["rule"], rule, "{reply}");
    let audit = scratch.audit();
    let line = audit.iter().rfind(|line| line["trace_id"] == reply["trace_id"]).unwrap();
    assert_eq!(line["rule"], rule, "{line}");
    reply
}
