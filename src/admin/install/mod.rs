//! Getting started: `setup` connects a client, `doctor` checks the installation, and `completions`
//! teaches a shell the commands.

mod client_file;
mod clients;
mod doctor;
mod entry;
mod exclusive;
mod receipts;
mod setting;
mod settings_text;
mod setup;
mod update;

use std::io::{self, Write};

use crate::base::Failure;
use crate::state::RootArgs;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Print the entry that connects a client, add it to the client's file, or remove it
    Setup(setup::Args),
    /// Check the whole installation, and say how to fix what is wrong
    Doctor(doctor::Args),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

/// `cli` describes the whole program, for `completions`.
pub(super) fn run(
    command: Command,
    roots: &RootArgs,
    cli: fn() -> clap::Command,
) -> Result<(), Failure> {
    match command {
        Command::Setup(args) => setup::run(&args, roots),
        Command::Doctor(args) => doctor::run(&args, roots),
        Command::Completions { shell } => {
            // Given stdout itself, the generator would panic when its reader leaves early.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut cli(), super::context::PROGRAM, &mut script);
            Ok(io::stdout().write_all(&script)?)
        }
    }
}
