//! `console`: the terminal interface. While it runs, gated calls wait for the person.
//!
//! Input changes the `model`, which gives `orders`; the `session` fills the model from the state
//! roots; the `view` draws it, only when something has changed.

mod desk;
mod detail;
mod help;
mod history;
mod input;
mod list;
mod model;
mod orders;
mod pager;
mod paint;
mod session;
mod terminal;
mod view;
mod words;

use std::sync::mpsc::RecvTimeoutError;
use std::time::{Duration, Instant};

use ratatui::crossterm::event::{Event, MouseEventKind};

use super::review::colour_is_allowed;
use crate::base::{Failure, Timestamp};
use crate::gate::Operator;
use crate::state::RootArgs;
use crate::sys;
use desk::Desk;
use model::Order;
use pager::Move;
use session::Session;
use terminal::Screen;

/// How often requests and the tab in view are looked at.
const TICK: Duration = Duration::from_millis(100);
/// How often everything else is, and ages are redrawn.
const ROUND: Duration = Duration::from_secs(1);

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Watch and decide requests, commands, changes and grants in the terminal
    Console {
        /// Watch every served workspace too [default when no workspace is given]
        #[arg(long)]
        all: bool,
    },
}

pub(super) fn run(Command::Console { all }: Command, roots: &RootArgs) -> Result<(), Failure> {
    let operator = Operator::verify()?;
    if !terminal::is_present() {
        return Err(Failure::Usage(
            "The console needs a terminal. Without one, use `mcp-toolhub-admin list` and \
             `mcp-toolhub-admin approve ID`."
                .into(),
        ));
    }
    let all = all || !roots.names_workspace();
    let named = roots.with_served_workspace()?.map(|roots| Desk::attach(&roots)).transpose()?;
    let mut session = Session::new(operator, Vec::from_iter(named), all.then(|| roots.clone()));
    sys::catch_signals()?;
    attend(&mut session, &mut Screen::take()?)
}

fn attend(session: &mut Session, screen: &mut Screen) -> Result<(), Failure> {
    let input = terminal::input()?;
    let in_colour = colour_is_allowed();
    let mut next_round = Instant::now();
    while !sys::termination_requested() && terminal::is_present() {
        let is_round = Instant::now() >= next_round;
        if is_round {
            next_round = Instant::now() + ROUND;
        }
        session.look(is_round);
        session.show_selected();
        let shows_ages = session.model.list().selected().is_some_and(|item| item.since.is_some());
        if session.model.expire(Instant::now())
            | std::mem::take(&mut session.is_stale)
            | (is_round && shows_ages)
        {
            screen.draw(|frame| {
                view::draw(frame, &mut session.model, Timestamp::now());
                if !in_colour {
                    paint::drop_colours(frame.buffer_mut());
                }
            })?;
            session.model.drawn(Instant::now());
        }
        if std::mem::take(&mut session.has_news) {
            screen.ring()?;
        }

        let is_busy = session.model.is_searching && session.model.tab == model::Tab::History;
        let first = match input.recv_timeout(if is_busy { Duration::ZERO } else { TICK }) {
            Err(RecvTimeoutError::Disconnected) => {
                return Err(Failure::Refused("Cannot read the terminal.".into()));
            }
            received => received.ok(),
        };
        // All that is waiting goes in before the next look, so that a held key never lags.
        for (event, at) in first.into_iter().chain(input.try_iter()) {
            if matches!(event, Event::Mouse(mouse) if mouse.kind == MouseEventKind::Moved) {
                continue;
            }
            // Only stepping through the list can do without the item that it passes over.
            if !matches!(event, Event::Key(key) if matches!(input::motion(key.code), Some(Move::Rows(_))))
            {
                session.show_selected();
            }
            session.is_stale = true;
            let tab = session.model.tab;
            let order = session.model.input(event, at);
            let must_look = order.is_some() || tab != session.model.tab;
            match order {
                Some(Order::Quit) => return Ok(()),
                Some(order) => session.obey(order, screen),
                None => {}
            }
            if must_look {
                next_round = Instant::now();
                break;
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests;
