//! The selected item in full.

use serde_json::Value;

use super::list::ItemId;
use super::watched::WatchedWorkspace;
use crate::admin::review::{self, Document, Tone, to_the_second};
use crate::base::Failure;
use crate::job;
use crate::journal::Journal;

/// How much of the end of a command's output is shown.
const OUTPUT_BYTES: usize = 256 * 1024;

pub(super) fn run(watched: &WatchedWorkspace, key: &ItemId) -> Result<Document, Failure> {
    let mut document = Document::default();
    let Some(run) = watched.run(key) else {
        return Ok(document);
    };
    document.push(Tone::Heading, format!("$ {}", run.summary));
    let sandbox = if run.sandboxed { "in the sandbox" } else { "not sandboxed" };
    document.push(Tone::Note, format!("{}, {}, {sandbox}", key.id, to_the_second(run.started_at)));
    if output_size(watched, key) > OUTPUT_BYTES as u64 {
        document.push(
            Tone::Warning,
            format!(
                "This is only the end. `mcp-toolhub-admin logs {:.8}` prints all of it.",
                key.id
            ),
        );
    }
    job::tail(watched.context.state(), &key.id, OUTPUT_BYTES)?
        .lines()
        .for_each(|line| document.push(Tone::Plain, line));
    if let Some(ending) = &run.ending {
        document.push(Tone::Hunk, format!("── {}", ending.message));
    }
    Ok(document)
}

pub(super) fn output_size(watched: &WatchedWorkspace, key: &ItemId) -> u64 {
    watched.context.state().stamp(&job::log_name(&key.id)).map_or(0, |stamp| stamp.size)
}

/// A change, and what undoing it would do.
pub(super) fn change(watched: &WatchedWorkspace, key: &ItemId) -> Document {
    let mut document = Document::default();
    let Some(change) = watched.changes.iter().find(|change| change.change_id == key.id) else {
        return document;
    };
    document.field("Change", &change.change_id);
    document.field("Made", format!("{} by {}", to_the_second(change.created_at), change.tool));
    let undoing = || -> Result<_, Failure> {
        let record = Journal::new(watched.context.state().clone()).find(Some(&key.id))?;
        Ok(record.reversal()?.undo(&watched.context.view()?)?.diff())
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

pub(super) fn grant(watched: &WatchedWorkspace, key: &ItemId) -> Document {
    let mut document = Document::default();
    if let Some(grant) = watched.grants.iter().find(|grant| grant.id == key.id) {
        document.field("Grant", &grant.id);
        document.field("Allows", &grant.scope);
        document.field("Made", to_the_second(grant.created_at));
        document.field("Expires", to_the_second(grant.expires_at));
    }
    document
}

/// Every field of an audit event, the arguments first.
pub(super) fn event(event: &Value) -> Document {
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

pub(super) fn failure(failure: &Failure) -> Document {
    let mut document = Document::default();
    failure.to_string().lines().for_each(|line| document.push(Tone::Warning, line));
    document
}
