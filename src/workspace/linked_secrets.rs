//! Secret files under other names.

use std::sync::OnceLock;

use super::guards::GuardKind;
use super::tree::SecretIdentities;
use super::view::View;
use crate::base::{Cancel, Result};
use crate::sys::tree::{self, Kind, Status};

/// Tells whether a file is a secret one under another name. It is good for one call.
#[derive(Default)]
pub(crate) struct LinkedSecrets {
    /// Finding these takes a snapshot, which is made only when a file with several names is met.
    hard_linked: OnceLock<Result<SecretIdentities>>,
    /// What the symbolic links with secret names at the top of the workspace lead to.
    link_targets: OnceLock<SecretIdentities>,
}

impl LinkedSecrets {
    /// The secret name of the file with this `status`.
    pub(crate) fn name_of(
        &self,
        view: &View,
        status: &Status,
        cancel: &Cancel,
    ) -> Result<Option<&str>> {
        if status.kind != Kind::File {
            return Ok(None);
        }
        let name = self.link_targets(view).get(&status.stamp.identity);
        if name.is_some() || !status.hard_linked {
            return Ok(name.map(String::as_str));
        }
        let known = self.hard_linked.get_or_init(|| view.snapshot(cancel)?.linked_secrets(cancel));
        let known = known.as_ref().map_err(Clone::clone)?;
        Ok(known.get(&status.stamp.identity).map(String::as_str))
    }

    pub(super) fn link_targets(&self, view: &View) -> &SecretIdentities {
        self.link_targets.get_or_init(|| {
            let listing = view.workspace.tree.reader.list_root().unwrap_or_default();
            let mut targets = SecretIdentities::new();
            for (entry, kind) in
                listing.entries.iter().zip(&*listing.guard_kinds(b"", &view.guards))
            {
                if entry.kind == Kind::Symlink && *kind == GuardKind::Secret {
                    let name = tree::to_path(listing.name(entry));
                    let found = identity_behind(view, &name);
                    targets.extend(found.map(|identity| (identity, name.display().to_string())));
                }
            }
            targets
        })
    }
}

fn identity_behind(view: &View, link: &std::path::Path) -> Option<(u64, u64)> {
    let root = view.workspace.root();
    let target = dunce::canonicalize(root.join(link)).ok()?;
    let target = target.strip_prefix(dunce::simplified(root)).ok()?;
    let status =
        tree::status_at(view.workspace.dir(), target.as_os_str().as_encoded_bytes()).ok()?;
    let is_excepted = view.guards.is_excepted_secret(&target.to_string_lossy());
    Some(status.stamp.identity).filter(|_| !is_excepted)
}
