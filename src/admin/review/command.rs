//! A command as a person reads it: first as it was written, and last exactly as it will be started.
//! All of it is printable ASCII.

use super::document::{Document, Tone};
use crate::base::escape::quoted;
use crate::change::CommandOrigin;
use crate::command::{ExecutableSource, Run};

/// Each line has a prompt before it, so that none can pose as a field.
pub(super) fn as_written(document: &mut Document, command: &str) {
    for (index, line) in command.split('\n').enumerate() {
        document
            .push_ascii(Tone::Heading, &format!("{} {line}", if index == 0 { '$' } else { '>' }));
    }
}

/// The command that made a change, and whether it went wrong.
pub(super) fn behind_change(document: &mut Document, run: &CommandOrigin) {
    as_written(document, &run.command);
    description(document, run.description.as_deref());
    if let Some(failure) = &run.failure {
        let warning = format!("Warning: it {failure}, so it may be half done.");
        document.push_ascii(Tone::Warning, &warning);
    }
}

fn description(document: &mut Document, description: Option<&str>) {
    if let Some(description) = description {
        document.ascii_field("Agent says", quoted(description));
    }
}

/// The command, and whatever else decides what it does.
pub(super) fn headline(document: &mut Document, run: &Run) {
    as_written(document, &run.as_written());
    description(document, run.description.as_deref());
    for (name, value) in &run.env {
        document.ascii_field("Environment", format!("{name}={}", quoted(value)));
    }
    if run.cwd != "." {
        document.field("Directory", quoted(&run.cwd));
    }
    if run.target.is_remote() {
        target(document, run);
    }
    if run.executable.as_ref().is_some_and(|found| found.origin == ExecutableSource::Workspace) {
        let warning = "Warning: the program is in the workspace, where the agent can write.";
        document.push(Tone::Warning, warning);
    }
}

/// What the approval binds to, beyond the headline.
pub(super) fn particulars(document: &mut Document, run: &Run) {
    document.field("Program", quoted(&run.program));
    for (index, argument) in run.args.iter().enumerate() {
        document.field(&format!("Arg {}", index + 1), quoted(argument));
    }
    if run.cwd == "." {
        document.field("Directory", quoted(&run.cwd));
    }
    if !run.target.is_remote() {
        target(document, run);
    }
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

fn target(document: &mut Document, run: &Run) {
    let place = match &run.target.ssh {
        Some(ssh) => format!("SSH to {}@{}, port {}", ssh.user, ssh.host, ssh.port),
        None => "this machine".to_owned(),
    };
    document
        .ascii_field("Target", format!("{} ({place}, {})", run.target.name, run.target.platform));
}
