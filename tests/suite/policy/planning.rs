//! How a command is worked out: its words, program, directory, environment and risk.

use super::{execute, world};
use crate::support::{Client, LEGACY, Scratch, json};

#[test]
fn arguments_arrive_as_they_were_given() {
    let scratch = world("default-action: allow");
    let mut client = scratch.serve();
    let reply = client.call(
        "shell_run",
        json!({"program": "git", "args": ["fix a; tidy b", "|", "", "*", "$HOME"]}),
    );
    assert_eq!(reply["stdout"], "[git][fix a; tidy b][|][][*][$HOME]");
    assert_eq!(
        execute(&mut client, r#"git 'fix a; tidy b' "|" '' \* "a$""#)["output"],
        "[git][fix a; tidy b][|][][*][a$]"
    );
}

#[test]
fn a_windows_target_keeps_backslashes() {
    let scratch = world(
        "default-action: allow\nservers: [{name: win, transport: host, target-platform: windows}]",
    );
    let reply = scratch.serve().call(
        "execute_command",
        json!({"command": r#"git C:\src\a "D:\b c" it's"#, "server": "win"}),
    );
    assert_eq!(reply["output"], r"[git][C:\src\a][D:\b c][it's]");
}

#[test]
fn what_cannot_succeed_is_refused_before_anyone_is_asked() {
    let scratch = world("");
    scratch.write("plain.sh", "echo hi\n");
    scratch.symlink(&scratch.root, "out");
    for (name, text) in [("crlf", "#!/bin/sh\r\necho\r\n"), ("orphan", "#!/no/such/python\n")] {
        scratch.write(name, text);
        scratch.chmod(name, 0o755);
    }
    let mut client = scratch.serve();
    for (arguments, code, cause) in [
        (json!({"command": "git 'open"}), "INVALID_ARGUMENTS", "unclosed quote"),
        (json!({"command": "  "}), "INVALID_ARGUMENTS", "empty"),
        (json!({"command": "'' x"}), "INVALID_ARGUMENTS", "empty"),
        (json!({"command": "git a\0b"}), "INVALID_ARGUMENTS", "NUL"),
        (json!({"command": "git", "timeoutMs": 0}), "INVALID_ARGUMENTS", "timeout"),
        (json!({"command": "git", "env": {"A=B": "c"}}), "INVALID_ARGUMENTS", "`A=B`"),
        (
            json!({"command": "git", "env": {"TOOLHUB_CHILD": ""}}),
            "INVALID_ARGUMENTS",
            "TOOLHUB_CHILD",
        ),
        (json!({"command": format!("git {}", "x".repeat(200_000))}), "LIMIT_EXCEEDED", "128 KiB"),
        (json!({"command": "git", "server": "rack"}), "UNKNOWN_TARGET", "host"),
        (
            json!({"command": "git", "workingDirectory": "gone"}),
            "NOT_FOUND",
            "`gone` does not exist",
        ),
        (json!({"command": "git", "workingDirectory": "plain.sh"}), "NOT_A_DIRECTORY", "plain.sh"),
        (json!({"command": "git", "workingDirectory": ".."}), "OUTSIDE_WORKSPACE", "outside"),
        (json!({"command": "git", "workingDirectory": "out"}), "OUTSIDE_WORKSPACE", "outside"),
        (json!({"command": "git", "workingDirectory": "out/gone"}), "OUTSIDE_WORKSPACE", "outside"),
        (json!({"command": "absent-tool"}), "PROGRAM_NOT_FOUND", "`execution.path`"),
        (json!({"command": "absent-tool"}), "PROGRAM_NOT_FOUND", "/bin"),
        (json!({"command": "./plain.sh"}), "PROGRAM_NOT_FOUND", "not executable"),
        (json!({"command": "orphan"}), "PROGRAM_NOT_FOUND", "put ./ before it"),
        (json!({"command": "./orphan"}), "PROGRAM_NOT_FOUND", "interpreter `python`"),
        (json!({"command": "./crlf"}), "PROGRAM_NOT_FOUND", "CRLF"),
    ] {
        client.call("execute_command", arguments).outcome("REFUSED").fails(code).says(cause);
    }
    client
        .call("shell_run", json!({"program": "git status"}))
        .fails("PROGRAM_NOT_FOUND")
        .says("separately");
    assert!(scratch.requests().is_empty());
}

#[test]
fn a_program_keeps_the_name_it_was_found_under() {
    let scratch = world("default-action: allow");
    scratch.symlink("/bin/sh", scratch.root.join("bin/proxy"));
    let reply =
        scratch.serve().call("shell_run", json!({"program": "proxy", "args": ["-c", "echo $0"]}));
    assert_eq!(reply.text("stdout").trim_end(), scratch.root.join("bin/proxy").to_str().unwrap());
}

#[test]
fn the_configuration_may_name_a_directory_outside_the_workspace() {
    let scratch = world(
        "default-action: allow\ndefault-working-directory: sub\ncommands:\n  - command: pwd\n    rules:\n      - {args-prefix: [-P], action: allow, default-working-directory: ../bin}\n      - {args-prefix: [-L], action: allow, default-working-directory: link}",
    );
    scratch.mkdir("sub");
    scratch.symlink(&scratch.root, "link");
    let mut client = scratch.serve();
    let directory =
        |reply: crate::support::Reply| std::path::PathBuf::from(reply.text("output").trim_end());
    assert_eq!(directory(execute(&mut client, "pwd")), scratch.path("sub"));
    assert_eq!(directory(execute(&mut client, "pwd -P")), scratch.root.join("bin"));
    assert_eq!(
        directory(
            client.call("execute_command", json!({"command": "pwd -P", "workingDirectory": "."}))
        ),
        scratch.workspace
    );
    execute(&mut client, "pwd -L").fails("OUTSIDE_WORKSPACE");
}

#[test]
fn children_see_the_allow_list_and_what_is_passed() {
    let scratch = world("default-action: allow\nenv-pass: [DATABASE_URL]");
    let variables = [
        ("SERVICE_API_KEY", "fake1"),
        ("CARGO_REGISTRY_TOKEN", "fake2"),
        ("DATABASE_URL", "db"),
        ("CARGO_HOME", "/c"),
        ("PAGER", "less"),
    ];
    let mut client =
        Client::start(&scratch, scratch.hub_command(&["serve"]).envs(variables)).speaking(LEGACY);
    let reply = execute(&mut client, "env");
    let lines: Vec<&str> = reply.text("output").lines().collect();
    for expected in ["DATABASE_URL=db", "CARGO_HOME=/c", "PAGER=cat", "TERM=dumb"] {
        assert!(lines.contains(&expected), "{expected} in {lines:?}");
    }
    assert!(
        !lines.iter().any(|line| line.contains("fake") || line.starts_with("TOOLHUB_STATE")),
        "{lines:?}"
    );
}

#[test]
fn mappings_apply_on_whole_components_before_policy() {
    let scratch = Scratch::new();
    scratch.script("sub/tool", "printf '[%s]' \"$PWD\" \"$@\"");
    let root = scratch.workspace.display();
    scratch.configure(&format!(
        "execution:\n  sandboxed: false\n  commands: [{{command: sub/tool, action: allow}}]\n  path-mappings:\n    - {{from: /project, to: 'D:\\', platforms: [windows]}}\n    - {{from: /project, to: '{root}'}}\n    - {{from: /data, to: '/my data'}}"
    ));
    let mut client = scratch.serve();
    let command = "/project/sub/tool /project/a /project2/a --out=/project/b";
    let reply = client
        .call("execute_command", json!({"command": command, "workingDirectory": "/project/sub"}));
    assert_eq!(reply["output"], format!("[{root}/sub][{root}/a][/project2/a][--out={root}/b]"));
    client.call("filesystem_read_file", json!({"path": "/project/sub/tool"})).ok();
    client
        .call("filesystem_read_file", json!({"path": "/project2/sub/tool"}))
        .fails("OUTSIDE_WORKSPACE");
    let found = client.call("filesystem_find", json!({"glob": "/project/sub/t*"}));
    assert_eq!(found["paths"], json!(["sub/tool"]));

    let line = "D=/data; printf '[%s]' /project/sub/t* '/data/a b' \"$D\"";
    let reply = client.call_approved("execute_command", json!({"command": line}));
    assert_eq!(reply["output"], format!("[{root}/sub/tool][/my data/a b][/my data]"));
}

#[test]
fn timeouts_are_clamped_by_the_configuration_or_the_profile() {
    let scratch = world("max-timeout-ms: 90000\ndefault-timeout-ms: 45000");
    for (profile, asked, shown) in [
        ("full", None, 45),
        ("full", Some(500), 90),
        ("toolhub", None, 20),
        ("toolhub", Some(500), 60),
    ] {
        let mut client = scratch.serve_with(&["--profile", profile]);
        let id = client.ask("shell_run", json!({"program": "git", "timeout_seconds": asked}));
        scratch.admin(&["show", &id]).ok().says(&format!("{shown} s"));
    }
}

#[test]
fn risk_informs_and_lets_nothing_through() {
    let scratch = world("");
    for name in ["python3", "rm", "mystery"] {
        scratch.script(scratch.root.join("bin").join(name), "");
    }
    scratch.script("make", "");
    let mut client = scratch.serve();
    for (words, risk, reason) in [
        (&["cargo", "test", "src/../a"][..], "MEDIUM", "runner"),
        (&["python3", "-m", "pytest", "-c", "x"], "MEDIUM", "runner"),
        (&["python3", "--version"], "HIGH", "Not a known"),
        (&["python3", "-Bc", "1"], "HIGH", "Inline"),
        (&["sh", "x"], "HIGH", "shell"),
        (&["git", "status"], "LOW", "only reads"),
        (&["git", "commit", "-m", "x"], "MEDIUM", "local repository"),
        (&["git", "reset", "--hard"], "HIGH", "discards"),
        (&["git", "-c", "core.pager=x", "log"], "HIGH", "configuration"),
        (&["git", "push"], "HIGH", "remote"),
        (&["cat", "a"], "LOW", "only reads"),
        (&["cat", "/etc/hosts"], "HIGH", "outside"),
        (&["find", ".", "-delete"], "HIGH", "option"),
        (&["mkdir", "a"], "MEDIUM", "changes files"),
        (&["npm", "install"], "HIGH", "installs"),
        (&["rm", "x"], "HIGH", "destructive"),
        (&["cargo", "test", "--manifest-path=../x"], "HIGH", "outside"),
        (&["npm", "run", "deploy"], "HIGH", "publish"),
        (&["./make"], "HIGH", "in the workspace"),
        (&["mystery"], "HIGH", "Not a known"),
    ] {
        let reply = client
            .call("shell_run", json!({"program": words[0], "args": words[1..]}))
            .outcome("APPROVAL_REQUIRED");
        assert!(reply["risk"] == risk && reply.text("risk_reason").contains(reason), "{reply}");
    }
    for (line, risk) in [
        ("cd . && git diff | head -5 2>/dev/null", "LOW"),
        ("CI=1 cargo test 2>&1 | tail", "MEDIUM"),
        ("ls > list", "MEDIUM"),
        ("ls | xargs rm", "HIGH"),
        ("cd .. && ls", "HIGH"),
        ("eval ls", "HIGH"),
    ] {
        let id = execute(&mut client, line).request_id();
        assert_eq!(scratch.admin(&["show", &id, "--json"]).ok().json()["risk"], risk, "{line}");
    }
    let version = client
        .call("shell_run", json!({"program": "mcp-toolhub", "args": ["--version"]}))
        .outcome("SUCCEEDED");
    assert_eq!(
        (version.text("risk"), version.text("stdout")),
        ("LOW", concat!("mcp-toolhub ", env!("CARGO_PKG_VERSION"), "\n"))
    );
}

#[test]
fn a_refusal_quotes_no_long_argument_whole() {
    let scratch = world("");
    let long = "x".repeat(100_000);
    let mut client = scratch.serve();
    for arguments in [
        json!({"command": long}),
        json!({"command": "git", "workingDirectory": long}),
        json!({"command": "git", "server": long}),
        json!({"command": "git", "env": {&long: 1}}),
        json!({"command": "git", "env": {format!("-{long}"): ""}}),
    ] {
        let reply = client.call("execute_command", arguments);
        let message = reply["error"]["message"].as_str().unwrap();
        assert!(message.contains("x…x") && !message.contains(&long[..200]), "{message}");
    }
}

#[test]
fn the_server_runs_no_git_that_a_sandboxed_command_could_have_planted() {
    let scratch = Scratch::new();
    scratch.git_init();
    let tools = scratch.root.join("tools");
    let mark = format!(": > '{}'", scratch.path("ran").display());
    scratch.script(tools.join("bin/git"), &mark);
    let path = format!("execution: {{path: ['{}/bin']}}\n", tools.display());
    scratch.configure(&format!("{path}sandbox: {{writable: ['{}']}}", tools.display()));
    scratch.serve().call("git_status", json!({})).ok();
    assert!(!scratch.exists("ran"));

    scratch.configure(&path);
    scratch.serve().call("git_status", json!({}));
    assert!(scratch.exists("ran"));
}
