//! Where the paths written in a configuration lead.

use std::collections::HashSet;
use std::env;
use std::path::{Path, PathBuf};

use crate::base::Platform;
use crate::sys::PLATFORM;

/// What relative paths in the file are relative to.
pub(super) struct Places<'a> {
    pub workspace: &'a Path,
    pub config_dir: &'a Path,
}

/// Expands a leading `~`, joins a relative path to `base` and drops `.` components.
pub(crate) fn resolve_path(written: &str, base: &Path) -> PathBuf {
    let in_home = Path::new(written)
        .strip_prefix("~")
        .ok()
        .and_then(|rest| Some(dirs::home_dir()?.join(rest)));
    in_home.unwrap_or_else(|| base.join(written)).components().collect()
}

/// These folders and then those of this process's PATH, without relative ones or repeats.
pub(super) fn followed_by_own_path(configured: Vec<PathBuf>) -> Vec<PathBuf> {
    let system = match PLATFORM {
        Platform::Windows => r"C:\Windows\System32",
        _ => "/usr/local/bin:/usr/bin:/bin",
    };
    let own = env::var_os("PATH").filter(|path| !path.is_empty()).unwrap_or_else(|| system.into());
    let mut seen = HashSet::new();
    (configured.into_iter().chain(env::split_paths(&own)))
        .filter(|folder| folder.is_absolute() && env::join_paths([folder]).is_ok())
        .filter(|folder| seen.insert(folder.clone()))
        .collect()
}
