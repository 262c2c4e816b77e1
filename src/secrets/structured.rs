//! The secret values of a JSON, YAML or TOML document: those under a secret-sounding key.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Map, Value};

use super::classify::{Evidence, FoundValues, Selection};
use super::key_names::{SECRET_KEY, is_secret_key, names_a_setting};
use super::shapes::is_name;
use crate::masking::sounds_secret;

/// Keys that say nothing themselves, so that what is around them decides.
const NEUTRAL_KEYS: [&str; 6] = ["value", "result", "content", "data", "default", "plaintext"];

pub(super) fn collect(document: &Value, found: &mut FoundValues) {
    visit(document, "", false, found);
}

/// `is_marked` says whether something around `value` calls it secret.
fn visit(value: &Value, key: &str, is_marked: bool, found: &mut FoundValues) {
    match value {
        Value::Object(fields) => visit_object(fields, key, is_marked, found),
        Value::Array(items) => items.iter().for_each(|item| visit(item, key, is_marked, found)),
        Value::Number(number) => found.add_entry(key, &number.to_string(), Selection::Named),
        Value::String(text) => match serde_json::from_str(text) {
            Ok(inner @ Value::Object(_)) => visit(&inner, key, false, found),
            _ => {
                found.add_entry(key, text, Selection::Named);
                if is_secret_key(key) {
                    add_decoded(key, text, found);
                }
            }
        },
        Value::Null | Value::Bool(_) => {}
    }
}

fn visit_object(fields: &Map<String, Value>, key: &str, is_marked: bool, found: &mut FoundValues) {
    let text = |name| fields.get(name).and_then(Value::as_str).unwrap_or_default();
    let is_marked = is_secret_key(key)
        || fields.get("sensitive") == Some(&Value::Bool(true))
        || ["name", "key", "type"].into_iter().any(|name| is_secret_key(text(name)))
        // Terraform keeps a resource's values two levels below its type.
        || is_marked && matches!(key, "instances" | "attributes");
    // Composer, Docker and npm keep tokens under the name of their host.
    let is_by_host = |name: &str| is_secret_key(key) && name.contains('.');
    let is_kubernetes_secret = text("kind") == "Secret";
    for (name, value) in fields {
        match value {
            Value::Object(entries)
                if is_kubernetes_secret && matches!(&**name, "data" | "stringData")
                    || matches!(key, "secrets" | "passwords" | "tokens") && name == "data" =>
            {
                for (name, entry) in entries.iter().filter(|(name, it)| !is_setting(name, it)) {
                    visit(entry, if is_secret_key(name) { name } else { SECRET_KEY }, false, found);
                }
            }
            _ if is_marked && NEUTRAL_KEYS.contains(&&**name) || is_by_host(name) => {
                visit(value, SECRET_KEY, false, found);
            }
            Value::String(_)
                if matches!(key, "secrets" | "passwords" | "tokens") && name != "name" =>
            {
                visit(value, SECRET_KEY, false, found);
            }
            _ => visit(value, name, is_marked, found),
        }
    }
}

/// Whether an entry among secrets is plainly none, as `username: application` is.
fn is_setting(key: &str, value: &Value) -> bool {
    let is_plain = |text: &str| is_name(decoded(text).as_deref().unwrap_or(text).trim_end());
    names_a_setting(key) && !sounds_secret(key) && value.as_str().is_some_and(is_plain)
}

/// Kubernetes stores values in base64, and Docker and npm `user:password`.
pub(super) fn add_decoded(key: &str, encoded: &str, found: &mut FoundValues) {
    if let Some(text) = decoded(encoded) {
        let password = text.split_once(':').map_or(&*text, |(_, password)| password);
        found.add(password, Evidence::of(key, password, Selection::Named));
    }
}

fn decoded(base64: &str) -> Option<String> {
    let text = String::from_utf8(STANDARD.decode(base64).ok()?).ok()?;
    Some(text).filter(|text| !text.contains(|c: char| c < '\t'))
}
