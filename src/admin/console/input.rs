//! What each key and mouse action does to the model.

use std::time::{Duration, Instant};

use ratatui::crossterm::event::{
    Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers, MouseButton, MouseEvent, MouseEventKind,
};

use super::help;
use super::history::LogEnd;
use super::list::{ItemId, Severity};
use super::model::{ConsoleAction, Model, Overlay, TABS, Tab};
use super::pager::{Motion, SIDE_STEP};
use crate::admin::review::{Document, Tone};

const SECOND_ESCAPE: Duration = Duration::from_secs(2);
const WHEEL_ROWS: isize = 3;
const PROMPT_CHARS: usize = 500;

impl Model {
    pub(super) fn input(&mut self, event: Event, at: Instant) -> Option<ConsoleAction> {
        match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => self.key(key, at),
            Event::Mouse(mouse) => self.mouse(mouse),
            Event::Paste(text) => {
                self.edit(|typed| typed.push_str(&text.replace(char::is_control, " ")))
            }
            _ => None,
        }
    }

    fn key(&mut self, key: KeyEvent, at: Instant) -> Option<ConsoleAction> {
        use KeyCode::{
            BackTab, Backspace, Char, Delete, Enter, Esc, Left, PageDown, PageUp, Right,
        };
        self.message = None;
        let stopping = self.stopping.take();
        // AltGr reaches a Windows console as both.
        let code = match (key.modifiers & (KeyModifiers::CONTROL | KeyModifiers::ALT), key.code) {
            (KeyModifiers::CONTROL, Char('c')) => return Some(ConsoleAction::Quit),
            (KeyModifiers::CONTROL, Char('l')) => return Some(ConsoleAction::Repaint),
            (KeyModifiers::CONTROL, Char('u')) if self.is_typing() => {
                return self.edit(String::clear);
            }
            (KeyModifiers::CONTROL, Char('u')) => PageUp,
            (KeyModifiers::CONTROL, Char('d')) => PageDown,
            (KeyModifiers::CONTROL, Char('h')) => Backspace,
            (KeyModifiers::CONTROL, Char('j')) => Enter,
            (KeyModifiers::CONTROL | KeyModifiers::ALT, Char(_)) => return None,
            (_, code) => code,
        };
        if self.areas.is_too_small {
            return (code == Char('q')).then_some(ConsoleAction::Quit);
        }
        if self.overlay.is_some() {
            return self.overlay_key(code, at);
        }
        if let Some(motion) = motion(code) {
            if key.modifiers.contains(KeyModifiers::SHIFT) && !self.is_selecting() {
                self.toggle_selection();
            }
            return self.navigate(motion);
        }
        let tab = self.tab as usize;
        match (self.tab, code) {
            (_, Char('q')) => return Some(ConsoleAction::Quit),
            (_, Char('?')) => self.open_dialog("Keys", Severity::Info, help::keys(), None),
            (_, Char(digit @ '1'..='5')) => return self.switch(digit as usize - '1' as usize),
            (_, KeyCode::Tab | Char(']')) => return self.switch(tab + 1),
            (_, BackTab | Char('[')) => return self.switch(tab + TABS.len() - 1),
            (_, Left | Char('h')) => self.pan(-1),
            (_, Right | Char('l')) => self.pan(1),
            (_, Char('n')) => self.detail.jump(true),
            (_, Char('N')) => self.detail.jump(false),
            (_, Char('v')) => self.toggle_selection(),
            (_, Char('y')) => return self.copy(),
            (_, Enter) => self.zoom(!self.is_zoomed),
            (_, Esc) => return self.escape(stopping, at),
            (Tab::Requests, Char(key @ ('a' | 's' | 'g' | 'r' | ' '))) => {
                return self.decide(key, at);
            }
            (Tab::History, Char('/')) => {
                (self.overlay, self.is_zoomed) = (Some(Overlay::Filter), false)
            }
            (Tab::Changes, Char('u')) => self.offer_undo(at),
            (Tab::Grants, Char('r') | Delete) => {
                return self.list().selected_key().map(ConsoleAction::Revoke);
            }
            _ => {}
        }
        None
    }

    fn decide(&mut self, key: char, at: Instant) -> Option<ConsoleAction> {
        let selected = self.list().selected_key()?;
        if !self.accepts_decision(at) {
            return None;
        }
        let keys = self.list().items.iter().map(|item| &item.key);
        let wanted = |key: &&ItemId| {
            self.marked.contains(key) || (self.marked.is_empty() && **key == selected)
        };
        let requests = keys.filter(wanted).cloned().collect();
        match key {
            ' ' if self.marked.remove(&selected) => {}
            ' ' => self.marked.extend([selected]),
            'r' => self.overlay = Some(Overlay::Reason { requests, text: String::new() }),
            'g' => return Some(ConsoleAction::OfferGrant(requests)),
            _ => {
                self.decided(at);
                return Some(ConsoleAction::Approve { requests, sandboxed: key == 's' });
            }
        }
        None
    }

    fn offer_undo(&mut self, at: Instant) {
        match self.list().selected().cloned() {
            Some(change) if change.is_active => {
                let mut body = Document::default();
                body.push(Tone::Heading, &change.title);
                body.push(
                    Tone::Note,
                    "Its files get back the bytes and modes that they had before.",
                );
                self.open_dialog(
                    "Undo this change?",
                    Severity::Warning,
                    body,
                    Some(ConsoleAction::Undo(change.key)),
                );
            }
            Some(_) => self.notify("That change is already undone.", Severity::Warning, at),
            None => {}
        }
    }

    /// Backs out of one thing. With nothing to back out of, twice stops a command.
    fn escape(
        &mut self,
        stopping: Option<(ItemId, Instant)>,
        at: Instant,
    ) -> Option<ConsoleAction> {
        let running = self.list().selected().filter(|run| run.is_active).map(|run| run.key.clone());
        match (self.tab, running) {
            _ if self.is_selecting() => self.toggle_selection(),
            (Tab::Runs, Some(run)) => match stopping {
                Some((first, until)) if first == run && at <= until => {
                    return Some(ConsoleAction::Stop(run));
                }
                _ => self.stopping = Some((run, at + SECOND_ESCAPE)),
            },
            _ if self.is_zoomed => self.zoom(false),
            (Tab::Requests, _) => self.marked.clear(),
            (Tab::History, _) if !self.filter.is_empty() => return self.clear_filter(),
            _ => {}
        }
        None
    }

    fn overlay_key(&mut self, code: KeyCode, at: Instant) -> Option<ConsoleAction> {
        use KeyCode::{Backspace, Char, Enter, Esc};
        let mut overlay = self.overlay.take()?;
        match (&mut overlay, code) {
            (Overlay::Dialog { action: Some(action), .. }, Char('y') | Enter) => {
                if self.tab == Tab::Requests {
                    self.decided(at);
                }
                return Some(action.clone());
            }
            (Overlay::Dialog { .. }, Esc | Enter | Char('q' | 'n' | '?'))
            | (Overlay::Reason { .. }, Esc)
            | (Overlay::Filter, Enter) => return None,
            (Overlay::Dialog { body, .. }, _) => {
                motion(code).into_iter().for_each(|motion| body.scroll(motion))
            }
            (Overlay::Reason { requests, text }, Enter) => {
                self.decided(at);
                let reason = Some(text.trim().to_owned()).filter(|reason| !reason.is_empty());
                return Some(ConsoleAction::Reject { requests: std::mem::take(requests), reason });
            }
            (Overlay::Filter, Esc) => return self.clear_filter(),
            _ => {}
        }
        self.overlay = Some(overlay);
        match code {
            Char(c) => self.edit(|text| text.push(c)),
            Backspace => self
                .edit(|text| text.truncate(text.floor_char_boundary(text.len().saturating_sub(1)))),
            _ => None,
        }
    }

    fn is_typing(&self) -> bool {
        matches!(self.overlay, Some(Overlay::Reason { .. } | Overlay::Filter))
    }

    /// Changes the text being typed, if any is.
    fn edit(&mut self, change: impl FnOnce(&mut String)) -> Option<ConsoleAction> {
        let text = match &mut self.overlay {
            Some(Overlay::Reason { text, .. }) => text,
            Some(Overlay::Filter) => &mut self.filter,
            _ => return None,
        };
        change(text);
        *text = text.chars().take(PROMPT_CHARS).collect();
        matches!(self.overlay, Some(Overlay::Filter)).then(|| self.seek(LogEnd::Newer))
    }

    fn clear_filter(&mut self) -> Option<ConsoleAction> {
        self.filter.clear();
        Some(self.seek(LogEnd::Newer))
    }

    fn switch(&mut self, index: usize) -> Option<ConsoleAction> {
        self.zoom(false);
        self.tab = TABS[index % TABS.len()];
        match self.tab {
            Tab::History => return Some(self.seek(LogEnd::Newer)),
            Tab::Runs | Tab::Changes => self.go(Motion::Start),
            Tab::Requests | Tab::Grants => {}
        }
        None
    }

    fn zoom(&mut self, is_zoomed: bool) {
        self.is_zoomed = is_zoomed && self.list().selected().is_some();
        self.detail.anchor = None;
    }

    /// Whether paging and selecting act on the list. Elsewhere the detail is what needs them.
    fn is_list_focused(&self) -> bool {
        self.tab == Tab::History && !self.is_zoomed
    }

    fn navigate(&mut self, motion: Motion) -> Option<ConsoleAction> {
        match motion {
            Motion::Rows(rows) if self.is_zoomed || self.detail.anchor.is_some() => {
                self.detail.step(rows)
            }
            Motion::Start if self.is_list_focused() => return Some(self.seek(LogEnd::Older)),
            Motion::End if self.is_list_focused() => return Some(self.seek(LogEnd::Newer)),
            Motion::Rows(_) => self.go(motion),
            _ if self.is_list_focused() => self.go(motion),
            _ => self.detail.scroll(motion),
        }
        None
    }

    fn pan(&mut self, steps: isize) {
        if !self.is_list_focused() {
            return self.detail.pan(steps);
        }
        let list = self.list_mut();
        let longest = list.items.iter().map(|item| item.title.len()).max().unwrap_or(0);
        let left = list.left.saturating_add_signed(steps * SIDE_STEP.cast_signed());
        if left < longest || steps < 0 {
            list.left = left;
        }
    }

    fn is_selecting(&self) -> bool {
        self.detail.anchor.is_some() || self.list().anchor.is_some()
    }

    fn toggle_selection(&mut self) {
        if self.is_selecting() {
            (self.detail.anchor, self.list_mut().anchor) = (None, None);
        } else if self.is_list_focused() {
            self.list_mut().anchor = self.list().selected_key();
        } else if self.list().selected().is_some() {
            self.detail.anchor = Some(self.detail.cursor);
        }
    }

    /// Copies the selected lines or, with none, the whole of the selected item.
    fn copy(&mut self) -> Option<ConsoleAction> {
        let text = if self.is_zoomed || self.detail.anchor.is_some() {
            self.detail.text(self.detail.selection()?)
        } else if self.is_list_focused() {
            let items = self.list().items.get(self.list().selection())?.iter();
            items
                .map(|item| format!("{}  {}  {}", item.prefix, item.badge, item.title))
                .collect::<Vec<_>>()
                .join("\n")
        } else {
            self.detail.text(0..self.detail.document.len())
        };
        (self.detail.anchor, self.list_mut().anchor) = (None, None);
        (!text.is_empty()).then_some(ConsoleAction::Copy(text))
    }

    fn mouse(&mut self, mouse: MouseEvent) -> Option<ConsoleAction> {
        use MouseEventKind::*;
        let point = (mouse.column, mouse.row).into();
        let (list, detail) = (self.areas.list, self.areas.detail);
        let row_in = |top: usize, area_top: u16| {
            (top + usize::from(mouse.row)).saturating_sub(area_top.into())
        };
        let way = if matches!(mouse.kind, ScrollUp | ScrollLeft) { -1 } else { 1 };
        if let Some(overlay) = &mut self.overlay {
            if let (Overlay::Dialog { body, .. }, ScrollUp | ScrollDown) = (overlay, mouse.kind) {
                body.scroll(Motion::Rows(way * WHEEL_ROWS));
            }
            return None;
        }
        match mouse.kind {
            ScrollLeft | ScrollRight => self.pan(way),
            ScrollUp | ScrollDown if list.contains(point) => {
                self.go(Motion::Rows(if self.is_list_focused() { way * WHEEL_ROWS } else { way }));
            }
            ScrollUp | ScrollDown => self.detail.scroll(Motion::Rows(way * WHEEL_ROWS)),
            Down(MouseButton::Left) => {
                (self.detail.anchor, self.list_mut().anchor) = (None, None);
                self.pressed = Some(point);
                if list.contains(point) {
                    self.point_at(row_in(self.list().top, list.y));
                } else if detail.contains(point) {
                    self.detail.point_at(row_in(self.detail.top, detail.y));
                }
                return self.switch(self.areas.tabs.iter().position(|tab| tab.contains(point))?);
            }
            Drag(MouseButton::Left) if detail.contains(self.pressed?) => {
                self.detail.anchor.get_or_insert(self.detail.cursor);
                self.detail.point_at(row_in(self.detail.top, detail.y));
            }
            Drag(MouseButton::Left) if list.contains(self.pressed?) && self.is_list_focused() => {
                if !self.is_selecting() {
                    self.toggle_selection();
                }
                self.point_at(row_in(self.list().top, list.y));
            }
            Up(MouseButton::Left) if self.is_selecting() => return self.copy(),
            _ => {}
        }
        None
    }
}

pub(super) fn motion(code: KeyCode) -> Option<Motion> {
    Some(match code {
        KeyCode::Up | KeyCode::Char('k') => Motion::Rows(-1),
        KeyCode::Down | KeyCode::Char('j') => Motion::Rows(1),
        KeyCode::PageUp => Motion::Pages(-1),
        KeyCode::PageDown => Motion::Pages(1),
        KeyCode::Home => Motion::Start,
        KeyCode::End => Motion::End,
        _ => return None,
    })
}
