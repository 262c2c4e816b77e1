//! What policy answers.

use serde::Serialize;

use crate::command::{ChangesMode, Run};
use crate::config::Ruling;

#[must_use]
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Verdict {
    pub ruling: Ruling,
    /// Such as `execution.commands[cargo].rules[publish]`, `grant g_…` or `default`.
    pub rule: String,
    /// In whole sentences: the rule's own reason, or why an allowed action asks after all.
    pub reason: Option<String>,
    /// Whether a command runs in the sandbox: at once if it is allowed, or else once approved.
    pub sandboxed: bool,
    /// For a local command that is not denied; as it will be once approved, if it asks.
    pub changes: Option<ChangesPlan>,
    /// What was said of each part of a command.
    pub parts: Vec<PartVerdict>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct PartVerdict {
    pub text: String,
    pub ruling: Ruling,
    pub rule: String,
}

/// How a command's changes reach the workspace.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct ChangesPlan {
    pub mode: ChangesMode,
    /// One sentence.
    pub why: String,
    /// Whether it may write to the real workspace.
    pub entitled: bool,
    /// Whether a person approved it or its rule says `changes: allow`. If not, confirm rules hold.
    #[serde(rename = "settles_confirm")]
    pub changes_are_approved: bool,
}

impl Verdict {
    /// Stands for a rule when none applies.
    pub(crate) const DEFAULT_RULE: &str = "default";
    /// Stands for a rule when a line needs a person only because a shell would read it.
    pub(super) const SHELL_SYNTAX_RULE: &str = "shell-syntax";

    pub(crate) fn new(ruling: Ruling, rule: impl Into<String>, reason: Option<String>) -> Self {
        Self {
            ruling,
            rule: rule.into(),
            reason,
            sandboxed: false,
            changes: None,
            parts: Vec::new(),
        }
    }

    pub(super) fn by_default(ruling: Ruling) -> Self {
        Self::new(ruling, Self::DEFAULT_RULE, None)
    }

    /// Adds a sentence to the reason.
    pub(crate) fn explain(&mut self, sentence: &str) {
        let reason = self.reason.get_or_insert_default();
        if !reason.is_empty() {
            reason.push_str(if reason.ends_with(['.', '!', '?']) { " " } else { ". " });
        }
        reason.push_str(sentence);
    }

    /// Turns allow into confirm, and says why.
    pub(super) fn ask_because(&mut self, sentence: &str) {
        if self.ruling == Ruling::Allow {
            self.ruling = Ruling::Confirm;
            self.explain(sentence);
        }
    }
}

impl ChangesPlan {
    /// For a local command that a person has approved. `overlay` says why there is none.
    pub(crate) fn approved(run: &Run, sandboxed: bool, overlay: &Result<(), String>) -> Self {
        Self::new(run, sandboxed, overlay, true, true)
    }

    pub(super) fn new(
        run: &Run,
        sandboxed: bool,
        overlay: &Result<(), String>,
        entitled: bool,
        changes_are_approved: bool,
    ) -> Self {
        let (mode, why) = match obstacle_to_staging(run, overlay) {
            _ if !sandboxed => (ChangesMode::Direct, "It runs outside the sandbox.".to_owned()),
            None => (
                ChangesMode::Staged,
                "It runs in the sandbox, on a private copy of the workspace.".to_owned(),
            ),
            Some(obstacle) if entitled => (ChangesMode::Direct, format!("{obstacle}.")),
            Some(obstacle) => (
                ChangesMode::ReadOnly,
                format!(
                    "{obstacle}, and neither a person nor `changes: allow` lets it write to the workspace itself."
                ),
            ),
        };
        Self { mode, why, entitled, changes_are_approved }
    }
}

/// Why a sandboxed command cannot be staged, without a full stop.
pub(super) fn obstacle_to_staging(run: &Run, overlay: &Result<(), String>) -> Option<String> {
    match overlay {
        _ if run.background => Some("It runs in the background".to_owned()),
        _ if run.direct => Some("It asks for `direct: true`".to_owned()),
        Err(why) => {
            Some(format!("There is no overlay to stage it on ({})", why.trim_end_matches('.')))
        }
        Ok(()) => None,
    }
}
