//! Stops a program at each system call that changes a file, in whichever of its threads, and lets a
//! test decide what becomes of the call. It uses a seccomp listener, which needs Linux 5.8.
#![allow(unsafe_code)]

use std::fs::{self, File};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::sync::mpsc;

use libc::*;

/// Each call's number and name, and its arguments: `d` for a descriptor, `p` for a path.
const CALLS: &[(c_long, &str, &str)] = &[
    (SYS_write, "write", "d"),
    (SYS_pwrite64, "write", "d"),
    (SYS_writev, "write", "d"),
    (SYS_fsync, "fsync", "d"),
    (SYS_fdatasync, "fsync", "d"),
    (SYS_syncfs, "fsync", "d"),
    (SYS_ftruncate, "truncate", "d"),
    (SYS_openat, "create", "dp"),
    (SYS_openat2, "create", "dp"),
    (SYS_renameat, "rename", "dpdp"),
    (SYS_renameat2, "rename", "dpdp"),
    (SYS_linkat, "link", "dpdp"),
    (SYS_symlinkat, "symlink", "pdp"),
    (SYS_unlinkat, "unlink", "dp"),
    (SYS_mkdirat, "mkdir", "dp"),
    (SYS_fchmod, "chmod", "d"),
    (SYS_fchown, "chown", "d"),
    #[cfg(target_arch = "x86_64")]
    (SYS_rename, "rename", "pp"),
    #[cfg(target_arch = "x86_64")]
    (SYS_unlink, "unlink", "p"),
    #[cfg(target_arch = "x86_64")]
    (SYS_mkdir, "mkdir", "p"),
    #[cfg(target_arch = "x86_64")]
    (SYS_rmdir, "unlink", "p"),
];

/// A call that is about to change a file.
#[derive(Clone, Debug)]
pub struct Call {
    pub name: &'static str,
    pub arguments: Vec<String>,
}

pub enum Response {
    Proceed,
    DiskFull,
    Kill,
}

/// Decides the calls of the programs that `work` starts. Those of their children go through unasked.
pub fn intercepting<T: Send>(
    work: impl FnOnce() -> T + Send,
    mut decide: impl FnMut(&Call) -> Response,
) -> T {
    std::thread::scope(|scope| {
        let (sender, receiver) = mpsc::channel();
        // The filter binds this one thread, and all that it starts.
        let runner = scope.spawn(move || {
            sender.send(install_filter()).unwrap();
            work()
        });
        let listener = receiver.recv().unwrap();
        while !runner.is_finished() {
            let Some(notice) = receive(&listener) else {
                continue;
            };
            let victim = process_if_our_child(notice.pid);
            let call = victim.and_then(|_| describe(&notice));
            match call.map_or(Response::Proceed, |call| decide(&call)) {
                Response::Proceed => respond(&listener, &notice, 0),
                Response::DiskFull => respond(&listener, &notice, ENOSPC),
                Response::Kill => {
                    crate::support::signal(victim.unwrap(), crate::support::Signal::KILL)
                }
            }
        }
        runner.join().unwrap()
    })
}

fn install_filter() -> OwnedFd {
    let step =
        |code: u32, jt: usize, k: u32| sock_filter { code: code as u16, jt: jt as u8, jf: 0, k };
    let mut filter = vec![step(BPF_LD | BPF_W | BPF_ABS, 0, 0)];
    for (index, (number, ..)) in CALLS.iter().enumerate() {
        filter.push(step(BPF_JMP | BPF_JEQ | BPF_K, CALLS.len() - index, *number as u32));
    }
    filter.extend([step(BPF_RET, 0, SECCOMP_RET_ALLOW), step(BPF_RET, 0, SECCOMP_RET_USER_NOTIF)]);
    let program = sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
    rustix::thread::set_no_new_privs(true).unwrap();
    // SAFETY: `program` and its filter outlive the call, which returns a new descriptor or -1.
    unsafe {
        let listener = syscall(
            SYS_seccomp,
            SECCOMP_SET_MODE_FILTER,
            SECCOMP_FILTER_FLAG_NEW_LISTENER,
            &raw const program,
        );
        assert!(listener >= 0, "no seccomp listener: {}", std::io::Error::last_os_error());
        OwnedFd::from_raw_fd(listener as c_int)
    }
}

/// The next call, unless none comes for a moment or its process has just died.
fn receive(listener: &OwnedFd) -> Option<seccomp_notif> {
    let mut ready = pollfd { fd: listener.as_raw_fd(), events: POLLIN, revents: 0 };
    // SAFETY: both calls write only to the structs that they are given, for which zeros are valid.
    unsafe {
        let mut notice: seccomp_notif = std::mem::zeroed();
        let is_ready = poll(&raw mut ready, 1, 5) == 1 && ready.revents & POLLIN != 0;
        (is_ready && ioctl(ready.fd, SECCOMP_IOCTL_NOTIF_RECV, &raw mut notice) == 0)
            .then_some(notice)
    }
}

fn respond(listener: &OwnedFd, notice: &seccomp_notif, error: c_int) {
    let flags = if error == 0 { SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32 } else { 0 };
    let response = seccomp_notif_resp { id: notice.id, val: 0, error: -error, flags };
    // SAFETY: the call only reads `response`. It fails if the process has died, which is no matter.
    unsafe { ioctl(listener.as_raw_fd(), SECCOMP_IOCTL_NOTIF_SEND, &raw const response) };
}

/// The process of this thread, if this test started it.
fn process_if_our_child(thread: u32) -> Option<u32> {
    let status = fs::read_to_string(format!("/proc/{thread}/status")).ok()?;
    let field =
        |name| status.lines().find_map(|line| line.strip_prefix(name)?.trim().parse::<u32>().ok());
    field("Tgid:").filter(|_| field("PPid:") == Some(std::process::id()))
}

/// `None` if the call changes no file: it opens one that exists, or writes to a pipe.
fn describe(notice: &seccomp_notif) -> Option<Call> {
    let (thread, values) = (notice.pid, notice.data.args);
    let &(number, name, kinds) =
        CALLS.iter().find(|call| call.0 == c_long::from(notice.data.nr))?;
    let memory = |address| {
        let mut bytes = [0; 512];
        File::open(format!("/proc/{thread}/mem"))
            .ok()?
            .read_at(&mut bytes, address)
            .ok()
            .map(|_| bytes)
    };
    if name == "create" {
        let flags = if number == SYS_openat2 {
            u64::from_ne_bytes(*memory(values[2])?.first_chunk()?)
        } else {
            values[2]
        };
        if flags & O_CREAT as u64 == 0 {
            return None;
        }
    }
    let arguments = kinds.chars().zip(values).map(|(kind, value)| match kind {
        'd' => fs::read_link(format!("/proc/{thread}/fd/{}", value as i32))
            .unwrap_or_default()
            .display()
            .to_string(),
        _ => String::from_utf8_lossy(
            memory(value).unwrap_or([0; 512]).split(|&byte| byte == 0).next().unwrap_or_default(),
        )
        .into_owned(),
    });
    let arguments: Vec<String> = arguments.collect();
    let is_stream =
        name == "write" && (!arguments[0].starts_with('/') || arguments[0].starts_with("/dev/"));
    if is_stream { None } else { Some(Call { name, arguments }) }
}
