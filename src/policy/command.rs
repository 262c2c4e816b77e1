//! Judges a command. One that no person looks at runs in the sandbox or does not run, unless the
//! configuration says `sandboxed: false` for it.

use serde::Serialize;

use super::matching::{Invocation, Match, judge_shell_line};
use super::{Grant, Ruling, Verdict};
use crate::base::{Timestamp, abridge};
use crate::command::Run;
use crate::config::{CommandRule, Execution, Settings, Target};

/// `sandbox` says why there is none on this machine. It is called only if the answer matters.
pub(crate) fn judge_run(
    run: &Run,
    settings: &Settings,
    grants: &[Grant],
    sandbox: impl FnOnce() -> Result<(), String>,
) -> Verdict {
    let execution = &settings.execution;
    let invocation = Invocation {
        program: &run.program,
        args: &run.args,
        executable: run.executable.as_ref(),
        target: &run.target,
    };
    let Match { mut verdict, rule } = match run.shell_line {
        Some(_) => {
            Match { verdict: judge_shell_line(&run.shell_commands(), execution), rule: None }
        }
        None => invocation.find(execution, grants),
    };
    if run.builtin_output().is_some() && rule.is_none_or(|rule| rule.action == Ruling::Allow) {
        return Verdict::new(Ruling::Allow, "built-in", None);
    }
    if verdict.ruling == Ruling::Deny {
        return verdict;
    }

    if verdict.ruling == Ruling::Allow
        && let Some(why) = objection(run, rule)
    {
        verdict.ruling = Ruling::Confirm;
        verdict.explain(&why);
    }
    let is_expected = expects_sandbox(execution, rule, &run.target);
    let is_chosen =
        |rule: &CommandRule| rule.action == Ruling::Confirm && rule.sandboxed == Some(true);
    let is_wanted = run.sandbox_wish == Some(true)
        || (is_expected
            && (verdict.ruling == Ruling::Allow
                || settings.sandbox.approved
                || rule.is_some_and(is_chosen)));
    if !is_wanted {
        return verdict;
    }

    let availability = if run.target.is_remote() {
        Err("there is none on an SSH target".to_owned())
    } else {
        sandbox()
    };
    match availability {
        Ok(()) if run.sandbox_wish == Some(false) => {
            verdict.explain("The configuration keeps it in the sandbox even once approved.")
        }
        Ok(()) => {}
        Err(ref why) => {
            let why = why.trim_end_matches('.');
            verdict.explain(&format!(
                "With no sandbox, it needs a person and runs with their rights: {why}."
            ));
            if verdict.ruling == Ruling::Allow && run.sandbox_wish.is_none() {
                verdict.explain("`sandboxed: false` in the configuration lets it run unasked.");
            }
            verdict.ruling = Ruling::Confirm;
        }
    }
    Verdict { sandboxed: availability.is_ok(), ..verdict }
}

/// Why a command that is allowed needs a person all the same.
fn objection(run: &Run, rule: Option<&CommandRule>) -> Option<String> {
    let is_listed = |name: &&String| rule.is_some_and(|rule| rule.env.contains(name));
    match run.env.keys().find(|name| !is_listed(name)) {
        Some(name) => {
            Some(format!("It sets {}, which no rule for it lists under `env`.", abridge(name)))
        }
        None => (run.sandbox_wish == Some(false))
            .then(|| "`sandboxed: false` from the agent always needs a person.".to_owned()),
    }
}

/// The nearest `sandboxed` setting: the rule's or its command's, the target's, then the global one.
fn expects_sandbox(execution: &Execution, rule: Option<&CommandRule>, target: &Target) -> bool {
    let of_target = || execution.server(&target.name)?.sandboxed;
    rule.and_then(|rule| rule.sandboxed).or_else(of_target).unwrap_or(execution.sandboxed)
}

/// A command prefix that runs with no prompt.
#[derive(Debug, Serialize)]
pub(crate) struct Unasked {
    /// `*` for any command.
    pub command: String,
    pub sandboxed: bool,
    /// Narrower commands that ask or are denied.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub except: Vec<String>,
    /// When a grant ends.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<Timestamp>,
}

/// What runs with no prompt on the default target.
pub(crate) fn commands_without_asking(
    settings: &Settings,
    grants: &[Grant],
    has_sandbox: bool,
) -> Vec<Unasked> {
    let execution = &settings.execution;
    let Some(target) = execution.server(&execution.default_server).map(|server| &server.target)
    else {
        return Vec::new();
    };
    let words =
        |rule: &CommandRule| [std::slice::from_ref(&rule.command), &rule.prefix].concat().join(" ");
    let holds_back = |rule: &&CommandRule| rule.action != Ruling::Allow;
    let entry = |allowed: &CommandRule, name: String, until| {
        let program = execution.server(&target.name)?.mappings.map(&allowed.command);
        let Match { verdict, rule } =
            Invocation { program: &program, args: &allowed.prefix, executable: None, target }
                .find(execution, grants);
        let narrower = execution.commands.named(&allowed.command).filter(holds_back);
        let narrower = narrower.filter(|other| {
            other.prefix.len() > allowed.prefix.len() && other.prefix.starts_with(&allowed.prefix)
        });
        (verdict.ruling == Ruling::Allow && verdict.rule == name).then(|| Unasked {
            command: words(allowed),
            sandboxed: expects_sandbox(execution, rule, target),
            except: narrower.map(words).collect(),
            until,
        })
    };

    let by_default = (execution.default_action == Ruling::Allow).then(|| Unasked {
        command: "*".to_owned(),
        sandboxed: expects_sandbox(execution, None, target),
        except: execution.commands.iter().filter(holds_back).map(words).collect(),
        until: None,
    });
    let by_rule = execution
        .commands
        .iter()
        .filter(|rule| !holds_back(rule))
        .filter_map(|rule| entry(rule, rule.name(), None));
    let by_grant = grants.iter().filter_map(|grant| {
        entry(&grant.command_rule(target)?, grant.name(), Some(grant.expires_at))
    });
    let can_run = |entry: &Unasked| !entry.sandboxed || (has_sandbox && !target.is_remote());
    by_default.into_iter().chain(by_rule).chain(by_grant).filter(can_run).collect()
}
