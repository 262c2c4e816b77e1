//! The mtimes that a staged command's files get when they land.

use std::time::{Duration, SystemTime};

use crate::change::{Change, Disk, Node, Staging};
use crate::workspace::View;

/// The mtimes with which a command's files land.
///
/// They are the command's own, or build tools would take its outputs for stale. But a build that ran
/// while the change waited would be newer than the sources that land after it, and be trusted. So
/// the times of a change that waited, and brings no build of its own, are all moved up by the wait.
pub(super) struct LandingTimes {
    started_at: SystemTime,
    waited: Duration,
}

impl LandingTimes {
    pub(super) fn of(change: &Change) -> Self {
        let late =
            change.staging().filter(|staging| staging.has_waited && staging.disposable.is_empty());
        // File times come from a coarser clock than `ended_at`, and the hold's is one of them.
        let started_at = late.and_then(|staging| staging.hold.created_at());
        let waited = late.and_then(|staging| staging.ended_at.elapsed().ok());
        Self {
            started_at: started_at.unwrap_or_else(SystemTime::now),
            waited: waited.unwrap_or_default(),
        }
    }

    /// A time from before the run, such as one out of an archive, stays as it is.
    pub(super) fn adjust(&self, time: SystemTime) -> SystemTime {
        if time < self.started_at { time } else { time.checked_add(self.waited).unwrap_or(time) }
    }
}

/// A file that somebody has saved since keeps that time. A time is not worth failing a change for.
pub(super) fn set_times(change: &Change, staging: &Staging, view: &View) {
    let (mut disk, times) = (Disk::new(view), LandingTimes::of(change));
    let started_at = staging.hold.created_at();
    for (path, time) in &staging.touched {
        if let Ok(Node::File(open, _)) = disk.open(path.as_str())
            && open.file.metadata().and_then(|found| found.modified()).ok() <= started_at
        {
            let _ = open.file.set_modified(times.adjust(*time));
        }
    }
}
