//! The decisions that hang on whether there is a sandbox, with and without one on any machine,
//! and what "the like" of an action is.

use std::sync::Arc;
use std::time::Duration;

use super::*;
use crate::action::Action;
use crate::base::Risk;
use crate::command::{Command, Run, RunSpec, outline};
use crate::config::{Config, Overrides};
use crate::workspace::{RelPath, View, Workspace};

fn outlined(yaml: &str, line: &str, sandbox_wish: Option<bool>) -> (Run, View) {
    let [state, workspace] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let root = dunce::canonicalize(&workspace).unwrap();
    std::fs::write(state.path().join("config.yaml"), yaml).unwrap();
    let config = Config::load(None, state.path(), &root, Overrides::default()).unwrap();
    let view = View::new(Arc::new(Workspace::for_test(&root)), Arc::clone(config.settings()));
    let spec =
        RunSpec { command: Command::Line(line.to_owned()), sandbox_wish, ..RunSpec::default() };
    (outline(&view, spec).unwrap(), view)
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
        let (run, view) = outlined(yaml, "make", wish);
        let verdict = judge_run(&run, &view.settings, &[], || Ok(()));
        assert_eq!((verdict.ruling, verdict.sandboxed), with, "{yaml} {wish:?}");
        let verdict = judge_run(&run, &view.settings, &[], || Err("none today".into()));
        assert_eq!((verdict.ruling, verdict.sandboxed), (without, false), "{yaml} {wish:?}");
        assert_eq!(
            verdict.reason.is_some_and(|reason| reason.contains("none today")),
            with.1,
            "{yaml} {wish:?}"
        );
    }
}

#[test]
fn a_granted_command_is_sandboxed_or_asks() {
    let (run, view) = outlined("", "make", None);
    let grants = Grant::like(&Action::Run(Box::new(run.clone())), Duration::from_secs(60));
    let verdict = judge_run(&run, &view.settings, &grants, || Ok(()));
    assert_eq!((verdict.ruling, verdict.sandboxed), (Ruling::Allow, true));
    assert_eq!(
        judge_run(&run, &view.settings, &grants, || Err("none".into())).ruling,
        Ruling::Confirm
    );
}

#[test]
fn the_like_of_a_runner_is_its_subcommand_and_of_anything_else_itself() {
    for (line, risk, expected) in [
        ("cargo test -p a", Risk::Medium, Some("cargo test")),
        ("npm run build -- -x", Risk::Medium, Some("npm run build")),
        ("python3 -m pytest a", Risk::Medium, Some("python3 -m pytest a")),
        ("rm a b", Risk::High, Some("rm a b")),
        ("cargo test | cat", Risk::High, None),
    ] {
        let (mut run, _) = outlined("", line, None);
        run.risk = risk;
        let grants = Grant::like(&Action::Run(Box::new(run)), Duration::from_secs(60));
        let expected = expected.map(|words| format!("commands that start with: {words}"));
        assert_eq!(
            Vec::from_iter(grants.iter().map(|grant| grant.scope.to_string())),
            Vec::from_iter(expected)
        );
    }
}

#[test]
fn the_like_of_a_change_is_its_folders_but_never_the_whole_workspace() {
    let paths = [
        "src",
        "src/a.rs",
        "src/deep/b.rs",
        "app/[id]/page.tsx",
        "README.md",
        ".vscode/tasks.json",
    ];
    let paths = paths.map(|path| RelPath::parse(path).unwrap());
    let scopes = like::like_paths(&paths.each_ref());
    let globs = ["./README.md", "app/[[]id[]]/**", "src/**"];
    assert_eq!(scopes, globs.map(|glob| Scope::Path { glob: glob.to_owned() }));

    let grants: Vec<Grant> =
        scopes.into_iter().map(|scope| Grant::new(scope, Duration::from_secs(60))).collect();
    let (_, view) = outlined("", "make", None);
    let ruling = |path| judge_paths(&[&RelPath::parse(path).unwrap()], &view, &grants).ruling;
    assert_eq!(
        ["app/[id]/x.ts", "app/i/x.ts", "docs/README.md"].map(ruling),
        [Ruling::Allow, Ruling::Confirm, Ruling::Confirm]
    );
}
