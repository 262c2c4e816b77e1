//! Tools and prompts as each revision describes them. What a revision lacks is left out, never null.

use serde_json::{Value, json};

use super::Revision;
use super::result::text_block;
use crate::base::Answer;
use crate::rpc::encode;

pub(crate) struct ToolEntry {
    pub name: String,
    pub title: &'static str,
    pub description: &'static str,
    pub input_schema: Value,
    pub read_only: bool,
    /// Whether it may reach beyond the workspace.
    pub open_world: bool,
}

pub(crate) struct PromptEntry {
    pub name: String,
    pub description: Option<String>,
    /// Each name, with its default if it is optional.
    pub arguments: Vec<(String, Option<String>)>,
}

pub(crate) fn tools(revision: Revision, entries: impl Iterator<Item = ToolEntry>) -> Answer {
    let describe = |entry: ToolEntry| {
        let mut tool = Answer::default().with("name", entry.name);
        if revision.has_structured_content() {
            tool = tool.with("title", entry.title);
        }
        tool = tool.with("description", entry.description);
        tool = tool.with("inputSchema", entry.input_schema);
        if revision.has_annotations() {
            let (read_only, changes, open_world) =
                (entry.read_only, !entry.read_only, entry.open_world);
            let hints = format!(
                r#"{{"readOnlyHint":{read_only},"destructiveHint":{changes},"openWorldHint":{open_world}}}"#
            );
            tool.encoded.push(("annotations", hints));
        }
        encode::text(&tool)
    };
    let tools: Vec<_> = entries.map(describe).collect();
    cacheable(revision, Answer::default().with_list("tools", &tools))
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
    cacheable(revision, Answer::default().with("prompts", entries.map(describe).collect::<Value>()))
}

pub(crate) fn prompt(description: Option<String>, text: String) -> Answer {
    let message = json!({"role": "user", "content": text_block(text)});
    described(json!({"messages": [message]}), description).into()
}

/// Says how long a client may keep `result`: not at all, since a saved configuration or script
/// applies at once.
pub(super) fn cacheable(revision: Revision, result: Answer) -> Answer {
    if revision.is_stateless() {
        result.with("ttlMs", 0).with("cacheScope", "private")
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
