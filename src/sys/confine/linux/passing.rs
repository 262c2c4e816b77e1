//! Passes open descriptors between this program's own processes, over a Unix socket pair.

use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;

use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags,
};

/// The kernel takes no more in one message.
const MOST_DESCRIPTORS: usize = 253;
const SPACE: usize = rustix::cmsg_space!(ScmRights(MOST_DESCRIPTORS));

/// This process's end, and the one for a child to inherit.
pub(super) fn channel() -> io::Result<(UnixStream, File)> {
    UnixStream::pair().map(|(ours, theirs)| (ours, OwnedFd::from(theirs).into()))
}

pub(super) fn send(channel: impl AsFd, descriptors: &[impl AsFd]) -> io::Result<()> {
    let descriptors: Vec<BorrowedFd<'_>> = descriptors.iter().map(AsFd::as_fd).collect();
    let mut space = [MaybeUninit::uninit(); SPACE];
    let mut control = SendAncillaryBuffer::new(&mut space);
    if !control.push(SendAncillaryMessage::ScmRights(&descriptors)) {
        return Err(io::Error::other("there are too many descriptors"));
    }
    rustix::net::sendmsg(channel, &[IoSlice::new(b".")], &mut control, SendFlags::NOSIGNAL)?;
    Ok(())
}

/// None, if the other end has closed or, unless it `waits`, has sent nothing yet.
pub(super) fn receive(channel: &UnixStream, waits: bool) -> Vec<OwnedFd> {
    let mut space = [MaybeUninit::uninit(); SPACE];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let flags =
        RecvFlags::CMSG_CLOEXEC | if waits { RecvFlags::empty() } else { RecvFlags::DONTWAIT };
    let _ = rustix::io::retry_on_intr(|| {
        rustix::net::recvmsg(channel, &mut [IoSliceMut::new(&mut [0])], &mut control, flags)
    });
    let mut descriptors = Vec::new();
    for message in control.drain() {
        if let RecvAncillaryMessage::ScmRights(passed) = message {
            descriptors.extend(passed);
        }
    }
    descriptors
}
