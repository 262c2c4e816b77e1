//! Drives the real binaries in scratch folders. Nothing here sleeps to synchronise: every wait is
//! for a condition, and fails after [`PATIENCE`].
//!
//! ```ignore
//! let scratch = Scratch::new();
//! scratch.write("notes.txt", "old\n");
//! let mut server = scratch.serve();
//! let write = json!({"path": "notes.txt", "content": "new\n"});
//! server.call_approved("filesystem_write_file", write).outcome("SUCCEEDED");
//! assert_eq!(scratch.read("notes.txt"), "new\n");
//! ```
#![allow(dead_code, unused_imports, reason = "each test program uses its own part of this module")]
#![allow(
    clippy::disallowed_methods,
    clippy::disallowed_types,
    reason = "tests write files and start programs"
)]

mod client;
mod process;
mod reply;
mod scratch;
pub mod secrets;
pub mod stress;

use std::time::{Duration, Instant};

pub use client::{Client, Ended, LEGACY, MODERN, REVISIONS};
#[cfg(target_os = "linux")]
pub use process::is_busy;
pub use process::{Ran, binary, is_running, run, wait_until_gone};
#[cfg(unix)]
pub use process::{Signal, processes_matching, signal};
pub use reply::Reply;
pub use scratch::{Node, Scratch, tree};
pub use serde_json::{Value, json};

/// How long any one step may take. It only turns a hang into a failure, so it is generous.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// Waits until `condition` holds. `what` completes the sentence "gave up waiting for …".
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    wait_for(what, || condition().then_some(()));
}

/// Waits until `probe` finds a value.
#[track_caller]
pub fn wait_for<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    let mut pause = Duration::from_millis(1);
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(pause);
        pause = (pause * 2).min(Duration::from_millis(50));
    }
}

/// A property test's configuration: the same cases on every run, unless `PROPTEST_RNG_SEED` picks others.
pub fn seeded(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    let mut config = Config::with_cases(cases);
    config.failure_persistence = None;
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(0x7001_4b0b);
    }
    config
}
