//! Looks at the files beneath a directory handle.
//!
//! Nothing here opens a path through a symbolic link, whenever the link appears. Paths are relative,
//! `/`-separated bytes with no `.` or `..` in them; the empty path is the directory itself.

use std::fs::File;
use std::io;

use cap_fs_ext::DirExt;
use cap_std::fs::Dir;

#[cfg(unix)]
use unix as platform;
#[cfg(windows)]
use windows as platform;

mod mapping;
mod stamps;
mod status;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

pub(crate) use mapping::{MappedFile, map_file};
pub(crate) use platform::{
    has_change_times, lower_thread_priority, read_entries, status_at, status_of, to_path,
};
pub(crate) use stamps::{FileCache, FileStamp, StampCheck};
pub(crate) use status::{Kind, Status};

/// Opens a directory, for listing it and for reaching what it holds.
pub(crate) fn open_directory(base: &Dir, path: &[u8]) -> io::Result<Dir> {
    let path = if path.is_empty() { b"." } else { path };
    #[cfg(target_os = "linux")]
    if let Some(opened) = unix::open_in_one_step(base, path, rustix::fs::OFlags::DIRECTORY) {
        return opened.map(Dir::from_std_file);
    }
    open_by_steps(base, path, platform::open_folder)
}

/// Opens a file for reading. Never waits, not even on a FIFO: the caller checks the kind.
pub(crate) fn open_file(base: &Dir, path: &[u8]) -> io::Result<File> {
    #[cfg(target_os = "linux")]
    if let Some(opened) = unix::open_in_one_step(base, path, rustix::fs::OFlags::empty()) {
        return opened;
    }
    open_by_steps(base, path, platform::open_entry)
}

fn open_by_steps<T>(
    base: &Dir,
    path: &[u8],
    open_last: impl FnOnce(&Dir, &[u8]) -> io::Result<T>,
) -> io::Result<T> {
    let mut names = path.split(|&byte| byte == b'/');
    let last = names.next_back().unwrap_or_default();
    let mut parent = None;
    for name in names {
        parent = Some(parent.as_ref().unwrap_or(base).open_dir_nofollow(to_path(name))?);
    }
    open_last(parent.as_ref().unwrap_or(base), last)
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn both_ways_of_opening_refuse_a_link_at_any_position() {
        let root = tempfile::tempdir().unwrap();
        let base = Dir::open_ambient_dir(root.path(), cap_std::ambient_authority()).unwrap();
        base.create_dir_all("a/b").unwrap();
        base.write("a/b/file", "x").unwrap();
        for (link, target) in [("la", "a"), ("a/lb", "b"), ("a/b/lfile", "file")] {
            base.symlink(target, link).unwrap();
        }
        for (path, opens) in
            [("a/b/file", true), ("la/b/file", false), ("a/lb/file", false), ("a/b/lfile", false)]
        {
            assert_eq!(open_file(&base, path.as_bytes()).is_ok(), opens, "{path}");
            let by_steps = open_by_steps(&base, path.as_bytes(), platform::open_entry);
            assert_eq!(by_steps.is_ok(), opens, "{path}");
        }
        for (path, lists) in [(".", true), ("a/b", true), ("la/b", false), ("a/lb", false)] {
            let by_steps = open_by_steps(&base, path.as_bytes(), platform::open_folder);
            for dir in [open_directory(&base, path.as_bytes()), by_steps] {
                assert_eq!(
                    dir.and_then(|dir| read_entries(&dir, |_, _| true)).is_ok(),
                    lists,
                    "{path}"
                );
            }
        }
    }
}
