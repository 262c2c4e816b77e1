//! The gate: judge, ask, consume, revalidate. Nothing changes or runs without the [`Permit`] that
//! comes out of it.

pub(crate) mod notice;
mod permit;
mod record;

pub(crate) use notice::SandboxNotice;
pub(crate) use permit::{Authorization, Operator, Permit};
pub(crate) use record::CallRecord;

use std::collections::BTreeMap;

use crate::action::Action;
use crate::approvals::{Approvals, Decision, NewRequest, Request, Status, Taken, presence};
use crate::audit::Audit;
use crate::base::{Code, Deferred, Result, ToolError};
use crate::change::Change;
use crate::command::Run;
use crate::config::{Headless, Ruling};
use crate::policy::{self, Controls, Grants, Verdict};
use crate::state::StateRoot;
use crate::workspace::{RelPath, View};

const NO_CONSOLE: &str = "no console is attached, and approval.headless is reject";

pub(crate) struct Gate {
    state: StateRoot,
    approvals: Approvals,
    grants: Grants,
    /// Says why there is no sandbox, if there is none.
    sandbox: fn(&View) -> Result<(), String>,
}

/// What the gate makes of an action that it does not refuse.
#[must_use]
pub(crate) enum GateOutcome {
    Change(Permit<Change>),
    /// Revalidating a large executable takes a worker.
    Run(Box<Deferred<Permit<Run>>>),
    /// A person has yet to decide the ticket's request.
    Pending,
}

impl Gate {
    pub(crate) fn new(state: StateRoot, sandbox: fn(&View) -> Result<(), String>) -> Self {
        let (approvals, grants) = (Approvals::new(state.clone()), Grants::new(state.clone()));
        Self { state, approvals, grants, sandbox }
    }

    /// Takes an action that has just been worked out against `view`.
    pub(crate) fn submit(
        &self,
        action: Action,
        record: &mut CallRecord,
        view: &View,
        audit: &mut Audit,
    ) -> Result<GateOutcome> {
        let verdict = self.judge(&action, record, view)?;
        require_audit(view, audit)?;
        let twin = self.approvals.twin(record.tool, &action)?;
        // There is nothing to ask about a change that leaves every byte as it is.
        let is_idle = matches!(&action, Action::Change(change) if change.is_empty());
        let ruling = if is_idle { Ruling::Allow } else { verdict.ruling };
        match (twin, ruling) {
            (Some(twin), _) if twin.status == Status::Approved => {
                self.resume(&twin.request_id, record, view, audit)
            }
            (twin, Ruling::Allow) => {
                // A twin left open could be approved later, and the action happen twice.
                if let Some(twin) = twin {
                    let _ = self.spend(&twin.request_id, record, |_| true)?;
                }
                let basis = record.basis(verdict.sandboxed);
                Ok(match action {
                    Action::Change(change) => GateOutcome::Change(Permit::new(change, basis)),
                    Action::Run(run) => {
                        GateOutcome::Run(Deferred::Ready(Permit::new(*run, basis)).into())
                    }
                })
            }
            _ => self.ask(&action, &verdict, record, view),
        }
    }

    /// Carries a request on. An approval is spent before it is validated, so that whatever goes
    /// wrong afterwards, a crash included, it cannot be used again.
    pub(crate) fn resume(
        &self,
        id: &str,
        record: &mut CallRecord,
        view: &View,
        audit: &mut Audit,
    ) -> Result<GateOutcome> {
        require_audit(view, audit)?;
        self.hold_for_sandbox(id, record, view)?;
        let Some((request, action)) =
            self.spend(id, record, |status| status == Status::Approved)?
        else {
            return Ok(GateOutcome::Pending);
        };
        let verdict = self.judge(&action, record, view)?;
        record.rule = Some(request.rule);
        // A new allow rule does not narrow what the person approved; `sandbox.approved` does.
        let binds_approved = verdict.ruling == Ruling::Confirm || view.settings.sandbox.approved;
        let basis = record.basis(request.sandboxed || binds_approved && verdict.sandboxed);
        Ok(match action {
            Action::Change(change) => {
                change.revalidate(view)?;
                GateOutcome::Change(Permit::new(change, basis))
            }
            Action::Run(run) => GateOutcome::Run(
                run.revalidate(view)?.map(move |()| Permit::new(*run, basis)).into(),
            ),
        })
    }

    /// Closes the ticket's request because the call that made it was cancelled.
    pub(crate) fn withdraw(&self, record: &mut CallRecord) -> Result<()> {
        self.reject(record, "withdrawn, because the call that made it was cancelled")
    }

    /// Ends a wait that no console is left to answer, if the configuration says not to queue.
    pub(crate) fn reject_if_headless(&self, record: &mut CallRecord, view: &View) -> Result<()> {
        if self.may_queue(view) {
            return Ok(());
        }
        self.reject(record, NO_CONSOLE)?;
        Err(rejected(Some(NO_CONSOLE)))
    }

    pub(crate) fn approvals(&self) -> &Approvals {
        &self.approvals
    }

    pub(crate) fn grants(&self) -> &Grants {
        &self.grants
    }

    pub(crate) fn has_console(&self) -> bool {
        presence::is_attached(&self.state)
    }

    /// Delays, unspent, an approved change to a control path that no mount would guard afterwards.
    /// Replacing a file takes its mount away, and a running command could then rewrite it unseen.
    fn hold_for_sandbox(&self, id: &str, record: &mut CallRecord, view: &View) -> Result<()> {
        let running = SandboxNotice::posted(&self.state)?;
        if running.is_empty() {
            return Ok(());
        }
        let request = self.approvals.get(id)?;
        let (Status::Approved, Ok(Action::Change(change))) =
            (request.status, self.approvals.action(&request))
        else {
            return Ok(());
        };
        let controls = Controls::of(view);
        let is_exposed = |path: &&str| {
            let folders = || path.match_indices('/').map(|(end, _)| &path[..end]);
            let guards =
                |trusted: &BTreeMap<_, _>| folders().any(|folder| trusted.contains_key(folder));
            controls.include(path) && !running.iter().all(guards)
        };
        let Some(path) = change.paths().into_iter().map(RelPath::as_str).find(is_exposed) else {
            return Ok(());
        };
        record.note_request(request);
        Err(Code::Busy.error(format!(
            "{path} is a control file, which a sandboxed command that is running could rewrite once \
             it has been changed. The approval stands: wait for that command or stop it, then resume."
        )))
    }

    /// What policy says now. A denial is an error.
    fn judge(&self, action: &Action, record: &mut CallRecord, view: &View) -> Result<Verdict> {
        record.note_action(action);
        view.workspace.require_in_place()?;
        let grants = self.grants.live()?;
        let verdict = match action {
            Action::Change(change) => policy::judge_change(change, view, &grants),
            Action::Run(run) => {
                policy::judge_run(run, &view.settings, &grants, || (self.sandbox)(view))
            }
        };
        record.rule = Some(verdict.rule.clone());
        if verdict.ruling != Ruling::Deny {
            return Ok(verdict);
        }
        let reason = verdict.reason.map(|reason| format!(" {reason}")).unwrap_or_default();
        Err(Code::PolicyDenied.error(format!(
            "Denied by the rule {}.{reason} Do not work around it; if it is needed, tell the user.",
            verdict.rule
        )))
    }

    fn ask(
        &self,
        action: &Action,
        verdict: &Verdict,
        record: &mut CallRecord,
        view: &View,
    ) -> Result<GateOutcome> {
        if !self.may_queue(view) {
            return Err(rejected(Some(NO_CONSOLE)));
        }
        let asking = NewRequest {
            tool: record.tool,
            trace_id: &record.trace_id,
            rule: &verdict.rule,
            why: verdict.reason.as_deref(),
            sandboxed: verdict.sandboxed,
            ttl: view.settings.approval.ttl,
        };
        let (request, is_new) = self.approvals.ask(action, &asking)?;
        record.note_request(request);
        record.made_request = is_new;
        Ok(GateOutcome::Pending)
    }

    /// Consumes the request if it is `usable`. Otherwise it is pending, or the error says how it closed.
    fn spend(
        &self,
        id: &str,
        record: &mut CallRecord,
        usable: fn(Status) -> bool,
    ) -> Result<Option<(Request, Action)>> {
        let (request, outcome) = match self.approvals.take(id, usable)? {
            Taken::Consumed(request, action) => (request, action.map(Some)),
            Taken::Untouched(request) => {
                let outcome = unless_closed(&request).map(|()| None);
                (request, outcome)
            }
        };
        record.note_request(request.clone());
        Ok(outcome?.map(|action| (request, action)))
    }

    fn reject(&self, record: &mut CallRecord, reason: &str) -> Result<()> {
        if let Some(request) = &record.request {
            let decision = Decision::Reject { reason: Some(reason.to_owned()) };
            record.request = Some(self.approvals.decide(request, decision)?);
        }
        Ok(())
    }

    fn may_queue(&self, view: &View) -> bool {
        view.settings.approval.headless == Headless::Queue || self.has_console()
    }
}

fn require_audit(view: &View, audit: &mut Audit) -> Result<()> {
    if !view.settings.audit.required {
        return Ok(());
    }
    audit.check_writable().map_err(|cause| {
        let message =
            format!("Refused: audit.required is set and this cannot be recorded. {cause}");
        Code::AuditUnavailable.error(message)
    })
}

fn unless_closed(request: &Request) -> Result<()> {
    match request.status {
        Status::Pending | Status::Approved => Ok(()),
        Status::Rejected => Err(rejected(request.reason.as_deref())),
        Status::Expired => Err(Code::ApprovalExpired.error(
            "The request expired before it was used, and nothing was done. Repeat the original \
             call to ask again.",
        )),
        Status::Consumed => Err(Code::ApprovalConsumed.error(
            "The request has been used already, and an approval works once. Check what it did \
             before you repeat the original call.",
        )),
    }
}

fn rejected(reason: Option<&str>) -> ToolError {
    let reason = reason.map(|reason| format!(" (reason: {reason})")).unwrap_or_default();
    Code::ApprovalRejected.error(format!(
        "The request was rejected{reason}. Nothing was done. Do not repeat it unchanged; ask the \
         user how to go on."
    ))
}
