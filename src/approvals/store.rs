//! `approvals.json` and the actions beside it. Both stay bounded however many requests have passed.

use std::cell::RefCell;
use std::io::Write;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Request, Status};
use crate::action::Action;
use crate::base::limits::LIVE_REQUESTS;
use crate::base::{Code, Digest, Result, Timestamp};
use crate::state::{
    APPROVALS_FILE as FILE, APPROVALS_LOCK as LOCK, APPROVALS_VERSION as VERSION, StateRoot,
    damaged, decode, failed,
};
use crate::sys::flush::flush;
use crate::sys::tree::{FileStamp, StampCheck};

const PAYLOADS: &str = "requests";

/// How many closed requests are remembered, so that a late resume learns what became of its own.
const CLOSED_KEPT: usize = 64;
/// A rejection is remembered beyond that for this long, so that its reason reaches the agent even
/// if a whole queue was rejected at once.
const REJECTION_KEPT: Duration = Duration::from_secs(3600);

#[derive(Serialize, Deserialize)]
struct ApprovalsFile<T> {
    requests: T,
}

pub(super) struct RequestStore {
    state: StateRoot,
    cached: RefCell<CachedFile>,
}

/// The file as it was last read or written, which saves parsing the same bytes again.
#[derive(Default)]
struct CachedFile {
    /// `None` if there was no file.
    bytes: Option<Vec<u8>>,
    requests: Vec<Request>,
    /// Its size and mtime, if a later write would be sure to alter them. Listing requests relies on
    /// this; changing them always reads the file.
    trusted_stamp: Option<FileStamp>,
}

impl RequestStore {
    pub(super) fn new(state: StateRoot) -> Self {
        Self { state, cached: RefCell::default() }
    }

    /// The requests that are `wanted`, as of now. While the file is unchanged this costs one `stat`.
    pub(super) fn select(&self, wanted: impl Fn(&Request) -> bool) -> Result<Vec<Request>> {
        let (check, stamp) = (StampCheck::begin(), self.state.stamp(FILE));
        let mut cached = self.cached.borrow_mut();
        if stamp.is_none() || stamp != cached.trusted_stamp {
            self.read_again(&mut cached)?;
            cached.trusted_stamp = stamp.and_then(|stamp| check.trusted(stamp));
        }
        let now = Timestamp::now();
        cached.requests.iter_mut().for_each(|request| request.expire_if_due(now));
        Ok(cached.requests.iter().filter(|request| wanted(request)).cloned().collect())
    }

    /// Reads, changes and durably writes the requests under the lock. Expiry is judged there too.
    pub(super) fn transact<T>(
        &self,
        change: impl FnOnce(&mut Vec<Request>) -> Result<T>,
    ) -> Result<T> {
        let _lock = self.state.lock(LOCK)?;
        let mut cached = self.cached.borrow_mut();
        self.read_again(&mut cached)?;
        let (mut requests, now) = (cached.requests.clone(), Timestamp::now());
        requests.iter_mut().for_each(|request| request.expire_if_due(now));
        let result = change(&mut requests)?;
        if requests != cached.requests {
            forget_old(&mut requests, now);
            let bytes = self.state.store(FILE, VERSION, &ApprovalsFile { requests: &requests })?;
            self.drop_closed_payloads(&requests);
            *cached = CachedFile { bytes: Some(bytes), requests, trusted_stamp: None };
        }
        Ok(result)
    }

    pub(super) fn keep_payload(&self, request: &Request, payload: &[u8]) -> Result<()> {
        let name = payload_name(&request.request_id);
        let mut file = self.state.create(&name)?;
        if let Err(error) = file.write_all(payload).and_then(|()| flush(&file)) {
            let _ = self.state.remove(&name);
            return Err(failed("write", &name)(error));
        }
        self.state.sync_entry(&name)
    }

    pub(super) fn action(&self, request: &Request) -> Result<Action> {
        let name = payload_name(&request.request_id);
        match self.state.read(&name)? {
            Some(bytes) if Digest::of(&bytes) == request.digest => {
                Action::decode(&bytes, &self.state).map_err(|error| damaged(&name, error))
            }
            Some(_) => Err(damaged(&name, "it does not match the request's digest")),
            None => Err(Code::RequestNotFound.error(format!(
                "Request {} is closed, or {name} is missing from the state root.",
                request.request_id
            ))),
        }
    }

    fn read_again(&self, cached: &mut CachedFile) -> Result<()> {
        let bytes = self.state.read(FILE)?;
        if bytes == cached.bytes {
            return Ok(());
        }
        let requests = match &bytes {
            Some(bytes) => decode::<ApprovalsFile<_>>(FILE, VERSION, bytes)?.requests,
            None => Vec::new(),
        };
        *cached = CachedFile { bytes, requests, trusted_stamp: None };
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
