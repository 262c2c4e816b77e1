//! `mcp-toolhub-admin`, the person's side of the gate: the only code that decides a request.

mod audit;
mod changes;
mod console;
mod context;
mod forward;
mod install;
mod review;
mod rules;
mod runs;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::base::{Failure, VERSION};
use crate::state::{RootArgs, parse_command_line};
use context::{Context, PROGRAM};

/// Review, approve and undo what an agent does through MCP ToolHub.
#[derive(Parser)]
#[command(name = PROGRAM, version = VERSION)]
struct AdminCli {
    #[command(flatten)]
    roots: RootArgs,
    #[command(subcommand)]
    command: AdminCommand,
}

#[derive(Subcommand)]
enum AdminCommand {
    #[command(flatten)]
    Review(review::ReviewCommand),
    #[command(flatten)]
    Console(console::ConsoleCommand),
    #[command(flatten)]
    Rules(rules::Command),
    #[command(flatten)]
    Changes(changes::Command),
    #[command(flatten)]
    Runs(runs::RunsCommand),
    /// Let your browser reach a port that a sandboxed command listens on
    Forward(forward::ForwardCommand),
    #[command(flatten)]
    Audit(audit::Command),
    #[command(flatten)]
    Install(install::InstallCommand),
}

/// Runs the admin program.
pub fn main() -> ExitCode {
    crate::sys::confine::enter_if_asked();
    run().map_or_else(|failure| failure.report(PROGRAM), |()| ExitCode::SUCCESS)
}

fn run() -> Result<(), Failure> {
    let AdminCli { roots, command } = parse_command_line()?;
    match command {
        AdminCommand::Review(command) => review::run(command, &roots),
        AdminCommand::Console(command) => console::run(command, &roots),
        AdminCommand::Rules(command) => rules::run(command, &roots),
        AdminCommand::Changes(command) => changes::run(command, &roots),
        AdminCommand::Runs(command) => runs::run(command, &roots),
        AdminCommand::Forward(command) => forward::run(command, &roots),
        AdminCommand::Audit(command) => audit::run(command, &roots),
        AdminCommand::Install(command) => install::run(command, &roots, AdminCli::command),
    }
}
