//! With no working sandbox an allow rule asks and says why, and a sandbox that fails runs nothing.

use serde_json::json;

use crate::support::{Client, LEGACY, Scratch, wait_until};
use crate::{ALLOW, Sandbox, direct, scratch, sh, until_there_is, without_launcher};

/// A server whose PATH holds `sh` and, if given, this script as `bwrap`.
fn serve_with_bwrap(scratch: &Scratch, script: Option<&str>) -> Client {
    let bin = scratch.mkdir(scratch.root.join("bin"));
    scratch.symlink("/bin/sh", bin.join("sh"));
    if let Some(script) = script {
        scratch.script(bin.join("bwrap"), script);
    }
    Client::start(scratch, scratch.hub_command(&["serve"]).env("PATH", bin)).speaking(LEGACY)
}

#[track_caller]
fn asks_because(mut server: Client, cause: &str) {
    server.call("shell_run", sh("exit 0")).outcome("APPROVAL_REQUIRED").says(cause);
    let sandbox = &server.call("get_execution_environment", json!({}))["sandbox"];
    assert!(
        sandbox["available"] == false && sandbox["reason"].to_string().contains(cause),
        "{sandbox}"
    );
}

#[test]
fn a_missing_old_or_broken_bubblewrap_is_named() {
    let broken = "[ $1 = --version ] && echo bubblewrap 0.9.0 && exit; echo 'bwrap: setting up uid map: Permission denied'; exit 1";
    for (script, cause) in [
        (None, "install the package `bubblewrap`"),
        (Some("echo bubblewrap 0.3.3"), "0.3.3 is too old"),
        (Some(broken), "uid map"),
        (Some("echo bubblewrap 0.9.0"), "does not work here"),
    ] {
        asks_because(serve_with_bwrap(&scratch(), script), cause);
    }
}

#[test]
fn a_bubblewrap_in_the_workspace_is_never_run() {
    let scratch = scratch();
    scratch.script("bin/bwrap", &format!("touch {}", scratch.path("ran").display()));
    let path = format!("{}:{}", scratch.path("bin").display(), std::env::var("PATH").unwrap());
    Client::start(&scratch, scratch.hub_command(&["serve"]).env("PATH", path))
        .speaking(LEGACY)
        .can("true");
    assert!(!scratch.exists("ran"));
}

/// Runs a command through a wrapper that does `mischief` between the server's checks and the real
/// bubblewrap, as another command running at the same time could.
fn disturbed(scratch: &Scratch, program: &str, mischief: &str) -> crate::support::Reply {
    let wrapper = format!(
        "PATH=/usr/bin:/bin; (cd {} && [ -e armed ] && {mischief}); [ -e {0}/broken ] && exit 1; exec bwrap \"$@\"",
        scratch.workspace.display()
    );
    let mut server = serve_with_bwrap(scratch, Some(&wrapper));
    let arguments = json!({"program": program, "args": ["-c", ": > ran"], "direct": true});
    server.call("shell_run", arguments.clone()).outcome("SUCCEEDED");
    std::fs::rename(scratch.path("ran"), scratch.path("armed")).unwrap();
    let reply = server.call("shell_run", arguments).outcome("FAILED");
    assert!(!scratch.exists("ran") && reply["returncode"].is_null());
    reply
}

#[test]
fn a_failure_of_bubblewrap_is_not_one_of_the_command() {
    disturbed(&scratch(), "sh", "touch broken").says("did not start in the sandbox");
}

#[test]
fn a_mount_that_was_redirected_runs_nothing() {
    let scratch = scratch();
    let granted = scratch.mkdir(scratch.root.join("granted"));
    scratch.configure(&format!("{ALLOW}sandbox: {{writable: ['{}']}}", granted.display()));
    disturbed(&scratch, "sh", "mv ../granted ../old && mkdir ../granted")
        .says("protected path changed");
}

#[test]
fn bubblewrap_is_given_no_mount_point_in_the_workspace() {
    let scratch = scratch();
    for name in [".mcp.json", "app/.env", "app/.vscode/tasks.json"] {
        scratch.write(name, "PW=fake42-value\n");
    }
    let words = scratch.root.join("words");
    let recorder =
        format!("printf '%s\\n' \"$@\" > {}; exec /usr/bin/bwrap \"$@\"", words.display());
    serve_with_bwrap(&scratch, Some(&recorder)).directly("true").outcome("SUCCEEDED");
    let workspace = scratch.workspace.display();
    let words = scratch.read(words);
    assert!(words.contains(&format!("{workspace}\n")) && !words.contains(&format!("{workspace}/")));
}

#[test]
fn an_older_bubblewrap_alone_is_given_none_that_a_running_command_could_swap() {
    let scratch = scratch();
    scratch.write("old/.env", "PW=fake42-value\n");
    let bin = scratch.mkdir(scratch.root.join("bin"));
    let older = "[ $1 = --version ] && echo bubblewrap 0.9.0 && exit; exec /usr/bin/bwrap \"$@\"";
    scratch.script(bin.join("bwrap"), older);
    let mut server = without_launcher(&scratch);
    server.env("PATH", format!("{}:/usr/bin:/bin", bin.display()));
    let mut server = Client::start(&scratch, &mut server).speaking(LEGACY);
    let run =
        server.begin_call("shell_run", direct(&format!("touch up; {}", until_there_is("go"))));
    wait_until("the run", || scratch.exists("up"));
    server.can("true");
    scratch.write("new/.env", "PW=fake42-value\n");
    server.call("shell_run", sh("true")).fails("BUSY").says("new/.env");
    scratch.write("go", "");
    server.reply(run).outcome("SUCCEEDED");
    server.can("true");
}

#[test]
fn only_the_file_that_was_hashed_is_executed() {
    for mischief in ["cp tool twin && mv twin tool", "cp /bin/true tool"] {
        let scratch = Scratch::with_config(
            "execution: {commands: [{command: ./tool, action: allow, changes: allow}]}",
        );
        crate::support::run(scratch.command("cp").arg("/bin/sh").arg(scratch.path("tool")), "")
            .ok();
        disturbed(&scratch, "./tool", mischief).says("not the file that was checked");
    }
}
