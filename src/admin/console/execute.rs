//! Carries out a `StateAction` on a worker thread, through the same functions as the command line.

use std::collections::HashMap;
use std::sync::Arc;

use super::actions::{Dialog, ReversalTarget, ShownReversal, StateAction};
use super::granting::{self, GrantSubject};
use super::list::ItemId;
use super::watched::{WatchedWorkspace, request_id};
use crate::action::Action;
use crate::admin::context::Context;
use crate::admin::review::{self, Document, Review, counted};
use crate::admin::{changes, rules, runs};
use crate::approvals::Request;
use crate::audit::Audit;
use crate::base::Failure;
use crate::change::ReversalKind;
use crate::gate::Operator;
use crate::job::record;
use crate::journal::{Reversal, Since};

/// What the person is told afterwards.
pub(super) enum Feedback {
    Done(String),
    Dialog(Box<Dialog>),
}

/// The workspaces and their requests, as they were on the screen when the key was pressed.
pub(super) struct Executor {
    contexts: Vec<Context>,
    requests: HashMap<ItemId, Request>,
}

impl Executor {
    pub(super) fn new(workspaces: &[WatchedWorkspace]) -> Self {
        let requests = workspaces.iter().enumerate().flat_map(|(index, watched)| {
            watched
                .requests
                .iter()
                .map(move |request| (request_id(index, request), request.clone()))
        });
        let contexts = workspaces.iter().map(|watched| watched.context.clone()).collect();
        Self { contexts, requests: requests.collect() }
    }

    pub(super) fn execute(&self, action: StateAction) -> Result<Feedback, Failure> {
        let operator = &Operator::verify()?;
        match action {
            StateAction::Approve { requests, sandboxed } => {
                self.decide_each(&requests, "Approved", |context, id| {
                    let review = self.approvable(id, sandboxed)?;
                    if sandboxed && !matches!(review.action, Some(Action::Run(_))) {
                        return Err(Failure::Refused(format!(
                            "Only a command can run in the sandbox. Press a to approve:\n{}",
                            review.request.summary
                        )));
                    }
                    review.approve(context, operator, sandboxed).map(drop)
                })
            }
            StateAction::OfferGrant { requests, terms } => {
                granting::dialog(&self.grant_subjects(&requests)?, terms).map(Feedback::Dialog)
            }
            StateAction::ApproveAndGrant { requests, terms } => {
                // First, so that the agent's very next call finds them.
                for (subject, grant) in granting::distinct(&self.grant_subjects(&requests)?, terms)
                {
                    rules::grant(self.context(&subject.id), &[grant])?;
                }
                self.decide_each(&requests, "Approved and granted", |context, id| {
                    self.approvable(id, false)?.approve(context, operator, false).map(drop)
                })
            }
            StateAction::Reject { requests, reason } => {
                self.decide_each(&requests, "Rejected", |context, id| {
                    review::reject(context, operator, self.request(id)?, reason.clone()).map(drop)
                })
            }
            StateAction::Stop(id) => {
                runs::stop(self.context(&id), &record::find(self.context(&id).state(), &id.name)?)?;
                self.done(&id, "Stopping the command.".into())
            }
            StateAction::OfferReversal(target) => self.offer_reversal(target).map(Feedback::Dialog),
            StateAction::Reverse { target, shown: ShownReversal(shown) } => {
                changes::carry_out(self.context(&target.change), &reversal(&target), Some(&shown))?;
                self.done(&target.change, wording(shown.kind).1.into())
            }
            StateAction::PutBack(id) => {
                changes::carry_out(
                    self.context(&id),
                    &Reversal::Undo(Some(id.name.clone())),
                    None,
                )?;
                self.done(&id, "Put back.".into())
            }
            StateAction::Revoke(id) => {
                rules::revoke(self.context(&id), &id.name)?;
                self.done(&id, "Revoked.".into())
            }
        }
    }

    /// Decides each request, going on past those that fail.
    fn decide_each(
        &self,
        requests: &[ItemId],
        verb: &str,
        mut decide: impl FnMut(&Context, &ItemId) -> Result<(), Failure>,
    ) -> Result<Feedback, Failure> {
        let outcomes = requests.iter().map(|id| decide(self.context(id), id));
        let mut failures: Vec<String> =
            outcomes.filter_map(|outcome| Some(outcome.err()?.to_string())).collect();
        let decided = requests.len() - failures.len();
        let message = format!("{verb} {}.", counted(decided, "request"));
        match requests.first() {
            Some(id) if failures.is_empty() => self.done(id, message),
            _ => {
                if decided > 0 {
                    failures.push(message);
                }
                Err(Failure::Refused(failures.join("\n")))
            }
        }
    }

    /// Success, unless the audit log could not record it.
    fn done(&self, id: &ItemId, message: String) -> Result<Feedback, Failure> {
        match Audit::new(self.context(id).state().clone()).check_writable() {
            Ok(()) => Ok(Feedback::Done(message)),
            Err(error) => {
                Err(Failure::Refused(format!("{message}\nBut this was not audited. {error}")))
            }
        }
    }

    fn offer_reversal(&self, target: ReversalTarget) -> Result<Box<Dialog>, Failure> {
        let planned = changes::preview(self.context(&target.change), &reversal(&target))?;
        let mut body = Document::default();
        review::reversal(&mut body, &planned);
        review::summary(&mut body, &planned.change);
        review::diff(&mut body, &planned.change.diff());
        let (question, _) = wording(planned.kind);
        let shown = ShownReversal(Arc::new(planned));
        Ok(Dialog::confirming(question, body, StateAction::Reverse { target, shown }))
    }

    fn grant_subjects(&self, requests: &[ItemId]) -> Result<Vec<GrantSubject>, Failure> {
        let subject = |id: &ItemId| {
            let (review, view) = (self.approvable(id, false)?, self.context(id).view()?);
            Ok(GrantSubject { id: id.clone(), review, view })
        };
        requests.iter().map(subject).collect()
    }

    fn context(&self, id: &ItemId) -> &Context {
        &self.contexts[id.workspace]
    }

    fn request(&self, id: &ItemId) -> Result<&Request, Failure> {
        self.requests.get(id).ok_or_else(|| {
            Failure::Refused(
                "That request has closed in the meantime. Nothing was done to it.".into(),
            )
        })
    }

    fn approvable(&self, id: &ItemId, sandboxed: bool) -> Result<Review, Failure> {
        let review = Review::load(self.context(id), self.request(id)?.clone())?;
        review.check_approvable(self.context(id), sandboxed).map(|()| review)
    }
}

fn reversal(target: &ReversalTarget) -> Reversal {
    let id = target.change.name.clone();
    if target.is_rewind { Reversal::Rewind(Since::Change(id)) } else { Reversal::Undo(Some(id)) }
}

/// The question before it, and the message after.
fn wording(kind: ReversalKind) -> (&'static str, &'static str) {
    match kind {
        ReversalKind::Undo => ("Undo this change?", "Undone."),
        ReversalKind::Redo => ("Redo this change?", "Redone."),
        ReversalKind::Rewind => ("Rewind to before this change?", "Rewound."),
    }
}
