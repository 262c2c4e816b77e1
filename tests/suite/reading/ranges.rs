//! `filesystem_read_file`: ranges, encodings, images and refusals.

use base64::Engine;
use proptest::prelude::*;
use proptest::test_runner::TestRunner;
use sha2::{Digest, Sha256};

use super::*;
use crate::support::seeded;

fn read(bytes: impl AsRef<[u8]>, mut arguments: Value) -> Reply {
    let scratch = Scratch::new();
    scratch.write("file", bytes);
    arguments["path"] = json!("file");
    scratch.serve().call(READ, arguments)
}

fn utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(unit).collect()
}

#[test]
fn a_file_comes_back_as_stored_with_its_hash() {
    let text = "a\r\nb\nc";
    let expected = json!({
        "path": "file", "size": 6, "sha256": hex::encode(Sha256::digest(text)), "content": text,
        "start_line": 1, "end_line": 3, "truncated": false,
    });
    assert_eq!(read(text, json!({})).ok().fields, expected);
    let empty = read("", json!({"start_line": -1})).ok();
    assert_eq!((empty.text("content"), &empty["end_line"]), ("", &json!(0)));
}

#[test]
fn lines_are_chosen_from_either_end() {
    let scratch = Scratch::new();
    scratch.write("ends", "1\n2\n3\n");
    scratch.write("open", "1\n\n3");
    let mut server = scratch.serve();
    for (path, start, most, content, first, next) in [
        ("ends", -1, None, "3\n", 3, None),
        ("ends", -2, Some(1), "2\n", 2, Some(3)),
        ("ends", i64::MIN, None, "1\n2\n3\n", 1, None),
        ("ends", 2, Some(2), "2\n3\n", 2, None),
        ("ends", 1, Some(u64::MAX), "1\n2\n3\n", 1, None),
        ("open", -2, None, "\n3", 2, None),
        ("open", 2, Some(1), "\n", 2, Some(3)),
    ] {
        let page = server.call(READ, json!({"path": path, "start_line": start, "max_lines": most}));
        let got = (page.text("content"), page["start_line"].as_u64(), page["next_line"].as_u64());
        assert_eq!(got, (content, Some(first), next), "{path} from {start}");
    }
    for path in ["ends", "open"] {
        let past = server.call(READ, json!({"path": path, "start_line": i64::MAX}));
        assert_eq!(past.ok().says("ends at line 3").text("content"), "");
    }
}

#[test]
fn byte_ranges_never_split_a_character() {
    let scratch = Scratch::new();
    scratch.write("utf8", "a\né🦀z");
    scratch.write("utf16", utf16("\u{feff}a🦀z", u16::to_le_bytes));
    scratch.write("mangled", "\u{fffd}🦀");
    scratch.write("invalid", b"\xff\xff\xf0\x9f\xa6\x80");
    let mut server = scratch.serve();
    for (path, start, most, content, next) in [
        ("mangled", 0, 5, "\u{fffd}", Some(3)),
        ("invalid", 0, 5, "\u{fffd}\u{fffd}", Some(2)),
        ("utf8", 0, 3, "a\n", Some(2)),
        ("utf8", 2, 5, "é", Some(4)),
        ("utf8", 4, 1, "🦀", Some(8)),
        ("utf8", 5, 9, "z", None),
        ("utf8", u64::MAX, 1, "", None),
        ("utf16", 0, 4, "a", Some(4)),
        ("utf16", 5, 9, "z", None),
    ] {
        let page = server.call(READ, json!({"path": path, "start_byte": start, "max_bytes": most}));
        assert_eq!(
            (page.text("content"), page["next_byte"].as_u64()),
            (content, next),
            "{path} {start}"
        );
    }
}

#[test]
fn senseless_ranges_are_refused_by_name() {
    for (arguments, name) in [
        (json!({"start_line": 0}), "start_line"),
        (json!({"max_lines": 0}), "max_lines"),
        (json!({"max_bytes": 0}), "max_bytes"),
        (json!({"start_byte": -1}), "start_byte"),
        (json!({"start_line": 2, "start_byte": 2}), "not both"),
    ] {
        read("a\n", arguments).fails("INVALID_ARGUMENTS").says(name);
    }
}

#[test]
fn a_bom_decides_then_the_argument_then_utf8() {
    let marked = "\u{feff}año\r\n";
    for bytes in [marked.into(), utf16(marked, u16::to_le_bytes), utf16(marked, u16::to_be_bytes)] {
        assert_eq!(read(bytes, json!({"encoding": "shift_jis"})).text("content"), "año\r\n");
    }
    assert_eq!(read(b"a\xf1o", json!({"encoding": "latin-1"})).text("content"), "año");
    let lossy = read(b"a\xf1o", json!({})).ok().says("`encoding`");
    assert_eq!((lossy.text("content"), &lossy["lossy"]), ("a\u{fffd}o", &json!(true)));

    let unmarked = utf16("año", u16::to_le_bytes);
    read(&unmarked, json!({})).fails("BINARY_FILE").says("6 bytes").says("`encoding`");
    assert_eq!(read(&unmarked, json!({"encoding": "utf_16_le"})).text("content"), "año");
    read("a", json!({"encoding": "klingon"})).fails("ENCODING").says("klingon");
}

#[test]
fn images_are_known_by_their_bytes() {
    for (bytes, mime_type) in [
        (&b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"[..], "image/png"),
        (b"\xff\xd8\xff\xe0\0\x10JFIF", "image/jpeg"),
        (b"GIF89a\x01\0\x01\0", "image/gif"),
        (b"RIFF\x1a\0\0\0WEBPVP8L", "image/webp"),
    ] {
        let reply = read(bytes, json!({})).ok();
        let blocks = reply.result["content"].as_array().unwrap();
        let image = blocks.iter().find(|block| block["type"] == "image").unwrap();
        assert_eq!(image["mimeType"], mime_type);
        assert_eq!(image["data"], base64::engine::general_purpose::STANDARD.encode(bytes));
    }
    assert_eq!(read("GIF89a is a format\n", json!({})).text("content"), "GIF89a is a format\n");
    let mut large = b"\xff\xd8\xff".to_vec();
    large.resize(3 << 20, 1);
    read(&large, json!({})).fails("BINARY_FILE").says("cannot be scaled down");
    large.resize((32 << 20) + 1, 1);
    read(large, json!({})).fails("BINARY_FILE").says("32 MiB");
}

#[test]
fn the_classic_profile_reads_256_kib_whole() {
    let scratch = Scratch::new();
    let text = "1234567\n".repeat(32 << 10);
    scratch.write("fits", &text);
    scratch.write("over", format!("{text}x"));
    let mut classic = scratch.serve_with(&["--profile", "toolhub"]);
    assert!(classic.call("filesystem.read_file", json!({"path": "fits"})).text("content") == text);
    assert!(classic.call(READ, json!({"path": "over"})).text("content").len() < 40_000);
    assert!(scratch.serve().call(READ, json!({"path": "fits"})).text("content").len() < 40_000);
}

#[test]
fn a_large_file_is_read_anywhere_and_hashed_up_to_16_mib() {
    let scratch = Scratch::new();
    let block = |block: usize| format!("{block:015}\n").repeat(1024);
    let text: String = (0..1024).map(block).collect();
    scratch.write("limit", &text);
    scratch.write("over", format!("{text}end"));
    let mut server = scratch.serve();
    let deep =
        server.call(READ, json!({"path": "limit", "start_line": 900 * 1024, "max_lines": 2}));
    assert_eq!(deep.text("content"), "000000000000899\n000000000000900\n");
    assert_eq!(deep["sha256"], hex::encode(Sha256::digest(&text)));
    let tail = server.call(READ, json!({"path": "over", "start_line": -2}));
    assert_eq!(tail.text("content"), "000000000001023\nend");
    assert_eq!((&tail["start_line"], &tail["sha256"]), (&json!(1 << 20), &Value::Null));
}

#[test]
fn following_the_pages_gives_exactly_the_text() {
    let scratch = with_small_results();
    let server = std::cell::RefCell::new(scratch.serve());
    // U+0A0A and U+010A hold the byte of a line feed in UTF-16.
    let piece = prop_oneof![4 => "[a日\n]{0,40}(\r\n)?", 1 => "[日本]{300,700}", 1 => "[🦀\u{a0a}\u{10a}\u{fffd}]{0,300}"];
    let texts = prop::collection::vec(piece, 0..12).prop_map(|pieces| pieces.concat());
    let cases = (texts, 0..5, prop::option::of(1..9u64), prop::option::of(1..2000u64));
    let result = TestRunner::new(seeded(60)).run(&cases, |(text, form, max_lines, max_bytes)| {
        let marked = format!("\u{feff}{text}");
        let (bytes, encoding) = match form {
            0 => (text.clone().into_bytes(), None),
            1 => (marked.into_bytes(), None),
            2 => (utf16(&marked, u16::to_le_bytes), None),
            3 => (utf16(&marked, u16::to_be_bytes), None),
            _ => (encoding_rs::GB18030.encode(&text).0.into_owned(), Some("gb18030")),
        };
        scratch.write("file", bytes);
        let (mut joined, mut from) = (String::new(), (Value::Null, Value::Null));
        loop {
            let page = server.borrow_mut().call(READ, json!({
                "path": "file", "encoding": encoding, "max_lines": max_lines, "max_bytes": max_bytes,
                "start_line": from.0, "start_byte": from.1,
            }));
            let content = page.text("content");
            prop_assert!(content.len() <= 1024 && page["lossy"].is_null(), "{page}");
            prop_assert!(content.lines().count() as u64 <= max_lines.unwrap_or(u64::MAX));
            prop_assert_eq!(&page["start_line"], &json!(joined.matches('\n').count() + 1));
            joined += content;
            if page["truncated"] == false {
                prop_assert_eq!(joined, text);
                return Ok(());
            }
            prop_assert!(!content.is_empty());
            from = (page["next_line"].clone(), page["next_byte"].clone());
        }
    });
    result.unwrap();
}

#[test]
fn a_name_that_only_looks_the_same_is_pointed_out() {
    let scratch = with_files(&["cafe\u{301}/menu", "Shot 9.41\u{202f}AM.txt"]);
    let mut server = scratch.serve();
    for (typed, stored) in
        [("café/menu", "cafe\u{301}"), ("Shot 9.41 AM.txt", "Shot 9.41\u{202f}AM.txt")]
    {
        let reply = server.call(READ, json!({"path": typed}));
        // Some file systems take the two spellings as one name.
        if !scratch.exists(typed) {
            reply.fails("NOT_FOUND").says(stored);
        } else {
            reply.ok();
        }
    }
}

#[cfg(unix)]
#[test]
fn only_regular_files_open() {
    let scratch = with_files(&["folder/file"]);
    crate::support::run(scratch.command("mkfifo").arg(scratch.path("pipe")), "").ok();
    let mut server = scratch.serve();
    server.call(READ, json!({"path": "pipe"})).fails("NOT_A_FILE");
    server.call(SEARCH, json!({"pattern": "word", "path": "pipe"})).fails("NOT_A_FILE");
    assert_eq!(server.call(SEARCH, json!({"pattern": "word"}))["count"], 1);
    server.call(READ, json!({"path": "folder"})).fails("NOT_A_FILE").says("directory");
    server.call(READ, json!({"path": "folder/file/x"})).fails("NOT_A_DIRECTORY");
    server.call(READ, json!({"path": "gone/x"})).fails("NOT_FOUND").says("gone does not exist");
}

#[test]
fn a_kept_hash_does_not_outlive_an_overwrite_that_restores_size_and_time() {
    let scratch = Scratch::new();
    let path = scratch.write("large", "a\n".repeat(50_000));
    let modified = path.metadata().unwrap().modified().unwrap();
    let is_old = || modified.elapsed().is_ok_and(|age| age.as_millis() > 1100);
    crate::support::wait_until("the file to be old enough for its hash to be kept", is_old);
    let mut server = scratch.serve();
    for line in ["a\n", "b\n"] {
        let text = line.repeat(50_000);
        if line == "b\n" {
            std::fs::write(&path, &text).unwrap();
            std::fs::File::options()
                .write(true)
                .open(&path)
                .unwrap()
                .set_modified(modified)
                .unwrap();
        }
        let expected = hex::encode(<sha2::Sha256 as sha2::Digest>::digest(text));
        for start_line in [1, 20_001] {
            let page = server
                .call("filesystem_read_file", json!({"path": "large", "start_line": start_line}));
            assert_eq!(page.ok()["sha256"], expected);
        }
    }
}
