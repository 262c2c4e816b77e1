//! Writing a whole file.

use super::*;

#[track_caller]
fn write(server: &mut Client, arguments: Value) -> Reply {
    server.call("filesystem_write_file", arguments)
}

#[test]
fn a_file_keeps_its_form_unless_exact() {
    let little = u16::to_le_bytes;
    let cases: [(&[u8], &str, &[u8]); 7] = [
        (b"a\r\nb\r\n", "c\nd\r\n", b"c\r\nd\r\n"),
        (b"a\r\nb\n", "c\nd\r\n", b"c\nd\r\n"),
        (b"\xEF\xBB\xBFa", "b", b"\xEF\xBB\xBFb"),
        (b"\xEF\xBB\xBFa", "\u{feff}b", b"\xEF\xBB\xBFb"),
        (&utf16("a\r\n", little), "é\n", &utf16("é\r\n", little)),
        (b"a\xF1o\r\n", "plain\n", b"plain\r\n"),
        (b"\0\xFF\r\n", "é\n", b"\xC3\xA9\n"),
    ];
    let (scratch, mut server) = allowed(&[]);
    for (before, content, after) in cases {
        for (exact, after) in [(false, after), (true, content.as_bytes())] {
            scratch.write("f", before);
            let reply =
                write(&mut server, json!({"path": "f", "content": content, "exact": exact})).ok();
            assert_eq!(scratch.bytes("f"), after);
            assert_eq!(reply["bytes_written"], after.len());
        }
    }
    scratch.write("f", b"a\xF1o\n");
    write(&mut server, json!({"path": "f", "content": "año\n"})).fails("ENCODING").says("`exact`");
    assert_eq!(scratch.bytes("f"), b"a\xF1o\n");
}

#[test]
fn hashes_chain_one_write_to_the_next() {
    let (scratch, mut server) = allowed(&[]);
    let first = write(&mut server, json!({"path": "f", "content": "abc"})).outcome("SUCCEEDED");
    let hash = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
    assert_eq!(
        (&first["created"], &first["previous_hash"], first.text("new_hash")),
        (&json!(true), &Value::Null, hash)
    );
    let again = json!({"path": "f", "content": "next", "expected_hash": hash.to_uppercase()});
    let second = write(&mut server, again.clone()).outcome("SUCCEEDED");
    assert_eq!((&second["created"], second.text("previous_hash")), (&json!(false), hash));
    write(&mut server, again).outcome("CONFLICT");
    write(&mut server, json!({"path": "missing", "content": "", "expected_hash": hash}))
        .outcome("CONFLICT");
    assert_eq!(scratch.tree().len(), 1);
}

#[test]
fn folders_are_made_only_when_asked_for() {
    let (scratch, mut server) = allowed(&[("file", "")]);
    write(&mut server, json!({"path": "a/b/c", "content": "x"}))
        .outcome("REFUSED")
        .says("create_parents");
    write(&mut server, json!({"path": "a/b/c", "content": "x", "create_parents": true}))
        .outcome("SUCCEEDED");
    assert_eq!(scratch.read("a/b/c"), "x");
    for (path, code) in [
        ("a", "NOT_A_FILE"),
        (".", "INVALID_PATH"),
        ("file/x", "NOT_A_DIRECTORY"),
        ("../ws-evil/x", "OUTSIDE_WORKSPACE"),
        ("a/.GIT/config", "PROTECTED_PATH"),
    ] {
        write(&mut server, json!({"path": path, "content": "x", "create_parents": true}))
            .fails(code);
    }
}

#[test]
fn writing_what_is_there_changes_nothing() {
    let (scratch, mut server) = allowed(&[("f", "same")]);
    let reply = write(&mut server, json!({"path": "f", "content": "same"})).ok();
    assert_eq!((&reply["changed"], &reply["change_id"]), (&json!(false), &Value::Null));
    assert_eq!(scratch.admin(&["changes", "--json"]).ok().json(), json!([]));
}

#[cfg(target_os = "linux")]
#[test]
fn a_name_that_only_looks_the_same_makes_no_twin() {
    let (scratch, mut server) = allowed(&[("cafe\u{301}.txt", "a"), ("9\u{202f}AM/f", "a")]);
    let before = scratch.tree();
    for (typed, stored) in [("café.txt", "cafe\u{301}.txt"), ("9 AM/f", "9\u{202f}AM")] {
        write(&mut server, json!({"path": typed, "content": "b", "create_parents": true}))
            .outcome("REFUSED")
            .says(stored);
        write(&mut server, json!({"path": typed, "content": "b"})).outcome("REFUSED").says(stored);
        edit(&mut server, json!([replacing(typed, "a", "b")])).fails("NOT_FOUND").says(stored);
    }
    assert_eq!(scratch.tree(), before);
    edit(&mut server, json!([moving("cafe\u{301}.txt", "café.txt")])).outcome("SUCCEEDED");
}

#[test]
fn a_whole_write_over_what_has_changed_since_it_was_read_is_a_conflict() {
    let (scratch, mut server) = allowed(&[("f", "1\n")]);
    let read = |server: &mut Client| server.call("filesystem_read_file", json!({"path": "f"})).ok();
    let write = |server: &mut Client, text| {
        server.call("filesystem_write_file", json!({"path": "f", "content": text}))
    };
    read(&mut server);
    write(&mut server, "2\n").outcome("SUCCEEDED");
    edit(&mut server, json!([replacing("f", "2", "3")])).outcome("SUCCEEDED");
    write(&mut server, "4\n").outcome("SUCCEEDED");

    scratch.write("f", "4\ntheirs\n");
    write(&mut server, "5\n").outcome("CONFLICT").says("since you last read it");
    edit(&mut server, json!([deleting("f"), creating("f", "5\n")])).outcome("CONFLICT");
    // An edit keeps their line, but does not show it.
    edit(&mut server, json!([replacing("f", "4", "5")])).outcome("SUCCEEDED");
    write(&mut server, "6\n").outcome("CONFLICT");
    assert_eq!(scratch.read("f"), "5\ntheirs\n");
    read(&mut server);
    write(&mut server, "6\n").outcome("SUCCEEDED");
}

#[test]
fn a_file_that_the_client_created_counts_as_read() {
    let (scratch, mut server) = allowed(&[("old", "0\n"), ("edited", "0\n")]);
    let write = |server: &mut Client, path, text| {
        server.call("filesystem_write_file", json!({"path": path, "content": text}))
    };
    write(&mut server, "new", "1\n").outcome("SUCCEEDED");
    write(&mut server, "old", "1\n").outcome("SUCCEEDED");
    edit(&mut server, json!([creating("created", "1\n"), replacing("edited", "0", "1")]))
        .outcome("SUCCEEDED");
    for (path, outcome) in [
        ("new", "CONFLICT"),
        ("old", "SUCCEEDED"),
        ("created", "CONFLICT"),
        ("edited", "SUCCEEDED"),
    ] {
        scratch.write(path, "1\ntheirs\n");
        write(&mut server, path, "2\n").outcome(outcome);
    }
}

#[test]
fn a_masks_placeholder_is_never_written() {
    let (scratch, mut server) = allowed(&[("f", "key\n")]);
    edit(&mut server, json!([replacing("f", "key", "[toolhub-masked]")])).outcome("REFUSED");
    assert_eq!(scratch.read("f"), "key\n");
}
