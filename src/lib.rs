//! MCP ToolHub: the gate between an AI agent and a machine.
//!
//! Each module imports only from those declared before it; `docs/architecture.md` says why.

#![cfg_attr(not(test), warn(clippy::disallowed_methods))]

mod base;

#[allow(unsafe_code, clippy::disallowed_methods)]
mod sys;

mod task;

mod rpc;

mod mcp;

mod config;

#[allow(clippy::disallowed_methods)]
mod state;

mod masking;

mod workspace;

mod secrets;

#[allow(clippy::disallowed_methods)]
mod store;

#[allow(clippy::disallowed_methods)]
mod git_change;

mod change;

mod command;

mod action;

mod approvals;
mod audit;
mod journal;
mod policy;

mod gate;

#[allow(clippy::disallowed_methods)]
mod spawn;

#[allow(clippy::disallowed_methods)]
mod git;

#[allow(clippy::disallowed_methods)]
mod apply;

#[allow(clippy::disallowed_methods)]
mod checkpoint;

mod proxy;

#[allow(clippy::disallowed_methods)]
mod sandbox;

#[allow(clippy::disallowed_methods)]
mod ssh;

#[allow(clippy::disallowed_methods)]
mod job;

mod tools;

pub mod server;

#[allow(clippy::disallowed_methods)]
pub mod admin;

#[cfg(any(test, fuzzing))]
pub mod fuzzing;
