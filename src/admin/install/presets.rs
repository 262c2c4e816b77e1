//! The configurations that `init` offers.

use std::fmt::Write;

use clap::ValueEnum;
use serde_json::Value;

use super::clients::ClientApp;
use crate::workspace::dependency_sources;

const COMMANDS: &str = "\
execution:
  # Commands run unasked, in the sandbox.
  default-action: allow
  # These need your logins or a daemon, so they ask, and then run outside it.
  commands:
    - command: git
      rules:
        - { args-prefix: [push], action: confirm, sandboxed: false }
    - { command: gh, action: confirm, sandboxed: false }
    - { command: docker, action: confirm, sandboxed: false }
    - { command: ssh, action: confirm, sandboxed: false }
  env-pass: [SSH_AUTH_SOCK]
";

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(super) enum Preset {
    /// Commands run unasked in the sandbox; changes to files and to git ask, with the diff
    Review,
    /// Changes land unasked too, and can be undone
    Auto,
}

impl Preset {
    /// Its name, its action for changes, and what that means.
    fn terms(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::Review => ("review", "confirm", "ask, with the diff"),
            Self::Auto => ("auto", "allow", "land unasked, and can be undone"),
        }
    }

    /// For a person who has a configuration already.
    pub(super) fn how_to_switch(self) -> String {
        let (name, action, _) = self.terms();
        format!(
            "For `{name}`, set `filesystem.default-action` and `git.changes` in it to `{action}`."
        )
    }

    /// The text of the configuration file.
    pub(super) fn configuration(self) -> String {
        let (name, action, effect) = self.terms();
        let mut text = format!(
            "# The `{name}` preset. Control paths, new hosts and leaving the sandbox always ask.\n\
             {COMMANDS}\
             git:\n  # Commits, branches and staging {effect}.\n  changes: {action}\n\
             filesystem:\n  # Changes to files, by a tool or a command, {effect}.\n  \
             default-action: {action}\n"
        );
        let folders = readable_folders();
        if !folders.is_empty() {
            text += "  # Dependencies' sources and agents' skills, to read but not to change.\n";
            text += "  readable:\n";
        }
        for folder in folders {
            // A JSON string is a YAML string too.
            let _ = writeln!(text, "    - {}", Value::from(folder));
        }
        text
    }
}

/// The folders of dependency sources and of skills that exist on this machine.
fn readable_folders() -> Vec<String> {
    let Some(home) = dirs::home_dir() else {
        return Vec::new();
    };
    let agents = ClientApp::value_variants().iter().filter(|client| client.starts_in_project());
    let mut folders = dependency_sources(&home);
    folders.extend(agents.filter_map(|agent| Some(agent.user_folder().ok()?.join("skills"))));
    folders.extend(ClientApp::ClaudeCode.user_folder().map(|folder| folder.join("plugins/cache")));
    folders.push(home.join(".agents/skills"));
    let existing = folders.iter().filter(|folder| folder.is_absolute() && folder.is_dir());
    let texts =
        existing.filter_map(|folder| Some(folder.components().as_path().to_str()?.to_owned()));
    // The configuration would take this for a variable.
    texts.filter(|text| !text.contains("${")).collect()
}
