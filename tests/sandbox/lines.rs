//! The lines that agents type run unasked in the sandbox, and start only what the rules cover.

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::json;

use crate::support::{Client, Reply, Scratch, seeded};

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

const COMMIT: &str = r#"git add -A && git commit -m "$(cat <<'END'
Greet by name

1) It's what "greet" was for.
END
)""#;

#[test]
fn with_only_commands_allowed_a_commit_is_one_request() {
    let scratch = Scratch::with_config("execution: {default-action: allow}");
    scratch.commit("first");
    scratch.git(&["config", "user.name", "Someone"]);
    scratch.git(&["config", "user.email", "someone@example.org"]);
    let mut server = scratch.serve();
    scratch.write("greet.py", "");
    let id = execute(&mut server, COMMIT).outcome("CHANGES_PENDING").request_id();
    assert_eq!(scratch.requests().len(), 1);
    scratch.admin(&["show", &id]).ok().says("Greet by name").says("greet.py");
    scratch.approve(&id);
    server.resume(&id).outcome("SUCCEEDED");
    assert_eq!(scratch.git(&["log", "-1", "--format=%s"]).trim(), "Greet by name");
}
