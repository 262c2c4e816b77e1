//! Removes what nothing refers to. It only ever deletes, so a crash at any point is harmless.

use std::collections::HashSet;

use super::hold::Hold;
use super::objects::{LOCK, OBJECTS, PINS, Store};
use crate::base::{Digest, Result};

impl Store {
    /// The holds whose process has ended or let go of them.
    pub(crate) fn abandoned_holds(&self) -> Result<Vec<Hold>> {
        let mut holds = self.holds()?;
        holds.retain(|hold| !hold.is_in_use());
        if !holds.is_empty() {
            // A hold that is being made has its folder before it has its lock.
            let _lock = self.state.lock(LOCK)?;
            holds.retain(|hold| !hold.is_in_use());
        }
        Ok(holds)
    }

    /// Removes each object that is in no hold or pin, and not among those that are `referenced`.
    /// The caller holds the journal's lock, so no request or record gains a reference meanwhile.
    pub(crate) fn collect(
        &self,
        referenced: impl FnOnce() -> Result<HashSet<Digest>>,
    ) -> Result<()> {
        let mut names = self.state.list(OBJECTS)?;
        if names.is_empty() {
            return Ok(());
        }
        let is_among = |name: &str, digests: &HashSet<Digest>| {
            name.parse().is_ok_and(|digest| digests.contains(&digest))
        };
        let referenced = referenced()?;
        names.retain(|name| !is_among(name, &referenced));
        let _lock = self.state.lock(LOCK)?;
        let held = self.held_or_pinned()?;
        names.retain(|name| !is_among(name, &held));
        names.iter().try_for_each(|name| self.state.remove(&format!("{OBJECTS}/{name}")))
    }

    fn held_or_pinned(&self) -> Result<HashSet<Digest>> {
        let pins = self.state.list(PINS)?.into_iter().map(|name| format!("{PINS}/{name}"));
        let holds = self.holds()?.into_iter().map(|hold| hold.name_of("digests"));
        let mut digests = HashSet::new();
        for name in pins.chain(holds) {
            let list = self.state.read(&name)?.unwrap_or_default();
            let list = String::from_utf8_lossy(&list);
            digests.extend(list.lines().filter_map(|line| line.parse::<Digest>().ok()));
        }
        Ok(digests)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::Cancel;
    use crate::state::StateRoot;
    use crate::store::Content;

    #[test]
    fn only_what_nothing_refers_to_is_collected() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::new(&StateRoot::at(folder.path()));
        let save = |text: &str| store.save(&Content::from(Vec::from(text))).unwrap();
        let hold = store.hold().unwrap();
        let held = hold.add(&b"held"[..], &Cancel::default()).unwrap();
        let [claimed, pinned, referenced, loose] =
            ["claimed", "pinned", "referenced", "loose"].map(save);
        hold.claim(claimed.digest(), claimed.size()).unwrap().unwrap();
        store.pin("name", &[pinned.digest()]).unwrap();
        let survivors = || {
            store.abandoned_holds().unwrap().iter().for_each(|hold| hold.remove().unwrap());
            store.collect(|| Ok([referenced.digest()].into())).unwrap();
            [&held, &claimed, &pinned, &referenced, &loose].map(|content| content.read().is_ok())
        };
        assert_eq!(survivors(), [true, true, true, true, false]);
        drop(hold);
        assert_eq!(survivors(), [false, false, true, true, false]);
        store.unpin("name").unwrap();
        assert_eq!(survivors(), [false, false, false, true, false]);
    }

    #[test]
    fn a_hold_never_replaces_a_flushed_object_with_its_own_copy() {
        let folder = tempfile::tempdir().unwrap();
        let state = StateRoot::at(folder.path());
        let (store, content) = (Store::new(&state), Content::from(b"flushed".to_vec()));
        store.save_durably(&[&content]).unwrap();
        let stamp = || state.stamp(&format!("{OBJECTS}/{}", content.digest())).unwrap();
        let before = stamp();
        store.hold().unwrap().add(&b"flushed"[..], &Cancel::default()).unwrap();
        assert!(stamp() == before);
    }

    #[test]
    fn a_torn_object_is_noticed_and_written_again() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::new(&StateRoot::at(folder.path()));
        let content = Content::from(b"whole".to_vec());
        let stored = store.save(&content).unwrap();
        std::fs::write(folder.path().join(OBJECTS).join(content.digest().to_string()), [0; 5])
            .unwrap();
        assert!(stored.read().is_err());
        assert!(store.save_durably(&[&stored]).is_err());
        store.save_durably(&[&content]).unwrap();
        assert_eq!(*stored.read().unwrap(), *b"whole");
    }
}
