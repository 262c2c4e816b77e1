//! Kills the real programs at every call that changes a file, and fails each of those calls as a
//! full disk would. That is done from outside, so the programs hold no switch for it.
//!
//! `cargo test --test crashes -- --nocapture` prints how many points each scenario has. The races
//! and the endurance of staged commands are here too, since they need bubblewrap.
#![cfg(target_os = "linux")]

mod changes;
mod commands;
mod faults;
mod index;
mod intercept;
mod requests;
mod saves;
mod staged;
mod staged_stress;
#[allow(dead_code, reason = "the suite uses the rest")]
#[path = "../suite/checkpoints/state.rs"]
mod state;
mod store;
#[path = "../support/mod.rs"]
mod support;
