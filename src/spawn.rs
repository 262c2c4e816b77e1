//! Starts programs: a permitted command exactly as it was worked out, and the person's notifier.

use std::ffi::OsString;
use std::io::{self, Write};

use crate::base::{Code, NAME, Result, ToolError, escape};
use crate::command::{ResultLayout, Run, child_environment, find_program};
use crate::sys::{Launch, Process};
use crate::workspace::View;

/// How to start a local command. Its executable is checked once more, and held open from here on.
pub(super) fn launch(run: &Run, view: &View) -> Result<Launch> {
    let Some(executable) = &run.executable else {
        return Err(Code::Internal.error("A remote command cannot be started locally."));
    };
    Ok(Launch {
        // As found, not canonical: a script, too, may act on the name that it was called by.
        program: executable.found.clone(),
        image: Some(executable.open_verified()?),
        args: run.args.iter().map(Into::into).collect(),
        cwd: run.directory(view),
        env: run.environment(&view.settings),
        merge_output: merges_output(run),
        ..Launch::default()
    })
}

pub(super) fn merges_output(run: &Run) -> bool {
    run.layout != ResultLayout::ShellRun
}

/// `name` is the program as it was asked for, which the launch may reach through a sandbox or ssh.
pub(super) fn start(name: &str, launch: Launch) -> Result<Process> {
    Process::spawn(launch).map_err(|error| {
        let hint = match error.kind() {
            io::ErrorKind::NotFound => " Its interpreter or loader, or the directory, is missing.",
            io::ErrorKind::ArgumentListTooLong => " Put the long part in a file.",
            _ => " It must be a program for this machine, or a script that opens with a #! line.",
        };
        let doing = format!("Cannot start `{name}`");
        ToolError::out_of_descriptors(&doing, &error)
            .unwrap_or_else(|| Code::SpawnFailed.error(format!("{doing}: {error}.{hint}")))
    })
}

/// What a notifier needs, beyond a command's environment, to reach the person's desktop.
const DESKTOP: [&str; 5] =
    ["DBUS_SESSION_BUS_ADDRESS", "DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "XDG_RUNTIME_DIR"];

/// Starts `approval.notify`, if there is one. Its failure is reported on stderr and stops nothing.
pub(crate) fn notify(view: &View, summary: &str) -> Option<Process> {
    let (program, args) = view.settings.approval.notify.split_first()?;
    // The agent wrote the summary, so it must pass neither for an option nor for control characters.
    let summary = escape::line(summary);
    let summary =
        if summary.starts_with('-') { format!(" {summary}") } else { summary.into_owned() };
    let desktop =
        DESKTOP.iter().filter_map(|name| Some((OsString::from(name), std::env::var_os(name)?)));
    let path = std::path::Path::new(program);
    let found = if path.is_absolute() { Ok(path.to_owned()) } else { find_program(program, view) };
    let started = found.and_then(|executable| {
        start(
            program,
            Launch {
                // Never the workspace, whose files an interpreter might load.
                cwd: executable.ancestors().last().unwrap_or(&executable).to_owned(),
                program: executable,
                args: args.iter().chain([&summary]).map(Into::into).collect(),
                env: desktop.chain(child_environment(&view.settings)).collect(),
                merge_output: true,
                ..Launch::default()
            },
        )
    });
    started.map_err(|error| writeln!(io::stderr(), "{NAME}: approval.notify: {error}")).ok()
}
