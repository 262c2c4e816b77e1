//! Reads the source to check that imports point one way, and that only `sys` knows the platform.

use regex::Regex;

use super::source::{product_code, product_sources, top_module};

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

struct Rules {
    import: Regex,
    climb: Regex,
    platform: Regex,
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
        }
    }

    /// What is wrong with the file at `path`, which is relative to `src/`.
    fn faults(&self, path: &str, source: &str) -> Vec<String> {
        let layer = top_module(path);
        let Some(code) = product_code(path, source) else { return Vec::new() };
        let row = |name: &str| ROWS.iter().position(|row| row.contains(&name));
        let Some(own_row) = row(layer) else {
            return vec![format!("{path} is in no layer")];
        };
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
    let sources = product_sources();
    let faults: Vec<_> = sources.iter().flat_map(|(path, code)| rules.faults(path, code)).collect();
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
