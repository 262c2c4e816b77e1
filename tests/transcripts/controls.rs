//! Tests of the runner itself: it can fail, it covers the product, and it replays what
//! `serve --save-session` records.

use libtest_mimic::Trial;

use crate::pattern::Bindings;
use crate::support::{Node, Scratch, json, tree};
use crate::{replay, script};

pub fn trials() -> Vec<Trial> {
    let tests: [(&str, fn()); 5] = [
        ("patterns_refuse_what_differs", patterns_refuse_what_differs),
        ("faulty_transcripts_fail", faulty_transcripts_fail),
        ("an_unmentioned_change_fails", an_unmentioned_change_fails),
        ("every_tool_and_code_appears", every_tool_and_code_appears),
        ("a_recording_replays", a_recording_replays),
    ];
    let trial = |(name, test): (&str, fn())| {
        Trial::test(format!("runner::{name}"), move || {
            test();
            Ok(())
        })
    };
    tests.map(trial).into()
}

fn play(source: impl AsRef<[u8]>) -> Result<(), String> {
    let lines = script::parse(source.as_ref()).map_err(|error| error.cause)?;
    replay::replay(&lines)
}

fn patterns_refuse_what_differs() {
    let [a, b] = ["a", "b"].map(|digit| format!("req_{}", digit.repeat(32)));
    let cases = [
        // A pattern, a frame that fits it, and one that does not.
        (json!({"a": 1}), json!({"a": 1}), json!({"a": 1, "b": 2})),
        (json!({"a": 1, "...": true}), json!({"a": 1, "b": 2}), json!({"b": 2})),
        (json!({"a": "{{:absent}}", "...": true}), json!({"b": 2}), json!({"a": null})),
        (json!([1]), json!([1]), json!([1, 2])),
        (json!([1, "{{...}}"]), json!([1, 2]), json!([])),
        (json!("{{:number}}"), json!(1), json!("1")),
        (json!("a.{{:text}}"), json!("a.\nb"), json!("ab")),
        (
            json!(["{{R:id}}", "is {{R}}"]),
            json!([a, format!("is {a}")]),
            json!([a, format!("is {b}")]),
        ),
        (json!([a, a]), json!([b, b]), json!([a, b])),
        (json!("{{UNBOUND}}"), json!("{{UNBOUND}}"), json!("other")),
        (json!({"{{json}}": [1]}), json!("[ 1 ]"), json!("[2]")),
    ];
    for (pattern, fitting, other) in cases {
        assert_eq!(Bindings::default().accept(&pattern, &fitting), Ok(()));
        let refused = Bindings::default().accept(&pattern, &other).is_err();
        assert!(refused, "{pattern} accepts {other}");
    }
}

fn faulty_transcripts_fail() {
    let ping = r#"> {"jsonrpc":"2.0","id":1,"method":"ping"}"#;
    let pong = r#"< {"jsonrpc":"2.0","id":1,"result":{}}"#;
    assert_eq!(play(format!("\u{feff}{ping}\r\n\r\n{pong}")), Ok(()));
    for (rest, cause) in [
        (String::new(), "an unexamined frame"),
        (pong.replace(":1", ":2"), "line 2: frame.id: expected 2"),
        (format!("@eof\n{pong}\n{pong}"), "line 4: no frame came"),
        (format!("{pong}\n@check a \"\""), "line 3: a: expected"),
        (format!("{pong}\n@admin-refuses list"), "expected exit 1"),
        ("@chekc a".into(), "not a step"),
    ] {
        let failure = play(format!("{ping}\n{rest}")).unwrap_err();
        assert!(failure.contains(cause), "{failure}");
    }
}

fn an_unmentioned_change_fails() {
    let write = r#"@config "filesystem: {default-action: allow}"
@include handshake-2025-11-25
> {"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"filesystem_write_file","arguments":{"path":"a","content":"x"}}}
< "{{:any}}"
"#;
    assert!(play(write).unwrap_err().contains("unmentioned change: a"));
    assert_eq!(play(format!("{write}@check a \"x\"")), Ok(()));
}

fn a_recording_replays() {
    let scratch = Scratch::new();
    let template = "{{NAME}} {{name:text}}\n";
    scratch.write("a.txt", template);
    let file = scratch.root.join("session.txt");
    let mut server = scratch.serve_with(&["--save-session", file.to_str().unwrap()]);
    server.call("filesystem_read_file", json!({"path": "a.txt"})).ok();
    server.send_bytes(b"not \xFF JSON\n");
    assert_eq!(server.receive()["error"]["code"], -32700);
    let id = server.ask("filesystem_write_file", json!({"path": "a.txt", "content": "new\n"}));
    scratch.approve(&id);
    server.resume(&id).outcome("SUCCEEDED");
    drop(server);

    // Frames are all that is recorded. The author adds the files and the person's step, and takes
    // the workspace's path out.
    let workspace = regex::escape(json!(scratch.workspace).to_string().trim_matches('"'));
    let recording = scratch.bytes(file);
    let recording = regex::bytes::Regex::new(&workspace).unwrap().replace(&recording, b"{{:text}}");
    let resume = memchr::memmem::rfind(&recording, b"\n> ").unwrap();
    let transcript = [
        format!("@file a.txt {}\n", json!(template)).as_bytes(),
        &recording[..resume],
        format!("\n@admin approve {id} <<< APPROVE").as_bytes(),
        &recording[resume..],
        br#"@check a.txt "new\n""#,
    ]
    .concat();
    assert_eq!(play(transcript), Ok(()));
}

fn every_tool_and_code_appears() {
    /// These need a broken machine, a remote host or a bulky input, so other tests have them.
    const ELSEWHERE: &str = "AuditUnavailable Busy Cancelled ConnectionFailed ConnectionLost \
        GitFailed Internal IoError LimitExceeded PermissionDenied SpawnFailed";
    let mut all = String::new();
    for node in tree(&replay::fixtures()).into_values() {
        if let Node::File(bytes) = node {
            all += &String::from_utf8_lossy(&bytes).replace('_', "").to_lowercase();
        }
    }
    let appears = |key: &str, name: &str| {
        all.contains(&format!(r#""{key}":{}"#, name.replace('_', "").to_lowercase()))
    };

    let list = Scratch::new().serve().request("tools/list", json!({}));
    for tool in list["result"]["tools"].as_array().unwrap() {
        assert!(appears("name", &tool["name"].to_string()), "{tool}");
    }
    for code in ["-32700", "-32600", "-32601", "-32602", "-32603", "-32022"] {
        assert!(appears("code", code), "{code}");
    }
    let (_, codes) = include_str!("../../src/base/error.rs").split_once("enum Code {").unwrap();
    let codes = codes.lines().map(str::trim).take_while(|line| *line != "}");
    for code in codes.filter_map(|line| line.strip_suffix(',').filter(|_| !line.contains(' '))) {
        let is_elsewhere = ELSEWHERE.split(' ').any(|name| name == code);
        assert!(is_elsewhere || appears("code", &format!("\"{code}\"")), "{code}");
    }
}
