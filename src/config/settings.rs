//! The resolved settings: every default filled in, every value checked, nothing left to parse.

use std::borrow::Cow;
use std::path::PathBuf;
use std::time::Duration;

use clap::ValueEnum;

use super::file_rules::FileRules;
use super::hosts::HostPattern;
use super::mapping::Mappings;
use super::profile::Profile;
use super::rules::{CommandRules, Ruling};
use super::target::{ConfiguredTarget, HOST};

/// One immutable reading of the configuration. A reload makes a new one.
#[derive(Debug, Default)]
pub(crate) struct Settings {
    pub tools: Tools,
    pub approval: Approval,
    pub filesystem: Filesystem,
    pub execution: Execution,
    pub git: GitSettings,
    pub sandbox: Sandbox,
    pub audit: AuditSettings,
    pub retention: Retention,
    /// What the sandbox hides, if it exists: each place where the configuration is looked for, the
    /// scripts beside it, and the files that hold a target's key or password.
    pub sources: Vec<PathBuf>,
}

impl Settings {
    pub(super) fn apply_profile(&mut self, flag: Option<Profile>) {
        let Self { tools, execution, .. } = self;
        tools.profile = tools.profile.overridden_by(flag);
        tools.listed = match tools.profile {
            Profile::Full => ToolSet::All,
            Profile::Agent => ToolSet::Agent,
            Profile::Toolhub => ToolSet::Classic,
            Profile::ReadOnly => ToolSet::ReadOnly,
        };
        if tools.profile == Profile::Toolhub {
            tools.dotted_names = true;
            tools.gives_handles = false;
            tools.whole_read_bytes = Some(256 << 10);
            execution.default_timeout = Duration::from_secs(20);
            execution.max_timeout = Duration::from_secs(60);
        }
    }

    /// Applies the local target's path mappings to a path given to a file tool.
    pub(crate) fn map_local_path<'a>(&self, path: &'a str) -> Cow<'a, str> {
        match self.execution.target(HOST) {
            Some(host) => host.mappings.map(path),
            None => Cow::Borrowed(path),
        }
    }
}

#[derive(Debug)]
pub(crate) struct Tools {
    /// Nothing else reads it: loading turns it into the settings below.
    pub(super) profile: Profile,
    pub listed: ToolSet,
    /// Whether tools are listed as `git.status`, each with an `_approved` twin that resumes it.
    pub dotted_names: bool,
    /// Whether a long command answers with a handle, and its output can be paged.
    pub gives_handles: bool,
    /// A file of up to this size is read whole, even past `max_result_bytes`.
    pub whole_read_bytes: Option<u64>,
    pub results: ResultForm,
    pub wait: Duration,
    pub max_result_bytes: usize,
    pub filter: ToolFilter,
}

impl Default for Tools {
    fn default() -> Self {
        Self {
            profile: Profile::default(),
            listed: ToolSet::All,
            dotted_names: false,
            gives_handles: true,
            whole_read_bytes: None,
            results: ResultForm::default(),
            wait: Duration::from_secs(45),
            max_result_bytes: 40_000,
            filter: ToolFilter::All,
        }
    }
}

/// Which tools are listed, before the filter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ToolSet {
    All,
    /// Those that no other tool covers, with short descriptions.
    Agent,
    /// Those of the Python ToolHub.
    Classic,
    ReadOnly,
}

/// How a result is sent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub(crate) enum ResultForm {
    /// As structured content and as JSON text
    #[default]
    Structured,
    /// As text only, with bulk fields unescaped in blocks of their own
    Text,
}

/// Tool names, in the spelling with underscores.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum ToolFilter {
    All,
    Only(Vec<String>),
    Except(Vec<String>),
}

#[derive(Debug)]
pub(crate) struct Approval {
    pub ttl: Duration,
    pub headless: Headless,
    /// A program and its arguments; empty for none.
    pub notify: Vec<String>,
}

impl Default for Approval {
    fn default() -> Self {
        Self { ttl: Duration::from_secs(900), headless: Headless::Queue, notify: Vec::new() }
    }
}

/// What becomes of a request when no console is attached.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(crate) enum Headless {
    Queue,
    Reject,
}

#[derive(Debug, Default)]
pub(crate) struct Filesystem {
    pub default_action: Ruling,
    pub rules: FileRules,
    pub secrets: Adjustments,
    pub controls: Adjustments,
    pub disposable: Adjustments,
    /// Absolute folders outside the workspace that the reading tools and the sandbox may read.
    pub readable: Vec<PathBuf>,
}

#[derive(Debug, Default)]
pub(crate) struct GitSettings {
    /// What becomes of a command's changes to `HEAD`, refs and the index.
    pub changes: Ruling,
}

/// Globs that adjust a built-in list of paths. Each is known to parse.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Adjustments {
    pub add: Vec<String>,
    pub except: Vec<String>,
}

#[derive(Debug)]
pub(crate) struct Execution {
    pub default_action: Ruling,
    pub default_target: String,
    pub default_directory: Option<String>,
    pub default_timeout: Duration,
    pub max_timeout: Duration,
    pub sandboxed: bool,
    /// The name or absolute path of the program that runs local shell lines, if it is not bash.
    pub shell: Option<String>,
    /// `execution.path`, then the server's own PATH, without relative entries or repeats.
    pub search_path: Vec<PathBuf>,
    pub env_pass: Vec<String>,
    pub commands: CommandRules,
    /// Every target, `host` first.
    pub targets: Vec<ConfiguredTarget>,
}

impl Execution {
    pub(crate) fn target(&self, name: &str) -> Option<&ConfiguredTarget> {
        self.targets.iter().find(|configured| configured.target.name == name)
    }

    pub(crate) fn target_names(&self) -> impl Iterator<Item = &str> {
        self.targets.iter().map(|configured| configured.target.name.as_str())
    }
}

impl Default for Execution {
    fn default() -> Self {
        Self {
            default_action: Ruling::Confirm,
            default_target: HOST.to_owned(),
            default_directory: None,
            default_timeout: Duration::from_secs(30 * 60),
            max_timeout: Duration::from_secs(2 * 60 * 60),
            sandboxed: true,
            shell: None,
            search_path: super::places::followed_by_own_path(Vec::new()),
            env_pass: Vec::new(),
            commands: CommandRules::default(),
            targets: vec![ConfiguredTarget::host(crate::sys::PLATFORM, Mappings::default())],
        }
    }
}

#[derive(Debug)]
pub(crate) struct Sandbox {
    /// `network: true`: commands share this machine's whole network.
    pub network: bool,
    /// The hosts that need no request. Absent for `network: false`, under which none is made.
    pub hosts: Option<Vec<HostPattern>>,
    pub max_processes: u32,
    /// Absolute paths.
    pub readable: Vec<PathBuf>,
    /// Absolute paths.
    pub writable: Vec<PathBuf>,
    /// Whether approved commands run in the sandbox too.
    pub approved: bool,
}

impl Default for Sandbox {
    fn default() -> Self {
        Self {
            network: false,
            hosts: Some(Vec::new()),
            max_processes: 4096,
            readable: Vec::new(),
            writable: Vec::new(),
            approved: false,
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct AuditSettings {
    pub required: bool,
}

/// How much to keep of command logs and, separately, of undo data. `None` is no limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Retention {
    pub max_age: Option<Duration>,
    pub max_bytes: Option<u64>,
}

impl Default for Retention {
    fn default() -> Self {
        Self { max_age: Some(Duration::from_secs(30 * 24 * 60 * 60)), max_bytes: Some(2048 << 20) }
    }
}
