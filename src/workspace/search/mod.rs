//! Searches the contents of files, in path order.
//!
//! Every search takes the same steps. The index can only spare a file from being read, and only if
//! its stamp or the change notifications show that it is unchanged. Secret files are counted and
//! never searched, so that not even the count depends on what they hold.

pub(super) mod indexing;
mod line_regex;
mod matcher;
mod nfa;
mod pattern;
mod pieces;
mod results;
mod scan;

use std::fs::File;
use std::io;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use encoding_rs::Encoding;

pub(crate) use results::{PassedOver, SearchOutput, SearchResults};

use super::glob::Glob;
use super::guards::GuardKind;
use super::index::{Candidates, reading_cost};
use super::linked_secrets::LinkedSecrets;
use super::page::Window;
use super::path::RelPath;
use super::text::HEAD_BYTES;
use super::tree::{Batch, Walk, is_gone};
use super::view::View;
use crate::base::{Cancel, Code, Result, ToolError, escape};
use crate::masking::Secrets;
use crate::sys::tree::{self, Kind, Status};
use pattern::SearchPattern;
use scan::{FileMatches, ScanOutcome, Scanner, WantedLines};

pub(crate) struct Search {
    pub pattern: String,
    pub literal: bool,
    pub ignore_case: bool,
    pub path: RelPath,
    pub glob: Option<String>,
    pub context: usize,
    pub output: SearchOutput,
    pub include_ignored: bool,
    /// For files with no byte order mark.
    pub encoding: Option<&'static Encoding>,
    pub window: Window,
    pub secrets: Secrets,
}

/// What there is to say about one entry, with its path.
enum SearchFinding {
    Searched(Vec<u8>, FileMatches),
    Link(Vec<u8>),
    Withheld,
    Unreadable,
}

/// One search, as all its threads share it.
struct SearchRun<'a> {
    view: &'a View,
    search: &'a Search,
    pattern: &'a SearchPattern,
    candidates: Option<Candidates<'a>>,
    cancel: &'a Cancel,
    linked_secrets: LinkedSecrets,
    /// The cost of the files that were read only because they are not indexed.
    unindexed_cost: AtomicU64,
}

impl View {
    pub(crate) fn search(&self, search: &Search, cancel: &Cancel) -> Result<SearchResults> {
        let pattern = &SearchPattern::new(&search.pattern, search.literal, search.ignore_case)?;
        let start = self.locate(&search.path)?;
        let is_folder = start.status.kind == Kind::Directory;
        let uses_index = is_folder && search.encoding.is_none() && self.guards.outside().is_none();
        let mut candidates = None;
        if uses_index {
            let (store, state) = (&self.workspace.index, self.workspace.state());
            let (query, adds_not_utf8) = (&pattern.query, pattern.depends_on_encoding);
            candidates = Candidates::of(store, state, &self.guards, query, adds_not_utf8);
        }
        let (linked_secrets, unindexed_cost) = Default::default();
        let run = SearchRun {
            view: self,
            search,
            pattern,
            candidates,
            cancel,
            linked_secrets,
            unindexed_cost,
        };
        let mut results = SearchResults::new(search.output, search.context > 0, search.window);
        let searched = if is_folder {
            run.in_directory(&start.path, &mut results)
        } else {
            run.in_file(&start.path, &mut results)
        };
        // A tree that is too large to be searched in time needs the index most.
        if uses_index && !search.include_ignored {
            let cost = run.unindexed_cost.into_inner();
            indexing::note_unindexed_cost(self, cost, run.candidates.is_some());
        }
        searched.map(|()| results)
    }
}

impl SearchRun<'_> {
    /// A file that is named is searched whatever the glob and the ignore files say.
    fn in_file(&self, target: &RelPath, results: &mut SearchResults) -> Result<()> {
        let path = &self.search.path;
        let outcome = match self.view.open(path) {
            Err(error) if error.code == Code::SecretFile => ScanOutcome::Secret,
            Err(error) => return Err(error),
            Ok((file, found)) => {
                let scanned =
                    self.scan_alone((file, found.status), target.as_bytes(), results.wanted());
                self.cancel.check()?;
                scanned
                    .map_err(|error| ToolError::io(format_args!("Cannot read {path}"), &error))?
            }
        };
        let finding = match outcome {
            ScanOutcome::Secret => SearchFinding::Withheld,
            ScanOutcome::Text(matches) => {
                SearchFinding::Searched(target.as_bytes().to_vec(), matches)
            }
            ScanOutcome::Binary { .. } => {
                return Err(Code::BinaryFile.error(format!(
                    "{path} is binary, and only text is searched. If it is UTF-16 with no BOM, \
                     pass `encoding`."
                )));
            }
        };
        let _ = self.add(finding, results);
        self.cancel.check()
    }

    fn in_directory(&self, start: &RelPath, results: &mut SearchResults) -> Result<()> {
        let (view, include_ignored) = (self.view, self.search.include_ignored);
        let glob = self.search.glob.as_deref().map(|glob| Glob::for_files(view, glob, start));
        let (glob, wanted) = (glob.transpose()?, results.wanted());
        let (glob, met_a_file) = (glob.as_ref(), &AtomicBool::new(false));
        let scanned = view.scan_if_cheap(self.cancel)?;
        let link_targets = self.linked_secrets.link_targets(view);
        // Only a watched tree is searched again in the same folders, which repays a selector.
        let narrows = view.workspace.tree.is_watched() && !include_ignored;
        let narrowing = self.candidates.as_ref().zip(scanned.as_ref()).filter(|_| narrows);
        let selector = narrowing.map(|(candidates, tree)| candidates.selector(tree, link_targets));
        let mut walk = Walk {
            reader: &view.workspace.tree.reader,
            scanned: scanned.as_ref().map(|tree| &tree.root),
            select: selector.as_deref(),
            start,
            include_ignored,
            enter: &|path| glob.is_none_or(|glob| glob.enters(path)),
            batch: 32,
            cancel: self.cancel,
        };
        let visitor = || {
            let mut scanner = self.scanner();
            move |batch: &Batch| self.in_batch(batch, glob, &mut scanner, wanted, met_a_file)
        };
        let walked = walk.run(visitor, |findings: Vec<_>| {
            findings.into_iter().try_for_each(|finding| self.add(finding, results))
        })?;
        view.workspace.tree.note_walk(&view.guards, walked.entries);
        results.unreadable += walked.unreadable;
        results.had_no_file = !met_a_file.load(Ordering::Relaxed);
        if results.had_no_file && walk.select.take().is_some() {
            // The index may have spared them all.
            let has_file = |batch: &Batch| files_of(batch, glob).next().map(drop);
            walk.run(
                || has_file,
                |()| {
                    results.had_no_file = false;
                    ControlFlow::Break(())
                },
            )?;
        }
        Ok(())
    }

    fn in_batch(
        &self,
        batch: &Batch,
        glob: Option<&Glob>,
        scanner: &mut Scanner,
        mut wanted: WantedLines,
        met_a_file: &AtomicBool,
    ) -> Option<Vec<SearchFinding>> {
        let (folder, mut findings) = (batch.folder, Vec::new());
        for (position, _) in batch.entries().filter(|(_, entry)| entry.kind == Kind::Symlink) {
            let path = folder.path_at(position);
            let is_folder = || self.view.workspace.root().join(tree::to_path(&path)).is_dir();
            let name = &path[folder.path.len()..];
            if glob
                .is_none_or(|glob| glob.admits(&folder.path, name, &mut Vec::new()) || is_folder())
            {
                findings.push(SearchFinding::Link(path));
            }
        }
        let kinds = folder.listing.guard_kinds(&folder.path, &self.view.guards);
        for position in files_of(batch, glob) {
            if wanted.count == 0 || (batch.abandoned)() {
                break;
            }
            // Only the first file writes, so that the threads do not contend.
            if !met_a_file.load(Ordering::Relaxed) {
                met_a_file.store(true, Ordering::Relaxed);
            }
            let finding = match kinds[position] {
                GuardKind::Git => None,
                GuardKind::Secret => Some(SearchFinding::Withheld),
                GuardKind::Unguarded | GuardKind::Control => {
                    match self.examine(batch, position, scanner, wanted) {
                        Ok(finding) => finding,
                        Err(error) if is_gone(&error) => None,
                        Err(_) => Some(SearchFinding::Unreadable),
                    }
                }
            };
            if let Some(SearchFinding::Searched(_, matches)) = &finding
                && self.search.output == SearchOutput::Lines
            {
                wanted.count -= matches.count;
                wanted.bytes = wanted.bytes.saturating_sub(matches.written_bytes());
            }
            findings.extend(finding);
        }
        Some(findings).filter(|findings| !findings.is_empty())
    }

    fn examine(
        &self,
        batch: &Batch,
        position: usize,
        scanner: &mut Scanner,
        wanted: WantedLines,
    ) -> io::Result<Option<SearchFinding>> {
        let folder = batch.folder;
        let dir = folder.handle(&self.view.workspace.tree.reader)?;
        let name = folder.listing.name(&folder.listing.entries[position]);
        let (notified_at, mut may_match) = (folder.notified_at(position), None);
        if let Some(candidates) = &self.candidates {
            let known = folder.current_status_at(position);
            let status = known.map_or_else(|| tree::status_at(dir, name), Ok)?;
            may_match = candidates.may_match(&status.stamp, notified_at);
            if may_match == Some(false) && !self.is_linked_secret(&status) {
                return Ok(None);
            }
        }
        let (file, status) = open(dir, name)?;
        let (opened, buffer) = ((&file, &status.stamp), &mut scanner.buffer);
        if let Some(candidates) = &self.candidates
            && !self.is_linked_secret(&status)
            && candidates.is_ruled_out_by_pieces(opened, notified_at, buffer, batch.abandoned)?
        {
            return Ok(None);
        }
        let path = || folder.path_at(position);
        let outcome = self.scan(scanner, (file, status), &path, wanted, batch.abandoned)?;
        let (size, matches) = match outcome {
            ScanOutcome::Secret => return Ok(Some(SearchFinding::Withheld)),
            ScanOutcome::Text(matches) => (status.stamp.size, matches),
            ScanOutcome::Binary { is_utf16 } => {
                let matches = FileMatches { is_other_encoding: is_utf16, ..FileMatches::default() };
                (status.stamp.size.min(HEAD_BYTES as u64), matches)
            }
        };
        if may_match.is_none() && folder.listing.has_change_times {
            self.unindexed_cost.fetch_add(reading_cost(size), Ordering::Relaxed);
        }
        let is_of_note =
            matches.count > 0 || matches.is_other_encoding || matches.may_miss_long_match;
        Ok(if is_of_note { Some(SearchFinding::Searched(path(), matches)) } else { None })
    }

    /// Adds the next file in path order. Its lines were written before it was known which of them
    /// the page holds, so the file in which a page starts may have to be searched again.
    fn add(&self, finding: SearchFinding, results: &mut SearchResults) -> ControlFlow<()> {
        match finding {
            SearchFinding::Withheld => results.withheld += 1,
            SearchFinding::Unreadable => results.unreadable += 1,
            SearchFinding::Link(path) => results.links.add(|| self.shown(&path)),
            SearchFinding::Searched(path, matches) => {
                return results.add(&self.shown(&path), matches, |wanted| {
                    let file = open(self.view.workspace.dir(), &path).ok()?;
                    match self.scan_alone(file, &path, wanted) {
                        Ok(ScanOutcome::Text(matches)) => Some(matches),
                        _ => None,
                    }
                });
            }
        }
        ControlFlow::Continue(())
    }

    fn scan_alone(
        &self,
        file: (File, Status),
        path: &[u8],
        wanted: WantedLines,
    ) -> io::Result<ScanOutcome> {
        self.scan(&mut self.scanner(), file, &|| path.to_vec(), wanted, &|| self.cancel.is_set())
    }

    fn scan(
        &self,
        scanner: &mut Scanner,
        (file, status): (File, Status),
        path: &dyn Fn() -> Vec<u8>,
        wanted: WantedLines,
        abandoned: &dyn Fn() -> bool,
    ) -> io::Result<ScanOutcome> {
        if self.is_linked_secret(&status) {
            return Ok(ScanOutcome::Secret);
        }
        let is_key_secret =
            || !self.view.guards.is_excepted_secret(&String::from_utf8_lossy(&path()));
        scanner.scan(
            (file, status.stamp.size),
            &|| self.shown(&path()),
            &is_key_secret,
            wanted,
            abandoned,
        )
    }

    fn is_linked_secret(&self, status: &Status) -> bool {
        self.linked_secrets.name_of(self.view, status, self.cancel) != Ok(None)
    }

    fn scanner(&self) -> Scanner<'_> {
        let context =
            if self.search.output == SearchOutput::Lines { self.search.context } else { 0 };
        Scanner::new(self.pattern, context, self.search.encoding, &self.search.secrets)
    }

    /// A path as the start of a line of output.
    fn shown(&self, path: &[u8]) -> String {
        let path = self.view.shown_bytes(path);
        if path.contains(['\n', '\r']) {
            escape::line(&path).into_owned()
        } else {
            path.into_owned()
        }
    }
}

/// The positions of the regular files that `glob` admits.
fn files_of(batch: &Batch, glob: Option<&Glob>) -> impl Iterator<Item = usize> {
    let (folder, mut scratch) = (batch.folder, Vec::new());
    let admitted = batch.entries().filter(move |(_, entry)| {
        let name = folder.listing.name(entry);
        entry.kind == Kind::File
            && glob.is_none_or(|glob| glob.admits(&folder.path, name, &mut scratch))
    });
    admitted.map(|(position, _)| position)
}

/// Opens what was listed as a regular file, if it still is one.
fn open(dir: &cap_std::fs::Dir, path: &[u8]) -> io::Result<(File, Status)> {
    let file = tree::open_file(dir, path)?;
    let status = tree::status_of(&file)?;
    if status.kind == Kind::File { Ok((file, status)) } else { Err(io::ErrorKind::NotFound.into()) }
}
