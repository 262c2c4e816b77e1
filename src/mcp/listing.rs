//! Tools and prompts as each revision describes them. What a revision lacks is left out, never null.

use serde::Serialize;
use serde_json::{Value, json};

use super::result::text_block;
use super::revision::Revision;
use crate::base::Answer;

pub(crate) struct ToolEntry {
    pub name: String,
    pub title: &'static str,
    pub description: &'static str,
    pub input_schema: Value,
    pub read_only: bool,
    /// Whether it may reach beyond the workspace.
    pub open_world: bool,
    /// Whether to leave out what a model does not need, and the hints that have their default value.
    pub is_terse: bool,
}

pub(crate) struct PromptEntry {
    pub name: String,
    pub description: Option<String>,
    /// Each name, with its default if it is optional.
    pub arguments: Vec<(String, Option<String>)>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ListedTool {
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    title: Option<&'static str>,
    description: &'static str,
    input_schema: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    annotations: Option<Annotations>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Annotations {
    #[serde(skip_serializing_if = "Option::is_none")]
    read_only_hint: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    destructive_hint: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    open_world_hint: Option<bool>,
}

pub(crate) fn tools(revision: Revision, entries: impl Iterator<Item = ToolEntry>) -> Answer {
    let describe = |mut entry: ToolEntry| {
        let hint =
            |value: bool, is_implied: bool| Some(value).filter(|_| !(entry.is_terse && is_implied));
        let annotations = Annotations {
            read_only_hint: hint(entry.read_only, !entry.read_only),
            destructive_hint: hint(!entry.read_only, true),
            open_world_hint: hint(entry.open_world, entry.open_world),
        };
        // An unknown argument is refused all the same.
        if let Some(schema) = entry.input_schema.as_object_mut().filter(|_| entry.is_terse) {
            schema.shift_remove("additionalProperties");
        }
        ListedTool {
            name: entry.name,
            title: Some(entry.title)
                .filter(|_| revision.has_structured_content() && !entry.is_terse),
            description: entry.description,
            input_schema: entry.input_schema,
            annotations: Some(annotations).filter(|_| revision.has_annotations()),
        }
    };
    cacheable(revision, json!({"tools": entries.map(describe).collect::<Vec<_>>()}).into())
}

pub(crate) fn prompts(revision: Revision, entries: impl Iterator<Item = PromptEntry>) -> Answer {
    let argument = |(name, default): (String, Option<String>)| {
        let required = default.is_none();
        let default = default.map(|default| format!("Default: {default}"));
        described(json!({"name": name, "required": required}), default)
    };
    let describe = |entry: PromptEntry| {
        let arguments: Value = entry.arguments.into_iter().map(argument).collect();
        described(json!({"name": entry.name, "arguments": arguments}), entry.description)
    };
    cacheable(revision, json!({"prompts": entries.map(describe).collect::<Value>()}).into())
}

pub(crate) fn prompt(description: Option<String>, text: String) -> Answer {
    let message = json!({"role": "user", "content": text_block(text)});
    described(json!({"messages": [message]}), description).into()
}

/// Says how long a client may keep `result`: not at all, since a saved configuration or script
/// applies at once.
pub(super) fn cacheable(revision: Revision, result: Answer) -> Answer {
    if revision.is_stateless() {
        result.followed_by(json!({"ttlMs": 0, "cacheScope": "private"}).into())
    } else {
        result
    }
}

fn described(mut object: Value, description: Option<String>) -> Value {
    if let Some(description) = description {
        object["description"] = description.into();
    }
    object
}
