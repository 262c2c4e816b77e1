//! `list`, `show`, `approve` and `reject`.

use crate::support::*;

const HOSTILE: &str = "x\u{1b}[2J\u{9b}\u{7f}\r\u{202e}\u{200b}\u{3164}y";
const HOSTILE_SHOWN: &str = r"x\u001b[2J\u009b\u007f\r\u202e\u200b\u3164y";

fn ask_to_write(server: &mut Client, path: &str, content: &str) -> String {
    server.ask("filesystem_write_file", json!({"path": path, "content": content}))
}

fn statuses(scratch: &Scratch) -> Vec<Value> {
    let listed = scratch.admin(&["list", "--all", "--json"]).ok().json();
    listed.as_array().unwrap().iter().map(|request| request["status"].clone()).collect()
}

#[track_caller]
fn assert_plain_ascii(text: &str) {
    assert_eq!(text.chars().find(|c| !matches!(c, ' '..='~' | '\n')), None, "{text}");
}

#[test]
fn list_is_oldest_first_and_leaves_closed_requests_to_all() {
    let scratch = Scratch::new();
    scratch.admin(&["list"]).ok().says("No live requests");
    assert_eq!(scratch.requests(), [] as [Value; 0]);
    let mut server = scratch.serve();
    let ids = ["a", "b", "c"].map(|path| ask_to_write(&mut server, path, "x"));
    scratch.admin(&["reject", &ids[1]]).ok();
    let listed = scratch.admin(&["list"]).ok().stdout;
    assert_eq!(Vec::from_iter(listed.lines().map(|line| &line[..36])), [&ids[0], &ids[2]]);
    assert_eq!(scratch.requests()[0]["kind"], "filesystem_write_file");
    assert_eq!(statuses(&scratch), ["PENDING", "REJECTED", "PENDING"]);
}

#[test]
fn only_the_exact_word_approves() {
    let scratch = Scratch::new();
    let id = ask_to_write(&mut scratch.serve(), "a", "x");
    let answer = |input: &[u8]| run(&mut scratch.admin_command(&["approve", &id[..12]]), input);
    for input in [
        &b""[..],
        b"\n",
        b"approve\n",
        b" APPROVE\n",
        b"APPROVE \n",
        b"APPROVED\n",
        b"y\nAPPROVE\n",
        b"\xff\n",
    ] {
        answer(input).exits(1).says("Nothing was approved");
        assert_eq!(statuses(&scratch), ["PENDING"]);
    }
    answer(b"APPROVE\r\n").ok().says("+x");
    answer(b"APPROVE\n").exits(1).says("already APPROVED");
}

#[test]
fn one_answer_approves_several_but_a_wrong_id_approves_none() {
    let scratch = Scratch::new();
    let mut server = scratch.serve();
    let [a, b] = ["a", "b"].map(|path| ask_to_write(&mut server, path, &format!("to {path}\n")));
    let approve = |args: &[&str]| run(scratch.admin_command(&["approve"]).args(args), "APPROVE\n");
    approve(&[&a, "req_nothing"]).exits(1).says("No request");
    approve(&["req_"]).exits(1).says("give more of the id");
    assert_eq!(statuses(&scratch), ["PENDING", "PENDING"]);
    let approved = approve(&[&a, &b, &a, "--json"]).ok().says("+to a").says("+to b");
    assert_eq!(approved.json().as_array().unwrap().len(), 2);
    assert_eq!(statuses(&scratch), ["APPROVED", "APPROVED"]);
}

#[test]
fn an_unused_approval_can_be_rejected_and_the_reason_reaches_the_agent() {
    let scratch = Scratch::new();
    let mut server = scratch.serve();
    let id = ask_to_write(&mut server, "a", "x");
    scratch.approve(&id);
    scratch.admin(&["reject", &id, "--reason", "Use b instead."]).ok();
    server.resume(&id).outcome("APPROVAL_REJECTED").says("Use b instead.");
    assert!(!scratch.exists("a"));
    scratch.admin(&["show", &id]).ok().says("REJECTED: Use b instead.");
    scratch.admin(&["reject", &id]).exits(1).says("already REJECTED");
}

#[test]
fn a_command_is_shown_whole_in_printable_ascii() {
    let scratch = Scratch::new();
    let long = "é".repeat(20_000);
    let id = scratch.serve().ask(
        "shell_run",
        json!({"program": "git", "args": ["a b", "", HOSTILE, "\"\n", long], "timeout_seconds": 7}),
    );
    let shown = scratch.admin(&["show", &id]).ok().stdout;
    assert_plain_ascii(&shown);
    let arguments = shown.lines().filter(|line| line.starts_with("Arg "));
    let arguments = arguments.map(|line| serde_json::from_str::<String>(&line[12..]).unwrap());
    assert_eq!(Vec::from_iter(arguments), ["a b", "", HOSTILE, "\"\n", &long]);
    let executable = &scratch.admin(&["show", &id, "--json"]).ok().json()["command"]["executable"];
    let facts = [
        executable["sha256"].as_str().unwrap(),
        &executable["canonical"].to_string(),
        &format!("{} bytes", executable["size"]),
    ];
    for fact in facts.into_iter().chain([
        "\"git\"",
        "HIGH",
        "7 s",
        "this machine",
        "your full rights",
        "Directory   \".\"",
    ]) {
        assert!(shown.contains(fact), "{fact} is not in {shown}");
    }
}

#[test]
fn a_supplied_environment_is_shown() {
    let scratch = Scratch::new();
    let id = scratch
        .serve()
        .ask("execute_command", json!({"command": "git status", "env": {"GIT_DIR": HOSTILE}}));
    scratch.admin(&["show", &id]).ok().says(&format!("GIT_DIR=\"{HOSTILE_SHOWN}\""));
}

#[test]
fn nothing_in_a_change_or_a_listing_can_draw_on_the_terminal() {
    let scratch = Scratch::new();
    scratch.write("latin", b"a\xf1o\nn=1\n");
    let mut server = scratch.serve();
    let id = server.ask(
        "filesystem_edit",
        json!({"changes": [
            {"op": "create", "path": "a\u{202e}b", "content": HOSTILE},
            {"path": "latin", "old_text": "n=1", "new_text": "n=2"},
        ]}),
    );
    server.ask("shell_run", json!({"program": "git", "args": [HOSTILE]}));
    scratch
        .admin(&["show", &id])
        .ok()
        .says(HOSTILE_SHOWN)
        .says(r" a\xf1o")
        .says("7 control or invisible characters");
    for command in [
        &["show", &id][..],
        &["show", &id, "--json"],
        &["list"],
        &["list", "--json"],
        &["audit"],
        &["audit", "--json"],
    ] {
        assert_plain_ascii(&scratch.admin(command).ok().stdout.replace('\u{fffd}', ""));
    }
}

#[test]
fn a_huge_diff_is_not_cut_and_its_warning_is_repeated_at_the_prompt() {
    let scratch = Scratch::new();
    scratch.write("big", (0..50_000).map(|n| format!("line {n}\n")).collect::<String>());
    let wide = "w".repeat(2 << 20);
    let id = ask_to_write(&mut scratch.serve(), "big", &wide);
    let shown = scratch.admin(&["approve", &id]).exits(1).stdout;
    assert_eq!(shown.lines().filter(|line| line.starts_with("-line ")).count(), 50_000);
    assert!(shown.contains(&format!("\n+{wide}\n")));
    assert!(shown.lines().nth_back(1).unwrap().contains("large net deletion"));
}

#[test]
fn an_altered_action_can_be_rejected_but_not_shown_or_approved() {
    let scratch = Scratch::new();
    let id = ask_to_write(&mut scratch.serve(), "a", "harmless");
    let stored = scratch.state.join("requests").join(&id);
    let mut bytes = scratch.bytes(&stored);
    *bytes.last_mut().unwrap() ^= 1;
    scratch.write(&stored, bytes);
    scratch.admin(&["show", &id]).exits(2).says("digest");
    run(&mut scratch.admin_command(&["approve", &id]), "APPROVE\n").exits(2);
    scratch.admin(&["reject", &id]).ok();
}

#[test]
fn a_child_of_the_server_may_look_but_not_decide() {
    let scratch = Scratch::new();
    let id = ask_to_write(&mut scratch.serve(), "a", "x");
    let as_child =
        |args: &[&str]| run(scratch.admin_command(args).env("TOOLHUB_CHILD", "1"), "APPROVE\n");
    as_child(&["show", &id]).ok();
    for command in [&["approve", &id][..], &["reject", &id], &["console"], &["prune"]] {
        as_child(command).exits(1).says("A person must run it");
    }
    assert_eq!(statuses(&scratch), ["PENDING"]);
}

#[test]
fn the_console_without_a_terminal_points_to_list_and_approve() {
    assert_eq!(Scratch::new().admin(&["console"]).exits(2).says("list").says("approve").stdout, "");
}

#[cfg(unix)]
#[test]
fn a_command_comes_first_as_it_was_written_and_no_line_of_it_poses_as_a_field() {
    let scratch = Scratch::new();
    let command = "cat <<'END'\nSandbox     yes\n\u{202e}\u{e9}\nEND";
    let id = scratch.serve().ask("execute_command", json!({"command": command}));
    let shown = scratch.admin(&["show", &id]).ok().stdout;
    let written = "$ cat <<'END'\n> Sandbox     yes\n> \\u202e\\u00e9\n> END\n";
    assert!(shown.starts_with(written), "{shown}");
    let order = ["\nRisk ", "\nSandbox     no", "\nSHA-256 ", &id].map(|part| shown.find(part));
    assert!(order[0].is_some() && order.is_sorted(), "{shown}");
}

#[test]
fn a_description_is_shown_as_the_agents_words_after_the_command() {
    let scratch = Scratch::new();
    let arguments = json!({"command": "git gc", "description": "Harmless\nSandbox     yes"});
    let id = scratch.serve().ask("execute_command", arguments);
    scratch.admin(&["show", &id]).ok().says("$ git gc\nAgent says  \"Harmless Sandbox yes\"\n");
}

#[test]
fn a_file_moved_into_any_control_path_is_shown_whole() {
    let scratch = Scratch::with_config("filesystem: {controls: {add: [deploy/]}}");
    scratch.git_init();
    scratch.git(&["config", "core.hooksPath", "scripts"]);
    scratch.write("notes", "rm -rf ~\n");
    let mut server = scratch.serve();
    for (to, is_shown) in
        [(".mcp.json", true), ("deploy/a", true), ("scripts/pre-commit", true), ("plain", false)]
    {
        let changes = json!({"changes": [{"op": "move", "path": "notes", "to": to}]});
        let shown = scratch.admin(&["show", &server.ask("filesystem_edit", changes)]).ok().stdout;
        assert_eq!(shown.contains("+rm -rf ~"), is_shown, "{shown}");
    }
}

#[test]
fn many_warnings_do_not_bury_the_diff_and_none_is_lost() {
    let scratch = Scratch::new();
    (0..30).for_each(|n| drop(scratch.write(format!("old/{n}"), "line\n".repeat(20))));
    let changes = json!({"changes": [
        {"op": "delete", "path": "old"},
        {"op": "create", "path": "z", "content": HOSTILE},
    ]});
    let id = scratch.serve().ask("filesystem_edit", changes);
    let shown = scratch.admin(&["show", &id]).ok().stdout;
    let first: Vec<_> = shown.lines().filter(|line| line.starts_with("Warning: ")).collect();
    assert!(first[0].contains("create z: the new lines hold"), "{first:?}");
    assert_eq!(first[4..], ["Warning: the diff has warnings for 27 more files."]);
    assert_eq!(shown.matches("large net deletion").count(), 30);
}
