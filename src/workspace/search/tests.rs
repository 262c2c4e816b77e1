//! The cache may only skip work: whatever happens to the tree, a workspace that has been kept open
//! answers as one that has just been opened.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::*;
use crate::sys::files::FileStamp;
use crate::workspace::{Find, Workspace};

const WINDOW: Window = Window { skip: 0, most: 1000, bytes: 40_000 };

fn view(root: &Path) -> View {
    let mut workspace = Workspace::for_test(&root.canonicalize().unwrap());
    (workspace.worth_indexing, workspace.quiet) = (u64::MAX, Duration::ZERO);
    View::new(Arc::new(workspace), Arc::default())
}

fn query(pattern: &str, include_ignored: bool) -> Search {
    Search {
        pattern: pattern.into(),
        literal: false,
        ignore_case: false,
        path: RelPath::root(),
        glob: None,
        context: 0,
        output: Output::Lines,
        include_ignored,
        window: WINDOW,
    }
}

/// Waits until what has been written so far is old enough to be trusted, and indexes it.
fn settle_and_index(view: &View) {
    let latest = FileStamp::of(&tempfile::tempfile().unwrap().metadata().unwrap());
    while !latest.is_reliable(SystemTime::now()) {
        std::thread::sleep(Duration::from_millis(2));
    }
    index::index(view, &RelPath::root(), true);
}

fn overwrite_keeping_mtime(path: &Path, text: &str) -> io::Result<()> {
    let modified = fs::metadata(path)?.modified()?;
    let mut file = File::options().write(true).open(path)?;
    io::Write::write_all(&mut file, text.as_bytes())?;
    file.set_modified(modified)
}

#[derive(Clone, Debug)]
enum Step {
    Write(String, &'static str),
    Overwrite(String, &'static str),
    Rename(String, String),
    Delete(String),
    HardLink(String, String),
    SwapDirectories,
    SwapForLink,
    Ignore(&'static str, &'static str),
    Checkout,
    Index,
}

/// All of one length, so that an overwrite keeps the size.
const WORDS: [&str; 4] = ["alpha\n", "omega\n", "DELTA\n", "bin\0a\n"];
const FOLDERS: [&str; 4] = ["", "a/", "b/", "a/c/"];
const NAMES: [&str; 4] = ["x.rs", "y.txt", ".env", ".mcp.json"];

fn steps() -> impl Strategy<Value = Step> {
    let path =
        || (select(&FOLDERS), select(&NAMES)).prop_map(|(folder, name)| format!("{folder}{name}"));
    let ignore_files = select(&[".gitignore", "a/.gitignore", "a/.ignore", ".git/info/exclude"]);
    prop_oneof![
        2 => (path(), select(&WORDS)).prop_map(|(path, word)| Step::Write(path, word)),
        4 => (path(), select(&WORDS)).prop_map(|(path, word)| Step::Overwrite(path, word)),
        2 => (path(), path()).prop_map(|(from, to)| Step::Rename(from, to)),
        2 => path().prop_map(Step::Delete),
        1 => (path(), path()).prop_map(|(from, to)| Step::HardLink(from, to)),
        1 => Just(Step::SwapDirectories),
        1 => Just(Step::SwapForLink),
        3 => (ignore_files, select(&["*.rs \n", "c/   \n", "!x.rs\n", "*.txt\n"])).prop_map(|(file, rule)| Step::Ignore(file, rule)),
        1 => Just(Step::Checkout),
        4 => Just(Step::Index),
    ]
}

fn git(root: &Path, args: &str) {
    let mut git = Command::new("git");
    git.env("GIT_CONFIG_GLOBAL", "/dev/null").current_dir(root).args(args.split(' '));
    assert!(git.output().unwrap().status.success(), "git {args}");
}

/// A step that the tree's state rules out fails, and is then simply no change.
fn take(step: &Step, view: &View) -> io::Result<()> {
    let root = view.workspace.root();
    let at = |path: &str| root.join(path);
    match step {
        Step::Write(path, word) => fs::create_dir_all(at(path).parent().unwrap())
            .and_then(|()| fs::write(at(path), word))?,
        Step::Overwrite(path, word) => overwrite_keeping_mtime(&at(path), word)?,
        Step::Rename(from, to) => fs::rename(at(from), at(to))?,
        Step::Delete(path) => fs::remove_file(at(path))?,
        Step::HardLink(from, to) => {
            fs::remove_file(at(to)).and_then(|()| fs::hard_link(at(from), at(to)))?
        }
        Step::SwapDirectories => [("a", "t"), ("b", "a"), ("t", "b")]
            .iter()
            .try_for_each(|(from, to)| fs::rename(at(from), at(to)))?,
        Step::SwapForLink => {
            fs::rename(at("a/c"), at("moved")).and_then(|()| symlink("../moved", at("a/c")))?
        }
        Step::Ignore(file, rule) => {
            overwrite_keeping_mtime(&at(file), rule).or_else(|_| fs::write(at(file), rule))?
        }
        Step::Checkout => git(root, "checkout-index --all --force"),
        Step::Index => settle_and_index(view),
    }
    Ok(())
}

fn answers(view: &View) -> impl PartialEq + std::fmt::Debug + use<> {
    let cancel = Cancel::default();
    let search = |(pattern, include_ignored)| {
        view.search(&query(pattern, include_ignored), &cancel).unwrap()
    };
    let find = |include_ignored| {
        let find =
            Find { glob: "*".into(), path: RelPath::root(), include_ignored, window: WINDOW };
        view.find(&find, &cancel).unwrap()
    };
    (
        [("alpha", false), ("omega", true), ("(?i)delt[a-c]+", false)].map(search),
        [false, true].map(find).map(|found| format!("{found:?}")),
        view.guarded().unwrap().wait().unwrap(),
    )
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 16, rng_seed: RngSeed::Fixed(11), failure_persistence: None, max_shrink_iters: 100, ..Default::default()
    })]

    #[test]
    fn no_answer_is_ever_stale(
        steps in prop::collection::vec(steps(), 24),
is_watched: bool,
    ) {
        let root = tempfile::tempdir().unwrap();
        let kept = view(root.path());
        if is_watched {
            kept.workspace.tree.watch(&kept.guards);
        }
        for (at, folder) in FOLDERS.iter().enumerate() {
            for (name, word) in NAMES.iter().zip(WORDS.iter().cycle().skip(at)) {
                take(&Step::Write(format!("{folder}{name}"), word), &kept).unwrap();
            }
        }
        git(root.path(), "init");
        git(root.path(), "add .");
        for step in [Step::Index].iter().chain(&steps) {
            let _ = take(step, &kept);
            let fresh = answers(&view(root.path()));
            prop_assert_eq!(answers(&kept), fresh, "after {:?}", step);
        }
    }
}
