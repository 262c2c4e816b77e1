//! What a value looks like, whichever key it stands under.

use super::key_names::{is_listed, words_from_last};
use crate::masking::{PLACEHOLDER, is_opaque, sounds_secret, without_number};

/// Endings that tell a host from a file or a module.
const HOST_ENDINGS: &str = "ai cloud co com internal io net org";
const LOG_LEVELS: &str = "debug error info trace warn warning";
/// Tools put generated ids in the names of such files.
const KEY_FILE_ENDINGS: &str = "json key p12 p8 pem pfx";

/// Whether the value is too irregular for a name such as `argon2id`, `HS256` or `us-east-1`.
pub(super) fn looks_like_credential(value: &str) -> bool {
    let is_irregular = |word: &str| {
        let count = |is_kind: fn(&u8) -> bool| word.bytes().filter(is_kind).count();
        let has_both_cases = count(u8::is_ascii_lowercase) > 0 && count(u8::is_ascii_uppercase) > 0;
        let runs = word.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
        let runs = runs.count();
        has_both_cases && runs > 1 && word.len() > 3
            || runs > 2 && count(u8::is_ascii_digit) > 2 && word.len() > 5
    };
    let has_odd_sign = value.contains(['!', '^']) && !value.contains(' ');
    let mut words = value.split(|c: char| !c.is_ascii_alphanumeric());
    value.len() >= 8 && (has_odd_sign || words.any(is_irregular)) || is_opaque(value)
}

/// Whether it has digits and something else.
pub(super) fn is_mixed(value: &str) -> bool {
    value.contains(|c: char| c.is_ascii_digit()) && value.contains(|c: char| !c.is_ascii_digit())
}

/// Whether it is a number that ordinary output is unlikely to hold, unlike `100000` or `123456`.
pub(super) fn is_irregular_number(value: &str) -> bool {
    value.bytes().all(|byte| byte.is_ascii_digit())
        && ('0'..='9').filter(|&digit| value.contains(digit)).count() > 3
        && !"01234567890 9876543210".contains(value)
}

pub(super) fn is_plain_under_any_key(value: &str) -> bool {
    let is_small_number = value.len() <= 5 && value.parse::<f64>().is_ok();
    is_listed("true false yes no on off null none", value)
        || value.is_empty()
        || is_small_number
        || is_reference(value)
}

pub(super) fn is_word(value: &str) -> bool {
    value.len() <= 12
        && (value.bytes().skip(1).all(|byte| byte.is_ascii_lowercase())
            || value.bytes().all(|byte| byte.is_ascii_uppercase()))
}

pub(super) fn is_number(value: &str) -> bool {
    value.len() <= 10 && value.parse::<f64>().is_ok()
}

/// Whether it is made of words, as `customer_id`, `UserCard` and `api-v2` are.
pub(super) fn is_name(value: &str) -> bool {
    let is_plain_word = |word: &str| {
        let letters = without_number(word);
        word.len() - letters.len() <= 1
            && letters.starts_with(|c: char| c.is_ascii_alphabetic())
            && is_word(letters)
    };
    let humps = value.matches(|c: char| c.is_ascii_uppercase()).count();
    value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
        && (humps * 3 <= value.len() || value == value.to_ascii_uppercase())
        && words_from_last(value).all(is_plain_word)
        && !looks_like_credential(value)
}

/// As `src/index.js`, `logs/` and `mysite.settings` are. `scott/tiger` may be a login.
pub(super) fn is_relative_path_or_module(value: &str) -> bool {
    let first_part = value.split('/').next().unwrap_or_default();
    let is_host = ending(first_part).is_some_and(|ending| is_listed(HOST_ENDINGS, ending));
    (ending(value).is_some() || value.ends_with('/') || value.matches('/').count() > 1)
        && !is_host
        && value.split(['/', '.']).all(is_name)
}

/// As `--max-old-space-size=4096 --no-warnings` is.
pub(super) fn is_list_of_switches(value: &str) -> bool {
    value.split_whitespace().all(|switch| {
        let (name, given) = switch.split_once('=').unwrap_or((switch, ""));
        name.starts_with("--")
            && is_name(name)
            && !sounds_secret(name)
            && (is_number(given) || is_word(given) || is_relative_path_or_module(given))
    })
}

/// As `localhost,127.0.0.1` and `info,sqlx=warn` are.
pub(super) fn is_list_of_settings(value: &str) -> bool {
    value.split(',').map(str::trim).all(|item| match item.split_once('=') {
        Some((name, level)) => {
            name.split("::").all(is_name)
                && (is_listed(LOG_LEVELS, level)
                    || !level.is_empty() && is_plain_under_any_key(level))
        }
        None => is_word(item) || is_loopback(item) || is_relative_path_or_module(item),
    })
}

/// As `src:tests` is, which only its key tells from a login.
pub(super) fn is_list_of_folders(value: &str) -> bool {
    value.split([':', ';']).all(|item| is_path(item) || item.split(['/', '.']).all(is_name))
}

pub(super) fn is_loopback(value: &str) -> bool {
    let address = value.split_once("://").map_or(value, |(_, rest)| rest);
    // With no host at all, as in `sqlite:///dev.db`, it is local too.
    ["localhost", "127.0.0.1", "0.0.0.0", "[::1]", ""].iter().any(|host| {
        address
            .strip_prefix(host)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with([':', '/']))
    })
}

pub(super) fn is_path(value: &str) -> bool {
    ["/", "./", "../", "~/"].iter().any(|start| value.starts_with(start))
        || matches!(value.as_bytes(), [_, b':', b'\\' | b'/', ..])
}

/// Whether it is surely a file's path, although a password may start with a slash too.
pub(super) fn is_path_of_file(value: &str) -> bool {
    let Some(ending) = ending(value).filter(|ending| ending.len() <= 4) else {
        return false;
    };
    let is_key_file = is_listed(KEY_FILE_ENDINGS, ending);
    if is_path(value) {
        return is_key_file || !looks_like_credential(value);
    }
    // `my.secret.key` may be the secret itself.
    (value.contains('/') || is_key_file && ending != "key") && is_relative_path_or_module(value)
}

fn ending(value: &str) -> Option<&str> {
    let (_, ending) = value.rsplit_once('.')?;
    Some(ending).filter(|ending| ending.starts_with(|c: char| c.is_ascii_alphabetic()))
}

/// What follows the scheme in the value of an `Authorization` header.
pub(super) fn token_after_scheme(value: &str) -> Option<&str> {
    let (scheme, token) = value.split_once(' ')?;
    (is_listed("basic bearer token", scheme) && !token.contains(' ')).then_some(token)
}

/// Whether the value only names a variable, as in `${NPM_TOKEN}`.
pub(super) fn is_reference(value: &str) -> bool {
    let name = value.strip_prefix("${").and_then(|rest| rest.strip_suffix('}'));
    let name = name.or(value.strip_prefix('$').filter(|name| *name == name.to_ascii_uppercase()));
    name.is_some_and(|name| {
        name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.".contains(&byte))
    })
}

/// A rule of dashes, a row of zeros, or our own placeholder.
pub(super) fn is_filler(value: &str) -> bool {
    let first = value.as_bytes()[0];
    value.contains(PLACEHOLDER)
        || !first.is_ascii_alphabetic() && value.bytes().all(|byte| byte == first)
}

/// The `user:password` of each URL in `text` that has one.
pub(super) fn logins(text: &str) -> impl Iterator<Item = &str> {
    text.split("://").skip(1).filter_map(|rest| {
        let authority = rest.split(|c: char| c == '/' || c.is_whitespace()).next()?;
        Some(authority.rsplit_once('@')?.0)
    })
}

/// The pairs of a query or a connection string, as in `Server=db;Password=x`.
pub(super) fn parameters(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let is_key = |key: &str| key.len() < 32 && !is_opaque(key);
    let pairs = text.split([';', '&', '?', ' ', '\n']).filter_map(|pair| pair.split_once('='));
    pairs
        .filter(move |(key, _)| is_key(key))
        .map(|(key, value)| (key, value.trim_matches(['"', '\''])))
}

/// Whether a word of it is too long and too irregular for a name such as `OAuth2Provider`.
pub(super) fn has_generated_word(value: &str) -> bool {
    value.split(|c: char| !c.is_ascii_alphanumeric()).any(|word| {
        word.len() >= 10
            && word.bytes().filter(u8::is_ascii_digit).count() >= 2
            && looks_like_credential(word)
    })
}

/// The segments of the path, and the keys and values of the query, of each URL in `text`.
pub(super) fn parts_after_host(text: &str) -> impl Iterator<Item = &str> {
    let urls = text.split([' ', ',']).filter_map(|word| Some(word.split_once("://")?.1));
    urls.flat_map(|url| url.split(['/', '?', '&', '=', '#']).skip(1))
}
