//! Writes what the person has done to the audit log.

use std::io::{self, Write};
use std::sync::Arc;

use super::event::ADMIN_ARGUMENTS;
use crate::admin::context::Context;
use crate::audit::{Audit, AuditAction, Event};
use crate::base::{Cancel, new_id};
use crate::masking::Secrets;
use crate::secrets;
use crate::workspace::{View, Workspace};

impl Context {
    /// Durably records what the person has done. It is done either way, so a failure is a warning.
    pub(in crate::admin) fn audit(&self, action: AuditAction, mut event: Event) {
        (event.tool, event.action) = ("admin".to_owned(), action);
        event.audited = ADMIN_ARGUMENTS;
        event.success = Some(event.error.is_none());
        if event.trace_id.is_empty() {
            event.trace_id = new_id("trc");
        }
        let mut audit = Audit::new(self.state().clone());
        audit.use_secrets(self.known_secrets());
        if let Err(error) = audit.append(event).and_then(|()| audit.sync()) {
            let _ = writeln!(io::stderr(), "Warning: this was not audited. {error}");
        }
    }

    /// A mistake in the configuration must not leave the usual secret files out.
    fn known_secrets(&self) -> Secrets {
        let by_default =
            |_| Workspace::open(&self.roots).map(|found| View::new(found.into(), Arc::default()));
        let Ok(view) = self.view().or_else(by_default) else { return Secrets::default() };
        secrets::known_values(&view, &Cancel::default())
            .unwrap_or_else(|_| secrets::known_values_without_scan(&view))
    }
}
