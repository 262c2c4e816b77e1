//! What the gate has learnt about one call. It outlives an error, so that the result and the audit
//! line can name the request and the rule however the call ends.

use super::permit::Authorization;
use crate::action::Action;
use crate::approvals::Request;
use crate::base::{Risk, new_id};
use crate::command::Run;
use crate::policy::ChangesPlan;
use crate::workspace::RelPath;

pub(crate) struct CallRecord {
    /// Once there is a request, the id of the call that made it.
    pub trace_id: String,
    /// The tool that was called, spelt with underscores.
    pub tool: &'static str,
    pub request: Option<Request>,
    /// Whether this call made the request, rather than joining or resuming it.
    pub made_request: bool,
    pub rule: Option<String>,
    pub risk: Option<Risk>,
    pub run: Option<Box<Run>>,
    /// The path of a change that has just one.
    pub only_path: Option<RelPath>,
}

impl CallRecord {
    pub(crate) fn new(tool: &'static str) -> Self {
        let trace_id = new_id("trc");
        Self {
            trace_id,
            tool,
            request: None,
            made_request: false,
            rule: None,
            risk: None,
            run: None,
            only_path: None,
        }
    }

    pub(crate) fn request_id(&self) -> Option<&str> {
        Some(&self.request.as_ref()?.request_id)
    }

    pub(crate) fn note_request(&mut self, request: Request) {
        self.trace_id.clone_from(&request.trace_id);
        self.risk = Some(request.risk);
        self.rule.get_or_insert_with(|| request.rule.clone());
        self.request = Some(request);
    }

    pub(super) fn note_action(&mut self, action: &Action) {
        self.risk = self.risk.max(Some(action.risk()));
        match action {
            Action::Run(run) => self.run = Some(run.clone()),
            Action::Host(_) => {}
            Action::Change(change) if change.command().is_some() => {}
            Action::Change(change) => {
                if let [path] = change.paths()[..] {
                    self.only_path = Some(path.clone());
                }
            }
        }
    }

    /// The tool that asked for the action, which a resume does on behalf of another.
    pub(super) fn asking_tool(&self) -> String {
        self.request.as_ref().map_or(self.tool, |request| &request.kind).to_owned()
    }

    pub(super) fn authorization(
        &self,
        sandboxed: bool,
        changes: Option<ChangesPlan>,
    ) -> Authorization {
        Authorization {
            trace_id: self.trace_id.clone(),
            tool: self.asking_tool(),
            request_id: self.request_id().map(str::to_owned),
            sandboxed,
            changes,
        }
    }
}
