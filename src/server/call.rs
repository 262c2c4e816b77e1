//! One `tools/call`, from its arrival to its end.

use std::time::{Duration, Instant};

use serde_json::Value;

use super::outbox::ReplyHandle;
use crate::action::follow::OutputQuery;
use crate::base::Answer;
use crate::command::Run;
use crate::gate::{CallRecord, Permit};
use crate::git::GitJob;
use crate::job::RunResult;
use crate::mcp::Audience;
use crate::task::Worker;
use crate::tools::{Kind, Tool};

pub(super) const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);

pub(super) struct Call {
    /// The right to reply. Replying spends it, and cancelling takes it away.
    pub reply_handle: Option<ReplyHandle>,
    pub audience: Audience,
    pub tool: &'static Tool,
    /// Until the call's audit line takes them.
    pub arguments: Option<Value>,
    pub record: CallRecord,
    pub arrived: Instant,
    /// When a command that still runs is answered with a handle. It is counted from the call's
    /// arrival, so that the wait for a person and the run together end before the client gives up.
    pub deadline: Option<Instant>,
    pub next_progress: Instant,
    pub stage: Stage,
}

/// What a call is waiting for.
pub(super) enum Stage {
    /// Nothing: it is being dispatched.
    Arriving,
    Scanning(Worker<Answer>),
    Git(Box<GitJob>),
    /// The executable is being hashed, before the gate.
    Planning(Worker<Run>),
    Deciding(Wait),
    /// The executable is being hashed again, after approval.
    Revalidating(Worker<Permit<Run>>),
    /// The command with this execution id.
    Running(String),
    /// The end of a command that another call started.
    Following(OutputQuery),
}

/// A wait for a person's decision.
#[derive(Clone, Copy)]
pub(super) struct Wait {
    pub until: Instant,
    /// Whether it lasts only while a console is attached.
    pub needs_console: bool,
}

/// Where a step leaves a call.
pub(super) enum Next {
    Stay,
    Enter(Stage),
    Answered(Answer),
    /// Its request is still pending.
    Undecided,
    Changed(Answer),
    /// Its command has ended or, with outcome `RUNNING`, goes on without it.
    Ran(Box<RunResult>),
}

impl Call {
    pub(super) fn is_gated(&self) -> bool {
        matches!(self.tool.kind(), Kind::Changes | Kind::Runs | Kind::Resumes)
    }

    pub(super) fn runs(&self, execution_id: &str) -> bool {
        matches!(&self.stage, Stage::Running(id) if id == execution_id)
    }

    /// The request on which this call waits for a decision.
    pub(super) fn awaited(&self) -> Option<&str> {
        self.record.request_id().filter(|_| matches!(self.stage, Stage::Deciding(_)))
    }

    /// The moments at which it has something to do even if nothing happens.
    pub(super) fn timers(&self) -> impl Iterator<Item = Instant> {
        let handle = self.deadline.filter(|_| matches!(self.stage, Stage::Running(_)));
        handle.into_iter().chain(self.audience.wants_progress().then_some(self.next_progress))
    }
}
