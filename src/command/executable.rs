//! A snapshot of the file that a command would execute, and the check that it is still that file.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use crate::base::{Cancel, Code, Deferred, Digest, Platform, Result, ToolError, lock};
use crate::sys::PLATFORM;
use crate::sys::files::open_executable;
use crate::sys::tree::{FileStamp, StampCheck};

/// Hashing more than this would hold the loop for over a millisecond.
const LARGE_BYTES: u64 = 2 << 20;
const CACHED_FILES: usize = 256;
/// All that Linux reads of a `#!` line.
const INTERPRETER_BYTES: usize = 256;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Executable {
    /// Absolute, with its links kept. This is the child's argv[0]: the canonical name would turn
    /// `cargo` into `rustup`, and lose a virtualenv.
    pub found: PathBuf,
    pub canonical: PathBuf,
    pub size: u64,
    pub sha256: Digest,
    /// A script's `#!` line, without the `#!`.
    pub interpreter: Option<String>,
    pub origin: ExecutableSource,
}

/// Who chose the file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ExecutableSource {
    /// Found by name on the person's PATH, outside the workspace.
    Path,
    /// In the workspace, or reached through a link in it.
    Workspace,
    Elsewhere,
}

#[derive(Clone)]
struct HashedProgram {
    size: u64,
    sha256: Digest,
    start: ProgramKind,
}

/// What a file's first bytes say of how it runs.
#[derive(Clone)]
enum ProgramKind {
    Binary,
    /// A `#!` line, without the `#!`.
    Script(String),
    /// Text with no such line, which only a shell would take for a script.
    Text,
}

impl Executable {
    pub(super) fn snapshot(found: PathBuf, origin: ExecutableSource) -> Result<Deferred<Self>> {
        let canonical = canonicalize(&found).map_err(unreadable(&found))?;
        if found.to_str().and(canonical.to_str()).is_none() {
            return Err(Code::InvalidPath
                .error("The program's path is not UTF-8, so it cannot be shown for approval."));
        }
        let stamp = FileStamp::at(&canonical);
        let known = stamp.and_then(|stamp| cached(&canonical, stamp));
        let is_large = known.is_none() && stamp.is_some_and(|stamp| stamp.size > LARGE_BYTES);
        Deferred::background_if(is_large, move |cancel| {
            let fresh = || {
                read(
                    &canonical,
                    &mut open_executable(&canonical).map_err(unreadable(&found))?,
                    cancel,
                )
            };
            let HashedProgram { size, sha256, start } = known.map_or_else(fresh, Ok)?;
            check_start(&found, &start)?;
            let interpreter = if let ProgramKind::Script(line) = start { Some(line) } else { None };
            Ok(Self { found, canonical, size, sha256, interpreter, origin })
        })
    }

    /// Hashes the file anew, trusting no timestamp: a person's approval is at stake.
    pub(super) fn revalidate(&self) -> Result<Deferred<()>> {
        let (mut file, snapshot) = (self.open()?, self.clone());
        Deferred::background_if(self.size > LARGE_BYTES, move |cancel| {
            snapshot.compare(&read(&snapshot.canonical, &mut file, cancel)?)
        })
    }

    /// The file, open, if it still has the snapshot's path, size and hash. Execute this descriptor.
    pub(crate) fn open_verified(&self) -> Result<File> {
        let mut file = self.open()?;
        let stamp = FileStamp::of(&file.metadata().map_err(unreadable(&self.found))?);
        // A Windows stamp has no change time, so a writer can put it back.
        let known = cached(&self.canonical, stamp).filter(|_| PLATFORM != Platform::Windows);
        self.compare(
            &known.map_or_else(|| read(&self.canonical, &mut file, &Cancel::default()), Ok)?,
        )?;
        Ok(file)
    }

    fn open(&self) -> Result<File> {
        if !canonicalize(&self.found).is_ok_and(|canonical| canonical == self.canonical) {
            return Err(changed(&self.found));
        }
        let file = open_executable(&self.canonical).ok();
        let is_alike =
            |file: &File| file.metadata().is_ok_and(|now| now.is_file() && now.len() == self.size);
        file.filter(is_alike).ok_or_else(|| changed(&self.found))
    }

    fn compare(&self, now: &HashedProgram) -> Result<()> {
        if (now.size, now.sha256) == (self.size, self.sha256) {
            Ok(())
        } else {
            Err(changed(&self.found))
        }
    }
}

/// A Windows Store alias, such as `python.exe`, can be started but not followed. It stands for itself.
fn canonicalize(path: &Path) -> io::Result<PathBuf> {
    const ERROR_CANT_ACCESS_FILE: Option<i32> = Some(1920);
    match (dunce::canonicalize(path), path.parent().zip(path.file_name())) {
        (Err(error), Some((folder, name))) if error.raw_os_error() == ERROR_CANT_ACCESS_FILE => {
            Ok(dunce::canonicalize(folder)?.join(name))
        }
        (canonical, _) => canonical,
    }
}

fn read(path: &Path, file: &mut File, cancel: &Cancel) -> Result<HashedProgram> {
    let stamp = |file: &File| {
        file.metadata().map(|metadata| FileStamp::of(&metadata)).map_err(unreadable(path))
    };
    let (check, before) = (StampCheck::begin(), stamp(file)?);
    let (mut hasher, mut size, mut start) = (Sha256::new(), 0, ProgramKind::Text);
    let mut block = Vec::with_capacity(64 << 10);
    while size < before.size {
        cancel.check()?;
        block.clear();
        if file.take(64 << 10).read_to_end(&mut block).map_err(unreadable(path))? == 0 {
            break;
        }
        if size == 0 {
            start = ProgramKind::of(&block);
        }
        hasher.update(&block);
        size += block.len() as u64;
    }
    file.rewind().map_err(unreadable(path))?;
    if stamp(file)? != before {
        return Err(changed(path));
    }

    let contents = HashedProgram { size, sha256: hasher.into(), start };
    let mut cache = cache();
    if cache.len() >= CACHED_FILES {
        cache.clear();
    }
    if check.trusted(before).is_some() {
        cache.insert(path.to_owned(), (before, contents.clone()));
    }
    Ok(contents)
}

fn cached(path: &Path, stamp: FileStamp) -> Option<HashedProgram> {
    cache().get(path).filter(|(then, _)| *then == stamp).map(|(_, contents)| contents.clone())
}

fn cache() -> MutexGuard<'static, BTreeMap<PathBuf, (FileStamp, HashedProgram)>> {
    static CACHE: Mutex<BTreeMap<PathBuf, (FileStamp, HashedProgram)>> =
        Mutex::new(BTreeMap::new());
    lock(&CACHE)
}

impl ProgramKind {
    fn of(head: &[u8]) -> Self {
        let head = &head[..head.len().min(INTERPRETER_BYTES)];
        match head.split(|&byte| byte == b'\n').next().and_then(|line| line.strip_prefix(b"#!")) {
            Some(line) => {
                Self::Script(String::from_utf8_lossy(line).trim_matches([' ', '\t']).into())
            }
            None if head.contains(&0) => Self::Binary,
            None => Self::Text,
        }
    }
}

/// The system would report these only after approval, and a missing interpreter as a missing script.
fn check_start(script: &Path, start: &ProgramKind) -> Result<()> {
    let fault = match start {
        _ if PLATFORM == Platform::Windows => return Ok(()),
        ProgramKind::Binary => return Ok(()),
        ProgramKind::Text => {
            "does not open with a #! line. Add one, with no byte order mark or blank \
                        line before it, or run its interpreter with it as an argument"
                .to_owned()
        }
        ProgramKind::Script(line) if line.ends_with('\r') => {
            "has CRLF line endings, so its #! line names no interpreter. Convert it to LF"
                .to_owned()
        }
        ProgramKind::Script(line) => {
            let interpreter = Path::new(line.split([' ', '\t']).next().unwrap_or_default());
            if interpreter.is_relative() || interpreter.exists() {
                return Ok(());
            }
            let interpreter = name(interpreter);
            format!("needs the interpreter `{interpreter}`, which is not where its #! line says")
        }
    };
    Err(Code::ProgramNotFound.error(format!("The script `{}` {fault}.", name(script))))
}

fn changed(program: &Path) -> ToolError {
    Code::Conflict.error(format!(
        "The executable `{}` has changed since the command was worked out. Ask again.",
        name(program)
    ))
}

fn unreadable(program: &Path) -> impl Fn(io::Error) -> ToolError {
    move |error| {
        ToolError::io(format!("Cannot read the program `{}` to hash it", name(program)), &error)
    }
}

fn name(program: &Path) -> std::ffi::os_str::Display<'_> {
    program.file_name().unwrap_or_default().display()
}
