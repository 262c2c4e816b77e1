//! Where a job's output goes: every byte to the log, the ends to the result, and the latest to a
//! listening client.

use super::capture::Capture;
use super::feed::Feed;
use super::log::Log;
use crate::ssh::RemoteCommand;
use crate::sys::{Flow, Process};

pub(super) struct Output {
    pub log: Log,
    /// Both streams, if the process merges them.
    pub stdout: Capture,
    pub stderr: Capture,
    pub feed: Option<Feed>,
    /// For a remote command, what tells its output from the reports of the far side.
    pub session: Option<RemoteCommand>,
}

impl Output {
    pub(super) fn new(log: Log, max_bytes: usize) -> Self {
        Self {
            log,
            stdout: Capture::new(max_bytes),
            stderr: Capture::new(max_bytes),
            feed: None,
            session: None,
        }
    }

    /// Takes in about `share` bytes at most. Returns whether the pipes ran dry before that.
    pub(super) fn pump(&mut self, process: &mut Process, buffer: &mut [u8], share: usize) -> bool {
        let length = buffer.len().min(share);
        let mut taken = 0;
        while taken < share {
            let before = taken;
            for (pipe, is_stderr) in
                [(Some(&mut process.stdout), false), (process.stderr.as_mut(), true)]
            {
                if let Some(Flow::Data(count)) = pipe.map(|pipe| pipe.read(&mut buffer[..length])) {
                    let own = self
                        .session
                        .as_mut()
                        .filter(|_| !is_stderr)
                        .map(|session| session.filter(&buffer[..count]));
                    self.push(own.as_deref().unwrap_or(&buffer[..count]), is_stderr);
                    taken += count;
                }
            }
            if taken == before {
                return true;
            }
        }
        false
    }

    pub(super) fn push(&mut self, bytes: &[u8], is_stderr: bool) {
        self.log.push(bytes);
        if is_stderr { &mut self.stderr } else { &mut self.stdout }.push(bytes);
        if let Some(feed) = &mut self.feed {
            feed.push(bytes);
        }
    }

    pub(super) fn bytes(&self) -> u64 {
        self.stdout.bytes + self.stderr.bytes
    }
}
