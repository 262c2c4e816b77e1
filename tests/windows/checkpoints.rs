//! Undoing a command, where `stat` has no ctime and there is no sandbox.

use std::fs::File;
use std::time::{Duration, UNIX_EPOCH};

use crate::support::{Scratch, json};

pub fn a_commands_changes_are_undone() {
    let scratch = Scratch::new();
    scratch.write("notes.md", "mine\r\n");
    scratch.write("dir/kept.txt", "old\r\n");
    scratch.write(
        "job.cmd",
        "@del notes.md\r\n@echo new> dir\\kept.txt\r\n@mkdir made\r\n@echo x> made\\new.txt\r\n",
    );
    let before = scratch.tree();
    let reply = scratch.serve().call_approved("shell_run", json!({"program": r".\job.cmd"}));
    assert_eq!(reply.outcome("SUCCEEDED")["changes"]["mode"], "direct");
    assert!(!scratch.exists("notes.md") && scratch.exists("made/new.txt"));
    scratch.admin(&["undo", "--yes"]).ok();
    assert_eq!(scratch.tree(), before);
}

pub fn a_save_that_keeps_the_size_and_time_is_what_undo_restores() {
    let scratch = Scratch::new();
    scratch.write("job.cmd", "@if \"%1\"==\"delete\" del notes.md\r\n");
    let mut server = scratch.serve();
    for (text, action) in [("one", "keep"), ("two", "delete")] {
        let file = File::options().write(true).open(scratch.write("notes.md", text));
        file.unwrap().set_modified(UNIX_EPOCH + Duration::from_secs(1_600_000_000)).unwrap();
        let job = json!({"program": r".\job.cmd", "args": [action]});
        server.call_approved("shell_run", job).outcome("SUCCEEDED");
    }
    scratch.admin(&["undo", "--yes"]).ok();
    assert_eq!(scratch.read("notes.md"), "two");
}
