//! The hosts that a sandboxed command reaches for. Each takes the ordinary steps through the gate as
//! a call of its own, which nobody is sent a reply for: its end allows or refuses the connections.

use std::time::Instant;

use serde_json::json;

use super::call::{Call, Completion, DecisionWait, Interruption, Step, WantedHost};
use super::state::Server;
use crate::action::{Action, HostAccess};
use crate::audit::{AuditAction, Audited, Event};
use crate::base::Result;
use crate::gate::{Permit, Proposal};
use crate::job::Job;
use crate::proxy::{HostRequest, ProxyEvent};

impl Server {
    /// Takes what the proxy of the call's command has to say.
    pub(super) fn serve_proxy(&mut self, call: &Call) {
        let Some(job) = &call.job else { return };
        while let Some(event) = job.next_proxy_event() {
            let (host, port, error) = match event {
                ProxyEvent::Wants(connections) => {
                    let host_call = self.host_call(call, job, connections);
                    self.host_calls.push(host_call);
                    continue;
                }
                ProxyEvent::Reached { host, port } => (host, port, None),
                ProxyEvent::Blocked { host, port, cause } => (host, port, Some(cause)),
            };
            self.record(host_event(call, job.id(), &host, port, error), None);
        }
    }

    /// Takes the new hosts to the gate, once their commands' calls are back in the table.
    pub(super) fn judge_hosts(&mut self) {
        for call in std::mem::take(&mut self.host_calls) {
            if let Some(wanted) = &call.host {
                let proposal = Proposal::new(Action::Host(wanted.access.clone()));
                self.drive(call, Ok(Step::Judge(proposal.into())));
            }
        }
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
        let WantedHost { connections, access, execution_id } = wanted;
        let address = access.address();
        let refusal = match completion {
            Ok(Completion::HostPermitted(permit)) => {
                allow(connections, permit);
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
                ..host_event(call, &execution_id, &access.host, access.port, error)
            };
            self.record(event, None);
        }
    }

    fn host_call(&self, command_call: &Call, job: &Job, connections: HostRequest) -> Call {
        let access = HostAccess::new(connections.host(), connections.port(), job.run());
        let tool = self.catalog.find(job.asking_tool()).unwrap_or(command_call.tool);
        let until = Instant::now() + self.view.settings.approval.ttl;
        let mut call = Call::new(
            tool,
            command_call.audience.after_reply(),
            DecisionWait { until, needs_console: true },
        );
        call.record.trace_id.clone_from(&command_call.record.trace_id);
        call.host = Some(WantedHost { connections, access, execution_id: job.id().to_owned() });
        call
    }
}

fn allow(connections: HostRequest, permit: Permit<HostAccess>) {
    connections.allow(permit.into_parts().1.may_reach_private_address);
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
        audited: &[Audited::Subject("host")],
        error: error.map(|why| format!("HOST_REFUSED: {why}")),
        ..Event::default()
    }
}
