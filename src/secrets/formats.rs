//! Reads a secret file, in whichever format it has. One that does not parse is read
//! line by line, since a damaged file's secrets are no less secret.

use std::path::Path;

use serde_json::Value;

use super::assignments::{self, SettingsLine};
use super::classify::{Evidence, FoundValues, Selection};
use super::key_names::is_secret_key;
use super::samples::SampleEntries;
use super::{contents, hcl, history, structured, xml};
use crate::base::limits::MIB;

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
    /// The file holds nothing else.
    Password,
    Xml,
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
                "yaml" | "yml" => Self::Yaml,
                "xml" | "publishsettings" => Self::Xml,
                "json" | "tfstate" | "tfvars" | "terraformrc" | "tfrc" => Self::OtherStructured,
                "histfile" => Self::History,
                _ if part.ends_with("history") => Self::History,
                _ if part.contains("kubeconfig") => Self::Yaml,
                _ if part.starts_with("vault_pass") || part.starts_with("vault-pass") => {
                    Self::Password
                }
                _ => return None,
            })
        };
        match &*name {
            "config" => Self::Yaml,
            "credentials" => Self::Ini,
            "token" | ".vault-token" => Self::Password,
            _ => parts.into_iter().find_map(by_part).unwrap_or(Self::Unknown),
        }
    }
}

pub(super) fn collect_file(path: &Path, content: &[u8], found: &mut FoundValues) {
    match (SecretFormat::of(path), contents::decode(content)) {
        (format @ SecretFormat::Dotenv, Some(text)) => {
            collect(format, &SampleEntries::beside(path).removed_from(&text), found);
        }
        (format, Some(text)) => collect(format, &text, found),
        (_, None) => {}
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
                    found.add(pair[1], Evidence::Password);
                }
            }
        }
        SecretFormat::Colons(index) => {
            for password in text.lines().filter_map(|line| line.splitn(index + 1, ':').nth(index)) {
                found.add(password, Evidence::Password);
                found.add(&password.replace("\\:", ":").replace("\\\\", "\\"), Evidence::Password);
            }
        }
        SecretFormat::History => history::collect(text, found),
        SecretFormat::Xml => xml::collect(text, found),
        // Ansible runs one that is a script.
        SecretFormat::Password if !text.starts_with("#!") => found.add(text, Evidence::Password),
        SecretFormat::Unknown if text.contains("-----BEGIN ") => found.add_embedded(text),
        SecretFormat::Unknown | SecretFormat::Password => {
            collect_assignments(text, Selection::AllButSettings, found);
        }
    }
}

fn parse(format: SecretFormat, text: &str) -> Option<Vec<Value>> {
    match format {
        _ if text.len() > LARGEST_DOCUMENT => None,
        _ if text.trim_start().starts_with('{') => {
            serde_json::from_str(text).ok().map(|one| vec![one])
        }
        SecretFormat::OtherStructured => {
            Some(vec![serde_json::from_str(text).unwrap_or_else(|_| hcl::parse(text))])
        }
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
                let opens_block = assignment.written.starts_with(['{', '[', '|', '>'])
                    || assignment.written.starts_with("<<");
                if opens_block && selection == Selection::Named {
                    continue;
                }
                for reading in assignment.readings() {
                    found.add_entry(assignment.key, &reading, selection);
                }
                for (key, value) in assignment.shell_assignments() {
                    found.add_entry(&key, &value, selection);
                }
                if let Ok(document @ Value::Object(_)) = serde_json::from_str(assignment.value()) {
                    structured::collect(&document, found);
                } else if is_secret_key(assignment.key) {
                    structured::add_decoded(assignment.key, assignment.value(), found);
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
