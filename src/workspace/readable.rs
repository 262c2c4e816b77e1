//! The folders outside the workspace that `filesystem.readable` opens to the reading tools. Each is
//! read as a workspace of its own, so no link leads out of it and the same guards apply.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::guards::Guards;
use super::handle::Workspace;
use super::path::RelPath;
use super::view::View;
use crate::base::{Code, Result, ToolError, lock};
use crate::config::resolve_path;
use crate::state::Roots;
use crate::sys::PLATFORM;

impl View {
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
