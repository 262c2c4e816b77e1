//! Reads `KEY=value` and `key: value` lines. Tools disagree on quotes, escapes and comments in such
//! files, so this gives every reading of a value and refuses nothing.

pub(super) enum SettingsLine<'a> {
    Assignment(Assignment<'a>),
    /// A blank line, a comment, a section's heading or anything else, with its line ending.
    Other(&'a str),
}

pub(super) struct Assignment<'a> {
    /// The line up to the value.
    pub prefix: &'a str,
    pub key: &'a str,
    /// The value as written, with its quotes and without a comment. It may span lines.
    pub written: &'a str,
    /// What is left of its last line.
    pub rest: &'a str,
}

pub(super) fn lines(mut text: &str) -> impl Iterator<Item = SettingsLine<'_>> {
    std::iter::from_fn(move || {
        let line = text.split_inclusive(['\n', '\r']).next()?;
        let line = if text.as_bytes()[line.len() - 1..].starts_with(b"\r\n") {
            &text[..=line.len()]
        } else {
            line
        };
        let (parsed, length) = match assignment(text, line) {
            Some(found) => {
                let length = found.prefix.len() + found.written.len() + found.rest.len();
                (SettingsLine::Assignment(found), length)
            }
            None => (SettingsLine::Other(line), line.len()),
        };
        text = &text[length..];
        Some(parsed)
    })
}

/// The assignment at the start of `text`, whose first line is `line`.
fn assignment<'a>(text: &'a str, line: &str) -> Option<Assignment<'a>> {
    let separator = [line.find('='), line.find(": "), line.find("\":").map(|at| at + 1)];
    let separator = separator.into_iter().flatten().min()?;
    let key = text[..separator].trim();
    let prefixes = ["export ", "set ", "declare -x ", "- "];
    let key = prefixes.iter().find_map(|prefix| key.strip_prefix(prefix)).unwrap_or(key);
    let key = key.trim().trim_matches(['"', '\'']);
    let is_padding =
        line[separator..].trim_end().trim_start_matches('=').is_empty() && key.len() > 20;
    let is_comment = key.starts_with(['#', ';']);
    if key.is_empty() || key.contains(char::is_whitespace) || is_comment || is_padding {
        return None;
    }
    let value = text[separator + 1..].trim_start_matches([' ', '\t']);
    let length = quoted_length(value).unwrap_or_else(|| {
        let line = value.split(['\n', '\r']).next().unwrap_or_default();
        let comment = [" #", "\t#"].iter().filter_map(|start| line.find(start)).min();
        line[..comment.unwrap_or(line.len())].trim_end().len()
    });
    let (written, after) = value.split_at(length);
    let end =
        after.find(['\n', '\r']).map(|at| at + 1 + usize::from(after[at..].starts_with("\r\n")));
    let rest = &after[..end.unwrap_or(after.len())];
    Some(Assignment { prefix: &text[..text.len() - value.len()], key, written, rest })
}

/// The length of a quoted value, if its quote is closed at the end of a line or before a comment.
fn quoted_length(value: &str) -> Option<usize> {
    let quote = value.bytes().next().filter(|byte| b"\"'`".contains(byte))?;
    let (bytes, mut at) = (value.as_bytes(), 1);
    while *bytes.get(at)? != quote {
        at += if bytes[at] == b'\\' && quote == b'"' { 2 } else { 1 };
    }
    let after = value[at + 1..].trim_start_matches([' ', '\t', ',', ';']);
    (after.is_empty() || after.starts_with(['\n', '\r', '#'])).then_some(at + 1)
}

impl Assignment<'_> {
    /// The value without its quotes.
    pub(super) fn value(&self) -> &str {
        let unquoted = |quote| self.written.strip_prefix(quote)?.strip_suffix(quote);
        ['"', '\'', '`'].into_iter().find_map(unquoted).unwrap_or(self.written)
    }

    /// The keys and values that a shell would set, if it would end this value early, as in
    /// `export A=x; export B=y`.
    pub(super) fn shell_assignments(&self) -> Vec<(String, String)> {
        let is_quoted_whole = quoted_length(self.written) == Some(self.written.len());
        if is_quoted_whole || !self.written.contains([' ', '\t', ';']) {
            return Vec::new();
        }
        let words = shlex::split(self.written).unwrap_or_default();
        let mut words = words.iter().flat_map(|word| word.split_terminator(';')).peekable();
        let first = words.next().map(|value| (self.key, value));
        let is_alone = words.peek().is_none();
        let is_variable =
            |key: &str| key.bytes().all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_'));
        let later = words.filter_map(|word| word.split_once('='));
        let mut all: Vec<_> = later.filter(|(key, _)| is_variable(key)).collect();
        if is_alone || !all.is_empty() {
            all.extend(first);
        }
        all.into_iter().map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
    }

    /// What different tools would take the value to be.
    pub(super) fn readings(&self) -> [String; 3] {
        let value = self.value();
        let (mut unescaped, mut characters) = (String::new(), value.chars());
        while let Some(character) = characters.next() {
            let escaped = if character == '\\' { characters.next() } else { None };
            unescaped.push(match escaped {
                Some('n' | 'r') => '\n',
                Some('t') => '\t',
                other => other.unwrap_or(character),
            });
        }
        let bare = if value == self.written { value.split('#').next() } else { None };
        [value.to_owned(), unescaped, bare.unwrap_or(value).replace(['"', '\''], "")]
    }
}
