//! Judges a command by its strictest part. One that no person looks at runs in the sandbox or does
//! not run, unless it is a single program and the configuration says `sandboxed: false` for it.

use super::grants::Grant;
use super::parts::{Finding, Findings, allows_any_command};
use super::verdict::{ChangesPlan, PartVerdict, Verdict, obstacle_to_staging};
use crate::base::abridge;
use crate::command::line::PartKind;
use crate::command::{GitCommand, Run, is_harmless_variable};
use crate::config::{CommandRule, Execution, Ruling, Settings, Target};
use crate::workspace::View;

/// What this machine can do for a command. An error says why it cannot.
#[derive(Clone, Debug)]
pub(crate) struct Capabilities {
    pub sandbox: Result<(), String>,
    pub overlay: Result<(), String>,
}

/// `capabilities` is called only if the answer matters.
pub(crate) fn judge_command(
    run: &Run,
    view: &View,
    grants: &[Grant],
    capabilities: impl FnOnce() -> Capabilities,
) -> Verdict {
    let (settings, parts) = (&*view.settings, run.parts());
    let Findings { list: mut findings, has_shell_syntax, .. } =
        Findings::of(run, &parts, view, grants);
    let is_unrestricted =
        |finding: &Finding| finding.rule.is_none_or(|rule| rule.action == Ruling::Allow);
    if run.builtin_output().is_some() && findings.iter().all(is_unrestricted) {
        return Verdict::new(Ruling::Allow, "built-in", None);
    }
    for finding in findings.iter_mut().filter(|finding| !finding.is_neutral) {
        if let Some(why) = objection(run, finding, &settings.execution) {
            finding.verdict.ask_because(&why);
        }
    }
    let mut verdict = strictest(&findings, run, &settings.execution);
    if verdict.ruling == Ruling::Deny {
        return verdict;
    }

    let mut overlay = Ok(());
    let needing_sandbox = findings
        .iter()
        .find(|finding| !finding.is_neutral && wants_sandbox(finding, run, settings));
    let is_wanted = run.sandbox_wish == Some(true)
        || needing_sandbox.is_some()
        || (findings.iter().all(|finding| finding.is_neutral)
            && expects_sandbox(&settings.execution, None, &run.target)
            && (verdict.ruling == Ruling::Allow || settings.sandbox.approved));
    if is_wanted && run.target.is_remote() {
        explain_no_sandbox(&mut verdict, "there is none on an SSH target", run);
    } else if is_wanted {
        let capabilities = capabilities();
        match &capabilities.sandbox {
            Ok(()) => verdict.sandboxed = true,
            Err(why) => explain_no_sandbox(&mut verdict, why, run),
        }
        overlay = capabilities.overlay;
    } else if has_shell_syntax && verdict.ruling == Ruling::Allow {
        verdict.rule = Verdict::SHELL_SYNTAX_RULE.to_owned();
        verdict.ask_because("A shell line that has no sandbox always needs a person.");
    }

    if verdict.sandboxed {
        leave_sandbox_for_git(&mut verdict, &findings, run, settings, &overlay);
    }
    if verdict.sandboxed && run.sandbox_wish == Some(false) {
        verdict.explain("The configuration keeps it in the sandbox even once approved.");
    } else if let Some(needing_sandbox) = needing_sandbox.filter(|_| verdict.sandboxed)
        && needing_sandbox.verdict.ruling == Ruling::Allow
        && verdict.ruling == Ruling::Confirm
    {
        verdict.explain(&format!(
            "`{}` keeps the whole line in the sandbox; a part that must leave it needs a call of \
             its own, or `sandboxed: false` on this one.",
            abridge(&needing_sandbox.part.text())
        ));
    }
    if !run.target.is_remote() {
        plan_changes(&mut verdict, &findings, run, settings, &overlay);
    }
    verdict
}

/// The first of the strictest parts decides.
fn strictest(findings: &[Finding], run: &Run, execution: &Execution) -> Verdict {
    let decider =
        findings.iter().rev().max_by_key(|finding| (finding.verdict.ruling, !finding.is_neutral));
    let mut verdict = match decider {
        Some(finding) if !finding.is_neutral || finding.verdict.ruling == Ruling::Deny => {
            let mut verdict = finding.verdict.clone();
            let is_whole =
                run.shell_line.is_none() && finding.part.words.len() == run.args.len() + 1;
            if verdict.ruling != Ruling::Allow
                && !is_whole
                && verdict.rule != Verdict::SHELL_SYNTAX_RULE
            {
                verdict
                    .explain(&format!("This is because of `{}`.", abridge(&finding.part.text())));
            }
            verdict
        }
        _ => judge_builtins_alone(findings, run, execution),
    };
    let listed = |Finding { part, verdict, .. }: &Finding| PartVerdict {
        text: part.text(),
        ruling: verdict.ruling,
        rule: verdict.rule.clone(),
    };
    verdict.parts = findings.iter().map(listed).collect();
    verdict
}

/// Built-ins need no rule of their own, but where nothing at all is allowed, neither are they.
fn judge_builtins_alone(findings: &[Finding], run: &Run, execution: &Execution) -> Verdict {
    let mut variables =
        findings.iter().flat_map(|finding| &finding.part.variables).chain(run.variables());
    let mut verdict =
        if allows_any_command(execution) && variables.all(|name| is_harmless_variable(name)) {
            Verdict::new(Ruling::Allow, "built-in", None)
        } else {
            Verdict::by_default(execution.default_action)
        };
    if run.sandbox_wish == Some(false) {
        verdict.ask_because(LEAVES_SANDBOX);
    }
    verdict
}

const LEAVES_SANDBOX: &str = "`sandboxed: false` from the agent always needs a person.";

/// Why a part that is allowed needs a person all the same.
fn objection(run: &Run, finding: &Finding, execution: &Execution) -> Option<String> {
    let takes_any = execution.default_action == Ruling::Allow
        && (run.sandbox_wish == Some(true)
            || expects_sandbox(execution, finding.rule, &run.target));
    match unlisted_variable(run, finding) {
        Some(name) if !takes_any => {
            Some(format!("It sets {}, which no rule for it lists under `env`.", abridge(name)))
        }
        _ if run.sandbox_wish == Some(false) => Some(LEAVES_SANDBOX.to_owned()),
        _ => None,
    }
}

fn unlisted_variable<'a>(run: &'a Run, finding: &'a Finding) -> Option<&'a String> {
    let is_listed = |name: &String| finding.rule.is_some_and(|rule| rule.env.contains(name));
    let mut names = run.variables().chain(&finding.part.variables);
    names.find(|name| !is_harmless_variable(name) && !is_listed(name))
}

/// Whether the part would run in the sandbox if it were the whole command.
fn wants_sandbox(finding: &Finding, run: &Run, settings: &Settings) -> bool {
    expects_sandbox(&settings.execution, finding.rule, &run.target)
        && (finding.verdict.ruling == Ruling::Allow || is_held_in_sandbox(finding, settings))
}

/// Whether the configuration says that an approval does not lift the sandbox.
fn is_held_in_sandbox(finding: &Finding, settings: &Settings) -> bool {
    settings.sandbox.approved
        || finding
            .rule
            .is_some_and(|rule| rule.action == Ruling::Confirm && rule.sandboxed == Some(true))
}

/// The nearest `sandboxed` setting: the rule's or its command's, the target's, then the global one.
pub(super) fn expects_sandbox(
    execution: &Execution,
    rule: Option<&CommandRule>,
    target: &Target,
) -> bool {
    let of_target = || execution.target(&target.name)?.sandboxed;
    rule.and_then(|rule| rule.sandboxed).or_else(of_target).unwrap_or(execution.sandboxed)
}

fn explain_no_sandbox(verdict: &mut Verdict, why: &str, run: &Run) {
    let why = why.trim_end_matches('.');
    verdict
        .explain(&format!("With no sandbox, it needs a person and runs with their rights: {why}."));
    if verdict.ruling == Ruling::Allow && run.sandbox_wish.is_none() && run.shell_line.is_none() {
        verdict.explain("`sandboxed: false` in the configuration lets it run unasked.");
    }
    verdict.ruling = Ruling::Confirm;
}

/// Only a staged command can write to `.git` from the sandbox. Any other asks rather than fails.
fn leave_sandbox_for_git(
    verdict: &mut Verdict,
    findings: &[Finding],
    run: &Run,
    settings: &Settings,
    overlay: &Result<(), String>,
) {
    let Some(obstacle) = obstacle_to_staging(run, overlay) else { return };
    let writes = |finding: &Finding| {
        finding.part.kind == PartKind::Program
            && GitCommand::of(&finding.part.argv()).is_some_and(|git| git.writes() == Some(true))
    };
    if !findings.iter().any(writes) {
        return;
    }
    verdict.ruling = Ruling::Confirm;
    verdict.sandboxed = run.sandbox_wish == Some(true)
        || findings.iter().any(|finding| is_held_in_sandbox(finding, settings));
    let outcome = if verdict.sandboxed {
        "It is to stay there even once approved, so expect git to fail"
    } else {
        "Once approved, it runs outside the sandbox"
    };
    verdict.explain(&format!(
        "This git command writes. {obstacle}, so .git would be read-only in the sandbox. {outcome}."
    ));
}

fn plan_changes(
    verdict: &mut Verdict,
    findings: &[Finding],
    run: &Run,
    settings: &Settings,
    overlay: &Result<(), String>,
) {
    // A redirection or an unlisted variable would lend `changes: allow` to something else.
    let is_covered = |finding: &Finding| match finding.part.kind {
        PartKind::Write(_) => false,
        _ if finding.is_neutral => true,
        _ => {
            finding.rule.is_some_and(|rule| rule.allows_changes)
                && unlisted_variable(run, finding).is_none()
        }
    };
    let is_allowed =
        findings.iter().all(is_covered) && findings.iter().any(|finding| !finding.is_neutral);
    let is_entitled = is_allowed || settings.filesystem.default_action == Ruling::Allow;
    if run.direct && verdict.sandboxed && !is_entitled {
        verdict.ask_because(
            "`direct: true` needs a person, unless the command's rule says `changes: allow`.",
        );
    }
    verdict.changes = Some(match verdict.ruling {
        Ruling::Allow => ChangesPlan::new(run, verdict.sandboxed, overlay, is_entitled, is_allowed),
        _ => ChangesPlan::approved(run, verdict.sandboxed, overlay),
    });
}
