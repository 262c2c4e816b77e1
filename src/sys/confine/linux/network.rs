//! The network namespace that one server's commands share. No process stays in it: the server holds
//! it open, and a short-lived copy of this program makes it or connects to a port in it.

use std::fs::{self, File};
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::os::unix::net::UnixDatagram;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use rustix::net::{AddressFamily, SocketFlags, SocketType};
use rustix::pipe::{PipeFlags, SpliceFlags};

use super::descriptors::{checked, inherited};
use super::passing;
use crate::sys::Process;
use crate::sys::confine::setup::SharedNetwork;
use crate::sys::launch::Launch;

pub(super) const NETWORK_FLAG: &str = "--sandbox-network";
const PIPE_BYTES: usize = 256 << 10;
const HELPER_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) fn create_network() -> io::Result<SharedNetwork> {
    let [user, net] =
        ask_helper(&[], Vec::new())?.try_into().map_err(|_| io::ErrorKind::Unsupported)?;
    Ok(SharedNetwork { user: user.into(), net: net.into() })
}

/// The paths by which another process of this user opens the two namespaces.
pub(crate) fn network_paths(network: &SharedNetwork) -> [PathBuf; 2] {
    let path = |file: &File| format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd()).into();
    [path(&network.user), path(&network.net)]
}

/// Connects to a port on the namespace's loopback.
pub(crate) fn connect_inside(network: SharedNetwork, port: u16) -> io::Result<TcpStream> {
    let numbers = [network.user.as_raw_fd(), network.net.as_raw_fd(), port.into()];
    let connected = ask_helper(&numbers, vec![network.user, network.net])?.pop();
    connected.map(Into::into).ok_or_else(|| io::ErrorKind::ConnectionRefused.into())
}

fn ask_helper(numbers: &[i32], mut inherit: Vec<File>) -> io::Result<Vec<OwnedFd>> {
    let (ours, theirs) = passing::channel()?;
    let numbers = [theirs.as_raw_fd()].into_iter().chain(numbers.iter().copied());
    inherit.push(theirs);
    let mut helper = Process::spawn(Launch {
        program: "/proc/self/exe".into(),
        args: [NETWORK_FLAG.into()]
            .into_iter()
            .chain(numbers.map(|it| it.to_string().into()))
            .collect(),
        cwd: "/".into(),
        merge_output: true,
        inherit,
        ..Launch::default()
    })?;
    helper.wait_until(Instant::now() + HELPER_TIMEOUT);
    Ok(passing::receive(&ours, false))
}

/// The helper's side. It sends nothing if it fails.
pub(super) fn serve_as_helper() -> ! {
    let words = std::env::args_os().skip(2);
    let numbers: Vec<i32> = words.filter_map(|word| word.to_str()?.parse().ok()).collect();
    let made = match numbers[..] {
        [_] => make_namespaces(),
        [_, user, net, port] => join(user, net).and_then(|()| connect_to_loopback(port as u16)),
        _ => Err(io::ErrorKind::InvalidInput.into()),
    };
    let channel = numbers.first().copied().and_then(inherited);
    let is_sent = made.ok().zip(channel).is_some_and(|(made, to)| passing::send(to, &made).is_ok());
    std::process::exit(i32::from(!is_sent))
}

fn make_namespaces() -> io::Result<Vec<OwnedFd>> {
    enter_user_namespace(libc::CLONE_NEWNET)?;
    // SAFETY: all zeroes is a valid `ifreq`.
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    request.ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
    request.ifr_ifru.ifru_flags = libc::IFF_UP as _;
    let socket = UnixDatagram::unbound()?;
    // SAFETY: the pointer is to a live `ifreq`, as this request wants.
    checked(unsafe {
        libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &raw const request)
    })?;
    // No command has a capability here, so otherwise none could listen below 1024.
    let _ = fs::write("/proc/sys/net/ipv4/ip_unprivileged_port_start", "0");
    ["user", "net"]
        .iter()
        .map(|kind| Ok(File::open(format!("/proc/self/ns/{kind}"))?.into()))
        .collect()
}

fn connect_to_loopback(port: u16) -> io::Result<Vec<OwnedFd>> {
    let addresses: [SocketAddr; 2] =
        [(Ipv4Addr::LOCALHOST, port).into(), (Ipv6Addr::LOCALHOST, port).into()];
    Ok(vec![TcpStream::connect(&addresses[..])?.into()])
}

/// Makes a user namespace in which this user and group are themselves, and the `others` in it.
pub(super) fn enter_user_namespace(others: libc::c_int) -> io::Result<()> {
    let (user, group) = (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw());
    // SAFETY: the call takes no pointer, and this process has one thread.
    checked(unsafe { libc::unshare(libc::CLONE_NEWUSER | others) })?;
    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
    fs::write("/proc/self/gid_map", format!("{group} {group} 1"))
}

/// Enters the namespaces behind two inherited descriptors, and closes those.
pub(super) fn join(user: RawFd, net: RawFd) -> io::Result<()> {
    for (number, kind) in [(user, libc::CLONE_NEWUSER), (net, libc::CLONE_NEWNET)] {
        let namespace = inherited(number).ok_or(io::ErrorKind::InvalidInput)?;
        // SAFETY: the call takes no pointer, and this process has one thread.
        checked(unsafe { libc::setns(namespace.as_raw_fd(), kind) })?;
    }
    Ok(())
}

/// Listens on 127.0.0.1, beside any other command's sandbox that does so at this port.
pub(super) fn listen_beside_others(port: u16) -> io::Result<TcpListener> {
    let socket = rustix::net::socket_with(
        AddressFamily::INET,
        SocketType::STREAM,
        SocketFlags::CLOEXEC,
        None,
    )?;
    rustix::net::sockopt::set_socket_reuseport(&socket, true)?;
    rustix::net::bind(&socket, &SocketAddr::from((Ipv4Addr::LOCALHOST, port)))?;
    rustix::net::listen(&socket, 128)?;
    Ok(socket.into())
}

/// Makes a thread that waits in `accept` return.
pub(crate) fn stop_listening(listener: &TcpListener) {
    let _ = rustix::net::shutdown(listener, rustix::net::Shutdown::Both);
}

/// Moves the rest of what `from` sends to `to`, through a pipe and so with no copy in this process.
/// `None`, with nothing moved, if no pipe can be had.
pub(crate) fn splice_to_end(from: &TcpStream, to: &TcpStream) -> Option<io::Result<()>> {
    let (reader, writer) = rustix::pipe::pipe_with(PipeFlags::CLOEXEC).ok()?;
    let _ = rustix::pipe::fcntl_setpipe_size(&writer, PIPE_BYTES);
    let splice = |from: BorrowedFd<'_>, to: BorrowedFd<'_>, most: usize| {
        rustix::io::retry_on_intr(|| {
            rustix::pipe::splice(from, None, to, None, most, SpliceFlags::empty())
        })
    };
    let move_all = || loop {
        let mut in_pipe = splice(from.as_fd(), writer.as_fd(), PIPE_BYTES)?;
        if in_pipe == 0 {
            return Ok(());
        }
        while in_pipe > 0 {
            in_pipe -= splice(reader.as_fd(), to.as_fd(), in_pipe)?;
        }
    };
    Some(move_all())
}
