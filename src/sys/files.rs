//! Private files and folders, and what one `stat` says about a file.

use std::fs::{self, Metadata, OpenOptions};
use std::io;
#[cfg(unix)]
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
#[cfg(windows)]
use std::os::windows::fs::OpenOptionsExt;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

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

/// Makes a folder and its missing parents, for their owner alone.
pub(crate) fn create_private_dir(path: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    builder.mode(0o700);
    builder.recursive(true).create(path)
}

/// Runs `rename`, again for up to a second if Windows refuses. It does so while any other program has
/// the file open, and readers, indexers and virus scanners all do for a moment.
pub(crate) fn outlasting_readers(mut rename: impl FnMut() -> io::Result<()>) -> io::Result<()> {
    /// `ERROR_ACCESS_DENIED` and `ERROR_SHARING_VIOLATION`.
    const IN_USE: [Option<i32>; 2] = [Some(5), Some(32)];
    for pause in 1..45 {
        match rename() {
            Err(error) if cfg!(windows) && IN_USE.contains(&error.raw_os_error()) => {
                std::thread::sleep(Duration::from_millis(pause));
            }
            result => return result,
        }
    }
    rename()
}

/// Starts writing `file` out, and frees the memory that caches what has been written. It is a hint,
/// which only Linux is given.
#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
pub(crate) fn release_cache(file: &fs::File) {
    #[cfg(target_os = "linux")]
    let _ = rustix::fs::fadvise(file, 0, None, rustix::fs::Advice::DontNeed);
}

/// A file's identity, size and times. If a settled stamp is unchanged, so is the file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct FileStamp {
    pub size: u64,
    pub identity: (u64, u64),
    /// In nanoseconds since the epoch, which keeps a stamp small: a tree has one for each file.
    pub(super) modified: u64,
    /// On Unix the status-change time, which no program can set back.
    pub(super) changed: u64,
}

impl FileStamp {
    /// The stamp of the file at `path`, following links, or `None` if it cannot be reached.
    pub(crate) fn at(path: &Path) -> Option<Self> {
        fs::metadata(path).ok().as_ref().map(Self::of)
    }

    pub(crate) fn of(metadata: &Metadata) -> Self {
        let modified = metadata.modified().map(since_epoch).unwrap_or_default();
        #[cfg(unix)]
        let (identity, changed) = (
            (metadata.dev(), metadata.ino()),
            Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32),
        );
        #[cfg(not(unix))]
        let (identity, changed) = ((0, 0), modified);
        Self::new(metadata.len(), identity, modified, changed)
    }

    /// The times count from the epoch.
    pub(super) fn new(
        size: u64,
        identity: (u64, u64),
        modified: Duration,
        changed: Duration,
    ) -> Self {
        let [modified, changed] = [modified, changed].map(|time| time.as_nanos() as u64);
        Self { size, identity, modified, changed }
    }

    /// Whether the last change lies so far before `seen`, a time no later than the `stat`, that
    /// another change could not have got the same times. Clocks behind file times tick every 16 ms
    /// at worst, or every two seconds on file systems that keep no fractions.
    pub(super) fn is_reliable(&self, seen: SystemTime) -> bool {
        let changed = Duration::from_nanos(self.changed);
        let tick = if changed.subsec_nanos() == 0 { 2100 } else { 25 };
        changed + Duration::from_millis(tick) < since_epoch(seen)
    }
}

fn since_epoch(time: SystemTime) -> Duration {
    time.duration_since(UNIX_EPOCH).unwrap_or_default()
}
