//! Where a job's output goes: every byte to the log, the ends to the result, and the latest to a
//! listening client. Each of them masks secrets when it is read, so a flood is never searched.

use super::capture::{Capture, ExcerptLimits, OutputExcerpt};
use super::feed::Feed;
use super::log::OutputLog;
use crate::masking::Secrets;
use crate::ssh::RemoteCommand;
use crate::sys::{Flow, Process};

pub(super) struct JobOutput {
    pub log: OutputLog,
    /// Both streams, if the process merges them.
    pub stdout: Capture,
    pub stderr: Capture,
    pub feed: Option<Feed>,
    /// For a remote command, what tells its output from the reports of the far side.
    pub remote: Option<RemoteCommand>,
    secrets: Secrets,
    /// For stdout and stderr, a last unfinished word that may be the start of a secret. It waits for
    /// the rest, so that no reader sees half of one and the other stream cannot come between.
    held_back: [Vec<u8>; 2],
}

impl JobOutput {
    pub(super) fn new(log: OutputLog, max_bytes: usize) -> Self {
        Self {
            log,
            stdout: Capture::new(max_bytes),
            stderr: Capture::new(max_bytes),
            feed: None,
            remote: None,
            secrets: Secrets::default(),
            held_back: Default::default(),
        }
    }

    /// Masks these from now on, in what has been taken in too.
    pub(super) fn use_secrets(&mut self, secrets: Secrets) {
        self.log.use_secrets(&secrets);
        self.stdout.use_secrets(&secrets);
        self.stderr.use_secrets(&secrets);
        if let Some(feed) = &mut self.feed {
            feed.use_secrets(&secrets);
        }
        self.secrets = secrets;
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
                        .remote
                        .as_mut()
                        .filter(|_| !is_stderr)
                        .map(|remote| remote.filter(&buffer[..count]));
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
        let mut held = std::mem::take(&mut self.held_back[usize::from(is_stderr)]);
        let mut bytes = bytes;
        if !held.is_empty() {
            // Only the rest of its line can change what it is, so a flood is not copied.
            let line = memchr::memchr(b'\n', bytes).map_or(bytes.len(), |at| at + 1);
            held.extend_from_slice(&bytes[..line]);
            if line < bytes.len() {
                self.deliver(&held, is_stderr);
                bytes = &bytes[line..];
            } else {
                bytes = &held;
            }
        }
        let (finished, unfinished) = bytes.split_at(self.secrets.finished_length(bytes));
        self.deliver(finished, is_stderr);
        self.held_back[usize::from(is_stderr)] = unfinished.to_vec();
    }

    /// Ends both streams and the log. Returns a sentence on what the log lacks, if it lacks anything.
    pub(super) fn finish(&mut self) -> Option<String> {
        let [stdout, stderr] = std::mem::take(&mut self.held_back);
        self.deliver(&stdout, false);
        self.deliver(&stderr, true);
        self.log.finish()
    }

    /// Stdout and stderr, each with half of the limit and whatever the other leaves.
    pub(super) fn excerpts(&self, limits: ExcerptLimits) -> [OutputExcerpt; 2] {
        let within = |max_bytes| ExcerptLimits { max_bytes, ..limits };
        let all = limits.max_bytes;
        let errors =
            self.stderr.excerpt(within(all - self.stdout.bytes.min(all as u64 / 2) as usize));
        [self.stdout.excerpt(within(all.saturating_sub(errors.text.len()))), errors]
    }

    fn deliver(&mut self, bytes: &[u8], is_stderr: bool) {
        if bytes.is_empty() {
            return;
        }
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

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use proptest::prelude::*;
    use proptest::sample::{Index, select};
    use proptest::test_runner::{Config, RngSeed};

    use super::*;
    use crate::action::follow::OutputQuery;
    use crate::base::Cancel;
    use crate::config::Settings;
    use crate::job::pages;
    use crate::masking::{MARKER, SecretValue};
    use crate::workspace::{View, Workspace};

    /// Two known values, and a token that is known by its shape.
    const SECRETS: [&str; 3] = ["fake-Zq81f", "two w0rds é\"here", "ghp_aB3dE6gH9jK2mN5pQ8sT1vW4"];

    /// A piece of output as it is printed, and as it is to be shown.
    fn piece() -> impl Strategy<Value = (String, String)> {
        let ordinary = "(fake-|fake-Zq81|two w|ghp_|sk-|eyJ|[a-zé🦀 ]{1,9}|\n)";
        prop_oneof![
            3 => ordinary.prop_map(|text| (format!("{text},"), format!("{text},"))),
            1 => (select(&SECRETS[..]), any::<Index>(), select(&["", "\x1b[01;31m\x1b[K"][..]))
                .prop_map(|(value, at, colour)| {
                    let at = value.ceil_char_boundary(1 + at.index(value.len() - 1));
                    (format!("{}{colour}{},", &value[..at], &value[at..]), format!("{MARKER},"))
                }),
        ]
    }

    /// The log as another server pages it.
    fn all_pages(workspace: Arc<Workspace>, max_bytes: usize) -> String {
        let mut settings = Settings::default();
        settings.tools.max_result_bytes = max_bytes;
        let view = View::new(workspace, settings.into());
        let mut query =
            OutputQuery { execution_id: "id".into(), start_line: Some(1), ..Default::default() };
        let mut joined = String::new();
        while query.start_line.is_some() {
            let page = pages::page(&view, &query, false, 0, &Cancel::default()).unwrap().fields;
            joined += page["output"].as_str().unwrap();
            query.start_line = page["next_line"].as_i64();
        }
        joined
    }

    proptest! {
        #![proptest_config(Config { cases: 200, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Config::default() })]

        #[test]
        fn however_it_is_split_or_paged_secrets_go_and_the_rest_stays(
            pieces in prop::collection::vec(piece(), 0..30), write_size in 1..20usize, page_size in 100..400usize,
        ) {
            let (printed, shown): (String, String) = pieces.into_iter().unzip();
            let folder = tempfile::tempdir().unwrap();
            std::fs::create_dir(folder.path().join("ws")).unwrap();
            let workspace = Arc::new(Workspace::for_test(&folder.path().join("ws")));
            let mut output = JobOutput::new(OutputLog::create(workspace.state(), "id").unwrap(), 0);
            let known = [0, 1].map(|at| SecretValue { text: SECRETS[at].into(), is_credential: true });
            output.feed = Some(Feed::new());
            output.use_secrets(Secrets::default().with_values(&known));

            let (limits, mut live) = (ExcerptLimits { max_bytes: 1 << 20, ..ExcerptLimits::default() }, String::new());
            let mut take = |output: &mut JobOutput| {
                live.extend(output.feed.as_mut().unwrap().take_now(false).map(|(text, _)| text));
            };
            for bytes in printed.as_bytes().chunks(write_size) {
                output.push(bytes, false);
                take(&mut output);
                let so_far = output.stdout.excerpt(limits).text;
                prop_assert!(shown.starts_with(so_far.trim_end_matches('\u{fffd}')), "{so_far}");
            }
            output.finish();
            take(&mut output);

            let excerpt = output.stdout.excerpt(limits);
            prop_assert_eq!(excerpt.masked, shown.matches(MARKER).count() as u64);
            prop_assert_eq!((&excerpt.text, &live), (&shown, &shown));
            // A secret that a long line is cut in has a marker on each side of the cut.
            let mut paged = all_pages(workspace, page_size);
            while paged.contains(&MARKER.repeat(2)) {
                paged = paged.replace(&MARKER.repeat(2), MARKER);
            }
            prop_assert_eq!(paged, shown);
        }
    }
}
