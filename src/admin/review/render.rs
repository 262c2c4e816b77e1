//! The one rendering of a request, for `show`, `approve` and the console: what is asked for, then
//! what is at stake, then ids and hashes.
//!
//! It is made from the stored action, checked against the request's digest, and cuts nothing.

use super::document::Document;
use super::wording::to_the_second;
use super::{command, diff};
use crate::action::Action;
use crate::admin::context::Context;
use crate::approvals::{Approvals, Request, Status};
use crate::base::Result;
use crate::command::Run;

/// A request with its action, which is kept only while the request is live.
pub(in crate::admin) struct Review {
    pub request: Request,
    pub action: Option<Action>,
    /// Whether to show a command as it would be if the person chose the sandbox for it.
    pub(super) adds_sandbox: bool,
}

/// One thing that approving a request would risk, or would not.
pub(in crate::admin) struct Stake {
    label: &'static str,
    /// For the console's title bar.
    pub words: String,
    explanation: String,
    pub is_safe: bool,
}

impl Stake {
    fn new(label: &'static str, is_safe: bool, words: &str, explanation: impl ToString) -> Self {
        Self { label, words: words.into(), explanation: explanation.to_string(), is_safe }
    }
}

impl Review {
    pub(in crate::admin) fn load(context: &Context, request: Request) -> Result<Self> {
        let approvals = Approvals::new(context.state().clone());
        let action = if request.is_live() { Some(approvals.action(&request)?) } else { None };
        Ok(Self { request, action, adds_sandbox: false })
    }

    pub(in crate::admin) fn is_unsandboxed_command(&self) -> bool {
        matches!(self.action, Some(Action::Run(_))) && !self.request.sandboxed
    }

    pub(in crate::admin) fn stakes(&self) -> Vec<Stake> {
        match &self.action {
            Some(Action::Run(run)) => vec![self.sandbox_stake(run)],
            _ => Vec::new(),
        }
    }

    fn sandbox_stake(&self, run: &Run) -> Stake {
        if self.request.sandboxed || self.adds_sandbox {
            return Stake::new("Sandbox", true, "sandboxed", "yes");
        }
        let whose = if run.target.is_remote() { "that user's" } else { "your" };
        Stake::new("Sandbox", false, "no sandbox", format!("no: it runs with {whose} full rights"))
    }

    pub(in crate::admin) fn document(&self) -> Document {
        let mut document = Document::default();
        match &self.action {
            Some(Action::Run(run)) => {
                command::headline(&mut document, run);
                self.stakes_and_rule(&mut document, Some(&run.risk_reason));
                document.blank();
                command::particulars(&mut document, run);
            }
            Some(Action::Change(change)) => {
                let files = change.diff();
                self.stakes_and_rule(&mut document, Some(&diff::totals(&files)));
                diff::diff(&mut document, &files);
                document.blank();
            }
            None => {
                document.ascii_field("Summary", &self.request.summary);
                self.stakes_and_rule(&mut document, None);
            }
        }
        let Request { request_id, status, reason, kind, expires_at, .. } = &self.request;
        let status = with_detail(status, reason.as_deref());
        document.ascii_field("Request", format!("{request_id}  {status}"));
        document.ascii_field("Tool", format!("{kind}, expires {}", to_the_second(*expires_at)));
        document
    }

    fn stakes_and_rule(&self, document: &mut Document, risk_reason: Option<&str>) {
        let Request { risk, rule, why, status, .. } = &self.request;
        if *status == Status::Approved {
            document.field("Status", "approved, and waiting for the agent to resume it");
        }
        document.ascii_field("Risk", with_detail(risk, risk_reason));
        for stake in self.stakes() {
            document.ascii_field(stake.label, stake.explanation);
        }
        if rule != "default" || why.is_some() {
            document.ascii_field("Rule", with_detail(rule, why.as_deref()));
        }
    }
}

fn with_detail(text: impl std::fmt::Display, detail: Option<&str>) -> String {
    detail.map_or(text.to_string(), |detail| format!("{text}: {detail}"))
}
