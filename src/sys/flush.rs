//! Makes files and folders survive a power cut.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::path::Path;

use cap_std::fs::Dir;

use super::replace::reopen;

/// Makes a file survive a power cut. On macOS that takes `F_FULLFSYNC`, which SMB and exFAT refuse;
/// there a plain `fsync` is all that can be had.
pub(crate) fn flush(file: &File) -> io::Result<()> {
    file.sync_all().or_else(|error| fsync_instead(file, error))
}

/// As [`flush`], for the content alone.
pub(crate) fn flush_data(file: &File) -> io::Result<()> {
    file.sync_data().or_else(|error| fsync_instead(file, error))
}

#[cfg_attr(not(target_os = "macos"), expect(unused_variables))]
fn fsync_instead(file: &File, error: io::Error) -> io::Result<()> {
    #[cfg(target_os = "macos")]
    if matches!(
        error.raw_os_error(),
        Some(libc::ENOTSUP | libc::EOPNOTSUPP | libc::EINVAL | libc::ENOTTY)
    ) {
        return Ok(rustix::fs::fsync(file)?);
    }
    Err(error)
}

/// Flushes many files for less than the cost of flushing each in turn.
pub(crate) struct FlushBatch {
    files: Vec<File>,
    /// If there are so many files that `syncfs` is quicker: one file for each file system.
    file_systems: Option<HashMap<u64, File>>,
}

impl FlushBatch {
    const OPEN_FILES: usize = 32;
    /// `syncfs` also waits for what other programs have written, so it pays only for very many.
    const SYNCFS_ABOVE: usize = 1000;

    /// For about `count` files.
    pub(crate) fn new(count: usize) -> Self {
        Self { files: Vec::new(), file_systems: (count > Self::SYNCFS_ABOVE).then(HashMap::new) }
    }

    pub(crate) fn add(&mut self, file: File) -> io::Result<()> {
        if let Some(file_systems) = &mut self.file_systems
            && let Some(device) = device_for_syncfs(&file)
        {
            file_systems.entry(device).or_insert(file);
            return Ok(());
        }
        self.files.push(file);
        if self.files.len() < Self::OPEN_FILES { Ok(()) } else { self.flush_files() }
    }

    pub(crate) fn finish(mut self) -> io::Result<()> {
        #[cfg(target_os = "linux")]
        for file in self.file_systems.iter().flat_map(HashMap::values) {
            rustix::fs::syncfs(file)?;
        }
        self.flush_files()
    }

    fn flush_files(&mut self) -> io::Result<()> {
        // Starting all the writes first lets the disk work on several at once.
        #[cfg(target_os = "linux")]
        for file in self.files.iter().skip(1) {
            let descriptor = std::os::fd::AsRawFd::as_raw_fd(file);
            // SAFETY: the call takes a descriptor that `file` keeps open, and no memory.
            unsafe { libc::sync_file_range(descriptor, 0, 0, libc::SYNC_FILE_RANGE_WRITE) };
        }
        self.files.drain(..).try_for_each(|file| flush(&file))
    }
}

/// The file's device, if `syncfs` is known to reach it. FUSE, for one, does not pass it on.
#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
fn device_for_syncfs(file: &File) -> Option<u64> {
    #[cfg(target_os = "linux")]
    {
        /// ext4, XFS, Btrfs, F2FS, ZFS and tmpfs.
        const TRUSTED: [u32; 6] =
            [0xef53, 0x5846_5342, 0x9123_683e, 0xf2f5_2010, 0x2fc1_2fc1, 0x0102_1994];
        if TRUSTED.contains(&(rustix::fs::fstatfs(file).ok()?.f_type as u32)) {
            return Some(std::os::unix::fs::MetadataExt::dev(&file.metadata().ok()?));
        }
    }
    None
}

/// Makes the folder's entries survive a power cut. Windows journals them by itself.
pub(crate) fn flush_folder(folder: &Dir) -> io::Result<()> {
    if cfg!(unix) { flush_open_folder(&reopen(folder)?) } else { Ok(()) }
}

/// As [`flush_folder`], by path.
pub(crate) fn flush_folder_at(path: &Path) -> io::Result<()> {
    if cfg!(unix) { flush_open_folder(&File::open(path)?) } else { Ok(()) }
}

fn flush_open_folder(folder: &File) -> io::Result<()> {
    match flush(folder) {
        // Some shared-folder file systems cannot flush a folder at all.
        Err(error) if error.kind() == io::ErrorKind::InvalidInput => Ok(()),
        done => done,
    }
}
