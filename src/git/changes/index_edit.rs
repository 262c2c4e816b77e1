//! Has git set entries in a copy of an index. A new entry has no `stat` data, so git compares its
//! file's content the next time that it looks.

use std::fs;
use std::io;
use std::path::Path;

use cap_std::fs::Dir;

use super::context::{GitContext, failed};
use super::entries::IndexMoves;
use super::scratch::ScratchGitDir;
use crate::base::{Cancel, Result};
use crate::git::index_entries::IndexEntries;
use crate::git::location::GitLocation;
use crate::git::place::QueryPlace;
use crate::git::temporary;
use crate::git_change::IndexEntry;
use crate::sys::replace::Access;
use crate::sys::{files, replace, tree};
use crate::workspace::{RelPath, View};

/// Gives the paths of `moves` their `after` entries in the index file `copy`.
pub(super) fn set_entries(
    context: &GitContext,
    scratch: &ScratchGitDir,
    copy: &Path,
    moves: &IndexMoves,
) -> Result<()> {
    let entries =
        || moves.iter().flat_map(|(path, m)| m.after.iter().map(|entry| (&*path.0, entry)));
    let record = |details: String, path: &[u8]| [details.as_bytes(), b"\t", path, b"\0"].concat();
    let mut input = Vec::new();
    for (path, old) in moves.iter().filter_map(|(path, m)| Some((path, m.before.first()?))) {
        input.extend(record(format!("0 {}", old.id), &path.0));
    }
    for (path, IndexEntry { mode, id, stage, .. }) in entries().filter(|(_, e)| !e.intent_to_add) {
        input.extend(record(format!("{mode:o} {id} {stage}"), path));
    }
    let update = scratch.git(["update-index", "-z", "--index-info"]);
    update.env("GIT_INDEX_FILE", copy).input(input).text(context.cancel)?;

    // Only `git add` can record the intent to add, and it wants a file to be there.
    let intended: Vec<_> = entries().filter(|(_, entry)| entry.intent_to_add).collect();
    if !intended.is_empty() {
        let tree = context.reserve("tree")?;
        make_empty_files(tree.path(), &intended).map_err(temporary::unwritable)?;
        let add = context.program()?.isolated_git(scratch.path(), tree.path());
        let add = add.args(["add", "--intent-to-add", "--ignore-removal", "--force", "."]);
        add.env("GIT_INDEX_FILE", copy).text(context.cancel)?;
    }
    let skipped = entries().filter(|(_, entry)| entry.skip_worktree);
    mark(context, scratch, copy, "--skip-worktree", skipped.map(|(path, _)| path))?;
    let assumed = entries().filter(|(_, entry)| entry.assume_unchanged);
    mark(context, scratch, copy, "--assume-unchanged", assumed.map(|(path, _)| path))
}

fn mark<'a>(
    context: &GitContext,
    scratch: &ScratchGitDir,
    copy: &Path,
    option: &str,
    paths: impl Iterator<Item = &'a [u8]>,
) -> Result<()> {
    let input: Vec<u8> = paths.flat_map(|path| path.iter().chain(&[0])).copied().collect();
    if !input.is_empty() {
        let update = scratch.git(["update-index", option, "-z", "--stdin"]);
        update.env("GIT_INDEX_FILE", copy).input(input).text(context.cancel)?;
    }
    Ok(())
}

fn make_empty_files(top: &Path, entries: &[(&[u8], &IndexEntry)]) -> io::Result<()> {
    files::create_private_dir(top)?;
    let top = Dir::open_ambient_dir(top, cap_std::ambient_authority())?;
    for (path, entry) in entries {
        let path = tree::to_path(path);
        top.create_dir_all(path.parent().unwrap_or(Path::new("")))?;
        if entry.mode == 0o120_000 {
            replace::create_link(&top, "link", "target".as_ref())?;
            top.rename("link", &top, &path)?;
        } else {
            let access = Access { mode: entry.mode & 0o777, owner: Some((0, 0)) };
            replace::set_mode(&top.create(&path)?.into_std(), access)?;
        }
    }
    Ok(())
}

/// For a workspace that is a folder of a repository: an index in which every file outside it is
/// marked as skip-worktree, so that git does not take those for deleted where they are hidden.
pub(crate) fn index_of_workspace_alone(view: &View, cancel: &Cancel) -> Result<Vec<u8>> {
    let context = GitContext::new(view, cancel);
    let location = context.locate("")?;
    let scratch = ScratchGitDir::over(&context, &location, None)?;
    let copy = copy_index(&location, &scratch.path().join("copy"))?;
    let (entries, _) = IndexEntries::read(&context, &copy, location.is_sha256, || Ok(&scratch))?;
    let place = QueryPlace::of(view.workspace.root(), RelPath::root())?;
    let inside = place.pathspec.map(|folder| folder + "/").unwrap_or_default();
    let outside = entries.rows().filter(|row| !row.path.starts_with(inside.as_bytes()));
    let outside = outside.filter(|row| row.entry().stage == 0).map(|row| row.path);
    mark(&context, &scratch, &copy, "--skip-worktree", outside)?;
    Ok(IndexEntries::read(&context, &copy, location.is_sha256, || Ok(&scratch))?.1.to_vec())
}

/// The copy keeps the mtime, by which git knows which entries are too recent to trust.
pub(super) fn copy_index(location: &GitLocation, to: &Path) -> Result<std::path::PathBuf> {
    let _ = fs::remove_file(to);
    temporary::copy(&location.git_dir.join("index"), to, None).map_err(failed("copy"))?;
    Ok(to.to_owned())
}
