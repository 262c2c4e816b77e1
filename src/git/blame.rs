//! `git_blame`: one page of a file, each line with the commit that last changed it.
//!
//! The lines are written here from git's porcelain form. Its plain one would also show earlier
//! names of the file, which may lie outside the workspace.

use serde::Serialize;
use time::{OffsetDateTime, UtcOffset};

use super::output::RawText;
use super::process::require_success;
use super::revision;
use super::scope::QueryScope;
use super::sink::Records;
use crate::action::git::Blame;
use crate::base::{Answer, Code, Result, ToolError, json_prefix, json_size};
use crate::change::unquote;

/// No line of the answer is shorter, which bounds how many are worth asking git for.
const SHORTEST_LINE: usize = 25;

#[derive(Serialize)]
struct BlameResult {
    #[serde(flatten)]
    text: RawText,
    withheld: u64,
}

pub(super) fn answer(scope: &QueryScope, blame: &Blame) -> Result<Answer> {
    check_file(scope, blame.revision.is_none())?;
    let fitting = u32::try_from(scope.budget() / SHORTEST_LINE + 1).unwrap_or(u32::MAX);
    let (first, wanted) = (blame.start_line, blame.max_lines.unwrap_or(fitting).min(fitting));
    let id = blame.revision.as_ref().map(|name| revision::commit(scope, name)).transpose()?;
    scope.refuse_secret(id.as_deref())?;
    // One line more than is wanted shows whether there is more.
    let range = format!("-L{first},+{}", wanted + 1);
    let options = ["blame", "--line-porcelain", "--no-textconv", &range];
    let mut command = scope.git_on_path(options.into_iter().chain(id.as_deref()));
    let index;
    if id.is_none() {
        // A file that is staged but not committed is known only to the index.
        index = scope.repository.index(scope.cancel)?.copy()?;
        command = command.env("GIT_INDEX_FILE", index.path());
    }
    let mut lines = BlameReader {
        scope,
        next: first.into(),
        end: u64::from(first) + u64::from(wanted),
        origin: LineOrigin::default(),
        page: BlamePage::default(),
    };
    let failure_output =
        command.attempt(&mut Records::new(b'\n', |line| lines.record(line)), scope.cancel)?;
    let said = failure_output.as_deref().unwrap_or_default();
    if first != 1 || !said.contains("has only 0 lines") {
        // git says the same of a file that it lists but has not fetched.
        if said.contains("no such path") && scope.repository.is_partial_clone {
            let list = scope.git_on_path(["ls-tree", id.as_deref().unwrap_or("HEAD")]);
            if !list.text(scope.cancel)?.is_empty() {
                return Err(Code::GitFailed.error("git lacks this file's content."));
            }
        }
        if let Some(error) = explain(scope, said) {
            return Err(error);
        }
        require_success(failure_output)?;
    }
    lines.into_answer()
}

/// git would read the working file through a linked folder, and wait for ever on a FIFO.
fn check_file(scope: &QueryScope, is_working_file: bool) -> Result<()> {
    let (root, path) = (scope.view.workspace.root(), &scope.place.path);
    let not_a_file =
        || Code::NotAFile.error(format!("{path} is not a file. git_blame takes one file."));
    if scope.place.pathspec.is_none() || path.is_root() {
        return Err(not_a_file());
    }
    if !is_working_file {
        return Ok(());
    }
    let found = scope.place.found(root).ok_or_else(|| {
        Code::NotFound.error(format!(
            "There is no file {path}, or it lies behind a link. Give its real path, or a `revision`."
        ))
    })?;
    if found.is_file() || found.is_symlink() { Ok(()) } else { Err(not_a_file()) }
}

fn explain(scope: &QueryScope, failure_output: &str) -> Option<ToolError> {
    let path = &scope.place.path;
    if let Some((_, lines)) = failure_output.rsplit_once(" has only ") {
        let message = format!("`start_line` is past the end: {path} has {}.", lines.trim_end());
        return Some(Code::InvalidArguments.error(message));
    }
    if failure_output.contains("no such path") || failure_output.contains("no such ref") {
        return Some(
            Code::NotFound.error(format!("git has no history of {path} at that revision.")),
        );
    }
    None
}

struct BlameReader<'a> {
    scope: &'a QueryScope<'a>,
    /// The number of the line to come, and of the first that is not wanted.
    next: u64,
    end: u64,
    origin: LineOrigin,
    page: BlamePage,
}

/// What git has said about the line to come.
#[derive(Default)]
struct LineOrigin {
    id: String,
    author: String,
    seconds: i64,
    /// As written: `-0130` is -130.
    zone: i32,
    is_secret: bool,
}

#[derive(Default)]
struct BlamePage {
    raw: String,
    bytes: usize,
    more: bool,
    cut: bool,
    binary: bool,
    lossy: bool,
    withheld: u64,
}

impl BlameReader<'_> {
    fn record(&mut self, record: &[u8]) -> bool {
        if let Some(content) = record.strip_prefix(b"\t") {
            return self.add(content);
        }
        let text = String::from_utf8_lossy(record);
        match text.split_once(' ').unwrap_or_default() {
            (id, _) if self.origin.id.is_empty() => self.origin.id = id.into(),
            ("author", name) => self.origin.author = name.into(),
            ("author-time", seconds) => self.origin.seconds = seconds.parse().unwrap_or(0),
            ("author-tz", zone) => self.origin.zone = zone.parse().unwrap_or(0),
            ("filename", name) => {
                let scope = &self.scope;
                self.origin.is_secret = unquote(name.as_bytes()).is_none_or(|name| {
                    scope.is_secret(&scope.place.placement.shown(&name))
                        || scope.is_secret(&String::from_utf8_lossy(&name))
                });
            }
            _ => {}
        }
        true
    }

    fn add(&mut self, content: &[u8]) -> bool {
        let LineOrigin { id, author, seconds, zone, is_secret } = std::mem::take(&mut self.origin);
        let offset = UtcOffset::from_whole_seconds(zone / 100 * 3600 + zone % 100 * 60);
        let time = OffsetDateTime::from_unix_timestamp(seconds).ok();
        let time = time.and_then(|time| time.checked_to_offset(offset.ok()?));
        let date = time.unwrap_or(OffsetDateTime::UNIX_EPOCH).date();
        let text = match is_secret {
            true => "[withheld: from a secret file]".into(),
            false => String::from_utf8_lossy(content),
        };
        let line = format!("{id:.10} ({author:.60} {date} {}) {text}\n", self.next);
        let (page, budget) = (&mut self.page, self.scope.budget());
        page.binary |= content.contains(&0);
        page.more = self.next == self.end
            || (page.bytes + json_size(&line) > budget && !page.raw.is_empty());
        if !page.more {
            page.cut |= json_size(&line) > budget;
            page.bytes += json_size(&line);
            page.raw += json_prefix(&line, budget);
            page.lossy |= !is_secret && str::from_utf8(content).is_err();
            page.withheld += u64::from(is_secret);
            self.next += 1;
        }
        !page.more && !page.binary
    }

    fn into_answer(self) -> Result<Answer> {
        let BlamePage { raw, more, cut, binary, lossy, withheld, .. } = self.page;
        if binary {
            let path = &self.scope.place.path;
            return Err(Code::BinaryFile
                .error(format!("To git, {path} is binary, so it has no lines to blame.")));
        }
        let next_line = if more { Some(self.next) } else { None };
        let text = RawText { raw, truncated: more || cut, next_line, next_byte: None, lossy };
        let mut message = None;
        if cut {
            message =
                Some("This line was cut. git_show or filesystem_read_file has all of it.".into());
        }
        Ok(self.scope.answer(BlameResult { text, withheld }, message))
    }
}
