//! What a sandboxed command sees in place of a dotenv or ini file.

use std::path::Path;

use super::assignments::{self, SettingsLine};
use super::classify::{FoundValues, Selection, is_secret};
use super::formats::{self, SecretFormat};
use crate::masking::{HIDDEN_FILE, PLACEHOLDER, Secrets, is_opaque};

/// The file's keys and plain settings, with the placeholder for every other value and no comments.
/// `None` for a file of another format, which is to be hidden whole.
pub(crate) fn stand_in(path: &Path) -> Option<Vec<u8>> {
    let format = SecretFormat::of(path);
    let selection = match format {
        SecretFormat::Dotenv => Selection::AllButSettings,
        SecretFormat::Ini => Selection::NamedOrOpaque,
        _ => return None,
    };
    let text = formats::decode(&formats::read(path)?)?;
    let mut found = FoundValues::default();
    formats::collect(format, &text, &mut found);
    let secrets = Secrets::default().with_values(&found.0);
    // A value may be repeated under a harmless key, and a key may be a URL with a token in it.
    let holds_secret = |text: &str| !secrets.find(text.as_bytes()).within(0..text.len()).is_empty();

    let mut shown = HIDDEN_FILE.to_owned();
    for line in assignments::lines(&text) {
        match line {
            SettingsLine::Assignment(line) if holds_secret(line.key) || is_opaque(line.key) => {}
            SettingsLine::Assignment(line) => {
                let is_hidden =
                    is_secret(line.key, line.value(), selection) || holds_secret(line.written);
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
                }
            }
        }
    }
    Some(shown.into_bytes())
}
