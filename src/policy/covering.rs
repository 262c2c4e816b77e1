//! The grants that cover a request, and others like it: one line for the person to read for each.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use super::grants::{Grant, Grants, Scope};
use super::parts::Findings;
use crate::action::Action;
use crate::base::Risk;
use crate::command::line::{Part, PartKind};
use crate::command::{self, ExecutableSource, GitCommand, Run};
use crate::config::{FileRule, Ruling, is_path, resolve_path};
use crate::sys::PLATFORM;
use crate::workspace::{Guards, RelPath, View, parent_folders};

/// How much more than the request itself a grant covers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Breadth {
    /// Commands that start with all its words; the same files.
    Exact,
    /// A runner or a git subcommand with any arguments; the files' folders.
    #[default]
    Usual,
    /// One step more of the program; the files' top-level folders.
    Wide,
}

impl Breadth {
    pub(crate) fn wider(self) -> Self {
        if self == Self::Exact { Self::Usual } else { Self::Wide }
    }

    pub(crate) fn narrower(self) -> Self {
        if self == Self::Wide { Self::Usual } else { Self::Exact }
    }
}

impl Grant {
    /// There are none for the parts of a line that are allowed already, nor for what always needs
    /// a person: a control file, or a part that cannot be known before it runs.
    pub(crate) fn covering(
        action: &Action,
        view: &View,
        breadth: Breadth,
        duration: Option<Duration>,
    ) -> Vec<Self> {
        let scopes = match action {
            Action::Run(run) => command_scopes(run, view, breadth),
            Action::Host(access) => vec![Scope::Host { host: access.address() }],
            Action::Change(change) => path_scopes(&change.paths(), view.guards(), breadth),
        };
        scopes.into_iter().map(|scope| Self::lasting(scope, duration)).collect()
    }
}

fn command_scopes(run: &Run, view: &View, breadth: Breadth) -> Vec<Scope> {
    let (parts, mut scopes) = (run.parts(), Vec::new());
    let granted = Grants::new(view.workspace.state().clone()).live().unwrap_or_default();
    for finding in Findings::of(run, &parts, view, &granted).list {
        let part = finding.part;
        let is_program = matches!(part.kind, PartKind::Program | PartKind::Wrapper { .. });
        if !is_program || finding.verdict.ruling != Ruling::Confirm {
            continue;
        }
        let mut words: Vec<String> =
            part.words.iter().map_while(|word| Some(word.as_known()?.to_owned())).collect();
        words.truncate(kept_words(
            &words,
            command::part_risk(part, run, view.workspace.root()),
            breadth,
        ));
        let scope = Scope::Command {
            program: words.remove(0),
            args: words,
            path: file_off_path(part, run, view),
            server: Some(run.target.name.clone()).filter(|_| run.target.is_remote()),
        };
        if !scopes.contains(&scope) {
            scopes.push(scope);
        }
    }
    scopes
}

/// Anything risky keeps all its words, since what follows `rm` or `sh` is the whole point.
fn kept_words(words: &[String], risk: Risk, breadth: Breadth) -> usize {
    let usual = match (command::runner_length(words), GitCommand::of(words)) {
        _ if risk == Risk::High => words.len(),
        (Some(length), _) => length,
        (_, Some(git)) => words.len() - git.args.len(),
        _ if risk == Risk::Low => 1,
        _ => words.len(),
    };
    match breadth {
        Breadth::Exact => words.len(),
        Breadth::Usual => usual,
        Breadth::Wide if usual > 2 => 2,
        Breadth::Wide => 1,
    }
}

/// The file, if the program's bare name would not mean it.
fn file_off_path(part: &Part, run: &Run, view: &View) -> Option<PathBuf> {
    let program = &part.words[0].text;
    let (found, origin) = match &run.executable {
        None => return None,
        Some(executable) if *program == run.program && run.shell_line.is_none() => {
            (executable.found.clone(), executable.origin)
        }
        Some(_) if is_path(program, PLATFORM) => {
            return Some(resolve_path(
                program,
                &run.directory(view).join(part.directories.first()?),
            ));
        }
        Some(_) => command::locate_on_path(program, view).map(|file| (file.found, file.origin))?,
    };
    Some(found).filter(|_| origin != ExecutableSource::Path)
}

/// The folders that the paths are in. At the top that would be everything, so there the name stands.
pub(super) fn path_scopes<'a>(
    paths: &[&'a RelPath],
    guards: &Guards,
    breadth: Breadth,
) -> Vec<Scope> {
    let paths = paths.iter().map(|path| path.as_str()).filter(|path| !guards.is_control(path));
    let folder = |path: &'a str| match breadth {
        Breadth::Exact => None,
        Breadth::Usual => path.rsplit_once('/'),
        Breadth::Wide => path.split_once('/'),
    };
    let places: BTreeSet<(&str, &str)> =
        paths.map(|path| folder(path).map_or((path, ""), |(folder, _)| (folder, "/**"))).collect();
    let is_covered = |place: &str, rest: &str| {
        let mut above = parent_folders(place).chain(rest.is_empty().then_some(place));
        above.any(|folder| places.contains(&(folder, "/**")))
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
