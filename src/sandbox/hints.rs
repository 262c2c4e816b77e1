//! What to tell the agent after a sandboxed command has failed.

use std::path::PathBuf;

/// How many masked files a result names.
const NAMED_FILES: usize = 10;

const SANDBOX_HINT: &str = "It ran in the sandbox: no network, no writes outside the workspace or \
     to .git, and no secret values or home folder. If that is the cause, repeat the call with \
     `sandboxed: false`, which asks a person.";

/// The masked files that the command most likely needed: those that it names, then the shallowest.
pub(super) fn likely_needed(masked: &[PathBuf], output: &str) -> Vec<String> {
    let mut masked: Vec<&PathBuf> = masked.iter().collect();
    masked.sort_by_key(|path| (!output.contains(&*path.to_string_lossy()), path.iter().count()));
    masked.iter().take(NAMED_FILES).map(|path| path.to_string_lossy().into_owned()).collect()
}

pub(super) fn after_failure(masked_files: &[String]) -> Vec<String> {
    let mut hints = vec![SANDBOX_HINT.to_owned()];
    if !masked_files.is_empty() {
        hints.push(format!(
            "It saw these files with their secrets masked: {}.",
            masked_files.join(", ")
        ));
    }
    hints
}
