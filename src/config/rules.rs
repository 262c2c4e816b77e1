//! The command rules as written, indexed so that a look-up costs the same for five as for five hundred.
//! This file finds candidates; `policy` decides among them.

use std::collections::HashMap;
use std::path::PathBuf;

use clap::ValueEnum;
use serde::Serialize;

use super::folding::fold;
use super::git_words::{git_subcommand_index, is_plain_subcommand};
use crate::base::{Platform, display_as_serialised};

/// What a rule says, from the most to the least permissive.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, ValueEnum, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Ruling {
    Allow,
    #[default]
    Confirm,
    Deny,
}

display_as_serialised!(Ruling);

/// A command, or one of the rules under it with the command's settings filled in.
#[derive(Clone, Debug, Default)]
pub(crate) struct CommandRule {
    /// As written: a name or a path.
    pub command: String,
    /// The local file that `command` names, if it is a path.
    pub path: Option<PathBuf>,
    pub prefix: Vec<String>,
    pub action: Ruling,
    pub reason: Option<String>,
    /// Variables that the agent may supply.
    pub env: Vec<String>,
    pub sandboxed: Option<bool>,
    /// `changes: allow`: what it changes needs no person where the file rules say `confirm`.
    pub allows_changes: bool,
    pub directory: Option<String>,
}

impl CommandRule {
    /// How decisions cite this rule.
    pub(crate) fn name(&self) -> String {
        match self.prefix.as_slice() {
            [] => format!("execution.commands[{}]", self.command),
            words => format!("execution.commands[{}].rules[{}]", self.command, words.join(" ")),
        }
    }

    /// The prefix word by word. A missing comma, as in `[push --force]`, must not weaken a guard.
    pub(crate) fn words(&self) -> impl Iterator<Item = &str> {
        let splits = self.action != Ruling::Allow;
        self.prefix.iter().flat_map(move |item| item.split(move |c| splits && c == ' '))
    }

    pub(crate) fn fits(&self, args: &[String]) -> bool {
        self.finds_its_words_in(args) && !self.is_for_another_subcommand(args)
    }

    /// Whether this is a rule for one of git's subcommands, and `args` plainly run another.
    pub(crate) fn is_for_another_subcommand(&self, args: &[String]) -> bool {
        let Some(own) = self.words().next() else { return false };
        program_name(&self.command).eq_ignore_ascii_case("git")
            && is_plain_subcommand(own)
            && git_subcommand_index(args)
                .is_some_and(|index| args[index] != own && is_plain_subcommand(&args[index]))
    }

    /// An allow rule needs its words first. The others find theirs in order, with anything between,
    /// in any letter case and composition.
    pub(crate) fn finds_its_words_in(&self, args: &[String]) -> bool {
        self.fits_by(args, |arg, word| {
            if arg.is_ascii() && word.is_ascii() {
                arg.eq_ignore_ascii_case(word)
            } else {
                fold(arg) == fold(word)
            }
        })
    }

    fn fits_by(&self, args: &[String], same: fn(&str, &str) -> bool) -> bool {
        let in_order = |words: &mut dyn Iterator<Item = &str>| {
            let mut args = args.iter();
            words.filter(|word| !args.any(|arg| same(arg, word))).count() == 0
        };
        match self.action {
            Ruling::Allow => args.starts_with(&self.prefix),
            Ruling::Confirm | Ruling::Deny => {
                in_order(&mut self.prefix.iter().map(String::as_str)) || in_order(&mut self.words())
            }
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct CommandRules {
    rules: Vec<CommandRule>,
    by_name: HashMap<String, Vec<usize>>,
}

impl CommandRules {
    pub(super) fn push(&mut self, rule: CommandRule) {
        self.by_name.entry(fold(program_name(&rule.command))).or_default().push(self.rules.len());
        self.rules.push(rule);
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &CommandRule> {
        self.rules.iter()
    }

    /// The rules for any program with this one's name, in any letter case, in the order written.
    pub(crate) fn named(&self, program: &str) -> impl Iterator<Item = &CommandRule> {
        let indices = self.by_name.get(&fold(program_name(program)));
        indices.into_iter().flatten().map(|&index| &self.rules[index])
    }

    /// Of the rules that fit the arguments and pass `applies`, the longest, then the later.
    pub(crate) fn best(
        &self,
        program: &str,
        args: &[String],
        applies: impl Fn(&CommandRule) -> bool,
    ) -> Option<&CommandRule> {
        let fitting: Vec<&CommandRule> =
            self.named(program).filter(|rule| rule.fits(args) && applies(rule)).collect();
        let length = |rule: &&CommandRule| rule.words().count();
        let best = fitting.iter().copied().max_by_key(length)?;
        // Ignoring letter case may only tighten: `confirm [-d]` must not soften `deny [-D]`.
        let exact = fitting.into_iter().filter(|rule| rule.fits_by(args, |a, b| a == b));
        Some(exact.max_by_key(length).filter(|exact| exact.action > best.action).unwrap_or(best))
    }
}

/// A program's name without its directory or a Windows suffix.
pub(crate) fn program_name(program: &str) -> &str {
    without_suffix(program.rsplit(['/', '\\']).next().unwrap_or(program))
}

/// A name or path without `.exe`, `.cmd`, `.bat` or `.ps1`.
pub(crate) fn without_suffix(program: &str) -> &str {
    match program.rsplit_once('.') {
        Some((stem, suffix))
            if ["exe", "cmd", "bat", "ps1"].iter().any(|s| suffix.eq_ignore_ascii_case(s)) =>
        {
            stem
        }
        _ => program,
    }
}

/// Whether a program is given as a path, and so is not looked up on PATH.
pub(crate) fn is_path(program: &str, platform: Platform) -> bool {
    program.contains('/') || (platform == Platform::Windows && program.contains(['\\', ':']))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_lose_their_directory_and_windows_suffix() {
        for program in
            ["npm", "/usr/bin/npm", r"C:\node\npm.CMD", "./npm.exe", "npm.ps1", "npm.bat"]
        {
            assert_eq!(program_name(program), "npm");
        }
        assert_eq!(program_name("python3.11"), "python3.11");
    }
}
