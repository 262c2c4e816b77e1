//! One thing that `setup` wants a client's file to say, and the record that takes it back.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::settings_text::{Format, TextEdit, lookup};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Setting {
    pub key: Vec<String>,
    pub value: Value,
    /// Whether `value` is one item of the list at `key`, rather than the whole of it.
    pub is_item: bool,
}

/// A setting that was written, with what is needed to take it back.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Addition {
    #[serde(flatten)]
    pub setting: Setting,
    /// The value that it replaced; null if none.
    previous: Value,
    /// How many of the key's leading parts were in the file before.
    existing_depth: usize,
    /// If the key was moved, the keys that came after it, nearest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    followed_by: Vec<String>,
}

impl Setting {
    pub(super) fn new(key: &[&str], value: impl Into<Value>) -> Self {
        let key = key.iter().map(|&part| part.to_owned()).collect();
        Self { key, value: value.into(), is_item: false }
    }

    pub(super) fn item(key: &[&str], value: impl Into<Value>) -> Self {
        Self { is_item: true, ..Self::new(key, value) }
    }

    pub(super) fn holds_in(&self, document: &Value) -> bool {
        let found = lookup(document, &self.key);
        if self.is_item { self.position_in(found).is_some() } else { *found == self.value }
    }

    fn position_in(&self, list: &Value) -> Option<usize> {
        list.as_array()?.iter().position(|item| *item == self.value)
    }

    /// Makes `text` hold this setting. Gives nothing if it already did.
    pub(super) fn apply(
        &self,
        format: Format,
        text: &mut String,
    ) -> Result<Option<Addition>, String> {
        let before = format.parse(text)?;
        if self.holds_in(&before) {
            return Ok(None);
        }
        let edit =
            if self.is_item { TextEdit::Append(&self.value) } else { TextEdit::Set(&self.value) };
        *text = format.edit(text, &self.key, edit)?;
        // With a key given twice, the one that was set may not be the one that a client reads.
        if !self.holds_in(&format.parse(text)?) {
            return Err(format!("a part of `{}` appears twice", self.key.join(".")));
        }
        let exists = |depth: &usize| !lookup(&before, &self.key[..*depth]).is_null();
        Ok(Some(Addition {
            setting: self.clone(),
            previous: if self.is_item { Value::Null } else { lookup(&before, &self.key).clone() },
            existing_depth: (1..=self.key.len()).take_while(exists).count(),
            followed_by: Vec::new(),
        }))
    }

    /// Moves this setting, which `text` holds, to the end of its object.
    pub(super) fn move_last(self, format: Format, text: &mut String) -> Result<Addition, String> {
        let (name, parents) = self.key.split_last().ok_or("a key is empty")?;
        let document = format.parse(text)?;
        let keys = lookup(&document, parents).as_object().into_iter().flat_map(|all| all.keys());
        let followed_by = keys.skip_while(|key| *key != name).skip(1).cloned().collect();
        *text = format.edit(text, &self.key, TextEdit::MoveLast)?;
        let (previous, existing_depth) = (self.value.clone(), self.key.len());
        Ok(Addition { setting: self, previous, existing_depth, followed_by })
    }

    /// One line for each key, with all the items of a list.
    pub(super) fn grouped(settings: &[Self]) -> Vec<String> {
        let line = |same_key: &[Self]| {
            let rest: String =
                same_key[1..].iter().map(|setting| format!(", {}", setting.value)).collect();
            format!("{}{rest}", same_key[0])
        };
        settings.chunk_by(|one, next| one.key == next.key).map(line).collect()
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(
            out,
            "{} {} {}",
            self.key.join("."),
            if self.is_item { "+=" } else { "=" },
            self.value
        )
    }
}

impl Addition {
    /// Takes over the objects and lists that were created for `other` and that this lies in too.
    pub(super) fn adopt_containers_of(&mut self, other: &Self) {
        let parts = self.setting.key.iter().zip(&other.setting.key);
        if parts.take_while(|(ours, theirs)| ours == theirs).count() > other.existing_depth {
            self.existing_depth = self.existing_depth.min(other.existing_depth);
        }
    }

    /// Takes the setting out of `text`, unless the person has changed it since, and then the
    /// objects and lists that were created for it, if they are now empty.
    pub(super) fn revert(&self, format: Format, text: &mut String) -> Result<(), String> {
        let (setting, document) = (&self.setting, format.parse(text)?);
        if setting.holds_in(&document) {
            let edit = match setting.position_in(lookup(&document, &setting.key)) {
                Some(index) if setting.is_item => TextEdit::RemoveItem(index),
                _ if !self.followed_by.is_empty() => TextEdit::MoveBefore(&self.followed_by),
                _ if self.previous.is_null() => TextEdit::Remove,
                _ => TextEdit::Set(&self.previous),
            };
            *text = format.edit(text, &setting.key, edit)?;
        }
        self.remove_empty_containers(format, text)
    }

    pub(super) fn remove_empty_containers(
        &self,
        format: Format,
        text: &mut String,
    ) -> Result<(), String> {
        for depth in (self.existing_depth + 1..=self.setting.key.len()).rev() {
            let key = &self.setting.key[..depth];
            if is_empty(lookup(&format.parse(text)?, key)) {
                *text = format.edit(text, key, TextEdit::Remove)?;
            }
        }
        Ok(())
    }
}

/// Whether it is an object or list with nothing in it.
pub(super) fn is_empty(value: &Value) -> bool {
    value.as_object().is_some_and(|fields| fields.is_empty())
        || value.as_array().is_some_and(Vec::is_empty)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::admin::install::settings_text::JsonDialect;

    fn settings() -> impl Strategy<Value = Vec<Setting>> {
        let setting = ("[ab]", "[ab]", "[xy]", "[ -~é\n]{0,4}", any::<bool>()).prop_map(
            |(outer, inner, name, text, is_item)| match is_item {
                true => Setting::item(&[&outer, "list"], serde_json::json!({name: text})),
                false => Setting::new(&[&outer, &inner, &name], text),
            },
        );
        prop::collection::vec(setting, 1..6)
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(11), ..ProptestConfig::default() })]

        #[test]
        fn reverting_gives_back_what_the_file_held(
            format in prop_oneof![Just(Format::Toml), Just(Format::Json(JsonDialect::Comments))],
            theirs in settings(),
            ours in settings(),
        ) {
            let mut text = String::new();
            for setting in &theirs {
                setting.apply(format, &mut text).unwrap();
            }
            let before = format.parse(&text).unwrap();
            let additions: Vec<_> =
                ours.iter().filter_map(|setting| setting.apply(format, &mut text).unwrap()).collect();
            prop_assert!(ours.last().unwrap().holds_in(&format.parse(&text).unwrap()));
            for addition in additions.iter().rev() {
                addition.revert(format, &mut text).unwrap();
            }
            prop_assert_eq!(format.parse(&text).unwrap(), before);
        }
    }
}
