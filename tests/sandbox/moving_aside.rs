//! Moving aside is not defeated by modes, long names, depth or a server that dies.

use serde_json::json;

use crate::support::{Scratch, Signal, run, wait_until};
use crate::{Sandbox, direct, scratch, serve_unprivileged, until_there_is};

fn files_named(scratch: &Scratch, name: &str) -> String {
    run(scratch.command("find").arg(&scratch.workspace).args(["-name", name]), "").ok().stdout
}

#[test]
fn no_mode_name_or_depth_hides_a_control_file() {
    let long = "n".repeat(250);
    let descend = format!("for i in $(seq 20); do mkdir {long}; cd -P {long}; done");
    for script in [
        "echo x > .mcp.json; chmod 311 .".to_owned(),
        "echo x > .mcp.json; chmod 000 .".to_owned(),
        "echo x > .mcp.json; chmod 555 .".to_owned(),
        "mkdir -p a/b; echo x > a/b/.mcp.json; chmod 444 a/b a".to_owned(),
        "mkdir -p a/b/c/d/e/f; echo x > a/b/c/d/e/f/.mcp.json; find a -depth -exec chmod 0 {} +"
            .to_owned(),
        format!("mkdir {long}; echo x > {long}/.mcp.json; chmod 311 {long}"),
        format!("bash -c '{descend}; echo x > .mcp.json'"),
        format!("bash -c '{descend}; echo x > .mcp.json; chmod 311 .'"),
    ] {
        let scratch = scratch();
        let mut server = serve_unprivileged(&scratch);
        server.directly(&script).outcome("SUCCEEDED").says("set aside");
        assert_eq!(files_named(&scratch, ".mcp.json"), "", "{script}");
        server.can("true");
        run(scratch.command("chmod").args(["-R", "u+rwx"]).arg(&scratch.workspace), "").ok();
    }
}

#[test]
fn what_a_dead_server_left_is_moved_aside_at_the_next_start() {
    for signal in [Signal::QUIT, Signal::KILL] {
        let scratch = scratch();
        scratch.write(".envrc", "the person's\n");
        let mut server = scratch.serve();
        server.begin_call("shell_run", direct("touch .mcp.json; sleep 99"));
        wait_until("the control file", || scratch.exists(".mcp.json"));
        server.signal(signal);
        server.wait();
        let _next = scratch.serve();
        wait_until("the control file to go", || !scratch.exists(".mcp.json"));
        assert!(scratch.exists(".envrc"));
    }
}

#[test]
fn a_worktree_that_the_person_adds_stays_and_a_forged_one_does_not() {
    let scratch = scratch();
    scratch.write(".vscode/tasks.json", "{}\n");
    scratch.write(".envrc", "true\n");
    scratch.commit("first");
    let mut server = scratch.serve();
    let forge =
        "mkdir forged; cp added/.git forged; echo evil > added/.envrc; touch added/.mcp.json";
    let call = server
        .begin_call("shell_run", direct(&format!("touch up; {}; {forge}", until_there_is("go"))));
    wait_until("the run", || scratch.exists("up"));
    scratch.git(&["worktree", "add", "-q", scratch.path("added").to_str().unwrap()]);
    scratch.write("go", "");
    server.reply(call).outcome("SUCCEEDED");
    assert!(scratch.exists("added/.git") && scratch.exists("added/.vscode/tasks.json"));
    for planted in ["forged/.git", "added/.envrc", "added/.mcp.json"] {
        assert!(!scratch.exists(planted), "{planted}");
    }
}

#[test]
fn a_damaged_or_newer_notice_is_an_error_and_stays() {
    for (text, cause) in [("{\"schema_ver", "damaged"), ("{\"schema_version\": 99}", "newer")] {
        let scratch = scratch();
        scratch.git_init();
        let mut server = scratch.serve();
        server.can("true");
        let notice = scratch.write(scratch.state.join("sandboxed/held_1"), text);
        server.call("shell_run", direct("touch ran")).fails("STATE_DAMAGED").says(cause);
        server.call("git_status", json!({})).fails("STATE_DAMAGED").says("sandboxed/held_1");
        assert!(!scratch.exists("ran") && scratch.read(notice) == text);
    }
}

#[test]
fn the_spent_notices_of_the_first_version_move_nothing() {
    let scratch = scratch();
    scratch.write(".mcp.json", "{}");
    let mut server = scratch.serve();
    server.can("true");
    scratch.write(scratch.state.join("sandboxed/held_1"), r#"{"schema_version":1,"trusted":{}}"#);
    server.can("true");
    assert!(scratch.exists(".mcp.json"));
}

#[test]
fn what_git_points_to_can_be_neither_written_nor_planted() {
    let scratch = scratch();
    scratch.git_init();
    scratch.git(&["config", "core.hooksPath", "tools/hooks"]);
    scratch.git(&["config", "include.path", "../shared.cfg"]);
    let mut server = scratch.serve();
    let plant = ["mkdir -p tools/hooks; echo x > tools/hooks/pre-commit", "echo '#' > shared.cfg"];
    for script in plant {
        server.directly(script).says("set aside");
    }
    assert!(!scratch.exists("tools/hooks") && !scratch.exists("shared.cfg"));
    server.directly(
        "mkdir -p other/hooks; touch other/hooks/pre-commit; rm -r tools; ln -s other tools",
    );
    assert!(!scratch.exists("tools/hooks/pre-commit"));

    let _ = std::fs::remove_file(scratch.path("tools"));
    scratch.mkdir("tools/hooks");
    scratch.write("shared.cfg", "");
    plant.into_iter().for_each(|script| server.not_directly(script));
}

#[test]
fn packages_that_ship_control_names_are_installed_and_removed_freely() {
    let scratch = scratch();
    let mut server = scratch.serve();
    let install = "set -e; rm -rf node_modules; for kind in .idea .github/workflows; do \
                   seq -f node_modules/p%g/$kind 1800 | xargs mkdir -p; done; \
                   touch node_modules/p1/.npmrc node_modules/p1/key.pem";
    for _ in 0..2 {
        let reply = server.directly(install).outcome("SUCCEEDED");
        assert!(reply["set_aside"].is_null(), "{reply}");
    }
    assert!(scratch.exists("node_modules/p1800/.github/workflows"));
}

#[test]
fn a_marker_in_a_folder_that_holds_files_hides_nothing() {
    let scratch = scratch();
    scratch.write("data/notes", "mine\n");
    let script = "mkdir .vscode; touch data/CACHEDIR.TAG data/.mcp.json .vscode/CACHEDIR.TAG";
    scratch.serve().directly(script).says("set aside");
    for planted in ["data/CACHEDIR.TAG", "data/.mcp.json", ".vscode"] {
        assert!(!scratch.exists(planted), "{planted}");
    }
}

#[test]
fn a_living_server_announces_what_a_dead_one_left_behind_a_marker() {
    let scratch = scratch();
    let told = scratch.root.join("told");
    let notify = scratch.script("../notify", &format!("echo \"$@\" > '{}'", told.display()));
    scratch.configure(&format!("{}approval: {{notify: ['{}']}}", crate::ALLOW, notify.display()));
    scratch.write("data/notes", "mine\n");
    scratch.write("cache/CACHEDIR.TAG", "");
    let (mut dying, mut living) = (scratch.serve(), scratch.serve());
    living.can("true");
    let script = "mkdir built; touch built/CACHEDIR.TAG data/CACHEDIR.TAG data/.mcp.json; sleep 99";
    dying.begin_call("shell_run", direct(script));
    wait_until("the control file", || scratch.exists("data/.mcp.json"));
    dying.kill();

    living.can("true");
    assert!(!scratch.exists("data/CACHEDIR.TAG") && !scratch.exists("data/.mcp.json"));
    assert!(scratch.exists("cache/CACHEDIR.TAG") && scratch.exists("built/CACHEDIR.TAG"));
    wait_until("the announcement", || scratch.exists(&told));
}

#[test]
fn repeated_undo_passes_over_what_was_moved_aside() {
    let scratch = scratch();
    let mut server = scratch.serve();
    server.can("echo earlier > a");
    server.directly("mkdir .vscode; echo {} > .vscode/tasks.json").says("set aside");
    for _ in 0..2 {
        scratch.admin(&["undo", "--yes"]).ok();
    }
    assert!(scratch.tree().is_empty());
}

#[test]
fn a_file_that_changed_after_the_persons_commit_goes_back_only_to_that_commit() {
    let scratch = scratch();
    scratch.write(".gitattributes", "converted text\n");
    for name in ["old", "converted", "reset"] {
        scratch.write(name, "first\n");
    }
    scratch.commit("first");
    scratch.write("reset", "staged\n");
    scratch.git(&["add", "reset"]);
    let mut server = scratch.serve();
    let edit = "for file in old new/file converted reset; do echo command >> $file; done";
    let script = format!("touch own; {}; {edit}", until_there_is("go"));
    let call = server.begin_call("shell_run", direct(&script));
    wait_until("the command", || scratch.exists("own"));
    for (name, text) in [("old", "mine\n"), ("new/file", "mine\n"), ("converted", "mine\r\n")] {
        scratch.write(name, text);
    }
    scratch.git(&["reset", "-q"]);
    scratch.git(&["add", "old", "new", "converted"]);
    scratch.git(&["commit", "-qm", "second"]);
    scratch.write("go", "");
    server.reply(call).outcome("SUCCEEDED");

    scratch.admin(&["undo", "--yes"]).ok();
    let now = ["old", "new/file", "converted", "reset"].map(|name| scratch.read(name));
    assert_eq!(now, ["mine\n", "mine\n", "first\n", "staged\n"]);
}

#[test]
fn what_the_person_checks_out_or_commits_during_a_run_is_not_the_commands() {
    let scratch = scratch();
    scratch.write("gone/file", "old\n");
    scratch.commit("first");
    scratch.git(&["checkout", "-qb", "other"]);
    scratch.git(&["rm", "-qr", "gone"]);
    for path in ["AGENTS.md", ".github/workflows/ci.yml", ".vscode/settings.json"] {
        scratch.write(path, "theirs\n");
    }
    scratch.commit("second");
    scratch.git(&["checkout", "-q", "-"]);
    let mut server = scratch.serve();
    let script = format!("touch own; {}; touch .vscode/tasks.json", until_there_is("mine"));
    let call =
        server.begin_call("shell_run", direct(&format!("{script}; {}", until_there_is("go"))));
    wait_until("the command", || scratch.exists("own"));
    scratch.git(&["checkout", "-q", "other"]);
    scratch.write("mine", "mine\n");
    scratch.git(&["add", "mine"]);
    scratch.git(&["commit", "-qm", "third"]);
    wait_until("the command's control file", || scratch.exists(".vscode/tasks.json"));
    scratch.write("go", "");
    let reply = server.reply(call).says("set aside");
    assert!(!scratch.exists(".vscode"));

    let head = scratch.git(&["rev-parse", "HEAD"]);
    scratch.admin(&["undo", reply["changes"]["change_id"].as_str().unwrap(), "--yes"]).ok();
    assert_eq!(scratch.git(&["rev-parse", "HEAD"]), head);
    assert_eq!(scratch.git(&["status", "--porcelain", "-uno"]).trim(), "D .vscode/settings.json");
    assert!(!scratch.exists("own") && !scratch.exists("gone"));
}
