//! How a run stands, as `shell_output` and `shell_stop` say it for any server's command.

use serde::Serialize;

use super::result::{ExitFields, RunStatus, STILL_RUNNING};
use super::{pages, record};
use crate::action::follow::OutputQuery;
use crate::base::{Answer, Deferred, Outcome, Result};
use crate::state::StateRoot;
use crate::workspace::View;

const INTERRUPTED: &str = "The server that ran this command died, so how it ended is unknown.";

#[derive(Serialize)]
struct StatusFields {
    execution_id: String,
    status: RunStatus,
    exit: Option<ExitFields>,
    sandboxed: bool,
    message: String,
}

/// The answer of `shell_stop`.
pub(crate) fn status(state: &StateRoot, id: &str) -> Result<Answer> {
    status_fields(state, id).map(Answer::of)
}

/// The answer of `shell_output`.
pub(crate) fn output(view: &View, query: OutputQuery) -> Deferred<Answer> {
    let view = view.clone();
    Deferred::background(move |cancel| {
        // The status comes first: the log of a run that has ended is complete.
        let status = status_fields(view.workspace.state(), &query.execution_id)?;
        let page = pages::page(&view, &query, status.status == RunStatus::Running, cancel)?;
        Ok(Answer::of(status).followed_by(page))
    })
}

fn status_fields(state: &StateRoot, id: &str) -> Result<StatusFields> {
    let record = record::get(state, id)?;
    let is_running = record.is_running();
    let (outcome, returncode, message) = match record.ending {
        Some(ending) => (ending.outcome, ending.returncode, ending.message),
        None if is_running => (Outcome::Running, None, STILL_RUNNING.to_owned()),
        None => (Outcome::Failed, None, INTERRUPTED.to_owned()),
    };
    Ok(StatusFields {
        execution_id: record.execution_id,
        status: if outcome == Outcome::Cancelled {
            RunStatus::Stopped
        } else {
            RunStatus::of(outcome)
        },
        exit: ExitFields::of(outcome, returncode),
        sandboxed: record.sandboxed,
        message,
    })
}
