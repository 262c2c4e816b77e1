//! The search for new secret values, which comes before each answer that could hold one.

use std::time::{Duration, Instant};

use crate::secrets;
use crate::task::{Queue, Task};
use crate::workspace::View;

/// How long calls wait for a server's first search, and for each later one. They then go on with
/// the values that are known so far.
const FIRST_TIMEOUT: Duration = Duration::from_secs(5);
const LATER_TIMEOUT: Duration = Duration::from_secs(1);
/// After a search that overran, the next is put off for this many times as long as it took, or
/// every call on a very slow disk would wait in vain.
const REST_FACTOR: u32 = 4;

/// One at a time, for all calls.
#[derive(Default)]
pub(super) struct SecretSearches {
    /// When it began. It gives the time of its end.
    under_way: Option<(Instant, Task<Instant>)>,
    /// The latest to have ended serves the calls that began before this.
    serves_until: Option<Instant>,
}

impl SecretSearches {
    /// Whether a call that began at this time must wait. It starts a search if one is needed.
    pub(super) fn is_awaited(&mut self, call_began: Instant, view: &View) -> bool {
        self.note_end();
        if self.serves_until.is_some_and(|until| call_began < until) || secrets::are_all_known(view)
        {
            return false;
        }
        let timeout = self.timeout();
        let (began, _) = self.under_way.get_or_insert_with(|| {
            let view = view.clone();
            let search = move |cancel: &_| {
                // A tree that is too large to scan can still be read.
                let _ = secrets::known_values(&view, cancel);
                Ok(Instant::now())
            };
            (Instant::now(), Task::start(Queue::Secrets, search))
        });
        began.elapsed() < timeout
    }

    fn note_end(&mut self) {
        let Some((began, task)) = &mut self.under_way else { return };
        let Some(ended) = task.poll() else { return };
        let (began, ended) = (*began, ended.unwrap_or_else(|_| Instant::now()));
        let took = ended - began;
        self.serves_until =
            Some(if took < self.timeout() { began } else { ended + took * REST_FACTOR });
        self.under_way = None;
    }

    fn timeout(&self) -> Duration {
        if self.serves_until.is_none() { FIRST_TIMEOUT } else { LATER_TIMEOUT }
    }
}
