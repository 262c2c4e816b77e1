//! The commands that servers have run or are running: `runs`, `logs`, `stop` and `prune`.

use std::io::{self, IsTerminal, Read, Write};
use std::time::{Duration, Instant};

use serde::Serialize;

use super::context::{Context, Listing};
use crate::audit::{AuditAction, Event};
use crate::base::{Failure, Timestamp, escape};
use crate::checkpoint;
use crate::gate::Operator;
use crate::job;
use crate::job::record::{self, RunRecord, RunState};
use crate::state::{RootArgs, StateRoot};
use crate::workspace::prune_index;

const POLL: Duration = Duration::from_millis(20);
const STOP_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(clap::Subcommand)]
pub(super) enum RunsCommand {
    /// List the commands that are running or have run, oldest first
    Runs {
        /// How many of those that have ended to list
        #[arg(short = 'n', long, value_name = "COUNT", default_value_t = 100)]
        limit: usize,
        #[command(flatten)]
        listing: Listing,
    },
    /// Print a command's output: raw, or with control characters escaped on a terminal
    Logs {
        /// An execution id, or the start of one
        id: String,
        /// Keep printing until the command ends
        #[arg(short, long)]
        follow: bool,
    },
    /// End a running command and everything that it started
    Stop {
        /// An execution id, or the start of one
        id: String,
    },
    /// Remove the logs and undo data that `retention` does not keep
    Prune,
}

pub(super) fn run(command: RunsCommand, roots: &RootArgs) -> Result<(), Failure> {
    let context = Context::inspect(roots)?;
    let state = context.state();
    match command {
        RunsCommand::Runs { limit, listing } => {
            let rows: Vec<RunRow> =
                record::recent(state, limit)?.into_iter().map(RunRow::new).collect();
            listing.print(&rows, "No command has run.", RunRow::line)
        }
        RunsCommand::Logs { id, follow } => {
            logs(state, &record::find(state, &id)?.execution_id, follow)
        }
        RunsCommand::Stop { id } => {
            let record = record::find(state, &id)?;
            stop(&context, &record)?;
            await_end(state, &record.execution_id)
        }
        RunsCommand::Prune => prune(&context),
    }
}

#[derive(Serialize)]
struct RunRow {
    status: &'static str,
    #[serde(flatten)]
    record: RunRecord,
}

impl RunRow {
    fn new(record: RunRecord) -> Self {
        Self { status: record.status().label(), record }
    }

    fn line(&self) -> String {
        let RunRecord { execution_id, started_at, summary, sandboxed, ending, .. } = &self.record;
        let status = match ending.as_ref().and_then(|ending| ending.returncode) {
            Some(code) if self.record.status() == RunState::Failed => format!("exit {code}"),
            _ => self.status.to_owned(),
        };
        let took = match ending {
            Some(ending) => format!("{:.1}s", ending.duration_ms as f64 / 1000.0),
            None if self.record.is_running() => {
                format!("{}s", Timestamp::now().since(*started_at).as_secs())
            }
            None => "-".to_owned(),
        };
        let place = if *sandboxed { "sandboxed" } else { "" };
        format!(
            "{execution_id}  {started_at}  {status:<11} {took:>7}  {place:<9}  {}",
            escape::line(summary)
        )
    }
}

fn logs(state: &StateRoot, id: &str, follow: bool) -> Result<(), Failure> {
    let pruned = || Failure::Refused(format!("The log of {id} has been pruned."));
    let mut log = state.open(&job::log_name(id))?.ok_or_else(pruned)?;
    let mut out = io::stdout().lock();
    // A command's output could otherwise redraw the terminal on which requests are approved.
    let mut decoder = match out.is_terminal() {
        true => Some(encoding_rs::UTF_8.new_decoder_without_bom_handling()),
        false => None,
    };
    let (mut bytes, mut text) = (vec![0; 64 << 10], String::with_capacity(256 << 10));
    let mut growing = follow;
    loop {
        let count = log.read(&mut bytes)?;
        if count == 0 && growing {
            // One more read follows the end, for what was written just before it.
            growing = record::find(state, id)?.is_running();
            std::thread::sleep(POLL);
            continue;
        }
        if let Some(decoder) = &mut decoder {
            text.clear();
            let _ = decoder.decode_to_string(&bytes[..count], &mut text, count == 0);
            out.write_all(
                escape::text(&job::clean(text.as_bytes()).replace("\r\n", "\n")).as_bytes(),
            )?;
        } else {
            out.write_all(&bytes[..count])?;
        }
        out.flush()?;
        if count == 0 {
            return Ok(());
        }
    }
}

/// Asks the server that runs a command to end it, and records that a person did.
pub(super) fn stop(context: &Context, record: &RunRecord) -> Result<(), Failure> {
    Operator::verify()?;
    let id = &record.execution_id;
    if !record.is_running() {
        return Err(Failure::Refused(format!(
            "{id} is not running; its status is \"{}\".",
            record.status().label()
        )));
    }
    job::request_stop(context.state(), id)?;
    let event = Event { execution_id: Some(id.clone()), ..Event::default() };
    context.audit(AuditAction::Stop, event);
    Ok(())
}

fn await_end(state: &StateRoot, id: &str) -> Result<(), Failure> {
    let deadline = Instant::now() + STOP_TIMEOUT;
    while Instant::now() < deadline {
        let record = record::find(state, id)?;
        if !record.is_running() {
            return Ok(writeln!(io::stdout(), "{id} {}", record.status().label())?);
        }
        std::thread::sleep(POLL);
    }
    Err(Failure::Refused(format!(
        "The server that runs {id} has not ended it yet; it may be suspended. The request stands."
    )))
}

fn prune(context: &Context) -> Result<(), Failure> {
    Operator::verify()?;
    let view = context.view()?;
    let logs = job::prune(&view)?;
    checkpoint::prune(&view)?;
    prune_index(context.state(), &view.settings.retention)?;
    let undo = context.journal().prune(&view.settings.retention)?;
    let mut out = io::stdout().lock();
    writeln!(out, "Command logs removed: {} ({} bytes)", logs.runs, logs.bytes)?;
    Ok(writeln!(
        out,
        "Changes that can no longer be undone: {} ({} bytes)",
        undo.changes, undo.bytes
    )?)
}
