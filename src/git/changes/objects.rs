//! Keeps the objects that a change needs in the content store, where `git gc` cannot remove them,
//! and puts them back.

use std::fs;
use std::io;
use std::path::Path;

use super::compare::{new_tips, range};
use super::context::{GitContext, failed, lines};
use super::scratch::ScratchGitDir;
use super::state::{RefState, is_object_id};
use crate::base::limits::MIB;
use crate::base::{Code, Digest, Result, new_id};
use crate::git::location::GitLocation;
use crate::git_change::{RepositoryChange, is_incidental};
use crate::store::{Content, Hold, Store};
use crate::sys::replace;

/// Below these, as in git's own fetch, objects are stored singly rather than as one more pack.
const UNPACK_OBJECTS: u32 = 100;
const UNPACK_BYTES: u64 = 8 * MIB as u64;

/// The objects that the `after` side of a change points to, but for those in its `HEAD`.
pub(super) fn wanted(change: &RepositoryChange) -> Vec<&str> {
    let mut wanted = new_tips(change);
    let markers =
        change.refs.iter().filter(|(name, _)| !name.starts_with("refs/") && !is_incidental(name));
    wanted.extend(
        markers.filter_map(|(_, value)| value.after.as_deref()).filter(|id| is_object_id(id)),
    );
    if let Some(stash) = &change.stash {
        let added = stash.after.iter().filter(|entry| !stash.before.contains(entry));
        wanted.extend(added.map(|entry| entry.id.as_str()));
    }
    let staged = change.staged.after.iter().filter_map(|path| change.index.get(path));
    let entries = staged.flat_map(|entries| &entries.after).filter(|entry| !entry.is_gitlink());
    wanted.extend(entries.map(|entry| entry.id.as_str()));
    wanted
}

/// Every object that the `after` side needs and the refs of `before` do not reach. It fails if
/// one is missing.
pub(super) fn needed(
    context: &GitContext,
    scratch: &ScratchGitDir,
    change: &RepositoryChange,
    before: &RefState,
) -> Result<String> {
    let mut wanted = wanted(change);
    wanted.retain(|id| before.tips().all(|known| known != *id));
    if wanted.is_empty() {
        return Ok(String::new());
    }
    let missing =
        if scratch.is_partial_clone { "--missing=allow-promisor" } else { "--missing=error" };
    let list = scratch.git(["rev-list", "--objects", "--no-object-names", missing, "--stdin"]);
    list.input(range(&wanted, before.tips())).text(context.cancel)
}

/// Stores a pack of what [`needed`] lists, if that is anything.
pub(super) fn keep_needed(
    context: &GitContext,
    scratch: &ScratchGitDir,
    change: &RepositoryChange,
    before: &RefState,
    hold: &Hold,
) -> Result<Option<(Digest, u64)>> {
    let ids = needed(context, scratch, change, before)?;
    if ids.is_empty() {
        return Ok(None);
    }
    let pack = scratch.git(["pack-objects", "-q", "--stdout"]).input(ids).start(context.cancel)?;
    let content = hold.add(pack, context.cancel)?;
    Ok(Some((content.digest(), content.size())))
}

/// Adds a change's objects to the repository. None that is there is replaced.
pub(super) fn add_to_repository(
    context: &GitContext,
    location: &GitLocation,
    change: &RepositoryChange,
) -> Result<()> {
    if change.packs.is_empty() && change.lfs_objects.is_empty() {
        return Ok(());
    }
    let hold = Store::new(context.view.workspace.state()).hold()?;
    let claim = |&(digest, size): &(Digest, u64)| {
        let lost =
            || Code::StateDamaged.error("The git objects of this change are no longer kept.");
        hold.claim(digest, size)?.ok_or_else(lost)
    };
    for pack in &change.packs {
        add_pack(context, location, &claim(pack)?)?;
    }
    for object in &change.lfs_objects {
        let (content, name) = (claim(object)?, object.0.to_string());
        let folder = location.common_dir.join("lfs/objects").join(&name[..2]).join(&name[2..4]);
        if !folder.join(&name).exists() {
            let temporary = folder.join(new_id("tmp"));
            fs::create_dir_all(&folder).map_err(failed("write"))?;
            write_out(&content, &temporary)?;
            fs::rename(temporary, folder.join(name)).map_err(failed("write"))?;
        }
    }
    Ok(())
}

fn add_pack(context: &GitContext, location: &GitLocation, pack: &Content) -> Result<()> {
    let git = context.real_git(location)?;
    if pack.size() <= UNPACK_BYTES {
        let bytes = pack.read()?;
        if bytes.get(8..12).is_some_and(|count| count < &UNPACK_OBJECTS.to_be_bytes()[..]) {
            return git.args(["unpack-objects", "-q"]).input(bytes).text(context.cancel).map(drop);
        }
    }
    // git removes files with such a name if they are left behind.
    let folder = location.common_dir.join("objects/pack");
    let temporary = folder.join(new_id("tmp_pack"));
    fs::create_dir_all(&folder).map_err(failed("write"))?;
    write_out(pack, &temporary.with_extension("pack"))?;
    let index = git.args(["index-pack", "--no-rev-index"]).arg(temporary.with_extension("pack"));
    let name = format!("pack-{}", index.text(context.cancel)?.trim());
    // A pack counts once its index is there.
    for extension in ["pack", "idx"] {
        let (from, to) =
            (temporary.with_extension(extension), folder.join(&name).with_extension(extension));
        if to.exists() { fs::remove_file(from) } else { fs::rename(from, to) }
            .map_err(failed("write"))?;
    }
    replace::sync_folder_at(&folder).map_err(failed("write"))
}

fn write_out(content: &Content, path: &Path) -> Result<()> {
    let mut file = fs::File::create_new(path).map_err(failed("write"))?;
    let copied = io::copy(&mut content.open()?, &mut file).and_then(|_| replace::flush(&file));
    copied.inspect_err(|_| drop(fs::remove_file(path))).map_err(failed("write"))
}

/// The type of each of `ids`, or `missing`.
pub(super) fn types(
    context: &GitContext,
    scratch: &ScratchGitDir,
    ids: &[&str],
) -> Result<Vec<String>> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    let lookup = scratch.git(["cat-file", "--batch-check=%(objecttype)"]).input(lines(ids));
    let last_word = |line: &str| line.rsplit(' ').next().unwrap_or_default().to_owned();
    Ok(lookup.text(context.cancel)?.lines().map(last_word).collect())
}
