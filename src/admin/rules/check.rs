//! `policy check`: the gate's own judgement of a command or a path, with nothing stored or run.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::json;

use crate::admin::context::Context;
use crate::base::{Code, Deferred, Failure, Result, escape};
use crate::command::line::PartKind;
use crate::command::{self, Command, Run, RunSpec};
use crate::policy::{self, ChangesPlan, Grant, Grants, PartVerdict, Ruling, Verdict};
use crate::sandbox;
use crate::state::RootArgs;
use crate::workspace::View;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("what").required(true).args(["path", "words"]))]
pub(in crate::admin) struct CheckArgs {
    /// Judge a change to this file instead of a command
    #[arg(long, value_name = "FILE", conflicts_with_all = ["server", "cwd", "env", "background", "direct"])]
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
    /// Judge it as a command that is left running
    #[arg(long)]
    background: bool,
    /// Judge it as a command that asks for the real workspace
    #[arg(long)]
    direct: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// The program and its arguments, or one quoted command string; put -- before them
    words: Vec<String>,
}

pub(super) fn run(args: CheckArgs, roots: &RootArgs) -> Result<(), Failure> {
    let context = Context::inspect_or_here(roots)?;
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
            background: args.background,
            direct: args.direct,
            ..RunSpec::default()
        };
        judge_command(&view, spec, &grants).map(|(verdict, run)| (verdict, Some(run)))?
    };

    let planned = run.as_ref().filter(|_| verdict.ruling != Ruling::Deny);
    let report = CheckReport {
        ruling: verdict.ruling,
        rule: &verdict.rule,
        reason: verdict.reason.as_deref(),
        sandboxed: verdict.sandboxed,
        program: planned
            .and_then(|run| run.executable.as_ref())
            .map(|file| file.found.display().to_string()),
        target: planned.map(|run| run.target.name.as_str()),
        directory: planned.map(|run| run.cwd.as_str()),
        changes: verdict.changes.as_ref(),
        parts: &verdict.parts,
    };
    let mut out = io::stdout().lock();
    if args.json {
        return Ok(writeln!(out, "{}", escape::text(&json!(report).to_string()))?);
    }
    writeln!(out, "{}: {}", verdict.ruling, consequence(&verdict, run.as_ref()))?;
    let changes = report.changes.map(|plan| format!("{}: {}", plan.mode, plan.why));
    let facts = [
        ("rule", Some(report.rule)),
        ("reason", report.reason),
        ("program", report.program.as_deref()),
        ("target", report.target),
        ("directory", report.directory),
        ("changes", changes.as_deref()),
    ];
    for (name, value) in facts {
        if let Some(value) = value {
            writeln!(out, "  {name:<10} {}", escape::line(value))?;
        }
    }
    let is_one_program =
        |run: &Run| run.shell_line.is_none() && run.parts()[0].kind == PartKind::Program;
    if !run.as_ref().is_none_or(is_one_program) {
        for PartVerdict { text, ruling, rule } in report.parts {
            let (ruling, part) = (ruling.to_string(), format!("{text}  ({rule})"));
            writeln!(out, "  part       {ruling:<8} {}", escape::line(&part))?;
        }
    }
    Ok(())
}

#[derive(Serialize)]
struct CheckReport<'a> {
    ruling: Ruling,
    rule: &'a str,
    reason: Option<&'a str>,
    sandboxed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    program: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    target: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    directory: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    changes: Option<&'a ChangesPlan>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    parts: &'a [PartVerdict],
}

/// One word with a space or an operator in it is a command string; anything else is an argv.
pub(super) fn command_of(mut words: Vec<String>) -> Command {
    let first = if words.is_empty() { String::new() } else { words.remove(0) };
    if words.is_empty()
        && first.contains(|c: char| c.is_whitespace() || "|&;<>$`".contains(c))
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
    let mut verdict = policy::judge_command(&run, view, grants, || sandbox::capabilities(view));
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
