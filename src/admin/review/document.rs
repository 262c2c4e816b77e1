//! Lines of text for a person, each with a tone, printed by `show` and drawn by the console.
//!
//! Text is escaped as it is added, so nothing that holds a `Document` can forget to.

use std::fmt::{Display, Write as _};
use std::io::{self, Write};
use std::ops::Range;

use ratatui::crossterm::style::Stylize;

use crate::base::{Failure, escape};

/// The width of a field's label, which is where its value starts.
pub(in crate::admin) const LABEL_WIDTH: usize = 12;

#[derive(Default)]
pub(in crate::admin) struct Document {
    text: String,
    /// Where each line ends in `text`.
    lines: Vec<(usize, Tone)>,
    /// The parts of `text` that stand for something unseen, in order.
    escapes: Vec<Range<usize>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::admin) enum Tone {
    Plain,
    /// A label and its value.
    Field,
    Heading,
    Note,
    Warning,
    /// A diff's `@@` line.
    Hunk,
    /// These three open with the diff's own sign.
    Unchanged,
    Added,
    Removed,
}

impl Document {
    /// Adds one line. Only its tabs are left unescaped.
    pub(in crate::admin) fn push(&mut self, tone: Tone, line: impl AsRef<[u8]>) {
        for chunk in line.as_ref().utf8_chunks() {
            for (c, hidden) in escape::classify(chunk.valid()) {
                if hidden && c != '\t' {
                    self.push_escape(|text| escape::push_escaped(text, c));
                } else {
                    self.text.push(c);
                }
            }
            for byte in chunk.invalid() {
                self.push_escape(|text| write!(text, "\\x{byte:02x}").unwrap_or_default());
            }
        }
        self.lines.push((self.text.len(), tone));
    }

    /// Adds one line in printable ASCII, so that no look-alike letter passes.
    pub(in crate::admin) fn push_ascii(&mut self, tone: Tone, line: &str) {
        for c in line.chars() {
            match c {
                ' '..='~' => self.text.push(c),
                _ => self.push_escape(|text| escape::push_escaped(text, c)),
            }
        }
        self.lines.push((self.text.len(), tone));
    }

    pub(in crate::admin) fn of_failure(failure: &Failure) -> Self {
        let mut document = Self::default();
        failure.to_string().lines().for_each(|line| document.push(Tone::Warning, line));
        document
    }

    pub(in crate::admin) fn ascii_field(&mut self, label: &str, value: impl Display) {
        self.push_ascii(Tone::Field, &labelled(label, value));
    }

    pub(in crate::admin) fn field(&mut self, label: &str, value: impl Display) {
        self.push(Tone::Field, labelled(label, value));
    }

    pub(in crate::admin) fn blank(&mut self) {
        self.push(Tone::Plain, "");
    }

    fn push_escape(&mut self, write: impl FnOnce(&mut String)) {
        let start = self.text.len();
        write(&mut self.text);
        self.escapes.push(start..self.text.len());
    }

    pub(in crate::admin) fn len(&self) -> usize {
        self.lines.len()
    }

    pub(in crate::admin) fn tone(&self, index: usize) -> Option<Tone> {
        self.lines.get(index).map(|(_, tone)| *tone)
    }

    pub(in crate::admin) fn line(&self, index: usize) -> &str {
        &self.text[self.start(index)..self.lines[index].0]
    }

    /// Whether the byte at `offset` in a line is part of an escape.
    pub(in crate::admin) fn is_escape(&self, index: usize, offset: usize) -> bool {
        let at = self.start(index) + offset;
        let next = self.escapes.partition_point(|escape| escape.end <= at);
        self.escapes.get(next).is_some_and(|escape| escape.contains(&at))
    }

    fn start(&self, index: usize) -> usize {
        index.checked_sub(1).map_or(0, |before| self.lines[before].0)
    }

    pub(super) fn print(&self, out: &mut impl Write, in_colour: bool) -> io::Result<()> {
        for (index, (_, tone)) in self.lines.iter().enumerate() {
            let line = self.line(index);
            match tone {
                Tone::Heading if in_colour => writeln!(out, "{}", line.bold()),
                Tone::Warning if in_colour => writeln!(out, "{}", line.dark_yellow().bold()),
                Tone::Hunk if in_colour => writeln!(out, "{}", line.dark_cyan()),
                Tone::Added if in_colour => writeln!(out, "{}", line.dark_green()),
                Tone::Removed if in_colour => writeln!(out, "{}", line.dark_red()),
                _ => writeln!(out, "{line}"),
            }?;
        }
        Ok(())
    }
}

fn labelled(label: &str, value: impl Display) -> String {
    let width = LABEL_WIDTH - 1;
    format!("{label:width$} {value}")
}
