//! The index on disk.

use std::sync::atomic::Ordering;

use super::*;
use crate::config::{Retention, Settings};
use crate::workspace::index::{Candidates, IndexQuery, prune_index};

const PIECE: usize = 128 << 10;

/// What the index says of the file: that it may match, that it cannot, or nothing.
fn may_match(view: &View, name: &str, pattern: &str) -> Option<bool> {
    let (workspace, query) =
        (&view.workspace, IndexQuery::of(&regex_syntax::parse(pattern).unwrap()));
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
fn only_searches_that_are_costly_together_start_the_indexer() {
    let (_outer, root) = scratch();
    fs::write(root.join("small"), "alpha\n").unwrap();
    let mut workspace = Workspace::for_test(&root);
    (workspace.worth_indexing, workspace.quiet) = (1_000_000, Duration::ZERO);
    let view = View::new(Arc::new(workspace), Arc::default());
    for _ in 0..200 {
        matches(&view, "omega");
    }
    assert!(!view.workspace.is_indexing.load(Ordering::Acquire));
    assert!(!view.workspace.state().join("index").exists());

    fs::write(root.join("large"), "alpha\n".repeat(20_000)).unwrap();
    matches(&view, "omega");
    assert!(!view.workspace.is_indexing.load(Ordering::Acquire));
    let deadline = std::time::Instant::now() + Duration::from_secs(120);
    while may_match(&view, "large", "omega").is_none() {
        assert!(std::time::Instant::now() < deadline);
        matches(&view, "omega");
        std::thread::sleep(Duration::from_millis(2));
    }
}

#[test]
fn searches_that_are_all_cut_short_start_the_indexer_too() {
    let (_outer, root) = scratch();
    fs::write(root.join("a"), "omega\n".repeat(20_000)).unwrap();
    fs::write(root.join("endless"), "a".repeat(3 << 20)).unwrap();
    let mut workspace = Workspace::for_test(&root);
    (workspace.worth_indexing, workspace.quiet) = (100_000, Duration::ZERO);
    let view = View::new(Arc::new(workspace), Arc::default());
    let deadline = std::time::Instant::now() + Duration::from_secs(120);
    while may_match(&view, "a", "alpha").is_none() {
        assert!(std::time::Instant::now() < deadline);
        let cancel = Cancel::default();
        std::thread::scope(|scope| {
            let search = scope.spawn(|| view.search(&query("[ab]{2000}[cd]", false), &cancel));
            std::thread::sleep(Duration::from_millis(200));
            cancel.set();
            assert!(search.join().unwrap().is_err());
        });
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

#[test]
fn a_match_is_found_wherever_the_pieces_of_a_large_file_are_cut() {
    let (_outer, root) = scratch();
    let word = "Quick_brown_fox_jumps";
    let padded = |before: usize, rest: &str| format!("{}{word}{rest}", " ".repeat(before));
    for before in PIECE - word.len()..=PIECE {
        fs::write(root.join(before.to_string()), padded(before, &"\n".repeat(PIECE))).unwrap();
    }
    fs::write(root.join("far"), padded(0, &(" ".repeat(3 * PIECE) + "lazy_dog"))).unwrap();
    fs::write(root.join("marked"), format!("\u{feff}{}", padded(2 * PIECE - 1, ""))).unwrap();
    let wide = format!("\u{feff}{}", padded(2 * PIECE, ""));
    fs::write(root.join("wide"), Vec::from_iter(wide.encode_utf16().flat_map(u16::to_le_bytes)))
        .unwrap();
    let view = open(&root);
    build_index(&view);
    assert_eq!(may_match(&view, "far", "absent_word"), Some(false));
    for pattern in [word, "(?i)QUICK_BROWN_FOX_JUMPS", r"\bQuick\w+jumps\b", "absent|brown_fox"] {
        assert_eq!(matches(&view, pattern).lines().count(), word.len() + 4, "{pattern}");
    }
    for pattern in ["Quick_brown.*lazy_dog", "fox_jumps +lazy", "lazy_dog$"] {
        assert!(matches(&view, pattern).starts_with("far:1:"), "{pattern}");
    }
}

#[test]
fn a_large_file_with_only_the_ngrams_of_a_pattern_is_ruled_out_by_its_pieces() {
    let (_outer, root) = scratch();
    fs::write(root.join("a"), "\n".repeat(2 * PIECE) + "Alphab habet\n").unwrap();
    let view = open(&root);
    build_index(&view);
    for (pattern, is_ruled_out) in [("alphabet", true), ("Alphab", false)] {
        assert_eq!(may_match(&view, "a", pattern), Some(true));
        let query = IndexQuery::of(&regex_syntax::parse(pattern).unwrap());
        let (store, state) = (&view.workspace.index, view.workspace.state());
        let candidates = Candidates::of(store, state, view.guards(), &query, false).unwrap();
        let file = File::open(root.join("a")).unwrap();
        let opened = (&file, &FileStamp::of(&file.metadata().unwrap()));
        let answer = candidates.is_ruled_out_by_pieces(opened, None, &mut Vec::new(), &|| false);
        assert_eq!(answer.unwrap(), is_ruled_out);
    }
}

#[test]
fn retention_bounds_the_size_and_the_age_of_the_index() {
    let (_outer, root) = scratch();
    for number in 0..300 {
        fs::write(root.join(number.to_string()), format!("alpha {number}\n")).unwrap();
    }
    let day = Duration::from_secs(24 * 60 * 60);
    let retention = Retention { max_age: Some(day), max_bytes: Some(20_000) };
    let view =
        View::new(open(&root).workspace, Settings { retention, ..Settings::default() }.into());
    let state = view.workspace.state();
    let is_kept_by = |retention| {
        prune_index(state, &retention).unwrap();
        state.join("index/base").exists()
    };
    build_index(&view);
    assert!((5000..=10_000).contains(&state.stamp("index/base").unwrap().size));
    assert_eq!(matches(&view, "alpha").lines().count(), 300);
    assert!(is_kept_by(retention));
    assert!(!is_kept_by(Retention { max_bytes: Some(9000), ..retention }));

    build_index(&view);
    let written = std::time::SystemTime::now() - 2 * day;
    File::open(state.join("index/base")).unwrap().set_modified(written).unwrap();
    assert!(is_kept_by(Retention { max_age: None, max_bytes: None }));
    assert!(!is_kept_by(retention));
}
