//! Finds the binaries, runs a program to its end, and looks at the process table.

use std::io::{Read, Write};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread::JoinHandle;

use serde_json::Value;

use super::wait_until;

/// The path of `mcp-toolhub` or `mcp-toolhub-admin`: in `TOOLHUB_TEST_BIN_DIR` if that is set, else as Cargo built it.
pub fn binary(name: &str) -> PathBuf {
    let file = format!("{name}{}", std::env::consts::EXE_SUFFIX);
    match std::env::var_os("TOOLHUB_TEST_BIN_DIR") {
        Some(folder) => std::path::absolute(folder).unwrap().join(file),
        None => {
            std::path::absolute(env!("CARGO_BIN_EXE_mcp-toolhub")).unwrap().with_file_name(file)
        }
    }
}

/// What a finished program left.
#[derive(Debug)]
pub struct Ran {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    /// Asserts exit code 0.
    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    /// Asserts the exit code.
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{self:#?}");
        self
    }

    /// Asserts that stdout or stderr contains `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        let said = self.stdout.contains(text) || self.stderr.contains(text);
        assert!(said, "{text:?} is not in {self:#?}");
        self
    }

    /// Stdout as one JSON value.
    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_str(&self.stdout) {
            Ok(value) => value,
            Err(error) => panic!("{error} in {self:#?}"),
        }
    }
}

/// Runs `command` to its end, with `input` and then EOF on its stdin.
#[track_caller]
pub fn run(command: &mut Command, input: impl AsRef<[u8]>) -> Ran {
    let mut child = spawn_piped(command);
    let mut stdin = child.stdin.take().unwrap();
    let input = input.as_ref().to_vec();
    // A program may rightly exit without reading its input.
    std::thread::spawn(move || stdin.write_all(&input).ok());
    let stdout = collect(child.stdout.take().unwrap());
    let stderr = collect(child.stderr.take().unwrap());
    Ran {
        code: wait_for_exit(&mut child).code(),
        stdout: stdout.join().unwrap(),
        stderr: stderr.join().unwrap(),
    }
}

#[track_caller]
pub(super) fn spawn_piped(command: &mut Command) -> Child {
    command.stdin(Stdio::piped());
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    match command.spawn() {
        Ok(child) => child,
        Err(error) => panic!("cannot start {:?}: {error}", command.get_program()),
    }
}

fn collect(mut stream: impl Read + Send + 'static) -> JoinHandle<String> {
    std::thread::spawn(move || {
        let mut bytes = Vec::new();
        stream.read_to_end(&mut bytes).unwrap();
        String::from_utf8_lossy(&bytes).into_owned()
    })
}

/// Waits for the exit. A child that outlasts our patience is killed, and the test fails.
#[track_caller]
pub(super) fn wait_for_exit(child: &mut Child) -> ExitStatus {
    struct KillOnDrop<'a>(&'a mut Child);
    impl Drop for KillOnDrop<'_> {
        fn drop(&mut self) {
            self.0.kill().ok();
        }
    }
    let child = KillOnDrop(child);
    super::wait_for("a program to exit", || child.0.try_wait().unwrap())
}

/// Waits until no live process has this id.
#[track_caller]
pub fn wait_until_gone(pid: u32) {
    wait_until(&format!("process {pid} to end"), || !is_running(pid));
}

/// Whether a live process has this id. A zombie does not count.
pub fn is_running(pid: u32) -> bool {
    if cfg!(target_os = "linux") {
        let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
        stat.rsplit_once(") ").is_some_and(|(_, rest)| !rest.starts_with(['Z', 'X']))
    } else if cfg!(windows) {
        let listed = run(Command::new("tasklist").args(["/FO", "CSV", "/NH"]), "").ok();
        listed.stdout.contains(&format!("\",\"{pid}\",\""))
    } else {
        let ps = ["-o", "stat=", "-p", &pid.to_string()];
        let state = run(Command::new("ps").args(ps), "").stdout;
        !state.trim().is_empty() && !state.trim().starts_with('Z')
    }
}

#[cfg(unix)]
pub use rustix::process::Signal;

/// Signals a process that the test started.
#[cfg(unix)]
#[track_caller]
pub fn signal(pid: u32, signal: Signal) {
    let pid = rustix::process::Pid::from_raw(pid.try_into().unwrap()).unwrap();
    rustix::process::kill_process(pid, signal).unwrap();
}

/// The live processes whose command line contains `marker`. Unlike an id, this sees into a PID namespace.
#[cfg(unix)]
pub fn processes_matching(marker: &str) -> Vec<u32> {
    if cfg!(target_os = "linux") {
        return processes_where(|folder| {
            let line = std::fs::read(folder.join("cmdline")).unwrap_or_default();
            let line = String::from_utf8_lossy(&line).replace('\0', " ");
            line.contains(marker)
        });
    }
    let listed = run(Command::new("ps").args(["-axww", "-o", "pid=,args="]), "").ok();
    let lines = listed.stdout.lines().filter(|line| line.contains(marker));
    lines.filter_map(|line| line.split_whitespace().next()?.parse().ok()).collect()
}

/// The processes whose folder under `/proc` passes `test`. Linux only.
pub(super) fn processes_where(test: impl Fn(&std::path::Path) -> bool) -> Vec<u32> {
    let entries = std::fs::read_dir("/proc").unwrap().flatten();
    entries
        .filter_map(|entry| {
            let pid = entry.file_name().to_str()?.parse().ok()?;
            test(&entry.path()).then_some(pid)
        })
        .collect()
}

/// Whether any thread of the process is using a core, or waiting for one.
#[cfg(target_os = "linux")]
pub fn is_busy(pid: u32) -> bool {
    let mut threads = std::fs::read_dir(format!("/proc/{pid}/task")).unwrap().flatten();
    threads.any(|thread| {
        std::fs::read_to_string(thread.path().join("stat")).is_ok_and(|stat| stat.contains(") R "))
    })
}
