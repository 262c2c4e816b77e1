//! The C-style quoting that git gives a name with a control character, quote or backslash.

use std::borrow::Cow;

/// The name that is spelt this way, or `None` if the quoting is malformed.
pub(crate) fn unquote(spelt: &[u8]) -> Option<Cow<'_, [u8]>> {
    if !spelt.starts_with(b"\"") {
        return Some(Cow::Borrowed(spelt));
    }
    let header = [b"--- ", spelt, b"\n+++ ", spelt, b"\n"].concat();
    let parsed = diffy::Patch::from_bytes(&header).ok()?;
    Some(Cow::Owned(parsed.original()?.to_vec()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoting_is_undone() {
        let quoted = r#""a\tb\n\"\\\033\177\303\261é""#.as_bytes();
        assert_eq!(*unquote(quoted).unwrap(), *"a\tb\n\"\\\x1b\x7fñé".as_bytes());
        assert_eq!(*unquote(b"\"\xf1\\t\"").unwrap(), *b"\xf1\t");
        assert_eq!(*unquote(b"plain name").unwrap(), *b"plain name");
        assert_eq!(unquote(br#""a\q""#), None);
    }
}
