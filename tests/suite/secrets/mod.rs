//! Secret values: no route takes one to the agent or to the audit log, and nothing else is touched.
#![cfg(unix)]

mod audit;
mod copies;
mod output;

use serde_json::{Value, json};

use crate::support::{Client, Scratch};

const SECRET: &str = "fake-Zq81x";
const MARKER: &str = "[toolhub-masked]";

/// A workspace with one secret, in which everything runs unasked and unsandboxed.
fn workspace() -> Scratch {
    let scratch = Scratch::allowing_everything();
    scratch.write(".env.local", format!("NODE_ENV=production\nTOKEN={SECRET}\n"));
    scratch
}

fn sh(script: &str) -> Value {
    json!({"program": "sh", "args": ["-c", script]})
}

/// The whole log of a run, read in pages.
fn all_pages(server: &mut Client, id: &str) -> String {
    let (mut joined, mut next) = (String::new(), json!(1));
    while !next.is_null() {
        let page = server.call("shell_output", json!({"execution_id": id, "start_line": next}));
        joined += page.text("output");
        next = page["next_line"].clone();
    }
    joined
}
