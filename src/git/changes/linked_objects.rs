//! Hard links to the object files of the workspace's repositories. They let a checkpoint refer to
//! git's objects rather than copy files, whatever `git gc` or `rm -rf .git` does afterwards.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsString;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::{fs, panic, thread};

use cap_std::ambient_authority;
use cap_std::fs::Dir;

use super::baseline::{GitBaseline, RepositoryBaseline};
use super::context::{GitContext, lines};
use super::paths::relative_name;
use super::scratch::ScratchGitDir;
use crate::base::limits::MIB;
use crate::base::{Cancel, Code, Result};
use crate::git::blobs::read_blobs;
use crate::git::sink::Records;
use crate::git::temporary;
use crate::git_change::GitChange;
use crate::store::Hold;
use crate::sys::files;
use crate::sys::tree::FileStamp;
use crate::workspace::{THREADS, View};

/// Where links cannot be made, as on another file system, this much is copied instead.
const MOST_COPIED_BYTES: u64 = 256 * MIB as u64;

/// With fewer, another thread does not pay. There are up to 257 folders of objects.
const FOLDERS_FOR_A_THREAD: usize = 32;
const BLOBS_FOR_A_THREAD: usize = 2000;

pub(crate) struct LinkedObjects(pub PathBuf);

/// A file that git has as a blob, byte for byte.
pub(crate) struct CleanFile {
    /// Its position among those that were asked about.
    pub position: usize,
    pub blob: String,
    pub owner: (u32, u32),
}

impl LinkedObjects {
    fn folder(&self, is_sha256: bool) -> PathBuf {
        self.0.join(if is_sha256 { "sha256" } else { "sha1" })
    }

    /// Adds the object files that are new. It says whether some that are here have left their
    /// repository, so that they now take room of their own.
    pub(crate) fn update(&self, baseline: &GitBaseline, cancel: &Cancel) -> Result<bool> {
        let linked =
            [false, true].map(|is_sha256| object_folders(&self.folder(is_sha256))).concat();
        let mut sources: BTreeMap<_, Vec<_>> =
            linked.iter().map(|links| (links.clone(), Vec::new())).collect();
        for RepositoryBaseline { location, .. } in baseline.repositories.values() {
            for source in object_folders(&location.common_dir.join("objects")) {
                let links =
                    self.folder(location.is_sha256).join(source.file_name().unwrap_or_default());
                sources.entry(links).or_default().push(source);
            }
        }
        let sources: Vec<_> = sources.into_iter().collect();
        let shares = in_shares(&sources, FOLDERS_FOR_A_THREAD, |share| {
            let mut linking = Linking::default();
            for (links, sources) in share {
                linking.link_folder(sources, links, cancel)?;
            }
            Ok(linking)
        })?;
        let size_of = |path: &Path| path.metadata().map_or(0, |found| found.len());
        let size_in = |links: &PathBuf| {
            object_names(links).iter().map(|name| size_of(&links.join(name))).sum::<u64>()
        };
        let mut copied = None;
        for (source, link) in shares.iter().flat_map(|linking| &linking.unlinked) {
            cancel.check()?;
            let copied = copied.get_or_insert_with(|| linked.iter().map(size_in).sum::<u64>());
            if *copied + size_of(source) <= MOST_COPIED_BYTES {
                *copied += size_of(source);
                // An object that cannot be kept is never referred to.
                let _ = copy_whole(source, link);
            }
        }
        Ok(shares.iter().any(|linking| linking.is_outdated))
    }

    /// Those of `files`, which are workspace paths, that are the same as a linked blob.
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
            relative_name(root, &location.top).map(as_prefix).unwrap_or_default();
        let workspace_in_top =
            relative_name(&location.top, root).map(as_prefix).unwrap_or_default();
        let entries = repository.entries(hold)?;
        let mut candidates = Vec::new();
        for (position, (path, stamp)) in files.iter().enumerate() {
            let Some(rest) = path.strip_prefix(top_in_workspace.as_bytes()) else { continue };
            let name = [workspace_in_top.as_bytes(), rest].concat();
            if let Some(row) = entries.positions_at(&name).next().map(|at| entries.row(at))
                && row.is_of_file_with(stamp)
                // One that was changed as late as the index was written may have changed again unseen.
                && stamp.changed() < repository.index_time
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
        candidates.retain(|(_, row)| !converted.contains(row.path));

        let scratch =
            ScratchGitDir::new(context, location.is_sha256, &[self.folder(location.is_sha256)])?;
        let cancel = context.cancel;
        let shares = in_shares(&candidates, BLOBS_FOR_A_THREAD, |share| {
            let ids = lines(share.iter().map(|(_, row)| hex::encode(row.id())));
            let (mut share, mut clean) = (share.iter(), Vec::new());
            let compare_size = |size: &[u8]| {
                let Some(&(position, row)) = share.next() else { return false };
                if size == files[position].1.size.to_string().as_bytes() {
                    let [.., user, group, _] = row.stat();
                    clean.push(CleanFile {
                        position,
                        blob: hex::encode(row.id()),
                        owner: (user, group),
                    });
                }
                true
            };
            let sizes =
                scratch.git(["cat-file", "--buffer", "--batch-check=%(objectsize)"]).input(ids);
            sizes.run(&mut Records::new(b'\n', compare_size), cancel)?;
            Ok(clean)
        })?;
        Ok(shares.into_iter().flatten().collect())
    }

    /// Gives `each` the position in `ids` and the content of every blob among them that is linked.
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

#[derive(Default)]
struct Linking {
    is_outdated: bool,
    /// Each object file that could not be linked, and the name that it should have got.
    unlinked: Vec<(PathBuf, PathBuf)>,
}

impl Linking {
    /// Gives each object file in the folders `sources` a name in the folder `links`.
    fn link_folder(&mut self, sources: &[PathBuf], links: &Path, cancel: &Cancel) -> Result<()> {
        let (linked, mut wanted) = (object_names(links), HashSet::new());
        let open = |folder: &Path| Dir::open_ambient_dir(folder, ambient_authority());
        let Ok(to) = files::create_private_dir(links).and_then(|()| open(links)) else {
            return Ok(());
        };
        for source in sources {
            cancel.check()?;
            let Ok(from) = open(source) else { continue };
            for name in object_names(source) {
                let is_new = !linked.contains(&name) && !wanted.contains(&name);
                if is_new && from.hard_link(&name, &to, &name).is_err() {
                    self.unlinked.push((source.join(&name), links.join(&name)));
                }
                wanted.insert(name);
            }
        }
        self.is_outdated |= !linked.is_subset(&wanted);
        Ok(())
    }
}

fn object_folders(objects: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(objects).into_iter().flatten().flatten();
    let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    let folders =
        folders.filter(|entry| entry.file_name().len() == 2 || entry.file_name() == "pack");
    folders.map(|entry| entry.path()).collect()
}

/// Loose objects, and packs with their indexes.
fn object_names(folder: &Path) -> HashSet<OsString> {
    let names = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.file_name());
    let names = names.filter(|name| {
        let name = name.as_encoded_bytes();
        let is_pack = name.ends_with(b".pack") || name.ends_with(b".idx");
        name.iter().all(u8::is_ascii_hexdigit)
            || is_pack && !name.starts_with(b"tmp_") && name[0] != b'.'
    });
    names.collect()
}

/// Does `work` on one share of `items` for each thread, each share having at least `fewest`.
fn in_shares<T: Sync, R: Send>(
    items: &[T],
    fewest: usize,
    work: impl Fn(&[T]) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let shares = items.chunks(items.len().div_ceil(*THREADS).max(fewest));
    thread::scope(|scope| {
        let work = &work;
        let start =
            |share| (share, thread::Builder::new().spawn_scoped(scope, move || work(share)));
        let started: Vec<_> = shares.map(start).collect();
        let results = started.into_iter().map(|(share, thread)| match thread {
            Ok(thread) => thread.join().unwrap_or_else(|panic| panic::resume_unwind(panic)),
            Err(_) => work(share),
        });
        results.collect()
    })
}

fn copy_whole(source: &Path, link: &Path) -> io::Result<()> {
    let partial = link.with_file_name("partial");
    temporary::copy(source, &partial, None)?;
    fs::rename(partial, link)
}
