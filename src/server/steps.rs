//! The path of a call: describe, judge, ask, act. No step blocks: slow work becomes a task, which
//! gives the step after it.

use std::time::{Duration, Instant};

use super::call::{Abandon, Call, Completion, ParkedCall, Step, Wait};
use super::state::Server;
use crate::action::Action;
use crate::base::{Answer, Cancel, Deferred, Result};
use crate::change::Change;
use crate::gate::{GateOutcome, Permit, Proposal};
use crate::journal::Journal;
use crate::task::{Queue, surviving_panic};
use crate::tools::{Described, ToolKind};
use crate::workspace::View;
use crate::{apply, checkpoint, gate, sandbox, secrets};

/// Just under the minute after which clients give up.
pub(super) const LONGEST_TASK: Duration = Duration::from_secs(50);
/// A search gets `tools.wait-seconds`, but no less than this.
const LEAST_SEARCH_TIME: Duration = Duration::from_secs(10);

impl Server {
    /// Takes steps until the call parks or ends.
    pub(super) fn drive(&mut self, mut call: Call, mut next: Result<Step>) {
        loop {
            next = match (next, call.interruption) {
                (Ok(Step::Wait(wait)), _) => return self.calls.push(ParkedCall { call, wait }),
                (Ok(Step::End(completion)), _) => return self.conclude(call, Ok(completion)),
                (Err(error), _) => return self.conclude(call, Err(error)),
                (Ok(step), Some(interruption)) if step.begins_work() => Err(interruption.error()),
                (Ok(step), _) => self.take_step(&mut call, step),
            };
        }
    }

    fn take_step(&mut self, call: &mut Call, step: Step) -> Result<Step> {
        match step {
            Step::Describe => self.describe(call),
            Step::Route(described) => self.route(call, described),
            Step::Judge(proposal) => self.judge(call, *proposal),
            Step::Ask(question) => Ok(self.ask(call, question)),
            Step::Asked { request, is_new } => self.on_asked(call, *request, is_new),
            Step::CheckRequest => self.check_request(call),
            Step::Spent(spent) => self.on_spent(call, *spent),
            Step::Withdrawn(request, error) => {
                call.record.note_request(*request);
                Err(error)
            }
            Step::StartCommand(permit) => self.start_command(call, permit),
            Step::Launch(preparation) => self.launch(call, *preparation),
            Step::Collect => self.collect(call),
            Step::Collected(aftermath) => self.on_collected(call, *aftermath),
            Step::Wait(_) | Step::End(_) => Ok(step),
        }
    }

    /// Calls the handler: in place if it only reads, since most reads take microseconds.
    fn describe(&mut self, call: &mut Call) -> Result<Step> {
        let (tool, view) = (call.tool, self.view.clone());
        let arguments = call.arguments.clone().unwrap_or_default();
        let describe = move |view: &View| tool.handler.call(view, &arguments);
        let abandon = Abandon::After(LONGEST_TASK);
        match tool.kind() {
            ToolKind::Changes => Ok(match call.changes_lock.clone() {
                None => self.with_changes_lock(call, Step::Describe)?,
                Some(lock) => Step::task(Queue::Acting, abandon, move |_| {
                    let _lock = lock;
                    apply::recover(&view, &mut Journal::of(&view))?;
                    describe(&view).map(Step::Route)
                }),
            }),
            ToolKind::Runs => Ok(Step::task(Queue::Acting, abandon, move |cancel| {
                // The audit line must mask the secrets in a command even if it is refused.
                secrets::known_values(&view, cancel)?;
                describe(&view).map(Step::Route)
            })),
            _ => {
                let view = view.for_reading_call(call.began);
                surviving_panic(|| describe(&view)).map(Step::Route)
            }
        }
    }

    fn route(&mut self, call: &mut Call, described: Described) -> Result<Step> {
        let judge = |action| Step::Judge(Proposal::new(action).into());
        match described {
            Described::Answer(answer) => Ok(self.answer_when_ready(answer)),
            Described::ServerQuery(query) => Ok(self.answer_query(query)),
            Described::Git(query) => {
                let (git, view) = (self.git.clone(), self.view.clone());
                Ok(Step::task(Queue::Git, Abandon::After(LONGEST_TASK), move |cancel| {
                    git.answer(query, &view, cancel).map(Step::answer)
                }))
            }
            Described::Change(change) => Ok(judge(Action::Change(change))),
            Described::Run(run) => {
                self.require_room_for_a_command()?;
                let judged = run.map(move |run| judge(Action::Run(run.into())));
                Ok(when_ready(judged, Queue::Acting, Abandon::After(LONGEST_TASK)))
            }
            Described::Resume(resume) => self.resume(call, &resume),
            Described::Output(query) => self.follow_run(call, query),
            Described::Stop(stop) => self.stop_run(call, stop.execution_id),
        }
    }

    /// Takes an action to the gate, and acts on what the gate says.
    fn judge(&mut self, call: &mut Call, proposal: Proposal) -> Result<Step> {
        let view = self.view.clone();
        Ok(match self.gate.judge(proposal, &mut call.record, &view, &mut self.audit)? {
            GateOutcome::Change(permit) => {
                let lock = call.changes_lock.clone();
                Step::task(Queue::Acting, Abandon::Never, move |cancel| {
                    let _lock = lock;
                    apply_change(permit, &view, cancel)
                })
            }
            GateOutcome::Run(permit) => {
                when_ready(permit.map(Step::StartCommand), Queue::Acting, Abandon::OnInterruption)
            }
            GateOutcome::Ask(question) if question.is_for_a_direct_command() => {
                Step::task(Queue::Acting, Abandon::After(LONGEST_TASK), move |cancel| {
                    let not_covered = checkpoint::not_covered(&view, cancel)?;
                    Ok(Step::Ask(question.warning_that(not_covered).into()))
                })
            }
            GateOutcome::Ask(question) => Step::Ask(question),
            GateOutcome::Host(permit) => Step::End(Completion::HostPermitted(permit)),
            GateOutcome::AlreadyAsked => Step::CheckRequest,
            GateOutcome::CloseDuplicate(request_id, proposal) => {
                Step::task(Queue::Requests, Abandon::WhileQueued, move |_| {
                    gate::close_duplicate(&request_id, *proposal, &view)
                        .map(Box::new)
                        .map(Step::Spent)
                })
            }
            GateOutcome::NeedsSandboxCheck(mut proposal) => {
                Step::task(Queue::Acting, Abandon::After(LONGEST_TASK), move |_| {
                    proposal.sandbox = Some(sandbox::capabilities(&view));
                    Ok(Step::Judge(proposal))
                })
            }
        })
    }

    pub(super) fn answer_when_ready(&self, answer: Deferred<Answer>) -> Step {
        let time_limit = self.view.settings.tools.wait.max(LEAST_SEARCH_TIME);
        when_ready(answer.map(Step::answer), Queue::Reading, Abandon::After(time_limit))
    }

    /// Takes `changes.lock` for the call, at once or when its holder lets go, and then takes the step.
    pub(super) fn with_changes_lock(&mut self, call: &mut Call, then: Step) -> Result<Step> {
        self.poll(call, Wait::ChangesLock { since: Instant::now(), then: then.into() }, None)
    }
}

fn apply_change(permit: Deferred<Permit<Change>>, view: &View, cancel: &Cancel) -> Result<Step> {
    let (permit, mut journal) = (permit.run(cancel)?, Journal::of(view));
    let applied = if permit.action().command().is_some() {
        apply::recover(view, &mut journal)?;
        apply::land(permit, view, &mut journal)?
    } else {
        apply::apply_edit(permit, view, &mut journal)?
    };
    Ok(Step::End(Completion::Changed(applied)))
}

fn when_ready(step: Deferred<Step>, queue: Queue, abandon: Abandon) -> Step {
    match step {
        Deferred::Ready(step) => step,
        Deferred::Background(work) => Step::task(queue, abandon, work),
    }
}
