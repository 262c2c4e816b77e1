//! `changes` and `undo`: what the file tools did, and taking it back.

use std::collections::HashSet;
use std::io::{self, Write};

use serde_json::json;

use super::context::{Context, Listing};
use crate::apply;
use crate::audit::Event;
use crate::base::{Code, Failure, Result, ToolError, escape};
use crate::gate::{Operator, Permit};
use crate::journal::{ChangeSummary, Journal};
use crate::state::RootArgs;
use crate::workspace::View;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// List file changes, oldest first
    Changes {
        /// Only the latest N
        #[arg(short = 'n', long, value_name = "N")]
        limit: Option<usize>,
        #[command(flatten)]
        listing: Listing,
    },
    /// Restore what a change altered, unless a file has changed since
    Undo {
        /// The change, or a prefix of its id [default: the latest, even if that is an undo]
        change_id: Option<String>,
    },
}

pub(super) fn run(command: Command, roots: &RootArgs) -> Result<(), Failure> {
    let context = Context::open(roots)?;
    match command {
        Command::Changes { limit, listing } => list(&context, limit, &listing),
        Command::Undo { change_id } => {
            let undo = undo_change(&context, change_id.as_deref())?;
            let mut out = io::stdout().lock();
            writeln!(
                out,
                "Undid {}. These are as they were before it:",
                undo.undoes.unwrap_or_default()
            )?;
            undo.paths.iter().try_for_each(|path| writeln!(out, "  {}", escape::line(path)))?;
            Ok(writeln!(
                out,
                "This undo is now the latest change, {}, so another `undo` takes it back. To go \
                 further back, name an earlier change from `changes`.",
                undo.change_id
            )?)
        }
    }
}

fn list(context: &Context, limit: Option<usize>, listing: &Listing) -> Result<(), Failure> {
    let mut journal = Journal::new(context.state().clone());
    if journal.is_interrupted() {
        let _lock = journal.lock()?;
        apply::recover(&context.view()?, &mut journal)?;
    }
    let mut changes = journal.changes(limit.unwrap_or(usize::MAX))?;
    changes.reverse();
    listing.print(&changes, "No file has been changed.", |change| {
        let undone = if change.undone_by.is_some() { "  (undone)" } else { "" };
        format!(
            "{:.12}  {}  {}{undone}",
            change.change_id,
            change.created_at,
            escape::line(&change.summary)
        )
    })
}

/// Undoes a change, or the latest, and audits it. Returns the undo, which is a change too.
pub(super) fn undo_change(context: &Context, id: Option<&str>) -> Result<ChangeSummary, Failure> {
    let operator = Operator::verify()?;
    let undone = undo(id, &operator, &context.view()?, &mut Journal::new(context.state().clone()));
    let done = undone.as_ref().ok();
    context.audit(
        "undo",
        Event {
            change_id: done.map(|undo| undo.change_id.clone()),
            executed: Some(done.is_some()),
            arguments: Some(match done {
                Some(undo) => json!({"id": undo.undoes, "paths": undo.paths}),
                None => json!({"id": id}),
            }),
            error: undone.as_ref().err().map(|error| format!("{}: {error}", error.code)),
            ..Event::default()
        },
    );
    // A message may quote a name that an agent chose.
    undone.map_err(|error| error.code.error(escape::line(&error.message)).into())
}

fn undo(
    id: Option<&str>,
    operator: &Operator,
    view: &View,
    journal: &mut Journal,
) -> Result<ChangeSummary> {
    let _lock = journal.lock()?;
    apply::recover(view, journal)?;
    let record = journal.find(id)?;
    let change = record.reversal()?.undo(view).map_err(|error| match error.code {
        Code::Conflict => with_next_step(error, &record.listed, journal),
        _ => error,
    })?;
    apply::undo(Permit::by_operator(change, operator, "undo"), view, journal)
}

/// Names the later change that stands in the way of undoing `wanted`, if there is one.
fn with_next_step(conflict: ToolError, wanted: &ChangeSummary, journal: &Journal) -> ToolError {
    let id = &wanted.change_id;
    if let Some(undo) = &wanted.undone_by {
        return Code::Conflict
            .error(format!("{id} has been undone already. To bring it back, undo {undo}."));
    }
    let paths: HashSet<_> = wanted.paths.iter().collect();
    let changes = journal.changes(usize::MAX).unwrap_or_default();
    let mut standing = changes
        .iter()
        .take_while(|later| later.change_id != *id)
        .filter(|later| later.undoes.is_none() && later.undone_by.is_none());
    match standing.find(|later| later.paths.iter().any(|path| paths.contains(path))) {
        Some(later) => Code::Conflict.error(format!(
            "{conflict} The latest change to these files is {:.12}: {}.",
            later.change_id, later.summary
        )),
        None => conflict,
    }
}
