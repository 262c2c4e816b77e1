//! A notebook is edited by the source of its cells, and stays valid JSON.

use super::*;

const NOTEBOOK: &str = r#"{
 "cells": [
  {
   "cell_type": "code",
   "outputs": [{"output_type": "stream", "text": ["total 3\n"]}],
   "source": [
    "name = \"caf\u00e9\"\n",
    "if x:\n",
    "    print(\"total\", 3)"
   ]
  },
  {"cell_type": "markdown", "source": "A total\nof x"}
 ],
 "metadata": {"kernel": "python3", "ratio": 1.50},
 "nbformat": 4
}
"#;

#[test]
fn an_edit_changes_only_the_lines_of_source_that_it_means() {
    for form in [
        |text: &str| text.to_owned(),
        |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n")),
    ] {
        let (scratch, mut server) = allowed(&[("n.ipynb", &form(NOTEBOOK))]);
        let changes = json!([
            replacing(
                "n.ipynb",
                "if x:\n    print(\"total\"",
                "if y:\n    z = \"\\t\"\n    print(\"sum\""
            ),
            replacing("n.ipynb", "total\nof", "\"sum\"\nof"),
            replacing("n.ipynb", "\"python3\"", "\"julia\""),
        ]);
        edit(&mut server, changes).outcome("SUCCEEDED");
        let expected = NOTEBOOK
            .replace(r#""if x:\n","#, "\"if y:\\n\",\n    \"    z = \\\"\\\\t\\\"\\n\",")
            .replace(r#"\"total\""#, r#"\"sum\""#)
            .replace("A total", r#"A \"sum\""#)
            .replace("python3", "julia");
        assert_eq!(scratch.read("n.ipynb"), form(&expected));
    }
}

#[test]
fn matches_are_counted_across_cells_and_never_in_outputs() {
    let (scratch, mut server) = allowed(&[("n.ipynb", NOTEBOOK)]);
    edit(&mut server, json!([replacing("n.ipynb", "total", "sum")]))
        .fails("AMBIGUOUS_MATCH")
        .says("cells 1 and 2");
    edit(&mut server, json!([replacing("n.ipynb", "total 3", "x")])).fails("NO_MATCH");
    edit(&mut server, json!([replacing("n.ipynb", "3)\n\nA total", "x")]))
        .fails("NO_MATCH")
        .says("one cell");
    edit(
        &mut server,
        json!([{"path": "n.ipynb", "old_text": "total", "new_text": "sum", "all": true}]),
    )
    .outcome("SUCCEEDED");
    assert_eq!(scratch.read("n.ipynb").matches("total").count(), 1);
    edit(&mut server, json!([replacing("n.ipynb", "print(\"total\"", "print(\"sum\"")]))
        .fails("ALREADY_APPLIED");
}

#[test]
fn no_tool_leaves_a_notebook_that_is_not_json() {
    let (scratch, mut server) =
        allowed(&[("n.ipynb", NOTEBOOK), ("broken.ipynb", "{\"cells\": [")]);
    edit(&mut server, json!([replacing("n.ipynb", "\"nbformat\": 4", "\"nbformat\": 4,")]))
        .says("valid JSON");
    server
        .call("filesystem_write_file", json!({"path": "n.ipynb", "content": "if x:"}))
        .says("valid JSON");
    server
        .call("filesystem_apply_patch", json!({"path": "n.ipynb", "patch": "@@\n- ],\n+ ]\n"}))
        .says("valid JSON");
    assert_eq!(scratch.read("n.ipynb"), NOTEBOOK);
    edit(&mut server, json!([replacing("broken.ipynb", "x = 1", "")])).says("not valid JSON");
    edit(&mut server, json!([replacing("broken.ipynb", "[", "[]}")])).outcome("SUCCEEDED");
}
