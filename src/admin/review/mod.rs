//! `list`, `show`, `approve` and `reject`. What is approved is the request as it was printed.

mod decide;
mod document;
mod render;

use std::io::{self, BufRead, BufWriter, IsTerminal, Read, Write};

use serde_json::{Value, json};

pub(super) use decide::reject;
pub(super) use document::{Document, LABEL_WIDTH, Tone};
pub(super) use render::{Review, counted, diff, span, to_the_second};

use super::Context;
use super::context::Listing;
use crate::action::Action;
use crate::approvals::{Approvals, Request};
use crate::base::{Failure, Timestamp, escape};
use crate::change::FileDiff;
use crate::gate::Operator;
use crate::state::RootArgs;

const CONFIRMATION: &str = "APPROVE";
/// Every reason is kept in the one file that holds all requests.
const REASON_CHARS: usize = 2000;

#[derive(clap::Subcommand)]
pub(super) enum ReviewCommand {
    /// List the live requests, oldest first
    List {
        /// Include the recently closed ones
        #[arg(long)]
        all: bool,
        #[command(flatten)]
        listing: Listing,
    },
    /// Print one request in full
    Show {
        /// A request's id, or a unique start of it
        id: String,
        /// Print one JSON object
        #[arg(long)]
        json: bool,
    },
    /// Print requests in full, then approve them if the next line of input is APPROVE
    Approve {
        /// Each a request's id, or a unique start of it
        #[arg(required = true, value_name = "ID")]
        ids: Vec<String>,
        /// Run the commands in the sandbox
        #[arg(long)]
        sandboxed: bool,
        #[command(flatten)]
        listing: Listing,
    },
    /// Reject pending requests, or approved ones not yet used
    Reject {
        /// Each a request's id, or a unique start of it
        #[arg(required = true, value_name = "ID")]
        ids: Vec<String>,
        /// What the agent is told
        #[arg(long, value_name = "TEXT", value_parser = reason)]
        reason: Option<String>,
        #[command(flatten)]
        listing: Listing,
    },
}

pub(super) fn run(command: ReviewCommand, roots: &RootArgs) -> Result<(), Failure> {
    // A request can only be in a state root that exists.
    let context = Context::inspect(roots)?;
    let approvals = Approvals::new(context.state().clone());
    match command {
        ReviewCommand::List { all, listing } => {
            let requests = if all { approvals.all() } else { approvals.live() }?;
            let if_none = if all { "No requests." } else { "No live requests." };
            listing.print(&requests, if_none, listed)
        }
        ReviewCommand::Show { id, json } => {
            show(&Review::load(&context, approvals.find(&id)?)?, json)
        }
        ReviewCommand::Approve { ids, sandboxed, listing } => {
            let operator = Operator::verify()?;
            let requests = find_all(&approvals, &ids)?.into_iter();
            let reviews = requests
                .map(|request| Review::load(&context, request))
                .collect::<Result<Vec<_>, _>>()?;
            reviews.iter().try_for_each(|review| review.check_approvable(&context, sandboxed))?;
            // With --json, stdout is for the result alone.
            let confirmed = if listing.json {
                confirm(io::stderr(), &reviews, sandboxed)
            } else {
                confirm(io::stdout(), &reviews, sandboxed)
            };
            match confirmed {
                Ok(true) => report(
                    &listing,
                    reviews.iter().map(|review| review.approve(&context, &operator, sandboxed)),
                ),
                Ok(false) => Err(Failure::Refused(format!(
                    "Cancelled: the answer was not {CONFIRMATION}. Nothing was approved."
                ))),
                Err(error) => {
                    Err(Failure::Refused(format!("Cancelled: {error}. Nothing was approved.")))
                }
            }
        }
        ReviewCommand::Reject { ids, reason, listing } => {
            let operator = Operator::verify()?;
            let reason = reason.filter(|reason| !reason.is_empty());
            let requests = find_all(&approvals, &ids)?;
            report(
                &listing,
                requests.iter().map(|request| reject(&context, &operator, request, reason.clone())),
            )
        }
    }
}

fn reason(text: &str) -> Result<String, String> {
    match text.chars().count() {
        0..=REASON_CHARS => Ok(text.trim().to_owned()),
        _ => Err(format!("a reason may have at most {REASON_CHARS} characters")),
    }
}

fn find_all(approvals: &Approvals, ids: &[String]) -> Result<Vec<Request>, Failure> {
    let mut requests: Vec<Request> = Vec::new();
    for id in ids {
        let request = approvals.find(id)?;
        if requests.iter().all(|known| known.request_id != request.request_id) {
            requests.push(request);
        }
    }
    Ok(requests)
}

fn listed(request: &Request) -> String {
    let Request { request_id, status, risk, kind, summary, .. } = request;
    let left = request
        .is_live()
        .then(|| format!("{} left", span(request.expires_at.since(Timestamp::now()))));
    let (status, risk, left) = (status.to_string(), risk.to_string(), left.unwrap_or_default());
    escape::line(&format!("{request_id}  {status:8}  {risk:6}  {left:>8}  {kind}  {summary}"))
        .into_owned()
}

fn show(review: &Review, as_json: bool) -> Result<(), Failure> {
    let mut out = BufWriter::new(io::stdout().lock());
    if !as_json {
        review.document().print(&mut out, wants_colour(&io::stdout()))?;
        return Ok(out.flush()?);
    }
    let mut shown = json!(review.request);
    match &review.action {
        Some(Action::Run(run)) => {
            shown["command"] = json!({
                "program": run.program, "args": run.args, "shell_line": run.shell_line, "env": run.env,
                "cwd": run.cwd, "target": run.target.name, "timeout_ms": run.timeout.as_millis(),
                "background": run.background, "executable": run.executable, "risk_reason": run.risk_reason,
            });
        }
        Some(Action::Change(change)) => {
            shown["files"] = change.diff().iter().map(file_as_json).collect()
        }
        None => {}
    }
    writeln!(out, "{}", escape::text(&format!("{shown:#}")))?;
    Ok(out.flush()?)
}

fn file_as_json(file: &FileDiff) -> Value {
    json!({
        "header": file.header, "notes": file.notes, "warnings": file.warnings, "additions": file.additions,
        "deletions": file.deletions, "hunks": String::from_utf8_lossy(&file.hunks),
        "lossy": str::from_utf8(&file.hunks).is_err(),
    })
}

/// Prints the requests, and says whether the person then confirms them.
fn confirm(out: impl Write + IsTerminal, reviews: &[Review], sandboxed: bool) -> io::Result<bool> {
    let in_colour = wants_colour(&out);
    let mut out = BufWriter::new(out);
    let mut reminders = Document::default();
    for review in reviews {
        let document = review.document_as(sandboxed);
        document.print(&mut out, in_colour)?;
        writeln!(out)?;
        // By now a long diff, or the next request, has pushed its warnings off the screen.
        if document.len() > 20 || reviews.len() > 1 {
            let warnings =
                (0..document.len()).filter(|&line| document.tone(line) == Some(Tone::Warning));
            warnings.for_each(|line| reminders.push(Tone::Warning, document.line(line)));
        }
    }
    reminders.print(&mut out, in_colour)?;
    write!(out, "Type {CONFIRMATION} to approve {}: ", counted(reviews.len(), "request"))?;
    out.flush()?;
    let mut answer = Vec::new();
    io::stdin().lock().take(4096).read_until(b'\n', &mut answer)?;
    if !(io::stdin().is_terminal() && answer.ends_with(b"\n")) {
        writeln!(out)?;
    }
    out.flush()?;
    Ok(matches!(answer.strip_prefix(CONFIRMATION.as_bytes()), Some(b"" | b"\n" | b"\r\n")))
}

/// Makes every decision, since one that fails is no reason to drop the rest, and prints them.
fn report(
    listing: &Listing,
    decisions: impl Iterator<Item = Result<Request, Failure>>,
) -> Result<(), Failure> {
    let (mut decided, mut failures) = (Vec::new(), Vec::new());
    for decision in decisions {
        match decision {
            Ok(request) => decided.push(request),
            Err(failure) => failures.push(failure.to_string()),
        }
    }
    let line = |request: &Request| {
        escape::line(&format!("{} {}", request.status, request.request_id)).into_owned()
    };
    let printed = listing.print(&decided, "Nothing was decided.", line);
    if failures.is_empty() { printed } else { Err(Failure::Refused(failures.join("\n"))) }
}

pub(super) fn wants_colour(stream: &impl IsTerminal) -> bool {
    stream.is_terminal() && colour_is_allowed()
}

pub(super) fn colour_is_allowed() -> bool {
    std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
        && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}
