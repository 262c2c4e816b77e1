//! Reads the source to check that imports point one way, and that only `sys` knows the platform.

use std::path::Path;

use regex::Regex;

use crate::support::{Node, tree};

/// A layer may import those in earlier rows and in its own.
const ROWS: &[&[&str]] = &[
    &["base"],
    &["sys"],
    &["task"],
    &["rpc"],
    &["mcp"],
    &["config"],
    &["state"],
    &["masking"],
    &["workspace"],
    &["secrets"],
    &["store"],
    &["git_change"],
    &["change", "command"],
    &["action"],
    &["policy", "approvals", "audit", "journal"],
    &["gate"],
    &["spawn", "apply", "git", "checkpoint", "proxy", "sandbox", "ssh", "job"],
    &["tools"],
    &["server"],
    &["admin"],
];

/// Handlers describe an action. They can neither permit it nor do it.
const BARRED_FROM_TOOLS: [&str; 8] =
    ["gate", "spawn", "apply", "git", "checkpoint", "sandbox", "ssh", "job"];

/// Files that stand above every layer.
const OUTSIDE: [&str; 3] = ["lib", "bin", "fuzzing"];

struct Rules {
    import: Regex,
    climb: Regex,
    platform: Regex,
    not_product: Regex,
}

impl Rules {
    fn new() -> Self {
        let regex = |pattern| Regex::new(pattern).unwrap();
        Self {
            import: regex(r"\bcrate::(\{[^;]*|\*|\w+)"),
            climb: regex(r"(?:\bsuper::)+"),
            platform: regex(
                r"\bunsafe\s*(?:\{|\(|fn\b|impl\b|extern\b)|\bunsafe_code\b|\bcfg(?:!|_attr)?\s*\([^\]{;]*\b(?:unix|windows|target_\w+)\b|\bstd::os\b|\b(?:rustix|libc|landlock|seccompiler|signal_hook|windows_sys)::",
            ),
            // Comment lines, and a test module, which if inline ends at the first unindented brace.
            not_product: regex(
                r"(?m)^\s*//.*|^#\[cfg\((?:all\()?test\b.*\s+(?:pub\S* )?mod \w+(?:;| \{(?s:.*?)^\})",
            ),
        }
    }

    /// What is wrong with the file at `path`, which is relative to `src/`.
    fn faults(&self, path: &str, source: &str) -> Vec<String> {
        let layer = path.split(['/', '.']).next().unwrap();
        let is_test = path.ends_with("tests.rs") || path.contains("/tests/");
        if is_test || OUTSIDE.iter().any(|name| layer.starts_with(name)) {
            return Vec::new();
        }
        let row = |name: &str| ROWS.iter().position(|row| row.contains(&name));
        let Some(own_row) = row(layer) else {
            return vec![format!("{path} is in no layer")];
        };
        let code = self.not_product.replace_all(source, "");
        let imported = self.import.captures_iter(&code);
        let is_barred = |name: &str| {
            row(name).is_some_and(|row| row > own_row)
                || layer == "tools" && BARRED_FROM_TOOLS.contains(&name)
        };
        let upward = imported.filter(|import| {
            let mut names = import[1].split(|c: char| !c.is_alphanumeric() && c != '_');
            &import[1] == "*" || names.any(is_barred)
        });
        // Enough `super`s reach the crate's root, and so any layer.
        let depth = path.split('/').filter(|part| *part != "mod.rs").count();
        let climbs = self.climb.find_iter(&code);
        let escaping = climbs.filter(|climb| climb.len() >= depth * "super::".len());
        let platform = self.platform.find_iter(&code).filter(|_| layer != "sys");
        (upward.map(|import| import.get_match()))
            .chain(escaping)
            .chain(platform)
            .map(|found| format!("{path} may not use `{}`", found.as_str()))
            .collect()
    }
}

#[test]
fn the_source_keeps_to_its_layers() {
    let rules = Rules::new();
    let mut faults = Vec::new();
    let files = tree(Path::new("src"));
    assert!(files.contains_key("gate/permit.rs"));
    for (path, node) in files {
        if let (Node::File(bytes), true) = (node, path.ends_with(".rs")) {
            faults.extend(rules.faults(&path, str::from_utf8(&bytes).unwrap()));
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn each_rule_catches_its_fault() {
    let rules = Rules::new();
    // Some code, a file where it is wrong, and one where it is right.
    for (code, wrong, right) in [
        ("use crate::gate::Permit;", "policy/a.rs", "job/a.rs"),
        ("crate::job::start()", "tools/a.rs", "server/a.rs"),
        ("use crate::{admin, base};", "rpc/a.rs", "admin/a.rs"),
        ("use super::super::admin;", "rpc/a.rs", "rpc/a/b.rs"),
        ("use super::admin;", "rpc/mod.rs", "rpc/a.rs"),
        ("unsafe { f() }", "job/a.rs", "sys/a.rs"),
        ("#[cfg(not(windows))]", "state/a.rs", "sys/a.rs"),
        ("if cfg!(target_os = \"linux\") {}", "admin/a.rs", "sys/a.rs"),
        ("use std::os::fd::AsFd;", "base/a.rs", "base/tests.rs"),
        ("#[cfg(test)]\nmod tests {\n}\nlibc::fork()", "mcp/a.rs", "sys/a.rs"),
        ("", "helpers/a.rs", "base/a.rs"),
    ] {
        assert_eq!(rules.faults(wrong, code).len(), 1, "{code} in {wrong}");
        assert!(rules.faults(right, code).is_empty(), "{code} in {right}");
    }
}
