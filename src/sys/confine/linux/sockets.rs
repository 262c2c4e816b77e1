//! Finds the Unix sockets that have a path, through which a command could reach another process.

use std::os::unix::fs::FileTypeExt;
use std::os::unix::net::UnixDatagram;
use std::path::{Path, PathBuf};
use std::{fs, io};

/// The paths that Unix sockets in this process's network namespace were bound to.
pub(crate) fn bound_socket_paths() -> Vec<PathBuf> {
    let table = fs::read("/proc/net/unix").unwrap_or_default();
    let table = String::from_utf8_lossy(&table);
    table.lines().filter_map(|line| Some(line[line.find(" /")? + 1..].into())).collect()
}

/// Whether some process has a Unix socket at `path`. That process notices nothing: a datagram
/// socket sends nothing as it connects, and one of another type is turned away by the kernel.
pub(crate) fn is_live_socket(path: &Path) -> bool {
    let is_stale = || {
        let connected = UnixDatagram::unbound().and_then(|socket| socket.connect(path));
        connected.is_err_and(|error| error.kind() == io::ErrorKind::ConnectionRefused)
    };
    fs::metadata(path).is_ok_and(|about| about.file_type().is_socket()) && !is_stale()
}
