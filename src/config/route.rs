//! The links on the way along a path, and whether the agent could redirect one.

use std::path::{Component, Path, PathBuf};

/// Linux gives up on a path after this many links.
const MAX_LINKS: usize = 40;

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
