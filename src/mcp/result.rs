//! Results on the wire. One renderer serves every tool, and each form is complete by itself.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::Revision;
use crate::base::{Answer, NAME, VERSION};
use crate::rpc::encode;

/// The fields that the text form sends unescaped, each in a block of its own.
pub(super) const BULK_FIELDS: [&str; 6] =
    ["content", "matches", "raw", "output", "stdout", "stderr"];

/// `result` with what its revision adds to every result.
pub(crate) fn complete(revision: Revision, result: Answer) -> Answer {
    if !revision.is_stateless() {
        return result;
    }
    let meta = json!({"io.modelcontextprotocol/serverInfo": server_info(revision)});
    result.followed_by(json!({"resultType": "complete", "_meta": meta}).into())
}

/// The result of `tools/call`.
pub(crate) fn of_tool(revision: Revision, mut answer: Answer, text_form: bool) -> Answer {
    let mut content = Vec::new();
    for name in BULK_FIELDS.into_iter().filter(|_| text_form) {
        if let Some(Value::String(mut text)) = answer.fields.shift_remove(name)
            && !text.is_empty()
        {
            text.insert_str(0, &format!("{name}:\n"));
            content.push(text_block(text));
        }
    }
    let (json, mut encoded) = (encode::text(&answer), Vec::new());
    if !text_form && revision.has_structured_content() {
        encoded.push(("structuredContent", json.clone()));
    }
    content.insert(0, text_block(json));
    let is_error = answer.is_error();
    content.extend(answer.image.map(|image| {
        json!({"type": "image", "data": BASE64_STANDARD.encode(image.bytes), "mimeType": image.mime_type})
    }));
    // `json!` would copy the blocks.
    let result =
        Value::from_iter([("content", Value::from(content)), ("isError", is_error.into())]);
    complete(revision, Answer { encoded, ..result.into() })
}

pub(super) fn server_info(revision: Revision) -> Value {
    let mut info = json!({"name": NAME, "version": VERSION});
    if revision.has_structured_content() {
        info["title"] = "MCP ToolHub".into();
    }
    info
}

pub(super) fn text_block(text: String) -> Value {
    Value::from_iter([("type", "text".to_owned()), ("text", text)])
}
