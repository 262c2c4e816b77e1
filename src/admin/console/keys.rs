//! Every key of the console. Dispatch, the footer and the help all read [`BINDINGS`].
//!
//! To add a key, add a row. If it acts on a state root, give it a `StateAction`, and carry that out
//! in `execute.rs`.

use std::time::{Duration, Instant};

use ratatui::crossterm::event::KeyCode::{
    self, BackTab, Char, Delete, Down, End, Enter, Esc, Home, Left, PageDown, PageUp, Right, Up,
};

use super::actions::{ConsoleAction, Dialog, GrantTerms, ReversalTarget, StateAction};
use super::list::{ItemId, Severity};
use super::model::{Model, Popup, TABS, Tab};
use super::pager::Motion;
use crate::admin::review::{Document, Tone};

const SECOND_ESCAPE: Duration = Duration::from_secs(2);

pub(super) struct KeyBinding {
    /// Where it works; `None` for every tab. The first row that fits a key handles it.
    pub tab: Option<Tab>,
    pub codes: &'static [KeyCode],
    /// The key's name, what the footer says of it, and what the help says.
    pub words: [&'static str; 3],
    /// Whether the footer offers it just now.
    pub is_offered: fn(&Model) -> bool,
    pub handle: fn(&mut Model, KeyPress) -> Option<ConsoleAction>,
}

#[derive(Clone, Copy)]
pub(super) struct KeyPress {
    pub code: KeyCode,
    pub at: Instant,
}

/// In the order of the footer, which drops the last when it runs out of room.
pub(super) const BINDINGS: &[KeyBinding] = &[
    KeyBinding {
        tab: Some(Tab::Requests),
        codes: &[Char('a')],
        words: ["a", "approve", "approve"],
        is_offered: is_on_active_item,
        handle: |model, press| approve(model, press, false),
    },
    KeyBinding {
        tab: Some(Tab::Requests),
        codes: &[Char('r')],
        words: ["r", "reject", "reject, with an optional reason for the agent"],
        is_offered: is_on_item,
        handle: |model, press| {
            let requests = requests_to_decide(model, press)?;
            model.popup = Some(Popup::Reason { requests, text: String::new() });
            None
        },
    },
    KeyBinding {
        tab: Some(Tab::Requests),
        codes: &[Char('s')],
        words: ["s", "sandbox", "approve a command, to run in the sandbox"],
        is_offered: |model| model.facts.can_sandbox,
        handle: |model, press| approve(model, press, true),
    },
    KeyBinding {
        tab: Some(Tab::Requests),
        codes: &[Char('g')],
        words: ["g", "grant", "approve, and allow similar requests for an hour or for good"],
        is_offered: |model| model.facts.can_grant,
        handle: |model, press| {
            let requests = requests_to_decide(model, press)?;
            Some(StateAction::OfferGrant { requests, terms: GrantTerms::default() }.into())
        },
    },
    KeyBinding {
        tab: Some(Tab::Requests),
        codes: &[Char(' ')],
        words: ["Space", "mark", "mark; a, r, s and g then act on all that are marked"],
        is_offered: |model| model.list().items.len() > 1,
        handle: |model, press| {
            let selected = model.list().selected_id()?;
            if model.accepts_decision(press.at) && !model.marked.remove(&selected) {
                model.marked.insert(selected);
            }
            None
        },
    },
    KeyBinding {
        tab: Some(Tab::Runs),
        codes: &[Esc],
        words: ["Esc Esc", "stop", "stop the selected command (twice in two seconds)"],
        is_offered: is_on_active_item,
        handle: stop_on_second_press,
    },
    KeyBinding {
        tab: Some(Tab::History),
        codes: &[Char('/')],
        words: ["/", "filter", "keep the events that hold all the typed words"],
        is_offered: |model| !model.is_zoomed,
        handle: |model, _| {
            (model.popup, model.is_zoomed) = (Some(Popup::Filter), false);
            None
        },
    },
    KeyBinding {
        tab: Some(Tab::Changes),
        codes: &[Char('u')],
        words: ["u", "undo", "undo the selected change, keeping later edits"],
        is_offered: |model| {
            let facts = &model.facts;
            is_on_active_item(model) && !facts.can_put_back && facts.undo_to_redo.is_none()
        },
        handle: offer_undo,
    },
    KeyBinding {
        tab: Some(Tab::Changes),
        codes: &[Char('r')],
        words: ["r", "redo", "redo a change that was undone"],
        is_offered: |model| model.facts.undo_to_redo.is_some(),
        handle: |model, _| {
            let name = model.facts.undo_to_redo.clone()?;
            let change = ItemId { name, ..model.list().selected_id()? };
            Some(StateAction::OfferReversal(ReversalTarget { change, is_rewind: false }).into())
        },
    },
    KeyBinding {
        tab: Some(Tab::Changes),
        codes: &[Char('p')],
        words: ["p", "put back", "put back what was set aside after a command"],
        is_offered: |model| model.facts.can_put_back,
        handle: |model, _| {
            let change = model.list().selected_id().filter(|_| model.facts.can_put_back)?;
            Some(StateAction::PutBack(change).into())
        },
    },
    KeyBinding {
        tab: Some(Tab::Changes),
        codes: &[Char('w')],
        words: ["w", "rewind", "undo the selected change and all later ones"],
        is_offered: is_on_active_item,
        handle: |model, _| {
            let change = model.list().selected_id()?;
            Some(StateAction::OfferReversal(ReversalTarget { change, is_rewind: true }).into())
        },
    },
    KeyBinding {
        tab: Some(Tab::Grants),
        codes: &[Char('r'), Delete],
        words: ["r", "revoke", "revoke the selected grant"],
        is_offered: is_on_item,
        handle: |model, _| Some(StateAction::Revoke(model.list().selected_id()?).into()),
    },
    KeyBinding {
        tab: None,
        codes: &[Char('1'), Char('2'), Char('3'), Char('4'), Char('5')],
        words: ["1-5", "tabs", "go to a tab"],
        is_offered: |model| !is_on_item(model),
        handle: |model, press| model.switch_tab(press.code.as_char()? as usize - '1' as usize),
    },
    KeyBinding {
        tab: None,
        codes: &[KeyCode::Tab, Char(']'), BackTab, Char('[')],
        words: ["Tab", "", "next tab; Shift-Tab for the previous; also ] and ["],
        is_offered: never,
        handle: |model, press| {
            let step = if matches!(press.code, BackTab | Char('[')) { TABS.len() - 1 } else { 1 };
            model.switch_tab(model.tab as usize + step)
        },
    },
    KeyBinding {
        tab: None,
        codes: &[Up, Down, Char('k'), Char('j')],
        words: ["Up Down", "", "select; also k and j"],
        is_offered: never,
        handle: |model, press| model.navigate(motion(press.code)?),
    },
    KeyBinding {
        tab: None,
        codes: &[PageUp, PageDown, Home, End],
        words: ["PgUp PgDn", "scroll", "scroll; also Home, End and the wheel"],
        is_offered: |model| model.is_list_focused() || model.detail.overflows(),
        handle: |model, press| model.navigate(motion(press.code)?),
    },
    KeyBinding {
        tab: None,
        codes: &[Left, Right, Char('h'), Char('l')],
        words: ["Left Right", "", "scroll sideways instead of wrapping; also h and l"],
        is_offered: never,
        handle: |model, press| {
            model.pan(if matches!(press.code, Left | Char('h')) { -1 } else { 1 });
            None
        },
    },
    KeyBinding {
        tab: None,
        codes: &[Char('n'), Char('N')],
        words: ["n N", "", "next and previous file or hunk"],
        is_offered: never,
        handle: |model, press| {
            model.detail.jump(press.code == Char('n'));
            None
        },
    },
    KeyBinding {
        tab: None,
        codes: &[Enter],
        words: ["Enter", "zoom", "give the detail the whole screen, or go back"],
        is_offered: |model| model.is_zoomed || model.detail.overflows(),
        handle: |model, _| {
            model.zoom(!model.is_zoomed);
            None
        },
    },
    KeyBinding {
        tab: None,
        codes: &[Char('v')],
        words: ["v", "select", "select lines; also Shift with a key, or dragging"],
        is_offered: |model| model.tab == Tab::History && is_on_item(model),
        handle: |model, _| {
            model.toggle_selection();
            None
        },
    },
    KeyBinding {
        tab: None,
        codes: &[Char('y')],
        words: ["y", "copy", "copy the selection or the item to the clipboard"],
        is_offered: |model| matches!(model.tab, Tab::History | Tab::Runs) && is_on_item(model),
        handle: |model, _| model.copy(),
    },
    KeyBinding {
        tab: None,
        codes: &[Esc],
        words: ["Esc", "unmark", "end a selection, the zoom, the marks or the filter"],
        is_offered: |model| model.tab == Tab::Requests && !model.marked.is_empty(),
        handle: |model, _| model.back_out(),
    },
    KeyBinding {
        tab: None,
        codes: &[Char('?')],
        words: ["?", "", "this help"],
        is_offered: never,
        handle: |model, _| {
            model.popup = Some(Popup::Dialog(Dialog::new("Keys", Severity::Info, help())));
            None
        },
    },
    KeyBinding {
        tab: None,
        codes: &[Char('q')],
        words: ["q", "", "quit; requests stay pending"],
        is_offered: never,
        handle: |_, _| Some(ConsoleAction::Quit),
    },
];

impl KeyBinding {
    pub(super) fn works_in(&self, tab: Tab) -> bool {
        self.tab.is_none_or(|own| own == tab)
    }
}

pub(super) fn motion(code: KeyCode) -> Option<Motion> {
    Some(match code {
        Up | Char('k') => Motion::Rows(-1),
        Down | Char('j') => Motion::Rows(1),
        PageUp => Motion::Pages(-1),
        PageDown => Motion::Pages(1),
        Home => Motion::Start,
        End => Motion::End,
        _ => return None,
    })
}

fn help() -> Document {
    let mut document = Document::default();
    for group in BINDINGS.chunk_by(|one, next| one.tab == next.tab) {
        let heading = group[0].tab.map_or("Everywhere".into(), |tab| format!("{tab:?}"));
        document.push(Tone::Heading, heading);
        for KeyBinding { words: [name, _, meaning], .. } in group {
            document.field(name, meaning);
        }
    }
    document.field("Ctrl-L", "redraw");
    document
}

fn never(_: &Model) -> bool {
    false
}

fn is_on_item(model: &Model) -> bool {
    model.list().selected().is_some()
}

fn is_on_active_item(model: &Model) -> bool {
    model.list().selected().is_some_and(|item| item.is_active)
}

/// The marked requests or else the selected one, if the key can have been meant for them.
fn requests_to_decide(model: &mut Model, press: KeyPress) -> Option<Vec<ItemId>> {
    let selected = model.list().selected_id()?;
    if !model.accepts_decision(press.at) {
        return None;
    }
    if model.marked.is_empty() {
        return Some(vec![selected]);
    }
    let ids = model.list().items.iter().map(|item| &item.id);
    Some(ids.filter(|id| model.marked.contains(id)).cloned().collect())
}

fn approve(model: &mut Model, press: KeyPress, sandboxed: bool) -> Option<ConsoleAction> {
    let requests = requests_to_decide(model, press)?;
    model.decided(press.at);
    Some(StateAction::Approve { requests, sandboxed }.into())
}

fn stop_on_second_press(model: &mut Model, press: KeyPress) -> Option<ConsoleAction> {
    if model.is_selecting() || !is_on_active_item(model) {
        return model.back_out();
    }
    let run = model.list().selected_id()?;
    match model.stopping.take() {
        Some((first, until)) if first == run && press.at <= until => {
            return Some(StateAction::Stop(run).into());
        }
        _ => model.stopping = Some((run, press.at + SECOND_ESCAPE)),
    }
    None
}

fn offer_undo(model: &mut Model, press: KeyPress) -> Option<ConsoleAction> {
    let change = model.list().selected_id()?;
    if !is_on_active_item(model) {
        model.notify("That change is already undone.", Severity::Warning, press.at);
        return None;
    }
    Some(StateAction::OfferReversal(ReversalTarget { change, is_rewind: false }).into())
}
