//! Whatever happens to the tree, a workspace that has been kept open answers as one with no cache
//! and no index does, and reports every path that has changed.

use std::collections::BTreeMap;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::*;
use crate::state::{Roots, StateRoot};
use crate::workspace::{Find, Snapshot};

#[derive(Clone, Debug)]
enum Step {
    Write(String, &'static str),
    Overwrite(String, &'static str),
    WriteThroughLaterLink(String, &'static str),
    WriteThroughMap(String, &'static str),
    Rename(String, String),
    Delete(String),
    Chmod(String),
    HardLink(String, String),
    FillNewFolder,
    SwapFolders,
    SwapForLink,
    Ignore(&'static str, &'static str),
    Git(&'static str),
    Index,
    /// The next changes are made while no server runs.
    Restart,
}

/// All of one length, so that an overwrite keeps the size.
const WORDS: [&str; 5] = [
    "alpha             \n",
    "omega             \n",
    "DELTA             \n",
    "bin\0a             \n",
    "AGE-SECRET-KEY-1 a\n",
];
const FOLDERS: [&str; 5] = ["", "a/", "b/", "a/c/", "b/dist/"];
const NAMES: [&str; 4] = ["x.rs", "y.txt", ".env", ".mcp.json"];

fn steps() -> impl Strategy<Value = Step> {
    let path =
        || (select(&FOLDERS), select(&NAMES)).prop_map(|(folder, name)| format!("{folder}{name}"));
    let write = |step: fn(_, _) -> _| {
        (path(), select(&WORDS)).prop_map(move |(path, word)| step(path, word))
    };
    let ignore_files = select(&[".gitignore", "a/.gitignore", "a/.ignore", ".git/info/exclude"]);
    let rules = select(&["*.rs \n", "c/   \n", "!x.rs\n", "*.txt\n", "dist \n", "dist \n"]);
    let git = [
        "checkout-index --all --force",
        "add --force .",
        "rm -r --cached --force --ignore-unmatch b",
    ];
    prop_oneof![
        2 => write(Step::Write),
        3 => write(Step::Overwrite),
        2 => write(Step::WriteThroughLaterLink),
        2 => write(Step::WriteThroughMap),
        2 => (path(), path()).prop_map(|(from, to)| Step::Rename(from, to)),
        2 => path().prop_map(Step::Delete),
        1 => path().prop_map(Step::Chmod),
        1 => (path(), path()).prop_map(|(from, to)| Step::HardLink(from, to)),
        1 => Just(Step::FillNewFolder),
        1 => Just(Step::SwapFolders),
        1 => Just(Step::SwapForLink),
        4 => (ignore_files, rules).prop_map(|(file, rule)| Step::Ignore(file, rule)),
        3 => select(git.to_vec()).prop_map(Step::Git),
        4 => Just(Step::Index),
        1 => Just(Step::Restart),
    ]
}

fn git(root: &Path, args: &str) {
    let mut git = Command::new("git");
    git.env("GIT_CONFIG_GLOBAL", "/dev/null").current_dir(root).args(args.split(' '));
    assert!(git.output().unwrap().status.success(), "git {args}");
}

#[allow(unsafe_code)]
fn map(path: &Path) -> io::Result<memmap2::MmapMut> {
    // SAFETY: only this test uses the file, and it does not shorten it.
    unsafe { memmap2::MmapMut::map_mut(&File::options().read(true).write(true).open(path)?) }
}

/// A step that the tree's state rules out fails, and is then simply no change.
fn take(step: &Step, view: &View) -> io::Result<()> {
    let root = view.workspace.root();
    let at = |path: &str| root.join(path);
    let write = |path: &str, word| {
        fs::create_dir_all(at(path).parent().unwrap()).and_then(|()| fs::write(at(path), word))
    };
    match step {
        Step::Write(path, word) => write(path, *word)?,
        Step::Overwrite(path, word) => overwrite_keeping_mtime(&at(path), word)?,
        Step::WriteThroughLaterLink(path, word) => {
            fs::hard_link(at(path), at("../link"))?;
            overwrite_keeping_mtime(&at("../link"), word)?;
            fs::remove_file(at("../link"))?;
        }
        Step::WriteThroughMap(path, word) => map(&at(path))?.copy_from_slice(word.as_bytes()),
        Step::Rename(from, to) => fs::rename(at(from), at(to))?,
        Step::Delete(path) => fs::remove_file(at(path))?,
        Step::Chmod(path) => fs::set_permissions(at(path), fs::Permissions::from_mode(0o755))?,
        Step::HardLink(from, to) => {
            fs::remove_file(at(to)).and_then(|()| fs::hard_link(at(from), at(to)))?
        }
        Step::FillNewFolder => {
            let _ = fs::remove_dir_all(at("new"));
            write("new/deep/x.rs", WORDS[0])?;
        }
        Step::SwapFolders => [("a", "t"), ("b", "a"), ("t", "b")]
            .iter()
            .try_for_each(|(from, to)| fs::rename(at(from), at(to)))?,
        Step::SwapForLink => {
            fs::rename(at("a/c"), at("moved")).and_then(|()| symlink("../moved", at("a/c")))?
        }
        Step::Ignore(file, rule) => {
            overwrite_keeping_mtime(&at(file), rule).or_else(|_| fs::write(at(file), rule))?
        }
        Step::Git(args) => git(root, args),
        Step::Index => build_index(view),
        Step::Restart => {}
    }
    Ok(())
}

fn answers(view: &View) -> impl PartialEq + std::fmt::Debug + use<> {
    let cancel = Cancel::default();
    let search = |(pattern, include_ignored)| {
        view.search(&query(pattern, include_ignored), &cancel).unwrap()
    };
    let find = |(glob, include_ignored): (&str, _)| {
        let find =
            Find { glob: glob.into(), path: RelPath::root(), include_ignored, window: WINDOW };
        view.find(&find, &cancel).unwrap()
    };
    let snapshot = view.snapshot(&cancel).unwrap();
    let listed = snapshot.changes_since(None).into_iter();
    (
        [("alpha", false), ("omega", true), ("(?i)delt[a-c]+", false)].map(search),
        [("*", false), ("*", true), ("**/c/*.{rs,txt}", false), ("x.*", true)].map(find),
        snapshot.guarded(&cancel).unwrap(),
        listed
            .map(|it| (it.path, it.after.map(|it| (it.stamp, it.mode, it.is_ignored))))
            .collect::<Vec<_>>(),
    )
}

fn uncached(root: &Path) -> View {
    let roots = Roots { workspace: root.to_owned(), state: StateRoot::at(&root.join("../none")) };
    View::new(Arc::new(Workspace::open(&roots).unwrap()), Arc::default())
}

fn watched(root: &Path) -> View {
    let view = open(root);
    view.workspace.tree.watch(&view.guards);
    view
}

/// A snapshot, and the mode and bytes of each file in it.
type Checkpoint = (Snapshot, BTreeMap<Vec<u8>, (u32, Option<Vec<u8>>)>);

fn checkpoint(view: &View) -> Checkpoint {
    let snapshot = view.snapshot(&Cancel::default()).unwrap();
    let files = snapshot.changes_since(None).into_iter().map(|found| {
        let bytes = fs::read(view.workspace.root().join(str::from_utf8(&found.path).unwrap())).ok();
        (
            found.path,
            (found.after.unwrap().mode, bytes.filter(|_| found.after.unwrap().mode != 0o777)),
        )
    });
    (snapshot, files.collect())
}

fn unreported((before, old): &Checkpoint, (after, new): &Checkpoint) -> Vec<String> {
    let reported: Vec<_> =
        after.changes_since(Some(before)).into_iter().map(|it| it.path).collect();
    let disposable = [before.disposable_folders(), after.disposable_folders()].concat();
    let changed = old.keys().chain(new.keys()).filter(|path| old.get(*path) != new.get(*path));
    changed
        .filter(|path| {
            !reported.contains(path) && !disposable.iter().any(|it| path.starts_with(it))
        })
        .map(|path| String::from_utf8_lossy(path).into_owned())
        .collect()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 12, rng_seed: RngSeed::Fixed(11), failure_persistence: None, max_shrink_iters: 30, ..Default::default()
    })]

    #[test]
    fn no_answer_is_ever_stale(steps in prop::collection::vec(steps(), 24)) {
        let (_outer, root) = scratch();
        let mut kept = [open(&root), watched(&root)];
        for (at, folder) in FOLDERS.iter().enumerate() {
            for (name, word) in NAMES.iter().zip(WORDS.iter().cycle().skip(at)) {
                take(&Step::Write(format!("{folder}{name}"), word), &kept[0]).unwrap();
            }
        }
        git(&root, "init");
        git(&root, "add a");
        let mut earlier = kept.each_ref().map(checkpoint);
        for step in [Step::Index].iter().chain(&steps) {
            let _ = take(step, &kept[0]);
            if matches!(step, Step::Restart) {
                let _ = overwrite_keeping_mtime(&root.join("x.rs"), WORDS[1]);
                kept = [open(&root), watched(&root)];
            }
            let fresh = answers(&uncached(&root));
            for (view, earlier) in kept.iter().zip(&mut earlier) {
                prop_assert_eq!(&answers(view), &fresh, "after {:?}", step);
                let now = checkpoint(view);
                prop_assert_eq!(unreported(earlier, &now), [""; 0], "after {:?}", step);
                *earlier = now;
            }
        }
    }
}

#[test]
fn only_what_has_changed_is_reported() {
    let (_outer, root) = scratch();
    fs::create_dir_all(root.join("quiet")).unwrap();
    fs::write(root.join("quiet/a"), "alpha\n").unwrap();
    let view = watched(&root);
    build_index(&view);
    let snapshot = || view.snapshot(&Cancel::default()).unwrap();
    let before = snapshot();
    assert!(snapshot().changes_since(Some(&before)).is_empty());

    overwrite_keeping_mtime(&root.join("quiet/a"), "omega\n").unwrap();
    assert_eq!(matches(&view, "omega"), "quiet/a:1:omega\n");
    assert_eq!(snapshot().changes_since(Some(&before)).len(), 1);
}

#[test]
fn a_second_write_through_a_map_shows_once_it_is_closed() {
    let (_outer, root) = scratch();
    fs::write(root.join("a"), "alpha\n").unwrap();
    let view = watched(&root);
    let mut mapped = map(&root.join("a")).unwrap();
    mapped.copy_from_slice(b"delta\n");
    build_index(&view);
    mapped.copy_from_slice(b"omega\n");
    drop(mapped);
    if !view.workspace.tree.is_watched() {
        // By `stat` alone it shows only with the file's next change.
        overwrite_keeping_mtime(&root.join("a"), "").unwrap();
    }
    assert_eq!(matches(&view, "omega"), "a:1:omega\n");
}
