//! `list`, `show`, `approve` and `reject`. What is approved is the request as it was printed.

mod command;
mod decide;
mod diff;
mod document;
mod json;
mod render;
mod stakes;
mod summary;
mod terminal;
mod wording;

use std::io::{self, BufWriter, IsTerminal, Write};

pub(super) use decide::reject;
pub(super) use diff::diff;
pub(super) use document::{Document, LABEL_WIDTH, Tone};
pub(super) use render::Review;
pub(super) use summary::{origin, reversal, summary, title};
pub(super) use terminal::{ask_yes_or_no, colour_is_allowed, print};
pub(super) use wording::{counted, parse_span, span, to_the_second};

use super::context::{Context, Listing};
use crate::approvals::{Approvals, Request};
use crate::base::{Failure, Timestamp, escape};
use crate::gate::Operator;
use crate::state::RootArgs;
use json::RequestJson;
use terminal::{ask, wants_colour};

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
                .map(|request| Review::load_as(&context, request, sandboxed))
                .collect::<Result<Vec<_>, _>>()?;
            reviews.iter().try_for_each(|review| review.check_approvable(&context, sandboxed))?;
            // With --json, stdout is for the result alone.
            let confirmed = if listing.json {
                confirm(io::stderr(), &reviews)
            } else {
                confirm(io::stdout(), &reviews)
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
    let left = match request.is_live() {
        true => format!("{} left", span(request.expires_at.since(Timestamp::now()))),
        false => String::new(),
    };
    let (status, risk) = (status.to_string(), risk.to_string());
    escape::line(&format!("{request_id}  {status:8}  {risk:6}  {left:>8}  {kind}  {summary}"))
        .into_owned()
}

fn show(review: &Review, as_json: bool) -> Result<(), Failure> {
    if !as_json {
        return Ok(print(&review.document())?);
    }
    let json = serde_json::to_string_pretty(&RequestJson::of(review)).map_err(io::Error::from)?;
    Ok(writeln!(io::stdout(), "{}", escape::text(&json))?)
}

/// Prints the requests, and says whether the person then confirms them.
fn confirm(out: impl Write + IsTerminal, reviews: &[Review]) -> io::Result<bool> {
    let in_colour = wants_colour(&out);
    let mut out = BufWriter::new(out);
    let mut reminders = Document::default();
    for review in reviews {
        let document = review.document();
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
    let requests = counted(reviews.len(), "request");
    let answer = ask(out, &format!("Type {CONFIRMATION} to approve {requests}: "))?;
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
