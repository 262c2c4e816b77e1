//! Hard links to the object files of the workspace's repositories. They let a checkpoint refer to
//! git's objects rather than copy files, whatever `git gc` or `rm -rf .git` does afterwards.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::baseline::{GitBaseline, RepositoryBaseline};
use super::context::{GitContext, lines};
use super::entries::IndexRow;
use super::records;
use super::scratch::ScratchGitDir;
use crate::base::limits::MIB;
use crate::base::{Cancel, Code, Result};
use crate::git::blobs::read_blobs;
use crate::git::sink::Records;
use crate::git::temporary;
use crate::git_change::GitChange;
use crate::store::Hold;
use crate::sys::files::{self, FileStamp};
use crate::workspace::View;

/// Where links cannot be made, as on another file system, this much is copied instead.
const MOST_COPIED_BYTES: u64 = 256 * MIB as u64;

pub(crate) struct PinnedObjects(pub PathBuf);

/// A file that git has as a blob, byte for byte.
pub(crate) struct CleanFile {
    /// Its position among those that were asked about.
    pub position: usize,
    pub blob: String,
    pub owner: (u32, u32),
}

impl PinnedObjects {
    fn folder(&self, is_sha256: bool) -> PathBuf {
        self.0.join(if is_sha256 { "sha256" } else { "sha1" })
    }

    /// Adds the object files that are new. It says whether some that are here have left their
    /// repository, so that they now take room of their own.
    pub(crate) fn update(&self, baseline: &GitBaseline, cancel: &Cancel) -> Result<bool> {
        let mut sources = BTreeMap::new();
        for RepositoryBaseline { location, .. } in baseline.repositories.values() {
            let (objects, folder) =
                (location.common_dir.join("objects"), self.folder(location.is_sha256));
            for path in object_files(&objects) {
                sources.insert(folder.join(path.strip_prefix(&objects).unwrap_or(&path)), path);
            }
        }
        let (mut is_outdated, mut present) = (false, Vec::new());
        for path in
            [false, true].into_iter().flat_map(|is_sha256| object_files(&self.folder(is_sha256)))
        {
            is_outdated |= sources.remove(&path).is_none();
            present.push(path);
        }
        let size_of = |path: &PathBuf| path.metadata().map_or(0, |found| found.len());
        let mut copied = None;
        for (pin, source) in sources {
            cancel.check()?;
            let link = || fs::hard_link(&source, &pin);
            let parent = pin.parent().unwrap_or(&pin);
            if link().or_else(|_| files::create_private_dir(parent).and_then(|()| link())).is_ok() {
                continue;
            }
            let copied = copied.get_or_insert_with(|| present.iter().map(size_of).sum::<u64>());
            if *copied + size_of(&source) <= MOST_COPIED_BYTES {
                *copied += size_of(&source);
                // An object that cannot be kept is never referred to.
                let _ = copy_whole(&source, &pin);
            }
        }
        Ok(is_outdated)
    }

    /// Those of `files`, which are workspace paths, that are the same as a pinned blob.
    pub(crate) fn clean_among(
        &self,
        files: &[(&[u8], FileStamp)],
        baseline: &GitBaseline,
        view: &View,
        hold: &Hold,
        cancel: &Cancel,
    ) -> Result<Vec<CleanFile>> {
        let (context, mut clean) = (GitContext::new(view, cancel), Vec::new());
        for repository in baseline.repositories.values() {
            match self.clean_in(&context, repository, files, hold) {
                Err(error) if error.code == Code::Cancelled => return Err(error),
                found => clean.extend(found.unwrap_or_default()),
            }
        }
        Ok(clean)
    }

    fn clean_in(
        &self,
        context: &GitContext,
        repository: &RepositoryBaseline,
        files: &[(&[u8], FileStamp)],
        hold: &Hold,
    ) -> Result<Vec<CleanFile>> {
        let (location, root) = (&repository.location, context.view.workspace.root());
        let as_prefix = |name: String| if name.is_empty() { name } else { name + "/" };
        let top_in_workspace =
            records::name_in(root, &location.top).map(as_prefix).unwrap_or_default();
        let workspace_in_top =
            records::name_in(&location.top, root).map(as_prefix).unwrap_or_default();
        let entries = repository.entries(hold)?;
        let mut candidates = Vec::new();
        for (position, (path, stamp)) in files.iter().enumerate() {
            let Some(rest) = path.strip_prefix(top_in_workspace.as_bytes()) else { continue };
            let name = [workspace_in_top.as_bytes(), rest].concat();
            let found = entries.0.binary_search_by(|row| (*row.path).cmp(&name));
            if let Some(row) = found.ok().map(|at| &entries.0[at])
                && is_as_indexed(row, stamp, repository.index_time)
            {
                candidates.push((position, row));
            }
        }
        if candidates.is_empty() {
            return Ok(Vec::new());
        }
        // A filter can change the bytes and keep their number. Other conversions change the size.
        let mut converted = HashSet::new();
        let list = context.real_git(location)?.env("GIT_LITERAL_PATHSPECS", "0");
        let list =
            list.args(["ls-files", "-z", "--", ":(exclude,attr:!filter !working-tree-encoding)"]);
        list.records(context.cancel, |name| {
            converted.insert(name.to_vec());
            true
        })?;
        candidates.retain(|(_, row)| !converted.contains(&*row.path));

        let scratch =
            ScratchGitDir::new(context, location.is_sha256, &[self.folder(location.is_sha256)])?;
        let ids = lines(candidates.iter().map(|(_, row)| row.entry().id));
        let (mut candidates, mut clean) = (candidates.into_iter(), Vec::new());
        let compare_size = |size: &[u8]| {
            let Some((position, row)) = candidates.next() else { return false };
            if size == files[position].1.size.to_string().as_bytes() {
                clean.push(CleanFile {
                    position,
                    blob: row.entry().id,
                    owner: (row.stat[7], row.stat[8]),
                });
            }
            true
        };
        let sizes = scratch.git(["cat-file", "--buffer", "--batch-check=%(objectsize)"]).input(ids);
        sizes.run(&mut Records::new(b'\n', compare_size), context.cancel)?;
        Ok(clean)
    }

    /// Gives `each` the position in `ids` and the content of every blob among them that is pinned.
    pub(crate) fn read(
        &self,
        ids: &[String],
        view: &View,
        cancel: &Cancel,
        mut each: impl FnMut(usize, &mut dyn Read) -> Result<()>,
    ) -> Result<()> {
        let context = GitContext::new(view, cancel);
        for is_sha256 in [false, true] {
            let of_format = ids.iter().enumerate().filter(|(_, id)| (id.len() == 64) == is_sha256);
            let (positions, wanted): (Vec<usize>, Vec<&String>) = of_format.unzip();
            if !wanted.is_empty() {
                let scratch = ScratchGitDir::new(&context, is_sha256, &[self.folder(is_sha256)])?;
                read_blobs(scratch.git([]), &wanted, cancel, |at, content| {
                    each(positions[at], content)
                })?;
            }
        }
        Ok(())
    }

    /// What has changed in the repositories between two baselines, and what that leaves out.
    pub(crate) fn change_between(
        &self,
        before: &GitBaseline,
        after: &GitBaseline,
        view: &View,
        hold: &Hold,
        cancel: &Cancel,
    ) -> Result<(GitChange, Vec<String>)> {
        before.change_to(
            after,
            &GitContext::new(view, cancel),
            |is_sha256| self.folder(is_sha256),
            hold,
        )
    }
}

/// Whether the file is the very one that git read for this entry. One that was changed as late as
/// the index was written may have changed again unseen.
fn is_as_indexed(row: &IndexRow, stamp: &FileStamp, index_time: Duration) -> bool {
    let [changed, changed_nanos, modified, modified_nanos, _, inode, mode, _, _, size] = row.stat;
    let time = |seconds: u32, nanos| Duration::new(seconds.into(), nanos);
    row.flags == 0
        && mode & 0o170_000 == 0o100_000
        && stamp.size == u64::from(size)
        && stamp.identity.1 as u32 == inode
        && stamp.modified() == time(modified, modified_nanos)
        && stamp.changed() == time(changed, changed_nanos)
        && stamp.changed() < index_time
}

/// Loose objects, and packs with their indexes.
fn object_files(objects: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for folder in fs::read_dir(objects).into_iter().flatten().flatten() {
        if folder.file_name().len() == 2 || folder.file_name() == "pack" {
            records::list_files(folder.path(), &mut found);
        }
    }
    found.retain(|path| {
        let name = path.file_name().unwrap_or_default().as_encoded_bytes();
        let is_pack = name.ends_with(b".pack") || name.ends_with(b".idx");
        name.iter().all(u8::is_ascii_hexdigit)
            || is_pack && !name.starts_with(b"tmp_") && name[0] != b'.'
    });
    found
}

fn copy_whole(source: &Path, pin: &Path) -> io::Result<()> {
    let partial = pin.with_file_name("partial");
    temporary::copy(source, &partial, None)?;
    fs::rename(partial, pin)
}
