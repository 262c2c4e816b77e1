//! The gate's decision. It runs on the loop, so it takes no lock and writes nothing: whatever
//! must be stored is left to [`super::requests`].

use super::permit::Permit;
use super::proposal::Proposal;
use super::record::CallRecord;
use super::requests::{Question, Withdrawal};
use crate::action::{Action, HostAccess};
use crate::approvals::{Approvals, Request, Status, presence};
use crate::audit::Audit;
use crate::base::{Code, Deferred, Result};
use crate::change::Change;
use crate::command::Run;
use crate::config::{Headless, Ruling};
use crate::policy::{self, ChangesPlan, Grants, Verdict};
use crate::state::StateRoot;
use crate::workspace::View;

pub(crate) struct Gate {
    state: StateRoot,
    approvals: Approvals,
    grants: Grants,
}

/// What the gate makes of an action that it does not refuse.
#[must_use]
pub(crate) enum GateOutcome {
    /// It may happen. If it had to wait for a person, it is revalidated first.
    Change(Deferred<Permit<Change>>),
    Run(Deferred<Permit<Run>>),
    Host(Permit<HostAccess>),
    /// A person must decide.
    Ask(Box<Question>),
    /// The action has a request that is now the call's own. Only one for hosts may still be pending.
    AlreadyAsked,
    /// It is allowed, but has a pending request. Left open, that could be approved later, and the
    /// action would happen twice.
    CloseDuplicate(String, Box<Proposal>),
    /// The answer depends on whether there is a sandbox, which takes time to find out.
    NeedsSandboxCheck(Box<Proposal>),
}

impl Gate {
    pub(crate) fn new(state: StateRoot) -> Self {
        let (approvals, grants) = (Approvals::new(state.clone()), Grants::new(state.clone()));
        Self { state, approvals, grants }
    }

    /// Decides what becomes of an action. A denial is an error, even of an action that is approved.
    pub(crate) fn judge(
        &self,
        mut proposal: Proposal,
        record: &mut CallRecord,
        view: &View,
        audit: &mut Audit,
    ) -> Result<GateOutcome> {
        record.note_action(&proposal.action);
        view.workspace.require_in_place()?;
        let Some(verdict) = self.consult_policy(&proposal, view)? else {
            return Ok(GateOutcome::NeedsSandboxCheck(proposal.into()));
        };
        // There is nothing to ask about a change that leaves every byte as it is.
        let is_empty = matches!(&proposal.action, Action::Change(change) if change.is_empty());
        let is_allowed =
            verdict.ruling == Ruling::Allow || is_empty && verdict.ruling != Ruling::Deny;
        let is_staged =
            matches!(&proposal.action, Action::Change(change) if change.command().is_some());
        // If a command's changes pass, the rule that the result names stays the command's.
        if !(is_staged && is_allowed) {
            record.rule = Some(verdict.rule.clone());
        }
        if verdict.ruling == Ruling::Deny {
            let reason = verdict.reason.map(|reason| format!(" {reason}")).unwrap_or_default();
            return Err(Code::PolicyDenied.error(format!(
                "Denied by the rule {}.{reason} Do not work around it; if it is needed, tell the user.",
                verdict.rule
            )));
        }
        if let Some(approval) = proposal.approval.take() {
            return Ok(permit_approved(proposal, approval, &verdict, record, view));
        }
        require_audit(view, audit)?;
        if let Action::Host(access) = &proposal.action
            && !is_allowed
            && let Some(request) = self.approvals.request_covering(record.tool, access)?
        {
            record.note_request(request);
            return Ok(GateOutcome::AlreadyAsked);
        }
        let duplicate = if is_staged {
            None
        } else {
            self.approvals.duplicate_request(record.tool, &proposal.action)?
        };
        match duplicate {
            Some(request) if request.status == Status::Approved => {
                record.note_request(request);
                Ok(GateOutcome::AlreadyAsked)
            }
            Some(request) if is_allowed => {
                Ok(GateOutcome::CloseDuplicate(request.request_id, proposal.into()))
            }
            None if is_allowed => Ok(permit_allowed(proposal.action, &verdict, record)),
            _ if !self.may_queue(view) => Err(Withdrawal::NoConsole.error()),
            _ => Ok(GateOutcome::Ask(Box::new(Question {
                not_covered: match &proposal.action {
                    Action::Run(run) if run.target.is_remote() => {
                        Some("It runs on another machine.".to_owned())
                    }
                    _ => None,
                },
                action: proposal.action,
                verdict,
                tool: record.asking_tool(),
                trace_id: record.trace_id.clone(),
            }))),
        }
    }

    /// What the rules and grants say, or `None` if that depends on a sandbox check not yet made.
    fn consult_policy(&self, proposal: &Proposal, view: &View) -> Result<Option<Verdict>> {
        let grants = self.grants.live()?;
        let mut needs_check = false;
        let verdict = match &proposal.action {
            Action::Change(change) => policy::judge_change(change, view, &grants),
            Action::Host(access) => {
                policy::judge_host(&access.wanted.host, access.wanted.port, &view.settings, &grants)
            }
            Action::Run(run) => {
                needs_check = proposal.approval.as_ref().is_some_and(|it| it.sandboxed);
                policy::judge_command(run, view, &grants, || {
                    needs_check = true;
                    proposal.capabilities()
                })
            }
        };
        Ok(if needs_check && proposal.sandbox.is_none() { None } else { Some(verdict) })
    }

    pub(crate) fn approvals(&self) -> &Approvals {
        &self.approvals
    }

    pub(crate) fn has_console(&self) -> bool {
        presence::is_attached(&self.state)
    }

    /// Whether a request may wait for a person.
    pub(crate) fn may_queue(&self, view: &View) -> bool {
        view.settings.approval.headless == Headless::Queue || self.has_console()
    }
}

fn permit_allowed(action: Action, verdict: &Verdict, record: &CallRecord) -> GateOutcome {
    let authorization = record.authorization(verdict.sandboxed, verdict.changes.clone());
    match action {
        Action::Change(change) => {
            GateOutcome::Change(Deferred::Ready(Permit::new(change, authorization)))
        }
        Action::Host(access) => GateOutcome::Host(Permit::new(access, authorization)),
        Action::Run(run) => GateOutcome::Run(Deferred::Ready(Permit::new(*run, authorization))),
    }
}

fn permit_approved(
    proposal: Proposal,
    approval: Request,
    verdict: &Verdict,
    record: &mut CallRecord,
    view: &View,
) -> GateOutcome {
    record.rule = Some(approval.rule);
    // A new allow rule does not narrow what the person approved; `sandbox.approved` does.
    let binds_approved = verdict.ruling == Ruling::Confirm || view.settings.sandbox.approved;
    let sandboxed = approval.sandboxed || binds_approved && verdict.sandboxed;
    let changes = match (&proposal.action, &verdict.changes) {
        (Action::Run(run), Some(_)) => {
            Some(ChangesPlan::approved(run, sandboxed, &proposal.capabilities().overlay))
        }
        _ => None,
    };
    let (authorization, view) = (record.authorization(sandboxed, changes), view.clone());
    match proposal.action {
        Action::Change(change) => GateOutcome::Change(Deferred::background(move |_| {
            change.revalidate(&view)?;
            Ok(Permit::new(change, authorization))
        })),
        Action::Host(access) => GateOutcome::Host(Permit::new(access, authorization)),
        Action::Run(run) => GateOutcome::Run(Deferred::background(move |cancel| {
            run.revalidate(&view)?.run(cancel)?;
            Ok(Permit::new(*run, authorization))
        })),
    }
}

/// Refuses to act if `audit.required` is set and the action could not be recorded.
pub(crate) fn require_audit(view: &View, audit: &mut Audit) -> Result<()> {
    if !view.settings.audit.required {
        return Ok(());
    }
    audit.check_writable().map_err(|cause| {
        let message =
            format!("Refused: audit.required is set and this cannot be recorded. {cause}");
        Code::AuditUnavailable.error(message)
    })
}
