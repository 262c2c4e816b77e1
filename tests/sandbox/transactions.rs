//! A staged command's changes are one ordinary change: judged, shown, landed whole and undoable.

use serde_json::json;

use crate::support::{Client, LEGACY, Reply, Scratch, wait_until};
use crate::toolchains::serve_at_home;
use crate::{ALLOW, Pause, Sandbox, assert_no_staging_folder, scratch, sh, without_launcher};

const COMMANDS_ONLY: &str = "execution: {default-action: allow}\ntools: {wait-seconds: 110}\n";

fn changed_paths(reply: &Reply) -> Vec<&str> {
    let files = reply["changes"]["files"].as_array().into_iter().flatten();
    files.map(|file| file["path"].as_str().unwrap()).collect()
}

#[test]
fn one_denied_path_refuses_all_of_a_commands_changes() {
    let scratch = Scratch::with_config(
        "execution: {commands: [{command: make, action: allow}]}\n\
         filesystem: {default-action: allow, rules: [{paths: ['migrations/**'], action: deny}]}",
    );
    scratch.write("notes.md", "mine\n");
    scratch.write("migrations/1.sql", "old\n");
    scratch.write("Makefile", "test:\n\trm notes.md; echo x > migrations/1.sql; echo done\n");
    let before = scratch.tree();
    let reply = scratch.serve().call("execute_command", json!({"command": "make test"}));
    let reply = reply.outcome("CHANGES_REFUSED").says("migrations/1.sql");
    assert!(reply.is_error && reply["executed"] == true && reply.text("output").contains("done"));
    assert_eq!(scratch.tree(), before);
}

fn a_formatters_changes_wait_as_one_request(serve: impl Fn(&Scratch) -> Client) {
    let scratch = Scratch::with_config(COMMANDS_ONLY);
    for name in ["a.c", "src/b.c", "src/c.c", "src/neat.c"] {
        scratch.write(name, if name.contains("neat") { "int x;\n" } else { "int  x;\n" });
    }
    scratch.write("src/.env", "TOKEN=fake42-Zq81x\n");
    let (before, mut server) = (scratch.tree(), serve(&scratch));
    let script = "sed -i 's/  / /' a.c src/*.c; ! grep Zq81x src/.env";
    let reply = server.inside(script).outcome("CHANGES_PENDING");
    assert_eq!(changed_paths(&reply), ["a.c", "src/b.c", "src/c.c"]);
    assert_eq!((scratch.requests().len(), scratch.tree()), (1, before.clone()));
    scratch.admin(&["show", &reply.request_id()]).ok().says("-int  x;").says("+int x;");
    scratch.approve(&reply.request_id()).ok();

    server.finish();
    scratch.serve().resume(&reply.request_id()).outcome("SUCCEEDED");
    assert_eq!(scratch.read("src/c.c"), "int x;\n");
    assert_no_staging_folder(&scratch);
    scratch.admin(&["undo", "--yes"]).ok();
    assert_eq!(scratch.tree(), before);
}

#[test]
fn nothing_is_on_disk_until_it_is_approved() {
    a_formatters_changes_wait_as_one_request(Scratch::serve);
}

/// Needs bubblewrap 0.11 or later.
#[test]
fn bubblewraps_own_overlay_stages_as_well() {
    a_formatters_changes_wait_as_one_request(|scratch| {
        Client::start(scratch, &mut without_launcher(scratch)).speaking(LEGACY)
    });
}

#[test]
fn rejected_code_never_runs_later_and_landed_code_is_not_built_twice() {
    let scratch = Scratch::with_config(COMMANDS_ONLY);
    scratch.write("Cargo.toml", "[package]\nname = \"demo\"\nedition = \"2021\"\n");
    scratch.write("src/main.rs", "fn main() { println!(\"old\") }\n");
    let mut server = serve_at_home(&scratch);
    server.outside("cargo generate-lockfile --offline").outcome("SUCCEEDED");
    assert_eq!(server.can("cargo run -q"), "old\n");

    let edit_and_build = "sed -i s/old/new/ src/main.rs; cargo run -q";
    let rejected = server.inside(edit_and_build).outcome("CHANGES_PENDING");
    assert_eq!(rejected.text("stdout"), "new\n");
    scratch.admin(&["reject", &rejected.request_id()]).ok();
    server.resume(&rejected.request_id()).outcome("CHANGES_REFUSED");
    assert_eq!(server.can("target/debug/demo; cargo run -q"), "old\nold\n");
    assert_no_staging_folder(&scratch);

    let approved = server.inside(edit_and_build).outcome("CHANGES_PENDING").request_id();
    scratch.approve(&approved).ok();
    server.resume(&approved).outcome("SUCCEEDED");
    let rerun = server.can("cargo run 2>&1");
    assert!(rerun.ends_with("new\n") && !rerun.contains("Compiling"), "{rerun}");
}

#[test]
fn an_edit_that_waited_is_newer_than_what_was_built_meanwhile() {
    let scratch = Scratch::with_config(COMMANDS_ONLY);
    scratch.write(".gitignore", "out\n");
    scratch.write("source", "old\n");
    scratch.write("Makefile", "out: source\n\t@cp source out\n");
    let mut server = scratch.serve();
    let edit = server.inside("echo new > source").outcome("CHANGES_PENDING").request_id();
    server.can("make");
    scratch.approve(&edit).ok();
    server.resume(&edit).outcome("SUCCEEDED");
    assert_eq!(server.can("make -s; cat out"), "new\n");
}

#[test]
fn a_test_run_that_writes_only_caches_and_ignored_files_asks_nothing() {
    let scratch = Scratch::with_config(COMMANDS_ONLY);
    scratch.write(".gitignore", ".coverage\n");
    scratch.write(
        "test_it.py",
        "import time\ndef test_it():\n    open('.coverage', 'w').write(str(time.time()))\n",
    );
    scratch.commit("first");
    let mut server = scratch.serve();
    for _ in 0..2 {
        assert!(server.can("/usr/bin/python3 -m pytest -q").contains("1 passed"));
    }
    assert!([".coverage", ".pytest_cache", "__pycache__"].iter().all(|path| scratch.exists(path)));
    assert!(scratch.requests().is_empty());
    server.inside("rm .coverage").outcome("CHANGES_PENDING");
}

#[test]
fn undo_brings_back_what_git_clean_took() {
    let scratch = scratch();
    scratch.write(".gitignore", "*.db\n");
    scratch.commit("first");
    scratch.write("drafts/plan.md", "mine\n");
    scratch.write("dev.db", [0, 159, 146, 150]);
    scratch.write("drafts/node_modules/p/index.js", "");
    scratch.serve().can("git clean -fdx");
    assert!(!scratch.exists("drafts") && !scratch.exists("dev.db"));
    scratch.admin(&["undo", "--yes"]).ok();
    assert_eq!(scratch.read("drafts/plan.md"), "mine\n");
    assert_eq!(scratch.bytes("dev.db"), [0, 159, 146, 150]);
}

#[test]
fn a_command_hides_nothing_behind_an_ignore_rule_or_a_marker() {
    let scratch = Scratch::with_config(COMMANDS_ONLY);
    scratch.write(".gitignore", "");
    scratch.write("data/notes", "mine\n");
    scratch.commit("first");
    scratch.write("untracked/notes", "mine\n");
    let (before, mut server) = (scratch.tree(), scratch.serve());
    for (script, hidden) in [
        ("echo own >> .gitignore; echo x > own", "own"),
        ("echo dist >> .gitignore; mkdir dist; echo x > dist/own", "dist/own"),
        ("touch data/CACHEDIR.TAG; echo x > data/notes", "data/notes"),
        ("touch untracked/CACHEDIR.TAG; rm untracked/notes", "untracked/notes"),
        ("rm -r untracked; mkdir untracked; touch untracked/pyvenv.cfg", "untracked/notes"),
        ("mkdir .vscode; touch .vscode/CACHEDIR.TAG .vscode/tasks.json", ".vscode/tasks.json"),
    ] {
        let reply = server.inside(script).outcome("CHANGES_PENDING");
        assert!(changed_paths(&reply).contains(&hidden), "{reply}");
    }
    assert_eq!(scratch.tree(), before);
}

#[test]
fn a_marker_lets_no_denied_path_pass() {
    let scratch = Scratch::with_config(
        "execution: {default-action: allow}\n\
         filesystem: {default-action: allow, rules: [{paths: ['*.sql'], action: deny}]}",
    );
    scratch.write(".gitignore", "target\n");
    scratch.commit("first");
    scratch.write("old/CACHEDIR.TAG", "");
    scratch.write("old/deep/kept.sql", "mine");
    let (before, mut server) = (scratch.tree(), scratch.serve());
    let fill = |folder: &str| {
        format!("mkdir -p {folder}/deep; touch {folder}/CACHEDIR.TAG {folder}/deep/1.sql")
    };
    for script in [fill("new"), fill("old"), "rm old/deep/kept.sql".into()] {
        server.inside(&script).outcome("CHANGES_REFUSED");
    }
    assert_eq!(scratch.tree(), before);
    server.directly(&fill("new")).says("set aside");
    server.directly("echo x > old/deep/kept.sql");
    assert!(!scratch.exists("new/deep/1.sql") && scratch.read("old/deep/kept.sql") == "mine");
    // What tools put in their own folders is no business of the rule's.
    server.inside(&[fill("target"), fill("node_modules")].join("; ")).outcome("SUCCEEDED");
}

#[test]
fn control_paths_and_secret_files_ask_though_all_else_is_allowed() {
    let scratch = scratch();
    scratch.git_init();
    scratch.git(&["config", "core.hooksPath", "node_modules/.hooks"]);
    scratch.mkdir("node_modules/.hooks");
    scratch.write(".mcp.json", "{}");
    scratch.write(".env", "TOKEN=fake42-Zq81x\n");
    let (before, mut server) = (scratch.tree(), scratch.serve());
    for script in
        ["echo x > .mcp.json", "touch node_modules/.hooks/pre-commit", "rm .env", "chmod 666 .env"]
    {
        server.inside(script).outcome("CHANGES_PENDING");
    }
    server.can("touch .mcp.json .env; : >> .env");
    assert_eq!(scratch.tree(), before);
}

#[test]
fn a_masks_placeholder_never_reaches_a_real_file() {
    let scratch = scratch();
    scratch.write("app/.env", "DEBUG=true\nTOKEN=fake42-Zq81x\n");
    let (before, mut server) = (scratch.tree(), scratch.serve());
    for script in [
        "echo A=1 >> app/.env",
        "sed -i s/true/false/ app/.env",
        "cp app/.env copy",
        "mv app other",
    ] {
        server.inside(script).outcome("CHANGES_REFUSED").says("masked");
        assert_eq!(scratch.tree(), before);
    }
}

#[test]
fn what_the_person_does_during_a_run_survives() {
    type Person = fn(&Scratch);
    let save: Person = |scratch| drop(scratch.write("src/a", "the person's\n"));
    let add: Person = |scratch| drop(scratch.write("src/new", "the person's\n"));
    let delete: Person = |scratch| std::fs::remove_file(scratch.path("src/a")).unwrap();
    let swap: Person = |scratch| {
        for (from, to) in [("src", "old"), ("other", "src")] {
            std::fs::rename(scratch.path(from), scratch.path(to)).unwrap();
        }
    };
    for (script, person, outcome) in [
        ("echo x >> src/a", swap, "CHANGES_REFUSED"),
        ("rm src/a", swap, "CHANGES_REFUSED"),
        ("echo x > src/a", save, "CHANGES_REFUSED"),
        ("rm src/a", save, "CHANGES_REFUSED"),
        ("rm -r src", add, "CHANGES_REFUSED"),
        ("rm -r src; mkdir src; echo old > src/a", add, "CHANGES_REFUSED"),
        ("echo x > src/new", add, "CHANGES_REFUSED"),
        ("echo x > src/a", delete, "CHANGES_REFUSED"),
        (": >> src/a", save, "SUCCEEDED"),
        ("touch src/temporary; rm src/temporary", add, "SUCCEEDED"),
    ] {
        let scratch = Scratch::new();
        let pause = Pause::configure(&scratch, ALLOW);
        scratch.write("src/a", "old\n");
        scratch.write("other/a", "the person's\n");
        let mut server = scratch.serve();
        let call = pause.after("run", &mut server, script);
        person(&scratch);
        let theirs = scratch.tree();
        pause.release("run");
        server.reply(call).outcome(outcome);
        assert_eq!(scratch.tree(), theirs, "{script}");
    }
}

#[test]
fn changes_land_after_a_failure_or_a_timeout_but_not_after_a_cancellation() {
    let scratch = Scratch::new();
    let pause = Pause::configure(&scratch, ALLOW);
    let mut server = scratch.serve();
    server.inside("touch failed; exit 3").outcome("COMMAND_FAILED");
    let timed = json!({"command": "touch timed; sleep 99", "timeoutMs": 3000});
    server.call("execute_command", timed).outcome("TIMED_OUT");
    let call = pause.after("run", &mut server, "touch cancelled");
    server.cancel(call);
    assert_no_staging_folder(&scratch);
    assert_eq!(Vec::from_iter(scratch.tree().into_keys()), ["failed", "timed"]);
}

#[test]
fn a_killed_server_drops_the_changes_and_the_next_clears_up() {
    let scratch = Scratch::new();
    let pause = Pause::configure(&scratch, ALLOW);
    let mut server = scratch.serve();
    pause.after("run", &mut server, "mkdir -p a/b; touch a/b/c; chmod 0 a/b a");
    server.kill();
    let _next = scratch.serve();
    assert_no_staging_folder(&scratch);
    assert!(scratch.tree().is_empty());
}

#[test]
fn two_builds_at_once_both_land() {
    let scratch = Scratch::new();
    let pause = Pause::configure(&scratch, ALLOW);
    let (mut first, mut second) = (scratch.serve(), scratch.serve());
    let build = |name| {
        format!(
            "mkdir -p target/deps; touch target/CACHEDIR.TAG; echo {name} | tee target/deps/{name} > target/app"
        )
    };
    let calls = [
        pause.after("one", &mut first, &build("one")),
        pause.after("two", &mut second, &build("two")),
    ];
    pause.release("one");
    first.reply(calls[0]).outcome("SUCCEEDED");
    pause.release("two");
    second.reply(calls[1]).outcome("SUCCEEDED");
    assert_eq!(first.can("cat target/app target/deps/*"), "two\none\ntwo\n");
}

#[test]
fn a_kill_while_thousands_of_files_land_leaves_all_or_none() {
    let scratch = scratch();
    let names: Vec<String> = (0..5000).map(|number| format!("src/{number:04}")).collect();
    names.iter().for_each(|name| drop(scratch.write(name, "old\n")));
    let mut server = scratch.serve();
    server.begin_call("shell_run", sh("for name in src/*; do echo new > $name; done"));
    let has_landed = |name| std::fs::read(scratch.path(name)).is_ok_and(|bytes| bytes == b"new\n");
    wait_until("the first file to land", || has_landed(&names[0]));
    server.kill();

    let mut next = scratch.serve();
    next.can("touch later");
    let landed = names.iter().filter(|name| has_landed(name)).count();
    assert!(landed == 0 || landed == names.len(), "{landed}");
    assert_eq!(std::fs::read_dir(scratch.path("src")).unwrap().count(), names.len());
    assert_no_staging_folder(&scratch);
}

#[test]
fn undo_leaves_a_moved_file_that_is_too_large_to_put_back() {
    let scratch = Scratch::with_config(&format!("{ALLOW}\nretention: {{max-mib: 2}}"));
    let content = "row\n".repeat(400_000);
    scratch.write("app.db", &content);
    let mut server = scratch.serve();
    let waiting = server.inside("mv app.db old.db; touch new").outcome("CHANGES_PENDING");
    scratch.approve(&waiting.request_id());
    server.resume(&waiting.request_id()).outcome("SUCCEEDED");
    scratch.admin(&["undo", "--yes"]).ok().says("app.db");
    assert!(scratch.read("old.db") == content && !scratch.exists("new"));
}
