//! Searches the contents of files, in path order.
//!
//! There is one way through. A print can only spare a file from being read, and only after a `stat`
//! has shown that the file is unchanged. Secret files are counted and never read, so that not even
//! the count depends on what they hold.

mod index;
mod pattern;
mod print;
mod report;
mod scan;
mod source;
#[cfg(all(test, unix))]
mod tests;

use std::fs::File;
use std::io;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

pub(super) use print::Print;
pub(crate) use report::{Output, Report};

use super::glob::Glob;
use super::guards::GuardKind;
use super::linked_secrets::LinkedSecrets;
use super::locking::lock;
use super::page::Window;
use super::text::HEAD_BYTES;
use super::tree::{Batch, ListedEntry, Walk, WalkedFolder, is_gone};
use super::{RelPath, View};
use crate::base::{Cancel, Code, Result, ToolError, escape};
use crate::sys::tree::{self, Kind, Status};
use pattern::Pattern;
use scan::{Hits, Scanner, Wanted};

/// Opening a file costs about as much as reading this many bytes.
const OPENING_BYTES: u64 = 8 << 10;

pub(crate) struct Search {
    pub pattern: String,
    pub literal: bool,
    pub ignore_case: bool,
    pub path: RelPath,
    pub glob: Option<String>,
    pub context: usize,
    pub output: Output,
    pub include_ignored: bool,
    pub window: Window,
}

/// What there is to say about one file.
enum Finding {
    Matches(Vec<u8>, Hits),
    Withheld,
    Unreadable,
}

/// One search, as all its threads share it.
struct Run<'a> {
    view: &'a View,
    search: &'a Search,
    pattern: Pattern,
    cancel: &'a Cancel,
    linked_secrets: LinkedSecrets,
    /// The cost of the files that were read for want of a print.
    unprinted: AtomicU64,
}

impl View {
    pub(crate) fn search(&self, search: &Search, cancel: &Cancel) -> Result<Report> {
        let run = Run {
            view: self,
            search,
            pattern: Pattern::new(&search.pattern, search.literal, search.ignore_case)?,
            cancel,
            linked_secrets: LinkedSecrets::default(),
            unprinted: AtomicU64::new(0),
        };
        let start = self.locate(&search.path)?;
        let mut report = Report::new(search);
        if start.status.kind == Kind::Directory {
            run.in_directory(&start.path, &mut report)?;
        } else {
            run.in_file(&start.path, &mut report)?;
        }
        if run.unprinted.into_inner() >= self.workspace.worth_indexing {
            index::in_background(self, &start.path, search.include_ignored);
        }
        Ok(report)
    }
}

impl Run<'_> {
    /// A file that is named is searched whatever the glob and the ignore files say.
    fn in_file(&self, target: &RelPath, report: &mut Report) -> Result<()> {
        let path = &self.search.path;
        let finding = match self.view.open(path) {
            Err(error) if error.code == Code::SecretFile => Finding::Withheld,
            Err(error) => return Err(error),
            Ok((_, found)) if self.is_linked_secret(&found.status) => Finding::Withheld,
            Ok((file, found)) => {
                let file = (file, found.status.stamp.size);
                let hits = self.scanner().scan(
                    file,
                    &|| shown(target.as_bytes()),
                    report.wanted(),
                    &|| self.cancel.is_set(),
                );
                self.cancel.check()?;
                let hits = hits
                    .map_err(|error| ToolError::io(format_args!("Cannot read {path}"), &error))?;
                if hits.binary {
                    return Err(Code::BinaryFile
                        .error(format!("{path} is binary, and only text is searched.")));
                }
                if hits.is_secret {
                    Finding::Withheld
                } else {
                    Finding::Matches(target.as_bytes().to_vec(), hits)
                }
            }
        };
        let _ = self.add(finding, report);
        self.cancel.check()
    }

    fn in_directory(&self, start: &RelPath, report: &mut Report) -> Result<()> {
        let glob = self
            .search
            .glob
            .as_deref()
            .map(|glob| Glob::for_files(self.view, glob, start))
            .transpose()?;
        let (glob, wanted) = (glob.as_ref(), report.wanted());
        let met_a_file = &AtomicBool::new(false);
        let visitor = || {
            let (mut scanner, mut scratch) = (self.scanner(), Vec::new());
            move |batch: &Batch| {
                let (folder, mut wanted, mut findings) = (batch.folder, wanted, Vec::new());
                let marks = folder.listing.guard_kinds(&folder.path, &self.view.guards);
                for (at, entry) in batch.entries().filter(|(_, entry)| entry.kind == Kind::File) {
                    if wanted.count == 0 || (batch.abandoned)() {
                        break;
                    }
                    let name = folder.listing.name(entry);
                    if glob.is_some_and(|glob| !glob.admits(&folder.path, name, &mut scratch)) {
                        continue;
                    }
                    // Only the first file writes, so that the threads do not contend.
                    if !met_a_file.load(Ordering::Relaxed) {
                        met_a_file.store(true, Ordering::Relaxed);
                    }
                    let finding = match marks[at] {
                        GuardKind::Git => None,
                        GuardKind::Secret => Some(Finding::Withheld),
                        GuardKind::Unguarded | GuardKind::Control => {
                            match self.examine(batch, entry, &mut scanner, wanted) {
                                Ok(finding) => finding,
                                Err(error) => (!is_gone(&error)).then_some(Finding::Unreadable),
                            }
                        }
                    };
                    if let Some(Finding::Matches(_, hits)) = &finding
                        && self.search.output == Output::Lines
                    {
                        wanted.count -= hits.count;
                        wanted.bytes =
                            wanted.bytes.saturating_sub(hits.written.iter().map(String::len).sum());
                    }
                    findings.extend(finding);
                }
                (!findings.is_empty()).then_some(findings)
            }
        };
        let walk = Walk {
            reader: &self.view.workspace.tree.reader,
            start,
            include_ignored: self.search.include_ignored,
            enter: &|path| glob.is_none_or(|glob| glob.enters(path)),
            batch: 32,
            cancel: self.cancel,
        };
        let add = |findings: Vec<_>| {
            findings.into_iter().try_for_each(|finding| self.add(finding, report))
        };
        let unreadable = walk.run(visitor, add)?;
        report.unreadable += unreadable.len();
        report.had_no_file = !met_a_file.load(Ordering::Relaxed);
        Ok(())
    }

    fn examine(
        &self,
        batch: &Batch,
        entry: &ListedEntry,
        scanner: &mut Scanner,
        wanted: Wanted,
    ) -> io::Result<Option<Finding>> {
        let folder = batch.folder;
        let (dir, name) =
            (folder.handle(&self.view.workspace.tree.reader)?, folder.listing.name(entry));
        let print = lock(&entry.print)
            .as_ref()
            .map(|print| (print.stamp, print.rules_out(&self.pattern.needs)));
        if let Some((stamp, true)) = print
            && let Ok(status) = tree::status_at(dir, name)
            && status.stamp == stamp
        {
            return Ok(self.is_linked_secret(&status).then_some(Finding::Withheld));
        }
        let (file, status) = open(dir, name)?;
        if self.is_linked_secret(&status) {
            return Ok(Some(Finding::Withheld));
        }
        let size = status.stamp.size;
        let hits = scanner.scan(
            (file, size),
            &|| shown(&folder.path_of(entry)),
            wanted,
            batch.abandoned,
        )?;
        if hits.is_secret {
            return Ok(Some(Finding::Withheld));
        }
        if print.is_none_or(|(stamp, _)| stamp != status.stamp) {
            self.note_unprinted(
                folder,
                entry,
                if hits.binary { size.min(HEAD_BYTES as u64) } else { size },
            );
        }
        Ok((hits.count > 0).then(|| Finding::Matches(folder.path_of(entry), hits)))
    }

    fn note_unprinted(&self, folder: &WalkedFolder, entry: &ListedEntry, bytes: u64) {
        *lock(&entry.print) = None;
        if folder.listing.keeps_prints() {
            self.unprinted.fetch_add(bytes + OPENING_BYTES, Ordering::Relaxed);
        }
    }

    /// Adds the next file in path order. Its lines were written before it was known which of them
    /// the page holds, so the file in which a page starts may have to be searched again.
    fn add(&self, finding: Finding, report: &mut Report) -> ControlFlow<()> {
        match finding {
            Finding::Withheld => report.withheld += 1,
            Finding::Unreadable => report.unreadable += 1,
            Finding::Matches(path, hits) => {
                let name = shown(&path);
                return report.add(&name, hits, |wanted| {
                    let (file, status) = open(self.view.workspace.dir(), &path).ok()?;
                    let file =
                        (!self.is_linked_secret(&status)).then_some((file, status.stamp.size))?;
                    self.scanner()
                        .scan(file, &|| name.clone(), wanted, &|| self.cancel.is_set())
                        .ok()
                });
            }
        }
        ControlFlow::Continue(())
    }

    fn is_linked_secret(&self, status: &Status) -> bool {
        self.linked_secrets.name_of(self.view, status, self.cancel) != Ok(None)
    }

    fn scanner(&self) -> Scanner {
        let context = if self.search.output == Output::Lines { self.search.context } else { 0 };
        Scanner::new(&self.pattern.matcher, context, self.view.guards.clone())
    }
}

/// Opens what was listed as a regular file, if it still is one.
fn open(dir: &cap_std::fs::Dir, path: &[u8]) -> io::Result<(File, Status)> {
    let file = tree::open_file(dir, path)?;
    let status = tree::status_of(&file)?;
    if status.kind == Kind::File { Ok((file, status)) } else { Err(io::ErrorKind::NotFound.into()) }
}

/// A path as the start of a line of output.
fn shown(path: &[u8]) -> String {
    let path = String::from_utf8_lossy(path);
    if path.contains(['\n', '\r']) { escape::line(&path).into_owned() } else { path.into_owned() }
}
