//! The selected item in full, worked out on a worker thread.

use serde_json::Value;

use super::actions::GrantTerms;
use super::granting;
use super::list::Severity;
use super::model::DetailFacts;
use crate::action::Action;
use crate::admin::changes;
use crate::admin::context::Context;
use crate::admin::review::{self, Document, Review, Tone, to_the_second};
use crate::approvals::{Request, Status};
use crate::base::{Cancel, Failure, ToolError};
use crate::change::{Change, FileDiff};
use crate::job::{self, record::RunRecord};
use crate::journal::{ChangeSummary, SET_ASIDE_TOOL};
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

/// Passes the detail to `show`; for a change, first without its diff, which may take a while.
pub(super) fn load(
    context: &Context,
    subject: DetailSubject,
    show: &dyn Fn(Detail),
    cancel: &Cancel,
) {
    let detail = match subject {
        DetailSubject::Request(subject) => request(context, subject, show, cancel),
        DetailSubject::Run(subject) => run(context, &subject).map(Detail::from),
        DetailSubject::Event(subject) => Ok(event(&subject).into()),
        DetailSubject::Change(subject) => change(context, &subject, show, cancel),
        DetailSubject::Grant(subject) => Ok(grant(&subject).into()),
    };
    show(detail.unwrap_or_else(|failure| Document::of_failure(&failure).into()));
}

fn request(
    context: &Context,
    request: Request,
    show: &dyn Fn(Detail),
    cancel: &Cancel,
) -> Result<Detail, Failure> {
    let review = Review::load(context, request)?;
    let severity = |is_safe| if is_safe { Severity::Success } else { Severity::Error };
    let stakes = review.stakes.iter().map(|stake| (stake.words.clone(), severity(stake.is_safe)));
    let mut facts = DetailFacts { stakes: stakes.collect(), ..DetailFacts::default() };
    let mut files = Vec::new();
    if let Some(Action::Change(change)) = &review.action {
        let facts = DetailFacts { is_loading: true, ..facts.clone() };
        show(Detail { document: review.document_with(&[]), facts });
        files = file_diffs(change, cancel)?;
    }
    let has_grants = |view| !granting::covering(&review, &view, GrantTerms::default()).is_empty();
    facts.can_grant =
        review.request.status == Status::Pending && context.view().is_ok_and(has_grants);
    facts.can_sandbox =
        review.is_unsandboxed_command() && review.check_approvable(context, true).is_ok();
    Ok(Detail { document: review.document_with(&files), facts })
}

fn file_diffs(change: &Change, cancel: &Cancel) -> Result<Vec<FileDiff>, ToolError> {
    let indices = 0..change.diff_headers().len();
    indices.map(|index| cancel.check().map(|()| change.file_diff(index))).collect()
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

/// What a change did, and which command made it.
fn change(
    context: &Context,
    recorded: &ChangeSummary,
    show: &dyn Fn(Detail),
    cancel: &Cancel,
) -> Result<Detail, Failure> {
    let change = changes::recorded_change(context, Some(&recorded.change_id))?;
    let is_standing = recorded.undone_by.is_none();
    let can_put_back = is_standing && recorded.tool == SET_ASIDE_TOOL;
    let undo_to_redo = match (recorded.is_undo(), is_standing) {
        (true, true) => Some(recorded.change_id.clone()),
        (true, false) => None,
        (false, _) => recorded.undone_by.clone(),
    };
    let detail = |files: &[FileDiff], is_loading| {
        let mut document = Document::default();
        review::origin(&mut document, recorded);
        if can_put_back {
            let warning = "A sandboxed command made this, and it was set aside before anything \
                           could obey it. Read it before you put it back.";
            document.push(Tone::Warning, warning);
        }
        review::summary(&mut document, &change);
        review::diff(&mut document, files);
        let undo_to_redo = undo_to_redo.clone();
        let facts =
            DetailFacts { is_loading, can_put_back, undo_to_redo, ..DetailFacts::default() };
        Detail { document, facts }
    };
    show(detail(&[], true));
    Ok(detail(&file_diffs(&change, cancel)?, false))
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
