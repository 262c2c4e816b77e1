//! A command's raw output in `executions/<id>.log`. A log that is full or cannot be written never
//! stops the command; the result says what is missing.
//!
//! The log is masked when it is read for an agent. For that, `<id>.masks` has the fingerprints of the
//! secrets that the run knew, which another server or a later one may not know.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};

use super::capture::Tail;
use super::text;
use crate::base::Result;
use crate::base::limits::{LOG_BYTES, MIB};
use crate::masking::{CONTEXT_BYTES, Fingerprint, Secrets};
use crate::state::{StateRoot, failed};
use crate::sys::files;

pub(super) const FOLDER: &str = "executions";

/// A flood gives back its page cache after each of these, so that it keeps reusing a little memory
/// rather than pushing the workspace's files out.
const CACHED_BYTES: u64 = 4 * MIB as u64;

pub(crate) fn log_name(id: &str) -> String {
    format!("{FOLDER}/{id}.log")
}

fn masks_name(id: &str) -> String {
    format!("{FOLDER}/{id}.masks")
}

/// The files of a run's output, in the order in which to remove them.
pub(super) fn file_names(id: &str) -> [String; 2] {
    [log_name(id), masks_name(id)]
}

/// `known` and the secrets that the run knew.
pub(super) fn with_secrets_of_run(known: Secrets, state: &StateRoot, id: &str) -> Result<Secrets> {
    Ok(match state.read(&masks_name(id))? {
        Some(bytes) => {
            known.with_fingerprints(bytes.as_chunks().0.iter().map(Fingerprint::from_bytes))
        }
        None => known,
    })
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

pub(super) struct OutputLog {
    state: StateRoot,
    id: String,
    file: File,
    secrets: Secrets,
    /// Those whose fingerprints are stored.
    stored_secrets: Secrets,
    /// Bytes written before the limit.
    written: u64,
    /// Bytes offered, whether or not they were stored.
    offered: u64,
    /// The end of what came after the limit.
    overflow: Tail,
    failure: Option<io::Error>,
}

impl OutputLog {
    pub(super) fn create(state: &StateRoot, id: &str) -> Result<Self> {
        let secrets = Secrets::default();
        Ok(Self {
            state: state.clone(),
            id: id.to_owned(),
            stored_secrets: secrets.clone(),
            secrets,
            written: 0,
            file: state.create(&log_name(id))?,
            offered: 0,
            overflow: Tail::new(CONTEXT_BYTES + MIB),
            failure: None,
        })
    }

    pub(super) fn use_secrets(&mut self, secrets: &Secrets) {
        self.secrets = secrets.clone();
        if self.offered > 0 {
            self.store_fingerprints();
        }
    }

    pub(super) fn push(&mut self, bytes: &[u8]) {
        self.store_fingerprints();
        let (within, beyond) = bytes.split_at(self.fitting_length(bytes));
        self.write(within);
        if self.written % CACHED_BYTES + within.len() as u64 >= CACHED_BYTES {
            files::release_cache(&self.file);
        }
        self.written += within.len() as u64;
        self.offered += bytes.len() as u64;
        self.overflow.push(beyond);
    }

    /// How much of `bytes` goes before the limit, which never falls inside a secret.
    fn fitting_length(&self, bytes: &[u8]) -> usize {
        let room = LOG_BYTES - self.written as usize;
        if self.offered > self.written {
            0
        } else if bytes.len() <= room {
            bytes.len()
        } else {
            self.secrets.find(bytes).around(room).map_or(room, |secret| secret.start)
        }
    }

    /// If this fails the log stops, since what followed could not be masked.
    fn store_fingerprints(&mut self) {
        if self.stored_secrets.is_same_set(&self.secrets) {
            return;
        }
        let new = self.secrets.fingerprints_not_in(&self.stored_secrets);
        self.stored_secrets = self.secrets.clone();
        if !new.is_empty() && self.failure.is_none() {
            let bytes: Vec<u8> = new.into_iter().flat_map(Fingerprint::to_bytes).collect();
            let file = self.state.append_to(&masks_name(&self.id)).map_err(io::Error::other);
            self.failure = file.and_then(|mut file| file.write_all(&bytes)).err();
        }
    }

    /// Ends the log. Returns a sentence on what it lacks, if it lacks anything.
    pub(super) fn finish(&mut self) -> Option<String> {
        let overflow = self.overflow.to_vec();
        let mut start = overflow.len().saturating_sub(MIB);
        if start > 0 {
            let around = &overflow[..start + CONTEXT_BYTES];
            start = self.secrets.find(around).around(start).map_or(start, |secret| secret.end);
        }
        let lost = self.offered - self.written - (overflow.len() - start) as u64;
        if lost > 0 {
            self.write(format!("\n[... {lost} bytes not kept ...]\n").as_bytes());
        }
        self.write(&overflow[start..]);
        match &self.failure {
            Some(error) => Some(format!("The stored log is incomplete: {error}.")),
            None if lost == 0 => None,
            None => Some(format!(
                "The log holds only the first {} MiB and the last 1 MiB.",
                LOG_BYTES / MIB
            )),
        }
    }

    fn write(&mut self, bytes: &[u8]) {
        if self.failure.is_none() {
            self.failure = self.file.write_all(bytes).err();
        }
    }
}
