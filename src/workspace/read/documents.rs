//! Names the documents that cannot be read as text, with a command that converts each.

/// Completes a sentence about the file at `path`, if it is a PDF or an Office file.
pub(super) fn describe(path: &str, head: &[u8]) -> Option<String> {
    let extension = path.rsplit_once('.').map_or("", |(_, extension)| extension).to_lowercase();
    let is_office = head.starts_with(b"PK\x03\x04") || head.starts_with(b"\xd0\xcf\x11\xe0");
    let file = if path.starts_with('-') { format!("./{path}") } else { path.to_owned() };
    let file = shlex::try_quote(&file).ok()?;
    let convert = |format| format!("soffice --headless --convert-to {format} --outdir /tmp {file}");
    let (kind, command) = match extension.as_str() {
        _ if head.starts_with(b"%PDF-") => ("a PDF", format!("pdftotext -layout {file} -")),
        _ if !is_office => return None,
        "docx" => ("a Word document", format!("pandoc -t plain {file}")),
        "odt" => ("an OpenDocument text", format!("pandoc -t plain {file}")),
        "doc" | "docm" | "dotx" => ("a Word document", format!("soffice --headless --cat {file}")),
        "xlsx" | "xlsm" | "xlsb" | "xls" => ("an Excel workbook", convert("csv")),
        "ods" => ("an OpenDocument spreadsheet", convert("csv")),
        "pptx" | "pptm" | "ppt" => ("a PowerPoint presentation", convert("html")),
        "odp" => ("an OpenDocument presentation", convert("html")),
        _ => return None,
    };
    Some(format!("is {kind}, not text. A command such as `{command}` converts it."))
}
