//! Opens a path for reading, following the links that stay inside the workspace.
//!
//! Links are resolved by name first and the result is opened through no link at all, so what the
//! guards saw is what opens, even if a directory is swapped for a link in between.

use std::fs::File;
use std::io;
use std::path::Component;

use super::lookalike;
use super::names::split_last;
use super::path::{PathError, RelPath};
use super::view::View;
use crate::base::{Code, Result, ToolError};
use crate::sys::tree::{self, Kind, Status};

/// As many as Linux follows.
const MAX_LINKS: usize = 40;

/// Where a path leads once its links are followed.
pub(super) struct Located {
    pub path: RelPath,
    pub status: Status,
}

impl View {
    /// Opens the regular file that `path` leads to, unless it is secret by either name.
    pub(super) fn open(&self, path: &RelPath) -> Result<(File, Located)> {
        self.refuse_secret(path, path)?;
        let target = self.locate(path)?;
        self.refuse_secret(path, &target.path)?;
        // Opening a device can be an act in itself, so the kind is checked before as well as after.
        require_file(path, target.status.kind)?;
        let failed = |error| ToolError::io(format_args!("Cannot read {path}"), &error);
        let file = tree::open_file(self.workspace.dir(), target.path.as_bytes()).map_err(failed)?;
        let status = tree::status_of(&file).map_err(failed)?;
        require_file(path, status.kind)?;
        Ok((file, Located { status, ..target }))
    }

    /// The directory that `given` leads to.
    pub(super) fn locate_directory(&self, given: &RelPath) -> Result<RelPath> {
        let Located { path, status } = self.locate(given)?;
        if status.kind == Kind::Directory {
            Ok(path)
        } else {
            Err(Code::NotADirectory.error(format!("{given} is not a directory.")))
        }
    }

    /// Follows every link in `given`. Each step stays inside the workspace and out of `.git`.
    pub(super) fn locate(&self, given: &RelPath) -> Result<Located> {
        self.follow(given.clone(), given, &mut 0)
    }

    /// `links` counts those followed so far on the way to `given`.
    fn follow(&self, path: RelPath, given: &RelPath, links: &mut usize) -> Result<Located> {
        let dir = self.workspace.dir();
        let failed = |error| ToolError::io(format_args!("Cannot read {given}"), &error);
        let status = |start: &str| match tree::status_at(dir, start.as_bytes()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                Err(self.not_found(given, start))
            }
            status => status.map_err(failed),
        };
        let text = path.as_str();
        let mut folders = text.match_indices('/').map(|(at, _)| at);
        let (link, rest) = loop {
            let (start, rest) = text.split_at(folders.next().unwrap_or(text.len()));
            match status(start)? {
                Status { kind: Kind::Symlink, .. } => break (start, rest),
                status if rest.is_empty() => return Ok(Located { path, status }),
                _ => {}
            }
        };
        *links += 1;
        if *links > MAX_LINKS {
            return Err(Code::SymbolicLink
                .error(format!("{given} leads through a loop of symbolic links.")));
        }
        let root = self.workspace.root();
        let place = |whole: &str| self.workspace.place(whole).map_err(|why| bad_link(link, why));
        let mut whole = root.join(split_last(link).0);
        for part in dir.read_link_contents(link).map_err(failed)?.components() {
            // In a link's target, `..` leaves the folder that the way so far really leads to.
            if part == Component::ParentDir {
                if let Ok(so_far) = self.workspace.place(&whole.to_string_lossy()) {
                    whole = root.join(self.follow(so_far, given, links)?.path.as_path());
                }
                whole.pop();
            } else {
                whole.push(part);
            }
        }
        self.follow(place(&format!("{}{rest}", whole.display()))?, given, links)
    }

    fn refuse_secret(&self, given: &RelPath, target: &RelPath) -> Result<()> {
        if self.guards.is_secret(target.as_str()) {
            Err(secret(given, target.as_str()))
        } else {
            Ok(())
        }
    }

    /// `missing` is the first part of the way to `given` that does not exist.
    fn not_found(&self, given: &RelPath, missing: &str) -> ToolError {
        let (folder, name) = split_last(missing);
        let dir = tree::open_directory(self.workspace.dir(), folder.as_bytes());
        let near = dir.ok().and_then(|dir| lookalike::in_any_case(&dir, name));
        let cause = if missing == given.as_str() {
            format!("{given} does not exist.")
        } else {
            format!("{given} cannot be reached, because {missing} does not exist.")
        };
        Code::NotFound.error(match near {
            Some(near) => format!(
                "{cause} There is `{}{near}`, whose name is spelt \"{}\".",
                &missing[..missing.len() - name.len()],
                crate::base::escape::ascii(&near)
            ),
            None => format!("{cause} Look for it with a listing or a search."),
        })
    }
}

/// The refusal to read `given`, which is the secret file `target` or a link to it.
pub(super) fn secret(given: &RelPath, target: &str) -> ToolError {
    let what =
        if given.as_str() == target { "is".to_owned() } else { format!("is a link to {target},") };
    Code::SecretFile.error(format!(
        "{given} {what} a secret file, so its contents are withheld. If it holds no secret, the \
         person can list it under filesystem.secrets.except."
    ))
}

fn bad_link(link: &str, why: PathError) -> ToolError {
    match why {
        PathError::Outside => Code::OutsideWorkspace.error(format!(
            "{link} is a symbolic link that leads outside the workspace, so it is not followed."
        )),
        why => {
            let ToolError { code, message } = why.into();
            code.error(format!("{link} is a symbolic link that is not followed. {message}"))
        }
    }
}

fn require_file(path: &RelPath, kind: Kind) -> Result<()> {
    match kind {
        Kind::File => Ok(()),
        Kind::Directory => {
            Err(Code::NotAFile.error(format!("{path} is a directory. List it instead.")))
        }
        Kind::Symlink | Kind::Other => Err(Code::NotAFile
            .error(format!("{path} is a pipe, socket or device. Only regular files can be read."))),
    }
}
