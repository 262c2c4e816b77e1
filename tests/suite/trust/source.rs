//! The product's source, for the tests that check its shape.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use crate::support::{Node, tree};

/// The code of each file, by its path under `src/`.
pub type Sources = BTreeMap<String, String>;

/// Files that stand above every layer.
const OUTSIDE: [&str; 3] = ["lib", "bin", "fuzzing"];

pub fn product_sources() -> Sources {
    let files = tree(Path::new("src")).into_iter().filter_map(|(path, node)| match node {
        Node::File(bytes) if path.ends_with(".rs") => {
            product_code(&path, str::from_utf8(&bytes).unwrap()).map(|code| (path, code))
        }
        _ => None,
    });
    let sources: Sources = files.collect();
    assert!(sources.contains_key("gate/permit.rs"));
    sources
}

/// A file's code without its comment lines and tests, or `None` if it is not part of a layer.
pub fn product_code(path: &str, source: &str) -> Option<String> {
    // An inline test module ends at the first unindented brace.
    static NOT_PRODUCT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(
            r"(?m)^\s*//.*|^#\[cfg\((?:all\()?test\b.*\s+(?:pub\S* )?mod \w+(?:;| \{(?s:.*?)^\})",
        )
        .unwrap()
    });
    let is_test = path.ends_with("tests.rs") || path.contains("/tests/");
    if is_test || OUTSIDE.contains(&top_module(path)) {
        return None;
    }
    Some(NOT_PRODUCT.replace_all(source, "").into_owned())
}

pub fn top_module(path: &str) -> &str {
    path.split(['/', '.']).next().unwrap()
}
