//! The sandbox's system calls on Linux.

pub(crate) mod folders;
mod inner_stage;
mod launcher;
mod orders;
mod restrict;

pub(crate) use orders::{hand_over, memory_file};

use orders::{INNER_STAGE_FLAG, LAUNCHER_FLAG};

/// If this process is a launcher or an inner stage, carries out its orders and never returns.
pub(crate) fn enter_if_asked() {
    match std::env::args_os().nth(1).as_deref().and_then(|flag| flag.to_str()) {
        Some(LAUNCHER_FLAG) => orders::carry_out(launcher::enter),
        Some(INNER_STAGE_FLAG) => orders::carry_out(inner_stage::enter),
        _ => {}
    }
}
