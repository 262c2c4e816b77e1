//! Reads the journal from the newest change back, opening only the files that it needs.

use std::collections::HashMap;

use super::segment::Segment;
use super::{CURRENT, ChangeSummary, Journal, JournalRecord};
use crate::base::{Code, Result, by_prefix};

impl Journal {
    /// The newest `limit` changes, newest first.
    pub(crate) fn changes(&self, limit: usize) -> Result<Vec<ChangeSummary>> {
        let mut all = Vec::new();
        self.visit(|listed, _, _| {
            all.push(listed);
            all.len() < limit
        })?;
        all.truncate(limit);
        Ok(all)
    }

    /// The change whose id starts with `prefix`, or else the latest.
    pub(crate) fn find(&self, prefix: Option<&str>) -> Result<JournalRecord> {
        let mut seen = Vec::new();
        self.visit(|listed, name, offset| {
            let is_last_needed = prefix.is_none_or(|prefix| prefix == listed.change_id);
            seen.push((listed, name.to_owned(), offset));
            !is_last_needed
        })?;
        let found = match prefix {
            Some(prefix) => by_prefix(seen, |(listed, ..)| &listed.change_id, prefix, "change"),
            None => seen.pop().ok_or_else(|| "There is no change to undo.".to_owned()),
        };
        let (listed, name, offset) = found.map_err(|message| Code::NotFound.error(message))?;
        let segment = Segment::open(&self.state, &name)?;
        let segment =
            segment.ok_or_else(|| Code::NotFound.error("That change has just been pruned."))?;
        Ok(JournalRecord { listed, ..segment.record(offset)? })
    }

    /// Shows each change to `more`, with its file and offset, for as long as that returns true.
    fn visit(&self, mut more: impl FnMut(ChangeSummary, &str, u64) -> bool) -> Result<()> {
        let mut undone_by: HashMap<String, String> = HashMap::new();
        let mut names = self.sealed()?;
        names.push(CURRENT.to_owned());
        for name in names.iter().rev() {
            let Some(segment) = Segment::open(&self.state, name)? else {
                continue;
            };
            for (mut listed, offset) in segment.list()?.into_iter().rev() {
                listed.undone_by = undone_by.remove(&listed.change_id);
                if let (Some(undone), None) = (&listed.undoes, &listed.undone_by) {
                    undone_by.insert(undone.clone(), listed.change_id.clone());
                }
                if !more(listed, name, offset) {
                    return Ok(());
                }
            }
        }
        Ok(())
    }
}
