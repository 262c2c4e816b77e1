//! The decisions that hang on a sandbox or an overlay, with and without one on any machine, and
//! what a grant made from a request covers.

use std::sync::Arc;

use tempfile::TempDir;

use super::*;
use crate::action::Action;
use crate::command::{Command, Run, RunSpec, outline};
use crate::config::{Config, Overrides};
use crate::workspace::{RelPath, View, Workspace};

struct World {
    view: View,
    _folders: [TempDir; 2],
}

impl World {
    fn new(yaml: &str) -> Self {
        let [state, workspace] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let root = dunce::canonicalize(&workspace).unwrap();
        std::fs::write(state.path().join("config.yaml"), yaml).unwrap();
        let config = Config::load(None, state.path(), &root, Overrides::default()).unwrap();
        let view = View::new(Arc::new(Workspace::for_test(&root)), Arc::clone(config.settings()));
        Self { view, _folders: [state, workspace] }
    }

    fn run(&self, line: &str, spec: RunSpec) -> Run {
        outline(&self.view, RunSpec { command: Command::Line(line.to_owned()), ..spec }).unwrap()
    }

    fn judge(&self, run: &Run, grants: &[Grant], has_sandbox: bool, has_overlay: bool) -> Verdict {
        let has = |has: bool| if has { Ok(()) } else { Err("none today".to_owned()) };
        judge_command(run, &self.view, grants, || Capabilities {
            sandbox: has(has_sandbox),
            overlay: has(has_overlay),
        })
    }

    fn covering(&self, line: &str, breadth: Breadth) -> Vec<Grant> {
        let action = Action::Run(Box::new(self.run(line, RunSpec::default())));
        Grant::covering(&action, &self.view, breadth, None)
    }
}

#[test]
fn a_command_that_nobody_looks_at_is_sandboxed_or_asks() {
    use Ruling::{Allow, Confirm};
    let rule = |rule: &str| format!("execution: {{commands: [{{command: make, {rule}}}]}}");
    let nearest = "execution: {sandboxed: false, commands: [{command: make, action: allow, sandboxed: true}]}";
    let by_target = "execution: {default-action: allow, servers: [{name: host, transport: host, sandboxed: false}]}";
    let approved = "sandbox: {approved: true}";
    // The configuration, the agent's wish, the verdict with a sandbox, and the ruling without one.
    for (yaml, wish, with, without) in [
        (rule("action: allow").as_str(), None, (Allow, true), Confirm),
        (&rule("action: allow"), Some(false), (Confirm, false), Confirm),
        (&rule("action: allow, sandboxed: false"), None, (Allow, false), Allow),
        (&rule("action: allow, sandboxed: false"), Some(true), (Allow, true), Confirm),
        (&rule("action: allow, sandboxed: false"), Some(false), (Confirm, false), Confirm),
        (&rule("action: confirm, sandboxed: true"), None, (Confirm, true), Confirm),
        ("execution: {default-action: allow}", None, (Allow, true), Confirm),
        (nearest, None, (Allow, true), Confirm),
        (by_target, None, (Allow, false), Allow),
        ("", None, (Confirm, false), Confirm),
        ("", Some(true), (Confirm, true), Confirm),
        (approved, None, (Confirm, true), Confirm),
        (approved, Some(false), (Confirm, true), Confirm),
        (&format!("{approved}\n{}", rule("sandboxed: false")), None, (Confirm, false), Confirm),
    ] {
        let world = World::new(yaml);
        let run = world.run("make", RunSpec { sandbox_wish: wish, ..RunSpec::default() });
        let verdict = world.judge(&run, &[], true, true);
        assert_eq!((verdict.ruling, verdict.sandboxed), with, "{yaml} {wish:?}");
        let verdict = world.judge(&run, &[], false, false);
        assert_eq!((verdict.ruling, verdict.sandboxed), (without, false), "{yaml} {wish:?}");
        assert_eq!(
            verdict.reason.is_some_and(|reason| reason.contains("none today")),
            with.1,
            "{yaml} {wish:?}"
        );
    }
}

#[test]
fn a_grant_leaves_the_sandbox_only_if_the_rule_for_its_own_words_does() {
    let world = World::new(
        "execution: {commands: [{command: git, rules: [{args-prefix: [push], action: confirm, sandboxed: false}]}]}",
    );
    let script = world.view.workspace.root().join("git");
    for (program, granted, rest, is_sandboxed) in [
        ("git", "subtree", "add -m push", true),
        ("git", "lfs", "track PUSH", true),
        ("./git", "push", "origin", true),
        ("git", "push", "origin", false),
    ] {
        let scope = Scope::Command {
            program: program.into(),
            args: vec![granted.into()],
            path: Some(script.clone()).filter(|_| program != "git"),
            server: None,
        };
        let run = world.run(&format!("{program} {granted} {rest}"), RunSpec::default());
        let verdict = world.judge(&run, &[Grant::lasting(scope, None)], true, true);
        let found = (verdict.ruling, verdict.sandboxed);
        assert_eq!(found, (Ruling::Allow, is_sandboxed), "{program} {granted} {rest}");
    }
}

#[test]
fn a_granted_command_is_sandboxed_or_asks() {
    let world = World::new("");
    let (run, grants) =
        (world.run("make", RunSpec::default()), world.covering("make", Breadth::Usual));
    let verdict = world.judge(&run, &grants, true, true);
    assert_eq!((verdict.ruling, verdict.sandboxed), (Ruling::Allow, true));
    assert_eq!(world.judge(&run, &grants, false, false).ruling, Ruling::Confirm);
}

#[test]
fn the_mode_follows_from_the_call_the_overlay_and_the_entitlement() {
    use crate::command::ChangesMode::{Direct, ReadOnly, Staged};
    use Ruling::{Allow, Confirm};
    let rule = |rule: &str| format!("execution: {{commands: [{{command: make, {rule}}}]}}");
    let (allowed, trusted) = (rule("action: allow"), rule("action: allow, changes: allow"));
    let all_files = format!("{allowed}\nfilesystem: {{default-action: allow}}");
    // The configuration and the circumstance; then the ruling, mode, entitlement and settling.
    for (yaml, circumstance, expected) in [
        (&allowed, "", (Allow, Staged, false, false)),
        (&allowed, "background", (Allow, ReadOnly, false, false)),
        (&allowed, "no overlay", (Allow, ReadOnly, false, false)),
        (&allowed, "direct", (Confirm, Direct, true, true)),
        (&trusted, "", (Allow, Staged, true, true)),
        (&trusted, "direct", (Allow, Direct, true, true)),
        (&trusted, "no overlay", (Allow, Direct, true, true)),
        (&all_files, "background", (Allow, Direct, true, false)),
        (&all_files, "direct", (Allow, Direct, true, false)),
        (&rule("action: confirm, sandboxed: true"), "", (Confirm, Staged, true, true)),
        (&rule("action: confirm"), "", (Confirm, Direct, true, true)),
        (&rule("action: allow, sandboxed: false"), "direct", (Allow, Direct, false, false)),
    ] {
        let world = World::new(yaml);
        let (background, direct) = (circumstance == "background", circumstance == "direct");
        let run = world.run("make", RunSpec { background, direct, ..RunSpec::default() });
        let verdict = world.judge(&run, &[], true, circumstance != "no overlay");
        let plan = verdict.changes.unwrap();
        let found = (verdict.ruling, plan.mode, plan.entitled, plan.changes_are_approved);
        assert_eq!(found, expected, "{yaml} {circumstance}");
    }
}

#[test]
fn git_that_writes_asks_where_the_repository_would_be_read_only() {
    let world = World::new("execution: {default-action: allow}");
    for (line, has_overlay, expected) in [
        ("git commit -m x", true, (Ruling::Allow, true)),
        ("git commit -m x", false, (Ruling::Confirm, false)),
        ("git status", false, (Ruling::Allow, true)),
    ] {
        let verdict = world.judge(&world.run(line, RunSpec::default()), &[], true, has_overlay);
        assert_eq!((verdict.ruling, verdict.sandboxed), expected, "{line}");
        assert_eq!(verdict.reason.is_some_and(|why| why.contains("read-only")), !expected.1);
    }
}

#[test]
fn a_host_is_allowed_by_the_list_or_a_grant() {
    let grants = [Grant::lasting(Scope::Host { host: "granted.example".into() }, None)];
    let judge = |network: &str, name| {
        let world = World::new(&format!("sandbox:\n  network: {network}"));
        let verdict = judge_host(name, 443, &world.view.settings, &grants);
        (verdict.ruling, host_may_be_private(name, 443, &world.view.settings))
    };
    let list = "[a.example, '*.a.example']";
    assert_eq!(judge(list, "a.example"), (Ruling::Allow, true));
    assert_eq!(judge(list, "b.a.example"), (Ruling::Allow, false));
    assert_eq!(judge(list, "granted.example"), (Ruling::Allow, false));
    assert_eq!(judge("", "a.example"), (Ruling::Confirm, false));
    assert_eq!(judge("false", "granted.example"), (Ruling::Deny, false));
}

#[test]
fn a_windows_line_is_denied_for_any_of_its_git_commands() {
    let world = World::new(
        "execution: {commands: [{command: git, rules: [{args-prefix: [push], action: deny}]}]}",
    );
    let commands = crate::command::split::windows_commands("git status; git push");
    let verdict = super::matching::judge_windows_line(&commands, &world.view.settings.execution);
    assert_eq!(verdict.ruling, Ruling::Deny);
}

#[cfg(unix)]
mod lines {
    use super::*;

    const RULES: &str = "
filesystem: {rules: [{paths: ['prod/**'], action: deny}]}
execution:
  default-action: DEFAULT
  commands:
    - command: git
      action: allow
      rules: [{args-prefix: [push], action: deny}, {args-prefix: [reset, --hard], action: confirm}]
    - {command: grep, action: allow}
    - {command: cat, action: allow}
    - {command: ./gradlew, action: allow}
    - {command: fmt, action: allow, changes: allow, env: [STYLE]}
    - {command: docker, action: allow, sandboxed: false}
    - {command: make, action: confirm, sandboxed: true}
    - {command: rm, action: deny}
";

    fn judged(default: &str, line: &str) -> Verdict {
        let world = World::new(&RULES.replace("DEFAULT", default));
        world.judge(&world.run(line, RunSpec::default()), &[], true, true)
    }

    #[test]
    fn the_strictest_part_decides() {
        let allowed = [
            "git status 2>&1",
            "cd sub && git status",
            "CI=1 git status",
            "timeout 60 git status",
            "timeout 5 echo hi",
            "git ls-files | xargs echo",
            "GIT_PAGER=cat git log",
            "env PAGER=cat GIT_EDITOR=true git status",
            "grep -rn rm . | cat",
            "git log > out; cat <<E\nrm a\nE",
            "sh -c 'git status'",
            "for f in *.rs; do git add \"$f\"; done",
            "git commit -m \"$(cat <<'E'\n1) rm\nE\n)\"",
            "grep -l a . | xargs git add",
            "env STYLE=a fmt",
            "./gradlew && echo done",
            "cd a && pwd",
            "git reset src/*.rs",
            "git commit -m push",
            "git -C . commit -m push \"$x\"",
            "git --no-pager stash push",
            "git -C push diff -- push",
            "x=$(git status); echo \"$x\"",
            "set -euo pipefail; git status",
        ];
        let by_default = [
            "git status | less",
            "git status; env LD_PRELOAD=a echo",
            "timeout 5 ./echo hi",
            "eval 'git status'",
            "$x status",
            "git $x",
            "git -C a \"$x\"",
            "git reset $x",
            "grep -l a . | xargs git",
            "cd .. && git status",
            "cd a && ./gradlew",
            "PATH=. git status",
            "export GIT_DIR=a; git status",
            "echo $(less)",
            "./timeout 1 git",
            r"'\timeout' 1 git status; true",
            "env.cmd git status; true",
            "PS4=x; set -x; echo",
            "git() { :; }; git status",
            "git status; if",
        ];
        let denied = [
            "cat a | xargs rm",
            "echo $(rm a)",
            "sh -c 'rm a'",
            "true; /bin/RM a",
            "x=`rm a`",
            "cat <<E\n$(rm a)\nE",
            "cat <(rm a)",
            "nohup nice git -C a push &",
            "git -c a=b push",
            "git -C log --attr-source log push",
            "git submodule foreach git push",
            "git bisect run git push",
            "git subtree push",
            "echo x > prod/a",
            "cd prod && git log >> a",
            "timeout $t rm a",
            "((1)) && rm a",
            "f() { rm a; }",
            "cat a | xargs -I{} bash -c 'rm {}'",
            "[[ $(rm a) ]]",
            "command rm a",
            "exec rm a",
        ];
        for (default, expected) in
            [("allow", Ruling::Allow), ("confirm", Ruling::Confirm), ("deny", Ruling::Deny)]
        {
            for (lines, expected) in
                [(&allowed[..], Ruling::Allow), (&by_default, expected), (&denied, Ruling::Deny)]
            {
                for line in lines {
                    let verdict = judged(default, line);
                    // A variable that is not listed makes a part ask; it is no denial.
                    let asks = default == "deny" && line.starts_with("export");
                    assert_eq!(
                        verdict.ruling,
                        if asks { Ruling::Confirm } else { expected },
                        "{default}: {line}"
                    );
                    assert!(verdict.ruling != Ruling::Allow || verdict.sandboxed, "{line}");
                }
            }
        }
        let reason = judged("confirm", "git status && git reset -q --hard").reason.unwrap();
        assert!(reason.contains("`git reset -q --hard`"), "{reason}");
    }

    #[test]
    fn a_harmless_builtin_alone_needs_no_rule_once_any_command_is_allowed() {
        use crate::command::ResultLayout;
        let layout = ResultLayout::Execute { head_lines: None, tail_lines: None, max_chars: None };
        let some = RULES.replace("DEFAULT", "confirm");
        for (yaml, expected) in [
            (&*some, (Ruling::Allow, true)),
            ("", (Ruling::Confirm, false)),
            ("execution: {default-action: allow, sandboxed: false}", (Ruling::Allow, false)),
        ] {
            let world = World::new(yaml);
            for line in ["pwd", "echo hi", "true", "test -f a"] {
                let run = world.run(line, RunSpec { layout, ..RunSpec::default() });
                let verdict = world.judge(&run, &[], true, true);
                assert_eq!((verdict.ruling, verdict.sandboxed), expected, "{yaml} {line}");
            }
        }
    }

    #[test]
    fn only_a_harmless_value_frees_a_pager_from_being_listed() {
        for line in [
            "PAGER=less git log",
            "PAGER+=cat git log",
            "PAGER=cat$x git log",
            "env PAGER='cat a' git log",
        ] {
            assert_eq!(judged("confirm", line).ruling, Ruling::Confirm, "{line}");
        }
    }

    #[test]
    fn a_line_keeps_the_sandbox_that_any_part_would_have_had() {
        for (line, sandboxed) in [
            ("make 2>&1", true),
            ("git status && less a", true),
            ("cd a && less a", false),
            ("docker ps 2>&1", false),
            ("sh -c 'docker ps'", false),
        ] {
            let verdict = judged("confirm", line);
            assert_eq!((verdict.ruling, verdict.sandboxed), (Ruling::Confirm, sandboxed), "{line}");
        }
    }

    #[test]
    fn changes_allow_is_not_lent_to_other_parts() {
        let settles = |line| judged("allow", line).changes.unwrap().changes_are_approved;
        assert!(settles("cd a && STYLE=b fmt 2>&1 >/dev/null"));
        for line in
            ["fmt; git add .", "fmt > a", "LD_PRELOAD=a fmt", "fmt $(eval a)", "echo a; echo b"]
        {
            assert!(!settles(line), "{line}");
        }
    }

    #[test]
    fn a_grant_covers_each_part_that_asks_at_the_chosen_breadth() {
        let world = World::new("execution: {commands: [{command: cat, action: allow}]}");
        for (line, exact, usual, wide) in [
            ("cargo test -p a", "cargo test -p a", "cargo test", "cargo"),
            ("npm run build -- -x", "npm run build -- -x", "npm run build", "npm run"),
            ("python3 -m pytest a", "python3 -m pytest a", "python3 -m pytest", "python3 -m"),
            ("timeout 9 pytest -q a", "pytest -q a", "pytest", "pytest"),
            ("rm a b", "rm a b", "rm a b", "rm a"),
            (
                "cd a && git add . | cat | tail -3",
                "git add .; tail -3",
                "git add; tail",
                "git; tail",
            ),
            ("eval a", "", "", ""),
        ] {
            for (breadth, expected) in
                [(Breadth::Exact, exact), (Breadth::Usual, usual), (Breadth::Wide, wide)]
            {
                let grants = world.covering(line, breadth);
                let scopes: Vec<String> =
                    grants.iter().map(|grant| grant.scope.to_string()).collect();
                assert_eq!(scopes.join("; ").replace("commands that start with: ", ""), expected);
                let verdict =
                    world.judge(&world.run(line, RunSpec::default()), &grants, true, true);
                assert_eq!(verdict.ruling == Ruling::Allow, !expected.is_empty(), "{line}");
            }
        }
    }
}

#[test]
fn a_grant_for_a_change_is_its_folders_but_never_the_whole_workspace() {
    let paths = [
        "src",
        "src/a.rs",
        "src/deep/b.rs",
        "app/[id]/page.tsx",
        "README.md",
        ".vscode/tasks.json",
    ];
    let paths = paths.map(|path| RelPath::parse(path).unwrap());
    let world = World::new("");
    let scopes = covering::path_scopes(&paths.each_ref(), world.view.guards(), Breadth::Usual);
    let globs = ["./README.md", "app/[[]id[]]/**", "src/**"];
    assert_eq!(scopes, globs.map(|glob| Scope::Path { glob: glob.to_owned() }));

    let grants: Vec<Grant> = scopes.into_iter().map(|scope| Grant::lasting(scope, None)).collect();
    let ruling = |path| judge_paths(&[&RelPath::parse(path).unwrap()], &world.view, &grants).ruling;
    assert_eq!(
        ["app/[id]/x.ts", "app/i/x.ts", "docs/README.md"].map(ruling),
        [Ruling::Allow, Ruling::Confirm, Ruling::Confirm]
    );
}
