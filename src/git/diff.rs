//! `git_diff`: what `git diff` prints, and on request the untracked files as new ones.

use serde::Serialize;

use super::incremental;
use super::index::IndexPart;
use super::patch::{self, PatchFilter, PatchResult};
use super::process::GitInvocation;
use super::revision;
use super::scope::QueryScope;
use super::sink::Whole;
use super::submodules::{self, Counting};
use crate::action::git::{Diff, Span};
use crate::base::{Answer, Result};
use crate::workspace::is_temporary;

/// The tree with nothing in it, which git knows without its being stored.
const EMPTY_TREE_SHA1: &str = "4b825dc642cb6eb9a060e54bf8d69288fbee4904";
const EMPTY_TREE_SHA256: &str = "6ef19b41225c5369f1c104d45d8d85efa9b057b53b14b4b9b939dd74decc5321";

#[derive(Serialize)]
struct DiffResult {
    staged: bool,
    #[serde(flatten)]
    patch: PatchResult,
}

pub(super) fn answer(scope: &QueryScope, diff: &Diff) -> Result<Answer> {
    let ids = revision::span(scope, diff.span.as_ref())?;
    let cached = if diff.staged { Some("--cached") } else { None };
    let compare = command(scope, diff).args(cached).args(&ids);
    let is_range = matches!(diff.span, Some(Span::Range { .. }));
    let patch = if is_range {
        patch::filtered(scope, diff.start, diff.stat, &[], |filter| {
            compare.clone().arg("--").args(&scope.place.pathspec).run(filter, scope.cancel)
        })?
    } else {
        let is_within_status = ids.is_none() || ids == scope.repository.location.head;
        with_index(scope, diff, compare, is_within_status)?
    };
    let mut message = if patch.files == 0 { scope.missing_path_message() } else { None };
    if !is_range && !diff.staged {
        message = message.or_else(|| scope.skipped_filters_message());
    }
    Ok(scope.answer(DiffResult { staged: diff.staged, patch }, message))
}

fn command(scope: &QueryScope, diff: &Diff) -> GitInvocation {
    let context = diff.context.map(|lines| format!("--unified={lines}"));
    scope.repository.git(["diff"]).args(patch::OPTIONS).args(context)
}

/// `is_within_status` says that only paths which the status lists can differ.
fn with_index(
    scope: &QueryScope,
    diff: &Diff,
    compare: GitInvocation,
    is_within_status: bool,
) -> Result<PatchResult> {
    let index = scope.repository.index(scope.cancel)?;
    let dirty =
        if diff.staged { Vec::new() } else { submodules::dirty(scope, &index, Counting::Tracked)? };
    let paths =
        if is_within_status { incremental::paths_that_may_differ(scope, &index)? } else { None };
    let part = index.part(paths, scope.place.pathspec.as_deref())?;
    patch::filtered(scope, diff.start, diff.stat, &dirty, |filter| {
        part.attach(compare.clone()).map_or(Ok(()), |git| git.run(filter, scope.cancel))?;
        if diff.untracked {
            filter.flush();
            add_untracked(scope, diff, &part, filter)?;
        }
        Ok(())
    })
}

/// Compares the empty tree with the working tree, through an index that lists only untracked files.
/// Unlike `git add -N`, that stores no object and looks into no submodule.
fn add_untracked(
    scope: &QueryScope,
    diff: &Diff,
    part: &IndexPart,
    filter: &mut PatchFilter,
) -> Result<()> {
    let list = scope.repository.git(["ls-files", "--others", "--exclude-standard", "-z"]);
    let mut names = Whole::default();
    part.attach(list).map_or(Ok(()), |list| list.run(&mut names, scope.cancel))?;
    let names = names.into_bytes()?;
    let empty =
        if scope.repository.location.is_sha256 { EMPTY_TREE_SHA256 } else { EMPTY_TREE_SHA1 };
    // A name that ends in a slash is another repository. The id is never looked at, since an entry
    // with no times always counts as changed.
    let files = names.split_inclusive(|&byte| byte == 0).filter(|name| !name.ends_with(b"/\0"));
    let files = files.filter(|name| !is_temporary(name));
    let entries = files.flat_map(|name| [b"100644 ", empty.as_bytes(), b"\t", name]);
    let entries: Vec<u8> = entries.flatten().copied().collect();
    if entries.is_empty() {
        return Ok(());
    }
    let untracked = scope.repository.private.folder.reserve("untracked");
    let fill = scope.repository.git(["update-index", "-z", "--index-info"]).input(entries);
    fill.env("GIT_INDEX_FILE", untracked.path()).text(scope.cancel)?;
    let compare = command(scope, diff).args([empty, "--"]);
    compare.env("GIT_INDEX_FILE", untracked.path()).run(filter, scope.cancel)
}
