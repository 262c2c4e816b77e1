//! What "approve and grant the like" grants: never more than the person can read in one line each.

use std::collections::BTreeSet;
use std::time::Duration;

use super::{Grant, Ruling, Scope};
use crate::action::Action;
use crate::base::Risk;
use crate::command::{ExecutableSource, Run};
use crate::config::FileRule;
use crate::workspace::{Guards, RelPath};

impl Grant {
    /// Grants that cover this action and its near kin. There are none for what always needs a
    /// person: a shell line or a control file.
    pub(crate) fn like(action: &Action, duration: Duration) -> Vec<Self> {
        let scopes = match action {
            Action::Run(run) => Vec::from_iter(like_command(run)),
            Action::Change(change) => like_paths(&change.paths()),
        };
        scopes.into_iter().map(|scope| Self::new(scope, duration)).collect()
    }
}

/// A runner is granted up to its subcommand. Anything riskier keeps all its words, since what
/// follows `rm` or `sh` is the whole point.
fn like_command(run: &Run) -> Option<Scope> {
    if run.shell_line.is_some() {
        return None;
    }
    let is_word = |arg: &&String| !arg.starts_with(['-', '+']);
    let kept = match run
        .args
        .iter()
        .take_while(is_word)
        .map(String::as_str)
        .take(2)
        .collect::<Vec<_>>()[..]
    {
        _ if run.risk == Risk::High => run.args.len(),
        [] => run.args.len(),
        ["run", _] => 2,
        _ => 1,
    };
    let off_path =
        run.executable.as_ref().filter(|executable| executable.origin != ExecutableSource::Path);
    Some(Scope::Command {
        program: run.program.clone(),
        args: run.args[..kept].to_vec(),
        path: off_path.map(|executable| executable.found.clone()),
        server: run.target.is_remote().then(|| run.target.name.clone()),
    })
}

/// The folders that the paths are in. At the top that would be everything, so there the name stands.
pub(super) fn like_paths(paths: &[&RelPath]) -> Vec<Scope> {
    let guards = Guards::new(&[], &[]);
    let paths = paths.iter().map(|path| path.as_str()).filter(|path| !guards.is_control(path));
    let places: BTreeSet<(&str, &str)> = paths
        .map(|path| path.rsplit_once('/').map_or((path, ""), |(folder, _)| (folder, "/**")))
        .collect();
    let is_covered = |place: &str, rest: &str| {
        let above = place
            .match_indices('/')
            .map(|(end, _)| &place[..end])
            .chain(rest.is_empty().then_some(place));
        above.into_iter().any(|folder| places.contains(&(folder, "/**")))
    };
    let glob = |(place, rest): &(&str, &str)| {
        let anchor = if rest.is_empty() || place.starts_with(['~', '!']) { "./" } else { "" };
        format!("{anchor}{}{rest}", globset::escape(place))
    };
    let globs = places.iter().filter(|(place, rest)| !is_covered(place, rest)).map(glob);
    globs
        .filter(|glob| FileRule::new(glob, Ruling::Allow, None).is_ok())
        .map(|glob| Scope::Path { glob })
        .collect()
}
