//! Finds secrets in text and replaces them. Nothing here reads a file: `secrets` supplies the
//! values that are known, and private keys and tokens are recognised by their form.

mod answer;
mod bits;
pub(crate) mod command_line;
mod escapes;
mod keys;
mod names;
mod placeholder;
mod scan;
mod tokens;
mod values;

pub(crate) use escapes::without_escapes;
pub(crate) use keys::private_key_lines;
pub(crate) use names::{is_opaque, opaque_runs, sounds_secret, without_number};
pub(crate) use placeholder::{
    HIDDEN_FILE, MARKER, PLACEHOLDER, count_placeholders, masked_count_sentence,
    placeholder_refusal,
};
pub(crate) use scan::{CONTEXT_BYTES, Matches};
pub(crate) use values::{Fingerprint, SHORTEST_VALUE, SecretValue, Secrets};

#[cfg(test)]
mod tests;
