//! `git_log`: one page of the commits that touch a path.

use serde::Serialize;

use super::process::require_success;
use super::revision;
use super::scope::QueryScope;
use super::sink::Records;
use crate::action::git::{LogQuery, Span};
use crate::base::{Answer, Code, Result};
use crate::workspace::page::{Items, Window, as_json};

/// A name or subject that is longer is cut.
const FIELD_BYTES: usize = 500;

#[derive(Default, Serialize)]
struct LogResult {
    truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_skip: Option<usize>,
    commits: Vec<LoggedCommit>,
}

#[derive(Serialize)]
struct LoggedCommit {
    id: String,
    author: String,
    date: String,
    subject: String,
}

pub(super) fn answer(scope: &QueryScope, log: LogQuery) -> Result<Answer> {
    let LogQuery { span, grep, max_results, skip } = log;
    let span = span.filter(|span| !matches!(span, Span::One(one) if one.as_str() == "HEAD"));
    if span.is_none() && scope.repository.location.head.is_none() {
        return Ok(scope.answer(LogResult::default(), None));
    }
    let options =
        ["log", "-z", "--format=%H%n%aI%n%aN%n%s", "--no-show-signature", "--extended-regexp"];
    let list = (scope.repository.git(options))
        .args([format!("--skip={skip}"), format!("--max-count={}", max_results + 1)])
        .args(grep.map(|pattern| format!("--grep={pattern}")))
        .args(revision::span(scope, span.as_ref())?)
        .arg("--")
        .args(&scope.place.pathspec);
    let mut page = Items::new(Window { skip: 0, most: max_results, bytes: scope.budget() });
    let add = |record: &[u8]| {
        let commit = LoggedCommit::parse(record);
        let (_, bytes) = as_json(&commit);
        page.offer(|| (commit, bytes)).is_continue()
    };
    let failure_output = list.attempt(&mut Records::new(0, add), scope.cancel)?;
    let said = failure_output.as_deref().unwrap_or_default().trim_end();
    if let Some(cause) = said.strip_prefix("fatal: command line, ") {
        return Err(Code::InvalidArguments.error(format!("`grep` is no valid regex: {cause}.")));
    }
    require_success(failure_output)?;
    let message =
        if skip == 0 && page.kept.is_empty() { scope.missing_path_message() } else { None };
    let next_skip = page.next_skip().map(|listed| skip as usize + listed);
    Ok(scope.answer(
        LogResult { truncated: next_skip.is_some(), next_skip, commits: page.kept },
        message,
    ))
}

impl LoggedCommit {
    fn parse(record: &[u8]) -> Self {
        let text = String::from_utf8_lossy(record);
        let mut fields =
            text.splitn(4, '\n').map(|field| match field.floor_char_boundary(FIELD_BYTES) {
                end if end < field.len() => format!("{}…", &field[..end]),
                _ => field.to_owned(),
            });
        let [id, date, author, subject] =
            std::array::from_fn(|_| fields.next().unwrap_or_default());
        Self { id, author, date, subject }
    }
}
