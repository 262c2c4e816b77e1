//! `filesystem_search`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{window, with_unreadable};
use crate::audit::Audited;
use crate::base::{Answer, Code, Deferred, Result};
use crate::tools::arguments::given;
use crate::tools::{Handle, Tool};
use crate::workspace::page::with_paging;
use crate::workspace::{Output, Search, View};

const MAX_CONTEXT: usize = 1000;
/// Without it, a mistaken glob would pass for proof that the pattern occurs nowhere.
const NO_FILE: &str = "There was no file to search. Check `path` and `glob` (which is one glob, such \
                       as *.{c,h}), or set `include_ignored`.";

pub(super) const TOOL: Tool = Tool {
    name: "filesystem_search",
    title: "Search file contents",
    description: "Search file contents like ripgrep; gives path:line:text in path order. Includes dotfiles and \
                  honours ignore files. Secret files are never searched; `withheld` counts them.",
    classic: false,
    audited: &[
        Audited::Pattern("pattern"),
        Audited::Subject("glob"),
        Audited::Subject("path"),
        Audited::Text("output"),
    ],
    handler: &Handle(search),
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    /// A Rust regex, matched within a line.
    pattern: String,
    /// Take the pattern as plain text.
    literal: Option<bool>,
    ignore_case: Option<bool>,
    /// Directory or file. Default: the workspace root.
    path: Option<String>,
    /// Only files that match, such as *.{c,h}; a leading ! excludes.
    glob: Option<String>,
    /// Lines to show around each match.
    context: Option<usize>,
    /// lines (default), files (paths only) or count (path:count, and the total).
    output: Option<Output>,
    /// Also search what ignore files leave out.
    include_ignored: Option<bool>,
    /// Default 100.
    max_results: Option<usize>,
    /// Results to pass over: the last page's next_skip.
    skip: Option<usize>,
}

fn search(view: &View, arguments: Arguments) -> Result<Deferred<Answer>> {
    let search = Search {
        pattern: arguments.pattern,
        literal: arguments.literal.unwrap_or(false),
        ignore_case: arguments.ignore_case.unwrap_or(false),
        path: view.resolve(arguments.path.as_deref().unwrap_or("."))?,
        glob: given(arguments.glob),
        context: arguments.context.unwrap_or(0),
        output: arguments.output.unwrap_or_default(),
        include_ignored: arguments.include_ignored.unwrap_or(false),
        window: window(view, arguments.skip, arguments.max_results.unwrap_or(100))?,
    };
    if search.context > MAX_CONTEXT {
        let message =
            format!("`context` is at most {MAX_CONTEXT}. Read the file to see more of it.");
        return Err(Code::LimitExceeded.error(message));
    }
    let view = view.clone();
    Ok(Deferred::background(move |cancel| {
        let report = view.search(&search, cancel)?;
        let answer = Answer::default()
            .with("matches", report.page.kept.concat())
            .with("count", report.count);
        let answer = with_paging(answer, report.page.next_skip()).with("withheld", report.withheld);
        let answer = with_unreadable(answer, report.unreadable);
        Ok(if report.had_no_file { answer.with("message", NO_FILE) } else { answer })
    }))
}
