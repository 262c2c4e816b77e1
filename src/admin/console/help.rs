//! What the console says about itself: the keys that apply, and what an empty tab will hold.

use super::keys::{BINDINGS, KeyBinding};
use super::model::{Model, Popup, Tab};

/// The keys that apply just now, each with its meaning, the most useful first.
pub(super) fn hints(model: &Model) -> Vec<(String, &'static str)> {
    let fixed = |hints: &[(&str, &'static str)]| {
        hints.iter().map(|&(key, meaning)| (key.to_owned(), meaning)).collect::<Vec<_>>()
    };
    match &model.popup {
        Some(Popup::Dialog(dialog)) => {
            let choices = dialog.choices.iter().map(|choice| (choice.key.to_string(), choice.hint));
            let leave = if dialog.choices.is_empty() { "close" } else { "cancel" };
            let scroll: &[_] = if dialog.body.overflows() { &[("↑↓", "scroll")] } else { &[] };
            [choices.collect(), fixed(&[("Esc", leave)]), fixed(scroll)].concat()
        }
        Some(Popup::Reason { .. }) => fixed(&[("Enter", "reject"), ("Esc", "cancel")]),
        Some(Popup::Filter) => fixed(&[("Enter", "keep"), ("Esc", "clear")]),
        None if model.is_selecting() => {
            fixed(&[("↑↓", "extend"), ("y", "copy"), ("Esc", "cancel")])
        }
        None => {
            let applies = |key: &&KeyBinding| key.works_in(model.tab) && (key.is_offered)(model);
            BINDINGS.iter().filter(applies).map(|key| (key.words[0].into(), key.words[1])).collect()
        }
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
        Tab::Changes => {
            ["No changes", "What tools and commands change shows here, and can be undone."]
        }
        Tab::Grants => ["No grants", "Press g on a request to allow similar ones."],
    }
}
