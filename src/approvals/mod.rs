//! Requests and the decisions on them. An approval is atomic, expiring and single-use: every move
//! from one status to the next happens under one lock and is on disk before anything acts on it.

pub(crate) mod presence;
mod request;
mod store;

use std::time::Duration;

pub(crate) use request::{Decision, PlannedChanges, Request, Status};

use crate::action::{Action, HostAccess};
use crate::base::limits::LIVE_REQUESTS;
use crate::base::{Code, Digest, Result, Timestamp, abridge, by_prefix, new_id};
use crate::state::StateRoot;
use store::RequestStore;

pub(crate) struct Approvals {
    store: RequestStore,
}

/// What a new request says beside its action.
pub(crate) struct NewRequest<'a> {
    pub tool: &'a str,
    pub trace_id: &'a str,
    pub rule: &'a str,
    pub why: Option<&'a str>,
    pub sandboxed: bool,
    pub ttl: Duration,
    pub changes: Option<PlannedChanges>,
    pub not_covered: Option<String>,
}

/// The end of an attempt to use a request.
pub(crate) enum SpendOutcome {
    /// The request is now spent, and this is the only copy of its action that will ever be given out.
    Spent(Request, Result<Action>),
    Untouched(Request),
}

impl Approvals {
    pub(crate) fn new(state: StateRoot) -> Self {
        Self { store: RequestStore::new(state) }
    }

    /// The live requests and the recently closed ones, oldest first.
    pub(crate) fn all(&self) -> Result<Vec<Request>> {
        self.store.select(|_| true)
    }

    pub(crate) fn live(&self) -> Result<Vec<Request>> {
        self.store.select(Request::is_live)
    }

    /// The request that a person means by the start of its id.
    pub(crate) fn find(&self, prefix: &str) -> Result<Request> {
        // A prefix that `list` shows to be unique must work, whatever has closed since.
        let among = |requests| by_prefix(requests, |r: &Request| &r.request_id, prefix, "request");
        let all = self.all()?;
        let live = all.iter().filter(|request| request.is_live()).cloned().collect();
        among(live).or_else(|_| among(all)).map_err(|cause| Code::RequestNotFound.error(cause))
    }

    /// The request with exactly this id.
    pub(crate) fn get(&self, id: &str) -> Result<Request> {
        self.store.select(|request| request.request_id == id)?.pop().ok_or_else(|| unknown(id))
    }

    /// The ids, among those that are `awaited`, of the requests that are no longer pending.
    pub(crate) fn decided(&self, awaited: impl Fn(&str) -> bool) -> Result<Vec<String>> {
        let decided =
            self.store.select(|r| r.status != Status::Pending && awaited(&r.request_id))?;
        Ok(decided.into_iter().map(|request| request.request_id).collect())
    }

    /// What a live request asks for. Once it closes, only its summary is kept.
    pub(crate) fn action(&self, request: &Request) -> Result<Action> {
        self.store.action(request)
    }

    /// The live request, if any, in which `tool` asks for exactly `action`.
    pub(crate) fn duplicate_request(&self, tool: &str, action: &Action) -> Result<Option<Request>> {
        let mut alike = self.store.select(|request| request.is_live() && request.kind == tool)?;
        if alike.is_empty() {
            return Ok(None);
        }
        let digest = Digest::of(action.encode());
        alike.retain(|request| request.digest == digest);
        Ok(alike.pop())
    }

    /// The live request that would give `access` its host: an approved one, or else a pending one
    /// that asks for all that it does. Of several, it is the one with the most hosts.
    pub(crate) fn request_covering(
        &self,
        tool: &str,
        access: &HostAccess,
    ) -> Result<Option<Request>> {
        let alike = self.store.select(|r| r.is_live() && r.kind == tool && r.host.is_some())?;
        let ranked = alike.into_iter().filter_map(|request| {
            // One that another process has just closed has no action any more.
            let Ok(Action::Host(asked)) = self.action(&request) else { return None };
            let is_approved = request.status == Status::Approved;
            let serves = match is_approved {
                true => asked.covers(access, &access.wanted),
                false => access.hosts().all(|host| asked.covers(access, host)),
            };
            serves.then_some(((is_approved, asked.again.len()), request))
        });
        Ok(ranked.max_by_key(|(rank, _)| *rank).map(|(_, request)| request))
    }

    /// Stores a request, unless the same action has a live one. Also says whether this call made it.
    pub(crate) fn ask(&self, action: &Action, new: &NewRequest<'_>) -> Result<(Request, bool)> {
        let payload = action.encode();
        let digest = Digest::of(&payload);
        self.store.transact(|requests| {
            let live = || requests.iter().filter(|request| request.is_live());
            if let Some(duplicate_request) =
                live().find(|r| r.digest == digest && r.kind == new.tool)
            {
                return Ok((duplicate_request.clone(), false));
            }
            if live().count() >= LIVE_REQUESTS {
                return Err(Code::Busy.error(format!(
                    "The limit of {LIVE_REQUESTS} live requests is reached. Ask the user to decide \
                     some of them, and resume those that are approved."
                )));
            }
            let created_at = Timestamp::now();
            let request = Request {
                request_id: new_id("req"),
                status: Status::Pending,
                kind: new.tool.to_owned(),
                summary: abridge(&action.summary()),
                risk: action.risk(),
                rule: new.rule.to_owned(),
                why: new.why.map(str::to_owned),
                sandboxed: new.sandboxed,
                changes: new.changes.clone(),
                not_covered: new.not_covered.clone(),
                execution_id: match action {
                    Action::Change(change) => change.command().map(|run| run.execution_id.clone()),
                    Action::Run(_) | Action::Host(_) => None,
                },
                host: match action {
                    Action::Host(access) => Some(access.address()),
                    Action::Change(_) | Action::Run(_) => None,
                },
                trace_id: new.trace_id.to_owned(),
                created_at,
                expires_at: created_at.plus(new.ttl),
                digest,
                reason: None,
                closed_at: None,
            };
            self.store.keep_payload(&request, &payload)?;
            requests.push(request.clone());
            Ok((request, true))
        })
    }

    /// Records a decision on the request exactly as it was `shown`.
    pub(crate) fn decide(&self, shown: &Request, decision: Decision) -> Result<Request> {
        self.change(&shown.request_id, |request| {
            let rejecting = matches!(decision, Decision::Reject { .. });
            if !(request.status == Status::Pending || rejecting && request.is_live()) {
                let (id, status) = (&request.request_id, request.status);
                return Err(Code::Conflict.error(format!("Request {id} is already {status}.")));
            }
            match decision {
                Decision::Approve { .. } if request != shown => Err(Code::Conflict.error(format!(
                    "Request {} has changed since it was shown. Look at it again.",
                    request.request_id
                ))),
                Decision::Approve { sandboxed } => {
                    request.status = Status::Approved;
                    request.sandboxed |= sandboxed;
                    Ok(request.clone())
                }
                Decision::Reject { reason } => {
                    request.close(Status::Rejected);
                    request.reason = reason;
                    Ok(request.clone())
                }
            }
        })
    }

    /// Spends the request if it is live and its status is `usable`.
    pub(crate) fn spend(&self, id: &str, usable: impl Fn(Status) -> bool) -> Result<SpendOutcome> {
        self.change(id, |request| {
            if !(request.is_live() && usable(request.status)) {
                return Ok(SpendOutcome::Untouched(request.clone()));
            }
            let action = self.store.action(request);
            request.close(Status::Consumed);
            Ok(SpendOutcome::Spent(request.clone(), action))
        })
    }

    fn change<T>(&self, id: &str, change: impl FnOnce(&mut Request) -> Result<T>) -> Result<T> {
        self.store.transact(|requests| {
            change(requests.iter_mut().find(|r| r.request_id == id).ok_or_else(|| unknown(id))?)
        })
    }
}

fn unknown(id: &str) -> crate::base::ToolError {
    Code::RequestNotFound.error(format!(
        "There is no request {:?}; it may have closed long ago. Pass the whole `request_id` that \
         the tool returned, or call that tool again.",
        abridge(id)
    ))
}
