//! Reads one file's part of a unified or git diff.

use std::sync::LazyLock;

use regex::Regex;

use super::hunk::{self, Body, Sign};
use super::reader::PatchReader;
use super::{FilePatch, PatchTarget};
use crate::base::Result;
use crate::change::quoting;

const NO_FILE: &str = "/dev/null";
/// What `diff -N` gives as the date of a missing file, in any time zone.
const NO_DATE: [&str; 2] = ["1970-01-01 ", "1969-12-31 "];

/// What the lines above the hunks say.
#[derive(Default)]
struct Headers {
    names: Option<(String, String)>,
    /// Those of the `diff --git` line.
    git_names: Option<(String, String)>,
    has_index_line: bool,
    created: bool,
    deleted: bool,
    copied: bool,
    from: Option<String>,
    to: Option<String>,
    executable: Option<bool>,
}

/// Only the `first` file of a patch may go without headers.
pub(super) fn read<'a>(reader: &mut PatchReader<'a>, first: bool) -> Result<FilePatch<'a>> {
    let start = reader.number();
    let mut headers = Headers::default();
    let mut has_exact_names = false;
    let git_line = reader.take_exact("diff --git ");
    if let Some(both) = git_line {
        let exact = git_names(both).filter(|(old, new)| old.get(2..) == new.get(2..));
        has_exact_names = exact.is_some() || both.ends_with('"');
        headers.names = exact.or_else(|| git_names(both.trim_end()));
        headers.git_names.clone_from(&headers.names);
        while headers.read_extended(reader)? {}
        if let (Some(from), Some(to)) = (&headers.from, &headers.to) {
            let has_prefixes = || {
                let new = without_letter(both)?.strip_prefix(&**from)?.strip_prefix(' ')?;
                Some(without_letter(new)? == to)
            };
            has_exact_names |= both == format!("{from} {to}") || has_prefixes() == Some(true);
        }
    }
    let (mut unnamed, mut dated_as_gone) = (false, false);
    if reader.has_names(0) {
        let mut header = |prefix| split_date(reader.take_exact(prefix).unwrap_or_default());
        let ((old, _), (new, date)) = (header("--- "), header("+++ "));
        if let Some(names) = git_line.and_then(|both| git_names_with(both, old, new)) {
            headers.git_names = Some(names);
        }
        let (Some(old), Some(new)) = (file_name(old), file_name(new)) else {
            return Err(
                reader.refuse_line(start, "starts a header whose file name cannot be read.")
            );
        };
        // Pasting can strip the spaces that end a name here, and leave them on git's own line.
        let (old, new) = match headers.names.take().filter(|_| has_exact_names) {
            Some((git_old, git_new)) => (fuller(old, git_old), fuller(new, git_new)),
            None => (old, new),
        };
        headers.created |= old == NO_FILE;
        headers.deleted |= new == NO_FILE;
        // Python's difflib writes empty names unless it is given some.
        headers.names = Some((old, new)).filter(|(old, new)| !(old.is_empty() && new.is_empty()));
        unnamed = first && headers.names.is_none();
        dated_as_gone = NO_DATE.iter().any(|epoch| date.starts_with(epoch));
    } else if reader.number() == start && !(first && reader.starts(0, "@@")) {
        return Err(reader.refuse(
            "is not understood. In a hunk, start each line with +, - or a space; start each file \
             with its --- and +++ lines, and each hunk with @@. Send nothing but the patch.",
        ));
    }
    unnamed |= reader.number() == start;
    let hunks =
        hunk::read_all(reader, if headers.created { Body::NewFile } else { Body::Unified }, false)?;
    let executable = headers.executable;
    let target = if unnamed { Some(PatchTarget::Unnamed) } else { headers.target() };
    let target = target.ok_or_else(|| {
        reader.refuse_line(start, "starts a header whose file names cannot be read.")
    })?;
    // Git says a new file's mode, and gives an empty one no hunk.
    let needs_hunk =
        matches!(target, PatchTarget::Modify(_) | PatchTarget::Either(..) | PatchTarget::Create(_));
    if needs_hunk && hunks.is_empty() && executable.is_none() {
        return Err(reader.refuse_line(
            start,
            "starts a file that has no hunk. Each hunk starts with an @@ line.",
        ));
    }
    let deletes =
        dated_as_gone && hunks.iter().all(|hunk| hunk.side(Sign::Removed).next().is_none());
    Ok(FilePatch { target, has_exact_names, deletes, executable, hunks })
}

impl Headers {
    /// Reads one of git's extended header lines, if one is next.
    fn read_extended(&mut self, reader: &mut PatchReader) -> Result<bool> {
        let line = reader.peek(0).unwrap_or_default().trim_end_matches('\r');
        let after =
            |prefixes: &[&str]| prefixes.iter().find_map(|prefix| line.strip_prefix(prefix));
        if after(&["GIT binary patch", "Binary files "]).is_some() {
            return Err(reader.refuse("changes a binary file, which a patch cannot do here."));
        } else if let Some(mode) =
            after(&["new file mode ", "deleted file mode ", "new mode ", "old mode "])
        {
            if !mode.starts_with("100") {
                return Err(reader.refuse("is about a link or a submodule. A patch changes only files; filesystem_edit moves and deletes links."));
            }
            self.created |= line.starts_with("new file");
            self.deleted |= line.starts_with("deleted");
            if line.starts_with("new") {
                self.executable = Some(mode.starts_with("1007"));
            }
        } else if let Some(name) = after(&["rename from ", "copy from "]) {
            (self.from, self.copied) = (unquote(name), line.starts_with("copy"));
        } else if let Some(name) = after(&["rename to ", "copy to "]) {
            self.to = unquote(name);
        } else if line.starts_with("index ") {
            self.has_index_line = true;
        } else if after(&["similarity index ", "dissimilarity index "]).is_none() {
            return Ok(false);
        }
        reader.advance();
        Ok(true)
    }

    /// The one file of the `diff --git` line, if the other headers agree with that line. Only it
    /// shows which prefixes a new or deleted file has.
    fn file_named_by_git(&self) -> Option<String> {
        let ((old, new), (git_old, git_new)) = (self.names.as_ref()?, self.git_names.as_ref()?);
        if (old != NO_FILE && old != git_old) || (new != NO_FILE && new != git_new) {
            return None;
        }
        if git_old == git_new {
            // From `--no-prefix`, unless it was written by hand with one prefix on both sides.
            return self.has_index_line.then(|| git_new.clone());
        }
        // A file that is only modified may be one of two with the same name in different folders.
        let without_prefix =
            if self.created || self.deleted { without_folder } else { without_letter };
        let name = without_prefix(git_new)?;
        (without_prefix(git_old)? == name).then(|| name.to_owned())
    }

    fn target(self) -> Option<PatchTarget> {
        let by_git = self.file_named_by_git();
        match (self.from, self.to) {
            (Some(from), Some(to)) if self.copied => return Some(PatchTarget::Copy(from, to)),
            (Some(from), Some(to)) => return Some(PatchTarget::Rename(from, to)),
            (None, None) => {}
            _ => return None,
        }
        let (old, new) = self.names?;
        let (old, new) =
            by_git.as_deref().map_or_else(|| without_prefixes(&old, &new), |name| (name, name));
        Some(match (self.created, self.deleted) {
            (true, true) => return None,
            (true, _) => PatchTarget::Create(new.to_owned()),
            (_, true) => PatchTarget::Delete(old.to_owned()),
            _ if old == new => PatchTarget::Modify(new.to_owned()),
            _ => PatchTarget::Either(old.to_owned(), new.to_owned()),
        })
    }
}

/// What follows a prefix such as `a/`, or any that `diff.mnemonicPrefix` gives.
fn without_letter(name: &str) -> Option<&str> {
    name.strip_prefix(['a', 'b', 'c', 'i', 'o', 'w', '1', '2'])?.strip_prefix('/')
}

fn without_folder(name: &str) -> Option<&str> {
    Some(name.split_once('/')?.1)
}

/// Git's spelling of `name`, if the two differ only in trailing spaces.
fn fuller(name: String, by_git: String) -> String {
    if name.trim_end() == by_git.trim_end() { by_git } else { name }
}

/// Drops git's `a/` and `b/`, which are folders unless both names have theirs or that is all
/// that sets them apart.
fn without_prefixes<'n>(old: &'n str, new: &'n str) -> (&'n str, &'n str) {
    let bare = |name: &'n str, prefix| {
        if name == NO_FILE { Some(name) } else { name.strip_prefix(prefix) }
    };
    // The others are what `diff.mnemonicPrefix` gives.
    let pairs = [("a/", "b/"), ("i/", "w/"), ("c/", "w/"), ("c/", "i/")];
    let known = if old == NO_FILE || new == NO_FILE { &pairs[..1] } else { &pairs[..] };
    match known.iter().find_map(|(a, b)| bare(old, *a).zip(bare(new, *b))) {
        Some(names) => names,
        None if bare(old, "a/") == Some(new) => (new, new),
        None if bare(new, "b/") == Some(old) => (old, old),
        None => (old, new),
    }
}

/// The names on a `diff --git` line. They are needed only when they are one file, and so equally long.
fn git_names(both: &str) -> Option<(String, String)> {
    let (old, new) = both.split_at_checked(both.len() / 2)?;
    Some((unquote(old)?, unquote(new.strip_prefix(' ')?)?))
}

/// The names on a `diff --git` line that starts with `old` or ends with `new`, however long they are.
fn git_names_with(both: &str, old: &str, new: &str) -> Option<(String, String)> {
    let by_new = || Some((both.strip_suffix(new)?.strip_suffix(' ')?, new));
    let by_old = || Some((old, both.strip_prefix(old)?.strip_prefix(' ')?));
    let (old, new) = by_new().or_else(by_old)?;
    unquote(old).zip(unquote(new))
}

/// The rest of a `---` or `+++` line, as its name and what follows. Pasting turns the tab into spaces.
fn split_date(header: &str) -> (&str, &str) {
    static DATED: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r" [0-9]{4}-[0-9]{2}-[0-9]{2} [0-9]{2}:[0-9:. +-]+$").expect("it is valid")
    });
    let by_spaces = || {
        let date = header.contains(':').then(|| DATED.find(header))??;
        Some((header[..date.start()].trim_end(), date.as_str().trim_start()))
    };
    header.split_once('\t').or_else(by_spaces).unwrap_or((header, ""))
}

/// A name on a `---` or `+++` line, where models give /dev/null a prefix too.
fn file_name(name: &str) -> Option<String> {
    let name = unquote(name.trim_start())?;
    let is_none = matches!(name.trim_end(), NO_FILE | "dev/null" | "a/dev/null" | "b/dev/null");
    Some(if is_none { NO_FILE.to_owned() } else { name })
}

/// A name without its C-style quoting.
fn unquote(name: &str) -> Option<String> {
    let name = if name.starts_with('"') { name.trim_end() } else { name };
    String::from_utf8(quoting::unquote(name.as_bytes())?.into_owned()).ok()
}
