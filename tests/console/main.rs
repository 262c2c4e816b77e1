//! The console in a real terminal, against a real server. Needs tmux and bubblewrap.
#![cfg(unix)]

#[path = "../support/mod.rs"]
mod support;

/// No input makes the real console panic, so one test panics under its screen instead.
#[allow(dead_code)]
#[path = "../../src/admin/console/terminal.rs"]
mod screen;

#[cfg(target_os = "linux")]
mod changes;
mod deciding;
mod terminal;
mod tmux;
mod watching;
