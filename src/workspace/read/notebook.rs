//! Shows a Jupyter notebook as its cells, with bulky outputs summed up.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use serde_json::Value;

use crate::base::limits::MIB;

/// A larger one is read as the JSON that it is.
pub(super) const MAX_FILE_BYTES: u64 = 64 * MIB as u64;
/// Of a cell's longer output, the start and the end are shown.
const MAX_OUTPUT_BYTES: usize = 2000;

#[derive(Deserialize)]
struct Notebook {
    cells: Vec<Cell>,
}

#[derive(Deserialize)]
struct Cell {
    cell_type: String,
    #[serde(default)]
    source: Value,
    outputs: Option<Vec<CellOutput>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct CellOutput {
    text: Value,
    /// By media type.
    data: BTreeMap<String, Value>,
    ename: Value,
    evalue: Value,
    traceback: Vec<String>,
}

pub(super) fn is_notebook(path: &str) -> bool {
    path.rsplit_once('.').is_some_and(|(_, extension)| extension.eq_ignore_ascii_case("ipynb"))
}

pub(super) fn render(json: &str) -> serde_json::Result<String> {
    let notebook: Notebook = serde_json::from_str(json)?;
    let mut text = String::new();
    for (at, cell) in notebook.cells.iter().enumerate() {
        let _ = writeln!(text, "--- cell {}: {} ---", at + 1, cell.cell_type);
        push_lines(&mut text, &joined(&cell.source));
        let mut outputs = String::new();
        for output in cell.outputs.iter().flatten() {
            output.write_to(&mut outputs);
        }
        if !outputs.is_empty() {
            let _ = writeln!(text, "--- output of cell {} ---", at + 1);
            push_lines(&mut text, &abridged(&outputs));
        }
    }
    Ok(text)
}

impl CellOutput {
    fn write_to(&self, text: &mut String) {
        static COLOURS: LazyLock<Regex> =
            LazyLock::new(|| Regex::new("\x1b\\[[0-9;]*[A-Za-z]").expect("it is a valid regex"));
        let mut push = |lines: &str| push_lines(text, &COLOURS.replace_all(lines, ""));
        push(&joined(&self.text));
        push(&self.data.get("text/plain").map(joined).unwrap_or_default());
        for (media_type, value) in self.data.iter().filter(|(name, _)| *name != "text/plain") {
            push(&format!("[{media_type}, {} bytes, left out]", joined(value).len()));
        }
        push(&self.traceback.join("\n"));
        if self.traceback.is_empty() && !self.ename.is_null() {
            push(&format!("{}: {}", joined(&self.ename), joined(&self.evalue)));
        }
    }
}

/// A notebook stores text as one string or as a list of lines.
fn joined(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(lines) => lines.iter().map(joined).collect(),
        other => other.to_string(),
    }
}

fn push_lines(text: &mut String, lines: &str) {
    text.push_str(lines);
    if !lines.is_empty() && !lines.ends_with('\n') {
        text.push('\n');
    }
}

fn abridged(output: &str) -> Cow<'_, str> {
    if output.len() <= MAX_OUTPUT_BYTES {
        return output.into();
    }
    let head = output.floor_char_boundary(MAX_OUTPUT_BYTES / 2);
    let tail = output.ceil_char_boundary(output.len() - MAX_OUTPUT_BYTES / 2);
    format!("{}\n[{} bytes left out]\n{}", &output[..head], tail - head, &output[tail..]).into()
}
