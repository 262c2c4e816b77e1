//! A command worked out in full. What is judged, shown, stored and run is this one value.

mod directory;
mod environment;
mod executable;
mod lookup;
mod plan;
mod risk;
pub(crate) mod split;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use self::environment::Inherited;
pub(crate) use self::environment::child_environment;
pub(crate) use self::executable::{Executable, ExecutableSource};
pub(crate) use self::lookup::{find_program, trusted_programs};
pub(crate) use self::plan::{Command, RunSpec, outline, plan};
use crate::base::{Code, Deferred, NAME, Result, Risk, VERSION};
use crate::config::{Settings, Target};
use crate::workspace::View;

const SUMMARY_CHARS: usize = 200;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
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
    inherited: Inherited,
    pub timeout: Duration,
    /// What the agent asked for, if anything. Policy decides.
    pub sandbox_wish: Option<bool>,
    pub background: bool,
    pub risk: Risk,
    pub risk_reason: String,
    pub report: ResultLayout,
}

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
    /// The command as a person would type it, cut to one short line. Not escaped for a terminal.
    pub(crate) fn summary(&self) -> String {
        let argv = || std::iter::once(&self.program).chain(&self.args);
        let mut line =
            self.shell_line.clone().unwrap_or_else(|| split::join(argv(), self.target.platform));
        if let Some((end, _)) = line.char_indices().nth(SUMMARY_CHARS) {
            line.replace_range(end.., "...");
        }
        if self.target.is_remote() { format!("{}: {line}", self.target.name) } else { line }
    }

    /// The output of a command that the server answers with no PATH search and no process.
    pub(crate) fn builtin_output(&self) -> Option<String> {
        let is_builtin = self.program == NAME
            && self.args == ["--version"]
            && self.env.is_empty()
            && !self.target.is_remote();
        is_builtin.then(|| format!("{NAME} {VERSION}\n"))
    }

    /// The absolute directory of a local command.
    pub(crate) fn directory(&self, view: &View) -> PathBuf {
        view.workspace.root().join(&self.cwd).components().collect()
    }

    /// The whole environment of a local command: what it inherited when it was worked out, even if
    /// another server runs it, and what the agent supplied.
    pub(crate) fn environment(&self, settings: &Settings) -> Vec<(OsString, OsString)> {
        self.inherited.with(settings, &self.env)
    }

    /// Checks that an approved command still means what the person saw.
    pub(crate) fn revalidate(&self, view: &View) -> Result<Deferred<()>> {
        let changed = |what: String| {
            Err(Code::Conflict
                .error(format!("{what} has changed since the request was made. Ask again.")))
        };
        if view.settings.execution.server(&self.target.name).map(|server| &server.target)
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
