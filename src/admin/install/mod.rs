//! Getting started: `init` does all of it, `setup` connects one client, `doctor` checks the
//! installation, and `completions` teaches a shell the commands.

mod client_file;
mod clients;
mod doctor;
mod entry;
mod exclusive;
mod inheritance;
mod init;
mod presets;
mod receipts;
mod setting;
mod settings_text;
mod setup;
mod update;

use std::io::{self, Write};

use crate::base::Failure;
use crate::state::RootArgs;

#[derive(clap::Subcommand)]
pub(super) enum InstallCommand {
    /// Write a configuration, connect the installed clients, and check the result
    Init(init::InitArgs),
    /// Print the entry that connects a client, add it to the client's file, or remove it
    Setup(setup::SetupArgs),
    /// Check the whole installation, and say how to fix what is wrong
    Doctor(doctor::DoctorArgs),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

/// `cli` describes the whole program, for `completions`.
pub(super) fn run(
    command: InstallCommand,
    roots: &RootArgs,
    cli: fn() -> clap::Command,
) -> Result<(), Failure> {
    match command {
        InstallCommand::Init(args) => init::run(&args, roots),
        InstallCommand::Setup(args) => setup::run(&args, roots),
        InstallCommand::Doctor(args) => doctor::run(&args, roots),
        InstallCommand::Completions { shell } => {
            // Given stdout itself, the generator would panic when its reader leaves early.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut cli(), super::context::PROGRAM, &mut script);
            Ok(io::stdout().write_all(&script)?)
        }
    }
}
