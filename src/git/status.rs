//! `git_status`: one page of what `git status --porcelain` lists, and where HEAD stands.

use std::collections::VecDeque;

use serde::Serialize;
use serde_json::Value;

use super::incremental;
use super::names::Placement;
use super::operation::OperationInProgress;
use super::repository::{Repository, UpstreamBranch};
use super::scope::QueryScope;
use super::status_record::StatusRecord;
use super::submodules::{self, Counting, Gitlink};
use crate::base::{Answer, Result, json_size};
use crate::workspace::page::{Items, Window, as_json};

#[derive(Serialize)]
struct StatusResult<'a> {
    branch: Option<&'a str>,
    head: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    upstream: Option<&'a str>,
    #[serde(flatten)]
    distance: Option<Distance>,
    #[serde(skip_serializing_if = "Option::is_none")]
    operation: Option<OperationInProgress>,
    clean: bool,
    count: usize,
    raw: String,
    truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_skip: Option<usize>,
    entries: Vec<StatusEntry>,
}

#[derive(Serialize)]
struct Distance {
    ahead: u64,
    behind: u64,
}

#[derive(Serialize)]
struct StatusEntry {
    code: String,
    path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    from: Option<String>,
}

pub(super) fn answer(scope: &QueryScope, skip: usize) -> Result<Answer> {
    let repository = &*scope.repository;
    let index = repository.index(scope.cancel)?;
    let heading = heading(repository);
    let bytes = scope.budget().saturating_sub(json_size(&heading)).max(1);
    let mut status = StatusPage {
        placement: scope.place.placement.clone(),
        dirty: submodules::dirty(scope, &index, Counting::UntrackedToo)?.into(),
        count: 0,
        page: Items::new(Window { skip, most: usize::MAX, bytes }),
    };
    match incremental::status(scope, &index)? {
        Some(known) => known.records.iter().for_each(|record| status.record(record)),
        None => index.status(scope.place.pathspec.as_deref(), scope.cancel, |record| {
            status.record(&record);
            true
        })?,
    }
    status.add_dirty_submodules(None);

    let StatusPage { count, page, .. } = status;
    let next_skip = page.next_skip();
    let (entries, lines): (Vec<_>, String) = page.kept.into_iter().unzip();
    let upstream = repository.upstream.as_ref();
    let result = StatusResult {
        branch: repository.branch.as_deref(),
        head: repository.location.head.as_deref(),
        upstream: upstream.map(|upstream| upstream.name.as_str()),
        distance: upstream
            .and_then(|up| up.distance)
            .map(|(ahead, behind)| Distance { ahead, behind }),
        operation: OperationInProgress::under_way(scope)?,
        clean: count == 0,
        count,
        raw: heading + &lines,
        truncated: next_skip.is_some(),
        next_skip,
        entries,
    };
    let message =
        if count == 0 { scope.missing_path_message() } else { scope.skipped_filters_message() };
    // `raw` says the same in fewer words.
    let repeated = &["entries", "branch", "upstream", "ahead", "behind"];
    Ok(scope.answer(result, message).structured_only(repeated))
}

/// The line that `git status --porcelain --branch` opens with.
fn heading(Repository { branch, location, upstream, .. }: &Repository) -> String {
    let unborn = if location.head.is_none() { "No commits yet on " } else { "" };
    let tracking = upstream.as_ref().map(|UpstreamBranch { name, distance, .. }| match distance {
        None => format!("...{name} [gone]"),
        Some((0, 0)) => format!("...{name}"),
        Some((ahead, 0)) => format!("...{name} [ahead {ahead}]"),
        Some((0, behind)) => format!("...{name} [behind {behind}]"),
        Some((ahead, behind)) => format!("...{name} [ahead {ahead}, behind {behind}]"),
    });
    let branch = branch.as_deref().unwrap_or("HEAD (no branch)");
    format!("## {unborn}{branch}{}\n", tracking.unwrap_or_default())
}

struct StatusPage {
    placement: Placement,
    dirty: VecDeque<Gitlink>,
    count: usize,
    /// Each entry, and its line of `raw`.
    page: Items<(StatusEntry, String)>,
}

impl StatusPage {
    fn record(&mut self, record: &StatusRecord) {
        let StatusRecord { code: [staged, unstaged], path, from } = record;
        self.add_dirty_submodules(Some(&path[..]).filter(|_| !record.is_untracked()));
        let is_dirty = self.dirty.pop_front_if(|link| link.path == *path).is_some();
        self.add([*staged, if is_dirty { b'M' } else { *unstaged }], path, from.as_deref());
    }

    /// Adds the dirty submodules that sort before `next`.
    fn add_dirty_submodules(&mut self, next: Option<&[u8]>) {
        while let Some(link) = self.dirty.pop_front_if(|link| link.sorts_before(next)) {
            self.add(*b" M", &link.path, None);
        }
    }

    fn add(&mut self, code: [u8; 2], path: &[u8], from: Option<&[u8]>) {
        self.count += 1;
        let _ = self.page.offer(|| {
            let entry = StatusEntry {
                code: String::from_utf8_lossy(&code).into(),
                path: self.placement.shown(path),
                from: from.map(|from| self.placement.shown(from)),
            };
            let from = entry.from.as_ref().map(|from| one_word(from) + " -> ").unwrap_or_default();
            let line = format!("{} {from}{}\n", entry.code, one_word(&entry.path));
            let bytes = as_json(&entry).1 + json_size(&line);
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
