//! The limit on open files.

/// Raises this process's soft limit to what 32 commands, git and a search can need at once. macOS
/// starts programs with 256. A hard limit that is lower is used in full.
pub(crate) fn raise_descriptor_limit() {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        /// Commands inherit the limit, and past this one `select(2)` breaks in those that use it.
        const WANTED: u64 = 1024;
        let limit = getrlimit(Resource::Nofile);
        if limit.current.is_some_and(|current| current < WANTED) {
            let current = Some(limit.maximum.map_or(WANTED, |maximum| maximum.min(WANTED)));
            // The old limit is enough for everyday use.
            let _ = setrlimit(Resource::Nofile, Rlimit { current, ..limit });
        }
    }
}
