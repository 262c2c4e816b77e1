//! The command rules as written, indexed so that a look-up costs the same for five as for five hundred.
//! This file finds candidates; `policy` decides among them.

use std::collections::HashMap;
use std::path::PathBuf;

use clap::ValueEnum;
use serde::Serialize;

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

    /// An allow rule needs its words first. The others find theirs in order, with anything between.
    pub(crate) fn fits(&self, args: &[String]) -> bool {
        match self.action {
            Ruling::Allow => args.starts_with(&self.prefix),
            Ruling::Confirm | Ruling::Deny => {
                // A missing comma, as in `[push --force]`, must not switch a guard off.
                in_order(self.prefix.iter().map(String::as_str), args)
                    || in_order(self.prefix.iter().flat_map(|words| words.split(' ')), args)
            }
        }
    }
}

fn in_order<'a>(mut words: impl Iterator<Item = &'a str>, args: &[String]) -> bool {
    let mut args = args.iter();
    words.all(|word| args.any(|arg| arg == word))
}

#[derive(Debug, Default)]
pub(crate) struct CommandRules {
    rules: Vec<CommandRule>,
    by_name: HashMap<String, Vec<usize>>,
}

impl CommandRules {
    pub(super) fn push(&mut self, rule: CommandRule) {
        self.by_name
            .entry(program_name(&rule.command).to_lowercase())
            .or_default()
            .push(self.rules.len());
        self.rules.push(rule);
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &CommandRule> {
        self.rules.iter()
    }

    /// The rules for any program with this one's name, in any letter case, in the order written.
    pub(crate) fn named(&self, program: &str) -> impl Iterator<Item = &CommandRule> {
        let indices = self.by_name.get(&program_name(program).to_lowercase());
        indices.into_iter().flatten().map(|&index| &self.rules[index])
    }

    /// Of the rules that fit the arguments and pass `applies`, the longest, then the later.
    pub(crate) fn best(
        &self,
        program: &str,
        args: &[String],
        applies: impl Fn(&CommandRule) -> bool,
    ) -> Option<&CommandRule> {
        self.named(program)
            .filter(|rule| rule.fits(args) && applies(rule))
            .max_by_key(|rule| rule.prefix.len())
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
