//! The agent renames a TypeScript library's function, and tries it out in a dev server.

use serde_json::json;

use crate::day::{Day, Preset};
use crate::mocks::{Forward, in_private_network};
use crate::support::{Scratch, run, wait_until};

const PACKAGE: &str = r#"{
  "name": "words",
  "type": "module",
  "scripts": { "lint:fix": "oxlint --fix --deny curly" },
  "devDependencies": { "@vitest/coverage-v8": "*", "oxlint": "*", "vite": "*", "vitest": "*" }
}
"#;

/// The linter adds braces.
const LIBRARY: &str = r#"export function splitByCase(text: string): string[] {
  if (!text) return [];
  return text.split(/(?=[A-Z])/);
}
"#;

const TEST: &str = r#"import { expect, test } from "vitest";
import { splitByCase } from "../src/index";

test("splits at a capital", () => expect(splitByCase("oneTwo")).toEqual(["one", "Two"]));
"#;

const PAGE: &str = r#"<!doctype html>
<title>Playground</title>
<body><script type="module" src="/src/playground.ts"></script></body>
"#;

const PLAYGROUND: &str = r#"import { splitByCase } from "./index";

document.body.textContent = splitByCase("beforeTheEdit").join(" ");
"#;

const FILES: [(&str, &str); 7] = [
    (".gitignore", "node_modules\ncoverage\n"),
    ("package.json", PACKAGE),
    ("README.md", "Call `splitByCase`.\n"),
    ("src/index.ts", LIBRARY),
    ("src/playground.ts", PLAYGROUND),
    ("test/index.test.ts", TEST),
    ("playground/index.html", PAGE),
];

fn replay(preset: Preset) {
    let mut day = Day::begin("TypeScript", preset, &FILES);
    day.changes("git checkout -b rename-split", "Switched to a new branch");
    day.changes("npm install 2>&1 | tail -8", "added ");
    day.changes("npm run lint:fix 2>&1 | tail -20", "0 errors");
    day.changes(
        "grep -rl splitByCase src test README.md | xargs sed -i 's/splitByCase/splitWords/g'",
        "",
    );
    day.runs("CI=1 npx vitest run --coverage", "Coverage report");
    day.runs("wc -l src/*.ts", "7 total");

    let vite = json!({"execution_id": day.starts("npx vite --port 5173 --strictPort")});
    wait_until("Vite to listen", || {
        let status = day.server.call("shell_output", vite.clone());
        assert_eq!(status["status"], "running", "{status}");
        status["listening_ports"] == json!([5173])
    });
    day.runs("curl -sS http://localhost:5173/playground/index.html", "/@vite/client");
    vite_serves_an_edit(&mut day);

    day.runs("npm ci", "added ");
    day.runs("git diff --stat | tail -5", "4 files changed");
    day.changes("git add -A && git commit -m \"Rename splitByCase\"", "6 files changed");
    let stopped = day.server.call("shell_stop", vite).ok();
    assert_eq!(stopped["changes"]["state"], "none", "{stopped}");
    day.end("Rename splitByCase");
}

/// Vite keeps what it has compiled, so it serves the new text only if it was told of the edit.
fn vite_serves_an_edit(day: &mut Day) {
    let fetch = "curl -sS http://localhost:5173/src/playground.ts";
    day.runs(fetch, "beforeTheEdit");
    day.edits("src/playground.ts", "beforeTheEdit", "afterTheEdit");
    wait_until("Vite to serve the edit", || {
        let fetched = day.server.call("execute_command", json!({"command": fetch}));
        fetched.text("output").contains("afterTheEdit")
    });
    let _forward = Forward::start(&day.scratch, 5173);
    let page = rendered(&day.scratch, "http://127.0.0.1:5173/playground/index.html");
    assert!(page.contains("<body>after The Edit"), "{page}");
}

/// The page as the person's browser has it once its scripts have run.
fn rendered(scratch: &Scratch, url: &str) -> String {
    // The test is root in its namespace, where Chromium's own sandbox refuses to start.
    let flags = "--headless --no-sandbox --disable-gpu --disable-quic --no-first-run --disable-sync \
                 --disable-background-networking --disable-component-update --dump-dom";
    let mut chromium = scratch.command("chromium");
    chromium.args(flags.split_whitespace());
    chromium.args(["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", url]);
    chromium
        .envs(["SESSION", "SYSTEM"].map(|bus| (format!("DBUS_{bus}_BUS_ADDRESS"), "disabled:")));
    run(&mut chromium, "").ok().stdout
}

#[test]
fn under_auto() {
    in_private_network(|| replay(Preset::Auto));
}

#[test]
fn under_review() {
    in_private_network(|| replay(Preset::Review));
}
