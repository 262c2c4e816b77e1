//! The steps of a call that runs a command, or follows one. A call whose command outlasts its reply
//! stays in the table, so that the exit is audited too.

use std::time::{Duration, Instant};

use super::call::{Abandon, Call, Completion, Interruption, ParkedCall, Step, Wait};
use super::log_message::LogMessage;
use super::state::{Lifetime, Server};
use crate::action::follow::OutputQuery;
use crate::base::limits::RUNNING_COMMANDS;
use crate::base::{Code, Result};
use crate::command::Run;
use crate::gate::Permit;
use crate::job::{self, Aftermath, Job, Preparation, RunStatus, StopReason};
use crate::mcp::Level;
use crate::sys;
use crate::task::Queue;
use crate::tools::ToolKind;

/// How long `shell_stop` waits to see a command gone, which covers the grace before it is killed.
const STOP_WAIT: Duration = Duration::from_secs(10);
/// How much output one turn of the loop takes in, shared between the commands.
const OUTPUT_BYTES_PER_TURN: usize = 256 << 10;
const READ_BYTES: usize = 64 << 10;
/// Each takes about eight descriptors.
const SANDBOXES_WITH_FEW_DESCRIPTORS: usize = 16;

impl Server {
    pub(super) fn require_room_for_a_command(&self) -> Result<()> {
        let sandboxed = self.jobs().filter(|job| job.is_sandboxed()).count();
        if sandboxed >= SANDBOXES_WITH_FEW_DESCRIPTORS && sys::has_few_descriptors() {
            return Err(Code::Busy.error(format!(
                "{sandboxed} sandboxed commands are running, which is all that the limit on open \
                 files (`ulimit -n`) allows. Wait for one with shell_output, or end one with shell_stop."
            )));
        }
        if self.jobs().count() < RUNNING_COMMANDS {
            return Ok(());
        }
        Err(Code::Busy.error(format!(
            "{RUNNING_COMMANDS} commands are running, which is the limit. Wait for one with \
             shell_output, or end one with shell_stop."
        )))
    }

    pub(super) fn start_command(&mut self, call: &mut Call, permit: Permit<Run>) -> Result<Step> {
        // An approved command's room was checked before its approval was spent.
        if call.record.request.is_none() {
            self.require_room_for_a_command()?;
        }
        let job = call.job.insert(Job::new(permit, &self.view)?.into());
        if call.audience.wants(Level::Info) {
            job.enable_live_output();
        }
        let prepare = job.prepare(&self.view);
        Ok(Step::task(Queue::Commands, Abandon::NeverButCancelOnStop, move |cancel| {
            Ok(Step::Launch(prepare(cancel).into()))
        }))
    }

    /// The process is started here, because Linux ties its life to the thread that started it.
    pub(super) fn launch(&mut self, call: &mut Call, preparation: Preparation) -> Result<Step> {
        for set_aside in preparation.recovered() {
            self.notifier.announce_set_aside(&self.view, &set_aside.change_id);
        }
        let job = call.job_mut()?;
        job.launch(preparation, &self.view, &mut self.ssh_connections);
        if !job.is_running() {
            return Ok(Step::Collect);
        }
        let (execution_id, is_background) = (job.id().to_owned(), job.is_background());
        self.log(
            call,
            &LogMessage::Status { execution_id: &execution_id, status: RunStatus::Running },
        );
        if is_background {
            call.answer_running_at = call.answer_running_at.map(|_| call.arrived);
        }
        Ok(Step::Wait(Wait::Process))
    }

    /// Takes in the output of the call's command, and enforces its timeout.
    pub(super) fn advance_job(&mut self, call: &mut Call) {
        let Some(job) = &mut call.job else { return };
        let share = OUTPUT_BYTES_PER_TURN / (self.jobs().count() + 1);
        self.read_buffer.resize(READ_BYTES, 0);
        job.advance(&mut self.read_buffer, share);
        self.send_live_output(call);
    }

    fn send_live_output(&mut self, call: &mut Call) {
        let Some(job) = &mut call.job else { return };
        let Some((text, skipped)) = job.live_output(&self.view) else { return };
        let execution_id = &job.id().to_owned();
        if skipped > 0 {
            self.log(call, &LogMessage::Lagged { execution_id, skipped });
        }
        self.log(call, &LogMessage::Output { execution_id, text: &text });
    }

    /// Answers with the execution id once the call has waited long enough. The command goes on.
    pub(super) fn answer_running_if_due(&mut self, call: &mut Call) {
        let Some(job) = &mut call.job else { return };
        let Some(at) = call.answer_running_at.take_if(|at| Instant::now() >= *at) else { return };
        if job.has_exited() && at == call.arrived {
            // A background command that has ended already is answered with its result.
        } else if self.lifetime == Lifetime::Draining && !job.is_background() {
            // Nobody is left to use the id, so the answer should be the output so far.
            job.stop(StopReason::Asked);
        } else if call.reply_handle.is_none() {
            // It has been answered or cancelled.
        } else if job.is_output_safe_to_show(&self.view) {
            let so_far = job.result_so_far();
            self.answer_running(call, &so_far);
        } else {
            call.answer_running_at = Some(at);
        }
    }

    pub(super) fn collect(&mut self, call: &mut Call) -> Result<Step> {
        self.finish_serving_proxy(call);
        self.abandon_hosts_of(call.job_mut()?.id());
        let keep_changes = call.interruption.is_none();
        let collect = call.job_mut()?.collect(keep_changes, &self.view);
        Ok(Step::task(Queue::Commands, Abandon::Never, move |cancel| {
            Ok(Step::Collected(collect(cancel).into()))
        }))
    }

    pub(super) fn on_collected(&mut self, call: &mut Call, aftermath: Aftermath) -> Result<Step> {
        // A command that never started leaves no run, unless its execution id has been given out.
        if let Some(error) = call.job_mut()?.start_failure().filter(|_| call.reply_handle.is_some())
        {
            return Err(error);
        }
        let (mut result, staged) = call.job_mut()?.result(aftermath, &self.view);
        self.note_waiting_changes(call, &mut result);
        call.run_result = Some(result.into());
        self.send_live_output(call);
        match staged {
            Some(change) => self.judge_staged_changes(call, change),
            None => Ok(Step::End(Completion::Ran)),
        }
    }

    /// Records how the call's command ended, for every process to see.
    pub(super) fn close_job(&mut self, call: &mut Call) {
        let Some(job) = call.job.take() else { return };
        let Some(result) = &mut call.run_result else { return job.forget(&self.view) };
        job.close(result);
        if let Some(result) = &call.run_result {
            self.log(call, &LogMessage::end_of(result));
            self.maintenance.note_finished_run(&result.execution_id);
            if let Some(change_id) = result.set_aside_change_id() {
                self.notifier.announce_set_aside(&self.view, change_id);
            }
        }
        // Those who follow this command need not wait for the next poll.
        self.next_approval_poll = Instant::now();
    }

    pub(super) fn stop_run(&mut self, call: &Call, execution_id: String) -> Result<Step> {
        match self.job_with_id(&execution_id) {
            Some(job) => job.stop(StopReason::Asked),
            None => job::request_stop(self.view.workspace.state(), &execution_id)?,
        }
        self.follow_run(
            call,
            OutputQuery { execution_id, wait: STOP_WAIT, ..OutputQuery::default() },
        )
    }

    /// Reads a command's output, once it has ended or the query has waited long enough.
    pub(super) fn follow_run(&mut self, call: &Call, query: OutputQuery) -> Result<Step> {
        let state = self.view.workspace.state();
        let stops = call.tool.kind() == ToolKind::Stops;
        if call.arrived.elapsed() < query.wait
            && job::record::is_alive(state, &query.execution_id)
            && !(stops && job::record::is_held_up(state, &query.execution_id))
        {
            return Ok(Step::Wait(Wait::OtherRun(query)));
        }
        if stops {
            return job::status(state, &query.execution_id).map(Step::answer);
        }
        let ports = self.job_with_id(&query.execution_id).and_then(|job| job.listening_ports());
        Ok(self.answer_when_ready(job::output(&self.view, query, ports)))
    }

    pub(super) fn job_with_id(&mut self, execution_id: &str) -> Option<&mut Job> {
        let calls = self.calls.iter_mut().chain(&mut self.later_calls);
        let mut jobs = calls.filter_map(|ParkedCall { call, .. }| call.job.as_deref_mut());
        jobs.find(|job| job.id() == execution_id)
    }

    fn jobs(&self) -> impl Iterator<Item = &Job> {
        self.other_calls().filter_map(|parked| parked.call.job.as_deref())
    }
}

impl Call {
    /// Makes the call end at its next step, and stops its command.
    pub(super) fn interrupt(&mut self, interruption: Interruption) {
        self.interruption.get_or_insert(interruption);
        self.answer_running_at = None;
        if let Some(job) = &mut self.job {
            job.stop(match interruption {
                Interruption::Cancelled => StopReason::Asked,
                Interruption::Shutdown => StopReason::Shutdown,
            });
        }
    }

    /// Notes whether its command's changes wait for another process's lock.
    pub(super) fn set_held_up(&mut self, is_held_up: bool) {
        if let Some(job) = &mut self.job {
            job.set_held_up(is_held_up);
        }
    }

    fn job_mut(&mut self) -> Result<&mut Job> {
        self.job.as_deref_mut().ok_or_else(|| Code::Internal.error("This call has no command."))
    }
}
