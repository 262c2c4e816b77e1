//! Notebooks, PDFs and Office files.

use super::*;

#[test]
fn a_notebook_reads_as_its_cells_with_bulky_outputs_summed_up() {
    let outputs = json!([
        {"output_type": "stream", "text": vec!["a long log line\n"; 1000]},
        {"output_type": "display_data", "data": {"image/png": "A".repeat(90_000), "text/plain": ["<Figure>"]}},
        {"output_type": "error", "traceback": ["\u{1b}[0;31mKeyError\u{1b}[0m: 'x'"]},
    ]);
    let notebook = json!({"nbformat": 4, "cells": [
        {"cell_type": "markdown", "source": "# Café"},
        {"cell_type": "code", "source": ["import os\n", "print(\"x\")"], "outputs": outputs},
    ]});
    let scratch = Scratch::new();
    scratch.write("a.ipynb", format!("\u{feff}{notebook:#}").replace('\n', "\r\n"));
    scratch.write("broken.ipynb", "<<<<<<< HEAD\n");
    let mut server = scratch.serve();
    let reply = server.call(READ, json!({"path": "a.ipynb"})).ok();
    let cells = reply.text("content");
    let start = "--- cell 1: markdown ---\n# Café\n--- cell 2: code ---\nimport os\nprint(\"x\")\n";
    assert!(cells.starts_with(start) && cells.len() < 2300, "{cells}");
    assert!(cells.ends_with("<Figure>\n[image/png, 90000 bytes, left out]\nKeyError: 'x'\n"));
    let line = json!({"path": "a.ipynb", "start_line": 4, "max_lines": 1});
    assert_eq!(server.call(READ, line)["content"], "import os\n");
    let raw = server.call(READ, json!({"path": "a.ipynb", "raw": true}));
    assert!(raw.text("content").starts_with("{\r\n") && raw["sha256"] == reply["sha256"]);
    let broken = server.call(READ, json!({"path": "broken.ipynb"})).ok().says("not being a valid");
    assert_eq!(broken["content"], "<<<<<<< HEAD\n");
}

#[test]
fn a_document_is_named_with_a_command_that_converts_it() {
    let scratch = Scratch::new();
    let mut server = scratch.serve();
    for (path, bytes, said) in [
        (
            "a b.pdf",
            &b"%PDF-1.4\n1 0 obj\n"[..],
            "a PDF, not text. A command such as `pdftotext -layout 'a b.pdf' -`",
        ),
        ("a.DOCX", b"PK\x03\x04\0\0", "`pandoc -t plain a.DOCX`"),
        ("a.xls", b"\xd0\xcf\x11\xe0\0\0", "an Excel workbook"),
        ("a.pptx", b"PK\x03\x04\0\0", "a PowerPoint presentation"),
        ("a.zip", b"PK\x03\x04\0\0", "is binary"),
    ] {
        scratch.write(path, bytes);
        server.call(READ, json!({"path": path})).fails("BINARY_FILE").says(said);
    }
}
