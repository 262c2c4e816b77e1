//! The entries that a dotenv file shares with a sample beside it, such as `.env.example`. Anyone
//! may read those there, so they are no secrets.

use std::collections::HashSet;
use std::path::Path;

use super::assignments::{self, Assignment, SettingsLine};
use super::contents;
use super::key_names::is_secret_key;
use super::shapes::{is_mixed, logins, looks_like_credential};
use crate::sys::tree::FileStamp;
use crate::workspace::SAMPLE_WORDS;

const LARGEST_SAMPLE: u64 = 64 << 10;

/// Keys with their values.
#[derive(Default)]
pub(super) struct SampleEntries(HashSet<(String, String)>);

impl SampleEntries {
    pub(super) fn beside(path: &Path) -> Self {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let names = SAMPLE_WORDS.iter().flat_map(|word| {
            [format!("{name}.{word}"), format!(".env.{word}"), format!("{word}.env")]
        });
        let own = FileStamp::at(path).map(|stamp| stamp.identity);
        // A link to a secret file is no sample of it.
        let is_sample = |sample: &Path| {
            FileStamp::at(sample)
                .is_some_and(|stamp| stamp.size <= LARGEST_SAMPLE && Some(stamp.identity) != own)
                && !sample.is_symlink()
        };
        let mut entries = HashSet::new();
        for sample in names.map(|name| path.with_file_name(name)).filter(|it| is_sample(it)) {
            let text = contents::read(&sample).and_then(|bytes| contents::decode(&bytes));
            for line in assignments::lines(&text.unwrap_or_default()) {
                if let SettingsLine::Assignment(line) = line {
                    entries.insert((line.key.to_owned(), line.value().to_owned()));
                }
            }
        }
        Self(entries)
    }

    pub(super) fn has(&self, assignment: &Assignment<'_>) -> bool {
        let (key, value) = (assignment.key, assignment.value());
        self.0.contains(&(key.to_owned(), value.to_owned())) && !may_be_real(key, value)
    }

    /// `text` without these entries.
    pub(super) fn removed_from(&self, text: &str) -> String {
        let parts = assignments::lines(text).flat_map(|line| match line {
            SettingsLine::Assignment(line) if self.has(&line) => ["", "", line.rest],
            SettingsLine::Assignment(line) => [line.prefix, line.written, line.rest],
            SettingsLine::Other(line) => ["", "", line],
        });
        parts.collect()
    }
}

/// A sample is sometimes a copy of the real file.
fn may_be_real(key: &str, value: &str) -> bool {
    looks_like_credential(value)
        || is_secret_key(key) && is_mixed(value)
        || logins(value).any(is_mixed)
}
