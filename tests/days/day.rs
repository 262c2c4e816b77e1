//! One day: the agent works through a server, and the person decides what it asks.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::json;

use crate::mocks::{MIRROR_HOST, WebServer};
use crate::support::{Client, LEGACY, Node, Reply, Scratch, run};

/// How the person has pointed their package managers at the mirror, and who they are.
const SETTINGS: [(&str, &str); 4] = [
    (
        ".config/pip/pip.conf",
        "[global]\nindex-url = http://packages.test/pip\ntrusted-host = packages.test\n",
    ),
    (".npmrc", "registry=http://packages.test/npm/\n"),
    (
        ".cargo/config.toml",
        "[source.crates-io]\nreplace-with = \"mirror\"\n\
         [registries.mirror]\nindex = \"sparse+http://packages.test/cargo/\"\n",
    ),
    (".gitconfig", "[user]\nname = Someone\nemail = someone@example.org\n"),
];

/// The folders that these projects' tools make, and that no undo covers.
const DISPOSABLE: &str =
    ".venv __pycache__ .pytest_cache .ruff_cache phrases.egg-info node_modules coverage target";

#[derive(Clone, Copy, PartialEq)]
pub enum Preset {
    Auto,
    Review,
}

impl Preset {
    fn word(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Review => "review",
        }
    }
}

pub struct Day {
    pub scratch: Scratch,
    pub server: Client,
    name: &'static str,
    preset: Preset,
    /// The project before the agent began.
    morning: (BTreeMap<String, Node>, String),
    steps: usize,
    changes: usize,
    failures: Vec<String>,
    _mirror: WebServer,
}

impl Day {
    /// Commits `files`, leaves a draft of the person's beside them, and starts the agent's server.
    pub fn begin(name: &'static str, preset: Preset, files: &[(&str, &str)]) -> Self {
        let packages = Path::new(env!("CARGO_TARGET_TMPDIR")).join("mirror");
        assert!(
            packages.is_dir(),
            "run `python3 tests/days/fill_mirror.py {}`",
            packages.display()
        );
        let scratch = Scratch::new();
        for (path, text) in SETTINGS {
            scratch.write(scratch.home.join(path), text);
        }
        // The person has used cargo before, so `init` lists this folder.
        scratch.mkdir(scratch.home.join(".cargo/registry/src"));
        for (path, text) in files {
            scratch.write(path, text);
        }
        scratch.commit("Begin");
        scratch.write("draft.txt", "The person's own.\n");
        scratch.admin(&["init", "--yes", "--client", "codex", "--preset", preset.word()]).ok();

        let mut serve = scratch.hub_command(&["serve", "--profile", "agent"]);
        // HOME is the test's own, so these say where the real toolchains are.
        for name in ["RUSTUP_HOME", "RUSTUP_TOOLCHAIN", "PYENV_ROOT"] {
            serve.envs(std::env::var_os(name).map(|value| (name, value)));
        }
        Self {
            server: Client::start(&scratch, &mut serve).speaking(LEGACY),
            morning: (files_of(&scratch), repository_of(&scratch)),
            scratch,
            name,
            preset,
            steps: 0,
            changes: 0,
            failures: Vec::new(),
            _mirror: WebServer::mirror(packages),
        }
    }

    /// Runs a line that changes nothing that git would show, and whose output holds `says`.
    #[track_caller]
    pub fn runs(&mut self, line: &str, says: &str) {
        self.step(false, |day| day.execute(line), says);
    }

    /// The same for a line that does make such a change.
    #[track_caller]
    pub fn changes(&mut self, line: &str, says: &str) {
        self.step(true, |day| day.execute(line), says);
    }

    #[track_caller]
    pub fn edits(&mut self, path: &str, old_text: &str, new_text: &str) {
        let edit = json!({"changes": [{"path": path, "old_text": old_text, "new_text": new_text}]});
        self.step(true, |day| day.server.call("filesystem_edit", edit), "");
    }

    /// Starts a line in the background, and returns its id.
    #[track_caller]
    pub fn starts(&mut self, line: &str) -> String {
        self.steps += 1;
        let arguments = json!({"command": line, "background": true});
        let started = self.server.call("execute_command", arguments).outcome("RUNNING");
        assert_eq!(started["sandboxed"], true, "{started}");
        started.text("executionId").to_owned()
    }

    /// Runs a line, and runs it again if the person had to allow the mirror first.
    #[track_caller]
    fn execute(&mut self, line: &str) -> Reply {
        let reply = self.execute_once(line);
        if reply["refused_hosts"].is_null() {
            return reply;
        }
        assert_eq!(reply["refused_hosts"], json!([MIRROR_HOST]), "{line}: {reply}");
        assert_eq!(self.scratch.requests().len(), 1, "{line}: {reply}");
        self.scratch.admin(&["grant", "--host", MIRROR_HOST]).ok();
        self.execute_once(line)
    }

    /// Follows a slow line to its end, as an agent would.
    #[track_caller]
    fn execute_once(&mut self, line: &str) -> Reply {
        let mut reply = self.server.call("execute_command", json!({"command": line}));
        let wait = json!({"execution_id": reply["executionId"], "wait_seconds": 50});
        while reply["status"] == "running" {
            reply = self.server.call("shell_output", wait.clone());
        }
        assert_eq!(reply["sandboxed"], true, "{line}: {reply}");
        reply
    }

    /// Checks that the person is asked exactly when the preset says, and before anything changes.
    #[track_caller]
    fn step(&mut self, is_change: bool, act: impl FnOnce(&mut Self) -> Reply, says: &str) {
        let before = self.under_review();
        let reply = act(self);
        let mut has_succeeded = reply["exit"].is_null() || reply["exit"]["code"] == 0;
        let has_asked = reply["request_id"].is_string();
        assert_eq!(has_asked, is_change && self.preset == Preset::Review, "{reply}");
        if has_asked {
            assert_eq!(self.under_review(), before, "it did not wait: {reply}");
            self.scratch.approve(&reply.request_id());
            has_succeeded &= self.server.resume(&reply.request_id())["outcome"] == "SUCCEEDED";
        }
        // A pipe into `tail` hides the exit code, so the output has to show the success.
        has_succeeded &= reply["output"].as_str().unwrap_or_default().contains(says);
        if !has_succeeded || reply.is_error {
            self.failures.push(format!("{}: {reply}", std::panic::Location::caller()));
        }
        assert_eq!(self.under_review() != before, is_change, "{reply}\n{:#?}", self.failures);
        self.steps += 1;
        self.changes += usize::from(is_change);
    }

    /// All that the person's git would show.
    fn under_review(&self) -> String {
        repository_of(&self.scratch) + &self.scratch.git(&["diff"])
    }

    /// Prints the counts, checks that the work is committed under `subject`, and rewinds the day.
    #[track_caller]
    pub fn end(self, subject: &str) {
        let scratch = &self.scratch;
        let requests = scratch.admin(&["list", "--all", "--json"]).ok().json();
        let requests = requests.as_array().unwrap();
        let for_hosts = requests.iter().filter(|request| request["host"] == MIRROR_HOST).count();
        let (others, failures) = (requests.len() - for_hosts, self.failures.len());
        eprintln!(
            "{} under {}: steps {}, changes {}, requests for the host {for_hosts}, \
             other requests {others}, failures {failures}",
            self.name,
            self.preset.word(),
            self.steps,
            self.changes,
        );
        assert!(self.failures.is_empty(), "{}", self.failures.join("\n"));
        let expected = if self.preset == Preset::Review { self.changes } else { 0 };
        assert_eq!((for_hosts, others), (1, expected), "{requests:#?}");
        assert_eq!(scratch.requests(), [""; 0]);
        assert_eq!(scratch.git(&["log", "-1", "--format=%s"]).trim(), subject);
        assert_eq!(scratch.git(&["status", "--porcelain"]), "");

        run(&mut scratch.admin_command(&["rewind", "--since", "1d", "--yes"]), "").ok();
        assert_eq!((files_of(scratch), repository_of(scratch)), self.morning);
        scratch.git(&["fsck", "--strict"]);
    }
}

/// Every file and folder, the ignored ones too, but for `.git` and what is disposable.
fn files_of(scratch: &Scratch) -> BTreeMap<String, Node> {
    let is_left_out = |name: &str| name == ".git" || DISPOSABLE.split(' ').any(|it| it == name);
    let mut files = scratch.tree();
    files.retain(|path, _| !path.split('/').any(is_left_out));
    files
}

/// `HEAD`, the branches, the index, and which files differ from it.
fn repository_of(scratch: &Scratch) -> String {
    let status =
        ["--no-optional-locks", "status", "--porcelain=v2", "--branch", "--untracked-files"];
    scratch.git(&status) + &scratch.git(&["for-each-ref"])
}
