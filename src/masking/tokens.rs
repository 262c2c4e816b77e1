//! Well-known token shapes. Each is strict enough that ordinary text does not have it.

use std::ops::Range;
use std::sync::LazyLock;

/// What follows a token's prefix.
#[derive(Clone, Copy)]
enum Body {
    /// At least this many letters and digits.
    Plain(usize),
    /// At least this many letters, digits, `-` and `_`, that do not read as lower-case words.
    Dashed(usize),
    /// The same, in parts that this separator joins.
    Parts(u8, usize),
    AwsKeyId,
    Jwt,
}

/// Prefixes, separated by spaces, and their body.
const SHAPES: &[(&str, Body)] = &[
    ("ghp_ gho_ ghu_ ghs_ ghr_ npm_ hf_ gsk_ dop_v1_ shpat_ shpss_ lin_api_", Body::Plain(20)),
    ("sk_live_ sk_test_ rk_live_ rk_test_ whsec_ AGE-SECRET-KEY-1", Body::Plain(16)),
    ("github_pat_ glpat- gldt- glrt- dckr_pat_ GOCSPX- AIza pypi-Ag hvs. sk-", Body::Dashed(20)),
    ("xoxa- xoxb- xoxp- xoxr- xoxs- xapp-", Body::Dashed(16)),
    ("ya29. SG.", Body::Parts(b'.', 40)),
    ("hooks.slack.com/services/ discord.com/api/webhooks/", Body::Parts(b'/', 24)),
    ("AKIA ASIA", Body::AwsKeyId),
    ("eyJ", Body::Jwt),
];

type Shape = (&'static [u8], Body);

/// The shapes by the first byte of their prefix.
static BY_FIRST_BYTE: LazyLock<Vec<Vec<Shape>>> = LazyLock::new(|| {
    let mut table = vec![Vec::new(); 256];
    for (prefixes, body) in SHAPES {
        for prefix in prefixes.split(' ').map(str::as_bytes) {
            table[usize::from(prefix[0])].push((prefix, *body));
        }
    }
    table
});

pub(super) fn find(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut done = 0;
    candidates(text).filter_map(move |(at, shapes)| {
        let rest = text.get(at..).filter(|_| at >= done)?;
        let length = shapes.iter().find_map(|(prefix, body)| {
            Some(prefix.len() + body.length(rest.strip_prefix(*prefix)?)?)
        })?;
        done = at + length;
        Some(at..done)
    })
}

/// The length of the well-known prefix that `text` starts with, whatever follows it.
pub(crate) fn token_prefix_length(text: &str) -> Option<usize> {
    let shapes = &BY_FIRST_BYTE[usize::from(*text.as_bytes().first()?)];
    let found = shapes.iter().find(|(prefix, _)| text.as_bytes().starts_with(prefix));
    found.map(|(prefix, _)| prefix.len())
}

/// Where a token starts that more bytes after `text` could complete or lengthen.
pub(super) fn unfinished(text: &[u8]) -> Option<usize> {
    let is_inside = |byte: &u8| is_dashed(byte) || matches!(byte, b'.' | b'/');
    let word = text.len() - text.iter().rev().take_while(|byte| is_inside(byte)).count();
    let found = candidates(&text[word..]).find(|(at, shapes)| {
        let rest = &text[word + at..];
        shapes.iter().any(|(prefix, _)| rest.starts_with(prefix) || prefix.starts_with(rest))
    });
    found.map(|(at, _)| word + at)
}

/// The starts of words, each with the shapes that begin with its byte.
fn candidates(text: &[u8]) -> impl Iterator<Item = (usize, &'static [Shape])> {
    let table = &*BY_FIRST_BYTE;
    text.iter().enumerate().filter_map(move |(at, byte)| {
        let shapes = &table[usize::from(*byte)][..];
        let starts_word = || match text[..at] {
            // After an escape in JSON or in a URL.
            [] | [.., b'\\', b'n' | b't'] | [.., b'%', _, _] => true,
            [.., previous] => !previous.is_ascii_alphanumeric(),
        };
        (!shapes.is_empty() && starts_word()).then_some((at, shapes))
    })
}

impl Body {
    fn length(self, text: &[u8]) -> Option<usize> {
        let run = |passes: &dyn Fn(&u8) -> bool| {
            &text[..text.iter().take(16 << 10).take_while(|byte| passes(byte)).count()]
        };
        let joined = |separator: u8| {
            let body = run(&|byte| is_dashed(byte) || *byte == separator);
            body.strip_suffix(&[separator]).unwrap_or(body)
        };
        let (body, fits) = match self {
            Self::Plain(least) => {
                let body = run(&u8::is_ascii_alphanumeric);
                (body, body.len() >= least)
            }
            Self::Dashed(least) => {
                let body = run(&is_dashed);
                (body, body.len() >= least && !reads_as_words(body))
            }
            Self::Parts(separator, least) => {
                let body = joined(separator);
                (body, body.len() >= least && !reads_as_words(body))
            }
            Self::AwsKeyId => {
                let body = run(&u8::is_ascii_alphanumeric);
                (body, body.len() == 16 && !body.iter().any(u8::is_ascii_lowercase))
            }
            Self::Jwt => {
                let body = joined(b'.');
                (body, body.len() >= 20 && memchr::memchr_iter(b'.', body).count() >= 2)
            }
        };
        fits.then_some(body.len())
    }
}

/// Such as the rest of `sk-learn-compatible-model-2`.
fn reads_as_words(body: &[u8]) -> bool {
    body.split(|byte| !byte.is_ascii_alphanumeric()).all(|word| {
        let rest = word.get(1..).unwrap_or_default();
        word.len() <= 4 || word.len() < 16 && rest.iter().all(u8::is_ascii_lowercase)
    })
}

fn is_dashed(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_')
}
