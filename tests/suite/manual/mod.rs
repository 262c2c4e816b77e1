//! The manual stays true: its examples run or parse, its links lead somewhere, and the messages
//! that it explains exist. The policy tests load its YAML.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

use crate::support::{Scratch, Value, binary, run, tree};

fn project() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn read(page: &Path) -> String {
    fs::read_to_string(page).unwrap().replace("\r\n", "\n")
}

fn pages() -> Vec<PathBuf> {
    let files = ["", "docs"].into_iter().flat_map(|dir| fs::read_dir(project().join(dir)).unwrap());
    files
        .map(|file| file.unwrap().path())
        .filter(|path| path.extension().is_some_and(|e| e == "md"))
        .collect()
}

/// What the first group of `pattern` matches, each time.
fn captures(pattern: &str, text: &str) -> Vec<String> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|found| found[1].to_owned()).collect()
}

fn blocks(language: &str, page: &Path) -> Vec<String> {
    captures(&format!(r"(?ms)^ *```{language}\n(.*?)^ *```"), &read(page))
}

fn all_blocks(language: &str) -> Vec<String> {
    let all: Vec<_> = pages().iter().flat_map(|page| blocks(language, page)).collect();
    assert!(!all.is_empty());
    all
}

#[cfg(unix)]
#[test]
fn the_readme_takes_an_empty_home_to_an_approved_change_and_a_connected_client() {
    let scratch = Scratch::new();
    let steps = blocks("sh", &project().join("README.md"));
    let script = steps[2]
        .replace("mcp-toolhub-admin undo", "cp hello.txt ..; mcp-toolhub-admin undo")
        + &steps[1]
            .replace("mcp-toolhub-admin console", "")
            .replace(" init ", " init --yes --client claude-code ");
    let mut shell = scratch.command("sh");
    let path = format!(
        "{}:{}",
        binary("mcp-toolhub").parent().unwrap().display(),
        std::env::var("PATH").unwrap()
    );
    shell.args(["-ec", &script]).current_dir(&scratch.workspace).env("PATH", path);
    shell.env_remove("TOOLHUB_WORKSPACE_ROOT").env_remove("TOOLHUB_STATE_ROOT");
    run(&mut shell, "APPROVE\n").ok().says("APPROVAL_REQUIRED").says("+Hello");
    assert_eq!(scratch.read("../hello.txt"), "Hello\n");
    assert!(scratch.tree().is_empty() && scratch.home.join(".claude.json").exists());
}

#[test]
fn every_command_line_is_one_that_the_programs_accept() {
    let scratch = Scratch::new();
    for line in all_blocks("sh").iter().flat_map(|block| block.lines()) {
        let words = shlex::split(line.trim_end_matches('\\')).unwrap_or_else(|| panic!("{line}"));
        let is_ours =
            |word: &String| word.ends_with("mcp-toolhub") || word.ends_with("mcp-toolhub-admin");
        let Some(start) = words.iter().position(is_ours).filter(|&at| at + 1 < words.len()) else {
            continue;
        };
        let args =
            words[start + 1..].iter().take_while(|word| !matches!(word.as_str(), ">" | "|" | "&&"));
        // With no workspace to open, a command gets no further than its arguments.
        let mut command = scratch.command(binary(words[start].rsplit('/').next().unwrap()));
        let ran = run(command.env_remove("TOOLHUB_WORKSPACE_ROOT").args(args), "");
        assert!(!ran.stderr.contains("See --help"), "{line}\n{}", ran.stderr);
    }
}

#[test]
fn every_json_example_parses() {
    for block in all_blocks("json") {
        let mut values = serde_json::Deserializer::from_str(&block).into_iter::<Value>();
        assert!(values.all(|value| value.is_ok()), "{block}");
    }
}

#[test]
fn every_link_leads_to_a_page_and_heading() {
    for page in pages() {
        for link in captures(r"\]\(([^):]+)\)", &read(&page)) {
            let (file, heading) = link.split_once('#').unwrap_or((&link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            assert!(target.exists(), "{link} in {}", page.display());
            let anchor = |title: &String| {
                title
                    .to_lowercase()
                    .replace(' ', "-")
                    .replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
            };
            let has_heading = || {
                captures(r"(?m)^#+ (.*)", &read(&target))
                    .iter()
                    .any(|title| anchor(title) == heading)
            };
            assert!(heading.is_empty() || has_heading(), "{link} in {}", page.display());
        }
    }
}

#[test]
fn every_message_that_troubleshooting_explains_is_in_the_source() {
    let dir = project().join("src");
    let files = tree(&dir).into_keys().map(|name| dir.join(name)).filter(|path| path.is_file());
    let source: String = files.map(|path| read(&path)).collect();
    let source = Regex::new(r"\\\n *").unwrap().replace_all(&source, "");
    let messages =
        captures(r"(?m)^\| `([^`]+)`", &read(&project().join("docs/troubleshooting.md")));
    assert!(messages.len() > 20);
    for piece in messages.iter().flat_map(|message| message.split('…')) {
        assert!(source.contains(piece.trim()), "no message says {piece:?}");
    }
}
