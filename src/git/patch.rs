//! Filters the patch that git prints, as it arrives: counts its lines, names its files as the
//! workspace does, and withholds the secret ones.
//!
//! Only one file's header is ever held, and nothing of a file is passed on before all the names in
//! its header have been judged. Content cannot pose as a header: git starts each line of it with a
//! space, a sign or a backslash.

use std::collections::{HashSet, VecDeque};

use encoding_rs::UTF_8;
use memchr::memchr;
use serde::Serialize;

use super::key_files::{self, FileVersion};
use super::output::{RawPage, RawText};
use super::patch_header::{blob_ids, plain, relocate, spelt_names};
use super::scope::QueryScope;
use super::sink::Sink;
use super::submodules::Gitlink;
use crate::action::git::PageStart;
use crate::base::Result;

/// The options of every command that prints a patch.
pub(super) const OPTIONS: [&str; 5] = [
    "--no-ext-diff",
    "--no-textconv",
    "--no-color",
    "--submodule=short",
    "--ignore-submodules=dirty",
];

/// What a whole patch amounts to. Withheld files count too.
#[derive(Default, Serialize)]
pub(super) struct PatchResult {
    pub files: u64,
    additions: u64,
    deletions: u64,
    binary: bool,
    #[serde(flatten)]
    pub text: RawText,
    withheld: u64,
}

pub(super) struct PatchFilter<'a> {
    scope: &'a QueryScope<'a>,
    page: RawPage,
    /// One line of counts stands for each file's patch.
    stat: bool,
    /// Submodules with edits inside, in path order. Git was told not to look for those.
    dirty: VecDeque<Gitlink>,
    keys: &'a HashSet<FileVersion>,
    /// What was passed on without knowing whether it holds a key.
    unchecked: Vec<FileVersion>,
    line: PartialLine,
    header: Vec<Vec<u8>>,
    file: Option<PatchedFile>,
    totals: PatchResult,
}

/// What is being done with the line that the last chunk ended in.
enum PartialLine {
    Start,
    Held(Vec<u8>),
    Passed,
}

/// The file whose hunks are going by.
#[derive(Default)]
struct PatchedFile {
    label: String,
    secret: bool,
    binary: bool,
    dirty: bool,
    additions: u64,
    deletions: u64,
}

/// One page of what `run` feeds to a filter. It runs again if a file on or before the page proves
/// to hold a key.
pub(super) fn filtered(
    scope: &QueryScope,
    start: PageStart,
    stat: bool,
    dirty: &[Gitlink],
    run: impl Fn(&mut PatchFilter) -> Result<()>,
) -> Result<PatchResult> {
    let (repository, mut keys) = (&scope.repository, HashSet::new());
    loop {
        let mut filter = PatchFilter {
            scope,
            page: RawPage::new(UTF_8.new_decoder_without_bom_handling(), start, scope.budget()),
            stat,
            dirty: dirty.to_vec().into(),
            keys: &keys,
            unchecked: Vec::new(),
            line: PartialLine::Start,
            header: Vec::new(),
            file: None,
            totals: PatchResult::default(),
        };
        run(&mut filter)?;
        filter.flush();
        let PatchFilter { page, unchecked, totals, .. } = filter;
        let found = repository.key_files.keys_among(
            unchecked,
            repository.git([]),
            scope.view,
            scope.cancel,
        )?;
        if found.is_empty() {
            return Ok(PatchResult { text: page.finish(scope.view), ..totals });
        }
        keys.extend(found);
    }
}

impl Sink for PatchFilter<'_> {
    fn push(&mut self, mut bytes: &[u8]) {
        while let Some(&first) = bytes.first() {
            let end = memchr(b'\n', bytes);
            let (part, rest) = bytes.split_at(end.map_or(bytes.len(), |at| at + 1));
            bytes = rest;
            if matches!(self.line, PartialLine::Start) {
                self.line = self.begin_line(first);
            }
            match &mut self.line {
                PartialLine::Held(held) => held.extend_from_slice(part),
                _ => self.pass(part),
            }
            if end.is_some()
                && let PartialLine::Held(line) =
                    std::mem::replace(&mut self.line, PartialLine::Start)
            {
                self.take_line(line);
            }
        }
    }
}

impl PatchFilter<'_> {
    /// Ends one run of git. Another may follow.
    pub(super) fn flush(&mut self) {
        self.open_file();
        self.close_file();
        self.add_dirty_submodules(None);
    }

    fn begin_line(&mut self, first: u8) -> PartialLine {
        if first == b'@' {
            self.open_file();
        }
        if !self.header.is_empty() || matches!(first, b'd' | b'*') {
            return PartialLine::Held(Vec::new());
        }
        if let Some(file) = &mut self.file {
            file.additions += u64::from(first == b'+');
            file.deletions += u64::from(first == b'-');
            if file.dirty && first == b'+' {
                return PartialLine::Held(Vec::new());
            }
        }
        PartialLine::Passed
    }

    fn take_line(&mut self, line: Vec<u8>) {
        if line.starts_with(b"diff --") || line.starts_with(b"* Unmerged path ") {
            self.open_file();
            self.close_file();
            self.header.push(line);
        } else if let Some(last) = self.header.last() {
            // A merge names the file once for each parent, which is news only after a rename.
            if *last != line {
                self.header.push(line);
            }
        } else if line.starts_with(b"+Subproject commit ") {
            self.pass(&[line.trim_ascii_end(), b"-dirty\n"].concat());
        } else {
            self.pass(&line);
        }
    }

    fn pass(&mut self, text: &[u8]) {
        if self.file.as_ref().is_none_or(|file| !file.secret && !self.stat) {
            self.page.push(text);
        }
    }

    /// Judges the header that has been collected, if any, and passes it on.
    fn open_file(&mut self) {
        let header = std::mem::take(&mut self.header);
        let Some((title, details)) = header.split_first() else {
            return;
        };
        let spelt = spelt_names(title, details);
        let names: Option<Vec<_>> = spelt.iter().map(|(name, side)| plain(name, side)).collect();
        // A file whose names cannot be read is withheld.
        let names = names.unwrap_or_default();
        let shown: Vec<String> =
            names.iter().map(|name| self.scope.place.placement.shown(name)).collect();
        let name = names.last().map(Vec::as_slice).unwrap_or_default();
        self.add_dirty_submodules(Some(name));
        let file = PatchedFile {
            label: match shown.as_slice() {
                [from, .., to] if from != to => format!("{from} => {to}"),
                _ => shown.last().cloned().unwrap_or_default(),
            },
            secret: shown.iter().any(|path| self.scope.is_secret(path))
                || shown.last().is_none_or(|path| self.holds_key(path, details)),
            binary: details.iter().any(|line| line.starts_with(b"Binary files ")),
            dirty: self.dirty.pop_front_if(|link| link.path == name).is_some(),
            ..PatchedFile::default()
        };
        if !self.stat {
            self.page.push(&relocate(&self.scope.place.placement, title, &spelt));
            if file.secret {
                // Not even the `index` line: a short secret can be guessed from its blob id.
                self.page.push(b"[withheld: a secret file]\n");
            } else {
                for line in details {
                    self.page.push(&relocate(&self.scope.place.placement, line, &spelt));
                }
            }
        }
        self.file = Some(file);
    }

    fn close_file(&mut self) {
        let Some(file) = self.file.take() else { return };
        self.totals.files += 1;
        self.totals.additions += file.additions;
        self.totals.deletions += file.deletions;
        self.totals.binary |= file.binary;
        self.totals.withheld += u64::from(file.secret);
        if self.stat {
            let counts = match file.binary {
                true => "binary".to_owned(),
                false => format!("+{} -{}", file.additions, file.deletions),
            };
            self.page.push(format!("{} | {counts}\n", file.label).as_bytes());
        }
    }

    /// Writes what git would have for the dirty submodules that sort before `next`.
    fn add_dirty_submodules(&mut self, next: Option<&[u8]>) {
        while let Some(Gitlink { path, id }) =
            self.dirty.pop_front_if(|link| link.sorts_before(next))
        {
            let label = self.scope.place.placement.shown(&path);
            let section = format!(
                "diff --git a/{label} b/{label}\n--- a/{label}\n+++ b/{label}\n@@ -1 +1 @@\n\
                 -Subproject commit {id}\n+Subproject commit {id}-dirty\n"
            );
            self.file =
                Some(PatchedFile { label, additions: 1, deletions: 1, ..PatchedFile::default() });
            self.pass(section.as_bytes());
            self.close_file();
        }
    }

    /// Whether the file is known to hold a key. If not, its versions are noted for checking.
    fn holds_key(&mut self, path: &str, details: &[Vec<u8>]) -> bool {
        if self.stat || self.page.is_full() {
            return false;
        }
        let version = |id: &str| FileVersion { path: path.to_owned(), id: id.to_owned() };
        let versions: Vec<FileVersion> = blob_ids(details).map(version).collect();
        let is_key = versions.iter().any(|version| self.keys.contains(version))
            || key_files::working_file_holds_key(self.scope.view, path);
        if !is_key {
            self.unchecked.extend(versions);
        }
        is_key
    }
}
