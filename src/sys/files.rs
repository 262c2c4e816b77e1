//! Opens, makes and renames files by path, in the ways that differ between platforms.

use std::fs::{self, OpenOptions};
use std::io;
#[cfg(unix)]
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
#[cfg(windows)]
use std::os::windows::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

/// Options under which a new file is for its owner alone. On Windows it inherits its folder's list.
pub(crate) fn private_file() -> OpenOptions {
    #[cfg_attr(not(unix), expect(unused_mut))]
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    options.mode(0o600);
    options
}

/// Whether `path` leads to a regular file that this user may execute.
pub(crate) fn is_executable(path: &Path) -> bool {
    #[cfg(unix)]
    if rustix::fs::access(path, rustix::fs::Access::EXEC_OK).is_err() {
        return false;
    }
    path.is_file()
}

/// Opens a program for hashing and starting. On Windows nobody can write, rename or delete the file
/// while it is open. On Unix a FIFO in its place does not block.
pub(crate) fn open_executable(path: &Path) -> io::Result<fs::File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    options.custom_flags(libc::O_NONBLOCK);
    #[cfg(windows)]
    options.share_mode(windows_sys::Win32::Storage::FileSystem::FILE_SHARE_READ);
    let opened = options.read(true).open(path);
    // A Store alias, such as `python.exe`, is a reparse point that only starting it can follow.
    #[cfg(windows)]
    if opened.as_ref().is_err_and(|error| error.raw_os_error() == Some(1920)) {
        use windows_sys::Win32::Storage::FileSystem::FILE_FLAG_OPEN_REPARSE_POINT;
        return options.custom_flags(FILE_FLAG_OPEN_REPARSE_POINT).open(path);
    }
    opened
}

/// Opens a file without waiting, should a FIFO have taken its place.
pub(crate) fn open_to_read(path: &Path) -> io::Result<fs::File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    options.custom_flags(libc::O_NONBLOCK);
    options.read(true).open(path)
}

/// Gives the owner every right to a folder in the state root, which may have mode 000.
#[cfg_attr(not(unix), expect(unused_variables))]
pub(crate) fn open_up_folder(path: &Path) -> io::Result<()> {
    #[cfg(unix)]
    rustix::fs::chmod(path, rustix::fs::Mode::RWXU)?;
    Ok(())
}

/// Makes a folder and its missing parents, for their owner alone.
pub(crate) fn create_private_dir(path: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    builder.mode(0o700);
    builder.recursive(true).create(path)
}

/// `None` in place of the error that the file is not there.
pub(crate) fn unless_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// Runs a rename or a removal, again for up to a second if Windows refuses. It does so while any
/// other program has the file open, and readers, indexers and virus scanners all do for a moment.
pub(crate) fn retry_while_in_use(mut attempt: impl FnMut() -> io::Result<()>) -> io::Result<()> {
    /// `ERROR_ACCESS_DENIED` and `ERROR_SHARING_VIOLATION`.
    const IN_USE: [Option<i32>; 2] = [Some(5), Some(32)];
    for pause in 1..45 {
        match attempt() {
            Err(error) if cfg!(windows) && IN_USE.contains(&error.raw_os_error()) => {
                std::thread::sleep(Duration::from_millis(pause));
            }
            result => return result,
        }
    }
    attempt()
}

/// Starts writing `file` out, and frees the memory that caches what has been written. It is a hint,
/// which only Linux is given.
#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
pub(crate) fn release_cache(file: &fs::File) {
    #[cfg(target_os = "linux")]
    let _ = rustix::fs::fadvise(file, 0, None, rustix::fs::Advice::DontNeed);
}
