//! Finds the workspace, the state root and the configuration, the same way for both programs.
//! Neither of the last two may lie inside the workspace, where an agent could change them.

use std::fs::{self, File};
use std::path::{Component, Path, PathBuf};
use std::{env, io};

use super::{StateRoot, binding};
use crate::base::{Digest, Failure, NAME};
use crate::config::{Config, Overrides};
use crate::sys::files;

const WORKSPACE_VARIABLE: &str = "TOOLHUB_WORKSPACE_ROOT";
const STATE_VARIABLE: &str = "TOOLHUB_STATE_ROOT";
const CONFIG_VARIABLE: &str = "TOOLHUB_CONFIG";
/// The variable that stands in for each flag.
pub(crate) const VARIABLES: [(&str, &str); 3] = [
    ("--workspace", WORKSPACE_VARIABLE),
    ("--state", STATE_VARIABLE),
    ("--config", CONFIG_VARIABLE),
];

#[derive(Clone, Debug, Default, clap::Args)]
#[command(about = None, long_about = None)]
pub(crate) struct RootArgs {
    /// The folder that the agent works in [env: TOOLHUB_WORKSPACE_ROOT]
    #[arg(long, global = true, value_name = "DIR")]
    pub workspace: Option<PathBuf>,
    /// Where requests, logs and undo data are kept [env: TOOLHUB_STATE_ROOT]
    #[arg(long, global = true, value_name = "DIR")]
    pub state: Option<PathBuf>,
    /// The YAML configuration [env: TOOLHUB_CONFIG]
    #[arg(short, long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
}

/// A canonical workspace and the state root that is bound to it.
#[derive(Clone, Debug)]
pub(crate) struct Roots {
    pub workspace: PathBuf,
    pub state: StateRoot,
}

impl RootArgs {
    /// Overrides the folder that holds the default state roots. A client's entry sets it, since
    /// some clients drop `XDG_STATE_HOME`.
    pub(crate) const STATE_PARENT_VARIABLE: &str = "TOOLHUB_STATE_PARENT";
    /// The `--workspace` of an entry that serves whichever folder the client was started in.
    pub(crate) const CURRENT_FOLDER: &str = ".";

    /// Checks both roots, creating and binding the state root on first use.
    pub(crate) fn open(&self) -> Result<Roots, Failure> {
        let workspace = self.workspace()?;
        let path = self.state_path(&workspace)?;
        files::create_private_dir(&path).map_err(|error| unusable("state root", &path, &error))?;
        let state = StateRoot::at(&path);
        state.bind(&workspace)?;
        Ok(Roots { workspace, state })
    }

    pub(crate) fn load_config(&self, roots: &Roots, with: Overrides) -> Result<Config, Failure> {
        Ok(Config::load(self.named_config(), roots.state.path(), &roots.workspace, with)?)
    }

    pub(crate) fn named_config(&self) -> Option<PathBuf> {
        self.config.clone().or_else(|| variable(CONFIG_VARIABLE))
    }

    pub(crate) fn named_state(&self) -> Option<PathBuf> {
        self.state.clone().or_else(|| variable(STATE_VARIABLE))
    }

    pub(crate) fn names_workspace(&self) -> bool {
        self.workspace.is_some() || variable(WORKSPACE_VARIABLE).is_some()
    }

    /// These arguments with a workspace: the one given, or the one that a given state root is
    /// bound to, or the nearest folder from the current one upwards that has a default state root.
    /// It creates nothing.
    pub(crate) fn with_served_workspace(&self) -> Result<Option<Self>, Failure> {
        if self.names_workspace() {
            return Ok(Some(self.clone()));
        }
        let workspace = match self.named_state() {
            Some(state) => StateRoot::at(&state).bound_workspace()?,
            None => {
                let parent = default_state_parent()?;
                let here = dunce::canonicalize(".")?;
                let is_served = |folder: &&Path| parent.join(default_state_name(folder)).is_dir();
                here.ancestors().find(is_served).map(Path::to_owned)
            }
        };
        Ok(workspace.map(|workspace| Self { workspace: Some(workspace), ..self.clone() }))
    }

    /// The canonical workspace.
    pub(crate) fn workspace(&self) -> Result<PathBuf, Failure> {
        let given = match (&self.workspace, variable(WORKSPACE_VARIABLE)) {
            (Some(flag), _) => flag.clone(),
            (None, Some(path)) => absolute(path, WORKSPACE_VARIABLE)?,
            (None, None) => {
                return Err(Failure::Usage(format!(
                    "{WORKSPACE_VARIABLE} is required. Set it to the project's folder, or pass \
                     --workspace DIR."
                )));
            }
        };
        let refuse = |cause: &str| {
            Failure::Usage(format!(
                "The workspace {} {cause}. Set --workspace or {WORKSPACE_VARIABLE} to an existing \
                 directory.",
                given.display()
            ))
        };
        match dunce::canonicalize(&given) {
            Ok(path) if !path.is_dir() => Err(refuse("is not a directory")),
            Ok(path) if path.to_str().is_none() => Err(refuse("has a name that is not UTF-8")),
            Ok(path) if given == Path::new(Self::CURRENT_FOLDER) && holds_home(&path) => {
                Err(Failure::Usage(format!(
                    "{} is the home folder or above it, which is too wide for a workspace. Start \
                     in a project's folder, or pass that folder as --workspace.",
                    path.display()
                )))
            }
            Ok(path) => Ok(path),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Err(refuse("does not exist")),
            Err(error) => Err(refuse(&format!("cannot be opened: {error}"))),
        }
    }

    /// Where the state root of the canonical `workspace` is, or would be created.
    pub(crate) fn state_path(&self, workspace: &Path) -> Result<PathBuf, Failure> {
        let given = match self.named_state() {
            Some(path) => absolute(path, "The state root (--state or TOOLHUB_STATE_ROOT)")?,
            None => default_state_parent()?.join(default_state_name(workspace)),
        };
        outside(workspace, &given, "state root", "--state")
    }
}

impl Roots {
    /// Makes a new private file outside the workspace, in place of any regular file at `path`.
    pub(crate) fn create_outside(
        &self,
        path: &Path,
        what: &str,
        flag: &str,
    ) -> Result<File, Failure> {
        let real = outside(&self.workspace, path, what, flag)?;
        // An old file would keep its mode, and could be a hard link into the workspace.
        let cleared = if real.is_file() { fs::remove_file(&real) } else { Ok(()) };
        cleared
            .and_then(|()| files::private_file().write(true).create_new(true).open(&real))
            .map_err(|error| unusable(what, path, &error))
    }
}

/// The folder that holds every workspace's default state root.
pub(crate) fn default_state_parent() -> Result<PathBuf, Failure> {
    if let Some(path) = variable(RootArgs::STATE_PARENT_VARIABLE) {
        return absolute(path, RootArgs::STATE_PARENT_VARIABLE);
    }
    let base = dirs::state_dir().or_else(dirs::data_local_dir).ok_or_else(|| {
        Failure::Usage("There is no home directory to keep state in. Pass --state DIR.".into())
    })?;
    Ok(base.join(NAME).join("workspaces"))
}

fn default_state_name(workspace: &Path) -> String {
    Digest::of(binding::identity(workspace)).to_string()
}

/// Whether a canonical folder is a file system's root, the home folder or one of its parents.
pub(crate) fn holds_home(folder: &Path) -> bool {
    let home = dirs::home_dir().and_then(|home| dunce::canonicalize(home).ok());
    folder.parent().is_none() || home.is_some_and(|home| home.starts_with(folder))
}

fn outside(workspace: &Path, path: &Path, what: &str, flag: &str) -> Result<PathBuf, Failure> {
    let real = real_path(path).map_err(|error| unusable(what, path, &error))?;
    if real.starts_with(workspace) {
        return Err(Failure::Usage(format!(
            "The {what} {} is inside the workspace, where the agent could reach it. Choose a place \
             outside the workspace with {flag}.",
            path.display()
        )));
    }
    Ok(real)
}

/// Resolves the links in the part of `path` that exists, and keeps the rest.
pub(crate) fn real_path(path: &Path) -> io::Result<PathBuf> {
    let path = std::path::absolute(path)?;
    match (dunce::canonicalize(&path), path.parent(), path.components().next_back()) {
        (Err(error), Some(parent), Some(Component::Normal(name)))
            if error.kind() == io::ErrorKind::NotFound && !path.is_symlink() =>
        {
            Ok(real_path(parent)?.join(name))
        }
        (resolved, ..) => resolved,
    }
}

fn unusable(what: &str, path: &Path, error: &io::Error) -> Failure {
    Failure::Usage(format!("Cannot use {} as the {what}: {error}.", path.display()))
}

fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn absolute(path: PathBuf, what: &str) -> Result<PathBuf, Failure> {
    if path.is_absolute() {
        return Ok(path);
    }
    Err(Failure::Usage(format!("{what} must be an absolute path, not {}.", path.display())))
}
