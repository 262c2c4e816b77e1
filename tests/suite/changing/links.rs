//! Changes go through no link, and never reach outside.

use super::*;
use crate::support::{Node, run, tree};

#[test]
fn moving_or_deleting_a_link_acts_on_the_link() {
    let (scratch, mut server) = allowed(&[("AGENTS.md", "rules"), ("d/f", "kept")]);
    scratch.symlink("AGENTS.md", "NOTES.md");
    scratch.symlink("d", "folder");
    scratch.symlink("/nowhere", "dangling");
    let before = scratch.tree();
    let changes = json!([
        moving("NOTES.md", "OTHER.md"),
        deleting("folder"),
        creating("folder/f", "new"),
        deleting("dangling")
    ]);
    edit(&mut server, changes).outcome("SUCCEEDED");
    assert_eq!(scratch.tree()["OTHER.md"], Node::Link("AGENTS.md".into()));
    assert_eq!(
        ["AGENTS.md", "d/f", "folder/f"].map(|path| scratch.read(path)),
        ["rules", "kept", "new"]
    );
    scratch.admin(&["undo"]).ok();
    assert_eq!(scratch.tree(), before);
}

#[test]
fn writing_through_a_link_is_refused_with_its_target() {
    let (scratch, mut server) = allowed(&[("AGENTS.md", "a"), ("../ws-evil/f", "a")]);
    let outside = scratch.root.join("ws-evil");
    scratch.symlink("AGENTS.md", "inside");
    scratch.symlink(outside.join("f"), "file");
    scratch.symlink(outside.join("new"), "dangling");
    scratch.symlink("../ws-evil", "folder");
    let before = tree(&scratch.workspace);
    edit(&mut server, json!([replacing("inside", "a", "b")]))
        .fails("SYMBOLIC_LINK")
        .says("AGENTS.md");
    for path in ["inside", "file", "dangling", "folder/f", "folder/new/f"] {
        let write = json!({"path": path, "content": "b", "create_parents": true});
        let reply = server.call("filesystem_write_file", write).fails("SYMBOLIC_LINK");
        assert!(!reply.message().contains(scratch.root.to_str().unwrap()), "{reply}");
    }
    for changes in [
        json!([deleting("folder/f")]),
        json!([moving("folder/f", "taken")]),
        json!([moving("AGENTS.md", "folder/given")]),
        json!([moving("folder", "other"), creating("other/new", "")]),
    ] {
        edit(&mut server, changes).fails("SYMBOLIC_LINK");
    }
    assert_eq!(
        (scratch.tree(), tree(&outside)),
        (before, [("f".into(), Node::File(b"a".into()))].into())
    );
}

#[test]
fn a_hard_link_to_outside_is_replaced_not_written() {
    let (scratch, mut server) = allowed(&[("../outside", "a")]);
    std::fs::hard_link(scratch.path("../outside"), scratch.path("f")).unwrap();
    edit(&mut server, json!([replacing("f", "a", "b")])).outcome("SUCCEEDED");
    assert_eq!([scratch.read("f"), scratch.read("../outside")], ["b", "a"]);
}

#[test]
fn a_folder_swapped_for_a_link_after_approval_is_a_conflict() {
    let scratch = Scratch::new();
    scratch.write("d/f", "a");
    let mut server = scratch.serve();
    let id = server.ask("filesystem_edit", json!({"changes": [replacing("d/f", "a", "b")]}));
    scratch.approve(&id);
    std::fs::rename(scratch.path("d"), scratch.path("../away")).unwrap();
    scratch.symlink("../away", "d");
    server.resume(&id).outcome("CONFLICT");
    assert_eq!(scratch.read("../away/f"), "a");
}

#[test]
fn a_pipe_is_refused_at_once() {
    let (scratch, mut server) = allowed(&[]);
    run(scratch.command("mkfifo").arg(scratch.path("pipe")), "").ok();
    edit(&mut server, json!([replacing("pipe", "a", "b")])).fails("NOT_A_FILE");
    server
        .call("filesystem_write_file", json!({"path": "pipe", "content": ""}))
        .fails("NOT_A_FILE");
}
