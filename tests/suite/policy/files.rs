//! Which rule decides a file change.

use super::{decided, write};
use crate::support::{Scratch, json};

const RULES: &str = r#"
filesystem:
  rules:
    - {paths: ["src/**", "*.md"], action: allow}
    - {paths: ["src/generated/**"], action: deny, reason: Run the generator.}
    - {paths: ["src/generated/README.md"], action: confirm}
"#;

#[test]
fn the_last_matching_rule_wins() {
    let scratch = Scratch::with_config(RULES);
    let mut client = scratch.serve();
    for (path, outcome, rule) in [
        ("src/new/a.rs", "SUCCEEDED", "filesystem.rules[src/**]"),
        ("docs/a.md", "SUCCEEDED", "filesystem.rules[*.md]"),
        ("src/generated/a.rs", "REFUSED", "filesystem.rules[src/generated/**]"),
        (
            "src/generated/README.md",
            "APPROVAL_REQUIRED",
            "filesystem.rules[src/generated/README.md]",
        ),
        ("src/../build.rs", "APPROVAL_REQUIRED", "default"),
        ("src2/a.rs", "APPROVAL_REQUIRED", "default"),
        ("src/.vscode/tasks.json", "APPROVAL_REQUIRED", "control-file"),
    ] {
        decided(&scratch, write(&mut client, path), outcome, rule);
        assert_eq!(scratch.exists(path), outcome == "SUCCEEDED", "{path}");
        scratch.admin(&["policy", "check", "--path", path]).ok().says(rule);
    }
}

#[test]
fn the_strictest_path_decides_the_whole_change() {
    let scratch = Scratch::with_config(RULES);
    scratch.write("src/a.rs", "a\n");
    scratch.write("src/generated/b.rs", "b\n");
    let before = scratch.tree();
    let mut client = scratch.serve();
    let mut edit = |change| client.call("filesystem_edit", json!({"changes": [change]}));
    edit(json!({"op": "move", "path": "src/a.rs", "to": "build.rs"}))
        .outcome("APPROVAL_REQUIRED")
        .says("`build.rs`");
    edit(json!({"op": "move", "path": "src/generated/b.rs", "to": "src/b.rs"}))
        .fails("POLICY_DENIED")
        .says("Run the generator.");
    edit(json!({"op": "move", "path": "src", "to": "lib"})).fails("POLICY_DENIED");
    assert_eq!(scratch.tree(), before);
}

#[test]
fn a_grant_beats_neither_a_deny_rule_nor_a_control_file() {
    let scratch = Scratch::with_config(RULES);
    let mut client = scratch.serve();
    let grant = scratch.admin(&["grant", "--json", "--path", "**"]).ok().json();
    let rule = format!("grant {}", grant["id"].as_str().unwrap());
    decided(&scratch, write(&mut client, "build.rs"), "SUCCEEDED", &rule);
    decided(&scratch, write(&mut client, "src/generated/README.md"), "SUCCEEDED", &rule);
    write(&mut client, "src/generated/a.rs").fails("POLICY_DENIED");
    for path in [".mcp.json", "web/.GitHub/Workflows/ci.yml"] {
        decided(&scratch, write(&mut client, path), "APPROVAL_REQUIRED", "control-file");
    }
}

#[cfg(unix)]
#[test]
fn what_a_control_link_leads_to_needs_a_person_too() {
    let scratch = Scratch::with_config("filesystem: {default-action: allow}");
    let mut client = scratch.serve();
    let paths = ["config/mcp.json", "agents/settings.json", "meta/workflows/ci.yml"];
    for path in paths {
        decided(&scratch, write(&mut client, path), "SUCCEEDED", "default");
        std::fs::remove_file(scratch.path(path)).unwrap();
    }
    scratch.symlink("config/mcp.json", ".mcp.json");
    scratch.symlink("agents", ".claude");
    scratch.symlink("meta", ".github");
    for path in paths {
        let reply = write(&mut client, path);
        decided(&scratch, reply, "APPROVAL_REQUIRED", "control-file");
    }
    for path in ["config/other.json", "agents.txt", "meta/CODEOWNERS"] {
        decided(&scratch, write(&mut client, path), "SUCCEEDED", "default");
    }
}

#[test]
fn five_hundred_rules_still_find_the_right_one() {
    let rules: String = (0..500)
        .map(|n| {
            format!(
                "    - {{paths: ['m{n}/**/*.rs', '*.x{n}'], action: {}}}\n",
                ["allow", "deny"][n % 2]
            )
        })
        .collect();
    let scratch = Scratch::with_config(&format!("filesystem:\n  rules:\n{rules}"));
    let mut client = scratch.serve();
    decided(&scratch, write(&mut client, "m2/a/b.rs"), "SUCCEEDED", "filesystem.rules[m2/**/*.rs]");
    decided(&scratch, write(&mut client, "m2/b.x25"), "REFUSED", "filesystem.rules[*.x25]");
    decided(&scratch, write(&mut client, "m500/b.rs"), "APPROVAL_REQUIRED", "default");
}

#[test]
fn a_folder_with_brackets_in_its_name_can_be_denied_or_guarded() {
    let scratch = Scratch::with_config(
        r#"
filesystem:
  default-action: allow
  rules: [{paths: ["app/[slug]/**"], action: deny}]
  controls: {add: ["app/[post-id]"]}
  secrets: {add: ["[team].json"]}
"#,
    );
    scratch.write("[team].json", "{}");
    let mut client = scratch.serve();
    write(&mut client, "app/[slug]/page.tsx").outcome("REFUSED");
    write(&mut client, "app/[post-id]/page.tsx").outcome("APPROVAL_REQUIRED");
    client.call("filesystem_read_file", json!({"path": "[team].json"})).fails("SECRET_FILE");
}
