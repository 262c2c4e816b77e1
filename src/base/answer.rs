//! A result object: what a tool has to say, before any protocol revision or result form is chosen.

use std::borrow::Borrow;

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::ToolError;

#[derive(Clone, Debug, Default)]
pub(crate) struct Answer {
    /// The result object, in the order it is shown.
    pub fields: Map<String, Value>,
    /// Further members, which are JSON text already.
    pub encoded: Vec<(&'static str, String)>,
    pub image: Option<Image>,
    /// The fields that tell a model nothing, and that the text form leaves out.
    pub structured_only: Vec<&'static str>,
}

#[derive(Clone, Debug)]
pub(crate) struct Image {
    pub mime_type: &'static str,
    pub bytes: Vec<u8>,
}

impl Answer {
    /// The fields of `result`, which is a struct or a `json!` object.
    pub(crate) fn of(result: impl Serialize) -> Self {
        serde_json::to_value(result).expect("a result type is JSON").into()
    }

    /// This answer's fields, and then those of `rest` that it does not have.
    #[must_use]
    pub(crate) fn followed_by(mut self, rest: Self) -> Self {
        for (name, value) in rest.fields {
            self.fields.entry(name).or_insert(value);
        }
        self.encoded.extend(rest.encoded);
        self.structured_only.extend(rest.structured_only);
        self.image = self.image.or(rest.image);
        self
    }

    /// Keeps these fields out of the text form.
    #[must_use]
    pub(crate) fn structured_only(mut self, names: &[&'static str]) -> Self {
        self.structured_only.extend(names);
        self
    }

    /// Adds a list of items that are JSON text, which is several times quicker than building values.
    #[must_use]
    pub(crate) fn with_list(mut self, name: &'static str, items: &[impl Borrow<str>]) -> Self {
        self.encoded.push((name, ["[", &items.join(","), "]"].concat()));
        self
    }

    /// Marks the answer as a failure.
    #[must_use]
    pub(crate) fn with_error(self, ToolError { code, message }: &ToolError) -> Self {
        let error = json!({"code": code, "message": message, "retryable": code.retryable()});
        self.followed_by(json!({"error": error}).into())
    }

    pub(crate) fn is_error(&self) -> bool {
        self.fields.contains_key("error")
    }
}

impl From<Value> for Answer {
    fn from(object: Value) -> Self {
        let Value::Object(fields) = object else {
            unreachable!("a result is an object, not {object}")
        };
        Self { fields, ..Self::default() }
    }
}
