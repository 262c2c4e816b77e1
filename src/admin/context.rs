//! What the admin commands share: one workspace's roots, and the way listings are printed.

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;

use serde::Serialize;
use tempfile::TempDir;

use crate::base::{Failure, escape};
use crate::config::Config;
use crate::journal::Journal;
use crate::state::{RootArgs, Roots, StateRoot};
use crate::tools;
use crate::workspace::{View, Workspace};

pub(super) const PROGRAM: &str = "mcp-toolhub-admin";

/// One workspace as the operator sees it. The configuration is read only on demand, so that a
/// mistake in it never keeps a person from rejecting a request or stopping a command.
#[derive(Clone)]
pub(super) struct Context {
    pub args: RootArgs,
    pub roots: Roots,
    /// Where a server keeps this workspace's state. Until one has, `roots` may hold a temporary one.
    pub server_state_path: PathBuf,
    /// Whether the workspace is an empty, temporary one.
    pub is_stand_in: bool,
    _temporary: Option<Arc<TempDir>>,
}

impl Context {
    /// Opens the workspace that is given, or else the nearest served one, creating its state root.
    pub(super) fn open(args: &RootArgs) -> Result<Self, Failure> {
        let args = served(args)?;
        let roots = args.open()?;
        Ok(Self {
            server_state_path: roots.state.path().to_owned(),
            roots,
            args,
            is_stand_in: false,
            _temporary: None,
        })
    }

    /// For commands that only look: a state root that does not exist yet reads as empty, and is
    /// not created. Whatever is written to it is then lost.
    pub(super) fn inspect(args: &RootArgs) -> Result<Self, Failure> {
        let args = served(args)?;
        let server_state_path = args.state_path(&args.workspace()?)?;
        if server_state_path.exists() {
            return Self::open(&args);
        }
        Ok(Self { server_state_path, ..Self::with_temporary_state(&args, TempDir::new()?)? })
    }

    /// As [`Self::inspect`], but where no server has served, the current folder is the workspace.
    pub(super) fn inspect_or_here(args: &RootArgs) -> Result<Self, Failure> {
        let here = RootArgs { workspace: Some(RootArgs::CURRENT_FOLDER.into()), ..args.clone() };
        Self::inspect(&args.with_served_workspace()?.unwrap_or(here))
    }

    /// An empty, temporary workspace, under the configuration that any new project would get.
    pub(super) fn of_new_project(args: &RootArgs) -> Result<Self, Failure> {
        let temporary = TempDir::new()?;
        let workspace = temporary.path().join("workspace");
        std::fs::create_dir(&workspace)?;
        let args = RootArgs { workspace: Some(workspace), ..args.clone() };
        Ok(Self { is_stand_in: true, ..Self::with_temporary_state(&args, temporary)? })
    }

    fn with_temporary_state(args: &RootArgs, temporary: TempDir) -> Result<Self, Failure> {
        let args = RootArgs { state: Some(temporary.path().join("state")), ..args.clone() };
        Ok(Self { _temporary: Some(Arc::new(temporary)), ..Self::open(&args)? })
    }

    pub(super) fn state(&self) -> &StateRoot {
        &self.roots.state
    }

    pub(super) fn journal(&self) -> Journal {
        Journal::new(self.state())
    }

    pub(super) fn config(&self) -> Result<Config, Failure> {
        self.args.load_config(&self.roots, tools::known_to_config())
    }

    pub(super) fn view(&self) -> Result<View, Failure> {
        let workspace = Arc::new(Workspace::open(&self.roots)?);
        Ok(View::new(workspace, self.config()?.settings().clone()))
    }
}

fn served(args: &RootArgs) -> Result<RootArgs, Failure> {
    args.with_served_workspace()?.ok_or_else(|| {
        Failure::Usage(
            "No server has served this folder or one above it. Go to the agent's project, or pass \
             --workspace DIR."
                .into(),
        )
    })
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
