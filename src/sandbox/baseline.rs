//! Finds the control paths and repositories that a sandboxed command made, which no mount can
//! prevent, by comparing the workspace before and after its run.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::base::{Deferred, Result};
use crate::gate::SandboxNotice;
use crate::state::StateRoot;
use crate::sys::files::FileStamp;
use crate::workspace::{Guarded, View};

/// The control paths, repositories and unreadable folders as they were before a run.
pub(crate) struct Baseline(BTreeMap<PathBuf, Seen>);

struct Seen {
    /// A link cannot be mounted over, so what it says and where it leads are compared instead.
    link: String,
    stamp: Option<FileStamp>,
    /// Whether it is younger than another sandboxed run. That run may have made it, and its
    /// removal frees the name in this one, so it counts only while its stamp stays the same.
    is_doubted: bool,
}

impl Baseline {
    /// Also tells the runs that start later which paths are beyond doubt.
    pub(super) fn take(
        found: &Guarded,
        root: &Path,
        state: &StateRoot,
    ) -> Result<(Self, SandboxNotice)> {
        let others = SandboxNotice::posted(state)?;
        let (mut paths, mut trusted) = (survey(found, root), BTreeMap::new());
        for (path, seen) in &mut paths {
            let name = path.to_string_lossy().into_owned();
            seen.is_doubted = others.iter().any(|other| other.get(&name) != Some(&seen.link));
            if !seen.is_doubted {
                trusted.insert(name, seen.link.clone());
            }
        }
        Ok((Self(paths), SandboxNotice::post(state, &trusted)?))
    }

    /// The outermost workspace-relative paths that have appeared or been redirected since.
    pub(crate) fn intruders(self, view: &View) -> Result<Deferred<Vec<PathBuf>>> {
        let root = view.workspace.root().to_owned();
        Ok(view.guarded()?.map(move |found| {
            let mut now = survey(&found, &root);
            now.retain(|path, seen| !self.had(path, seen));
            let mut new: Vec<PathBuf> = now.into_keys().collect();
            new.dedup_by(|inner, outer| inner.starts_with(outer));
            new
        }))
    }

    fn had(&self, path: &Path, now: &Seen) -> bool {
        self.0.get(path).is_some_and(|then| {
            then.link == now.link
                && (!then.is_doubted || then.stamp.is_some() && then.stamp == now.stamp)
        })
    }
}

/// The paths that were found, less those that have gone since.
fn survey(found: &Guarded, root: &Path) -> BTreeMap<PathBuf, Seen> {
    let look = |path: &PathBuf| {
        let place = root.join(path);
        let about = match fs::symlink_metadata(&place) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return None,
            about => about.ok(),
        };
        let link = fs::read_link(&place).map(|target| (target, fs::canonicalize(&place).ok()));
        let seen = Seen {
            link: link.map(|link| format!("{link:?}")).unwrap_or_default(),
            stamp: about.as_ref().map(FileStamp::of),
            is_doubted: false,
        };
        Some((path.clone(), seen))
    };
    let paths = found.control.iter().chain(&found.git).chain(&found.unreadable);
    paths.filter_map(look).collect()
}
