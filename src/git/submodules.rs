//! Finds the submodules that have edits inside. git would do that by running itself there, under
//! each submodule's own configuration, so here each is inspected as a repository of its own.

use std::rc::Rc;
use std::vec;

use super::Session;
use super::index::Index;
use super::output::{Recorder, Records};
use super::place::{has_git, real_folders};
use super::repository::Repository;
use super::status;
use super::task::Task;
use crate::base::Result;

/// A submodule's path in its parent, and the commit that it has checked out.
pub(super) struct Gitlink {
    pub path: Vec<u8>,
    pub id: String,
}

impl Gitlink {
    /// Whether it is listed before the path `next`, where `None` is the end of the list.
    pub(super) fn sorts_before(&self, next: Option<&[u8]>) -> bool {
        next.is_none_or(|next| self.path.as_slice() < next)
    }
}

/// What makes a submodule dirty: `git status` counts untracked files, and `git diff` does not.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Counting {
    Tracked,
    UntrackedToo,
}

struct Survey {
    session: Rc<Session>,
    parent: Rc<Repository>,
    counting: Counting,
    remaining: vec::IntoIter<String>,
    dirty: Vec<Gitlink>,
}

/// The dirty submodules at or under `pathspec`, in path order.
pub(super) fn dirty(
    session: &Rc<Session>,
    parent: &Rc<Repository>,
    index: &Index,
    pathspec: Option<&str>,
    counting: Counting,
) -> Result<Task<Vec<Gitlink>>> {
    let under = pathspec.map(|path| format!("{path}/")).unwrap_or_default();
    let is_checked_out = |path: &&str| {
        let folder = format!("{path}/");
        folder.starts_with(&under)
            && real_folders(&parent.top, &folder).last() == Some(path)
            && has_git(&parent.top.join(path))
    };
    let paths = index.gitlinks.iter().filter_map(|path| str::from_utf8(path).ok());
    let remaining = paths.filter(is_checked_out).map(str::to_owned).collect::<Vec<_>>().into_iter();
    Survey {
        session: session.clone(),
        parent: parent.clone(),
        counting,
        remaining,
        dirty: Vec::new(),
    }
    .go_on()
}

impl Survey {
    fn go_on(mut self) -> Result<Task<Vec<Gitlink>>> {
        let Some(path) = self.remaining.next() else {
            return Ok(Task::Done(self.dirty));
        };
        Repository::at(&self.session, &self.parent.top.join(&path))?.then(|submodule| {
            is_dirty(self.session.clone(), submodule.clone(), self.counting)?.then(
                move |is_dirty| {
                    if is_dirty {
                        let id = submodule.head.clone().unwrap_or_default();
                        self.dirty.push(Gitlink { path: path.into_bytes(), id });
                    }
                    self.go_on()
                },
            )
        })
    }
}

fn is_dirty(
    session: Rc<Session>,
    repository: Rc<Repository>,
    counting: Counting,
) -> Result<Task<bool>> {
    Index::of(&repository)?.then(move |index| {
        let first = Records::new(FirstEntry { counting, found: false });
        index.clone().refresh(&repository, repository.git(status::ARGS), first)?.then(
            move |first| {
                if first.recorder.found {
                    return Ok(Task::Done(true));
                }
                dirty(&session, &repository, &index, None, counting)?
                    .map(|inner| Ok(!inner.is_empty()))
            },
        )
    })
}

/// Untracked entries come last, so the first one settles it.
struct FirstEntry {
    counting: Counting,
    found: bool,
}

impl Recorder for FirstEntry {
    const END: u8 = 0;

    fn record(&mut self, record: &[u8]) -> bool {
        self.found = self.counting == Counting::UntrackedToo || !record.starts_with(b"??");
        false
    }
}
