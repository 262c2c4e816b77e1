//! The value that describes one command, from the request to the result.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::environment::{GIT_IN_FOREGROUND, Inherited, add_git_settings, is_harmless_assignment};
use super::executable::Executable;
use super::line::{self, Part, PartKind, Word};
use super::{shell, split};
use crate::base::{
    Code, Deferred, NAME, Platform, Result, Risk, VERSION, cut_to_chars, display_as_serialised,
};
use crate::config::{Settings, Target, program_name};
use crate::workspace::View;

const SUMMARY_CHARS: usize = 200;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub(crate) struct Run {
    /// As asked, after path mappings. For a shell line, the shell.
    pub program: String,
    /// For a shell line, the shell's switches and then the line.
    pub args: Vec<String>,
    /// Absent when the target is remote or the server answers by itself.
    pub executable: Option<Executable>,
    /// The command string, if it needs a shell.
    pub shell_line: Option<String>,
    pub target: Target,
    /// Local: free of links, and relative to the workspace unless the configuration put it outside.
    /// Remote: as the far side spells it, with `.` for the login directory.
    pub cwd: String,
    /// The variables that the agent supplied.
    pub env: BTreeMap<String, String>,
    pub(super) inherited: Inherited,
    pub timeout: Duration,
    /// What the agent asked for, if anything. Policy decides.
    pub sandbox_wish: Option<bool>,
    pub background: bool,
    pub risk: Risk,
    pub risk_reason: String,
    #[serde(rename = "report")]
    pub layout: ResultLayout,
    /// Whether the agent asked for the real workspace in place of a staged copy.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub direct: bool,
    /// What the agent says that it is for. Nothing checks that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    #[serde(skip)]
    pub(super) parsed: ParsedParts,
}

impl Serialize for Run {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Self::serialize(self, serializer)
    }
}

/// Parses the command as well, so that the loop need not when it judges a resumed one.
impl<'de> Deserialize<'de> for Run {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut run = Self::deserialize(deserializer)?;
        run.parsed = ParsedParts(Some(run.parts().into()));
        Ok(run)
    }
}

/// Saves parsing a command twice. It follows from the other fields, so it is never compared.
#[derive(Clone, Debug, Default, Eq)]
pub(super) struct ParsedParts(pub Option<Arc<[Part]>>);

impl PartialEq for ParsedParts {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

/// How the workspace looks to a command.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum ChangesMode {
    /// A private copy-on-write view, whose changes pass the gate afterwards.
    Staged,
    /// The real one, between two checkpoints.
    Direct,
    /// The real one, of which only disposable folders can be written.
    ReadOnly,
}

display_as_serialised!(ChangesMode);

/// Which tool's fields the result has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum ResultLayout {
    #[default]
    ShellRun,
    Execute {
        head_lines: Option<u64>,
        tail_lines: Option<u64>,
        max_chars: Option<u64>,
    },
}

impl Run {
    /// What the command is made of. A plain program is one part, and so is a Windows shell line.
    pub(crate) fn parts(&self) -> Cow<'_, [Part]> {
        if let Some(parts) = &self.parsed.0 {
            return Cow::Borrowed(parts);
        }
        let argv = [&self.program].into_iter().chain(&self.args).cloned();
        Cow::Owned(match (&self.shell_line, self.shell_platform()) {
            (Some(line), Platform::Windows) => {
                vec![Part::new(
                    PartKind::Unknown("it is a Windows shell line"),
                    vec![Word::known(line)],
                )]
            }
            (None, Platform::Windows) => {
                vec![Part::new(PartKind::Program, argv.map(Word::known).collect())]
            }
            (Some(line), _) => line::parse_for_shell(line, program_name(&self.program)).parts,
            (None, _) => line::parse_argv(argv),
        })
    }

    /// The platform whose shell would read a line.
    pub(crate) fn shell_platform(&self) -> Platform {
        shell::platform(&self.target)
    }

    /// The command as a person would type it, cut to one short line. Not escaped for a terminal.
    pub(crate) fn summary(&self) -> String {
        let line = cut_to_chars(self.as_written(), SUMMARY_CHARS);
        if self.target.is_remote() { format!("{}: {line}", self.target.name) } else { line }
    }

    /// The whole command as a person would type it. Not escaped for a terminal.
    pub(crate) fn as_written(&self) -> String {
        let argv = || std::iter::once(&self.program).chain(&self.args);
        self.shell_line.clone().unwrap_or_else(|| split::join(argv(), self.target.platform))
    }

    /// The output of a command that the server answers with no PATH search and no process.
    pub(crate) fn builtin_output(&self) -> Option<String> {
        let is_builtin = self.program == NAME
            && self.args == ["--version"]
            && self.env.is_empty()
            && !self.target.is_remote();
        is_builtin.then(|| format!("{NAME} {VERSION}\n"))
    }

    /// The names of the variables that the agent supplied, but for those with a harmless value.
    pub(crate) fn variables(&self) -> impl Iterator<Item = &String> {
        let counts = |(name, value): &(&String, &String)| {
            !is_harmless_assignment(&format!("{name}={value}"))
        };
        self.env.iter().filter(counts).map(|(name, _)| name)
    }

    /// The absolute directory of a local command.
    pub(crate) fn directory(&self, view: &View) -> PathBuf {
        view.workspace.root().join(&self.cwd).components().collect()
    }

    /// The whole environment of a local command: what it inherited when it was worked out, even if
    /// another server runs it, and what the agent supplied.
    pub(crate) fn environment(&self, settings: &Settings) -> Vec<(OsString, OsString)> {
        let mut env = self.inherited.with(settings, &self.env);
        add_git_settings(&mut env, &GIT_IN_FOREGROUND);
        env
    }

    /// Checks that an approved command still means what the person saw.
    pub(crate) fn revalidate(&self, view: &View) -> Result<Deferred<()>> {
        let changed = |what: String| {
            Err(Code::Conflict
                .error(format!("{what} has changed since the request was made. Ask again.")))
        };
        if view.settings.execution.target(&self.target.name).map(|configured| &configured.target)
            != Some(&self.target)
        {
            return changed(format!("The target `{}`", self.target.name));
        }
        let Some(executable) = &self.executable else {
            return Ok(Deferred::Ready(()));
        };
        let directory = self.directory(view);
        if !dunce::canonicalize(&directory).is_ok_and(|real| real == directory && real.is_dir()) {
            return changed("The working directory".to_owned());
        }
        if !self.inherited.is_current(&view.settings) {
            return changed("The environment that `execution.env-pass` hands on".to_owned());
        }
        executable.revalidate()
    }
}
