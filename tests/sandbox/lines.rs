//! The lines that agents type run unasked in the sandbox, and start only what the rules cover.

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::json;

use crate::support::{Client, LEGACY, Reply, Scratch, seeded};

fn execute(server: &mut Client, line: &str) -> Reply {
    server.call("execute_command", json!({"command": line}))
}

#[track_caller]
fn unasked(server: &mut Client, line: &str) -> String {
    let reply = execute(server, line);
    assert!(reply["outcome"] == "SUCCEEDED" && reply["sandboxed"] == true, "{line}: {reply}");
    reply.text("output").to_owned()
}

#[test]
fn each_part_is_judged_by_its_own_rule() {
    let scratch = Scratch::with_config(
        "filesystem: {rules: [{paths: ['prod/**'], action: deny}]}
execution:
  commands:
    - {command: git, action: allow}
    - {command: grep, action: allow}
    - {command: head, action: allow}
    - {command: make, action: confirm, sandboxed: true}
    - {command: rm, action: deny}",
    );
    scratch.write("sub/a", "rm\n");
    scratch.write("prod/a", "kept\n");
    scratch.write("Makefile", "all:\n\t@echo made\n");
    scratch.commit("first");
    let mut server = scratch.serve();
    for line in
        ["git status 2>&1", "cd sub && git status", "CI=1 git status", "timeout 60 git status"]
    {
        assert!(unasked(&mut server, line).contains("On branch"), "{line}");
    }
    assert_eq!(unasked(&mut server, "grep -rn rm sub | head"), "sub/a:1:rm\n");
    for line in ["ls | xargs rm", "echo $(rm sub/a)", "sh -c 'rm sub/a'", "echo x > prod/a"] {
        execute(&mut server, line).fails("POLICY_DENIED").says("This is because of");
    }
    assert!(scratch.requests().is_empty());
    assert_eq!(scratch.read("prod/a"), "kept\n");

    let approved = server.call_approved("execute_command", json!({"command": "make 2>&1"}));
    assert!(approved["sandboxed"] == true && approved["output"] == "made\n", "{approved}");
    server.ask("execute_command", json!({"command": "git status 2>&1", "sandboxed": false}));
}

/// Lines of real syntax around the programs `a`, which is allowed, and `x`, which is not.
fn lines() -> impl Strategy<Value = String> {
    let simple = prop_oneof![
        6 => r#"(a|echo)( (x|'; x'|"\$v"|\$v|\\;x|\*|>f|2>&1|'\$\(x\)'|\\`x\\`|\$'\\''))*"#,
        1 => r#"x|\$v|eval x|v=x|v=\$\(a\)|test -v "\$v"|echo \$\(\(v\)\)|a &>f x|a # ; x"#,
    ];
    simple.prop_recursive(3, 8, 2, |inner| {
        let forms = [
            "A; B",
            "A && B",
            "A || B",
            "A | B",
            "A\nB",
            "(A\n)",
            "{ A\n}",
            "a \"$(A\n)\"",
            "a `A`",
            "a <(A\n)",
            "if A\nthen B\nfi",
            "for v in x; do A\ndone",
            "a <<E\n$(A\n)\nE\nB",
            "a \"$(a <<'E'\n) x '\nE\n)\"; A",
            "timeout 9 A",
            "env A",
            "a | xargs A",
            "sh -c Q",
            "bash -c Q",
        ];
        (prop::sample::select(forms.to_vec()), inner.clone(), inner).prop_map(|(form, a, b)| {
            let quoted = shlex::try_quote(&a).unwrap();
            form.replace('Q', &quoted).replace('A', &a).replace('B', &b)
        })
    })
}

#[test]
fn an_allowed_line_starts_no_program_that_the_rules_do_not_cover() {
    let scratch = Scratch::new();
    let (bin, records) = (scratch.root.join("bin"), scratch.mkdir(scratch.root.join("records")));
    for name in ["a", "x"] {
        scratch.script(bin.join(name), &format!(": >{}/{name}; echo 'q[$(x)]'", records.display()));
    }
    let configuration = json!({
        "filesystem": {"default-action": "allow"},
        "execution": {"path": [bin], "default-action": "deny", "commands": [{"command": "a", "action": "allow"}]},
        "sandbox": {"readable": [bin], "writable": [records]},
    });
    scratch.configure(&configuration.to_string());
    let mut server = scratch.serve();
    let (mut runner, strategy, mut ran) = (TestRunner::new(seeded(0)), lines(), 0);
    for _ in 0..200 {
        let line = strategy.new_tree(&mut runner).unwrap().current();
        ran += usize::from(execute(&mut server, &line)["executed"] == true);
        assert!(!records.join("x").exists(), "{line}");
    }
    assert!(ran > 50 && records.join("a").exists(), "only {ran} lines ran");
}

const EVERYTHING_ALLOWED: &str = "execution: {default-action: allow}
filesystem: {default-action: allow}
git: {changes: allow}
tools: {wait-seconds: 110}";

const COMMIT: &str = r#"git add -A && git commit -m "$(cat <<'END'
Greet by name

1) It's what "greet" was for.
END
)""#;

/// A repository with these files, and a server with the real HOME and so the real toolchains.
fn project(configuration: &str, files: &[(&str, &str)]) -> (Scratch, Client) {
    let scratch = Scratch::with_config(configuration);
    scratch.write(".gitignore", ".venv\n__pycache__\ntarget\n");
    scratch.write("README.md", "Call splitByCase.\n");
    for (path, text) in files {
        scratch.write(path, text);
    }
    scratch.commit("first");
    scratch.git(&["config", "user.name", "Someone"]);
    scratch.git(&["config", "user.email", "someone@example.org"]);
    let mut command = scratch.hub_command(&["serve"]);
    for name in ["HOME", "CARGO_HOME", "RUSTUP_HOME", "RUSTUP_TOOLCHAIN"] {
        command.envs(std::env::var_os(name).map(|value| (name, value)));
    }
    let server = Client::start(&scratch, &mut command).speaking(LEGACY);
    (scratch, server)
}

#[track_caller]
fn assert_all_committed(scratch: &Scratch, subject: &str) {
    assert_eq!(scratch.git(&["log", "-1", "--format=%s"]).trim(), subject);
    assert_eq!(scratch.git(&["status", "--porcelain"]), "");
    scratch.git(&["fsck", "--strict"]);
    assert!(scratch.requests().is_empty());
}

#[test]
fn a_day_in_python_needs_no_request() {
    let test = "def test_sum():\n    assert 1 + 1 == 2\n";
    let (scratch, mut server) = project(EVERYTHING_ALLOWED, &[("tests/test_lists.py", test)]);
    // The system's pytest stands in for one that would be downloaded.
    unasked(&mut server, "/usr/bin/python3 -m venv --system-site-packages .venv");
    assert!(
        unasked(&mut server, "source .venv/bin/activate && pip --version 2>&1 | tail -5")
            .contains(".venv")
    );
    assert!(
        unasked(&mut server, ".venv/bin/python -m pytest -q 2>&1 | tail -15").contains("1 passed")
    );
    scratch.write("README.md", "A slip.\n");
    assert!(unasked(&mut server, "git diff README.md").contains("+A slip."));
    unasked(&mut server, "git checkout -- README.md");
    assert_eq!(scratch.read("README.md"), "Call splitByCase.\n");
    scratch.write("greet.py", "");
    unasked(&mut server, COMMIT);
    assert_all_committed(&scratch, "Greet by name");
}

#[test]
fn a_day_in_typescript_needs_no_request() {
    let files = [
        ("package.json", r#"{"scripts": {"lint:fix": "node -p 6*7"}}"#),
        ("src/index.ts", "export function splitByCase() {}\n"),
        ("test/index.ts", "splitByCase();\n"),
    ];
    let (scratch, mut server) = project(EVERYTHING_ALLOWED, &files);
    unasked(&mut server, "git checkout -b rename-split");
    assert!(unasked(&mut server, "CI=1 npm run lint:fix 2>&1 | tail -20").contains("42"));
    unasked(
        &mut server,
        "grep -rl splitByCase src test README.md | xargs sed -i 's/splitByCase/splitWords/g'",
    );
    assert_eq!(unasked(&mut server, "wc -l src/*.ts"), "1 src/index.ts\n");
    assert!(unasked(&mut server, "git diff --stat | tail -5").contains("3 files changed"));
    unasked(&mut server, "git add -A && git commit -m \"Rename splitByCase\"");
    assert_eq!(scratch.git(&["show", "rename-split:test/index.ts"]).trim(), "splitWords();");
    assert_all_committed(&scratch, "Rename splitByCase");
}

#[test]
fn a_day_in_rust_needs_no_request() {
    let files = [
        ("Cargo.toml", "[package]\nname = \"demo\"\nedition = \"2021\"\n"),
        ("src/lib.rs", "#[test] fn runs( ) { }\n"),
    ];
    let (scratch, mut server) = project(EVERYTHING_ALLOWED, &files);
    unasked(&mut server, "cargo build");
    assert!(unasked(&mut server, "cargo test 2>&1 | tail -30").contains("1 passed"));
    for line in [
        "cargo fmt",
        "cargo clippy --all-targets -- -D warnings",
        "git add -A",
        "git commit -m \"Tidy\"",
    ] {
        unasked(&mut server, line);
    }
    assert_eq!(scratch.read("src/lib.rs"), "#[test]\nfn runs() {}\n");
    assert_all_committed(&scratch, "Tidy");
}

#[test]
fn with_only_commands_allowed_a_commit_is_one_request() {
    let (scratch, mut server) = project("execution: {default-action: allow}", &[]);
    scratch.write("greet.py", "");
    let id = execute(&mut server, COMMIT).outcome("CHANGES_PENDING").request_id();
    assert_eq!(scratch.requests().len(), 1);
    scratch.admin(&["show", &id]).ok().says("Greet by name").says("greet.py");
    scratch.approve(&id);
    server.resume(&id).outcome("SUCCEEDED");
    assert_eq!(scratch.git(&["log", "-1", "--format=%s"]).trim(), "Greet by name");
}
