//! One command, from its permit to its result. It ends when its process does, not when its pipes
//! close.

mod ending;

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use super::claim::Claim;
use super::feed::Feed;
use super::log::OutputLog;
use super::network::RefusedHosts;
use super::new_secrets::SecretSearch;
use super::output::JobOutput;
use super::preparation::{PermittedRun, Preparation, Safeguards, StartMethod};
use super::record::RunRecord;
use super::result;
use crate::action::HostAndPort;
use crate::base::{Cancel, Code, Result, ToolError};
use crate::command::Run;
use crate::gate::Permit;
use crate::proxy::Proxy;
use crate::sandbox::ListeningPorts;
use crate::spawn;
use crate::ssh::Connections;
use crate::sys::{Exit, Process, WaitSet};
use crate::workspace::View;

/// How often to look for another process's request to stop.
const STOP_POLL: Duration = Duration::from_millis(100);
/// How long to read on after the exit, should something outside the tree keep writing.
const DRAIN_LIMIT: Duration = Duration::from_secs(1);

/// Why a command was ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum StopReason {
    Timeout,
    /// By the agent or its client.
    Asked,
    /// By the admin program, or by another server.
    Outside,
    Shutdown,
}

impl StopReason {
    /// How long the command has between being asked to end and being killed.
    fn grace(self) -> Duration {
        Duration::from_millis(if self == Self::Shutdown { 100 } else { 500 })
    }
}

pub(crate) struct Job {
    permitted: PermittedRun,
    record: RunRecord,
    claim: Claim,
    output: JobOutput,
    secret_search: SecretSearch,
    /// Whether the profile has `shell_output`.
    can_page: bool,
    max_result_bytes: usize,
    /// From its start until its pipes have been emptied.
    process: Option<Process>,
    safeguards: Safeguards,
    exit: Option<Exit>,
    stopped: Option<StopReason>,
    /// Why it did not start, or why its end is unknown.
    error: Option<ToolError>,
    leftovers_killed: usize,
    refused_hosts: RefusedHosts,
    /// The hosts of the approvals that this run has spent.
    pub approved_hosts: BTreeSet<HostAndPort>,
    /// Whether all of its output has been taken in.
    is_finished: bool,
    started: Instant,
    time_out_at: Option<Instant>,
    kill_at: Option<Instant>,
    stop_draining_at: Option<Instant>,
    next_stop_poll: Instant,
}

impl Job {
    /// Registers the run, so that every process can list, follow and stop it.
    pub(crate) fn new(permit: Permit<Run>, view: &View) -> Result<Self> {
        let (run, authorization) = permit.into_parts();
        let (state, tools) = (view.workspace.state(), &view.settings.tools);
        let record = RunRecord::new(run.summary(), &authorization);
        // The log is there before the record, so that a run that is listed can be followed.
        let registered = OutputLog::create(state, &record.execution_id)
            .and_then(|log| Ok((log, Claim::take(state, &record)?)));
        let (log, claim) = registered.inspect_err(|_| record.remove(state))?;
        let started = Instant::now();
        Ok(Self {
            output: JobOutput::new(
                log,
                result::excerpt_limits(&run, tools.max_result_bytes).max_bytes,
            ),
            secret_search: SecretSearch::new(),
            can_page: tools.gives_handles,
            max_result_bytes: tools.max_result_bytes,
            time_out_at: started.checked_add(run.timeout),
            next_stop_poll: started + STOP_POLL,
            permitted: PermittedRun {
                run: run.into(),
                execution_id: record.execution_id.clone(),
                authorization,
            },
            record,
            claim,
            started,
            process: None,
            safeguards: Safeguards::default(),
            exit: None,
            stopped: None,
            error: None,
            leftovers_killed: 0,
            refused_hosts: RefusedHosts::default(),
            approved_hosts: BTreeSet::new(),
            is_finished: false,
            kill_at: None,
            stop_draining_at: None,
        })
    }

    pub(crate) fn id(&self) -> &str {
        &self.record.execution_id
    }

    pub(crate) fn run(&self) -> &Run {
        &self.permitted.run
    }

    pub(crate) fn asking_tool(&self) -> &str {
        &self.permitted.authorization.tool
    }

    pub(crate) fn proxy(&self) -> Option<&Proxy> {
        self.safeguards.sandbox.as_ref()?.proxy()
    }

    pub(crate) fn listening_ports(&self) -> Option<ListeningPorts> {
        Some(self.safeguards.sandbox.as_ref()?.ports())
    }

    pub(crate) fn note_refused_host(&mut self, address: String, request_id: Option<&str>) {
        self.refused_hosts.note(address, request_id);
    }

    pub(crate) fn forget_refused_host(&mut self, address: &str) {
        self.refused_hosts.forget(address);
    }

    pub(crate) fn is_background(&self) -> bool {
        self.permitted.run.background
    }

    /// Whether it has a process, or output of one that is yet to be read.
    pub(crate) fn is_running(&self) -> bool {
        self.process.is_some()
    }

    pub(crate) fn has_exited(&self) -> bool {
        self.exit.is_some()
    }

    pub(crate) fn was_stopped(&self) -> bool {
        self.stopped.is_some()
    }

    /// The work that must be done before [`Self::launch`].
    pub(crate) fn prepare(&self, view: &View) -> impl FnOnce(&Cancel) -> Preparation + use<> {
        let (permitted, view) = (self.permitted.clone(), view.clone());
        move |cancel| permitted.prepare(&view, cancel)
    }

    /// Starts the process, unless the command has been stopped meanwhile. If that fails, its result says why.
    pub(crate) fn launch(
        &mut self,
        preparation: Preparation,
        view: &View,
        connections: &mut Connections,
    ) {
        self.output.use_secrets(preparation.secrets);
        self.safeguards = preparation.safeguards;
        if !self.was_stopped() {
            self.error =
                preparation.start.and_then(|start| self.start(start, view, connections)).err();
        }
    }

    fn start(
        &mut self,
        start: StartMethod,
        view: &View,
        connections: &mut Connections,
    ) -> Result<()> {
        let launch = match (start, &self.permitted.run.target.ssh) {
            (StartMethod::Local(launch), _) => launch,
            (StartMethod::Remote, Some(ssh)) => {
                let merges = spawn::merges_output(&self.permitted.run);
                let (launch, remote) =
                    connections.launch(&self.permitted.run, ssh, view, merges)?;
                self.output.remote = Some(remote);
                launch
            }
            (StartMethod::Remote, None) => {
                return Err(Code::Internal.error("A local command has no mode."));
            }
            (StartMethod::BuiltIn(text), _) => {
                self.output.push(text.as_bytes(), false);
                self.exit = Some(Exit::Code(0));
                return Ok(());
            }
        };
        self.process = Some(spawn::start(&self.permitted.run.program, launch)?);
        Ok(())
    }

    pub(crate) fn enable_live_output(&mut self) {
        self.output.feed.get_or_insert_with(Feed::new);
    }

    /// The latest output, and how many bytes before it came too fast to send.
    pub(crate) fn live_output(&mut self, view: &View) -> Option<(String, u64)> {
        if !self.is_finished && !self.secret_search.has_covered(self.output.bytes()) {
            if self.live_output_due()? <= Instant::now() {
                self.secret_search.cover(self.output.bytes(), view);
            }
            return None;
        }
        self.output.feed.as_mut()?.take(self.is_finished)
    }

    /// After the exit, the rest waits for the search that comes before the result.
    fn live_output_due(&self) -> Option<Instant> {
        let due = self.output.feed.as_ref()?.due()?.max(self.secret_search.rests_until);
        Some(due).filter(|_| !self.has_exited() && !self.is_searching_for_secrets())
    }

    /// Whether the secrets that the output so far may hold are known. If not, it has them searched for.
    pub(crate) fn is_output_safe_to_show(&mut self, view: &View) -> bool {
        let is_draining = self.has_exited() && self.is_running();
        if !self.is_finished && !is_draining {
            self.secret_search.cover(self.output.bytes(), view);
        }
        self.is_finished || self.secret_search.has_covered(self.output.bytes())
    }

    pub(crate) fn is_searching_for_secrets(&self) -> bool {
        self.secret_search.is_under_way()
    }

    pub(crate) fn watch(&self, set: &mut WaitSet) {
        if let Some(process) = &self.process {
            set.process(process);
            if !self.is_searching_for_secrets() {
                let pipes = std::iter::once(&process.stdout).chain(&process.stderr);
                pipes.for_each(|pipe| set.pipe(pipe));
            }
            if self.has_exited() {
                set.until(Instant::now());
            }
        }
        let feed = self.live_output_due();
        for at in
            [self.time_out_at, self.kill_at, feed, Some(self.next_stop_poll)].into_iter().flatten()
        {
            set.until(at);
        }
    }

    /// Asks the command to end, and has it killed soon after. The first reason given stands.
    pub(crate) fn stop(&mut self, why: StopReason) {
        self.time_out_at = None;
        self.collect_exit();
        if self.has_exited() {
            return;
        }
        if let Some(process) = &mut self.process {
            if self.stopped.is_none() {
                process.terminate();
            }
            self.kill_at = self.kill_at.into_iter().chain([Instant::now() + why.grace()]).min();
        }
        self.stopped.get_or_insert(why);
    }

    /// Does what can be done now, taking in about `share` bytes of output.
    pub(crate) fn advance(&mut self, buffer: &mut [u8], share: usize) {
        let now = Instant::now();
        if self.time_out_at.is_some_and(|at| now >= at) {
            self.stop(StopReason::Timeout);
        }
        if now >= self.next_stop_poll {
            self.next_stop_poll = now + STOP_POLL;
            if let Some(checkpoint) = &self.safeguards.checkpoint {
                checkpoint.note_alive();
            }
            if self.claim.stop_requested() {
                self.stop(StopReason::Outside);
            }
        }
        if self.kill_at.take_if(|at| now >= *at).is_some()
            && let Some(process) = &mut self.process
        {
            process.kill();
        }
        // The exit is read first: only then does an empty pipe mean that all has been read.
        self.collect_exit();
        if self.is_searching_for_secrets() {
            if let Some(Ok(secrets)) = self.secret_search.poll() {
                self.output.use_secrets(secrets);
            }
            return;
        }
        let Some(process) = &mut self.process else { return };
        let is_empty = self.output.pump(process, buffer, share);
        if self.stop_draining_at.is_some_and(|at| is_empty || now >= at) {
            self.process = None;
        }
    }

    fn collect_exit(&mut self) {
        if let (Some(process), None) = (&mut self.process, self.exit)
            && let Some(exit) = process.try_wait()
        {
            self.leftovers_killed = process.leftovers_killed();
            self.exit = Some(exit);
            self.secret_search.abandon();
            self.time_out_at = None;
            self.stop_draining_at = Some(Instant::now() + DRAIN_LIMIT);
        }
    }
}
