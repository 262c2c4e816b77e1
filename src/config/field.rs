//! Typed access to the YAML tree. Every refusal names the line, the key and the fix.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use clap::ValueEnum;

use super::places::resolve_path;
use super::typos;
use super::yaml::{SettingError, YamlEntry, YamlNode, YamlValue};
use crate::base::nearest;

pub(super) type Parsed<T> = Result<T, SettingError>;

/// A value and the dotted key that leads to it.
pub(super) struct Field<'a> {
    key: String,
    line: usize,
    node: &'a YamlNode,
}

/// A block of keys, all of them known.
pub(super) struct Table<'a> {
    key: String,
    line: usize,
    entries: &'a [YamlEntry],
}

impl<'a> Field<'a> {
    pub(super) fn root(node: &'a YamlNode) -> Self {
        Self { key: String::new(), line: node.line, node }
    }

    pub(super) fn problem(&self, message: impl std::fmt::Display) -> SettingError {
        let subject =
            if self.key.is_empty() { "the file".to_owned() } else { format!("`{}`", self.key) };
        SettingError { line: self.line, message: format!("{subject} {message}") }
    }

    /// Puts this setting's name before the error of a check.
    pub(super) fn check<T>(&self, checked: Result<T, String>) -> Parsed<T> {
        checked.map_err(|why| self.problem(why))
    }

    pub(super) fn is_list(&self) -> bool {
        matches!(self.node.value, YamlValue::List(_))
    }

    /// The keys as written, before any is checked.
    pub(super) fn entries(&self) -> Parsed<&'a [YamlEntry]> {
        match &self.node.value {
            YamlValue::Map(entries) => Ok(entries),
            YamlValue::Null(_) => Ok(&[]),
            _ => Err(self.problem(
                "must be a block of `key: value` lines, with a plain space after each colon",
            )),
        }
    }

    pub(super) fn table(&self, known: &[&str]) -> Parsed<Table<'a>> {
        let entries = self.entries()?;
        if let Some(entry) = entries.iter().find(|entry| !known.contains(&entry.key.as_str())) {
            let place = if self.key.is_empty() {
                "at the top level".to_owned()
            } else {
                format!("in `{}`", self.key)
            };
            let fix = suggest(&entry.key, known.iter().copied());
            return Err(SettingError {
                line: entry.line,
                message: format!("unknown key `{}` {place}; {fix}", entry.key),
            });
        }
        Ok(Table { key: self.key.clone(), line: self.line, entries })
    }

    pub(super) fn items(&self) -> Parsed<Vec<Field<'a>>> {
        let field = |(index, node): (usize, &'a std::rc::Rc<YamlNode>)| Field {
            key: format!("{}[{index}]", self.key),
            line: node.line,
            node,
        };
        match &self.node.value {
            YamlValue::List(nodes) => Ok(nodes.iter().enumerate().map(field).collect()),
            _ => Err(self.problem("must be a list; write [a, b], or start each item with `- `")),
        }
    }

    /// Any text, the empty one included.
    pub(super) fn word(&self) -> Parsed<String> {
        match &self.node.value {
            YamlValue::Text(text) if text.contains('\0') => {
                Err(self.problem("holds a NUL character; remove it"))
            }
            YamlValue::Text(text) => Ok(text.clone()),
            YamlValue::Null(spelling) => {
                Err(self
                    .problem(format!("has no value; remove it, or write \"{spelling}\" in quotes")))
            }
            _ => Err(self.problem(
                "must be a single value; put it in quotes if it holds a colon or brackets",
            )),
        }
    }

    pub(super) fn text(&self) -> Parsed<String> {
        let text = self.word()?;
        if text.trim().is_empty() {
            Err(self.problem("is empty; give it a value or remove it"))
        } else {
            Ok(text)
        }
    }

    /// A path on this machine. No shell reads it, so a shell's variable would be a folder's name.
    pub(super) fn path(&self, base: &Path) -> Parsed<PathBuf> {
        match self.text()? {
            text if text.starts_with(['$', '%']) => Err(self.problem(typos::NO_VARIABLES)),
            text => {
                self.check(typos::check_characters(&text))?;
                Ok(resolve_path(&text, base))
            }
        }
    }

    pub(super) fn flag(&self) -> Parsed<bool> {
        match self.word()?.to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" => Ok(true),
            "false" | "no" | "off" => Ok(false),
            other => Err(self.problem(format!("must be true or false, not `{other}`"))),
        }
    }

    pub(super) fn number(&self, range: RangeInclusive<u64>) -> Parsed<u64> {
        let text = self.word()?;
        whole_number(&text, &range).map_err(|message| self.problem(message))
    }

    pub(super) fn one_of<T: Copy>(&self, choices: &[(&str, T)]) -> Parsed<T> {
        let text = self.word()?;
        choices
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(&text))
            .map(|&(_, value)| value)
            .ok_or_else(|| {
                let names: Vec<&str> = choices.iter().map(|&(name, _)| name).collect();
                self.problem(format!("cannot be `{text}`; use one of {}", names.join(", ")))
            })
    }

    pub(super) fn choice<T: ValueEnum + Copy>(&self) -> Parsed<T> {
        let variants = T::value_variants().iter();
        let named: Vec<_> =
            variants.filter_map(|value| Some((value.to_possible_value()?, *value))).collect();
        self.one_of(
            &named.iter().map(|(name, value)| (name.get_name(), *value)).collect::<Vec<_>>(),
        )
    }
}

impl<'a> Table<'a> {
    /// A key with no value counts as absent.
    pub(super) fn get(&self, key: &str) -> Option<Field<'a>> {
        let entry = self
            .entries
            .iter()
            .find(|entry| entry.key == key && !matches!(entry.node.value, YamlValue::Null(_)))?;
        let key = if self.key.is_empty() { key.to_owned() } else { format!("{}.{key}", self.key) };
        Some(Field { key, line: entry.line, node: &entry.node })
    }

    pub(super) fn require(&self, key: &str) -> Parsed<Field<'a>> {
        self.get(key).ok_or_else(|| SettingError {
            line: self.line,
            message: format!("`{}` needs `{key}`; add it", self.key),
        })
    }

    pub(super) fn optional<T>(
        &self,
        key: &str,
        read: impl FnOnce(&Field<'a>) -> Parsed<T>,
    ) -> Parsed<Option<T>> {
        self.get(key).as_ref().map(read).transpose()
    }

    /// Overwrites a default if the key is present.
    pub(super) fn set<T>(
        &self,
        key: &str,
        slot: &mut T,
        read: impl FnOnce(&Field<'a>) -> Parsed<T>,
    ) -> Parsed<()> {
        if let Some(value) = self.optional(key, read)? {
            *slot = value;
        }
        Ok(())
    }

    /// An absent list is empty.
    pub(super) fn list<T>(
        &self,
        key: &str,
        read: impl FnMut(&Field<'a>) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        self.optional(key, Field::items)?.unwrap_or_default().iter().map(read).collect()
    }
}

/// The error completes a sentence that starts with the setting's name.
pub(super) fn whole_number(text: &str, range: &RangeInclusive<u64>) -> Result<u64, String> {
    let number = text.trim().replace('_', "").parse().ok().filter(|number| range.contains(number));
    number.ok_or_else(|| {
        format!("must be a whole number from {} to {}, not `{text}`", range.start(), range.end())
    })
}

/// Names the nearest valid spelling and, if they are few, all of them.
pub(crate) fn suggest<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    match (nearest(given, known.iter().copied()), known.len()) {
        (None, _) => "there are none".to_owned(),
        (Some(only), 1) => format!("the only one is `{only}`"),
        (Some(name), ..=12) => format!("did you mean `{name}`? (one of: {})", known.join(", ")),
        (Some(name), _) => format!("did you mean `{name}`?"),
    }
}
