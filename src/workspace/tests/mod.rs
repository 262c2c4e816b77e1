//! The caches, the index and the notifications may only skip work.

mod freshness;
mod index;
mod patterns;
mod snapshots;
mod watching;

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::page::Window;
use super::search::indexing;
use super::{RelPath, Search, SearchOutput, View, Workspace};
use crate::base::Cancel;
use crate::sys::tree::{FileStamp, StampCheck};

const WINDOW: Window = Window { skip: 0, most: 1000, bytes: 40_000 };

/// A workspace, with room beside it for its state root and for files outside.
fn scratch() -> (tempfile::TempDir, PathBuf) {
    let outer = tempfile::tempdir().unwrap();
    let root = outer.path().canonicalize().unwrap().join("ws");
    fs::create_dir(&root).unwrap();
    (outer, root)
}

/// A newly started server, which indexes only when told to.
fn git(root: &Path, args: &str) {
    let mut git = std::process::Command::new("git");
    git.env("GIT_CONFIG_GLOBAL", "/dev/null").current_dir(root).args(args.split(' '));
    assert!(git.output().unwrap().status.success(), "git {args}");
}

fn open(root: &Path) -> View {
    let mut workspace = Workspace::for_test(root);
    (workspace.worth_indexing, workspace.quiet) = (u64::MAX, Duration::ZERO);
    View::new(Arc::new(workspace), Arc::default())
}

fn query(pattern: &str, include_ignored: bool) -> Search {
    Search {
        secrets: Default::default(),
        pattern: pattern.into(),
        literal: false,
        ignore_case: false,
        path: RelPath::root(),
        glob: None,
        context: 0,
        output: SearchOutput::Lines,
        include_ignored,
        encoding: None,
        window: WINDOW,
    }
}

fn matches(view: &View, pattern: &str) -> String {
    view.search(&query(pattern, false), &Cancel::default()).unwrap().page.kept.concat()
}

/// Waits until what has been written so far is old enough to be trusted, and indexes it.
fn build_index(view: &View) {
    let latest = FileStamp::of(&tempfile::tempfile().unwrap().metadata().unwrap());
    while StampCheck::begin().trusted(latest).is_none() {
        std::thread::sleep(Duration::from_millis(2));
    }
    indexing::build(view, 0).unwrap();
}

fn overwrite_keeping_mtime(path: &Path, text: &str) -> io::Result<()> {
    let modified = fs::metadata(path)?.modified()?;
    let mut file = File::options().write(true).open(path)?;
    file.write_all(text.as_bytes())?;
    file.set_modified(modified)
}
