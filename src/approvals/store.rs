//! `approvals.json` and the actions beside it. Both stay bounded however many requests have passed.

use std::cell::RefCell;
use std::io::Write;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::{Request, Status};
use crate::action::Action;
use crate::base::limits::LIVE_REQUESTS;
use crate::base::{Code, Digest, Result, Timestamp, new_id};
use crate::state::{StateRoot, damaged, decode, failed, version_of};
use crate::sys::files::FileStamp;

const FILE: &str = "approvals.json";
const LOCK: &str = "approvals.lock";
const PAYLOADS: &str = "requests";
/// Versions 1 and 2 are the Python ToolHub's.
const VERSION: u32 = 3;

/// How many closed requests are remembered, so that a late resume learns what became of its own.
const CLOSED_KEPT: usize = 64;
/// A rejection is remembered beyond that for this long, so that its reason reaches the agent even
/// if a whole queue was rejected at once.
const REJECTION_KEPT: Duration = Duration::from_secs(3600);

#[derive(Serialize, Deserialize)]
struct Document<T> {
    requests: T,
}

pub(super) struct Store {
    state: StateRoot,
    seen: RefCell<Reading>,
}

/// The file as it was last read or written, which saves parsing the same bytes again.
#[derive(Default)]
struct Reading {
    /// `None` if there was no file.
    bytes: Option<Vec<u8>>,
    requests: Vec<Request>,
    /// Whether the file is the Python ToolHub's, none of whose requests count.
    is_foreign: bool,
    /// Its stamp, if that could be trusted. Only looks go by it; changes never do.
    settled: Option<FileStamp>,
}

impl Store {
    pub(super) fn new(state: StateRoot) -> Self {
        Self { state, seen: RefCell::default() }
    }

    /// The requests that are `wanted`, as of now. While the file is unchanged this costs one `stat`.
    pub(super) fn select(&self, wanted: impl Fn(&Request) -> bool) -> Result<Vec<Request>> {
        let (now, stamp) = (SystemTime::now(), self.state.stamp(FILE));
        let mut seen = self.seen.borrow_mut();
        if stamp.is_none() || stamp != seen.settled {
            self.read_again(&mut seen)?;
            seen.settled = stamp.filter(|stamp| stamp.is_reliable(now));
        }
        if seen.is_foreign {
            drop(seen);
            return self.transact(|_| Ok(())).and_then(|()| self.select(wanted));
        }
        seen.requests.iter_mut().for_each(|request| request.expire_if_due(now.into()));
        Ok(seen.requests.iter().filter(|request| wanted(request)).cloned().collect())
    }

    /// Reads, changes and durably writes the requests under the lock. Expiry is judged there too.
    pub(super) fn transact<T>(
        &self,
        change: impl FnOnce(&mut Vec<Request>) -> Result<T>,
    ) -> Result<T> {
        let _lock = self.state.lock(LOCK)?;
        let mut seen = self.seen.borrow_mut();
        self.read_again(&mut seen)?;
        if seen.is_foreign {
            self.state.rename(FILE, &format!("{FILE}.{}", new_id("python")))?;
            *seen = Reading::default();
        }
        let (mut requests, now) = (seen.requests.clone(), Timestamp::now());
        requests.iter_mut().for_each(|request| request.expire_if_due(now));
        let result = change(&mut requests)?;
        if requests != seen.requests {
            forget_old(&mut requests, now);
            let bytes = self.state.store(FILE, VERSION, &Document { requests: &requests })?;
            self.drop_closed_payloads(&requests);
            *seen = Reading { bytes: Some(bytes), requests, ..Reading::default() };
        }
        Ok(result)
    }

    pub(super) fn keep_payload(&self, request: &Request, payload: &[u8]) -> Result<()> {
        let name = payload_name(&request.request_id);
        let mut file = self.state.create(&name)?;
        if let Err(error) = file.write_all(payload).and_then(|()| crate::sys::replace::flush(&file))
        {
            let _ = self.state.remove(&name);
            return Err(failed("write", &name)(error));
        }
        self.state.sync_entry(&name)
    }

    pub(super) fn action(&self, request: &Request) -> Result<Action> {
        let name = payload_name(&request.request_id);
        match self.state.read(&name)? {
            Some(bytes) if Digest::of(&bytes) == request.digest => {
                Action::decode(&bytes).map_err(|error| damaged(&name, error))
            }
            Some(_) => Err(damaged(&name, "it does not match the request's digest")),
            None => Err(Code::RequestNotFound.error(format!(
                "Request {} is closed, or {name} is missing from the state root.",
                request.request_id
            ))),
        }
    }

    fn read_again(&self, seen: &mut Reading) -> Result<()> {
        let bytes = self.state.read(FILE)?;
        if bytes == seen.bytes {
            return Ok(());
        }
        let is_python = |bytes| matches!(version_of(FILE, bytes), Ok(1 | 2));
        let (requests, is_foreign) = match bytes.as_deref().map(|b| (decode(FILE, VERSION, b), b)) {
            Some((Ok(Document { requests }), _)) => (requests, false),
            Some((Err(_), bytes)) if is_python(bytes) => (Vec::new(), true),
            Some((Err(error), _)) => return Err(error),
            None => (Vec::new(), false),
        };
        *seen = Reading { bytes, requests, is_foreign, settled: None };
        Ok(())
    }

    /// Also clears what a crash left. Whatever cannot be removed now is tried again next time.
    fn drop_closed_payloads(&self, requests: &[Request]) {
        let live: Vec<_> = requests.iter().filter(|request| request.is_live()).collect();
        for id in self.state.list(PAYLOADS).unwrap_or_default() {
            if !live.iter().any(|request| request.request_id == id) {
                let _ = self.state.remove(&payload_name(&id));
            }
        }
    }
}

fn payload_name(id: &str) -> String {
    format!("{PAYLOADS}/{id}")
}

fn forget_old(requests: &mut Vec<Request>, now: Timestamp) {
    let mut closings: Vec<Timestamp> = requests.iter().filter_map(|r| r.closed_at).collect();
    closings.sort_unstable_by(|a, b| b.cmp(a));
    let among_latest = |closed, count| closings.get(count).is_none_or(|&older| closed >= older);
    requests.retain(|request| {
        request.closed_at.is_none_or(|closed| {
            let fresh_rejection =
                request.status == Status::Rejected && now.since(closed) < REJECTION_KEPT;
            among_latest(closed, if fresh_rejection { LIVE_REQUESTS } else { CLOSED_KEPT })
        })
    });
}
