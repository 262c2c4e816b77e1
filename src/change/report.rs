//! What the agent is told about a change.

use serde::{Deserialize, Serialize};

use super::items::{ChangeItem, FileOperation};
use super::{Change, ChangeOrigin, diff};
use crate::base::{Answer, Digest, as_many_as_fit, bulk_budget};
use crate::workspace::RelPath;

/// What the fields beside `files` may need, the gate's among them.
const OTHER_FIELDS_BYTES: usize = 3000;
/// A command's result needs its room for the output.
const COMMAND_FILES: usize = 100;
const COMMAND_FILES_BYTES: usize = 4000;
/// Of a build's output, a few names tell the agent enough.
const COMMAND_BYPRODUCTS: usize = 10;

#[derive(Serialize)]
struct EditResult<'a> {
    #[serde(flatten)]
    only_file: Option<OnlyFile<'a>>,
    #[serde(flatten)]
    all_files: Option<AllFiles<'a>>,
    changed: bool,
    change_id: Option<&'a str>,
}

#[derive(Serialize)]
struct OnlyFile<'a> {
    path: &'a RelPath,
    #[serde(flatten)]
    sizes: OnlyFileSizes,
    previous_hash: Option<Digest>,
    new_hash: Option<Digest>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum OnlyFileSizes {
    Written { created: bool, bytes_written: u64 },
    Patched { bytes_before: u64, bytes_after: u64 },
}

#[derive(Serialize)]
struct AllFiles<'a> {
    files: Vec<FileResult<'a>>,
    additions: usize,
    deletions: usize,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    files_omitted: Option<usize>,
}

#[derive(Serialize)]
struct FileResult<'a> {
    path: &'a RelPath,
    op: FileOperation,
    #[serde(skip_serializing_if = "Option::is_none")]
    from: Option<&'a RelPath>,
    additions: usize,
    deletions: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    new_hash: Option<Digest>,
}

/// The files that a command changed, as far as its result has room.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct FileList {
    pub files: Vec<ListedFile>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub files_omitted: Option<usize>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ListedFile {
    pub path: String,
    pub op: FileOperation,
}

impl Change {
    /// A file tool's own fields. It reads the old content, so it comes before the change is made.
    pub(crate) fn answer(&self, change_id: Option<&str>, max_result_bytes: usize) -> Answer {
        let is_write = *self.origin() == ChangeOrigin::Write;
        let mut only_file = None;
        if self.items().len() == 1 && (is_write || *self.origin() == ChangeOrigin::Patch) {
            only_file = Some(OnlyFile::of(&self.item(0), is_write));
        }
        let room = bulk_budget(max_result_bytes, OTHER_FIELDS_BYTES);
        let all_files = if is_write { None } else { Some(self.all_files(room)) };
        let said_twice: &[&str] = match (&only_file, self.items().len()) {
            (Some(_), _) => &["files", "previous_hash"],
            (None, 1) => &["additions", "deletions"],
            _ => &[],
        };
        Answer::of(EditResult { only_file, all_files, changed: !self.is_empty(), change_id })
            .structured_only(said_twice)
            .structured_only(if self.is_empty() { &[] } else { &["changed", "truncated"] })
    }

    fn all_files(&self, max_bytes: usize) -> AllFiles<'_> {
        let files = self.items().map(|item| {
            let (additions, deletions) = diff::count(item.disclosed(), item.after);
            let (op, new_hash) = (item.operation(), item.after.digest());
            FileResult { path: item.path, op, from: item.from, additions, deletions, new_hash }
        });
        let files: Vec<FileResult> = files.collect();
        let additions = files.iter().map(|file| file.additions).sum();
        let deletions = files.iter().map(|file| file.deletions).sum();
        let files = as_many_as_fit(files.into_iter(), max_bytes);
        let files_omitted = self.count_beyond(files.len());
        AllFiles { files, additions, deletions, truncated: files_omitted.is_some(), files_omitted }
    }

    pub(crate) fn file_list(&self) -> FileList {
        let files = self
            .items()
            .map(|item| ListedFile { path: item.path.to_string(), op: item.operation() });
        let wanted = self.items().len() - self.count_byproducts() + COMMAND_BYPRODUCTS;
        let mut files = as_many_as_fit(files.take(wanted.min(COMMAND_FILES)), COMMAND_FILES_BYTES);
        files.sort_unstable_by(|one, other| one.path.cmp(&other.path));
        FileList { files_omitted: self.count_beyond(files.len()), files }
    }

    fn count_beyond(&self, listed: usize) -> Option<usize> {
        Some(self.items().len() - listed).filter(|&omitted| omitted > 0)
    }
}

impl<'a> OnlyFile<'a> {
    fn of(item: &ChangeItem<'a>, is_write: bool) -> Self {
        let (old, new) = (item.disclosed(), item.after);
        let sizes = if is_write {
            OnlyFileSizes::Written { created: item.before.is_absent(), bytes_written: new.size() }
        } else {
            OnlyFileSizes::Patched { bytes_before: old.size(), bytes_after: new.size() }
        };
        Self { path: item.path, sizes, previous_hash: old.digest(), new_hash: new.digest() }
    }
}
