//! Three days of an agent's work, line by line, under each preset that `init` writes. The toolchains
//! and the packages are real, and the packages come from a mirror on loopback.
//!
//! Needs bubblewrap, curl, chromium, node with npm, python3 with venv, and rustfmt and clippy:
//!
//! ```sh
//! python3 tests/days/fill_mirror.py target/tmp/mirror
//! cargo test --test days -- --nocapture
//! ```
#![cfg(target_os = "linux")]

#[path = "../support/mod.rs"]
mod support;

mod day;
#[allow(dead_code, reason = "the sandbox's tests use the rest")]
#[path = "../sandbox/mocks.rs"]
mod mocks;
mod python;
mod rust;
mod typescript;
