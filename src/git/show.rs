//! `git_show`: a commit with its diff, or a file as it was at a commit.

use encoding_rs::UTF_8;
use serde::Serialize;

use super::output::{RawPage, RawText};
use super::patch::{self, PatchResult};
use super::revision;
use super::scope::QueryScope;
use super::sink::Sink;
use crate::action::git::{GitRevision, PageStart};
use crate::base::{Answer, Code, Result};
use crate::workspace::text::{HEAD_BYTES, TextFormat};

#[derive(Serialize)]
struct ShownCommit<'a> {
    id: &'a str,
    #[serde(flatten)]
    patch: PatchResult,
}

#[derive(Serialize)]
struct ShownFile<'a> {
    id: &'a str,
    size: u64,
    #[serde(flatten)]
    text: RawText,
}

pub(super) fn answer(
    scope: &QueryScope,
    revision: &GitRevision,
    start: PageStart,
) -> Result<Answer> {
    let id = revision::commit(scope, revision)?;
    if scope.place.pathspec.is_none() || scope.place.path.is_root() {
        return commit(scope, &id, start);
    }
    // It prints `MODE TYPE ID SIZE<tab>PATH`.
    let entry = scope.git_on_path(["ls-tree", "--long", "-z", &id]).text(scope.cancel)?;
    match entry.split_whitespace().collect::<Vec<_>>().as_slice() {
        [_, "blob", blob, size, ..] => file(scope, &id, blob, size.parse().unwrap_or(0), start),
        [] => Err(Code::NotFound.error(format!(
            "{} does not exist at {}. git_log with this `path` lists the commits that touch it.",
            scope.place.path,
            revision.as_str()
        ))),
        _ => commit(scope, &id, start),
    }
}

fn commit(scope: &QueryScope, id: &str, start: PageStart) -> Result<Answer> {
    // A merge must name the file as each parent had it, or a renamed secret would go unnoticed.
    let options =
        ["show", "--format=medium", "--no-show-signature", "--cc", "--combined-all-paths"];
    let show = scope.git_on_path(options.into_iter().chain(patch::OPTIONS).chain([id]));
    let patch =
        patch::filtered(scope, start, false, &[], |filter| show.clone().run(filter, scope.cancel))?;
    let mut message = None;
    if matches!(start, PageStart::Line(1)) && patch.text.raw.is_empty() {
        message = Some("That commit changes nothing under this path.".into());
    }
    Ok(scope.answer(ShownCommit { id, patch }, message))
}

fn file(scope: &QueryScope, id: &str, blob: &str, size: u64, start: PageStart) -> Result<Answer> {
    scope.refuse_secret(Some(id))?;
    let page = RawPage::new(UTF_8.new_decoder(), start, scope.budget());
    let mut content = BlobPage { head: Vec::new(), page };
    scope.repository.git(["cat-file", "blob", blob]).run(&mut content, scope.cancel)?;
    if TextFormat::of(&content.head, None).is_binary(&content.head) {
        let path = &scope.place.path;
        return Err(
            Code::BinaryFile.error(format!("{path} is binary ({size} bytes) at that revision."))
        );
    }
    Ok(scope.answer(ShownFile { id, size, text: content.page.finish(scope.view) }, None))
}

/// A page of a file, and enough of its start to tell whether it is text.
struct BlobPage {
    head: Vec<u8>,
    page: RawPage,
}

impl Sink for BlobPage {
    fn push(&mut self, bytes: &[u8]) {
        self.head.extend(bytes.iter().take(HEAD_BYTES - self.head.len()));
        self.page.push(bytes);
    }

    fn is_full(&self) -> bool {
        self.page.is_full() && self.head.len() == HEAD_BYTES
    }
}
