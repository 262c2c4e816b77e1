//! `policy check`: the gate's own judgement of a command or a path, with nothing stored or run.

use std::io::{self, Write};

use serde_json::json;

use crate::admin::context::Context;
use crate::base::{Code, Deferred, Failure, Result, escape};
use crate::command::{self, Command, Run, RunSpec};
use crate::policy::{self, Grant, Grants, Ruling, Verdict};
use crate::sandbox;
use crate::state::RootArgs;
use crate::workspace::View;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("what").required(true).args(["path", "words"]))]
pub(in crate::admin) struct CheckArgs {
    /// Judge a change to this file instead of a command
    #[arg(long, value_name = "FILE", conflicts_with_all = ["server", "cwd", "env"])]
    path: Option<String>,
    /// The target to run on
    #[arg(long, value_name = "NAME")]
    server: Option<String>,
    /// The working directory, relative to the workspace
    #[arg(long, value_name = "DIR")]
    cwd: Option<String>,
    /// A variable that the agent would supply
    #[arg(long, value_name = "NAME=VALUE")]
    env: Vec<String>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// The program and its arguments, or one quoted command string; put -- before them
    words: Vec<String>,
}

pub(super) fn run(args: CheckArgs, roots: &RootArgs) -> Result<(), Failure> {
    let context = Context::open(roots)?;
    let view = context.view()?;
    let grants = Grants::new(context.state().clone()).live()?;
    let (verdict, run) = if let Some(path) = &args.path {
        (policy::judge_paths(&[&view.resolve(path)?], &view, &grants), None)
    } else {
        let pairs = args.env.iter().map(|pair| pair.split_once('=').unwrap_or((pair, "")));
        let env = pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        let spec = RunSpec {
            command: command_of(args.words),
            server: args.server,
            cwd: args.cwd,
            env,
            ..RunSpec::default()
        };
        judge_command(&view, spec, &grants).map(|(verdict, run)| (verdict, Some(run)))?
    };

    let mut facts = vec![("rule", verdict.rule.clone())];
    facts.extend(verdict.reason.clone().map(|reason| ("reason", reason)));
    if let Some(run) = run.as_ref().filter(|_| verdict.ruling != Ruling::Deny) {
        facts.extend(
            run.executable
                .as_ref()
                .map(|executable| ("program", executable.found.display().to_string())),
        );
        facts.extend([("target", run.target.name.clone()), ("directory", run.cwd.clone())]);
    }

    let mut out = io::stdout().lock();
    if args.json {
        let mut object = json!(verdict);
        facts.into_iter().for_each(|(name, value)| object[name] = value.into());
        return Ok(writeln!(out, "{}", escape::text(&object.to_string()))?);
    }
    writeln!(out, "{}: {}", verdict.ruling, consequence(&verdict, run.as_ref()))?;
    Ok(facts
        .iter()
        .try_for_each(|(name, value)| writeln!(out, "  {name:<10} {}", escape::line(value)))?)
}

/// One word with a space or an operator in it is a command string; anything else is an argv.
pub(super) fn command_of(mut words: Vec<String>) -> Command {
    let first = if words.is_empty() { String::new() } else { words.remove(0) };
    if words.is_empty()
        && first.contains(|c: char| c.is_whitespace() || "|&;<>".contains(c))
        && !std::path::Path::new(&first).is_file()
    {
        Command::Line(first)
    } else {
        Command::Argv { program: first, args: words }
    }
}

/// The server's PATH may differ from this terminal's, so a program that is missing here is still judged.
pub(super) fn judge_command(
    view: &View,
    spec: RunSpec,
    grants: &[Grant],
) -> Result<(Verdict, Run)> {
    let (run, is_missing) = match command::plan(view, spec.clone()).and_then(Deferred::wait) {
        Err(error) if error.code == Code::ProgramNotFound => (command::outline(view, spec)?, true),
        planned => (planned?, false),
    };
    let mut verdict =
        policy::judge_run(&run, &view.settings, grants, || sandbox::availability(view));
    if is_missing {
        verdict.explain("The program is not found from here; a server that cannot find it either refuses the call.");
    }
    Ok((verdict, run))
}

fn consequence(verdict: &Verdict, run: Option<&Run>) -> &'static str {
    match (verdict.ruling, run) {
        (Ruling::Deny, _) => "it is refused",
        (Ruling::Allow, None) => "it is applied without asking",
        (Ruling::Confirm, None) => "it waits for a person",
        (Ruling::Allow, Some(run)) if run.builtin_output().is_some() => {
            "the server answers it itself"
        }
        (Ruling::Allow, _) if verdict.sandboxed => "it runs without asking, in the sandbox",
        (Ruling::Allow, _) => "it runs without asking, with your rights",
        (Ruling::Confirm, _) if verdict.sandboxed => {
            "it waits for a person, then runs in the sandbox"
        }
        (Ruling::Confirm, _) => "it waits for a person, then runs with their rights",
    }
}
