//! Reads the `*** Begin Patch` envelope.

use super::hunk::{self, Body};
use super::reader::PatchReader;
use super::{FilePatch, PatchTarget, unified};
use crate::base::Result;

pub(super) fn read<'a>(reader: &mut PatchReader<'a>, files: &mut Vec<FilePatch<'a>>) -> Result<()> {
    let (start, known) = (reader.number(), files.len());
    let opened = reader.take("*** Begin Patch").is_some();
    loop {
        while reader.peek(0).is_some_and(|line| line.trim().is_empty()) {
            reader.advance();
        }
        if reader.take("*** End Patch").is_some() || (!opened && reader.peek(0).is_none()) {
            break;
        }
        if reader.peek(0).is_none() {
            // The likely cause is a reply that was cut off, and half a file must not be written.
            return Err(reader.refuse_line(
                start,
                "is never closed by *** End Patch, so the patch may be cut short.",
            ));
        }
        let is_diff = reader.starts_diff(0);
        files.push(if is_diff { unified::read(reader, false)? } else { read_file(reader)? });
    }
    if files.len() == known {
        return Err(reader.refuse_line(start, "starts a patch with no file and no hunk."));
    }
    Ok(())
}

fn read_file<'a>(reader: &mut PatchReader<'a>) -> Result<FilePatch<'a>> {
    let start = reader.number();
    let mut named = |prefix| reader.take_exact(prefix).map(|name| name.trim_start().to_owned());
    let (target, body) = if let Some(name) = named("*** Add File:") {
        (PatchTarget::Create(name), Body::NewFile)
    } else if let Some(name) = named("*** Delete File:") {
        (PatchTarget::Delete(name), Body::Envelope)
    } else if let Some(name) = named("*** Update File:") {
        match named("*** Move to:") {
            Some(to) => (PatchTarget::Rename(name, to), Body::Envelope),
            None => (PatchTarget::Modify(name), Body::Envelope),
        }
    } else {
        return Err(reader.refuse(
            "is not understood. In a hunk or an added file, start each line with +, - or a space; \
             start each file with *** Add File:, *** Update File: or *** Delete File:.",
        ));
    };
    if let PatchTarget::Modify(name) = &target
        && reader.has_names(0)
        && reader.starts(2, "@@")
        && (0..2).all(|ahead| {
            let before = reader
                .peek(ahead)
                .and_then(|line| line.trim_end().strip_suffix(name.trim_end())?.get(4..));
            before.is_some_and(|prefix| matches!(prefix.trim_end_matches('/'), "" | "a" | "b"))
        })
    {
        // A diff's own header, which names the same file again.
        (0..2).for_each(|_| reader.advance());
    }
    let hunks = hunk::read_all(reader, body, true)?;
    if hunks.is_empty() && matches!(target, PatchTarget::Modify(_)) {
        return Err(reader.refuse_line(start, "is followed by no hunk."));
    }
    Ok(FilePatch { target, has_exact_names: false, deletes: false, executable: None, hunks })
}
