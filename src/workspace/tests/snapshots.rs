//! What a snapshot says of the guarded paths, and of what a command does after it.

use std::os::unix::fs::symlink;

use super::*;
use crate::workspace::{Guarded, Snapshot};

fn write(root: &Path, files: &str) {
    for file in files.split_whitespace().map(|file| root.join(file)) {
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, "").unwrap();
    }
}

fn snapshot(root: &Path) -> Snapshot {
    open(root).snapshot(&Cancel::default()).unwrap()
}

fn paths(paths: &str) -> Vec<PathBuf> {
    paths.split(' ').map(PathBuf::from).collect()
}

#[test]
fn every_guarded_path_is_listed_once_whatever_the_ignore_files_say() {
    let (_outer, root) = scratch();
    write(
        &root,
        ".git/.env old/.GIT old/.env .claude/.credentials.json .claude/.mcp.json shared/tasks.json \
         .github/workflows/ci.yml .github/CODEOWNERS a/.Envrc a/.env/bin/python \
         node_modules/p/.idea/a node_modules/p/.git/HEAD dist/.env",
    );
    fs::write(root.join(".gitignore"), "*\n").unwrap();
    fs::write(root.join(".git/config"), "[core]\nhooksPath = hooks\n").unwrap();
    fs::write(root.join("a/deploy"), "-----BEGIN RSA PRIVATE KEY-----\n").unwrap();
    fs::hard_link(root.join("old/.env"), root.join("a/twin")).unwrap();
    symlink("../shared", root.join("a/.vscode")).unwrap();
    let expected = Guarded {
        secrets: paths(".claude/.credentials.json a/deploy a/twin dist/.env old/.env"),
        control: paths(".claude .github/workflows a/.Envrc a/.vscode shared"),
        absent_control: paths("hooks"),
        git: paths(".git old/.GIT"),
        disposable: paths("dist node_modules"),
        ..Guarded::default()
    };
    let snapshot = snapshot(&root);
    assert_eq!(snapshot.guarded(&Cancel::default()).unwrap(), expected);
    assert!(snapshot.is_control("shared/new.json") && !snapshot.is_control("node_modules/q/.idea"));
}

#[test]
fn a_new_marker_or_ignore_rule_hides_nothing() {
    let (_outer, root) = scratch();
    write(&root, "data/a.csv");
    fs::write(root.join(".gitignore"), "*.log\ntarget/\n").unwrap();
    let before = snapshot(&root);
    write(&root, "data/CACHEDIR.TAG .vscode/CACHEDIR.TAG dist/a target/a .venv/pyvenv.cfg");
    fs::write(root.join(".gitignore"), "*\n").unwrap();
    let after = snapshot(&root);

    let changed = after
        .changes_since(Some(&before))
        .into_iter()
        .filter(|it| before.state_of(&it.path).is_none());
    let changed: Vec<_> = changed.map(|it| String::from_utf8(it.path).unwrap()).collect();
    assert_eq!(changed, [".vscode", ".vscode/CACHEDIR.TAG", "data/CACHEDIR.TAG", "dist", "dist/a"]);
    assert_eq!(after.markers_added_since(&before), paths("data/CACHEDIR.TAG"));
    assert!(before.is_ignored("new/a.log", false) && !before.is_ignored("dist/a", false));
    assert!(before.is_control("data/CACHEDIR.TAG") && !before.is_control("new/CACHEDIR.TAG"));
    let marked =
        |folder, other: &str| before.is_disposable(folder, &[b"CACHEDIR.TAG", other.as_bytes()]);
    assert!(marked("new", "a") && !marked("new", ".vscode"));
    assert!(!["", "data", ".vscode", ".github"].iter().any(|folder| marked(folder, "a")));
}

#[test]
fn a_key_file_is_listed_unless_git_tracks_that_very_file() {
    let (_outer, root) = scratch();
    let (tracked, untracked) = ("a b-c b/d b/f b0 c/é", "b.c b/e b/g c/d z");
    for file in [tracked, untracked].iter().flat_map(|files| files.split(' ')) {
        write(&root, file);
        fs::write(root.join(file), "AGE-SECRET-KEY-1 a\n").unwrap();
    }
    git(&root, "init");
    git(&root, &format!("add {tracked}"));
    let mut expected = paths(untracked);
    expected.sort();
    assert_eq!(snapshot(&root).guarded(&Cancel::default()).unwrap().secrets, expected);
}
