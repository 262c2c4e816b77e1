//! The tool table. Handlers only look and describe: this layer knows neither the gate nor effects.

mod arguments;
mod catalog;
mod changing;
mod commands;
mod git;
mod reading;
mod resuming;
mod slips;
mod tool;
mod toolhub;

pub(crate) use catalog::Catalog;
pub(crate) use slips::normalise;
pub(crate) use tool::{Described, Handle, Tool, ToolKind, WaitsFor};

use crate::config::Overrides;

/// Every tool, in the order it is listed.
pub(crate) fn all() -> impl Iterator<Item = &'static Tool> {
    [reading::TOOLS, changing::TOOLS, git::TOOLS, commands::TOOLS, resuming::TOOLS, toolhub::TOOLS]
        .into_iter()
        .flatten()
}

/// What reading a configuration needs to know of the tools, to check a filter's names.
pub(crate) fn known_to_config() -> Overrides {
    Overrides { tool_names: all().map(|tool| tool.name).collect(), ..Overrides::default() }
}

/// What the tool of this name, spelt with underscores, declares for the audit log.
pub(crate) fn audited(name: &str) -> Option<&'static [crate::audit::Audited]> {
    all().find(|tool| tool.name == name).map(|tool| tool.audited)
}
