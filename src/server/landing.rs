//! A staged command's second pass through the gate. Its changes are an ordinary change, and take
//! the ordinary steps; this is what the way that they went means for the command's result.

use std::time::Instant;

use super::call::{Call, Completion, Step};
use super::state::Server;
use crate::action::Action;
use crate::approvals::{Approvals, Request, Status};
use crate::base::{Code, Result, warn};
use crate::change::Change;
use crate::gate::Proposal;
use crate::job::{self, RunResult};
use crate::task;

impl Server {
    pub(super) fn judge_staged_changes(&mut self, call: &mut Call, change: Change) -> Result<Step> {
        if change.has_nothing_to_land() {
            task::detach(move || drop(change.discard()));
            return Ok(Step::End(Completion::Ran));
        }
        let change = match &call.run_result {
            Some(run) => change.after_ending(run.outcome, run.returncode),
            None => change,
        };
        // The rules may have changed while the command ran.
        self.refresh_config();
        call.staged = Some(change.clone());
        call.decision_wait.needs_console = true;
        self.with_changes_lock(call, Step::Judge(Proposal::new(Action::Change(change)).into()))
    }

    /// The run is over, and its changes now belong to the request, which any server can resume.
    pub(super) fn leave_changes_waiting(&mut self, call: &mut Call, request: &Request) {
        if let (Some(_), Some(run)) = (call.staged.take(), &mut call.run_result) {
            run.wait_for_approval(&request.request_id);
            self.close_job(call);
            self.waiting_changes.push((request.request_id.clone(), call.arrived));
        }
    }

    /// An agent that has not resumed its changes would take this command to have seen them.
    pub(super) fn note_waiting_changes(&mut self, call: &Call, result: &mut RunResult) {
        let approvals = Approvals::new(self.view.workspace.state().clone());
        let is_earlier = |(_, arrived): &(String, Instant)| *arrived <= call.arrived;
        while let Some(position) = self.waiting_changes.iter().rposition(is_earlier) {
            let (request_id, _) = &self.waiting_changes[position];
            if approvals.get(request_id).is_ok_and(|request| request.is_live()) {
                return result.note(&format!(
                    "It did not see an earlier command's changes, which were waiting under \
                     {request_id}. Once they are approved, toolhub_resume lands them."
                ));
            }
            self.waiting_changes.remove(position);
        }
    }

    /// Gives a call that resumes a command's changes the result of that command.
    pub(super) fn recall_run(&self, call: &mut Call, request: &Request) -> Result<()> {
        if let Some(execution_id) = &request.execution_id
            && request.status != Status::Consumed
        {
            call.run_result = job::record::kept_result(self.view.workspace.state(), execution_id)?;
        }
        Ok(())
    }

    /// Notes in the command's result what became of its staged changes, if it has any.
    pub(super) fn note_fate_of_changes(
        &mut self,
        call: &mut Call,
        completion: &Result<Completion>,
    ) {
        let Some(run) = call.run_result.as_mut().filter(|run| run.has_pending_changes()) else {
            return;
        };
        let request = call.record.request.as_ref().filter(|request| request.execution_id.is_some());
        match completion {
            Ok(Completion::Changed(applied)) => run.apply_changes(applied.change_id.clone()),
            Ok(_) => return,
            // The request stands, or another call has spent it: the error is about this call alone.
            Err(error)
                if request.is_some_and(Request::is_live)
                    || error.code == Code::ApprovalConsumed =>
            {
                match call.record.run {
                    // This call ran the command, and must say so.
                    Some(_) => run.note(&error.message),
                    None => call.run_result = None,
                }
                return;
            }
            Err(error) => {
                run.drop_changes(error.clone());
                self.maintenance.schedule_cleanup();
                if let Some(change) = call.staged.take() {
                    // Whatever stays is removed by a later cleanup.
                    task::detach(move || drop(change.discard()));
                }
            }
        }
        if call.job.is_none()
            && let Err(error) = job::record::update(self.view.workspace.state(), run)
        {
            warn(&error.message);
        }
    }
}
