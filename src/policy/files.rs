//! Judges a change by the strictest verdict on any of its paths.
//! A grant beats neither a deny rule nor a control file.

use std::mem::discriminant;

use super::grants::{Grant, Scope};
use super::verdict::Verdict;
use crate::change::{Change, CommandOrigin, PathChange};
use crate::config::{FileRule, FileRules, Ruling};
use crate::workspace::{RelPath, View};

/// How many rules an allowed change cites at most.
const CITED_RULES: usize = 5;

pub(crate) fn judge_change(change: &Change, view: &View, grants: &[Grant]) -> Verdict {
    match change.command() {
        Some(run) => judge_command_change(change, run, view, grants),
        None => judge_paths(&change.paths(), view, grants),
    }
}

pub(crate) fn judge_paths(paths: &[&RelPath], view: &View, grants: &[Grant]) -> Verdict {
    let (judge, controls) = (PathJudge::new(view, grants), view.control_paths());
    let decide = |path: &str| match judge.by_rules(path) {
        ground if ground.ruling() != Ruling::Deny && controls.include(path) => Ground::ControlPath,
        ground => ground,
    };
    judge.strictest(paths.iter().map(|&path| (Some(path), decide(path.as_str()))))
}

/// It asks nothing of the disk: each entry says what its path was before the command ran.
fn judge_command_change(
    change: &Change,
    run: &CommandOrigin,
    view: &View,
    grants: &[Grant],
) -> Verdict {
    let judge = PathJudge::new(view, grants);
    let files =
        change.judged_entries().map(|entry| (Some(&entry.path), judge.of_command(entry, run)));
    let hiding = change.git().and_then(|git| git.control_reason());
    if change.is_empty() && hiding.is_none() {
        return Verdict::new(Ruling::Allow, "disposable", None);
    }
    let mut others = Vec::new();
    if change.git().is_some_and(|git| !git.is_empty()) {
        others.push(match view.settings.git.changes {
            Ruling::Confirm if run.changes_are_approved => Ground::Command,
            ruling => Ground::Git(ruling),
        });
    }
    others.extend(hiding.as_deref().map(Ground::GitControl));
    let mut verdict = judge.strictest(files.chain(others.into_iter().map(|ground| (None, ground))));
    if change.is_too_large_to_undo() && verdict.ruling != Ruling::Deny {
        if verdict.ruling == Ruling::Allow {
            verdict = Verdict::new(Ruling::Confirm, "too-large-to-undo", None);
        }
        verdict.explain(
            "It replaces or deletes more than can be kept, so it cannot be undone in full.",
        );
    }
    verdict
}

/// What decided one part of a change.
#[derive(Clone, Copy)]
enum Ground<'a> {
    Default(Ruling),
    Rule(&'a FileRule),
    Grant(&'a Grant),
    ControlPath,
    /// A person approved the command, or its rule says `changes: allow`.
    Command,
    IgnoredFile,
    SecretFile,
    Git(Ruling),
    GitControl(&'a str),
}

impl Ground<'_> {
    fn ruling(self) -> Ruling {
        match self {
            Self::Default(ruling) | Self::Git(ruling) => ruling,
            Self::Rule(rule) => rule.action,
            Self::Grant(_) | Self::Command | Self::IgnoredFile => Ruling::Allow,
            Self::ControlPath | Self::SecretFile | Self::GitControl(_) => Ruling::Confirm,
        }
    }

    /// Among equal rulings, a person is told first of what no rule could have allowed.
    fn weight(self) -> (Ruling, bool) {
        (self.ruling(), matches!(self, Self::ControlPath | Self::SecretFile | Self::GitControl(_)))
    }

    fn is_same_as(self, other: Self) -> bool {
        match (self, other) {
            (Self::Rule(one), Self::Rule(other)) => std::ptr::eq(one, other),
            (Self::Grant(one), Self::Grant(other)) => std::ptr::eq(one, other),
            _ => discriminant(&self) == discriminant(&other),
        }
    }

    fn verdict(self) -> Verdict {
        let (rule, reason) = match self {
            Self::Default(ruling) => return Verdict::by_default(ruling),
            Self::Rule(rule) => (rule.name(), rule.reason.as_deref()),
            Self::Grant(grant) => (grant.name(), None),
            Self::ControlPath => (
                "control-file".into(),
                Some(
                    "A control file tells other programs what to run, so it always needs a person.",
                ),
            ),
            Self::Command => ("command".into(), None),
            Self::IgnoredFile => ("ignored-file".into(), None),
            Self::SecretFile => (
                "secret-file".into(),
                Some("A command's change to a secret file always needs a person."),
            ),
            Self::Git(_) => ("git.changes".into(), None),
            Self::GitControl(reason) => ("control-file".into(), Some(reason)),
        };
        Verdict::new(self.ruling(), rule, reason.map(str::to_owned))
    }
}

struct PathJudge<'a> {
    view: &'a View,
    granted: Vec<(&'a Grant, FileRules)>,
}

impl<'a> PathJudge<'a> {
    fn new(view: &'a View, grants: &'a [Grant]) -> Self {
        let granted = grants.iter().filter_map(|grant| Some((grant, rules_of(grant)?)));
        Self { view, granted: granted.collect() }
    }

    fn by_rules(&self, path: &str) -> Ground<'a> {
        let filesystem = &self.view.settings.filesystem;
        let rule = filesystem.rules.last_match(path);
        let ground = rule.map_or(Ground::Default(filesystem.default_action), Ground::Rule);
        if ground.ruling() == Ruling::Allow || rule.is_some_and(|rule| rule.action == Ruling::Deny)
        {
            return ground;
        }
        let granted = self.granted.iter().rfind(|(_, rules)| rules.last_match(path).is_some());
        granted.map_or(ground, |(grant, _)| Ground::Grant(grant))
    }

    fn of_command(&self, entry: &PathChange, run: &CommandOrigin) -> Ground<'a> {
        let PathChange { path, before, after, .. } = entry;
        let is_file = [before, after].iter().any(|node| !node.is_absent() && !node.is_folder());
        let deletes = !before.is_absent() && discriminant(before) != discriminant(after);
        match self.by_rules(path.as_str()) {
            ground if ground.ruling() == Ruling::Deny => ground,
            _ if entry.control || path.is_in_git() => Ground::ControlPath,
            _ if entry.secret || is_file && self.view.guards().is_secret(path.as_str()) => {
                Ground::SecretFile
            }
            ground if ground.ruling() == Ruling::Allow => ground,
            _ if run.changes_are_approved => Ground::Command,
            Ground::Default(_) if entry.ignored && !deletes => Ground::IgnoredFile,
            ground => ground,
        }
    }

    fn strictest<'b>(
        &self,
        parts: impl Iterator<Item = (Option<&'b RelPath>, Ground<'b>)>,
    ) -> Verdict {
        let (mut strictest, mut grounds) =
            (None::<(Option<&RelPath>, Ground)>, Vec::<Ground>::new());
        for (path, ground) in parts {
            if strictest.is_none_or(|(_, so_far)| ground.weight() > so_far.weight()) {
                strictest = Some((path, ground));
            }
            if !grounds.iter().rev().any(|known| known.is_same_as(ground)) {
                grounds.push(ground);
            }
        }
        let Some((path, ground)) = strictest else {
            return Verdict::by_default(self.view.settings.filesystem.default_action);
        };
        let mut verdict = ground.verdict();
        if verdict.ruling == Ruling::Allow {
            let mut rules: Vec<_> = grounds.iter().map(|ground| ground.verdict().rule).collect();
            rules.sort_unstable();
            rules.dedup();
            rules.truncate(CITED_RULES);
            verdict.rule = rules.join(", ");
        } else if let Some(path) = path
            && grounds.iter().any(|other| other.weight() != ground.weight())
        {
            verdict.explain(&format!("This is because of `{path}`."));
        }
        verdict
    }
}

fn rules_of(grant: &Grant) -> Option<FileRules> {
    let Scope::Path { glob } = &grant.scope else {
        return None;
    };
    Some(FileRules(vec![FileRule::new(glob, Ruling::Allow, None).ok()?]))
}
