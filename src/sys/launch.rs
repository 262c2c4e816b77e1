//! What a child process is started with, and how it ends. The same on every platform.

use std::ffi::OsString;
use std::fs::File;
use std::path::PathBuf;

/// Everything that a child starts with. Nothing else is inherited.
#[derive(Debug, Default)]
pub(crate) struct Launch {
    /// The file to run. It is never searched for.
    pub(crate) program: PathBuf,
    /// `program`, opened when it was checked. Linux executes this very descriptor if it is ELF;
    /// Windows keeps it open until the child exists.
    #[cfg_attr(target_os = "macos", expect(dead_code, reason = "macOS starts programs by path"))]
    pub(crate) image: Option<File>,
    pub(crate) args: Vec<OsString>,
    pub(crate) cwd: PathBuf,
    /// The whole environment. Of two entries with one name, the later holds.
    pub(crate) env: Vec<(OsString, OsString)>,
    pub(crate) input: Input,
    /// Whether stderr shares stdout's pipe.
    pub(crate) merge_output: bool,
    /// Descriptors that stay open in the child, each under its present number (Unix only).
    pub(crate) inherit: Vec<File>,
    /// Whether the program's whole tree dies with this process by itself, as bubblewrap's does.
    #[cfg_attr(windows, expect(dead_code, reason = "a Job Object always dies with this process"))]
    pub(crate) dies_with_parent: bool,
}

/// A child's standard input.
#[derive(Debug, Default)]
pub(crate) enum Input {
    #[default]
    Null,
    /// These bytes, then the end of input.
    Bytes(Vec<u8>),
    /// These bytes, then nothing until the process is told to end.
    Held(Vec<u8>),
}

/// How a process ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exit {
    Code(i32),
    #[cfg_attr(windows, expect(dead_code, reason = "Windows has no signals"))]
    Signal(i32),
}

/// The result of a read that never blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flow {
    /// This many bytes were read; never zero.
    Data(usize),
    /// Nothing now, but more may come.
    Empty,
    Closed,
}
