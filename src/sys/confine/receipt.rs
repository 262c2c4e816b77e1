//! Tells a sandbox that failed from a command that did.

use std::fs::File;
use std::io::{Read, Seek};

/// Opens a cause, and cannot open the orders, which are JSON.
pub(super) const REFUSAL: &str = "!";

/// The file in which the launcher and the inner stage find their orders. The inner stage empties it
/// as it becomes the command, and either writes the cause in it if it cannot go on.
pub(crate) struct Receipt(pub(super) File);

pub(crate) enum StartStatus {
    Started,
    /// Bubblewrap never got as far as the inner stage; its output says why.
    BubblewrapFailed,
    Refused(String),
}

impl Receipt {
    pub(crate) fn read(&self) -> StartStatus {
        let (mut file, mut bytes) = (&self.0, Vec::new());
        match file.rewind().and_then(|()| file.take(1024).read_to_end(&mut bytes)) {
            Ok(0) => StartStatus::Started,
            _ => match String::from_utf8_lossy(&bytes).strip_prefix(REFUSAL) {
                Some(cause) => StartStatus::Refused(cause.to_owned()),
                None => StartStatus::BubblewrapFailed,
            },
        }
    }
}
