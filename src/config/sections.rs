//! Turns the text of a configuration file into settings, block by block.
//! The whole file is checked before any of it is used.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::execution;
use super::field::{Field, Parsed, suggest};
use super::file_rules::FileRule;
use super::hosts::HostPattern;
use super::places::{Places, resolve_path};
use super::rules::Ruling;
use super::settings::{
    Adjustments, Approval, AuditSettings, Filesystem, GitSettings, Retention, Sandbox, Settings,
    ToolFilter, Tools,
};
use super::substitute::{Lookup, substitute};
use super::typos;
use super::yaml::{self, SettingError};
use crate::base::limits::RESULT_BYTES;

const DAY: u64 = 24 * 60 * 60;
pub(super) const TTL_SECONDS: RangeInclusive<u64> = 1..=365 * DAY;

/// Blocks that the tools this one replaces have, and what to do about each.
const REPLACED: &[(&str, &str)] = &[
    (
        "server",
        "ToolHub opens no listener: the client starts it on stdio (over ssh or through a gateway, from another machine)",
    ),
    (
        "logging",
        "`retention` limits the stored logs, and `mcp-toolhub-admin audit` and `logs` show them",
    ),
    (
        "mcpServers",
        "that list belongs in the client's own file, which `mcp-toolhub-admin setup` writes",
    ),
];

/// `tool_names` lists the names that a tool filter may use; empty accepts any.
pub(super) fn read(
    source: &str,
    places: &Places,
    lookup: Lookup,
    tool_names: &[&str],
) -> Parsed<Settings> {
    let mut missing: Vec<(String, usize)> = Vec::new();
    let document = yaml::parse(source, &mut |value, line| {
        let substituted = substitute(value, lookup)?;
        missing.extend(substituted.missing.into_iter().map(|name| (name, line)));
        Ok(substituted.text)
    })?;
    if let Some(&(_, line)) = missing.first() {
        let names: Vec<String> =
            missing.iter().map(|(name, line)| format!("{name} (line {line})")).collect();
        let message = format!(
            "unset or empty in the environment: {}; set each, or give a default as in ${{env://NAME:-default}}",
            names.join(", ")
        );
        return Err(SettingError { line, message });
    }

    let root = Field::root(&document);
    for entry in root.entries()? {
        if let Some((key, instead)) = REPLACED.iter().find(|(key, _)| *key == entry.key) {
            return Err(SettingError {
                line: entry.line,
                message: format!("remove the `{key}:` block; {instead}"),
            });
        }
        if execution::KEYS.contains(&entry.key.as_str()) {
            return Err(SettingError {
                line: entry.line,
                message: format!(
                    "unknown key `{}` at the top level; indent it under `execution:`",
                    entry.key
                ),
            });
        }
    }
    let root = root.table(&[
        "tools",
        "approval",
        "filesystem",
        "execution",
        "git",
        "sandbox",
        "audit",
        "retention",
    ])?;
    let mut settings = Settings::default();
    root.set("tools", &mut settings.tools, |field| tools(field, tool_names))?;
    root.set("approval", &mut settings.approval, |field| approval(field, places))?;
    root.set("filesystem", &mut settings.filesystem, |field| filesystem(field, places))?;
    root.set("git", &mut settings.git, git)?;
    root.set("execution", &mut settings.execution, |field| execution::read(field, places))?;
    root.set("sandbox", &mut settings.sandbox, |field| sandbox(field, places))?;
    root.set("audit", &mut settings.audit, audit)?;
    root.set("retention", &mut settings.retention, retention)?;
    Ok(settings)
}

fn tools(field: &Field, tool_names: &[&str]) -> Parsed<Tools> {
    const FILTERS: [&str; 4] = ["allowed-tools", "allowedTools", "excluded-tools", "excludedTools"];
    let table = field
        .table(&[["profile", "results", "wait-seconds", "max-result-bytes"], FILTERS].concat())?;
    let mut tools = Tools::default();
    table.set("profile", &mut tools.profile, Field::choice)?;
    table.set("results", &mut tools.results, Field::choice)?;
    table.set("wait-seconds", &mut tools.wait, |field| {
        field.number(0..=DAY).map(Duration::from_secs)
    })?;
    table.set("max-result-bytes", &mut tools.max_result_bytes, |field| {
        Ok(field.number(1..=RESULT_BYTES as u64)? as usize)
    })?;

    let tool_name = |field: &Field| {
        let name = field.text()?.replace('.', "_");
        if tool_names.is_empty() || tool_names.contains(&name.as_str()) {
            return Ok(name);
        }
        Err(field.problem(format!(
            "names no tool: `{name}`; {}",
            suggest(&name, tool_names.iter().copied())
        )))
    };
    let mut chosen = None;
    for key in FILTERS {
        let names = table.list(key, tool_name)?;
        if names.is_empty() {
            continue;
        }
        if let Some(other) = chosen.replace(key) {
            return Err(table
                .require(key)?
                .problem(format!("cannot be used together with `{other}`; keep one of the two")));
        }
        tools.filter = if key.starts_with("allowed") {
            ToolFilter::Only(names)
        } else {
            ToolFilter::Except(names)
        };
    }
    Ok(tools)
}

fn approval(field: &Field, places: &Places) -> Parsed<Approval> {
    let table = field.table(&["ttl-seconds", "headless", "notify"])?;
    let mut approval =
        Approval { notify: table.list("notify", Field::word)?, ..Approval::default() };
    table.set("ttl-seconds", &mut approval.ttl, |field| {
        field.number(TTL_SECONDS).map(Duration::from_secs)
    })?;
    table.set("headless", &mut approval.headless, Field::choice)?;
    if let Some(program) = approval.notify.first_mut().filter(|program| program.contains('/')) {
        *program = resolve_path(program, places.config_dir).to_string_lossy().into_owned();
    }
    Ok(approval)
}

fn filesystem(field: &Field, places: &Places) -> Parsed<Filesystem> {
    let table = field.table(&[
        "default-action",
        "rules",
        "secrets",
        "controls",
        "disposable",
        "readable",
    ])?;
    let readable = table.list("readable", |field| readable_folder(field, places))?;
    let mut filesystem = Filesystem { readable, ..Filesystem::default() };
    table.set("default-action", &mut filesystem.default_action, Field::choice)?;
    table.set("secrets", &mut filesystem.secrets, adjustments)?;
    table.set("controls", &mut filesystem.controls, adjustments)?;
    table.set("disposable", &mut filesystem.disposable, disposable_folders)?;
    table.list("rules", |field| {
        let rule = field.table(&["paths", "action", "reason"])?;
        let (action, reason) =
            (rule.require("action")?.choice()?, rule.optional("reason", Field::text)?);
        for path in rule.require("paths")?.items()? {
            filesystem.rules.0.push(file_rule(&path, action, reason.clone())?);
        }
        Ok(())
    })?;
    Ok(filesystem)
}

fn file_rule(field: &Field, action: Ruling, reason: Option<String>) -> Parsed<FileRule> {
    let glob = field.text()?;
    let rule = FileRule::new(&glob, action, reason)
        .map_err(|why| field.problem(format!("is not a usable glob: {why}")))?;
    field.check(typos::check_glob(&glob))?;
    Ok(rule)
}

fn readable_folder(field: &Field, places: &Places) -> Parsed<PathBuf> {
    let (text, folder) = (field.text()?, field.path(places.workspace)?);
    if !Path::new(&text).starts_with("~") && !Path::new(&text).has_root() {
        return Err(field.problem("must be an absolute path, or start with ~/"));
    }
    Ok(folder)
}

fn git(field: &Field) -> Parsed<GitSettings> {
    let changes = field.table(&["changes"])?.optional("changes", Field::choice)?;
    Ok(GitSettings { changes: changes.unwrap_or_default() })
}

fn adjustments(field: &Field) -> Parsed<Adjustments> {
    let table = field.table(&["add", "except"])?;
    let glob = |field: &Field| Ok(file_rule(field, Ruling::Deny, None)?.pattern);
    Ok(Adjustments { add: table.list("add", glob)?, except: table.list("except", glob)? })
}

/// What lands in a disposable folder is neither judged nor undoable, so each must be named.
fn disposable_folders(field: &Field) -> Parsed<Adjustments> {
    let folders = adjustments(field)?;
    match folders.add.iter().find(|glob| glob.chars().all(|c| "*./".contains(c))) {
        Some(glob) => Err(field.problem(format!(
            "cannot add `{glob}`, which would put every folder beyond review and undo; name the \
             folders that a build makes, such as out"
        ))),
        None => Ok(folders),
    }
}

fn sandbox(field: &Field, places: &Places) -> Parsed<Sandbox> {
    let table = field.table(&["network", "readable", "writable", "approved", "max-processes"])?;
    let path = |field: &Field| field.path(places.workspace);
    let mut sandbox = Sandbox {
        readable: table.list("readable", path)?,
        writable: table.list("writable", path)?,
        ..Sandbox::default()
    };
    table.set("approved", &mut sandbox.approved, Field::flag)?;
    table.set("max-processes", &mut sandbox.max_processes, |field| {
        Ok(field.number(16..=4_194_304)? as u32)
    })?;
    match table.get("network") {
        Some(field) if field.is_list() => sandbox.hosts = Some(table.list("network", host)?),
        Some(field) => {
            let expected = "must be true or false, or a list of hosts such as [example.org]";
            sandbox.network = field.flag().map_err(|_| field.problem(expected))?;
            sandbox.hosts = None;
        }
        None => {}
    }
    Ok(sandbox)
}

fn host(field: &Field) -> Parsed<HostPattern> {
    HostPattern::parse(&field.text()?)
        .map_err(|why| field.problem(format!("is not a usable host: {why}")))
}

fn audit(field: &Field) -> Parsed<AuditSettings> {
    Ok(AuditSettings {
        required: field
            .table(&["required"])?
            .optional("required", Field::flag)?
            .unwrap_or_default(),
    })
}

fn retention(field: &Field) -> Parsed<Retention> {
    let table = field.table(&["days", "max-mib"])?;
    let limit = |field: &Field, most, unit: u64| {
        Ok(Some(field.number(0..=most)? * unit).filter(|&limit| limit > 0))
    };
    let mut retention = Retention::default();
    table.set("days", &mut retention.max_age, |field| {
        Ok(limit(field, 36_500, DAY)?.map(Duration::from_secs))
    })?;
    table.set("max-mib", &mut retention.max_bytes, |field| limit(field, 1_000_000_000, 1 << 20))?;
    Ok(retention)
}
