//! Making ids, and matching what somebody typed against the names that exist.

/// `prefix`, an underscore and 32 random hex digits.
pub(crate) fn new_id(prefix: &str) -> String {
    format!("{prefix}_{}", uuid::Uuid::new_v4().simple())
}

/// Whether `word` is one of the words of `list`, which single spaces separate.
pub(crate) fn is_listed_in(list: &str, word: &str) -> bool {
    // Most words are not in the list at all, and searching is much quicker than splitting.
    list.contains(word) && list.split(' ').any(|listed| listed == word)
}

/// The candidate most like `given`.
pub(crate) fn nearest<'a>(
    given: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    // Comparing costs the product of the lengths, and no name is this long.
    let given = given.chars().take(64).collect::<String>().to_lowercase();
    let likeness = |name: &str| {
        let name = name.to_lowercase();
        let contained = name.contains(&given) || given.contains(&name);
        strsim::jaro_winkler(&given, &name) + if contained { 0.5 } else { 0.0 }
    };
    candidates.into_iter().min_by(|a, b| likeness(b).total_cmp(&likeness(a)))
}

/// The one item whose id starts with `prefix`, with or without its `req_`-like tag. `noun` names
/// the kind of item in the error.
pub(crate) fn by_prefix<T>(
    items: impl IntoIterator<Item = T>,
    id: impl Fn(&T) -> &str,
    prefix: &str,
    noun: &str,
) -> Result<T, String> {
    let fits = |id: &str| {
        let untagged = id.split_once('_').map_or(id, |(_, digits)| digits);
        !prefix.is_empty() && (id.starts_with(prefix) || untagged.starts_with(prefix))
    };
    let mut found = items.into_iter().filter(|item| fits(id(item)));
    match (found.next(), found.count()) {
        (Some(item), 0) => Ok(item),
        (Some(_), more) => {
            Err(format!("{} {noun}s start with {prefix:?}; give more of the id.", more + 1))
        }
        (None, _) => Err(format!("No {noun} has an id that starts with {prefix:?}.")),
    }
}

/// `text`, with its middle left out if it is too long to quote in a message.
pub(crate) fn abridge(text: &str) -> String {
    const END: usize = 120;
    if text.len() <= 2 * END {
        return text.to_owned();
    }
    let (head, tail) = (text.floor_char_boundary(END), text.ceil_char_boundary(text.len() - END));
    format!("{}…{}", &text[..head], &text[tail..])
}

/// `text`, with `...` in place of whatever follows its first `most` characters.
pub(crate) fn cut_to_chars(mut text: String, most: usize) -> String {
    if let Some((end, _)) = text.char_indices().nth(most) {
        text.replace_range(end.., "...");
    }
    text
}
