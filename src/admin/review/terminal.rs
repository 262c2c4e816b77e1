//! Prints to the person's terminal, and reads their answers.

use std::io::{self, BufRead, BufWriter, IsTerminal, Read, Write};

use super::document::Document;

/// Prints to stdout, in colour on a terminal.
pub(in crate::admin) fn print(document: &Document) -> io::Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    document.print(&mut out, wants_colour(&io::stdout()))?;
    out.flush()
}

/// Asks on stdout. Anything but `y` or `yes`, the end of input included, is a no.
pub(in crate::admin) fn ask_yes_or_no(question: &str) -> io::Result<bool> {
    let answer = ask(io::stdout(), &format!("{question} [y/N] "))?;
    Ok(matches!(&answer.trim_ascii().to_ascii_lowercase()[..], b"y" | b"yes"))
}

/// Prints a prompt, and reads one line with its ending.
pub(super) fn ask(mut out: impl Write, prompt: &str) -> io::Result<Vec<u8>> {
    write!(out, "{prompt}")?;
    out.flush()?;
    let mut answer = Vec::new();
    io::stdin().lock().take(4096).read_until(b'\n', &mut answer)?;
    if !(io::stdin().is_terminal() && answer.ends_with(b"\n")) {
        writeln!(out)?;
    }
    out.flush().map(|()| answer)
}

pub(super) fn wants_colour(stream: &impl IsTerminal) -> bool {
    stream.is_terminal() && colour_is_allowed()
}

pub(in crate::admin) fn colour_is_allowed() -> bool {
    std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
        && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}
