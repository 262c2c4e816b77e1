//! The patterns of one ignore file. They stay in the file's own text, so they take little more
//! memory than it does, and most are found by a hash of the name or of its extension.

use std::borrow::Cow;

use encoding_rs::UTF_8;

use crate::workspace::text::TextFormat;
use crate::workspace::wildmatch::wildmatch;

/// The most patterns that the braces of one line stand for.
const MAX_ALTERNATIVES: usize = 1024;

pub(super) struct IgnoreFile {
    text: Box<[u8]>,
    ignores_case: bool,
    /// In the order of their keys, and then of their lines.
    patterns: Box<[Pattern]>,
}

struct Pattern {
    /// The hash of the name or the extension that every match has, or else 0.
    key: u32,
    start: u32,
    length: u16,
    /// How much of it comes before its first wildcard.
    literal: u16,
    is_negated: bool,
    is_for_folders: bool,
    /// Whether it is matched against the path rather than the name.
    has_slash: bool,
}

impl IgnoreFile {
    /// The text to parse for a file with these bytes. To git a brace is a character like any other,
    /// where ripgrep reads `{a,b}` as alternatives.
    pub(super) fn text_of(mut bytes: Vec<u8>, has_braces: bool, ignores_case: bool) -> Vec<u8> {
        let format = TextFormat::of(&bytes, None);
        bytes.drain(..format.bom);
        if format.encoding != UTF_8 {
            bytes = format.decode(&bytes).0.into_owned().into_bytes();
        }
        if has_braces && bytes.contains(&b'{') {
            let lines = bytes.split(|&byte| byte == b'\n').flat_map(expand_braces);
            bytes = lines.collect::<Vec<_>>().join(&b'\n');
        }
        if ignores_case {
            bytes.make_ascii_lowercase();
        }
        bytes
    }

    pub(super) fn parse(text: Vec<u8>, ignores_case: bool) -> Self {
        let (mut patterns, mut start) = (Vec::new(), 0);
        for line in text.split(|&byte| byte == b'\n') {
            patterns.extend(Pattern::parse(line, start));
            start += line.len() + 1;
        }
        patterns.sort_unstable_by_key(|pattern| (pattern.key, pattern.start));
        Self { text: text.into(), ignores_case, patterns: patterns.into() }
    }

    pub(super) fn is_parsed_from(&self, text: &[u8], ignores_case: bool) -> bool {
        *self.text == *text && self.ignores_case == ignores_case
    }

    /// What the last matching line says, if any does. `path` starts at the file's folder.
    pub(super) fn ignores(&self, path: &[u8], is_folder: bool) -> Option<bool> {
        let path: Cow<[u8]> =
            if self.ignores_case { path.to_ascii_lowercase().into() } else { path.into() };
        let name = last_name(&path);
        let mut last: Option<&Pattern> = None;
        for key in [Some(hash(name)), extension(name).map(hash), Some(0)].into_iter().flatten() {
            let end = self.patterns.partition_point(|pattern| pattern.key <= key);
            let is_later = |pattern: &Pattern| last.is_none_or(|last| pattern.start > last.start);
            let keyed = self.patterns[..end].iter().rev();
            let found = keyed.take_while(|p| p.key == key && is_later(p)).find(|pattern| {
                (is_folder || !pattern.is_for_folders)
                    && pattern.matches(&self.text, if pattern.has_slash { &path } else { name })
            });
            last = found.or(last);
        }
        last.map(|pattern| !pattern.is_negated)
    }
}

impl Pattern {
    /// There is none for a comment, an empty line, or a line longer than any path.
    fn parse(line: &[u8], offset: usize) -> Option<Self> {
        let line = without_trailing_spaces(line.strip_suffix(b"\r").unwrap_or(line));
        if line.starts_with(b"#") {
            return None;
        }
        let is_negated = line.starts_with(b"!");
        let body = &line[usize::from(is_negated)..];
        let is_for_folders = body.ends_with(b"/");
        let body = &body[..body.len() - usize::from(is_for_folders)];
        let (has_slash, is_rooted) = (body.contains(&b'/'), body.starts_with(b"/"));
        let body = Some(&body[usize::from(is_rooted)..]).filter(|body| !body.is_empty())?;
        let is_special = |byte: &u8| matches!(byte, b'*' | b'?' | b'[' | b'\\');
        let tail = body.rsplit(|byte| is_special(byte) || *byte == b']').next().unwrap_or_default();
        // After `**/` a name can also be glued to what came before: `a**/b` matches `ab`.
        let is_glued = body.windows(4).any(|part| part[0] != b'/' && part[1..] == *b"**/");
        let is_whole_name = tail.len() == body.len() || tail.contains(&b'/') && !is_glued;
        let key = if is_whole_name { Some(last_name(tail)) } else { extension(last_name(tail)) };
        Some(Self {
            key: key.map_or(0, hash),
            start: u32::try_from(offset + usize::from(is_negated) + usize::from(is_rooted)).ok()?,
            length: u16::try_from(body.len()).ok()?,
            literal: body.iter().position(is_special).unwrap_or(body.len()) as u16,
            is_negated,
            is_for_folders,
            has_slash,
        })
    }

    /// Like git, it sets the literal start aside first, so a `**` just after that spans folders.
    fn matches(&self, text: &[u8], path: &[u8]) -> bool {
        let pattern = &text[self.start as usize..][..self.length.into()];
        let (literal, rest) = pattern.split_at(self.literal.into());
        path.strip_prefix(literal).is_some_and(|path| wildmatch(rest, path))
    }
}

fn without_trailing_spaces(line: &[u8]) -> &[u8] {
    let end = line.iter().rposition(|&byte| byte != b' ').map_or(0, |at| at + 1);
    let backslashes = line[..end].iter().rev().take_while(|&&byte| byte == b'\\').count();
    &line[..(end + backslashes % 2).min(line.len())]
}

fn last_name(path: &[u8]) -> &[u8] {
    &path[memchr::memrchr(b'/', path).map_or(0, |at| at + 1)..]
}

fn extension(name: &[u8]) -> Option<&[u8]> {
    Some(&name[memchr::memrchr(b'.', name)?..])
}

fn hash(bytes: &[u8]) -> u32 {
    bytes.iter().fold(0, |hash: u32, &byte| hash.wrapping_mul(31).wrapping_add(byte.into())) | 1
}

fn expand_braces(line: &[u8]) -> Vec<Vec<u8>> {
    let (mut open, mut expanded) = (vec![line.to_vec()], Vec::new());
    while let Some(line) = open.pop() {
        match innermost_braces(&line) {
            Some((start, end)) if open.len() + expanded.len() < MAX_ALTERNATIVES => {
                let choices = line[start + 1..end].split(|&byte| byte == b',');
                open.extend(choices.map(|one| [&line[..start], one, &line[end + 1..]].concat()));
            }
            _ => expanded.push(line),
        }
    }
    expanded
}

fn innermost_braces(line: &[u8]) -> Option<(usize, usize)> {
    let (mut start, mut is_escaped) = (None, false);
    for (at, &byte) in line.iter().enumerate() {
        match (byte, start) {
            _ if is_escaped => {}
            (b'{', _) => start = Some(at),
            (b'}', Some(start)) => return Some((start, at)),
            _ => {}
        }
        is_escaped = byte == b'\\' && !is_escaped;
    }
    None
}
