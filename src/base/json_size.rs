//! How much room text takes in a result. Clients limit a block as they receive it, which is after
//! JSON has escaped it.

use serde::Serialize;

/// The longest block that every common client passes on to its model whole.
const BLOCK_BYTES: usize = 40_000;

/// The room for bulk text in a result whose other fields take `other_fields` bytes.
pub(crate) fn bulk_budget(max_result_bytes: usize, other_fields: usize) -> usize {
    max_result_bytes.min(room_in_block(max_result_bytes, other_fields))
}

/// What a block has left beside `other_fields` bytes. A setting below the default limits only
/// the bulk text, or the other fields could leave none.
pub(crate) fn room_in_block(max_result_bytes: usize, other_fields: usize) -> usize {
    max_result_bytes.max(BLOCK_BYTES).saturating_sub(other_fields)
}

/// The bytes that `text` takes inside a JSON string.
pub(crate) fn json_size(text: &str) -> usize {
    // The sum for so few bytes fits in a byte, so the compiler adds 16 at once.
    let (blocks, rest) = text.as_bytes().as_chunks::<48>();
    let added =
        |bytes: &[u8]| usize::from(bytes.iter().copied().map(added_by_escaping).sum::<u8>());
    text.len() + blocks.iter().map(|block| added(block)).sum::<usize>() + added(rest)
}

/// The longest start of `text` that takes at most `limit` bytes inside a JSON string.
pub(crate) fn json_prefix(text: &str, limit: usize) -> &str {
    let mut size = 0;
    let fitting = text.bytes().take_while(|&byte| {
        size += 1 + usize::from(added_by_escaping(byte));
        size <= limit
    });
    &text[..text.floor_char_boundary(fitting.count())]
}

/// It has no branch, which would keep the compiler from working on many bytes at once.
fn added_by_escaping(byte: u8) -> u8 {
    // Backspace, tab, line feed, form feed and carriage return.
    let is_named_control = (0x08..=0x0d).contains(&byte) & (byte != 0x0b);
    let is_numbered = (byte < 0x20) & !is_named_control;
    u8::from(is_named_control | (byte == b'"') | (byte == b'\\')) + 5 * u8::from(is_numbered)
}

/// The first of `items` that fit in `max_bytes` as a JSON list.
pub(crate) fn as_many_as_fit<T: Serialize>(
    items: impl Iterator<Item = T>,
    max_bytes: usize,
) -> Vec<T> {
    let mut used = 0;
    let fitting = items.take_while(|item| {
        used += serde_json::to_vec(item).map_or(0, |json| json.len() + 1);
        used <= max_bytes
    });
    fitting.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_size_is_what_json_writes_and_a_prefix_is_the_longest_that_fits() {
        let text: String = ('\0'..='\u{ff}').chain(['🦀']).collect();
        assert_eq!(json_size(&text), serde_json::to_string(&text).unwrap().len() - 2);
        assert_eq!(json_size(&"\0".repeat(500)), 3000);
        for limit in 0..json_size(&text) {
            let prefix = json_prefix(&text, limit);
            let longer = &text[..text.ceil_char_boundary(prefix.len() + 1)];
            assert!(json_size(prefix) <= limit && json_size(longer) > limit);
        }
    }
}
