//! Tells a secret value from a plain setting, by the value and by the key that it stands under.

use std::collections::HashSet;

use percent_encoding::percent_decode_str;

use super::key_names::{self, is_listed, is_secret_key, last_word, names_a_setting};
use super::shapes::{self, is_path, logins, looks_like_credential, parameters};
use crate::masking::{
    SHORTEST_VALUE, SecretValue, is_opaque, opaque_runs, private_key_lines, sounds_secret,
};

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

/// What says that a value is a credential, beside its own looks.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Evidence {
    Nothing,
    /// Its key sounds secret, as `TOKEN_STORAGE` does too, or does not explain a generated value.
    SoundsSecret,
    /// Its key says that it is a token.
    Token,
    /// Its key or its place says that it is a password.
    Password,
}

impl Evidence {
    pub(super) fn of(key: &str, value: &str, selection: Selection) -> Self {
        if !is_secret_key(key) {
            let is_unexplained = selection == Selection::AllButSettings
                && (is_opaque(value) || shapes::has_generated_word(value))
                && !(value.contains("://") || is_path(value))
                && !explains_a_generated_value(key);
            let is_credential = (belies_its_key(key, value, selection) || is_unexplained)
                && !key_names::is_for_others_to_know(key);
            return if is_credential { Self::SoundsSecret } else { Self::Nothing };
        }
        match selection {
            _ if is_path(value) => Self::SoundsSecret,
            _ if key_names::names_a_password(key) => Self::Password,
            // In a manifest, `secret` is as often the name of one.
            Selection::Named => Self::SoundsSecret,
            _ if key_names::names_a_token(key) => Self::Token,
            _ => Self::SoundsSecret,
        }
    }
}

#[derive(Default)]
pub(super) struct FoundValues(pub HashSet<SecretValue>);

impl FoundValues {
    pub(super) fn add_entry(&mut self, key: &str, value: &str, selection: Selection) {
        if is_secret(key, value, selection) {
            self.add(value, Evidence::of(key, value, selection));
        }
        if let Some(token) = shapes::token_after_scheme(value)
            && !shapes::is_reference(token)
            && (sounds_secret(key) || looks_like_credential(token))
        {
            self.add(token, Evidence::Token);
        }
        self.add_embedded(value);
        if selection != Selection::Named && value.contains("://") {
            self.add_opaque_words(value);
            if !explains_a_generated_value(key) {
                // Many services take their key as a part of the address.
                for part in shapes::parts_after_host(value).filter(|part| is_opaque(part)) {
                    self.add(part, Evidence::SoundsSecret);
                }
            }
        }
    }

    /// Adds each line of a secret that is long enough to tell from ordinary text.
    pub(super) fn add(&mut self, value: &str, evidence: Evidence) {
        if value.contains("-----BEGIN ") {
            return self.add_embedded(value);
        }
        for line in value.split(['\n', '\r']).map(str::trim) {
            let is_distinct = evidence != Evidence::Nothing && shapes::is_mixed(line)
                || evidence == Evidence::Password && shapes::is_irregular_number(line);
            let shortest = if is_distinct { SHORTEST_VALUE } else { 8 };
            if line.len() < shortest || is_listed(COMMON_WORDS, line) || shapes::is_filler(line) {
                continue;
            }
            let is_credential = match evidence {
                Evidence::Nothing => false,
                Evidence::SoundsSecret => is_distinct && !shapes::is_name(line) || is_opaque(line),
                // One such as `wordpress` is the project's name too, which its files are full of.
                Evidence::Token | Evidence::Password => {
                    line.len() > 10 || !line.bytes().all(|byte| byte.is_ascii_lowercase())
                }
            };
            let is_credential = is_credential && line.len() >= 8;
            self.0.insert(SecretValue { text: line.to_owned(), is_credential });
        }
    }

    /// Adds the private keys, the passwords in URLs and those in connection strings.
    pub(super) fn add_embedded(&mut self, text: &str) {
        private_key_lines(text).for_each(|line| self.add(line, Evidence::SoundsSecret));
        for login in logins(text) {
            match login.split_once(':') {
                Some((name, _)) if is_opaque(name) => self.add(name, Evidence::Token),
                Some((_, password)) if shapes::is_reference(password) => {}
                Some((_, password)) => {
                    self.add(password, Evidence::Password);
                    self.add(&percent_decode_str(password).decode_utf8_lossy(), Evidence::Password);
                }
                None if is_opaque(login) => self.add(login, Evidence::Token),
                None => {}
            }
        }
        for (key, value) in parameters(text) {
            if !value.starts_with("$(") && is_secret(key, value, Selection::Named) {
                self.add(value, Evidence::of(key, value, Selection::Named));
            }
        }
    }

    pub(super) fn add_opaque_words(&mut self, text: &str) {
        opaque_runs(text).for_each(|run| self.add(&text[run], Evidence::Nothing));
    }
}

fn explains_a_generated_value(key: &str) -> bool {
    names_a_setting(key) || key_names::is_published_by_bundlers(key)
}

/// Whether a value is to be kept from the agent, however short it is.
pub(super) fn is_secret(key: &str, value: &str, selection: Selection) -> bool {
    let is_count = last_word(key).eq_ignore_ascii_case("tokens") && value.parse::<u32>().is_ok();
    if is_count || shapes::is_plain_under_any_key(value) {
        return false;
    }
    if is_secret_key(key) {
        return match selection {
            // A bare `key` is as often that of a tag or of an object in a bucket.
            Selection::Named if key.eq_ignore_ascii_case("key") => is_opaque(value),
            Selection::Named if key_names::names_a_column(key) => !shapes::is_name(value),
            _ => !shapes::is_path_of_file(value),
        };
    }
    let has_login = || logins(value).any(|login| login != "git");
    let has_named_part = || parameters(value).any(|(key, _)| is_secret_key(key));
    match selection {
        _ if belies_its_key(key, value, selection) => true,
        Selection::Named => false,
        _ if is_path(value) && names_a_setting(key) => false,
        _ if has_login() || has_named_part() || is_opaque(value) => true,
        Selection::NamedOrOpaque => false,
        _ if key_names::is_published_by_bundlers(key) => false,
        Selection::AllButSettings => !is_setting(key, value),
    }
}

/// Whether the value looks like a credential under a key that sounds secret, but that a prefix or
/// a last word would excuse, as in `PUBLIC_API_KEY` and `API_KEY_STAGE`.
fn belies_its_key(key: &str, value: &str, selection: Selection) -> bool {
    // Terraform's state is full of generated names, ids and public keys.
    let may_be_generated = || key_names::describes(key) || key_names::is_for_others_to_know(key);
    let is_place = || {
        value.contains("://")
            || shapes::is_path_of_file(value)
            || is_path(value) && key_names::describes(key)
    };
    sounds_secret(key)
        && !(selection == Selection::Named && may_be_generated())
        && looks_like_credential(value)
        && !is_place()
}

fn is_setting(key: &str, value: &str) -> bool {
    let is_search_path = key.to_ascii_lowercase().ends_with("path");
    let has_shape_of_setting = || {
        shapes::is_list_of_settings(value)
            || shapes::is_list_of_switches(value)
            || is_search_path && shapes::is_list_of_folders(value)
    };
    value.len() < 8
        || shapes::is_word(value)
        || shapes::is_number(value)
        || is_path(value)
        || shapes::is_loopback(value)
        || names_a_setting(key)
        // A host's name has the shape of a module's.
        || !key_names::names_an_address(key) && has_shape_of_setting()
}
