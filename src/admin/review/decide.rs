//! Records a person's decision, and audits it. The command line and the console both come here.

use serde::Serialize;

use super::render::Review;
use crate::action::Action;
use crate::admin::context::Context;
use crate::apply;
use crate::approvals::{Approvals, Decision, Request, Status};
use crate::audit::{AuditAction, Event};
use crate::base::Failure;
use crate::gate::Operator;

/// The `arguments` of a decision's audit event.
#[derive(Serialize)]
struct AuditedDecision<'a> {
    #[serde(flatten)]
    subject: Option<AuditedSubject<'a>>,
    kind: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'a str>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum AuditedSubject<'a> {
    Command { program: &'a str, args: &'a [String], sandboxed: bool },
    Other { summary: &'a str },
}

impl Review {
    /// Refuses what could not be approved in this way, before anybody is asked to confirm it.
    pub(in crate::admin) fn check_approvable(
        &self,
        context: &Context,
        sandboxed: bool,
    ) -> Result<(), Failure> {
        let Request { request_id, status, .. } = &self.request;
        if *status != Status::Pending {
            return Err(Failure::Refused(format!("Request {request_id} is already {status}.")));
        }
        let missing = match &self.action {
            Some(Action::Run(run)) if sandboxed && run.target.is_remote() => {
                Some("its target is remote".to_owned())
            }
            Some(Action::Run(_)) if sandboxed => {
                crate::sandbox::availability(&context.view()?).err()
            }
            _ => None,
        };
        missing.map_or(Ok(()), |why| {
            Err(Failure::Refused(format!(
                "Request {request_id} stays pending, since it cannot be sandboxed: {why}"
            )))
        })
    }

    /// Approves the request as it is here. Only a command can be `sandboxed`.
    pub(in crate::admin) fn approve(
        &self,
        context: &Context,
        operator: &Operator,
        sandboxed: bool,
    ) -> Result<Request, Failure> {
        let sandboxed = sandboxed && matches!(self.action, Some(Action::Run(_)));
        self.decide(context, operator, Decision::Approve { sandboxed })
    }

    fn decide(
        &self,
        context: &Context,
        _: &Operator,
        decision: Decision,
    ) -> Result<Request, Failure> {
        let decided = Approvals::new(context.state().clone()).decide(&self.request, decision)?;
        let subject = match &self.action {
            Some(Action::Run(run)) => Some(AuditedSubject::Command {
                program: &run.program,
                args: &run.args,
                sandboxed: decided.sandboxed,
            }),
            Some(_) => Some(AuditedSubject::Other { summary: &decided.summary }),
            None => None,
        };
        let reason = decided.reason.as_deref();
        let arguments = AuditedDecision { subject, kind: &decided.kind, reason };
        let is_approved = decided.status == Status::Approved;
        context.audit(
            if is_approved { AuditAction::Approve } else { AuditAction::Reject },
            Event {
                trace_id: decided.trace_id.clone(),
                request_id: Some(decided.request_id.clone()),
                approval_status: Some(decided.status.to_string()),
                risk: Some(decided.risk.to_string()),
                arguments: serde_json::to_value(arguments).ok(),
                ..Event::default()
            },
        );
        Ok(decided)
    }
}

/// Rejects a request, even one whose stored action is damaged.
pub(in crate::admin) fn reject(
    context: &Context,
    operator: &Operator,
    request: &Request,
    reason: Option<String>,
) -> Result<Request, Failure> {
    let review = Review::load(context, request.clone());
    let review = review.unwrap_or_else(|_| Review {
        request: request.clone(),
        action: None,
        stakes: Vec::new(),
    });
    let rejected = review.decide(context, operator, Decision::Reject { reason })?;
    // It holds the staging folder open.
    drop(review);
    if rejected.execution_id.is_some() {
        remove_staging_folders(context);
    }
    Ok(rejected)
}

/// Frees the space of rejected changes now, if it can. Otherwise a server will, later.
fn remove_staging_folders(context: &Context) {
    let mut journal = context.journal();
    if let (Ok(view), Ok(Some(_lock))) = (context.view(), journal.try_lock()) {
        let _ = apply::clean_up(&view, &mut journal);
    }
}
