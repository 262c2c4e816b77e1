//! Works out the change that a staged command made to its repositories, from the files that it wrote.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::baseline::{GitBaseline, RepositoryBaseline};
use super::context::{GitContext, failed, label};
use super::entries::IndexMoves;
use super::incoming::{self, unsound};
use super::masked::MaskedFiles;
use super::paths::{add_files_beneath, relative_name};
use super::scratch::ScratchGitDir;
use super::state::{self, ROOT_REFS, RefState};
use super::written::{GitFile, Written};
use super::{compare, git_dir_files, objects};
use crate::base::{Cancel, Code, Result, ToolError};
use crate::git::index_entries::IndexEntries;
use crate::git::location::GitLocation;
use crate::git::temporary;
use crate::git_change::{GitChange, GitDirFile, IndexEntry, Move, RepositoryChange};
use crate::store::Hold;
use crate::sys::files;
use crate::workspace::{RelPath, View};

/// `is_rest_hidden` says that the workspace is a folder of its repository, and that the command saw
/// the index of [`super::index_of_workspace_alone`].
pub(crate) fn staged_change(
    baseline: &GitBaseline,
    written: &Written,
    masked: &MaskedFiles,
    is_rest_hidden: bool,
    view: &View,
    hold: &Hold,
    cancel: &Cancel,
) -> Result<GitChange> {
    let (context, mut change) = (GitContext::new(view, cancel), GitChange::default());
    let is_deleted = |one: &RepositoryBaseline| {
        one.own_paths().any(|own| written.removed.iter().any(|gone| own.starts_with(gone)))
    };
    for (folder, before) in &baseline.repositories {
        // What a deleted worktree shared is in the change of one that remains.
        let is_heir = |other: &RepositoryBaseline| {
            other.location.common_dir == before.location.common_dir && !is_deleted(other)
        };
        if is_deleted(before) && baseline.repositories.values().any(is_heir) {
            continue;
        }
        let staged = StagedRepository {
            context: &context,
            before,
            location: &before.location,
            written,
            masked,
            hold,
        };
        let visible = relative_name(&before.location.top, view.workspace.root());
        let visible =
            visible.filter(|_| is_rest_hidden && folder.is_empty()).map(|name| name + "/");
        let one = staged.change(visible.as_deref()).map_err(|error| ToolError {
            message: format!("{}: {}", label(folder), error.message),
            ..error
        })?;
        change.repositories.extend(one.map(|one| (folder.clone(), one)));
    }
    baseline.assign_shared(&mut change);
    Ok(change)
}

impl GitBaseline {
    /// Whether [`staged_change`] accounts for `path`, and for all that it holds.
    pub(crate) fn covers(&self, path: &Path) -> bool {
        self.repositories.values().any(|one| GitFile::at(&one.location, path).is_some())
    }

    /// Whether deleting `path` would delete a worktree's `.git` or its git directory.
    pub(crate) fn has_worktree_within(&self, path: &Path) -> bool {
        self.repositories
            .values()
            .flat_map(RepositoryBaseline::own_paths)
            .any(|own| own.starts_with(path))
    }
}

impl RepositoryBaseline {
    fn own_paths(&self) -> impl Iterator<Item = PathBuf> {
        [self.location.top.join(".git"), self.location.git_dir.clone()].into_iter()
    }
}

struct StagedRepository<'a> {
    context: &'a GitContext<'a>,
    before: &'a RepositoryBaseline,
    location: &'a GitLocation,
    written: &'a Written,
    masked: &'a MaskedFiles,
    hold: &'a Hold,
}

impl StagedRepository<'_> {
    fn change(&self, visible: Option<&str>) -> Result<Option<RepositoryChange>> {
        use GitFile::{Index, LfsObject, LooseObject, Other, Pack, RefStorage};
        let Self { context, location, written, masked, hold, .. } = *self;
        let touches = |kinds: &[GitFile]| kinds.iter().any(|kind| written.touches(location, *kind));
        if !touches(&[Index, LfsObject, LooseObject, Pack, Other, RefStorage]) {
            return Ok(None);
        }
        for (real, _) in written.files.iter().filter(|(_, new)| new.is_symlink()) {
            if let Some((_, name)) = GitFile::at(location, real)
                .filter(|(kind, name)| *kind != Other || name == "shallow")
            {
                return Err(unsound(Code::GitFailed.error(format!("{name} is a symbolic link."))));
            }
        }
        let scratch = ScratchGitDir::over(context, location, None)?;
        if let Some(shallow) = written.files.get(&location.common_dir.join("shallow")) {
            incoming::link(shallow, &scratch.path().join("shallow")).map_err(failed("read"))?;
        }
        let pack = incoming::verified_pack(context, location, written, masked, &scratch, hold)?;
        let index = if touches(&[Index]) {
            self.index_moves(&scratch, visible)?
        } else {
            IndexMoves::new()
        };
        masked.check_index(&location.top, &index)?;
        let before = self.before.state(hold)?.refs;
        let (after, reflog_message) = if touches(&[RefStorage]) {
            self.refs_after(&scratch, &before)?
        } else {
            (before.clone(), String::new())
        };
        let states = Move { before: &before, after: &after };
        let mut change = RepositoryChange {
            git_dir_files: self.git_dir_files()?,
            packs: pack.into_iter().collect(),
            lfs_objects: incoming::lfs_objects(context, location, written, masked, hold)?,
            reflog_message,
            ..compare::between(&states, index)
        };
        if !change.is_empty() {
            compare::describe(context, &scratch, &states, &mut change).map_err(unsound)?;
            self.check_targets(&scratch, &change, &before).map_err(unsound)?;
            change.packs.extend(objects::keep_needed(
                context,
                &scratch,
                &change.reversed(),
                &after,
                hold,
            )?);
        }
        let adds_objects = !change.packs.is_empty() || !change.lfs_objects.is_empty();
        let has_effect = !change.is_empty() || adds_objects || !change.git_dir_files.is_empty();
        Ok(Some(change).filter(|_| has_effect))
    }

    fn index_moves(&self, scratch: &ScratchGitDir, visible: Option<&str>) -> Result<IndexMoves> {
        let Self { context, location, written, hold, .. } = *self;
        for (_, name, new) in written.files_of(location, GitFile::SharedIndex) {
            incoming::link(new, &scratch.path().join(name)).map_err(failed("read"))?;
        }
        let after = match written.files_of(location, GitFile::Index).next() {
            Some((.., new)) => {
                IndexEntries::read(context, new, location.is_sha256, || Ok(scratch))
                    .map_err(unsound)?
                    .0
            }
            None => IndexEntries::default(),
        };
        let mut moves = self.before.entries(hold)?.moves_to(&after);
        let Some(visible) = visible else { return Ok(moves) };
        let unmarked = |entries: &[IndexEntry]| -> Vec<IndexEntry> {
            entries
                .iter()
                .map(|entry| IndexEntry { skip_worktree: false, ..entry.clone() })
                .collect()
        };
        for (path, entries) in
            moves.extract_if(.., |path, _| !path.0.starts_with(visible.as_bytes()))
        {
            if unmarked(&entries.before) != unmarked(&entries.after) {
                return Err(Code::GitFailed.error(format!(
                    "git changed {path}, which is outside the workspace and hidden in the sandbox. \
                     Run this command with `sandboxed: false`."
                )));
            }
        }
        Ok(moves)
    }

    /// The refs as the command left them, and the last message that it logged.
    fn refs_after(&self, scratch: &ScratchGitDir, before: &RefState) -> Result<(RefState, String)> {
        let Self { context, location, .. } = *self;
        let copy = context.reserve("refs")?;
        let git_dir = self.merge_ref_storage(copy.path(), scratch).map_err(failed("read"))?;
        let git = context.program()?.isolated_git(&git_dir, &location.top);
        let git = git.env("GIT_OBJECT_DIRECTORY", scratch.path().join("objects"));
        let mut after = RefState::read(&git, context.cancel).map_err(unsound)?;

        // The copy also has what others have done since the command began, which is not its doing.
        let now = RefState::read(&context.real_git(location)?, context.cancel)?;
        for name in compare::moves(&before.refs, &now.refs).into_keys() {
            if after.refs.get(&name) == now.refs.get(&name) {
                after.refs.remove(&name);
                after.refs.extend(before.refs.get(&name).map(|old| (name, old.clone())));
            }
        }
        if after.stash == now.stash {
            after.stash.clone_from(&before.stash);
        }
        if after.head == now.head {
            after.head.clone_from(&before.head);
        }
        let moved = compare::moves(&before.refs, &after.refs)
            .into_keys()
            .find(|name| name.starts_with("refs/"));
        let logged =
            after.head.branch.clone().filter(|name| before.refs.get(name) != after.refs.get(name));
        let mut message = String::new();
        if let Some(name) = logged.or(moved) {
            let newest = state::reflog(&git, &name, Some(1), context.cancel).unwrap_or_default();
            message.extend(newest.iter().map(|entry| format!("{:.500}", entry.message)));
        }
        Ok((after, message))
    }

    /// Lays the ref files that were written over a copy of the real ones, and gives the worktree's
    /// git directory in that copy.
    fn merge_ref_storage(&self, copy: &Path, scratch: &ScratchGitDir) -> io::Result<PathBuf> {
        let Self { location, written, .. } = *self;
        let GitLocation { git_dir, common_dir, .. } = location;
        let in_copy =
            |real: &Path| copy.join(real.strip_prefix(common_dir).unwrap_or(Path::new("")));
        let mut real_files = Vec::new();
        let own = ROOT_REFS
            .into_iter()
            .chain(["HEAD", "refs", "reftable"])
            .map(|name| git_dir.join(name));
        let shared = ["HEAD", "refs", "reftable", "packed-refs", "logs/refs/stash"]
            .map(|name| common_dir.join(name));
        for path in own.chain(shared).collect::<std::collections::BTreeSet<_>>() {
            add_files_beneath(path, &mut real_files);
        }
        let removed: Vec<&Path> = written.removed_of(location, GitFile::RefStorage).collect();
        real_files.retain(|real| !removed.iter().any(|gone| real.starts_with(gone)));
        for real in real_files.iter().filter(|real| !written.files.contains_key(*real)) {
            files::create_private_dir(in_copy(real).parent().unwrap_or(copy))?;
            temporary::copy(real, &in_copy(real), None)?;
        }
        for (real, name, new) in written.files_of(location, GitFile::RefStorage) {
            let names_a_path = || {
                git_dir_files::read(new).map(|list| list.is_some_and(|l| l.bytes.0.contains(&b'/')))
            };
            if name == "reftable/tables.list" && names_a_path()? {
                return Err(io::ErrorKind::InvalidData.into());
            }
            incoming::link(new, &in_copy(real))?;
        }
        files::create_private_dir(&copy.join("refs"))?;
        let mut config = fs::read_to_string(scratch.path().join("config"))?;
        if common_dir.join("reftable").is_dir() {
            config += "[extensions]\nrefStorage = reftable\n";
        }
        fs::write(copy.join("config"), config)?;
        temporary::copy(&scratch.path().join("shallow"), &copy.join("shallow"), None)?;
        if git_dir != common_dir {
            fs::write(in_copy(git_dir).join("commondir"), copy.as_os_str().as_encoded_bytes())?;
        }
        Ok(in_copy(git_dir))
    }

    fn git_dir_files(&self) -> Result<BTreeMap<String, Move<Option<GitDirFile>>>> {
        let Self { location, written, hold, .. } = *self;
        let mut paths = Vec::new();
        for removed in written.removed_of(location, GitFile::Other) {
            add_files_beneath(removed.to_owned(), &mut paths);
        }
        paths.extend(written.files_of(location, GitFile::Other).map(|(real, ..)| real.to_owned()));
        let at_start = self.before.state(hold)?.git_dir_files;
        let mut moves = BTreeMap::new();
        for real in paths {
            let name = relative_name(&location.common_dir, &real).unwrap_or_default();
            let unreadable = |error| ToolError::io(format_args!("Cannot take {name}"), &error);
            let before = match at_start.get(&name) {
                Some(file) => Some(file.clone()),
                None => git_dir_files::read(&real).map_err(unreadable)?,
            };
            let after = written.files.get(&real).map(|new| git_dir_files::read(new)).transpose();
            let file = Move { before, after: after.map_err(unreadable)?.flatten() };
            if file.is_change() {
                moves.insert(name, file);
            }
        }
        Ok(moves)
    }

    /// Checks that `HEAD`, the refs and the index come to name what git expects of them.
    fn check_targets(
        &self,
        scratch: &ScratchGitDir,
        change: &RepositoryChange,
        before: &RefState,
    ) -> Result<()> {
        let refuse = |what: String| Err(Code::GitFailed.error(what));
        let head = change.head.as_ref().map(|head| &head.after);
        if let Some(name) =
            head.and_then(|head| head.branch.as_ref()).filter(|n| !n.starts_with("refs/heads/"))
        {
            return refuse(format!("HEAD names {name}, which is not a branch."));
        }
        if let Some(name) =
            change.refs.keys().find(|name| name.contains(char::REPLACEMENT_CHARACTER))
        {
            return refuse(format!("The name {name} is not UTF-8."));
        }
        let mut expected: Vec<(&str, &str)> = Vec::new();
        let branches = change.refs.iter().filter(|(name, _)| name.starts_with("refs/heads/"));
        let commits =
            branches.map(|(_, value)| &value.after).chain(head.map(|head| &head.commit)).flatten();
        expected
            .extend(commits.filter(|id| state::is_object_id(id)).map(|id| (id.as_str(), "commit")));
        for path in &change.staged.after {
            let entries = &change.index[path].after;
            let is_plain = |step: &[u8]| {
                RelPath::parse(&String::from_utf8_lossy(step)).is_ok_and(|p| !p.is_root())
            };
            if !entries.is_empty() && !path.0.split(|&byte| byte == b'/').all(is_plain) {
                return refuse(format!("The index names {path}, which git must not write."));
            }
            expected.extend(
                entries.iter().filter(|e| !e.is_gitlink()).map(|e| (e.id.as_str(), "blob")),
            );
        }
        let ids: Vec<&str> = expected.iter().map(|(id, _)| *id).collect();
        for ((id, kind), found) in expected.iter().zip(objects::types(self.context, scratch, &ids)?)
        {
            if found != *kind {
                return refuse(format!("{id} should be a {kind}, and is {found}."));
            }
        }
        objects::check_needed(self.context, scratch, change, before)
    }
}
