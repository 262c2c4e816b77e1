//! What the server asks of the launcher and of the inner stage. All paths are canonical.
#![cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only Linux has a sandbox"))]

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::sys::launch::Launch;

/// In the command's environment, the inner stage puts the proxy's port in place of this.
pub(crate) const PROXY_PORT: &str = "\u{1}proxy port\u{1}";

/// A network namespace, and the user namespace that owns it.
pub(crate) struct SharedNetwork {
    pub user: std::fs::File,
    pub net: std::fs::File,
}

pub(crate) struct SandboxSetup<'a> {
    /// It takes the launcher.
    pub network: Option<&'a SharedNetwork>,
    /// If there is to be a proxy: the further ports to listen on for it.
    pub services: Option<Vec<u16>>,
    /// Bubblewrap with its options, but no command yet.
    pub bubblewrap: Launch,
    pub launcher: Option<LauncherSetup>,
    /// Bubblewrap mounts by path, and another command may be swapping links. So each of these
    /// must prove to be what was meant, or nothing runs.
    pub expected: Vec<ExpectedMount>,
    pub restrictions: Restrictions,
    /// It has an image. Absent when the sandbox is only being tried.
    pub command: Option<Launch>,
}

/// What the inner stage enforces, beyond the mounts.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Restrictions {
    /// The only places where anything may be written.
    pub writable: Vec<OsString>,
    /// Whether it is in this machine's network namespace, with the abstract Unix sockets there.
    pub has_host_network: bool,
    pub max_processes: Option<u64>,
    /// The command starts only once a file that is changed gets a later ctime than this.
    pub not_before: Option<SystemTime>,
}

#[derive(Debug)]
pub(crate) struct ExpectedMount {
    pub inside: PathBuf,
    /// `None` for an overlay, which has an identity of its own.
    pub outside: Option<PathBuf>,
    pub read_only: bool,
}

/// The mounts that the launcher makes, in a namespace that bubblewrap then copies.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct LauncherSetup {
    pub overlays: Vec<Overlay>,
    pub workspace: OsString,
    /// Each comes before those inside it.
    pub mounts: Vec<WorkspaceMount>,
    /// The folders that must not be renamed, relative to the workspace, outermost first.
    pub unrenamable: Vec<OsString>,
    /// A folder that the launcher may cover. In it, `underlay` becomes a copy of the workspace in
    /// which each of `unrenamable` is a mount point.
    pub scratch_folder: OsString,
}

/// A copy-on-write view, mounted over the folder that it shows.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Overlay {
    pub lower: OsString,
    /// A layer of files that stand in for those in `lower`.
    pub masks: Option<OsString>,
    pub upper: OsString,
    pub work: OsString,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct WorkspaceMount {
    /// Relative to the workspace.
    pub path: OsString,
    pub source: MountSource,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum MountSource {
    Itself { read_only: bool },
    EmptyFolder,
    Bytes(Vec<u8>),
}
