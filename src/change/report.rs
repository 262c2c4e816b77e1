//! What is said about a change: its summary for a person, and its result for the agent.

use std::collections::HashSet;

use serde::Serialize;
use serde_json::json;

use super::{Change, ChangeOrigin, Node, Rename, diff};
use crate::base::{Answer, Digest};
use crate::workspace::RelPath;
use crate::workspace::page::{Items, Window, as_json};

/// A change as people count it: a move is one item, and a folder made for a new file is none.
pub(super) struct Item<'a> {
    pub path: &'a RelPath,
    pub from: Option<&'a RelPath>,
    /// For a move, what was at `from`.
    pub before: &'a Node,
    pub after: &'a Node,
    pub secret: bool,
}

impl Item<'_> {
    pub(super) fn is_folder(&self) -> bool {
        [self.before, self.after].iter().all(|node| node.is_folder() || node.is_absent())
    }

    fn verb(&self) -> &'static str {
        match (self.before, self.after) {
            _ if self.from.is_some() => "move",
            (Node::Absent, Node::Folder(_)) => "mkdir",
            (Node::Absent, _) => "create",
            (_, Node::Absent) => "delete",
            (before, after) if before == after && !self.secret => "keep",
            _ => "modify",
        }
    }

    pub(super) fn heading(&self) -> String {
        let slash = if self.is_folder() { "/" } else { "" };
        match self.from {
            Some(from) => format!("move {from}{slash} -> {}{slash}", self.path),
            None => format!("{} {}{slash}", self.verb(), self.path),
        }
    }

    /// What the agent may know of `before`.
    fn disclosed(&self) -> &Node {
        if self.secret { &Node::Absent } else { self.before }
    }
}

#[derive(Serialize)]
struct FileResult<'a> {
    path: &'a RelPath,
    op: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    from: Option<&'a RelPath>,
    additions: usize,
    deletions: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    new_hash: Option<Digest>,
}

impl Change {
    pub(super) fn items(&self) -> Vec<Item<'_>> {
        let mut moved = HashSet::new();
        let mut items = Vec::new();
        for entry in self.named() {
            // Unless one path is left empty and the other was, each is shown for what it is.
            let source = entry.from.as_ref().and_then(|from| self.entry(from.as_str()));
            let source = source.filter(|source| {
                entry.before.is_absent() && source.after.is_absent() && moved.insert(&source.path)
            });
            let old = source.unwrap_or(entry);
            let from = source.map(|source| &source.path);
            items.push(Item {
                path: &entry.path,
                from,
                before: &old.before,
                after: &entry.after,
                secret: old.secret,
            });
        }
        items.retain(|item| !moved.contains(item.path));
        items
    }

    /// One line, such as "modify a.rs, move b.rs -> c.rs".
    pub(crate) fn summary(&self) -> String {
        const NAMED: usize = 3;
        let items = self.items();
        let renames = self.renames.iter().map(Rename::heading);
        let headings: Vec<String> =
            items.iter().map(Item::heading).chain(renames).take(NAMED).collect();
        let list = match (items.len() + self.renames.len()).checked_sub(NAMED) {
            _ if headings.is_empty() => "change nothing".to_owned(),
            Some(more @ 1..) => format!("{} and {more} more", headings.join(", ")),
            _ => headings.join(", "),
        };
        match &self.origin {
            ChangeOrigin::Undo { change_id } => format!("undo {change_id:.12}: {list}"),
            ChangeOrigin::SetAside { execution_id } => {
                format!("set aside after run {execution_id:.8}: {list}")
            }
            _ => list,
        }
    }

    /// The tool's own fields, with `files` cut to `max_bytes`. Until the change has been
    /// made there is no `change_id`.
    pub(crate) fn answer(&self, change_id: Option<&str>, max_bytes: usize) -> Answer {
        let items = self.items();
        let mut answer = Answer::default();
        if let ([item], ChangeOrigin::Write | ChangeOrigin::Patch) = (&items[..], &self.origin) {
            let (old, new) = (item.disclosed(), item.after);
            answer = Answer::of(match self.origin {
                ChangeOrigin::Write => {
                    json!({"path": item.path, "created": item.before.is_absent(), "bytes_written": new.size()})
                }
                _ => {
                    json!({"path": item.path, "bytes_before": old.size(), "bytes_after": new.size()})
                }
            });
            answer = answer
                .with("previous_hash", json!(old.digest()))
                .with("new_hash", json!(new.digest()));
        }
        if self.origin != ChangeOrigin::Write {
            answer = with_files(answer, &items, max_bytes);
        }
        if self.is_empty() {
            answer = answer.with(
                "message",
                "Nothing changed: the result is what was there already. Line endings are kept; to \
                 convert them, use filesystem_write_file with `exact`.",
            );
        }
        answer.with("changed", !self.is_empty()).with("change_id", change_id)
    }
}

fn with_files(answer: Answer, items: &[Item], max_bytes: usize) -> Answer {
    let mut files = Items::new(Window { skip: 0, most: items.len(), bytes: max_bytes });
    let mut totals = (0, 0);
    for item in items {
        let (additions, deletions) = diff::count(item.disclosed(), item.after);
        totals = (totals.0 + additions, totals.1 + deletions);
        let _ = files.offer(|| {
            let (op, new_hash) = (item.verb(), item.after.digest());
            as_json(FileResult {
                path: item.path,
                op,
                from: item.from,
                additions,
                deletions,
                new_hash,
            })
        });
    }
    let answer = answer
        .with_list("files", &files.kept)
        .with("additions", totals.0)
        .with("deletions", totals.1);
    match items.len() - files.kept.len() {
        0 => answer,
        omitted => answer.with("truncated", true).with("files_omitted", omitted),
    }
}
