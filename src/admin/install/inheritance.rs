//! What becomes of the configuration and the state root of an entry that is being replaced. A
//! person's rules must not stop applying because `setup` ran again.

use std::path::Path;

use super::entry::{ServerEntry, is_gone, is_same};
use crate::base::escape;
use crate::state::default_state_parent;

#[derive(Default)]
pub(super) struct Inheritance {
    /// The configuration that goes on applying, as the old entry spells it.
    pub config: Option<String>,
    /// What the person must be told, escaped for the terminal.
    pub notes: Vec<String>,
}

impl Inheritance {
    /// `new_state` is the state root of the new entry, if it is pinned to one.
    pub(super) fn of(old: &ServerEntry, new_state: Option<&Path>, is_config_given: bool) -> Self {
        let mut inheritance = Self::default();
        let left_state = old.value_of("--state").filter(|state| {
            !is_default_state(state) && !new_state.is_some_and(|new| is_same(state, new))
        });
        if let Some(state) = left_state {
            inheritance.note(format!(
                "It stops using the state root {state}. To reach the requests, logs and undo data \
                 there, pass that as --state."
            ));
        }
        let in_left_state = left_state
            .map(|state| Path::new(state).join("config.yaml"))
            .filter(|file| file.is_file())
            .and_then(|file| file.into_os_string().into_string().ok());
        match old.value_of("--config").map(str::to_owned).or(in_left_state) {
            Some(file) if !is_config_given && is_gone(&file) => {
                inheritance.note(format!("Its configuration, {file}, is gone."));
            }
            Some(file) if !is_config_given => {
                inheritance.note(format!(
                    "It keeps its configuration, {file}, so no preset applies to it. To use \
                     another, pass --config."
                ));
                inheritance.config = Some(file);
            }
            _ => {}
        }
        inheritance
    }

    fn note(&mut self, note: String) {
        self.notes.push(escape::line(&note).into_owned());
    }
}

fn is_default_state(state: &str) -> bool {
    let folder = Path::new(state).parent().and_then(Path::to_str);
    folder.zip(default_state_parent().ok()).is_some_and(|(folder, ours)| is_same(folder, &ours))
}
