//! Draws the rows of a list and of a document. Colours are the terminal's own sixteen, so that
//! they suit light and dark themes.

use std::time::Duration;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::{Color, Modifier, Style};
use unicode_width::UnicodeWidthStr;

use super::list::{ListItem, Severity};
use super::model::{Model, Tab};
use super::pager::{ScreenRow, TextPane, columns};
use crate::admin::review::{LABEL_WIDTH, Tone, span};
use crate::base::Timestamp;

pub(super) const DIM: Style = Style::new().dim();
pub(super) const ACCENT: Style = Style::new().cyan();
const SELECTED: Style = Style::new().white().on_blue().not_dim();
const ESCAPE: Style = Style::new().black().on_yellow().not_reversed().underlined();
const WORKSPACE_COLUMNS: usize = 14;
const NEARLY_EXPIRED: Duration = Duration::from_secs(60);

pub(super) fn severity(severity: Severity) -> Style {
    match severity {
        Severity::Muted => DIM,
        Severity::Success => Style::new().green(),
        Severity::Info => ACCENT,
        Severity::Warning => Style::new().yellow(),
        Severity::Error => Style::new().red(),
    }
}

/// Writes along one row, a character to a cell, measuring as the pager does. What does not fit is
/// marked, never dropped silently.
pub(super) struct RowWriter<'a> {
    buffer: &'a mut Buffer,
    row: Rect,
    x: u16,
    /// Where the last character went, for a combining mark to join.
    last: Option<u16>,
    /// Columns still to pass over.
    skip: usize,
}

impl<'a> RowWriter<'a> {
    pub(super) fn new(buffer: &'a mut Buffer, row: Rect) -> Self {
        let row = row.intersection(buffer.area);
        Self { buffer, row, x: row.x, last: None, skip: 0 }
    }

    pub(super) fn write(&mut self, text: &str, style: Style) -> &mut Self {
        text.chars().all(|c| self.put(c, style));
        self
    }

    /// Writes a column of exactly `width`, and a gap.
    fn column(&mut self, text: &str, width: usize, style: Style) {
        if width > 0 {
            let cell = Rect { x: self.x, width: width as u16, ..self.row }.intersection(self.row);
            RowWriter::new(self.buffer, cell).write(text, style);
            self.x = self.x.saturating_add(width as u16 + 2).min(self.row.right());
        }
    }

    /// Says whether there was room.
    fn put(&mut self, c: char, style: Style) -> bool {
        let (width, y) = (columns(c), self.row.y);
        if self.row.is_empty() {
            return false;
        } else if self.skip > 0 {
            self.skip = self.skip.saturating_sub(width);
        } else if width == 0 {
            if let Some(x) = self.last {
                let joined = format!("{}{c}", self.buffer[(x, y)].symbol());
                self.buffer[(x, y)].set_symbol(&joined);
            }
        } else if usize::from(self.row.right() - self.x) < width {
            let x = self
                .last
                .filter(|_| self.x == self.row.right())
                .unwrap_or(self.x.min(self.row.right() - 1));
            self.buffer[(x, y)].set_char('…');
            return false;
        } else {
            self.buffer.set_style(Rect::new(self.x, y, width as u16, 1), style);
            self.buffer[(self.x, y)].set_char(if c == '\t' { ' ' } else { c });
            self.last = Some(self.x);
            self.x += width as u16;
        }
        true
    }
}

pub(super) fn list(buffer: &mut Buffer, area: Rect, model: &Model, now: Timestamp) {
    let list = model.list();
    let shown = list.items.iter().enumerate().skip(list.top).take(area.height.into());
    let widest = |text: &dyn Fn(&ListItem) -> usize| {
        shown.clone().map(|(_, item)| text(item)).max().unwrap_or(0)
    };
    let workspace = |item: &ListItem| {
        model.workspaces.get(item.id.workspace).filter(|_| model.workspaces.len() > 1)
    };
    let lead_width = widest(&|item| item.prefix.width());
    let badge_width = widest(&|item| item.badge.width()).min(24);
    let workspace_width =
        widest(&|item| workspace(item).map_or(0, |name| name.width())).min(WORKSPACE_COLUMNS);
    let selection = list.selection();
    for ((index, item), row) in shown.clone().zip(area.rows()) {
        let age = item
            .since
            .map(|since| format!(" {:>3} ago", span(now.since(since))))
            .unwrap_or_default();
        let left = item.until.map(|until| until.since(now));
        let time_left = left.map(|left| format!("  {:>3} left", span(left))).unwrap_or_default();
        let times = ((age.len() + time_left.len() + 1) as u16).min(row.width / 2);
        let mut writer = RowWriter::new(buffer, Rect { width: row.width - times, ..row });
        let mark = match (
            model.tab == Tab::Requests && model.marked.contains(&item.id),
            index == list.cursor,
        ) {
            (true, _) => "● ",
            (_, true) => "› ",
            _ => "  ",
        };
        writer.write(mark, ACCENT.bold());
        writer.column(&item.prefix, lead_width, DIM);
        writer.column(&item.badge, badge_width, severity(item.severity));
        writer.column(
            workspace(item).map_or("", String::as_str),
            workspace_width,
            Style::new().magenta(),
        );
        writer.skip = list.left;
        writer.write(&item.title, if item.is_active { Style::new() } else { DIM });
        let urgency = if left.is_some_and(|left| left < NEARLY_EXPIRED) {
            severity(Severity::Error)
        } else {
            DIM
        };
        RowWriter::new(buffer, Rect { x: row.right() - times, width: times, ..row })
            .write(&age, DIM)
            .write(&time_left, urgency);
        if selection.contains(&index) {
            buffer.set_style(row, SELECTED.bold());
        }
    }
}

pub(super) fn pager(buffer: &mut Buffer, area: Rect, pager: &mut TextPane, has_cursor: bool) {
    let selection = pager.anchor.and(pager.selection());
    for (index, row) in (pager.top..).zip(area.rows()) {
        let Some(ScreenRow { line, bytes, indent }) = pager.row(index) else {
            break;
        };
        let document = &pager.document;
        let tone = document.tone(line).unwrap_or(Tone::Plain);
        let changed = pager.changed.of(document, line);
        // Every line of a CRLF file has one, and there it is no cause for alarm.
        let line_ending = document.line(line).strip_suffix("\\r").map_or(usize::MAX, str::len);
        let mut writer = RowWriter::new(buffer, row);
        if indent > 0 {
            writer.write(&format!("{:>indent$}", "↳ "), style_of(tone, 0).dim());
        }
        for (offset, c) in document.line(line)[bytes.clone()].char_indices() {
            let offset = bytes.start + offset;
            let style = match () {
                () if writer.skip > 0 => Style::new(),
                () if offset >= line_ending && document.is_escape(line, offset) => DIM.underlined(),
                () if document.is_escape(line, offset) => ESCAPE,
                () if changed.iter().any(|words| words.contains(&offset)) => {
                    style_of(tone, offset).reversed()
                }
                () => style_of(tone, offset),
            };
            // A diff's sign stays in view.
            if offset == usize::from(matches!(tone, Tone::Added | Tone::Removed | Tone::Unchanged))
            {
                writer.skip = pager.left;
            }
            if !writer.put(c, style) {
                break;
            }
        }
        if selection
            .as_ref()
            .map_or(has_cursor && index == pager.cursor, |lines| lines.contains(&line))
        {
            buffer.set_style(row, SELECTED);
        }
    }
}

fn style_of(tone: Tone, offset: usize) -> Style {
    match tone {
        Tone::Field if offset < LABEL_WIDTH => ACCENT,
        Tone::Plain | Tone::Field | Tone::Unchanged => Style::new(),
        Tone::Heading => Style::new().bold(),
        Tone::Note => DIM,
        Tone::Warning => Style::new().yellow().bold(),
        Tone::Hunk => ACCENT,
        Tone::Added => Style::new().green(),
        Tone::Removed => Style::new().red(),
    }
}

/// Lets what lies behind a dialog recede.
pub(super) fn fade(buffer: &mut Buffer, area: Rect) {
    buffer.set_style(area, Style::reset().dim());
}

/// For `NO_COLOR`: what stood out by its background now does by reverse video.
pub(super) fn drop_colours(buffer: &mut Buffer) {
    for cell in &mut buffer.content {
        if cell.bg != Color::Reset {
            cell.modifier.toggle(Modifier::REVERSED);
        }
        cell.set_fg(Color::Reset).set_bg(Color::Reset);
    }
}
