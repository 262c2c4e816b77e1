//! The agent adds a dependency and a function to a Rust library.

use crate::day::{Day, Preset};
use crate::mocks::in_private_network;

const FILES: [(&str, &str); 4] = [
    (".gitignore", "/target\n"),
    ("Cargo.toml", "[package]\nname = \"versions\"\nversion = \"0.1.0\"\nedition = \"2021\"\n"),
    ("Cargo.lock", "version = 4\n\n[[package]]\nname = \"versions\"\nversion = \"0.1.0\"\n"),
    ("src/lib.rs", "pub struct Version {\n    pub major: u64,\n}\n"),
];

const ADDITION: &str = r#"}

impl Version {
    pub fn major_string(&self) -> String { itoa::Buffer::new().format(self.major).to_owned() }
}

#[test]
fn major_is_decimal() { assert_eq!(Version { major: 12 }.major_string(), "12"); }
"#;

fn replay(preset: Preset) {
    let mut day = Day::begin("Rust", preset, &FILES);
    day.changes("cargo add itoa", "Adding itoa");
    day.edits("src/lib.rs", "}\n", ADDITION);
    day.runs("cargo build", "Compiling itoa");
    day.runs("cargo test 2>&1 | tail -30", "1 passed");
    day.changes("cargo fmt", "");
    day.runs("cargo clippy --all-targets -- -D warnings", "Finished");
    day.changes("git add -A", "");
    day.changes("git commit -m \"Add major_string\"", "4 files changed");
    day.end("Add major_string");
}

#[test]
fn under_auto() {
    in_private_network(|| replay(Preset::Auto));
}

#[test]
fn under_review() {
    in_private_network(|| replay(Preset::Review));
}
