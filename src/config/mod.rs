//! Finds the configuration file and keeps the settings in step with it.
//! The settings are always those of a wholly valid file, or the defaults.

mod execution;
mod field;
mod file_rules;
mod folding;
mod git_words;
mod hosts;
mod mapping;
mod places;
mod profile;
mod route;
mod rules;
pub(crate) mod scripts;
mod sections;
mod settings;
pub(crate) mod substitute;
mod target;
mod typos;
mod yaml;

#[cfg(test)]
mod tests;

use std::fmt;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

pub(crate) use self::field::suggest;
pub(crate) use self::file_rules::{FileRule, FileRules, glob_spellings};
pub(crate) use self::folding::fold;
pub(crate) use self::git_words::{GIT_READS, GIT_WRITES, git_subcommand_index};
pub(crate) use self::hosts::{HostPattern, is_host_name, normalized_host};
pub(crate) use self::mapping::Mappings;
pub(crate) use self::places::resolve_path;
pub(crate) use self::profile::Profile;
pub(crate) use self::route::{Route, passes_through};
pub(crate) use self::rules::{CommandRule, Ruling, is_path, program_name, without_suffix};
pub(crate) use self::settings::*;
pub(crate) use self::substitute::is_name;
pub(crate) use self::target::*;
pub(crate) use self::typos::check_glob;
use crate::base::{Failure, NAME, escape};
use crate::sys::tree::{FileStamp, StampCheck};

const TTL_VARIABLE: &str = "TOOLHUB_APPROVAL_TTL_SECONDS";
const MAX_FILE_BYTES: u64 = 4 << 20;

/// The live configuration of one process.
pub(crate) struct Config {
    /// Where the file may be; the first that exists is used.
    candidates: Vec<PathBuf>,
    is_named: bool,
    workspace: PathBuf,
    overrides: Overrides,
    /// What the file held when it was last read, valid or not.
    last_read: ConfigBytes,
    /// The candidates' stamps at that time, if they can be trusted.
    trusted_stamps: Option<Vec<Option<FileStamp>>>,
    file: Option<PathBuf>,
    settings: Arc<Settings>,
}

/// What the caller knows better than the file.
#[derive(Clone, Debug, Default)]
pub(crate) struct Overrides {
    pub profile: Option<Profile>,
    pub results: Option<ResultForm>,
    /// The tools that a filter may name, with underscores. Empty leaves the names unchecked.
    pub tool_names: Vec<&'static str>,
}

pub(crate) enum Reload {
    Unchanged,
    Changed,
    /// Given once for each bad save. The last good settings stay.
    Invalid(ConfigError),
}

/// One line that names the cause and the fix.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) struct ConfigError {
    file: Option<PathBuf>,
    line: Option<usize>,
    message: String,
}

/// The index of the candidate that exists and its bytes, if there is one.
type ConfigBytes = Result<Option<(usize, Vec<u8>)>, ConfigError>;

impl Config {
    /// `workspace` is canonical. A `named` file must exist; otherwise the usual places are tried.
    pub(crate) fn load(
        named: Option<PathBuf>,
        state_dir: &Path,
        workspace: &Path,
        overrides: Overrides,
    ) -> Result<Self, ConfigError> {
        let is_named = named.is_some();
        let candidates = match named {
            Some(file) => vec![std::path::absolute(&file).unwrap_or(file)],
            None => [state_dir.to_owned()]
                .into_iter()
                .chain(per_user_dir())
                .map(|dir| dir.join("config.yaml"))
                .collect(),
        };
        let workspace = workspace.to_owned();
        let mut config = Self {
            candidates,
            is_named,
            workspace,
            overrides,
            last_read: Ok(None),
            trusted_stamps: None,
            file: None,
            settings: Arc::default(),
        };
        config.last_read = config.read_first_candidate();
        config.apply_last_read()?;
        Ok(config)
    }

    pub(crate) fn settings(&self) -> &Arc<Settings> {
        &self.settings
    }

    /// The file that the settings came from.
    pub(crate) fn file(&self) -> Option<&Path> {
        self.file.as_deref()
    }

    /// Each `config.yml` that stands where a `config.yaml` would be read.
    pub(crate) fn misnamed_files(&self) -> Vec<PathBuf> {
        let usual = self.candidates.iter().filter(|_| !self.is_named);
        usual.map(|file| file.with_extension("yml")).filter(|file| file.is_file()).collect()
    }

    /// `scripts/` beside the file or, with no file, beside where one would be looked for.
    pub(crate) fn scripts_dir(&self) -> scripts::ScriptFolder {
        let existing = || self.candidates.iter().find(|file| scripts_beside(file).is_dir());
        let file = self.file.as_ref().or_else(existing).unwrap_or(&self.candidates[0]);
        scripts::ScriptFolder { path: scripts_beside(file), workspace: self.workspace.clone() }
    }

    /// Picks up a saved change. Bytes are compared until the file's times can be trusted, so that
    /// a second save within one clock tick is not missed.
    pub(crate) fn refresh(&mut self) -> Reload {
        let check = StampCheck::begin();
        let stamps: Vec<_> = self.candidates.iter().map(|file| FileStamp::at(file)).collect();
        if self.trusted_stamps.as_ref() == Some(&stamps) {
            return Reload::Unchanged;
        }
        let bytes = self.read_first_candidate();
        let is_trusted =
            bytes.is_ok() && stamps.iter().flatten().all(|&stamp| check.trusted(stamp).is_some());
        self.trusted_stamps = if is_trusted { Some(stamps) } else { None };
        if bytes == self.last_read {
            return Reload::Unchanged;
        }
        self.last_read = bytes;
        self.apply_last_read().map_or_else(Reload::Invalid, |()| Reload::Changed)
    }

    fn read_first_candidate(&self) -> ConfigBytes {
        for (index, file) in self.candidates.iter().enumerate() {
            match read_small_file(file) {
                Ok(bytes) => return Ok(Some((index, bytes))),
                Err(error)
                    if !matches!(
                        error.kind(),
                        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
                    ) =>
                {
                    return Err(ConfigError::about(
                        file,
                        format!("cannot read the configuration: {error}"),
                    ));
                }
                Err(_) if self.is_named => {
                    let message = "the configuration file does not exist; create it, or correct --config or TOOLHUB_CONFIG";
                    return Err(ConfigError::about(file, message));
                }
                Err(_) => {}
            }
        }
        Ok(None)
    }

    /// Replaces the settings with those of the last read, if it is valid.
    fn apply_last_read(&mut self) -> Result<(), ConfigError> {
        let found = self.last_read.as_ref().map_err(Clone::clone)?.as_ref();
        let found = found.map(|(index, bytes)| (&self.candidates[*index], bytes));
        let mut settings =
            found.map(|(file, bytes)| self.parse(file, bytes)).transpose()?.unwrap_or_default();

        let own = self.candidates.iter().flat_map(|file| [file.clone(), scripts_beside(file)]);
        let logins =
            settings.execution.targets.iter().filter_map(ConfiguredTarget::secret_file).cloned();
        settings.sources = own.chain(per_user_dir()).chain(logins).collect();
        settings.apply_profile(self.overrides.profile);
        settings.tools.results = self.overrides.results.unwrap_or(settings.tools.results);
        if let Some(text) = std::env::var_os(TTL_VARIABLE).filter(|text| !text.is_empty()) {
            let seconds = field::whole_number(&text.to_string_lossy(), &sections::TTL_SECONDS)
                .map_err(|why| ConfigError {
                    file: None,
                    line: None,
                    message: format!("{TTL_VARIABLE} {why}"),
                })?;
            settings.approval.ttl = Duration::from_secs(seconds);
        }
        self.file = found.map(|(file, _)| file.clone());
        self.settings = Arc::new(settings);
        Ok(())
    }

    fn parse(&self, file: &Path, bytes: &[u8]) -> Result<Settings, ConfigError> {
        if passes_through(file, &self.workspace) {
            let message = "the configuration is inside the workspace, where the agent could edit it; move it outside";
            return Err(ConfigError::about(file, message));
        }
        let places = places::Places {
            workspace: &self.workspace,
            config_dir: file.parent().unwrap_or(file),
        };
        let (source, ..) = encoding_rs::UTF_8.decode(bytes);
        sections::read(&source, &places, &substitute::from_environment, &self.overrides.tool_names)
            .map_err(|problem| ConfigError {
                line: Some(problem.line),
                ..ConfigError::about(file, problem.message)
            })
    }
}

impl ConfigError {
    /// The line and the message alone, for where an agent can read it.
    pub(crate) fn without_path(&self) -> String {
        Self { file: None, ..self.clone() }.to_string()
    }

    fn about(file: &Path, message: impl Into<String>) -> Self {
        Self { file: Some(file.to_owned()), line: None, message: message.into() }
    }
}

impl From<ConfigError> for Failure {
    fn from(error: ConfigError) -> Self {
        Self::Usage(error.to_string())
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let file =
            self.file.as_ref().map(|file| format!("{}: ", file.display())).unwrap_or_default();
        let line = self.line.map(|line| format!("line {line}: ")).unwrap_or_default();
        out.write_str(&escape::line(&format!("{file}{line}{}", self.message)))
    }
}

fn per_user_dir() -> Option<PathBuf> {
    dirs::config_dir().map(|dir| dir.join(NAME))
}

fn scripts_beside(file: &Path) -> PathBuf {
    file.with_file_name("scripts")
}

/// Looks before it opens, since opening a pipe would stall the server.
fn read_small_file(file: &Path) -> io::Result<Vec<u8>> {
    let metadata = file.metadata()?;
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    if metadata.len() > MAX_FILE_BYTES {
        return Err(io::Error::other(format!("it is larger than {} MiB", MAX_FILE_BYTES >> 20)));
    }
    let mut bytes = Vec::with_capacity(metadata.len() as usize + 1);
    std::fs::File::open(file)?.take(MAX_FILE_BYTES).read_to_end(&mut bytes)?;
    Ok(bytes)
}
