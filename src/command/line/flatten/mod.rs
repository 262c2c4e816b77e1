//! Takes expansions, here-documents and comments out of a line, in one pass.
//!
//! brush-parser recurses on these without limit, takes exponential time on some, and ends a
//! `$(…)` at any `)` in a here-document. So it gets text in which `${N}` stands for each.

mod here_documents;

use std::ops::Range;

/// How deep substitutions, groups and wrappers may be nested.
pub(super) const MAX_NESTING: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Unreadable {
    Unclosed,
    TooDeep,
    Unsupported,
}

#[derive(Debug, Default)]
pub(super) struct FlatLine {
    pub text: String,
    /// `${1}` is the first.
    pub expansions: Vec<Expansion>,
    /// Whether it has an operator, a comment or a second line.
    pub has_syntax: bool,
}

#[derive(Debug)]
pub(super) struct Expansion {
    pub written: String,
    pub kind: ExpansionKind,
}

#[derive(Debug)]
pub(super) enum ExpansionKind {
    /// Always one word of digits, such as `$?`.
    Number,
    Text,
    /// Several words even in quotes, such as `$@`.
    List,
    Commands(FlatLine),
    HereDocument(Vec<Expansion>),
    /// Arithmetic on a variable, whose value may hold a command.
    Arithmetic,
}

pub(super) struct Flattener<'a> {
    source: &'a str,
    at: usize,
    /// Each word of the source, up to its first substitution.
    pub word_spans: Vec<Range<usize>>,
    /// The first syntax that `sh` would misread.
    pub bashism: Option<&'static str>,
}

type Flattened<T> = Result<T, Unreadable>;

impl FlatLine {
    fn push_expansion(&mut self, expansion: Expansion) {
        self.expansions.push(expansion);
        self.text.push_str(&format!("${{{}}}", self.expansions.len()));
    }
}

impl<'a> Flattener<'a> {
    pub(super) fn new(source: &'a str) -> Self {
        Self { source, at: 0, word_spans: Vec::new(), bashism: None }
    }

    /// Reads to the end of the source or, `in_substitution`, past the closing parenthesis.
    pub(super) fn commands(&mut self, depth: usize, in_substitution: bool) -> Flattened<FlatLine> {
        if depth > MAX_NESTING {
            return Err(Unreadable::TooDeep);
        }
        let (mut flat, mut pending, mut parentheses) = (FlatLine::default(), Vec::new(), 0_usize);
        while let Some(c) = self.rest().chars().next() {
            if self.skip("\\\n") {
                flat.has_syntax = true;
            } else if c == '#' {
                self.take_while(|c| c != '\n');
                flat.has_syntax = true;
            } else if !ends_word(c) {
                let start = self.at;
                self.word(&mut flat, depth)?;
                let word = &self.source[start..self.at];
                let is_descriptor_variable =
                    word.starts_with('{') && self.rest().starts_with(['<', '>']);
                if is_descriptor_variable || (!pending.is_empty() && word.contains('\n')) {
                    return Err(Unreadable::Unsupported);
                }
            } else if self.skip("<<<") {
                self.bashism.get_or_insert("<<<");
                flat.text.push_str("<<<");
                flat.has_syntax = true;
            } else if self.skip("<<") {
                pending.push(self.document_tag(flat.expansions.len(), parentheses)?);
                flat.text.push_str("<<<");
                flat.push_expansion(Expansion {
                    written: String::new(),
                    kind: ExpansionKind::Text,
                });
                flat.has_syntax = true;
            } else {
                self.at += 1;
                match c {
                    ')' if in_substitution && parentheses == 0 => {
                        return if pending.is_empty() {
                            Ok(flat)
                        } else {
                            Err(Unreadable::Unsupported)
                        };
                    }
                    ')' => parentheses = parentheses.saturating_sub(1),
                    '(' => parentheses += 1,
                    '\n' => self.documents(&mut pending, &mut flat, parentheses, depth)?,
                    // bash joins the two halves of an operator.
                    '<' | '>' | '&' | '|' | ';' if self.splits_operator() => {
                        return Err(Unreadable::Unsupported);
                    }
                    _ => {}
                }
                flat.text.push(c);
                flat.has_syntax |= !matches!(c, ' ' | '\t');
            }
        }
        if in_substitution { Err(Unreadable::Unclosed) } else { Ok(flat) }
    }

    fn splits_operator(&self) -> bool {
        let next = self.rest().trim_start_matches("\\\n");
        next.len() < self.rest().len() && next.starts_with(['<', '>', '&', '|', ';', '('])
    }

    fn word(&mut self, flat: &mut FlatLine, depth: usize) -> Flattened<()> {
        let (start, mut is_quoted) = (self.at, false);
        while let Some(c) = self.rest().chars().next().filter(|&c| is_quoted || !ends_word(c)) {
            let from = self.at;
            if matches!(c, '$' | '`') {
                match self.expansion(is_quoted, depth)? {
                    Some(expansion) => flat.push_expansion(expansion),
                    None => flat.text.push_str("\\$"),
                }
                continue;
            }
            self.at += c.len_utf8();
            match c {
                '\\' if self.skip("\n") => {
                    flat.has_syntax |= !is_quoted;
                    continue;
                }
                '\\' => {
                    self.at += self.rest().chars().next().ok_or(Unreadable::Unclosed)?.len_utf8()
                }
                '"' => is_quoted = !is_quoted,
                '\'' if !is_quoted => {
                    self.at += self.rest().find('\'').ok_or(Unreadable::Unclosed)? + 1;
                    // brush-parser takes `\$'` for the start of a `$'…'` string.
                    if flat.text.ends_with('$') {
                        flat.text.push_str("\"\"");
                    }
                }
                _ => {}
            }
            flat.text.push_str(&self.source[from..self.at]);
        }
        let word = &self.source[start..self.at];
        let plain = word.split('`').next().and_then(|word| word.split("$(").next());
        self.word_spans.push(start..start + plain.unwrap_or(word).len());
        if is_quoted { Err(Unreadable::Unclosed) } else { Ok(()) }
    }

    /// Reads what starts with `$` or a backtick. A `$` that starts nothing is a dollar sign.
    fn expansion(&mut self, is_quoted: bool, depth: usize) -> Flattened<Option<Expansion>> {
        let start = self.at;
        let kind = if self.skip("`") {
            let inner = self.take_while(|c| c != '`' && c != '\\');
            if !self.skip("`") {
                return Err(Unreadable::Unsupported);
            }
            ExpansionKind::Commands(self.within(inner, |inner| inner.commands(depth + 1, false))?)
        } else if self.skip("$((") {
            self.arithmetic()?
        } else if ["$[", "$\\\n", "$(\\\n"].iter().any(|start| self.rest().starts_with(start)) {
            return Err(Unreadable::Unsupported);
        } else if self.skip("$(") {
            ExpansionKind::Commands(self.commands(depth + 1, true)?)
        } else if self.skip("${") {
            self.braced_parameter()?
        } else if !is_quoted && self.skip("$'") {
            self.bashism.get_or_insert("$'…'");
            let mut is_escaped = false;
            self.take_while(|c| {
                let continues = is_escaped || c != '\'';
                is_escaped = !is_escaped && c == '\\';
                continues
            });
            if !self.skip("'") {
                return Err(Unreadable::Unclosed);
            }
            ExpansionKind::Text
        } else {
            self.at += 1;
            match self.rest().chars().next() {
                Some('"') if !is_quoted => {
                    self.bashism.get_or_insert("$\"…\"");
                    ExpansionKind::Text
                }
                _ => match self.parameter() {
                    Some(kind) => kind,
                    None => return Ok(None),
                },
            }
        };
        Ok(Some(Expansion { written: self.source[start..self.at].to_owned(), kind }))
    }

    fn parameter(&mut self) -> Option<ExpansionKind> {
        let name = self.take_while(|c| c.is_ascii_alphanumeric() || c == '_');
        let only_in_bash = ["RANDOM", "PIPESTATUS", "SECONDS", "OSTYPE", "EUID", "UID"];
        if name.starts_with("BASH") || only_in_bash.contains(&name) {
            self.bashism.get_or_insert("a variable of bash's own");
        }
        if !name.is_empty() {
            return Some(ExpansionKind::Text);
        }
        let kind = match self.rest().chars().next()? {
            '?' | '$' | '#' => ExpansionKind::Number,
            '@' | '*' => ExpansionKind::List,
            '!' | '-' => ExpansionKind::Text,
            _ => return None,
        };
        self.at += 1;
        Some(kind)
    }

    /// The forms that can neither run a command nor assign.
    fn braced_parameter(&mut self) -> Flattened<ExpansionKind> {
        if !self.rest().starts_with("#}") {
            self.skip("#");
        }
        if self.rest().starts_with(['!', '$']) {
            return Err(Unreadable::Unsupported);
        }
        let mut is_list =
            matches!(self.parameter().ok_or(Unreadable::Unsupported)?, ExpansionKind::List);
        if self.skip("[") {
            self.bashism.get_or_insert("an array");
            is_list = self.take_while(|c| c.is_ascii_digit()).is_empty();
            if !(self.skip("]") || self.skip("@]") || self.skip("*]")) {
                return Err(Unreadable::Unsupported);
            }
        }
        let operation = self.take_while(|c| !"}{()<>'\"`\\\n".contains(c));
        if operation.starts_with(['/', '^', ',']) {
            self.bashism.get_or_insert("${name/…}");
        }
        let is_known = operation.is_empty()
            || operation.starts_with(['%', '#', '/', '^', ','])
            || operation.strip_prefix(':').unwrap_or(operation).starts_with(['-', '+', '?']);
        if !is_known || operation.contains("$[") || !self.skip("}") {
            return Err(Unreadable::Unsupported);
        }
        Ok(if is_list || operation.contains("$@") {
            ExpansionKind::List
        } else {
            ExpansionKind::Text
        })
    }

    fn arithmetic(&mut self) -> Flattened<ExpansionKind> {
        let mut open = 0_usize;
        let expression = self.take_while(|c| {
            match c {
                '(' => open += 1,
                ')' if open == 0 => return false,
                ')' => open -= 1,
                _ => {}
            }
            c.is_ascii_alphanumeric() || " _$+-*/%<>=!&|^~?:,()".contains(c)
        });
        if expression.contains("$(") || !self.skip("))") {
            return Err(Unreadable::Unsupported);
        }
        let has_variable =
            expression.contains(|c: char| c.is_ascii_alphabetic() || "_$".contains(c));
        Ok(if has_variable { ExpansionKind::Arithmetic } else { ExpansionKind::Text })
    }

    /// Reads text that bash parses only when it gets there, so that a fault in it is not the line's.
    fn within<T>(
        &mut self,
        source: &str,
        read: impl FnOnce(&mut Flattener) -> Flattened<T>,
    ) -> Flattened<T> {
        let mut inner = Flattener::new(source);
        let result = read(&mut inner);
        self.bashism = self.bashism.or(inner.bashism);
        result
            .map_err(|why| if why == Unreadable::Unclosed { Unreadable::Unsupported } else { why })
    }

    fn rest(&self) -> &'a str {
        &self.source[self.at..]
    }

    fn skip(&mut self, text: &str) -> bool {
        let is_next = self.rest().starts_with(text);
        if is_next {
            self.at += text.len();
        }
        is_next
    }

    fn take_while(&mut self, mut accepts: impl FnMut(char) -> bool) -> &'a str {
        let rest = self.rest();
        let length = rest.find(|c| !accepts(c)).unwrap_or(rest.len());
        self.at += length;
        &rest[..length]
    }
}

fn ends_word(c: char) -> bool {
    matches!(c, ' ' | '\t' | '\n' | '|' | '&' | ';' | '<' | '>' | '(' | ')')
}
