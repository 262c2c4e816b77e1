//! Finds every guarded path in the workspace, ignored ones included, as it is at this moment.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::cache::Entry;
use super::guard::Mark;
use super::walk::{Batch, Folder, IN_PLACE, Walk};
use super::{RelPath, View};
use crate::base::{Cancel, Deferred, Result};
use crate::sys::tree::{self, Kind, Status};

/// Paths relative to the workspace, each list in order.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Guarded {
    /// Secret files, links with a secret name, and other hard links to a secret file.
    pub secrets: Vec<PathBuf>,
    /// Control files and folders, but not what those folders hold; also a `.github` that is a link.
    pub control: Vec<PathBuf>,
    /// Every `.git`, of any kind and spelling.
    pub git: Vec<PathBuf>,
    /// Directories that could not be listed, and so may hide any of these.
    pub unreadable: Vec<PathBuf>,
}

/// The secret files that have another name too, by their identity.
type Identities = HashMap<(u64, u64), String>;

/// Tells whether a file is a secret one under another name. That takes a walk, which is made when
/// the first file with several names is met, and only then. It is good for one call.
#[derive(Default)]
pub(crate) struct LinkedSecrets(OnceLock<Result<Identities>>);

impl LinkedSecrets {
    /// The secret file that the file with this `status` is a hard link to.
    pub(crate) fn name_of(
        &self,
        view: &View,
        status: &Status,
        cancel: &Cancel,
    ) -> Result<Option<&str>> {
        if !status.hard_linked || status.kind != Kind::File {
            return Ok(None);
        }
        let known = self.0.get_or_init(|| Ok(view.by_name(None, cancel)?.1));
        let known = known.as_ref().map_err(Clone::clone)?;
        Ok(known.get(&status.stamp.identity).map(String::as_str))
    }
}

impl View {
    pub(crate) fn guarded(&self) -> Result<Deferred<Guarded>> {
        let large = &self.workspace.cache.large;
        if !large.load(Ordering::Relaxed) {
            let gave_up = Cancel::default();
            match self.guarded_within(Some(IN_PLACE), &gave_up) {
                Err(_) if gave_up.is_set() => large.store(true, Ordering::Relaxed),
                found => return found.map(Deferred::Ready),
            }
        }
        let view = self.clone();
        Ok(Deferred::background(move |cancel| view.guarded_within(None, cancel)))
    }

    fn guarded_within(&self, limit: Option<usize>, cancel: &Cancel) -> Result<Guarded> {
        let (mut guarded, linked) = self.by_name(limit, cancel)?;
        if !linked.is_empty() {
            let is_twin = |folder: &Folder, entry: &Entry, mark| {
                let identity = self.linked_identity(folder, entry);
                mark != Mark::Secret
                    && identity.is_some_and(|identity| linked.contains_key(&identity))
            };
            let twin = |folder: &Folder, entry: &Entry, mark| {
                is_twin(folder, entry, mark)
                    .then(|| tree::to_path(&folder.path_of(entry)).into_owned())
            };
            guarded.secrets.extend(self.gather(limit, cancel, twin)?.0);
            guarded.secrets.sort();
        }
        Ok(guarded)
    }

    fn by_name(&self, limit: Option<usize>, cancel: &Cancel) -> Result<(Guarded, Identities)> {
        let (marked, unreadable) = self.gather(limit, cancel, |folder, entry, mark| {
            let identity =
                || (mark == Mark::Secret).then(|| self.linked_identity(folder, entry))?;
            (mark != Mark::Open).then(|| (mark, folder.path_of(entry), identity()))
        })?;
        let unreadable = unreadable.iter().map(|path| tree::to_path(path).into_owned()).collect();
        let (mut guarded, mut linked) =
            (Guarded { unreadable, ..Guarded::default() }, HashMap::new());
        for (mark, bytes, identity) in marked {
            let (path, text) =
                (tree::to_path(&bytes).into_owned(), String::from_utf8_lossy(&bytes));
            let in_control =
                text.rsplit_once('/').is_some_and(|(folder, _)| self.guards.is_control(folder));
            // A file can be both, when the person has made a control file secret.
            if !in_control && (mark == Mark::Control || self.guards.is_control(&text)) {
                guarded.control.push(path.clone());
            }
            match mark {
                Mark::Secret => guarded.secrets.push(path),
                Mark::Git => guarded.git.push(path),
                Mark::Control | Mark::Open => {}
            }
            linked.extend(identity.map(|identity| (identity, text.into_owned())));
        }
        Ok((guarded, linked))
    }

    fn linked_identity(&self, folder: &Folder, entry: &Entry) -> Option<(u64, u64)> {
        let dir = folder.handle(&self.workspace).ok()?;
        let status = tree::status_at(dir, folder.listing.name(entry)).ok()?;
        (status.kind == Kind::File && status.hard_linked).then_some(status.stamp.identity)
    }

    /// What `pick` makes of every entry, and the unreadable directories. With a `limit`, it stays on
    /// this thread and sets `cancel` after that many entries.
    fn gather<T: Send>(
        &self,
        limit: Option<usize>,
        cancel: &Cancel,
        pick: impl Fn(&Folder, &Entry, Mark) -> Option<T> + Sync,
    ) -> Result<(Vec<T>, Vec<Vec<u8>>)> {
        let seen = AtomicUsize::new(0);
        let visit = |batch: &Batch| {
            if limit.is_some_and(|limit| {
                seen.fetch_add(batch.entries().count(), Ordering::Relaxed) > limit
            }) {
                cancel.set();
            }
            let folder = batch.folder;
            let marks = folder.listing.marks(&folder.path, &self.guards);
            let picked: Vec<_> =
                batch.entries().filter_map(|(at, entry)| pick(folder, entry, marks[at])).collect();
            (!picked.is_empty()).then_some(picked)
        };
        let walk = Walk {
            workspace: &self.workspace,
            start: &RelPath::root(),
            include_ignored: true,
            enter: &|_| true,
            batch: IN_PLACE,
            parallel: limit.is_none(),
            cancel,
        };
        let mut all = Vec::new();
        let unreadable = walk.run(
            || &visit,
            |picked| {
                all.extend(picked);
                ControlFlow::Continue(())
            },
        )?;
        Ok((all, unreadable))
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;
    use std::sync::Arc;

    use super::*;
    use crate::workspace::Workspace;

    #[test]
    fn every_guarded_path_is_listed_once_whatever_the_ignore_files_say() {
        let root = tempfile::tempdir().unwrap();
        let at = |path: &str| root.path().join(path);
        let files = ".git/.env out/.GIT out/.env .claude/.credentials.json .claude/.mcp.json \
                     .github/workflows/ci.yml .github/CODEOWNERS a/.Envrc a/.env/bin/python";
        for file in files.split(' ') {
            fs::create_dir_all(at(file).parent().unwrap()).unwrap();
            fs::write(at(file), "").unwrap();
        }
        fs::write(at(".gitignore"), "*\n").unwrap();
        fs::hard_link(at("out/.env"), at("a/twin")).unwrap();
        symlink("../out", at("a/.github")).unwrap();
        let view = View::new(Arc::new(Workspace::for_test(root.path())), Arc::default());
        let paths = |paths: &str| paths.split(' ').map(PathBuf::from).collect();
        let expected = Guarded {
            secrets: paths(".claude/.credentials.json a/twin out/.env"),
            control: paths(".claude .github/workflows a/.Envrc a/.github"),
            git: paths(".git out/.GIT"),
            unreadable: Vec::new(),
        };
        assert!(matches!(view.guarded().unwrap(), Deferred::Ready(found) if found == expected));

        (0..2 * IN_PLACE).for_each(|number| fs::write(at(&format!("a/{number}")), "").unwrap());
        let large = view.guarded().unwrap();
        assert!(matches!(large, Deferred::Background(_)));
        assert_eq!(large.wait().unwrap(), expected);
    }
}
