//! The questions that a handler cannot answer, because they are about the server itself.

use serde::Serialize;
use serde_json::Value;

use super::call::Step;
use super::state::Server;
use crate::action::follow::ServerQuery;
use crate::base::{Answer, Deferred, Result, as_many_as_fit, bulk_budget};
use crate::policy::Grants;
use crate::workspace::View;
use crate::{audit, job};

/// What the fields around the events take.
const OTHER_FIELDS_BYTES: usize = 100;

#[derive(Serialize)]
struct RecentAudit {
    count: usize,
    truncated: bool,
    events: Vec<Value>,
}

impl Server {
    pub(super) fn answer_query(&self, query: ServerQuery) -> Step {
        let view = self.view.clone();
        self.answer_when_ready(Deferred::background(move |_| match query {
            ServerQuery::ExecutionEnvironment => {
                let grants = Grants::new(view.workspace.state().clone()).live()?;
                Ok(job::environment(&view, &grants))
            }
            ServerQuery::RecentAudit { limit } => recent_audit(&view, limit),
        }))
    }
}

fn recent_audit(view: &View, limit: usize) -> Result<Answer> {
    let mut events = audit::recent(view.workspace.state(), limit)?;
    let room = bulk_budget(view.settings.tools.max_result_bytes, OTHER_FIELDS_BYTES);
    let count = as_many_as_fit(events.iter().rev(), room).len();
    let truncated = events.drain(..events.len() - count).len() > 0;
    Ok(Answer::of(RecentAudit { count, truncated, events }))
}
