//! Maps a file into memory, where every process that maps it shares its pages.

use std::fs::File;
use std::io;

pub(crate) use memmap2::Mmap as MappedFile;

/// For a file in the state root that is only ever replaced by a rename.
pub(crate) fn map_file(file: &File) -> io::Result<MappedFile> {
    // SAFETY: ToolHub never writes such a file in place, and the state root is private to its user.
    unsafe { MappedFile::map(file) }
}
