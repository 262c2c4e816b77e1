//! What a result says of the paths that the sandbox set aside.

use serde::{Deserialize, Serialize};

use crate::apply::SetAside;
use crate::base::abridge;

/// How many of the paths that were set aside a result names.
const MOVES_SHOWN: usize = 20;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct SetAsideFields {
    set_aside: Vec<MovedPath>,
    pub change_id: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct MovedPath {
    from: String,
    to: String,
}

impl SetAsideFields {
    pub(super) fn of(SetAside { change_id, moved }: SetAside) -> Self {
        let shown = moved.into_iter().take(MOVES_SHOWN);
        let set_aside =
            shown.map(|(from, to)| MovedPath { from: abridge(&from), to: abridge(&to) });
        Self { set_aside: set_aside.collect(), change_id }
    }

    pub(super) fn sentence(SetAside { change_id, moved }: &SetAside) -> String {
        let names: Vec<String> =
            moved.iter().take(MOVES_SHOWN).map(|(from, _)| abridge(from)).collect();
        format!(
            "A sandboxed command may not make control files or a .git, so what appeared during the run was \
             set aside ({} in all): {}. A person can put it back with `mcp-toolhub-admin undo {change_id}`.",
            moved.len(),
            names.join(", "),
        )
    }
}
