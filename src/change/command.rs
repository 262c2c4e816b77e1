//! The change that a command made: in an overlay's upper folder, or between two checkpoints.

use std::io::Read;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::disk::Disk;
use super::entry::{PathChange, drop_largest_old_contents, most_kept_bytes};
use super::node::{Node, RawPath};
use super::{Change, ChangeOrigin, ChangeParts};
use crate::base::{Code, Outcome, Result, ToolError};
use crate::git_change::GitChange;
use crate::store::{Hold, Store};
use crate::workspace::{RelPath, SECRET_HEAD_BYTES, View};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct CommandOrigin {
    pub execution_id: String,
    /// The command, as a person is shown it.
    pub command: String,
    /// Whether a person approved the command, or its rule says `changes: allow`.
    #[serde(rename = "settles_confirm")]
    pub changes_are_approved: bool,
    /// What the agent says that it is for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// How it went wrong, such as "exited with code 2". A staged command may then be half done.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
}

/// What [`Change::of_command`] is made from.
pub(crate) struct CommandChange {
    pub run: CommandOrigin,
    /// One for every path, in any order, with each child of a new or deleted folder.
    pub entries: Vec<PathChange>,
    pub disposable: Vec<DisposableMove>,
    /// Where the new files wait. With none, the change has been made already.
    pub staging: Option<Hold>,
    pub not_covered: Vec<String>,
    pub git: Option<GitChange>,
}

/// One rename of a file, a link or a whole folder that is neither judged nor undoable.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "StoredMove", into = "StoredMove")]
pub(crate) struct DisposableMove {
    /// Relative to the workspace.
    pub path: PathBuf,
    /// What takes its place, under the hold's folder. `None` deletes.
    pub source: Option<PathBuf>,
}

/// What a staged command's change has beside its entries.
#[derive(Clone, Debug)]
pub(crate) struct Staging {
    pub hold: Hold,
    pub touched: Vec<(RelPath, SystemTime)>,
    pub disposable: Vec<DisposableMove>,
    pub ended_at: SystemTime,
    /// Whether it has been stored as a request.
    pub has_waited: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct StagingManifest {
    hold: String,
    touched: Vec<(RelPath, SystemTime)>,
    disposable: Vec<DisposableMove>,
    ended_at: SystemTime,
}

impl StagingManifest {
    pub(super) fn of(staging: &Staging) -> Self {
        let Staging { hold, touched, disposable, ended_at, .. } = staging.clone();
        Self { hold: hold.id().to_owned(), touched, disposable, ended_at }
    }

    pub(super) fn reopen(self, store: &Store) -> Staging {
        let Self { hold, touched, disposable, ended_at } = self;
        Staging {
            hold: store.existing_hold(&hold),
            touched,
            disposable,
            ended_at,
            has_waited: true,
        }
    }
}

impl Staging {
    /// The file in the hold that lists the disposable moves, from the first of them to the last.
    pub(crate) const LANDING_PLAN: &str = "landing";

    pub(super) fn deleted_paths(&self) -> impl Iterator<Item = &str> {
        let deletions = self.disposable.iter().filter(|one| one.source.is_none());
        deletions.filter_map(|one| one.path.to_str())
    }
}

impl Change {
    pub(crate) fn of_command(view: &View, made: CommandChange) -> Result<Self> {
        let CommandChange { run, mut entries, mut disposable, staging, mut not_covered, git } =
            made;
        entries.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        // The files that have only a new mtime.
        let mut touched = Vec::new();
        entries.retain(|entry| {
            let is_same = entry.before == entry.after;
            if is_same && let Some(time) = entry.modified {
                touched.push((entry.path.clone(), time));
            }
            !is_same
        });
        touched.retain(|(path, time)| is_storable(*time) && RelPath::parse(path.as_str()).is_ok());
        for entry in &mut entries {
            entry.modified = entry.modified.filter(|&time| is_storable(time));
            if staging.is_some() {
                entry.secret |= holds_secret(view, entry)?;
                check_landable(entry)?;
            }
        }
        not_covered.extend(drop_largest_old_contents(
            &mut entries,
            most_kept_bytes(&view.settings.retention),
        ));
        let staging = staging.map(|hold| {
            for source in disposable.iter_mut().filter_map(|one| one.source.as_mut()) {
                if let Ok(relative) = source.strip_prefix(hold.folder()) {
                    *source = relative.to_owned();
                }
            }
            Staging { hold, touched, disposable, ended_at: SystemTime::now(), has_waited: false }
        });
        let parts = ChangeParts::new(ChangeOrigin::Command(run), entries);
        let change: Self = ChangeParts { git, staging, not_covered, ..parts }.into();
        if change.staging().is_some() {
            Disk::new(view).check_parents_changeable(&change)?;
        }
        Ok(change)
    }

    pub(crate) fn command(&self) -> Option<&CommandOrigin> {
        match self.origin() {
            ChangeOrigin::Command(run) => Some(run),
            _ => None,
        }
    }

    /// Notes how its command ended, for the person who decides on it.
    #[must_use]
    pub(crate) fn after_ending(mut self, outcome: Outcome, exit_code: Option<i32>) -> Self {
        let failure = match (outcome, exit_code) {
            (Outcome::Succeeded, _) => return self,
            (Outcome::TimedOut, _) => "ran out of time".to_owned(),
            (_, Some(code)) => format!("exited with code {code}"),
            (_, None) => "was stopped".to_owned(),
        };
        let parts = Arc::make_mut(&mut self.0);
        if let ChangeOrigin::Command(run) = &mut parts.origin {
            (run.failure, parts.encoded) = (Some(failure), Default::default());
        }
        self
    }

    pub(crate) fn staging(&self) -> Option<&Staging> {
        self.0.staging.as_ref()
    }

    /// Whether it overwrites or deletes more than can be kept. [`Self::not_covered`] names the files.
    pub(crate) fn is_too_large_to_undo(&self) -> bool {
        self.0.entries.iter().any(|entry| entry.before.content().is_some_and(|old| !old.is_kept()))
    }

    /// Whether landing it would do nothing at all, to disposable folders and mtimes either.
    pub(crate) fn has_nothing_to_land(&self) -> bool {
        let is_idle =
            |staging: &Staging| staging.touched.is_empty() && staging.disposable.is_empty();
        self.is_empty() && self.git().is_none() && self.staging().is_none_or(is_idle)
    }

    /// Removes the staging folder, if there is one. What an error leaves is removed later, as is a
    /// folder that recovery needs.
    pub(crate) fn discard(&self) -> Result<()> {
        match self.staging() {
            Some(Staging { hold, .. }) if !hold.has_file(Staging::LANDING_PLAN) => hold.remove(),
            _ => Ok(()),
        }
    }
}

fn is_storable(time: SystemTime) -> bool {
    time >= SystemTime::UNIX_EPOCH
}

fn holds_secret(view: &View, entry: &PathChange) -> Result<bool> {
    let (guards, path) = (view.guards(), entry.path.as_str());
    let Some(old) = entry.before.content() else {
        return Ok(false);
    };
    let mut head = Vec::new();
    let read = old.open()?.take(SECRET_HEAD_BYTES as u64).read_to_end(&mut head);
    read.map_err(|error| ToolError::io(format_args!("Cannot read {path}"), &error))?;
    Ok(guards.is_secret(path) || guards.is_secret_content(path, &head))
}

fn check_landable(entry: &PathChange) -> Result<()> {
    let (needed, access) = match &entry.after {
        Node::Folder(access) => (0o500, access),
        Node::File(_, access) => (0o400, access),
        Node::Absent | Node::Link(_) => return Ok(()),
    };
    if access.mode & needed != needed {
        return Err(Code::PermissionDenied.error(format!(
            "{} has mode {:04o}, so its owner could neither review nor undo it. Give it a mode \
             that its owner can read.",
            entry.path, access.mode
        )));
    }
    entry.check_no_more_placeholders_than(&entry.before)
}

/// A [`DisposableMove`] whose paths can be stored even if they are not UTF-8.
#[derive(Serialize, Deserialize)]
struct StoredMove(RawPath, Option<RawPath>);

impl From<DisposableMove> for StoredMove {
    fn from(DisposableMove { path, source }: DisposableMove) -> Self {
        Self(path.into_os_string().into(), source.map(|source| source.into_os_string().into()))
    }
}

impl From<StoredMove> for DisposableMove {
    fn from(StoredMove(path, source): StoredMove) -> Self {
        Self {
            path: path.as_os_str().into(),
            source: source.map(|source| source.as_os_str().into()),
        }
    }
}
