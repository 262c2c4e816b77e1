//! `filesystem_edit`: replacements and file operations, as one change.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::audit::Audited;
use crate::base::{Code, Result, display_as_serialised};
use crate::change::{Change, Edit, Operation, Replacement};
use crate::tools::arguments::given;
use crate::tools::{Handle, Tool, WaitsFor};
use crate::workspace::View;

pub(super) const TOOL: Tool = Tool {
    name: "filesystem_edit",
    title: "Edit files",
    description: "Replace exact text, and create, delete or move files and folders. Put all related \
                  changes in one call: they apply in order, all or nothing, under one approval. \
                  Line endings, encoding and mode are kept.",
    classic: false,
    waits_for: WaitsFor::ChangesAndSecrets,
    audited: &[
        Audited::Subject("path"),
        Audited::Text("op"),
        Audited::Text("to"),
        Audited::Text("expected_hash"),
        Audited::Text("encoding"),
    ],
    handler: &Handle(edit),
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    /// Each sees the result of those before it. Up to 1,000 files.
    changes: Vec<EditArguments>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct EditArguments {
    /// Default replace. create and move make missing folders and never overwrite; delete takes a
    /// folder with all that it holds.
    #[serde(default)]
    op: Op,
    path: String,
    /// replace: text that occurs exactly once, with its indentation.
    old_text: Option<String>,
    /// replace: what takes its place.
    new_text: Option<String>,
    /// replace: every occurrence.
    #[serde(default)]
    all: bool,
    /// create: the file's text.
    content: Option<String>,
    /// move: the new path, including the name.
    to: Option<String>,
    /// From a read; refuses if the file has changed.
    expected_hash: Option<String>,
    /// If not UTF-8 and with no BOM, such as windows-1252.
    encoding: Option<String>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Op {
    #[default]
    Replace,
    Create,
    Delete,
    Move,
    Mkdir,
}

display_as_serialised!(Op);

fn edit(view: &View, arguments: Arguments) -> Result<Change> {
    let edits = arguments.changes.into_iter().enumerate().map(|(index, step)| {
        step.into_edit().map_err(|why| {
            Code::InvalidArguments.error(format!("Invalid argument `changes[{index}]`: {why}."))
        })
    });
    Change::edit(view, edits.collect::<Result<_>>()?)
}

impl EditArguments {
    /// An argument that the operation has no use for is refused, since it shows another intent.
    fn into_edit(mut self) -> Result<Edit, String> {
        let op = self.op;
        let need = |value: &mut Option<String>, name| {
            value.take().ok_or_else(|| {
                format!(
                    "op `{op}` needs `{name}` (the ops are replace, create, delete, move and mkdir)"
                )
            })
        };
        let operation = match op {
            Op::Replace => Operation::Replace {
                replacement: Replacement {
                    old_text: need(&mut self.old_text, "old_text")?,
                    new_text: need(&mut self.new_text, "new_text")?,
                    all: std::mem::take(&mut self.all),
                },
                encoding: given(self.encoding.take()),
            },
            Op::Create => Operation::Create {
                content: need(&mut self.content, "content")?,
                encoding: given(self.encoding.take()),
            },
            Op::Delete => Operation::Delete,
            Op::Move => Operation::Move { to: need(&mut self.to, "to")? },
            Op::Mkdir => Operation::Mkdir,
        };
        let is_given = |value: &Option<String>| given(value.as_ref()).is_some();
        let unused = [
            ("old_text", is_given(&self.old_text)),
            ("new_text", is_given(&self.new_text)),
            ("all", self.all),
            ("content", is_given(&self.content)),
            ("to", is_given(&self.to)),
            ("encoding", is_given(&self.encoding)),
        ];
        match unused.into_iter().find(|&(_, given)| given) {
            Some((name, _)) => {
                Err(format!("op `{op}` takes no `{name}`; use a change of its own for that"))
            }
            None => {
                Ok(Edit { path: self.path, operation, expected_hash: given(self.expected_hash) })
            }
        }
    }
}
