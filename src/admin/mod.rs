//! `mcp-toolhub-admin`, the person's side of the gate: the only code that decides a request.

mod audit;
mod changes;
mod console;
mod context;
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
struct Cli {
    #[command(flatten)]
    roots: RootArgs,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    Review(review::Command),
    #[command(flatten)]
    Console(console::Command),
    #[command(flatten)]
    Rules(rules::Command),
    #[command(flatten)]
    Changes(changes::Command),
    #[command(flatten)]
    Runs(runs::Command),
    #[command(flatten)]
    Audit(audit::Command),
    #[command(flatten)]
    Install(install::Command),
}

/// Runs the admin program.
pub fn main() -> ExitCode {
    crate::sys::confine::enter_if_asked();
    run().map_or_else(|failure| failure.report(PROGRAM), |()| ExitCode::SUCCESS)
}

fn run() -> Result<(), Failure> {
    let Cli { roots, command } = parse_command_line()?;
    match command {
        Command::Review(command) => review::run(command, &roots),
        Command::Console(command) => console::run(command, &roots),
        Command::Rules(command) => rules::run(command, &roots),
        Command::Changes(command) => changes::run(command, &roots),
        Command::Runs(command) => runs::run(command, &roots),
        Command::Audit(command) => audit::run(command, &roots),
        Command::Install(command) => install::run(command, &roots, Cli::command),
    }
}
