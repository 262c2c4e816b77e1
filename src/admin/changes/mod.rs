//! `changes`, `diff`, `undo`, `redo` and `rewind`: what the agent did, and taking it back.

mod reversing;

use std::io::{self, BufWriter, Write};

pub(super) use reversing::{carry_out, preview};

use super::context::{Context, Listing};
use super::review::{self, Document, Tone, ask_yes_or_no, counted, print};
use crate::base::{Cancel, Failure, escape};
use crate::change::{Change, ReversalKind};
use crate::checkpoint;
use crate::gate::Operator;
use crate::journal::{ChangeSummary, Journal, PlannedReversal, Reversal, Since};
use crate::state::RootArgs;

/// So many paths are named in a summary, or after an undo.
const NAMED_PATHS: usize = 50;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// List the changes that file tools and commands made, oldest first
    Changes {
        /// Only the latest N
        #[arg(short = 'n', long, value_name = "N")]
        limit: Option<usize>,
        #[command(flatten)]
        listing: Listing,
    },
    /// Show the diff of one change, or of all since a change or a time
    Diff {
        /// The change, or a prefix of its id [default: the latest]
        change_id: Option<String>,
        /// A change (which is included), a span such as 2h, a date, or an RFC 3339 time
        #[arg(long, value_name = "WHEN", value_parser = since, conflicts_with = "change_id")]
        since: Option<Since>,
    },
    /// Take back a change, keeping later edits; repeat it to go further back
    Undo {
        /// The change, or a prefix of its id [default: the latest that has not been undone]
        change_id: Option<String>,
        /// Do not ask, even for a direct command's change
        #[arg(short, long)]
        yes: bool,
    },
    /// Take back the latest undo or rewind
    Redo,
    /// Take back a change and all later ones, as one change, after showing it
    Rewind {
        /// The first change to take back, or a prefix of its id
        #[arg(required_unless_present = "since")]
        change_id: Option<String>,
        /// A change (which is included), a span such as 2h, a date, or an RFC 3339 time
        #[arg(long, value_name = "WHEN", value_parser = since, conflicts_with = "change_id")]
        since: Option<Since>,
        /// Do not ask
        #[arg(short, long)]
        yes: bool,
    },
}

pub(super) fn run(command: Command, roots: &RootArgs) -> Result<(), Failure> {
    let (reversal, yes) = match command {
        Command::Changes { limit, listing } => {
            return list(&Context::inspect(roots)?, limit, &listing);
        }
        Command::Diff { change_id, since } => {
            let context = Context::inspect(roots)?;
            let change = match since {
                Some(since) => recovered(&context)?.combined_change(&since, &context.view()?)?,
                None => recorded_change(&context, change_id.as_deref())?,
            };
            return Ok(print_diff(&change)?);
        }
        Command::Undo { change_id, yes } => (Reversal::Undo(change_id), yes),
        Command::Redo => (Reversal::Redo, true),
        Command::Rewind { change_id, since, yes } => {
            (Reversal::Rewind(since.unwrap_or(Since::Change(change_id.unwrap_or_default()))), yes)
        }
    };
    reverse(&Context::open(roots)?, &reversal, yes)
}

fn since(text: &str) -> Result<Since, String> {
    if text.starts_with("chg") {
        return Ok(Since::Change(text.to_owned()));
    }
    super::audit::moment(text).map(Since::Time).map_err(|hint| format!("{hint}, or a change's id"))
}

/// The journal, for reading. It takes no lock unless a change or a direct command was interrupted.
fn recovered(context: &Context) -> Result<Journal, Failure> {
    let mut journal = Journal::new(context.state().clone());
    if journal.is_interrupted() {
        reversing::with_recovered_journal(context, |_, _| Ok(()))?;
    } else if let Ok(view) = context.view() {
        checkpoint::recover(&view, &mut journal, &Cancel::default())?;
    }
    Ok(journal)
}

/// What the change whose id starts with `prefix` did, or else the latest.
pub(super) fn recorded_change(context: &Context, prefix: Option<&str>) -> Result<Change, Failure> {
    Ok(recovered(context)?.recorded_change(prefix, &context.view()?)?)
}

fn list(context: &Context, limit: Option<usize>, listing: &Listing) -> Result<(), Failure> {
    let mut changes = recovered(context)?.changes(limit.unwrap_or(usize::MAX))?;
    changes.reverse();
    listing.print(&changes, "No file has been changed.", listed)
}

fn listed(change: &ChangeSummary) -> String {
    let command =
        change.command.as_ref().map(|command| format!("`{command}`: ")).unwrap_or_default();
    let undone = if change.undone_by.is_some() { "  (undone)" } else { "" };
    let summary = escape::line(&format!("{command}{}", change.summary)).into_owned();
    format!("{:.12}  {}  {summary}{undone}", change.change_id, change.created_at)
}

fn reverse(context: &Context, reversal: &Reversal, yes: bool) -> Result<(), Failure> {
    Operator::verify()?;
    let shown = shown_first(context, reversal, yes)?;
    Ok(report(&carry_out(context, reversal, shown.as_ref())?)?)
}

/// Shows a rewind, or the undo of a checkpoint, and asks unless the answer is `yes` already.
fn shown_first(
    context: &Context,
    reversal: &Reversal,
    yes: bool,
) -> Result<Option<PlannedReversal>, Failure> {
    let needs_asking = match reversal {
        Reversal::Undo(id) if !yes => recovered(context)?.is_checkpoint_to_undo(id.as_deref()),
        _ => !yes,
    };
    if !needs_asking {
        return Ok(None);
    }
    let planned = preview(context, reversal)?;
    let mut heading = Document::default();
    heading.push(
        Tone::Heading,
        format!("This takes back {}:", counted(planned.undone.len(), "change")),
    );
    planned.undone.iter().rev().for_each(|change| heading.push(Tone::Note, listed(change)));
    heading.blank();
    print(&heading)?;
    print_diff(&planned.change)?;
    let mut warnings = Document::default();
    warnings.blank();
    if planned.undone.iter().any(|change| change.checkpoint) {
        warnings.push(
            Tone::Warning,
            "A direct command's change includes whatever you saved while it ran. Check the diff for your own work.",
        );
    }
    for lost in planned.change.not_covered() {
        warnings.push(Tone::Warning, format!("Not covered: {lost}"));
    }
    print(&warnings)?;
    if !ask_yes_or_no(&format!("Make this {}?", planned.kind))? {
        return Err(Failure::Refused(
            "Cancelled: the answer was not yes. Nothing was changed.".into(),
        ));
    }
    Ok(Some(planned))
}

/// A summary first, and then one file at a time, so that a long diff starts at once.
fn print_diff(change: &Change) -> io::Result<()> {
    let headers = change.diff_headers();
    let mut summary = Document::default();
    summary.push(Tone::Heading, format!("Changes to {}", counted(headers.len(), "path")));
    headers
        .iter()
        .take(NAMED_PATHS)
        .for_each(|header| summary.push(Tone::Note, format!("  {header}")));
    if let Some(more @ 1..) = headers.len().checked_sub(NAMED_PATHS) {
        summary.push(Tone::Note, format!("  and {more} more"));
    }
    print(&summary)?;
    (0..headers.len()).try_for_each(|index| {
        let mut document = Document::default();
        review::diff(&mut document, &[change.file_diff(index)]);
        print(&document)
    })
}

fn report(made: &ChangeSummary) -> io::Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    let undone = made.undoes.as_deref().unwrap_or_default();
    let is_redo = made.tool == ReversalKind::Redo.to_string();
    match made.also_undoes.len() {
        _ if is_redo => writeln!(out, "Redid what {undone} took back.")?,
        0 => writeln!(out, "Undid {undone}.")?,
        later => writeln!(out, "Undid {undone} and {}.", counted(later, "later change"))?,
    }
    for path in made.paths.iter().take(NAMED_PATHS) {
        writeln!(out, "  {}", escape::line(path))?;
    }
    match made.paths.len() {
        0 => writeln!(out, "No file had to change.")?,
        count if count > NAMED_PATHS => writeln!(out, "  and {} more", count - NAMED_PATHS)?,
        _ => {}
    }
    for lost in &made.not_covered {
        writeln!(out, "Not restored, since it was not kept: {}", escape::line(lost))?;
    }
    if !is_redo {
        writeln!(out, "`redo` takes this back, and `undo` goes further back.")?;
    }
    out.flush()
}

pub(super) fn undo_change(context: &Context, id: Option<&str>) -> Result<ChangeSummary, Failure> {
    carry_out(context, &Reversal::Undo(id.map(str::to_owned)), None)
}
