//! Arguments that are wrong in a way that has one clear meaning.

use crate::support::{Scratch, json};

#[test]
fn json_sent_as_a_string_is_decoded_only_where_a_string_is_not_wanted() {
    let scratch = Scratch::allowing_everything();
    let mut server = scratch.serve();
    let changes = json!([{"op": "create", "path": "12", "content": "[1]\n2\n3\n", "to": null}]);
    server.call("filesystem_edit", json!({"changes": changes.to_string()})).outcome("SUCCEEDED");
    let read = json!({"path": "12", "start_line": "1", "max_lines": "2.0"});
    assert_eq!(server.call("filesystem_read_file", read).ok()["content"], "[1]\n2\n");

    let step = json!({"path": "12", "old_text": "2", "new_text": "true", "all": "true"});
    server.call("filesystem_edit", json!({"changes": [step.to_string()]})).outcome("SUCCEEDED");
    assert_eq!(scratch.read("12"), "[1]\ntrue\n3\n");

    for unclear in ["two", "[2]", "", "2.5"] {
        let read = json!({"path": "12", "max_lines": unclear});
        server.call("filesystem_read_file", read).fails("INVALID_ARGUMENTS").says("max_lines");
    }
}

#[test]
fn the_argument_that_gemini_adds_is_accepted_by_every_tool() {
    let scratch = Scratch::new();
    scratch.commit("first");
    let mut server = scratch.serve();
    for tool in ["git_log", "toolhub_ping", "get_execution_environment"] {
        server.call(tool, json!({"wait_for_previous": true})).ok();
    }
}
