//! git's own lock on a file, which is a second file named `FILE.lock`.
//!
//! git never removes a lock that a killed process left. Ours holds a marker and a flock, so the
//! next landing can tell that it is stale.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::context::failed;
use crate::base::{Code, Result};
use crate::sys::files;

const MARKER: &[u8] = b"mcp-toolhub is landing a change\n";
const LOCK_TIMEOUT: Duration = Duration::from_secs(3);

pub(super) struct GitLock {
    /// `None` once it has been released.
    path: Option<PathBuf>,
    _file: File,
}

impl GitLock {
    pub(super) fn take(folder: &Path, name: &str) -> Result<Self> {
        let (path, began) = (folder.join(format!("{name}.lock")), Instant::now());
        while began.elapsed() < LOCK_TIMEOUT {
            match create(&path) {
                Ok(file) => return Ok(Self { path: Some(path), _file: file }),
                Err(error) if error.kind() != io::ErrorKind::AlreadyExists => {
                    return Err(failed("lock")(error));
                }
                Err(_) if remove_if_stale(&path)? => {}
                Err(_) => std::thread::sleep(Duration::from_millis(10)),
            }
        }
        Err(Code::Busy.error(format!(
            "Another git process holds {name}.lock. Try again; if no git is running, a person must \
             remove that file."
        )))
    }

    /// A lock that stays keeps the person's git out, so failing to remove it is an error.
    pub(super) fn release(mut self) -> Result<()> {
        self.path.take().map_or(Ok(()), |path| remove(&path))
    }
}

impl Drop for GitLock {
    fn drop(&mut self) {
        // The landing has failed already, and taking it back removes a lock that stays.
        let _ = self.path.as_deref().map(remove);
    }
}

fn remove(path: &Path) -> Result<()> {
    let removed = files::retry_while_in_use(|| fs::remove_file(path));
    files::unless_missing(removed).map(drop).map_err(failed("unlock"))
}

/// The lock appears with its marker and flock already in place, where links are to be had.
fn create(path: &Path) -> io::Result<File> {
    let mark = |mut file: File| {
        let _ = file.try_lock();
        file.write_all(MARKER).map(|()| file)
    };
    let draft = path.with_extension(format!("toolhub-{}", std::process::id()));
    let linked = File::create(&draft)
        .and_then(mark)
        .and_then(|file| fs::hard_link(&draft, path).map(|()| file));
    let _ = fs::remove_file(&draft);
    // A lock without its marker would pass for git's own, and nothing would ever remove it.
    linked.or_else(|_| mark(File::create_new(path)?).inspect_err(|_| drop(remove(path))))
}

/// Removes the lock if a landing left it behind, and says whether it did.
pub(super) fn remove_if_stale(path: &Path) -> Result<bool> {
    let Some(file) =
        Some(path).filter(|path| path.is_file()).and_then(|path| File::open(path).ok())
    else {
        return Ok(false);
    };
    let mut text = Vec::new();
    let is_stale = (&file).take(64).read_to_end(&mut text).is_ok()
        && text == MARKER
        && file.try_lock().is_ok();
    if is_stale {
        remove(path)?;
    }
    Ok(is_stale)
}
