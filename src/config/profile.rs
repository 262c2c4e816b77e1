//! A profile is a name for several settings at once. It is applied at load.

use std::time::Duration;

use clap::ValueEnum;

use super::settings::{Settings, ToolSet};

/// Which tools are served.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub(crate) enum Profile {
    /// Every tool
    #[default]
    Full,
    /// The twelve tools of the Python ToolHub, under their dotted names
    Toolhub,
    /// Only tools that change and run nothing
    ReadOnly,
}

impl Profile {
    pub(super) fn apply(self, settings: &mut Settings) {
        let Settings { tools, execution, .. } = settings;
        tools.listed = match self {
            Self::Full => ToolSet::All,
            Self::Toolhub => ToolSet::Classic,
            Self::ReadOnly => ToolSet::ReadOnly,
        };
        if self == Self::Toolhub {
            tools.dotted_names = true;
            tools.gives_handles = false;
            tools.whole_read_bytes = Some(256 << 10);
            execution.default_timeout = Duration::from_secs(20);
            execution.max_timeout = Duration::from_secs(60);
        }
    }
}
