//! The text that takes a secret's place. It is one recognisable word, so that a change which would
//! write it over the real value can be refused.

use std::io::{self, Read};

use memchr::memmem;

use crate::base::{Code, ToolError};

macro_rules! placeholder {
    () => {
        "toolhub-masked"
    };
}

/// A secret's value in a file that a sandboxed command sees. It needs no quotes in any format.
pub(crate) const PLACEHOLDER: &str = placeholder!();
/// A secret in text that goes to the agent.
pub(crate) const MARKER: &str = concat!("[", placeholder!(), "]");
/// The first line of a masked file. It is a comment in the formats that tools load by themselves.
pub(crate) const HIDDEN_FILE: &str =
    concat!("# Hidden by the MCP ToolHub sandbox (", placeholder!(), ").\n");

/// The sentence that tells the agent of `count` masked secrets.
pub(crate) fn masked_count_sentence(count: u64) -> String {
    let (noun, verb) = if count == 1 { ("value", "is") } else { ("values", "are") };
    format!("{count} secret {noun} {verb} masked as {MARKER}.")
}

/// How often the placeholder occurs in `content`, which is read in flat memory.
pub(crate) fn count_placeholders(mut content: impl Read) -> io::Result<u64> {
    let finder = memmem::Finder::new(PLACEHOLDER);
    let (mut buffer, mut count) = (Vec::new(), 0);
    while (&mut content).take(64 << 10).read_to_end(&mut buffer)? > 0 {
        count += finder.find_iter(&buffer).count() as u64;
        buffer.drain(..buffer.len().saturating_sub(PLACEHOLDER.len() - 1));
    }
    Ok(count)
}

/// The refusal of a change that adds a placeholder to the file at `path`.
pub(crate) fn placeholder_refusal(path: impl std::fmt::Display) -> ToolError {
    Code::SecretFile.error(format!(
        "The change would write `{PLACEHOLDER}` to {path}. That is the placeholder for a secret, \
         not its value. Leave the masked text as it is, or ask the user to make this change."
    ))
}
