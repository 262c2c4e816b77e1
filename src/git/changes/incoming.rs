//! Verifies the objects that a staged command wrote, and makes one pack of them.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use super::context::{GitContext, failed, lines};
use super::masked::MaskedFiles;
use super::objects;
use super::scratch::ScratchGitDir;
use super::written::{GitFile, Written};
use crate::base::{Code, Digest, Result, ToolError};
use crate::git::blobs::read_blobs;
use crate::git::location::GitLocation;
use crate::store::Hold;
use crate::sys::files;

/// Stores the new objects as a pack, and lets `scratch` read them. Each must have the name that its
/// content gives it, pass `git fsck --strict`, and refer only to objects that exist.
pub(super) fn verified_pack(
    context: &GitContext,
    location: &GitLocation,
    written: &Written,
    masked: &MaskedFiles,
    scratch: &ScratchGitDir,
    hold: &Hold,
) -> Result<Option<(Digest, u64)>> {
    let loose: Vec<_> = written.files_of(location, GitFile::LooseObject).collect();
    // git touches a pack that has an object which it was about to write, and the overlay copies it.
    let packs: Vec<_> =
        written.files_of(location, GitFile::Pack).filter(|(real, ..)| !real.exists()).collect();
    if loose.is_empty() && packs.is_empty() {
        return Ok(None);
    }
    let quarantine = ScratchGitDir::new(context, location.is_sha256, &[])?;
    for (_, name, new) in loose.iter().chain(&packs) {
        link(new, &quarantine.path().join(name)).map_err(failed("read"))?;
    }
    let mut ids: Vec<String> =
        loose.iter().map(|(_, name, _)| name["objects/".len()..].replace('/', "")).collect();
    if !packs.is_empty() {
        for (_, name, _) in &packs {
            quarantine.git(["index-pack", name]).text(context.cancel).map_err(unsound)?;
        }
        let list =
            quarantine.git(["cat-file", "--batch-all-objects", "--batch-check=%(objectname)"]);
        let listed = list.text(context.cancel).map_err(unsound)?;
        let listed: Vec<&str> = listed.lines().collect();
        let kinds = objects::types(context, scratch, &listed)?;
        ids.extend(
            listed
                .iter()
                .zip(kinds)
                .filter(|(_, kind)| kind == "missing")
                .map(|(id, _)| id.to_string()),
        );
    }
    if ids.is_empty() {
        return Ok(None);
    }
    let pack = quarantine.git(["pack-objects", "-q", "--no-reuse-delta", "new"]).input(lines(&ids));
    let name = format!("new-{}", pack.text(context.cancel).map_err(unsound)?.trim());
    let made = |extension: &str| quarantine.path().join(format!("{name}.{extension}"));

    // The pack's index has the names that were claimed. Verifying works them out again.
    let checks = if scratch.is_partial_clone { "--fsck-objects" } else { "--strict" };
    scratch
        .git(["index-pack", "--verify", checks])
        .arg(made("pack"))
        .text(context.cancel)
        .map_err(unsound)?;
    let content = hold.add(File::open(made("pack")).map_err(failed("read"))?, context.cancel)?;
    for extension in ["pack", "idx"] {
        let to = scratch.path().join(format!("objects/pack/pack-new.{extension}"));
        fs::rename(made(extension), to).map_err(failed("write"))?;
    }
    if !masked.stand_ins.is_empty() {
        read_blobs(scratch.git([]), &ids, context.cancel, |_, blob| masked.check_content(blob))?;
    }
    Ok(Some((content.digest(), content.size())))
}

/// Stores the new objects of Git LFS, each of which is named by its SHA-256.
pub(super) fn lfs_objects(
    context: &GitContext,
    location: &GitLocation,
    written: &Written,
    masked: &MaskedFiles,
    hold: &Hold,
) -> Result<Vec<(Digest, u64)>> {
    let mut stored = Vec::new();
    for (_, name, new) in
        written.files_of(location, GitFile::LfsObject).filter(|(real, ..)| !real.exists())
    {
        let file = File::open(new).map_err(failed("read"))?;
        let content = hold.add(file, context.cancel)?;
        if !name.ends_with(&format!("/{}", content.digest())) {
            return Err(unsound(
                Code::GitFailed.error(format!("{name} is not named by its hash.")),
            ));
        }
        if !masked.stand_ins.is_empty() {
            masked.check_content(content.open()?)?;
        }
        stored.push((content.digest(), content.size()));
    }
    Ok(stored)
}

/// Both are in the state root, so nothing need be copied, however large it claims to be.
pub(super) fn link(from: &Path, to: &Path) -> io::Result<()> {
    files::create_private_dir(to.parent().unwrap_or(to))?;
    let _ = fs::remove_file(to);
    fs::hard_link(from, to)
}

pub(super) fn unsound(error: ToolError) -> ToolError {
    if error.code != Code::GitFailed {
        return error;
    }
    Code::GitFailed.error(format!(
        "What the command wrote under .git would damage the repository. {}",
        error.message
    ))
}
