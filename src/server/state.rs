//! The one owner of the server's state, and the three things that a loop does with it: advance,
//! say what to wait for, and shut down.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::call::{Call, Interruption, ParkedCall};
use super::maintenance::Maintenance;
use super::notifier::Notifier;
use super::outbox::Outbox;
use super::replies::Replies;
use super::secret_search::SecretSearches;
use crate::audit::{Audit, AuditAction, Event};
use crate::base::limits::CALLS_IN_FLIGHT;
use crate::base::{Failure, new_id, warn};
use crate::config::{Config, Reload};
use crate::gate::Gate;
use crate::git::Git;
use crate::mcp::{Notification, Session, Subscriptions};
use crate::ssh::Connections;
use crate::state::Roots;
use crate::sys::{self, WaitSet};
use crate::task;
use crate::tools::Catalog;
use crate::workspace::{View, Workspace};

/// How long a server that is stopping waits for its tasks. The next start finishes what is left.
const SHUTDOWN_LIMIT: Duration = Duration::from_secs(5);
const AUDIT_FLUSH_LIMIT: Duration = Duration::from_millis(250);

pub(super) struct Server {
    pub config: Config,
    pub view: View,
    pub catalog: Catalog,
    pub session: Session,
    pub subscriptions: Subscriptions,
    pub outbox: Outbox,
    pub replies: Replies,
    pub gate: Gate,
    pub audit: Audit,
    pub git: Git,
    pub ssh_connections: Connections,
    pub notifier: Notifier,
    pub maintenance: Maintenance,
    pub secret_searches: SecretSearches,
    /// The calls that are not over, oldest first: unanswered, or answered while their command runs on.
    pub calls: Vec<ParkedCall>,
    /// While the calls are being advanced, those that are yet to have their turn.
    pub later_calls: VecDeque<ParkedCall>,
    /// The calls for hosts that commands have just reached for.
    pub host_calls: Vec<Call>,
    /// The requests under which its commands' changes were left waiting, oldest first, each with when
    /// its command was asked for.
    pub waiting_changes: Vec<(String, Instant)>,
    /// When the calls that wait on another process next poll the state root.
    pub next_approval_poll: Instant,
    /// What commands' output is read into.
    pub read_buffer: Vec<u8>,
    pub lifetime: Lifetime,
}

/// How long the server expects to live, which decides whether an execution id is worth giving out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Lifetime {
    Serving,
    /// Input has ended: answer what was received, waiting for nobody.
    Draining,
    /// `mcp-toolhub call`: a command is waited for to its end.
    OneCall,
}

impl Server {
    pub(super) fn open(roots: &Roots, config: Config) -> Result<Self, Failure> {
        let workspace = Workspace::open(roots).map_err(|error| {
            Failure::Usage(format!(
                "Cannot open the workspace {}: {error}.",
                roots.workspace.display()
            ))
        })?;
        let state = || roots.state.clone();
        let view = View::new(Arc::new(workspace), config.settings().clone());

        Ok(Self {
            maintenance: Maintenance::start(&view),
            view,
            catalog: Catalog::new(config.settings()),
            config,
            session: Session::default(),
            subscriptions: Subscriptions::default(),
            outbox: Outbox::default(),
            replies: Replies::default(),
            gate: Gate::new(state()),
            audit: Audit::new(state()),
            git: Git::new(state()),
            ssh_connections: Connections::new(state()),
            notifier: Notifier::default(),
            secret_searches: SecretSearches::default(),
            calls: Vec::new(),
            later_calls: VecDeque::new(),
            host_calls: Vec::new(),
            waiting_changes: Vec::new(),
            next_approval_poll: Instant::now(),
            read_buffer: Vec::new(),
            lifetime: Lifetime::Serving,
        })
    }

    /// Moves everything on as far as it can go without blocking.
    pub(super) fn advance(&mut self) {
        self.notifier.advance();
        self.maintenance.advance(&self.view, &mut self.notifier);
        self.advance_calls();
        self.judge_hosts();
        self.replies.advance(&mut self.audit, &mut self.outbox);
    }

    pub(super) fn watch(&self, set: &mut WaitSet) {
        self.notifier.watch(set);
        self.maintenance.watch(set);
        self.replies.watch(&self.audit, set);
        self.watch_calls(set);
    }

    pub(super) fn unanswered(&self) -> usize {
        let parked = self.calls.iter().filter(|parked| parked.call.reply_handle.is_some());
        parked.count() + self.replies.held()
    }

    pub(super) fn is_full(&self) -> bool {
        self.unanswered() >= CALLS_IN_FLIGHT
    }

    /// Ends every command and every call, each with its audit line.
    pub(super) fn shut_down(&mut self) {
        for parked in &mut self.calls {
            parked.call.interrupt(Interruption::Shutdown);
        }
        let limit = Instant::now() + SHUTDOWN_LIMIT;
        loop {
            self.advance();
            let is_idle =
                self.calls.is_empty() && self.maintenance.is_idle() && !task::any_running();
            if is_idle || Instant::now() >= limit {
                break;
            }
            let mut set = WaitSet::for_loop();
            self.watch(&mut set);
            set.until(limit);
            set.wait();
        }
        for parked in mem::take(&mut self.calls) {
            self.conclude(parked.call, Err(Interruption::Shutdown.error()));
        }
        crate::sandbox::shut_down(self.view.workspace.state());
        if let Err(error) = self.audit.flush(AUDIT_FLUSH_LIMIT) {
            warn(&error.message);
        }
        self.replies.send_all(&mut self.audit, &mut self.outbox);
        if sys::termination_requested() {
            self.subscriptions.end_all().for_each(|frame| self.outbox.announce(frame));
        } else {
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
                    action: AuditAction::Reload,
                    success: Some(false),
                    error: Some(format!("INVALID_CONFIGURATION: {}", error.without_path())),
                    ..Event::default()
                };
                self.record(event, None);
            }
        }
    }

    fn adopt_config(&mut self) {
        let settings = self.config.settings();
        self.view = View::new(self.view.workspace.clone(), settings.clone());
        let old = mem::replace(&mut self.catalog, Catalog::new(settings));
        let names =
            |catalog: &Catalog| catalog.listed().map(|t| catalog.spell(t.name)).collect::<Vec<_>>();
        if names(&old) == names(&self.catalog) {
            return;
        }
        for subscription in self.subscriptions.to_tools() {
            self.outbox.announce(Notification::tools_changed(Some(subscription)));
        }
        if self.session.is_initialized() {
            self.outbox.announce(Notification::tools_changed(None));
        }
    }
}
