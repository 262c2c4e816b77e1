//! Reads one page of a file. For text, memory stays flat whatever the file's size or the length of
//! its lines.

mod documents;
mod image;
mod notebook;
mod range;

use std::fs::File;
use std::io;

use encoding_rs::Encoding;

pub(crate) use range::{Excerpt, NextPage, ReadRange, ReadStart};

use super::digests::DigestCache;
use super::linked_secrets::LinkedSecrets;
use super::open::{self, Located};
use super::path::RelPath;
use super::text::{HEAD_BYTES, TextFormat};
use super::view::View;
use crate::base::limits::{FILE_BYTES, MIB};
use crate::base::{Cancel, Code, Deferred, Digest, Image, Result, ToolError};
use crate::masking::Secrets;
use crate::sys::tree::{StampCheck, has_change_times};
use range::FileBytes;

pub(crate) struct ReadRequest {
    pub path: RelPath,
    pub range: ReadRange,
    pub encoding: Option<&'static Encoding>,
    /// Whether a notebook or a PDF is to be read as it is stored.
    pub is_raw: bool,
    /// Asked only for a page that starts or ends inside a line.
    pub secrets: Box<dyn Fn() -> Secrets + Send>,
}

pub(crate) struct FileRead {
    pub size: u64,
    /// Absent for a file too large to change.
    pub sha256: Option<Digest>,
    pub body: FileBody,
    /// How the body differs from the file.
    pub note: Option<String>,
}

pub(crate) enum FileBody {
    Text(TextFormat, Excerpt),
    Image(Image),
}

impl View {
    pub(crate) fn read(&self, request: ReadRequest) -> Result<Deferred<FileRead>> {
        let stamps = StampCheck::begin_after(self.workspace.quiet);
        let (file, target) = self.open(&request.path)?;
        let status = target.status;
        let is_slow = status.stamp.size > image::MAX_SENT_BYTES
            || status.hard_linked
            || notebook::is_notebook(target.path.as_str());
        let view = self.clone();
        Deferred::background_if(is_slow, move |cancel| {
            let read = Reader { view: &view, request: &request, target: &target, cancel };
            let read = read.read(file, stamps);
            cancel.check()?;
            read
        })
    }
}

struct Reader<'a> {
    view: &'a View,
    request: &'a ReadRequest,
    target: &'a Located,
    cancel: &'a Cancel,
}

impl Reader<'_> {
    fn read(&self, file: File, stamps: StampCheck) -> Result<FileRead> {
        let (Located { path: target, status }, view) = (self.target, self.view);
        if let Some(secret) = LinkedSecrets::default().name_of(view, status, self.cancel)? {
            return Err(open::secret(&self.request.path, secret));
        }
        let is_worth_keeping = status.stamp.size >= DigestCache::LEAST_BYTES;
        let trusted =
            stamps.trusted(status.stamp).filter(|_| is_worth_keeping && has_change_times(&file));
        let failed = |error| self.failed(&error);
        let mut bytes = FileBytes::new(file, status.stamp.size, self.cancel).map_err(failed)?;
        let (size, head) = (bytes.size(), bytes.bytes(0, HEAD_BYTES).map_err(failed)?);
        if view.guards.is_secret_content(target.as_str(), head) {
            return Err(open::secret(&self.request.path, target.as_str()));
        }
        let (format, mime_type) =
            (TextFormat::of(head, self.request.encoding), image::mime_type(head));
        if mime_type.is_none() {
            self.require_text(format, head)?;
        }
        // Hashed first: if the file changes in between, the hash is the stale one, and an edit that
        // relies on it is refused.
        let mut sha256 = None;
        if size <= FILE_BYTES as u64 {
            sha256 =
                Some(view.workspace.digests.get_or(trusted, || bytes.digest()).map_err(failed)?);
        }
        let (body, note) = match mime_type {
            Some(mime_type) => self.image(bytes, mime_type)?,
            None => self.text(bytes, format).map_err(failed)?,
        };
        if let Some(digest) = sha256 {
            view.workspace.reads().note_read(target, digest);
        }
        Ok(FileRead { size, sha256, body, note })
    }

    fn require_text(&self, format: TextFormat, head: &[u8]) -> Result<()> {
        let is_binary = format.is_binary(head);
        match documents::describe(&self.view.shown(&self.request.path), head) {
            Some(what) if is_binary || !self.request.is_raw => Err(self.refusal(&what)),
            _ if is_binary => {
                Err(self
                    .refusal("is binary, not text. If it is UTF-16 with no BOM, pass `encoding`."))
            }
            _ => Ok(()),
        }
    }

    fn image(
        &self,
        mut bytes: FileBytes,
        mime_type: &'static str,
    ) -> Result<(FileBody, Option<String>)> {
        let size = bytes.size();
        if size > image::MAX_FILE_BYTES {
            let limit = image::MAX_FILE_BYTES / MIB as u64;
            return Err(self.refusal(&format!(
                "is an image above the limit of {limit} MiB. Make a smaller copy to look at."
            )));
        }
        let bytes = bytes.bytes(0, size as usize).map_err(|error| self.failed(&error))?;
        if size <= image::MAX_SENT_BYTES {
            return Ok((FileBody::Image(Image { mime_type, bytes: bytes.to_vec() }), None));
        }
        let (image, note) = image::shrink(bytes).map_err(|error| {
            self.refusal(&format!("is too large to send, and cannot be scaled down: {error}."))
        })?;
        Ok((FileBody::Image(image), Some(note)))
    }

    fn text(
        &self,
        mut bytes: FileBytes,
        format: TextFormat,
    ) -> io::Result<(FileBody, Option<String>)> {
        let (range, size, mut note) = (self.request.range, bytes.size(), None);
        let secrets = &*self.request.secrets;
        let budget = match self.view.settings.tools.whole_read_bytes {
            // In JSON, no byte takes more than six.
            Some(most) if size <= most => 6 * most as usize,
            _ => self.view.page_bytes(&self.request.path),
        };
        if notebook::is_notebook(self.target.path.as_str())
            && !self.request.is_raw
            && size <= notebook::MAX_FILE_BYTES
        {
            let (json, is_lossy) = format.decode(bytes.bytes(format.bom as u64, size as usize)?);
            match notebook::render(&json) {
                Ok(cells) => {
                    let cells = FileBytes::in_memory(cells.into_bytes(), self.cancel);
                    let mut excerpt =
                        cells.excerpt(TextFormat::of(b"", None), range, budget, secrets)?;
                    excerpt.lossy = is_lossy;
                    let note = "This notebook is shown as its cells. Edit a cell by the text of its \
                                source; set `raw` for the JSON.";
                    return Ok((FileBody::Text(format, excerpt), Some(note.to_owned())));
                }
                Err(error) => {
                    let cause = crate::base::abridge(&error.to_string());
                    note = Some(format!(
                        "It is shown as stored, not being a valid notebook: {cause}."
                    ));
                }
            }
        }
        Ok((FileBody::Text(format, bytes.excerpt(format, range, budget, secrets)?), note))
    }

    fn failed(&self, error: &io::Error) -> ToolError {
        ToolError::io(format_args!("Cannot read {}", self.request.path), error)
    }

    /// `what` completes a sentence about the file.
    fn refusal(&self, what: &str) -> ToolError {
        let (path, size) = (self.view.shown(&self.request.path), self.target.status.stamp.size);
        Code::BinaryFile.error(format!("{path} ({size} bytes) {what}"))
    }
}
