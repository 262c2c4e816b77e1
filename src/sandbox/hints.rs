//! What to tell the agent after a sandboxed command has failed. A hint needs a sign in the output
//! that the sandbox was the cause, and names the narrowest remedy.

use std::path::{Path, PathBuf};

use super::layout::{Layer, Layout};
use crate::command::ChangesMode;
use crate::masking::PLACEHOLDER;
use crate::sys::{confine, files};
use crate::workspace::View;

/// How many masked files a result names.
const NAMED_FILES: usize = 10;

/// Errors as the C library, Node, Go, Java and the usual tools spell them, in lower case.
const READ_ONLY: &[&str] = &["read-only file system", "erofs"];
const BUSY: &[&str] = &["device or resource busy", "ebusy"];
const MISSING: &[&str] = &[
    "no such file",
    "enoent",
    ": not found",
    "command not found",
    "file not found",
    "directory not found",
    "was not found",
    "not found at",
    "does not exist",
    "cannot find",
];
const CROSS_DEVICE: &[&str] = &["cross-device link", "exdev"];
const FOREIGN_OWNER: &[&str] = &["value too large for defined data type", "eoverflow"];
const NO_NETWORK: &[&str] = &[
    "could not resolve",
    "couldn't resolve",
    "failure in name resolution",
    "network is unreachable",
    "eai_again",
    "enetunreach",
    "unknownhostexception",
    "dial tcp: lookup",
    "offline was specified",
];
const REFUSED: &[&str] = &["connection refused", "econnrefused", "failed to connect to"];
/// These count only as whole words, since tests and functions are named after them.
const BAD_LOGIN: &[&str] = &[
    "unauthorized",
    "unauthenticated",
    "not authorized",
    "authentication failed",
    "authentication required",
    "authenticationerror",
    "failed to authenticate",
    "unable to authenticate",
    "access denied for user",
    "403 forbidden",
    "403: forbidden",
    "http 401",
    "error 401",
    "error: 401",
    "status 401",
    "code 401",
    "e401",
    "e403",
    "eneedauth",
    "bad credentials",
    "invalid credentials",
    "invalid password",
    "invalid token",
    "invalid api key",
    "incorrect api key",
    "invalidaccesskeyid",
    "signaturedoesnotmatch",
];
const CANNOT_FORK: &[&str] =
    &["cannot fork", "fork: re", "can't start new thread", "failed to create new os thread"];

/// What a command's sandbox was like.
pub(super) struct Circumstances {
    pub mode: ChangesMode,
    pub layout: Layout,
    /// The secret files that it did not see as they are, relative to the workspace.
    pub masked: Vec<PathBuf>,
    /// With the settings that it started under.
    pub view: View,
}

fn lines_with<'a>(output: &'a str, signs: &'a [&str]) -> impl Iterator<Item = &'a str> {
    output.lines().filter(|line| {
        let line = line.to_lowercase();
        signs.iter().any(|sign| line.contains(sign))
    })
}

fn shows(output: &str, signs: &[&str]) -> bool {
    lines_with(output, signs).next().is_some()
}

/// Whether `text` has `phrase` other than within a longer name, as `process.env` has `.env`.
fn has_whole(text: &str, phrase: &str) -> bool {
    let is_in_name = |c: char| c.is_alphanumeric() || c == '_';
    text.match_indices(phrase).any(|(at, _)| {
        !text[..at].ends_with(is_in_name) && !text[at + phrase.len()..].starts_with(is_in_name)
    })
}

fn absolute_paths(line: &str) -> impl Iterator<Item = &Path> {
    let words = line.split(|c: char| c.is_whitespace() || "'\"`‘’:,()[]=".contains(c));
    words.filter(|word| word.starts_with('/') && !word.starts_with("//")).map(Path::new)
}

pub(super) fn met_foreign_owner(output: &str) -> bool {
    shows(output, FOREIGN_OWNER)
}

impl Circumstances {
    /// The masked files that the command most likely needed: those that it names, then the shallowest.
    pub(super) fn likely_needed(&self, output: &str) -> Vec<String> {
        let mut masked: Vec<&PathBuf> = self.masked.iter().collect();
        masked
            .sort_by_key(|path| (!has_whole(output, &path.to_string_lossy()), path.iter().count()));
        masked.iter().take(NAMED_FILES).map(|path| path.to_string_lossy().into_owned()).collect()
    }

    pub(super) fn hints(&self, output: &str) -> Vec<String> {
        let hints = [
            self.masks(output),
            self.refused_write(output),
            self.hidden_path(output),
            self.overlay(output),
            self.network(output),
            self.process_limit(output),
        ];
        hints.into_iter().flatten().collect()
    }

    fn masks(&self, output: &str) -> Option<String> {
        let names = self.likely_needed(output);
        let is_named = has_whole(output, names.first()?);
        let lower_case = output.to_lowercase();
        let is_bad_login = BAD_LOGIN.iter().any(|phrase| has_whole(&lower_case, phrase));
        (is_named || is_bad_login || output.contains(PLACEHOLDER))
            .then(|| format!("It saw these files with their secrets masked: {}.", names.join(", ")))
    }

    fn refused_write(&self, output: &str) -> Option<String> {
        let line = lines_with(output, READ_ONLY).chain(lines_with(output, BUSY)).next()?;
        let root = self.view.workspace.root();
        // The last path is the one that failed; an earlier one is usually the program.
        let is_program = |path: &Path| self.layout.shows(path) && files::is_executable(path);
        let outside =
            absolute_paths(line).last().filter(|path| !path.starts_with(root) && !is_program(path));
        // A new worktree or clone beside the workspace fails for want of its parent folder.
        let is_elsewhere = outside.is_some_and(|path| !self.layout.shows(path))
            || self.mode == ChangesMode::Staged && line.contains("../");
        let hint = match (outside, self.mode) {
            _ if !is_elsewhere && (line.contains(".git/") || line.contains(".git'")) => {
                "In this sandbox .git is read-only. To ask a person to run the command outside, \
                 repeat the call with `sandboxed: false`."
            }
            (Some(path), _) => {
                return Some(format!(
                    "The sandbox keeps {} read-only. Write to the workspace or /tmp, or ask the user \
                     to list its folder in `sandbox.writable`.",
                    path.display()
                ));
            }
            (None, ChangesMode::ReadOnly) => {
                "In this sandbox the workspace is read-only, but for the disposable folders that \
                 it has already. To ask a person to let it write, repeat the call with `direct: true`."
            }
            (None, ChangesMode::Direct) => {
                "In this sandbox control paths, secret files, the paths that the file rules guard \
                 and all outside the workspace are read-only. Use a file tool for such a path."
            }
            (None, ChangesMode::Staged) if shows(line, READ_ONLY) => {
                "In the sandbox only the workspace and /tmp can be written. The user can list \
                 another folder in `sandbox.writable`."
            }
            (None, ChangesMode::Staged) => return None,
        };
        Some(hint.to_owned())
    }

    /// It does not say whether the path exists outside, which would let a command probe for files.
    fn hidden_path(&self, output: &str) -> Option<String> {
        let is_hidden = |path: &&Path| {
            let is_in_real_folder =
                path.ancestors().any(|top| top.iter().count() == 2 && top.is_dir());
            let is_beyond_link =
                self.layout.above(path).any(|(_, it)| matches!(it, Layer::Link(_)));
            *self.layout.at(path) == Layer::Hidden
                && is_in_real_folder
                && !is_beyond_link
                && !path.starts_with("/proc")
        };
        let path = lines_with(output, MISSING).flat_map(absolute_paths).find(is_hidden)?;
        let text = path.to_string_lossy();
        if self.view.guards().is_secret(text.trim_start_matches('/')) || text.contains("/.ssh") {
            return Some(format!(
                "The sandbox hides credentials, such as {text}. To ask a person to run the command \
                 outside, repeat the call with `sandboxed: false`."
            ));
        }
        Some(format!(
            "The sandbox hides {}. If it exists and is needed, ask the user to list it in \
             `sandbox.readable`.",
            path.display()
        ))
    }

    fn overlay(&self, output: &str) -> Option<String> {
        let is_git_mv = |line: &str| line.starts_with("fatal: renaming ");
        let cause = match self.mode {
            ChangesMode::Staged if lines_with(output, CROSS_DEVICE).any(is_git_mv) => {
                let hint = "In a staged command `git mv` cannot rename a folder. Use \
                            `mv OLD NEW && git add -A OLD NEW`.";
                return Some(hint.to_owned());
            }
            ChangesMode::Staged if output.contains("hardlink different from source") => {
                return Some(
                    "In a staged command a local `git clone` needs `--no-hardlinks`.".into(),
                );
            }
            ChangesMode::Staged if shows(output, CROSS_DEVICE) => {
                "A staged command cannot rename a folder that existed before it, except by copying \
                 as `mv` does."
            }
            ChangesMode::Staged if met_foreign_owner(output) => {
                "A staged command cannot change what belongs to another user or group."
            }
            _ => return None,
        };
        Some(format!(
            "{cause} To run it on the real workspace, repeat the call with `direct: true`."
        ))
    }

    fn network(&self, output: &str) -> Option<String> {
        let sandbox = &self.view.settings.sandbox;
        if sandbox.network {
            return None;
        }
        let mut numbers = lines_with(output, REFUSED)
            .flat_map(|line| line.split(|c: char| !c.is_ascii_digit()))
            .peekable();
        let outside =
            if numbers.peek().is_some() { confine::outside_ports() } else { Default::default() };
        if let Some(port) =
            numbers.filter_map(|number| number.parse().ok()).find(|port| outside.contains(port))
        {
            return Some(format!(
                "The sandbox has a loopback of its own. To reach this machine's port {port}, ask the \
                 user to list `localhost:{port}` in `sandbox.network`."
            ));
        }
        let cause = match sandbox.hosts {
            _ if !shows(output, NO_NETWORK) => return None,
            None => "The configuration gives the sandbox no network.",
            Some(_) => {
                "The sandbox reaches hosts only through the proxy in `$https_proxy`, which this \
                 program did not use. Give it that proxy if it takes one."
            }
        };
        Some(format!(
            "{cause} To ask a person to run it outside, repeat the call with `sandboxed: false`."
        ))
    }

    fn process_limit(&self, output: &str) -> Option<String> {
        lines_with(output, CANNOT_FORK).next()?;
        Some(format!(
            "A sandboxed command may have {} processes and threads. Start fewer, or ask the user to \
             raise `sandbox.max-processes`.",
            self.view.settings.sandbox.max_processes
        ))
    }
}
