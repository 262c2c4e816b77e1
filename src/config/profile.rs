//! A profile is a name for several settings at once. It is applied at load.

use clap::ValueEnum;

/// Which tools are served.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub(crate) enum Profile {
    /// Every tool
    #[default]
    Full,
    /// No tool that another one covers, and short descriptions
    Agent,
    /// The twelve tools of the Python ToolHub, under their dotted names
    Toolhub,
    /// Only tools that change and run nothing
    ReadOnly,
}

impl Profile {
    /// What holds when the command line names `flag`. `setup` writes `agent` into every client's
    /// entry, so that one gives way to a configuration that says `read-only`.
    pub(super) fn overridden_by(self, flag: Option<Self>) -> Self {
        match (self, flag) {
            (Self::ReadOnly, Some(Self::Agent)) | (_, None) => self,
            (_, Some(flag)) => flag,
        }
    }
}
