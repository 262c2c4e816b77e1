//! The ways of taking git's output: whole, by records, or as one page of text. Each is bounded.

use encoding_rs::{CoderResult, Decoder};
use memchr::memchr;

use super::task::Sink;
use crate::action::git::Start;
use crate::base::limits::{FILE_BYTES, MIB};
use crate::base::{Answer, Code, Result};
use crate::workspace::page::{Paged, Pager};

/// All of an output that is a list of names or settings.
#[derive(Default)]
pub(super) struct Whole(Vec<u8>);

impl Sink for Whole {
    fn push(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn is_full(&self) -> bool {
        self.0.len() > FILE_BYTES
    }
}

impl Whole {
    pub(super) fn into_bytes(self) -> Result<Vec<u8>> {
        if self.is_full() {
            return Err(Code::LimitExceeded.error(format!(
                "git listed more than {} MiB of names. Narrow the call with `path`.",
                FILE_BYTES / MIB
            )));
        }
        Ok(self.0)
    }

    pub(super) fn into_text(self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.into_bytes()?).into_owned())
    }
}

/// Takes an output one record at a time.
pub(super) trait Recorder: 'static {
    /// The byte that ends a record.
    const END: u8;

    /// Returns whether more are wanted.
    fn record(&mut self, record: &[u8]) -> bool;
}

/// Splits an output for a [`Recorder`]. A record that no answer could hold loses its end.
pub(super) struct Records<R> {
    pub recorder: R,
    partial: Vec<u8>,
    wanted: bool,
}

impl<R> Records<R> {
    pub(super) fn new(recorder: R) -> Self {
        Self { recorder, partial: Vec::new(), wanted: true }
    }
}

impl<R: Recorder> Sink for Records<R> {
    fn push(&mut self, mut bytes: &[u8]) {
        while self.wanted {
            let end = memchr(R::END, bytes);
            let room = 2 * MIB - self.partial.len();
            self.partial.extend_from_slice(&bytes[..end.unwrap_or(bytes.len()).min(room)]);
            let Some(end) = end else { return };
            self.wanted = self.recorder.record(&self.partial);
            self.partial.clear();
            bytes = &bytes[end + 1..];
        }
    }

    fn is_full(&self) -> bool {
        !self.wanted
    }
}

/// One page of an output, as the `raw` field.
pub(super) struct RawPage {
    decoder: Decoder,
    decoded: String,
    pager: Pager,
    lossy: bool,
}

impl RawPage {
    pub(super) fn new(decoder: Decoder, start: Start, budget: usize) -> Self {
        let pager = match start {
            Start::Line(line) => Pager::new(line, 0, budget),
            Start::Byte(byte) => Pager::new(1, byte, budget),
        };
        Self { decoder, decoded: String::with_capacity(1 << 14), pager, lossy: false }
    }

    fn decode(&mut self, mut bytes: &[u8], last: bool) {
        while !self.pager.is_full() {
            self.decoded.clear();
            let (result, read, lossy) =
                self.decoder.decode_to_string(bytes, &mut self.decoded, last);
            self.lossy |= lossy;
            self.pager.push(&self.decoded);
            bytes = &bytes[read..];
            if result == CoderResult::InputEmpty {
                break;
            }
        }
    }

    pub(super) fn add_to(mut self, answer: Answer) -> Answer {
        self.decode(&[], true);
        let Paged { text, next_line, next_byte } = self.pager.finish();
        let lossy = self.lossy && text.contains(char::REPLACEMENT_CHARACTER);
        let mut answer =
            answer.with("raw", text).with("truncated", next_line.or(next_byte).is_some());
        for (name, next) in [("next_line", next_line), ("next_byte", next_byte)] {
            if let Some(next) = next {
                answer = answer.with(name, next);
            }
        }
        if lossy { answer.with("lossy", true) } else { answer }
    }
}

impl Sink for RawPage {
    fn push(&mut self, bytes: &[u8]) {
        self.decode(bytes, false);
    }

    fn is_full(&self) -> bool {
        self.pager.is_full()
    }
}
