//! A tool's arguments: their schema, and reading them. A misspelt name is never ignored.

use std::time::Duration;

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};
use serde_path_to_error::Segment;

use super::slips::decode_json_strings;
use crate::base::{Code, Result, ToolError, abridge, nearest};

/// Serde's terms, and what a caller who writes JSON would say.
const PLAIN_WORDS: [(&str, &str); 8] = [
    ("field", "argument"),
    ("expected a sequence", "expected an array"),
    ("expected i64", "expected a whole number"),
    ("expected u64", "expected a whole number, 0 or more"),
    ("expected usize", "expected a whole number, 0 or more"),
    ("expected a nonzero u64", "expected a whole number, 1 or more"),
    ("expected a nonzero i64", "expected a whole number other than 0"),
    ("expected f64", "expected a number"),
];

/// What other file tools call an argument, where the likeness of names would lead astray.
const ELSEWHERE: [(&str, &str); 8] = [
    ("end_line", "max_lines"),
    ("limit", "max_lines"),
    ("head", "max_lines"),
    ("limit", "max_results"),
    ("offset", "skip"),
    ("query", "pattern"),
    ("pattern", "glob"),
    ("include", "glob"),
];

/// The schema of `A` in the subset that every model API accepts: one `type` a node, `properties`
/// on every object, and no references, formats or unions.
pub(super) fn schema<A: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| {
        settings.inline_subschemas = true;
        settings.transforms.clear();
    });
    let mut schema = A::json_schema(&mut settings.into_generator()).to_value();
    if let Some(root) = schema.as_object_mut() {
        root.shift_remove("description");
    }
    simplify(&mut schema);
    schema
}

/// Models often fill an optional argument with an empty string.
pub(super) fn given<T: AsRef<str>>(text: Option<T>) -> Option<T> {
    text.filter(|text| !text.as_ref().is_empty())
}

fn simplify(schema: &mut Value) {
    const KEPT: [&str; 7] =
        ["type", "description", "enum", "properties", "required", "items", "additionalProperties"];
    let Some(node) = schema.as_object_mut() else {
        return;
    };
    node.retain(|keyword, _| KEPT.contains(&keyword.as_str()));
    for (keyword, value) in node.iter_mut() {
        match (keyword.as_str(), &mut *value) {
            // An optional value is `[its type, "null"]`.
            ("type", Value::Array(types)) => *value = types.swap_remove(0),
            ("enum", Value::Array(choices)) => choices.retain(|choice| !choice.is_null()),
            ("description", Value::String(text)) => *text = text.replace('\n', " "),
            ("properties", Value::Object(fields)) => fields.values_mut().for_each(simplify),
            ("items" | "additionalProperties", inner) => simplify(inner),
            _ => {}
        }
    }
    if node.get("type").is_some_and(|kind| kind == "object") {
        node.entry("properties").or_insert_with(|| json!({}));
    }
}

/// Reads `given`, which has been through [`super::normalise`], as `A`.
pub(super) fn parse<A: DeserializeOwned + JsonSchema>(given: &Value) -> Result<A> {
    // Deriving the schema takes longer than most calls, so only a call that needs it pays.
    A::deserialize(given).or_else(|_| {
        let (schema, mut decoded) = (schema::<A>(), given.clone());
        decode_json_strings(&mut decoded, &schema);
        serde_path_to_error::deserialize(&decoded).map_err(|error| explain(&error, &schema))
    })
}

fn explain(error: &serde_path_to_error::Error<serde_json::Error>, schema: &Value) -> ToolError {
    let message = unknown_name(schema, error.path()).unwrap_or_else(|| {
        // Serde quotes the offending value, which may be megabytes long.
        let cause = abridge(&error.inner().to_string());
        let cause = PLAIN_WORDS.iter().fold(cause, |cause, (from, to)| cause.replace(from, to));
        match error.path().iter().next() {
            Some(_) => {
                format!("Invalid argument `{}`: {cause}.", abridge(&error.path().to_string()))
            }
            None => format!("Invalid arguments: {cause}."),
        }
    });
    Code::InvalidArguments.error(message)
}

/// The message for an error at `path`, if that path ends in a name that the schema lacks.
fn unknown_name(mut schema: &Value, path: &serde_path_to_error::Path) -> Option<String> {
    for segment in path {
        schema = match segment {
            Segment::Map { key } => {
                let known: &Map<_, _> = schema["properties"].as_object()?;
                match known.get(key) {
                    Some(field) => field,
                    None if schema["additionalProperties"].is_object() => return None,
                    None => return Some(suggest(&abridge(&path.to_string()), key, known)),
                }
            }
            _ => &schema["items"],
        };
    }
    None
}

fn suggest(path: &str, key: &str, known: &Map<String, Value>) -> String {
    let names: Vec<&str> = known.keys().map(String::as_str).collect();
    let ours = ELSEWHERE.iter().find(|(theirs, ours)| *theirs == key && names.contains(ours));
    match ours.map(|(_, ours)| *ours).or_else(|| nearest(key, names.iter().copied())) {
        Some(name) => format!(
            "Unknown argument `{path}`; nothing was done. The nearest valid name is `{name}` \
             (valid: {}).",
            names.join(", ")
        ),
        None => format!("Unknown argument `{path}`: this tool takes no arguments."),
    }
}

/// Reads a `wait_seconds` argument. No wait is longer than a day.
pub(super) fn wait_time(seconds: f64) -> Result<Duration> {
    Duration::try_from_secs_f64(seconds.min(86_400.0))
        .map_err(|_| Code::InvalidArguments.error("`wait_seconds` cannot be negative."))
}
