//! How the proxy's threads ask the server's loop about a host, and tell it what happened.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::{Arc, Condvar, Mutex, PoisonError};

use super::address::Destination;
use crate::base::lock;
use crate::sys;

/// How many hosts one command may ask for, and how many of its refusals are reported.
const MOST_HOSTS: usize = 64;

pub(crate) enum ProxyEvent {
    /// It comes once for each host and port.
    Wants(HostRequest),
    Reached {
        host: String,
        port: u16,
    },
    /// The proxy itself refused. The host is empty if the request named none that is valid.
    Blocked {
        host: String,
        port: u16,
        cause: String,
    },
}

/// Connections wait for its answer. Dropping it refuses them.
pub(crate) struct HostRequest {
    destination: Destination,
    answers: Arc<HostAnswers>,
}

/// Whether the name may lead to a private address, or else why the host is refused.
type HostAnswer = Result<bool, String>;

#[derive(Default)]
struct HostAnswers {
    known: Mutex<HashMap<Destination, Option<HostAnswer>>>,
    changed: Condvar,
}

/// What one command's connections share.
#[derive(Default)]
pub(super) struct Decisions {
    answers: Arc<HostAnswers>,
    log: Mutex<EventLog>,
}

#[derive(Default)]
struct EventLog {
    waiting: VecDeque<ProxyEvent>,
    reached: HashSet<Destination>,
    causes: Vec<String>,
    /// Requests that the command is expected to repeat on a new connection, each with its cause.
    to_be_repeated: HashMap<Destination, String>,
    is_closed: bool,
}

impl HostRequest {
    pub(crate) fn host(&self) -> &str {
        &self.destination.host
    }

    pub(crate) fn port(&self) -> u16 {
        self.destination.port
    }

    pub(crate) fn allow(self, may_be_private: bool) {
        self.answer(Ok(may_be_private));
    }

    /// The command is sent `why`.
    pub(crate) fn refuse(self, why: impl Into<String>) {
        self.answer(Err(why.into()));
    }

    fn answer(&self, answer: HostAnswer) {
        lock(&self.answers.known)
            .entry(self.destination.clone())
            .or_default()
            .get_or_insert(answer);
        self.answers.changed.notify_all();
    }
}

impl Drop for HostRequest {
    fn drop(&mut self) {
        self.answer(Err(format!("{} is not allowed", self.destination)));
    }
}

impl Decisions {
    /// Blocks until the loop has decided.
    pub(super) fn ask(&self, destination: &Destination) -> HostAnswer {
        lock(&self.log).to_be_repeated.remove(destination);
        let mut known = lock(&self.answers.known);
        if !known.contains_key(destination) {
            if known.len() >= MOST_HOSTS {
                let cause = format!("one command may ask for {MOST_HOSTS} hosts at most");
                drop(known);
                self.note_blocked(None, &cause);
                return Err(cause);
            }
            known.insert(destination.clone(), None);
            drop(known);
            let (destination, answers) = (destination.clone(), self.answers.clone());
            self.send(ProxyEvent::Wants(HostRequest { destination, answers }));
            known = lock(&self.answers.known);
        }
        loop {
            if let Some(Some(answer)) = known.get(destination) {
                return answer.clone();
            }
            known = self.answers.changed.wait(known).unwrap_or_else(PoisonError::into_inner);
        }
    }

    pub(super) fn note_reached(&self, destination: &Destination) {
        if lock(&self.log).reached.insert(destination.clone()) {
            let Destination { host, port } = destination.clone();
            self.send(ProxyEvent::Reached { host, port });
        }
    }

    pub(super) fn note_blocked(&self, destination: Option<&Destination>, cause: &str) {
        let mut log = lock(&self.log);
        if log.causes.len() < MOST_HOSTS && !log.causes.iter().any(|known| known == cause) {
            log.causes.push(cause.to_owned());
            drop(log);
            let (host, port) = destination.map(|it| (it.host.clone(), it.port)).unwrap_or_default();
            self.send(ProxyEvent::Blocked { host, port, cause: cause.to_owned() });
        }
    }

    /// It counts as a refusal only if no later connection asks for `destination`.
    pub(super) fn note_to_be_repeated(&self, destination: Destination, cause: String) {
        let mut log = lock(&self.log);
        if log.to_be_repeated.len() < MOST_HOSTS {
            log.to_be_repeated.insert(destination, cause);
        }
    }

    pub(super) fn report_unrepeated_requests(&self) {
        let unrepeated = std::mem::take(&mut lock(&self.log).to_be_repeated);
        for (destination, cause) in unrepeated {
            self.note_blocked(Some(&destination), &cause);
        }
    }

    fn send(&self, event: ProxyEvent) {
        let mut log = lock(&self.log);
        if !log.is_closed {
            log.waiting.push_back(event);
            sys::wake();
        }
    }

    pub(super) fn next_event(&self) -> Option<ProxyEvent> {
        lock(&self.log).waiting.pop_front()
    }

    pub(super) fn blocked_causes(&self) -> Vec<String> {
        lock(&self.log).causes.clone()
    }

    /// Refuses every host that is undecided, now and from now on.
    pub(super) fn close(&self) {
        let mut log = lock(&self.log);
        log.is_closed = true;
        log.waiting.clear();
        for answer in lock(&self.answers.known).values_mut() {
            *answer = Some(Err("the command has ended".into()));
        }
        self.answers.changed.notify_all();
    }
}
