//! One `tools/call`, from its arrival to its end. It is always either taking a [`Step`], which is
//! quick, or parked on a [`Wait`].

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::outbox::ReplyHandle;
use crate::action::HostAccess;
use crate::action::follow::OutputQuery;
use crate::apply::Applied;
use crate::approvals::Request;
use crate::base::{Answer, Cancel, Code, Result, ToolError};
use crate::change::Change;
use crate::command::Run;
use crate::gate::{CallRecord, Permit, Proposal, Question, SpentRequest};
use crate::job::{Aftermath, Job, Preparation, RunResult};
use crate::mcp::Audience;
use crate::proxy::HostRequest;
use crate::state::Lock;
use crate::task::{Queue, Task};
use crate::tools::{Described, Tool, ToolKind};

pub(super) const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);

pub(super) struct Call {
    /// The right to reply. Replying spends it, and cancelling takes it away.
    pub reply_handle: Option<ReplyHandle>,
    pub audience: Audience,
    pub tool: &'static Tool,
    /// Until the call's first audit line takes them.
    pub arguments: Option<Arc<Value>>,
    pub record: CallRecord,
    pub arrived: Instant,
    /// When the changes that arrived before it had been made.
    pub began: Instant,
    /// When a command that still runs is answered with its id. It is counted from the call's
    /// arrival, so that the wait for a person and the run together end before the client gives up.
    pub answer_running_at: Option<Instant>,
    pub decision_wait: DecisionWait,
    pub next_progress: Instant,
    /// Why it must end at its next step, once the client has cancelled it or the server is stopping.
    pub interruption: Option<Interruption>,
    /// Held from reading a file's old bytes to writing its new ones, so that no edit is lost. A
    /// task that works under the lock keeps a clone, in case it outlives the call.
    pub changes_lock: Option<Arc<Lock>>,
    /// Its command, until that has ended.
    pub job: Option<Box<Job>>,
    /// How its command ended.
    pub run_result: Option<Box<RunResult>>,
    /// Its command's staged changes, until they land or a request holds them.
    pub staged: Option<Change>,
    /// Present if it stands for a command's wish to reach a host, and not for a client's call.
    pub host: Option<WantedHost>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Interruption {
    Cancelled,
    Shutdown,
}

/// How long a call waits for a person's decision.
#[derive(Clone, Copy)]
pub(super) struct DecisionWait {
    pub until: Instant,
    /// Whether it waits only while a console is attached.
    pub needs_console: bool,
}

/// What the loop does next for a call, in the order in which they usually come.
pub(super) enum Step {
    /// Call the tool's handler.
    Describe,
    /// Act on what the handler returned.
    Route(Described),
    Judge(Box<Proposal>),
    /// Store a request for a person.
    Ask(Box<Question>),
    /// A request has been stored, or found to be there already.
    Asked {
        request: Box<Request>,
        is_new: bool,
    },
    /// See how the call's request stands, and spend it if it is approved.
    CheckRequest,
    Spent(Box<SpentRequest>),
    /// The request has been closed by the server; the call fails with this error.
    Withdrawn(Box<Request>, ToolError),
    StartCommand(Permit<Run>),
    Launch(Box<Preparation>),
    /// The command's process has exited, or will never start.
    Collect,
    Collected(Box<Aftermath>),
    Wait(Wait),
    End(Completion),
}

/// What a parked call is waiting for.
pub(super) enum Wait {
    /// The changes that arrived before it, since a client expects to read what it has just written.
    /// At the start, also recovery.
    EarlierChanges,
    /// The secret values that have appeared until it began.
    SecretSearch,
    /// `changes.lock`, which another process may hold.
    ChangesLock {
        since: Instant,
        then: Box<Step>,
    },
    /// Work on another thread, which gives the next step.
    Task {
        task: Task<Step>,
        since: Instant,
        abandon: Abandon,
    },
    Decision,
    /// The exit of its own command.
    Process,
    /// The end of a command that another call started.
    OtherRun(OutputQuery),
}

/// When a task that has started may be left to itself.
#[derive(Clone, Copy)]
pub(super) enum Abandon {
    /// It changes something, so the call must learn what came of it.
    Never,
    /// The same once it has started, but while it is queued it has done nothing.
    WhileQueued,
    /// What it sets up must be taken down again, so it is only told to give up if the command is stopped.
    NeverButCancelOnStop,
    /// When the call is interrupted.
    OnInterruption,
    /// The same, and also this long after it was queued.
    After(Duration),
}

/// How a call ends, short of an error.
pub(super) enum Completion {
    Answered(Answer),
    /// Its request is still pending.
    Undecided,
    Changed(Applied),
    /// Its command has ended, as `Call::run_result` says.
    Ran,
    HostPermitted(Permit<HostAccess>),
    /// It resumes a request for a host, whose approval is kept for the command's next run.
    HostApproved,
}

impl Step {
    /// Parks the call while `work` runs on another thread.
    pub(super) fn task(
        queue: Queue,
        abandon: Abandon,
        work: impl FnOnce(&Cancel) -> Result<Self> + Send + 'static,
    ) -> Self {
        Self::Wait(Wait::Task { task: Task::start(queue, work), since: Instant::now(), abandon })
    }

    pub(super) fn answer(answer: Answer) -> Self {
        Self::End(Completion::Answered(answer))
    }

    /// Whether this step would begin something new, which an interrupted call must not.
    pub(super) fn begins_work(&self) -> bool {
        match self {
            // Its approval has been spent, and a command's work may depend on it.
            Self::Judge(proposal) => !proposal.is_approved_change(),
            Self::Describe
            | Self::Route(_)
            | Self::Ask(_)
            | Self::CheckRequest
            | Self::StartCommand(_) => true,
            _ => false,
        }
    }
}

impl Interruption {
    pub(super) fn error(self) -> ToolError {
        Code::Cancelled.error(match self {
            Self::Cancelled => "The client cancelled the call.",
            Self::Shutdown => "The server was stopped before this call ended.",
        })
    }
}

/// The connections that wait for one decision.
pub(super) struct WantedHost {
    pub connections: HostRequest,
    pub access: HostAccess,
    pub execution_id: String,
}

impl Call {
    /// A call that has just arrived, and that nobody waits for yet.
    pub(super) fn new(
        tool: &'static Tool,
        audience: Audience,
        decision_wait: DecisionWait,
    ) -> Self {
        let arrived = Instant::now();
        Self {
            reply_handle: None,
            audience,
            tool,
            arguments: None,
            record: CallRecord::new(tool.name),
            arrived,
            began: arrived,
            answer_running_at: None,
            decision_wait,
            next_progress: arrived + PROGRESS_INTERVAL,
            interruption: None,
            changes_lock: None,
            job: None,
            run_result: None,
            staged: None,
            host: None,
        }
    }

    pub(super) fn is_gated(&self) -> bool {
        matches!(self.tool.kind(), ToolKind::Changes | ToolKind::Runs | ToolKind::Resumes)
    }
}

/// A call in the server's table.
pub(super) struct ParkedCall {
    pub call: Call,
    pub wait: Wait,
}

impl ParkedCall {
    /// The request on which this call waits for a decision.
    pub(super) fn awaited_request(&self) -> Option<&str> {
        self.call.record.request_id().filter(|_| matches!(self.wait, Wait::Decision))
    }
}
