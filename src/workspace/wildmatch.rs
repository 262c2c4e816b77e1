//! Matches a path against a pattern as git does. `globset` differs from git in brackets and around
//! `**`, and compiles each set of patterns to an automaton that takes far more memory than its text.

/// `*`, `?` and brackets never match a slash. `**` does, between slashes or the pattern's ends.
pub(super) fn wildmatch(pattern: &[u8], text: &[u8]) -> bool {
    // Where to go on from if the last `*`, or else the last `**/`, is to take more of the text.
    let (mut star, mut globstar) = (None::<(usize, usize)>, None::<(usize, usize)>);
    let (mut p, mut t) = (0, 0);
    loop {
        if pattern.get(p) == Some(&b'*') {
            let end = p + pattern[p..].iter().take_while(|&&byte| byte == b'*').count();
            let spans_folders = end - p > 1 && (p == 0 || pattern[p - 1] == b'/');
            match pattern.get(end) {
                None if spans_folders => return true,
                Some(b'/') if spans_folders => {
                    (p, star, globstar) = (end + 1, None, Some((end + 1, t)))
                }
                _ => (p, star) = (end, Some((end, t))),
            }
            continue;
        }
        if p == pattern.len() && t == text.len() {
            return true;
        }
        if let Some(length) = text.get(t).and_then(|&byte| match_one(&pattern[p..], byte)) {
            (p, t) = (p + length, t + 1);
        } else if let Some((after, from)) = star
            && text.get(from).is_some_and(|&byte| byte != b'/')
        {
            let from = from + 1 + hopeless_length(&pattern[after..], &text[from + 1..]);
            (p, t, star) = (after, from, Some((after, from)));
        } else if let Some((after, from)) = globstar
            && let Some(slash) = memchr::memchr(b'/', &text[from..])
        {
            (p, t, star) = (after, from + slash + 1, None);
            globstar = Some((p, t));
        } else {
            return false;
        }
    }
}

/// How much of `text` a `*` must take at least, if `rest` of the pattern starts with a plain byte.
fn hopeless_length(rest: &[u8], text: &[u8]) -> usize {
    match rest.first() {
        Some(b'?' | b'[' | b'\\') => 0,
        next => text.iter().take_while(|&byte| Some(byte) != next && *byte != b'/').count(),
    }
}

/// The length of the first element of `pattern`, if it matches `byte`.
fn match_one(pattern: &[u8], byte: u8) -> Option<usize> {
    let (is_match, length) = match pattern {
        [] | [b'\\'] => return None,
        [b'\\', literal, ..] => (*literal == byte, 2),
        [b'?', ..] => (byte != b'/', 1),
        [b'[', members @ ..] => {
            let (is_member, rest) = match_brackets(members, byte)?;
            (is_member && byte != b'/', pattern.len() - rest.len())
        }
        [literal, ..] => (*literal == byte, 1),
    };
    is_match.then_some(length)
}

/// Whether `byte` is in the set, and what follows its `]`. A malformed set matches nothing.
fn match_brackets(members: &[u8], byte: u8) -> Option<(bool, &[u8])> {
    let is_negated = matches!(members.first(), Some(b'!' | b'^'));
    let first = &members[usize::from(is_negated)..];
    let (mut rest, mut is_member, mut range_start) = (first, false, None);
    loop {
        match (rest, range_start) {
            ([b']', after @ ..], _) if rest.len() < first.len() => {
                return Some((is_member != is_negated, after));
            }
            ([b'-', after @ ..], Some(low)) if !after.starts_with(b"]") => {
                let (high, after) = unescape(after)?;
                is_member |= (low..=high).contains(&byte);
                (rest, range_start) = (after, None);
            }
            ([b'[', b':', after @ ..], _) if class_name(after).is_some() => {
                let name = class_name(after)?;
                is_member |= is_in_class(name, byte)?;
                (rest, range_start) = (&after[name.len() + 2..], None);
            }
            _ => {
                let (member, after) = unescape(rest)?;
                is_member |= member == byte;
                (rest, range_start) = (after, Some(member));
            }
        }
    }
}

fn unescape(text: &[u8]) -> Option<(u8, &[u8])> {
    let (first, rest) = text.strip_prefix(b"\\").unwrap_or(text).split_first()?;
    Some((*first, rest))
}

fn class_name(text: &[u8]) -> Option<&[u8]> {
    text[..memchr::memchr(b']', text)?].strip_suffix(b":")
}

fn is_in_class(name: &[u8], byte: u8) -> Option<bool> {
    Some(match name {
        b"alnum" => byte.is_ascii_alphanumeric(),
        b"alpha" => byte.is_ascii_alphabetic(),
        b"blank" => matches!(byte, b' ' | b'\t'),
        b"cntrl" => byte.is_ascii_control(),
        b"digit" => byte.is_ascii_digit(),
        b"graph" => byte.is_ascii_graphic(),
        b"lower" => byte.is_ascii_lowercase(),
        b"print" => byte.is_ascii_graphic() || byte == b' ',
        b"punct" => byte.is_ascii_punctuation(),
        b"space" => byte.is_ascii_whitespace(),
        b"upper" => byte.is_ascii_uppercase(),
        b"xdigit" => byte.is_ascii_hexdigit(),
        _ => return None,
    })
}
