//! The rows of each tab's list.

use std::cmp::Reverse;

use super::history::HistoryEntry;
use super::list::{ItemId, ListItem, Severity};
use super::model::Tab;
use super::watched::{WatchedWorkspace, request_id};
use crate::admin::audit::Columns;
use crate::admin::review;
use crate::approvals::{Request, Status};
use crate::base::{Risk, escape};
use crate::job::record::{RunRecord, RunState};
use crate::journal::{ChangeSummary, SET_ASIDE_TOOL};
use crate::policy::Grant;

/// A tab's rows over all workspaces: pending requests oldest first, and the rest newest first.
pub(super) fn of_tab(workspaces: &[WatchedWorkspace], tab: Tab) -> Vec<ListItem> {
    let mut items = Vec::new();
    for (index, watched) in workspaces.iter().enumerate() {
        match tab {
            Tab::Requests => {
                items.extend(watched.requests.iter().map(|one| of_request(index, one)))
            }
            Tab::Runs => items.extend(watched.runs.iter().rev().map(|one| of_run(index, one))),
            Tab::Changes => items.extend(watched.changes.iter().map(|one| of_change(index, one))),
            Tab::Grants => items.extend(watched.grants.iter().map(|one| of_grant(index, one))),
            Tab::History => {}
        }
    }
    match tab {
        Tab::Requests => items.sort_by_key(|item| (!item.is_active, item.since)),
        Tab::Runs => items.sort_by_key(|item| Reverse((item.is_active, item.since))),
        _ => items.sort_by_key(|item| Reverse(item.since)),
    }
    items
}

fn row(id: ItemId, title: &str, (badge, severity): (&str, Severity)) -> ListItem {
    let title = escape::line(title).into_owned();
    ListItem { id, badge: badge.into(), severity, title, ..ListItem::default() }
}

fn of_request(workspace: usize, request: &Request) -> ListItem {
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
        ..row(request_id(workspace, request), &request.summary, badge)
    }
}

fn of_run(workspace: usize, run: &RunRecord) -> ListItem {
    let severity = match run.status() {
        RunState::Running => Severity::Info,
        RunState::Completed => Severity::Success,
        RunState::Stopped => Severity::Warning,
        RunState::Interrupted | RunState::TimedOut | RunState::Failed => Severity::Error,
    };
    let id = ItemId { workspace, name: run.execution_id.clone() };
    ListItem {
        is_active: run.is_running(),
        since: Some(run.started_at),
        ..row(id, &run.summary, (run.status().label(), severity))
    }
}

fn of_change(workspace: usize, change: &ChangeSummary) -> ListItem {
    let badge = match (&change.undone_by, &change.undoes) {
        (Some(_), _) => ("undone", Severity::Muted),
        (None, Some(_)) => (change.tool.as_str(), Severity::Info),
        (None, None) if change.tool == SET_ASIDE_TOOL => ("set aside", Severity::Warning),
        (None, None) => ("applied", Severity::Success),
    };
    ListItem {
        is_active: change.undone_by.is_none(),
        since: Some(change.created_at),
        ..row(ItemId { workspace, name: change.change_id.clone() }, &review::title(change), badge)
    }
}

fn of_grant(workspace: usize, grant: &Grant) -> ListItem {
    let id = ItemId { workspace, name: grant.id.clone() };
    ListItem {
        is_active: true,
        since: Some(grant.created_at),
        until: grant.expiry(),
        ..row(id, &grant.scope.to_string(), ("allow", Severity::Success))
    }
}

pub(super) fn of_event(entry: &HistoryEntry) -> ListItem {
    let Columns { time, tool, action, subject, has_failed } = Columns::of(&entry.event);
    let severity = match action.as_str() {
        _ if has_failed => Severity::Error,
        "read" => Severity::Muted,
        "request" | "wait" | "reject" => Severity::Warning,
        _ if tool == "admin" => Severity::Info,
        _ => Severity::Success,
    };
    ListItem {
        id: ItemId { workspace: entry.workspace, name: format!("{:?}", entry.edges[0]) },
        is_active: true,
        // Without the year.
        prefix: time.chars().skip(5).collect(),
        badge: action,
        severity,
        title: format!("{tool}  {subject}"),
        ..ListItem::default()
    }
}
