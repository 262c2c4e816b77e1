//! The sandbox's system calls on Linux.

mod descriptors;
mod first_process;
pub(crate) mod folders;
mod inner_stage;
mod launcher;
mod network;
mod orders;
mod passing;
mod processes;
mod restrict;
mod sockets;

pub(crate) use descriptors::memory_file;
pub(crate) use network::{
    connect_inside, create_network, network_paths, splice_to_end, stop_listening,
};
pub(crate) use orders::{hand_over, receive_listeners};
pub(crate) use processes::{has_processes, listening_ports, outside_ports};
pub(crate) use restrict::guards_socket_paths;
pub(crate) use sockets::{bound_socket_paths, is_live_socket};

use orders::{INNER_STAGE_FLAG, LAUNCHER_FLAG};

/// If this process is one of the sandbox's own, carries out its orders and never returns.
pub(crate) fn enter_if_asked() {
    match std::env::args_os().nth(1).as_deref().and_then(|flag| flag.to_str()) {
        Some(LAUNCHER_FLAG) => orders::carry_out(launcher::enter),
        Some(INNER_STAGE_FLAG) => orders::carry_out(inner_stage::enter),
        Some(network::NETWORK_FLAG) => network::serve_as_helper(),
        _ => {}
    }
}
