//! The clients that `setup` knows: where each keeps its servers, and in what form.

use std::path::{Path, PathBuf};

use clap::ValueEnum;
use serde_json::Value;

use super::client_file::ClientFile;
use super::settings_text::{Format, JsonDialect};
use crate::base::{Failure, Platform};
use crate::sys::PLATFORM;

/// Windows gives the packaged Claude Desktop a private copy of `%APPDATA%`, and it reads no other.
const CLAUDE_PACKAGE: &str = "Packages/Claude_pzs8sxrjxfjjc/LocalCache/Roaming/Claude";

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(super) enum ClientApp {
    ClaudeCode,
    Codex,
    Gemini,
    Opencode,
    Copilot,
    ClaudeDesktop,
    Cursor,
    Vscode,
    Zed,
}

/// Which of a client's files are meant.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum ClientScope<'a> {
    User,
    Project(&'a Path),
}

/// One of a client's files, which need not exist.
#[derive(Clone, PartialEq)]
pub(super) struct SettingsFile {
    pub path: PathBuf,
    pub format: Format,
}

impl SettingsFile {
    /// What it holds; null if there is no such file.
    pub(super) fn document(&self) -> Result<Value, String> {
        let file = ClientFile::read(&self.path).map_err(|error| error.to_string())?;
        self.format.parse(file.text())
    }
}

impl ClientApp {
    /// The name on the command line.
    pub(super) fn word(self) -> String {
        self.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
    }

    pub(super) fn title(self) -> &'static str {
        match self {
            Self::ClaudeCode => "Claude Code",
            Self::Codex => "Codex",
            Self::Gemini => "Gemini CLI",
            Self::Opencode => "opencode",
            Self::Copilot => "Copilot CLI",
            Self::ClaudeDesktop => "Claude Desktop",
            Self::Cursor => "Cursor",
            Self::Vscode => "VS Code",
            Self::Zed => "Zed",
        }
    }

    /// The name of a terminal agent's program.
    pub(super) fn program(self) -> Option<&'static str> {
        match self {
            Self::ClaudeCode => Some("claude"),
            Self::Codex => Some("codex"),
            Self::Gemini => Some("gemini"),
            Self::Opencode => Some("opencode"),
            Self::Copilot => Some("copilot"),
            Self::ClaudeDesktop | Self::Cursor | Self::Vscode | Self::Zed => None,
        }
    }

    /// Whether it starts its servers in the folder that it was itself started in.
    pub(super) fn starts_in_project(self) -> bool {
        self.program().is_some()
    }

    /// The top-level key under which the servers are listed by name.
    pub(super) fn servers_key(self) -> &'static str {
        match self {
            Self::Codex => "mcp_servers",
            Self::Opencode => "mcp",
            Self::Vscode => "servers",
            Self::Zed => "context_servers",
            _ => "mcpServers",
        }
    }

    /// The key of an entry's environment variables.
    pub(super) fn environment_key(self) -> &'static str {
        if self == Self::Opencode { "environment" } else { "env" }
    }

    /// The `type` that an entry must have, if any.
    pub(super) fn transport(self) -> Option<&'static str> {
        match self {
            Self::ClaudeCode | Self::Cursor | Self::Vscode => Some("stdio"),
            Self::Opencode | Self::Copilot => Some("local"),
            _ => None,
        }
    }

    pub(super) fn format(self) -> Format {
        match self {
            Self::Codex => Format::Toml,
            Self::Cursor | Self::Vscode | Self::Zed | Self::Opencode => {
                Format::Json(JsonDialect::CommentsAndTrailingCommas)
            }
            _ => Format::Json(JsonDialect::Comments),
        }
    }

    /// The file that lists its servers.
    pub(super) fn servers_file(self, scope: ClientScope) -> Result<SettingsFile, Failure> {
        let path = match scope {
            ClientScope::User => self.user_file().ok_or_else(no_home)?,
            ClientScope::Project(workspace) => self.project_file(workspace).ok_or_else(|| {
                Failure::Usage(format!(
                    "{} has no project file. Leave out --project.",
                    self.title()
                ))
            })?,
        };
        Ok(SettingsFile { path, format: self.format() })
    }

    /// The folder of its per-user settings.
    pub(super) fn user_folder(self) -> Result<PathBuf, Failure> {
        let folder = match self {
            Self::ClaudeCode => {
                moved("CLAUDE_CONFIG_DIR").or_else(|| Some(dirs::home_dir()?.join(".claude")))
            }
            _ => self.user_file().and_then(|file| Some(file.parent()?.to_owned())),
        };
        folder.ok_or_else(no_home)
    }

    fn user_file(self) -> Option<PathBuf> {
        let (home, settings) = (dirs::home_dir()?, dirs::config_dir()?);
        Some(match self {
            Self::ClaudeCode => moved("CLAUDE_CONFIG_DIR").unwrap_or(home).join(".claude.json"),
            Self::Codex => moved("CODEX_HOME").unwrap_or(home.join(".codex")).join("config.toml"),
            Self::Gemini => moved("GEMINI_CLI_HOME").unwrap_or(home).join(".gemini/settings.json"),
            Self::Opencode => {
                let settings = moved("XDG_CONFIG_HOME").unwrap_or(home.join(".config"));
                opencode_file(&settings.join("opencode"))
            }
            Self::Copilot => {
                moved("COPILOT_HOME").unwrap_or(home.join(".copilot")).join("mcp-config.json")
            }
            Self::ClaudeDesktop => {
                let packaged = dirs::data_local_dir()?.join(CLAUDE_PACKAGE);
                let folder = if packaged.is_dir() { packaged } else { settings.join("Claude") };
                folder.join("claude_desktop_config.json")
            }
            Self::Cursor => home.join(".cursor/mcp.json"),
            Self::Vscode => settings.join("Code/User/mcp.json"),
            Self::Zed => match PLATFORM {
                Platform::Linux => settings.join("zed/settings.json"),
                Platform::Macos => home.join(".config/zed/settings.json"),
                Platform::Windows => settings.join("Zed/settings.json"),
            },
        })
    }

    fn project_file(self, workspace: &Path) -> Option<PathBuf> {
        Some(workspace.join(match self {
            Self::ClaudeCode => ".mcp.json",
            Self::Codex => ".codex/config.toml",
            Self::Gemini => ".gemini/settings.json",
            Self::Opencode => return Some(opencode_file(workspace)),
            Self::Copilot => ".github/mcp.json",
            Self::ClaudeDesktop => return None,
            Self::Cursor => ".cursor/mcp.json",
            Self::Vscode => ".vscode/mcp.json",
            Self::Zed => ".zed/settings.json",
        }))
    }

    /// Every file in `folder` that it reads servers from, lowest precedence first.
    pub(super) fn project_files(self, folder: &Path) -> Vec<SettingsFile> {
        let paths = match self {
            Self::Opencode => [folder.to_owned(), folder.join(".opencode")]
                .iter()
                .flat_map(|folder| OPENCODE_FILES.map(|name| folder.join(name)))
                .collect(),
            Self::Copilot => vec![folder.join(".github/mcp.json"), folder.join(".mcp.json")],
            _ => Vec::from_iter(self.project_file(folder)),
        };
        paths.into_iter().map(|path| SettingsFile { path, format: self.format() }).collect()
    }
}

/// The second overrides the first.
const OPENCODE_FILES: [&str; 2] = ["opencode.json", "opencode.jsonc"];

fn opencode_file(folder: &Path) -> PathBuf {
    let [plain, commented] = OPENCODE_FILES.map(|name| folder.join(name));
    if commented.exists() { commented } else { plain }
}

fn moved(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).filter(|folder| !folder.is_empty()).map(PathBuf::from)
}

fn no_home() -> Failure {
    Failure::Usage("There is no home directory. Set HOME, or pass --project.".into())
}
