//! Behaviour of the real binaries, needing only Rust and git.

#[path = "../support/mod.rs"]
mod support;

mod changing;
mod checkpoints;
mod commands;
mod freshness;
mod gate;
mod git;
mod guards;
mod install;
mod manual;
mod operator;
mod policy;
mod protocol;
mod reading;
mod secrets;
mod trust;
mod waiting;
