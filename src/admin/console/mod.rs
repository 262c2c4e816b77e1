//! `console`: the terminal interface. While it runs, gated calls wait for the person.
//!
//! A key's row in `keys` changes the `model`, and may give an action, which `execute` carries out
//! on a worker thread. The `controller` fills the model from the state roots, and the `view` draws
//! it when something has changed.

mod actions;
mod controller;
mod detail;
mod execute;
mod granting;
mod help;
mod history;
mod input;
mod keys;
mod list;
mod model;
mod navigation;
mod pager;
mod paint;
mod rows;
mod terminal;
mod view;
mod watched;
mod words;
mod worker;

use std::io::{self, Write};
use std::sync::mpsc::RecvTimeoutError;
use std::time::{Duration, Instant};

use ratatui::crossterm::event::{Event, MouseEventKind};

use super::review::colour_is_allowed;
use crate::base::{Failure, Timestamp};
use crate::gate::Operator;
use crate::state::RootArgs;
use crate::sys;
use actions::ConsoleAction;
use controller::Controller;
use pager::Motion;
use terminal::Screen;
use watched::WatchedWorkspace;

/// How often requests and the tab in view are read.
const TICK: Duration = Duration::from_millis(100);
/// How often everything else is, and ages are redrawn.
const FULL_REFRESH: Duration = Duration::from_secs(1);

#[derive(clap::Subcommand)]
pub(super) enum ConsoleCommand {
    /// Watch and decide requests, commands, changes and grants in the terminal
    Console {
        /// Watch every served workspace too [default when no workspace is given]
        #[arg(long)]
        all: bool,
    },
}

pub(super) fn run(
    ConsoleCommand::Console { all }: ConsoleCommand,
    roots: &RootArgs,
) -> Result<(), Failure> {
    Operator::verify()?;
    if !terminal::is_present() {
        return Err(Failure::Usage(
            "The console needs a terminal. Without one, use `mcp-toolhub-admin list` and \
             `mcp-toolhub-admin approve ID`."
                .into(),
        ));
    }
    let all = all || !roots.names_workspace();
    let named =
        roots.with_served_workspace()?.map(|roots| WatchedWorkspace::attach(&roots)).transpose()?;
    let discovering = if all { Some(roots.clone()) } else { None };
    let mut controller = Controller::new(Vec::from_iter(named), discovering);
    sys::catch_signals()?;
    let ended = event_loop(&mut controller, &mut Screen::take()?);
    finish_actions(controller).and(ended)
}

/// Waits, with the terminal restored, for what the person asked for before they quit.
fn finish_actions(controller: Controller) -> Result<(), Failure> {
    for mut worker in controller.into_unfinished() {
        writeln!(io::stderr(), "Waiting for an action to finish. Ctrl-C gives it up.")?;
        while !worker.is_finished && !sys::termination_requested() {
            worker.next(TICK).transpose()?;
        }
    }
    Ok(())
}

fn event_loop(controller: &mut Controller, screen: &mut Screen) -> Result<(), Failure> {
    let input = terminal::input()?;
    let in_colour = colour_is_allowed();
    let mut next_full_refresh = Instant::now();
    while !sys::termination_requested() && terminal::is_present() {
        let is_full = Instant::now() >= next_full_refresh || controller.model.is_working;
        if is_full {
            next_full_refresh = Instant::now() + FULL_REFRESH;
        }
        controller.refresh(is_full);
        controller.show_selected();
        if std::mem::take(&mut controller.needs_repaint) {
            screen.repaint()?;
        }
        let shows_ages =
            controller.model.list().selected().is_some_and(|item| item.since.is_some());
        if controller.model.expire(Instant::now())
            | std::mem::take(&mut controller.needs_redraw)
            | (is_full && shows_ages)
        {
            screen.draw(|frame| {
                view::draw(frame, &mut controller.model, Timestamp::now());
                if !in_colour {
                    paint::drop_colours(frame.buffer_mut());
                }
            })?;
            controller.model.drawn(Instant::now());
        }
        if std::mem::take(&mut controller.should_ring) {
            screen.ring()?;
        }

        let is_busy = controller.model.is_searching && controller.model.tab == model::Tab::History;
        let first = match input.recv_timeout(if is_busy { Duration::ZERO } else { TICK }) {
            Err(RecvTimeoutError::Disconnected) => {
                return Err(Failure::Refused("Cannot read the terminal.".into()));
            }
            received => received.ok(),
        };
        // All queued input is handled before the next refresh, so that a held key never lags.
        for (event, at) in first.into_iter().chain(input.try_iter()) {
            if matches!(event, Event::Mouse(mouse) if mouse.kind == MouseEventKind::Moved) {
                continue;
            }
            // Only stepping through the list can do without the item that it passes over.
            if !matches!(event, Event::Key(key) if matches!(keys::motion(key.code), Some(Motion::Rows(_))))
            {
                controller.show_selected();
            }
            controller.needs_redraw = true;
            let tab = controller.model.tab;
            let action = controller.model.input(event, at);
            let must_refresh = action.is_some() || tab != controller.model.tab;
            match action {
                Some(ConsoleAction::Quit) => return Ok(()),
                Some(action) => controller.execute(action, screen),
                None => {}
            }
            if must_refresh {
                next_full_refresh = Instant::now();
                break;
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests;
