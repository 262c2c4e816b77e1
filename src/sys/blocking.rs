//! Waiting for one process, on a thread that may block.

use std::time::Instant;

use super::{Exit, Process, WaitSet};

impl Process {
    /// Blocks until the child has ended or `deadline` has passed. Its pipes are not read meanwhile.
    pub(crate) fn wait_until(&mut self, deadline: Instant) -> Option<Exit> {
        while self.try_wait().is_none() && Instant::now() < deadline {
            let mut set = WaitSet::new();
            set.process(self);
            set.until(deadline);
            set.wait();
        }
        self.try_wait()
    }
}
