//! A tree that is watched, wholly or in part, answers as one that is not.

use super::*;
use crate::base::Deferred;
use crate::workspace::Find;

/// Each question is put to the server that `view` gives, and a new one watches nothing.
fn answers(view: impl Fn() -> View) -> [String; 2] {
    let cancel = Cancel::default();
    let find = |(glob, include_ignored): (&str, _)| {
        let find =
            Find { glob: glob.into(), path: RelPath::root(), include_ignored, window: WINDOW };
        view().find(&find, &cancel).unwrap()
    };
    let list = |(path, skip)| {
        let view = view();
        match view.list(&view.resolve(path).unwrap(), 3, Window { skip, ..WINDOW }).unwrap() {
            Deferred::Ready(page) => page,
            Deferred::Background(work) => work(&cancel).unwrap(),
        }
    };
    let before_snapshot = (
        ["alpha 17", "omega"].map(|pattern| matches(&view(), pattern)),
        [("*17.*", false), ("*17.*", true), ("made*", false), ("d1?/", false)].map(find),
        [(".", 0), ("top/d9", 0), ("top", 900)].map(list),
    );
    let listed = view().snapshot(&cancel).unwrap().changes_since(None).into_iter();
    let stamps = Vec::from_iter(listed.map(|it| (it.path, it.after.map(|it| it.stamp))));
    [format!("{before_snapshot:?}"), format!("{stamps:?}")]
}

#[test]
fn files_past_the_last_mark_are_checked_with_stat() {
    let (_outer, root) = scratch();
    let write = |path: &str, text: &str| {
        fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
        fs::write(root.join(path), text).unwrap();
    };
    let path = |number: usize| format!("top/d{}/e/{number}.txt", number % 20);
    for number in 0..1100 {
        write(&path(number), &format!("alpha {number}\n"));
    }
    write("top/d17/.ignore", "#\n");
    write("top/d9/plain", "");
    let views = [0, 500, usize::MAX].map(|marks| {
        let view = open(&root);
        view.workspace.tree.watch_at_most(&view.guards, marks);
        view
    });
    build_index(&views[0]);
    let changes: [&dyn Fn(); 6] = [
        &|| (),
        &|| (0..20).for_each(|at| overwrite_keeping_mtime(&root.join(path(at)), "omega").unwrap()),
        &|| write("top/d9/plain", "grown"),
        &|| overwrite_keeping_mtime(&root.join("top/d17/.ignore"), "e\n").unwrap(),
        &|| write("top/d3/e/deep/made.rs", "omega\n"),
        &|| fs::remove_dir_all(root.join("top/d1")).unwrap(),
    ];
    for change in changes {
        change();
        let expected = answers(|| open(&root));
        for view in &views {
            assert_eq!(answers(|| view.clone()), expected);
        }
    }
    assert_eq!(matches(&views[0], "omega").lines().count(), 19);
}
