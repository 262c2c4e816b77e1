//! Reads one page of a file. Memory stays flat whatever the file's size or the length of its lines.

use std::io;

use encoding_rs::Encoding;

use super::digests::DigestCache;
use super::linked_secrets::LinkedSecrets;
use super::open::{self, Located};
use super::path::RelPath;
use super::range::{Excerpt, Range, Source};
use super::text::{HEAD_BYTES, TextFormat};
use super::view::View;
use crate::base::limits::{FILE_BYTES, MIB};
use crate::base::{Code, Deferred, Digest, Image, Result, ToolError};
use crate::config::Profile;
use crate::sys::tree::{StampCheck, has_change_times};

const MAX_IMAGE_BYTES: u64 = 4 * MIB as u64;
/// Profile `toolhub` returns a file of up to this size whole, whatever the size of a result.
const CLASSIC_WHOLE_BYTES: u64 = 256 << 10;

pub(crate) struct FileRead {
    pub size: u64,
    /// Absent for a file too large to change.
    pub sha256: Option<Digest>,
    pub body: Body,
}

pub(crate) enum Body {
    Text(TextFormat, Excerpt),
    Image(Image),
}

impl View {
    pub(crate) fn read(
        &self,
        path: &RelPath,
        range: Range,
        encoding: Option<&'static Encoding>,
    ) -> Result<Deferred<FileRead>> {
        let stamps = StampCheck::begin_after(self.workspace.quiet);
        let (file, Located { path: target, status }) = self.open(path)?;
        let size = status.stamp.size;
        let trusted = stamps
            .trusted(status.stamp)
            .filter(|_| size >= DigestCache::LEAST_BYTES && has_change_times(&file));
        let whole = self.settings.tools.profile == Profile::Toolhub && size <= CLASSIC_WHOLE_BYTES;
        // No encoding makes more than three bytes of UTF-8 out of one.
        let budget = if whole {
            3 * CLASSIC_WHOLE_BYTES as usize
        } else {
            self.settings.tools.max_result_bytes
        };
        let (view, path) = (self.clone(), path.clone());
        Deferred::background_if(size > Source::IN_MEMORY || status.hard_linked, move |cancel| {
            if let Some(secret) = LinkedSecrets::default().name_of(&view, &status, cancel)? {
                return Err(open::secret(&path, secret));
            }
            let hash =
                |source: &mut Source| view.workspace.digests.get_or(trusted, || source.digest());
            let failed = |error| ToolError::io(format_args!("Cannot read {path}"), &error);
            let mut source = Source::new(file, size, cancel).map_err(failed)?;
            let head = source.bytes(0, HEAD_BYTES).map_err(failed)?;
            if view.guards.is_secret_content(target.as_str(), head) {
                return Err(open::secret(&path, target.as_str()));
            }
            let read = read(source, hash, range, encoding, budget);
            cancel.check()?;
            match read.map_err(failed)? {
                Ok(read) => {
                    if let Some(digest) = read.sha256 {
                        view.workspace.reads().note_read(&target, digest);
                    }
                    Ok(read)
                }
                Err(what) => Err(Code::BinaryFile.error(format!("{path} ({size} bytes) {what}"))),
            }
        })
    }
}

/// The inner error completes a sentence about a file that is not text.
fn read(
    mut source: Source,
    hash: impl FnOnce(&mut Source) -> io::Result<Digest>,
    range: Range,
    encoding: Option<&'static Encoding>,
    budget: usize,
) -> io::Result<Result<FileRead, &'static str>> {
    let size = source.size();
    let head = source.bytes(0, HEAD_BYTES)?;
    let form = TextFormat::of(head, encoding);
    let image = image_type(head);
    if image.is_some() && size > MAX_IMAGE_BYTES {
        return Ok(Err("is an image above the limit of 4 MiB. Make a smaller copy to look at."));
    }
    if image.is_none() && form.is_binary(head) {
        return Ok(Err("is binary, not text. If it is UTF-16 with no BOM, pass `encoding`."));
    }
    // Hashed first: if the file changes in between, the hash is the stale one, and an edit that
    // relies on it is refused.
    let sha256 = (size <= FILE_BYTES as u64).then(|| hash(&mut source)).transpose()?;
    let body = match image {
        Some(mime_type) => {
            Body::Image(Image { mime_type, bytes: source.bytes(0, size as usize)?.to_vec() })
        }
        None => Body::Text(form, source.excerpt(form, range, budget)?),
    };
    Ok(Ok(FileRead { size, sha256, body }))
}

fn image_type(head: &[u8]) -> Option<&'static str> {
    // Two of the signatures are plain letters, with which a text may start too.
    let is_text =
        || head.iter().take(32).all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace());
    match head {
        [0x89, b'P', b'N', b'G', b'\r', b'\n', 0x1a, b'\n', ..] => Some("image/png"),
        [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
        [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] if !is_text() => Some("image/gif"),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] if !is_text() => {
            Some("image/webp")
        }
        _ => None,
    }
}
