//! Scratch folders, and the contenders started in them.

use std::cell::Cell;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::client::Client;
use crate::supplies::{self, Supplies};

pub const ALLOW_CHANGES: &str = "filesystem: {default-action: allow}\n";

pub const UNSANDBOXED: &str = "execution: {default-action: allow, sandboxed: false}";

pub struct Bench {
    pub supplies: Supplies,
    /// On the same disk as the corpora, so that an fsync is a real one.
    scratch: tempfile::TempDir,
    folders: Cell<u32>,
}

/// A workspace with its state root and configuration.
pub struct Hub {
    pub workspace: PathBuf,
    pub state: PathBuf,
    config: PathBuf,
}

impl Bench {
    pub fn new() -> Self {
        let supplies = Supplies::new();
        let scratch = tempfile::Builder::new().prefix("run").tempdir_in(supplies.dir()).unwrap();
        Self { supplies, scratch, folders: Cell::new(0) }
    }

    /// A new empty folder.
    pub fn folder(&self) -> PathBuf {
        let dir =
            self.scratch.path().join(self.folders.replace(self.folders.get() + 1).to_string());
        fs::create_dir(&dir).unwrap();
        dir
    }

    pub fn small_tree(&self) -> PathBuf {
        let dir = self.folder();
        supplies::small_tree(&dir);
        dir
    }

    pub fn hub(&self, workspace: &Path, config: &str) -> Hub {
        let dir = self.folder();
        let hub = Hub {
            workspace: workspace.into(),
            state: dir.join("state"),
            config: dir.join("config.yaml"),
        };
        fs::write(&hub.config, config).unwrap();
        hub
    }

    pub fn rust_fs(&self, root: &Path) -> Command {
        let mut command = program_in(root, self.supplies.rust_fs(), &["--allow-write"]);
        command.arg(root);
        command
    }

    pub fn node_fs(&self, root: &Path) -> Command {
        let mut command = program_in(root, self.supplies.node_fs(), &[]);
        command.arg(root);
        command
    }

    /// Both file servers, running.
    pub fn file_peers(&self, root: &Path) -> [(&'static str, Client); 2] {
        let start = |mut command| Client::start(&mut command);
        [("rust-fs", start(self.rust_fs(root))), ("node-fs", start(self.node_fs(root)))]
    }
}

impl Hub {
    pub fn start(&self) -> Client {
        Client::start(&mut self.serve(&[]))
    }

    pub fn serve(&self, flags: &[&str]) -> Command {
        self.command(env!("CARGO_BIN_EXE_mcp-toolhub"), &[&["serve"], flags].concat())
    }

    pub fn admin(&self, args: &[&str]) -> Command {
        self.command(env!("CARGO_BIN_EXE_mcp-toolhub-admin"), args)
    }

    pub fn command(&self, program: &str, args: &[&str]) -> Command {
        let mut command = program_in(&self.workspace, program, args);
        command.env("TOOLHUB_WORKSPACE_ROOT", &self.workspace);
        command.env("TOOLHUB_STATE_ROOT", &self.state).env("TOOLHUB_CONFIG", &self.config);
        command
    }
}

pub fn program_in(dir: &Path, program: impl AsRef<Path>, args: &[&str]) -> Command {
    let mut command = Command::new(program.as_ref());
    // Cargo's library folders would slow the start of every dynamically linked contender.
    command.args(args).current_dir(dir).stdin(Stdio::null()).env_remove("LD_LIBRARY_PATH");
    command
}

/// Runs a whole process, which must succeed, and returns its time and its stdout.
#[track_caller]
pub fn whole(mut command: Command) -> (Duration, String) {
    let began = Instant::now();
    let output = command.output().unwrap();
    let took = began.elapsed();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    (took, String::from_utf8_lossy(&output.stdout).into_owned())
}

/// The time of a whole process whose stdout holds `expected`.
#[track_caller]
pub fn whole_saying(command: Command, expected: &str) -> Duration {
    let (took, output) = whole(command);
    assert!(output.contains(expected), "expected {expected} in {output:.2000}");
    took
}

/// Runs `cases` with this process, and all that it starts, on one core. Times under a millisecond
/// otherwise vary several-fold with where the two ends of a pipe are placed.
pub fn pinned(cases: impl FnOnce()) {
    let pid = std::process::id().to_string();
    let taskset = |args: &[&str]| whole(program_in(Path::new("/"), "taskset", args)).1;
    let before = taskset(&["-cp", &pid]);
    let cores = before.split_whitespace().last().unwrap();
    taskset(&["-cp", cores.split([',', '-']).next().unwrap(), &pid]);
    cases();
    taskset(&["-cp", cores, &pid]);
}

/// About `bytes` of text like source code. Every line differs, and names its number and `seed`.
pub fn source_text(bytes: usize, seed: usize) -> String {
    let mut text = String::with_capacity(bytes + 100);
    let mut number = 0;
    while text.len() < bytes {
        number += 1;
        text += &format!(
            "\tlet value_{number} = compute(&state, \"item {seed}\", {});\n",
            number * 7919 % 1000
        );
    }
    text
}

/// Waits for a process's background work, until it has used no processor time for a while.
pub fn wait_until_idle(pid: u32) {
    let ticks = || {
        let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
        stat.rsplit(')').next().unwrap().split(' ').skip(12).take(2).collect::<String>()
    };
    let mut before = String::new();
    while before != ticks() {
        before = ticks();
        std::thread::sleep(Duration::from_millis(200));
    }
}
