//! Compares text as a disk that ignores letter case and Unicode composition does.

use unicode_normalization::UnicodeNormalization;

/// The same for all spellings that differ only in letter case or composition: lower case, NFC.
pub(crate) fn fold(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    // By way of upper case, `ß` meets `ss` and `ς` meets `σ`.
    let upper = text.nfd().flat_map(char::to_lowercase).flat_map(char::to_uppercase);
    upper.flat_map(char::to_lowercase).nfc().collect()
}

#[cfg(test)]
mod tests {
    use super::fold;

    #[test]
    fn spellings_of_one_name_fold_alike() {
        for (one, other) in [
            ("CAFÉ", "cafe\u{301}"),
            ("Straße", "STRASSE"),
            ("ΟΔΟΣ", "οδος"),
            ("\u{212a}ey", "KEY"),
        ] {
            assert_eq!(fold(one), fold(other));
        }
        assert_ne!(fold("café"), fold("cafe"));
    }
}
