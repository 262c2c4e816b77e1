//! `filesystem_read_file`.

use encoding_rs::UTF_8;
use schemars::JsonSchema;
use serde::Deserialize;

use super::at_least_one;
use crate::audit::Audited;
use crate::base::{Answer, Code, Deferred, Result};
use crate::tools::arguments::given;
use crate::tools::{Handle, Tool};
use crate::workspace::text::{self, TextFormat};
use crate::workspace::{Body, Excerpt, Next, Range, Start, View};

pub(super) const TOOL: Tool = Tool {
    name: "filesystem_read_file",
    title: "Read a file",
    description: "Read a text file of any size, or an image. If `truncated`, go on from next_line or next_byte. \
                  `sha256` is the expected_hash for a later change.",
    classic: true,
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
}

fn read(view: &View, arguments: Arguments) -> Result<Deferred<Answer>> {
    let path = view.resolve(&arguments.path)?;
    let range = Range {
        start: start(&arguments)?,
        max_lines: at_least_one("max_lines", arguments.max_lines)?,
        max_bytes: at_least_one("max_bytes", arguments.max_bytes)?,
    };
    let encoding = text::encoding(given(arguments.encoding.as_deref()))?;
    Ok(view.read(&path, range, encoding)?.map(move |file| {
        let sha256 = file.sha256.map(|digest| digest.to_string());
        let answer = Answer::default()
            .with("path", path.as_str())
            .with("size", file.size)
            .with("sha256", sha256);
        match file.body {
            Body::Text(form, excerpt) => with_text(answer, form, excerpt, range.start),
            Body::Image(image) => {
                let answer = answer.with("mime_type", image.mime_type).with("truncated", false);
                Answer { image: Some(image), ..answer }
            }
        }
    }))
}

/// Models often send both starts, one of them at its default.
fn start(arguments: &Arguments) -> Result<Start> {
    let invalid = |message| Err(Code::InvalidArguments.error(message));
    match (arguments.start_line, arguments.start_byte) {
        (Some(0), _) => invalid("`start_line` counts from 1, or from -1 at the end."),
        (None, Some(byte)) | (Some(1), Some(byte @ 1..)) => Ok(Start::Byte(byte)),
        (Some(_), Some(1..)) => invalid("Give `start_line` or `start_byte`, not both."),
        (Some(line @ ..0), _) => Ok(Start::LastLines(line.unsigned_abs())),
        (line, _) => Ok(Start::AfterLines(line.unwrap_or(1).unsigned_abs() - 1)),
    }
}

fn with_text(answer: Answer, form: TextFormat, excerpt: Excerpt, start: Start) -> Answer {
    let Excerpt { text, lossy, lines_before, lines, next } = excerpt;
    let mut answer = answer
        .with("content", text)
        .with("start_line", lines_before.map(|before| before + 1))
        .with("end_line", lines_before.map(|before| before + lines))
        .with("truncated", next.is_some());
    answer = match next {
        Some(Next::Line(line)) => answer.with("next_line", line),
        Some(Next::Byte(byte)) => answer.with("next_byte", byte),
        None => answer,
    };
    if form.encoding != UTF_8 {
        answer = answer.with("encoding", form.encoding.name());
    }
    match (start, lines_before) {
        _ if lossy => answer.with("lossy", true).with(
            "message",
            format!(
                "Some bytes are not valid {} and are shown as U+FFFD. If the file has another \
                 encoding, such as windows-1252, pass `encoding`.",
                form.encoding.name()
            ),
        ),
        (Start::AfterLines(1..), Some(total)) if lines == 0 => {
            answer.with("message", format!("The file ends at line {total}."))
        }
        _ => answer,
    }
}
