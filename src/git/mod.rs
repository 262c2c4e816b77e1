//! Answers a [`GitQuery`] with the system's git, which never gets to run anything that the
//! repository configures and never writes to the repository.
//!
//! Only commands that look up names read the real git directory. Everything that touches a file's
//! content runs in a private one, whose configuration is written here.

mod blame;
mod carried;
mod diff;
mod index;
mod links;
mod log;
mod names;
mod notice;
mod output;
mod patch;
mod place;
mod private;
mod program;
mod repository;
mod revision;
mod show;
mod status;
mod submodules;
mod survey;
mod task;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::path::PathBuf;
use std::rc::{Rc, Weak};
use std::sync::Arc;
use std::time::Instant;

use crate::action::git::{GitQuery, Question};
use crate::base::{Answer, Code, Result};
use crate::state::StateRoot;
use crate::sys::{self, WaitSet, tree};
use crate::task::Worker;
use crate::workspace::View;
use links::Links;
use place::Place;
use private::Area;
use program::Program;
use repository::Repository;
pub(crate) use survey::{tracked_among, tracked_secrets, version};
use task::Task;

/// Further jobs wait their turn, so that a burst of calls cannot exhaust processes or descriptors.
const AT_ONCE: usize = 8;

/// A server's access to git, and what it has learnt about repositories so far.
pub(crate) struct Git {
    state: StateRoot,
    session: Option<Rc<Session>>,
    /// Each running job holds a clone.
    turns: Rc<()>,
}

/// What holds for as long as the configuration stays the same.
struct Session {
    state: StateRoot,
    view: View,
    program: Program,
    is_new_enough: Cell<bool>,
    repositories: RefCell<HashMap<PathBuf, Rc<Repository>>>,
    area: Area,
}

/// One query being answered. Dropping it ends its process.
pub(crate) struct GitJob {
    query: GitQuery,
    links: Rc<Links>,
    phase: Phase,
    session: Rc<Session>,
    deadline: Instant,
}

enum Phase {
    Queued(Weak<()>),
    Running(Task<Answer>, Turn),
    /// An answer that is held back until its hard links have been checked.
    Checking(Worker<Option<Links>>, Result<Answer>, Turn),
    Over,
}

struct Turn(Option<Rc<()>>);

/// A query's repository, found and understood.
#[derive(Clone)]
struct Scope {
    session: Rc<Session>,
    repository: Rc<Repository>,
    place: Rc<Place>,
    links: Rc<Links>,
}

impl Git {
    pub(crate) fn new(state: StateRoot) -> Self {
        Self { state, session: None, turns: Rc::new(()) }
    }

    /// Call [`GitJob::advance`] next, before waiting.
    pub(crate) fn start(&mut self, query: GitQuery, view: &View) -> Result<GitJob> {
        let session = match &self.session {
            Some(session) if Arc::ptr_eq(&session.view.settings, &view.settings) => session,
            _ => self.session.insert(Rc::new(Session {
                program: Program::find(view)?,
                area: Area::claim(&self.state, "server")?,
                state: self.state.clone(),
                view: view.clone(),
                is_new_enough: Cell::default(),
                repositories: RefCell::default(),
            })),
        };
        let mut job = GitJob {
            query,
            links: Rc::default(),
            phase: Phase::Queued(Rc::downgrade(&self.turns)),
            session: session.clone(),
            deadline: Instant::now() + task::TIME_LIMIT,
        };
        job.take_turn()?;
        Ok(job)
    }
}

impl GitJob {
    /// Does what can be done without waiting, and returns the answer once there is one.
    pub(crate) fn advance(&mut self) -> Option<Result<Answer>> {
        self.step().transpose()
    }

    pub(crate) fn watch(&self, waits: &mut WaitSet) {
        waits.until(self.deadline);
        if let Phase::Running(task, _) = &self.phase {
            task.watch(waits);
        }
    }

    /// Blocks until the answer comes, for a caller that has no loop and no other job. Hard links
    /// are not checked, so the answer is not for an agent.
    pub(crate) fn wait(self) -> Result<Answer> {
        match self.phase {
            Phase::Running(task, _) => task.wait(),
            _ => Err(Code::Busy.error("git is busy with other calls.")),
        }
    }

    fn step(&mut self) -> Result<Option<Answer>> {
        self.take_turn()?;
        let next = match std::mem::replace(&mut self.phase, Phase::Over) {
            Phase::Running(task, turn) => {
                let answer = match task.advance() {
                    Ok(Task::Done(answer)) => Ok(answer),
                    Ok(task) => return self.go_on(Phase::Running(task, turn)),
                    Err(error) => Err(error),
                };
                match self.links.check(&self.session.view) {
                    Some(walk) => Phase::Checking(walk, answer, turn),
                    None => return answer.map(Some),
                }
            }
            Phase::Checking(mut walk, answer, turn) => match walk.poll().transpose()? {
                None => Phase::Checking(walk, answer, turn),
                Some(None) => return answer.map(Some),
                Some(Some(links)) => {
                    self.links = links.into();
                    Phase::Running(self.begin()?, turn)
                }
            },
            waiting => waiting,
        };
        self.go_on(next)
    }

    fn go_on(&mut self, phase: Phase) -> Result<Option<Answer>> {
        if Instant::now() >= self.deadline {
            return Err(task::overdue());
        }
        self.phase = phase;
        Ok(None)
    }

    fn begin(&self) -> Result<Task<Answer>> {
        answer(self.session.clone(), self.query.clone(), self.links.clone())
    }

    fn take_turn(&mut self) -> Result<()> {
        if let Phase::Queued(turns) = &self.phase
            && turns.strong_count() <= AT_ONCE
        {
            let turn = Turn(turns.upgrade());
            self.phase = Phase::Running(self.begin()?, turn);
        }
        Ok(())
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        // Only queued jobs hold weak references, and they wait on nothing but this.
        if self.0.take().is_some_and(|turns| Rc::weak_count(&turns) > 0) {
            sys::wake();
        }
    }
}

fn answer(session: Rc<Session>, query: GitQuery, links: Rc<Links>) -> Result<Task<Answer>> {
    let place = Rc::new(Place::of(session.view.workspace.root(), query.path)?);
    Repository::at(&session, &place.top)?.then(move |repository| {
        let scope = Scope { session, repository: repository.clone(), place, links };
        let task = match query.question {
            Question::Status { skip } => status::answer(scope, skip),
            Question::Diff(diff) => diff::answer(scope, diff),
            Question::Log(log) => log::answer(scope, log),
            Question::Show { revision, start } => show::answer(scope, revision, start),
            Question::Blame(blame) => blame::answer(scope, blame),
        };
        // The private directory must outlast the last process, even if it is forgotten meanwhile.
        task?.map(|answer| {
            drop(repository);
            Ok(answer)
        })
    })
}

impl Scope {
    /// The most text that an answer may hold.
    fn budget(&self) -> usize {
        self.session.view.settings.tools.max_result_bytes
    }

    /// Whether a workspace path is a secret file by name, or is a hard link to one.
    fn is_secret(&self, path: &str) -> bool {
        let view = &self.session.view;
        let is_linked = |file| self.links.is_secret(view, file);
        view.guards().is_secret(path)
            || tree::status_at(view.workspace.dir(), path.as_bytes()).is_ok_and(is_linked)
    }

    /// Refuses a query about one file if that is a secret.
    fn refuse_secret(&self) -> Result<()> {
        let path = &self.place.path;
        match self.is_secret(path.as_str()) {
            false => Ok(()),
            true => Err(Code::SecretFile.error(format!(
                "{path} is a secret file, so its content is withheld at every revision."
            ))),
        }
    }

    /// Keeps an empty answer about a misspelt path, or a glob, from passing for "no changes".
    fn explain_nothing(&self, answer: Answer) -> Answer {
        if self.place.found(self.session.view.workspace.root()).is_some() {
            return answer;
        }
        let path = &self.place.path;
        let message = format!(
            "There is no {path} in the working tree. `path` is one file or folder: no glob, and \
             through no link."
        );
        answer.with("message", message)
    }

    /// git in the private directory, with `args` and then the query's path.
    fn git_on_path<'a>(&self, args: impl IntoIterator<Item = &'a str>) -> program::Call {
        self.repository.git(args).arg("--").args(&self.place.pathspec)
    }

    /// The fields that every answer opens with.
    fn answer(&self) -> Answer {
        let answer = Answer::default().with("path", self.place.path.as_str());
        match self.place.placement.nested_at() {
            Some(folder) => answer.with("repository", folder),
            None => answer,
        }
    }
}
