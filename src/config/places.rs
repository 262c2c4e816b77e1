//! Where the paths written in a configuration lead, and whether the agent could redirect one.

use std::collections::HashSet;
use std::env;
use std::path::{Component, Path, PathBuf};

use crate::base::Platform;
use crate::sys::PLATFORM;

/// Linux gives up on a path after this many links.
const MAX_LINKS: usize = 40;

/// What relative paths in the file are relative to.
pub(super) struct Places<'a> {
    pub workspace: &'a Path,
    pub config_dir: &'a Path,
}

/// Expands a leading `~`, joins a relative path to `base` and drops `.` components.
pub(crate) fn resolve_path(written: &str, base: &Path) -> PathBuf {
    let in_home = Path::new(written)
        .strip_prefix("~")
        .ok()
        .and_then(|rest| Some(dirs::home_dir()?.join(rest)));
    in_home.unwrap_or_else(|| base.join(written)).components().collect()
}

/// These folders and then those of this process's PATH, without relative ones or repeats.
pub(super) fn followed_by_own_path(configured: Vec<PathBuf>) -> Vec<PathBuf> {
    let system = match PLATFORM {
        Platform::Windows => r"C:\Windows\System32",
        _ => "/usr/local/bin:/usr/bin:/bin",
    };
    let own = env::var_os("PATH").filter(|path| !path.is_empty()).unwrap_or_else(|| system.into());
    let mut seen = HashSet::new();
    (configured.into_iter().chain(env::split_paths(&own)))
        .filter(|folder| folder.is_absolute() && env::join_paths([folder]).is_ok())
        .filter(|folder| seen.insert(folder.clone()))
        .collect()
}

/// Whether an absolute path, or any link on the way to its end, lies in the workspace.
/// If so, what it leads to is the agent's to change.
pub(crate) fn passes_through(path: &Path, workspace: &Path) -> bool {
    let inside = |place: &Path| place.starts_with(workspace);
    Route::of(path).is_none_or(|Route { end, steps }| {
        // Another letter case or a short name can spell the workspace too.
        steps.iter().filter_map(|(step, _)| step.parent()).any(inside)
            || dunce::canonicalize(end).is_ok_and(|canonical| inside(&canonical))
    })
}

/// The way that the system takes along an absolute path, which need not exist.
pub(crate) struct Route {
    /// Free of links.
    pub end: PathBuf,
    /// Each name that is looked up, with its target if it is a link.
    steps: Vec<(PathBuf, Option<PathBuf>)>,
}

impl Route {
    /// There is none through a loop of links.
    pub(crate) fn of(path: &Path) -> Option<Self> {
        Self::starting_at(Path::new(""), path)
    }

    /// The same, but quicker for a path beneath `start`, which is free of links.
    pub(crate) fn starting_at(start: &Path, path: &Path) -> Option<Self> {
        let (start, rest) =
            path.strip_prefix(start).map_or((Path::new(""), path), |it| (start, it));
        let mut route = Self { end: start.to_owned(), steps: Vec::new() };
        route.walk(rest).map(|()| route)
    }

    /// Each link on the way, with its target.
    pub(crate) fn links(&self) -> impl Iterator<Item = (&Path, &Path)> {
        let steps = self.steps.iter();
        steps.filter_map(|(link, target)| Some((link.as_path(), target.as_deref()?)))
    }

    fn walk(&mut self, path: &Path) -> Option<()> {
        for component in path.components() {
            match component {
                Component::CurDir => {}
                Component::ParentDir => drop(self.end.pop()),
                Component::Prefix(_) | Component::RootDir => self.end.push(component),
                Component::Normal(name) => {
                    self.end.push(name);
                    let target = self.end.read_link().ok();
                    self.steps.push((self.end.clone(), target.clone()));
                    if let Some(target) = target {
                        if self.links().count() > MAX_LINKS {
                            return None;
                        }
                        self.end.pop();
                        self.walk(&target)?;
                    }
                }
            }
        }
        Some(())
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn a_link_in_the_workspace_taints_the_path_wherever_it_ends() {
        let [workspace, outside] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let [inside, outside] =
            [&workspace, &outside].map(|dir| dir.path().canonicalize().unwrap());
        symlink("/bin/sh", inside.join("hop")).unwrap();
        symlink(inside.join("hop"), outside.join("through")).unwrap();
        symlink("/bin/sh", outside.join("direct")).unwrap();
        symlink("loop", outside.join("loop")).unwrap();

        assert!(passes_through(&outside.join("loop"), &inside));
        assert!(passes_through(&inside.join("sub/../../elsewhere"), &inside));
        assert!(passes_through(&inside.join("hop"), &inside));
        assert!(passes_through(&outside.join("through"), &inside));
        assert!(!passes_through(&outside.join("direct"), &inside));
        assert!(!passes_through(&inside.join("../elsewhere"), &inside));
    }
}
