//! What the console says about itself: the keys, and what an empty tab will hold.

use super::model::{Model, Overlay, Tab};
use crate::admin::review::{Document, Tone};

type Keys = &'static [(&'static str, &'static str)];

const ALL: &[(&str, Keys)] = &[
    (
        "Requests",
        &[
            ("a", "approve"),
            ("s", "approve a command, to run in the sandbox"),
            ("g", "approve, and grant the like for an hour"),
            ("r", "reject, with an optional reason for the agent"),
            ("Space", "mark; a, s, g and r then act on all that are marked"),
        ],
    ),
    (
        "Runs, History, Changes, Grants",
        &[
            ("Esc Esc", "stop the selected command (twice in two seconds)"),
            ("/", "filter the history"),
            ("u", "undo the selected change"),
            ("r", "revoke the selected grant"),
        ],
    ),
    (
        "Moving",
        &[
            ("1-5 Tab", "switch tabs"),
            ("Up Down", "select; also k and j"),
            ("PgUp PgDn", "scroll; also Home, End and the wheel"),
            ("Left Right", "scroll sideways instead of wrapping; also h and l"),
            ("n N", "next and previous hunk"),
            ("Enter", "give the detail the whole screen, or go back"),
        ],
    ),
    (
        "Other",
        &[
            ("v", "select lines; also Shift with a key, or dragging"),
            ("y", "copy the selection or the item to the clipboard"),
            ("Ctrl-L", "redraw"),
            ("q", "quit; requests stay pending"),
        ],
    ),
];

pub(super) fn keys() -> Document {
    let mut document = Document::default();
    for (heading, keys) in ALL {
        document.push(Tone::Heading, heading);
        keys.iter().for_each(|(key, meaning)| document.field(key, meaning));
    }
    document
}

/// The keys that matter most just now, the most useful first.
pub(super) fn hints(model: &Model) -> Keys {
    let selected = model.list().selected();
    let is_active = selected.is_some_and(|item| item.is_active);
    match (&model.overlay, model.tab) {
        (Some(Overlay::Dialog { action: Some(_), .. }), _) => &[("y", "yes"), ("Esc", "cancel")],
        (Some(Overlay::Dialog { .. }), _) => &[("Esc", "close"), ("↑↓", "scroll")],
        (Some(Overlay::Reason { .. }), _) => &[("Enter", "reject"), ("Esc", "cancel")],
        (Some(Overlay::Filter), _) => &[("Enter", "keep"), ("Esc", "clear")],
        _ if model.detail.anchor.is_some() || model.list().anchor.is_some() => {
            &[("↑↓", "extend"), ("y", "copy"), ("Esc", "cancel")]
        }
        (_, Tab::History) if model.is_zoomed => {
            &[("Enter", "back"), ("v", "select"), ("y", "copy")]
        }
        (_, Tab::History) => &[
            ("/", "filter"),
            ("Home", "oldest"),
            ("End", "newest"),
            ("v", "select"),
            ("y", "copy"),
            ("Enter", "zoom"),
        ],
        _ if selected.is_none() => &[("Tab", "next tab")],
        (_, Tab::Requests) if !model.marked.is_empty() => &[
            ("a", "approve marked"),
            ("r", "reject marked"),
            ("Space", "mark"),
            ("Esc", "unmark all"),
            ("s", "sandbox"),
            ("g", "grant 1h"),
        ],
        (_, Tab::Requests) if is_active => &[
            ("a", "approve"),
            ("r", "reject"),
            ("s", "sandbox"),
            ("g", "grant 1h"),
            ("Space", "mark"),
            ("PgDn", "scroll"),
            ("Enter", "zoom"),
        ],
        (_, Tab::Requests) => &[("r", "reject"), ("PgDn", "scroll"), ("Enter", "zoom")],
        (_, Tab::Runs) if is_active => &[
            ("Esc Esc", "stop"),
            ("PgUp", "scroll"),
            ("End", "follow"),
            ("y", "copy"),
            ("Enter", "zoom"),
        ],
        (_, Tab::Changes) if is_active => &[("u", "undo"), ("PgDn", "scroll"), ("Enter", "zoom")],
        (_, Tab::Runs | Tab::Changes) => &[("PgUp", "scroll"), ("y", "copy"), ("Enter", "zoom")],
        (_, Tab::Grants) => &[("r", "revoke")],
    }
}

pub(super) fn when_empty(model: &Model) -> [&'static str; 2] {
    match model.tab {
        Tab::Requests => {
            ["No requests", "While this console is open, the agent's calls wait here for you."]
        }
        Tab::Runs => ["No commands", "Commands show here with their live output."],
        Tab::History if model.is_searching => ["Searching…", ""],
        Tab::History if model.filter.is_empty() => {
            ["No events", "Every tool call and decision shows here."]
        }
        Tab::History => ["No event matches", "Esc clears the filter."],
        Tab::Changes => ["No changes", "File changes show here, and can be undone."],
        Tab::Grants => ["No grants", "Press g on a request to allow the like for an hour."],
    }
}
