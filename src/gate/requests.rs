//! The gate's writes to the list of requests. Each takes a lock and flushes, so each is a task.

use super::notice::SandboxNotice;
use super::proposal::Proposal;
use crate::action::Action;
use crate::approvals::{
    Approvals, Decision, NewRequest, PlannedChanges, Request, SpendOutcome, Status,
};
use crate::base::{Code, Result, ToolError};
use crate::command::ChangesMode;
use crate::policy::Verdict;
use crate::workspace::{RelPath, View, parent_folders};

/// An action for which the gate wants a person's decision.
pub(crate) struct Question {
    pub(super) action: Action,
    pub(super) verdict: Verdict,
    pub(super) tool: String,
    pub(super) trace_id: String,
    /// Why undo would not cover a direct command.
    pub(super) not_covered: Option<String>,
}

impl Question {
    pub(crate) fn warning_that(self, not_covered: Option<String>) -> Self {
        Self { not_covered, ..self }
    }

    /// Whether it is about a command that would work on the real workspace, between two checkpoints.
    pub(crate) fn is_for_a_direct_command(&self) -> bool {
        self.verdict.changes.as_ref().is_some_and(|plan| plan.mode == ChangesMode::Direct)
    }
}

/// A request after an attempt to spend it.
pub(crate) struct SpentRequest {
    pub request: Request,
    /// What to take to the gate now, or why the request could not be spent.
    pub proposal: Result<Proposal>,
}

/// Why the server closes a request that nobody has decided.
#[derive(Clone, Copy)]
pub(crate) enum Withdrawal {
    Cancelled,
    NoConsole,
}

impl Withdrawal {
    fn reason(self) -> &'static str {
        match self {
            Self::Cancelled => "withdrawn, because the call that made it was cancelled",
            Self::NoConsole => "no console is attached, and approval.headless is reject",
        }
    }

    pub(crate) fn error(self) -> ToolError {
        rejected(Some(self.reason()))
    }
}

/// Stores a request, unless the same action has a live one. Also says whether it is new.
pub(crate) fn ask(question: &Question, view: &View) -> Result<(Request, bool)> {
    let Question { action, verdict, tool, trace_id, not_covered } = question;
    if let Action::Change(change) = action {
        change.make_durable(view)?;
    }
    let request = NewRequest {
        tool,
        trace_id,
        rule: &verdict.rule,
        why: verdict.reason.as_deref(),
        sandboxed: verdict.sandboxed,
        ttl: view.settings.approval.ttl,
        changes: verdict
            .changes
            .as_ref()
            .map(|plan| PlannedChanges { mode: plan.mode, why: plan.why.clone() }),
        not_covered: not_covered.clone(),
    };
    let approvals = approvals(view);
    // If only the last flush failed, the request is listed, and a person can decide it all the same.
    approvals.ask(action, &request).or_else(|error| {
        match approvals.duplicate_request(tool, action) {
            Ok(Some(listed)) => Ok((listed, true)),
            _ => Err(error),
        }
    })
}

/// Spends an approval. That comes before it is validated, so that whatever goes wrong afterwards,
/// a crash included, it cannot be used again.
pub(crate) fn spend(approved: &Request, view: &View) -> Result<SpentRequest> {
    let approvals = approvals(view);
    delay_while_control_path_is_exposed(approved, &approvals, view)?;
    let outcome = approvals.spend(&approved.request_id, |status| status == Status::Approved)?;
    Ok(SpentRequest::of(outcome, |request, action| Proposal {
        approval: Some(request.clone()),
        ..Proposal::new(action)
    }))
}

/// Spends a pending request for an action that the rules now allow.
pub(crate) fn close_duplicate(id: &str, proposal: Proposal, view: &View) -> Result<SpentRequest> {
    Ok(SpentRequest::of(approvals(view).spend(id, |_| true)?, |_, _| proposal))
}

pub(crate) fn withdraw(request: &Request, why: Withdrawal, view: &View) -> Result<Request> {
    approvals(view).decide(request, Decision::Reject { reason: Some(why.reason().to_owned()) })
}

/// Fails with the way in which the request closed, if it has.
pub(crate) fn require_live(request: &Request) -> Result<()> {
    if request.is_live() { Ok(()) } else { Err(not_usable(request)) }
}

impl SpentRequest {
    fn of(outcome: SpendOutcome, propose: impl FnOnce(&Request, Action) -> Proposal) -> Self {
        match outcome {
            SpendOutcome::Spent(request, action) => {
                Self { proposal: action.map(|action| propose(&request, action)), request }
            }
            SpendOutcome::Untouched(request) => {
                Self { proposal: Err(not_usable(&request)), request }
            }
        }
    }
}

/// Delays, unspent, an approved change to a control path that no mount would guard afterwards.
/// Replacing a file takes its mount away, and a running command could then rewrite it unseen.
fn delay_while_control_path_is_exposed(
    request: &Request,
    approvals: &Approvals,
    view: &View,
) -> Result<()> {
    let running = SandboxNotice::posted(view.workspace.state())?;
    if running.is_empty() {
        return Ok(());
    }
    let Ok(Action::Change(change)) = approvals.action(request) else {
        return Ok(());
    };
    let controls = view.control_paths();
    let is_exposed = |path: &&str| {
        controls.include(path)
            && running.iter().any(|(trusted, reach)| {
                reach.includes(path)
                    && !parent_folders(path).any(|folder| trusted.contains_key(folder))
            })
    };
    match change.paths().into_iter().map(RelPath::as_str).find(is_exposed) {
        None => Ok(()),
        Some(path) => Err(Code::Busy.error(format!(
            "{path} is a control file, which a sandboxed command that is running could rewrite once \
             it has been changed. The approval stands: wait for that command or stop it, then resume."
        ))),
    }
}

fn approvals(view: &View) -> Approvals {
    Approvals::new(view.workspace.state().clone())
}

fn not_usable(request: &Request) -> ToolError {
    match request.status {
        Status::Pending | Status::Approved => {
            Code::Busy.error("The request has not been approved. Resume it again.")
        }
        Status::Rejected => rejected(request.reason.as_deref()),
        Status::Expired => Code::ApprovalExpired.error(
            "The request expired before it was used, and nothing was done. Repeat the original \
             call to ask again.",
        ),
        Status::Consumed => Code::ApprovalConsumed.error(
            "The request has been used already, and an approval works once. Check what it did \
             before you repeat the original call.",
        ),
    }
}

fn rejected(reason: Option<&str>) -> ToolError {
    let reason = reason.map(|reason| format!(" (reason: {reason})")).unwrap_or_default();
    Code::ApprovalRejected.error(format!(
        "The request was rejected{reason}. Nothing was done. Do not repeat it unchanged; ask the \
         user how to go on."
    ))
}
