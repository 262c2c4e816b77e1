//! The file system as a sandboxed command sees it: layers over an empty root, of which the
//! deepest decides. Every path here is canonical, and no layer ever shows more than was asked for.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use crate::config::Route;
use crate::masking::HIDDEN_FILE;
use crate::sys::confine::Overlay;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Layer {
    /// An empty folder that cannot be written.
    Hidden,
    /// An empty folder that can, and is gone after the run.
    Scratch,
    /// A folder of the sandbox's own that outlasts the run, at this place in the state root.
    Lasting(PathBuf),
    ReadOnly,
    Writable,
    /// The real folder, with all writes to it kept elsewhere.
    Overlay(Overlay),
    /// A file replaced by a note that it is hidden.
    Masked,
    /// A file replaced by these bytes.
    Text(Vec<u8>),
    /// A symbolic link, made again in a hidden folder.
    Link(PathBuf),
}

impl Layer {
    pub(super) fn is_private_to_sandbox(&self) -> bool {
        matches!(self, Self::Scratch | Self::Lasting(_))
    }

    /// What it shows in place of a file, if that hides anything.
    pub(super) fn mask(&self) -> Option<&[u8]> {
        let note = HIDDEN_FILE.as_bytes();
        match self {
            Self::Masked => Some(note),
            Self::Text(bytes) if bytes.starts_with(note) || bytes.ends_with(note) => Some(bytes),
            _ => None,
        }
    }
}

/// A folder's layer comes before those of what it holds.
#[derive(Debug, Default)]
pub(super) struct Layout(BTreeMap<PathBuf, Layer>);

impl Layout {
    pub(super) fn layers(&self) -> impl Iterator<Item = (&Path, &Layer)> {
        self.0.iter().map(|(path, layer)| (path.as_path(), layer))
    }

    pub(super) fn set(&mut self, path: impl Into<PathBuf>, layer: Layer) {
        self.0.insert(path.into(), layer);
    }

    /// Sets a layer that shows real files. The sandbox's own folders in it, such as the caches of a
    /// HOME that is the workspace, give way to the real ones.
    pub(super) fn open(&mut self, path: PathBuf, layer: Layer) {
        if path.parent().is_some() {
            self.0.retain(|inner, kind| !kind.is_private_to_sandbox() || !inner.starts_with(&path));
        }
        self.set(path, layer);
    }

    /// Takes back what was revealed in `folder`, for a layer that is to show all of it.
    pub(super) fn drop_read_only_in(&mut self, folder: &Path) {
        self.0.retain(|inner, layer| *layer != Layer::ReadOnly || !inner.starts_with(folder));
    }

    /// The layers at and above `path`, deepest first.
    pub(super) fn above<'a>(
        &'a self,
        path: &'a Path,
    ) -> impl Iterator<Item = (&'a Path, &'a Layer)> {
        path.ancestors().filter_map(|folder| Some((folder, self.0.get(folder)?)))
    }

    pub(super) fn at<'a>(&'a self, path: &'a Path) -> &'a Layer {
        self.above(path).next().map_or(&Layer::Hidden, |(_, layer)| layer)
    }

    pub(super) fn has_layer(&self, path: &Path) -> bool {
        self.0.contains_key(path)
    }

    /// Where in the state root the layer at `path` is mounted, if that is in a lasting folder.
    pub(super) fn lasting_mount_point(&self, path: &Path) -> Option<PathBuf> {
        match self.0.get(path.parent()?) {
            Some(Layer::Lasting(source)) => Some(source.join(path.file_name()?)),
            _ => None,
        }
    }

    /// Leaves a lasting folder no mount point but those directly in it, which no command can rename.
    /// In `tmp`, a write beside one must fail, or it would seem to last and be lost.
    pub(super) fn cover_deep_mount_points(&mut self, tmp: &Path) {
        let covers = self.0.keys().filter_map(|path| {
            let (top, Layer::Lasting(_)) = self.above(path.parent()?).next()? else {
                return None;
            };
            let outermost = path.ancestors().skip(1).find(|folder| folder.parent() == Some(top))?;
            Some((outermost.to_owned(), if top == tmp { Layer::Hidden } else { Layer::Scratch }))
        });
        let covers: Vec<_> = covers.collect();
        self.0.extend(covers);
    }

    /// Whether the real file at `path` can be seen.
    pub(super) fn shows(&self, path: &Path) -> bool {
        matches!(self.at(path), Layer::ReadOnly | Layer::Writable | Layer::Overlay(_))
    }

    pub(super) fn is_writable(&self, path: &Path) -> bool {
        *self.at(path) == Layer::Writable
    }

    /// Makes `path` readable under that name, if it exists and is hidden.
    pub(super) fn reveal(&mut self, path: &Path) {
        if let Some(real) = self.follow(path)
            && !self.shows(&real)
        {
            self.set(real, Layer::ReadOnly);
        }
    }

    /// Makes `path` read-only, if it is writable and not a writable folder's very top.
    pub(super) fn protect(&mut self, path: &Path) {
        if self.is_writable(path) && !self.0.contains_key(path) {
            self.set(path, Layer::ReadOnly);
        }
    }

    /// Hides a folder or masks a file, if it can be seen.
    pub(super) fn conceal(&mut self, path: &Path) {
        let Ok(real) = fs::canonicalize(path) else {
            return;
        };
        if self.shows(&real) && real.parent().is_some() {
            let layer = if real.is_dir() { Layer::Hidden } else { Layer::Masked };
            self.set(real, layer);
        }
    }

    /// As [`Self::conceal`], and takes back whatever was revealed inside, but for `except`.
    pub(super) fn conceal_wholly(&mut self, path: &Path, except: &Path) {
        if let Ok(real) = fs::canonicalize(path) {
            self.0.retain(|inner, _| !inner.starts_with(&real) || inner.starts_with(except));
            self.conceal(&real);
        }
    }

    /// The canonical form of `path`. The links on the way to it are made to exist inside as well.
    pub(super) fn follow(&mut self, path: &Path) -> Option<PathBuf> {
        resolve(path).map(|route| self.take(route))
    }

    /// As [`Self::follow`], unless a sandboxed command could change where `path` leads.
    pub(super) fn follow_fixed(&mut self, path: &Path) -> Option<PathBuf> {
        let route = resolve(path)?;
        let fixed = route.links().all(|(link, _)| !self.is_writable(link));
        fixed.then(|| self.take(route))
    }

    fn take(&mut self, route: Route) -> PathBuf {
        for (link, target) in route.links() {
            if !self.shows(link) {
                self.set(link, Layer::Link(target.to_owned()));
            }
        }
        route.end
    }

    /// For each writable folder, the folders between it and what is guarded in it. Renaming one
    /// would free the guarded name. The kernel refuses to rename a mount point, even a covered one,
    /// so each gets a mount that the writable folder is then laid over: they stay ordinary folders,
    /// and moves and hard links between them still work.
    pub(super) fn unrenamable_folders(&self) -> BTreeMap<&Path, BTreeSet<&Path>> {
        let mut unrenamable = BTreeMap::<_, BTreeSet<_>>::new();
        for parent in self.layers().filter_map(|(path, _)| path.parent()) {
            if let Some((top, Layer::Writable)) = self.above(parent).next()
                && top != parent
            {
                let between = parent.ancestors().take_while(|folder| *folder != top);
                unrenamable.entry(top).or_default().extend(between);
            }
        }
        unrenamable
    }

    /// Takes out the layers that replace a file in `folder` with no other layer in between, and
    /// returns their bytes by relative path.
    pub(super) fn take_stand_ins(&mut self, folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
        let mut taken = BTreeMap::new();
        for (path, layer) in self.layers() {
            let bytes = match layer {
                Layer::Masked => HIDDEN_FILE.as_bytes(),
                Layer::Text(bytes) => bytes,
                _ => continue,
            };
            if self.above(path).nth(1).is_some_and(|(top, _)| top == folder)
                && let Ok(relative) = path.strip_prefix(folder)
            {
                taken.insert(relative.to_owned(), bytes.to_vec());
            }
        }
        for relative in taken.keys() {
            self.0.remove(&folder.join(relative));
        }
        taken
    }

    /// Drops the layers that a later, wider one has made needless. The workspace keeps its own.
    pub(super) fn simplify(&mut self, workspace: &Path) {
        for (path, layer) in std::mem::take(&mut self.0) {
            let needless = match layer {
                Layer::ReadOnly | Layer::Writable => *self.at(&path) == layer,
                Layer::Link(_) => self.shows(&path),
                _ => false,
            };
            if !needless || path == workspace {
                self.set(path, layer);
            }
        }
    }
}

/// Where an absolute path that exists leads.
fn resolve(path: &Path) -> Option<Route> {
    Route::of(Some(path).filter(|path| path.is_absolute() && path.exists())?)
}
