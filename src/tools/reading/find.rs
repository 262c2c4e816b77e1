//! `filesystem_find`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{is_zero, window};
use crate::audit::Audited;
use crate::base::{Answer, Deferred, Result};
use crate::tools::{Handle, Tool, WaitsFor};
use crate::workspace::page::Paging;
use crate::workspace::{Find, View};

pub(super) const TOOL: Tool = Tool {
    name: "filesystem_find",
    title: "Find files",
    description: "Find files by glob, sorted. Includes dotfiles and honours ignore files.",
    classic: false,
    waits_for: WaitsFor::Changes,
    audited: &[Audited::Subject("glob"), Audited::Subject("path")],
    handler: &Handle(find),
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    /// Such as *.{c,h} (no slash: any depth) or src/**/*.rs. End it with / to find directories.
    glob: String,
    /// Directory to look in. Default: the root.
    path: Option<String>,
    /// Also find ignored files.
    include_ignored: Option<bool>,
    /// Default 500.
    max_results: Option<usize>,
    /// A previous next_skip.
    skip: Option<usize>,
}

/// `paths` follows, as JSON text.
#[derive(Serialize)]
struct FindResult {
    #[serde(flatten)]
    paging: Paging,
    #[serde(skip_serializing_if = "is_zero")]
    unreadable: usize,
}

fn find(view: &View, arguments: Arguments) -> Result<Deferred<Answer>> {
    let (view, path) = view.resolve_for_reading(arguments.path.as_deref().unwrap_or("."))?;
    let find = Find {
        glob: arguments.glob,
        include_ignored: arguments.include_ignored.unwrap_or(false),
        window: window(&view, &path, arguments.skip, arguments.max_results.unwrap_or(500))?,
        path,
    };
    Ok(Deferred::background(move |cancel| {
        let (page, unreadable) = view.find(&find, cancel)?;
        Ok(Answer::of(FindResult { paging: page.paging(), unreadable })
            .with_list("paths", &page.kept))
    }))
}
