//! Random changes, checked against a plain model of the tree.

use std::collections::BTreeMap;

use proptest::collection::vec;
use proptest::prelude::*;

use super::*;
use crate::support::{Node, seeded, tree};

type Tree = BTreeMap<String, Node>;

/// Applies one change to the model, or returns `None` if the server must refuse it.
fn model(mut tree: Tree, change: &Value) -> Option<Tree> {
    let text = |name: &str| change[name].as_str().unwrap_or_default();
    let path = text("path");
    let mut take = || {
        let under =
            tree.extract_if(.., |other, _| format!("{other}/").starts_with(&format!("{path}/")));
        let taken: Vec<_> =
            under.map(|(other, node)| (other[path.len()..].to_owned(), node)).collect();
        (!taken.is_empty()).then_some(taken)
    };
    let (to, added) = match text("op") {
        "delete" => return take().map(|_| tree),
        "move" if format!("{}/", text("to")).starts_with(&format!("{path}/")) => return None,
        "move" => (text("to"), take()?),
        "mkdir" if tree.get(path) == Some(&Node::Folder) => return Some(tree),
        "mkdir" => (path, vec![(String::new(), Node::Folder)]),
        "create" => (path, vec![(String::new(), Node::File(text("content").into()))]),
        _ => {
            let Node::File(bytes) = tree.get_mut(path)? else {
                return None;
            };
            bytes.splice(..1, text("new_text").bytes());
            return Some(tree);
        }
    };
    for (end, _) in to.match_indices('/') {
        (*tree.entry(to[..end].to_owned()).or_insert(Node::Folder) == Node::Folder).then_some(())?;
    }
    (!tree.contains_key(to)).then_some(())?;
    tree.extend(added.into_iter().map(|(rest, node)| (format!("{to}{rest}"), node)));
    Some(tree)
}

fn any_change(path: &'static str) -> impl Strategy<Value = Value> {
    (0..6, path, path, "[0-9\n]{0,3}").prop_map(|(kind, path, to, text)| match kind {
        0 => creating(&path, &format!("^{text}")),
        1 => deleting(&path),
        2 | 3 => moving(&path, &to),
        4 => json!({"op": "mkdir", "path": path}),
        _ => replacing(&path, "^", &format!("^{}", text.replace('\n', ""))),
    })
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn a_change_matches_the_model_and_undo_restores_the_tree(
        calls in vec(vec(any_change("[abc](/[abc]){0,2}"), 4..24), 1..4),
    ) {
        let (scratch, mut server) = allowed(&[("a/a", "^1"), ("a/b/c", "^2"), ("b", "^3")]);
        #[cfg(unix)]
        scratch.symlink("a", "c");
        let mut history = Vec::new();
        for candidates in calls {
            let before = scratch.tree();
            let (mut expected, mut changes, mut refused) = (before.clone(), Vec::new(), None);
            for change in candidates {
                match model(expected.clone(), &change) {
                    Some(next) => (expected, changes) = (next, [changes, vec![change]].concat()),
                    None => refused = Some([changes.clone(), vec![change]].concat()),
                }
            }
            if let Some(changes) = refused {
                edit(&mut server, json!(changes)).outcome("REFUSED");
            }
            let reply = edit(&mut server, json!(changes));
            prop_assert_eq!(&scratch.tree(), &expected, "{}", reply);
            if let Some(id) = reply["change_id"].as_str() {
                scratch.admin(&["undo"]).ok();
                prop_assert_eq!(&scratch.tree(), &before);
                scratch.admin(&["redo"]).ok();
                prop_assert_eq!(&scratch.tree(), &expected);
                history.push((id.to_owned(), before));
            }
        }
        for (id, before) in history.into_iter().rev() {
            scratch.admin(&["undo", &id]).ok();
            prop_assert_eq!(scratch.tree(), before);
        }
    }

    #[test]
    fn no_path_gets_outside_the_workspace(
        changes in vec(any_change(r"((\.\.|\.|d|up|ws|ws-evil|f|\.git)/){0,3}(f|new|up|\.\.)"), 20),
    ) {
        let (scratch, mut server) = allowed(&[("d/f", "^"), ("f", "^"), ("../ws-evil/f", "^"), ("../f", "^"), (".git/f", "^")]);
        #[cfg(unix)]
        for link in ["up", "d/up"] {
            scratch.symlink(&scratch.root, link);
        }
        let guarded = || {
            let mut all = tree(&scratch.root);
            all.retain(|path, _| path.contains(".git") || !(path.starts_with("ws/") || path.starts_with("state")));
            all
        };
        let before = guarded();
        for change in changes {
            edit(&mut server, json!([change]));
        }
        prop_assert_eq!(guarded(), before);
    }
}
