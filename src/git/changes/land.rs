//! Lands a change to repositories. Each thing that moves must be at its old value or already at
//! its new one, so a landing that was cut short can be repeated, or taken back.

use std::fs::{self, File};

use super::context::{GitContext, failed, label};
use super::entries::IndexMoves;
use super::lock::{GitLock, remove_if_stale};
use super::scratch::ScratchGitDir;
use super::state::{RefState, STASH};
use super::{git_dir_files, index_edit, objects, precheck};
use crate::base::{Cancel, Code, Result, ToolError};
use crate::change::Change;
use crate::git::index_entries::IndexEntries;
use crate::git::location::GitLocation;
use crate::git::process::GitInvocation;
use crate::git_change::{GitChange, Head, Move, RepositoryChange, StashEntry, is_incidental};
use crate::sys::files;
use crate::sys::flush::{flush, flush_folder_at};
use crate::workspace::View;

/// Fails with a conflict if git's part of the change can no longer be made. A repository that the
/// change's files put in place can only be checked as it lands.
pub(crate) fn check_change(change: &Change, view: &View) -> Result<()> {
    let cancel = Cancel::default();
    let context = GitContext::new(view, &cancel);
    let all = change.git().into_iter().flat_map(|git| &git.repositories);
    all.filter(|(folder, one)| !one.is_empty() && !precheck::is_replaced_by(change, folder))
        .try_for_each(|(folder, one)| {
            Landing::plan(&context, folder, context.locate(folder)?, one)?.check(folder, change)
        })
        .map_err(|error| with_advice(error, change))
}

fn with_advice(error: ToolError, change: &Change) -> ToolError {
    let advice = match change.command() {
        _ if error.code != Code::Conflict => return error,
        Some(_) => "Look at the repository as it is now, and run the command again.",
        None => {
            "Put it back as it was first, or make the change with git itself, as `git revert` does."
        }
    };
    Code::Conflict.error(format!("{error} {advice}"))
}

fn conflict(folder: &str, what: impl std::fmt::Display) -> ToolError {
    Code::Conflict.error(format!("In {}, {what}, so nothing was changed.", label(folder)))
}

pub(crate) fn is_change_landed(change: &GitChange, view: &View) -> Result<bool> {
    let cancel = Cancel::default();
    let context = GitContext::new(view, &cancel);
    for (folder, one) in &change.repositories {
        let planned = context.locate(folder).and_then(|location| {
            remove_if_stale(&location.git_dir.join("index.lock"))?;
            remove_if_stale(&location.common_dir.join("config.lock"))?;
            Landing::plan(&context, folder, location, one)
        });
        match planned {
            Ok(landing) if landing.remaining.is_empty() => {}
            Err(error) if error.code != Code::Conflict => return Err(error),
            _ => return Ok(false),
        }
    }
    Ok(true)
}

/// Lands git's part of the change, once its files are in place.
pub(crate) fn land_change(change: &Change, view: &View) -> Result<()> {
    change.git().map_or(Ok(()), |git| land(git, view)).map_err(|error| with_advice(error, change))
}

/// It holds git's lock on each index, which keeps the person's commits and checkouts out.
fn land(change: &GitChange, view: &View) -> Result<()> {
    let cancel = Cancel::default();
    let context = GitContext::new(view, &cancel);
    let (mut landings, mut locks) = (Vec::new(), Vec::new());
    for (folder, one) in &change.repositories {
        let location = context.locate(folder)?;
        if !one.is_empty() {
            locks.push(GitLock::take(&location.git_dir, "index")?);
        }
        if one.git_dir_files.contains_key("config") {
            locks.push(GitLock::take(&location.common_dir, "config")?);
        }
        landings.push(Landing::plan(&context, folder, location, one)?);
    }
    landings.iter().try_for_each(Landing::carry_out)?;
    locks.into_iter().try_for_each(GitLock::release)
}

/// Takes back whatever of one repository's change has landed, unless it has moved on since.
pub(crate) fn take_back_change(folder: &str, change: &RepositoryChange, view: &View) -> Result<()> {
    let back = GitChange { repositories: [(folder.to_owned(), change.reversed())].into() };
    if is_change_landed(&back, view)? {
        return Ok(());
    }
    land(&back, view)
        .or_else(|error| if error.code == Code::Conflict { Ok(()) } else { Err(error) })
}

struct Landing<'a> {
    context: &'a GitContext<'a>,
    location: GitLocation,
    git: GitInvocation,
    now: RefState,
    /// What is not yet at its new value, with the present one as `before`.
    remaining: RepositoryChange,
    entries: IndexEntries,
}

impl<'a> Landing<'a> {
    fn plan(
        context: &'a GitContext,
        folder: &str,
        location: GitLocation,
        change: &RepositoryChange,
    ) -> Result<Self> {
        let git = context.real_git(&location)?;
        let mut entries = IndexEntries::default();
        if !change.index.is_empty() {
            let scratch = || ScratchGitDir::over(context, &location, None);
            entries = IndexEntries::read(
                context,
                &location.git_dir.join("index"),
                location.is_sha256,
                scratch,
            )?
            .0;
        }
        let now = RefState::read(&git, context.cancel)?;
        let remaining = remaining(change, &now, &entries, &location)
            .map_err(|what| conflict(folder, format_args!("{what} has changed since")))?;
        Ok(Self { context, location, git, now, remaining, entries })
    }

    fn check(&self, folder: &str, change: &Change) -> Result<()> {
        let Self { context, location, now, remaining, .. } = self;
        if let Some(branch) =
            precheck::branch_checked_out_elsewhere(context, location, now, remaining, change)?
        {
            let what = format_args!("another worktree has the branch {branch} checked out");
            return Err(conflict(folder, what));
        }
        // A command's objects were checked when it ended.
        let is_fresh = change.staging().is_some_and(|staging| !staging.has_waited);
        if !is_fresh && !precheck::has_needed_objects(context, location, now, remaining)? {
            return Err(conflict(folder, "git has since removed objects that this change needs"));
        }
        Ok(())
    }

    fn carry_out(&self) -> Result<()> {
        objects::add_to_repository(self.context, &self.location, &self.remaining)?;
        let next_index = self.location.git_dir.join("index.toolhub");
        let landed = self.write_index(&next_index).and_then(|()| {
            // Were the branch deleted while HEAD is on it, HEAD's reflog would get an entry for nothing.
            let RepositoryChange { head, refs, .. } = &self.remaining;
            let move_of = |head: &Head| head.branch.as_ref().and_then(|name| refs.get(name));
            let (early, late): (Vec<_>, Vec<_>) = head.iter().partition(|head| {
                move_of(&head.before).is_some_and(|branch| branch.after.is_none())
                    && move_of(&head.after).is_none()
            });
            early.into_iter().try_for_each(|head| self.move_head(head))?;
            self.move_refs()?;
            self.remaining.stash.iter().try_for_each(|stash| self.move_stash(stash))?;
            late.into_iter().try_for_each(|head| self.move_head(head))?;
            for (name, file) in &self.remaining.git_dir_files {
                git_dir_files::write(&self.location.common_dir, name, file.after.as_ref())
                    .map_err(failed("write"))?;
            }
            if !self.remaining.index.is_empty() {
                let index = self.location.git_dir.join("index");
                files::retry_while_in_use(|| fs::rename(&next_index, &index))
                    .map_err(failed("write"))?;
            }
            flush_folder_at(&self.location.git_dir).map_err(failed("write"))
        });
        landed.inspect_err(|_| drop(fs::remove_file(&next_index)))
    }

    fn write_index(&self, next: &std::path::Path) -> Result<()> {
        let (context, moves) = (self.context, &self.remaining.index);
        if moves.is_empty() {
            return Ok(());
        }
        let scratch = ScratchGitDir::over(context, &self.location, None)?;
        let _ = fs::remove_file(next.with_added_extension("lock"));
        index_edit::copy_index(&self.location, next)?;
        index_edit::set_entries(context, &scratch, next, moves)?;
        // git passes over a path that it will not have, and drops entries that are in a new one's way.
        let (written, _) =
            IndexEntries::read(context, next, self.location.is_sha256, || Ok(&scratch))?;
        if self.entries.moves_to(&written) != *moves {
            return Err(Code::Conflict
                .error("git's index cannot take these entries, so nothing was changed."));
        }
        let file = File::options().write(true).open(next);
        file.and_then(|file| flush(&file)).map_err(failed("write"))
    }

    fn run<'b>(&self, args: impl IntoIterator<Item = &'b str>) -> Result<()> {
        self.git.clone().args(args).text(self.context.cancel).map(drop)
    }

    fn update_refs(&self, message: &str, commands: String) -> Result<()> {
        if commands.is_empty() {
            return Ok(());
        }
        let update = self.git.clone().args(["update-ref", "--no-deref", "-m", message, "--stdin"]);
        update.input(commands).text(self.context.cancel).map(drop)
    }

    fn move_refs(&self) -> Result<()> {
        let message = Some(self.remaining.reflog_message.as_str()).filter(|m| !m.is_empty());
        let message = message.unwrap_or("mcp-toolhub");
        let (mut deletions, mut updates, mut incidental) = Default::default();
        let mut symbolic = Vec::new();
        for (name, Move { before, after }) in &self.remaining.refs {
            let expected = match before.as_deref() {
                Some(old) if old.starts_with("ref: ") || is_incidental(name) => String::new(),
                Some(old) => format!(" {old}"),
                None => String::new(),
            };
            let (batch, command): (&mut String, _) = match after.as_deref() {
                None => (&mut deletions, format!("delete {name}{expected}\n")),
                Some(new) if new.starts_with("ref: ") => {
                    symbolic.push((name, &new["ref: ".len()..]));
                    continue;
                }
                Some(new) if before.is_none() => (&mut updates, format!("create {name} {new}\n")),
                Some(new) => (&mut updates, format!("update {name} {new}{expected}\n")),
            };
            if is_incidental(name) { &mut incidental } else { batch }.push_str(&command);
        }
        // One transaction cannot both delete `a` and create `a/b`.
        self.update_refs(message, deletions)?;
        self.update_refs(message, updates)?;
        // Their objects are not kept, and may be gone.
        let _ = self.update_refs(message, incidental);
        symbolic
            .into_iter()
            .try_for_each(|(name, target)| self.run(["symbolic-ref", "--", name, target]))
    }

    fn move_stash(&self, Move { before, after }: &Move<Vec<StashEntry>>) -> Result<()> {
        let kept = common_length(before, after);
        if kept == 0 && !before.is_empty() {
            self.run(["update-ref", "-d", STASH])?;
        } else {
            for _ in kept..before.len() {
                self.run(["reflog", "delete", "--updateref", "--rewrite", "refs/stash@{0}"])?;
            }
        }
        for StashEntry { id, message } in &after[kept..] {
            let message = ["-m", message].into_iter().filter(|_| !message.is_empty());
            self.run(
                ["update-ref", "--create-reflog"].into_iter().chain(message).chain([STASH, id]),
            )?;
        }
        Ok(())
    }

    fn move_head(&self, Move { before, after }: &Move<Head>) -> Result<()> {
        // `git checkout -` goes by these words.
        let message = format!("checkout: moving from {} to {}", before.name(), after.name());
        match (&after.branch, &after.commit) {
            (Some(_), _) if before.branch == after.branch => Ok(()),
            (Some(branch), _) => self.run(["symbolic-ref", "-m", &message, "HEAD", branch]),
            (None, commit) => self.update_refs(
                &message,
                commit.iter().map(|id| format!("update HEAD {id}\n")).collect(),
            ),
        }
    }
}

/// The part of `change` that is still to be done. It fails with the name of what is in conflict.
fn remaining(
    change: &RepositoryChange,
    now: &RefState,
    entries: &IndexEntries,
    location: &GitLocation,
) -> Result<RepositoryChange, String> {
    let mut left = RepositoryChange { head: None, stash: None, ..change.clone() };
    let moves_own_branch =
        now.head.branch.as_ref().is_some_and(|name| change.refs.contains_key(name));
    match &change.head {
        None if moves_own_branch => return Err("HEAD".into()),
        None => {}
        Some(Move { before, after }) => {
            // Where the branch itself moves, its commit is checked with the other refs.
            let is_at = |side: &Head| {
                now.head == *side || moves_own_branch && now.head.branch == side.branch
            };
            if !is_at(before) && !is_at(after) {
                return Err("HEAD".into());
            }
            left.head = Some(Move { before: now.head.clone(), after: after.clone() });
        }
    }
    if let Some(Move { before, after }) = &change.stash {
        let is_on_the_way = now.stash.len() >= common_length(before, after)
            && (before.starts_with(&now.stash) || after.starts_with(&now.stash));
        if !is_on_the_way {
            return Err("the stash".into());
        }
        left.stash =
            Some(Move { before: now.stash.clone(), after: after.clone() }).filter(Move::is_change);
    }
    for (name, value) in &mut left.refs {
        restart(value, now.refs.get(name).cloned(), is_incidental(name)).ok_or(name)?;
    }
    for (name, file) in &mut left.git_dir_files {
        let found = git_dir_files::read(&location.common_dir.join(name)).map_err(|_| name)?;
        restart(file, found, is_incidental(name)).ok_or(name)?;
    }
    let index: &mut IndexMoves = &mut left.index;
    for (path, entry) in index.iter_mut() {
        restart(entry, entries.at(&path.0), false)
            .ok_or_else(|| format!("the index entry of {path}"))?;
    }
    index.retain(|_, entry| entry.is_change());
    left.refs.retain(|_, value| value.is_change());
    left.git_dir_files.retain(|_, file| file.is_change());
    Ok(left)
}

/// Makes `value` start from `now`, unless that is a conflict.
fn restart<T: PartialEq>(value: &mut Move<T>, now: T, may_differ: bool) -> Option<()> {
    if now != value.before && now != value.after && !may_differ {
        return None;
    }
    value.before = now;
    Some(())
}

fn common_length(one: &[StashEntry], other: &[StashEntry]) -> usize {
    one.iter().zip(other).take_while(|(a, b)| a == b).count()
}
