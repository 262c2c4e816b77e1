//! The Linux sandbox: the system's bubblewrap, with Landlock and seccomp inside it. A command that
//! is to be sandboxed runs under all of them or not at all. Everything here blocks, so the server
//! calls it on worker threads.

mod access;
mod baseline;
mod bubblewrap;
mod caches;
mod credentials;
mod environment;
mod git_settings;
mod git_stand_ins;
mod git_writes;
mod guarded;
mod hints;
mod lasting;
mod layout;
mod mount_points;
mod overlays;
mod prepare;
mod probe;
mod repository;
mod restricted;
mod run;
mod server_area;
mod setting_aside;
mod staging;
mod surroundings;
mod system;
mod toolchains;
mod worktree;

pub(crate) use probe::availability;
pub(crate) use run::{CommandEnding, Finished, ListeningPorts, SandboxedRun, recover};
pub(crate) use server_area::{check_shared_loopback, connect_to_command, shut_down};
pub(crate) use setting_aside::finish_abandoned;
pub(crate) use staging::learn_staged_secrets;

use crate::policy::Capabilities;
use crate::workspace::View;

/// Whether commands can be sandboxed and staged here. The first call tries both out.
pub(crate) fn capabilities(view: &View) -> Capabilities {
    Capabilities { sandbox: availability(view), overlay: staging::obstacle(view) }
}
