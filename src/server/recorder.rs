//! `--save-session`: both directions as a transcript, byte for byte, that the tests can replay.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use crate::base::{Failure, warn};
use crate::rpc::Frame;
use crate::state::Roots;

pub(super) struct Recorder(Option<File>);

impl Recorder {
    pub(super) fn new(roots: &Roots, path: Option<&Path>) -> Result<Self, Failure> {
        let create = |path| roots.create_outside(path, "session file", "--save-session");
        path.map(create).transpose().map(Self)
    }

    pub(super) fn received(&mut self, frame: &Frame<'_>) {
        match frame {
            Frame::Line(line) => self.write(&[b"> ", line, b"\n"]),
            Frame::TooLong { .. } => self.write(&[b"# A frame over the size limit is left out.\n"]),
        }
    }

    pub(super) fn sent(&mut self, frames: &[u8]) {
        if self.0.is_some() {
            let frames = frames.split_inclusive(|&byte| byte == b'\n');
            frames.for_each(|frame| self.write(&[b"< ", frame]));
        }
    }

    fn write(&mut self, pieces: &[&[u8]]) {
        if let Some(file) = &mut self.0
            && let Err(error) = file.write_all(&pieces.concat())
        {
            warn(&format!("The session is no longer being saved: {error}."));
            self.0 = None;
        }
    }
}
