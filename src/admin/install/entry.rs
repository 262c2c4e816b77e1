//! The entry in a client's file that starts the server.
//!
//! Clients start servers with few variables, and desktop clients in any directory, so an entry
//! spells out where state is kept. Otherwise the server and the admin program could look in
//! different places.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::client_file::shown;
use super::clients::ClientApp;
use super::setting::Setting;
use crate::admin::context::{Context, PROGRAM};
use crate::base::{Failure, NAME};
use crate::state::{RootArgs, VARIABLES, default_state_parent, real_path};

/// The keys that make an entry one for a server on the network.
const ADDRESSES: [&str; 2] = ["url", "httpUrl"];
/// Folders in which `npx`, `pnpm dlx`, `bunx`, `uvx` and `pipx run` keep what they may delete.
const RUNNER_CACHES: &str = r"[/\\](_npx|dlx|bunx-[^/\\]+|(archive|environments)-v\d+|(\.cache|Caches)[/\\]pipx|pipx[/\\]\.?[cC]ache)[/\\]";

#[derive(Clone, Debug, Default)]
pub(super) struct ServerEntry {
    pub command: String,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub is_remote: bool,
}

impl ServerEntry {
    /// Serves the workspace of `context` if it has a `state` to be pinned to, and otherwise the
    /// folder that it is started in.
    ///
    /// Only a configuration that the person named, now or as `kept_config`, is spelt out. The
    /// server finds the others, so that a project can get its own later.
    pub(super) fn serving(
        context: &Context,
        state: Option<&Path>,
        kept_config: Option<&str>,
    ) -> Result<Self, Failure> {
        let command = utf8(&server_program()?)?;
        let mut entry = Self { command, args: vec!["serve".into()], ..Self::default() };
        let config = context.args.named_config().map(std::path::absolute).transpose()?;
        let config = config.as_deref().or(kept_config.map(Path::new));
        let workspace = match state {
            Some(_) => context.roots.workspace.as_path(),
            None => Path::new(RootArgs::CURRENT_FOLDER),
        };
        let roots = [("--workspace", Some(workspace)), ("--state", state), ("--config", config)];
        for (flag, path) in roots {
            if let Some(path) = path {
                entry.push(flag, &utf8(path)?);
            }
        }
        entry.push("--results", "text");
        // The per-user configuration is looked for there, as are git's settings.
        if let Ok(folder) = std::env::var("XDG_CONFIG_HOME")
            && Path::new(&folder).is_absolute()
        {
            entry.env.insert("XDG_CONFIG_HOME".into(), folder);
        }
        if state.is_none() {
            let parent = utf8(&default_state_parent()?)?;
            entry.env.insert(RootArgs::STATE_PARENT_VARIABLE.into(), parent);
        }
        Ok(entry)
    }

    pub(super) fn push(&mut self, flag: &str, value: &str) {
        self.args.extend([flag.to_owned(), value.to_owned()]);
    }

    /// The servers that a client's file lists, by name.
    pub(super) fn all_in(client: ClientApp, document: &Value) -> BTreeMap<String, Self> {
        let servers = document[client.servers_key()].as_object().into_iter().flatten();
        servers.map(|(name, entry)| (name.clone(), Self::read(client, entry))).collect()
    }

    pub(super) fn read(client: ClientApp, entry: &Value) -> Self {
        let text = |value: &Value| value.as_str().map(str::to_owned);
        let listed = |key: &str| entry[key].as_array().into_iter().flatten().filter_map(text);
        // opencode has the program and its arguments in one list.
        let mut words = text(&entry["command"]).into_iter().chain(listed("command"));
        let env = entry[client.environment_key()].as_object().into_iter().flatten();
        Self {
            command: words.next().unwrap_or_default(),
            args: words.chain(listed("args")).collect(),
            env: env.filter_map(|(name, value)| Some((name.clone(), text(value)?))).collect(),
            is_remote: ADDRESSES.iter().any(|key| entry[key].is_string()),
        }
    }

    /// The entry under `name`, as this client spells it.
    pub(super) fn settings(&self, client: ClientApp, name: &str) -> Vec<Setting> {
        let servers = client.servers_key();
        let field = |key, value: Value| Setting::new(&[servers, name, key], value);
        let mut settings =
            Vec::from_iter(client.transport().map(|kind| field("type", kind.into())));
        if client == ClientApp::Opencode {
            settings.push(field("command", self.words().collect()));
        } else {
            settings.push(field("command", self.command.clone().into()));
            settings.push(field("args", self.args.clone().into()));
        }
        if client == ClientApp::Copilot {
            settings.push(field("tools", ["*"].into()));
        }
        settings.extend(self.env.iter().map(|(variable, value)| {
            Setting::new(&[servers, name, client.environment_key(), variable], value.clone())
        }));
        settings
    }

    pub(super) fn words(&self) -> impl Iterator<Item = &str> {
        [&self.command].into_iter().chain(&self.args).map(String::as_str)
    }

    /// The argument that follows `flag`, or else the value of its variable.
    pub(super) fn value_of(&self, flag: &str) -> Option<&str> {
        // To a shell or another wrapper, `-c` means something else.
        let short = (flag == "--config" && self.starts_toolhub()).then_some("-c");
        let in_args = self.args.iter().enumerate().find_map(|(at, arg)| {
            let rest =
                arg.strip_prefix(flag).filter(|rest| rest.is_empty() || rest.starts_with('='));
            match rest.or_else(|| arg.strip_prefix(short?))? {
                "" => self.args.get(at + 1).map(String::as_str),
                joined => Some(joined.strip_prefix('=').unwrap_or(joined)),
            }
        });
        in_args.or_else(|| self.variable_for(flag).map(|(_, value)| value))
    }

    /// The name and value of the variable that stands in for `flag`, if the entry sets it.
    pub(super) fn variable_for(&self, flag: &str) -> Option<(&'static str, &str)> {
        let (_, variable) = VARIABLES.iter().find(|(known, _)| *known == flag)?;
        Some((variable, self.env.get(*variable)?))
    }

    pub(super) fn starts_toolhub(&self) -> bool {
        Path::new(&self.command).file_stem().is_some_and(|name| name == NAME)
    }

    pub(super) fn follows_project(&self) -> bool {
        self.value_of("--workspace") == Some(RootArgs::CURRENT_FOLDER)
    }

    /// Refuses a server that a package runner may delete at any time.
    pub(super) fn check_lasting(&self) -> Result<(), Failure> {
        if regex::Regex::new(RUNNER_CACHES).is_ok_and(|caches| caches.is_match(&self.command)) {
            return Err(Failure::Refused(format!(
                "{} is in a package runner's cache, so an entry for it would stop working. \
                 Install {NAME} first, as with `uv tool install`.",
                self.command
            )));
        }
        Ok(())
    }
}

/// Whether a path in an entry is known to lead to no file.
pub(super) fn is_gone(written: &str) -> bool {
    Path::new(written).is_absolute() && !Path::new(written).is_file()
}

/// Whether a path in an entry leads to `path`.
pub(super) fn is_same(written: &str, path: &Path) -> bool {
    real_path(Path::new(written)).is_ok_and(|real| real_path(path).is_ok_and(|path| real == path))
}

fn utf8(path: &Path) -> Result<String, Failure> {
    path.to_str().map(str::to_owned).ok_or_else(|| {
        Failure::Usage(format!("A client's file cannot hold {}, which is not UTF-8.", shown(path)))
    })
}

/// The server that was installed with this program.
fn server_program() -> Result<PathBuf, Failure> {
    let name = format!("{NAME}{}", std::env::consts::EXE_SUFFIX);
    let path = dunce::canonicalize(std::env::current_exe()?)?.with_file_name(name);
    if !path.is_file() {
        return Err(Failure::Refused(format!(
            "{} is missing. Install {NAME} and {PROGRAM} in one folder, as `cargo install` does.",
            path.display()
        )));
    }
    Ok(path)
}
