//! The selected item in full, worked out on a worker thread.

use serde_json::Value;

use super::actions::GrantTerms;
use super::granting;
use super::list::Severity;
use super::model::DetailFacts;
use crate::admin::context::Context;
use crate::admin::review::{self, Document, Review, Tone, to_the_second};
use crate::approvals::{Request, Status};
use crate::base::{Cancel, Failure};
use crate::job::{self, record::RunRecord};
use crate::journal::{ChangeSummary, Journal};
use crate::policy::Grant;

/// How much of the end of a command's output is shown.
const OUTPUT_BYTES: usize = 256 * 1024;

/// What a row stands for.
pub(super) enum DetailSubject {
    Request(Request),
    Run(RunRecord),
    Event(Value),
    Change(ChangeSummary),
    Grant(Grant),
}

pub(super) struct Detail {
    pub document: Document,
    pub facts: DetailFacts,
}

impl From<Document> for Detail {
    fn from(document: Document) -> Self {
        Self { document, facts: DetailFacts::default() }
    }
}

/// Passes the detail to `show`.
pub(super) fn load(context: &Context, subject: DetailSubject, show: &dyn Fn(Detail), _: &Cancel) {
    let detail = match subject {
        DetailSubject::Request(subject) => request(context, subject),
        DetailSubject::Run(subject) => run(context, &subject).map(Detail::from),
        DetailSubject::Event(subject) => Ok(event(&subject).into()),
        DetailSubject::Change(subject) => Ok(change(context, &subject).into()),
        DetailSubject::Grant(subject) => Ok(grant(&subject).into()),
    };
    show(detail.unwrap_or_else(|failure| Document::of_failure(&failure).into()));
}

fn request(context: &Context, request: Request) -> Result<Detail, Failure> {
    let review = Review::load(context, request)?;
    let is_pending = review.request.status == Status::Pending;
    let severity = |is_safe| if is_safe { Severity::Success } else { Severity::Error };
    let stakes = review.stakes().into_iter();
    let facts = DetailFacts {
        is_loading: false,
        stakes: stakes.map(|stake| (stake.words, severity(stake.is_safe))).collect(),
        can_sandbox: review.is_unsandboxed_command()
            && review.check_approvable(context, true).is_ok(),
        can_grant: is_pending
            && context.view().is_ok_and(|view| {
                !granting::covering(&review, &view, GrantTerms::default()).is_empty()
            }),
    };
    Ok(Detail { document: review.document(), facts })
}

fn run(context: &Context, run: &RunRecord) -> Result<Document, Failure> {
    let (mut document, id) = (Document::default(), &run.execution_id);
    document.push(Tone::Heading, format!("$ {}", run.summary));
    let sandbox = if run.sandboxed { "in the sandbox" } else { "not sandboxed" };
    document.push(Tone::Note, format!("{id}, {}, {sandbox}", to_the_second(run.started_at)));
    if output_size(context, id) > OUTPUT_BYTES as u64 {
        document.push(
            Tone::Warning,
            format!("This is only the end. `mcp-toolhub-admin logs {id:.8}` prints all of it."),
        );
    }
    for line in job::tail(context.state(), id, OUTPUT_BYTES)?.lines() {
        document.push(Tone::Plain, line);
    }
    if let Some(ending) = &run.ending {
        document.push(Tone::Hunk, format!("── {}", ending.message));
    }
    Ok(document)
}

pub(super) fn output_size(context: &Context, execution_id: &str) -> u64 {
    context.state().stamp(&job::log_name(execution_id)).map_or(0, |stamp| stamp.size)
}

/// A change, and what undoing it would do.
fn change(context: &Context, change: &ChangeSummary) -> Document {
    let mut document = Document::default();
    document.field("Change", &change.change_id);
    document.field("Made", format!("{} by {}", to_the_second(change.created_at), change.tool));
    let undoing = || -> Result<_, Failure> {
        let record = Journal::new(context.state().clone()).find(Some(&change.change_id))?;
        Ok(record.reversal()?.undo(&context.view()?)?.diff())
    };
    match change.undone_by.as_ref().ok_or_else(undoing) {
        Ok(undo) => document.field("Undone by", undo),
        Err(Err(why)) => document.push(Tone::Warning, format!("It cannot be undone now. {why}")),
        Err(Ok(files)) => {
            document.field("Undo", "would do the following");
            review::diff(&mut document, &files);
            return document;
        }
    }
    change.paths.iter().for_each(|path| document.field("Path", path));
    document
}

fn grant(grant: &Grant) -> Document {
    let mut document = Document::default();
    document.field("Allows", &grant.scope);
    document.field("Expires", grant.expiry().map_or("when you revoke it".into(), to_the_second));
    document.field("Made", to_the_second(grant.created_at));
    document.field("Grant", &grant.id);
    document
}

/// Every field of an audit event, the arguments first.
fn event(event: &Value) -> Document {
    let mut document = Document::default();
    let fields = event.as_object().into_iter().flatten();
    let (first, rest): (Vec<_>, Vec<_>) =
        fields.partition(|(name, _)| matches!(name.as_str(), "arguments" | "error"));
    for (name, value) in first.into_iter().chain(rest) {
        let label = name
            .strip_suffix("_status")
            .unwrap_or(name)
            .trim_end_matches("_id")
            .trim_end_matches("_chars");
        match value {
            Value::String(text) => document.field(label, text),
            count if name.ends_with("_chars") => {
                document.field(label, format!("{count} characters"))
            }
            other => document.field(label, other),
        }
    }
    document
}
