//! `filesystem_write_file`: the whole content of one file.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::audit::Audited;
use crate::base::Result;
use crate::change::{Change, Write};
use crate::tools::arguments::given;
use crate::tools::{Handle, Tool, WaitsFor};
use crate::workspace::View;

pub(super) const TOOL: Tool = Tool {
    name: "filesystem_write_file",
    title: "Write a file",
    description: "Create a file or replace all of it. An existing file keeps its encoding, BOM, CRLF \
                  and mode. To change part of a file, edit or patch it instead.",
    classic: true,
    waits_for: WaitsFor::ChangesAndSecrets,
    audited: &[Audited::Subject("path"), Audited::Text("expected_hash")],
    handler: &Handle(write_file),
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    path: String,
    /// The complete new text.
    content: String,
    /// From a read; refuses if the file has changed.
    expected_hash: Option<String>,
    /// Make missing folders.
    #[serde(default)]
    create_parents: bool,
    /// Write UTF-8 exactly as sent, whatever the file had.
    #[serde(default)]
    exact: bool,
}

fn write_file(view: &View, arguments: Arguments) -> Result<Change> {
    let Arguments { path, content, expected_hash, create_parents, exact } = arguments;
    let expected_hash = given(expected_hash);
    Change::write(view, Write { path, content, expected_hash, create_parents, exact })
}
