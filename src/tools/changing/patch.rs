//! `filesystem_apply_patch`: a diff over any number of files.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::audit::Audited;
use crate::base::Result;
use crate::change::Change;
use crate::tools::arguments::given;
use crate::tools::{Handle, Tool, WaitsFor};
use crate::workspace::View;

pub(super) const TOOL: Tool = Tool {
    name: "filesystem_apply_patch",
    title: "Apply a patch",
    description: "Apply a unified diff, a git diff or a *** Begin Patch envelope, all or nothing. It \
                  may change, create, delete and rename many files. Context must match exactly; \
                  line numbers and counts are only hints.",
    classic: true,
    waits_for: WaitsFor::ChangesAndSecrets,
    audited: &[Audited::Subject("path"), Audited::Text("expected_hash")],
    handler: &Handle(apply_patch),
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    /// The patch and nothing else.
    patch: String,
    /// The only file that it may change. Needed if the patch names none.
    path: Option<String>,
    /// For one file, from a read; refuses if it has changed.
    expected_hash: Option<String>,
}

fn apply_patch(view: &View, arguments: Arguments) -> Result<Change> {
    let Arguments { patch, path, expected_hash } = arguments;
    Change::patch(view, &patch, given(path.as_deref()), given(expected_hash.as_deref()))
}
