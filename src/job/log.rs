//! A command's raw output in `executions/<id>.log`. A log that is full or cannot be written never
//! stops the command; the result says what is missing.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};

use super::capture::Tail;
use super::text;
use crate::base::Result;
use crate::base::limits::{LOG_BYTES, MIB};
use crate::state::{StateRoot, failed};
use crate::sys::files;

pub(super) const FOLDER: &str = "executions";

/// A flood gives back its page cache after each of these, so that it keeps reusing a little memory
/// rather than pushing the workspace's files out.
const CACHED_BYTES: u64 = 4 * MIB as u64;

pub(crate) fn log_name(id: &str) -> String {
    format!("{FOLDER}/{id}.log")
}

/// The end of a log as text, which is still untrusted.
pub(crate) fn tail(state: &StateRoot, id: &str, max_bytes: usize) -> Result<String> {
    let name = log_name(id);
    let mut raw = Vec::new();
    if let Some(mut file) = state.open(&name)? {
        file.metadata()
            .and_then(|about| {
                file.seek(SeekFrom::Start(about.len().saturating_sub(max_bytes as u64)))
            })
            .and_then(|_| file.take(max_bytes as u64).read_to_end(&mut raw))
            .map_err(failed("read", &name))?;
    }
    Ok(text::clean(text::from_character_start(&raw)).into_owned())
}

pub(super) struct Log {
    file: File,
    /// Bytes offered, whether or not they were stored.
    offered: u64,
    /// The end of what came after the limit.
    overflow: Tail,
    failure: Option<std::io::Error>,
}

impl Log {
    pub(super) fn create(state: &StateRoot, id: &str) -> Result<Self> {
        Ok(Self {
            file: state.create(&log_name(id))?,
            offered: 0,
            overflow: Tail::new(MIB),
            failure: None,
        })
    }

    pub(super) fn push(&mut self, bytes: &[u8]) {
        let room = (LOG_BYTES as u64).saturating_sub(self.offered) as usize;
        let (within, beyond) = bytes.split_at(bytes.len().min(room));
        self.write(within);
        if self.offered % CACHED_BYTES + within.len() as u64 >= CACHED_BYTES {
            files::release_cache(&self.file);
        }
        self.offered += bytes.len() as u64;
        self.overflow.push(beyond);
    }

    /// Ends the log. Returns a sentence on what it lacks, if it lacks anything.
    pub(super) fn finish(&mut self) -> Option<String> {
        let lost = self.offered - self.size();
        if lost > 0 {
            self.write(format!("\n[... {lost} bytes not kept ...]\n").as_bytes());
        }
        self.write(&self.overflow.to_vec());
        match &self.failure {
            Some(error) => Some(format!("The stored log is incomplete: {error}.")),
            None => (lost > 0).then(|| {
                format!("The log holds only the first {} MiB and the last 1 MiB.", LOG_BYTES / MIB)
            }),
        }
    }

    /// The bytes of output that the finished log holds.
    pub(super) fn size(&self) -> u64 {
        self.offered.min(LOG_BYTES as u64) + self.overflow.len() as u64
    }

    fn write(&mut self, bytes: &[u8]) {
        if self.failure.is_none() {
            self.failure = self.file.write_all(bytes).err();
        }
    }
}
