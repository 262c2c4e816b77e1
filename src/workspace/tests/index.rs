//! The index on disk.

use std::sync::atomic::Ordering;

use super::*;
use crate::workspace::index::{Candidates, NgramQuery};

/// What the index says of the file: that it may match, that it cannot, or nothing.
fn may_match(view: &View, name: &str, pattern: &str) -> Option<bool> {
    let (workspace, query) =
        (&view.workspace, NgramQuery::of(&regex_syntax::parse(pattern).unwrap()));
    let candidates =
        Candidates::of(&workspace.index, workspace.state(), view.guards(), &query, false)?;
    candidates.may_match(&FileStamp::at(&workspace.root().join(name))?, None)
}

#[test]
fn another_server_is_spared_the_files_that_cannot_match_and_learns_nothing_of_secrets() {
    let (_outer, root) = scratch();
    let large: String = (0..40_000).map(|line| format!("line {line}\n")).collect();
    let key = "-----BEGIN PRIVATE KEY-----\nalphabet\n";
    for (name, text) in [("a", "alphabet\n"), ("large", &large), (".env", "alphabet\n"), ("k", key)]
    {
        fs::write(root.join(name), text).unwrap();
    }
    fs::hard_link(root.join(".env"), root.join("twin")).unwrap();
    build_index(&open(&root));
    let view = open(&root);
    let answers =
        ["a", "large", ".env", "twin", "k"].map(|name| may_match(&view, name, "alphabet"));
    assert_eq!(answers, [Some(true), Some(false), None, None, None]);
    assert_eq!(matches(&view, "line 39999"), "large:40000:line 39999\n");
}

#[test]
fn a_few_changes_go_to_a_second_segment_and_many_to_a_new_first() {
    let (_outer, root) = scratch();
    let write = |files: usize, word: &str| {
        for number in 0..files {
            fs::write(root.join(number.to_string()), format!("{word}{number}\n")).unwrap();
        }
    };
    let view = open(&root);
    for (files, word, has_recent) in
        [(1000, "alpha", false), (9, "omega", true), (600, "delta", false)]
    {
        write(files, word);
        build_index(&view);
        assert_eq!(view.workspace.state().join("index/recent").exists(), has_recent);
        assert_eq!(may_match(&view, "0", "absent words"), Some(false));
        assert_eq!(matches(&view, word).lines().count(), files);
    }
}

#[test]
fn damage_anywhere_hides_no_match_and_is_mended() {
    let (_outer, root) = scratch();
    fs::write(root.join("a"), "alpha\n").unwrap();
    let view = open(&root);
    build_index(&view);
    let base = view.workspace.state().join("index/base");
    let intact = fs::read(&base).unwrap();
    let zeroed =
        (0..intact.len()).step_by(4).map(|at| [&intact[..at], &[0; 4], &intact[at + 4..]].concat());
    for damaged in zeroed.filter(|it| *it != intact).chain([Vec::new(), intact[..99].to_vec()]) {
        let _ = fs::remove_file(&base);
        fs::write(&base, damaged).unwrap();
        assert_eq!(matches(&open(&root), "alpha"), "a:1:alpha\n");
    }
    build_index(&view);
    assert_eq!(may_match(&view, "a", "omega"), Some(false));
}

#[test]
fn only_a_costly_search_starts_the_indexer() {
    let (_outer, root) = scratch();
    fs::write(root.join("small"), "alpha\n").unwrap();
    let mut workspace = Workspace::for_test(&root);
    (workspace.worth_indexing, workspace.quiet) = (100_000, Duration::ZERO);
    let view = View::new(Arc::new(workspace), Arc::default());
    matches(&view, "omega");
    assert!(!view.workspace.is_indexing.load(Ordering::Acquire));
    assert!(!view.workspace.state().join("index").exists());

    fs::write(root.join("large"), "alpha\n".repeat(20_000)).unwrap();
    let deadline = std::time::Instant::now() + Duration::from_secs(120);
    while may_match(&view, "large", "omega").is_none() {
        assert!(std::time::Instant::now() < deadline);
        matches(&view, "omega");
        std::thread::sleep(Duration::from_millis(2));
    }
}

#[test]
fn a_file_that_may_still_be_being_written_is_not_indexed() {
    let (_outer, root) = scratch();
    fs::write(root.join("a"), "alpha\n").unwrap();
    let mut workspace = Workspace::for_test(&root);
    workspace.quiet = Duration::from_secs(3600);
    let view = View::new(Arc::new(workspace), Arc::default());
    build_index(&view);
    assert_eq!(may_match(&view, "a", "omega"), None);
}
