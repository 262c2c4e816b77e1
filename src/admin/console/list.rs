//! A list whose cursor stays on its item, not on its row, while items come and go.

use std::ops::RangeInclusive;

use super::pager::{Motion, top_for};
use crate::base::Timestamp;

/// Names an item for good. A request's name includes its digest, so an altered one is another item.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct ItemId {
    pub workspace: usize,
    pub name: String,
}

/// One row. Its texts are already escaped.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct ListItem {
    pub id: ItemId,
    /// Pending, running, or not yet undone.
    pub is_active: bool,
    pub prefix: String,
    pub badge: String,
    pub severity: Severity,
    pub title: String,
    /// Shown as an age.
    pub since: Option<Timestamp>,
    /// Shown as time left.
    pub until: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Severity {
    #[default]
    Muted,
    Success,
    Info,
    Warning,
    Error,
}

#[derive(Default)]
pub(super) struct List {
    pub items: Vec<ListItem>,
    pub cursor: usize,
    pub top: usize,
    /// Columns scrolled sideways.
    pub left: usize,
    /// Where a selection began.
    pub anchor: Option<ItemId>,
    height: usize,
}

impl List {
    pub(super) fn selected(&self) -> Option<&ListItem> {
        self.items.get(self.cursor)
    }

    pub(super) fn selected_id(&self) -> Option<ItemId> {
        self.selected().map(|item| item.id.clone())
    }

    pub(super) fn position(&self, id: &ItemId) -> Option<usize> {
        self.items.iter().position(|item| item.id == *id)
    }

    pub(super) fn active_count(&self) -> usize {
        self.items.iter().filter(|item| item.is_active).count()
    }

    /// Takes new items. If the selected one has gone, the cursor stays on its row.
    pub(super) fn replace(&mut self, items: Vec<ListItem>) {
        let (selected, row) = (self.selected_id(), self.cursor.saturating_sub(self.top));
        self.items = items;
        if let Some(index) = selected.and_then(|id| self.position(&id)) {
            (self.cursor, self.top) = (index, index.saturating_sub(row));
        }
        self.point_at(self.cursor);
    }

    pub(super) fn resize(&mut self, height: usize) {
        self.height = height;
        self.point_at(self.cursor);
    }

    pub(super) fn go(&mut self, motion: Motion) {
        self.point_at(motion.apply(self.cursor, self.height, self.items.len()));
    }

    pub(super) fn point_at(&mut self, index: usize) {
        self.cursor = index.min(self.items.len().saturating_sub(1));
        self.top = top_for(self.cursor, self.top, self.height, self.items.len());
    }

    /// The items from the anchor to the cursor.
    pub(super) fn selection(&self) -> RangeInclusive<usize> {
        let anchor = self.anchor.as_ref().and_then(|id| self.position(id)).unwrap_or(self.cursor);
        anchor.min(self.cursor)..=anchor.max(self.cursor)
    }
}
