//! The three-way merge that lets an undo keep a later edit of the same file.

use crate::base::limits::FILE_BYTES;
use crate::change::Node;
use crate::store::Content;
use crate::sys::replace::Access;

/// The file with the changes that both `ours` and `theirs` made to `base`, unless they overlap or
/// one of the three is not a file.
pub(super) fn merge_files(base: &Node, ours: &Node, theirs: &Node) -> Option<Node> {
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
    let text = |content: &Content| {
        if content.size() > FILE_BYTES as u64 {
            return None;
        }
        let bytes = content.read().ok()?.into_owned();
        Some(bytes).filter(|bytes| memchr::memchr(0, bytes).is_none())
    };
    diffy::merge_bytes(&text(base)?, &text(ours)?, &text(theirs)?).ok().map(Content::from)
}
