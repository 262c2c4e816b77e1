//! Looks a path up in one of the built-in lists. A walk asks this of every entry, so it compares
//! only the names that share the entry's first or last byte.

use super::lists::NameList;
use crate::workspace::names::{fold_name, prefixes, split_last};

struct Name {
    folder: Option<String>,
    start: String,
    /// What follows the `*`, if there is one.
    end: Option<String>,
}

pub(super) struct NameTable {
    by_first_byte: [Vec<Name>; 256],
    /// The names that start with `*`.
    by_last_byte: [Vec<Name>; 256],
    /// The folders that names start with.
    folders: Vec<String>,
}

impl NameTable {
    pub(super) fn new(list: &NameList) -> Self {
        let empty = || std::array::from_fn(|_| Vec::new());
        let mut table = Self { by_first_byte: empty(), by_last_byte: empty(), folders: Vec::new() };
        for written in list.iter().flat_map(|(_, names)| names.split(' ')) {
            let written = written.to_ascii_lowercase();
            let (folder, last) = split_last(&written);
            let (start, end) = last.split_once('*').map_or((last, None), |(a, b)| (a, Some(b)));
            let folder = Some(folder.to_owned()).filter(|folder| !folder.is_empty());
            table.folders.extend(folder.iter().flat_map(|it| prefixes(it)).map(str::to_owned));
            let bucket = match start.bytes().next() {
                Some(first) => &mut table.by_first_byte[usize::from(first)],
                None => &mut table.by_last_byte[usize::from(last.as_bytes()[last.len() - 1])],
            };
            bucket.push(Name { folder, start: start.to_owned(), end: end.map(str::to_owned) });
        }
        table
    }

    /// Whether the last name of `path` is listed.
    pub(super) fn has_path(&self, path: &str) -> bool {
        let (folder, name) = split_last(path);
        self.has(folder, &fold_name(name))
    }

    /// The same for a name that is folded already, in the folder at the path `folder`.
    pub(super) fn has(&self, folder: &str, name: &str) -> bool {
        let (Some(first), Some(last)) = (name.bytes().next(), name.bytes().next_back()) else {
            return false;
        };
        let fits = |listed: &Name| {
            let Some(rest) = name.strip_prefix(&listed.start) else {
                return false;
            };
            listed.end.as_ref().map_or(rest.is_empty(), |end| rest.ends_with(end))
                && listed.folder.as_ref().is_none_or(|listed| ends_with(folder, listed))
        };
        self.by_first_byte[usize::from(first)].iter().any(fits)
            || self.by_last_byte[usize::from(last)].iter().any(fits)
    }

    /// Whether a listed name starts with the last names of `path`, as with `.github`.
    pub(super) fn has_folder(&self, path: &str) -> bool {
        let name = fold_name(split_last(path).1);
        self.folders.iter().any(|folder| folder.ends_with(&*name) && ends_with(path, folder))
    }
}

/// Whether the last names of `path` are those of `listed`, which is folded.
fn ends_with(path: &str, listed: &str) -> bool {
    let mut names = path.rsplit('/');
    listed.rsplit('/').all(|wanted| names.next().is_some_and(|name| fold_name(name) == wanted))
}
