//! `filesystem_search`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{is_zero, window};
use crate::audit::Audited;
use crate::base::{Answer, Code, Deferred, Result, json_prefix};
use crate::secrets;
use crate::tools::arguments::given;
use crate::tools::{Handle, Tool, WaitsFor};
use crate::workspace::page::Paging;
use crate::workspace::{PassedOver, Search, SearchOutput, SearchResults, View, text};

const MAX_CONTEXT: usize = 1000;
/// How much of a path a message quotes.
const MAX_NAMED_BYTES: usize = 120;
const NO_FILE: &str = "There was no file to search. Check `path` and `glob` (which is one glob, such \
                       as *.{c,h}), or set `include_ignored`.";

pub(super) const TOOL: Tool = Tool {
    name: "filesystem_search",
    title: "Search file contents",
    description: "Search file contents like ripgrep; gives path:line:text in path order. Includes dotfiles and \
                  honours ignore files. Secret files are never searched; `withheld` counts them.",
    classic: false,
    waits_for: WaitsFor::ChangesAndSecrets,
    audited: &[
        Audited::Pattern("pattern"),
        Audited::Subject("glob"),
        Audited::Subject("path"),
        Audited::Text("output"),
        Audited::Text("encoding"),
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
    /// Directory or file. Default: the root.
    path: Option<String>,
    /// Only files that match, such as *.{c,h}; a leading ! excludes.
    glob: Option<String>,
    /// Lines to show around each match.
    context: Option<usize>,
    /// lines (default), files (paths only) or count (path:count, and the total).
    output: Option<SearchOutput>,
    /// Also search ignored files.
    include_ignored: Option<bool>,
    /// For files with no BOM. Default utf-8.
    encoding: Option<String>,
    /// Default 100.
    max_results: Option<usize>,
    /// A previous next_skip.
    skip: Option<usize>,
}

#[derive(Serialize)]
struct SearchResult {
    matches: String,
    count: usize,
    #[serde(flatten)]
    paging: Paging,
    withheld: usize,
    #[serde(skip_serializing_if = "is_zero")]
    unreadable: usize,
    #[serde(skip_serializing_if = "String::is_empty")]
    message: String,
}

fn search(view: &View, arguments: Arguments) -> Result<Deferred<Answer>> {
    let secrets = secrets::known_values_without_scan(view);
    let (view, path) = view.resolve_for_reading(arguments.path.as_deref().unwrap_or("."))?;
    let search = Search {
        pattern: arguments.pattern,
        literal: arguments.literal.unwrap_or(false),
        ignore_case: arguments.ignore_case.unwrap_or(false),
        glob: given(arguments.glob),
        context: arguments.context.unwrap_or(0),
        output: arguments.output.unwrap_or_default(),
        include_ignored: arguments.include_ignored.unwrap_or(false),
        encoding: text::encoding(given(arguments.encoding.as_deref()))?,
        window: window(&view, &path, arguments.skip, arguments.max_results.unwrap_or(100))?,
        path,
        secrets,
    };
    if search.context > MAX_CONTEXT {
        let message =
            format!("`context` is at most {MAX_CONTEXT}. Read the file to see more of it.");
        return Err(Code::LimitExceeded.error(message));
    }
    Ok(Deferred::background(move |cancel| {
        let results = view.search(&search, cancel)?;
        let unsaid: &[_] = if results.withheld == 0 { &["withheld"] } else { &[] };
        Ok(Answer::of(SearchResult {
            matches: results.page.kept.concat(),
            count: results.count,
            paging: results.page.paging(),
            withheld: results.withheld,
            unreadable: results.unreadable,
            message: what_was_passed_over(&results, search.window.skip == 0),
        })
        .structured_only(unsaid))
    }))
}

/// Without this, finding nothing would pass for proof that the pattern occurs nowhere.
fn what_was_passed_over(results: &SearchResults, is_first_page: bool) -> String {
    let named = |passed: &PassedOver| {
        let first = passed.first.as_deref()?;
        let start = json_prefix(first, MAX_NAMED_BYTES);
        let first = if start == first { first.to_owned() } else { format!("{start}…") };
        Some(if passed.count == 1 {
            first
        } else {
            format!("{first} and {} more", passed.count - 1)
        })
    };
    let mut sentences = Vec::new();
    if results.had_no_file {
        sentences.push(NO_FILE.to_owned());
    }
    if results.count == 0 && is_first_page {
        sentences.extend(named(&results.links).map(|links| {
            format!("Symbolic links were not followed: {links}. Give one as `path` to search it.")
        }));
        sentences.extend(named(&results.other_encodings).map(|files| {
            format!("Not UTF-8: {files}. Pass `encoding`, such as windows-1252 or utf-16le.")
        }));
    }
    sentences.extend(named(&results.long_lines).map(|files| {
        format!("In a line of over 4 MiB, a match of over 64 KiB can be missed: {files}.")
    }));
    sentences.join(" ")
}
