//! The secret values of an XML file, such as Maven's settings, in its elements and attributes.

use super::classify::{FoundValues, Selection};

const ENTITIES: [(&str, &str); 5] =
    [("&lt;", "<"), ("&gt;", ">"), ("&quot;", "\""), ("&apos;", "'"), ("&amp;", "&")];

pub(super) fn collect(text: &str, found: &mut FoundValues) {
    let mut last_name = "";
    for (key, written) in entries(text).filter(|(_, written)| !written.is_empty()) {
        // As in `<name>Private-Token</name><value>…</value>`.
        let key = if key == "value" { last_name } else { key };
        last_name = if matches!(key, "name" | "key") { written } else { "" };
        let unescape = |text: String, (entity, sign): &(&str, &str)| text.replace(entity, sign);
        for reading in [written, &ENTITIES.iter().fold(written.to_owned(), unescape)] {
            found.add_entry(key, reading, Selection::NamedOrOpaque);
        }
    }
}

/// Each attribute with its value, and each element with the text that it starts with.
fn entries(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.match_indices('<').flat_map(|(at, _)| {
        let rest = &text[at + 1..];
        let (tag, after) = rest.split_at(rest.find(['<', '>']).unwrap_or(rest.len()));
        let after = after.strip_prefix('>').unwrap_or_default().trim_start();
        let content = match after.strip_prefix("<![CDATA[") {
            Some(data) => data.split("]]>").next(),
            None => after.split('<').next(),
        };
        let element = tag.split_whitespace().next().filter(|name| !name.starts_with(['/', '!']));
        attributes(tag).chain(element.zip(content.map(str::trim)))
    })
}

fn attributes(mut tag: &str) -> impl Iterator<Item = (&str, &str)> {
    std::iter::from_fn(move || {
        let (before, after) = tag.split_at(tag.find(['"', '\''])?);
        let value;
        (value, tag) = after[1..].split_once(&after[..1])?;
        Some((before.trim_end_matches([' ', '=']).split_whitespace().next_back()?, value))
    })
}
