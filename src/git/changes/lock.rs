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

const MARKER: &[u8] = b"mcp-toolhub is landing a change\n";
const LOCK_TIMEOUT: Duration = Duration::from_secs(3);

pub(super) struct GitLock {
    path: PathBuf,
    _file: File,
}

impl GitLock {
    pub(super) fn take(folder: &Path, name: &str) -> Result<Self> {
        let (path, began) = (folder.join(format!("{name}.lock")), Instant::now());
        while began.elapsed() < LOCK_TIMEOUT {
            match create(&path) {
                Ok(file) => return Ok(Self { path, _file: file }),
                Err(error) if error.kind() != io::ErrorKind::AlreadyExists => {
                    return Err(failed("lock")(error));
                }
                Err(_) if remove_if_stale(&path) => {}
                Err(_) => std::thread::sleep(Duration::from_millis(10)),
            }
        }
        Err(Code::Busy.error(format!(
            "Another git process holds {name}.lock. Try again; if no git is running, a person must \
             remove that file."
        )))
    }
}

impl Drop for GitLock {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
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
    linked.or_else(|_| mark(File::create_new(path)?))
}

pub(super) fn remove_if_stale(path: &Path) -> bool {
    let Some(file) =
        Some(path).filter(|path| path.is_file()).and_then(|path| File::open(path).ok())
    else {
        return false;
    };
    let mut text = Vec::new();
    (&file).take(64).read_to_end(&mut text).is_ok()
        && text == MARKER
        && file.try_lock().is_ok()
        && fs::remove_file(path).is_ok()
}
