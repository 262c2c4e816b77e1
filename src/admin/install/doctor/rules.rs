//! Looks for rules that cannot work on this machine, and for those that go around the sandbox.

use super::results::CheckResults;
use crate::admin::install::client_file::shown;
use crate::command::find_program;
use crate::config::{CommandRule, Ruling};
use crate::workspace::View;

const RULES: &str = "rules";

pub(super) fn check(results: &mut CheckResults, view: &View, has_sandbox: bool) {
    let (settings, execution) = (&view.settings, &view.settings.execution);
    let on_host = execution.targets.first().and_then(|host| host.sandboxed);
    let by_default = on_host.unwrap_or(execution.sandboxed);
    let allowing = || execution.commands.iter().filter(|rule| rule.action == Ruling::Allow);
    let mut allowed: Vec<(String, bool)> =
        allowing().map(|rule| (rule.name(), rule.sandboxed.unwrap_or(by_default))).collect();
    if execution.default_action == Ruling::Allow {
        allowed.insert(0, ("execution.default-action".into(), by_default));
    }
    let names = |is_sandboxed: bool| -> Vec<String> {
        let kept = allowed.iter().filter(|(_, sandboxed)| *sandboxed == is_sandboxed);
        kept.map(|(name, _)| name.clone()).collect()
    };
    let mut warn = |check, what: &str, names: Vec<String>, fix: &str| {
        if !names.is_empty() {
            results.warn(check, format!("{what}: {}. {fix}", names.join(", ")));
        }
    };

    warn(
        "bypass",
        "These run commands unasked with your full rights, past the file rules",
        names(false),
        "Remove `sandboxed: false`, or make them `confirm`.",
    );
    if !has_sandbox {
        let fix = "Mend the sandbox, or set `sandboxed: false` on the commands that you trust.";
        warn(RULES, "With no sandbox, these allow nothing", names(true), fix);
    }
    // A rule may be meant for a remote target's programs.
    if !execution.targets.iter().any(|configured| configured.target.is_remote()) {
        let missing = allowing().filter(|rule| is_missing(rule, view)).map(CommandRule::name);
        let fix = "Correct the name, or add its folder to `execution.path`.";
        warn(RULES, "These allow a program that is not on PATH", missing.collect(), fix);
    }
    let shell = execution.shell.iter().filter(|shell| find_program(shell, view).is_err());
    let what = "No shell line can run, since `execution.shell` is not found";
    warn(RULES, what, shell.cloned().collect(), "Correct it, or remove it to use bash.");
    let folders =
        [&settings.filesystem.readable, &settings.sandbox.readable, &settings.sandbox.writable];
    let absent = folders.into_iter().flatten().filter(|path| !path.exists());
    let what = "These `readable` or `writable` paths do not exist";
    warn(RULES, what, absent.map(|path| shown(path)).collect(), "Create them, or remove them.");
}

/// A rule that gives a path may be meant for another project.
fn is_missing(rule: &CommandRule, view: &View) -> bool {
    rule.path.is_none() && find_program(&rule.command, view).is_err()
}
