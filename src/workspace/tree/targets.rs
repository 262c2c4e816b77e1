//! The control paths that have no telling name: what a repository's git points to, and where links
//! among the control paths lead. They are read afresh each time.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::disk::TreeReader;
use super::listing::CachedFolder;
use crate::config::{Route, resolve_path};
use crate::sys::tree::Kind;
use crate::workspace::guards::{GuardKind, Guards, control_names};
use crate::workspace::names::{fold_path, is_git, is_within};
use crate::workspace::repository::{GitConfig, RepositoryLayout};

/// How deep links are looked for: `.claude/skills/name/SKILL.md`.
const LINK_DEPTH: usize = 3;
/// With `core.hooksPath` at the workspace's root, these stand for the folder.
const HOOKS: &str = "applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit \
                     prepare-commit-msg commit-msg post-commit pre-rebase post-checkout post-merge \
                     pre-push pre-auto-gc post-rewrite post-index-change reference-transaction \
                     sendemail-validate fsmonitor-watchman";

/// Places in the workspace, which need not exist: each relative, and folded too.
#[derive(Default)]
pub(super) struct ControlTargets(Vec<(PathBuf, String)>);

impl ControlTargets {
    /// Those of the repository that the workspace is or lies in.
    pub(super) fn of_own_repository(root: &Path) -> Self {
        let mut targets = Self::default();
        if let Some(repository) = root.ancestors().find_map(RepositoryLayout::at) {
            targets.add_repository(root, &repository);
        }
        targets
    }

    /// Those, and the targets of the links at the top, which can be found without a snapshot.
    pub(super) fn of_root(reader: &TreeReader, guards: &Arc<Guards>) -> Self {
        let mut targets = Self::of_own_repository(&reader.root.path);
        targets.add_links(reader, guards, reader.top(), b"", 0);
        targets
    }

    fn add_links(
        &mut self,
        reader: &TreeReader,
        guards: &Arc<Guards>,
        cached: &CachedFolder,
        folder: &[u8],
        depth: usize,
    ) {
        let Ok((listing, _)) = reader.list(cached, folder, true) else {
            return;
        };
        let in_control = depth > 0 && guards.is_control(&String::from_utf8_lossy(folder));
        let kinds = listing.guard_kinds(folder, guards);
        for (entry, &kind) in listing.entries.iter().zip(&*kinds) {
            if !matches!(entry.kind, Kind::Symlink | Kind::Directory) || kind == GuardKind::Git {
                continue;
            }
            let path = [folder, listing.key(entry)].concat();
            let text = String::from_utf8_lossy(&path);
            let text = text.trim_end_matches('/');
            let is_control = in_control
                || kind == GuardKind::Control
                || kind == GuardKind::Secret && guards.is_control(text);
            match &entry.cached {
                None if is_control => self.add_link(&reader.root.path, guards, text),
                Some(cached)
                    if depth < LINK_DEPTH && (is_control || guards.is_control_parent(text)) =>
                {
                    self.add_links(reader, guards, cached, &path, depth + 1);
                }
                _ => {}
            }
        }
    }

    /// Of a link such as `.github`, only the control paths in what it leads to count.
    pub(super) fn add_link(&mut self, root: &Path, guards: &Guards, link: &str) {
        let place = root.join(link);
        if guards.is_control(link) {
            return self.add_route(root, &place);
        }
        let present = fs::read_dir(&place).into_iter().flatten().flatten();
        let present = present.filter_map(|entry| entry.file_name().into_string().ok());
        for name in present.chain(control_names()) {
            if guards.is_control(&format!("{link}/{name}")) && !guards.is_control(&name) {
                self.add_route(root, &place.join(name));
            }
        }
    }

    pub(super) fn add_repository(&mut self, root: &Path, repository: &RepositoryLayout) {
        let config = GitConfig::read(Some(repository));
        let named = |key| config.possible_values(key).filter(|value| !value.is_empty());
        let from_top = |value| resolve_path(value, &repository.top);
        let monitors = named("core.fsmonitor").filter(|value| value.contains('/')).map(from_top);
        let own = [repository.git_dir.clone(), repository.common_dir.clone()];
        for path in config.files.iter().cloned().chain(monitors).chain(own) {
            self.add_route(root, &path);
        }
        for folder in
            named("core.hookspath").map(from_top).chain([repository.common_dir.join("hooks")])
        {
            if Route::starting_at(root, &folder).is_some_and(|route| route.end == root) {
                for hook in HOOKS.split(' ') {
                    self.add_route(root, &folder.join(hook));
                }
                continue;
            }
            self.add_route(root, &folder);
            self.add_hook_links(root, &folder, 1);
        }
    }

    /// Hook managers keep further hooks a level down, in folders such as `pre-commit.d`.
    fn add_hook_links(&mut self, root: &Path, folder: &Path, levels_down: usize) {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            match entry.file_type() {
                Ok(kind) if kind.is_symlink() => self.add_route(root, &entry.path()),
                Ok(kind) if kind.is_dir() && levels_down > 0 => {
                    self.add_hook_links(root, &entry.path(), levels_down - 1);
                }
                _ => {}
            }
        }
    }

    /// Adds where `path` leads, and each link on the way, as far as they are in the workspace.
    fn add_route(&mut self, root: &Path, path: &Path) {
        let Some(route) = Route::starting_at(root, path) else {
            return;
        };
        for place in route.links().map(|(link, _)| link).chain([&*route.end]) {
            let Ok(place) = dunce::simplified(place).strip_prefix(dunce::simplified(root)) else {
                continue;
            };
            let names: Vec<_> = place.iter().map(|name| name.to_string_lossy()).collect();
            if !names.is_empty() && !names.iter().any(|name| is_git(name.as_bytes())) {
                self.0.push((place.to_owned(), fold_path(&names.join("/"))));
            }
        }
    }

    pub(super) fn paths(&self) -> impl Iterator<Item = &Path> {
        self.0.iter().map(|(path, _)| path.as_path())
    }

    /// Whether `path` is a target or lies in one.
    pub(super) fn cover(&self, path: &str) -> bool {
        !self.0.is_empty() && {
            let path = fold_path(path);
            self.0.iter().any(|(_, target)| is_within(&path, target))
        }
    }

    /// Whether a target is at `folder` or beneath it.
    pub(super) fn reach_into(&self, folder: &str) -> bool {
        let folder = fold_path(folder);
        self.0.iter().any(|(_, target)| is_within(target, &folder))
    }
}
