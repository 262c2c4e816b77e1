//! Keeps the model in step with the state roots, by looking at them a few times a second.
//! What is costly to read is read only while its tab shows.

use std::time::{Duration, Instant};

use super::detail;
use super::history::{History, HistoryEntry, LogEnd};
use super::list::{ItemId, ListItem, Severity};
use super::model::{Model, Tab};
use super::watched::{self, WatchedWorkspace, update};
use crate::admin::audit::{Columns, Filter};
use crate::admin::review::{Document, Review};
use crate::base::Failure;
use crate::gate::Operator;
use crate::state::RootArgs;

/// How long a search through the history may keep input waiting.
const SEARCH_SLICE: Duration = Duration::from_millis(15);
/// How many changes are listed beyond the cursor.
const CHANGES_AHEAD: usize = 100;

pub(super) struct Controller {
    pub model: Model,
    pub workspaces: Vec<WatchedWorkspace>,
    pub operator: Operator,
    /// With `--all`, the arguments under which further workspaces are opened.
    discovering: Option<RootArgs>,
    history: History,
    /// The item that the detail shows, as it then was, and the size of its output.
    shown: Option<(Tab, ListItem, u64)>,
    /// The request that the detail shows.
    pub review: Option<Review>,
    /// Problems that belong to no one workspace.
    problems: [Vec<String>; 2],
    pub needs_redraw: bool,
    pub should_ring: bool,
}

impl Controller {
    pub(super) fn new(
        operator: Operator,
        workspaces: Vec<WatchedWorkspace>,
        discovering: Option<RootArgs>,
    ) -> Self {
        Self {
            model: Model::default(),
            workspaces,
            operator,
            discovering,
            history: History::default(),
            shown: None,
            review: None,
            problems: Default::default(),
            needs_redraw: true,
            should_ring: false,
        }
    }

    /// Looks at the requests and the tab in view and, if `is_full`, at all the rest.
    pub(super) fn refresh(&mut self, is_full: bool) {
        let tab = self.model.tab;
        if is_full {
            self.discover();
            self.workspaces.iter_mut().for_each(WatchedWorkspace::read_config);
            self.workspaces.iter_mut().for_each(WatchedWorkspace::read_grants);
            self.list(Tab::Grants);
        }
        if self
            .workspaces
            .iter_mut()
            .map(WatchedWorkspace::read_requests)
            .filter(|changed| *changed)
            .count()
            > 0
        {
            self.should_ring |= self.list(Tab::Requests);
        }
        if is_full || tab == Tab::Runs {
            self.workspaces.iter_mut().for_each(|watched| watched.read_runs(tab == Tab::Runs));
            self.list(Tab::Runs);
        }
        if is_full && tab == Tab::Changes {
            let limit = self.model.list().cursor + CHANGES_AHEAD;
            self.workspaces.iter_mut().for_each(|watched| watched.read_changes(limit));
            self.list(Tab::Changes);
        }
        if tab == Tab::History {
            self.read_history();
        }
        self.gather_problems();
    }

    /// Gives the model a tab's rows, and says whether an open one is new.
    fn list(&mut self, tab: Tab) -> bool {
        let items = watched::items(&self.workspaces, tab);
        let has_changed = items != self.model.list_of(tab).items;
        self.needs_redraw |= has_changed;
        has_changed && self.model.set_items(tab, items, Instant::now())
    }

    fn discover(&mut self) {
        let found =
            self.discovering.as_ref().map(|roots| watched::unwatched(&self.workspaces, roots));
        let mut problems = Vec::new();
        for roots in found
            .transpose()
            .map_err(|error| problems.push(error.to_string()))
            .into_iter()
            .flatten()
            .flatten()
        {
            match WatchedWorkspace::attach(&roots) {
                Ok(watched) => self.workspaces.push(watched),
                Err(error) => problems.push(error.to_string()),
            }
        }
        self.problems[0] = problems;
        if self.model.workspaces.len() != self.workspaces.len() {
            let workspaces: Vec<_> = self
                .workspaces
                .iter()
                .map(|watched| watched.context.roots.workspace.as_path())
                .collect();
            self.model.workspaces = watched::names(&workspaces);
            self.needs_redraw = true;
        }
    }

    fn gather_problems(&mut self) {
        let general = self
            .problems
            .iter()
            .flatten()
            .map(|problem| crate::base::escape::line(problem).into_owned());
        let of_workspaces =
            self.workspaces.iter().zip(&self.model.workspaces).flat_map(|(watched, name)| {
                let prefix =
                    if self.workspaces.len() > 1 { format!("{name}: ") } else { String::new() };
                watched.problems.values().map(move |problem| format!("{prefix}{problem}"))
            });
        let problems = general.chain(of_workspaces).collect();
        self.needs_redraw |= update(&mut self.model.problems, problems);
    }

    pub(super) fn seek(&mut self, end: LogEnd) -> Result<(), Failure> {
        self.history = History::default();
        let filter =
            Filter::words(&self.model.filter).map_err(|error| Failure::Usage(error.to_string()))?;
        self.history = History::at(end, self.workspaces.iter().map(WatchedWorkspace::log), filter)?;
        Ok(())
    }

    fn read_history(&mut self) {
        let filled =
            self.history.fill_around(self.model.list().cursor, Instant::now() + SEARCH_SLICE);
        self.problems[1] = Vec::from_iter(filled.as_ref().err().map(ToString::to_string));
        let progress = filled.unwrap_or_default();
        self.needs_redraw |= update(&mut self.model.is_searching, progress.is_searching);
        if progress.has_changed || self.history.entries.len() != self.model.list().items.len() {
            self.model.set_items(
                Tab::History,
                self.history.entries.iter().map(event_item).collect(),
                Instant::now(),
            );
            self.needs_redraw = true;
        }
    }

    /// Brings the detail in line with the selected item.
    pub(super) fn show_selected(&mut self) {
        let tab = self.model.tab;
        let Some(item) = self.model.list().selected().cloned() else {
            if self.shown.take().is_some() {
                self.review = None;
                self.model.detail.open(Document::default(), false);
            }
            return;
        };
        let size = if tab == Tab::Runs {
            detail::output_size(&self.workspaces[item.key.workspace], &item.key)
        } else {
            0
        };
        let before = self.shown.as_ref().filter(|shown| shown.0 == tab && shown.1.key == item.key);
        let is_same_item = before.is_some();
        if before.is_some_and(|shown| {
            (&shown.1, shown.2) == (&item, size) || self.model.detail.is_paused()
        }) {
            return;
        }
        let document =
            self.describe(tab, &item.key).unwrap_or_else(|failure| detail::failure(&failure));
        if is_same_item {
            self.model.detail.update(document);
        } else {
            self.model.detail.open(document, tab == Tab::Runs);
        }
        (self.shown, self.needs_redraw) = (Some((tab, item, size)), true);
    }

    fn describe(&mut self, tab: Tab, key: &ItemId) -> Result<Document, Failure> {
        self.review = None;
        let watched = &self.workspaces[key.workspace];
        Ok(match tab {
            Tab::Requests => {
                let review = self.load(key)?;
                self.review.insert(review).document()
            }
            Tab::Runs => detail::run(watched, key)?,
            Tab::History => {
                let entry = self.history.entries.get(self.model.list().cursor);
                entry.map(|entry| detail::event(&entry.event)).unwrap_or_default()
            }
            Tab::Changes => detail::change(watched, key),
            Tab::Grants => detail::grant(watched, key),
        })
    }
}

fn event_item(entry: &HistoryEntry) -> ListItem {
    let Columns { time, tool, action, subject, has_failed } = Columns::of(&entry.event);
    let severity = match action.as_str() {
        _ if has_failed => Severity::Error,
        "read" => Severity::Muted,
        "request" | "wait" | "reject" => Severity::Warning,
        _ if tool == "admin" => Severity::Info,
        _ => Severity::Success,
    };
    ListItem {
        key: ItemId { workspace: entry.workspace, id: format!("{:?}", entry.edges[0]) },
        is_active: true,
        // Without the year.
        prefix: time.chars().skip(5).collect(),
        badge: action,
        severity,
        title: format!("{tool}  {subject}"),
        ..ListItem::default()
    }
}
