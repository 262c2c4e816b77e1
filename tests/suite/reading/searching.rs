//! `filesystem_search`.

use proptest::prelude::*;
use proptest::test_runner::TestRunner;

use super::*;
use crate::support::seeded;

fn search(bytes: impl AsRef<[u8]>, arguments: Value) -> Reply {
    let scratch = Scratch::new();
    scratch.write("f", bytes);
    scratch.serve().call(SEARCH, arguments)
}

#[test]
fn each_output_counts_matching_lines() {
    let scratch = Scratch::new();
    scratch.write("b", "x x\ny\nx");
    scratch.write("a/.c", "x\n");
    let mut server = scratch.serve();
    let expected = json!({"matches": "a/.c:1:x\nb:1:x x\nb:3:x\n", "count": 3, "truncated": false, "withheld": 0});
    assert_eq!(server.call(SEARCH, json!({"pattern": "x"})).fields, expected);
    for (output, most, matches, count) in [
        ("files", 9, "a/.c\nb\n", 3),
        ("count", 9, "a/.c:1\nb:2\n", 3),
        ("files", 1, "a/.c\n", 1),
        ("count", 1, "a/.c:1\n", 3),
    ] {
        let reply =
            server.call(SEARCH, json!({"pattern": "x", "output": output, "max_results": most}));
        assert_eq!((reply.text("matches"), &reply["count"]), (matches, &json!(count)));
        assert_eq!(reply["truncated"], most == 1);
    }
}

#[test]
fn patterns_are_regexes_unless_literal() {
    let text = "a.c(\nabc\nÉTÉ\n";
    assert_eq!(search(text, json!({"pattern": "^a.c"}))["count"], 2);
    assert_eq!(search(text, json!({"pattern": "a.c(", "literal": true}))["count"], 1);
    assert_eq!(search(text, json!({"pattern": "été"}))["count"], 0);
    assert_eq!(search(text, json!({"pattern": "été", "ignore_case": true}))["count"], 1);
    for (pattern, cause) in [
        ("a.c(", "`literal`"),
        ("a)(b", "unopened"),
        (r"a\nb", "span lines"),
        ("(?=a)", "look-around"),
        (r"(\w{999}){999}", "size"),
    ] {
        search(text, json!({"pattern": pattern})).fails("INVALID_ARGUMENTS").says(cause);
    }
}

#[test]
fn a_file_matches_alike_however_it_was_saved() {
    let utf16 = "\u{feff}año\r\nb\r\n".encode_utf16().flat_map(u16::to_be_bytes).collect();
    for bytes in ["año\nb\n".into(), "año\r\nb\r\n".into(), "\u{feff}año\nb".into(), utf16] {
        let bytes: Vec<u8> = bytes;
        assert_eq!(
            search(&bytes, json!({"pattern": "^(año|b)$"})).text("matches"),
            "f:1:año\nf:2:b\n"
        );
        assert_eq!(search(&bytes, json!({"pattern": r"\s$|^$"})).text("matches"), "");
    }
    assert_eq!(search("a\nb\r\n", json!({"pattern": r"\r$"})).text("matches"), "f:2:b\n");
    assert_eq!(
        search(b"a\xf1o=1\n", json!({"pattern": "o=1"})).text("matches"),
        "f:1:a\u{fffd}o=1\n"
    );
}

#[test]
fn a_search_of_no_file_says_so() {
    let scratch = with_files(&["a.c", "out/b.c"]);
    scratch.write(".gitignore", "out/\n");
    let mut server = scratch.serve();
    let mut search = |glob| server.call(SEARCH, json!({"pattern": "absent", "glob": glob})).ok();
    for glob in ["*.c,*.h", "out/*.c"] {
        search(glob).says("no file to search");
    }
    assert!(search("*.{c,h}")["message"].is_null());
}

#[test]
fn binary_files_are_passed_over() {
    assert_eq!(search("word\n\0", json!({"pattern": "word"}))["count"], 0);
    search("word\n\0", json!({"pattern": "word", "path": "f"})).fails("BINARY_FILE");
    let log = format!("{}\0\nword\n", "line\n".repeat(20_000));
    assert_eq!(search(log, json!({"pattern": "word"})).text("matches"), "f:20002:word\n");
}

#[test]
fn context_is_shown_as_git_grep_shows_it() {
    let scratch = Scratch::new();
    scratch.git_init();
    let server = std::cell::RefCell::new(scratch.serve());
    let cases = (prop::collection::vec("([abcdx]\n){0,25}", 3), 0..4usize);
    let result = TestRunner::new(seeded(40)).run(&cases, |(texts, context)| {
        for (path, text) in ["a.txt", "a/b", "c"].iter().zip(texts) {
            scratch.write(path, text);
        }
        scratch.write("last", "x\n");
        let by_git = scratch.git(&["grep", "--untracked", "-n", &format!("-C{context}"), "x"]);
        let reply = server.borrow_mut().call(SEARCH, json!({"pattern": "x", "context": context}));
        prop_assert_eq!(reply.text("matches"), by_git);
        Ok(())
    });
    result.unwrap();
}

#[test]
fn pages_hold_every_match_once_and_in_order() {
    let scratch = with_small_results();
    let server = std::cell::RefCell::new(scratch.serve());
    let files = prop::collection::vec("((x|a|a|xa{90}|a{400})\n){0,14}", 6);
    let result = TestRunner::new(seeded(40)).run(
        &(files, 1..30usize, 0..3usize),
        |(texts, most, context)| {
            let mut expected = Vec::new();
            for (path, text) in ["a", "b/a", "b/b", "b/c/d", "c", "d"].iter().zip(&texts) {
                scratch.write(path, text);
                let hits = (1..).zip(text.lines()).filter(|(_, line)| line.contains('x'));
                expected.extend(hits.map(|(number, line)| format!("{path}:{number}:{line}")));
            }
            let arguments = json!({"pattern": "x", "max_results": most, "context": context});
            let mut found = Vec::new();
            for page in pages(&mut server.borrow_mut(), SEARCH, arguments) {
                let hits: Vec<_> = page
                    .text("matches")
                    .lines()
                    .filter(|line| line.contains(':'))
                    .map(str::to_owned)
                    .collect();
                prop_assert!(page.text("matches").len() <= 1024 && hits.len() <= most);
                prop_assert!(
                    page["count"] == hits.len() && (expected.is_empty() || !hits.is_empty())
                );
                found.extend(hits);
            }
            prop_assert_eq!(found, expected);
            Ok(())
        },
    );
    result.unwrap();
}

#[test]
fn a_long_line_is_shown_around_its_match_with_the_way_to_the_rest() {
    // The first is within one piece of a line, the second in an overlap, the third past two seams.
    for before in [1 << 20, (4 << 20) + 1000, 9 << 20] {
        let scratch = Scratch::new();
        let (start, end) = ("é".repeat(before / 2), "b".repeat(1 << 20));
        scratch.write("f", format!("\u{feff}one\n{start}needle{end}\nneedle\n"));
        let mut server = scratch.serve();
        let reply = server.call(SEARCH, json!({"pattern": "needle"}));
        let lines: Vec<_> = reply.text("matches").lines().collect();
        assert_eq!(lines[1..], ["f:3:needle"]);
        let (part, offset) =
            lines[0].split_once(" [part of a long line, from start_byte ").unwrap();
        let part = part.strip_prefix("f:2:").unwrap();
        assert!(part.contains("éneedleb") && part.len() < 1000);
        let offset: u64 = offset.trim_end_matches(']').parse().unwrap();
        let read =
            server.call(READ, json!({"path": "f", "start_byte": offset, "max_bytes": part.len()}));
        assert_eq!(read.text("content"), part);
        assert_eq!(server.call(SEARCH, json!({"pattern": "^b|é$"}))["count"], 0);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn memory_stays_flat_on_one_huge_line() {
    let scratch = Scratch::new();
    let path = scratch.write("f", "a".repeat(100_000));
    let mut file = std::fs::File::options().append(true).open(path).unwrap();
    file.set_len(200 << 20).unwrap();
    std::io::Write::write_all(&mut file, b"\nneedle\n").unwrap();
    let mut server = scratch.serve();
    assert_eq!(server.call(SEARCH, json!({"pattern": "needle"})).text("matches"), "f:2:needle\n");
    assert_eq!(
        server.call(READ, json!({"path": "f", "start_line": 2})).text("content"),
        "needle\n"
    );
    assert_eq!(server.call(READ, json!({"path": "f"}))["next_byte"], 38_999);
    crate::support::stress::assert_peak_memory_below(server.pid(), 64);
}

#[cfg(target_os = "linux")]
#[test]
fn an_endless_scan_holds_nothing_up_and_ends_when_cancelled() {
    let scratch = with_files(&["small"]);
    let path = scratch.write("sparse", "a".repeat(100_000));
    std::fs::File::options().write(true).open(path).unwrap().set_len(1 << 41).unwrap();
    let mut server = scratch.serve();
    let pid = server.pid();
    for (tool, arguments) in
        [(SEARCH, json!({"pattern": "needle"})), (READ, json!({"path": "sparse", "start_line": 2}))]
    {
        let id = server.begin_call(tool, arguments);
        server.call(READ, json!({"path": "small"})).ok();
        crate::support::wait_until("the scan to start", || crate::support::is_busy(pid));
        server.cancel(id);
        crate::support::wait_until("the scan to end", || !crate::support::is_busy(pid));
    }
}
