//! The git program: where it is, whether it is new enough, and what every call to it starts from.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use super::output::Whole;
use super::task::{self, Ran, Sink, Task};
use crate::base::{Code, Result};
use crate::command::{child_environment, find_program};
use crate::sys::{Input, Launch};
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

const ALWAYS_FIRST: [&str; 5] =
    ["--no-pager", "-c", "core.fsmonitor=", "-c", "core.hooksPath=/dev/null"];

pub(super) struct Program {
    path: PathBuf,
    env: Vec<(OsString, OsString)>,
}

/// One git command line, not yet started.
#[derive(Clone)]
pub(super) struct Call {
    program: PathBuf,
    args: Vec<OsString>,
    cwd: PathBuf,
    env: Vec<(OsString, OsString)>,
    input: Option<Vec<u8>>,
}

impl Program {
    pub(super) fn find(view: &View) -> Result<Self> {
        let mut env = child_environment(&view.settings);
        env.retain(|(name, _)| !name.as_encoded_bytes().starts_with(b"GIT_"));
        env.extend(USER_VARIABLES.iter().filter_map(|n| Some((n.into(), std::env::var_os(n)?))));
        env.extend(ALWAYS_SET.map(|(name, value)| (name.into(), value.into())));
        Ok(Self { path: find_program("git", view)?, env })
    }

    /// git in `folder`, where it reads the real git directory. Only for looking up names.
    pub(super) fn git<'a>(&self, folder: &Path, args: impl IntoIterator<Item = &'a str>) -> Call {
        Call {
            program: self.path.clone(),
            args: ALWAYS_FIRST.into_iter().chain(args).map(OsString::from).collect(),
            cwd: folder.to_owned(),
            env: self.env.clone(),
            input: None,
        }
    }

    pub(super) fn variable(&self, wanted: &str) -> Option<PathBuf> {
        self.env.iter().rfind(|(name, _)| name == wanted).map(|(_, value)| value.into())
    }

    /// The version, provided that it is new enough.
    pub(super) fn version(&self, folder: &Path) -> Result<Task<String>> {
        self.git(folder, ["version"]).text()?.map(|said| {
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
        })
    }
}

impl Call {
    pub(super) fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    pub(super) fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.args.extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
        self
    }

    pub(super) fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.env.push((name.into(), value.as_ref().to_owned()));
        self
    }

    pub(super) fn input(self, bytes: impl Into<Vec<u8>>) -> Self {
        Self { input: Some(bytes.into()), ..self }
    }

    /// Runs it, and leaves a failure for the caller to judge.
    pub(super) fn attempt<S: Sink>(self, sink: S) -> Result<Task<Ran<S>>> {
        let Self { program, args, cwd, env, input } = self;
        let input = input.map_or(Input::Null, Input::Bytes);
        task::start(Launch { program, args, cwd, env, input, ..Launch::default() }, sink)
    }

    pub(super) fn run<S: Sink>(self, sink: S) -> Result<Task<S>> {
        self.attempt(sink)?.map(Ran::succeeded)
    }

    /// Runs a command whose output is short.
    pub(super) fn text(self) -> Result<Task<String>> {
        self.run(Whole::default())?.map(Whole::into_text)
    }
}
