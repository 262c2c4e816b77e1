//! One page of git's output, as text.

use encoding_rs::{CoderResult, Decoder};
use serde::Serialize;

use super::sink::Sink;
use crate::action::git::PageStart;
use crate::secrets;
use crate::workspace::View;
use crate::workspace::page::{Paged, Pager};

/// The `raw` field of an answer, and where the next page starts.
#[derive(Default, Serialize)]
pub(super) struct RawText {
    pub raw: String,
    pub truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_line: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_byte: Option<u64>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub lossy: bool,
}

/// Collects a [`RawText`].
pub(super) struct RawPage {
    decoder: Decoder,
    decoded: String,
    pager: Pager,
    lossy: bool,
}

impl RawPage {
    pub(super) fn new(decoder: Decoder, start: PageStart, budget: usize) -> Self {
        let pager = match start {
            PageStart::Line(line) => Pager::new(line, 0, budget),
            PageStart::Byte(byte) => Pager::new(1, byte, budget),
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

    pub(super) fn finish(mut self, view: &View) -> RawText {
        self.decode(&[], true);
        let Paged { text, next_line, next_byte } =
            self.pager.finish(&secrets::known_values_without_scan(view));
        RawText {
            lossy: self.lossy && text.contains(char::REPLACEMENT_CHARACTER),
            raw: text,
            truncated: next_line.or(next_byte).is_some(),
            next_line,
            next_byte,
        }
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
