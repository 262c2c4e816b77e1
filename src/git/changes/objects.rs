//! Keeps the objects that a change needs in the content store, where `git gc` cannot remove them,
//! and puts them back.

use std::fs;
use std::io::{self, Read};
use std::path::Path;

use super::compare::{new_tips, range};
use super::context::{GitContext, failed, lines};
use super::scratch::ScratchGitDir;
use super::state::{RefState, is_object_id};
use crate::base::limits::MIB;
use crate::base::{Code, Digest, Result, new_id};
use crate::git::location::GitLocation;
use crate::git::process::{GitProcess, read_failed};
use crate::git_change::{RepositoryChange, is_incidental};
use crate::store::{Content, Hold, Store};
use crate::sys::flush::{flush, flush_folder_at};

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

/// Starts to print a pack of every object that the `after` side needs and the refs of `before` do
/// not reach, unless there can be none. Reading it fails if one is missing.
fn pack_needed<'a>(
    context: &GitContext<'a>,
    scratch: &ScratchGitDir,
    change: &RepositoryChange,
    before: &RefState,
) -> Result<Option<GitProcess<'a>>> {
    let mut wanted = wanted(change);
    wanted.retain(|id| before.tips().all(|known| known != *id));
    if wanted.is_empty() {
        return Ok(None);
    }
    let missing =
        if scratch.is_partial_clone { "--missing=allow-promisor" } else { "--missing=error" };
    // Unlike `rev-list`, with `--sparse` it reads only the trees that differ.
    let pack = scratch.git(["pack-objects", "-q", "--stdout", "--revs", "--sparse", missing]);
    pack.input(range(&wanted, before.tips())).start(context.cancel).map(Some)
}

/// Fails if an object that the `after` side needs is missing.
pub(super) fn check_needed(
    context: &GitContext,
    scratch: &ScratchGitDir,
    change: &RepositoryChange,
    before: &RefState,
) -> Result<()> {
    let Some(mut pack) = pack_needed(context, scratch, change, before)? else { return Ok(()) };
    io::copy(&mut pack, &mut io::sink()).map(drop).map_err(read_failed)
}

/// Stores what [`pack_needed`] prints, if that is anything.
pub(super) fn keep_needed(
    context: &GitContext,
    scratch: &ScratchGitDir,
    change: &RepositoryChange,
    before: &RefState,
    hold: &Hold,
) -> Result<Option<(Digest, u64)>> {
    let Some(mut pack) = pack_needed(context, scratch, change, before)? else { return Ok(None) };
    let mut header = [0; 12];
    pack.read_exact(&mut header).map_err(read_failed)?;
    if object_count(&header) == Some(0) {
        return Ok(None);
    }
    let content = hold.add(header.chain(pack), context.cancel)?;
    Ok(Some((content.digest(), content.size())))
}

fn object_count(pack: &[u8]) -> Option<u32> {
    Some(u32::from_be_bytes(*pack.get(8..)?.first_chunk()?))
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
        if object_count(&bytes).is_some_and(|count| count < UNPACK_OBJECTS) {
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
    flush_folder_at(&folder).map_err(failed("write"))
}

fn write_out(content: &Content, path: &Path) -> Result<()> {
    let mut file = fs::File::create_new(path).map_err(failed("write"))?;
    let copied = io::copy(&mut content.open()?, &mut file).and_then(|_| flush(&file));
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
