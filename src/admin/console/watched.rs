//! One watched workspace: what its state root holds, as rows.
//!
//! A part that cannot be read becomes a problem on the screen, and the others go on working.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::Path;

use super::list::{ItemId, ListItem, Severity};
use super::model::Tab;
use crate::admin::Context;
use crate::approvals::{Approvals, Request, Status, presence};
use crate::audit::Log;
use crate::base::{Failure, Result, Risk, escape};
use crate::config::{Config, Reload};
use crate::job::record::{self, RunRecord};
use crate::journal::{ChangeSummary, Journal};
use crate::policy::{Grant, Grants};
use crate::state::{Lock, RootArgs, StateRoot, default_state_parent};
use crate::sys::files::FileStamp;

const FINISHED_RUNS: usize = 50;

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
        })
    }

    pub(super) fn log(&self) -> Log {
        Log::new(self.context.state().clone())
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
        self.changes =
            self.note("changes", Journal::new(self.context.state().clone()).changes(limit));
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

    pub(super) fn request(&self, key: &ItemId) -> Option<&Request> {
        self.requests.iter().find(|request| request_key(request) == key.id)
    }

    pub(super) fn run(&self, key: &ItemId) -> Option<&RunRecord> {
        self.runs.iter().find(|run| run.execution_id == key.id)
    }
}

/// A tab's rows over all workspaces: pending requests oldest first, and the rest newest first.
pub(super) fn items(workspaces: &[WatchedWorkspace], tab: Tab) -> Vec<ListItem> {
    let of_workspace = |(workspace, watched): (usize, &WatchedWorkspace)| {
        let mut items: Vec<ListItem> = match tab {
            Tab::Requests => watched.requests.iter().map(request_item).collect(),
            Tab::Runs => watched.runs.iter().rev().map(run_item).collect(),
            Tab::Changes => watched.changes.iter().map(change_item).collect(),
            Tab::Grants => watched.grants.iter().map(grant_item).collect(),
            Tab::History => Vec::new(),
        };
        items.iter_mut().for_each(|item| item.key.workspace = workspace);
        items
    };
    let mut items: Vec<ListItem> = workspaces.iter().enumerate().flat_map(of_workspace).collect();
    match tab {
        Tab::Requests => items.sort_by_key(|item| (!item.is_active, item.since)),
        Tab::Runs => items.sort_by_key(|item| std::cmp::Reverse((item.is_active, item.since))),
        _ => items.sort_by_key(|item| std::cmp::Reverse(item.since)),
    }
    items
}

fn request_key(request: &Request) -> String {
    format!("{} {}", request.request_id, request.digest)
}

fn item(id: &str, title: &str, (badge, severity): (&str, Severity)) -> ListItem {
    ListItem {
        key: ItemId { workspace: 0, id: id.into() },
        badge: badge.into(),
        severity,
        title: shown(title),
        ..ListItem::default()
    }
}

fn request_item(request: &Request) -> ListItem {
    let badge = match (request.status, request.risk) {
        (Status::Pending, Risk::High) => ("HIGH", Severity::Error),
        (Status::Pending, Risk::Medium) => ("MEDIUM", Severity::Warning),
        (Status::Pending, Risk::Low) => ("LOW", Severity::Success),
        _ => ("approved", Severity::Muted),
    };
    ListItem {
        is_active: request.status == Status::Pending,
        since: Some(request.created_at),
        until: Some(request.expires_at),
        ..item(&request_key(request), &request.summary, badge)
    }
}

fn run_item(run: &RunRecord) -> ListItem {
    let severity = match run.status() {
        "running" => Severity::Info,
        "completed" => Severity::Success,
        "stopped" => Severity::Warning,
        _ => Severity::Error,
    };
    ListItem {
        is_active: run.is_running(),
        since: Some(run.started_at),
        ..item(&run.execution_id, &run.summary, (run.status(), severity))
    }
}

fn change_item(change: &ChangeSummary) -> ListItem {
    let badge = match (&change.undone_by, &change.undoes) {
        (Some(_), _) => ("undone", Severity::Muted),
        (None, Some(_)) => ("undo", Severity::Info),
        (None, None) => ("applied", Severity::Success),
    };
    ListItem {
        is_active: change.undone_by.is_none(),
        since: Some(change.created_at),
        ..item(&change.change_id, &change.summary, badge)
    }
}

fn grant_item(grant: &Grant) -> ListItem {
    ListItem {
        is_active: true,
        since: Some(grant.created_at),
        until: Some(grant.expires_at),
        ..item(&grant.id, &grant.scope.to_string(), ("allow", Severity::Success))
    }
}

/// The default state roots that no desk has yet, of workspaces that still exist.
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
