//! `setup`: prints, writes or removes the entry that makes one client start the server.

use std::io::{self, Write};
use std::path::Path;

use clap::ValueEnum;

use super::client_file::shown;
use super::clients::{ClientApp, ClientScope};
use super::entry::ServerEntry;
use super::exclusive::{self, ToolsTurnedOff};
use super::inheritance::Inheritance;
use super::update::{ClientConnection, left_alone};
use crate::admin::context::{Context, PROGRAM};
use crate::base::{Failure, escape};
use crate::config::{Profile, ToolSet};
use crate::gate::Operator;
use crate::state::RootArgs;

pub(super) const DEFAULT_NAME: &str = "toolhub";

#[derive(clap::Args)]
pub(in crate::admin) struct SetupArgs {
    client: ClientApp,
    /// Merge the entry into the client's file, leaving a backup
    #[arg(long)]
    write: bool,
    /// Also make the client trust ToolHub, and turn off its own shell and file tools
    #[arg(long)]
    exclusive: bool,
    /// Take back what setup or init added to the client's files
    #[arg(long, conflicts_with = "profile")]
    remove: bool,
    /// Use the workspace's own file rather than the per-user one, and serve only this workspace
    #[arg(long)]
    project: bool,
    /// The server's name in the client
    #[arg(long, default_value = DEFAULT_NAME, value_parser = server_name)]
    name: String,
    /// The tools to offer [default: as in the entry being replaced, or as configured, or else agent]
    #[arg(long)]
    profile: Option<Profile>,
    /// With --exclusive, change a file that is a symbolic link where it really is
    #[arg(long)]
    follow_links: bool,
}

/// Clients build tool names from it, and some accept nothing else.
fn server_name(name: &str) -> Result<String, &'static str> {
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_');
    if is_plain && !name.is_empty() {
        Ok(name.to_owned())
    } else {
        Err("use letters, digits, - and _")
    }
}

pub(super) fn run(args: &SetupArgs, roots: &RootArgs) -> Result<(), Failure> {
    let project = if args.project { Some(Context::inspect_or_here(roots)?) } else { None };
    let connection = ClientConnection {
        client: args.client,
        scope: match &project {
            Some(context) => ClientScope::Project(&context.roots.workspace),
            None => ClientScope::User,
        },
        name: &args.name,
        follows_links: args.follow_links || args.remove || !args.exclusive,
    };
    if args.remove {
        return remove(&connection);
    }
    if args.write {
        write(&connection, roots, args)?;
    } else {
        let (entry, _) = new_entry(&connection, roots, args.profile, &ServerEntry::default())?;
        print(&connection, &entry, args)?;
    }
    if let Some(note) = remaining_step(&connection, args.exclusive)? {
        writeln!(io::stderr(), "{note}")?;
    }
    Ok(())
}

/// The entry for this connection, to take the place of `old`, and what to tell the person about that.
pub(super) fn new_entry(
    connection: &ClientConnection,
    roots: &RootArgs,
    profile: Option<Profile>,
    old: &ServerEntry,
) -> Result<(ServerEntry, Vec<String>), Failure> {
    let follows = connection.scope == ClientScope::User && connection.client.starts_in_project();
    let mut context =
        if follows { Context::of_new_project(roots) } else { Context::inspect_or_here(roots) }?;
    let state = (!follows).then_some(context.server_state_path.as_path());
    let Inheritance { config, notes } = Inheritance::of(old, state, roots.named_config().is_some());
    // The entry's variables stay, so what one of them names needs no flag.
    let in_variable = old.variable_for("--config").map(|(_, file)| file);
    let kept_config = config.as_deref().filter(|file| Some(*file) != in_variable);
    let mut entry = ServerEntry::serving(&context, state, kept_config)?;
    entry.check_lasting()?;
    // Only the client can tell where another path leads.
    if let Some(file) = config.filter(|file| Path::new(file).is_absolute()) {
        context.args.config = Some(file.into());
    }
    let configured = context.config()?.settings().tools.listed;
    // Running setup again must not quietly hand more tools to an agent that was given fewer.
    match (profile.and_then(|profile| profile.to_possible_value()), old.value_of("--profile")) {
        (Some(chosen), _) => entry.push("--profile", chosen.get_name()),
        (None, Some(kept)) => entry.push("--profile", kept),
        (None, None) if configured == ToolSet::All => entry.push("--profile", "agent"),
        (None, None) => {}
    }
    if follows && roots.named_state().is_some() {
        writeln!(
            io::stderr(),
            "This entry serves every project, each with its default state root. To pin one \
             workspace and the state root that you gave, use --project."
        )?;
    }
    if entry.words().chain(entry.env.values().map(String::as_str)).any(|word| word.contains('$')) {
        writeln!(
            io::stderr(),
            "A path in the entry holds a `$`, which some clients read as a variable."
        )?;
    }
    Ok((entry, notes))
}

/// Refuses to put `new` in place of `old` where the person would lose something.
pub(super) fn check_replaceable(
    connection: &ClientConnection,
    old: &ServerEntry,
    new: &ServerEntry,
) -> Result<(), Failure> {
    let ClientConnection { client, scope, name, .. } = connection;
    // The entry's other keys are kept, and these variables would still apply.
    let stale_state = old.variable_for("--state").filter(|_| new.follows_project());
    let cause = match (other_workspace(old, new), stale_state) {
        _ if old.is_remote => {
            format!("`{name}` there is a server with a URL; remove it, or use --name")
        }
        (_, Some((variable, _))) => format!(
            "`{name}` there sets {variable}, which can serve only one project; delete that \
             variable, or use --project"
        ),
        (Some(other), _)
            if *scope == ClientScope::User
                && !new.follows_project()
                && Path::new(other).is_dir() =>
        {
            format!(
                "`{name}` there serves {other}. To keep both, use --name; to replace it, first run \
                 `{PROGRAM} setup {} --remove --name {name}`",
                client.word()
            )
        }
        _ => return Ok(()),
    };
    Err(left_alone(&client.servers_file(*scope)?.path, cause))
}

/// The workspace that `old` is pinned to, if `new` is not.
fn other_workspace<'a>(old: &'a ServerEntry, new: &ServerEntry) -> Option<&'a str> {
    let real = |path: &str| dunce::canonicalize(path).unwrap_or_else(|_| path.into());
    let pinned = old.value_of("--workspace").filter(|_| !old.follows_project())?;
    let is_same =
        !new.follows_project() && new.value_of("--workspace").map(real) == Some(real(pinned));
    if is_same { None } else { Some(pinned) }
}

/// What remains for the person to do or to know.
pub(super) fn remaining_step(
    connection: &ClientConnection,
    is_exclusive: bool,
) -> Result<Option<String>, Failure> {
    let ClientConnection { client, scope, name, .. } = *connection;
    let title = client.title();
    let note = match exclusive::restrictions(client, scope, name)? {
        Some(_) if is_exclusive => None,
        Some(_) => Some("Unless you add --exclusive, its own tools go around the gate.".to_owned()),
        None => exclusive::manual_step(client, name),
    };
    Ok(note.map(|note| format!("{title}: {note}")))
}

fn print(
    connection: &ClientConnection,
    entry: &ServerEntry,
    args: &SetupArgs,
) -> Result<(), Failure> {
    for (location, settings) in connection.wanted(entry, args.exclusive)? {
        let mut text = String::new();
        for setting in settings {
            setting.apply(location.format, &mut text).map_err(Failure::Refused)?;
        }
        writeln!(io::stdout(), "{}", text.trim_end())?;
        let path = shown(&location.path);
        writeln!(io::stderr(), "Add this to {path}, or run the same command with --write.")?;
    }
    Ok(())
}

fn write(connection: &ClientConnection, roots: &RootArgs, args: &SetupArgs) -> Result<(), Failure> {
    Operator::verify()?;
    let (title, old) = (args.client.title(), connection.current_entry()?);
    let (entry, notes) = new_entry(connection, roots, args.profile, &old)?;
    check_replaceable(connection, &old, &entry)?;
    let updates = connection.plan(&entry, args.exclusive)?;
    let mut out = io::stdout();
    if updates.is_empty() {
        return Ok(writeln!(out, "{title} has this entry already.")?);
    }
    connection.save(&updates)?;
    if let Some(other) = other_workspace(&old, &entry) {
        writeln!(out, "It replaces the entry for {}.", escape::line(other))?;
    }
    notes.iter().try_for_each(|note| writeln!(out, "{note}"))?;
    let flags = ["--workspace", "--state", "--config"].into_iter();
    let roots: String = flags
        .filter(|flag| *flag == "--config" || !entry.follows_project())
        .filter_map(|flag| {
            Some(format!(" {flag} {}", shlex::try_quote(entry.value_of(flag)?).ok()?))
        })
        .collect();
    let roots = escape::line(&roots);
    Ok(writeln!(out, "Restart {title}, then approve its requests in:\n  {PROGRAM} console{roots}")?)
}

fn remove(connection: &ClientConnection) -> Result<(), Failure> {
    Operator::verify()?;
    let (title, name) = (connection.client.title(), connection.name);
    let removal = connection.remove()?;
    let mut out = io::stdout();
    match removal.has_changed_files {
        true => writeln!(out, "Removed `{name}` from {title}. Restart it."),
        false => writeln!(out, "{title} has no ToolHub entry named `{name}` there."),
    }?;
    let Some(off) = ToolsTurnedOff::find(connection.client, connection.scope) else {
        return Ok(());
    };
    if let Some(heir) = removal.heir {
        return Ok(writeln!(out, "Its own tools stay off for `{}`.", escape::line(&heir))?);
    }
    let message = format!(
        "{title}'s own tools are still turned off, and there is no record that setup did it. {}",
        off.how_to_undo()
    );
    if off.is_complete {
        return Err(Failure::Refused(message));
    }
    // With a record, the few that are left are known to be the person's own.
    if removal.has_changed_files && !removal.was_recorded {
        writeln!(out, "Some of {message}")?;
    }
    Ok(())
}
