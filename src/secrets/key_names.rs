//! What the name of a key says about its value.

use crate::masking::{sounds_secret, without_number};

/// Last words of keys that describe something, as in `AUTH_MODE` and `kms_key_name`.
const DESCRIBING_WORDS: &str = "algorithm arn audience count days dir directory driver enabled \
    encoding engine expiration expires expiry file format hasher header home hours image issuer \
    lang length level lifetime limit locale method minutes mode model module name path platform \
    prefix provider providers rounds samesite schema scope seconds size sock socket tag timeout \
    timezone tokenizer ttl type tz version";
/// Last words of keys that name a setting, as in `AUTH_USER`, or only say whose secret it is, as
/// in `PASSWORD_DB`.
const OWNER_WORDS: &str = "app backend bucket channel database db domain env environment in ms \
    namespace profile project region stage target user username zone";
/// Words that make a key secret whoever it belongs to.
const CREDENTIAL_WORDS: &str = "pass passwd password pwd secret token";
/// Bundlers put variables with these prefixes into the page, for every visitor to see.
const BROWSER_PREFIXES: [&str; 6] =
    ["EXPO_PUBLIC_", "NEXT_PUBLIC_", "NUXT_PUBLIC_", "PUBLIC_", "REACT_APP_", "VITE_"];
/// Last words of keys that point to a secret and are none, as in `token_uri`.
const REFERENCE_WORDS: &str = "endpoint host id ids uri url";
/// Words that leave no doubt that the value is a password, as in `DB_PASS`.
const PASSWORD_WORDS: &str = "pass passcode passphrase passwd pwd";
/// Words before `key` that make it a table's column, as in `partition_key`.
const COLUMN_WORDS: &str = "foreign hash partition primary range sort";

/// A key that sounds secret, for values that something else shows to be so.
pub(super) const SECRET_KEY: &str = "credential";

/// Whether the value is secret however plain it looks.
pub(super) fn is_secret_key(key: &str) -> bool {
    let is_connection =
        key.to_ascii_lowercase().replace(['_', '-'], "").ends_with("connectionstring");
    is_connection || sounds_secret(key) && !is_for_others_to_know(key) && !names_a_setting(key)
}

/// Whether the key is that of a public key, or only points to a secret.
pub(super) fn is_for_others_to_know(key: &str) -> bool {
    let lower = key.to_ascii_lowercase();
    let has_any = |parts: &[&str]| parts.iter().any(|part| lower.contains(part));
    names_an_address(key) && !has_any(&["webhook", "access_key", "secret_id"])
        || has_any(&["public", "publishable"]) && !names_a_credential(key)
}

pub(super) fn names_an_address(key: &str) -> bool {
    is_listed(REFERENCE_WORDS, last_word(key))
}

pub(super) fn names_a_setting(key: &str) -> bool {
    describes(key) || is_listed(OWNER_WORDS, last_word(key)) && !names_a_credential(key)
}

pub(super) fn describes(key: &str) -> bool {
    is_listed(DESCRIBING_WORDS, last_word(key))
}

fn names_a_credential(key: &str) -> bool {
    words_from_last(key).any(|word| is_listed(CREDENTIAL_WORDS, word)) || names_a_password(key)
}

/// As `DB_PASSWORD` and `PASSWORD_DB` do, but not `PASSWORD_POLICY`.
pub(super) fn names_a_password(key: &str) -> bool {
    let subject = subject(key).to_ascii_lowercase();
    is_listed(PASSWORD_WORDS, &subject) || subject.ends_with("password")
}

/// As `JWT_SECRET` and `API_KEY` do, but not `TOKEN_STORAGE` or `CACHE_KEY`.
pub(super) fn names_a_token(key: &str) -> bool {
    is_listed("api apikey secret token", subject(key))
}

pub(super) fn names_a_column(key: &str) -> bool {
    last_word(key).eq_ignore_ascii_case("key") && is_listed(COLUMN_WORDS, subject(key))
}

pub(super) fn is_published_by_bundlers(key: &str) -> bool {
    BROWSER_PREFIXES.iter().any(|prefix| key.starts_with(prefix))
}

/// The last word that says what the value is, and not whose.
fn subject(key: &str) -> &str {
    let says_what =
        |word: &&str| !word.is_empty() && !is_listed(OWNER_WORDS, word) && !is_listed("key", word);
    words_from_last(key).map(without_number).find(says_what).unwrap_or_default()
}

pub(super) fn last_word(key: &str) -> &str {
    words_from_last(key).next().unwrap_or_default()
}

/// The words of `snake_case`, `kebab-case` or `camelCase`.
pub(super) fn words_from_last(name: &str) -> impl Iterator<Item = &str> {
    let is_hump = |pair: &[u8]| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase();
    name.rsplit(|c: char| !c.is_ascii_alphanumeric()).flat_map(move |mut rest| {
        std::iter::from_fn(move || {
            let start = rest.as_bytes().windows(2).rposition(is_hump).map_or(0, |at| at + 1);
            let word;
            (rest, word) = rest.split_at(start);
            Some(word).filter(|word| !word.is_empty())
        })
    })
}

pub(super) fn is_listed(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed.eq_ignore_ascii_case(word))
}
