//! Reads any number of objects with one process.

use std::io::{self, BufRead, BufReader, Read};

use super::process::{GitInvocation, read_failed};
use crate::base::{Cancel, Result};

/// Gives `each` the position in `ids` and the content of every blob among them that exists. `git` has
/// no arguments yet.
pub(super) fn read_blobs(
    git: GitInvocation,
    ids: &[impl AsRef<str>],
    cancel: &Cancel,
    mut each: impl FnMut(usize, &mut dyn Read) -> Result<()>,
) -> Result<()> {
    if ids.is_empty() {
        return Ok(());
    }
    let input: String = ids.iter().flat_map(|id| [id.as_ref(), "\n"]).collect();
    let process = git.args(["cat-file", "--batch"]).input(input).start(cancel)?;
    let mut output = BufReader::with_capacity(1 << 16, process);
    for position in 0..ids.len() {
        // It is `ID TYPE SIZE`, or `NAME missing`.
        let mut header = String::new();
        output.read_line(&mut header).map_err(read_failed)?;
        let size = header.trim_end().rsplit(' ').next().and_then(|size| size.parse().ok());
        let Some(size) = size else { continue };
        let mut content = output.by_ref().take(size);
        if header.contains(" blob ") {
            each(position, &mut content)?;
        }
        content.set_limit(content.limit() + 1);
        io::copy(&mut content, &mut io::sink()).map_err(read_failed)?;
    }
    Ok(())
}
