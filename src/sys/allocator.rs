//! Tunes glibc's allocator for a server.

/// Keeps a few freed megabytes for the next call. glibc otherwise returns them after each large
/// result, and faulting them in again costs a fifth of the next one. Call it before any other
/// thread exists.
pub(crate) fn keep_freed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: the calls take no pointer.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 4 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 8 << 20);
    }
}

/// Gives the system back what has been freed, after work that is large and rare.
pub(crate) fn release_freed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: the call takes no pointer.
    unsafe {
        libc::malloc_trim(0);
    }
}
