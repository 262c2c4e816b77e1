//! The folders outside the workspace that `filesystem.readable` opens to the reading tools. Each is
//! read as a workspace of its own, so no link leads out of it and the same guards apply.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::guards::Guards;
use super::handle::Workspace;
use super::path::RelPath;
use super::view::View;
use crate::base::{Cancel, Code, Result, ToolError, lock};
use crate::config::resolve_path;
use crate::state::Roots;
use crate::sys::PLATFORM;

/// Where package managers keep dependencies' sources: a variable that moves the tool's folder, that
/// folder's usual place in HOME, and the path within it.
const DEPENDENCY_SOURCES: [(&str, &str, &str); 7] = [
    ("CARGO_HOME", ".cargo", "registry/src"),
    ("CARGO_HOME", ".cargo", "git/checkouts"),
    ("GOPATH", "go", "pkg/mod"),
    ("GRADLE_USER_HOME", ".gradle", "caches/modules-2"),
    ("MAVEN_USER_HOME", ".m2", "repository"),
    ("NUGET_PACKAGES", ".nuget/packages", ""),
    ("PUB_CACHE", ".pub-cache", "hosted"),
];

/// Where package managers keep the sources that they download, whether or not those folders exist.
pub(crate) fn dependency_sources(home: &Path) -> Vec<PathBuf> {
    let sources = DEPENDENCY_SOURCES.map(|(variable, usual, inner)| {
        let moved = std::env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
        moved.unwrap_or_else(|| home.join(usual)).join(inner)
    });
    sources.into()
}

/// What the readable folders hold that is guarded, by absolute path.
#[derive(Default)]
pub(crate) struct GuardedOutside {
    pub secrets: Vec<PathBuf>,
    pub git: Vec<PathBuf>,
}

impl View {
    /// Dependencies are left out: they are many, and the keys of their tests are nobody's secret.
    /// `also` is one more folder that a command is shown.
    pub(crate) fn guarded_in_readable_folders(
        &self,
        also: Option<&Path>,
        cancel: &Cancel,
    ) -> Result<GuardedOutside> {
        let (readable, mut all) = (&self.settings.filesystem.readable, GuardedOutside::default());
        if readable.is_empty() && also.is_none() {
            return Ok(all);
        }
        let real = |path: &PathBuf| dunce::canonicalize(path).ok();
        let sources = dirs::home_dir().map(|home| dependency_sources(&home)).unwrap_or_default();
        let mut left_out: Vec<PathBuf> = sources.iter().filter_map(real).collect();
        left_out.push(self.workspace.root().to_owned());
        let is_left_out = |path: &Path| left_out.iter().any(|folder| path.starts_with(folder));
        let folders = readable.iter().filter_map(real).chain(also.map(Path::to_owned));
        for folder in folders.filter(|folder| !is_left_out(folder)) {
            // What cannot be opened cannot be read by a command either.
            let Ok(view) = self.view_of(folder.clone()) else { continue };
            let found = view.snapshot(cancel)?.guarded(cancel)?;
            let is_own = |path: &&PathBuf| {
                !found.disposable.iter().any(|disposable| path.starts_with(disposable))
                    && !view.guards.is_in_state_root(&path.to_string_lossy())
            };
            for (paths, kept) in [(&found.secrets, &mut all.secrets), (&found.git, &mut all.git)] {
                let paths = paths.iter().filter(is_own).map(|path| folder.join(path));
                kept.extend(paths.filter(|path| !is_left_out(path)));
            }
        }
        Ok(all)
    }

    /// The view in which to read `given`, and the place that it names there.
    pub(crate) fn resolve_for_reading(&self, given: &str) -> Result<(Self, RelPath)> {
        let in_workspace = self.resolve(given);
        let readable = &self.settings.filesystem.readable;
        let is_outside =
            in_workspace.as_ref().is_err_and(|error| error.code == Code::OutsideWorkspace);
        let path = resolve_path(&self.settings.map_local_path(given), Path::new(""));
        if (is_outside || given.starts_with("~/"))
            && let Some(found) = readable.iter().find_map(|folder| place_in(folder, &path))
        {
            // Skills and packages are often links to another readable folder.
            let real = dunce::canonicalize(&path).ok().filter(|_| !self.guards.is_secret(given));
            let linked = real.and_then(|real| readable.iter().find_map(|it| place_in(it, &real)));
            let (folder, place) = linked.unwrap_or(found);
            return Ok((self.view_of(folder)?, place));
        }
        Ok((self.clone(), in_workspace?))
    }

    fn view_of(&self, folder: PathBuf) -> Result<Self> {
        let mut views = lock(&self.readable_views);
        views.retain(|view| view.workspace.require_in_place().is_ok());
        if let Some(view) = views.iter().find(|view| view.workspace.root() == folder) {
            return Ok(view.clone());
        }
        let state = self.workspace.state().clone();
        let guards = Guards::outside_workspace(self.settings.clone(), &folder, state.path());
        let roots = Roots { workspace: folder, state };
        let failed = |error| {
            ToolError::io(format_args!("Cannot open {}", roots.workspace.display()), &error)
        };
        let workspace = Arc::new(Workspace::open(&roots).map_err(failed)?);
        let view = Self { guards: guards.into(), ..Self::new(workspace, self.settings.clone()) };
        views.push(view.clone());
        Ok(view)
    }
}

/// The real path of `folder` and where `path` is in it, if it is there by either of its names.
fn place_in(folder: &Path, path: &Path) -> Option<(PathBuf, RelPath)> {
    let real = dunce::canonicalize(folder).ok().filter(|_| path.is_absolute())?;
    let parse = |root: &Path| RelPath::parse_in(path.to_str()?, root.to_str()?, PLATFORM).ok();
    let place = parse(folder).or_else(|| parse(&real))?;
    Some((real, place))
}
