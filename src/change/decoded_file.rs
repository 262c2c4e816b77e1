//! A file as text to edit, and the way back to bytes. Saving the text unchanged gives the very
//! same bytes; a file for which that cannot hold is refused.

use std::borrow::Cow;
use std::cell::OnceCell;

use encoding_rs::{BIG5, Encoding, GBK, SHIFT_JIS, UTF_8, UTF_16BE, UTF_16LE};
use memchr::memmem;

use crate::base::{Code, Result, ToolError};
use crate::workspace::text::{self, TextFormat, count_newlines};

pub(super) const BOM: &str = "\u{feff}";

pub(super) struct DecodedFile<'a> {
    pub path: &'a str,
    /// UTF-8 without the BOM. With no encoding to go by, it is the file's bytes, whatever they are.
    pub text: Cow<'a, [u8]>,
    /// What the BOM or the caller says.
    encoding: Option<&'static Encoding>,
    bom: &'a [u8],
    /// Each of these takes a pass over the text, and may be asked for every line or match.
    undecoded: OnceCell<bool>,
    may_be_double_byte: OnceCell<bool>,
}

impl<'a> DecodedFile<'a> {
    /// A BOM decides the encoding, else `label`, else it is taken for UTF-8.
    pub(super) fn open(path: &'a str, bytes: &'a [u8], label: Option<&str>) -> Result<Self> {
        let named = text::encoding(label)?;
        let form = TextFormat::of(bytes, named);
        let (bom, body) = bytes.split_at(form.bom);
        let encoding = (form.bom > 0 || named.is_some()).then_some(form.encoding);
        if form.is_binary(bytes) {
            return Err(Code::BinaryFile.error(format!(
                "{path} holds binary data ({} bytes), so it cannot be edited as text. If it is \
                 UTF-16 with no BOM, use filesystem_edit with `encoding`.",
                bytes.len()
            )));
        }
        let mut document = Self {
            path,
            text: Cow::Borrowed(body),
            encoding,
            bom,
            undecoded: OnceCell::new(),
            may_be_double_byte: OnceCell::new(),
        };
        if let Some(encoding) = document.foreign_encoding() {
            let text = form.decode(body).0.into_owned().into_bytes();
            if !document.save(text.clone()).is_ok_and(|saved| saved == bytes) {
                return Err(Code::Encoding.error(format!(
                    "{path} would not survive being read and saved as {}, so it was left alone. \
                     Check the encoding.",
                    encoding.name()
                )));
            }
            document.text = Cow::Owned(text);
        }
        Ok(document)
    }

    /// The bytes of a new file.
    pub(super) fn create(path: &str, content: String, label: Option<&str>) -> Result<Vec<u8>> {
        let mut document = DecodedFile::open(path, b"", label)?;
        // Without a BOM nothing would read UTF-16 as text.
        if document.encoding.is_some_and(is_utf16) && !content.starts_with(BOM) {
            document.bom =
                if document.encoding == Some(UTF_16LE) { b"\xff\xfe" } else { b"\xfe\xff" };
        }
        document.save(content.into_bytes())
    }

    /// `content` in the encoding, BOM and uniform line ending of the `old` file.
    pub(super) fn overwrite(path: &str, old: &[u8], content: String) -> Result<Vec<u8>> {
        let document = match DecodedFile::open(path, old, None) {
            Err(error) if error.code == Code::BinaryFile => return Ok(content.into_bytes()),
            opened => opened?,
        };
        document.check_holds(&content)?;
        let content = document.without_bom(&content);
        let crlf = memmem::find_iter(&document.text, b"\r\n").count();
        let text = if crlf > 0 && crlf == count_newlines(&document.text) {
            content.replace("\r\n", "\n").replace('\n', "\r\n")
        } else {
            content.to_owned()
        };
        document.save(text.into_bytes())
    }

    /// Text that was sent with the file's BOM in front means the text after it.
    pub(super) fn without_bom<'t>(&self, sent: &'t str) -> &'t str {
        sent.strip_prefix(BOM).filter(|_| !self.bom.is_empty()).unwrap_or(sent)
    }

    /// Makes a UTF-8 BOM part of the text, for a patch that spells it out.
    pub(super) fn expose_bom(&mut self) {
        if self.bom == BOM.as_bytes() {
            self.text = Cow::Owned([std::mem::take(&mut self.bom), &self.text].concat());
        }
    }

    /// Other text in this file's form, such as a part of it.
    pub(super) fn with_text(&self, text: Vec<u8>) -> Self {
        Self {
            text: Cow::Owned(text),
            undecoded: self.is_undecoded().into(),
            may_be_double_byte: self.may_be_double_byte().into(),
            ..*self
        }
    }

    /// Whether the file is not UTF-8, and nothing says what it is. Models say UTF-8 by habit, so that
    /// is believed only of a file with more of its characters than stray bytes.
    pub(super) fn is_undecoded(&self) -> bool {
        let is_invalid = || Encoding::utf8_valid_up_to(&self.text) < self.text.len();
        let is_mostly_valid = || {
            let votes = self.text.utf8_chunks().map(|chunk| {
                let valid = chunk.valid().chars().filter(|c| !c.is_ascii()).count();
                valid as isize - chunk.invalid().len() as isize
            });
            votes.sum::<isize>() > 0
        };
        *self.undecoded.get_or_init(|| match self.encoding {
            None => is_invalid(),
            Some(named) => {
                named == UTF_8 && self.bom.is_empty() && is_invalid() && !is_mostly_valid()
            }
        })
    }

    fn may_be_double_byte(&self) -> bool {
        let decodes = |encoding: &&'static Encoding| {
            encoding.decode_without_bom_handling_and_without_replacement(&self.text).is_some()
        };
        self.is_undecoded()
            && *self.may_be_double_byte.get_or_init(|| [SHIFT_JIS, GBK, BIG5].iter().any(decodes))
    }

    /// Refuses a match at `start` that may begin with the second byte of a character, which in
    /// some encodings can look like an ASCII letter or sign.
    pub(super) fn check_boundary(&self, start: usize) -> Result<()> {
        let text = &*self.text;
        let high_bytes_before = text[..start].iter().rev().take_while(|&&byte| byte > 0x80);
        if matches!(text[start], b'@'..=b'~')
            && high_bytes_before.count() % 2 == 1
            && self.may_be_double_byte()
        {
            return Err(Code::Encoding.error(format!(
                "{} is not UTF-8, and the match on line {} may start in the middle of a character. \
                 Give its `encoding`, such as shift_jis, gbk or windows-1252.",
                self.path,
                count_newlines(&text[..start]) + 1
            )));
        }
        Ok(())
    }

    /// Refuses text that cannot be saved. In an unknown encoding only ASCII can be trusted to mean
    /// the same.
    pub(super) fn check_holds(&self, new_text: &str) -> Result<()> {
        if let Some(encoding) = self.foreign_encoding().filter(|&encoding| !is_utf16(encoding)) {
            return self.encode(new_text, encoding).map(drop);
        }
        match new_text.chars().find(|c| !c.is_ascii()) {
            Some(character) if self.is_undecoded() => Err(Code::Encoding.error(format!(
                "{} is not UTF-8, so there is no telling how {character:?} is stored in it. Use \
                 filesystem_edit with `encoding` (such as windows-1252), or filesystem_write_file \
                 with `exact` to turn the file into UTF-8.",
                self.path
            ))),
            _ => Ok(()),
        }
    }

    /// The file's bytes with `text` in place of its own.
    pub(super) fn save(&self, text: Vec<u8>) -> Result<Vec<u8>> {
        let body = match self.foreign_encoding() {
            Some(encoding) => self.encode(&String::from_utf8_lossy(&text), encoding)?,
            None => text,
        };
        Ok(if self.bom.is_empty() { body } else { [self.bom, &body].concat() })
    }

    fn foreign_encoding(&self) -> Option<&'static Encoding> {
        self.encoding.filter(|&encoding| encoding != UTF_8)
    }

    fn encode(&self, text: &str, encoding: &'static Encoding) -> Result<Vec<u8>> {
        // encoding_rs reads UTF-16 but does not write it.
        if is_utf16(encoding) {
            let bytes = if encoding == UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes };
            return Ok(text.encode_utf16().flat_map(bytes).collect());
        }
        faithfully_encoded(text, encoding).ok_or_else(|| self.cannot_hold(text, encoding))
    }

    fn cannot_hold(&self, text: &str, encoding: &'static Encoding) -> ToolError {
        let lacking = |c: &char| {
            !c.is_ascii() && faithfully_encoded(c.encode_utf8(&mut [0; 4]), encoding).is_none()
        };
        Code::Encoding.error(format!(
            "The encoding of {}, {}, cannot hold {:?}. Leave that character out, or write it as an escape.",
            self.path,
            encoding.name(),
            text.chars().find(lacking).unwrap_or(char::REPLACEMENT_CHARACTER)
        ))
    }
}

/// The bytes that read back as `text`. The Japanese encoders would store a `¥` as a backslash.
fn faithfully_encoded(text: &str, encoding: &'static Encoding) -> Option<Vec<u8>> {
    let (bytes, _, lacks_some) = encoding.encode(text);
    let reads_back = || encoding.decode_without_bom_handling(&bytes).0 == text;
    (!lacks_some && (encoding.is_single_byte() || reads_back())).then(|| bytes.into_owned())
}

fn is_utf16(encoding: &'static Encoding) -> bool {
    encoding == UTF_16LE || encoding == UTF_16BE
}

/// The lines of `text`, each with its ending.
pub(super) fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    imara_diff::sources::byte_lines(text)
}

/// A line's text, and its ending: LF, CRLF or none.
pub(super) fn split_ending(line: &[u8]) -> (&[u8], &[u8]) {
    let length = match line {
        [.., b'\r', b'\n'] => 2,
        [.., b'\n'] => 1,
        _ => 0,
    };
    line.split_at(line.len() - length)
}
