//! `git_show`: a commit with its diff, or a file as it was at a commit.

use encoding_rs::UTF_8;

use super::output::{RawPage, Whole};
use super::patch::{self, Patch};
use super::task::{Sink, Task};
use super::{Scope, revision};
use crate::action::git::{Revision, Start};
use crate::base::{Answer, Code, Result};
use crate::workspace::text::{Form, HEAD_BYTES};

pub(super) fn answer(scope: Scope, revision: Revision, start: Start) -> Result<Task<Answer>> {
    revision::commit(&scope, &revision)?.then(move |id| {
        let answer = scope.answer().with("id", id.as_str());
        let Some(path) = scope.place.pathspec.as_ref().filter(|_| !scope.place.path.is_root()) else {
            return commit(scope, &id, start, answer);
        };
        // It prints `MODE TYPE ID SIZE<tab>PATH`.
        let entry = scope.repository.git(["ls-tree", "--long", "-z", &id, "--", path]);
        entry.run(Whole::default())?.then(move |entry| {
            match entry.into_text()?.split_whitespace().collect::<Vec<_>>().as_slice() {
                [_, "blob", blob, size, ..] => file(scope, blob, size, start, answer),
                [] => Err(Code::NotFound.error(format!(
                    "{} does not exist at {}. git_log with this `path` lists the commits that touch it.",
                    scope.place.path,
                    revision.as_str()
                ))),
                _ => commit(scope, &id, start, answer),
            }
        })
    })
}

fn commit(scope: Scope, id: &str, start: Start, answer: Answer) -> Result<Task<Answer>> {
    // A merge must name the file as each parent had it, or a renamed secret would go unnoticed.
    let options =
        ["show", "--format=medium", "--no-show-signature", "--cc", "--combined-all-paths"];
    let call = scope.git_on_path(options.into_iter().chain(patch::OPTIONS).chain([id]));
    call.run(Patch::new(scope, start, false, Vec::new()))?.map(move |patch| {
        let answer = patch.add_to(answer);
        let is_empty = matches!(start, Start::Line(1)) && answer.text("raw") == Some("");
        Ok(match is_empty {
            true => answer.with("message", "That commit changes nothing under this path."),
            false => answer,
        })
    })
}

fn file(
    scope: Scope,
    blob: &str,
    size: &str,
    start: Start,
    answer: Answer,
) -> Result<Task<Answer>> {
    scope.refuse_secret()?;
    let size: u64 = size.parse().unwrap_or_default();
    let content = Content {
        head: Vec::new(),
        page: RawPage::new(UTF_8.new_decoder(), start, scope.budget()),
    };
    scope.repository.git(["cat-file", "blob", blob]).run(content)?.map(move |content| {
        if Form::of(&content.head, None).is_binary(&content.head) {
            let path = &scope.place.path;
            return Err(Code::BinaryFile
                .error(format!("{path} is binary ({size} bytes) at that revision.")));
        }
        Ok(content.page.add_to(answer.with("size", size)))
    })
}

/// A page of a file, and enough of its start to tell whether it is text.
struct Content {
    head: Vec<u8>,
    page: RawPage,
}

impl Sink for Content {
    fn push(&mut self, bytes: &[u8]) {
        self.head.extend(bytes.iter().take(HEAD_BYTES - self.head.len()));
        self.page.push(bytes);
    }

    fn is_full(&self) -> bool {
        self.page.is_full() && self.head.len() == HEAD_BYTES
    }
}
