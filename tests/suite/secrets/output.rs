//! The routes by which a command's output, or a copy of a value, could reach the agent.

use serde_json::json;

use super::{MARKER, SECRET, all_pages, sh, workspace};
use crate::support::secrets::assert_a_new_secret_is_masked_while_its_command_runs;
use crate::support::{Client, LEGACY, Scratch, tree, wait_until};

#[test]
fn an_approved_grep_is_masked_and_says_so() {
    let scratch = Scratch::new();
    scratch.write("app/.env.local", format!("TOKEN={SECRET}\n"));
    let grep = json!({"program": "grep", "args": ["-r", "--color=always", "TOKEN=fake", "."]});
    let reply = scratch.serve().call_approved("shell_run", grep).says("1 secret value is masked");
    assert_eq!(reply["stdout"], format!("./app/.env.local:TOKEN={MARKER}\n"));
    assert_eq!(reply["masked"], 1);
    assert!(scratch.admin(&["logs", reply.text("execution_id")]).ok().stdout.contains("Zq81x"));
}

#[test]
fn a_passed_variable_is_masked_by_a_server_that_does_not_have_it() {
    let scratch = Scratch::with_config(
        "execution: {default-action: allow, sandboxed: false, env-pass: [API_KEY, UNUSED, MODE]}",
    );
    let mut serve = scratch.hub_command(&["serve"]);
    serve.env("API_KEY", SECRET).env("UNUSED", "fake-never-printed-7").env("MODE", "development");
    let mut server = Client::start(&scratch, &mut serve).speaking(LEGACY);
    let reply =
        server.call("shell_run", json!({"program": "printenv", "args": ["API_KEY", "MODE"]}));
    let shown = format!("{MARKER}\ndevelopment\n");
    assert_eq!(reply["stdout"], shown);

    let page = scratch.serve().call("shell_output", json!({"execution_id": reply["execution_id"]}));
    assert_eq!((page.text("output"), &page["masked"]), (&*shown, &json!(1)));
    for name in tree(&scratch.state).keys().filter(|name| scratch.state.join(name).is_file()) {
        let stored = scratch.bytes(scratch.state.join(name));
        assert!(!String::from_utf8_lossy(&stored).contains("never-printed"), "{name}");
    }
}

#[test]
fn a_pattern_cannot_tell_a_right_guess_from_a_wrong_one() {
    let scratch = workspace();
    let mut server = scratch.serve();
    let id = server.call("shell_run", sh("cat .env.local"))["execution_id"].clone();
    for pattern in
        ["GUESS", "TOKEN=GUESS", "masked|GUESS", r"=\[|GUESS", "TOKEN=[^G]", "TOKEN|GUESS"]
    {
        let [right, wrong] = [("fake-Z", "f"), ("fake-Y", "g")].map(|(guess, letter)| {
            let pattern = pattern.replace("GUESS", guess).replace('G', letter);
            server.call("shell_output", json!({"execution_id": id, "pattern": pattern})).ok().fields
        });
        assert_eq!(right, wrong, "{pattern}");
    }
    let found = server.call("shell_output", json!({"execution_id": id, "pattern": "masked"}));
    assert_eq!(found["output"], format!("2:TOKEN={MARKER}\n"));
}

#[test]
fn half_of_a_secret_waits_for_the_rest_on_every_route() {
    let scratch = workspace();
    scratch.write(
        "halves",
        "printf 'is fake-Z'; echo other >&2; until [ -e go ]; do sleep 0.02; done; echo q81x",
    );
    let mut server = scratch.serve();
    server.request("logging/setLevel", json!({"level": "debug"}));
    let call = server.begin_call("shell_run", json!({"program": "sh", "args": ["halves"]}));
    let mut live = String::new();
    wait_until("the live output", || {
        live += &server.receive().to_string();
        live.contains("other")
    });
    let id = scratch.admin(&["runs", "--json"]).ok().json()[0]["execution_id"].clone();
    let so_far = scratch.serve().call("shell_output", json!({"execution_id": id}));
    assert_eq!(so_far["output"], "is other\n");

    scratch.write("go", "");
    assert_eq!(server.reply(call)["stdout"], format!("is {MARKER}\n"));
    live += &json!(server.notifications()).to_string();
    assert!(live.contains(MARKER) && !live.contains("fake") && !live.contains("81x"), "{live}");
    assert_eq!(all_pages(&mut server, id.as_str().unwrap()), format!("is other\n{MARKER}\n"));
}

#[test]
fn what_only_began_like_a_secret_arrives_at_the_end() {
    let reply = workspace().serve().call("shell_run", sh("printf fake-Z; printf gh >&2"));
    assert_eq!((reply.text("stdout"), reply.text("stderr")), ("fake-Z", "gh"));
    assert!(reply["masked"].is_null());
}

#[test]
fn a_secret_that_the_run_makes_or_removes_is_masked() {
    let scratch = workspace();
    scratch.write(
        "rotate",
        "cat .env.local; rm .env.local; mkdir a; echo KEY=fake-Nw$$x7 | tee a/.env",
    );
    let reply = scratch.serve().call("shell_run", json!({"program": "sh", "args": ["rotate"]}));
    let shown = format!("NODE_ENV=production\nTOKEN={MARKER}\nKEY={MARKER}\n");
    assert_eq!(reply["stdout"], shown);
    std::fs::remove_file(scratch.path("a/.env")).unwrap();
    assert_eq!(all_pages(&mut scratch.serve(), reply.text("execution_id")), shown);
}

#[test]
fn a_changed_secret_is_noticed_and_an_exception_lifts_the_mask() {
    let scratch = workspace();
    let mut server = scratch.serve();
    for value in ["fake-Aa11x", "fake-Bb22x"] {
        scratch.write(".env.local", format!("TOKEN={value}\n"));
        assert_eq!(
            server.call("shell_run", sh("cat .env.local"))["stdout"],
            format!("TOKEN={MARKER}\n")
        );
    }
    scratch.configure(
        "execution: {default-action: allow, sandboxed: false}\nfilesystem: {secrets: {except: [.env.local]}}",
    );
    wait_until("the reload", || {
        server.call("shell_run", sh("cat .env.local"))["stdout"] == "TOKEN=fake-Bb22x\n"
    });
}

#[test]
fn no_cut_of_a_flood_leaves_part_of_a_secret() {
    let scratch = workspace();
    scratch.write("flood", format!("{SECRET} ").repeat(100_000));
    let mut server = scratch.serve();
    for max_chars in [101, 102, 1000, 0] {
        let reply =
            server.call("execute_command", json!({"command": "cat flood", "maxChars": max_chars}));
        let output = reply.text("output");
        assert!(
            !output.contains("1x") && !output.contains(" fa") && reply["masked"].as_u64() > Some(0)
        );
    }
}

#[test]
fn a_private_key_is_masked_on_every_page() {
    let scratch = Scratch::allowing_everything();
    let body = format!("{}\n", "Ab3+".repeat(16)).repeat(25);
    scratch.write("body", body);
    let print =
        sh("echo '-----BEGIN PRIVATE KEY-----'; cat body; echo '-----END PRIVATE KEY-----'");
    let mut server = scratch.serve();
    let reply = server.call("shell_run", print);
    assert!(!reply.text("stdout").contains("Ab3") && reply["masked"] == 1, "{reply}");
    let middle = json!({"execution_id": reply["execution_id"], "start_line": 12, "max_lines": 1});
    assert_eq!(server.call("shell_output", middle)["output"], format!("{MARKER}\n"));
}

#[test]
fn a_credential_copied_to_another_file_is_masked_there() {
    let scratch = workspace();
    scratch.write(".gitignore", ".env.local\n");
    scratch.write("notes.txt", "old\n");
    scratch.commit("First");
    scratch.write("notes.txt", format!("copied {SECRET} for production\n"));
    let mut server = scratch.serve();
    for (tool, arguments) in [
        ("filesystem_read_file", json!({"path": "notes.txt"})),
        ("filesystem_search", json!({"pattern": "copied"})),
        ("git_diff", json!({})),
    ] {
        let reply = server.call(tool, arguments).ok();
        assert!(reply.to_string().contains(&format!("copied {MARKER} for production")), "{reply}");
        assert_eq!(reply["masked"], 1);
    }
}

#[test]
fn a_secret_that_a_direct_command_makes_is_masked_while_it_runs() {
    assert_a_new_secret_is_masked_while_its_command_runs("sandboxed: false");
}
