//! `git_diff`: what `git diff` prints, and on request the untracked files as new ones.

use std::rc::Rc;

use super::index::Index;
use super::output::Whole;
use super::patch::{self, Patch};
use super::program::Call;
use super::submodules::{self, Counting};
use super::task::{Ran, Task};
use super::{Scope, revision, status};
use crate::action::git::{Diff, Span};
use crate::base::{Answer, Result};

/// The tree with nothing in it, which git knows without its being stored.
const EMPTY_TREE_SHA1: &str = "4b825dc642cb6eb9a060e54bf8d69288fbee4904";
const EMPTY_TREE_SHA256: &str = "6ef19b41225c5369f1c104d45d8d85efa9b057b53b14b4b9b939dd74decc5321";

pub(super) fn answer(scope: Scope, diff: Diff) -> Result<Task<Answer>> {
    let mut answer = scope.answer().with("staged", diff.staged);
    revision::span(&scope, diff.span.clone())?.then(move |ids| {
        let call = command(&scope, &diff).args(diff.staged.then_some("--cached")).args(ids);
        let call = call.arg("--").args(&scope.place.pathspec);
        let patch = if matches!(diff.span, Some(Span::Range { .. })) {
            call.run(Patch::new(scope.clone(), diff.start, diff.stat, Vec::new()))?
        } else {
            if !diff.staged {
                answer = status::name_skipped_filters(&scope.repository, answer);
            }
            let scope = scope.clone();
            Index::of(&scope.repository)?.then(|index| with_index(scope, diff, index, call))?
        };
        patch.map(move |patch| {
            let answer = patch.add_to(answer);
            Ok(if answer.fields["files"] == 0 { scope.explain_nothing(answer) } else { answer })
        })
    })
}

fn command(scope: &Scope, diff: &Diff) -> Call {
    let context = diff.context.map(|lines| format!("--unified={lines}"));
    scope.repository.git(["diff"]).args(patch::OPTIONS).args(context)
}

fn with_index(scope: Scope, diff: Diff, index: Rc<Index>, call: Call) -> Result<Task<Patch>> {
    let dirty = if diff.staged {
        Task::Done(Vec::new())
    } else {
        let pathspec = scope.place.pathspec.as_deref();
        submodules::dirty(&scope.session, &scope.repository, &index, pathspec, Counting::Tracked)?
    };
    dirty.then(move |dirty| {
        let tracked = index.read(call, Patch::new(scope.clone(), diff.start, diff.stat, dirty))?;
        let tracked = tracked.map(Ran::succeeded)?;
        if !diff.untracked {
            return Ok(tracked);
        }
        tracked.then(move |patch| {
            let list = scope.git_on_path(["ls-files", "--others", "--exclude-standard", "-z"]);
            let names = index.read(list, Whole::default())?;
            names.then(move |names| {
                add_untracked(&scope, &diff, &names.succeeded()?.into_bytes()?, patch)
            })
        })
    })
}

/// Compares the empty tree with the working tree, through an index that lists only `names`.
/// Unlike `git add -N`, that stores no object and looks into no submodule.
fn add_untracked(
    scope: &Scope,
    diff: &Diff,
    names: &[u8],
    mut patch: Patch,
) -> Result<Task<Patch>> {
    patch.flush();
    let empty = if scope.repository.is_sha256 { EMPTY_TREE_SHA256 } else { EMPTY_TREE_SHA1 };
    // A name that ends in a slash is another repository. The id is never looked at, since an entry
    // with no times always counts as changed.
    let files = names.split_inclusive(|&byte| byte == 0).filter(|name| !name.ends_with(b"/\0"));
    let entries = files.flat_map(|name| [b"100644 ", empty.as_bytes(), b"\t", name]);
    let entries: Vec<u8> = entries.flatten().copied().collect();
    if entries.is_empty() {
        return Ok(Task::Done(patch));
    }
    let index = scope.repository.private.reserve("untracked");
    let fill = scope.repository.git(["update-index", "-z", "--index-info"]).input(entries);
    let compare = command(scope, diff).args([empty, "--"]).env("GIT_INDEX_FILE", index.path());
    let filled = fill.env("GIT_INDEX_FILE", index.path()).text()?;
    filled.then(|_| compare.run(patch))?.map(|patch| {
        drop(index);
        Ok(patch)
    })
}
