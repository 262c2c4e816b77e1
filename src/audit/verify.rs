//! Checks the hash chain from the oldest line to the newest, in constant memory.

use super::chain::{self, ChainLink, LineKind};
use super::reader::AuditReader;
use crate::base::{Digest, Result};

/// What a walk along the chain found.
#[derive(Debug, Default, serde::Serialize)]
pub(crate) struct ChainReport {
    pub chained: u64,
    /// Lines from before the chain began, such as a Python ToolHub's.
    pub unchained: u64,
    /// Writes that a crash or a full disk cut short.
    pub torn: u64,
    pub files: u32,
    /// The hash of the newest line. It vouches for every line before it.
    pub head: Option<Digest>,
    pub breaks: u64,
    pub first_break: Option<Break>,
}

#[derive(Debug, serde::Serialize)]
pub(crate) struct Break {
    pub file: String,
    pub line: u64,
    pub cause: &'static str,
}

const ALTERED: &str = "it was changed after it was written";
const FOREIGN: &str = "it is not a line of the chain";
const UNLINKED: &str = "the lines before it were removed, reordered or changed";
const HEADLESS: &str = "the lines before it are missing";

/// Walks the whole log. With `trust_oldest`, the oldest line may follow files that were taken away.
pub(crate) fn verify(log: &AuditReader, trust_oldest: bool) -> Result<ChainReport> {
    let mut report = ChainReport::default();
    let note = |report: &mut ChainReport, (file, line): (u32, u64), cause| {
        report.breaks += 1;
        report.first_break.get_or_insert_with(|| Break { file: log.name(file), line, cause });
    };
    let (mut last, mut second_last) = (ChainLink::first().prev, ChainLink::first().prev);
    let mut here = (0, 0);
    // Where lines outside the chain began. Only a line that owns up to a torn write excuses them.
    let mut stray = None;
    let mut has_begun = false;
    let mut was_altered = false;
    for line in log.after(log.start()?) {
        let line = line?;
        if line.start.file != here.0 {
            here = (line.start.file, 0);
            report.files += 1;
        }
        here.1 += 1;
        let is_oldest = report.head.is_none();
        let kind = chain::decode(&line.bytes);
        match kind {
            LineKind::Newer(version) => return Err(chain::too_new(&log.name(here.0), version)),
            LineKind::Unchained if !line.is_whole => {
                // Either still being written, or left for the next writer to own up to.
                report.torn += 1;
                break;
            }
            LineKind::Unchained if has_begun => stray = stray.or(Some(here)),
            LineKind::Unchained => report.unchained += 1,
            LineKind::Altered => {
                if let Some(place) = stray.take() {
                    note(&mut report, place, FOREIGN);
                }
                note(&mut report, here, ALTERED);
            }
            LineKind::Chained(link) => {
                let after_tear = link == ChainLink { prev: second_last, torn: Some(last) };
                let follows = link == ChainLink { prev: last, torn: None };
                if after_tear && !has_begun {
                    report.unchained = report.unchained.saturating_sub(1);
                }
                match stray.take() {
                    _ if after_tear => report.torn += 1,
                    Some(place) => note(&mut report, place, FOREIGN),
                    None if follows || was_altered || (is_oldest && trust_oldest) => {}
                    None => note(&mut report, here, if is_oldest { HEADLESS } else { UNLINKED }),
                }
                report.chained += 1;
            }
        }
        was_altered = matches!(kind, LineKind::Altered);
        has_begun |= !matches!(kind, LineKind::Unchained);
        (second_last, last) = (last, Digest::of(&line.bytes));
        report.head = Some(last);
    }
    if let Some(place) = stray {
        note(&mut report, place, FOREIGN);
    }
    Ok(report)
}
