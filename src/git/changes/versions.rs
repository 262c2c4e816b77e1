//! Compares, in git's terms, two versions of a git directory that are given as files.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use super::context::{GitContext, failed};
use super::difference::REMOTE_REFS;
use super::scratch::ScratchGitDir;
use super::state::RefState;
use super::written::GitFile;
use crate::base::{Cancel, Result};
use crate::change::{GitDirVersions, Node};
use crate::git::index_entries::IndexEntries;
use crate::git::location::GitLocation;
use crate::git_change::{ByteString, GitDirFile, GitDirFileKind, Head, Move, is_incidental};
use crate::sys::files;
use crate::workspace::View;

/// A [`crate::change::FindGitDifference`]. Objects, reflogs and caches make no difference.
pub(crate) fn find_difference(versions: &GitDirVersions, view: &View) -> Result<Option<String>> {
    let cancel = Cancel::default();
    let context = GitContext::new(view, &cancel);
    let GitDirVersions { back, own_prefix, .. } = *versions;
    let (now, now_entries) = read(&context, versions, versions.now)?;
    let (left, left_entries) = read(&context, versions, versions.left)?;

    let names = now.refs.keys().chain(left.refs.keys()).chain(back.refs.keys());
    let is_remote = |name: &str| REMOTE_REFS.iter().any(|prefix| name.starts_with(prefix));
    for name in names.filter(|name| !is_incidental(name) && !is_remote(name)) {
        let value = |state: &RefState| state.refs.get(name).cloned();
        if !leads(&value(&now), back.refs.get(name), &value(&left)) {
            return Ok(Some(name.clone()));
        }
    }
    // A branch's commit has been compared with the refs.
    let place = |head: &Head| head.branch.clone().or(head.commit.clone());
    let switch = back
        .head
        .as_ref()
        .map(|head| Move { before: place(&head.before), after: place(&head.after) });
    if !leads(&place(&now.head), switch.as_ref(), &place(&left.head)) {
        return Ok(Some("HEAD".into()));
    }
    if !leads(&now.stash, back.stash.as_ref(), &left.stash) {
        return Ok(Some("the stash".into()));
    }
    for path in now_entries.moves_to(&left_entries).keys().chain(back.index.keys()) {
        if !leads(&now_entries.at(&path.0), back.index.get(path), &left_entries.at(&path.0)) {
            return Ok(Some(format!("the index entry of {path}")));
        }
    }
    let moved = back.git_dir_files.keys().filter_map(|name| name.strip_prefix(own_prefix));
    let names = versions.now.keys().chain(versions.left.keys()).map(String::as_str).chain(moved);
    for name in names.collect::<BTreeSet<_>>() {
        let is_compared = matches!(kind_of(name), None | Some(GitFile::Other));
        // A lock says that git is at work there.
        let is_lock = name.ends_with(".lock");
        let is_left_by_a_crash = name.contains(".toolhub");
        if !(is_compared || is_lock) || is_incidental(name) || is_left_by_a_crash {
            continue;
        }
        let [now, left] = [versions.now, versions.left]
            .map(|files| files.get(name).filter(|node| !node.is_absent() && !node.is_folder()));
        let step = back.git_dir_files.get(&format!("{own_prefix}{name}"));
        if (step.is_some() || now != left) && !leads(&as_file(now)?, step, &as_file(left)?) {
            return Ok(Some(name.to_owned()));
        }
    }
    Ok(None)
}

/// Whether `now` comes to `wanted`, by `step` if there is one.
fn leads<T: PartialEq>(now: &T, step: Option<&Move<T>>, wanted: &T) -> bool {
    match step {
        Some(Move { before, after }) => after == wanted && (now == before || now == after),
        None => now == wanted,
    }
}

fn kind_of(name: &str) -> Option<GitFile> {
    let folder = Path::new(".git");
    let (git_dir, common_dir) = (folder.into(), folder.into());
    let location =
        GitLocation { top: "".into(), git_dir, common_dir, is_sha256: false, head: None };
    GitFile::at(&location, &folder.join(name)).map(|(kind, _)| kind)
}

fn as_file(node: Option<&Node>) -> Result<Option<GitDirFile>> {
    let (bytes, kind) = match node {
        Some(Node::File(content, access)) if access.is_executable() => {
            (content.read()?.into_owned(), GitDirFileKind::Executable)
        }
        Some(Node::File(content, _)) => (content.read()?.into_owned(), GitDirFileKind::File),
        Some(Node::Link(target)) => {
            (target.as_os_str().as_encoded_bytes().to_vec(), GitDirFileKind::Link)
        }
        _ => return Ok(None),
    };
    Ok(Some(GitDirFile { bytes: ByteString(bytes), kind }))
}

/// Has git read a copy of the refs and the index among `files`. The copy has none of their
/// configuration, and only the objects that the workspace lacks.
fn read(
    context: &GitContext,
    versions: &GitDirVersions,
    files: &BTreeMap<String, Node>,
) -> Result<(RefState, IndexEntries)> {
    let real = context.view.workspace.root().join(versions.common_dir);
    let config = match files.get("config").and_then(Node::content) {
        Some(content) => content.read()?.into_owned(),
        None => fs::read(real.join("config")).unwrap_or_default(),
    };
    let is_sha256 = String::from_utf8_lossy(&config).contains("objectformat = sha256");
    let copy = ScratchGitDir::new(context, is_sha256, &[real.join("objects")])?;
    for (name, node) in files {
        let is_needed = match kind_of(name) {
            Some(GitFile::RefStorage | GitFile::Index | GitFile::SharedIndex) => true,
            Some(GitFile::Other) => false,
            _ => name.starts_with("objects/") && !real.join(name).exists(),
        };
        if let Some(content) = node.content().filter(|_| is_needed) {
            let path = copy.path().join(name);
            files::create_private_dir(path.parent().unwrap_or(&path)).map_err(failed("copy"))?;
            let mut file = fs::File::create(path).map_err(failed("copy"))?;
            let copied = content.copy_to(&mut file, failed("copy"));
            // An object that was not kept matters only if git misses it.
            copied
                .or_else(|error| if name.starts_with("objects/") { Ok(()) } else { Err(error) })?;
        }
    }
    if copy.path().join("reftable").is_dir() {
        let config = fs::read_to_string(copy.path().join("config")).map_err(failed("read"))?;
        copy.write("config", config + "[extensions]\nrefStorage = reftable\n")?;
    }
    let refs = RefState::read(&copy.git([]), context.cancel)?;
    let index = copy.path().join("index");
    Ok((refs, IndexEntries::read(context, &index, is_sha256, || Ok(&copy))?.0))
}
