//! `audit` and `audit verify`, which only read.

mod event;
mod filter;
mod writing;

use std::io::{self, BufWriter, Write};
use std::time::Duration;

use serde_json::Value;

pub(super) use event::Columns;
pub(super) use filter::{Filter, moment};

use super::Context;
use crate::audit::{self, AuditReader, Position};
use crate::base::{Failure, escape};
use crate::state::RootArgs;

const DEFAULT_LIMIT: usize = 50;
const FOLLOW_INTERVAL: Duration = Duration::from_millis(100);

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Print the audit log, or check its hash chain
    Audit {
        #[command(subcommand)]
        check: Option<Check>,
        #[command(flatten)]
        query: Box<Query>,
    },
}

#[derive(clap::Subcommand)]
pub(super) enum Check {
    /// Check the hash chain, and name the first broken line
    Verify {
        /// Accept that the oldest files have been taken away
        #[arg(long)]
        trust_oldest: bool,
        /// Print one JSON object
        #[arg(long)]
        json: bool,
    },
}

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub(super) struct Query {
    #[command(flatten)]
    filter: Filter,
    /// How many of the newest events to print; 0 is all [default: 50, or all with --since or --id]
    #[arg(short = 'n', long, value_name = "COUNT")]
    limit: Option<usize>,
    /// Go on printing events as they are written
    #[arg(short, long)]
    follow: bool,
    /// Print one JSON array or, with --follow, one JSON object a line
    #[arg(long)]
    json: bool,
}

pub(super) fn run(
    Command::Audit { check, query }: Command,
    roots: &RootArgs,
) -> Result<(), Failure> {
    // To be followed, a log must be where a server will write it.
    let context = if query.follow { Context::open(roots) } else { Context::inspect(roots) }?;
    let log = AuditReader::new(context.state().clone());
    match check {
        Some(Check::Verify { trust_oldest, json }) => verify(&log, trust_oldest, json),
        None => print(&log, &query),
    }
}

/// Prints oldest first, in constant memory.
fn print(log: &AuditReader, query: &Query) -> Result<(), Failure> {
    let mut out = BufWriter::new(io::stdout().lock());
    let as_array = query.json && !query.follow;
    let mut place = first_wanted(log, query)?;
    let mut is_empty = true;
    loop {
        let stamp = log.stamp();
        for line in log.after(place) {
            let line = line?;
            if !line.is_whole && query.follow {
                break;
            }
            place = line.end();
            let Some(event) = query.filter.select(&line) else {
                continue;
            };
            if as_array {
                write!(out, "{}\n{}", if is_empty { '[' } else { ',' }, as_json(&event))?;
            } else {
                writeln!(out, "{}", if query.json { as_json(&event) } else { as_text(&event) })?;
            }
            is_empty = false;
        }
        if !query.follow {
            break;
        }
        out.flush()?;
        while log.stamp() == stamp {
            std::thread::sleep(FOLLOW_INTERVAL);
        }
    }
    match (as_array, is_empty) {
        (true, true) => writeln!(out, "[]")?,
        (true, false) => writeln!(out, "\n]")?,
        (false, true) => writeln!(out, "No audit events.")?,
        (false, false) => {}
    }
    Ok(out.flush()?)
}

/// The place from which just the newest `limit` wanted events follow.
fn first_wanted(log: &AuditReader, query: &Query) -> Result<Position, Failure> {
    let default = if query.filter.is_bounded() { 0 } else { DEFAULT_LIMIT };
    let mut left = query.limit.unwrap_or(default);
    if left == 0 {
        return Ok(log.start()?);
    }
    let mut place = log.end()?;
    for line in log.before(place) {
        let line = line?;
        if query.filter.select(&line).is_some() {
            place = line.start;
            left -= 1;
        }
        if left == 0 {
            break;
        }
    }
    Ok(place)
}

fn as_json(event: &Value) -> String {
    escape::text(&event.to_string()).into_owned()
}

fn as_text(event: &Value) -> String {
    let Columns { time, tool, action, subject, .. } = Columns::of(event);
    format!("{time}Z  {tool:24} {action:17} {subject}").trim_end().to_owned()
}

fn verify(log: &AuditReader, trust_oldest: bool, json: bool) -> Result<(), Failure> {
    let report = audit::verify(log, trust_oldest)?;
    let mut out = io::stdout().lock();
    if json {
        writeln!(out, "{}", serde_json::to_string_pretty(&report).map_err(io::Error::from)?)?;
    }
    if let Some(first) = &report.first_break {
        let others = match report.breaks {
            1 => String::new(),
            breaks => format!(" It is the first of {breaks} breaks."),
        };
        return Err(Failure::Refused(format!(
            "The audit chain is broken at line {} of {}: {}.{others}",
            first.line, first.file, first.cause
        )));
    }
    if !json {
        writeln!(out, "OK: the audit chain is intact.")?;
        writeln!(
            out,
            "Lines: {} chained, {} unchained, {} torn",
            report.chained, report.unchained, report.torn
        )?;
        writeln!(out, "Files: {}", report.files)?;
        if let Some(head) = report.head {
            writeln!(out, "Head:  {head}")?;
        }
    }
    Ok(())
}
