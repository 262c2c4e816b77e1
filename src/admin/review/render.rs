//! The one rendering of a request, for `show`, `approve` and the console.
//!
//! It is made from the stored action, checked against the request's digest, and cuts nothing.
//! Everything about a command is printable ASCII.

use std::time::Duration;

use super::{Document, Tone};
use crate::action::Action;
use crate::admin::Context;
use crate::approvals::{Approvals, Request};
use crate::base::escape::{self, ascii, quoted};
use crate::base::{Result, Timestamp};
use crate::change::FileDiff;
use crate::command::{ExecutableSource, Run};

/// A request with its action, which is kept only while the request is live.
pub(in crate::admin) struct Review {
    pub request: Request,
    pub action: Option<Action>,
}

impl Review {
    pub(in crate::admin) fn load(context: &Context, request: Request) -> Result<Self> {
        let approvals = Approvals::new(context.state().clone());
        let action = request.is_live().then(|| approvals.action(&request)).transpose()?;
        Ok(Self { request, action })
    }

    pub(in crate::admin) fn document(&self) -> Document {
        self.document_as(false)
    }

    /// As it would be if the person chose the sandbox, or did not.
    pub(super) fn document_as(&self, sandboxed: bool) -> Document {
        let request = &self.request;
        let mut document = Document::default();
        let mut field = |label, value: String| document.field(label, ascii(&value));
        let with_detail = |text: &str, detail: Option<&str>| {
            detail.map_or(text.to_owned(), |detail| format!("{text}: {detail}"))
        };
        let status = with_detail(&request.status.to_string(), request.reason.as_deref());
        field("Request", format!("{}  {status}", request.request_id));
        field("Tool", format!("{}, expires {}", request.kind, to_the_second(request.expires_at)));
        if request.rule != "default" || request.why.is_some() {
            field("Rule", with_detail(&request.rule, request.why.as_deref()));
        }
        match &self.action {
            Some(Action::Run(run)) => command(&mut document, run, request.sandboxed || sandboxed),
            Some(Action::Change(change)) => {
                let files = change.diff();
                field("Risk", format!("{}: {}", request.risk, totals(&files)));
                diff(&mut document, &files);
            }
            None => {
                field("Risk", request.risk.to_string());
                field("Summary", request.summary.clone());
            }
        }
        document
    }
}

fn command(document: &mut Document, run: &Run, sandboxed: bool) {
    document.field("Risk", format!("{}: {}", run.risk, ascii(&run.risk_reason)));
    if run.shell_line.is_some() {
        document.push(Tone::Warning, "Warning: a shell interprets the last argument.");
    }
    if run
        .executable
        .as_ref()
        .is_some_and(|executable| executable.origin == ExecutableSource::Workspace)
    {
        document.push(
            Tone::Warning,
            "Warning: the program is in the workspace, where the agent can write.",
        );
    }
    document.blank();
    document.field("Program", quoted(&run.program));
    if run.args.is_empty() {
        document.field("Arguments", "none");
    }
    for (index, argument) in run.args.iter().enumerate() {
        document.field(&format!("Arg {}", index + 1), quoted(argument));
    }
    for (name, value) in &run.env {
        document.field("Environment", format!("{}={}", ascii(name), quoted(value)));
    }
    document.field("Directory", quoted(&run.cwd));
    let place = match &run.target.ssh {
        Some(ssh) => format!("SSH to {}@{}, port {}", ssh.user, ssh.host, ssh.port),
        None => "this machine".to_owned(),
    };
    document
        .field("Target", ascii(&format!("{} ({place}, {})", run.target.name, run.target.platform)));
    document.field(
        "Sandbox",
        match (sandboxed, run.target.is_remote()) {
            (true, _) => "yes",
            (false, true) => "no: it runs with that user's full rights",
            (false, false) => "no: it runs with your full rights",
        },
    );
    let background = if run.background { ", in the background" } else { "" };
    document.field("Timeout", format!("{} s{background}", run.timeout.as_secs_f64()));
    match &run.executable {
        Some(executable) => {
            if executable.found != executable.canonical {
                document.field("Found at", quoted(&executable.found.to_string_lossy()));
            }
            let path = quoted(&executable.canonical.to_string_lossy());
            document.field("Executable", format!("{path}, {} bytes", executable.size));
            document.field("SHA-256", executable.sha256);
            if let Some(interpreter) = &executable.interpreter {
                document.field("Interpreter", quoted(interpreter));
            }
        }
        None if run.target.is_remote() => {
            document.field("Executable", "found on the target, and not checked")
        }
        None => document.field("Executable", "none: the server answers by itself"),
    }
}

fn totals(files: &[FileDiff]) -> String {
    let (added, removed) =
        files.iter().fold((0, 0), |sum, file| (sum.0 + file.additions, sum.1 + file.deletions));
    format!("changes {}, +{added} -{removed}", counted(files.len(), "path"))
}

/// Every warning first, then each file.
pub(in crate::admin) fn diff(document: &mut Document, files: &[FileDiff]) {
    for file in files {
        let hidden = hidden_in_additions(&file.hunks);
        for warning in file.warnings.iter().chain(&hidden) {
            document.push(
                Tone::Warning,
                format!("Warning: {}: {warning}.", escape::line(&file.header)),
            );
        }
    }
    for file in files {
        document.blank();
        document.push(
            Tone::Heading,
            format!("{}  +{} -{}", file.header, file.additions, file.deletions),
        );
        file.notes.iter().for_each(|note| document.push(Tone::Note, format!("({note})")));
        for line in lines(&file.hunks) {
            let tone = match line.first() {
                Some(b'+') => Tone::Added,
                Some(b'-') => Tone::Removed,
                Some(b' ') => Tone::Unchanged,
                Some(b'@') => Tone::Hunk,
                _ => Tone::Note,
            };
            document.push(tone, line);
        }
    }
}

/// Without colour, an escape looks just like its own spelling; this says that some are real.
fn hidden_in_additions(hunks: &[u8]) -> Option<String> {
    let added = lines(hunks).filter_map(|line| line.strip_prefix(b"+"));
    let texts = added.flat_map(|line| line.strip_suffix(b"\r").unwrap_or(line).utf8_chunks());
    let characters = texts.flat_map(|chunk| escape::classify(chunk.valid()));
    let count = characters.filter(|&(c, hidden)| hidden && c != '\t').count();
    (count > 0).then(|| {
        format!(
            "the new lines hold {}, shown escaped",
            counted(count, "control or invisible character")
        )
    })
}

fn lines(hunks: &[u8]) -> impl Iterator<Item = &[u8]> {
    hunks
        .split_inclusive(|&byte| byte == b'\n')
        .map(|line| line.strip_suffix(b"\n").unwrap_or(line))
}

pub(in crate::admin) fn to_the_second(time: Timestamp) -> String {
    format!("{time:.19}Z")
}

/// A length of time in at most three characters, up to 99 days.
pub(in crate::admin) fn span(span: Duration) -> String {
    match span.as_secs() {
        seconds @ 0..100 => format!("{seconds}s"),
        seconds @ 100..6000 => format!("{}m", seconds / 60),
        seconds @ 6000..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

/// Such as "1 request" or "2 requests".
pub(in crate::admin) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
