//! Works a command out in full, so that what cannot succeed fails before anyone is asked.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use super::environment::{self, Inherited};
use super::executable::Executable;
use super::line::{self, ParsedLine, PartKind};
use super::lookup::{self, Location};
use super::run::{ParsedParts, ResultLayout, Run};
use super::split::{self, Split};
use super::{directory, risk, shell};
use crate::base::{Code, Deferred, Platform, Result, Risk, abridge, cut_to_chars};
use crate::config::{ConfiguredTarget, Settings, program_name};
use crate::sys::PLATFORM;
use crate::workspace::View;

const MAX_DESCRIPTION_CHARS: usize = 300;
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
    pub layout: ResultLayout,
    pub direct: bool,
    pub description: Option<String>,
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
        let Location { found, origin } = match &run.shell_line {
            Some(_) => lookup::locate_shell(&run.program, view)?,
            None => lookup::locate(&run.program, &run.directory(view), &run.env, view)?,
        };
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
    let chosen = choose_target(settings, spec.server.as_deref())?;
    check_text(&spec)?;
    environment::check_supplied(&spec.env)?;

    let Interpreted { mut argv, shell_line, parsed } = interpret(view, chosen, spec.command)?;
    let first_program = match (&shell_line, &parsed) {
        (None, _) => Some(argv.clone()),
        (Some(line), None) => split::windows_commands(line).into_iter().next(),
        (Some(_), Some(parsed)) => {
            let is_program =
                |kind: &PartKind| !matches!(kind, PartKind::Harmless | PartKind::Write(_));
            parsed.parts.iter().find(|part| is_program(&part.kind)).map(|part| part.argv())
        }
    };
    let cwd =
        directory::choose(view, chosen, &first_program.unwrap_or_default(), spec.cwd.as_deref())?;
    let program = argv.remove(0);
    if program.trim().is_empty() {
        return Err(
            Code::InvalidArguments.error("The program's name is empty. Name a program to run.")
        );
    }
    let mut run = Run {
        program,
        args: argv,
        executable: None,
        shell_line,
        target: chosen.target.clone(),
        cwd,
        env: spec.env,
        inherited: if chosen.target.is_remote() {
            Inherited::default()
        } else {
            Inherited::capture(settings)
        },
        timeout: timeout(settings, spec.timeout)?,
        sandbox_wish: spec.sandbox_wish,
        background: spec.background,
        risk: Risk::High,
        risk_reason: String::new(),
        layout: spec.layout,
        direct: spec.direct,
        description: spec.description.as_deref().and_then(description),
        parsed: ParsedParts::default(),
    };
    // Another shell than bash adds a part of its own.
    let parsed = parsed.filter(|_| program_name(&run.program) == "bash");
    let parts = parsed.map_or_else(|| run.parts().into_owned(), |parsed| parsed.parts);
    run.parsed = ParsedParts(Some(parts.into()));
    Ok(run)
}

struct Interpreted {
    /// What is started. For a shell line, the shell comes first.
    argv: Vec<String>,
    shell_line: Option<String>,
    /// Of a POSIX shell line.
    parsed: Option<ParsedLine>,
}

fn interpret(view: &View, chosen: &ConfiguredTarget, command: Command) -> Result<Interpreted> {
    let plain =
        |argv| Ok(Interpreted { argv: mapped(chosen, argv), shell_line: None, parsed: None });
    let text = match command {
        Command::Argv { program, args } => return plain([vec![program], args].concat()),
        Command::Line(text) => text,
    };
    let (platform, shell_platform) = (chosen.target.platform, shell::platform(&chosen.target));
    let mut parsed = if platform == Platform::Windows { None } else { Some(line::parse(&text)) };
    let split = match &parsed {
        Some(parsed) => split::split_parsed(&text, parsed)?,
        None => split::split(&text, platform)?,
    };
    if let Split::Argv(argv) = split
        && !is_for_the_shell(&argv[0], chosen, &view.settings)
        && !may_be_in_sandboxes_tmp(&argv[0], chosen)
    {
        return plain(argv);
    }
    let text = if chosen.mappings.is_empty() {
        text
    } else {
        parsed = None;
        split::map_words(&text, shell_platform, &chosen.mappings)
    };
    let parsed = match shell_platform {
        Platform::Windows => None,
        _ => Some(parsed.unwrap_or_else(|| line::parse(&text))),
    };
    let bashism = parsed.as_ref().and_then(|parsed| parsed.bashism);
    let argv = shell::argv(view, &chosen.target, &text, bashism)?;
    Ok(Interpreted { argv, shell_line: Some(text), parsed })
}

/// One short line, so that it cannot push the command out of the person's view.
fn description(given: &str) -> Option<String> {
    let text = given.split_whitespace().collect::<Vec<_>>().join(" ");
    Some(cut_to_chars(text, MAX_DESCRIPTION_CHARS)).filter(|text| !text.is_empty())
}

fn choose_target<'a>(settings: &'a Settings, name: Option<&str>) -> Result<&'a ConfiguredTarget> {
    let execution = &settings.execution;
    let name = name.filter(|name| !name.is_empty()).unwrap_or(&execution.default_target);
    execution.target(name).ok_or_else(|| {
        let known: Vec<&str> = execution.target_names().collect();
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

fn mapped(chosen: &ConfiguredTarget, mut argv: Vec<String>) -> Vec<String> {
    if !chosen.mappings.is_empty() {
        for word in &mut argv {
            *word = chosen.mappings.map_argument(word).into_owned();
        }
    }
    argv
}

/// Whether the word is one of the shell's own commands, such as `cd`, and no program.
fn is_for_the_shell(word: &str, chosen: &ConfiguredTarget, settings: &Settings) -> bool {
    split::is_builtin(word, shell::platform(&chosen.target))
        && (chosen.target.is_remote() || lookup::search_configured(word, settings).is_none())
}

/// The sandbox has a `/tmp` of its own, where only a shell inside it can find a program.
fn may_be_in_sandboxes_tmp(program: &str, chosen: &ConfiguredTarget) -> bool {
    !chosen.target.is_remote() && program.starts_with("/tmp/") && !Path::new(program).exists()
}

fn timeout(settings: &Settings, asked: Option<Duration>) -> Result<Duration> {
    let (default, most) = (settings.execution.default_timeout, settings.execution.max_timeout);
    match asked {
        Some(Duration::ZERO) => Err(Code::InvalidArguments
            .error("The timeout must be greater than zero. Leave it out for the default.")),
        asked => Ok(asked.unwrap_or(default).min(most)),
    }
}
