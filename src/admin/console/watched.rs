//! One watched workspace: what its state root holds.
//!
//! A part that cannot be read becomes a problem on the screen, and the others go on working.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::Path;

use super::list::ItemId;
use crate::admin::context::Context;
use crate::approvals::{Approvals, Request, presence};
use crate::audit::AuditReader;
use crate::base::{Failure, Result, Timestamp, escape};
use crate::config::{Config, Reload};
use crate::job::record::{self, RunRecord};
use crate::journal::{ChangeSummary, SET_ASIDE_TOOL};
use crate::policy::{Grant, Grants};
use crate::state::{Lock, RootArgs, StateRoot, default_state_parent};
use crate::sys::tree::FileStamp;

const FINISHED_RUNS: usize = 50;
const RECENT_CHANGES: usize = 20;
const SET_ASIDE: &str = "set aside";

pub(super) struct WatchedWorkspace {
    pub context: Context,
    approvals: Approvals,
    config: Option<Config>,
    pub requests: Vec<Request>,
    pub runs: Vec<RunRecord>,
    pub changes: Vec<ChangeSummary>,
    pub grants: Vec<Grant>,
    pub problems: BTreeMap<&'static str, String>,
    /// The audit log when the finished runs were last read. Every run leaves a line in it.
    runs_read_at: Option<Option<FileStamp>>,
    /// The same, for the search for what has been set aside.
    set_aside_read_at: Option<FileStamp>,
    changes_seen_at: Timestamp,
    _presence: Lock,
}

impl WatchedWorkspace {
    pub(super) fn attach(roots: &RootArgs) -> Result<Self, Failure> {
        let context = Context::open(roots)?;
        Ok(Self {
            approvals: Approvals::new(context.state().clone()),
            _presence: presence::attach(context.state())?,
            context,
            config: None,
            requests: Vec::new(),
            runs: Vec::new(),
            changes: Vec::new(),
            grants: Vec::new(),
            problems: BTreeMap::new(),
            runs_read_at: None,
            set_aside_read_at: None,
            changes_seen_at: Timestamp::now(),
        })
    }

    pub(super) fn log(&self) -> AuditReader {
        AuditReader::new(self.context.state().clone())
    }

    /// Reads the live requests, and says whether they have changed.
    pub(super) fn read_requests(&mut self) -> bool {
        let requests = self.note("requests", self.approvals.live());
        update(&mut self.requests, requests)
    }

    /// Reads the running commands and, if they are wanted and may have changed, the finished ones.
    pub(super) fn read_runs(&mut self, with_finished: bool) {
        let state = self.context.state().clone();
        let running = self.note("runs", record::running(&state));
        let known = self.runs.iter().filter(|run| run.is_running());
        let is_same =
            known.map(|run| &run.execution_id).eq(running.iter().map(|run| &run.execution_id));
        let stamp = Some(self.log().stamp());
        if !with_finished {
            (self.runs, self.runs_read_at) = (running, None);
        } else if !is_same || self.runs_read_at != stamp {
            self.runs = self.note("finished runs", record::recent(&state, FINISHED_RUNS));
            self.runs_read_at = stamp;
        }
    }

    pub(super) fn read_changes(&mut self, limit: usize) {
        self.changes = self.note("changes", self.context.journal().changes(limit));
        self.problems.remove(SET_ASIDE);
        self.changes_seen_at = Timestamp::now();
    }

    /// Reports what has been set aside since the changes were last in view, and says whether
    /// that is news.
    pub(super) fn check_set_aside(&mut self) -> bool {
        let stamp = self.log().stamp();
        if !update(&mut self.set_aside_read_at, stamp) {
            return false;
        }
        let recent = self.context.journal().changes(RECENT_CHANGES);
        let is_unseen = |change: &ChangeSummary| {
            change.tool == SET_ASIDE_TOOL && change.created_at > self.changes_seen_at
        };
        let Some(change) = recent.unwrap_or_default().into_iter().find(is_unseen) else {
            return false;
        };
        let report =
            shown(&format!("A command's file was set aside; 4 shows it: {}", change.summary));
        self.problems.insert(SET_ASIDE, report.clone()) != Some(report)
    }

    pub(super) fn read_grants(&mut self) {
        self.grants = self.note("grants", Grants::new(self.context.state().clone()).live());
    }

    pub(super) fn read_config(&mut self) {
        let loaded = match self.config.as_mut().map(Config::refresh) {
            Some(Reload::Unchanged) => return,
            Some(Reload::Changed) => Ok(()),
            Some(Reload::Invalid(error)) => Err(error.into()),
            None => self.context.config().map(|config| self.config = Some(config)),
        };
        self.note(
            "configuration",
            loaded.map_err(|error: Failure| format!("Invalid configuration: {error}")),
        );
    }

    fn note<T: Default>(&mut self, part: &'static str, read: Result<T, impl Display>) -> T {
        self.problems.remove(part);
        read.unwrap_or_else(|error| {
            self.problems.insert(part, shown(&error.to_string()));
            T::default()
        })
    }

    pub(super) fn request(&self, id: &ItemId) -> Option<&Request> {
        self.requests.iter().find(|request| request_id(id.workspace, request) == *id)
    }
}

pub(super) fn request_id(workspace: usize, request: &Request) -> ItemId {
    ItemId { workspace, name: format!("{} {}", request.request_id, request.digest) }
}

/// The default state roots that are not watched yet, of workspaces that still exist.
pub(super) fn unwatched(
    workspaces: &[WatchedWorkspace],
    roots: &RootArgs,
) -> Result<Vec<RootArgs>, Failure> {
    let Ok(parent) = dunce::canonicalize(default_state_parent()?) else {
        return Ok(Vec::new());
    };
    let mut names = StateRoot::at(&parent).list("")?;
    names.sort();
    let is_new =
        |state: &Path| workspaces.iter().all(|watched| watched.context.state().path() != state);
    let states = names.iter().map(|name| parent.join(name)).filter(|state| is_new(state));
    let arguments = states.filter_map(|state| {
        let workspace =
            StateRoot::at(&state).bound_workspace().ok()?.filter(|workspace| workspace.is_dir())?;
        Some(RootArgs {
            workspace: Some(workspace),
            state: Some(state),
            config: roots.config.clone(),
        })
    });
    Ok(arguments.collect())
}

/// Each workspace's last folder name, or as many of them as it takes to tell it from the others.
pub(super) fn names(workspaces: &[&Path]) -> Vec<String> {
    let name = |workspace: &Path| {
        let tails =
            workspace.ancestors().skip(1).filter_map(|above| workspace.strip_prefix(above).ok());
        let is_unique = |tail: &&Path| {
            workspaces.iter().all(|other| *other == workspace || !other.ends_with(tail))
        };
        shown(&tails.into_iter().find(is_unique).unwrap_or(workspace).to_string_lossy())
    };
    workspaces.iter().copied().map(name).collect()
}

fn shown(text: &str) -> String {
    escape::line(text).into_owned()
}

/// Stores `new`, and says whether it differs.
pub(super) fn update<T: PartialEq>(place: &mut T, new: T) -> bool {
    std::mem::replace(place, new) != *place
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn workspaces_with_one_name_are_told_apart() {
        let workspaces = ["/src/shop/api", "/src/blog/api", "/src/site"].map(Path::new);
        assert_eq!(names(&workspaces), ["shop/api", "blog/api", "site"]);
    }
}
