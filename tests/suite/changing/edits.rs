//! Replacing text: the bytes that result, and what a refusal tells the model.

use super::*;

#[test]
fn an_edit_changes_only_the_bytes_asked_for() {
    let (little, big) = (u16::to_le_bytes, u16::to_be_bytes);
    let cases: [(&[u8], &str, &str, &[u8]); 14] = [
        (b"a\r\nx=1\r\nb\r\n", "x=1", "x=2\ny=3", b"a\r\nx=2\r\ny=3\r\nb\r\n"),
        (b"a\r\nb\r\n", "a\nb\n", "c\n", b"c\r\n"),
        (b"a\r\nb\r\n", "\nb", "", b"a\r\n"),
        (b"a\nb\n", "a\r\nb", "c\r\nd", b"c\nd\n"),
        (b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc"),
        (b"a\r\nb\nc\r\nd\n", "a\nb\nc\n", "a\nB\nB\nc\n", b"a\r\nB\nB\nc\r\nd\n"),
        (b"a\rb\r", "b", "c", b"a\rc\r"),
        (b"one line", "one", "two\r\nthree", b"two\r\nthree line"),
        (b"cost\n", "cost", "$1 \\0 $&", b"$1 \\0 $&\n"),
        (b"# a\xF1o\nn=1\n", "n=1", "n=2", b"# a\xF1o\nn=2\n"),
        (b"\xEF\xBB\xBFa\nb\n", "a\n", "é\n", b"\xEF\xBB\xBF\xC3\xA9\nb\n"),
        (b"\xEF\xBB\xBFa\n", "\u{feff}a", "\u{feff}b", b"\xEF\xBB\xBFb\n"),
        (&utf16("a\r\nb\r\n", little), "a\n", "🦀\nc\n", &utf16("🦀\r\nc\r\nb\r\n", little)),
        (&utf16("año\n", big), "ñ", "n", &utf16("ano\n", big)),
    ];
    let (scratch, mut server) = allowed(&[]);
    for (before, old, new, after) in cases {
        scratch.write("f", before);
        edit(&mut server, json!([replacing("f", old, new)])).outcome("SUCCEEDED");
        assert_eq!(scratch.bytes("f").escape_ascii().to_string(), after.escape_ascii().to_string());
    }
}

#[test]
fn a_refusal_says_how_to_get_it_right() {
    let code = "fn main() {\n    if ready {\n        launch(1);\n    }\n}\n";
    let cases = [
        ("max=10\nx=1\n", "x=1", "x=2", "AMBIGUOUS_MATCH", "lines 1 and 2"),
        ("aaa\n", "aa", "b", "AMBIGUOUS_MATCH", "line 1"),
        ("a\r\nb\r\na\r\nb\r\n", "a\nb", "c", "AMBIGUOUS_MATCH", "lines 1 and 3"),
        (code, "", "launch(2);", "NO_MATCH", "\n        launch(1);"),
        (
            code,
            "if ready {\n    launch(1);\n}",
            "}",
            "NO_MATCH",
            "line 2, is:\n    if ready {\n        launch(1);\n    }",
        ),
        (code, "lunch(1);", "dine();", "NO_MATCH", "line 3, is:\n        launch(1);"),
        (code, "fn main() {\n    if set {", "x", "NO_MATCH", "first difference is on line 2"),
        ("a\nlimit = 9\n", "limit = 5", "limit = 9", "ALREADY_APPLIED", "on line 2"),
        (code, "lunch(1);", "}", "NO_MATCH", "launch(1);"),
        ("limit = 90\n", "limit = 5", "limit = 9", "NO_MATCH", "limit = 90"),
        ("size\u{a0}= 1\n", "size = 1", "x", "NO_MATCH", "line 1 has U+00A0"),
        ("cafe\u{301} = 1\n", "café = 1", "x", "NO_MATCH", "line 1 has U+0301"),
        ("\tgo()\n", "    go()", "x", "NO_MATCH", "line 1 has a tab"),
        ("go()  \nstop()\n", "go()\nstop()", "x", "NO_MATCH", "line 1 ends in spaces"),
        ("go()\rstop()\r", "go()\nstop()", "x", "NO_MATCH", "has a CR"),
        ("go()\r\nstop()", "go()\nstop()\n", "x", "NO_MATCH", "none after its last line"),
        ("", "a", "b", "NO_MATCH", "file is empty"),
        ("a\0b", "a", "b", "BINARY_FILE", "3 bytes"),
    ];
    let (scratch, mut server) = allowed(&[]);
    for (before, old, new, code, says) in cases {
        scratch.write("f", before);
        edit(&mut server, json!([replacing("f", old, new)]))
            .outcome("REFUSED")
            .fails(code)
            .says(says);
        assert_eq!(scratch.read("f"), before);
    }
}

#[test]
fn text_that_an_encoding_may_not_hold_is_refused() {
    let (scratch, mut server) = allowed(&[]);
    let named = |old, new, encoding| json!([{"path": "f", "old_text": old, "new_text": new, "encoding": encoding}]);
    scratch.write("f", b"a\xF1o\n");
    edit(&mut server, json!([replacing("f", "o", "ó")])).fails("ENCODING").says("`encoding`");
    edit(&mut server, json!([replacing("f", "año", "x")])).fails("NO_MATCH").says("`encoding`");
    edit(&mut server, named("o", "→", "latin1")).fails("ENCODING").says("'→'");
    edit(&mut server, named("o", "ó", "utf-8")).fails("ENCODING").says("not UTF-8");
    let label = "klingon".repeat(1000);
    let unknown = edit(&mut server, named("o", "x", &label)).fails("ENCODING");
    assert!(unknown.message().len() < 1000);
    edit(&mut server, named("año", "años é", "latin1")).outcome("SUCCEEDED");
    assert_eq!(scratch.bytes("f"), b"a\xF1os \xE9\n");

    scratch.write("f", b"\xC3\xA9\xC3\xA9 o \xFF");
    edit(&mut server, named("o", "ó", "utf-8")).outcome("SUCCEEDED");
    assert_eq!(scratch.bytes("f"), b"\xC3\xA9\xC3\xA9 \xC3\xB3 \xFF");

    // The second byte of 表 is a backslash, which must not match.
    scratch.write("f", b"\x95\x5C \\\n");
    let everywhere = json!([{"path": "f", "old_text": "\\", "new_text": "/", "all": true}]);
    edit(&mut server, everywhere).fails("ENCODING").says("middle of a character");
    edit(&mut server, named("\\", "¥", "shift_jis")).fails("ENCODING").says("'¥'");
    edit(&mut server, named("\\", "示", "shift_jis")).outcome("SUCCEEDED");
    assert_eq!(scratch.bytes("f"), b"\x95\x5C \x8E\xA6\n");

    // The same among many replacements, which each see only parts of the file.
    let numbered: String = (0..5000).map(|n| format!("<{n}>\n")).collect();
    scratch.write("f", [b"\x95\x5C\n", numbered.as_bytes(), b"\\\n"].concat());
    let mut many: Vec<_> = (0..40).map(|n| replacing("f", &format!("<{n}>"), "x")).collect();
    many.push(json!({"path": "f", "old_text": "\\", "new_text": "/", "all": true}));
    edit(&mut server, many.into()).fails("ENCODING").says("middle of a character");

    // No encoding of that kind can have written these quotation marks.
    scratch.write("f", b"\x93yes\x94\n");
    edit(&mut server, json!([replacing("f", "yes", "no")])).outcome("SUCCEEDED");
    assert_eq!(scratch.bytes("f"), b"\x93no\x94\n");

    scratch.write("f", b"\xFF\xFEa\0\x00\xD8");
    edit(&mut server, json!([replacing("f", "a", "b")])).fails("ENCODING").says("UTF-16LE");
}

#[test]
fn changes_apply_in_order_and_are_counted_once() {
    let (scratch, mut server) = allowed(&[("a", "x x\ny\n"), ("b", "1\n")]);
    let all = json!({"path": "a", "old_text": "x", "new_text": "xx", "all": true});
    let changes = json!([all, replacing("./a", "xx xx", "z\nw"), replacing("b", "1", "2")]);
    let reply = edit(&mut server, changes).outcome("SUCCEEDED");
    assert_eq!((scratch.read("a"), scratch.read("b")), ("z\nw\ny\n".into(), "2\n".into()));
    assert_eq!((&reply["additions"], &reply["deletions"]), (&json!(3), &json!(2)));
    let read = server.call("filesystem_read_file", json!({"path": "b"}));
    let second = json!({"path": "b", "op": "modify", "additions": 1, "deletions": 1, "new_hash": read["sha256"]});
    assert_eq!(reply["files"][1], second);
}

#[test]
fn many_replacements_in_several_files_keep_their_order() {
    let text = |word| (0..3000).map(|n| format!("{word} {n};\r\n")).collect::<String>();
    let (scratch, mut server) = allowed(&[("a", &text("old"))]);
    scratch.write("b", utf16(&text("old"), u16::to_le_bytes));
    let steps =
        |from, to| (0..3000).map(move |n| (format!("{from} {n};\n"), format!("{to} {n};\n")));
    let mut changes: Vec<Value> = (steps("old", "mid").chain(steps("mid", "new").rev()))
        .flat_map(|(old, new)| ["a", "b"].map(|path| replacing(path, &old, &new)))
        .collect();
    changes.extend([replacing("b", "new 299", "x"), replacing("a", "absent", "x")]);
    let refused = edit(&mut server, json!(changes)).fails("AMBIGUOUS_MATCH");
    refused.says("changes[12000] failed").says("lines 300, 2991,");
    changes.truncate(12_000);
    changes.extend([moving("a", "c"), replacing("c", "new 7;", "seven")]);
    edit(&mut server, json!(changes)).outcome("SUCCEEDED");
    assert!(scratch.read("c") == text("new").replace("new 7;", "seven"));
    assert!(scratch.bytes("b") == utf16(&text("new"), u16::to_le_bytes));
}

#[test]
fn pipelined_edits_to_one_file_all_land() {
    let (scratch, mut server) = allowed(&[("f", "a\nb\nc\n")]);
    let calls = [("a", "1"), ("b", "2"), ("c", "3")].map(|(old, new)| {
        server.begin_call("filesystem_edit", json!({"changes": [replacing("f", old, new)]}))
    });
    for call in calls {
        server.reply(call).outcome("SUCCEEDED");
    }
    assert_eq!(scratch.read("f"), "1\n2\n3\n");
}

#[test]
fn one_character_of_a_huge_line_gives_bounded_results() {
    let line = |middle| format!("{0}{middle}{0}", "x".repeat(1 << 20));
    let (scratch, mut server) = allowed(&[("f", &line("key=1;value"))]);
    let missed = edit(&mut server, json!([replacing("f", "key=1;value=2", "y")])).fails("NO_MATCH");
    let many = edit(&mut server, json!([replacing("f", "xx", "y")])).fails("AMBIGUOUS_MATCH");
    let made = edit(&mut server, json!([replacing("f", "=1", "=2")])).outcome("SUCCEEDED");
    assert!(scratch.read("f") == line("key=2;value"));
    for reply in [missed, many, made] {
        assert!(reply.fields.to_string().len() < 2000, "{reply}");
    }
}

#[test]
fn arguments_that_would_be_ignored_are_refused() {
    let (scratch, mut server) = allowed(&[("f", "a\n")]);
    let dry_run = json!({"changes": [replacing("f", "a", "b")], "dry_run": true});
    server.call("filesystem_edit", dry_run).outcome("REFUSED").says("dry_run");
    for (changes, says) in [
        (json!([]), "empty"),
        (json!([{"path": "f", "oldText": "a", "new_text": "b"}]), "`old_text`"),
        (json!([{"path": "f", "old_text": "a"}]), "needs `new_text`"),
        (json!([{"op": "delete", "path": "f", "old_text": "a"}]), "takes no `old_text`"),
    ] {
        edit(&mut server, changes).fails("INVALID_ARGUMENTS").says(says);
    }
    assert_eq!(scratch.read("f"), "a\n");
}

#[test]
fn an_optional_argument_left_empty_is_absent() {
    let (scratch, mut server) = allowed(&[]);
    let write = json!({"path": "f", "content": "a\n", "expected_hash": ""});
    server.call("filesystem_write_file", write).outcome("SUCCEEDED");
    let filled = json!({
        "op": "replace", "path": "f", "old_text": "a", "new_text": "b", "all": false,
        "content": "", "to": "", "expected_hash": "", "encoding": "",
    });
    edit(&mut server, json!([filled])).outcome("SUCCEEDED");
    let patch = json!({"patch": "--- f\n+++ f\n@@\n-b\n+c\n", "path": "", "expected_hash": ""});
    server.call("filesystem_apply_patch", patch).outcome("SUCCEEDED");
    assert_eq!(scratch.read("f"), "c\n");
}

#[test]
fn an_edit_that_changes_nothing_does_not_claim_to() {
    let (_scratch, mut server) = allowed(&[("f", "a\r\n")]);
    let reply = edit(&mut server, json!([replacing("f", "\r\n", "\n")])).says("Nothing changed");
    assert_eq!(reply.says("`exact`")["changed"], false);
}

#[test]
fn secret_files_answer_no_guess() {
    let (scratch, mut server) =
        allowed(&[(".env", "PW=fake42\n"), (".env.example", "PW=\n"), ("d/.env", "")]);
    std::fs::hard_link(scratch.path(".env"), scratch.path("twin")).unwrap();
    let before = scratch.tree();
    for change in [
        replacing(".env", "PW=f", "x"),
        replacing(".env", "wrong", "x"),
        replacing("twin", "wrong", "x"),
        moving(".env", "open"),
        moving("twin", "open"),
        moving("d", "e"),
        json!({"op": "delete", "path": ".env", "expected_hash": "0"}),
    ] {
        let reply = edit(&mut server, json!([change])).fails("SECRET_FILE");
        assert!(!reply.fields.to_string().contains("fake42"));
    }
    for patch in [
        "--- a/.env\n+++ b/.env\n@@\n-PW=\n+x\n",
        "diff --git a/.env b/x\ncopy from .env\ncopy to x\n",
    ] {
        server.call("filesystem_apply_patch", json!({"patch": patch})).fails("SECRET_FILE");
    }
    assert_eq!(scratch.tree(), before);
    let same =
        server.call("filesystem_write_file", json!({"path": ".env", "content": "PW=fake42\n"}));
    assert_eq!((&same["changed"], &same["previous_hash"]), (&json!(true), &Value::Null));
    edit(&mut server, json!([replacing(".env.example", "PW=", "KEY=")])).outcome("SUCCEEDED");
}

#[test]
fn an_insertion_that_is_in_place_is_not_repeated() {
    for (file, old, new) in [
        ("import os\nimport re\n", "import os", "import os\nimport re"),
        ("import os\r\nimport re\r\n", "import os\n", "import os\nimport re\n"),
        ("    #[test]\n    fn a() {}\n", "fn a()", "#[test]\n    fn a()"),
        ("import os\nimport os.path\n", "import os", "import os\nimport os.path"),
        ("f(a, b)\n", "f(a", "f(a, b"),
    ] {
        let (scratch, mut server) = allowed(&[("f", file)]);
        edit(&mut server, json!([replacing("f", old, new)])).fails("ALREADY_APPLIED");
        assert_eq!(scratch.read("f"), file);
    }
}

#[test]
fn an_insertion_that_only_looks_in_place_is_made() {
    for (file, old, new) in [
        ("import os\nimport requests\n", "import os", "import os\nimport re"),
        ("import os\nimport re.x\n", "import os", "import os\nimport re"),
        ("f(a, bc)\n", "f(a", "f(a, b"),
        ("g(f(a))\n", "f(a)", "f(a))"),
        ("a\n\nb\n", "a\n", "a\n\n"),
    ] {
        let (scratch, mut server) = allowed(&[("f", file)]);
        edit(&mut server, json!([replacing("f", old, new)])).outcome("SUCCEEDED");
        assert_eq!(scratch.read("f"), file.replace(old, new));
    }
}
