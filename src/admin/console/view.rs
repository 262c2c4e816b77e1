//! Lays the model out on the screen: tabs, a list, its selected item in full, and a line of keys.
//! Drawing tells the model how large its panes are, and changes nothing else.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Margin, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{
    Block, BorderType, Clear, Padding, Paragraph, Scrollbar, ScrollbarOrientation, ScrollbarState,
    Wrap,
};
use unicode_width::UnicodeWidthStr;

use super::actions::Dialog;
use super::help;
use super::list::Severity;
use super::model::{Areas, Model, Popup, TABS, Tab};
use super::pager::TextPane;
use super::paint::{self, ACCENT, DIM, RowWriter};
use crate::base::{Timestamp, escape};

/// From this width, a long list stands beside the detail.
const WIDE: u16 = 140;
const SMALLEST: (u16, u16) = (30, 10);
const DIALOG_WIDTH: u16 = 72;

pub(super) fn draw(frame: &mut Frame, model: &mut Model, now: Timestamp) {
    let area = frame.area();
    model.areas = Areas::default();
    if area.width < SMALLEST.0 || area.height < SMALLEST.1 {
        model.areas.is_too_small = true;
        return frame
            .render_widget(Paragraph::new("Too small. q quits.").wrap(Wrap { trim: true }), area);
    }
    let problem = problem(model);
    let problem_rows =
        problem.width().div_ceil(usize::from(area.width) * 7 / 8).min(usize::from(area.height / 6));
    let rows = [
        Constraint::Length(1),
        Constraint::Length(problem_rows as u16),
        Constraint::Fill(1),
        Constraint::Length(1),
    ];
    let [header, banner, body, footer] = Layout::vertical(rows).areas(area);
    draw_tabs(frame, header, model);
    frame.render_widget(
        Paragraph::new(problem).red().bold().wrap(Wrap { trim: true }),
        banner.inner(Margin::new(1, 0)),
    );
    draw_panes(frame, body, model, now);
    draw_popup(frame, body, model);
    draw_status(frame, body, model);
    draw_footer(frame, footer, model);
}

fn problem(model: &Model) -> String {
    match model.problems.as_slice() {
        [] => String::new(),
        [only] => only.clone(),
        [first, ..] => format!("(1 of {}) {first}", model.problems.len()),
    }
}

fn draw_tabs(frame: &mut Frame, area: Rect, model: &mut Model) {
    let mut x = area.x;
    for (index, tab) in TABS.into_iter().enumerate() {
        let is_current = tab == model.tab;
        let name = if is_current || area.width >= 72 { format!("{tab:?} ") } else { String::new() };
        let count = match (tab, model.list_of(tab).active_count()) {
            (Tab::History | Tab::Changes, _) | (_, 0) => String::new(),
            (_, count) => format!("({count}) "),
        };
        let urgency = if tab == Tab::Requests {
            paint::severity(Severity::Warning).bold()
        } else {
            Style::new()
        };
        let label = if is_current {
            Line::from(Span::styled(
                format!(" {} {name}{count}", index + 1),
                ACCENT.reversed().bold(),
            ))
        } else {
            Line::from_iter([
                Span::styled(format!(" {} ", index + 1), DIM),
                name.into(),
                Span::styled(count, urgency),
            ])
        };
        let place = Rect { x, width: label.width() as u16, ..area }.intersection(area);
        frame.render_widget(label, place);
        model.areas.tabs[index] = place;
        x += place.width;
    }
    let name = match model.workspaces.as_slice() {
        [only] => only.clone(),
        all => format!("{} workspaces", all.len()),
    };
    let width = (name.width() as u16).min((area.right() - x).saturating_sub(2));
    RowWriter::new(frame.buffer_mut(), Rect { x: area.right() - width - 1, width, ..area })
        .write(&name, Style::new().magenta());
}

fn draw_panes(frame: &mut Frame, area: Rect, model: &mut Model, now: Timestamp) {
    if model.list().items.is_empty() {
        let inner = pane(frame, area, list_title(model), false);
        let [headline, hint] = help::when_empty(model);
        let text = Paragraph::new(vec![headline.bold().into(), hint.dim().into()])
            .centered()
            .wrap(Wrap { trim: true });
        return frame.render_widget(text, inner.centered_vertically(Constraint::Length(3)));
    }
    let wanted = (model.list().items.len().min(usize::from(area.height)) + 2) as u16;
    let layout = match model.tab {
        _ if model.is_zoomed => Layout::vertical([Constraint::Length(0), Constraint::Fill(1)]),
        Tab::History => Layout::vertical([Constraint::Fill(5), Constraint::Fill(3)]),
        _ if area.width >= WIDE && wanted > area.height / 3 => {
            Layout::horizontal([Constraint::Length((area.width / 3).min(80)), Constraint::Fill(1)])
        }
        _ => Layout::vertical([
            Constraint::Length(wanted.min(area.height / 3).max(3)),
            Constraint::Fill(1),
        ]),
    };
    let [list, detail] = layout.areas(area);
    if !list.is_empty() {
        let inner = pane(frame, list, list_title(model), model.detail.anchor.is_none());
        model.areas.list = inner;
        model.list_mut().resize(inner.height.into());
        paint::list(frame.buffer_mut(), inner, model, now);
        let (count, cursor, top) =
            (model.list().items.len(), model.list().cursor, model.list().top);
        if model.tab != Tab::History {
            corner(frame, list, &format!(" {} of {count} ", cursor + 1), DIM);
            scrollbar(frame, list, top, count);
        }
    }
    let title = ["Request", "Output", "Event", "Change", "Grant"][model.tab as usize];
    let inner = pane(frame, detail, title.into(), model.is_zoomed || model.detail.anchor.is_some());
    draw_stakes(frame, detail, title, model);
    let inner = Block::new().padding(Padding::left(1)).inner(inner);
    model.areas.detail = inner;
    draw_pager(frame, detail, inner, &mut model.detail, model.is_zoomed);
}

/// Writes after a pane's title, where no scrolling can hide it.
fn draw_stakes(frame: &mut Frame, pane: Rect, title: &str, model: &Model) {
    let indent = title.width() as u16 + 5;
    let row = Rect::new(pane.x + indent, pane.y, pane.width.saturating_sub(indent + 2), 1);
    let mut writer = RowWriter::new(frame.buffer_mut(), row);
    let style = |severity| Style::reset().patch(paint::severity(severity)).bold();
    for (index, (words, severity)) in model.facts.stakes.iter().enumerate() {
        let separator = if index == 0 { " " } else { "· " };
        writer.write(separator, DIM).write(&format!("{words} "), style(*severity));
    }
    if model.facts.is_loading {
        writer.write(" loading… ", style(Severity::Info));
    }
}

/// Writes on the lowest border, so that the keys below it stay in view.
fn draw_status(frame: &mut Frame, body: Rect, model: &Model) {
    let (text, severity) = match &model.message {
        _ if model.stopping.is_some() => {
            ("Press Esc again to stop this command.", Severity::Warning)
        }
        Some(message) => (message.text.as_str(), message.severity),
        None if model.is_working => ("Working…", Severity::Info),
        None => return,
    };
    let row = Rect::new(body.x + 2, body.bottom().saturating_sub(1), body.width - 4, 1);
    let style = Style::reset().patch(paint::severity(severity)).bold();
    RowWriter::new(frame.buffer_mut(), row).write(&format!(" {text} "), style);
}

fn list_title(model: &Model) -> String {
    let mut title = format!("{:?}", model.tab);
    match model.tab {
        Tab::Requests if !model.marked.is_empty() => {
            title += &format!(", {} marked", model.marked.len())
        }
        Tab::History => {
            title += " (UTC)";
            if !model.filter.is_empty() {
                title += &format!(" matching \"{}\"", escape::line(&model.filter));
            }
            if model.is_searching {
                title += ", searching…";
            }
        }
        _ => {}
    }
    title
}

/// Draws a border and returns what it encloses.
fn pane(frame: &mut Frame, area: Rect, title: String, has_focus: bool) -> Rect {
    let (border, heading) =
        if has_focus { (ACCENT, ACCENT.bold()) } else { (DIM, Style::new().not_dim()) };
    framed(frame, area, Span::styled(format!(" {title} "), heading), border, Padding::ZERO)
}

fn framed(frame: &mut Frame, area: Rect, title: Span, border: Style, padding: Padding) -> Rect {
    let title = Line::from_iter(["─".into(), title]);
    let block = Block::bordered()
        .border_type(BorderType::Rounded)
        .border_style(border)
        .title(title)
        .padding(padding);
    let inner = block.inner(area);
    frame.render_widget(Clear, area);
    frame.render_widget(block, area);
    inner
}

fn draw_pager(frame: &mut Frame, area: Rect, inner: Rect, pager: &mut TextPane, has_cursor: bool) {
    pager.resize(inner.width.into(), inner.height.into());
    paint::pager(frame.buffer_mut(), inner, pager, has_cursor);
    scrollbar(frame, area, pager.top, pager.row_count());
    let below = pager.row_count().saturating_sub(pager.top + usize::from(inner.height));
    let column =
        if pager.left > 0 { format!(" from column {} ", pager.left + 1) } else { String::new() };
    match below {
        0 => corner(frame, area, &column, DIM),
        _ if pager.is_paused() => corner(
            frame,
            area,
            &format!("{column} paused; End follows "),
            paint::severity(Severity::Warning),
        ),
        _ => corner(
            frame,
            area,
            &format!("{column} {below} more ↓ PgDn "),
            paint::severity(Severity::Warning),
        ),
    }
}

/// Writes on the right of a pane's lower border.
fn corner(frame: &mut Frame, area: Rect, text: &str, style: Style) {
    let width = (text.width() as u16).min(area.width.saturating_sub(4));
    let place = Rect::new(
        area.right().saturating_sub(width + 2),
        area.bottom().saturating_sub(1),
        width,
        1,
    );
    RowWriter::new(frame.buffer_mut(), place).write(text, Style::reset().patch(style));
}

fn scrollbar(frame: &mut Frame, area: Rect, top: usize, count: usize) {
    let track = area.inner(Margin::new(0, 1));
    let height = usize::from(track.height);
    if count > height && !track.is_empty() {
        let bar = Scrollbar::new(ScrollbarOrientation::VerticalRight)
            .begin_symbol(None)
            .end_symbol(None)
            .track_symbol(None);
        let mut state =
            ScrollbarState::new(count - height + 1).position(top).viewport_content_length(height);
        frame.render_stateful_widget(
            bar.thumb_symbol("┃").thumb_style(ACCENT.not_dim()),
            track,
            &mut state,
        );
    }
}

fn draw_popup(frame: &mut Frame, area: Rect, model: &mut Model) {
    let is_wide = matches!(&model.popup, Some(Popup::Dialog(dialog)) if dialog.has_diff());
    let width = if is_wide { area.width } else { DIALOG_WIDTH.min(area.width) };
    let mut dialog = |title: &str, severity, rows: usize| {
        paint::fade(frame.buffer_mut(), area);
        let height = (rows + 2).min(area.height.into()) as u16;
        let place = area.centered(Constraint::Length(width), Constraint::Length(height));
        let style = paint::severity(severity);
        (
            place,
            framed(
                frame,
                place,
                Span::styled(format!(" {title} "), style.bold()),
                style,
                Padding::horizontal(1),
            ),
        )
    };
    match &mut model.popup {
        Some(Popup::Dialog(shown)) => {
            let Dialog { title, severity, body, .. } = &mut **shown;
            body.set_width(usize::from(width) - 4);
            let (place, inner) = dialog(title, *severity, body.row_count());
            draw_pager(frame, place, inner, body, false);
        }
        Some(Popup::Reason { requests, text }) => {
            let what = if requests.len() == 1 {
                "Reject".into()
            } else {
                format!("Reject {} requests", requests.len())
            };
            let (_, inner) =
                dialog(&format!("{what}: a reason for the agent (optional)"), Severity::Warning, 1);
            draw_typing(frame, inner, text);
        }
        Some(Popup::Filter) | None => {}
    }
}

/// Shows the end of what is being typed, and the cursor.
fn draw_typing(frame: &mut Frame, area: Rect, text: &str) {
    let text = escape::line(text);
    let mut tails = text.char_indices().map(|(at, _)| &text[at..]);
    let tail = tails.find(|tail| tail.width() < area.width.into()).unwrap_or("");
    RowWriter::new(frame.buffer_mut(), area).write(tail, Style::new());
    frame.set_cursor_position((area.x + tail.width() as u16, area.y));
}

fn draw_footer(frame: &mut Frame, area: Rect, model: &Model) {
    let keys = |hints: Vec<(String, &str)>, room: u16| {
        let mut line = Line::default();
        for (key, meaning) in hints {
            if line.width() + key.width() + meaning.width() + 2 <= usize::from(room) {
                line.push_span(Span::styled(format!(" {key} "), ACCENT.bold()));
                line.push_span(format!("{meaning} "));
            }
        }
        line
    };
    let always = match model.popup {
        Some(Popup::Filter) => help::hints(model),
        Some(_) => Vec::new(),
        None => vec![("?".into(), "help"), ("q".into(), "quit")],
    };
    let right = keys(always, area.width);
    let [main, side] =
        Layout::horizontal([Constraint::Fill(1), Constraint::Length(right.width() as u16)])
            .areas(area);
    if matches!(model.popup, Some(Popup::Filter)) {
        frame.render_widget(Span::styled(" /", ACCENT.bold()), main);
        draw_typing(frame, main.inner(Margin::new(2, 0)), &model.filter);
    } else {
        frame.render_widget(keys(help::hints(model), main.width), main);
    }
    frame.render_widget(right, side);
}
