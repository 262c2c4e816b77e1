//! Mends the slips in a model's arguments that have one clear meaning.

use serde_json::Value;

/// Gemini CLI adds this to every tool's schema, acts on it itself, and still forwards it.
const ADDED_BY_CLIENTS: &str = "wait_for_previous";

/// Makes the repairs that need no schema.
pub(crate) fn normalise(arguments: &mut Value) {
    if let Some(members) = arguments.as_object_mut() {
        members.shift_remove(ADDED_BY_CLIENTS);
    }
    normalise_values(arguments);
}

/// Removes every member whose value is `null`, at any depth, and makes `5.0` the integer that JSON
/// Schema says it is.
fn normalise_values(value: &mut Value) {
    match value {
        Value::Object(members) => {
            members.retain(|_, member| !member.is_null());
            members.values_mut().for_each(normalise_values);
        }
        Value::Array(items) => items.iter_mut().for_each(normalise_values),
        Value::Number(number) if number.is_f64() => {
            let whole = number.as_f64().filter(|float| *float as i64 as f64 == *float);
            *number = whole.map_or(number.clone(), |float| (float as i64).into());
        }
        _ => {}
    }
}

/// Decodes each string that holds the JSON of the list, object, number or boolean that `schema`
/// wants in its place. A string that is wanted as a string is never touched.
pub(super) fn decode_json_strings(value: &mut Value, schema: &Value) {
    let is_wanted = |decoded: &Value| match schema["type"].as_str() {
        Some("array") => decoded.is_array(),
        Some("object") => decoded.is_object(),
        Some("integer" | "number") => decoded.is_number(),
        Some("boolean") => decoded.is_boolean(),
        _ => false,
    };
    if let Some(text) = value.as_str().filter(|_| schema["type"] != "string")
        && let Some(mut decoded) = serde_json::from_str(text).ok().filter(is_wanted)
    {
        normalise_values(&mut decoded);
        *value = decoded;
    }
    match value {
        Value::Object(members) => {
            for (name, member) in members {
                decode_json_strings(member, &schema["properties"][name]);
            }
        }
        Value::Array(items) => {
            items.iter_mut().for_each(|item| decode_json_strings(item, &schema["items"]));
        }
        _ => {}
    }
}
