//! Frames that cannot be served. Each gets its error, with its id if that is certain, and the next
//! request works.

use crate::support::{Scratch, Value, json};

#[track_caller]
fn check(frame: &[u8], code: i64, id: Value) {
    let mut server = Scratch::new().serve();
    server.send_bytes([frame, b"\n"].concat());
    let reply = server.receive();
    assert_eq!((&reply["error"]["code"], &reply["id"]), (&json!(code), &id), "{reply}");
    server.ping();
}

#[test]
fn oversized_frame_is_refused_under_its_id_wherever_the_client_puts_it() {
    let body = format!(
        r#""jsonrpc":"2.0","method":"ping","params":{{"id":9,"x":"{}"}}"#,
        "x".repeat(33 << 20)
    );
    check(format!(r#"{{"id":"first",{body}}}"#).as_bytes(), -32600, json!("first"));
    check(format!(r#"{{{body},"id":70}}"#).as_bytes(), -32600, json!(70));
    check(format!("{{{body}}}").as_bytes(), -32600, Value::Null);
}

#[test]
fn invalid_utf8_is_refused_under_its_id() {
    check(
        b"{\"jsonrpc\":\"2.0\",\"method\":\"ping\",\"params\":{\"x\":\"\xff\"},\"id\":70}",
        -32700,
        json!(70),
    );
    check(b"{\"jsonrpc\":\"2.0\",\"method\":\"ping\",\"id\":\"\xff\"}", -32700, Value::Null);
}

#[test]
fn deep_nesting_is_refused_under_its_id() {
    let nested = "[".repeat(1 << 20) + &"]".repeat(1 << 20);
    let frame = format!(r#"{{"jsonrpc":"2.0","method":"ping","params":{{"x":{nested}}},"id":70}}"#);
    check(frame.as_bytes(), -32700, json!(70));
}

#[test]
fn an_id_of_any_size_returns_unchanged() {
    let scratch = Scratch::new();
    let id = "123456789012345678901234567890";
    let ran = crate::support::run(
        &mut scratch.hub_command(&["serve"]),
        format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"ping"}}"#),
    );
    assert_eq!(ran.ok().stdout, format!("{{\"jsonrpc\":\"2.0\",\"id\":{id},\"result\":{{}}}}\n"));
}

#[test]
fn errors_about_huge_values_stay_small() {
    let mut server = Scratch::new().serve();
    let huge = "x".repeat(1 << 20);
    for arguments in [json!({"path": "a", "max_lines": huge}), json!({"path": "a", &huge: 1})] {
        let reply = server.call("filesystem_read_file", arguments).fails("INVALID_ARGUMENTS");
        assert!(reply.message().len() < 600, "{reply}");
    }
    assert!(server.request(&huge, json!({})).to_string().len() < 600);
    assert!(server.request("tools/call", json!({"name": huge})).to_string().len() < 600);
}

#[test]
fn misspelt_arguments_name_the_nearest_and_null_means_absent() {
    let scratch = Scratch::allowing_everything();
    scratch.write("a", "one\n");
    let mut server = scratch.serve();
    server
        .call("filesystem_read_file", json!({"file_path": "a"}))
        .fails("INVALID_ARGUMENTS")
        .says("is `path`");
    server.call("filesystem_read_file", json!({"path": "a", "end_line": 2})).says("is `max_lines`");
    server.call("filesystem_find", json!({"pattern": "*"})).says("is `glob`");
    server
        .call("filesystem_read_file", json!({"path": "a", "start_line": "two"}))
        .says("whole number");
    let change = json!({"path": "a", "old_text": "one", "newText": "two"});
    server
        .call("filesystem_edit", json!({"changes": [change]}))
        .outcome("REFUSED")
        .says("changes[0].newText")
        .says("is `new_text`");
    assert_eq!(
        server.call("filesystem_read_file", json!({"path": "a", "start_line": null})).ok()["content"],
        "one\n"
    );
}

#[test]
fn millions_of_values_are_refused_but_not_as_many_commas_in_a_string() {
    let zeros = "0,".repeat(2_000_000);
    let frame = |value: String| {
        format!(r#"{{"jsonrpc":"2.0","method":"none","params":{{"x":{value}}},"id":70}}"#)
    };
    check(frame(format!("[{zeros}0]")).as_bytes(), -32600, json!(70));
    check(frame(format!(r#""\"{zeros}""#)).as_bytes(), -32601, json!(70));
}
