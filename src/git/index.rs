//! A private copy of a repository's index, which `git status` may refresh and keep its list of
//! untracked files in. That is what makes a repeated status faster than git's own.
//!
//! The copy may only skip work. It is made anew when the real index changes, and a refreshed one is
//! kept only if every time recorded in it is too old to be given to a later change.

use std::cell::RefCell;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;
use std::rc::Rc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use memchr::memmem;

use super::output::{Recorder, Records};
use super::private::{self, Temporary};
use super::program::Call;
use super::repository::Repository;
use super::task::{Ran, Sink, Task};
use crate::base::Result;
use crate::sys::files::FileStamp;

/// The modification time of private files that never change, by which they can be told in an index.
const FROZEN_SECONDS: u32 = 0x2b5e_91c6;

pub(super) fn frozen_time() -> SystemTime {
    UNIX_EPOCH + Duration::from_secs(FROZEN_SECONDS.into())
}

pub(super) struct Index {
    /// The paths of the submodules, in order.
    pub gitlinks: Vec<Vec<u8>>,
    /// Never changed in place, so that any number of processes can share it.
    file: RefCell<Rc<Temporary>>,
    source: Option<FileStamp>,
}

impl Index {
    /// A copy of the index as it is now.
    pub(super) fn of(repository: &Rc<Repository>) -> Result<Task<Rc<Self>>> {
        let (real, seen) = (repository.git_dir.join("index"), SystemTime::now());
        let source = FileStamp::at(&real);
        if let Some(known) = repository.index.borrow().as_ref().filter(|k| k.source == source) {
            return Ok(Task::Done(known.clone()));
        }
        let file = repository.private.reserve("index");
        // The copy keeps the time, by which git knows which entries are too recent to trust.
        private::copy(&real, file.path(), None)
            .and_then(|()| copy_shared_parts(repository))
            .map_err(private::unwritable)?;
        let call = repository.git(["ls-files", "--stage", "-z"]);
        let listing =
            call.env("GIT_INDEX_FILE", file.path()).run(Records::new(Gitlinks::default()))?;
        let repository = repository.clone();
        listing.map(move |listing| {
            let file = RefCell::new(Rc::new(file));
            let index = Rc::new(Self { gitlinks: listing.recorder.0, file, source });
            let is_settled = source.is_none_or(|stamp| stamp.is_reliable(seen));
            repository.index.replace(is_settled.then(|| index.clone()));
            Ok(index)
        })
    }

    /// Runs a command that only reads the index.
    pub(super) fn read<S: Sink>(&self, call: Call, sink: S) -> Result<Task<Ran<S>>> {
        let file = self.file.borrow().clone();
        call.env("GIT_INDEX_FILE", file.path()).attempt(sink)?.map(move |ran| {
            drop(file);
            Ok(ran)
        })
    }

    /// Runs a command that may refresh the index, which git does by replacing the file.
    pub(super) fn refresh<S: Sink>(
        self: Rc<Self>,
        repository: &Repository,
        call: Call,
        sink: S,
    ) -> Result<Task<S>> {
        let (current, next) = (self.file.borrow().clone(), repository.private.reserve("index"));
        fs::hard_link(current.path(), next.path())
            .or_else(|_| private::copy(current.path(), next.path(), None))
            .map_err(private::unwritable)?;
        let written = |file: &Temporary| fs::metadata(file.path()).and_then(|m| m.modified()).ok();
        let (began, before) = (SystemTime::now(), written(&next));
        let call = call.env("GIT_INDEX_FILE", next.path()).env("GIT_OPTIONAL_LOCKS", "1");
        call.run(sink)?.map(move |sink| {
            if written(&next) != before && has_recent_time(next.path(), began).is_ok_and(|has| !has)
            {
                self.file.replace(Rc::new(next));
            }
            Ok(sink)
        })
    }
}

/// A split index keeps most entries in files that git looks for in its own directory.
fn copy_shared_parts(repository: &Repository) -> io::Result<()> {
    for entry in fs::read_dir(&repository.git_dir)? {
        let entry = entry?;
        let copy = repository.private.path().join(entry.file_name());
        if entry.file_name().as_encoded_bytes().starts_with(b"sharedindex.") && !copy.exists() {
            private::copy(&entry.path(), &copy, None)?;
        }
    }
    Ok(())
}

/// Whether the index may hold a time from a second that had not ended when git `began`.
///
/// git compares whole seconds, and guards only the modification time against a second change within
/// one. A file or folder changed again with that time put back would look the same for ever. Every
/// index format stores a time as four big-endian bytes, so it is enough to search for those; a
/// chance match costs only a repeat of the work.
fn has_recent_time(index: &Path, began: SystemTime) -> io::Result<bool> {
    /// From a status-change time to the end of the seconds of the modification time after it.
    const RECORD: usize = 12;
    let seconds =
        |time: SystemTime| time.duration_since(UNIX_EPOCH).map_or(0, |t| t.as_secs() as u32);
    let recent = seconds(began - Duration::from_millis(50))..=seconds(SystemTime::now());
    let (mut file, mut window) = (File::open(index)?, Vec::new());
    loop {
        let is_last = file.by_ref().take(1 << 18).read_to_end(&mut window)? == 0;
        let whole = if is_last { window.len() } else { window.len().saturating_sub(RECORD) };
        let is_live = |at: usize| {
            at < whole && window.get(at + 8..at + RECORD) != Some(&FROZEN_SECONDS.to_be_bytes())
        };
        let found =
            recent.clone().any(|s| memmem::find_iter(&window, &s.to_be_bytes()).any(is_live));
        if found || is_last {
            return Ok(found);
        }
        window.drain(..whole);
    }
}

#[derive(Default)]
struct Gitlinks(Vec<Vec<u8>>);

impl Recorder for Gitlinks {
    const END: u8 = 0;

    /// Reads `MODE ID STAGE<tab>PATH`.
    fn record(&mut self, record: &[u8]) -> bool {
        if record.starts_with(b"160000 ")
            && let Some(tab) = memchr::memchr(b'\t', record)
            && record[..tab].ends_with(b" 0")
        {
            self.0.push(record[tab + 1..].to_vec());
        }
        true
    }
}
