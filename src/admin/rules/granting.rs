//! `grant`, `grants` and `revoke`. Only a person makes or ends a grant, and each step is audited.

use std::io::{self, Write};
use std::slice;
use std::time::Duration;

use serde_json::{Value, json};

use super::check::{self, command_of};
use crate::admin::context::{Context, Listing};
use crate::admin::review::parse_span;
use crate::audit::{AuditAction, Event};
use crate::base::{Failure, Platform, Timestamp, escape};
use crate::command::line::{self, Part, PartKind};
use crate::command::split::{self, Split};
use crate::command::{Command, RunSpec};
use crate::config::{FileRule, HostPattern, check_glob, is_path, resolve_path, suggest};
use crate::gate::Operator;
use crate::policy::{self, Grant, Grants, Ruling, Scope};
use crate::state::RootArgs;
use crate::sys::PLATFORM;
use crate::workspace::View;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("what").required(true).args(["path", "host", "words"]))]
pub(in crate::admin) struct GrantArgs {
    /// How long it lasts, such as 90s, 15m or 2h
    #[arg(long = "for", value_name = "TIME", default_value = "1h", value_parser = duration)]
    duration: Duration,
    /// Keep it until it is revoked
    #[arg(long, conflicts_with = "duration")]
    forever: bool,
    /// Let sandboxed commands reach this host, as NAME, NAME:PORT or '*.NAME'
    #[arg(long, value_name = "NAME", conflicts_with = "server")]
    host: Option<String>,
    /// Allow changes to the files that match; quote it, as in 'src/**'
    #[arg(long, value_name = "GLOB")]
    path: Option<String>,
    /// Allow the command on this target only [default: any on this machine]
    #[arg(long, value_name = "NAME", conflicts_with = "path")]
    server: Option<String>,
    /// Print the grant as JSON
    #[arg(long)]
    json: bool,
    /// Allow commands that start with these words, or each command of a quoted line; put -- before them
    words: Vec<String>,
}

/// Stores grants and audits each. Prints nothing.
pub(in crate::admin) fn grant(context: &Context, grants: &[Grant]) -> Result<(), Failure> {
    Operator::verify()?;
    Grants::new(context.state().clone()).add(grants)?;
    grants.iter().for_each(|grant| audit(context, AuditAction::Grant, grant));
    Ok(())
}

/// Ends the grant whose id starts with `id`, and audits that. Prints nothing.
pub(in crate::admin) fn revoke(context: &Context, id: &str) -> Result<Grant, Failure> {
    Operator::verify()?;
    let grant = Grants::new(context.state().clone()).revoke(id)?;
    audit(context, AuditAction::Revoke, &grant);
    Ok(grant)
}

pub(super) fn run_grant(args: GrantArgs, roots: &RootArgs) -> Result<(), Failure> {
    let context = Context::open(roots)?;
    let scopes = match (args.path, args.host) {
        (Some(glob), _) => vec![path_scope(glob)?],
        (_, Some(host)) => vec![host_scope(&host)?],
        _ => {
            let scope = |words| command_scope(&context, words, args.server.clone());
            prefixes(args.words)?.into_iter().map(scope).collect::<Result<_, _>>()?
        }
    };
    let duration = if args.forever { None } else { Some(args.duration) };
    let grants: Vec<Grant> =
        scopes.into_iter().map(|scope| Grant::lasting(scope, duration)).collect();
    grant(&context, &grants)?;
    let view = context.view().ok();
    for new in &grants {
        if args.json {
            writeln!(io::stdout(), "{}", escape::text(&json!(new).to_string()))?;
        } else {
            writeln!(io::stdout(), "Granted {}", describe(new))?;
        }
        if let Some(note) = view.as_ref().and_then(|view| caveat(view, new)) {
            writeln!(io::stderr(), "Note: {}", escape::line(&note))?;
        }
    }
    Ok(())
}

pub(super) fn run_list(listing: &Listing, roots: &RootArgs) -> Result<(), Failure> {
    let grants = Grants::new(Context::inspect(roots)?.state().clone()).live()?;
    listing.print(&grants, "No grants are in force.", describe)
}

pub(super) fn run_revoke(id: &str, roots: &RootArgs) -> Result<(), Failure> {
    let grant = revoke(&Context::open(roots)?, id)?;
    Ok(writeln!(io::stdout(), "Revoked {}  {}", grant.id, escape::line(&grant.scope.to_string()))?)
}

fn path_scope(glob: String) -> Result<Scope, Failure> {
    let usable = FileRule::new(&glob, Ruling::Allow, None)
        .map_err(|why| format!("is not a usable glob: {why}"));
    match usable.and_then(|_| check_glob(&glob)) {
        Ok(()) => Ok(Scope::Path { glob }),
        Err(why) => Err(Failure::Usage(format!("--path {} {why}.", escape::quoted(&glob)))),
    }
}

fn host_scope(host: &str) -> Result<Scope, Failure> {
    match HostPattern::parse(host) {
        Ok(pattern) if pattern.local_port().is_some() => Err(Failure::Usage(format!(
            "No grant opens a service on this machine. List \"{pattern}\" under `sandbox.network` \
             in the configuration."
        ))),
        Ok(pattern) => Ok(Scope::Host { host: pattern.to_string() }),
        Err(why) => {
            Err(Failure::Usage(format!("--host {} is not usable: {why}.", escape::quoted(host))))
        }
    }
}

/// The words as they are or, for one quoted line, those of each program in it. None is empty.
fn prefixes(words: Vec<String>) -> Result<Vec<Vec<String>>, Failure> {
    let text = match command_of(words) {
        Command::Argv { program, args } => return Ok(vec![[vec![program], args].concat()]),
        Command::Line(text) => text,
    };
    let mut prefixes = Vec::new();
    match split::split(&text, PLATFORM)? {
        Split::Argv(words) => prefixes.push(words),
        Split::Shell if PLATFORM == Platform::Windows => {}
        Split::Shell => add_programs(&line::parse(&text).parts, &mut prefixes)?,
    }
    if prefixes.is_empty() {
        return Err(Failure::Usage(
            "Shell syntax alone cannot be granted. Give a program and its first arguments.".into(),
        ));
    }
    Ok(prefixes)
}

fn add_programs(parts: &[Part], prefixes: &mut Vec<Vec<String>>) -> Result<(), Failure> {
    for part in parts {
        let refuse = |why: &str| {
            Err(Failure::Usage(format!(
                "{} cannot be granted: {why}.",
                escape::quoted(&part.text())
            )))
        };
        // What `xargs` appends is further arguments, which a prefix covers anyway.
        let written = || part.words.iter().filter(|word| word.is_known() || word.text != "…");
        match &part.kind {
            PartKind::Unknown(why) => return refuse(why),
            PartKind::Wrapper { inner, .. } => add_programs(inner, prefixes)?,
            PartKind::Program if written().any(|word| !word.is_known()) => {
                return refuse("it has a computed word; give only the words before that");
            }
            PartKind::Program => prefixes.push(written().map(|word| word.text.clone()).collect()),
            _ => {}
        }
    }
    Ok(())
}

fn command_scope(
    context: &Context,
    mut args: Vec<String>,
    server: Option<String>,
) -> Result<Scope, Failure> {
    let program = args.remove(0);
    if program.trim().is_empty() {
        return Err(Failure::Usage(
            "The program's name is empty. Name one, as in: grant -- cargo test".into(),
        ));
    }
    if let Some(name) = &server {
        let config = context.config()?;
        let execution = &config.settings().execution;
        if execution.target(name).is_none() {
            return Err(Failure::Usage(format!(
                "There is no target {}; {}",
                escape::quoted(name),
                suggest(name, execution.target_names())
            )));
        }
    }
    let path =
        is_path(&program, PLATFORM).then(|| resolve_path(&program, &context.roots.workspace));
    Ok(Scope::Command { program, args, path, server })
}

/// What a person who makes this grant would not expect: that it is not enough, or that what it
/// allows has no sandbox.
pub(in crate::admin) fn caveat(view: &View, grant: &Grant) -> Option<String> {
    let (subject, verdict) = match grant.scope.clone() {
        Scope::Command { program, args, path, server } => {
            let program = path.map_or(program, |path| path.to_string_lossy().into_owned());
            let command = Command::Argv { program, args };
            let spec = RunSpec { command, server, ..RunSpec::default() };
            let (verdict, _) = check::judge_command(view, spec, slice::from_ref(grant)).ok()?;
            if verdict.ruling == Ruling::Allow {
                let unconfined = "this command has no sandbox: it runs unasked with full rights.";
                return if verdict.sandboxed { None } else { Some(unconfined.to_owned()) };
            }
            ("this command", verdict)
        }
        Scope::Host { .. } => {
            let sandbox = &view.settings.sandbox;
            let is_off = sandbox.hosts.is_none() && !sandbox.network;
            let note = "this host stays out of reach while `sandbox.network` is `false`.";
            return if is_off { Some(note.to_owned()) } else { None };
        }
        // Read as a path, a glob lies under the rules that cover all that it matches.
        Scope::Path { glob } => {
            let everything = Grant::lasting(Scope::Path { glob: "**".into() }, None);
            let path = view.resolve(&glob).ok()?;
            ("a change there", policy::judge_paths(&[&path], view, &[everything]))
        }
    };
    let fate = match verdict.ruling {
        Ruling::Allow => return None,
        Ruling::Confirm => "still asks",
        Ruling::Deny => "stays denied",
    };
    let reason = verdict.reason.map(|reason| format!(" {reason}")).unwrap_or_default();
    Some(format!("{subject} {fate} (rule: {}).{reason}", verdict.rule))
}

fn describe(grant: &Grant) -> String {
    let scope = grant.scope.to_string();
    let Some(expiry) = grant.expiry() else {
        return format!("{}  until revoked  {}", grant.id, escape::line(&scope));
    };
    let left = expiry.since(Timestamp::now()).as_millis().div_ceil(1000) as u64;
    let left = humantime::format_duration(Duration::from_secs(if left < 120 {
        left
    } else {
        left.next_multiple_of(60)
    }));
    format!("{}  {left} left  {}", grant.id, escape::line(&scope))
}

fn audit(context: &Context, action: AuditAction, grant: &Grant) {
    let mut arguments: Value = json!(grant);
    if let Some(fields) = arguments.as_object_mut() {
        fields.retain(|name, value| name != "created_at" && !value.is_null() && name != "path");
    }
    context.audit(
        action,
        Event { rule: Some(grant.name()), arguments: Some(arguments), ..Event::default() },
    );
}

fn duration(text: &str) -> Result<Duration, String> {
    let hint = "give a time above zero with its unit, such as 90s, 15m or 2h";
    parse_span(text).filter(|span| !span.is_zero()).ok_or_else(|| hint.to_owned())
}
