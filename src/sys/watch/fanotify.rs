//! Unprivileged fanotify, from Linux 5.13. Its marks have a budget of their own, so they take
//! nothing from the inotify watches that editors use.
//!
//! Files are marked as well as folders, since a write through a hard link in another folder tells
//! only the file.

use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use cap_std::fs::Dir;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;

use super::events::{WatchEvents, WatchKey};
use crate::base::lock;

/// Every write, and every way in which a name can stop leading to the file: its link count is one
/// of its attributes.
const FILE_EVENTS: u64 = libc::FAN_MODIFY
    | libc::FAN_ATTRIB
    | libc::FAN_CLOSE_WRITE
    | libc::FAN_DELETE_SELF
    | libc::FAN_MOVE_SELF;
const FOLDER_EVENTS: u64 = libc::FAN_CREATE
    | libc::FAN_DELETE
    | libc::FAN_MOVE
    | libc::FAN_ATTRIB
    | libc::FAN_DELETE_SELF
    | libc::FAN_MOVE_SELF
    | libc::FAN_ONDIR;
/// The file systems on which every change passes through this kernel.
const LOCAL_FILE_SYSTEMS: [u32; 7] = [
    0x0000_ef53, // ext2, ext3 and ext4
    0x5846_5342, // XFS
    0x9123_683e, // Btrfs
    0x0102_1994, // tmpfs
    0xf2f5_2010, // F2FS
    0x2fc1_2fc1, // ZFS
    0xca45_1a4e, // bcachefs
];
/// Lets a burst of events gather, well short of the 16,384 that the kernel queues.
const DRAIN_PAUSE: Duration = Duration::from_millis(10);
const MAX_HANDLE_BYTES: usize = 128;

pub(crate) struct Watcher {
    queue: Arc<EventQueue>,
    /// Polls as urgent once after each mount or unmount.
    mounts: File,
    is_full: AtomicBool,
    /// Closing it ends the thread that drains the queue.
    _stop: PipeWriter,
}

struct EventQueue {
    group: OwnedFd,
    drained: Mutex<WatchEvents>,
}

impl Watcher {
    /// There is none if the kernel forbids it, or if `root` is not on a local file system.
    pub(crate) fn start(root: &Dir) -> Option<Self> {
        if !is_local(root) {
            return None;
        }
        let flags = libc::FAN_CLOEXEC | libc::FAN_NONBLOCK | libc::FAN_REPORT_FID;
        // SAFETY: the call takes no pointer.
        let group = unsafe { libc::fanotify_init(flags, libc::O_RDONLY as u32) };
        if group < 0 {
            return None;
        }
        // SAFETY: the descriptor is new, and nothing else owns it.
        let group = unsafe { OwnedFd::from_raw_fd(group) };
        let queue = Arc::new(EventQueue { group, drained: Mutex::default() });
        let mounts = File::open("/proc/self/mountinfo").ok()?;
        let (stopped, stop) = io::pipe().ok()?;
        let drained = queue.clone();
        let thread = std::thread::Builder::new().name("watch".into());
        thread.spawn(move || drained.drain_until(&stopped)).ok()?;
        Some(Self { queue, mounts, is_full: AtomicBool::new(false), _stop: stop })
    }

    /// False once the user's marks have run out.
    pub(crate) fn has_room(&self) -> bool {
        !self.is_full.load(Ordering::Relaxed)
    }

    pub(crate) fn watch_folder(&self, folder: &File) -> Option<WatchKey> {
        if is_local(folder) { self.mark(folder, FOLDER_EVENTS) } else { None }
    }

    /// The file must be on the file system of a folder that is watched.
    pub(crate) fn watch_file(&self, file: &File) -> Option<WatchKey> {
        self.mark(file, FILE_EVENTS)
    }

    /// Everything that has happened since the last call.
    pub(crate) fn take_events(&self) -> WatchEvents {
        std::mem::take(&mut *self.untaken_events())
    }

    /// Whether anything has happened since events were last taken.
    pub(crate) fn has_events(&self) -> bool {
        !self.untaken_events().is_empty()
    }

    fn untaken_events(&self) -> MutexGuard<'_, WatchEvents> {
        let mut events = self.queue.drain();
        let mut mounts = [PollFd::new(&self.mounts, PollFlags::PRI)];
        events.is_incomplete |= poll(&mut mounts, Some(&Timespec::default())) != Ok(0);
        events
    }

    fn mark(&self, file: &File, mask: u64) -> Option<WatchKey> {
        let (group, add) = (self.queue.group.as_raw_fd(), libc::FAN_MARK_ADD);
        // SAFETY: both descriptors are open, and a null path means the second of them.
        if unsafe { libc::fanotify_mark(group, add, mask, file.as_raw_fd(), std::ptr::null()) } != 0
        {
            if io::Error::last_os_error().raw_os_error() == Some(libc::ENOSPC) {
                self.is_full.store(true, Ordering::Relaxed);
            }
            return None;
        }
        key_of_file(file)
    }
}

impl EventQueue {
    fn drain_until(&self, stopped: &PipeReader) {
        loop {
            let mut waited =
                [PollFd::new(&self.group, PollFlags::IN), PollFd::new(stopped, PollFlags::IN)];
            match poll(&mut waited, None) {
                Ok(_) if waited[1].revents().is_empty() => drop(self.drain()),
                Err(Errno::INTR) => {}
                _ => return,
            }
            std::thread::sleep(DRAIN_PAUSE);
        }
    }

    /// Reads under the lock, so that no event is ever on its way between two threads.
    fn drain(&self) -> MutexGuard<'_, WatchEvents> {
        let mut events = lock(&self.drained);
        let mut buffer = [0; 8 << 10];
        loop {
            match rustix::io::read(&self.group, &mut buffer) {
                Err(Errno::AGAIN) | Ok(0) => return events,
                Err(Errno::INTR) => {}
                Ok(length) if parse(&buffer[..length], &mut events).is_some() => {}
                _ => {
                    events.is_incomplete = true;
                    return events;
                }
            }
        }
    }
}

/// Each event is a `fanotify_event_metadata` and a `fanotify_event_info_fid`. An overflow has no
/// second part.
fn parse(mut bytes: &[u8], events: &mut WatchEvents) -> Option<()> {
    /// The record's header and the file system's id.
    const BEFORE_HANDLE: usize = 12;
    let number = |bytes: &[u8]| Some(u32::from_ne_bytes(*bytes.first_chunk()?) as usize);
    while !bytes.is_empty() {
        let (event, rest) = bytes.split_at_checked(number(bytes).filter(|&length| length > 0)?)?;
        let start = size_of::<libc::fanotify_event_metadata>() + BEFORE_HANDLE;
        match event.get(start..).and_then(|handle| handle.get(8..8 + number(handle)?)) {
            Some(handle) => drop(events.changed.insert(key_of_handle(handle))),
            None => events.is_incomplete = true,
        }
        bytes = rest;
    }
    Some(())
}

fn key_of_file(file: &File) -> Option<WatchKey> {
    #[repr(C)]
    struct FileHandle {
        length: u32,
        kind: i32,
        bytes: [u8; MAX_HANDLE_BYTES],
    }
    let mut handle =
        FileHandle { length: MAX_HANDLE_BYTES as u32, kind: 0, bytes: [0; MAX_HANDLE_BYTES] };
    let mut mount_id = 0_i32;
    // SAFETY: `handle` is a `file_handle` with the room that it states, and all pointers outlive
    // the call.
    let result = unsafe {
        libc::syscall(
            libc::SYS_name_to_handle_at,
            file.as_raw_fd(),
            c"".as_ptr(),
            &raw mut handle,
            &raw mut mount_id,
            libc::AT_EMPTY_PATH,
        )
    };
    if result != 0 {
        return None;
    }
    Some(key_of_handle(handle.bytes.get(..handle.length as usize)?))
}

fn key_of_handle(handle: &[u8]) -> WatchKey {
    let mut hasher = DefaultHasher::new();
    handle.hash(&mut hasher);
    WatchKey::MIN | hasher.finish()
}

fn is_local(file: impl AsFd) -> bool {
    rustix::fs::fstatfs(file).is_ok_and(|about| LOCAL_FILE_SYSTEMS.contains(&(about.f_type as u32)))
}
