//! Both ends of the hand-over: the server writes orders into a file in memory, and the launcher and
//! the inner stage read them. Any doubt ends either before the command starts.

use std::convert::Infallible;
use std::ffi::{CString, OsString};
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, MemfdFlags, Mode, OFlags, ResolveFlags};
use serde::{Deserialize, Serialize};

use crate::sys::confine::receipt::{REFUSAL, Receipt};
use crate::sys::confine::setup::{LauncherSetup, Restrictions, SandboxSetup};
use crate::sys::launch::Launch;
use crate::sys::unix::exec::environment;

pub(super) const LAUNCHER_FLAG: &str = "--sandbox-launcher";
pub(super) const INNER_STAGE_FLAG: &str = "--sandbox-inner-stage";

#[derive(Serialize, Deserialize)]
pub(super) struct Orders {
    pub launcher: Option<LauncherSetup>,
    pub mounts: Vec<MountCheck>,
    pub restrictions: Restrictions,
    pub command: Option<InnerCommand>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct InnerCommand {
    pub program: OsString,
    /// The device and inode of the file that was hashed.
    pub identity: (u64, u64),
    pub ctime: (i64, i64),
    pub argv: Vec<CString>,
    pub env: Vec<CString>,
    pub cwd: OsString,
}

#[derive(Serialize, Deserialize)]
pub(super) struct MountCheck {
    pub path: OsString,
    /// `None` for an overlay.
    pub identity: Option<(u64, u64)>,
    pub read_only: bool,
}

/// A file that exists only in memory, and the number under which a child would inherit it.
pub(crate) fn memory_file(bytes: &[u8]) -> io::Result<(File, String)> {
    let mut file = File::from(rustix::fs::memfd_create("toolhub", MemfdFlags::CLOEXEC)?);
    file.write_all(bytes)?;
    file.rewind()?;
    let number = file.as_raw_fd().to_string();
    Ok((file, number))
}

/// The launch that sets the sandbox up and runs the command in it.
pub(crate) fn hand_over(setup: SandboxSetup) -> io::Result<(Launch, Receipt)> {
    let SandboxSetup { bubblewrap: mut launch, launcher, expected, restrictions, command } = setup;
    let mounts = expected.into_iter().map(|mount| {
        let outside = mount.outside.map(|path| identity(&open_without_links(CWD, &path)?));
        let identity = outside.transpose()?;
        Ok(MountCheck { path: mount.inside.into(), identity, read_only: mount.read_only })
    });
    let orders = Orders {
        launcher,
        mounts: mounts.collect::<io::Result<_>>()?,
        restrictions,
        command: command.map(InnerCommand::of).transpose()?,
    };
    let (file, number) = memory_file(&serde_json::to_vec(&orders)?)?;
    let receipt = Receipt(file.try_clone()?);
    // By descriptor, since this program's own folder may be hidden, or the file upgraded since.
    let own = File::open("/proc/self/exe")?;
    launch
        .args
        .extend([descriptor_path(&own), INNER_STAGE_FLAG.into(), number.clone()].map(Into::into));
    if orders.launcher.is_some() {
        let bubblewrap = std::mem::replace(&mut launch.program, descriptor_path(&own).into());
        launch.args.splice(..0, [LAUNCHER_FLAG.into(), number.into(), bubblewrap.into()]);
    }
    launch.inherit.extend([own, file]);
    Ok((launch, receipt))
}

impl InnerCommand {
    fn of(launch: Launch) -> io::Result<Self> {
        let image = launch.image.ok_or(io::ErrorKind::InvalidInput)?;
        let argv = std::iter::once(launch.program.as_os_str())
            .chain(launch.args.iter().map(AsRef::as_ref))
            .map(|arg| CString::new(arg.as_bytes()));
        Ok(Self {
            identity: identity(&image)?,
            ctime: ctime(&image)?,
            argv: argv.collect::<Result<_, _>>()?,
            env: environment(&launch.env)?,
            program: launch.program.into(),
            cwd: launch.cwd.into(),
        })
    }
}

/// Reads the orders that the command line names and gives them to `enter`, which returns only with
/// the cause of its failure.
pub(super) fn carry_out(enter: fn(Orders, &File) -> Result<Infallible, String>) -> ! {
    let number = std::env::args_os().nth(2).and_then(|number| number.to_str()?.parse().ok());
    let Some(file) = number.and_then(inherited) else {
        std::process::exit(2);
    };
    let Err(cause) =
        read(&file).map_err(cannot("read its orders")).and_then(|orders| enter(orders, &file));
    let _ =
        file.set_len(0).and_then(|()| file.write_all_at(format!("{REFUSAL}{cause}").as_bytes(), 0));
    std::process::exit(126);
}

fn read(mut file: &File) -> io::Result<Orders> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(serde_json::from_slice(&bytes)?)
}

pub(super) fn inherited(number: RawFd) -> Option<File> {
    // SAFETY: the call takes no pointer.
    if number <= 2 || unsafe { libc::fcntl(number, libc::F_GETFD) } < 0 {
        return None;
    }
    // SAFETY: the descriptor is open, and this early nothing else in the process owns it.
    Some(unsafe { File::from_raw_fd(number) })
}

pub(super) fn descriptor_path(file: &impl AsRawFd) -> String {
    format!("/proc/self/fd/{}", file.as_raw_fd())
}

/// Opens a path of any length for look-ups only, and fails at any link in it.
pub(super) fn open_without_links(base: impl AsFd, path: impl AsRef<Path>) -> io::Result<File> {
    /// So many of the longest names fit in one system call.
    const NAMES_AT_ONCE: usize = 15;
    fn open(base: impl AsFd, path: PathBuf) -> rustix::io::Result<OwnedFd> {
        let flags = OFlags::PATH | OFlags::CLOEXEC;
        rustix::fs::openat2(base, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)
    }
    let names: Vec<_> = path.as_ref().iter().collect();
    let mut parts = names.chunks(NAMES_AT_ONCE).map(PathBuf::from_iter);
    let first = open(base, parts.next().unwrap_or_else(|| ".".into()))?;
    Ok(parts.try_fold(first, open)?.into())
}

pub(super) fn identity(file: &File) -> io::Result<(u64, u64)> {
    file.metadata().map(|about| (about.dev(), about.ino()))
}

pub(super) fn ctime(file: &File) -> io::Result<(i64, i64)> {
    file.metadata().map(|about| (about.ctime(), about.ctime_nsec()))
}

pub(super) fn cannot(doing: &str) -> impl Fn(io::Error) -> String {
    move |error| format!("it could not {doing}: {error}")
}

/// The result of a system call that sets `errno`.
pub(super) fn checked(result: impl Into<i64>) -> io::Result<()> {
    if result.into() < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
