//! The three-way merge that lets an undo keep a later edit of the same file.

use std::borrow::Cow;

use crate::base::limits::FILE_BYTES;
use crate::change::Node;
use crate::change::decoded_file::DecodedFile;
use crate::store::Content;
use crate::sys::replace::Access;

/// The file with the changes that both `ours` and `theirs` made to `base`, unless they overlap or
/// one of the three is not a file.
pub(crate) fn merge_files(base: &Node, ours: &Node, theirs: &Node) -> Option<Node> {
    let (
        Node::File(base, base_access),
        Node::File(ours, our_access),
        Node::File(theirs, their_access),
    ) = (base, ours, theirs)
    else {
        return None;
    };
    let keeps_our_mode = our_access.owner.is_some() && base_access.admits(*their_access);
    let mode = if keeps_our_mode { our_access.mode } else { their_access.mode };
    Some(Node::File(merge_contents(base, ours, theirs)?, Access { mode, ..*their_access }))
}

fn merge_contents(base: &Content, ours: &Content, theirs: &Content) -> Option<Content> {
    if base == ours || ours == theirs {
        return Some(theirs.clone());
    }
    if base == theirs {
        return Some(ours.clone());
    }
    let read = |content: &Content| match content.size() {
        size if size > FILE_BYTES as u64 => None,
        _ => content.read().ok().map(Cow::into_owned),
    };
    let sides = [read(base)?, read(ours)?, read(theirs)?];
    let is_utf16 = |bom: &[u8; 2]| sides.iter().all(|bytes| bytes.starts_with(bom));
    if is_utf16(b"\xff\xfe") || is_utf16(b"\xfe\xff") {
        let [base, ours, theirs] =
            sides.each_ref().map(|bytes| DecodedFile::open("", bytes, None).ok());
        let (base, ours, theirs) = (base?, ours?, theirs?);
        return theirs
            .save(merge_text([&base.text, &ours.text, &theirs.text])?)
            .ok()
            .map(Content::from);
    }
    merge_text(sides.each_ref().map(Vec::as_slice)).map(Content::from)
}

fn merge_text(sides @ [base, ours, theirs]: [&[u8]; 3]) -> Option<Vec<u8>> {
    if sides.iter().any(|text| memchr::memchr(0, text).is_some()) {
        return None;
    }
    diffy::merge_bytes(base, ours, theirs).ok()
}
