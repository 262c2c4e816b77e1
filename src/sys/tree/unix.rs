//! The Unix side of `sys::tree`, with as few system calls for each file as the platform allows.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::Duration;

use cap_std::fs::Dir;
use rustix::fs::{AtFlags, FileType, Mode, OFlags, Stat};

use super::stamps::FileStamp;
use super::status::{Kind, Status};

const READ: OFlags = OFlags::RDONLY
    .union(OFlags::CLOEXEC)
    .union(OFlags::NOFOLLOW)
    .union(OFlags::NONBLOCK)
    .union(OFlags::NOCTTY);

/// Leaves the whole lookup to the kernel. `None` where `openat2` is missing or filtered out.
#[cfg(target_os = "linux")]
pub(super) fn open_in_one_step(base: &Dir, path: &[u8], flags: OFlags) -> Option<io::Result<File>> {
    use rustix::fs::ResolveFlags;
    use rustix::io::Errno;

    let resolve = ResolveFlags::BENEATH | ResolveFlags::NO_SYMLINKS;
    match rustix::fs::openat2(base, path, READ | flags, Mode::empty(), resolve) {
        Err(Errno::NOSYS | Errno::PERM | Errno::AGAIN) => None,
        opened => Some(opened.map(File::from).map_err(io::Error::from)),
    }
}

pub(super) fn open_entry(parent: &Dir, name: &[u8]) -> io::Result<File> {
    Ok(rustix::fs::openat(parent, name, READ, Mode::empty())?.into())
}

pub(super) fn open_folder(parent: &Dir, name: &[u8]) -> io::Result<Dir> {
    Ok(rustix::fs::openat(parent, name, READ | OFlags::DIRECTORY, Mode::empty())?.into())
}

/// The platform's form of a path that [`read_entries`] spelt in bytes.
pub(crate) fn to_path(bytes: &[u8]) -> Cow<'_, Path> {
    Path::new(OsStr::from_bytes(bytes)).into()
}

/// The status of `path` itself, be it a link. A link earlier in the path is followed, so the status of
/// more than a name is good only for comparing with one that is already known.
pub(crate) fn status_at(base: &Dir, path: &[u8]) -> io::Result<Status> {
    let path = if path.is_empty() { b"." } else { path };
    Ok(status(&rustix::fs::statat(base, path, AtFlags::SYMLINK_NOFOLLOW)?))
}

pub(crate) fn status_of(file: &File) -> io::Result<Status> {
    Ok(status(&rustix::fs::fstat(file)?))
}

#[allow(clippy::unnecessary_cast, reason = "the fields' types differ between platforms")]
fn status(stat: &Stat) -> Status {
    let time = |whole: i64, part: i64| Duration::new(whole.max(0) as u64, part as u32);
    Status {
        kind: kind(FileType::from_raw_mode(stat.st_mode)),
        stamp: FileStamp::new(
            stat.st_size as u64,
            (stat.st_dev as u64, stat.st_ino as u64),
            time(stat.st_mtime as i64, stat.st_mtime_nsec as i64),
            time(stat.st_ctime as i64, stat.st_ctime_nsec as i64),
        ),
        hard_linked: stat.st_nlink > 1,
        mode: stat.st_mode as u32 & 0o7777,
    }
}

fn kind(file_type: FileType) -> Kind {
    match file_type {
        FileType::RegularFile => Kind::File,
        FileType::Directory => Kind::Directory,
        FileType::Symlink => Kind::Symlink,
        _ => Kind::Other,
    }
}

/// Gives each entry of a newly opened directory to `each`, in no order, until it returns false.
#[inline(never)] // Keeps the buffer out of the frames of callers that recurse.
pub(crate) fn read_entries(dir: &Dir, mut each: impl FnMut(&[u8], Kind) -> bool) -> io::Result<()> {
    let mut report = |name: &[u8], file_type| match (name, file_type) {
        (b"." | b"..", _) => true,
        (_, FileType::Unknown) => {
            status_at(dir, name).map_or(true, |status| each(name, status.kind))
        }
        _ => each(name, kind(file_type)),
    };
    #[cfg(target_os = "linux")]
    let mut buffer = [std::mem::MaybeUninit::uninit(); 32 << 10];
    #[cfg(target_os = "linux")]
    let mut entries = rustix::fs::RawDir::new(dir, &mut buffer);
    #[cfg(not(target_os = "linux"))]
    let mut entries = rustix::fs::Dir::read_from(dir)?;
    loop {
        match entries.next().transpose()? {
            Some(entry) if report(entry.file_name().to_bytes(), entry.file_type()) => {}
            _ => return Ok(()),
        }
    }
}

/// Whether this file system stamps every change with a time that programs cannot set, by this
/// machine's clock. Network, FUSE, FAT and kernel file systems do not.
#[cfg(target_os = "linux")]
pub(crate) fn has_change_times(file: impl AsFd) -> bool {
    const UNRELIABLE: [u32; 17] = [
        0x0000_6969, // NFS
        0x0000_517b, // SMB
        0xfe53_4d42, // SMB2
        0xff53_4d42, // CIFS
        0x0102_1997, // 9P, which WSL 2 uses for Windows drives
        0x5346_4846, // WSL 1
        0x00c3_6400, // Ceph
        0x5346_414f, // AFS
        0x6b41_4653, // kAFS
        0x0bd0_0bd0, // Lustre
        0x786f_4256, // VirtualBox shared folders
        0x6573_5546, // FUSE and virtiofs
        0x0000_4d44, // FAT
        0x2011_bab0, // exFAT
        0x0000_9fa0, // proc
        0x6265_6572, // sysfs
        0x6367_7270, // cgroup2
    ];
    rustix::fs::fstatfs(file).is_ok_and(|system| !UNRELIABLE.contains(&(system.f_type as u32)))
}

/// Whether this file system stamps every change with a time that programs cannot set.
#[cfg(not(target_os = "linux"))]
pub(crate) fn has_change_times(file: impl AsFd) -> bool {
    rustix::fs::fstatfs(file)
        .is_ok_and(|system| system.f_fstypename.map(|letter| letter as u8).starts_with(b"apfs\0"))
}

/// Lets other work go before this thread and those it starts. Only Linux has a priority per thread.
pub(crate) fn lower_thread_priority() {
    #[cfg(target_os = "linux")]
    let _ = rustix::process::nice(10);
}
