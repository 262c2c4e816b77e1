//! Well-known token shapes. Each is strict enough that ordinary text does not have it.

use std::ops::Range;
use std::sync::LazyLock;

use super::bits::{BitSet, first_pair};

/// What follows a token's prefix.
#[derive(Clone, Copy)]
enum TokenBody {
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
const SHAPES: &[(&str, TokenBody)] = &[
    ("ghp_ gho_ ghu_ ghs_ ghr_ npm_ hf_ gsk_ dop_v1_ shpat_ shpss_ lin_api_", TokenBody::Plain(20)),
    ("sk_live_ sk_test_ rk_live_ rk_test_ whsec_ AGE-SECRET-KEY-1", TokenBody::Plain(16)),
    (
        "github_pat_ glpat- gldt- glrt- dckr_pat_ GOCSPX- AIza pypi-Ag hvs. sk-",
        TokenBody::Dashed(20),
    ),
    ("xoxa- xoxb- xoxp- xoxr- xoxs- xapp-", TokenBody::Dashed(16)),
    ("ya29. SG.", TokenBody::Parts(b'.', 40)),
    ("hooks.slack.com/services/ discord.com/api/webhooks/", TokenBody::Parts(b'/', 24)),
    ("AKIA ASIA", TokenBody::AwsKeyId),
    ("eyJ", TokenBody::Jwt),
];

/// The first two bytes of each prefix.
static FIRST_PAIRS: LazyLock<BitSet> = LazyLock::new(|| {
    let mut pairs = BitSet::default();
    PREFIXES.iter().for_each(|(prefix, _)| pairs.insert(first_pair(prefix)));
    pairs
});

static PREFIXES: LazyLock<Vec<(&[u8], TokenBody)>> = LazyLock::new(|| {
    let each = |&(prefixes, body): &(&'static str, TokenBody)| {
        prefixes.split(' ').map(move |prefix| (prefix.as_bytes(), body))
    };
    SHAPES.iter().flat_map(each).collect()
});

pub(super) fn find(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut done = 0;
    candidates(text).filter_map(move |at| {
        let rest = text.get(at..).filter(|_| at >= done)?;
        let (prefix, body) = prefix_of(rest)?;
        done = at + prefix.len() + body.length(&rest[prefix.len()..])?;
        Some(at..done)
    })
}

/// The length of the well-known prefix that `text` starts with, whatever follows it.
pub(super) fn token_prefix_length(text: &str) -> Option<usize> {
    prefix_of(text.as_bytes()).map(|(prefix, _)| prefix.len())
}

/// Where a token starts that more bytes after `text` could complete or lengthen.
pub(super) fn unfinished(text: &[u8]) -> Option<usize> {
    let is_inside = |byte: &u8| is_dashed(byte) || matches!(byte, b'.' | b'/');
    let word = text.len() - text.iter().rev().take_while(|byte| is_inside(byte)).count();
    let last = text.len().checked_sub(1).filter(|&last| starts_word(text, last));
    candidates(&text[word..]).map(|at| word + at).chain(last).find(|&at| {
        let rest = &text[at..];
        PREFIXES.iter().any(|(prefix, _)| rest.starts_with(prefix) || prefix.starts_with(rest))
    })
}

fn prefix_of(text: &[u8]) -> Option<(&'static [u8], TokenBody)> {
    PREFIXES
        .iter()
        .copied()
        .find(|(prefix, _)| text.first() == prefix.first() && text.starts_with(prefix))
}

/// The starts of words that begin as some prefix does.
fn candidates(text: &[u8]) -> impl Iterator<Item = usize> {
    let pairs = &*FIRST_PAIRS;
    let places = text.windows(2).enumerate();
    places
        .filter(move |(at, pair)| pairs.contains(first_pair(pair)) && starts_word(text, *at))
        .map(|(at, _)| at)
}

fn starts_word(text: &[u8], at: usize) -> bool {
    match text[..at] {
        // After an escape in JSON or in a URL.
        [] | [.., b'\\', b'n' | b't'] | [.., b'%', _, _] => true,
        [.., previous] => !previous.is_ascii_alphanumeric(),
    }
}

impl TokenBody {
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
