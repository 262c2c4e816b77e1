//! Parked calls: whether what each waits for has come, and what must wake the loop to find out.

use std::mem;
use std::time::{Duration, Instant};

use super::call::{Abandon, Call, Interruption, PROGRESS_INTERVAL, ParkedCall, Step, Wait};
use super::decisions::ApprovalPoll;
use super::state::Server;
use super::steps::LONGEST_TASK;
use crate::base::{Code, Result, ToolError};
use crate::journal::Journal;
use crate::rpc::Id;
use crate::state::{JOURNAL_LOCK, LOCK_TIMEOUT, lock_is_busy};
use crate::sys::WaitSet;
use crate::task::{Queue, Task};
use crate::tools::WaitsFor;

/// How often to try again for a lock that another process holds: at first, and at last.
const LOCK_RETRY: (Duration, Duration) = (Duration::from_millis(1), Duration::from_millis(20));
/// A change waits `tools.wait-seconds` for the lock, but no less than this.
const LEAST_LOCK_WAIT: Duration = Duration::from_secs(5);
/// A finished command's changes are worth a longer wait. Its call is answered RUNNING meanwhile.
const LANDING_LOCK_WAIT: Duration = Duration::from_secs(300);
/// A call waits `tools.wait-seconds` for recovery and this server's earlier changes, but no less
/// than this.
const LEAST_ORDER_WAIT: Duration = Duration::from_secs(10);
/// Later calls stop waiting behind a change that another process has held up for this long.
const ORDER_TIMEOUT: Duration = Duration::from_millis(250);

impl Server {
    /// Moves every parked call on as far as it can go. While one is looked at, `self.calls` holds
    /// the calls that arrived before it and `self.later_calls` the rest.
    pub(super) fn advance_calls(&mut self) {
        if self.calls.is_empty() {
            return;
        }
        let approvals = self.poll_approvals();
        self.later_calls = mem::take(&mut self.calls).into();
        while let Some(ParkedCall { mut call, wait }) = self.later_calls.pop_front() {
            self.report_progress(&mut call, &wait);
            self.advance_job(&mut call);
            self.serve_proxy(&call);
            let next = self.poll(&mut call, wait, approvals.as_ref());
            if matches!(next, Ok(Step::Wait(_))) {
                self.answer_running_if_due(&mut call);
            }
            self.drive(call, next);
        }
    }

    /// The step that follows `wait`, which is the same wait if it is not over.
    pub(super) fn poll(
        &mut self,
        call: &mut Call,
        mut wait: Wait,
        approvals: Option<&ApprovalPoll>,
    ) -> Result<Step> {
        match (&mut wait, call.interruption) {
            (Wait::Task { task, since, abandon }, _) => {
                if let Some(next) = task.poll() {
                    return next;
                }
                let abandon = abandon.as_things_stand(task);
                let is_stopped = call.job.as_ref().is_some_and(|job| job.was_stopped());
                match (abandon, call.interruption) {
                    (Abandon::Never, _) => {}
                    (Abandon::NeverButCancelOnStop, _) if is_stopped => task.cancel(),
                    (Abandon::NeverButCancelOnStop, _) => {}
                    (_, Some(interruption)) => {
                        return Err(interruption.error());
                    }
                    (Abandon::After(limit), _) if since.elapsed() >= limit => {
                        return Err(out_of_time(task.has_started(), limit));
                    }
                    _ => {}
                }
            }
            (Wait::Process, _) if call.job.as_ref().is_some_and(|job| job.is_running()) => {}
            (Wait::Process, _) => return Ok(Step::Collect),
            (Wait::Decision, _) => return self.poll_decision(call, approvals),
            (_, Some(interruption)) => return Err(interruption.error()),
            (Wait::EarlierChanges, _) => {
                if !self.maintenance.is_recovering() && !self.calls.iter().any(holds_up_later_calls)
                {
                    call.began = Instant::now();
                    return self.poll(call, Wait::SecretSearch, approvals);
                }
                let limit = self.view.settings.tools.wait.clamp(LEAST_ORDER_WAIT, LONGEST_TASK);
                if call.arrived.elapsed() >= limit {
                    return Err(out_of_time(false, limit));
                }
            }
            (Wait::SecretSearch, _) => {
                if call.tool.waits_for != WaitsFor::ChangesAndSecrets
                    || !self.secret_searches.is_awaited(call.began, &self.view)
                {
                    return Ok(Step::Describe);
                }
            }
            (Wait::ChangesLock { since, then }, _) => {
                if !self.calls.iter().any(waits_for_changes_lock)
                    && let Some(lock) = Journal::of(&self.view).try_lock()?
                {
                    call.changes_lock = Some(lock.into());
                    call.set_held_up(false);
                    return Ok(mem::replace(then, Step::Describe));
                }
                if since.elapsed() >= ORDER_TIMEOUT && !self.holds_changes_lock() {
                    call.set_held_up(true);
                }
                if since.elapsed() >= self.lock_wait_limit(call) && !self.holds_changes_lock() {
                    return Err(lock_is_busy(JOURNAL_LOCK));
                }
            }
            (Wait::OtherRun(query), _) if approvals.is_some() => {
                return self.follow_run(call, mem::take(query));
            }
            (Wait::OtherRun(_), _) => {}
        }
        Ok(Step::Wait(wait))
    }

    pub(super) fn watch_calls(&self, set: &mut WaitSet) {
        for ParkedCall { call, wait } in &self.calls {
            match wait {
                Wait::EarlierChanges | Wait::SecretSearch => {
                    set.until(Instant::now() + ORDER_TIMEOUT / 4)
                }
                Wait::ChangesLock { since, .. } => set.until(
                    Instant::now() + (since.elapsed() / 16).clamp(LOCK_RETRY.0, LOCK_RETRY.1),
                ),
                Wait::Task { task, since, abandon } => {
                    let abandon = abandon.as_things_stand(task);
                    if let Abandon::After(limit) = abandon {
                        set.until(*since + limit);
                    }
                }
                Wait::Decision | Wait::OtherRun(_) => set.until(self.next_approval_poll),
                Wait::Process => {}
            }
            if let Some(job) = &call.job {
                job.watch(set);
                if let Some(at) = call.answer_running_at.filter(|_| !job.is_searching_for_secrets())
                {
                    set.until(at);
                }
            }
            if call.audience.wants_progress() {
                set.until(call.next_progress);
            }
        }
    }

    /// Takes away the right to reply from the call with this id. It ends at its next step, which
    /// it takes before any later message is served.
    pub(super) fn cancel(&mut self, id: &Id) {
        for ParkedCall { call, .. } in &mut self.calls {
            if let Some(reply_handle) = call.reply_handle.take_if(|handle| handle.id() == id) {
                self.outbox.forfeit(reply_handle);
                call.audience = call.audience.after_cancel();
                call.interrupt(Interruption::Cancelled);
                return self.advance_calls();
            }
        }
    }

    /// Every call in the table but the one that is being driven.
    pub(super) fn other_calls(&self) -> impl Iterator<Item = &ParkedCall> {
        self.calls.iter().chain(&self.later_calls)
    }

    fn lock_wait_limit(&self, call: &Call) -> Duration {
        let gives_handle = call.answer_running_at.is_some() || call.reply_handle.is_none();
        if call.staged.is_some() && gives_handle {
            return LANDING_LOCK_WAIT;
        }
        self.view.settings.tools.wait.clamp(LEAST_LOCK_WAIT, LOCK_TIMEOUT)
    }

    fn holds_changes_lock(&self) -> bool {
        self.other_calls().any(|parked| parked.call.changes_lock.is_some())
    }

    fn report_progress(&mut self, call: &mut Call, wait: &Wait) {
        let now = Instant::now();
        if call.audience.wants_progress() && now >= call.next_progress {
            call.next_progress = now + PROGRESS_INTERVAL;
            let doing = match wait {
                Wait::Decision => "Waiting for approval",
                Wait::Process | Wait::OtherRun(_) => "Running",
                _ => "Working",
            };
            let message = format!("{doing} ({} s)", call.arrived.elapsed().as_secs());
            self.outbox.hint(call.audience.progress(&message));
        }
    }
}

impl Abandon {
    /// What [`Self::WhileQueued`] comes to for this task.
    fn as_things_stand(self, task: &Task<Step>) -> Self {
        match self {
            Self::WhileQueued if task.has_started() => Self::Never,
            Self::WhileQueued => Self::After(LONGEST_TASK - LOCK_TIMEOUT),
            other => other,
        }
    }
}

fn waits_for_changes_lock(parked: &ParkedCall) -> bool {
    matches!(parked.wait, Wait::ChangesLock { .. })
}

fn holds_up_later_calls(parked: &ParkedCall) -> bool {
    match &parked.wait {
        Wait::EarlierChanges | Wait::SecretSearch => true,
        Wait::ChangesLock { .. } => parked.call.arrived.elapsed() < ORDER_TIMEOUT,
        Wait::Task { task, since, .. } if task.queue() == Queue::Requests => {
            since.elapsed() < ORDER_TIMEOUT
        }
        _ => parked.call.changes_lock.is_some(),
    }
}

fn out_of_time(has_started: bool, limit: Duration) -> ToolError {
    let seconds = limit.as_secs();
    if has_started {
        Code::LimitExceeded.error(format!(
            "The call was stopped after {seconds} seconds. Narrow it, with a `path`, a `revision` \
             or a simpler pattern."
        ))
    } else {
        Code::Busy.error(format!(
            "Other work kept this call waiting for {seconds} seconds, and nothing was done. Try again."
        ))
    }
}
