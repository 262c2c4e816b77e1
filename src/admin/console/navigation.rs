//! Moving about: tabs, the cursor, scrolling, selecting and the mouse.

use ratatui::crossterm::event::{MouseButton, MouseEvent, MouseEventKind};

use super::actions::ConsoleAction;
use super::history::LogEnd;
use super::model::{Model, Popup, TABS, Tab};
use super::pager::{Motion, SIDE_STEP};

const WHEEL_ROWS: isize = 3;

impl Model {
    /// Ends one thing: a selection, the zoom, the marks or the filter.
    pub(super) fn back_out(&mut self) -> Option<ConsoleAction> {
        match self.tab {
            _ if self.is_selecting() => self.toggle_selection(),
            _ if self.is_zoomed => self.zoom(false),
            Tab::Requests => self.marked.clear(),
            Tab::History if !self.filter.is_empty() => return self.clear_filter(),
            _ => {}
        }
        None
    }

    pub(super) fn clear_filter(&mut self) -> Option<ConsoleAction> {
        self.filter.clear();
        Some(self.seek(LogEnd::Newer))
    }

    pub(super) fn switch_tab(&mut self, index: usize) -> Option<ConsoleAction> {
        self.zoom(false);
        self.tab = TABS[index % TABS.len()];
        match self.tab {
            Tab::History => return Some(self.seek(LogEnd::Newer)),
            Tab::Runs | Tab::Changes => self.go(Motion::Start),
            Tab::Requests | Tab::Grants => {}
        }
        None
    }

    pub(super) fn zoom(&mut self, is_zoomed: bool) {
        self.is_zoomed = is_zoomed && self.list().selected().is_some();
        self.detail.anchor = None;
    }

    /// Whether paging and selecting act on the list. Elsewhere the detail is what needs them.
    pub(super) fn is_list_focused(&self) -> bool {
        self.tab == Tab::History && !self.is_zoomed
    }

    pub(super) fn navigate(&mut self, motion: Motion) -> Option<ConsoleAction> {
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

    pub(super) fn pan(&mut self, steps: isize) {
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

    pub(super) fn is_selecting(&self) -> bool {
        self.detail.anchor.is_some() || self.list().anchor.is_some()
    }

    pub(super) fn toggle_selection(&mut self) {
        if self.is_selecting() {
            (self.detail.anchor, self.list_mut().anchor) = (None, None);
        } else if self.is_list_focused() {
            self.list_mut().anchor = self.list().selected_id();
        } else if self.list().selected().is_some() {
            self.detail.anchor = Some(self.detail.cursor);
        }
    }

    /// Copies the selected lines or, with none, the whole of the selected item.
    pub(super) fn copy(&mut self) -> Option<ConsoleAction> {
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
        if text.is_empty() { None } else { Some(ConsoleAction::Copy(text)) }
    }

    pub(super) fn mouse(&mut self, mouse: MouseEvent) -> Option<ConsoleAction> {
        use MouseEventKind::*;
        let point = (mouse.column, mouse.row).into();
        let (list, detail) = (self.areas.list, self.areas.detail);
        let row_in = |top: usize, area_top: u16| {
            (top + usize::from(mouse.row)).saturating_sub(area_top.into())
        };
        let way = if matches!(mouse.kind, ScrollUp | ScrollLeft) { -1 } else { 1 };
        if let Some(popup) = &mut self.popup {
            if let (Popup::Dialog(dialog), ScrollUp | ScrollDown) = (popup, mouse.kind) {
                dialog.body.scroll(Motion::Rows(way * WHEEL_ROWS));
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
                return self
                    .switch_tab(self.areas.tabs.iter().position(|tab| tab.contains(point))?);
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
