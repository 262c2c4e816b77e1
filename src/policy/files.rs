//! Judges a file change by the strictest verdict on any of its paths.
//! A grant beats neither a deny rule nor a control file.

use super::{Controls, Grant, Ruling, Scope, Verdict};
use crate::change::Change;
use crate::config::{FileRule, FileRules};
use crate::workspace::{RelPath, View};

/// How many rules an allowed change cites at most.
const CITED_RULES: usize = 5;

pub(crate) fn judge_change(change: &Change, view: &View, grants: &[Grant]) -> Verdict {
    judge_paths(&change.paths(), view, grants)
}

pub(crate) fn judge_paths(paths: &[&RelPath], view: &View, grants: &[Grant]) -> Verdict {
    let granted: Vec<(&Grant, FileRules)> =
        grants.iter().filter_map(|grant| Some((grant, rules_of(grant)?))).collect();
    let controls = Controls::of(view);
    let verdicts: Vec<(&RelPath, Verdict)> = paths
        .iter()
        .map(|&path| (path, judge_path(path.as_str(), view, &granted, &controls)))
        .collect();
    let Some((path, strictest)) = verdicts.iter().rev().max_by_key(|(_, verdict)| verdict.ruling)
    else {
        return Verdict::by_default(view.settings.filesystem.default_action);
    };

    let mut verdict = strictest.clone();
    if verdict.ruling == Ruling::Allow {
        let mut rules: Vec<&str> =
            verdicts.iter().map(|(_, verdict)| verdict.rule.as_str()).collect();
        rules.sort_unstable();
        rules.dedup();
        rules.truncate(CITED_RULES);
        verdict.rule = rules.join(", ");
    } else if verdicts.iter().any(|(_, other)| other.ruling != verdict.ruling) {
        verdict.explain(&format!("This is because of `{path}`."));
    }
    verdict
}

fn judge_path(
    path: &str,
    view: &View,
    granted: &[(&Grant, FileRules)],
    controls: &Controls,
) -> Verdict {
    let filesystem = &view.settings.filesystem;
    let rule = filesystem.rules.last_match(path);
    let mut verdict = rule.map_or_else(
        || Verdict::by_default(filesystem.default_action),
        |rule| Verdict::new(rule.action, rule.name(), rule.reason.clone()),
    );
    if verdict.ruling != Ruling::Allow
        && rule.is_none_or(|rule| rule.action != Ruling::Deny)
        && let Some((grant, _)) =
            granted.iter().rfind(|(_, rules)| rules.last_match(path).is_some())
    {
        verdict = Verdict::new(Ruling::Allow, grant.name(), None);
    }
    if verdict.ruling != Ruling::Deny && controls.include(path) {
        let reason =
            "A control file tells other programs what to run, so it always needs a person.";
        verdict = Verdict::new(Ruling::Confirm, "control-file", Some(reason.to_owned()));
    }
    verdict
}

fn rules_of(grant: &Grant) -> Option<FileRules> {
    let Scope::Path { glob } = &grant.scope else {
        return None;
    };
    Some(FileRules(vec![FileRule::new(glob, Ruling::Allow, None).ok()?]))
}
