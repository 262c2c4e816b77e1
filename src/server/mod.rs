//! `mcp-toolhub`: one synchronous loop that reads, dispatches, decides and replies.
//!
//! [`state::Server`] owns all state. A slow call is a value in its table, never a blocked stack, so
//! pings, cancellations and reads are served while anything else is under way.

mod audit_line;
mod call;
mod call_result;
mod commands;
mod conclude;
mod decisions;
mod dispatch;
mod gate_fields;
mod hosts;
mod inbox;
mod landing;
mod log_message;
mod maintenance;
mod notifier;
mod once;
mod outbox;
mod queries;
mod recorder;
mod replies;
mod secret_search;
mod serve;
mod state;
mod steps;
mod waits;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use self::state::Server;
use crate::base::{Failure, NAME, VERSION};
use crate::config::{Overrides, Profile, ResultForm};
use crate::ssh;
use crate::state::{RootArgs, parse_command_line};
use crate::{sys, tools};
use recorder::Recorder;

/// The gate between an AI agent and a machine: an MCP server on stdin and stdout.
#[derive(Parser)]
#[command(name = NAME, version = VERSION)]
struct Cli {
    #[command(flatten)]
    roots: RootArgs,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Serve MCP on stdin and stdout
    Serve {
        /// Which tools to serve [default: tools.profile, or full]
        #[arg(long)]
        profile: Option<Profile>,
        /// How to send results [default: tools.results, or structured]
        #[arg(long)]
        results: Option<ResultForm>,
        /// Record both directions as a transcript, outside the workspace
        #[arg(long, value_name = "FILE")]
        save_session: Option<PathBuf>,
    },
    /// Make one call through the same gate, and print its result as JSON
    Call {
        /// The tool's name, such as filesystem_read_file
        tool: String,
        /// Its arguments, as a JSON object
        #[arg(default_value = "{}")]
        json: String,
    },
}

/// Runs the server program.
pub fn main() -> ExitCode {
    sys::confine::enter_if_asked();
    if let Some(code) = ssh::answer_password_prompt() {
        return code;
    }
    run().unwrap_or_else(|failure| failure.report(NAME))
}

fn run() -> Result<ExitCode, Failure> {
    sys::keep_freed_memory();
    sys::raise_descriptor_limit();
    let cli: Cli = parse_command_line()?;
    let roots = cli.roots.open()?;
    let open = |profile, results| {
        let overrides = Overrides { profile, results, ..tools::known_to_config() };
        Server::open(&roots, cli.roots.load_config(&roots, overrides)?)
    };
    sys::catch_signals()?;
    match cli.command {
        Command::Serve { profile, results, save_session } => {
            let server = open(profile, results)?;
            let recorder = Recorder::new(&roots, save_session.as_deref())?;
            serve::serve(server, recorder).map(|()| ExitCode::SUCCESS)
        }
        Command::Call { tool, json } => {
            once::call(open(None, Some(ResultForm::Structured))?, &tool, &json)
        }
    }
}
