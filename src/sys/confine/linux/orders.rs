//! Both ends of the hand-over: the server writes orders into a file in memory, and the launcher and
//! the inner stage read them. Any doubt ends either before the command starts.

use std::convert::Infallible;
use std::ffi::{CString, OsString};
use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;

use rustix::fs::CWD;
use serde::{Deserialize, Serialize};

use super::descriptors::{
    cannot, ctime, descriptor_path, identity, inherited, memory_file, open_without_links,
};
use super::passing;
use crate::sys::confine::receipt::{HandOver, REFUSAL, Receipt, SandboxProcesses};
use crate::sys::confine::setup::{LauncherSetup, Restrictions, SandboxSetup};
use crate::sys::launch::Launch;
use crate::sys::unix::exec::environment;

pub(super) const LAUNCHER_FLAG: &str = "--sandbox-launcher";
pub(super) const INNER_STAGE_FLAG: &str = "--sandbox-inner-stage";

#[derive(Serialize, Deserialize)]
pub(super) struct Orders {
    pub launcher: Option<LauncherSetup>,
    /// The user and network namespaces for the launcher to enter.
    pub network: Option<(RawFd, RawFd)>,
    /// Where the inner stage sends its `/proc`.
    pub proc_channel: RawFd,
    /// Where it sends the proxy's listener, and one for each of these ports.
    pub listeners: Option<(RawFd, Vec<u16>)>,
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

/// The launch that sets the sandbox up and runs the command in it.
pub(crate) fn hand_over(setup: SandboxSetup<'_>) -> io::Result<HandOver> {
    let SandboxSetup {
        bubblewrap: mut launch,
        launcher,
        expected,
        restrictions,
        command,
        network,
        services,
    } = setup;
    let mut pass_on = |file: File| {
        let number = file.as_raw_fd();
        launch.inherit.push(file);
        number
    };
    let network = match network {
        Some(network) => {
            Some((pass_on(network.user.try_clone()?), pass_on(network.net.try_clone()?)))
        }
        None => None,
    };
    let (channel, theirs) = passing::channel()?;
    let processes = SandboxProcesses { channel: OwnedFd::from(channel).into(), proc: None.into() };
    let proc_channel = pass_on(theirs);
    let (mut listeners, mut listener_channel) = (None, None);
    if let Some(ports) = services {
        let (ours, theirs) = passing::channel()?;
        (listeners, listener_channel) =
            (Some((pass_on(theirs), ports)), Some(OwnedFd::from(ours).into()));
    }
    let mounts = expected.into_iter().map(|mount| {
        let outside = mount.outside.map(|path| identity(&open_without_links(CWD, &path)?));
        let identity = outside.transpose()?;
        Ok(MountCheck { path: mount.inside.into(), identity, read_only: mount.read_only })
    });
    let orders = Orders {
        launcher,
        network,
        proc_channel,
        listeners,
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
    Ok(HandOver { launch, receipt, processes, listener_channel })
}

/// Waits for the sandbox to hand out its listeners. There are none if it fails.
pub(crate) fn receive_listeners(channel: File) -> Vec<std::net::TcpListener> {
    passing::receive(&OwnedFd::from(channel).into(), true).into_iter().map(Into::into).collect()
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
