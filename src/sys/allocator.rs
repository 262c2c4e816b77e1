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
