//! The git program: where it is, whether it is new enough, and what every call to it starts from.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::process::GitInvocation;
use crate::base::{Cancel, Code, Result};
use crate::command::{child_environment, find_program};
use crate::workspace::View;

/// The oldest version that is tested. Before 2.32, git cannot be told to ignore the global file.
const OLDEST: (u32, u32) = (2, 33);

/// Where the user's own configuration and ignore rules are. No other `GIT_*` variable gets through.
const USER_VARIABLES: [&str; 4] =
    ["XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM"];

const ALWAYS_SET: [(&str, &str); 8] = [
    ("GIT_OPTIONAL_LOCKS", "0"),
    ("GIT_NO_LAZY_FETCH", "1"),
    ("GIT_ALLOW_PROTOCOL", ""),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GIT_LITERAL_PATHSPECS", "1"),
    ("GIT_NO_REPLACE_OBJECTS", "1"),
    ("GIT_FLUSH", "0"),
    ("LC_ALL", "C"),
];

pub(super) struct Program {
    path: PathBuf,
    env: Vec<(OsString, OsString)>,
}

impl Program {
    pub(super) fn find(view: &View) -> Result<Self> {
        let mut env = child_environment(&view.settings);
        env.retain(|(name, _)| !name.as_encoded_bytes().starts_with(b"GIT_"));
        env.extend(USER_VARIABLES.iter().filter_map(|n| Some((n.into(), std::env::var_os(n)?))));
        env.extend(ALWAYS_SET.map(|(name, value)| (name.into(), value.into())));
        // A filter is found on PATH, where the agent must not be able to put one.
        let writable = view.settings.sandbox.writable.iter().map(PathBuf::as_path);
        let untrusted: Vec<&Path> = writable.chain([view.workspace.root()]).collect();
        for (_, path) in env.iter_mut().filter(|(name, _)| name.eq_ignore_ascii_case("PATH")) {
            let folders = std::env::split_paths(path).filter(|folder| {
                let real = dunce::canonicalize(folder).unwrap_or_else(|_| folder.clone());
                !untrusted.iter().any(|top| folder.starts_with(top) || real.starts_with(top))
            });
            *path = std::env::join_paths(folders).unwrap_or_default();
        }
        Ok(Self { path: find_program("git", view)?, env })
    }

    /// git in `folder`, where it reads the real git directory. Only for looking up names.
    pub(super) fn git<'a>(
        &self,
        folder: &Path,
        args: impl IntoIterator<Item = &'a str>,
    ) -> GitInvocation {
        // Nothing can exist beneath a file, so no hook runs there and Git LFS installs none. On
        // Windows it would take `/dev/null` for a folder of the working tree.
        let mut no_hooks = OsString::from("core.hooksPath=");
        no_hooks.push(self.path.join("hooks"));
        let command = GitInvocation::new(&self.path, folder, self.env.clone());
        command.args(["--no-pager", "-c", "core.fsmonitor=", "-c"]).arg(no_hooks).args(args)
    }

    /// git in a git directory that we have made, where it reads no other configuration.
    pub(super) fn isolated_git(&self, git_dir: &Path, top: &Path) -> GitInvocation {
        (self.git(top, []).env("GIT_DIR", git_dir).env("GIT_WORK_TREE", top))
            .env("GIT_CONFIG_GLOBAL", "/dev/null")
            .env("GIT_CONFIG_NOSYSTEM", "1")
    }

    pub(super) fn home(&self) -> PathBuf {
        self.variable("HOME").or_else(dirs::home_dir).unwrap_or_default()
    }

    /// Holds the user's `config`, `ignore` and `attributes`.
    pub(super) fn user_folder(&self) -> PathBuf {
        let named = self.variable("XDG_CONFIG_HOME").filter(|folder| folder != Path::new(""));
        named.unwrap_or_else(|| self.home().join(".config")).join("git")
    }

    /// Where the system's attributes are, as distributions build git and as it builds by itself.
    pub(super) fn system_attributes(&self) -> [PathBuf; 2] {
        let prefix = self.path.ancestors().nth(2).unwrap_or(&self.path);
        [Path::new("/"), prefix].map(|prefix| prefix.join("etc/gitattributes"))
    }

    pub(super) fn variable(&self, wanted: &str) -> Option<PathBuf> {
        self.env.iter().rfind(|(name, _)| name == wanted).map(|(_, value)| value.into())
    }

    /// The version, provided that it is new enough.
    pub(super) fn version(&self, folder: &Path, cancel: &Cancel) -> Result<String> {
        let said = self.git(folder, ["version"]).text(cancel)?;
        let version = said.trim().trim_start_matches("git version ");
        let mut numbers = version.split('.').map(|part| part.parse().unwrap_or(0));
        if numbers.next().zip(numbers.next()) >= Some(OLDEST) {
            return Ok(version.to_owned());
        }
        let (major, minor) = OLDEST;
        Err(Code::GitFailed.error(format!(
            "The git tools need git {major}.{minor} or newer, and this is {version:.40}. \
                 Install a newer git; `execution.path` can say where it is."
        )))
    }
}
