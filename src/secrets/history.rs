//! The secret values in a shell's history.

use super::classify::{FoundValues, Selection};
use super::key_names::SECRET_KEY;
use super::shapes::{looks_like_credential, token_after_scheme};
use crate::masking::command_line::{self, QUOTES};
use crate::masking::sounds_secret;

/// What the audit log would hide, less the ordinary text that it hides to be safe.
pub(super) fn collect(text: &str, found: &mut FoundValues) {
    found.add_embedded(text);
    for line in text.lines() {
        for place in command_line::secret_places(line) {
            let (before, after) = (&line[..place.start], &line[place.end..]);
            let written = &line[place];
            let value = written.trim_matches(QUOTES);
            let value = token_after_scheme(value).unwrap_or(value);
            let is_computed = written.trim_start_matches('"').starts_with(['$', '`']);
            // Such as the subject of a commit, after `auth: `.
            let is_prose = value.contains(' ') && !written.starts_with(QUOTES);
            let is_in_url = before.ends_with('/') || after.starts_with('@');
            if is_computed || (is_prose || is_in_url) && !looks_like_credential(value) {
                continue;
            }
            let mut names = before.rsplit([' ', '=', ':', '"', '\'', '?', '&', '/']);
            let key =
                names.find(|name| !name.is_empty()).filter(|it| !is_in_url && sounds_secret(it));
            found.add_entry(key.unwrap_or(SECRET_KEY), value, Selection::Named);
        }
    }
}
