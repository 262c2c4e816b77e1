//! Lists what runs with no request, for the agent to read.

use serde::Serialize;

use super::command::expects_sandbox;
use super::grants::Grant;
use super::matching::{Invocation, Match};
use crate::base::Timestamp;
use crate::config::{CommandRule, Ruling, Settings};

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
    let Some(target) =
        execution.target(&execution.default_target).map(|configured| &configured.target)
    else {
        return Vec::new();
    };
    let words =
        |rule: &CommandRule| [std::slice::from_ref(&rule.command), &rule.prefix].concat().join(" ");
    let holds_back = |rule: &&CommandRule| rule.action != Ruling::Allow;
    let entry = |allowed: &CommandRule, name: String, until| {
        let program = execution.target(&target.name)?.mappings.map(&allowed.command);
        let Match { verdict, rule } = Invocation {
            program: &program,
            args: &allowed.prefix,
            known_args: allowed.prefix.len(),
            location: None,
            target,
        }
        .find(execution, grants);
        let narrower = execution.commands.named(&allowed.command).filter(holds_back);
        let narrower = narrower.filter(|other| {
            other.prefix.len() > allowed.prefix.len() && other.prefix.starts_with(&allowed.prefix)
        });
        if verdict.ruling != Ruling::Allow || verdict.rule != name {
            return None;
        }
        Some(Unasked {
            command: words(allowed),
            sandboxed: expects_sandbox(execution, rule, target),
            except: narrower.map(words).collect(),
            until,
        })
    };

    let any_command = Unasked {
        command: "*".to_owned(),
        sandboxed: expects_sandbox(execution, None, target),
        except: execution.commands.iter().filter(holds_back).map(words).collect(),
        until: None,
    };
    let by_default = Some(any_command).filter(|_| execution.default_action == Ruling::Allow);
    let by_rule = execution
        .commands
        .iter()
        .filter(|rule| !holds_back(rule))
        .filter_map(|rule| entry(rule, rule.name(), None));
    let by_grant = grants
        .iter()
        .filter_map(|grant| entry(&grant.command_rule(target)?, grant.name(), grant.expiry()));
    let can_run = |entry: &Unasked| !entry.sandboxed || (has_sandbox && !target.is_remote());
    by_default.into_iter().chain(by_rule).chain(by_grant).filter(can_run).collect()
}
