//! The reading tools. They need no approval, and anything long that they do is done on a worker.

mod find;
mod list;
mod read;
mod search;

use super::Tool;
use crate::base::{Code, Result};
use crate::workspace::page::Window;
use crate::workspace::{RelPath, View};

pub(super) const TOOLS: &[Tool] = &[list::TOOL, read::TOOL, search::TOOL, find::TOOL];

/// The page that `skip` and `max_results` ask for.
fn window(view: &View, path: &RelPath, skip: Option<usize>, max_results: usize) -> Result<Window> {
    at_least_one("max_results", Some(max_results))?;
    Ok(Window { skip: skip.unwrap_or(0), most: max_results, bytes: view.page_bytes(path) })
}

pub(super) fn at_least_one<T: Default + PartialEq>(
    name: &str,
    value: Option<T>,
) -> Result<Option<T>> {
    if value == Some(T::default()) {
        return Err(Code::InvalidArguments.error(format!("`{name}` must be at least 1.")));
    }
    Ok(value)
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}
