//! `filesystem_list_directory`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{at_least_one, window};
use crate::audit::Audited;
use crate::base::{Answer, Deferred, Result};
use crate::tools::{Handle, Tool};
use crate::workspace::View;
use crate::workspace::page::with_paging;

pub(super) const TOOL: Tool = Tool {
    name: "filesystem_list_directory",
    title: "List a directory",
    description: "List a directory's entries with kind and size, sorted. Ignored directories are listed but not entered.",
    classic: true,
    audited: &[Audited::Subject("path")],
    handler: &Handle(list),
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    /// Default: the workspace root.
    path: Option<String>,
    /// Levels to list. Default 1.
    depth: Option<u64>,
    /// Default 1000.
    max_results: Option<usize>,
    /// Entries to pass over: the last page's next_skip.
    skip: Option<usize>,
}

fn list(view: &View, arguments: Arguments) -> Result<Deferred<Answer>> {
    let path = view.resolve(arguments.path.as_deref().unwrap_or("."))?;
    let depth = at_least_one("depth", arguments.depth)?.unwrap_or(1);
    let window = window(view, arguments.skip, arguments.max_results.unwrap_or(1000))?;
    Ok(view.list(&path, depth, window)?.map(move |page| {
        with_paging(
            Answer::default().with("path", path.as_str()).with_list("entries", &page.kept),
            page.next_skip(),
        )
    }))
}
