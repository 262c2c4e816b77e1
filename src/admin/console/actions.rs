//! What a key asks for outside the model, and the dialogs that offer such actions.

use std::fmt;
use std::sync::Arc;

use super::history::LogEnd;
use super::list::{ItemId, Severity};
use super::pager::TextPane;
use crate::admin::review::{Document, Tone};
use crate::base::Failure;
use crate::journal::PlannedReversal;
use crate::policy::Breadth;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum ConsoleAction {
    /// Reads or writes a state root, so it runs on a worker thread.
    State(StateAction),
    /// Show the history from one end, under the current filter.
    Seek(LogEnd),
    Copy(String),
    Repaint,
    Quit,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum StateAction {
    Approve {
        requests: Vec<ItemId>,
        sandboxed: bool,
    },
    /// Work out the grants that would cover these, and ask.
    OfferGrant {
        requests: Vec<ItemId>,
        terms: GrantTerms,
    },
    ApproveAndGrant {
        requests: Vec<ItemId>,
        terms: GrantTerms,
    },
    Reject {
        requests: Vec<ItemId>,
        reason: Option<String>,
    },
    Stop(ItemId),
    /// Work out what taking back this change would do, and ask.
    OfferReversal(ReversalTarget),
    Reverse {
        target: ReversalTarget,
        shown: ShownReversal,
    },
    /// Undo, unasked, the setting aside of something that a command made.
    PutBack(ItemId),
    Revoke(ItemId),
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct ReversalTarget {
    pub change: ItemId,
    /// Whether all later changes go with it.
    pub is_rewind: bool,
}

/// The plan that the person confirmed. Nothing else may be carried out in its place.
#[derive(Clone)]
pub(super) struct ShownReversal(pub Arc<PlannedReversal>);

impl fmt::Debug for ShownReversal {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.0.change.fmt(out)
    }
}

impl PartialEq for ShownReversal {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

/// How much a grant covers, and for how long.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct GrantTerms {
    pub breadth: Breadth,
    /// Until it is revoked, rather than for an hour.
    pub is_for_good: bool,
}

impl From<StateAction> for ConsoleAction {
    fn from(action: StateAction) -> Self {
        Self::State(action)
    }
}

/// Something to read and, if it has choices, to answer.
pub(super) struct Dialog {
    pub title: String,
    pub severity: Severity,
    pub body: TextPane,
    pub choices: Vec<DialogChoice>,
}

pub(super) struct DialogChoice {
    pub key: char,
    pub hint: &'static str,
    pub action: StateAction,
}

/// The key that confirms a dialog. Enter does the same.
pub(super) const YES: char = 'y';

impl Dialog {
    pub(super) fn new(title: &str, severity: Severity, body: Document) -> Box<Self> {
        let body = TextPane::of(body);
        Box::new(Self { title: title.into(), severity, body, choices: Vec::new() })
    }

    pub(super) fn confirming(title: &str, body: Document, action: StateAction) -> Box<Self> {
        let mut dialog = Self::new(title, Severity::Warning, body);
        dialog.choices.push(DialogChoice { key: YES, hint: "yes", action });
        dialog
    }

    pub(super) fn has_diff(&self) -> bool {
        let document = &self.body.document;
        (0..document.len()).any(|line| document.tone(line) == Some(Tone::Hunk))
    }

    pub(super) fn of_failure(failure: &Failure) -> Box<Self> {
        Self::new("Problem", Severity::Error, Document::of_failure(failure))
    }
}
