//! The `approval.notify` programs that are still running. None is waited for, and none lingers.

use std::time::{Duration, Instant};

use crate::spawn;
use crate::sys::{Flow, Process, WaitSet};
use crate::workspace::View;

const TIME_LIMIT: Duration = Duration::from_secs(30);
/// How long a server that is about to exit lets them finish.
const PARTING_TIME: Duration = Duration::from_secs(2);

/// Dropping a process ends it.
#[derive(Default)]
pub(super) struct Notifier(Vec<(Process, Instant)>);

impl Notifier {
    pub(super) fn announce(&mut self, view: &View, summary: &str) {
        self.0.extend(
            spawn::notify(view, summary).map(|process| (process, Instant::now() + TIME_LIMIT)),
        );
    }

    pub(super) fn announce_set_aside(&mut self, view: &View, change_id: &str) {
        let summary =
            format!("A sandboxed command made control files. They were set aside ({change_id}).");
        self.announce(view, &summary);
    }

    pub(super) fn advance(&mut self) {
        self.0.retain_mut(|(process, limit)| {
            // Output is read only so that a full pipe does not stall the program.
            let _: Flow = process.stdout.read(&mut [0; 4096]);
            process.try_wait().is_none() && Instant::now() < *limit
        });
    }

    pub(super) fn watch(&self, set: &mut WaitSet) {
        for (process, limit) in &self.0 {
            set.pipe(&process.stdout);
            set.process(process);
            set.until(*limit);
        }
    }

    /// Lets the announcement of a last request go out.
    pub(super) fn finish(&mut self) {
        let deadline = Instant::now() + PARTING_TIME;
        for (mut process, _) in self.0.drain(..) {
            process.wait_until(deadline);
        }
    }
}
