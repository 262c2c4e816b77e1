//! Gathers one page of a search from its files, which arrive in path order.

use std::ops::ControlFlow;

use schemars::JsonSchema;
use serde::Deserialize;

use super::scan::{FileMatches, WantedLines};
use crate::base::json_size;
use crate::workspace::page::{self, Items, Window};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum SearchOutput {
    #[default]
    Lines,
    Files,
    Count,
}

#[derive(Debug, PartialEq)]
pub(crate) struct SearchResults {
    output: SearchOutput,
    context: bool,
    /// A matching line with its context, or a file's line, in each.
    pub page: Items<String>,
    /// Matching lines: those of the page or, for [`SearchOutput::Count`], all.
    pub count: usize,
    /// Files, up to where the search stopped.
    pub withheld: usize,
    pub unreadable: usize,
    /// Whether the glob and the ignore files left nothing to search.
    pub had_no_file: bool,
    /// Symbolic links, which are not followed.
    pub links: PassedOver,
    pub other_encodings: PassedOver,
    /// Files with a line so long that a long match in it may have been missed.
    pub long_lines: PassedOver,
}

#[derive(Debug, Default, PartialEq)]
pub(crate) struct PassedOver {
    pub count: usize,
    pub first: Option<String>,
}

impl PassedOver {
    pub(super) fn add(&mut self, path: impl FnOnce() -> String) {
        self.count += 1;
        self.first.get_or_insert_with(path);
    }
}

impl SearchResults {
    pub(super) fn new(output: SearchOutput, context: bool, window: Window) -> Self {
        Self {
            output,
            context,
            page: Items::new(window),
            count: 0,
            withheld: 0,
            unreadable: 0,
            had_no_file: false,
            links: PassedOver::default(),
            other_encodings: PassedOver::default(),
            long_lines: PassedOver::default(),
        }
    }

    /// The most that the rest of the page can need from one file, with the page starting in another.
    pub(super) fn wanted(&self) -> WantedLines {
        match self.output {
            SearchOutput::Lines => WantedLines {
                count: self.page.wanted(),
                skip: 0,
                bytes: self.page.room() + 1,
                context: true,
            },
            SearchOutput::Files | SearchOutput::Count => {
                WantedLines { count: usize::MAX, skip: 0, bytes: 0, context: false }
            }
        }
    }

    /// Adds a file's matches. `again` searches it anew, where other lines are needed than it has.
    pub(super) fn add(
        &mut self,
        name: &str,
        matches: FileMatches,
        again: impl Fn(WantedLines) -> Option<FileMatches>,
    ) -> ControlFlow<()> {
        if matches.is_other_encoding {
            self.other_encodings.add(|| name.to_owned());
        }
        if matches.may_miss_long_match {
            self.long_lines.add(|| name.to_owned());
        }
        if matches.count == 0 {
            return ControlFlow::Continue(());
        }
        match self.output {
            SearchOutput::Lines => self.add_lines(matches, again),
            SearchOutput::Files => self.offer(format!("{name}\n"), matches.count),
            SearchOutput::Count => {
                self.count += matches.count;
                let _ = self.offer(format!("{name}:{}\n", matches.count), 0);
                ControlFlow::Continue(())
            }
        }
    }

    fn add_lines(
        &mut self,
        mut matches: FileMatches,
        again: impl Fn(WantedLines) -> Option<FileMatches>,
    ) -> ControlFlow<()> {
        let wanted = self.wanted();
        let skip = self.page.pass_over(matches.count);
        if skip == matches.count {
            return ControlFlow::Continue(());
        }
        let wanted = WantedLines { skip, ..wanted };
        let bytes = matches.written_bytes();
        if skip > 0 || matches.written.len() < matches.count && bytes < wanted.bytes {
            let Some(anew) = again(wanted) else {
                self.unreadable += 1;
                return ControlFlow::Continue(());
            };
            matches = anew;
        }
        let (unwritten, room) = (matches.count > skip + matches.written.len(), self.page.room());
        for (at, mut text) in matches.written.into_iter().enumerate() {
            if self.page.kept.is_empty() && json_size(&text) > room {
                // Every page holds a match, even if its context has to go.
                let bare =
                    again(WantedLines { bytes: 1, count: skip + 1, context: false, ..wanted });
                text = bare.and_then(|mut matches| matches.written.pop()).unwrap_or(text);
                text.truncate(page::fit(&text, room).len());
                self.offer(text, 1)?;
                return if matches.count > skip + 1 {
                    self.page.cut()
                } else {
                    ControlFlow::Continue(())
                };
            }
            if at == 0 && self.context && !self.page.kept.is_empty() {
                text.insert_str(0, "--\n");
            }
            self.offer(text, 1)?;
        }
        if unwritten { self.page.cut() } else { ControlFlow::Continue(()) }
    }

    fn offer(&mut self, text: String, lines: usize) -> ControlFlow<()> {
        let (kept, bytes) = (self.page.kept.len(), json_size(&text));
        self.page.offer(|| (text, bytes))?;
        self.count += lines * (self.page.kept.len() - kept);
        ControlFlow::Continue(())
    }
}
