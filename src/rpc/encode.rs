//! Writes messages as JSON, each on one line, without the newline.

use serde::Serialize;
use serde_json::{Map, Value};

use super::{Id, RpcError};
use crate::base::Answer;

pub(crate) fn result(out: &mut Vec<u8>, id: &Id, result: &Answer) {
    open(out, Some(id.as_json()));
    push(out, &["\"result\":"]);
    answer(out, result);
    out.push(b'}');
}

/// `id` is JSON text; with `None` the member is left out.
pub(crate) fn error(out: &mut Vec<u8>, id: Option<&str>, error: &RpcError) {
    open(out, id);
    close(out, "error", error);
}

pub(crate) fn notification(out: &mut Vec<u8>, method: &'static str, params: &impl Serialize) {
    open(out, None);
    push(out, &["\"method\":\"", method, "\","]);
    close(out, "params", params);
}

/// An answer as JSON text.
pub(crate) fn text(result: &Answer) -> String {
    let mut out = Vec::new();
    answer(&mut out, result);
    String::from_utf8(out).expect("JSON made of strings is UTF-8")
}

fn answer(out: &mut Vec<u8>, result: &Answer) {
    object(out, &result.fields);
    for (name, json) in &result.encoded {
        out.pop();
        let comma = if out.ends_with(b"{") { "" } else { "," };
        push(out, &[comma, "\"", name, "\":", json, "}"]);
    }
}

/// As serde_json writes it, but for the speed of escaping, which is most of a large result's cost.
fn value(out: &mut Vec<u8>, json: &Value) {
    match json {
        Value::String(text) => json_escape_simd::escape_into(text, out),
        Value::Array(items) => separated(out, *b"[]", items, value),
        Value::Object(members) => object(out, members),
        scalar => serialise(out, scalar),
    }
}

fn object(out: &mut Vec<u8>, members: &Map<String, Value>) {
    separated(out, *b"{}", members, |out, (name, member)| {
        json_escape_simd::escape_into(name, out);
        out.push(b':');
        value(out, member);
    });
}

fn separated<T>(
    out: &mut Vec<u8>,
    [opening, closing]: [u8; 2],
    items: impl IntoIterator<Item = T>,
    write: impl Fn(&mut Vec<u8>, T),
) {
    out.push(opening);
    for (index, item) in items.into_iter().enumerate() {
        out.extend((index > 0).then_some(b','));
        write(out, item);
    }
    out.push(closing);
}

fn open(out: &mut Vec<u8>, id: Option<&str>) {
    push(out, &["{\"jsonrpc\":\"2.0\","]);
    if let Some(id) = id {
        push(out, &["\"id\":", id, ","]);
    }
}

fn close(out: &mut Vec<u8>, name: &str, member: &impl Serialize) {
    push(out, &["\"", name, "\":"]);
    serialise(out, member);
    out.push(b'}');
}

fn serialise(out: &mut Vec<u8>, json: &impl Serialize) {
    serde_json::to_writer(out, json).expect("a message is JSON, and a vector takes any bytes");
}

fn push(out: &mut Vec<u8>, pieces: &[&str]) {
    pieces.iter().for_each(|piece| out.extend_from_slice(piece.as_bytes()));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_character_is_written_as_serde_json_writes_it_at_every_offset() {
        let all: String = ('\0'..='\u{2100}').chain(['\u{10ffff}']).collect();
        let texts: Vec<String> =
            (0..70).flat_map(|pad| ["x".repeat(pad) + "\n", "x".repeat(pad) + &all]).collect();
        let json = serde_json::json!({"\"": texts, "empty": [{}, [], ""], "scalars": [null, true, -1, 0.5]});
        let expected = json.to_string();
        assert!(text(&json.into()) == expected);
    }

    #[test]
    fn encoded_members_join_the_object() {
        let lists =
            |answer: Answer| text(&answer.with_list("a", &["1"]).with_list("b", &["\"{\""]));
        assert_eq!(lists(Answer::default()), r#"{"a":[1],"b":["{"]}"#);
        assert_eq!(lists(serde_json::json!({"x": "{"}).into()), r#"{"x":"{","a":[1],"b":["{"]}"#);
    }
}
