//! Reads the `execution:` block: command rules, path mappings and targets.
//! Whatever Host Bridge accepts in this block is accepted here.

use std::path::PathBuf;
use std::time::Duration;

use super::field::{Field, Parsed, Table, suggest};
use super::mapping::{Mapping, Mappings};
use super::places::{Places, followed_by_own_path, resolve_path};
use super::rules::{CommandRule, CommandRules, Ruling, is_path, program_name};
use super::settings::Execution;
use super::target::{Auth, ConfiguredTarget, HOST, Ssh, Target};
use super::typos;
use crate::base::Platform;
use crate::sys::{PLATFORM, is_wsl};

const YEAR_MS: u64 = 365 * 24 * 60 * 60 * 1000;
pub(super) const KEYS: [&str; 13] = [
    "default-action",
    "default-server",
    "default-working-directory",
    "default-timeout-ms",
    "max-timeout-ms",
    "target-platform",
    "sandboxed",
    "shell",
    "path",
    "env-pass",
    "commands",
    "path-mappings",
    "servers",
];
const RULE_KEYS: [&str; 6] =
    ["action", "reason", "env", "sandboxed", "changes", "default-working-directory"];
const SERVER_KEYS: [&str; 5] =
    ["name", "transport", "target-platform", "path-mappings", "sandboxed"];
const SSH_KEYS: [&str; 6] =
    ["host", "port", "user", "auth", "known-hosts-file", "connection-idle-timeout-ms"];

pub(super) fn read(field: &Field, places: &Places) -> Parsed<Execution> {
    let table = field.table(&KEYS)?;
    let mut execution = Execution {
        default_directory: table.optional("default-working-directory", Field::text)?,
        search_path: followed_by_own_path(
            table.list("path", |field| search_folder(field, places))?,
        ),
        shell: table.optional("shell", |field| shell(field, places))?,
        targets: targets(&table, places)?,
        ..Execution::default()
    };
    table.set("default-action", &mut execution.default_action, Field::choice)?;
    table.set("sandboxed", &mut execution.sandboxed, Field::flag)?;
    table.set("default-timeout-ms", &mut execution.default_timeout, milliseconds)?;
    table.set("max-timeout-ms", &mut execution.max_timeout, milliseconds)?;
    if execution.default_timeout > execution.max_timeout {
        if let Some(field) = table.get("default-timeout-ms") {
            let most = execution.max_timeout.as_millis();
            return Err(field
                .problem(format!("is above `max-timeout-ms` ({most}); lower it or raise that")));
        }
        execution.default_timeout = execution.max_timeout;
    }
    if let Some(field) = table.get("default-server") {
        execution.default_target = field.text()?;
        if execution.target(&execution.default_target).is_none() {
            let fix = suggest(&execution.default_target, execution.target_names());
            return Err(field.problem(format!("names no target; {fix}")));
        }
    }
    execution.env_pass = table.list("env-pass", |field| {
        let name = variable(field)?;
        let mut passwords =
            execution.targets.iter().filter_map(ConfiguredTarget::password_variable);
        if passwords.any(|held| held.eq_ignore_ascii_case(&name)) {
            return Err(field.problem(format!(
                "would hand the SSH password in {name} to every command; remove it"
            )));
        }
        Ok(name)
    })?;
    execution.commands = commands(&table, &execution, places)?;
    Ok(execution)
}

fn shell(field: &Field, places: &Places) -> Parsed<String> {
    match field.text()? {
        name if is_path(&name, PLATFORM) => {
            Ok(field.path(places.config_dir)?.to_string_lossy().into_owned())
        }
        name if name.contains(char::is_whitespace) => {
            Err(field.problem("must be one program, with no arguments, such as zsh or /bin/sh"))
        }
        name => Ok(name),
    }
}

fn search_folder(field: &Field, places: &Places) -> Parsed<PathBuf> {
    let folder = field.path(places.workspace)?;
    match std::env::join_paths([field.text()?]) {
        Ok(_) => Ok(folder),
        Err(_) => Err(field.problem("must be one folder; make each its own item of the list")),
    }
}

fn commands(table: &Table, execution: &Execution, places: &Places) -> Parsed<CommandRules> {
    let mut rules = CommandRules::default();
    let command_keys = [&["command", "rules"], RULE_KEYS.as_slice()].concat();
    let rule_keys = [&["args-prefix"], RULE_KEYS.as_slice()].concat();
    let located = |mut rule: CommandRule| {
        if is_path(&rule.command, PLATFORM) {
            let directory = rule.directory.as_ref().or(execution.default_directory.as_ref());
            let host = |path: &str| execution.targets[0].mappings.map(path).into_owned();
            let base = resolve_path(&host(directory.map_or(".", String::as_str)), places.workspace);
            rule.path = Some(resolve_path(&host(&rule.command), &base));
        }
        rule
    };
    table.list("commands", |field| {
        let entry = field.table(&command_keys)?;
        let command = program(&entry.require("command")?, places)?;
        // An entry that only adds rules must not undo the action of an earlier one.
        let action = rules.best(&command, &[], |rule| rule.action != Ruling::Allow || rule.command == command).map_or(execution.default_action, |rule| rule.action);
        let command = inherit(&entry, CommandRule { command, action, ..CommandRule::default() })?;
        rules.push(located(command.clone()));
        entry.list("rules", |field| {
            let entry = field.table(&rule_keys)?;
            let action = entry.require("action")?.choice()?;
            let prefix = prefix(&entry, &command.command, action)?;
            if prefix.is_empty() {
                return Err(field.problem("needs at least one word in `args-prefix`; the command's own `action` covers the rest"));
            }
            rules.push(located(inherit(&entry, CommandRule { prefix, reason: None, ..command.clone() })?));
            Ok(())
        })
    })?;
    Ok(rules)
}

fn program(field: &Field, places: &Places) -> Parsed<String> {
    let command = field.text()?.trim_matches(' ').to_owned();
    field.check(typos::check_program(&command))?;
    // A path may hold spaces, but not after a whole program or before an option.
    if let Some((program, words)) = command.split_once(' ')
        && (!is_path(&command, Platform::Windows)
            || words.starts_with('-') && !words.starts_with("- ")
            || resolve_path(program, places.workspace).is_file())
    {
        let words = words.split_whitespace().collect::<Vec<_>>().join(", ");
        return Err(field.problem(format!(
            "must be one program; write `command: {program}` and, under its `rules`, `args-prefix: [{words}]`"
        )));
    }
    Ok(command)
}

fn prefix(entry: &Table, command: &str, action: Ruling) -> Parsed<Vec<String>> {
    let mut previous: Option<String> = None;
    entry.list("args-prefix", |field| {
        let word = field.word()?;
        let previous = previous.replace(word.clone());
        // An option's value may be any text, such as a script or a message.
        if action == Ruling::Allow
            && previous.as_ref().is_some_and(|last| last.starts_with('-'))
            && word != "*"
        {
            field.check(typos::check_characters(&word))?;
            return Ok(word);
        }
        field.check(typos::check_argument(&word))?;
        if previous.is_none() && word.split(' ').next() == Some(program_name(command)) {
            return Err(field.problem("repeats the program's name; start with its first argument"));
        }
        // Deny and confirm rules match either way, so only an allow rule needs its commas.
        if action == Ruling::Allow
            && (word.contains(" -") || previous.is_none() && word.contains(' '))
        {
            let words = word.split_whitespace().collect::<Vec<_>>().join(", ");
            return Err(field.problem(format!("is several words in one; write {words}")));
        }
        Ok(word)
    })
}

/// Lays an entry's own settings over those that it inherits.
fn inherit(entry: &Table, mut rule: CommandRule) -> Parsed<CommandRule> {
    entry.set("action", &mut rule.action, Field::choice)?;
    entry.set("reason", &mut rule.reason, |field| field.text().map(Some))?;
    entry.set("sandboxed", &mut rule.sandboxed, |field| field.flag().map(Some))?;
    entry.set("changes", &mut rule.allows_changes, |field| {
        field.one_of(&[("allow", true), ("confirm", false)])
    })?;
    entry.set("default-working-directory", &mut rule.directory, |field| field.text().map(Some))?;
    rule.env.extend(entry.list("env", variable)?);
    Ok(rule)
}

fn targets(table: &Table, places: &Places) -> Parsed<Vec<ConfiguredTarget>> {
    let host_platform = table.optional("target-platform", platform)?.flatten().unwrap_or(PLATFORM);
    let mut targets =
        vec![ConfiguredTarget::host(host_platform, Mappings(mappings(table, host_platform)?))];
    let mut names = Vec::new();
    table.list("servers", |field| {
        let entry = field.table(&[SERVER_KEYS.as_slice(), &SSH_KEYS].concat())?;
        let name_field = entry.require("name")?;
        let name = name_field.text()?;
        if names.contains(&name) {
            return Err(
                name_field.problem(format!("repeats `{name}`; give each target its own name"))
            );
        }
        names.push(name.clone());

        let is_remote = entry.require("transport")?.one_of(&[("ssh", true), ("host", false)])?;
        if is_remote && name == HOST {
            return Err(
                name_field.problem("cannot be `host`, which is this machine; choose another name")
            );
        }
        if !is_remote && let Some(field) = SSH_KEYS.iter().find_map(|key| entry.get(key)) {
            return Err(
                field.problem("belongs to `transport: ssh`; remove it or change the transport")
            );
        }
        let platform = match entry.optional("target-platform", platform)?.flatten() {
            Some(platform) => platform,
            None if is_remote => {
                return Err(field.problem("needs `target-platform`: linux, macos or windows"));
            }
            None if name == HOST => host_platform,
            None => PLATFORM,
        };
        let mut own = mappings(&entry, platform)?;
        // The global mappings lead to places on this machine, which mean nothing on another.
        if !is_remote {
            own.extend(mappings(table, platform)?);
        }
        let configured = ConfiguredTarget {
            target: Target {
                name,
                platform,
                ssh: is_remote.then(|| ssh(&entry, places)).transpose()?,
            },
            sandboxed: entry.optional("sandboxed", Field::flag)?,
            mappings: Mappings(own),
        };
        if configured.target.name == HOST {
            targets[0] = configured
        } else {
            targets.push(configured)
        }
        Ok(())
    })?;
    Ok(targets)
}

fn ssh(entry: &Table, places: &Places) -> Parsed<Ssh> {
    let file = |field: &Field| field.path(places.config_dir);
    let word = |field: Field| match field.text()? {
        text if text.starts_with('-')
            || text.contains(|c: char| c.is_whitespace() || c.is_control()) =>
        {
            Err(field.problem("must be one word that does not start with -"))
        }
        text => Ok(text),
    };
    let auth = |field: &Field| {
        let auth = field.table(&["type", "ref"])?;
        let kinds = ["agent", "identity-file", "password-env", "password-file"];
        match auth.require("type")?.one_of(&kinds.map(|kind| (kind, kind)))? {
            "identity-file" => file(&auth.require("ref")?).map(Auth::IdentityFile),
            "password-env" => variable(&auth.require("ref")?).map(Auth::PasswordEnv),
            "password-file" => file(&auth.require("ref")?).map(Auth::PasswordFile),
            _ => auth.get("ref").map_or(Ok(Auth::Agent), |field| {
                Err(field.problem("has no use with `type: agent`; remove it"))
            }),
        }
    };
    let idle = |field: &Field| field.number(0..=YEAR_MS);
    Ok(Ssh {
        host: word(entry.require("host")?)?,
        port: entry
            .optional("port", |field| field.number(1..=u16::MAX.into()))?
            .map_or(22, |port| port as u16),
        user: word(entry.require("user")?)?,
        auth: entry.optional("auth", auth)?.unwrap_or(Auth::Agent),
        known_hosts_file: entry
            .optional("known-hosts-file", file)?
            .unwrap_or_else(|| resolve_path("~/.ssh/known_hosts", places.config_dir)),
        idle_timeout: Duration::from_millis(
            entry.optional("connection-idle-timeout-ms", idle)?.unwrap_or(300_000),
        ),
    })
}

/// The table's mappings that apply to a target of this platform.
fn mappings(table: &Table, platform: Platform) -> Parsed<Vec<Mapping>> {
    let mappings = table.list("path-mappings", |field| {
        let entry = field.table(&["from", "to", "platforms"])?;
        let mapping =
            Mapping { from: entry.require("from")?.text()?, to: entry.require("to")?.text()? };
        let selectors = entry.list("platforms", |field| field.one_of(&platforms("wsl")))?;
        let applies =
            |selector: &Option<Platform>| selector.map_or_else(is_wsl, |wanted| wanted == platform);
        Ok((selectors.is_empty() || selectors.iter().any(applies)).then_some(mapping))
    })?;
    Ok(mappings.into_iter().flatten().collect())
}

/// The platforms by name, and one more word that stands for none of them.
fn platforms(other: &str) -> [(&str, Option<Platform>); 4] {
    [
        ("linux", Some(Platform::Linux)),
        ("macos", Some(Platform::Macos)),
        ("windows", Some(Platform::Windows)),
        (other, None),
    ]
}

fn platform(field: &Field) -> Parsed<Option<Platform>> {
    field.one_of(&platforms("auto"))
}

fn milliseconds(field: &Field) -> Parsed<Duration> {
    field.number(1..=YEAR_MS).map(Duration::from_millis)
}

/// The value stays out of the refusal, since the usual slip is to write the secret itself.
fn variable(field: &Field) -> Parsed<String> {
    match field.text()? {
        name if name.contains(|c: char| c.is_whitespace() || "=$*/,;".contains(c)) => Err(field
            .problem(
                "must be the name of one variable, such as RUST_LOG, with no value or wildcard",
            )),
        name => field.check(typos::check_characters(&name)).map(|()| name),
    }
}
