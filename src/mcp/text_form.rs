//! What `--results text` leaves out, because it tells a model nothing.

use serde_json::{Map, Value};

use crate::base::Answer;

/// The one flag whose `false` is news: a change that altered no byte.
const CHANGED: &str = "changed";

/// Removes what its producer marked, what repeats an argument, and every null and `false`.
pub(crate) fn trim(answer: &mut Answer, arguments: &Value) {
    let marked = &answer.structured_only;
    answer.fields.retain(|name, value| {
        let is_echo = !super::result::BULK_FIELDS.contains(&name.as_str())
            && arguments.get(name) == Some(value);
        !marked.contains(&name.as_str()) && !is_echo
    });
    remove_defaults(&mut answer.fields);
}

fn remove_defaults(members: &mut Map<String, Value>) {
    members.retain(|name, value| !value.is_null() && (*value != false || name == CHANGED));
    for value in members.values_mut() {
        match value {
            Value::Object(inner) => remove_defaults(inner),
            Value::Array(items) => {
                items.iter_mut().filter_map(Value::as_object_mut).for_each(remove_defaults)
            }
            _ => {}
        }
    }
}
