//! The grants that `g` offers for some requests, and the dialog in which the person shapes them.

use std::time::Duration;

use super::actions::{Dialog, DialogChoice, GrantTerms, StateAction};
use super::list::ItemId;
use crate::admin::review::{Document, Review, Tone};
use crate::admin::rules;
use crate::base::Failure;
use crate::policy::{Grant, Scope};
use crate::workspace::View;

const AN_HOUR: Duration = Duration::from_secs(3600);

/// A request, with its workspace.
pub(super) struct GrantSubject {
    pub id: ItemId,
    pub review: Review,
    pub view: View,
}

/// One grant for each part of a line that asks, or for each folder of a change.
pub(super) fn covering(review: &Review, view: &View, terms: GrantTerms) -> Vec<Grant> {
    let duration = if terms.is_for_good { None } else { Some(AN_HOUR) };
    let of_action = |action| Grant::covering(action, view, terms.breadth, duration);
    review.action.as_ref().map(of_action).unwrap_or_default()
}

/// The distinct grants for all the subjects, each with the subject that it was first made for.
pub(super) fn distinct(
    subjects: &[GrantSubject],
    terms: GrantTerms,
) -> Vec<(&GrantSubject, Grant)> {
    let mut grants: Vec<(&GrantSubject, Grant)> = Vec::new();
    for subject in subjects {
        for grant in covering(&subject.review, &subject.view, terms) {
            let is_same = |(other, known): &(&GrantSubject, Grant)| {
                other.id.workspace == subject.id.workspace && known.scope == grant.scope
            };
            if !grants.iter().any(is_same) {
                grants.push((subject, grant));
            }
        }
    }
    grants
}

pub(super) fn dialog(subjects: &[GrantSubject], terms: GrantTerms) -> Result<Box<Dialog>, Failure> {
    let is_beyond_grants = |one: &&GrantSubject| covering(&one.review, &one.view, terms).is_empty();
    if let Some(subject) = subjects.iter().find(is_beyond_grants) {
        return Err(Failure::Refused(format!(
            "No grant can cover this, as it always needs a person:\n{}",
            subject.review.request.summary
        )));
    }
    let mut body = Document::default();
    match terms.is_for_good {
        true => body.push(Tone::Warning, "Until you revoke it, allow:"),
        false => body.push(Tone::Note, "For the next hour, allow:"),
    }
    for (subject, grant) in distinct(subjects, terms) {
        body.push(Tone::Heading, format!("  {}", grant.scope));
        if let Some(caveat) = rules::caveat(&subject.view, &grant) {
            body.push(Tone::Warning, format!("  But {caveat}"));
        }
    }
    body.push(Tone::Note, "Deny rules and `sandboxed` settings still apply.");

    let requests: Vec<ItemId> = subjects.iter().map(|subject| subject.id.clone()).collect();
    let confirm = StateAction::ApproveAndGrant { requests: requests.clone(), terms };
    let mut dialog = Dialog::confirming("Approve and grant?", body, confirm);
    let scopes = |terms| -> Vec<Scope> {
        distinct(subjects, terms).into_iter().map(|(_, grant)| grant.scope).collect()
    };
    // A step that would change nothing is skipped.
    let next_different = |step: fn(GrantTerms) -> GrantTerms| {
        [step(terms), step(step(terms))].into_iter().find(|&other| scopes(other) != scopes(terms))
    };
    let other_duration = GrantTerms { is_for_good: !terms.is_for_good, ..terms };
    for (key, hint, terms) in [
        ('+', "wider", next_different(|it| GrantTerms { breadth: it.breadth.wider(), ..it })),
        ('-', "narrower", next_different(|it| GrantTerms { breadth: it.breadth.narrower(), ..it })),
        ('f', if terms.is_for_good { "for an hour" } else { "for good" }, Some(other_duration)),
    ] {
        if let Some(terms) = terms {
            let action = StateAction::OfferGrant { requests: requests.clone(), terms };
            dialog.choices.push(DialogChoice { key, hint, action });
        }
    }
    Ok(dialog)
}
