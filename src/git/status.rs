//! `git_status`: one page of what `git status --porcelain` lists, and where HEAD stands.

use std::collections::VecDeque;

use serde_json::{Value, json};

use super::Scope;
use super::index::Index;
use super::names::Placement;
use super::output::{Recorder, Records};
use super::repository::{Repository, Upstream};
use super::submodules::{self, Counting, Gitlink};
use super::task::Task;
use crate::base::{Answer, Result};
use crate::workspace::page::{Items, Json, Window, as_json, with_paging};

pub(super) const ARGS: [&str; 4] = ["status", "--porcelain=v1", "-z", "--ignore-submodules=dirty"];

/// The file in the git directory that shows each kind of operation to be under way.
const OPERATIONS: [(&str, &str); 7] = [
    ("rebase-merge", "rebase"),
    ("rebase-apply/applying", "am"),
    ("rebase-apply", "rebase"),
    ("MERGE_HEAD", "merge"),
    ("CHERRY_PICK_HEAD", "cherry-pick"),
    ("REVERT_HEAD", "revert"),
    ("BISECT_LOG", "bisect"),
];

pub(super) fn answer(scope: Scope, skip: usize) -> Result<Task<Answer>> {
    Index::of(&scope.repository)?.then(move |index| {
        let (pathspec, counting) = (scope.place.pathspec.as_deref(), Counting::UntrackedToo);
        let dirty =
            submodules::dirty(&scope.session, &scope.repository, &index, pathspec, counting)?;
        dirty.then(move |dirty| {
            let bytes = scope.budget().saturating_sub(heading(&scope.repository).len());
            let entries = Records::new(Entries {
                placement: scope.place.placement.clone(),
                dirty: dirty.into(),
                renamed: None,
                count: 0,
                page: Items::new(Window { skip, most: usize::MAX, bytes: bytes.max(1) }),
            });
            let status = index.refresh(&scope.repository, scope.git_on_path(ARGS), entries)?;
            status.map(move |entries| Ok(describe(&scope, entries.recorder)))
        })
    })
}

fn describe(scope: &Scope, mut entries: Entries) -> Answer {
    entries.add_dirty_submodules(None);
    let Entries { count, page, .. } = entries;
    let Repository { branch, head, upstream, git_dir, .. } = &*scope.repository;
    let mut answer = scope.answer().with("branch", branch.clone()).with("head", head.clone());
    if let Some(upstream) = upstream {
        answer = answer.with("upstream", upstream.name.as_str());
        if let Some((ahead, behind)) = upstream.distance {
            answer = answer.with("ahead", ahead).with("behind", behind);
        }
    }
    if let Some((_, operation)) = OPERATIONS.iter().find(|(file, _)| git_dir.join(file).exists()) {
        answer = answer.with("operation", *operation);
    }
    let next_skip = page.next_skip();
    let (listed, lines): (Vec<_>, String) = page.kept.into_iter().unzip();
    answer = answer.with("clean", count == 0).with("count", count).with_list("entries", &listed);
    answer = with_paging(answer.with("raw", heading(&scope.repository) + &lines), next_skip);
    if count == 0 {
        scope.explain_nothing(answer)
    } else {
        name_skipped_filters(&scope.repository, answer)
    }
}

/// The line that `git status --porcelain --branch` opens with.
fn heading(Repository { branch, head, upstream, .. }: &Repository) -> String {
    let unborn = if head.is_none() { "No commits yet on " } else { "" };
    let tracking = upstream.as_ref().map(|Upstream { name, distance, .. }| match distance {
        None => format!("...{name} [gone]"),
        Some((0, 0)) => format!("...{name}"),
        Some((ahead, 0)) => format!("...{name} [ahead {ahead}]"),
        Some((0, behind)) => format!("...{name} [behind {behind}]"),
        Some((ahead, behind)) => format!("...{name} [ahead {ahead}, behind {behind}]"),
    });
    let branch = branch.as_deref().unwrap_or("HEAD (no branch)");
    format!("## {unborn}{branch}{}\n", tracking.unwrap_or_default())
}

/// Warns that files may only seem to have changed.
pub(super) fn name_skipped_filters(repository: &Repository, answer: Answer) -> Answer {
    if repository.skipped_filters.is_empty() {
        return answer;
    }
    let names = repository.skipped_filters.join(", ");
    answer.with(
        "message",
        format!(
            "Filters that only this repository defines were not run ({names:.200}), so files that \
             use them may look changed when they are not."
        ),
    )
}

struct Entries {
    placement: Placement,
    dirty: VecDeque<Gitlink>,
    /// The code and new name of a rename, whose old name is the next record.
    renamed: Option<([u8; 2], Vec<u8>)>,
    count: usize,
    /// Each entry, and its line of `raw`.
    page: Items<(Json, String)>,
}

impl Recorder for Entries {
    const END: u8 = 0;

    fn record(&mut self, record: &[u8]) -> bool {
        if let Some((code, path)) = self.renamed.take() {
            self.add(code, &path, Some(record));
        } else if let &[staged, mut unstaged, b' ', ref path @ ..] = record {
            self.add_dirty_submodules(Some(path).filter(|_| staged != b'?'));
            if self.dirty.pop_front_if(|link| link.path == path).is_some() {
                unstaged = b'M';
            }
            match [staged, unstaged] {
                code @ ([b'R' | b'C', _] | [_, b'R' | b'C']) => {
                    self.renamed = Some((code, path.into()))
                }
                code => self.add(code, path, None),
            }
        }
        true
    }
}

impl Entries {
    /// Adds the dirty submodules that sort before `next`.
    fn add_dirty_submodules(&mut self, next: Option<&[u8]>) {
        while let Some(link) = self.dirty.pop_front_if(|link| link.sorts_before(next)) {
            self.add(*b" M", &link.path, None);
        }
    }

    fn add(&mut self, code: [u8; 2], path: &[u8], from: Option<&[u8]>) {
        self.count += 1;
        let _ = self.page.offer(|| {
            let (code, path) = (String::from_utf8_lossy(&code), self.placement.shown(path));
            let mut entry = json!({"code": code, "path": path});
            let mut names = one_word(&path);
            if let Some(from) = from.map(|from| self.placement.shown(from)) {
                names = format!("{} -> {names}", one_word(&from));
                entry["from"] = from.into();
            }
            let ((entry, bytes), line) = (as_json(entry), format!("{code} {names}\n"));
            let bytes = bytes + line.len();
            ((entry, line), bytes)
        });
    }
}

/// A name in quotes if it could otherwise be misread, as porcelain output has it.
fn one_word(name: &str) -> String {
    match name.contains(|c: char| c.is_control() || matches!(c, ' ' | '"' | '\\')) {
        true => Value::from(name).to_string(),
        false => name.to_owned(),
    }
}
