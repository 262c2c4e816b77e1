//! The values that a change to a repository is made of.

use std::fmt;

use serde::{Deserialize, Serialize};

/// One thing's value before a change and after it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Move<T> {
    pub before: T,
    pub after: T,
}

impl<T: PartialEq> Move<T> {
    pub(crate) fn is_change(&self) -> bool {
        self.before != self.after
    }
}

impl<T: Clone> Move<T> {
    pub(super) fn reversed(&self) -> Self {
        Self { before: self.after.clone(), after: self.before.clone() }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Head {
    /// The branch's full name, unless `HEAD` is detached.
    pub branch: Option<String>,
    /// `None` before the branch's first commit.
    pub commit: Option<String>,
}

impl Head {
    /// The branch's short name, or else the commit.
    pub(crate) fn name(&self) -> &str {
        match &self.branch {
            Some(name) => name.strip_prefix("refs/heads/").unwrap_or(name),
            None => self.commit.as_deref().unwrap_or_default(),
        }
    }
}

/// A small file or a link in a git directory.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct GitDirFile {
    /// The content, or the link's target.
    pub bytes: ByteString,
    pub kind: GitDirFileKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum GitDirFileKind {
    File,
    Executable,
    Link,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct StashEntry {
    pub id: String,
    pub message: String,
}

/// What an index entry says, without the `stat` data that git only caches there.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct IndexEntry {
    pub mode: u32,
    pub id: String,
    /// 1 to 3 for the sides of a conflict.
    #[serde(default, skip_serializing_if = "is_default")]
    pub stage: u8,
    #[serde(default, skip_serializing_if = "is_default")]
    pub assume_unchanged: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub skip_worktree: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub intent_to_add: bool,
}

impl IndexEntry {
    /// Whether it names a submodule's commit.
    pub(crate) fn is_gitlink(&self) -> bool {
        self.mode == 0o160_000
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Commit {
    /// The short id and the subject.
    pub title: String,
    /// Lines such as `M src/a.rs`.
    pub files: Vec<String>,
}

/// A path or text as git has it, in any encoding. It is stored with one character for each byte.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub(crate) struct ByteString(pub Vec<u8>);

impl From<String> for ByteString {
    fn from(stored: String) -> Self {
        Self(stored.chars().map(|character| character as u8).collect())
    }
}

impl From<ByteString> for String {
    fn from(bytes: ByteString) -> Self {
        bytes.0.into_iter().map(char::from).collect()
    }
}

impl fmt::Display for ByteString {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&String::from_utf8_lossy(&self.0))
    }
}
