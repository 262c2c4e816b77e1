//! Kills the real programs at every call that changes a file, and fails each of those calls as a
//! full disk would. That is done from outside, so the programs hold no switch for it.
//!
//! `cargo test --test crashes -- --nocapture` prints how many points each scenario has.
#![cfg(target_os = "linux")]

mod changes;
mod faults;
mod intercept;
mod requests;
mod saves;
mod staged;
mod store;
#[path = "../support/mod.rs"]
mod support;
