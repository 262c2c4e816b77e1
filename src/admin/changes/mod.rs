//! `changes`, `diff`, `undo`, `redo` and `rewind`: what the agent did, and taking it back.

mod reversing;

use std::io::{self, BufWriter, Write};

pub(super) use reversing::{carry_out, preview};

use super::context::{Context, Listing};
use super::review::{self, Document, Tone, ask_yes_or_no, counted, print};
use crate::base::{Cancel, Failure, escape};
use crate::change::Change;
use crate::checkpoint;
use crate::gate::Operator;
use crate::git_change::GitChange;
use crate::journal::{ChangeSummary, Journal, PlannedReversal, Reversal, Since};
use crate::state::RootArgs;

/// So many paths are named after an undo.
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
        /// A change (which is included), a span such as 2h, a date in UTC, or an RFC 3339 time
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
        /// A change (which is included), a span such as 2h, a date in UTC, or an RFC 3339 time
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
    reverse(&Context::open(roots)?, reversal, yes)
}

fn since(text: &str) -> Result<Since, String> {
    if text.starts_with("chg") {
        return Ok(Since::Change(text.to_owned()));
    }
    super::audit::moment(text).map(Since::Time).map_err(|hint| format!("{hint}, or a change's id"))
}

/// The journal, for reading. It takes no lock unless a change or a direct command was interrupted.
fn recovered(context: &Context) -> Result<Journal, Failure> {
    let journal = context.journal();
    if journal.is_interrupted() {
        reversing::with_recovered_journal(context, |_, _| Ok(()))?;
    } else if let Ok(view) = context.view() {
        checkpoint::recover(&view, &Cancel::default())?;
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
    let undone = if change.undone_by.is_some() { "  (undone)" } else { "" };
    let title = review::title(change);
    format!("{:.12}  {}  {}{undone}", change.change_id, change.created_at, escape::line(&title))
}

/// A rewind, and the undo of a checkpoint, are shown and confirmed first, unless that is waived.
fn reverse(context: &Context, mut reversal: Reversal, yes: bool) -> Result<(), Failure> {
    Operator::verify()?;
    let (mut needs_asking, mut title) = (!yes, None);
    if let Reversal::Undo(prefix) = &reversal
        && let Some(meant) = recovered(context)?.next_to_undo(prefix.as_deref())
    {
        needs_asking &= meant.checkpoint;
        title = Some(review::title(&meant));
        // A change that comes meanwhile is not the one that was meant.
        reversal = Reversal::Undo(Some(meant.change_id));
    } else if matches!(reversal, Reversal::Undo(_)) {
        needs_asking = false;
    }
    let shown = if needs_asking { Some(show_and_ask(context, &reversal)?) } else { None };
    let made = carry_out(context, &reversal, shown.as_ref())?;
    // It is done, even if its record cannot be read back.
    let change = recorded_change(context, Some(&made.change_id)).ok();
    let in_git = change.as_ref().and_then(Change::git).map(GitChange::describe);
    Ok(report(&made, title.as_deref(), &in_git.unwrap_or_default())?)
}

fn show_and_ask(context: &Context, reversal: &Reversal) -> Result<PlannedReversal, Failure> {
    let planned = preview(context, reversal)?;
    print_diff(&planned.change)?;
    // The warnings come last, where a long diff cannot push them off the screen.
    let mut document = Document::default();
    document.blank();
    review::reversal(&mut document, &planned);
    print(&document)?;
    if ask_yes_or_no(&format!("Make this {}?", planned.kind))? {
        return Ok(planned);
    }
    Err(Failure::Refused("Cancelled: the answer was not yes. Nothing was changed.".into()))
}

/// A summary first, and then one file at a time, so that a long diff starts at once.
fn print_diff(change: &Change) -> io::Result<()> {
    let headers = change.diff_headers();
    let mut summary = Document::default();
    review::summary(&mut summary, change);
    if headers.is_empty() {
        summary.push(Tone::Note, "No file differs.");
    }
    print(&summary)?;
    (0..headers.len()).try_for_each(|index| {
        let mut document = Document::default();
        review::diff(&mut document, &[change.file_diff(index)]);
        print(&document)
    })
}

/// `title` is that of the one change that was undone.
fn report(made: &ChangeSummary, title: Option<&str>, in_git: &[String]) -> io::Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    let undone = made.undoes.as_deref().unwrap_or_default();
    let is_redo = !made.is_undo();
    match made.also_undoes.len() {
        _ if is_redo => writeln!(out, "Redid what {undone} took back.")?,
        0 => match title {
            Some(title) => writeln!(out, "Undid {undone}: {}", escape::line(title))?,
            None => writeln!(out, "Undid {undone}.")?,
        },
        later => writeln!(out, "Undid {undone} and {}.", counted(later, "later change"))?,
    }
    for path in made.paths.iter().take(NAMED_PATHS) {
        writeln!(out, "  {}", escape::line(path))?;
    }
    match made.paths.len() {
        0 if in_git.is_empty() => writeln!(out, "No file had to change.")?,
        count if count > NAMED_PATHS => writeln!(out, "  and {} more", count - NAMED_PATHS)?,
        _ => {}
    }
    // Deeper lines are details, such as a commit's files.
    for line in in_git.iter().filter(|line| !line.starts_with("    ")) {
        writeln!(out, "  git: {}", escape::line(line))?;
    }
    for lost in &made.not_covered {
        writeln!(out, "Not restored, since it was not kept: {}", escape::line(lost))?;
    }
    if !is_redo {
        writeln!(out, "`redo` takes this back, and `undo` goes further back.")?;
    }
    out.flush()
}
