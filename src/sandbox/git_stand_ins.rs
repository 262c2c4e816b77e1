//! A staged command sees some files of a git directory altered. Its edits to one land without that
//! alteration.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::layout::{Layer, Layout};
use crate::base::{Result, ToolError, new_id};
use crate::masking::{self, HIDDEN_FILE};
use crate::store::Hold;

/// Shows an `info/exclude` with `lines` before its own. `None` if it is no ordinary small file.
pub(super) fn show_with(layout: &mut Layout, file: &Path, lines: &str) -> Option<()> {
    // A link could lead to what the sandbox hides.
    let folder = file.parent()?;
    if folder.symlink_metadata().is_ok_and(|found| !found.is_dir()) {
        return None;
    }
    let own = if file.symlink_metadata().is_ok() { read_small_text(file)? } else { String::new() };
    layout.set(file, Layer::Text([lines, &own].concat().into_bytes()));
    Some(())
}

/// Where a `locked` file would keep git from pruning a worktree that only seems to be gone.
pub(super) fn locks_for_hidden_worktrees(layout: &Layout, git_dir: &Path) -> Vec<PathBuf> {
    let is_hidden = |own: &PathBuf| {
        let marker = read_small_text(&own.join("gitdir")).map(|path| own.join(path.trim_end()));
        let marker = marker.and_then(|marker| marker.canonicalize().ok());
        marker.is_some_and(|marker| !layout.shows(&marker))
    };
    let listed = git_dir.join("worktrees").read_dir().into_iter().flatten().flatten();
    let hidden = listed.map(|entry| entry.path()).filter(is_hidden);
    hidden.map(|own| own.join("locked")).filter(|lock| !lock.exists()).collect()
}

/// A file with what the command left in `new`, but for the `lines` that it was shown there.
pub(super) fn without_exclusions(lines: &str, new: &Path, hold: &Hold) -> Result<PathBuf> {
    let own = read_small_text(new).map(|edited| edited.replacen(lines, "", 1));
    let own = own.filter(|own| !own.contains(HIDDEN_FILE));
    keep_text(&own.ok_or_else(|| masking::placeholder_refusal(".git/info/exclude"))?, hold)
}

/// The command saw the settings at `real` without their credentials, as `shown`, and left the file
/// `new`. This gives a file that has both its edits and the credentials.
pub(super) fn with_credentials(
    real: &Path,
    shown: &[u8],
    new: &Path,
    hold: &Hold,
) -> Result<PathBuf> {
    let refusal = || masking::placeholder_refusal("git's configuration");
    let edited = read_small_text(new).ok_or_else(refusal)?;
    let without_note = |text: &str| text.replacen(&format!("\n{HIDDEN_FILE}"), "", 1);
    let (base, real) = (
        without_note(&String::from_utf8_lossy(shown)),
        fs::read_to_string(real).map_err(unreadable)?,
    );
    let merged = with_real_lines(&base, &real, &without_note(&edited)).ok_or_else(refusal)?;
    keep_text(&merged, hold)
}

/// `edited`, in which each line that was kept from `shown` is the line of `real` that it stood for.
/// `None` if a line that hid something was changed or removed.
fn with_real_lines(shown: &str, real: &str, edited: &str) -> Option<String> {
    let whole = diffy::DiffOptions::new().set_context_len(shown.len()).create_patch(shown, edited);
    let Some(hunk) = whole.hunks().first() else {
        return Some(real.to_owned());
    };
    let (mut real_lines, mut merged) = (real.split_inclusive('\n'), String::new());
    for line in hunk.lines() {
        let kept = match *line {
            diffy::Line::Context(_) => real_lines.next()?,
            diffy::Line::Insert(new) => new,
            diffy::Line::Delete(old) if real_lines.next() == Some(old) => continue,
            diffy::Line::Delete(_) => return None,
        };
        merged.extend([kept, if kept.ends_with('\n') { "" } else { "\n" }]);
    }
    Some(merged)
}

fn read_small_text(path: &Path) -> Option<String> {
    path.symlink_metadata().ok().filter(|found| found.is_file() && found.len() < 1 << 20)?;
    fs::read_to_string(path).ok()
}

fn keep_text(text: &str, hold: &Hold) -> Result<PathBuf> {
    let path = hold.folder().join(new_id("text"));
    fs::write(&path, text).map(|()| path).map_err(unreadable)
}

pub(super) fn unreadable(error: io::Error) -> ToolError {
    ToolError::io("Cannot stage the git directory", &error)
}
