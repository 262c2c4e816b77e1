//! A file's content, wherever it is. It is known by its digest, so a file that has been altered or
//! damaged is noticed by whoever reads it.

use std::borrow::Cow;
use std::fmt;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use sha2::{Digest as _, Sha256};

use crate::base::{Cancel, Code, Digest, Result, ToolError};
use crate::sys::files;

const BUFFER_BYTES: usize = 64 << 10;

#[derive(Clone)]
pub(crate) struct Content(Arc<SharedContent>);

struct SharedContent {
    size: u64,
    /// Bytes in memory are hashed only if somebody asks.
    digest: OnceLock<Digest>,
    location: ContentLocation,
}

enum ContentLocation {
    Memory(Vec<u8>),
    /// An object of the store, which is never written again.
    Stored(PathBuf),
    /// A file that nobody else will write, and that may be linked into the workspace.
    Staged(PathBuf),
    /// A file that others may change at any time.
    Workspace(PathBuf),
    NotKept,
}

impl Content {
    /// Hashes a file that is ours alone, such as one that an ended command wrote in a hold.
    pub(crate) fn of_file(path: PathBuf, cancel: &Cancel) -> Result<Self> {
        let file = files::open_to_read(&path).map_err(unreadable)?;
        let (digest, size) = copy_and_hash(file, &mut io::sink(), cancel, unreadable)?;
        Ok(Self::staged(path, digest, size))
    }

    /// Hashes what `reader` gives, which is the workspace's file at `path`.
    pub(crate) fn of_workspace_file(
        path: PathBuf,
        reader: impl Read,
        cancel: &Cancel,
    ) -> Result<Self> {
        let (digest, size) = copy_and_hash(reader, &mut io::sink(), cancel, unreadable)?;
        Ok(Self::new(ContentLocation::Workspace(path), digest, size))
    }

    pub(crate) fn staged(path: PathBuf, digest: Digest, size: u64) -> Self {
        Self::new(ContentLocation::Staged(path), digest, size)
    }

    pub(super) fn stored(path: PathBuf, digest: Digest, size: u64) -> Self {
        Self::new(ContentLocation::Stored(path), digest, size)
    }

    /// Content that can be compared but not read. It counts as having no size.
    pub(crate) fn not_kept(digest: Digest) -> Self {
        Self::new(ContentLocation::NotKept, digest, 0)
    }

    fn new(location: ContentLocation, digest: Digest, size: u64) -> Self {
        Self(Arc::new(SharedContent { size, digest: digest.into(), location }))
    }

    pub(crate) fn size(&self) -> u64 {
        self.0.size
    }

    pub(crate) fn digest(&self) -> Digest {
        *self.0.digest.get_or_init(|| Digest::of(self.in_memory().unwrap_or_default()))
    }

    pub(crate) fn in_memory(&self) -> Option<&[u8]> {
        match &self.0.location {
            ContentLocation::Memory(bytes) => Some(bytes),
            _ => None,
        }
    }

    pub(crate) fn staged_path(&self) -> Option<&Path> {
        match &self.0.location {
            ContentLocation::Staged(path) => Some(path),
            _ => None,
        }
    }

    pub(crate) fn is_stored(&self) -> bool {
        matches!(self.0.location, ContentLocation::Stored(_))
    }

    pub(crate) fn is_kept(&self) -> bool {
        !matches!(self.0.location, ContentLocation::NotKept)
    }

    /// All of it in memory. The caller has looked at its size.
    pub(crate) fn read(&self) -> Result<Cow<'_, [u8]>> {
        if let Some(bytes) = self.in_memory() {
            return Ok(Cow::Borrowed(bytes));
        }
        let mut bytes = Vec::with_capacity(self.size() as usize);
        self.copy_to(&mut bytes, unreadable)?;
        Ok(Cow::Owned(bytes))
    }

    /// A stream of it, which unlike [`Self::read`] is not checked against the digest.
    pub(crate) fn open(&self) -> Result<Box<dyn Read + '_>> {
        let path = match &self.0.location {
            ContentLocation::Memory(bytes) => return Ok(Box::new(&bytes[..])),
            ContentLocation::NotKept => return Err(self.lost()),
            ContentLocation::Stored(path)
            | ContentLocation::Staged(path)
            | ContentLocation::Workspace(path) => path,
        };
        match files::open_to_read(path) {
            Ok(file) => Ok(Box::new(file.take(self.size() + 1))),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Err(self.lost()),
            Err(error) => Err(unreadable(error)),
        }
    }

    /// Writes it to `out`. After an error, what was written is of no use.
    pub(crate) fn copy_to(
        &self,
        out: &mut impl Write,
        unwritable: impl Fn(io::Error) -> ToolError,
    ) -> Result<()> {
        if let Some(bytes) = self.in_memory() {
            return out.write_all(bytes).map_err(unwritable);
        }
        let (digest, _) = copy_and_hash(self.open()?, out, &Cancel::default(), unwritable)?;
        if digest == self.digest() { Ok(()) } else { Err(self.lost()) }
    }

    /// Whether `file`, which has not been read from, holds exactly this.
    pub(crate) fn is_in(&self, file: &File) -> Result<bool> {
        if self.is_kept() && file.metadata().map_err(unreadable)?.len() != self.size() {
            return Ok(false);
        }
        let Some(mut expected) = self.in_memory() else {
            let (digest, _) = copy_and_hash(file, &mut io::sink(), &Cancel::default(), unreadable)?;
            return Ok(digest == self.digest());
        };
        let mut reader = BufReader::with_capacity(expected.len().clamp(1, BUFFER_BYTES), file);
        loop {
            let chunk = reader.fill_buf().map_err(unreadable)?;
            let length = chunk.len();
            match expected.strip_prefix(chunk) {
                Some(rest) if length > 0 => expected = rest,
                Some(rest) => return Ok(rest.is_empty()),
                None => return Ok(false),
            }
            reader.consume(length);
        }
    }

    fn lost(&self) -> ToolError {
        match &self.0.location {
            ContentLocation::Workspace(path) => Code::Conflict.error(format!(
                "{} has changed since this change was worked out, so nothing was changed. Read it \
                 again and send a new change.",
                path.file_name().unwrap_or_default().display()
            )),
            _ => Code::StateDamaged.error(format!(
                "The content {:.12} is missing from store/ in the state root, or damaged.",
                self.digest()
            )),
        }
    }
}

impl From<Vec<u8>> for Content {
    fn from(bytes: Vec<u8>) -> Self {
        let (size, location) = (bytes.len() as u64, ContentLocation::Memory(bytes));
        Self(Arc::new(SharedContent { size, digest: OnceLock::new(), location }))
    }
}

impl PartialEq for Content {
    fn eq(&self, other: &Self) -> bool {
        match (self.in_memory(), other.in_memory()) {
            _ if Arc::ptr_eq(&self.0, &other.0) => true,
            (Some(ours), Some(theirs)) => ours == theirs,
            _ => self.digest() == other.digest(),
        }
    }
}

impl Eq for Content {}

impl fmt::Debug for Content {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes", self.size())
    }
}

/// Returns the digest and size of what it copied.
pub(super) fn copy_and_hash(
    reader: impl Read,
    out: &mut impl Write,
    cancel: &Cancel,
    unwritable: impl Fn(io::Error) -> ToolError,
) -> Result<(Digest, u64)> {
    let mut reader = BufReader::with_capacity(BUFFER_BYTES, reader);
    let (mut hasher, mut size) = (Sha256::new(), 0);
    loop {
        cancel.check()?;
        let chunk = match reader.fill_buf() {
            Ok([]) => return Ok((hasher.into(), size)),
            Ok(chunk) => chunk,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            Err(error) => return Err(unreadable(error)),
        };
        hasher.update(chunk);
        out.write_all(chunk).map_err(&unwritable)?;
        let length = chunk.len();
        size += length as u64;
        reader.consume(length);
    }
}

fn unreadable(error: io::Error) -> ToolError {
    ToolError::io("Cannot read a file's content", &error)
}
