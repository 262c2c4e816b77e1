//! The search peers that keep an index: xgrep, which is an MCP server, and fff, which is a library.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Stdio};
use std::time::Duration;

use serde_json::{Value, json};

use crate::bench::{Bench, program_in, whole};
use crate::client::Client;

/// Answers each line with the matching paths and the time that the library took.
const FFF_SCRIPT: &str = r#"
    import { FileFinder } from "@ff-labs/fff-node";
    import { createInterface } from "node:readline";
    const finder = FileFinder.create({ basePath: process.argv[1] }).value;
    await finder.waitForScan(120000);
    for await (const glob of createInterface({ input: process.stdin })) {
        const began = performance.now();
        const found = finder.glob(`**/${glob}`, { pageSize: 10000 });
        const ms = performance.now() - began;
        console.log(JSON.stringify({ ms, paths: found.value.items.map((item) => item.relativePath) }));
    }
    finder.destroy();
"#;

pub struct Xgrep(pub Client);

impl Xgrep {
    /// Builds the index, and starts the server.
    pub fn start(bench: &Bench, root: &Path) -> Self {
        let cache = bench.folder();
        let xg = |args: &[&str]| {
            let mut command = program_in(root, bench.supplies.xgrep(), args);
            command.env("XDG_CACHE_HOME", &cache);
            command
        };
        whole(xg(&["init"]));
        Self(Client::start(xg(&["serve", "--root"]).arg(root)))
    }

    /// The time, and the files that the answer names.
    pub fn search(
        &mut self,
        pattern: &str,
        ignore_case: bool,
        limit: u32,
    ) -> (Duration, Vec<String>) {
        self.0.call("session_reset", json!({}));
        let found = self.0.call(
            "search",
            json!({
                "pattern": pattern,
                "regex": pattern.contains('\\'),
                "case_insensitive": ignore_case,
                "max_results": limit,
            }),
        );
        let text = found.text();
        let headings = text.lines().filter_map(|line| line.strip_prefix("## ")?.split_once(':'));
        (found.took, headings.map(|(file, _)| file.to_owned()).collect())
    }
}

pub struct Fff {
    node: Child,
    answers: BufReader<ChildStdout>,
}

impl Fff {
    pub fn start(bench: &Bench, root: &Path) -> Self {
        let args = ["--input-type=module", "--eval", FFF_SCRIPT];
        let mut command = program_in(&bench.supplies.fff(), "node", &args);
        let mut node =
            command.arg(root).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut fff = Self { answers: BufReader::new(node.stdout.take().unwrap()), node };
        fff.glob("first");
        fff
    }

    pub fn pid(&self) -> u32 {
        self.node.id()
    }

    pub fn glob(&mut self, glob: &str) -> (Duration, Vec<String>) {
        writeln!(self.node.stdin.as_mut().unwrap(), "{glob}").unwrap();
        let mut line = String::new();
        self.answers.read_line(&mut line).unwrap();
        let mut answer: Value = serde_json::from_str(&line).unwrap();
        let took = Duration::from_secs_f64(answer["ms"].as_f64().unwrap() / 1e3);
        (took, serde_json::from_value(answer["paths"].take()).unwrap())
    }
}

impl Drop for Fff {
    fn drop(&mut self) {
        let _ = self.node.kill();
        let _ = self.node.wait();
    }
}
