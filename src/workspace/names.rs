//! Compares names as the most lenient file system would, on every platform, since a Linux server
//! may well be looking at a Windows or macOS disk.

use std::borrow::Cow;

/// Removes what NTFS or HFS+ would not count as part of a name, and folds case and composition.
pub(super) fn fold_name(name: &str) -> Cow<'_, str> {
    let is_plain = |byte: u8| byte.is_ascii() && !byte.is_ascii_uppercase() && byte != b':';
    if name.bytes().all(is_plain) {
        return Cow::Borrowed(name.trim_end_matches(['.', ' ']));
    }
    let is_ignored = |c| matches!(c, '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{206a}'..='\u{206f}' | '\u{feff}');
    let without_stream = name.split_once(':').map_or(name, |(file, _)| file);
    let mut folded = if name.is_ascii() {
        without_stream.to_ascii_lowercase()
    } else {
        crate::config::fold(&without_stream.replace(is_ignored, ""))
    };
    folded.truncate(folded.trim_end_matches(['.', ' ']).len());
    Cow::Owned(folded)
}

pub(super) fn fold_path(path: &str) -> String {
    path.split('/').map(fold_name).collect::<Vec<_>>().join("/")
}

/// Whether some file system takes `name` to mean `.git`.
pub(super) fn is_git(name: &[u8]) -> bool {
    matches!(name, [b'.' | 0x80.., ..] | [b'g' | b'G', b'i' | b'I' | 0x80.., ..])
        && matches!(&*fold_name(&String::from_utf8_lossy(name)), ".git" | "git~1")
}

/// The id of a change follows this in the names of its temporary files.
pub(crate) const TEMPORARY_NAME_START: &str = ".toolhub-";

/// Whether the path is that of a file which a change makes, and removes before it ends.
pub(crate) fn is_temporary(path: &[u8]) -> bool {
    let name = without_slash(path).rsplit(|&byte| byte == b'/').next().unwrap_or(path);
    name.strip_prefix(TEMPORARY_NAME_START.as_bytes()).is_some_and(|id| id.starts_with(b"chg_"))
}

/// A path's folder, which is empty for the root, and its last name.
pub(crate) fn split_last(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

/// The folders above a path, from the top down, without the root.
pub(crate) fn parent_folders(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(end, _)| &path[..end])
}

/// The folders above `path` from the top down, without the root, and then `path` itself.
pub(super) fn prefixes(path: &str) -> impl Iterator<Item = &str> {
    let ends = path.match_indices('/').map(|(at, _)| at).chain([path.len()]);
    ends.filter(|&end| end > 0).map(|end| &path[..end])
}

/// A folder's path without the slash that ends it.
pub(super) fn without_slash(path: &[u8]) -> &[u8] {
    path.strip_suffix(b"/").unwrap_or(path)
}

/// Whether `path` is `folder` or lies beneath it.
pub(crate) fn is_within(path: impl AsRef<[u8]>, folder: impl AsRef<[u8]>) -> bool {
    matches!(path.as_ref().strip_prefix(folder.as_ref()), Some([] | [b'/', ..]))
}
