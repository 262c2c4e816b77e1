//! Whatever happens to the tree, a workspace that has been kept open answers as one with no cache
//! and no index does, and reports every path that has changed. The suite's `freshness` test does the
//! same to a whole server; this one also sees the guards, and trees that are not wholly watched.

#[path = "../../../tests/suite/freshness/outside_changes.rs"]
mod outside_changes;

use std::collections::BTreeMap;

use outside_changes::{OutsideChange, every_kind, fill, map};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::Union;
use proptest::test_runner::RngSeed;

use super::*;
use crate::state::{Roots, StateRoot};
use crate::workspace::{Find, Snapshot};

#[derive(Clone, Debug)]
enum Step {
    Change(OutsideChange),
    Git(&'static str),
    Index,
}

fn steps() -> impl Strategy<Value = Step> {
    let git = &[
        "checkout-index --all --force",
        "add --force .",
        "rm -r --cached --force --ignore-unmatch b",
    ];
    prop_oneof![
        20 => Union::new(every_kind()).prop_map(Step::Change),
        3 => select(git).prop_map(Step::Git),
        4 => Just(Step::Index),
    ]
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
    // This scan comes first, since it is the one that looks at least.
    let mut secret_files = view.secret_files(&cancel).unwrap().paths;
    secret_files.retain(|path| path.ends_with(".env"));
    let snapshot = view.snapshot(&cancel).unwrap();
    let listed = snapshot.changes_since(None).into_iter();
    (
        [("alpha", false), ("omega", true), ("(?i)delt[a-c]+", false)].map(search),
        [("*", false), ("*", true), ("**/c/*.{rs,txt}", false), ("x.*", true)].map(find),
        (snapshot.guarded(&cancel).unwrap(), secret_files),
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
        cases: 6, rng_seed: RngSeed::Fixed(11), failure_persistence: None, max_shrink_iters: 30, ..Default::default()
    })]

    #[test]
    fn a_kept_workspace_answers_as_a_new_one(steps in prop::collection::vec(steps(), 24)) {
        let (_outer, root) = scratch();
        fill(&root);
        let kept = [open(&root), watched(&root), open(&root)];
        kept[2].workspace.tree.watch_at_most(&kept[2].guards, 10);
        git(&root, "init");
        git(&root, "add a");
        let mut earlier = kept.each_ref().map(checkpoint);
        for step in [Step::Index].iter().chain(&steps) {
            match step {
                Step::Change(change) => change.make(&root),
                Step::Git(args) => git(&root, args),
                Step::Index => build_index(&kept[0]),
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

#[test]
fn files_that_swap_names_are_both_reported() {
    let (_outer, root) = scratch();
    fs::write(root.join("one"), "alpha\n").unwrap();
    fs::write(root.join("other"), "omega\n").unwrap();
    let view = watched(&root);
    let before = checkpoint(&view);
    OutsideChange::SwapFiles("one".into(), "other".into()).make(&root);
    assert_eq!(unreported(&before, &checkpoint(&view)), [""; 0]);
}
