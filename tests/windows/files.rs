//! Paths as Windows spells them.

use crate::support::{Scratch, json};

pub fn an_approved_edit_lands_and_can_be_undone() {
    let scratch = Scratch::new();
    scratch.write("src/a.txt", "a\r\nx=1\r\n");
    let changes = json!({"changes": [
        {"path": r"src\a.txt", "old_text": "x=1", "new_text": "x=2\ny=3"},
        {"op": "create", "path": "new/b.txt", "content": "b"},
    ]});
    let mut server = scratch.serve();
    server.call_approved("filesystem_edit", changes).outcome("SUCCEEDED");
    assert_eq!(scratch.read("src/a.txt"), "a\r\nx=2\r\ny=3\r\n");
    let found = server.call("filesystem_search", json!({"pattern": "y=3"})).ok();
    assert!(found.text("matches").starts_with("src/a.txt:3:"), "{found}");
    scratch.admin(&["undo"]).ok();
    assert_eq!(scratch.read("src/a.txt"), "a\r\nx=1\r\n");
    assert!(!scratch.exists("new"));
}

pub fn every_spelling_of_the_workspace_is_the_workspace() {
    let scratch = Scratch::new();
    let path = scratch.write("a.txt", "text").to_str().unwrap().to_owned();
    let mut server = scratch.serve();
    let verbatim = format!(r"\\?\{path}");
    for path in [path.to_uppercase(), path.to_lowercase(), path.replace('\\', "/"), verbatim] {
        let read = server.call("filesystem_read_file", json!({"path": path})).ok();
        assert_eq!(read["content"], "text");
    }
    let shouted = scratch.workspace.to_str().unwrap().to_uppercase();
    scratch.admin(&["--workspace", &shouted, "list"]).ok();
}

pub fn devices_streams_and_aliases_are_refused() {
    let scratch = Scratch::allowing_everything();
    scratch.write(".git/config", "");
    let before = scratch.tree();
    let mut server = scratch.serve();
    let mut write =
        |path| server.call("filesystem_write_file", json!({"path": path, "content": "x"}));
    for path in
        ["NUL.txt", "COM¹", "a:s", "C:a", r"GIT~1\config", r".GIT\config", r".git.\config", r"..\a"]
    {
        write(path).outcome("REFUSED");
    }
    assert_eq!(scratch.tree(), before);
    write("null.txt").outcome("SUCCEEDED");
    let before = scratch.tree();
    for names in [["n.txt", "N.txt"], ["d/a", "D/b"]] {
        let changes = names.map(|path| json!({"op": "create", "path": path, "content": path}));
        server
            .call("filesystem_edit", json!({"changes": changes}))
            .outcome("REFUSED")
            .says("one file");
    }
    assert_eq!(scratch.tree(), before);
}
