//! The files of a workspace, in a repository or not.

use std::fs::File;

use proptest::prelude::*;

use super::*;
use crate::support::{seeded, tree, wait_until};

fn step() -> impl Strategy<Value = String> {
    let name = || prop::sample::select(&["a", "b", "d", "d/a", "d/e", "d/e/f", "x.log", ".env"]);
    prop_oneof![
        3 => (name(), 0..3).prop_map(|(a, text)| format!("echo {text} > {a}")),
        1 => name().prop_map(|a| format!("echo more >> {a}")),
        2 => name().prop_map(|a| format!("rm -rf {a}")),
        2 => name().prop_map(|a| format!("mkdir -p {a}")),
        2 => (name(), name()).prop_map(|(a, b)| format!("mv {a} {b}")),
        1 => name().prop_map(|a| format!("ln -s nowhere {a}")),
        1 => (name(), name()).prop_map(|(a, b)| format!("ln {a} {b}")),
        1 => (name(), prop::sample::select(&["700", "755"])).prop_map(|(a, mode)| format!("chmod {mode} {a}")),
        // The same size, with the mtime put back.
        1 => name().prop_map(|a| format!("touch -r {a} ../time && printf 9 1<> {a} && touch -r ../time {a}")),
    ]
}

proptest! {
    #![proptest_config(seeded(8))]

    #[test]
    fn undo_restores_what_random_scripts_did(
        scripts in prop::collection::vec(prop::collection::vec(step(), 6), 4),
        is_repository: bool,
    ) {
        let scratch = scratch();
        person(&scratch, "mkdir d; echo 0 > a; echo 0 > d/a; echo '*.log' > .gitignore; echo 0 > x.log");
        if is_repository {
            scratch.commit("First");
        }
        let (mut servers, mut history) = ([scratch.serve(), scratch.serve()], Vec::new());
        for (turn, script) in scripts.iter().enumerate() {
            let before = files(&scratch);
            let reply = direct(&mut servers[turn / 2 % 2], &(script.join("\n") + "\ntrue"));
            prop_assert_eq!(reply["changes"]["change_id"].is_string(), files(&scratch) != before, "{}", reply);
            if files(&scratch) != before {
                history.push(before);
            }
        }
        while let Some(before) = history.pop() {
            undo(&scratch);
            prop_assert_eq!(files(&scratch), before);
        }
    }
}

#[test]
fn what_git_clean_removes_comes_back_but_for_disposable_folders() {
    let scratch = scratch();
    scratch.write(".gitignore", "*.db\n.env\nnode_modules\n");
    scratch.commit("First");
    person(
        &scratch,
        "echo draft > draft.md; echo rows > app.db; echo KEY=fake-Zq81x > .env; chmod 600 .env",
    );
    let before = files(&scratch);
    scratch.write("node_modules/a/index.js", "");
    let reply = direct(&mut scratch.serve(), "git clean -fdxq");
    assert_eq!(reply["changes"]["files"].as_array().unwrap().len(), 3, "{reply}");
    undo(&scratch);
    assert_eq!(files(&scratch), before);
}

#[test]
fn a_command_hides_nothing_by_ignoring_or_tagging_it() {
    let scratch = scratch();
    scratch.write("data/rows.csv", "1\n");
    scratch.commit("First");
    scratch.write("notes/draft.md", "mine\n");
    let before = files(&scratch);
    let tag = "echo 'Signature: 8a477f597d28d172789f06886806bc55' >";
    let script = format!(
        "echo new > .gitignore; echo > new; {tag} notes/CACHEDIR.TAG; echo > notes/draft.md"
    );
    direct(&mut scratch.serve(), &script);
    undo(&scratch);
    assert_eq!(files(&scratch), before);
}

#[test]
fn what_is_too_large_is_named_in_the_request_and_only_if_it_changes_in_the_result() {
    let scratch = Scratch::with_config(&format!("{DIRECT}retention: {{max-mib: 2}}"));
    File::create(scratch.path("huge.bin")).unwrap().set_len(3 << 20).unwrap();
    scratch.write("small.txt", "old\n");
    let mut server = scratch.serve();
    let reply = direct(&mut server, "cp huge.bin copy.bin");
    assert!(!reply.to_string().contains("too large"), "{reply}");
    undo(&scratch);
    assert!(!scratch.exists("copy.bin"));
    let reply = direct(&mut server, "echo >> huge.bin; rm small.txt");
    assert!(reply["changes"]["not_covered"].to_string().contains("huge.bin"), "{reply}");
    undo(&scratch);
    assert_eq!(scratch.read("small.txt"), "old\n");
    scratch.configure("retention: {max-mib: 2}");
    let request = server.ask("shell_run", json!({"program": "true", "sandboxed": false}));
    scratch.admin(&["show", &request]).ok().says("huge.bin");
}

#[cfg(target_os = "linux")]
#[test]
fn a_name_that_is_not_utf8_is_named_and_the_rest_is_undone() {
    let scratch = scratch();
    let reply = direct(&mut scratch.serve(), r"echo > plain; echo > $(printf 'caf\351')");
    assert!(reply["changes"]["not_covered"].to_string().contains("caf"), "{reply}");
    undo(&scratch);
    assert!(!scratch.exists("plain"));
}

#[test]
fn a_command_whose_server_is_killed_can_be_undone() {
    let scratch = scratch();
    scratch.write("notes.md", "mine\n");
    let mut server = scratch.serve();
    server.begin_call(
        "shell_run",
        json!({"program": "sh", "args": ["-c", "rm notes.md; exec sleep 600"]}),
    );
    wait_until("the deletion", || !scratch.exists("notes.md"));
    server.kill();
    undo(&scratch);
    assert_eq!(scratch.read("notes.md"), "mine\n");
}

#[test]
fn an_edit_made_while_a_command_runs_is_not_the_commands() {
    let scratch = Scratch::with_config(&format!("{DIRECT}filesystem: {{default-action: allow}}"));
    scratch.write("edited.txt", "old\n");
    let mut server = scratch.serve();
    let script = "echo > ../up; until [ -e ../go ]; do sleep 0.02; done; echo > built.txt";
    let call = server.begin_call("shell_run", json!({"program": "sh", "args": ["-c", script]}));
    wait_until("the command", || scratch.exists("../up"));
    server.call("filesystem_write_file", json!({"path": "edited.txt", "content": "new\n"})).ok();
    scratch.write("../go", "");
    assert_eq!(
        server.reply(call)["changes"]["files"],
        json!([{"path": "built.txt", "op": "create"}])
    );
    undo(&scratch);
    assert_eq!((scratch.exists("built.txt"), &*scratch.read("edited.txt")), (false, "new\n"));
    undo(&scratch);
    assert_eq!(scratch.read("edited.txt"), "old\n");
}

#[test]
fn a_damaged_checkpoint_is_taken_again() {
    let scratch = scratch();
    scratch.write("notes.md", "mine\n");
    direct(&mut scratch.serve(), "true");
    let manifests = scratch.state.join("checkpoints/manifests");
    for name in tree(&manifests).keys() {
        scratch.write(manifests.join(name), "torn");
    }
    direct(&mut scratch.serve(), "rm notes.md");
    undo(&scratch);
    assert_eq!(scratch.read("notes.md"), "mine\n");
}

#[test]
fn a_rewind_takes_back_what_a_command_wrote_and_an_edit_changed_while_it_ran() {
    let scratch = Scratch::allowing_everything();
    scratch.write("rewritten", "old\n");
    let (before, mut server) = (scratch.tree(), scratch.serve());
    let script =
        "echo made | tee made rewritten; echo > ../up; until [ -e ../go ]; do sleep 0.02; done";
    let call = server.begin_call("shell_run", json!({"program": "sh", "args": ["-c", script]}));
    wait_until("the command", || scratch.exists("../up"));
    for path in ["made", "rewritten"] {
        server.call("filesystem_write_file", json!({"path": path, "content": "edited\n"})).ok();
    }
    scratch.write("../go", "");
    let ran = server.reply(call).outcome("SUCCEEDED");
    let own_change = ran["changes"]["change_id"].as_str().unwrap();
    scratch.admin(&["rewind", own_change, "--yes"]).exits(1).says("has changed since");
    scratch.admin(&["rewind", "--since", "1d", "--yes"]).ok();
    assert_eq!(scratch.tree(), before);
}

#[test]
fn what_a_command_writes_between_two_edits_of_a_file_is_its_own_change() {
    let scratch = Scratch::allowing_everything();
    scratch.write("a", "1\n2\n3\n4\n");
    let mut server = scratch.serve();
    let script = "wait_for() { until [ -e ../$1 ]; do sleep 0.02; done; }
        echo > ../up; wait_for first; echo made >> a; echo > ../written; wait_for second";
    let call = server.begin_call("shell_run", json!({"program": "sh", "args": ["-c", script]}));
    for (awaited, signal) in [("../up", "first"), ("../written", "second")] {
        wait_until("the command", || scratch.exists(awaited));
        let content = format!("{signal}\n{}", scratch.read("a"));
        server.call("filesystem_write_file", json!({"path": "a", "content": content})).ok();
        scratch.write(format!("../{signal}"), "");
    }
    server.reply(call).outcome("SUCCEEDED");
    for expected in ["second\nfirst\n", "first\n", ""] {
        undo(&scratch);
        assert_eq!(scratch.read("a"), format!("{expected}1\n2\n3\n4\n"));
    }
}

#[test]
fn what_is_saved_after_a_server_has_died_is_not_its_commands() {
    let scratch = scratch();
    scratch.write("notes.md", "mine\n");
    let mut server = scratch.serve();
    let script = json!({"program": "sh", "args": ["-c", "rm notes.md; exec sleep 600"]});
    server.begin_call("shell_run", script);
    wait_until("the deletion", || !scratch.exists("notes.md"));
    let records = scratch.state.join("checkpoints/runs");
    let record = records.join(tree(&records).into_keys().next().unwrap());
    let long_ago = std::time::SystemTime::now() - std::time::Duration::from_secs(600);
    let make_old = || std::fs::File::options().write(true).open(&record)?.set_modified(long_ago);
    make_old().unwrap();
    wait_until("a sign of life", || record.metadata().unwrap().modified().unwrap() > long_ago);
    server.kill();
    make_old().unwrap();
    scratch.write("later/draft.md", "mine\n");
    undo(&scratch);
    assert!(scratch.exists("notes.md") && scratch.exists("later/draft.md"));
}

#[test]
fn undo_leaves_the_only_copy_of_a_file_that_is_not_covered() {
    let scratch = Scratch::with_config(&format!("{DIRECT}retention: {{max-mib: 2}}"));
    let content = "row\n".repeat(400_000);
    scratch.write("app.db", &content);
    let reply = direct(&mut scratch.serve(), "mv app.db old.db; echo > new");
    assert!(reply["changes"]["not_covered"].to_string().contains("old.db"), "{reply}");
    undo(&scratch);
    assert!(scratch.read("old.db") == content && !scratch.exists("new"));
}
