//! Whether a name or a word looks as if it had to do with a secret.

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind};

/// Whether an option, variable, header or key with this name is likely to hold a secret.
pub(crate) fn sounds_secret(name: &str) -> bool {
    const ANYWHERE: &[&str] = &[
        "authorization",
        "bearer",
        "cookie",
        "credential",
        "passcode",
        "passphrase",
        "passwd",
        "password",
        "secret",
        "token",
        "webhook",
    ];
    const ENDINGS: &[&str] = &["auth", "key", "keys", "pass", "pwd"];
    const PARTS: &[&str] =
        &["creds", "dsn", "jwt", "otp", "pat", "psk", "pw", "salt", "sig", "signature"];
    static FINDER: LazyLock<AhoCorasick> = LazyLock::new(|| {
        // Of the kinds, this one is the quickest to build.
        let kind = Some(AhoCorasickKind::NoncontiguousNFA);
        AhoCorasick::builder().kind(kind).build(ANYWHERE).expect("a few short words")
    });
    let name = name.to_ascii_lowercase().replace("tokenizer", "");
    let secret_part = |part: &str| {
        let part = without_number(part);
        PARTS.contains(&part) || ENDINGS.iter().any(|ending| part.ends_with(ending))
    };
    FINDER.is_match(&name) || name.split(['-', '_', '.']).any(secret_part)
}

/// A word without the digits that end it, as in `KEY2`.
pub(crate) fn without_number(word: &str) -> &str {
    word.trim_end_matches(|c: char| c.is_ascii_digit())
}

/// Whether some of `text` is long and looks generated.
pub(crate) fn is_opaque(text: &str) -> bool {
    opaque_runs(text).next().is_some()
}

/// The runs of base64, hex or the like in `text` that are long and do not read as words.
pub(crate) fn opaque_runs(text: &str) -> impl Iterator<Item = Range<usize>> {
    let is_inside = |c: char| c.is_ascii_alphanumeric() || matches!(c, '+' | '/' | '_' | '-');
    let offset = |part: &str| part.as_ptr().addr() - text.as_ptr().addr();
    text.split(move |c| !is_inside(c))
        // A path is judged by its parts, unless it looks generated as a whole, as base64 does.
        .flat_map(|run| run.split(if is_irregular(run) { ' ' } else { '/' }))
        .filter(|run| is_irregular(run) || run.split(['+', '_', '-']).any(is_long_code))
        .map(move |run| offset(run)..offset(run) + run.len())
}

/// Whether digits, letters and cases alternate more often than in names.
fn is_irregular(run: &str) -> bool {
    let weight = |pair: &[u8]| match *pair {
        [a, b] if !a.is_ascii_alphanumeric() || !b.is_ascii_alphanumeric() => 0,
        [a, b] if a.is_ascii_digit() != b.is_ascii_digit() => 2,
        [a, b] => usize::from(a.is_ascii_lowercase() && b.is_ascii_uppercase()),
        _ => 0,
    };
    let characters = run.bytes().filter(u8::is_ascii_alphanumeric).count();
    characters >= 16 && run.as_bytes().windows(2).map(weight).sum::<usize>() * 4 > characters
}

fn is_long_code(word: &str) -> bool {
    word.len() >= 32 || word.len() >= 16 && word.bytes().filter(u8::is_ascii_digit).count() >= 3
}
