//! The paths that the file rules keep a direct command from changing.

use std::path::{Path, PathBuf};

use crate::config::{FileRule, Ruling};
use crate::workspace::{Snapshot, View};

/// Stands for any name in a folder. No rule names it.
const ANY_NAME: &str = "\u{1}";

/// The outermost existing paths that are denied or, unless `changes_are_approved`, that need
/// a person. A folder is one only if all that could ever be in it is.
pub(super) fn restricted_paths(
    tree: &Snapshot,
    view: &View,
    changes_are_approved: bool,
) -> Vec<PathBuf> {
    let filesystem = &view.settings.filesystem;
    let restricts =
        |ruling| ruling == Ruling::Deny || ruling == Ruling::Confirm && !changes_are_approved;
    let rules = &filesystem.rules.0;
    if !restricts(filesystem.default_action) && !rules.iter().any(|rule| restricts(rule.action)) {
        return Vec::new();
    }
    let deciding = |path: &str| filesystem.rules.last_match(path);
    let is_restricted = |path: &str| {
        restricts(deciding(path).map_or(filesystem.default_action, |rule| rule.action))
    };
    let mut paths = tree.paths_where(&|path, is_folder| {
        if !is_folder {
            return is_restricted(path);
        }
        let (child, grandchild) =
            (format!("{path}/{ANY_NAME}"), format!("{path}/{ANY_NAME}/{ANY_NAME}"));
        let decides =
            |rule: &FileRule| deciding(&grandchild).is_some_and(|it| std::ptr::eq(it, rule));
        let mut later = rules.iter().rev().take_while(|rule| !decides(rule));
        is_restricted(&child)
            && is_restricted(&grandchild)
            && !later.any(|rule| !restricts(rule.action) && may_match_inside(&rule.pattern, path))
    });
    if filesystem.rules.has_deny_rule() {
        paths.extend(tree.marked_paths_where(&|path, _| filesystem.rules.denies(path)));
    }
    paths
}

/// What a restricted path is remembered by. A link takes no mount, so it counts as the same only
/// while it is still a link with that target.
pub(super) fn restricted_name(path: &Path, root: &Path) -> String {
    match root.join(path).read_link() {
        Ok(target) => format!("{}\0{}", path.display(), target.display()),
        Err(_) => path.to_string_lossy().into_owned(),
    }
}

/// Goes by the pattern's fixed beginning, so it errs towards yes.
fn may_match_inside(pattern: &str, folder: &str) -> bool {
    let fixed = pattern.split(['*', '?', '[', '{', '\\']).next().unwrap_or_default();
    let (fixed, folder) = (fixed.trim_start_matches(['.', '/']), folder.trim_start_matches('.'));
    let (fixed, folder) = (fixed.to_lowercase(), format!("{}/", folder.to_lowercase()));
    !pattern.contains('/') || fixed.starts_with(&folder) || folder.starts_with(&fixed)
}
