//! Moves bytes both ways between two connections.

use std::io::{self, BufReader, Read};
use std::net::{Shutdown, TcpStream};
use std::thread;

use crate::sys::confine;

pub(super) const BUFFER_BYTES: usize = 128 << 10;
const LONG_DOWNLOAD_BYTES: u64 = 1 << 20;

/// Returns once both directions have ended.
pub(crate) fn relay(near: &TcpStream, far: &TcpStream) {
    relay_with(near, far, || copy(near, far).is_ok());
}

/// Copies all that `far` sends, while `send` deals with the other direction and says whether that
/// ended in good order.
pub(super) fn relay_with(near: &TcpStream, far: &TcpStream, send: impl FnOnce() -> bool) {
    let end = |from: &TcpStream, to: &TcpStream, is_orderly: bool| {
        let _ = to.shutdown(if is_orderly { Shutdown::Write } else { Shutdown::Both });
        if !is_orderly {
            let _ = from.shutdown(Shutdown::Both);
        }
    };
    let _ = near.set_nodelay(true).and(far.set_nodelay(true));
    thread::scope(|scope| {
        let receive = || end(far, near, download(far, near).is_ok());
        let is_started = thread::Builder::new().spawn_scoped(scope, receive).is_ok();
        end(near, far, is_started && send());
    });
}

/// A pipe takes two more descriptors, so only a long download gets one.
fn download(far: &TcpStream, near: &TcpStream) -> io::Result<()> {
    if copy(far.take(LONG_DOWNLOAD_BYTES), near)? < LONG_DOWNLOAD_BYTES {
        return Ok(());
    }
    confine::splice_to_end(far, near).unwrap_or_else(|| copy(far, near).map(drop))
}

pub(super) fn copy(from: impl Read, mut to: &TcpStream) -> io::Result<u64> {
    io::copy(&mut BufReader::with_capacity(BUFFER_BYTES, from), &mut to)
}
