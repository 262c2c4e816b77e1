//! `filesystem_list_directory`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{at_least_one, window};
use crate::audit::Audited;
use crate::base::{Answer, Deferred, Result};
use crate::tools::{Handle, Tool, WaitsFor};
use crate::workspace::View;
use crate::workspace::page::Paging;

pub(super) const TOOL: Tool = Tool {
    name: "filesystem_list_directory",
    title: "List a directory",
    description: "List a directory's entries with kind and size, sorted. Ignored directories are listed but not entered.",
    classic: true,
    waits_for: WaitsFor::Changes,
    audited: &[Audited::Subject("path")],
    handler: &Handle(list),
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    /// Default: the root.
    path: Option<String>,
    /// Levels to list. Default 1.
    depth: Option<u64>,
    /// Default 1000.
    max_results: Option<usize>,
    /// A previous next_skip.
    skip: Option<usize>,
}

/// `entries` follows, as JSON text.
#[derive(Serialize)]
struct ListResult {
    path: String,
    #[serde(flatten)]
    paging: Paging,
}

fn list(view: &View, arguments: Arguments) -> Result<Deferred<Answer>> {
    let (view, path) = view.resolve_for_reading(arguments.path.as_deref().unwrap_or("."))?;
    let depth = at_least_one("depth", arguments.depth)?.unwrap_or(1);
    let window = window(&view, &path, arguments.skip, arguments.max_results.unwrap_or(1000))?;
    let (listed, path) = (view.list(&path, depth, window)?, view.shown(&path));
    Ok(listed.map(|page| {
        Answer::of(ListResult { path, paging: page.paging() }).with_list("entries", &page.kept)
    }))
}
