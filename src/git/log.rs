//! `git_log`: one page of the commits that touch a path.

use serde_json::json;

use super::output::{Recorder, Records};
use super::task::Task;
use super::{Scope, revision};
use crate::action::git::{Log, Span};
use crate::base::{Answer, Code, Result};
use crate::workspace::page::{Items, Json, Window, as_json, with_paging};

/// A name or subject that is longer is cut.
const FIELD_BYTES: usize = 500;

pub(super) fn answer(scope: Scope, log: Log) -> Result<Task<Answer>> {
    let Log { span, grep, max_results, skip } = log;
    let commits = Commits(Items::new(Window { skip: 0, most: max_results, bytes: scope.budget() }));
    let span = span.filter(|span| !matches!(span, Span::One(one) if one.as_str() == "HEAD"));
    if span.is_none() && scope.repository.head.is_none() {
        return Ok(Task::Done(commits.add_to(scope.answer(), skip)));
    }
    revision::span(&scope, span)?.then(move |ids| {
        let options =
            ["log", "-z", "--format=%H%n%aI%n%aN%n%s", "--no-show-signature", "--extended-regexp"];
        let call = scope.repository.git(options);
        let call =
            call.args([format!("--skip={skip}"), format!("--max-count={}", max_results + 1)]);
        let call = call.args(grep.map(|pattern| format!("--grep={pattern}"))).args(ids);
        let listing = call.arg("--").args(&scope.place.pathspec).attempt(Records::new(commits))?;
        listing.map(move |ran| {
            let said = ran.complaint.as_deref().unwrap_or_default();
            if let Some(cause) = said.trim_end().strip_prefix("fatal: command line, ") {
                return Err(
                    Code::InvalidArguments.error(format!("`grep` is no valid regex: {cause}."))
                );
            }
            let commits = ran.succeeded()?.recorder;
            let is_empty = skip == 0 && commits.0.kept.is_empty();
            let answer = commits.add_to(scope.answer(), skip);
            Ok(if is_empty { scope.explain_nothing(answer) } else { answer })
        })
    })
}

struct Commits(Items<Json>);

impl Recorder for Commits {
    const END: u8 = 0;

    fn record(&mut self, record: &[u8]) -> bool {
        let text = String::from_utf8_lossy(record);
        let mut fields =
            text.splitn(4, '\n').map(|field| match field.floor_char_boundary(FIELD_BYTES) {
                end if end < field.len() => format!("{}…", &field[..end]),
                _ => field.to_owned(),
            });
        let [id, date, author, subject] =
            std::array::from_fn(|_| fields.next().unwrap_or_default());
        let commit = json!({"id": id, "author": author, "date": date, "subject": subject});
        self.0.offer(|| as_json(commit)).is_continue()
    }
}

impl Commits {
    fn add_to(self, answer: Answer, skip: u32) -> Answer {
        let answer = answer.with_list("commits", &self.0.kept);
        with_paging(answer, self.0.next_skip().map(|listed| skip as usize + listed))
    }
}
