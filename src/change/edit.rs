//! Works out what `filesystem_write_file` and `filesystem_edit` ask for.

use std::collections::BTreeMap;

use super::decoded_file::DecodedFile;
use super::draft::Draft;
use super::{Change, ChangeOrigin, Node, Replacement, notebook, sections};
use crate::base::{Code, Result, ToolError};
use crate::sys::replace::Access;
use crate::workspace::{RelPath, View};

pub(crate) struct Write {
    pub path: String,
    pub content: String,
    pub expected_hash: Option<String>,
    pub create_parents: bool,
    /// Whether to write the bytes as sent, rather than in the form that the file has.
    pub exact: bool,
}

pub(crate) struct Edit {
    pub path: String,
    pub operation: Operation,
    pub expected_hash: Option<String>,
}

pub(crate) enum Operation {
    Replace { replacement: Replacement, encoding: Option<String> },
    Create { content: String, encoding: Option<String> },
    Delete,
    Move { to: String },
    Mkdir,
}

impl Change {
    pub(crate) fn write(view: &View, write: Write) -> Result<Self> {
        let mut draft = Draft::new(view);
        let path = draft.resolve_file(&write.path)?;
        draft.expect_hash(&path, write.expected_hash.as_deref())?;
        draft.check_unchanged_since_read(&path)?;
        if draft.get(&path)?.is_absent() {
            let file = Node::File(write.content.into_bytes().into(), Access::NEW_FILE);
            draft.create(&path, file, write.create_parents)?;
        } else {
            let (old, access) = draft.file(&path)?;
            // Even a secret file's form would show, in the new hash.
            let bytes = if write.exact || draft.is_secret(&path)? {
                write.content.into_bytes()
            } else {
                DecodedFile::overwrite(path.as_str(), &old.read()?, write.content)?
            };
            draft.rewrite(&path, bytes, access)?;
        }
        draft.finish(ChangeOrigin::Write)
    }

    /// Each edit sees what those before it did.
    pub(crate) fn edit(view: &View, edits: Vec<Edit>) -> Result<Self> {
        let count = edits.len();
        if count == 0 {
            return Err(
                Code::InvalidArguments.error("`changes` is empty. Give at least one change.")
            );
        }
        let mut draft = Draft::new(view);
        apply_edits(&mut draft, edits).map_err(|(index, error)| match count {
            1 => error,
            _ => ToolError {
                message: format!(
                    "changes[{index}] failed, so none of the {count} was made. {error}"
                ),
                ..error
            },
        })?;
        draft.finish(ChangeOrigin::Edit)
    }
}

/// An error, with the index of the edit that met it.
type Failed = (usize, ToolError);

/// Replacements in one file that is read in one way, each with the index of its edit.
#[derive(Default)]
struct Series {
    encoding: Option<String>,
    indexes: Vec<usize>,
    replacements: Vec<Replacement>,
}

type Waiting = BTreeMap<RelPath, Series>;

/// Replacements in different files cannot affect each other. So they are put off until another kind
/// of edit comes, and each file is then decoded and saved once for all of its own.
fn apply_edits(draft: &mut Draft, edits: Vec<Edit>) -> Result<(), Failed> {
    let mut waiting = Waiting::new();
    for (index, edit) in edits.into_iter().enumerate() {
        let failed = |error| (index, error);
        if !matches!(edit.operation, Operation::Replace { .. }) {
            replace_waiting(draft, &mut waiting)?;
        }
        let path = locate(draft, &edit).map_err(failed)?;
        match edit.operation {
            Operation::Replace { replacement, encoding } => {
                if waiting.get(&path).is_some_and(|series| series.encoding != encoding) {
                    replace_waiting(draft, &mut waiting)?;
                }
                let series = waiting.entry(path).or_default();
                series.encoding = encoding;
                series.indexes.push(index);
                series.replacements.push(replacement);
                Ok(())
            }
            Operation::Create { content, encoding } => {
                DecodedFile::create(path.as_str(), content, encoding.as_deref()).and_then(|bytes| {
                    draft.create(&path, Node::File(bytes.into(), Access::NEW_FILE), true)?;
                    // Deleting a file and creating it again is writing it whole.
                    draft.check_unchanged_since_read(&path)
                })
            }
            Operation::Delete => draft.delete(&path),
            Operation::Move { to } => rename(draft, &path, &to),
            Operation::Mkdir => make_folder(draft, &path),
        }
        .map_err(failed)?;
    }
    replace_waiting(draft, &mut waiting)
}

fn replace_waiting(draft: &mut Draft, waiting: &mut Waiting) -> Result<(), Failed> {
    let results = std::mem::take(waiting).into_iter().map(|(path, series)| {
        let failed = |error| (series.indexes[0], error);
        let (old, access) = draft.readable_file(&path).map_err(failed)?;
        let bytes = replace_series(path.as_str(), &old.read().map_err(failed)?, &series)
            .map_err(|(nth, error)| (series.indexes[nth], error))?;
        draft.rewrite(&path, bytes, access).map_err(failed)
    });
    results.filter_map(Result::err).min_by_key(|&(index, _)| index).map_or(Ok(()), Err)
}

/// The file's new bytes, or the position in the series of the replacement that fails.
fn replace_series(path: &str, old: &[u8], series: &Series) -> Result<Vec<u8>, Failed> {
    let as_text = |bytes: &[u8], replacements| {
        let document = DecodedFile::open(path, bytes, series.encoding.as_deref());
        sections::replace_each(document.map_err(|error| (0, error))?, replacements)
    };
    if !notebook::has_notebook_name(path) {
        return as_text(old, &series.replacements);
    }
    let mut bytes = old.to_vec();
    for (nth, one) in series.replacements.iter().enumerate() {
        let replaced = notebook::replace_in_cells(path, &bytes, one).unwrap_or_else(|| {
            as_text(&bytes, std::slice::from_ref(one))
                .map_err(|(_, error)| notebook::explain_plain_text(&bytes, error))
        });
        bytes = replaced.map_err(|error| (nth, error))?;
    }
    Ok(bytes)
}

/// The edit's path, once it is known to have the expected hash.
fn locate(draft: &mut Draft, edit: &Edit) -> Result<RelPath> {
    let path = match edit.operation {
        Operation::Create { .. } => draft.resolve_file(&edit.path)?,
        _ => draft.resolve(&edit.path)?,
    };
    draft.expect_hash(&path, edit.expected_hash.as_deref())?;
    Ok(path)
}

fn rename(draft: &mut Draft, path: &RelPath, to: &str) -> Result<()> {
    match draft.get(path)? {
        Node::Folder(_) | Node::Absent => draft.rename(path, &draft.resolve(to)?),
        _ => draft.rename(path, &draft.resolve_file(to)?),
    }
}

fn make_folder(draft: &mut Draft, path: &RelPath) -> Result<()> {
    match draft.get(path)? {
        folder @ Node::Folder(_) => draft.set(path, folder, None),
        _ => draft.create(path, Node::Folder(Access::NEW_FOLDER), true),
    }
}
