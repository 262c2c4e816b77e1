//! The tools that one configuration serves, and how it spells them. A tool that is not listed
//! cannot be called, and a listed one can always be finished.

use super::resuming::RESUME;
use super::{Tool, ToolKind};
use crate::base::{abridge, nearest};
use crate::config::{Settings, ToolFilter, ToolSet};

pub(crate) struct Catalog {
    listed: Vec<&'static Tool>,
    dotted_names: bool,
}

impl Catalog {
    pub(crate) fn new(settings: &Settings) -> Self {
        let listed = settings.tools.listed;
        let offered = || {
            super::all().filter(move |tool| match listed {
                ToolSet::All => true,
                ToolSet::Agent => !is_covered_by_another(tool),
                ToolSet::Classic => tool.classic,
                ToolSet::ReadOnly => tool.kind() == ToolKind::Reads,
            })
        };
        let chosen = |tool: &&Tool| match &settings.tools.filter {
            ToolFilter::All => true,
            ToolFilter::Only(names) => names.iter().any(|name| name == tool.name),
            ToolFilter::Except(names) => names.iter().all(|name| name != tool.name),
        };
        let mut catalog = Self { listed: Vec::new(), dotted_names: settings.tools.dotted_names };
        let needed = |tool: &&Tool| offered().filter(chosen).any(|user| catalog.needs(user, tool));
        catalog.listed = offered().filter(|tool| chosen(tool) || needed(tool)).collect();
        catalog
    }

    pub(crate) fn listed(&self) -> impl Iterator<Item = &'static Tool> {
        self.listed.iter().copied()
    }

    /// The listed tool of this name, in either spelling, or what to tell a caller who wants it.
    pub(crate) fn find(&self, name: &str) -> Result<&'static Tool, String> {
        let is_named =
            |tool: &&Tool| tool.name == name || name.contains('.') && dotted(tool.name) == name;
        self.listed().find(is_named).ok_or_else(|| {
            let name = abridge(name);
            if super::all().any(|tool| is_named(&tool)) {
                return format!(
                    "Unknown tool `{name}`: this server's profile or tool filter leaves it out."
                );
            }
            match nearest(&name, self.listed().map(|tool| tool.name)) {
                Some(near) => {
                    format!("Unknown tool `{name}`. The nearest is `{}`.", self.spell(near))
                }
                None => format!("Unknown tool `{name}`: this server's tool filter leaves none."),
            }
        })
    }

    /// A tool's name as it is listed.
    pub(crate) fn spell(&self, name: &str) -> String {
        if self.dotted_names { dotted(name) } else { name.to_owned() }
    }

    /// The tool, spelt with underscores, that resumes the requests of the tool `asker`.
    pub(crate) fn resume_tool(&self, asker: &str) -> String {
        if self.dotted_names { format!("{asker}_approved") } else { RESUME.to_owned() }
    }

    /// Whether a call to `user` may need `tool` to finish.
    fn needs(&self, user: &Tool, tool: &Tool) -> bool {
        let resumes = || tool.name == self.resume_tool(user.name);
        match user.kind() {
            ToolKind::Changes => resumes(),
            ToolKind::Runs => resumes() || matches!(tool.name, "shell_output" | "shell_stop"),
            ToolKind::Reads | ToolKind::Resumes | ToolKind::Stops => false,
        }
    }
}

/// `toolhub_resume` covers the three older resume tools, `execute_command` covers `shell_run`, and
/// any call at all shows that the server is alive.
fn is_covered_by_another(tool: &Tool) -> bool {
    tool.kind() == ToolKind::Resumes && tool.name != RESUME
        || matches!(tool.name, "shell_run" | "toolhub_ping")
}

/// `git_status` as `git.status`. A name that starts with no family's has one spelling.
fn dotted(name: &str) -> String {
    match name.split_once('_') {
        Some((family @ ("toolhub" | "filesystem" | "git" | "shell"), rest)) => {
            format!("{family}.{rest}")
        }
        _ => name.to_owned(),
    }
}
