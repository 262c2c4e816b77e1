//! Undo, redo and rewind, for the command line and the console alike.

use serde::Serialize;

use crate::admin::context::Context;
use crate::apply;
use crate::audit::{AuditAction, Event};
use crate::base::{Cancel, Code, Failure, Result, ToolError, escape};
use crate::change::{Change, ReversalKind};
use crate::checkpoint;
use crate::gate::{Operator, Permit};
use crate::git;
use crate::journal::{ChangeSummary, Journal, PlannedReversal, Reversal};
use crate::workspace::View;

#[derive(Serialize)]
struct AuditedReversal<'a> {
    id: Option<&'a String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    paths: Option<&'a [String]>,
}

/// What a reversal would do now. It changes nothing in the workspace.
pub(in crate::admin) fn preview(
    context: &Context,
    reversal: &Reversal,
) -> Result<PlannedReversal, Failure> {
    with_recovered_journal(context, |view, journal| {
        let planned = journal.plan(reversal, view, git::find_difference)?;
        git::check_change(&planned.change, view)?;
        Ok(planned)
    })
}

/// Makes a reversal and audits it. It is refused if it would no longer be the one that was `shown`.
/// Returns its record, since it is a change too.
pub(in crate::admin) fn carry_out(
    context: &Context,
    reversal: &Reversal,
    shown: Option<&PlannedReversal>,
) -> Result<ChangeSummary, Failure> {
    let operator = Operator::verify()?;
    let mut kind = match reversal {
        Reversal::Undo(_) => ReversalKind::Undo,
        Reversal::Redo => ReversalKind::Redo,
        Reversal::Rewind(_) => ReversalKind::Rewind,
    };
    let done = with_recovered_journal(context, |view, journal| {
        let planned = journal.plan(reversal, view, git::find_difference)?;
        kind = planned.kind;
        if shown.is_some_and(|shown| !is_same(&shown.change, &planned.change)) {
            return Err(Code::Conflict.error(
                "The files or their history have changed since this was shown, so nothing was \
                 changed. Look at it again.",
            ));
        }
        apply::reverse(
            Permit::by_operator(planned.change, &operator, &kind.to_string()),
            view,
            journal,
        )
    });
    let made = done.as_ref().ok();
    let asked = if let Reversal::Undo(id) = reversal { id.as_ref() } else { None };
    let arguments = AuditedReversal {
        id: made.map_or(asked, |made| made.undoes.as_ref()),
        paths: made.map(|made| &made.paths[..]),
    };
    context.audit(
        match kind {
            ReversalKind::Undo => AuditAction::Undo,
            ReversalKind::Redo => AuditAction::Redo,
            ReversalKind::Rewind => AuditAction::Rewind,
        },
        Event {
            change_id: made.map(|made| made.change_id.clone()),
            executed: Some(made.is_some()),
            arguments: serde_json::to_value(arguments).ok(),
            error: done.as_ref().err().map(Failure::to_string),
            ..Event::default()
        },
    );
    done
}

fn is_same(shown: &Change, now: &Change) -> bool {
    shown.origin() == now.origin()
        && shown
            .changed_entries()
            .map(|entry| (&entry.path, &entry.before, &entry.after))
            .eq(now.changed_entries().map(|entry| (&entry.path, &entry.before, &entry.after)))
}

pub(super) fn with_recovered_journal<T>(
    context: &Context,
    work: impl FnOnce(&View, &mut Journal) -> Result<T>,
) -> Result<T, Failure> {
    let (view, mut journal) = (context.view()?, context.journal());
    checkpoint::recover(&view, &Cancel::default()).map_err(escaped)?;
    let _lock = journal.lock()?;
    apply::recover(&view, &mut journal).and_then(|()| work(&view, &mut journal)).map_err(escaped)
}

/// A message may quote a name that an agent chose.
fn escaped(error: ToolError) -> Failure {
    error.code.error(escape::line(&error.message)).into()
}
