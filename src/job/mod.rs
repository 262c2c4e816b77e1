//! Commands that run: their processes, their output, and what is kept of them. Nothing here waits.
//! What is slow before and after a command is handed to the loop as work for a task.

mod aftermath;
mod capture;
mod changes;
mod claim;
mod environment;
mod feed;
mod hints;
mod log;
mod network;
mod new_secrets;
mod output;
mod pages;
mod preparation;
pub(crate) mod record;
mod result;
mod retention;
mod running;
mod set_aside;
mod status;
mod text;

pub(crate) use aftermath::Aftermath;
pub(crate) use claim::{release_dead_claims, request_stop};
pub(crate) use environment::environment;
pub(crate) use log::{log_name, tail};
pub(crate) use preparation::Preparation;
pub(crate) use result::{RunResult, RunStatus, describe_unstarted};
pub(crate) use retention::{account, prune};
pub(crate) use running::{Job, StopReason};
pub(crate) use status::{output, status};
pub(crate) use text::clean;
