//! Which rule or grant speaks for a command. The longest prefix wins, then the later rule; a grant
//! is later than every rule, and never beats a deny rule.

use std::collections::HashSet;
use std::path::Path;

use super::grants::Grant;
use super::verdict::Verdict;
use crate::base::{Platform, abridge};
use crate::command::{ExecutableSource, Location};
use crate::config::{
    CommandRule, Execution, Ruling, Target, is_path, program_name, without_suffix,
};
use crate::sys::PLATFORM;

/// The part of a command that rules look at.
pub(super) struct Invocation<'a> {
    pub program: &'a str,
    pub args: &'a [String],
    /// How many of the first arguments are not computed. An allow rule sees only those.
    pub known_args: usize,
    /// Without one, the program is taken at its word.
    pub location: Option<&'a Location>,
    pub target: &'a Target,
}

/// The winner's verdict, before the environment and the sandbox have their say.
pub(super) struct Match<'a> {
    pub verdict: Verdict,
    /// The rule whose settings hold: the best one or, if a grant wins, that of the granted words.
    pub rule: Option<&'a CommandRule>,
}

impl Invocation<'_> {
    pub(super) fn find<'a>(&self, execution: &'a Execution, grants: &[Grant]) -> Match<'a> {
        let allows = |rule: &CommandRule| {
            rule.prefix.len() <= self.known_args && self.is_named_by(rule, execution)
        };
        let applies = |rule: &CommandRule| rule.action != Ruling::Allow || allows(rule);
        let rule = execution.commands.best(self.program, self.args, applies);
        let mut verdict =
            rule.map_or_else(|| Verdict::by_default(execution.default_action), verdict_of);
        if verdict.ruling == Ruling::Allow || rule.is_some_and(|rule| rule.action == Ruling::Deny) {
            return Match { verdict, rule };
        }

        let covers = |granted: &CommandRule| {
            granted.prefix.len() >= rule.map_or(0, |rule| rule.words().count())
                && granted.fits(self.args)
                && allows(granted)
        };
        let granted = grants
            .iter()
            .rev()
            .find_map(|grant| Some((grant, grant.command_rule(self.target).filter(covers)?)));
        if let Some((grant, granted)) = granted {
            // A confirm rule fits loosely, so the agent could otherwise pick one by adding a word,
            // and run `npm test publish` unasked with the `sandboxed: false` of `npm publish`.
            let is_for_this_program = |rule: &CommandRule| self.is_named_by(rule, execution);
            let rule = execution.commands.best(self.program, &granted.prefix, is_for_this_program);
            return Match { verdict: Verdict::new(Ruling::Allow, grant.name(), None), rule };
        }
        if let Some(missed) =
            execution.commands.best(self.program, self.args, |_| true).filter(|rule| !applies(rule))
        {
            let only = if is_path(&missed.command, self.platform()) {
                "that exact path"
            } else {
                "the program that its bare name finds on PATH, outside the workspace"
            };
            verdict.explain(&format!("{} allows only {only}.", missed.name()));
        }
        Match { verdict, rule }
    }

    /// Whether this is the very program that an allow rule means, and not just one of that name.
    fn is_named_by(&self, rule: &CommandRule, execution: &Execution) -> bool {
        let platform = self.platform();
        let same = |a: &str, b: &str| match (without_suffix(a), without_suffix(b)) {
            (a, b) if platform == Platform::Windows => {
                a.replace('/', "\\").eq_ignore_ascii_case(&b.replace('/', "\\"))
            }
            (a, b) => a == b,
        };
        let same_file = |a: &Path, b: &Path| same(&a.to_string_lossy(), &b.to_string_lossy());
        match (self.location, &rule.path) {
            (Some(executable), Some(path)) => same_file(&executable.found, path),
            (Some(executable), None) => {
                executable.origin == ExecutableSource::Path && same(self.program, &rule.command)
            }
            (None, _) => {
                let configured = execution.target(&self.target.name);
                configured.is_some_and(|configured| {
                    same(self.program, &configured.mappings.map(&rule.command))
                })
            }
        }
    }

    fn platform(&self) -> Platform {
        if self.target.is_remote() { self.target.platform } else { PLATFORM }
    }
}

/// A Windows shell line needs a person, unless it shows the words of something that is denied.
pub(super) fn judge_windows_line(commands: &[Vec<String>], execution: &Execution) -> Verdict {
    let words = commands.concat();
    let mut seen = HashSet::new();
    for (at, word) in
        words.iter().enumerate().filter(|(_, word)| seen.insert(program_name(word).to_lowercase()))
    {
        // The words may be those of several commands, so none is taken for the subcommand.
        let denials = execution.commands.named(word).filter(|rule| {
            rule.action == Ruling::Deny && rule.finds_its_words_in(&words[at + 1..])
        });
        if let Some(rule) = denials.max_by_key(|rule| rule.words().count()) {
            return verdict_of(rule);
        }
    }
    // A `;` must not turn what the default denies into a question.
    let has_no_rule = |(program, args): &(&String, &[String])| {
        execution.commands.best(program, args, |_| true).is_none()
    };
    if execution.default_action == Ruling::Deny
        && let Some((program, _)) =
            commands.iter().filter_map(|words| words.split_first()).find(has_no_rule)
    {
        let mut verdict = Verdict::by_default(Ruling::Deny);
        verdict.explain(&format!("No rule covers `{}`.", abridge(program)));
        return verdict;
    }
    Verdict::new(
        Ruling::Confirm,
        Verdict::SHELL_SYNTAX_RULE,
        Some("A Windows command with shell syntax always needs a person.".to_owned()),
    )
}

pub(super) fn verdict_of(rule: &CommandRule) -> Verdict {
    Verdict::new(rule.action, rule.name(), rule.reason.clone())
}
