//! Translates between git's names, which start at the top of a repository, and the workspace's.

/// The files that say how git treats the others in their folder and beneath it.
pub(super) const RULE_FILES: [&[u8]; 2] = [b".gitattributes", b".gitignore"];

/// The folders above `path` from the top down, without the top itself.
pub(super) fn folders_above(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    memchr::memchr_iter(b'/', path).map(|slash| &path[..slash])
}

/// A path's folder, which is empty for the top, and its last name.
pub(super) fn split_last(path: &[u8]) -> (&[u8], &[u8]) {
    memchr::memrchr(b'/', path).map_or((b"", path), |slash| (&path[..slash], &path[slash + 1..]))
}

/// Whether `path` is `folder` or lies beneath it.
pub(super) fn is_within(path: &[u8], folder: &[u8]) -> bool {
    folder.is_empty() || matches!(path.strip_prefix(folder), Some([] | [b'/', ..]))
}

/// How a repository lies to the workspace. A folder here ends in a slash.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Placement {
    /// The workspace is this folder of the repository; empty if they are the same.
    Around(String),
    /// The repository is this folder of the workspace.
    Within(String),
}

impl Placement {
    pub(super) fn nested_at(&self) -> Option<&str> {
        match self {
            Self::Around(_) => None,
            Self::Within(folder) => folder.strip_suffix('/'),
        }
    }

    /// git's name for a workspace path, unless that is no part of the repository. It is empty for
    /// the top and for a folder above it.
    pub(super) fn in_repository(&self, path: &[u8]) -> Option<Vec<u8>> {
        match self {
            Self::Around(folder) if path.is_empty() => Some(folder.trim_end_matches('/').into()),
            Self::Around(folder) => Some([folder.as_bytes(), path].concat()),
            Self::Within(folder) if is_within(folder.as_bytes(), path) => Some(Vec::new()),
            Self::Within(folder) => path.strip_prefix(folder.as_bytes()).map(<[u8]>::to_vec),
        }
    }

    /// The workspace's name for one of git's.
    pub(super) fn shown(&self, name: &[u8]) -> String {
        let name = self.respell(name, b"", false);
        if name.is_empty() { "./".into() } else { String::from_utf8_lossy(&name).into_owned() }
    }

    /// The same for a name as a patch spells it: perhaps quoted, and led by a `side` such as `a/`.
    pub(super) fn in_patch(&self, spelt: &[u8], side: &[u8]) -> Vec<u8> {
        self.respell(spelt, side, spelt.starts_with(b"\""))
    }

    /// Quoting never touches a slash, so folders can be counted off without undoing it.
    fn respell(&self, name: &[u8], side: &[u8], quoted: bool) -> Vec<u8> {
        let (lead, name) = name.split_at((usize::from(quoted) + side.len()).min(name.len()));
        match self {
            Self::Within(folder) => [lead, folder.as_bytes(), name].concat(),
            Self::Around(folder) => {
                let depth = folder.matches('/').count();
                let rest = name.splitn(depth + 1, |&byte| byte == b'/').nth(depth);
                [lead, rest.unwrap_or_default()].concat()
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_move_to_the_workspace() {
        let around = Placement::Around("x/y/".into());
        assert_eq!(around.shown(b"x/y/z/a"), "z/a");
        assert_eq!(around.shown(b"x/y/"), "./");
        assert_eq!(around.in_patch(br#""a/x/y/t\tb""#, b"a/"), br#""a/t\tb""#);
        assert_eq!(Placement::Within("sub/".into()).in_patch(b"b/f", b"b/"), b"b/sub/f");
    }
}
