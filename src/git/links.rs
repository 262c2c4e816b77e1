//! Tells which files in an answer are hard links to a secret file. That takes a walk of the whole
//! workspace, which the loop must not wait for. So an answer that meets a file with several names
//! is held back while a worker walks, and is worked out again if one of them proves secret.

use std::cell::RefCell;

use crate::base::Cancel;
use crate::sys::tree::{Kind, Status};
use crate::task::Worker;
use crate::workspace::{LinkedSecrets, View};

#[derive(Default)]
pub(super) struct Links {
    known: Option<LinkedSecrets>,
    /// The files that were taken on trust.
    unchecked: RefCell<Vec<Status>>,
}

impl Links {
    /// A `false` stands only once [`Self::check`] has found nothing.
    pub(super) fn is_secret(&self, view: &View, file: Status) -> bool {
        if let Some(known) = &self.known {
            return known.name_of(view, &file, &Cancel::default()) != Ok(None);
        }
        if file.hard_linked && file.kind == Kind::File {
            self.unchecked.borrow_mut().push(file);
        }
        false
    }

    /// The walk, if any file was taken on trust. If one is secret, it gives what to start again with.
    pub(super) fn check(&self, view: &View) -> Option<Worker<Option<Self>>> {
        let files = Some(self.unchecked.take()).filter(|files| !files.is_empty())?;
        let view = view.clone();
        Some(Worker::start(Box::new(move |cancel| {
            let known = LinkedSecrets::default();
            for file in &files {
                if known.name_of(&view, file, cancel)?.is_some() {
                    return Ok(Some(Self { known: Some(known), ..Self::default() }));
                }
            }
            Ok(None)
        })))
    }
}
