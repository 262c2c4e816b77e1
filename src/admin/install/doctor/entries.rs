//! Checks each client's entry for this workspace, and looks for the ways around the gate that the
//! client's files show.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use serde_json::Value;

use super::results::CheckResults;
use crate::admin::context::{Context, PROGRAM};
use crate::admin::install::client_file::shown;
use crate::admin::install::clients::{ClientApp, ClientScope};
use crate::admin::install::entry::{ServerEntry, is_gone, is_same};
use crate::admin::install::exclusive::{self, ToolsTurnedOff};
use crate::admin::install::setting::Setting;
use crate::admin::install::settings_text::lookup;
use crate::state::{RootArgs, default_state_parent};

const BYPASS: &str = "bypass";

/// One source of a client's settings.
struct SettingsLayer {
    path: PathBuf,
    is_per_user: bool,
    document: Value,
    entries: BTreeMap<String, ServerEntry>,
}

/// An entry that starts ToolHub, and the layers that take precedence over its own.
struct Connected<'a> {
    client: ClientApp,
    name: &'a str,
    entry: &'a ServerEntry,
    layer: &'a SettingsLayer,
    later_layers: &'a [SettingsLayer],
    context: &'a Context,
}

pub(super) fn check(results: &mut CheckResults, context: &Context) {
    let mut has_entry = false;
    for &client in ClientApp::value_variants() {
        let layers = layers(results, client, &context.roots.workspace);
        let mut last_serving = None;
        for (index, layer) in layers.iter().enumerate() {
            for (name, entry) in layer.entries.iter().filter(|(_, entry)| entry.starts_toolhub()) {
                let later_layers = &layers[index + 1..];
                let connected = Connected { client, name, entry, layer, later_layers, context };
                if connected.check_entry(results) {
                    last_serving = Some(connected);
                }
            }
        }
        if let Some(connected) = last_serving {
            connected.check_own_tools(results, &layers);
            connected.check_other_servers(results, &layers);
            has_entry = true;
        } else {
            check_left_without_tools(results, client, &context.roots.workspace);
        }
    }
    if !has_entry {
        results.warn(
            "client",
            format!(
                "No known client has an entry for this workspace. Run: {PROGRAM} init, or for \
                 one client: {PROGRAM} setup CLIENT --write"
            ),
        );
    }
}

/// For a client that has no entry: looks for all that `--exclusive` writes being there even so.
fn check_left_without_tools(results: &mut CheckResults, client: ClientApp, workspace: &Path) {
    for (scope, flag) in [(ClientScope::User, ""), (ClientScope::Project(workspace), " --project")]
    {
        if let Some(off) = ToolsTurnedOff::find(client, scope).filter(|off| off.is_complete) {
            let (title, word, undo) = (client.title(), client.word(), off.how_to_undo());
            results.warn(
                "client",
                format!(
                    "{title}'s own tools are off, but it has no entry for this workspace. {undo} \
                     Or run: {PROGRAM} setup {word} --write --exclusive{flag}"
                ),
            );
        }
    }
}

/// The client's settings that apply in the workspace, lowest precedence first.
fn layers(results: &mut CheckResults, client: ClientApp, workspace: &Path) -> Vec<SettingsLayer> {
    let layer = |path: &Path, is_per_user, document: Value| {
        let entries = ServerEntry::all_in(client, &document);
        SettingsLayer { path: path.to_owned(), is_per_user, document, entries }
    };
    let user_file = client.servers_file(ClientScope::User).ok();
    let mut locations = Vec::from_iter(user_file.clone());
    for folder in project_folders(workspace) {
        let files = client.project_files(folder).into_iter();
        locations.extend(files.filter(|file| Some(file) != user_file.as_ref()));
    }
    let mut layers = Vec::new();
    for location in locations {
        match location.document() {
            Ok(document) => {
                layers.push(layer(&location.path, Some(&location) == user_file.as_ref(), document))
            }
            Err(cause) => results
                .warn("client", format!("{} cannot be checked: {cause}.", shown(&location.path))),
        }
    }
    // Claude Code keeps a project's "local" servers in the per-user file, and prefers them.
    if let Some(user) = layers.first().filter(|_| client == ClientApp::ClaudeCode) {
        let local = user.document["projects"][&*workspace.to_string_lossy()].clone();
        layers.push(layer(&user.path.clone(), false, local));
    }
    layers
}

/// From the root of the workspace's repository down to the workspace.
fn project_folders(workspace: &Path) -> Vec<&Path> {
    let to_root = workspace.ancestors().position(|folder| folder.join(".git").exists());
    let mut folders: Vec<_> = workspace.ancestors().take(to_root.unwrap_or(0) + 1).collect();
    folders.reverse();
    folders
}

impl Connected<'_> {
    fn workspace(&self) -> &Path {
        &self.context.roots.workspace
    }

    fn scope(&self) -> ClientScope<'_> {
        match self.layer.is_per_user {
            true => ClientScope::User,
            false => ClientScope::Project(self.workspace()),
        }
    }

    fn setup_command(&self) -> String {
        let project = if self.layer.is_per_user { "" } else { " --project" };
        format!("{PROGRAM} setup {} --write --name {}{project}", self.client.word(), self.name)
    }

    /// Says whether the entry serves this workspace.
    fn check_entry(&self, results: &mut CheckResults) -> bool {
        let Self { client, name, entry, layer, .. } = self;
        let found = format!("{} has `{name}` in {}", client.title(), shown(&layer.path));
        let but = |flaw: String| format!("{found}, but {flaw}. Run: {}", self.setup_command());
        let pinned = entry.value_of("--workspace").filter(|_| !entry.follows_project());
        let serves_here =
            entry.follows_project() || pinned.is_some_and(|path| is_same(path, self.workspace()));
        match (pinned, self.flaw()) {
            (_, Some(flaw)) if serves_here => results.fail("client", but(flaw)),
            (Some(pinned), _) if layer.is_per_user && client.starts_in_project() => {
                results.warn("client", but(format!("it serves {pinned} in every project")))
            }
            (Some(pinned), _) if !layer.is_per_user && !serves_here => {
                results.warn("client", but(format!("it serves another workspace, {pinned}")))
            }
            _ if serves_here => match entry.value_of("--config") {
                Some(file) => results.pass("client", format!("{found}, with --config {file}")),
                None => results.pass("client", &found),
            },
            _ => {}
        }
        if serves_here {
            self.check_overrides(results);
        }
        serves_here
    }

    /// Why the entry would not work together with this program.
    fn flaw(&self) -> Option<String> {
        let entry = self.entry;
        let mut files = [entry.command.as_str()].into_iter().chain(entry.value_of("--config"));
        if let Some(path) = files.find(|path| is_gone(path)) {
            return Some(format!("{path} is gone"));
        }
        let (theirs, ours) = match entry.value_of("--state") {
            Some(state) => (state, self.context.server_state_path.clone()),
            None => {
                let parent = entry.env.get(RootArgs::STATE_PARENT_VARIABLE)?;
                (parent.as_str(), default_state_parent().ok()?)
            }
        };
        if is_same(theirs, &ours) {
            return None;
        }
        Some(format!("it keeps its state in {theirs}, so its requests will not show here"))
    }

    /// Looks for a project's own entry of the same name, which replaces or alters this one.
    fn check_overrides(&self, results: &mut CheckResults) {
        let (title, name) = (self.client.title(), self.name);
        for layer in self.later_layers {
            let Some(other) = layer.entries.get(name) else {
                continue;
            };
            let is_in_workspace = |path: &str| {
                let is_path = Path::new(path).components().count() > 1;
                is_path && self.workspace().join(path).starts_with(self.workspace())
            };
            let mut files = [other.command.as_str()].into_iter().chain(other.value_of("--config"));
            if !other.starts_toolhub() || files.any(is_in_workspace) {
                let path = shown(&layer.path);
                results.warn(
                    BYPASS,
                    format!(
                        "{path} overrides {title}'s `{name}` for this project, so calls may not \
                         pass the gate. Remove or rename that entry."
                    ),
                );
            }
        }
    }

    /// Looks for the client's own shell and file tools being on, or turned on again.
    fn check_own_tools(&self, results: &mut CheckResults, layers: &[SettingsLayer]) {
        let (client, name, title) = (self.client, self.name, self.client.title());
        let scopes = [ClientScope::User, ClientScope::Project(self.workspace())];
        let restrictions = |scope| exclusive::restrictions(client, scope, name).ok().flatten();
        let in_force = scopes.into_iter().filter_map(restrictions).find(|(location, settings)| {
            location
                .document()
                .is_ok_and(|found| settings.iter().all(|setting| setting.holds_in(&found)))
        });
        let fix = format!("Run: {} --exclusive", self.setup_command());
        let Some((_, settings)) = in_force else {
            let warning = match restrictions(self.scope()) {
                Some(_) => Some(format!("Its own shell or file tools are on. {fix}")),
                None => exclusive::manual_step(client, name),
            };
            if let Some(warning) = warning {
                results.warn(BYPASS, format!("{title}: {warning}"));
            }
            return;
        };
        if !exclusive::trust(client, name).iter().all(|trust| trust.holds_in(&self.layer.document))
        {
            results
                .warn("client", format!("{title} may hide ToolHub's tools, or ask twice. {fix}"));
        }
        let mut is_exclusive = true;
        for layer in layers {
            let keys = contradictions(client, &layer.document, &settings);
            if !keys.is_empty() {
                let (path, keys) = (shown(&layer.path), keys.join(", "));
                results
                    .warn(BYPASS, format!("{path} turns {title}'s own tools on. Remove: {keys}"));
                is_exclusive = false;
            }
        }
        if is_exclusive {
            results.pass(BYPASS, format!("{title}'s own shell and file tools are off"));
        }
    }

    fn check_other_servers(&self, results: &mut CheckResults, layers: &[SettingsLayer]) {
        let entries = layers.iter().flat_map(|layer| &layer.entries);
        let others = entries.filter(|(name, entry)| *name != self.name && !entry.starts_toolhub());
        let names: Vec<&str> = others.map(|(name, _)| name.as_str()).collect();
        if !names.is_empty() {
            results.warn(
                BYPASS,
                format!(
                    "{} has other servers, whose tools do not pass the gate: {}. Remove any that \
                     runs commands or changes files.",
                    self.client.title(),
                    names.join(", ")
                ),
            );
        }
    }
}

/// The keys in `document` that undo one of `settings`: at the top, in one of Codex's profiles, or
/// for one of opencode's agents. No file can take an item out of another's list.
fn contradictions(client: ClientApp, document: &Value, settings: &[Setting]) -> Vec<String> {
    let group = if client == ClientApp::Opencode { "agent" } else { "profiles" };
    let members = document[group].as_object().into_iter().flatten();
    let members = members.map(|(name, section)| (format!("{group}.{name}."), section));
    let mut keys = Vec::new();
    for (prefix, section) in [(String::new(), document)].into_iter().chain(members) {
        let differs = |setting: &&Setting| {
            !setting.is_item
                && !lookup(section, &setting.key).is_null()
                && !setting.holds_in(section)
        };
        let differing = settings.iter().filter(differs);
        keys.extend(differing.map(|setting| format!("{prefix}{}", setting.key.join("."))));
        if client == ClientApp::Opencode
            && exclusive::has_overriding_wildcard(&section["permission"])
        {
            keys.push(format!("{prefix}permission.*"));
        }
    }
    keys
}
