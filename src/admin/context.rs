//! What the admin commands share: one workspace's roots, and the way listings are printed.

use std::io::{self, Write};
use std::sync::Arc;

use serde::Serialize;

use crate::base::{Failure, escape};
use crate::config::Config;
use crate::state::{RootArgs, Roots, StateRoot};
use crate::tools;
use crate::workspace::{View, Workspace};

/// One workspace as the operator sees it. The configuration is read only on demand, so that a
/// mistake in it never keeps a person from rejecting a request or stopping a command.
pub(super) struct Context {
    args: RootArgs,
    pub roots: Roots,
}

impl Context {
    pub(super) fn open(args: &RootArgs) -> Result<Self, Failure> {
        Ok(Self { roots: args.open()?, args: args.clone() })
    }

    pub(super) fn state(&self) -> &StateRoot {
        &self.roots.state
    }

    pub(super) fn config(&self) -> Result<Config, Failure> {
        self.args.load_config(&self.roots, tools::known_to_config())
    }

    pub(super) fn view(&self) -> Result<View, Failure> {
        let workspace = Arc::new(Workspace::open(&self.roots)?);
        Ok(View::new(workspace, self.config()?.settings().clone()))
    }
}

/// The options of every listing.
#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub(super) struct Listing {
    /// Print one JSON array
    #[arg(long)]
    pub json: bool,
}

impl Listing {
    /// Prints `items` as JSON, or as one `line` each, which must escape untrusted text.
    pub(super) fn print<T: Serialize>(
        &self,
        items: &[T],
        if_none: &str,
        line: impl Fn(&T) -> String,
    ) -> Result<(), Failure> {
        let mut out = io::BufWriter::new(io::stdout().lock());
        if self.json {
            let json = serde_json::to_string_pretty(items).map_err(io::Error::from)?;
            writeln!(out, "{}", escape::text(&json))?;
        } else if items.is_empty() {
            writeln!(out, "{if_none}")?;
        } else {
            items.iter().try_for_each(|item| writeln!(out, "{}", line(item)))?;
        }
        Ok(out.flush()?)
    }
}
