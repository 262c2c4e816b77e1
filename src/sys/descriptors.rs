//! The limit on open files.

/// Commands inherit the limit, and past this one `select(2)` breaks in those that use it.
#[cfg(unix)]
const WANTED: u64 = 1024;

/// Whether the limit is too low for 32 commands and several git queries at once.
pub(crate) fn has_few_descriptors() -> bool {
    #[cfg(unix)]
    return rustix::process::getrlimit(rustix::process::Resource::Nofile)
        .current
        .is_some_and(|limit| limit < WANTED);
    #[cfg(not(unix))]
    false
}

/// Raises this process's soft limit to what 32 commands, git and a search can need at once. macOS
/// starts programs with 256. A hard limit that is lower is used in full.
pub(crate) fn raise_descriptor_limit() {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

        let limit = getrlimit(Resource::Nofile);
        if limit.current.is_some_and(|current| current < WANTED) {
            let current = Some(limit.maximum.map_or(WANTED, |maximum| maximum.min(WANTED)));
            // The old limit is enough for everyday use.
            let _ = setrlimit(Resource::Nofile, Rlimit { current, ..limit });
        }
    }
}
