//! Keeps the model in step with the state roots, by reading them a few times a second, and starts
//! the workers for whatever could block. What is costly to read is read only while its tab shows.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::actions::{ConsoleAction, Dialog, StateAction};
use super::detail::{self, Detail, DetailSubject};
use super::execute::{Executor, Feedback};
use super::history::{History, LogEnd};
use super::list::{ItemId, ListItem, Severity};
use super::model::{DetailFacts, Model, Tab};
use super::rows;
use super::terminal::Screen;
use super::watched::{self, WatchedWorkspace, update};
use super::worker::{BRIEF_WAIT, ConsoleWorker};
use crate::admin::audit::Filter;
use crate::admin::review::{Document, counted};
use crate::base::{Failure, escape};
use crate::state::RootArgs;

/// How long a search through the history may keep input waiting.
const SEARCH_SLICE: Duration = Duration::from_millis(15);
/// How long input waits for an action, so that a key typed ahead reaches the dialog that it opens.
const ACTION_WAIT: Duration = Duration::from_millis(250);
/// How many changes are listed beyond the cursor.
const CHANGES_AHEAD: usize = 100;
/// Terminals and multiplexers drop a much longer OSC 52 sequence without a word.
const CLIPBOARD_BYTES: usize = 512 * 1024;

#[derive(Default)]
pub(super) struct Controller {
    pub model: Model,
    workspaces: Vec<WatchedWorkspace>,
    /// When every served workspace is watched, the arguments under which further ones are opened.
    discovering: Option<RootArgs>,
    attaching: Option<ConsoleWorker<Vec<Result<WatchedWorkspace, Failure>>>>,
    history: History,
    shown: Option<ShownItem>,
    actions: Vec<ConsoleWorker<Result<Feedback, Failure>>>,
    /// Dialogs that arrived while another had the keyboard.
    waiting_dialogs: VecDeque<Box<Dialog>>,
    discovery_problems: Vec<String>,
    history_problem: Option<String>,
    pub needs_redraw: bool,
    pub needs_repaint: bool,
    pub should_ring: bool,
}

/// The item that the detail shows, as it was when its loading began.
struct ShownItem {
    tab: Tab,
    item: ListItem,
    output_size: u64,
    loader: ConsoleWorker<Detail>,
}

impl Controller {
    pub(super) fn new(workspaces: Vec<WatchedWorkspace>, discovering: Option<RootArgs>) -> Self {
        Self { workspaces, discovering, needs_redraw: true, ..Self::default() }
    }

    /// Reads the requests and the tab in view and, if `is_full`, all the rest.
    pub(super) fn refresh(&mut self, is_full: bool) {
        let tab = self.model.tab;
        self.collect_feedback();
        self.discover(is_full);
        if is_full {
            self.workspaces.iter_mut().for_each(WatchedWorkspace::read_config);
            self.workspaces.iter_mut().for_each(WatchedWorkspace::read_grants);
            self.update_list(Tab::Grants);
        }
        let changed = self.workspaces.iter_mut().map(WatchedWorkspace::read_requests);
        if changed.filter(|has_changed| *has_changed).count() > 0 {
            self.should_ring |= self.update_list(Tab::Requests);
        }
        if is_full || tab == Tab::Runs {
            self.workspaces.iter_mut().for_each(|watched| watched.read_runs(tab == Tab::Runs));
            self.update_list(Tab::Runs);
        }
        if is_full && tab == Tab::Changes {
            let limit = self.model.list().cursor + CHANGES_AHEAD;
            self.workspaces.iter_mut().for_each(|watched| watched.read_changes(limit));
            self.update_list(Tab::Changes);
        } else if is_full {
            for watched in &mut self.workspaces {
                self.should_ring |= watched.check_set_aside();
            }
        }
        if tab == Tab::History {
            self.read_history();
        }
        self.gather_problems();
    }

    /// Gives the model a tab's rows, and says whether an active one is new.
    fn update_list(&mut self, tab: Tab) -> bool {
        let items = rows::of_tab(&self.workspaces, tab);
        let has_changed = items != self.model.list_of(tab).items;
        self.needs_redraw |= has_changed;
        has_changed && self.model.set_items(tab, items, Instant::now())
    }

    /// Attaches to the workspaces that have been served since the last full refresh.
    fn discover(&mut self, is_full: bool) {
        let mut wait = Duration::ZERO;
        if let (true, None, Some(roots)) = (is_full, &self.attaching, &self.discovering) {
            let unwatched = watched::unwatched(&self.workspaces, roots);
            self.attaching = Some(ConsoleWorker::start(|send, _| {
                send(match unwatched {
                    Ok(unwatched) => unwatched.iter().map(WatchedWorkspace::attach).collect(),
                    Err(failure) => vec![Err(failure)],
                })
            }));
            wait = BRIEF_WAIT;
        }
        if let Some(attached) = self.attaching.as_mut().and_then(|worker| worker.next(wait)) {
            self.attaching = None;
            self.discovery_problems.clear();
            for result in attached {
                match result {
                    Ok(watched) => self.workspaces.push(watched),
                    Err(failure) => self.discovery_problems.push(failure.to_string()),
                }
            }
        }
        if self.model.workspaces.len() != self.workspaces.len() {
            let paths = self.workspaces.iter().map(|watched| &*watched.context.roots.workspace);
            self.model.workspaces = watched::names(&paths.collect::<Vec<_>>());
            self.needs_redraw = true;
        }
    }

    fn gather_problems(&mut self) {
        let general = self.discovery_problems.iter().chain(&self.history_problem);
        let mut problems: Vec<_> = general.map(|problem| escape::line(problem).into()).collect();
        for (watched, name) in self.workspaces.iter().zip(&self.model.workspaces) {
            let prefix = if self.workspaces.len() > 1 { format!("{name}: ") } else { "".into() };
            problems.extend(watched.problems.values().map(|problem| format!("{prefix}{problem}")));
        }
        self.needs_redraw |= update(&mut self.model.problems, problems);
    }

    fn seek(&mut self, end: LogEnd) -> Result<(), Failure> {
        self.history = History::default();
        let filter =
            Filter::words(&self.model.filter).map_err(|error| Failure::Usage(error.to_string()))?;
        self.history = History::at(end, self.workspaces.iter().map(WatchedWorkspace::log), filter)?;
        Ok(())
    }

    fn read_history(&mut self) {
        let filled =
            self.history.fill_around(self.model.list().cursor, Instant::now() + SEARCH_SLICE);
        self.history_problem = filled.as_ref().err().map(ToString::to_string);
        let progress = filled.unwrap_or_default();
        self.needs_redraw |= update(&mut self.model.is_searching, progress.is_searching);
        if progress.has_changed || self.history.entries.len() != self.model.list().items.len() {
            let items = self.history.entries.iter().map(rows::of_event).collect();
            self.model.set_items(Tab::History, items, Instant::now());
            self.needs_redraw = true;
        }
    }

    /// Brings the detail in line with the selected item.
    pub(super) fn show_selected(&mut self) {
        let deadline =
            Instant::now() + if self.load_selected() { BRIEF_WAIT } else { Duration::ZERO };
        let Some(shown) = &mut self.shown else {
            return;
        };
        let was_late = self.model.facts.is_loading && deadline <= Instant::now();
        while let Some(detail) =
            shown.loader.next(deadline.saturating_duration_since(Instant::now()))
        {
            self.model.show_detail(detail.document, detail.facts, was_late);
            self.needs_redraw = true;
        }
    }

    /// Starts loading the selected item if the detail is out of date, and says whether it did.
    fn load_selected(&mut self) -> bool {
        let tab = self.model.tab;
        let selected = self.model.list().selected().cloned();
        let Some((subject, item)) = selected.and_then(|item| Some((self.subject(&item.id)?, item)))
        else {
            if self.shown.take().is_some() {
                self.model.detail.open(Document::default(), false);
                self.model.facts = DetailFacts::default();
            }
            return false;
        };
        let context = self.workspaces[item.id.workspace].context.clone();
        let output_size =
            if tab == Tab::Runs { detail::output_size(&context, &item.id.name) } else { 0 };
        match self.shown.as_ref().filter(|shown| shown.tab == tab && shown.item.id == item.id) {
            Some(shown) if (&shown.item, shown.output_size) == (&item, output_size) => {
                return false;
            }
            Some(shown) if !shown.loader.is_finished || self.model.detail.is_paused() => {
                return false;
            }
            Some(_) => {}
            None => {
                self.model.detail.open(Document::default(), tab == Tab::Runs);
                self.model.facts = DetailFacts { is_loading: true, ..DetailFacts::default() };
                self.needs_redraw = true;
            }
        }
        let loader =
            ConsoleWorker::start(move |show, cancel| detail::load(&context, subject, show, cancel));
        self.shown = Some(ShownItem { tab, item, output_size, loader });
        true
    }

    fn subject(&self, id: &ItemId) -> Option<DetailSubject> {
        let watched = &self.workspaces[id.workspace];
        Some(match self.model.tab {
            Tab::Requests => DetailSubject::Request(watched.request(id)?.clone()),
            Tab::Runs => DetailSubject::Run(
                watched.runs.iter().find(|run| run.execution_id == id.name)?.clone(),
            ),
            Tab::History => DetailSubject::Event(
                self.history.entries.get(self.model.list().cursor)?.event.clone(),
            ),
            Tab::Changes => DetailSubject::Change(
                watched.changes.iter().find(|change| change.change_id == id.name)?.clone(),
            ),
            Tab::Grants => DetailSubject::Grant(
                watched.grants.iter().find(|grant| grant.id == id.name)?.clone(),
            ),
        })
    }

    pub(super) fn execute(&mut self, action: ConsoleAction, screen: &mut Screen) {
        let result = match action {
            ConsoleAction::State(action) => return self.start(action),
            ConsoleAction::Seek(end) => self.seek(end),
            ConsoleAction::Copy(text) => self.copy(&text, screen),
            ConsoleAction::Repaint => screen.repaint().map_err(Failure::from),
            ConsoleAction::Quit => Ok(()),
        };
        if let Err(failure) = result {
            self.report(Err(failure), false);
        }
    }

    fn start(&mut self, action: StateAction) {
        let executor = Executor::new(&self.workspaces);
        let mut worker = ConsoleWorker::start(move |send, _| send(executor.execute(action)));
        match worker.next(ACTION_WAIT) {
            Some(feedback) => self.report(feedback, false),
            None => self.actions.push(worker),
        }
    }

    fn copy(&mut self, text: &str, screen: &mut Screen) -> Result<(), Failure> {
        if text.len() > CLIPBOARD_BYTES {
            return Err(Failure::Refused(format!(
                "Nothing was copied: the limit is {} KiB. Select fewer lines, or use \
                 `mcp-toolhub-admin show`.",
                CLIPBOARD_BYTES / 1024
            )));
        }
        screen.copy(text)?;
        let message = format!("Copied {}.", counted(text.split('\n').count(), "line"));
        self.report(Ok(Feedback::Done(message)), false);
        Ok(())
    }

    fn collect_feedback(&mut self) {
        for mut worker in std::mem::take(&mut self.actions) {
            match worker.next(Duration::ZERO) {
                Some(feedback) => self.report(feedback, true),
                None if worker.is_finished => {}
                None => self.actions.push(worker),
            }
        }
        self.needs_redraw |= update(&mut self.model.is_working, !self.actions.is_empty());
        if let Some(dialog) = self.waiting_dialogs.pop_front_if(|_| self.model.popup.is_none()) {
            self.report(Ok(Feedback::Dialog(dialog)), true);
        }
    }

    /// `is_late` if the person may have gone on to other keys meanwhile.
    fn report(&mut self, feedback: Result<Feedback, Failure>, is_late: bool) {
        self.needs_redraw = true;
        // A warning on stderr may have been written over the screen.
        self.needs_repaint |= feedback.is_err();
        match feedback.unwrap_or_else(|failure| Feedback::Dialog(Dialog::of_failure(&failure))) {
            Feedback::Done(text) => self.model.notify(text, Severity::Success, Instant::now()),
            Feedback::Dialog(dialog) if self.model.popup.is_some() => {
                self.waiting_dialogs.push_back(dialog)
            }
            Feedback::Dialog(dialog) => self.model.open_dialog(dialog, is_late, Instant::now()),
        }
    }

    /// The actions that are still under way, which quitting must not cut short.
    pub(super) fn into_unfinished(self) -> Vec<ConsoleWorker<Result<Feedback, Failure>>> {
        self.actions
    }
}
