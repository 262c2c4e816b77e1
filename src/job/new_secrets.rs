//! A command may print a secret that it has only just made. So none of its output goes to the agent
//! before a search for secrets that began after that output had arrived.

use std::time::Instant;

use crate::base::{Cancel, Result};
use crate::masking::Secrets;
use crate::task::{Queue, Task};
use crate::workspace::View;
use crate::{sandbox, secrets};

/// After a search, live output waits for this many times as long as it took.
const REST_FACTOR: u32 = 4;

/// The known values, with those that running commands have made so far.
pub(super) fn find(view: &View, cancel: &Cancel) -> Result<Secrets> {
    let workspace = view.snapshot(cancel)?;
    sandbox::learn_staged_secrets(&workspace, view, cancel)?;
    secrets::known_values_in(view, workspace.secret_files(cancel)?, cancel)
}

/// One job's searches. The job takes in no output while one is under way.
pub(super) struct SecretSearch {
    under_way: Option<(Task<Secrets>, Instant)>,
    /// How much output had arrived when the latest one began.
    covered_bytes: u64,
    pub rests_until: Instant,
}

impl SecretSearch {
    pub(super) fn new() -> Self {
        Self { under_way: None, covered_bytes: 0, rests_until: Instant::now() }
    }

    pub(super) fn is_under_way(&self) -> bool {
        self.under_way.is_some()
    }

    pub(super) fn has_covered(&self, output_bytes: u64) -> bool {
        !self.is_under_way() && self.covered_bytes == output_bytes
    }

    /// Begins one, unless that is needless or done already.
    pub(super) fn cover(&mut self, output_bytes: u64, view: &View) {
        if self.is_under_way() || self.covered_bytes == output_bytes {
            return;
        }
        let view = view.clone();
        let task = Task::start(Queue::Acting, move |cancel| {
            Ok(find(&view, cancel).unwrap_or_else(|_| secrets::known_values_without_scan(&view)))
        });
        (self.under_way, self.covered_bytes) = (Some((task, Instant::now())), output_bytes);
    }

    /// What a search found, once it has ended.
    pub(super) fn poll(&mut self) -> Option<Result<Secrets>> {
        let (task, began) = self.under_way.as_mut()?;
        let found = task.poll()?;
        self.rests_until = Instant::now() + began.elapsed() * REST_FACTOR;
        self.under_way = None;
        Some(found)
    }

    pub(super) fn abandon(&mut self) {
        if self.under_way.take().is_some() {
            self.covered_bytes = 0;
        }
    }
}
