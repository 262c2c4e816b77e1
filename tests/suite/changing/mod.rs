//! The tools that change files, the journal and undo.

mod approval;
mod edits;
mod limits;
#[cfg(unix)]
mod links;
mod names;
mod notebooks;
mod operations;
mod patches;
mod properties;
mod rewinding;
mod store;
mod undo;
mod writes;

use crate::support::{Client, Reply, Scratch, Value, json};

/// A workspace holding `files`, with a server that may change it unasked.
fn allowed(files: &[(&str, &str)]) -> (Scratch, Client) {
    let scratch = Scratch::allowing_everything();
    for (path, content) in files {
        scratch.write(path, content);
    }
    let server = scratch.serve();
    (scratch, server)
}

#[track_caller]
fn edit(server: &mut Client, changes: Value) -> Reply {
    server.call("filesystem_edit", json!({"changes": changes}))
}

fn replacing(path: &str, old: &str, new: &str) -> Value {
    json!({"path": path, "old_text": old, "new_text": new})
}

fn creating(path: &str, content: &str) -> Value {
    json!({"op": "create", "path": path, "content": content})
}

fn moving(path: &str, to: &str) -> Value {
    json!({"op": "move", "path": path, "to": to})
}

fn deleting(path: &str) -> Value {
    json!({"op": "delete", "path": path})
}

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(bytes).collect()
}
