//! Reading, listing, finding and searching.

mod documents;
mod finding;
mod guards;
mod ignoring;
#[cfg(target_os = "linux")]
mod large_trees;
mod listing;
mod passed_over;
mod ranges;
mod readable;
mod searching;
mod sizes;

use crate::support::{Client, Reply, Scratch, Value, json};

const READ: &str = "filesystem_read_file";
const LIST: &str = "filesystem_list_directory";
const FIND: &str = "filesystem_find";
const SEARCH: &str = "filesystem_search";

/// A workspace in which each of these files holds the line `word`.
fn with_files(paths: &[&str]) -> Scratch {
    let scratch = Scratch::new();
    for path in paths {
        scratch.write(path, "word\n");
    }
    scratch
}

fn paths(reply: &Reply) -> Vec<String> {
    serde_json::from_value(reply["paths"].clone()).unwrap_or_else(|_| panic!("no paths in {reply}"))
}

fn names(reply: &Reply) -> Vec<String> {
    let entries = reply["entries"].as_array().unwrap_or_else(|| panic!("no entries in {reply}"));
    entries.iter().map(|entry| entry["name"].as_str().unwrap().to_owned()).collect()
}

/// Every page of a call, by following `next_skip`.
fn pages(server: &mut Client, tool: &str, mut arguments: Value) -> Vec<Reply> {
    let mut pages = Vec::new();
    loop {
        let page = server.call(tool, arguments.clone()).ok();
        let next = page["next_skip"].as_u64();
        assert_eq!(page["truncated"], next.is_some(), "{page}");
        pages.push(page);
        let Some(next) = next else { return pages };
        assert!(next > arguments["skip"].as_u64().unwrap_or(0));
        arguments["skip"] = json!(next);
    }
}

/// Small results make short files span several pages.
fn with_small_results() -> Scratch {
    Scratch::with_config("tools: {max-result-bytes: 1024}")
}
