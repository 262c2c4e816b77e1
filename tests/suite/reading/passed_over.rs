//! What a search cannot see at first, and the patterns that are hard on it.

use super::*;

#[test]
fn a_search_that_finds_nothing_names_other_encodings_and_can_read_them() {
    let scratch = Scratch::new();
    scratch.write("latin.txt", b"un caf\xe9\n");
    scratch.write(
        "wide.txt",
        "un thé\n".encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
    );
    let mut server = scratch.serve();
    server.call(SEARCH, json!({"pattern": "café"})).ok().says("Not UTF-8: latin.txt and 1 more.");
    server.call(SEARCH, json!({"pattern": "th"})).ok().says("Not UTF-8: wide.txt.");
    assert!(server.call(SEARCH, json!({"pattern": "caf"}))["message"].is_null());
    for (pattern, encoding, line) in
        [("café", "latin-1", "latin.txt:1:un café\n"), ("thé", "utf-16le", "wide.txt:1:un thé\n")]
    {
        let found = server.call(SEARCH, json!({"pattern": pattern, "encoding": encoding}));
        assert_eq!(found["matches"], line);
    }
    server.call(SEARCH, json!({"pattern": "a", "encoding": "klingon"})).fails("ENCODING");
}

#[cfg(unix)]
#[test]
fn a_search_that_finds_nothing_names_the_links_that_it_did_not_follow() {
    let scratch = with_files(&["shared/a.rs", "app/b.txt"]);
    scratch.symlink("../shared", "app/lib");
    let search = json!({"pattern": "word", "path": "app", "glob": "*.rs"});
    scratch.serve().call(SEARCH, search).ok().says("not followed: app/lib.");
}

#[test]
fn a_wide_pattern_matches_alike_in_short_lines_and_in_long_ones() {
    let (scratch, pad) = (Scratch::new(), " ".repeat(20_000));
    let lines =
        ["x ab", "xab", "ab x", "", "é ab"].map(|line| format!("{line}\r\n{pad}{line}\r\n"));
    scratch.write("a", lines.concat());
    let mut server = scratch.serve();
    for (pattern, count) in [(r"\bab$", 4), ("^ab", 1), ("^$", 1), ("é.a", 2), ("^ *$", 2)] {
        let search = json!({"pattern": format!("{pattern}|q{{3000}}"), "output": "count"});
        assert_eq!(server.call(SEARCH, search)["count"], count, "{pattern}");
    }
}

#[test]
fn the_edge_of_a_piece_is_no_word_boundary() {
    let scratch = Scratch::new();
    scratch.write("a", format!("-{}-\n", "a".repeat(9 << 20)));
    let mut server = scratch.serve();
    assert_eq!(server.call(SEARCH, json!({"pattern": r"[^-]a\b[^-]|[^-]\baa"}))["count"], 0);
    server.call(SEARCH, json!({"pattern": "-a+-"})).ok().says("can be missed: a.");
}

#[test]
fn cancelled_searches_free_their_threads_even_within_one_line() {
    let scratch = with_files(&["small"]);
    scratch.write("huge", "a".repeat(4_000_000));
    let mut server = scratch.serve();
    let slow = json!({"pattern": "a[ab]{5000}[cd]", "path": "huge"});
    let calls: Vec<_> = (0..8).map(|_| server.begin_call(SEARCH, slow.clone())).collect();
    server.ping();
    for call in calls {
        server.cancel(call);
    }
    assert_eq!(server.call(SEARCH, json!({"pattern": "word", "path": "small"}))["count"], 1);
    #[cfg(target_os = "linux")]
    crate::support::wait_until("every thread is asleep", || !crate::support::is_busy(server.pid()));
}
