//! Steps through the lines of a patch, and words the refusal of one.

use crate::base::{Code, ToolError};
use crate::change::decoded_file::BOM;
use crate::change::nearest::excerpt;

pub(super) struct PatchReader<'a> {
    /// Without their LF. A CR is kept unless the whole patch has been saved with CRLF.
    lines: Vec<&'a str>,
    next: usize,
    /// The lines that will close the fences and here-documents around this place.
    closers: Vec<&'a str>,
}

impl<'a> PatchReader<'a> {
    pub(super) fn new(patch: &'a str) -> Self {
        let patch = patch.strip_prefix(BOM).unwrap_or(patch);
        let mut lines: Vec<&str> = patch.split_terminator('\n').collect();
        // A hunk header is never file content, so its CR belongs to the patch.
        let mut headers =
            lines.iter().filter(|line| line.starts_with("@@") || line.starts_with("*** "));
        if headers.next().is_some_and(|line| line.ends_with('\r')) {
            lines.iter_mut().for_each(|line| *line = line.strip_suffix('\r').unwrap_or(line));
        }
        Self { lines, next: 0, closers: Vec::new() }
    }

    /// The line `ahead` lines after the next.
    pub(super) fn peek(&self, ahead: usize) -> Option<&'a str> {
        self.lines.get(self.next + ahead).copied()
    }

    pub(super) fn starts(&self, ahead: usize, prefix: &str) -> bool {
        self.peek(ahead).is_some_and(|line| line.starts_with(prefix))
    }

    /// Whether a `---` and a `+++` line stand there.
    pub(super) fn has_names(&self, ahead: usize) -> bool {
        self.starts(ahead, "--- ") && self.starts(ahead + 1, "+++ ")
    }

    /// Whether one file's part of a unified or git diff starts there.
    pub(super) fn starts_diff(&self, ahead: usize) -> bool {
        self.starts(ahead, "diff --git ") || self.has_names(ahead)
    }

    pub(super) fn advance(&mut self) {
        self.next += 1;
    }

    /// Takes the next line if it opens with `prefix`, and returns the rest of it.
    pub(super) fn take(&mut self, prefix: &str) -> Option<&'a str> {
        self.take_exact(prefix).map(str::trim_end)
    }

    /// As [`Self::take`], but it keeps trailing spaces, which may be part of a file's name.
    pub(super) fn take_exact(&mut self, prefix: &str) -> Option<&'a str> {
        let rest = self.peek(0)?.strip_prefix(prefix)?;
        self.advance();
        Some(rest.trim_end_matches('\r'))
    }

    /// The number of the next line, from 1.
    pub(super) fn number(&self) -> usize {
        self.next + 1
    }

    pub(super) fn line(&self, number: usize) -> &'a str {
        self.lines.get(number - 1).copied().unwrap_or_default()
    }

    /// Passes over what surrounds a patch and says nothing about files, and returns the line after.
    ///
    /// Right after a hunk, a fence or an `EOF` may be a line of the file that lost its sign. So there
    /// a line is wrapping only if it closes something, or announces a file that does follow.
    pub(super) fn skip_wrapping(&mut self) -> Option<&'a str> {
        let is_closed =
            self.lines[..self.next].last().is_some_and(|line| line.starts_with("*** End Patch"));
        let mut after_hunk = self.next > 0 && !is_closed;
        loop {
            let line = self.peek(0)?.trim_end();
            let length = if line.is_empty() {
                self.advance();
                continue;
            } else if self.closers.pop_if(|closer| line == *closer).is_some() {
                1
            } else if self.is_signature() {
                2
            } else if let Some(length) = self.announcement(line) {
                length
            } else if let Some(closer) = closer_of(line).filter(|_| !after_hunk)
                && self.lines[self.next + 1..].iter().any(|line| !line.trim().is_empty())
            {
                self.closers.push(closer);
                1
            } else if self.next > 0 && line == "*** End Patch" {
                // Models close a plain diff with it too, and an envelope twice.
                1
            } else if is_closed && (line == "EOF" || closer_of(line).is_some()) {
                1
            } else {
                return self.peek(0);
            };
            self.next += length;
            after_hunk = false;
        }
    }

    /// The number of lines from `line`, which is next, to the file that it announces. That is a
    /// banner from diff or Subversion, or the message above a commit's diff.
    fn announcement(&self, line: &str) -> Option<usize> {
        let is_id = |word: &str| word.len() >= 40 && hex::decode(word).is_ok();
        let most = match line.split_once(' ')? {
            ("From" | "commit", rest) if rest.split(' ').next().is_some_and(is_id) => usize::MAX,
            ("Index:", _) if self.peek(1)?.starts_with("====") => 2,
            ("Index:", _) => 1,
            ("diff", rest) if !rest.starts_with("--git ") => 1,
            _ => return None,
        };
        (1..self.lines.len() - self.next).take(most).find(|&ahead| self.starts_diff(ahead))
    }

    /// Whether the next lines are the `-- ` and git version that end a mailed patch.
    pub(super) fn is_signature(&self) -> bool {
        self.peek(0) == Some("-- ")
            && self.peek(1).is_some_and(|line| line.starts_with(|c: char| c.is_ascii_digit()))
            && self.lines[..self.next].iter().any(|line| line.starts_with("From "))
    }

    /// Refuses the next line.
    pub(super) fn refuse(&self, why: &str) -> ToolError {
        self.refuse_line(self.number(), why)
    }

    pub(super) fn refuse_line(&self, number: usize, why: &str) -> ToolError {
        Code::InvalidPatch.error(format!(
            "Nothing was changed: line {number} of the patch, {:?}, {why}",
            excerpt(self.line(number).as_bytes(), b"")
        ))
    }
}

/// The line that ends what `line` opens: a Markdown fence, or the shell around an envelope.
fn closer_of(line: &str) -> Option<&str> {
    if let Some(word) = line.strip_prefix("apply_patch <<") {
        return Some(word.trim_matches([' ', '\'', '"']));
    }
    let marks = line.len() - line.trim_start_matches(['`', '~']).len();
    (marks >= 3).then(|| &line[..marks])
}
