//! Turns a path as an agent spelt it into a [`RelPath`], without touching the disk.
//!
//! The platform is a parameter, so the Windows rules are tested everywhere.

use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::names::{is_git, is_within};
use crate::base::{Code, Platform, Result, ToolError};

/// The longest path that Linux takes, and far more than any project needs.
const MAX_BYTES: usize = 4095;

/// A place in the workspace: `/`-separated, with no empty, `.` or `..` part, and under a
/// `.git` only by [`Self::parse_allowing_git`]. The root is `.`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct RelPath(String);

/// Why a spelling names no place that the file tools may use.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum PathError {
    #[error("The path is outside the workspace. Use a path relative to the workspace root.")]
    Outside,
    #[error("The file tools do not reach into .git. Use the git tools to look at the repository.")]
    Git,
    #[error("The path is longer than the limit of {MAX_BYTES} bytes.")]
    TooLong,
    #[error("The path holds a NUL character, which no file name can.")]
    Nul,
    #[error("`{name}` is not a usable name on Windows: it {problem}.")]
    Windows { name: String, problem: &'static str },
}

impl RelPath {
    pub(crate) fn root() -> Self {
        Self(".".to_owned())
    }

    /// Checks `given`, which is relative to the workspace at `root`, or absolute and inside it.
    pub(crate) fn parse_in(given: &str, root: &str, platform: Platform) -> Result<Self, PathError> {
        let path = Self::parse_with_git(given, root, platform)?;
        if path.is_in_git() { Err(PathError::Git) } else { Ok(path) }
    }

    fn parse_with_git(given: &str, root: &str, platform: Platform) -> Result<Self, PathError> {
        if given.len() > MAX_BYTES {
            return Err(PathError::TooLong);
        }
        if given.contains('\0') {
            return Err(PathError::Nul);
        }
        let windows = platform == Platform::Windows;
        let mut parts = Vec::new();
        let (anchor, rest) = split_anchor(given, windows);
        for part in split(rest, windows) {
            match part {
                ".." => drop(parts.pop().ok_or(PathError::Outside)?),
                _ => parts.push(part),
            }
        }
        let mut parts = parts.into_iter();
        if let Some(anchor) = anchor {
            let (root_anchor, root) = split_anchor(root, windows);
            let same = |a: &str, b: &str| a == b || windows && a.to_lowercase() == b.to_lowercase();
            let inside = root_anchor.is_some_and(|expected| same(expected, anchor))
                && split(root, windows).all(|name| parts.next().is_some_and(|p| same(p, name)));
            if !inside {
                return Err(PathError::Outside);
            }
        }
        for name in parts.as_slice() {
            if windows && let Some(problem) = windows_problem(name) {
                if is_git(name.as_bytes()) {
                    return Err(PathError::Git);
                }
                return Err(PathError::Windows { name: (*name).to_owned(), problem });
            }
        }
        Ok(if parts.len() == 0 { Self::root() } else { Self(parts.as_slice().join("/")) })
    }

    /// Checks a relative path by this platform's rules. With no root, no absolute one passes.
    pub(crate) fn parse(relative: &str) -> Result<Self> {
        Ok(Self::parse_in(relative, "", crate::sys::PLATFORM)?)
    }

    /// For what a command has changed, which no tool's argument can name.
    pub(crate) fn parse_allowing_git(relative: &str) -> Result<Self> {
        Ok(Self::parse_with_git(relative, "", crate::sys::PLATFORM)?)
    }

    pub(crate) fn is_in_git(&self) -> bool {
        self.0.split('/').any(|name| is_git(name.as_bytes()))
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }

    pub(crate) fn as_path(&self) -> &Path {
        Path::new(&self.0)
    }

    /// The form that `sys::tree` takes, in which the root is empty.
    pub(crate) fn as_bytes(&self) -> &[u8] {
        if self.is_root() { b"" } else { self.0.as_bytes() }
    }

    pub(crate) fn is_root(&self) -> bool {
        self.0 == "."
    }

    /// Whether this is `folder` or lies beneath it.
    pub(crate) fn starts_with(&self, folder: &Self) -> bool {
        folder.is_root() || is_within(&self.0, &folder.0)
    }
}

/// A stored path is checked again when it is read back.
impl TryFrom<String> for RelPath {
    type Error = ToolError;

    fn try_from(stored: String) -> Result<Self> {
        Self::parse(&stored)
    }
}

impl From<PathError> for ToolError {
    fn from(error: PathError) -> Self {
        let code = match error {
            PathError::Outside => Code::OutsideWorkspace,
            PathError::Git => Code::ProtectedPath,
            PathError::TooLong | PathError::Nul | PathError::Windows { .. } => Code::InvalidPath,
        };
        code.error(error.to_string())
    }
}

impl fmt::Display for RelPath {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

fn split(path: &str, windows: bool) -> impl Iterator<Item = &str> {
    path.split(move |c| c == '/' || windows && c == '\\').filter(|part| !matches!(*part, "" | "."))
}

/// Splits off what makes a path absolute: `/`, a drive such as `C:`, or `//` before a server.
fn split_anchor(path: &str, windows: bool) -> (Option<&str>, &str) {
    match path.as_bytes() {
        [b'/', ..] if !windows => (Some("/"), path),
        _ if !windows => (None, path),
        [b'/' | b'\\', b'/' | b'\\', b'?' | b'.', b'/' | b'\\', rest @ ..] => match rest {
            [b'U' | b'u', b'N' | b'n', b'C' | b'c', b'/' | b'\\', ..] => (Some("//"), &path[8..]),
            [_, b':', b'/' | b'\\', ..] => (Some(&path[4..6]), &path[6..]),
            _ => (Some("device"), &path[4..]),
        },
        [b'/' | b'\\', b'/' | b'\\', ..] => (Some("//"), path),
        // Editors hand out the path of a file URI, `/C:/project`.
        [b'/', _, b':', b'/', ..] => (Some(&path[1..3]), &path[3..]),
        [b'/' | b'\\', ..] => (Some("/"), path),
        [_, b':', b'/' | b'\\', ..] => (Some(&path[..2]), &path[2..]),
        _ => (None, path),
    }
}

/// Names that Windows takes to mean something other than a file of that name.
fn windows_problem(name: &str) -> Option<&'static str> {
    let (stem, extension) = name.split_once('.').unwrap_or((name, ""));
    if name.contains(':') {
        Some("holds a colon, which names a drive or a data stream")
    } else if name.contains(|c| matches!(c, '\0'..='\x1f' | '<' | '>' | '"' | '|' | '?' | '*')) {
        Some("holds a reserved character")
    } else if name.ends_with(['.', ' ']) {
        Some("ends with a dot or a space, which Windows would drop")
    } else if is_device(&stem.trim_end_matches(' ').to_ascii_uppercase()) {
        Some("names a device")
    } else if is_short_alias(stem) && extension.chars().count() <= 3 {
        Some("has the form of an 8.3 alias; use the long name")
    } else {
        None
    }
}

fn is_device(stem: &str) -> bool {
    let port = stem.strip_prefix("COM").or_else(|| stem.strip_prefix("LPT"));
    matches!(stem, "CON" | "PRN" | "AUX" | "NUL" | "CONIN$" | "CONOUT$")
        || port.is_some_and(|number| {
            matches!(number, "¹" | "²" | "³") || matches!(number.as_bytes(), [b'0'..=b'9'])
        })
}

fn is_short_alias(stem: &str) -> bool {
    let number = stem.rsplit_once('~').map_or("", |(_, number)| number);
    stem.chars().count() <= 8 && !number.is_empty() && number.bytes().all(|b| b.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn linux(given: &str) -> Result<String, PathError> {
        RelPath::parse_in(given, "/srv/ws", Platform::Linux).map(|path| path.0)
    }

    fn windows(given: &str, root: &str) -> Result<String, PathError> {
        RelPath::parse_in(given, root, Platform::Windows).map(|path| path.0)
    }

    #[test]
    fn spellings_of_one_place_agree() {
        for given in ["a/b", "./a//b/", "a/x/../b", "/srv/ws/a/b", "/srv/./x/../ws/a/b"] {
            assert_eq!(linux(given).unwrap(), "a/b", "{given}");
        }
        for given in ["", ".", "a/..", "/srv/ws", "/srv/ws/"] {
            assert_eq!(linux(given).unwrap(), ".", "{given}");
        }
    }

    #[test]
    fn nothing_outside_passes() {
        for given in
            ["..", "a/../../ws/a", "/", "/srv", "/srv/ws-evil/a", "/srv/WS/a", "/srv/ws/.."]
        {
            assert_eq!(linux(given), Err(PathError::Outside), "{given}");
        }
        assert_eq!(linux("a\0b"), Err(PathError::Nul));
        assert_eq!(linux(&"a".repeat(MAX_BYTES + 1)), Err(PathError::TooLong));
        for stored in ["../a", "/a", ".git/config"] {
            assert!(serde_json::from_value::<RelPath>(stored.into()).is_err(), "{stored}");
        }
    }

    #[test]
    fn every_alias_of_git_is_refused_on_every_platform() {
        for name in
            [".git", ".GIT", ".git.", ".git ", "GIT~1", ".git::$INDEX_ALLOCATION", ".g\u{200c}it"]
        {
            let given = format!("a/{name}/config");
            assert_eq!(linux(&given), Err(PathError::Git), "{name}");
            assert_eq!(windows(&given, r"C:\ws"), Err(PathError::Git), "{name}");
        }
        for name in [".gitignore", ".github", "git", "a.git", ".git.bak"] {
            assert_eq!(linux(name).unwrap(), name);
        }
    }

    #[test]
    fn windows_knows_the_workspace_by_drive_case_and_prefix() {
        for root in [r"C:\Work\Ünï", r"\\?\C:\Work\Ünï"] {
            for given in [
                r"Src\a.rs",
                r"c:\work\üNÏ\Src\a.rs",
                "C:/Work/Ünï/Src/a.rs",
                r"\\?\C:\Work\Ünï\Src\a.rs",
                r"\\.\c:\Work\Ünï\Src\a.rs",
                "/c:/Work/Ünï/Src/a.rs",
            ] {
                assert_eq!(windows(given, root).unwrap(), "Src/a.rs", "{given}");
            }
            for given in [
                r"D:\Work\Ünï\a",
                r"C:\Work\Ünï2\a",
                r"\Work\Ünï\a",
                r"..\a",
                r"\\C:\Work\Ünï\a",
                r"\\.\PhysicalDrive0",
                r"\\?\GLOBALROOT\Device\a",
            ] {
                assert_eq!(windows(given, root), Err(PathError::Outside), "{given}");
            }
        }
    }

    #[test]
    fn windows_knows_a_workspace_on_a_share() {
        for root in [r"\\nas\share\ws", r"\\?\UNC\nas\share\ws"] {
            for given in [r"\\NAS\Share\ws\a", "//nas/share/ws/a", r"\\?\unc\nas\share\ws\a"] {
                assert_eq!(windows(given, root).unwrap(), "a", "{given}");
            }
            for given in [r"\\other\share\ws\a", r"\nas\share\ws\a", r"\\?\nas\share\ws\a"] {
                assert_eq!(windows(given, root), Err(PathError::Outside), "{given}");
            }
        }
    }

    #[test]
    fn windows_refuses_devices_streams_and_aliases_that_linux_takes() {
        for name in [
            "a:s",
            "C:a",
            "a::$DATA",
            "NUL.txt",
            "nul .txt",
            "con",
            "COM¹",
            "lpt9.a.b",
            "CONOUT$",
            "x.bat. ",
            "a.",
            "...",
            "ENV~1",
            "MCP~1.JSO",
            "VSCODE~1/a",
            "a*",
            "a\u{1}",
        ] {
            assert!(matches!(windows(name, r"C:\ws"), Err(PathError::Windows { .. })), "{name}");
            assert_eq!(linux(name).unwrap(), name);
        }
        for name in ["console.txt", "COM10", "null", "a~b", "notes.txt~", "chapter-one~1.txt"] {
            assert_eq!(windows(name, r"C:\ws").unwrap(), name);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 2000, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn an_accepted_path_is_plain_and_stable(
            given in r"(\.\.|\.|/|\\|/srv/ws|C:|C:\\ws|\\\\\?\\|UNC|\.git|\.GIT|a|é|:| ){0,8}",
            on_windows: bool,
        ) {
            let parse = |given: &str| if on_windows { windows(given, r"C:\ws") } else { linux(given) };
            if let Ok(path) = parse(&given) && path != "." {
                for name in path.split('/') {
                    prop_assert!(!matches!(name.to_lowercase().as_str(), "" | "." | ".." | ".git"));
                    prop_assert!(!on_windows || !name.contains(['\\', ':']));
                }
                prop_assert_eq!(parse(&path), Ok(path));
            }
        }
    }
}
