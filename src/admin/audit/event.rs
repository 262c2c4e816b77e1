//! An audit event in a few words, for `audit` and the console's history.

use serde_json::Value;

use crate::audit::Audited;
use crate::base::escape;
use crate::tools;

/// The arguments of the admin program's own events.
pub(super) const ADMIN_ARGUMENTS: &[Audited] = &[
    Audited::Program("program"),
    Audited::Words("args"),
    Audited::Words("words"),
    Audited::Subject("glob"),
    Audited::Subject("paths"),
    Audited::Subject("host"),
    Audited::AnyOtherText,
];

/// The columns of one event. Each is already escaped.
pub(in crate::admin) struct Columns {
    /// `2027-01-02 08:15:04`, in UTC.
    pub time: String,
    pub tool: String,
    pub action: String,
    pub subject: String,
    pub has_failed: bool,
}

impl Columns {
    pub(in crate::admin) fn of(event: &Value) -> Self {
        let text = |name| escape::line(event[name].as_str().unwrap_or("")).into_owned();
        Self {
            time: text("timestamp").chars().take(19).collect::<String>().replace('T', " "),
            tool: text("tool"),
            action: text("action"),
            subject: escape::line(&subject(event)).into_owned(),
            has_failed: has_failed(event),
        }
    }
}

pub(super) fn has_failed(event: &Value) -> bool {
    event["success"] == false || !event["error"].is_null()
}

/// What the event was about, and how it ended if that was badly.
fn subject(event: &Value) -> String {
    let tool = event["tool"].as_str().unwrap_or("").replace('.', "_");
    let declared = match event["action"].as_str() {
        Some("host") => Audited::OF_A_HOST,
        _ => tools::audited(&tool).unwrap_or(ADMIN_ARGUMENTS),
    };
    let shown = declared.iter().filter(|audited| audited.is_shown());
    let mut parts = Vec::new();
    for name in [Audited::SUMMARY].into_iter().chain(shown.filter_map(|audited| audited.name())) {
        collect_texts(&event["arguments"], name, false, &mut parts);
    }
    parts.dedup();
    if parts.is_empty() {
        let ids = ["request_id", "execution_id", "change_id", "rule"];
        parts.extend(ids.iter().find_map(|name| event[name].as_str()).map(str::to_owned));
    }
    parts.extend(
        event["returncode"].as_i64().filter(|code| *code != 0).map(|code| format!("(exit {code})")),
    );
    parts.extend(event["error"].as_str().map(|error| format!("({error})")));
    parts.join(" ")
}

/// Adds every text that stands under `name`, at any depth.
fn collect_texts(value: &Value, name: &str, is_under_name: bool, texts: &mut Vec<String>) {
    match value {
        Value::String(text) if is_under_name => texts.push(text.clone()),
        Value::Array(items) => {
            items.iter().for_each(|item| collect_texts(item, name, is_under_name, texts));
        }
        Value::Object(fields) => {
            fields.iter().for_each(|(key, field)| collect_texts(field, name, key == name, texts));
        }
        _ => {}
    }
}
