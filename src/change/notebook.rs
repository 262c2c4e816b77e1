//! Edits a Jupyter notebook by the source of its cells, as it is read. Only the `source` values
//! that change are written anew, in the layout that they had.

use std::collections::HashMap;
use std::ops::Range;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::decoded_file::{BOM, DecodedFile};
use super::replace::{Replacement, replace};
use crate::base::{Code, Result, ToolError};

#[derive(Deserialize)]
struct NotebookJson<'a> {
    #[serde(borrow)]
    cells: Vec<CellJson<'a>>,
}

#[derive(Deserialize)]
struct CellJson<'a> {
    #[serde(borrow)]
    source: &'a RawValue,
}

struct CellSource<'a> {
    text: String,
    /// Where its JSON is in the file.
    span: Range<usize>,
    /// How each line is spelt there, if it is a list of lines.
    spellings: Option<HashMap<String, &'a str>>,
}

pub(super) fn has_notebook_name(path: &str) -> bool {
    path.rsplit_once('.').is_some_and(|(_, extension)| extension.eq_ignore_ascii_case("ipynb"))
}

/// Refuses to turn a notebook into something that Jupyter could not open.
pub(super) fn check_still_json(path: &str, old: &[u8], new: &[u8]) -> Result<()> {
    match parse_json(new) {
        Err(error) if str::from_utf8(old).ok().and_then(cells).is_some() => {
            Err(Code::InvalidArguments.error(format!(
                "{path} is a notebook, and this would not leave valid JSON ({error}). Use \
             filesystem_edit with the text of a cell, as filesystem_read_file shows it."
            )))
        }
        _ => Ok(()),
    }
}

/// Adds, to the refusal of an edit as plain text, why the file's cells could not be matched.
pub(super) fn explain_plain_text(bytes: &[u8], refusal: ToolError) -> ToolError {
    match parse_json(bytes) {
        Err(cause) if refusal.code == Code::NoMatch => refusal.code.error(format!(
            "The notebook is not valid JSON ({cause}), so it is matched as plain text. {refusal}"
        )),
        _ => refusal,
    }
}

fn parse_json(bytes: &[u8]) -> serde_json::Result<IgnoredAny> {
    serde_json::from_slice(bytes.strip_prefix(BOM.as_bytes()).unwrap_or(bytes))
}

/// The notebook after the replacement. `None` if the file is to be edited as plain text: it is no
/// notebook, or `old_text` is in no cell and quotes its JSON.
pub(super) fn replace_in_cells(
    path: &str,
    bytes: &[u8],
    replacement: &Replacement,
) -> Option<Result<Vec<u8>>> {
    let json = str::from_utf8(bytes).ok()?;
    let cells = cells(json)?;
    let old = replacement.old_text.replace("\r\n", "\n");
    let matching: Vec<(usize, &CellSource)> = (1..)
        .zip(&cells)
        .filter(|(_, cell)| !old.is_empty() && cell.text.replace("\r\n", "\n").contains(&old))
        .collect();
    if matching.is_empty() && old.contains('"') && json.replace("\r\n", "\n").contains(&old) {
        return None;
    }
    Some(match &matching[..] {
        [] => Err(no_match(path, &cells, replacement)),
        [(first, _), (second, _), ..] if !replacement.all => {
            Err(Code::AmbiguousMatch.error(format!(
                "old_text matches in {} cells of {path}, first in cells {first} and {second}. Add \
             surrounding text until it matches once, or set `all`.",
                matching.len()
            )))
        }
        _ => rewrite(path, json, &matching, replacement),
    })
}

fn rewrite(
    path: &str,
    json: &str,
    cells: &[(usize, &CellSource)],
    replacement: &Replacement,
) -> Result<Vec<u8>> {
    let (mut out, mut copied) = (String::with_capacity(json.len()), 0);
    for (number, cell) in cells {
        let name = format!("cell {number} of {path}");
        let text = replace(&DecodedFile::open(&name, cell.text.as_bytes(), None)?, replacement)?;
        out.push_str(&json[copied..cell.span.start]);
        out.push_str(&cell.spell(json, &String::from_utf8_lossy(&text)));
        copied = cell.span.end;
    }
    Ok((out + &json[copied..]).into_bytes())
}

/// The refusal that plain text would get, which shows the nearest lines.
fn no_match(path: &str, cells: &[CellSource], replacement: &Replacement) -> ToolError {
    let name = format!("the cells of {path}");
    let text: String = cells.iter().flat_map(|cell| [cell.text.as_str(), "\n\n"]).collect();
    let refusal =
        DecodedFile::open(&name, text.as_bytes(), None).and_then(|all| replace(&all, replacement));
    refusal.err().unwrap_or_else(|| {
        Code::NoMatch.error(format!(
            "old_text runs past the end of a cell of {path}. Edit one cell at a time."
        ))
    })
}

fn cells(json: &str) -> Option<Vec<CellSource<'_>>> {
    let notebook: NotebookJson = serde_json::from_str(json.trim_start_matches(BOM)).ok()?;
    notebook.cells.iter().map(|cell| CellSource::of(cell.source.get(), json)).collect()
}

impl<'a> CellSource<'a> {
    /// `source` is a part of `json`.
    fn of(source: &'a str, json: &str) -> Option<Self> {
        let start = source.as_ptr().addr() - json.as_ptr().addr();
        let span = start..start + source.len();
        if let Ok(text) = serde_json::from_str(source) {
            return Some(Self { text, span, spellings: None });
        }
        let (mut text, mut spellings) = (String::new(), HashMap::new());
        for spelt in serde_json::from_str::<Vec<&RawValue>>(source).ok()? {
            let line: String = serde_json::from_str(spelt.get()).ok()?;
            text.push_str(&line);
            spellings.insert(line, spelt.get());
        }
        Some(Self { text, span, spellings: Some(spellings) })
    }

    /// `text` as JSON, laid out as this source is in `json`.
    fn spell(&self, json: &str, text: &str) -> String {
        let quote = |text: &str| serde_json::Value::from(text).to_string();
        let Some(spellings) = &self.spellings else {
            return quote(text);
        };
        if text.is_empty() {
            return "[]".to_owned();
        }
        let inside = &json[self.span.start + 1..self.span.end - 1];
        let opening = &inside[..inside.len() - inside.trim_start().len()];
        let closing = &inside[inside.trim_end().len()..];
        let lines = text
            .split_inclusive('\n')
            .map(|line| spellings.get(line).map_or_else(|| quote(line), |&spelt| spelt.to_owned()));
        format!("[{opening}{}{closing}]", lines.collect::<Vec<_>>().join(&format!(",{opening}")))
    }
}
