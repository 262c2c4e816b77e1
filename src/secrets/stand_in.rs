//! What a sandboxed command sees in place of a dotenv or ini file.

use std::path::Path;

use super::assignments::{self, SettingsLine};
use super::classify::{FoundValues, Selection, is_secret};
use super::contents;
use super::formats::{self, SecretFormat};
use super::samples::SampleEntries;
use crate::masking::{HIDDEN_FILE, PLACEHOLDER, SHORTEST_VALUE, Secrets, is_opaque, sounds_secret};

/// The file's keys and plain settings, with the placeholder for every other value and no comments.
/// A file with nothing to hide is given as it is. `None` for a file of another format, which is to be hidden whole.
pub(crate) fn stand_in(path: &Path) -> Option<Vec<u8>> {
    let format = SecretFormat::of(path);
    let selection = match format {
        SecretFormat::Dotenv => Selection::AllButSettings,
        SecretFormat::Ini => Selection::NamedOrOpaque,
        _ => return None,
    };
    let bytes = contents::read(path)?;
    let text = contents::decode(&bytes)?;
    let samples = if format == SecretFormat::Dotenv {
        SampleEntries::beside(path)
    } else {
        SampleEntries::default()
    };
    let mut found = FoundValues::default();
    formats::collect(format, &samples.removed_from(&text), &mut found);
    let secrets = Secrets::default().with_values(&found.0);
    // A value may be repeated under a harmless key, and a key may be a URL with a token in it.
    let holds_secret = |text: &str| !secrets.find(text.as_bytes()).within(0..text.len()).is_empty();

    let (mut shown, mut is_plain) = (HIDDEN_FILE.to_owned(), found.0.is_empty());
    for line in assignments::lines(&text) {
        match line {
            SettingsLine::Assignment(line) if holds_secret(line.key) || is_opaque(line.key) => {
                is_plain = false
            }
            SettingsLine::Assignment(line) => {
                let is_hidden = is_secret(line.key, line.value(), selection) && !samples.has(&line)
                    || holds_secret(line.written);
                is_plain &= !is_hidden && is_harmless_comment(line.rest);
                shown.extend([
                    line.prefix,
                    if is_hidden { PLACEHOLDER } else { line.written },
                    "\n",
                ]);
            }
            SettingsLine::Other(line) => {
                let line = line.trim_end();
                let is_switch = line.contains('-')
                    && line.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'-');
                let is_heading = line.starts_with('[') && line.ends_with(']');
                if format == SecretFormat::Ini && (is_heading || is_switch) && !holds_secret(line) {
                    shown.extend([line, "\n"]);
                } else {
                    is_plain &= is_harmless_comment(line);
                }
            }
        }
    }
    Some(if is_plain { bytes } else { shown.into_bytes() })
}

/// Whether `text` is blank, or a comment with no login and no word that is or announces a secret.
fn is_harmless_comment(text: &str) -> bool {
    let text = text.trim();
    let is_suspect = |word: &str| {
        let is_mixed = word.contains(char::is_numeric) && word.contains(char::is_alphabetic);
        sounds_secret(word) || is_opaque(word) || is_mixed && word.len() >= SHORTEST_VALUE
    };
    let mut words = text.split(|c: char| !c.is_alphanumeric() && c != '-' && c != '_');
    text.is_empty() || text.starts_with(['#', ';']) && !text.contains('@') && !words.any(is_suspect)
}
