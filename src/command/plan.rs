//! Works a command out in full, so that what cannot succeed fails before anyone is asked.

use std::collections::BTreeMap;
use std::time::Duration;

use super::environment::{self, Inherited};
use super::split::{self, Split};
use super::{Executable, ResultLayout, Run, directory, lookup, risk};
use crate::base::{Code, Deferred, Platform, Result, Risk, abridge};
use crate::config::{Server, Settings, Target};
use crate::sys::PLATFORM;
use crate::workspace::View;

/// Linux takes no longer string as an argument or a variable.
const MAX_WORD_BYTES: usize = 128 * 1024 - 1;
const MAX_COMMAND_BYTES: usize = 1 << 20;

/// What a tool was asked to run. Absent values come from the configuration.
#[derive(Clone, Debug, Default)]
pub(crate) struct RunSpec {
    pub command: Command,
    pub server: Option<String>,
    pub cwd: Option<String>,
    pub env: BTreeMap<String, String>,
    pub timeout: Option<Duration>,
    pub sandbox_wish: Option<bool>,
    pub background: bool,
    pub report: ResultLayout,
}

#[derive(Clone, Debug)]
pub(crate) enum Command {
    /// Taken literally.
    Argv { program: String, args: Vec<String> },
    /// Split once, by the target's rules.
    Line(String),
}

impl Default for Command {
    fn default() -> Self {
        Self::Line(String::new())
    }
}

pub(crate) fn plan(view: &View, spec: RunSpec) -> Result<Deferred<Run>> {
    let mut run = outline(view, spec)?;
    let workspace = view.workspace.root().to_owned();
    let executable = if run.target.is_remote() || run.builtin_output().is_some() {
        Deferred::Ready(None)
    } else {
        let (found, origin) = lookup::locate(&run, view)?;
        if lookup::is_batch(&found, PLATFORM)
            && run.args.iter().any(|arg| arg.contains(['\r', '\n']))
        {
            return Err(Code::InvalidArguments
                .error("A batch file cannot be given an argument that holds a line break."));
        }
        Executable::snapshot(found, origin)?.map(Some)
    };
    Ok(executable.map(move |executable| {
        run.executable = executable;
        (run.risk, run.risk_reason) = risk::assess(&run, &workspace);
        run
    }))
}

/// All of a plan but the executable and the risk.
pub(crate) fn outline(view: &View, spec: RunSpec) -> Result<Run> {
    let settings = &view.settings;
    let server = server(settings, spec.server.as_deref())?;
    check_text(&spec)?;
    environment::check_supplied(&spec.env)?;

    let (argv, shell_line) = match spec.command {
        Command::Argv { program, args } => (mapped(server, [vec![program], args].concat()), None),
        Command::Line(line) => match split::split(&line, server.target.platform)? {
            Split::Argv(argv) if !is_for_the_shell(&argv[0], server, settings) => {
                (mapped(server, argv), None)
            }
            _ => {
                let line =
                    split::map_words(&line, shell_platform(&server.target), &server.mappings);
                let first =
                    split::commands(&line, shell_platform(&server.target)).into_iter().next();
                (first.unwrap_or_default(), Some(line))
            }
        },
    };
    let cwd = directory::choose(view, server, &argv, spec.cwd.as_deref())?;
    let mut argv = shell_line.as_deref().map_or(argv, |line| shell_argv(server, line));
    let program = argv.remove(0);
    if program.trim().is_empty() {
        return Err(
            Code::InvalidArguments.error("The program's name is empty. Name a program to run.")
        );
    }
    Ok(Run {
        program,
        args: argv,
        executable: None,
        shell_line,
        target: server.target.clone(),
        cwd,
        env: spec.env,
        inherited: if server.target.is_remote() {
            Inherited::default()
        } else {
            Inherited::capture(settings)
        },
        timeout: timeout(settings, spec.timeout)?,
        sandbox_wish: spec.sandbox_wish,
        background: spec.background,
        risk: Risk::High,
        risk_reason: String::new(),
        report: spec.report,
    })
}

impl Run {
    /// The commands in a shell line, each as its words. Nothing for a plain argv.
    pub(crate) fn shell_commands(&self) -> Vec<Vec<String>> {
        split::commands(
            self.shell_line.as_deref().unwrap_or_default(),
            shell_platform(&self.target),
        )
    }
}

/// A local target may split by another platform's rules, but the shell is this machine's.
fn shell_platform(target: &Target) -> Platform {
    if target.is_remote() { target.platform } else { PLATFORM }
}

fn server<'a>(settings: &'a Settings, name: Option<&str>) -> Result<&'a Server> {
    let execution = &settings.execution;
    let name = name.filter(|name| !name.is_empty()).unwrap_or(&execution.default_server);
    execution.server(name).ok_or_else(|| {
        let known: Vec<&str> = execution.server_names().collect();
        let name = abridge(name);
        Code::UnknownTarget.error(format!(
            "There is no target `{name}`. The known targets are: {}.",
            known.join(", ")
        ))
    })
}

fn check_text(spec: &RunSpec) -> Result<()> {
    let (first, args) = match &spec.command {
        Command::Argv { program, args } => (program, args.as_slice()),
        Command::Line(line) => (line, [].as_slice()),
    };
    let words = || {
        [first]
            .into_iter()
            .chain(args)
            .chain(&spec.cwd)
            .chain(spec.env.iter().flat_map(|(name, value)| [name, value]))
    };
    if words().any(|word| word.contains('\0')) {
        return Err(Code::InvalidArguments
            .error("The command holds a NUL character, which no program can be given."));
    }
    // Each word also costs the system a pointer and a terminator.
    if words().any(|word| word.len() > MAX_WORD_BYTES)
        || words().map(|word| word.len() + 9).sum::<usize>() > MAX_COMMAND_BYTES
    {
        return Err(Code::LimitExceeded.error(
            "The command is over the limit of 128 KiB for one string and 1 MiB in all. Write the long part to a file and pass its path.",
        ));
    }
    Ok(())
}

fn mapped(server: &Server, mut argv: Vec<String>) -> Vec<String> {
    if !server.mappings.is_empty() {
        for word in &mut argv {
            *word = server.mappings.map_argument(word).into_owned();
        }
    }
    argv
}

/// Whether the word is one of the shell's own commands, such as `cd`, and no program.
fn is_for_the_shell(word: &str, server: &Server, settings: &Settings) -> bool {
    split::is_builtin(word, shell_platform(&server.target))
        && (server.target.is_remote() || lookup::search_configured(word, settings).is_none())
}

fn shell_argv(server: &Server, line: &str) -> Vec<String> {
    let words: &[&str] = match (shell_platform(&server.target), server.target.is_remote()) {
        (Platform::Windows, true) => &["powershell", "-Command", line],
        (Platform::Windows, false) => &["cmd.exe", "/d", "/c", line],
        _ => &["/bin/sh", "-c", line],
    };
    words.iter().map(|&word| word.to_owned()).collect()
}

fn timeout(settings: &Settings, asked: Option<Duration>) -> Result<Duration> {
    let (default, most) = (settings.execution.default_timeout, settings.execution.max_timeout);
    match asked {
        Some(Duration::ZERO) => Err(Code::InvalidArguments
            .error("The timeout must be greater than zero. Leave it out for the default.")),
        asked => Ok(asked.unwrap_or(default).min(most)),
    }
}
