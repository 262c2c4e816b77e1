//! `filesystem_read_file`.

use encoding_rs::UTF_8;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::at_least_one;
use crate::audit::Audited;
use crate::base::{Answer, Code, Deferred, Digest, Result};
use crate::secrets;
use crate::tools::arguments::given;
use crate::tools::{Handle, Tool, WaitsFor};
use crate::workspace::text::{self, TextFormat};
use crate::workspace::{
    Excerpt, FileBody, FileRead, NextPage, ReadRange, ReadRequest, ReadStart, View,
};

pub(super) const TOOL: Tool = Tool {
    name: "filesystem_read_file",
    title: "Read a file",
    description: "Read a text file of any size, or an image. If `truncated`, go on from next_line or next_byte. \
                  `sha256` is the expected_hash for a later change.",
    classic: true,
    waits_for: WaitsFor::ChangesAndSecrets,
    audited: &[Audited::Subject("path"), Audited::Text("encoding")],
    handler: &Handle(read),
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    /// Relative to the workspace, or absolute inside it.
    path: String,
    /// Default 1. Negative counts from the end.
    start_line: Option<i64>,
    max_lines: Option<u64>,
    /// Offset from 0, instead of start_line.
    start_byte: Option<u64>,
    max_bytes: Option<u64>,
    /// For a file with no BOM, such as windows-1252. Default utf-8.
    encoding: Option<String>,
    /// Read a notebook as JSON, not as cells.
    raw: Option<bool>,
}

#[derive(Serialize)]
struct ReadResult<Body> {
    path: String,
    size: u64,
    sha256: Option<Digest>,
    #[serde(flatten)]
    body: Body,
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<String>,
}

#[derive(Serialize)]
struct TextFields {
    content: String,
    start_line: Option<u64>,
    end_line: Option<u64>,
    truncated: bool,
    #[serde(flatten)]
    next: Option<NextPage>,
    #[serde(skip_serializing_if = "Option::is_none")]
    encoding: Option<&'static str>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    lossy: bool,
}

#[derive(Serialize)]
struct ImageFields {
    mime_type: &'static str,
    truncated: bool,
}

fn read(view: &View, arguments: Arguments) -> Result<Deferred<Answer>> {
    let own_view = view.clone();
    let (view, path) = view.resolve_for_reading(&arguments.path)?;
    let range = ReadRange {
        start: start(&arguments)?,
        max_lines: at_least_one("max_lines", arguments.max_lines)?,
        max_bytes: at_least_one("max_bytes", arguments.max_bytes)?,
    };
    let encoding = text::encoding(given(arguments.encoding.as_deref()))?;
    let (shown, is_raw) = (view.shown(&path), arguments.raw.unwrap_or(false));
    let secrets = Box::new(move || secrets::known_values_without_scan(&own_view));
    let read = view.read(ReadRequest { path, range, encoding, is_raw, secrets })?;
    Ok(read.map(move |file| answer(shown, file, range.start)))
}

fn answer(
    path: String,
    FileRead { size, sha256, body, note }: FileRead,
    start: ReadStart,
) -> Answer {
    match body {
        FileBody::Image(image) => {
            let body = ImageFields { mime_type: image.mime_type, truncated: false };
            let result = ReadResult { path, size, sha256, body, message: note };
            Answer { image: Some(image), ..Answer::of(result) }
        }
        FileBody::Text(format, excerpt) => {
            let message = warning(format, &excerpt, start).or(note);
            let Excerpt { text, lossy, lines_before, lines, next } = excerpt;
            let body = TextFields {
                content: text,
                start_line: lines_before.map(|before| before + 1),
                end_line: lines_before.map(|before| before + lines),
                truncated: next.is_some(),
                next,
                encoding: Some(format.encoding.name()).filter(|_| format.encoding != UTF_8),
                lossy,
            };
            // A whole file needs no line numbers.
            let is_whole = lines_before == Some(0) && next.is_none();
            let unsaid: &[_] = if is_whole { &["size", "start_line", "end_line"] } else { &[] };
            Answer::of(ReadResult { path, size, sha256, body, message }).structured_only(unsaid)
        }
    }
}

/// Models often send both starts, one of them at its default.
fn start(arguments: &Arguments) -> Result<ReadStart> {
    let invalid = |message| Err(Code::InvalidArguments.error(message));
    match (arguments.start_line, arguments.start_byte) {
        (Some(0), _) => invalid("`start_line` counts from 1, or from -1 at the end."),
        (None, Some(byte)) | (Some(1), Some(byte @ 1..)) => Ok(ReadStart::Byte(byte)),
        (Some(_), Some(1..)) => invalid("Give `start_line` or `start_byte`, not both."),
        (Some(line @ ..0), _) => Ok(ReadStart::LastLines(line.unsigned_abs())),
        (line, _) => Ok(ReadStart::AfterLines(line.unwrap_or(1).unsigned_abs() - 1)),
    }
}

fn warning(format: TextFormat, excerpt: &Excerpt, start: ReadStart) -> Option<String> {
    match (start, excerpt.lines_before) {
        _ if excerpt.lossy => Some(format!(
            "Some bytes are not valid {} and are shown as U+FFFD. If the file has another \
             encoding, such as windows-1252, pass `encoding`.",
            format.encoding.name()
        )),
        (ReadStart::AfterLines(1..), Some(total)) if excerpt.lines == 0 => {
            Some(format!("The file ends at line {total}."))
        }
        _ => None,
    }
}
