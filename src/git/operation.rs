//! Which operation has stopped half way, as for a conflict.

use serde::Serialize;

use super::scope::QueryScope;
use crate::base::Result;

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum OperationInProgress {
    Rebase,
    Am,
    Merge,
    CherryPick,
    Revert,
    Bisect,
}

/// What in the git directory shows each to be under way. A series of picks or reverts is still
/// under way after one of them has been committed by hand, and then only its list of steps says so.
const MARKERS: [(&str, OperationInProgress); 7] = [
    ("rebase-merge", OperationInProgress::Rebase),
    ("rebase-apply/applying", OperationInProgress::Am),
    ("rebase-apply", OperationInProgress::Rebase),
    ("MERGE_HEAD", OperationInProgress::Merge),
    ("CHERRY_PICK_HEAD", OperationInProgress::CherryPick),
    ("REVERT_HEAD", OperationInProgress::Revert),
    ("BISECT_LOG", OperationInProgress::Bisect),
];

impl OperationInProgress {
    pub(super) fn under_way(scope: &QueryScope) -> Result<Option<Self>> {
        let location = &scope.repository.location;
        let mut references = String::new();
        // Under reftable these two are no files. Only a stopped pick or revert leaves a MERGE_MSG.
        if ["reftable", "MERGE_MSG"].iter().all(|name| location.git_dir.join(name).exists()) {
            let format = "--batch-check=%(rest)";
            let lookup = scope.repositories.program.git(&location.top, ["cat-file", format]);
            let names = "CHERRY_PICK_HEAD CHERRY_PICK_HEAD\nREVERT_HEAD REVERT_HEAD\n";
            references = lookup.input(names).text(scope.cancel)?;
        }
        let marked = MARKERS.into_iter().find(|(name, _)| {
            location.git_dir.join(name).exists() || references.lines().any(|line| line == *name)
        });
        if let Some((_, operation)) = marked {
            return Ok(Some(operation));
        }
        let steps = Some(location.git_dir.join("sequencer/todo")).filter(|file| file.is_file());
        let steps = steps.and_then(|file| std::fs::read(file).ok()).unwrap_or_default();
        Ok(match steps.split(u8::is_ascii_whitespace).next() {
            Some(b"pick" | b"p") => Some(Self::CherryPick),
            Some(b"revert") => Some(Self::Revert),
            _ => None,
        })
    }
}
