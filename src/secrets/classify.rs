//! Tells a secret value from a plain setting, by the value and by the key that it stands under.

use std::collections::HashSet;

use percent_encoding::percent_decode_str;

use crate::masking::{
    PLACEHOLDER, SHORTEST_VALUE, SecretValue, is_opaque, opaque_runs, private_key_lines,
    sounds_secret,
};

/// Last words of keys that describe something, as in `AUTH_MODE` and `kms_key_name`.
const DESCRIBING_WORDS: &str = "algorithm arn audience count days dir directory driver enabled \
    encoding expiration expires expiry file format hasher header home hours image issuer lang \
    length level lifetime limit locale method minutes mode model name path platform prefix \
    provider rounds samesite schema scope seconds size sock socket tag timeout timezone ttl type \
    tz version";
/// Last words of keys that name a setting, as in `AUTH_USER`, or only say whose secret it is, as
/// in `PASSWORD_DB`.
const OWNER_WORDS: &str = "bucket channel database db domain env environment in ms namespace \
    profile project region stage target user username zone";
/// Words that make a key secret whoever it belongs to.
const CREDENTIAL_WORDS: &str = "pass passwd password pwd secret token";
/// Bundlers put variables with these prefixes into the page, for every visitor to see.
const BROWSER_PREFIXES: [&str; 6] =
    ["EXPO_PUBLIC_", "NEXT_PUBLIC_", "NUXT_PUBLIC_", "PUBLIC_", "REACT_APP_", "VITE_"];
/// Last words of keys that point to a secret and are none, as in `token_uri`.
const REFERENCE_WORDS: &str = "endpoint host id ids uri url";
/// Passwords that are ordinary words too, so that masking them would spoil ordinary output.
const COMMON_WORDS: &str = "administrator changeit changeme database development localhost \
    password postgres postgresql production rabbitmq required undefined username";

/// Which values of a file count as secret.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Selection {
    /// All that are not plainly settings, as in a dotenv file.
    AllButSettings,
    /// Those under a secret-sounding key, and those that look generated, as in `.npmrc`.
    NamedOrOpaque,
    /// Those under a secret-sounding key, as in Terraform's state, which is full of ids.
    Named,
}

#[derive(Default)]
pub(super) struct FoundValues(pub HashSet<SecretValue>);

impl FoundValues {
    pub(super) fn add_entry(&mut self, key: &str, value: &str, selection: Selection) {
        if is_secret(key, value, selection) {
            self.add(value, is_secret_key(key));
        }
        self.add_embedded(value);
        if selection != Selection::Named && value.contains("://") {
            self.add_opaque_words(value);
        }
    }

    /// Adds each line of a secret that is long enough to tell from ordinary text.
    pub(super) fn add(&mut self, value: &str, is_named_secret: bool) {
        if value.contains("-----BEGIN ") {
            return self.add_embedded(value);
        }
        for line in value.split(['\n', '\r']).map(str::trim) {
            let is_mixed = line.contains(|c: char| c.is_ascii_digit())
                && line.contains(|c: char| !c.is_ascii_digit());
            let shortest = if is_named_secret && is_mixed { SHORTEST_VALUE } else { 8 };
            if line.len() >= shortest && !is_listed(COMMON_WORDS, line) && !is_filler(line) {
                let is_credential =
                    is_named_secret && (is_mixed && line.len() >= 8 || is_opaque(line));
                self.0.insert(SecretValue { text: line.to_owned(), is_credential });
            }
        }
    }

    /// Adds the private keys, the passwords in URLs and those in connection strings.
    pub(super) fn add_embedded(&mut self, text: &str) {
        private_key_lines(text).for_each(|line| self.add(line, true));
        for login in logins(text) {
            match login.split_once(':') {
                Some((name, _)) if is_opaque(name) => self.add(name, true),
                Some((_, password)) if is_reference(password) => {}
                Some((_, password)) => {
                    self.add(password, true);
                    self.add(&percent_decode_str(password).decode_utf8_lossy(), true);
                }
                None if is_opaque(login) => self.add(login, true),
                None => {}
            }
        }
        for (key, value) in parameters(text) {
            if is_secret(key, value, Selection::Named) {
                self.add(value, true);
            }
        }
    }

    pub(super) fn add_opaque_words(&mut self, text: &str) {
        opaque_runs(text).for_each(|run| self.add(&text[run], false));
    }
}

/// Whether a value is to be kept from the agent, however short it is.
pub(super) fn is_secret(key: &str, value: &str, selection: Selection) -> bool {
    let is_count = last_word(key).eq_ignore_ascii_case("tokens") && value.parse::<u32>().is_ok();
    if is_count || is_plain_under_any_key(value) {
        return false;
    }
    if is_secret_key(key) {
        // A bare `key` is as often that of a tag or of an object in a bucket.
        let is_bare = selection == Selection::Named && key.eq_ignore_ascii_case("key");
        return if is_bare { is_opaque(value) } else { !is_path_of_file(value) };
    }
    let has_login = || logins(value).any(|login| login != "git");
    let has_named_part = || parameters(value).any(|(key, _)| is_secret_key(key));
    match selection {
        Selection::Named => false,
        _ if is_path(value) && names_a_setting(key) => false,
        _ if has_login() || has_named_part() || is_opaque(value) => true,
        Selection::NamedOrOpaque => false,
        _ if BROWSER_PREFIXES.iter().any(|prefix| key.starts_with(prefix)) => false,
        Selection::AllButSettings => !is_setting(key, value),
    }
}

pub(super) fn is_secret_key(key: &str) -> bool {
    let (lower, last) = (key.to_ascii_lowercase(), last_word(key));
    let is_reference = is_listed(REFERENCE_WORDS, &last)
        && !["webhook", "access_key", "secret_id"].iter().any(|part| lower.contains(part));
    let is_connection = lower.replace(['_', '-'], "").ends_with("connectionstring");
    let is_public = lower.contains("public") || lower.contains("publishable");
    is_connection || sounds_secret(key) && !is_reference && !is_public && !names_a_setting(key)
}

fn names_a_setting(key: &str) -> bool {
    let last = last_word(key);
    let before_last = key[..key.len() - last.len()].split(['_', '-', '.']);
    let names_a_credential = before_last.map(last_word).any(|it| is_listed(CREDENTIAL_WORDS, &it));
    is_listed(DESCRIBING_WORDS, &last) || is_listed(OWNER_WORDS, &last) && !names_a_credential
}

fn is_plain_under_any_key(value: &str) -> bool {
    let is_small_number = value.len() <= 5 && value.parse::<f64>().is_ok();
    is_listed("true false yes no on off null none", value)
        || value.is_empty()
        || is_small_number
        || is_reference(value)
}

fn is_setting(key: &str, value: &str) -> bool {
    let is_word = value.len() <= 12
        && (value.bytes().skip(1).all(|byte| byte.is_ascii_lowercase())
            || value.bytes().all(|byte| byte.is_ascii_uppercase()));
    let is_number = value.len() <= 10 && value.parse::<f64>().is_ok();
    value.len() < 8
        || is_word
        || is_number
        || is_path(value)
        || is_loopback(value)
        || names_a_setting(key)
}

fn is_loopback(value: &str) -> bool {
    let address = value.split_once("://").map_or(value, |(_, rest)| rest);
    // With no host at all, as in `sqlite:///dev.db`, it is local too.
    ["localhost", "127.0.0.1", "0.0.0.0", "[::1]", ""].iter().any(|host| {
        address
            .strip_prefix(host)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with([':', '/']))
    })
}

fn is_path(value: &str) -> bool {
    ["/", "./", "../", "~/"].iter().any(|start| value.starts_with(start))
        || matches!(value.as_bytes(), [_, b':', b'\\' | b'/', ..])
}

fn is_path_of_file(value: &str) -> bool {
    is_path(value) && value.rsplit_once('.').is_some_and(|(_, ending)| ending.len() <= 4)
}

/// Whether the value only names a variable, as in `${NPM_TOKEN}`.
fn is_reference(value: &str) -> bool {
    let name = value.strip_prefix("${").and_then(|rest| rest.strip_suffix('}'));
    let name = name.or(value.strip_prefix('$').filter(|name| *name == name.to_ascii_uppercase()));
    name.is_some_and(|name| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_'))
}

/// A rule of dashes, a row of zeros, or our own placeholder.
fn is_filler(value: &str) -> bool {
    let first = value.as_bytes()[0];
    value.contains(PLACEHOLDER)
        || !first.is_ascii_alphabetic() && value.bytes().all(|byte| byte == first)
}

/// The `user:password` of each URL in `text` that has one.
fn logins(text: &str) -> impl Iterator<Item = &str> {
    text.split("://").skip(1).filter_map(|rest| {
        let authority = rest.split(|c: char| c == '/' || c.is_whitespace()).next()?;
        Some(authority.rsplit_once('@')?.0)
    })
}

/// The pairs of a query or a connection string, as in `Server=db;Password=x`.
fn parameters(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let is_key = |key: &str| key.len() < 32 && !is_opaque(key);
    let pairs = text.split([';', '&', '?', ' ', '\n']).filter_map(|pair| pair.split_once('='));
    pairs
        .filter(move |(key, _)| is_key(key))
        .map(|(key, value)| (key, value.trim_matches(['"', '\''])))
}

/// The last word of `snake_case`, `kebab-case` or `camelCase`.
fn last_word(key: &str) -> String {
    let word = key.rsplit(|c: char| !c.is_ascii_alphanumeric()).next().unwrap_or_default();
    let is_hump = |pair: &[u8]| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase();
    word[word.as_bytes().windows(2).rposition(is_hump).map_or(0, |at| at + 1)..].to_owned()
}

fn is_listed(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed.eq_ignore_ascii_case(word))
}
