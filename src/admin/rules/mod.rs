//! The commands about rules: grants, what policy would say, and scripts.

mod check;
mod granting;
mod script;

pub(super) use self::granting::{caveat, grant, revoke};
use super::context::Listing;
use crate::base::Failure;
use crate::state::RootArgs;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Allow a command prefix, a path glob or a host, for a while or for good
    Grant(granting::GrantArgs),
    /// List the grants in force
    Grants(Listing),
    /// End a grant now
    Revoke {
        /// The grant's id, or the start of it
        id: String,
    },
    /// Ask what the rules say
    #[command(subcommand)]
    Policy(Policy),
    /// Print a script with its arguments filled in
    Script(script::ScriptArgs),
}

#[derive(clap::Subcommand)]
pub(super) enum Policy {
    /// Say what would happen to a command or a file change, and by which rule
    Check(check::CheckArgs),
}

pub(super) fn run(command: Command, roots: &RootArgs) -> Result<(), Failure> {
    match command {
        Command::Grant(args) => granting::run_grant(args, roots),
        Command::Grants(listing) => granting::run_list(&listing, roots),
        Command::Revoke { id } => granting::run_revoke(&id, roots),
        Command::Policy(Policy::Check(args)) => check::run(args, roots),
        Command::Script(args) => script::run(args, roots),
    }
}
