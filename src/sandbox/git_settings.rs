//! Shows git the person's own configuration and what that points to. What a repository's
//! configuration points to stays hidden, since the workspace may be hostile.

use std::path::Path;

use super::credentials;
use super::layout::Layout;
use super::toolchains::{Toolchains, reveal_linked, reveal_part};
use crate::config::{Route, resolve_path};
use crate::workspace::GitConfig;

/// The settings that name a file or a folder which git reads or runs.
const PATH_KEYS: [&str; 5] = [
    "commit.template",
    "core.attributesfile",
    "core.excludesfile",
    "core.hookspath",
    "init.templatedir",
];

pub(super) fn reveal(layout: &mut Layout, toolchains: &Toolchains<'_>) {
    let files = [
        toolchains.place("GIT_CONFIG_SYSTEM", "").or(Some("/etc/gitconfig".into())),
        toolchains.place("XDG_CONFIG_HOME", ".config").map(|folder| folder.join("git/config")),
        toolchains.place("GIT_CONFIG_GLOBAL", ".gitconfig"),
    ];
    let is_fixed = |file: &Path| {
        Route::of(file).is_some_and(|route| {
            let mut places = route.links().map(|(link, _)| link).chain([&*route.end]);
            !places.any(|place| layout.is_writable(place))
        })
    };
    let config = GitConfig::read_trusted(files.into_iter().flatten(), &is_fixed);
    for file in &config.files {
        if let Some(real) = layout.follow_fixed(file) {
            credentials::show_without(layout, &real);
        }
    }
    let values = PATH_KEYS.iter().flat_map(|key| config.possible_values(key));
    // A relative path leads into the workspace.
    let paths = values.map(|value| resolve_path(value, Path::new("")));
    for path in paths.filter(|path| path.is_absolute()) {
        if let Some(real) = reveal_part(layout, &path) {
            reveal_linked(layout, &real);
        }
    }
}
