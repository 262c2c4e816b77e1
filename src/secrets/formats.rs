//! Reads a secret file, in whichever format and encoding it has. One that does not parse is read
//! line by line, since a damaged file's secrets are no less secret.

use std::io::Read;
use std::path::Path;

use serde_json::Value;

use super::assignments::{self, SettingsLine};
use super::classify::{FoundValues, Selection, is_secret_key};
use super::structured;
use crate::base::limits::MIB;
use crate::sys::files;
use crate::workspace::text::TextFormat;

/// How much of a file is read.
const LARGEST_FILE: usize = 64 * MIB;
/// A parsed document takes many times its size, so a larger one is read line by line.
const LARGEST_DOCUMENT: usize = 4 * MIB;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum SecretFormat {
    Dotenv,
    Ini,
    Netrc,
    /// Fields joined by colons, of which the password is the one with this index and the last.
    Colons(usize),
    History,
    Toml,
    Yaml,
    /// JSON, Terraform's variables and the like.
    OtherStructured,
    Unknown,
}

impl SecretFormat {
    pub(super) fn of(path: &Path) -> Self {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let parts = name.trim_end_matches('~').rsplit('.');
        let by_part = |part| {
            Some(match part {
                "env" | "envrc" | "vars" | "flaskenv" => Self::Dotenv,
                "npmrc" | "pypirc" | "cnf" | "s3cfg" | "ini" | "cfg" | "conf" | "properties"
                | "boto" => Self::Ini,
                "netrc" | "_netrc" => Self::Netrc,
                "pgpass" => Self::Colons(4),
                "htpasswd" => Self::Colons(1),
                "toml" => Self::Toml,
                "yaml" | "yml" | "kubeconfig" => Self::Yaml,
                "json" | "tfstate" | "tfvars" | "terraformrc" | "tfrc" => Self::OtherStructured,
                _ if part.ends_with("history") => Self::History,
                _ => return None,
            })
        };
        match &*name {
            "config" => Self::Yaml,
            "credentials" => Self::Ini,
            _ => parts.into_iter().find_map(by_part).unwrap_or(Self::Unknown),
        }
    }
}

/// The start of a regular file, if it can be read.
pub(super) fn read(path: &Path) -> Option<Vec<u8>> {
    // A password manager may serve `.env` as a FIFO, and would prompt if it were opened.
    if !path.is_file() {
        return None;
    }
    // This way of opening does not wait, should a FIFO have just taken the file's place.
    let file = files::open_to_read(path).ok()?;
    let mut bytes = Vec::new();
    file.take(LARGEST_FILE as u64).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

/// A file's text, unless it is binary.
pub(super) fn decode(bytes: &[u8]) -> Option<String> {
    let without_bom = match bytes {
        [1..=255, 0, 1..=255, 0, ..] => Some(encoding_rs::UTF_16LE),
        [0, 1..=255, 0, 1..=255, ..] => Some(encoding_rs::UTF_16BE),
        _ => None,
    };
    let form = TextFormat::of(bytes, without_bom);
    let body = &bytes[form.bom..];
    match form.decode(body) {
        _ if form.is_binary(body) => None,
        // Each byte stands for itself, so the value is found in whatever encoding it has.
        (_, true) if form.encoding == encoding_rs::UTF_8 => {
            Some(encoding_rs::mem::decode_latin1(body).into_owned())
        }
        (text, _) => Some(text.into_owned()),
    }
}

pub(super) fn collect_file(path: &Path, content: &[u8], found: &mut FoundValues) {
    if let Some(text) = decode(content) {
        collect(SecretFormat::of(path), &text, found);
    }
}

pub(super) fn collect(format: SecretFormat, text: &str, found: &mut FoundValues) {
    if let Some(documents) = parse(format, text) {
        documents.iter().for_each(|document| structured::collect(document, found));
        // A parser passes over comments, and respells numbers and escapes.
        return collect_assignments(text, Selection::Named, found);
    }
    match format {
        SecretFormat::Dotenv => collect_assignments(text, Selection::AllButSettings, found),
        SecretFormat::Ini => collect_assignments(text, Selection::NamedOrOpaque, found),
        SecretFormat::Toml | SecretFormat::Yaml | SecretFormat::OtherStructured => {
            collect_assignments(text, Selection::Named, found);
        }
        SecretFormat::Netrc => {
            let words = shlex::split(text).unwrap_or_default();
            let quoted: Vec<&str> = words.iter().map(|word| word.trim()).collect();
            let bare: Vec<&str> = text.split_whitespace().collect();
            for pair in quoted.windows(2).chain(bare.windows(2)) {
                if matches!(pair[0], "password" | "account") && !pair[1].starts_with('"') {
                    found.add(pair[1], true);
                }
            }
        }
        SecretFormat::Colons(index) => {
            for password in text.lines().filter_map(|line| line.splitn(index + 1, ':').nth(index)) {
                found.add(password, true);
                found.add(&password.replace("\\:", ":").replace("\\\\", "\\"), true);
            }
        }
        SecretFormat::History => found.add_embedded(text),
        SecretFormat::Unknown if text.contains("-----BEGIN ") => found.add_embedded(text),
        SecretFormat::Unknown => collect_assignments(text, Selection::AllButSettings, found),
    }
}

fn parse(format: SecretFormat, text: &str) -> Option<Vec<Value>> {
    match format {
        _ if text.len() > LARGEST_DOCUMENT => None,
        _ if text.trim_start().starts_with('{') => {
            serde_json::from_str(text).ok().map(|one| vec![one])
        }
        SecretFormat::OtherStructured => serde_json::from_str(text).ok().map(|one| vec![one]),
        SecretFormat::Toml => toml_edit::de::from_str(text).ok().map(|one| vec![one]),
        SecretFormat::Yaml => serde_saphyr::from_multiple(text).ok(),
        _ => None,
    }
}

fn collect_assignments(text: &str, selection: Selection, found: &mut FoundValues) {
    if text.contains("PRIVATE KEY") {
        found.add_embedded(text);
    }
    if selection == Selection::Named {
        text.lines().for_each(|line| collect_quoted_pairs(line, found));
    }
    for line in assignments::lines(text) {
        match line {
            SettingsLine::Assignment(assignment) => {
                let opens_block = assignment.written.starts_with(['{', '[', '|', '>']);
                if opens_block && selection == Selection::Named {
                    continue;
                }
                for reading in assignment.readings() {
                    found.add_entry(assignment.key, &reading, selection);
                }
                if let Ok(document @ Value::Object(_)) = serde_json::from_str(assignment.value()) {
                    structured::collect(&document, found);
                } else if is_secret_key(assignment.key) {
                    structured::add_decoded(assignment.value(), found);
                }
                collect_other(assignment.rest, selection, found);
            }
            SettingsLine::Other(line) => collect_other(line, selection, found),
        }
    }
}

/// Reads a comment, which may hold a value that was set aside, or a line that assigns nothing.
fn collect_other(line: &str, selection: Selection, found: &mut FoundValues) {
    let line = line.trim();
    let uncommented = line.trim_start_matches(['#', ';', ' ', '\t']);
    if let Some(SettingsLine::Assignment(old)) = assignments::lines(uncommented).next()
        && !old.written.contains(' ')
    {
        let selection =
            if selection == Selection::Named { selection } else { Selection::NamedOrOpaque };
        found.add_entry(old.key, old.value(), selection);
    }
    found.add_embedded(line);
    if selection == Selection::Named {
        return;
    }
    found.add_opaque_words(line);
    let is_one_word = !line.contains(char::is_whitespace) && !line.starts_with(['[', '#', ';']);
    if is_one_word && selection == Selection::AllButSettings {
        found.add_entry("", line, selection);
    }
}

/// Reads the `"key": "value"` pairs of JSON that is on one line and could not be parsed.
fn collect_quoted_pairs(line: &str, found: &mut FoundValues) {
    let parts: Vec<&str> = line.split('"').collect();
    for window in parts.windows(3).filter(|window| matches!(window[1].trim(), ":" | "=")) {
        found.add_entry(window[0], window[2], Selection::Named);
    }
}
