//! Setting aside what a sandboxed command had no right to make. It is renamed where it lies, which
//! takes one step whatever it holds, and under its new name no program acts on it.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::node::RawPath;
use super::{Change, ChangeOrigin};

/// In bytes, on the usual file systems.
const LONGEST_NAME: usize = 255;

/// A rename within one folder. Unlike an entry, it may name a `.git`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Rename {
    pub from: RawPath,
    pub to: RawPath,
}

impl Rename {
    pub(super) fn heading(&self) -> String {
        format!("move {} -> {}", self.from, self.to)
    }

    pub(crate) fn reversed(&self) -> Self {
        Self { from: self.to.clone(), to: self.from.clone() }
    }
}

impl Change {
    /// `paths` are relative to the workspace.
    pub(crate) fn set_aside(paths: &[PathBuf], execution_id: &str) -> Self {
        let suffix = format!(".set-aside-{:.8}", uuid::Uuid::new_v4().simple().to_string());
        // What a folder holds goes first, while its path is still good.
        let mut paths: Vec<&Path> = paths.iter().map(PathBuf::as_path).collect();
        paths.sort_unstable_by(|a, b| b.cmp(a));
        let renames = paths.into_iter().map(|path| {
            let mut name = path.file_name().unwrap_or_default().to_owned();
            if name.len() + suffix.len() > LONGEST_NAME {
                let text = name.to_string_lossy();
                // Two long names may begin alike.
                let unique = format!("-{:.8}", uuid::Uuid::new_v4().simple().to_string());
                let kept = text.floor_char_boundary(LONGEST_NAME - suffix.len() - unique.len());
                name = format!("{}{unique}", &text[..kept]).into();
            }
            name.push(&suffix);
            let to = path.with_file_name(name).into_os_string();
            Rename { from: path.as_os_str().to_owned().into(), to: to.into() }
        });
        let origin = ChangeOrigin::SetAside { execution_id: execution_id.to_owned() };
        Self::of_renames(origin, renames.collect())
    }
}
