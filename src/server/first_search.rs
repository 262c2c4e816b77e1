//! The search of every folder for secret values, which comes before a server's first answer that
//! could hold one. Later ones come with each command.

use std::time::{Duration, Instant};

use crate::secrets;
use crate::task::{Queue, Task};
use crate::workspace::View;

/// In a tree that takes longer, calls go on with the values that are known so far.
const SEARCH_TIMEOUT: Duration = Duration::from_secs(5);

/// The search, and until when it is waited for.
#[derive(Default)]
pub(super) struct FirstSecretSearch(Option<(Task<()>, Instant)>);

impl FirstSecretSearch {
    /// Whether a call must wait for it. The first to ask starts it.
    pub(super) fn is_awaited(&mut self, view: &View) -> bool {
        if secrets::has_searched_all_folders(view) {
            self.0 = None;
            return false;
        }
        let (task, until) = self.0.get_or_insert_with(|| {
            let view = view.clone();
            let search = move |cancel: &_| secrets::known_values(&view, cancel).map(drop);
            (Task::start(Queue::Reading, search), Instant::now() + SEARCH_TIMEOUT)
        });
        if task.poll().is_some() {
            *until = Instant::now();
        }
        Instant::now() < *until
    }
}
