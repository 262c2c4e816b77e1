//! The one rendering of a request, for `show`, `approve` and the console: what is asked for, then
//! what is at stake, then ids and hashes.
//!
//! It is made from the stored action, checked against the request's digest, and cuts nothing.

use super::document::Document;
use super::stakes::{self, Stake};
use super::wording::to_the_second;
use super::{command, diff, summary};
use crate::action::{Action, HostAndPort};
use crate::admin::context::Context;
use crate::approvals::{Approvals, Request, Status};
use crate::base::Result;
use crate::change::FileDiff;
use crate::policy::Verdict;

/// A request with its action, which is kept only while the request is live.
pub(in crate::admin) struct Review {
    pub request: Request,
    pub action: Option<Action>,
    pub stakes: Vec<Stake>,
}

impl Review {
    pub(in crate::admin) fn load(context: &Context, request: Request) -> Result<Self> {
        Self::load_as(context, request, false)
    }

    /// With `adds_sandbox`, a command is shown as it would be if the person chose the sandbox.
    pub(super) fn load_as(context: &Context, request: Request, adds_sandbox: bool) -> Result<Self> {
        let approvals = Approvals::new(context.state().clone());
        let action = if request.is_live() { Some(approvals.action(&request)?) } else { None };
        let stakes = match &action {
            Some(Action::Run(run)) => stakes::of_command(context, &request, run, adds_sandbox),
            Some(Action::Change(change)) => stakes::of_change(change),
            Some(Action::Host(access)) => stakes::of_host(access),
            None => Vec::new(),
        };
        Ok(Self { request, action, stakes })
    }

    pub(in crate::admin) fn is_unsandboxed_command(&self) -> bool {
        matches!(self.action, Some(Action::Run(_))) && !self.request.sandboxed
    }

    pub(super) fn document(&self) -> Document {
        match &self.action {
            Some(Action::Change(change)) => self.document_with(&change.diff()),
            _ => self.document_with(&[]),
        }
    }

    /// `files` is a change's diff, or empty while that is still being worked out.
    pub(in crate::admin) fn document_with(&self, files: &[FileDiff]) -> Document {
        let mut document = Document::default();
        match &self.action {
            Some(Action::Run(run)) => {
                command::headline(&mut document, run);
                self.stakes_and_rule(&mut document, Some(&run.risk_reason));
                document.blank();
                command::particulars(&mut document, run);
            }
            Some(Action::Change(change)) => {
                if let Some(run) = change.command() {
                    command::behind_change(&mut document, run);
                }
                self.stakes_and_rule(&mut document, diff::totals(files).as_deref());
                summary::not_covered(&mut document, change.not_covered());
                summary::summary(&mut document, change);
                diff::diff(&mut document, files);
                document.blank();
            }
            Some(Action::Host(access)) => {
                let named = |it: &HostAndPort| format!("{}, port {}", it.host, it.port);
                document.ascii_field("Host", named(&access.wanted));
                for host in &access.again {
                    let again = format!("{} (approved for the run that asked)", named(host));
                    document.ascii_field("Again", again);
                }
                command::as_written(&mut document, &access.command);
                self.stakes_and_rule(&mut document, None);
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
        if let Some(execution_id) = &self.request.execution_id {
            document.ascii_field("Output", format!("mcp-toolhub-admin logs {execution_id:.8}"));
        }
        document
    }

    fn stakes_and_rule(&self, document: &mut Document, risk_reason: Option<&str>) {
        let Request { risk, rule, why, status, .. } = &self.request;
        if *status == Status::Approved {
            document.field("Status", "approved, and waiting for the agent to resume it");
        }
        document.ascii_field("Risk", with_detail(risk, risk_reason));
        for (label, text) in self.stakes.iter().filter_map(|stake| stake.field.as_ref()) {
            document.ascii_field(label, text);
        }
        if rule != Verdict::DEFAULT_RULE || why.is_some() {
            document.ascii_field("Rule", with_detail(rule, why.as_deref()));
        }
    }
}

fn with_detail(text: impl std::fmt::Display, detail: Option<&str>) -> String {
    detail.map_or(text.to_string(), |detail| format!("{text}: {detail}"))
}
