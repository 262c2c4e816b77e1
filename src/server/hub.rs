//! The one owner of the server's state, and the three things that a loop does with it: advance,
//! say what to wait for, and shut down.

use std::io::Write;
use std::mem;
use std::sync::Arc;
use std::time::Instant;

use super::call::{Call, Next, Stage};
use super::notifier::Notifier;
use super::outbox::Outbox;
use crate::audit::{Audit, Event};
use crate::base::limits::CALLS_IN_FLIGHT;
use crate::base::{Code, Failure, NAME, new_id};
use crate::config::{Config, Reload};
use crate::gate::Gate;
use crate::git::Git;
use crate::job::Jobs;
use crate::journal::Journal;
use crate::mcp::{Notice, Session};
use crate::rpc::Id;
use crate::state::{Roots, StateRoot};
use crate::sys::{self, WaitSet};
use crate::tools::Catalog;
use crate::workspace::{View, Workspace};
use crate::{apply, sandbox};

pub(super) struct Hub {
    pub state: StateRoot,
    pub config: Config,
    pub view: View,
    pub catalog: Catalog,
    pub session: Session,
    /// The open `subscriptions/listen` requests that want to hear of changes to the tool list.
    pub listeners: Vec<Id>,
    pub outbox: Outbox,
    pub gate: Gate,
    pub audit: Audit,
    pub journal: Journal,
    pub jobs: Jobs,
    pub git: Git,
    pub notifier: Notifier,
    /// The calls that are not over: unanswered, or answered while their command runs on.
    pub calls: Vec<Call>,
    /// When the calls that wait on another process next look at the state root.
    pub next_look: Instant,
    pub lifetime: Lifetime,
}

/// How long the server expects to live, which decides whether a handle is worth giving out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Lifetime {
    Serving,
    /// Input has ended: answer what was received, waiting for nobody.
    Draining,
    /// `mcp-toolhub call`: a command is waited for to its end.
    OneCall,
}

impl Hub {
    pub(super) fn open(roots: &Roots, config: Config) -> Result<Self, Failure> {
        let workspace = Workspace::open(roots).map_err(|error| {
            Failure::Usage(format!(
                "Cannot open the workspace {}: {error}.",
                roots.workspace.display()
            ))
        })?;
        let state = workspace.state().clone();
        let state = || state.clone();
        let mut hub = Self {
            state: state(),
            view: View::new(Arc::new(workspace), config.settings().clone()),
            catalog: Catalog::new(config.settings()),
            config,
            session: Session::default(),
            listeners: Vec::new(),
            outbox: Outbox::default(),
            gate: Gate::new(state(), sandbox::availability),
            audit: Audit::new(state()),
            journal: Journal::new(state()),
            jobs: Jobs::new(state()),
            git: Git::new(state()),
            notifier: Notifier::default(),
            calls: Vec::new(),
            next_look: Instant::now(),
            lifetime: Lifetime::Serving,
        };
        // Reads are still of use if this fails, and each change tries again first.
        if hub.journal.is_interrupted()
            && let Err(error) = hub.take_turn()
        {
            warn(&error.message);
        }
        Ok(hub)
    }

    /// Takes this server's turn to change the workspace, first settling what a crash left half done.
    pub(super) fn take_turn(&mut self) -> crate::base::Result<crate::state::Lock> {
        let turn = self.journal.lock()?;
        apply::recover(&self.view, &mut self.journal)?;
        Ok(turn)
    }

    /// Moves every call on as far as it can go without blocking.
    pub(super) fn advance(&mut self) {
        self.notifier.advance();
        for event in self.jobs.advance(&self.view, &mut self.journal) {
            self.on_job_event(event);
        }
        if self.calls.is_empty() {
            return;
        }
        let look = self.look();
        for mut call in mem::take(&mut self.calls) {
            let next = self.step(&mut call, look.as_ref());
            self.settle(call, next);
        }
    }

    pub(super) fn watch(&self, set: &mut WaitSet) {
        self.notifier.watch(set);
        self.jobs.watch(set);
        for call in &self.calls {
            match &call.stage {
                Stage::Git(job) => job.watch(set),
                Stage::Deciding(_) | Stage::Following(_) => set.until(self.next_look),
                _ => {}
            }
            call.timers().for_each(|at| set.until(at));
        }
    }

    pub(super) fn unanswered(&self) -> usize {
        self.calls.iter().filter(|call| call.reply_handle.is_some()).count()
    }

    pub(super) fn is_full(&self) -> bool {
        self.unanswered() >= CALLS_IN_FLIGHT
    }

    /// Ends every command and every call, each with its audit line.
    pub(super) fn shut_down(&mut self) {
        for event in self.jobs.shut_down(&self.view, &mut self.journal) {
            self.on_job_event(event);
        }
        for call in mem::take(&mut self.calls) {
            let next = match call.stage {
                Stage::Deciding(_) => Ok(Next::Undecided),
                _ => Err(Code::Cancelled.error("The server was stopped before this call ended.")),
            };
            self.settle(call, next);
        }
        if !sys::termination_requested() {
            self.notifier.finish();
        }
    }

    /// Picks up a saved configuration, or reports a bad one and keeps the last good.
    pub(super) fn refresh_config(&mut self) {
        match self.config.refresh() {
            Reload::Unchanged => {}
            Reload::Changed => self.adopt_config(),
            Reload::Invalid(error) => {
                warn(&format!("{error}. The last good configuration stays in force."));
                let event = Event {
                    trace_id: new_id("trc"),
                    tool: "config".into(),
                    action: "reload".into(),
                    success: Some(false),
                    error: Some(format!("INVALID_CONFIGURATION: {}", error.without_path())),
                    ..Event::default()
                };
                self.record(event);
            }
        }
    }

    fn adopt_config(&mut self) {
        let settings = self.config.settings();
        self.view = View::new(self.view.workspace.clone(), settings.clone());
        let old = mem::replace(&mut self.catalog, Catalog::new(settings));
        let names =
            |catalog: &Catalog| catalog.listed().map(|t| catalog.spell(t.name)).collect::<Vec<_>>();
        if names(&old) != names(&self.catalog) {
            let unsubscribed = self.session.is_initialized().then_some(None);
            for listener in self.listeners.iter().map(Some).chain(unsubscribed) {
                self.outbox.announce(Notice::tools_changed(listener));
            }
        }
    }
}

/// Tells the person, through the client's log. A closed stderr is no reason to stop serving.
pub(super) fn warn(message: &str) {
    let _ = writeln!(std::io::stderr(), "{NAME}: {message}");
}
