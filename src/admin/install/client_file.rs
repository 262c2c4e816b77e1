//! Reads a client's file, and replaces it in one step after making a backup.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::base::escape;
use crate::sys::flush::{flush, flush_folder_at};
use crate::sys::replace::{self, Access};

pub(super) struct ClientFile {
    /// Where it really is. People keep such files elsewhere, behind a link.
    pub path: PathBuf,
    /// `None` if there is no such file yet.
    pub text: Option<String>,
}

impl ClientFile {
    pub(super) fn read(path: &Path) -> io::Result<Self> {
        if path.is_symlink() && !path.exists() {
            return Err(io::Error::other("it is a link that leads nowhere"));
        }
        let path = crate::state::real_path(path)?;
        let text = match fs::metadata(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            Ok(found) if !found.is_file() => return Err(io::Error::other("it is not a file")),
            _ => Some(
                String::from_utf8(fs::read(&path)?)
                    .map_err(|_| io::Error::other("it is not saved as UTF-8"))?,
            ),
        };
        Ok(Self { path, text })
    }

    pub(super) fn text(&self) -> &str {
        self.text.as_deref().unwrap_or_default()
    }

    /// Refuses a file that [`Self::replace`] must not replace.
    pub(super) fn check_replaceable(&self) -> io::Result<()> {
        if self.text.is_none() {
            return Ok(());
        }
        let metadata = self.metadata()?;
        if metadata.permissions().readonly() {
            return Err(io::Error::other("it is read-only"));
        }
        if cap_fs_ext::MetadataExt::nlink(&metadata) > 1 {
            return Err(io::Error::other("it has a hard link, which replacing it would break"));
        }
        Ok(())
    }

    fn metadata(&self) -> io::Result<cap_std::fs::Metadata> {
        cap_std::fs::Metadata::from_file(&File::open(&self.path)?)
    }

    /// Saves `new` in its place, and returns where the old text went.
    pub(super) fn replace(&self, new: &str) -> io::Result<Option<PathBuf>> {
        let folder = self.path.parent().unwrap_or(&self.path);
        fs::create_dir_all(folder)?;
        let Some(old) = &self.text else {
            self.draft(folder, new)?.persist_noclobber(&self.path)?;
            return flush_folder_at(folder).map(|()| None);
        };
        let (draft, backup) = (self.draft(folder, new)?, self.backup_name(self.backups().count()));
        self.draft(folder, old)?.persist_noclobber(&backup)?;
        // A running client rewrites some of these files often.
        if fs::read(&self.path)? != old.as_bytes() {
            return Err(io::Error::other("another program has just changed it"));
        }
        draft.persist(&self.path)?;
        flush_folder_at(folder).map(|()| Some(backup))
    }

    /// A temporary file that holds `text`, with the owner and mode of the real one, or else private.
    fn draft(&self, folder: &Path, text: &str) -> io::Result<NamedTempFile> {
        let mut draft = NamedTempFile::new_in(folder)?;
        draft.write_all(text.as_bytes())?;
        if self.text.is_some() {
            let access = Access::of(&self.metadata()?);
            replace::set_owner(draft.as_file(), access)?;
            replace::set_mode(draft.as_file(), access)?;
        }
        flush(draft.as_file())?;
        Ok(draft)
    }

    /// The backups that exist, oldest first.
    pub(super) fn backups(&self) -> impl Iterator<Item = PathBuf> {
        (0..)
            .map(|index| self.backup_name(index))
            .take_while(|name| name.symlink_metadata().is_ok())
    }

    /// `FILE.bak`, then `FILE.2.bak` and so on: the oldest backup is often the one that is wanted.
    fn backup_name(&self, index: usize) -> PathBuf {
        match index {
            0 => self.path.with_added_extension("bak"),
            _ => self.path.with_added_extension(format!("{}.bak", index + 1)),
        }
    }
}

/// A path, escaped for the terminal.
pub(super) fn shown(path: &Path) -> String {
    escape::line(&path.to_string_lossy()).into_owned()
}
