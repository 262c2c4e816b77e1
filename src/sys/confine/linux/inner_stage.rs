//! The inner stage, which bubblewrap starts: it checks the mounts and forks, and the child
//! restricts itself and becomes the command.

use std::convert::Infallible;
use std::ffi::CString;
use std::fs::File;
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rustix::fs::{CWD, StatVfsMountFlags};

use super::descriptors::{cannot, checked, ctime, identity, inherited, open_without_links};
use super::folders::is_on_overlay;
use super::orders::{InnerCommand, MountCheck, Orders};
use super::{first_process, network, passing, restrict};
use crate::sys::confine::setup::PROXY_PORT;
use crate::sys::unix::exec::{is_elf, pointers};

pub(super) fn enter(mut orders: Orders, receipt: &File) -> Result<Infallible, String> {
    if !orders.mounts.iter().all(|mount| is_in_place(mount).unwrap_or(false)) {
        return Err("a protected path changed while it was being set up".into());
    }
    let send_proc = || passing::send(channel(orders.proc_channel)?, &[File::open("/proc")?]);
    send_proc().map_err(cannot("show its processes to the server"))?;
    if let Some((number, services)) = &orders.listeners {
        let port = hand_out_listeners(*number, services).map_err(cannot("listen for the proxy"))?;
        for variable in orders.command.iter_mut().flat_map(|command| &mut command.env) {
            if let Some(text) = variable.to_str().ok().filter(|text| text.contains(PROXY_PORT)) {
                *variable =
                    CString::new(text.replace(PROXY_PORT, &port.to_string())).unwrap_or_default();
            }
        }
    }
    first_process::stay_behind(receipt).map_err(cannot("start a process"))?;
    restrict::apply(&orders.restrictions)?;
    // SAFETY: the call takes no pointer, and closes nothing before the exec.
    checked(unsafe {
        libc::syscall(libc::SYS_close_range, 3, libc::c_int::MAX, libc::CLOSE_RANGE_CLOEXEC)
    })
    .map_err(cannot("withhold descriptors"))?;
    if let Some(time) = orders.restrictions.not_before {
        await_file_clock(time);
    }
    receipt.set_len(0).map_err(cannot("answer the server"))?;
    match orders.command {
        Some(command) => execute(&command),
        None => std::process::exit(0),
    }
}

fn channel(number: RawFd) -> io::Result<File> {
    inherited(number).ok_or_else(|| io::ErrorKind::InvalidInput.into())
}

/// Returns the proxy's port. A service's port that a sandboxed command has taken is left to it.
fn hand_out_listeners(number: RawFd, services: &[u16]) -> io::Result<u16> {
    let proxy = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let port = proxy.local_addr()?.port();
    let services = services.iter().filter_map(|&port| network::listen_beside_others(port).ok());
    let listeners: Vec<TcpListener> = [proxy].into_iter().chain(services).collect();
    passing::send(channel(number)?, &listeners).map(|()| port)
}

fn is_in_place(mount: &MountCheck) -> io::Result<bool> {
    let found = open_without_links(CWD, &mount.path)?;
    let read_only = rustix::fs::fstatvfs(&found)?.f_flag.contains(StatVfsMountFlags::RDONLY);
    let is_meant = match mount.identity {
        Some(expected) => identity(&found)? == expected,
        None => is_on_overlay(&found),
    };
    Ok(is_meant && (read_only || !mount.read_only))
}

/// The clock that stamps files lags by up to one tick of the kernel, 10 ms at most.
fn await_file_clock(time: SystemTime) {
    for _ in 0..40 {
        let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: the pointer is to a live `timespec`.
        unsafe { libc::clock_gettime(libc::CLOCK_REALTIME_COARSE, &raw mut now) };
        if UNIX_EPOCH + Duration::new(now.tv_sec as u64, now.tv_nsec as u32) > time {
            return;
        }
        std::thread::sleep(Duration::from_micros(300));
    }
}

fn execute(command: &InnerCommand) -> Result<Infallible, String> {
    std::env::set_current_dir(&command.cwd).map_err(cannot("enter the working directory"))?;
    // The server's own descriptor belongs to a writable mount outside, which `/proc/self/exe` would
    // lead back to. So the same file is opened again through the sandbox's mounts.
    let image = File::open(&command.program).map_err(cannot("open the executable"))?;
    if !is_the_hashed_file(&image, command).unwrap_or(false) {
        return Err("the executable is not the file that was checked".into());
    }
    let program = CString::new(command.program.as_bytes()).map_err(|error| error.to_string())?;
    let (argv, env) = (pointers(&command.argv), pointers(&command.env));
    // SAFETY: the arrays are null-terminated, and their strings outlive the calls.
    unsafe {
        // The Rust runtime ignores SIGPIPE, and the command would inherit that.
        libc::signal(libc::SIGPIPE, libc::SIG_DFL);
        if is_elf(&image) {
            libc::fexecve(image.as_raw_fd(), argv.as_ptr(), env.as_ptr());
        } else {
            libc::execve(program.as_ptr(), argv.as_ptr(), env.as_ptr());
        }
    }
    Err(cannot("execute the program or its interpreter")(io::Error::last_os_error()))
}

fn is_the_hashed_file(image: &File, command: &InnerCommand) -> io::Result<bool> {
    let found = identity(image)?;
    // An overlay has a device of its own, and may keep a layer's number in an inode's high bits.
    let is_same_inode = found == command.identity
        || is_on_overlay(image) && found.1 as u32 == command.identity.1 as u32;
    Ok(is_same_inode && ctime(image)? == command.ctime)
}
