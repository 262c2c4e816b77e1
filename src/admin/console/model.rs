//! All that the console knows and shows. It touches no file, clock or terminal: items and input
//! come in with their time, and [`ConsoleAction`]s go out.
//!
//! Its one safety rule is [`Model::accepts_decision`]: no key decides a request that came under the
//! cursor, other than by the person's own doing, an instant before.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use ratatui::layout::{Position, Rect};

use super::actions::{ConsoleAction, Dialog};
use super::history::LogEnd;
use super::list::{ItemId, List, ListItem, Severity};
use super::pager::{Motion, TextPane};
use crate::admin::review::Document;

/// Longer than it takes to stop a finger that is already on its way down.
const KEY_GUARD: Duration = Duration::from_millis(500);
/// Presses this close together come from a key that is held down.
const KEY_REPEAT: Duration = Duration::from_millis(100);
/// Longer than keyboards wait before a held key starts to repeat.
const KEY_REPEAT_DELAY: Duration = Duration::from_millis(700);
const MESSAGE_TIME: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Tab {
    #[default]
    Requests,
    Runs,
    History,
    Changes,
    Grants,
}

pub(super) const TABS: [Tab; 5] =
    [Tab::Requests, Tab::Runs, Tab::History, Tab::Changes, Tab::Grants];

/// What has the keyboard instead of the panes.
pub(super) enum Popup {
    Dialog(Box<Dialog>),
    Reason { requests: Vec<ItemId>, text: String },
    Filter,
}

pub(super) struct StatusMessage {
    pub text: String,
    pub severity: Severity,
    until: Instant,
}

/// What is known of the selected item beside its text.
#[derive(Clone, Default)]
pub(super) struct DetailFacts {
    /// Some or all of it has yet to be read.
    pub is_loading: bool,
    /// What approving it would risk, in a few words each. They stay in view in the pane's title.
    pub stakes: Vec<(String, Severity)>,
    pub can_sandbox: bool,
    pub can_grant: bool,
    pub can_put_back: bool,
    /// For a change that is undone, or is an undo, the id of that undo.
    pub undo_to_redo: Option<String>,
}

/// Where things were last drawn, for the mouse.
#[derive(Default)]
pub(super) struct Areas {
    pub tabs: [Rect; TABS.len()],
    pub list: Rect,
    pub detail: Rect,
    /// Nothing could be shown, so nothing may be decided.
    pub is_too_small: bool,
}

#[derive(Default)]
pub(super) struct Model {
    pub tab: Tab,
    lists: [List; TABS.len()],
    /// The selected item in full.
    pub detail: TextPane,
    pub facts: DetailFacts,
    /// Whether the detail has the whole screen, and the arrow keys.
    pub is_zoomed: bool,
    pub popup: Option<Popup>,
    pub marked: HashSet<ItemId>,
    pub filter: String,
    pub is_searching: bool,
    /// Whether an action is still under way, as when it waits for a lock.
    pub is_working: bool,
    /// Whether the history stays on its newest event.
    follows_history: bool,
    pub message: Option<StatusMessage>,
    /// Faults that last, such as an invalid configuration. Escaped, as are the workspaces' names.
    pub problems: Vec<String>,
    pub workspaces: Vec<String>,
    pub areas: Areas,
    /// Where the mouse button last went down.
    pub pressed: Option<Position>,
    /// The run that one more Esc would stop, and until when.
    pub stopping: Option<(ItemId, Instant)>,
    /// Until when deciding keys are refused, because the selected request, the list as a whole or
    /// the dialog has only just appeared.
    cursor_guard_until: Option<Instant>,
    list_guard_until: Option<Instant>,
    dialog_guard_until: Option<Instant>,
    /// Whether the request that came under the cursor has yet to reach the screen.
    is_undrawn: bool,
}

impl Model {
    pub(super) fn list_of(&self, tab: Tab) -> &List {
        &self.lists[tab as usize]
    }

    pub(super) fn list(&self) -> &List {
        self.list_of(self.tab)
    }

    pub(super) fn list_mut(&mut self) -> &mut List {
        &mut self.lists[self.tab as usize]
    }

    /// Takes a tab's items as they are at `now`, and says whether an open one is new.
    pub(super) fn set_items(&mut self, tab: Tab, items: Vec<ListItem>, now: Instant) -> bool {
        let list = &mut self.lists[tab as usize];
        let has_new_item =
            items.iter().any(|item| item.is_active && list.position(&item.id).is_none());
        let has_shifted =
            !items.iter().map(|item| &item.id).eq(list.items.iter().map(|item| &item.id));
        let (before, row) = (list.selected().cloned(), list.cursor);
        let (was_active, was_last) = (list.active_count(), row + 1 >= list.items.len());
        list.replace(items);
        let is_active = list.selected().is_some_and(|item| item.is_active);
        match tab {
            Tab::Requests => {
                // Pending requests come first. On to the next of them, unless the person went
                // past them on purpose.
                let pending = list.active_count();
                if pending > 0 && !is_active && (row < was_active || was_active == 0) {
                    list.point_at(row.min(pending - 1));
                }
                self.marked.retain(|key| list.position(key).is_some());
                if has_shifted {
                    self.list_guard_until = Some(now + KEY_GUARD);
                }
                if list.selected_id() != before.map(|item| item.id) {
                    self.cursor_guard_until = self.cursor_guard_until.max(Some(now + KEY_GUARD));
                    self.is_undrawn = true;
                }
            }
            Tab::Runs if has_new_item && !is_active && row == 0 && !self.is_zoomed => {
                list.go(Motion::Start)
            }
            Tab::History if was_last && list.anchor.is_none() && self.follows_history => {
                list.go(Motion::End)
            }
            _ => {}
        }
        self.is_zoomed &= self.list().selected().is_some();
        has_new_item
    }

    /// Moves the cursor for the person. If the list has just shifted, they aimed at another item.
    pub(super) fn point_at(&mut self, index: usize) {
        self.list_mut().point_at(index);
        self.moved();
    }

    pub(super) fn go(&mut self, motion: Motion) {
        self.list_mut().go(motion);
        self.moved();
    }

    fn moved(&mut self) {
        match self.tab {
            Tab::Requests => {
                self.cursor_guard_until = self.cursor_guard_until.max(self.list_guard_until)
            }
            Tab::History => {
                self.follows_history = self.list().cursor + 1 >= self.list().items.len()
            }
            _ => {}
        }
    }

    /// Empties the history, to be filled from one end.
    pub(super) fn seek(&mut self, end: LogEnd) -> ConsoleAction {
        self.lists[Tab::History as usize] = List::default();
        self.follows_history = end == LogEnd::Newer;
        ConsoleAction::Seek(end)
    }

    /// Whether a key pressed `at` that time can have been meant for the selected request.
    pub(super) fn accepts_decision(&mut self, at: Instant) -> bool {
        if self.facts.is_loading {
            self.notify("It is still loading. Look, then press again.", Severity::Warning, at);
            return false;
        }
        let is_guarded = self.cursor_guard_until.is_some_and(|until| at < until);
        if is_guarded {
            self.cursor_guard_until = self.cursor_guard_until.max(Some(at + KEY_REPEAT));
            self.notify(
                "The list has just changed. Look, then press again.",
                Severity::Warning,
                at,
            );
        }
        !is_guarded
    }

    /// Whether a key pressed `at` that time can have been meant for the dialog.
    pub(super) fn accepts_choice(&mut self, at: Instant) -> bool {
        let is_guarded = self.dialog_guard_until.is_some_and(|until| at < until);
        if is_guarded {
            self.notify("This has just appeared. Look, then press again.", Severity::Warning, at);
        }
        !is_guarded
    }

    /// Takes the selected item's detail. One that `is_late` was not there when the cursor came.
    pub(super) fn show_detail(&mut self, document: Document, facts: DetailFacts, is_late: bool) {
        self.detail.is_partial = facts.is_loading;
        self.detail.update(document);
        self.facts = facts;
        if is_late && self.tab == Tab::Requests {
            self.is_undrawn = true;
        }
    }

    /// A large request, or a slow terminal, takes time to draw; that time does not count as seen.
    pub(super) fn drawn(&mut self, now: Instant) {
        if std::mem::take(&mut self.is_undrawn) {
            self.cursor_guard_until = self.cursor_guard_until.max(Some(now + KEY_GUARD));
        }
    }

    /// Keeps the key that decided one request from repeating onto the next.
    pub(super) fn decided(&mut self, at: Instant) {
        self.cursor_guard_until = Some(at + KEY_REPEAT_DELAY);
        self.marked.clear();
    }

    pub(super) fn notify(&mut self, text: impl Into<String>, severity: Severity, at: Instant) {
        self.message =
            Some(StatusMessage { text: text.into(), severity, until: at + MESSAGE_TIME });
    }

    /// A dialog that `is_late` may appear under a key that was meant for something else.
    pub(super) fn open_dialog(&mut self, dialog: Box<Dialog>, is_late: bool, now: Instant) {
        self.dialog_guard_until = if is_late { Some(now + KEY_GUARD) } else { None };
        self.popup = Some(Popup::Dialog(dialog));
    }

    /// Drops a message or a first Esc that has timed out, and says whether there was one.
    pub(super) fn expire(&mut self, now: Instant) -> bool {
        let message = self.message.take_if(|message| message.until <= now);
        let stopping = self.stopping.take_if(|(_, until)| *until < now);
        message.is_some() || stopping.is_some()
    }
}
