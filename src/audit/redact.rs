//! Cuts an event down to what may be logged: no file content, no secret, and a bounded size.
//!
//! Text is kept only for the arguments that a tool declares to hold no content, so that a misspelt
//! or future argument cannot carry a file into the log.

use std::borrow::Cow;

use serde_json::{Map, Value};

use super::event::{Audited, Event};
use crate::masking::command_line::{self as mask, CommandMasker, MASK};
use crate::masking::{MARKER, Secrets, sounds_secret};

const TEXT_BYTES: usize = 1024;
const NAME_BYTES: usize = 128;
const ARGUMENT_BYTES: usize = 4096;
const ITEMS: usize = 64;
const DEPTH: usize = 4;

pub(super) fn event(event: &mut Event, secrets: &Secrets) {
    let mut redactor =
        Redactor { secrets, audited: event.audited, room: ARGUMENT_BYTES, dropped_text: false };
    event.arguments = event.arguments.take().map(|value| redactor.value("", &value, 0));
    event.error = event.error.as_deref().map(|error| {
        let (code, message) = error.split_once(": ").unwrap_or((error, ""));
        let code = redactor.masked(code, TEXT_BYTES, command_line);
        // A refused edit or patch is explained by quoting it, or the file.
        if redactor.dropped_text || message.is_empty() {
            return code;
        }
        let first_line = message.lines().next().unwrap_or("");
        format!("{code}: {}", redactor.masked(first_line, TEXT_BYTES, command_line))
    });
    // A grant is named by the words that it covers.
    event.rule = event.rule.as_deref().map(|rule| redactor.masked(rule, TEXT_BYTES, mask::text));
    // An agent chooses these when it calls a tool, or names an id, that does not exist.
    let ids = [&mut event.request_id, &mut event.execution_id].into_iter().flatten();
    for name in ids.chain([&mut event.tool]) {
        *name = redactor.masked(name, NAME_BYTES, mask::text);
    }
}

fn command_line(text: &str) -> String {
    mask::opaque_words(&mask::text(text))
}

struct Redactor<'a> {
    secrets: &'a Secrets,
    audited: &'a [Audited],
    /// How many more bytes of arguments may be kept.
    room: usize,
    dropped_text: bool,
}

impl Redactor<'_> {
    fn declared(&self, name: &str) -> Option<Audited> {
        self.audited.iter().copied().find(|audited| audited.name().is_none_or(|own| own == name))
    }

    fn value(&mut self, name: &str, value: &Value, depth: usize) -> Value {
        match (value, self.declared(name)) {
            (Value::String(text), _) if name == Audited::SUMMARY => {
                self.text(&before_cut(&without_folder(text, true)), command_line)
            }
            (Value::String(text), Some(Audited::Program(_))) => {
                self.text(&without_folder(text, false), mask::text)
            }
            (Value::String(text), Some(Audited::Line(_))) => {
                self.text(&without_folder(text, true), command_line)
            }
            (Value::String(text), Some(Audited::Pattern(_))) => self.text(text, command_line),
            (
                Value::String(text),
                Some(Audited::Subject(_) | Audited::Text(_) | Audited::AnyOtherText),
            ) => self.text(text, mask::text),
            (Value::String(text), _) => {
                self.dropped_text = true;
                format!("<{} bytes>", text.len()).into()
            }
            (Value::Array(_) | Value::Object(_), _) if depth == DEPTH => {
                self.dropped_text = true;
                "<nested>".into()
            }
            (Value::Array(items), _) => {
                self.array(name, items, depth + 1, CommandMasker::default())
            }
            (Value::Object(fields), declared) => {
                self.object(matches!(declared, Some(Audited::Environment(_))), fields, depth + 1)
            }
            (scalar, _) => scalar.clone(),
        }
    }

    fn array(
        &mut self,
        name: &str,
        items: &[Value],
        depth: usize,
        mut masker: CommandMasker,
    ) -> Value {
        let mut kept = Vec::new();
        for item in items {
            if !self.has_room(kept.len()) {
                kept.push(format!("<{} more>", items.len() - kept.len()).into());
                break;
            }
            kept.push(match (item, self.declared(name)) {
                (Value::String(word), Some(Audited::Words(_))) => {
                    self.text(word, |word| mask::opaque_words(&masker.word(word)))
                }
                (other, _) => self.value(name, other, depth),
            });
        }
        kept.into()
    }

    fn object(&mut self, is_environment: bool, fields: &Map<String, Value>, depth: usize) -> Value {
        let mut kept = Map::new();
        for (name, value) in fields {
            if !self.has_room(kept.len()) {
                kept.insert("<more>".into(), (fields.len() - kept.len()).into());
                break;
            }
            let value = match (value, self.declared(name)) {
                _ if is_environment && sounds_secret(name) => MASK.into(),
                (Value::String(text), _) if is_environment => self.text(text, command_line),
                (Value::Array(words), Some(Audited::Words(_))) if depth < DEPTH => {
                    let masker = self.after_program(fields);
                    self.array(name, words, depth + 1, masker)
                }
                (other, _) => self.value(name, other, depth),
            };
            let name = self.masked(name, NAME_BYTES, mask::text);
            self.room = self.room.saturating_sub(name.len());
            kept.insert(name, value);
        }
        kept.into()
    }

    /// A masker that has seen the program among `fields`, on which it depends which options take a
    /// password.
    fn after_program(&self, fields: &Map<String, Value>) -> CommandMasker {
        let mut masker = CommandMasker::default();
        for (name, value) in fields {
            if let (Some(Audited::Program(_)), Some(program)) =
                (self.declared(name), value.as_str())
            {
                self.masked(program, TEXT_BYTES, |program| masker.word(program));
            }
        }
        masker
    }

    /// Pays for one more item after `count` of them, if the limits allow it.
    fn has_room(&mut self, count: usize) -> bool {
        self.room = self.room.saturating_sub(16);
        let has_room = self.room > 0 && count < ITEMS;
        self.dropped_text |= !has_room;
        has_room
    }

    fn text(&mut self, text: &str, mask: impl FnOnce(&str) -> String) -> Value {
        let kept = self.masked(text, TEXT_BYTES, mask);
        self.room = self.room.saturating_sub(kept.len());
        kept.into()
    }

    /// Masks the known secrets in `text`, then applies `mask`, and cuts it to `limit` bytes. It looks
    /// well past the cut, to recognise a secret that lies across it.
    fn masked(&self, text: &str, limit: usize, mask: impl FnOnce(&str) -> String) -> String {
        let seen = &text.as_bytes()[..text.floor_char_boundary(8 * limit)];
        let mut kept = match self.secrets.find(seen).mask(seen, 0..seen.len()) {
            Cow::Borrowed(_) => mask(&text[..seen.len()]),
            Cow::Owned(rest) => mask(&String::from_utf8_lossy(&rest).replace(MARKER, MASK)),
        };
        if kept.len() > limit || seen.len() < text.len() {
            kept.truncate(kept.floor_char_boundary(limit));
            kept += &format!("<cut from {} bytes>", text.len());
        }
        kept
    }
}

/// Drops the folder of a program given by absolute path, alone or at the start of a command line.
fn without_folder(text: &str, is_line: bool) -> Cow<'_, str> {
    let (quote, rest) = text.split_at(usize::from(is_line && text.starts_with(mask::QUOTES)));
    let is_absolute = rest.starts_with(['/', '\\', '~'])
        || matches!(rest.as_bytes(), [_, b':', b'/' | b'\\', ..]);
    let ends =
        |c: char| if quote.is_empty() { is_line && c.is_whitespace() } else { quote.contains(c) };
    match rest.split(ends).next().unwrap_or("").rfind(['/', '\\']) {
        Some(slash) if is_absolute => [quote, &rest[slash + 1..]].concat().into(),
        _ => text.into(),
    }
}

/// A summary may have been cut inside a secret, or between one and its name, and then the rest
/// cannot be recognised. So it ends with the last whole word before the cut.
fn before_cut(summary: &str) -> Cow<'_, str> {
    let cut = summary.split_once('…').map(|(head, _)| head).or(summary.strip_suffix("..."));
    cut.map_or(summary.into(), |head| {
        format!("{}...", head.trim_end_matches(|c: char| !c.is_whitespace())).into()
    })
}
