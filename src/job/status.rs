//! How a run stands, as `shell_output` and `shell_stop` say it for any server's command.

use serde::Serialize;

use super::changes::{ChangesState, CommandChanges};
use super::result::{ExitFields, RunStatus};
use super::{pages, record};
use crate::action::follow::OutputQuery;
use crate::approvals::{Approvals, Status};
use crate::base::{Answer, Deferred, Outcome, Result};
use crate::journal::Journal;
use crate::rpc::encode;
use crate::sandbox::ListeningPorts;
use crate::state::{JOURNAL_LOCK, StateRoot};
use crate::workspace::View;

const INTERRUPTED: &str = "The server that ran this command died, so how it ended is unknown.";

#[derive(Serialize)]
struct StatusFields {
    execution_id: String,
    status: RunStatus,
    exit: Option<ExitFields>,
    sandboxed: bool,
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    changes: Option<CommandChanges>,
    /// The request under which its changes wait.
    #[serde(skip_serializing_if = "Option::is_none")]
    request_id: Option<String>,
    /// Known only to the server that runs the command.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    listening_ports: Vec<u16>,
}

/// The answer of `shell_stop`.
pub(crate) fn status(state: &StateRoot, id: &str) -> Result<Answer> {
    status_fields(state, id).map(StatusFields::into_answer)
}

/// The answer of `shell_output`.
pub(crate) fn output(
    view: &View,
    query: OutputQuery,
    ports: Option<ListeningPorts>,
) -> Deferred<Answer> {
    let view = view.clone();
    Deferred::background(move |cancel| {
        // The status comes first: the log of a run that has ended is complete.
        let mut status = status_fields(view.workspace.state(), &query.execution_id)?;
        status.listening_ports = ports.map(|ports| ports.now()).unwrap_or_default();
        let is_running = status.status == RunStatus::Running;
        let status = status.into_answer();
        let page = pages::page(&view, &query, is_running, encode::text(&status).len(), cancel)?;
        Ok(status.followed_by(page))
    })
}

fn status_fields(state: &StateRoot, id: &str) -> Result<StatusFields> {
    let record = record::get(state, id)?;
    let (outcome, returncode, message) = match &record.ending {
        Some(ending) => (ending.outcome, ending.returncode, ending.message.as_str()),
        None if record.is_running() => (Outcome::Running, None, record.message_so_far()),
        None => (Outcome::Failed, None, INTERRUPTED),
    };
    let mut fields = StatusFields {
        execution_id: id.to_owned(),
        status: if outcome == Outcome::Cancelled {
            RunStatus::Stopped
        } else {
            RunStatus::of(outcome)
        },
        exit: ExitFields::of(outcome, returncode),
        sandboxed: record.sandboxed,
        message: message.to_owned(),
        changes: None,
        request_id: None,
        listening_ports: Vec::new(),
    };
    if let Some(ending) = record.ending {
        fields.changes = ending.changes;
        if let Some(request_id) = ending.kept_result.and_then(|kept| kept.changes_request_id) {
            fields.explain_pending_changes(state, request_id);
        }
    }
    Ok(fields)
}

impl StatusFields {
    fn into_answer(self) -> Answer {
        let has_news_of_changes = self.changes.as_ref().is_some_and(CommandChanges::is_news);
        Answer::of(self)
            .structured_only(&["exit", "sandboxed"])
            .structured_only(if has_news_of_changes { &[] } else { &["changes"] })
    }

    /// A request can be rejected or expire, and a server can die as it lands the changes, with
    /// nobody there to record that for the run.
    fn explain_pending_changes(&mut self, state: &StateRoot, request_id: String) {
        let Some(changes) = self.changes.as_mut().filter(|it| it.state == ChangesState::Pending)
        else {
            return;
        };
        let status = Approvals::new(state.clone()).get(&request_id).map(|request| request.status);
        let is_landing = || status == Ok(Status::Consumed) && state.is_locked(JOURNAL_LOCK);
        if matches!(status, Ok(Status::Pending | Status::Approved)) || is_landing() {
            self.message += " Its changes wait for a person, and are not in the workspace yet. Ask \
                the user to decide the request, then call toolhub_resume with this request_id.";
        } else if let Some(change_id) = journaled_change(state, &self.execution_id) {
            changes.mark_applied(Some(change_id));
        } else {
            changes.state = ChangesState::Dropped;
            self.message += " Its changes did not land, and the workspace is untouched.";
        }
        self.request_id = Some(request_id);
    }
}

fn journaled_change(state: &StateRoot, execution_id: &str) -> Option<String> {
    let mut changes = Journal::new(state).changes(usize::MAX).ok()?.into_iter();
    Some(changes.find(|change| change.execution_id.as_deref() == Some(execution_id))?.change_id)
}
