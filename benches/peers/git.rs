//! Git inspection beside py-git and git itself.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::time::Duration;

use serde_json::json;

use crate::bench::{Bench, program_in, wait_until_idle, whole, whole_saying};
use crate::client::Client;
use crate::table::{Case, Goal};

pub fn run(bench: &Bench) {
    statuses(bench, "Linux", &bench.supplies.linux());
    statuses(bench, "web", &bench.supplies.web());
    small_tree(bench);
}

/// Edits five files of a corpus and adds one, and takes that back when it is dropped.
struct Edits<'a> {
    root: &'a Path,
    files: Vec<String>,
}

impl<'a> Edits<'a> {
    fn new(root: &'a Path) -> Self {
        let listed =
            natively_saying(root, "git ls-files '*.c' '*.js' | awk 'NR % 997 == 0' | head -5");
        let files = listed.lines().chain(["new.txt"]).map(str::to_owned).collect();
        Self { root, files }
    }

    fn make(&self, round: usize) {
        for file in &self.files {
            let file = File::options().append(true).create(true).open(self.root.join(file));
            writeln!(file.unwrap(), "// edit {round}").unwrap();
        }
    }
}

impl Drop for Edits<'_> {
    fn drop(&mut self) {
        natively_saying(self.root, "git reset -q --hard && rm -f new.txt");
    }
}

fn natively_saying(root: &Path, line: &str) -> String {
    whole(program_in(root, "sh", &["-c", line])).1
}

pub fn statuses(bench: &Bench, name: &str, root: &Path) {
    let git = |args: &[&str], expected| whole_saying(program_in(root, "git", args), expected);
    // Refreshes the index, so that git is timed at its best.
    git(&["status"], "clean");
    let mut ours = bench.hub(root, "").start();
    let case = |what, times| Case::new(format!("{what}, {name} tree"), 7, Goal::Faster(times));
    // The second call starts watching the tree.
    for _ in 0..2 {
        ours.call("git_status", json!({}));
    }
    wait_until_idle(ours.pid());
    let mut status = |expected| ours.call("git_status", json!({})).saying(expected);
    const CLEAN: &str = r#""clean":true"#;

    case("`git_status`, nothing changed", 50.0)
        .ours(|_| status(CLEAN))
        .peer("git", |_| git(&["status"], "clean"))
        .measure()
        .print();
    case("`git_status` after the person's own", 50.0)
        .ours(|_| {
            git(&["status"], "clean");
            status(CLEAN)
        })
        .peer("git", |_| git(&["status"], "clean"))
        .measure()
        .print();
    case("`git_status` after the person's git has rewritten the index", 50.0)
        .ours(|_| {
            git(&["update-index", "--force-write-index"], "");
            status(CLEAN)
        })
        .peer("git", |_| git(&["status"], "clean"))
        .measure()
        .print();
    let edits = Edits::new(root);
    let after = |round, stages: bool, attempt: &mut dyn FnMut() -> Duration| {
        edits.make(round);
        if stages {
            git(&["add", &edits.files[0]], "");
        }
        attempt()
    };
    for (what, times, stages) in [
        ("`git_status` after five edits and a new file", 4.0, false),
        ("`git_status` just after `git add`", 1.0, true),
    ] {
        case(what, times)
            .ours(|round| after(round, stages, &mut || status("new.txt")))
            .peer("git", |round| after(round, stages, &mut || git(&["status"], "new.txt")))
            .measure()
            .print();
    }
    let (path, mut diff) = (&*edits.files[0], |arguments| ours.call("git_diff", arguments));
    case("`git_diff` after five edits", 4.0)
        .ours(|round| after(round, false, &mut || diff(json!({})).saying("+// edit")))
        .peer("git", |round| after(round, false, &mut || git(&["diff"], "+// edit")))
        .measure()
        .print();
    case("A staged diff of one path just after `git add`", 1.0)
        .ours(|round| {
            after(round, true, &mut || {
                diff(json!({"staged": true, "path": path})).saying("+// edit")
            })
        })
        .peer("git", |round| {
            after(round, true, &mut || git(&["diff", "--staged", path], "+// edit"))
        })
        .measure()
        .print_with_memory(ours.peak_mib(), None);
}

fn small_tree(bench: &Bench) {
    let root = bench.small_tree();
    let manifest = root.join("Cargo.toml");
    fs::write(&manifest, fs::read_to_string(&manifest).unwrap() + "# edited\n").unwrap();
    // Files as new as the index make git read them all, on every call and for everybody.
    std::thread::sleep(Duration::from_millis(1100));
    whole(program_in(&root, "git", &["status"]));
    let (mut ours, mut peer) = (bench.hub(&root, "").start(), py_git(bench, &root));
    let cases = [
        (
            "git_status",
            json!({}),
            Some("git_status"),
            &["status"][..],
            "Cargo.toml",
            Goal::Faster(1.2),
        ),
        (
            "git_diff",
            json!({}),
            Some("git_diff_unstaged"),
            &["diff"],
            "+# edited",
            Goal::Faster(1.2),
        ),
        ("git_log", json!({}), Some("git_log"), &["log"], "tree", Goal::None),
        (
            "git_show",
            json!({"revision": "HEAD", "path": "Cargo.toml"}),
            None,
            &["show", "HEAD:Cargo.toml"],
            "[package]",
            Goal::None,
        ),
        (
            "git_blame",
            json!({"path": "Cargo.toml"}),
            None,
            &["blame", "Cargo.toml"],
            "[package]",
            Goal::None,
        ),
    ];
    for (tool, arguments, peer_tool, git, expected, goal) in cases {
        let mut case = Case::new(format!("`{tool}`, small tree"), 100, goal)
            .ours(|_| ours.call(tool, arguments.clone()).saying(expected))
            .floor("git", |_| whole_saying(program_in(&root, "git", git), expected));
        if let Some(tool) = peer_tool {
            case = case
                .peer("py-git", |_| peer.call(tool, json!({"repo_path": root})).saying(expected));
        }
        case.measure().print();
    }
}

fn py_git(bench: &Bench, root: &Path) -> Client {
    Client::start(
        program_in(root, bench.supplies.python("mcp-server-git"), &["--repository"]).arg(root),
    )
}
