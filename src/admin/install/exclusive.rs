//! The settings that make a client trust ToolHub, offer its tools to the model at once, and turn
//! off its own shell and file tools. `setup --exclusive` writes them, and `doctor` looks for them.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::client_file::shown;
use super::clients::{ClientApp, ClientScope, SettingsFile};
use super::setting::{Addition, Setting};
use super::settings_text::{Format, JsonDialect};
use crate::base::Failure;

/// The last two would move the agent to a worktree while its server stayed behind.
const CLAUDE_TOOLS: [&str; 11] = [
    "Bash",
    "PowerShell",
    "Monitor",
    "Edit",
    "Write",
    "NotebookEdit",
    "Read",
    "Glob",
    "Grep",
    "EnterWorktree",
    "Agent(isolation:worktree)",
];
const GEMINI_TOOLS: [&str; 8] = [
    "run_shell_command",
    "write_file",
    "replace",
    "read_file",
    "read_many_files",
    "glob",
    "grep_search",
    "list_directory",
];
const OPENCODE_PERMISSIONS: [&str; 6] = ["bash", "edit", "read", "grep", "glob", "list"];
const COPILOT_TOOLS: &str = "bash,read_bash,stop_bash,list_bash,powershell,read_powershell,stop_powershell,list_powershell,view,create,edit,apply_patch,grep,rg,glob";

/// What goes into the server's own entry.
pub(super) fn trust(client: ClientApp, name: &str) -> Vec<Setting> {
    let field = |key, value: Value| Setting::new(&[client.servers_key(), name, key], value);
    match client {
        ClientApp::ClaudeCode => vec![field("alwaysLoad", json!(true))],
        ClientApp::Codex => vec![
            field("default_tools_approval_mode", json!("approve")),
            field("omit_tools_from", json!(["deferred"])),
            field("required", json!(true)),
        ],
        ClientApp::Gemini => vec![field("trust", json!(true))],
        _ => Vec::new(),
    }
}

/// What trusts one entry from outside it, in the file that has the [`switches`].
pub(super) fn allowance(client: ClientApp, name: &str) -> Option<Setting> {
    (client == ClientApp::ClaudeCode)
        .then(|| Setting::item(&["permissions", "allow"], format!("mcp__{name}")))
}

/// The [`allowance`] and the [`switches`] together.
pub(super) fn restrictions(
    client: ClientApp,
    scope: ClientScope,
    name: &str,
) -> Result<Option<(SettingsFile, Vec<Setting>)>, Failure> {
    Ok(switches(client, scope)?.map(|(location, switches)| {
        (location, allowance(client, name).into_iter().chain(switches).collect())
    }))
}

/// What turns off the client's own tools for all entries, and the file that it goes into. `None`
/// if no file can.
fn switches(
    client: ClientApp,
    scope: ClientScope,
) -> Result<Option<(SettingsFile, Vec<Setting>)>, Failure> {
    Ok(Some(match (client, scope) {
        (ClientApp::ClaudeCode, _) => {
            let path = match scope {
                ClientScope::User => client.user_folder()?.join("settings.json"),
                ClientScope::Project(workspace) => workspace.join(".claude/settings.local.json"),
            };
            // With a comment in it, Claude Code ignores the whole file.
            let format = Format::Json(JsonDialect::Plain);
            let deny = CLAUDE_TOOLS.map(|tool| Setting::item(&["permissions", "deny"], tool));
            (SettingsFile { path, format }, deny.into())
        }
        // `apply_patch` has no switch, but a read-only sandbox refuses it.
        (ClientApp::Codex, _) => (
            client.servers_file(scope)?,
            vec![
                Setting::new(&["sandbox_mode"], "read-only"),
                Setting::new(&["approval_policy"], "never"),
                Setting::new(&["features", "shell_tool"], false),
                Setting::new(&["features", "view_image"], false),
            ],
        ),
        (ClientApp::Gemini, ClientScope::User) => {
            let path = client.user_folder()?.join("policies/toolhub.toml");
            let rule = json!({"toolName": GEMINI_TOOLS, "decision": "deny", "priority": 999});
            (SettingsFile { path, format: Format::Toml }, vec![Setting::item(&["rule"], rule)])
        }
        (ClientApp::Opencode, _) => (
            client.servers_file(scope)?,
            OPENCODE_PERMISSIONS.map(|tool| Setting::new(&["permission", tool], "deny")).into(),
        ),
        _ => return Ok(None),
    }))
}

/// The [`switches`] that a client's file holds.
pub(super) struct ToolsTurnedOff {
    file: PathBuf,
    settings: Vec<Setting>,
    /// Whether it holds every one of them.
    pub is_complete: bool,
}

impl ToolsTurnedOff {
    /// `None` if it holds none, or cannot be read.
    pub(super) fn find(client: ClientApp, scope: ClientScope) -> Option<Self> {
        let (location, all) = switches(client, scope).ok()??;
        let (document, count) = (location.document().ok()?, all.len());
        let settings = Vec::from_iter(all.into_iter().filter(|switch| switch.holds_in(&document)));
        let is_complete = settings.len() == count;
        (!settings.is_empty()).then_some(Self { file: location.path, settings, is_complete })
    }

    pub(super) fn how_to_undo(&self) -> String {
        let settings = Setting::grouped(&self.settings).join("; ");
        format!("To get them back, take this out of {}: {settings}.", shown(&self.file))
    }
}

/// What the person must do where [`restrictions`] has nothing. `None` if the client has no shell
/// or file tools.
pub(super) fn manual_step(client: ClientApp, name: &str) -> Option<String> {
    Some(match client {
        ClientApp::ClaudeDesktop => return None,
        ClientApp::Copilot => format!(
            "Only a flag turns off its own shell and file tools. Start it as: copilot \
             --allow-tool={name} --excluded-tools={COPILOT_TOOLS}"
        ),
        ClientApp::Gemini => "It reads no policies from a project, so only the per-user setup can \
                           turn off its own shell and file tools."
            .into(),
        _ => "Its own terminal and edit tools go around the gate. Turn them off in its agent's \
              list of tools."
            .into(),
    })
}

/// In opencode the last rule that matches wins, so `*` undoes the denials that do not follow it.
pub(super) fn has_overriding_wildcard(permission: &Value) -> bool {
    let Some(rules) = permission.as_object() else {
        return permission.as_str().is_some_and(|action| action != "deny");
    };
    let mut from_wildcard = rules.iter().skip_while(|(tool, _)| *tool != "*");
    let is_permissive = from_wildcard.next().is_some_and(|(_, action)| action != "deny");
    let later: Vec<&str> = from_wildcard.map(|(tool, _)| tool.as_str()).collect();
    is_permissive && !OPENCODE_PERMISSIONS.iter().all(|tool| later.contains(tool))
}

/// Moves opencode's denials behind a `*` rule that would undo them.
pub(super) fn put_denials_last(format: Format, text: &mut String) -> Result<Vec<Addition>, String> {
    let mut moves = Vec::new();
    if has_overriding_wildcard(&format.parse(text)?["permission"]) {
        for tool in OPENCODE_PERMISSIONS {
            moves.push(Setting::new(&["permission", tool], "deny").move_last(format, text)?);
        }
    }
    Ok(moves)
}
