//! The hosts that a sandboxed command reaches for. Each takes the ordinary steps through the gate as
//! a call of its own, which nobody is sent a reply for: its end allows or refuses the connections.

use std::time::Instant;

use serde_json::json;

use super::call::{Call, Completion, DecisionWait, Interruption, ParkedCall, Step, WantedHost};
use super::state::Server;
use crate::action::{Action, HostAccess, HostAndPort};
use crate::approvals::Status;
use crate::audit::{AuditAction, Audited, Event};
use crate::base::{Code, Result};
use crate::config::Ruling;
use crate::gate::Proposal;
use crate::job::Job;
use crate::policy;
use crate::proxy::{HostRequest, Proxy, ProxyEvent};
use crate::tools::Tool;

impl Server {
    /// Takes what the proxy of the call's command has to say.
    pub(super) fn serve_proxy(&mut self, call: &Call) {
        let Some(job) = &call.job else { return };
        while let Some(event) = job.proxy().and_then(Proxy::next_event) {
            let (host, port, error) = match event {
                ProxyEvent::Wants(connections) => {
                    let access = HostAccess::new(connections.host(), connections.port(), job.run());
                    let tool = self.catalog.find(job.asking_tool()).unwrap_or(call.tool);
                    let execution_id = job.id().to_owned();
                    self.queue_host(call, tool, WantedHost { connections, access, execution_id });
                    continue;
                }
                ProxyEvent::Reached { host, port } => (host, port, None),
                ProxyEvent::Blocked { host, port, cause } => (host, port, Some(cause)),
            };
            self.record(host_event(call, job.id(), &host, port, error), None);
        }
    }

    /// Takes the last of it, once the command has ended.
    pub(super) fn finish_serving_proxy(&mut self, call: &Call) {
        if let Some(proxy) = call.job.as_deref().and_then(Job::proxy) {
            proxy.report_unrepeated_requests();
        }
        self.serve_proxy(call);
    }

    /// Takes the new hosts to the gate, once their commands' calls are back in the table.
    pub(super) fn judge_hosts(&mut self) {
        while let Some(next) = self.host_calls.iter().position(|call| !self.must_wait(call)) {
            let mut call = self.host_calls.remove(next);
            let Some(mut wanted) = call.host.take() else { continue };
            if let Some(job) = self.job_with_id(&wanted.execution_id) {
                wanted.access.again.clone_from(&job.approved_hosts);
            }
            let HostAndPort { host, port } = &wanted.access.wanted;
            if wanted.access.again.remove(&wanted.access.wanted)
                && policy::judge_host(host, *port, &self.view.settings, &[]).ruling != Ruling::Deny
            {
                self.allow(wanted.connections);
                continue;
            }
            let proposal = Proposal::new(Action::Host(wanted.access.clone()));
            call.host = Some(wanted);
            self.drive(call, Ok(Step::Judge(proposal.into())));
        }
    }

    /// Whether the same run is just spending an approval, which may cover this host too.
    fn must_wait(&self, host_call: &Call) -> bool {
        fn run_of(call: &Call) -> Option<&str> {
            Some(&call.host.as_ref()?.execution_id)
        }
        self.other_calls().any(|ParkedCall { call, .. }| {
            run_of(call) == run_of(host_call)
                && call.record.request.as_ref().is_some_and(|it| it.status == Status::Approved)
        })
    }

    /// Lets the command's result name the request, however the wait for it ends.
    pub(super) fn note_host_request(&mut self, call: &Call) {
        if let Some(wanted) = &call.host
            && let Some(job) = self.job_with_id(&wanted.execution_id)
        {
            job.note_refused_host(wanted.access.address(), call.record.request_id());
        }
    }

    /// Ends the waits for the hosts of a command that has ended. Their requests stay pending.
    pub(super) fn abandon_hosts_of(&mut self, execution_id: &str) {
        for parked in self.calls.iter_mut().chain(&mut self.later_calls) {
            if parked.call.host.as_ref().is_some_and(|wanted| wanted.execution_id == execution_id) {
                parked.call.interrupt(Interruption::Shutdown);
            }
        }
    }

    pub(super) fn conclude_host(
        &mut self,
        call: &Call,
        wanted: WantedHost,
        completion: Result<Completion>,
    ) {
        if completion.as_ref().is_err_and(|error| error.code == Code::ApprovalConsumed)
            && call.interruption.is_none()
        {
            // Another host took the approval. If that was this run's, it covers this host too.
            if let Some(job) = self.job_with_id(&wanted.execution_id) {
                job.forget_refused_host(&wanted.access.address());
            }
            return self.queue_host(call, call.tool, wanted);
        }
        let WantedHost { connections, access, execution_id } = wanted;
        let address = access.address();
        let refusal = match completion {
            Ok(Completion::HostPermitted(permit)) => {
                if call.record.request.is_some()
                    && let Some(job) = self.job_with_id(&execution_id)
                {
                    job.approved_hosts.extend(permit.action().hosts().cloned());
                }
                self.allow(connections);
                None
            }
            Ok(_) => Some((connections, format!("a person must approve {address} first"))),
            Err(error) => Some((connections, error.message)),
        };
        let live_request = call.record.request.as_ref().filter(|request| request.is_live());
        if let Some(job) = self.job_with_id(&execution_id) {
            match refusal {
                Some(_) => {
                    job.note_refused_host(address, live_request.map(|it| it.request_id.as_str()))
                }
                None => job.forget_refused_host(&address),
            }
        }
        let error = refusal.map(|(connections, why)| {
            connections.refuse(why.clone());
            why
        });
        // A host that a rule allows gets its line when it is reached.
        if error.is_some() || call.record.request.is_some() {
            let event = Event {
                request_id: call.record.request_id().map(str::to_owned),
                rule: call.record.rule.clone(),
                ..host_event(call, &execution_id, &access.wanted.host, access.wanted.port, error)
            };
            self.record(event, None);
        }
    }

    /// `origin` is the call that the new one takes its audience and its trace from.
    fn queue_host(&mut self, origin: &Call, tool: &'static Tool, wanted: WantedHost) {
        let until = Instant::now() + self.view.settings.approval.ttl;
        let mut call = Call::new(
            tool,
            origin.audience.after_reply(),
            DecisionWait { until, needs_console: true },
        );
        call.record.trace_id.clone_from(&origin.record.trace_id);
        call.host = Some(wanted);
        self.host_calls.push(call);
    }

    fn allow(&self, connections: HostRequest) {
        let (host, port) = (connections.host(), connections.port());
        let may_be_private = policy::host_may_be_private(host, port, &self.view.settings);
        connections.allow(may_be_private);
    }
}

fn host_event(
    call: &Call,
    execution_id: &str,
    host: &str,
    port: u16,
    error: Option<String>,
) -> Event {
    Event {
        trace_id: call.record.trace_id.clone(),
        tool: call.record.tool.to_owned(),
        action: AuditAction::Host,
        execution_id: Some(execution_id.to_owned()),
        executed: Some(error.is_none()),
        success: Some(error.is_none()),
        arguments: Some(json!({"host": format!("{host}:{port}")})),
        audited: Audited::OF_A_HOST,
        error: error.map(|why| format!("HOST_REFUSED: {why}")),
        ..Event::default()
    }
}
