//! Patches as models write them: unified and git diffs, and the `*** Begin Patch` envelope.
//!
//! Line numbers and counts are hints. Every line of a patch is either understood or the reason
//! for a refusal, and a hunk is applied only where its content leaves no doubt.

mod envelope;
mod hunk;
mod place;
mod reader;
mod unified;

use super::decoded_file::DecodedFile;
use super::draft::Draft;
use super::{Change, ChangeOrigin, Node};
use crate::base::{Code, Result};
use crate::sys::replace::Access;
use crate::workspace::{RelPath, View, parent_folders};
use hunk::Hunk;
use reader::PatchReader;

/// One file's part of a patch.
#[derive(Debug)]
pub(crate) struct FilePatch<'a> {
    target: PatchTarget,
    /// Whether git's header vouches for spaces at the ends of the names.
    has_exact_names: bool,
    /// Whether the file goes although the patch gives it a new name, as from `diff -N`.
    deletes: bool,
    executable: Option<bool>,
    hunks: Vec<Hunk<'a>>,
}

#[derive(Debug, PartialEq, Eq)]
enum PatchTarget {
    /// Hunks with no header, for the `path` argument.
    Unnamed,
    Modify(String),
    Create(String),
    Delete(String),
    Rename(String, String),
    Copy(String, String),
    /// Two different names with nothing to say why, as from `diff old new`.
    Either(String, String),
}

pub(crate) fn parse(patch: &str) -> Result<Vec<FilePatch<'_>>> {
    let mut reader = PatchReader::new(patch);
    let mut files = Vec::new();
    while let Some(line) = reader.skip_wrapping() {
        if line.starts_with("*** ") {
            envelope::read(&mut reader, &mut files)?;
        } else {
            files.push(unified::read(&mut reader, files.is_empty())?);
        }
    }
    if files.is_empty() {
        return Err(Code::InvalidPatch.error(
            "The patch has no hunk: it ends on line 1 or holds only wrapping. Send a unified diff \
             with ---, +++ and @@ lines.",
        ));
    }
    Ok(files)
}

impl Change {
    /// With `path`, the patch may touch that file alone.
    pub(crate) fn patch(
        view: &View,
        patch: &str,
        path: Option<&str>,
        expected_hash: Option<&str>,
    ) -> Result<Self> {
        let files = parse(patch)?;
        let mut draft = Draft::new(view);
        let only = path.map(|path| draft.resolve(path)).transpose()?;
        let mut blocked = Vec::new();
        for (index, file) in files.iter().enumerate() {
            let (old, new) = file.paths(&mut draft, only.as_ref())?;
            if expected_hash.is_some() && only.is_none() && files.len() > 1 {
                return Err(Code::InvalidArguments.error(
                    "expected_hash is for one file, and this patch has several. Leave it out, or \
                     use filesystem_edit, which takes one for each.",
                ));
            }
            draft.expect_hash(&old, expected_hash.filter(|_| index == 0))?;
            if !file.is_blocked(&mut draft, &old, &new) {
                file.apply(&mut draft, &old, &new)?;
            } else if matches!(file.target, PatchTarget::Rename(..)) {
                let lifted = draft.lift(&old)?;
                blocked.push((file, old, new, Some(lifted)));
            } else {
                blocked.push((file, old, new, None));
            }
        }
        for (file, old, new, lifted) in blocked {
            draft.delete_if_emptied(&new)?;
            match lifted {
                Some(lifted) => {
                    draft.put_down(lifted, &new)?;
                    file.apply_hunks(&mut draft, &new)?;
                }
                None => file.apply(&mut draft, &old, &new)?,
            }
        }
        draft.finish(ChangeOrigin::Patch)
    }
}

impl FilePatch<'_> {
    /// The path that the patch reads, and the one that it leaves.
    fn paths(&self, draft: &mut Draft, only: Option<&RelPath>) -> Result<(RelPath, RelPath)> {
        let (old, new) = match &self.target {
            PatchTarget::Unnamed => {
                let missing = "The patch has no --- and +++ lines to name its file. Add them, or give `path`.";
                let path = only.ok_or_else(|| Code::InvalidPatch.error(missing))?;
                return Ok((path.clone(), path.clone()));
            }
            PatchTarget::Modify(name) | PatchTarget::Create(name) | PatchTarget::Delete(name) => {
                (name, name)
            }
            PatchTarget::Rename(old, new)
            | PatchTarget::Copy(old, new)
            | PatchTarget::Either(old, new) => (old, new),
        };
        let (old, new) = (self.meant_name(draft, old), self.meant_name(draft, new));
        let (mut old, mut new) = (draft.resolve(old)?, draft.resolve_file(new)?);
        if let Some(meant) = self.without_label(draft, &old, &new) {
            (old, new) = (meant.clone(), meant);
        }
        if let Some(only) = only.filter(|&only| *only != old && *only != new) {
            return Err(Code::InvalidPatch.error(format!(
                "The patch changes {new}, but `path` is {only}. Make them agree, or leave `path` out."
            )));
        }
        if let PatchTarget::Either(..) = self.target {
            let is_copy_of = |a: &RelPath, b: &RelPath| a.as_str().starts_with(b.as_str());
            let (has_old, has_new) = (!draft.get(&old)?.is_absent(), !draft.get(&new)?.is_absent());
            if only == Some(&new)
                || (only.is_none() && has_new && (!has_old || is_copy_of(&old, &new)))
            {
                old = new.clone();
            } else if only == Some(&old) || is_copy_of(&new, &old) {
                new = old.clone();
            }
        }
        Ok((old, new))
    }

    /// Spaces around a name are a slip, unless git wrote them or a file has just that name.
    fn meant_name<'n>(&self, draft: &mut Draft, name: &'n str) -> &'n str {
        let mut exists = || {
            draft
                .resolve(name)
                .and_then(|path| draft.get(&path))
                .is_ok_and(|node| !node.is_absent())
        };
        if name == name.trim() || self.has_exact_names || exists() { name } else { name.trim() }
    }

    /// Whether a folder stands where this puts a file, or a file where it needs a folder. Git lists
    /// files by name, so what clears the way may come later in the patch.
    fn is_blocked(&self, draft: &mut Draft, old: &RelPath, new: &RelPath) -> bool {
        let holds = |draft: &mut Draft, path: &str, is_kind: fn(&Node) -> bool| {
            RelPath::parse(path).and_then(|path| draft.get(&path)).is_ok_and(|node| is_kind(&node))
        };
        let adds_file = match self.target {
            PatchTarget::Create(_) | PatchTarget::Copy(..) => true,
            PatchTarget::Rename(..) => holds(draft, old.as_str(), |node| node.content().is_some()),
            _ => false,
        };
        adds_file
            && (holds(draft, new.as_str(), Node::is_folder)
                || parent_folders(new.as_str())
                    .any(|parent| holds(draft, parent, |node| node.content().is_some())))
    }

    /// The one file that is meant, when neither name exists because it starts with a label rather
    /// than a folder: `old/f` and `new/f`, `a/f` twice, or what `a/` left of an absolute path.
    fn without_label(&self, draft: &mut Draft, old: &RelPath, new: &RelPath) -> Option<RelPath> {
        let is_absent =
            |draft: &mut Draft, path: &RelPath| draft.get(path).is_ok_and(|node| node.is_absent());
        if !(is_absent(draft, old) && is_absent(draft, new)) {
            return None;
        }
        let (label, rest) = old.as_str().split_once('/')?;
        let (new_label, new_rest) = new.as_str().split_once('/')?;
        let are_labels = [label, new_label]
            .iter()
            .all(|name| draft.resolve(name).is_ok_and(|top| is_absent(draft, &top)));
        match self.target {
            PatchTarget::Either(..) if are_labels && new_rest == rest => draft.resolve(rest).ok(),
            _ if old != new => None,
            PatchTarget::Modify(_)
                if are_labels && matches!(label, "a" | "b") && !self.starts_from_nothing() =>
            {
                draft.resolve(rest).ok().filter(|meant| !is_absent(draft, meant))
            }
            // In a workspace at /app, `app/f` may well mean a folder.
            _ => draft.resolve(&format!("/{old}")).ok().filter(|meant| meant.as_str() != rest),
        }
    }

    fn starts_from_nothing(&self) -> bool {
        !self.hunks.is_empty() && self.hunks.iter().all(Hunk::starts_a_file)
    }

    fn apply(&self, draft: &mut Draft, old: &RelPath, new: &RelPath) -> Result<()> {
        match self.target {
            PatchTarget::Delete(_) => return self.delete(draft, old),
            _ if self.deletes => return self.delete(draft, old),
            PatchTarget::Copy(..) => {
                // Git copies the file as it was, whatever else the patch does to it.
                draft.check_not_secret(old)?;
                let source = match draft.original(old)? {
                    source @ Node::File(..) => source,
                    _ => draft.file(old).map(|(content, access)| Node::File(content, access))?,
                };
                draft.create(new, source, true)?;
            }
            _ if old != new => draft.rename(old, new)?,
            _ if matches!(self.target, PatchTarget::Create(_))
                || (self.starts_from_nothing() && draft.get(new)?.is_absent()) =>
            {
                let bytes = self.patched(new.as_str(), b"")?;
                draft.create(
                    new,
                    Node::File(bytes.into(), self.with_mode(Access::NEW_FILE)),
                    true,
                )?;
                return draft.check_unchanged_since_read(new);
            }
            _ => {}
        }
        self.apply_hunks(draft, new)
    }

    fn with_mode(&self, access: Access) -> Access {
        self.executable.map_or(access, |wanted| access.executable(wanted))
    }

    fn apply_hunks(&self, draft: &mut Draft, new: &RelPath) -> Result<()> {
        if self.hunks.is_empty() && self.executable.is_none() {
            return Ok(());
        }
        let (content, access) = draft.readable_file(new)?;
        draft.rewrite(new, self.patched(new.as_str(), &content.read()?)?, self.with_mode(access))
    }

    /// A patch deletes one file. If it spells the file out, it must spell out all of it.
    fn delete(&self, draft: &mut Draft, path: &RelPath) -> Result<()> {
        if !self.hunks.is_empty() {
            let (content, _) = draft.readable_file(path)?;
            let rest = self.patched(path.as_str(), &content.read()?)?;
            if !DecodedFile::open(path.as_str(), &rest, None)?.text.is_empty() {
                return Err(Code::NoMatch.error(format!(
                    "The patch deletes {path}, which holds lines that the patch does not remove. \
                     Read the file again."
                )));
            }
        } else if draft.get(path)?.is_folder() {
            draft.file(path)?;
        }
        draft.delete(path)
    }

    fn patched(&self, path: &str, bytes: &[u8]) -> Result<Vec<u8>> {
        if self.hunks.is_empty() {
            return Ok(bytes.to_vec());
        }
        let mut document = DecodedFile::open(path, bytes, None)?;
        if self.hunks.iter().any(Hunk::spells_out_bom) {
            document.expose_bom();
        }
        document.save(place::apply(&document, &self.hunks)?)
    }
}

/// Applies every hunk of `patch` to `bytes`, whatever files it names.
#[cfg(any(test, fuzzing))]
pub(crate) fn apply_to_bytes(patch: &str, bytes: &[u8]) -> Result<Vec<u8>> {
    parse(patch)?.iter().try_fold(bytes.to_vec(), |bytes, file| file.patched("file", &bytes))
}
