//! The parts of a hidden HOME that builds need, revealed read-only. Folders that hold a tool's
//! credentials beside its programs are revealed part by part, never whole.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use super::credentials;
use super::layout::{Layer, Layout};
use crate::command::Executable;

/// Where a tool lives: the variable that moves it, its place under HOME, and the parts needed.
type Toolchain = (&'static str, &'static str, &'static [&'static str]);

const WHOLE: &[&str] = &[""];

#[rustfmt::skip]
const TOOLCHAINS: &[Toolchain] = &[
    ("CARGO_HOME", ".cargo", &["bin"]),
    ("RUSTUP_HOME", ".rustup", WHOLE),
    ("PYENV_ROOT", ".pyenv", WHOLE),
    ("NVM_DIR", ".nvm", WHOLE),
    ("VOLTA_HOME", ".volta", WHOLE),
    ("BUN_INSTALL", ".bun", &["bin", "install"]),
    ("ASDF_DATA_DIR", ".asdf", WHOLE),
    ("RBENV_ROOT", ".rbenv", WHOLE),
    ("GOPATH", "go", &["bin"]),
    ("SDKMAN_DIR", ".sdkman", &["candidates"]),
    ("DOTNET_ROOT", ".dotnet", &["dotnet", "host", "packs", "sdk", "shared", "tools"]),
    ("GOROOT", "", WHOLE),
    ("JAVA_HOME", "", WHOLE),
    ("", ".gem", &["ruby"]),
    ("", ".ghcup", WHOLE),
    ("", ".opam", WHOLE),
    ("", ".rvm", WHOLE),
    ("", ".nodenv", WHOLE),
    ("", ".tool-versions", WHOLE),
    ("", ".gitignore", WHOLE),
    ("", ".gitignore_global", WHOLE),
    ("XDG_CONFIG_HOME", ".config", &["git/ignore", "git/attributes"]),
    ("XDG_CACHE_HOME", ".cache", &["node/corepack", "ms-playwright", "pypoetry/virtualenvs"]),
    ("XDG_DATA_HOME", ".local/share", &[
        "uv/python", "uv/tools", "pipx/venvs", "virtualenvs", "mise/installs", "fnm", "pnpm", "gem/ruby",
    ]),
    ("", ".local", &["lib", "pipx/venvs"]),
];

/// Settings that builds need, shown with their credentials taken out.
const SETTINGS: &[Toolchain] = &[
    ("CARGO_HOME", ".cargo", &["config.toml", "config"]),
    ("XDG_CONFIG_HOME", ".config", &["go/env", "pip/pip.conf", "pnpm/rc", "uv/uv.toml"]),
    ("", ".npmrc", WHOLE),
    ("", ".pip", &["pip.conf"]),
];

/// Hidden even where their folder is not.
const CREDENTIALS: &[Toolchain] = &[("CARGO_HOME", ".cargo", &["credentials.toml", "credentials"])];

/// What the programs in a `bin` folder look for beside it.
const BESIDE_BIN: [&str; 5] = ["lib", "lib64", "libexec", "include", "pyvenv.cfg"];
/// A file that marks the folder above `bin` as one installation: of Homebrew, Go, conda or a JDK.
const INSTALLATION: [&str; 4] = ["Cellar", "go.env", "conda-meta", "lib/jrt-fs.jar"];

/// The server's own environment as children get it. What an agent supplies reveals nothing.
pub(super) struct Toolchains<'a> {
    env: &'a [(OsString, OsString)],
    pub home: Option<&'a Path>,
}

impl<'a> Toolchains<'a> {
    pub(super) fn in_environment(env: &'a [(OsString, OsString)]) -> Self {
        Self {
            env,
            home: env.iter().rfind(|(name, _)| name == "HOME").map(|(_, it)| Path::new(it)),
        }
    }

    pub(super) fn reveal(&self, layout: &mut Layout) {
        for path in self.paths(TOOLCHAINS) {
            reveal_part(layout, &path);
        }
        for folder in std::env::split_paths(self.variable("PATH").unwrap_or(Path::new(""))) {
            if let Some(real) = reveal_programs(layout, &folder) {
                reveal_linked(layout, &real);
            }
        }
        for path in self.paths(SETTINGS) {
            if let Some(real) = layout.follow_fixed(&path) {
                credentials::show_without(layout, &real);
            }
        }
        self.paths(CREDENTIALS).iter().for_each(|path| layout.conceal(path));
    }

    /// Where `variable` says, or else the usual place under HOME.
    pub(super) fn place(&self, variable: &str, usual: &str) -> Option<PathBuf> {
        let usual = self.home.filter(|_| !usual.is_empty()).map(|home| home.join(usual));
        let named = self.variable(variable).and_then(|value| std::env::split_paths(value).next());
        named.or(usual).filter(|place| place.is_absolute())
    }

    fn paths(&self, table: &'static [Toolchain]) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        for &(variable, usual, parts) in table {
            if let Some(top) = self.place(variable, usual).filter(|top| top.exists()) {
                paths.extend(
                    parts.iter().map(|part| top.join(part).components().collect::<PathBuf>()),
                );
            }
        }
        paths
    }

    fn variable(&self, name: &str) -> Option<&Path> {
        self.env.iter().rfind(|(key, _)| key == name).map(|(_, value)| Path::new(value))
    }
}

/// Reveals the program that is to run, with its installation and its interpreter's.
pub(super) fn reveal_executable(layout: &mut Layout, executable: &Executable) {
    let interpreter =
        executable.interpreter.as_deref().and_then(|line| line.split_whitespace().next());
    for program in interpreter.map(Path::new).into_iter().chain([executable.found.as_path()]) {
        let Some(real) = layout.follow(program).filter(|real| real.is_file()) else {
            continue;
        };
        // A virtualenv's python is a link, and needs what is beside the link as well. The agent
        // may have chosen the path, so only a `bin` folder that really holds the program counts.
        let named = program.parent().and_then(|folder| fs::canonicalize(folder).ok());
        for folder in [named.as_deref(), real.parent()]
            .into_iter()
            .flatten()
            .filter(|folder| folder.ends_with("bin"))
        {
            reveal_programs(layout, folder);
        }
    }
    layout.reveal(&executable.canonical);
}

/// Reveals a folder of programs with what they need, and returns it if it was hidden.
fn reveal_programs(layout: &mut Layout, folder: &Path) -> Option<PathBuf> {
    let real = reveal_part(layout, folder)?;
    if let Some(prefix) = real.parent().filter(|_| real.ends_with("bin")) {
        if INSTALLATION.iter().any(|mark| prefix.join(mark).exists()) {
            reveal_part(layout, prefix);
        }
        for name in BESIDE_BIN {
            reveal_part(layout, &prefix.join(name));
        }
    }
    Some(real)
}

/// Installers put links in a folder such as `~/.local/bin`, and the programs somewhere else.
pub(super) fn reveal_linked(layout: &mut Layout, folder: &Path) {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    for link in entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink())) {
        if let Some(program) = layout.follow_fixed(&link.path()).filter(|real| real.is_file()) {
            if let Some(bin) = program.parent().filter(|folder| folder.ends_with("bin")) {
                reveal_programs(layout, bin);
            }
            reveal_part(layout, &program);
        }
    }
}

/// Reveals a hidden path and returns it, unless that would undo a whole layer, as HOME on PATH would.
pub(super) fn reveal_part(layout: &mut Layout, path: &Path) -> Option<PathBuf> {
    let real = layout.follow_fixed(path).filter(|real| !layout.shows(real))?;
    layout.above(&real).next().filter(|(top, _)| *top != real)?;
    layout.set(&real, Layer::ReadOnly);
    Some(real)
}
