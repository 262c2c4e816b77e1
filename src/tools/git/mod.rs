//! The git tools. Each turns its arguments into a [`GitQuery`]; none starts git.

use schemars::JsonSchema;
use serde::Deserialize;

use super::arguments::given;
use super::reading::at_least_one;
use super::{Handle, Tool, WaitsFor};
use crate::action::git::{
    Blame, Diff, GitQuery, GitQuestion, GitRevision, LogQuery, PageStart, Span,
};
use crate::audit::Audited;
use crate::base::{Code, Result};
use crate::workspace::View;

const MAX_COMMITS: usize = 1000;

pub(super) const TOOLS: &[Tool] = &[
    Tool {
        name: "git_status",
        title: "Git status",
        description: "The branch and the staged, modified and untracked files.",
        classic: true,
        waits_for: WaitsFor::ChangesAndSecrets,
        audited: &[Audited::Subject("path")],
        handler: &Handle(status),
    },
    Tool {
        name: "git_diff",
        title: "Git diff",
        description: "What `git diff` shows: by default, unstaged changes to tracked files.",
        classic: true,
        waits_for: WaitsFor::ChangesAndSecrets,
        audited: &[Audited::Subject("revision"), Audited::Subject("path")],
        handler: &Handle(diff),
    },
    Tool {
        name: "git_log",
        title: "Git log",
        description: "Commits, newest first.",
        classic: false,
        waits_for: WaitsFor::ChangesAndSecrets,
        audited: &[
            Audited::Subject("revision"),
            Audited::Subject("path"),
            Audited::Pattern("grep"),
        ],
        handler: &Handle(log),
    },
    Tool {
        name: "git_show",
        title: "Git show",
        description: "A commit with its diff or, with `path`, that file at that revision.",
        classic: false,
        waits_for: WaitsFor::ChangesAndSecrets,
        audited: &[Audited::Subject("revision"), Audited::Subject("path")],
        handler: &Handle(show),
    },
    Tool {
        name: "git_blame",
        title: "Git blame",
        description: "The commit, author and date that last changed each line of a file.",
        classic: false,
        waits_for: WaitsFor::ChangesAndSecrets,
        audited: &[Audited::Subject("revision"), Audited::Subject("path")],
        handler: &Handle(blame),
    },
];

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct StatusArgs {
    /// Only this file, folder or nested repository.
    path: Option<String>,
    /// Entries to pass over.
    skip: Option<usize>,
}

fn status(view: &View, args: StatusArgs) -> Result<GitQuery> {
    query(view, args.path.as_deref(), GitQuestion::Status { skip: args.skip.unwrap_or(0) })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct DiffArgs {
    /// Only this file or folder.
    path: Option<String>,
    /// Show staged changes instead.
    staged: Option<bool>,
    /// A commit to compare with (HEAD: staged and unstaged together), A..B or A...B.
    revision: Option<String>,
    /// Add untracked files.
    untracked: Option<bool>,
    /// Only counts for each file.
    stat: Option<bool>,
    /// Context lines; default 3.
    context: Option<u16>,
    /// A previous next_line.
    start_line: Option<u64>,
    /// A previous next_byte.
    start_byte: Option<u64>,
}

fn diff(view: &View, args: DiffArgs) -> Result<GitQuery> {
    let diff = Diff {
        staged: args.staged.unwrap_or(false),
        span: span(args.revision.as_deref())?,
        untracked: args.untracked.unwrap_or(false),
        stat: args.stat.unwrap_or(false),
        context: args.context.map(u32::from),
        start: start(args.start_line, args.start_byte)?,
    };
    if matches!(diff.span, Some(Span::Range { .. })) && (diff.staged || diff.untracked) {
        return Err(Code::InvalidArguments.error(
            "A range compares two commits, so `staged` and `untracked` do not apply. Leave them \
             out, or give one revision.",
        ));
    }
    query(view, args.path.as_deref(), GitQuestion::Diff(diff))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct LogArgs {
    /// Where to start (default HEAD), A..B or A...B.
    revision: Option<String>,
    /// Only commits that touch this file or folder.
    path: Option<String>,
    /// A POSIX extended regex that the message must match.
    grep: Option<String>,
    /// Default 20, at most 1000.
    max_results: Option<usize>,
    /// Commits to pass over.
    skip: Option<u32>,
}

fn log(view: &View, args: LogArgs) -> Result<GitQuery> {
    let max_results = at_least_one("max_results", args.max_results)?.unwrap_or(20);
    if args.grep.as_ref().is_some_and(|grep| grep.contains('\0') || grep.len() > 4096) {
        return Err(Code::InvalidArguments.error("`grep` takes up to 4096 bytes, and no NUL."));
    }
    let log = LogQuery {
        span: span(args.revision.as_deref())?,
        grep: args.grep,
        max_results: max_results.min(MAX_COMMITS),
        skip: args.skip.unwrap_or(0).min(i32::MAX.unsigned_abs()),
    };
    query(view, args.path.as_deref(), GitQuestion::Log(log))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ShowArgs {
    /// A commit id, branch or tag, such as HEAD~1.
    revision: String,
    /// A file to show, or a folder to limit the diff to.
    path: Option<String>,
    /// A previous next_line.
    start_line: Option<u64>,
    /// A previous next_byte.
    start_byte: Option<u64>,
}

fn show(view: &View, args: ShowArgs) -> Result<GitQuery> {
    // `REVISION:PATH` is how git spells it. The path then meets the same guards as any other.
    let (revision, path) = match (GitRevision::split_path(&args.revision), &args.path) {
        ((revision, Some(path)), None) if !revision.is_empty() => (revision, Some(path)),
        (_, path) => (args.revision.as_str(), path.as_deref()),
    };
    let Span::One(revision) = Span::new(revision)? else {
        return Err(Code::InvalidRevision
            .error("git_show takes one commit. For a range, use git_diff or git_log."));
    };
    let start = start(args.start_line, args.start_byte)?;
    query(view, path, GitQuestion::Show { revision, start })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct BlameArgs {
    path: String,
    /// Default 1.
    start_line: Option<u32>,
    max_lines: Option<u32>,
    /// Default: the file as it is now.
    revision: Option<String>,
}

fn blame(view: &View, args: BlameArgs) -> Result<GitQuery> {
    let blame = Blame {
        revision: given(args.revision.as_deref()).map(GitRevision::new).transpose()?,
        start_line: at_least_one("start_line", args.start_line)?.unwrap_or(1),
        max_lines: at_least_one("max_lines", args.max_lines)?,
    };
    query(view, Some(&args.path), GitQuestion::Blame(blame))
}

fn query(view: &View, path: Option<&str>, question: GitQuestion) -> Result<GitQuery> {
    Ok(GitQuery { path: view.resolve(given(path).unwrap_or("."))?, question })
}

fn span(revision: Option<&str>) -> Result<Option<Span>> {
    given(revision).map(Span::new).transpose()
}

/// Models often send both starts, one of them at its default.
fn start(line: Option<u64>, byte: Option<u64>) -> Result<PageStart> {
    match (at_least_one("start_line", line)?.unwrap_or(1), byte.unwrap_or(0)) {
        (line, 0) => Ok(PageStart::Line(line)),
        (1, byte) => Ok(PageStart::Byte(byte)),
        _ => Err(Code::InvalidArguments.error("Give `start_line` or `start_byte`, not both.")),
    }
}
