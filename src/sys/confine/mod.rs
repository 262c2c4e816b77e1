//! The system calls behind the sandbox. This very program runs on both sides of bubblewrap: before
//! it as the launcher, which makes the mounts that bubblewrap cannot make safely, and after it as
//! the inner stage, which restricts itself and becomes the command. Until then nothing of the
//! command's has any effect, not even its environment. Other platforms have no sandbox, and say so.

#[cfg(not(target_os = "linux"))]
mod absent;
#[cfg(target_os = "linux")]
mod linux;
mod receipt;
mod setup;

#[cfg(not(target_os = "linux"))]
use absent as native;
#[cfg(target_os = "linux")]
use linux as native;

pub(crate) use native::{
    bound_socket_paths, connect_inside, create_network, enter_if_asked, folders,
    guards_socket_paths, hand_over, has_processes, is_live_socket, listening_ports, memory_file,
    network_paths, outside_ports, receive_listeners, splice_to_end, stop_listening,
};
pub(crate) use receipt::{HandOver, Receipt, SandboxProcesses, StartStatus};
pub(crate) use setup::{
    ExpectedMount, LauncherSetup, MountSource, Overlay, PROXY_PORT, Restrictions, SandboxSetup,
    SharedNetwork, WorkspaceMount,
};
