//! How much room text takes in a result. Clients limit a block as they receive it, which is after
//! JSON has escaped it.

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
    text.len() + text.bytes().map(added_by_escaping).sum::<usize>()
}

/// The longest start of `text` that takes at most `limit` bytes inside a JSON string.
pub(crate) fn json_prefix(text: &str, limit: usize) -> &str {
    let mut size = 0;
    let fitting = text.bytes().take_while(|&byte| {
        size += 1 + added_by_escaping(byte);
        size <= limit
    });
    &text[..text.floor_char_boundary(fitting.count())]
}

fn added_by_escaping(byte: u8) -> usize {
    match byte {
        b'"' | b'\\' | b'\n' | b'\r' | b'\t' | 0x08 | 0x0c => 1,
        0..0x20 => 5,
        _ => 0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_size_is_what_json_writes_and_a_prefix_is_the_longest_that_fits() {
        let text: String = ('\0'..='\u{ff}').chain(['🦀']).collect();
        assert_eq!(json_size(&text), serde_json::to_string(&text).unwrap().len() - 2);
        for limit in 0..json_size(&text) {
            let prefix = json_prefix(&text, limit);
            let longer = &text[..text.ceil_char_boundary(prefix.len() + 1)];
            assert!(json_size(prefix) <= limit && json_size(longer) > limit);
        }
    }
}
