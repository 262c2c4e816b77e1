//! Carries out what the person ordered, through the same functions as the command line.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use super::controller::Controller;
use super::detail;
use super::list::{ItemId, Severity};
use super::model::ConsoleAction;
use super::terminal::Screen;
use crate::admin::review::{self, Document, Review, Tone, counted};
use crate::admin::{Context, changes, rules, runs};
use crate::approvals::Request;
use crate::audit::Audit;
use crate::base::Failure;
use crate::policy::Grant;

const GRANT_TIME: Duration = Duration::from_secs(3600);
/// Terminals and multiplexers drop a much longer OSC 52 sequence without a word.
const CLIPBOARD_BYTES: usize = 512 * 1024;

impl Controller {
    /// Does what was ordered, and tells the person how it went.
    pub(super) fn execute(&mut self, action: ConsoleAction, screen: &mut Screen) {
        match self.try_execute(action, screen) {
            Ok(None) => {}
            Ok(Some(done)) => self.model.notify(done, Severity::Success, Instant::now()),
            Err(failure) => {
                // A warning on stderr may have been written over the screen.
                let _ = screen.repaint();
                self.model.open_dialog("Problem", Severity::Error, detail::failure(&failure), None);
            }
        }
    }

    fn try_execute(
        &mut self,
        action: ConsoleAction,
        screen: &mut Screen,
    ) -> Result<Option<String>, Failure> {
        let mut granted = HashSet::new();
        match action {
            ConsoleAction::Approve { requests, sandboxed } => {
                self.each(&requests, "Approved", |controller, context, key| {
                    controller.with_review(key, |review| {
                        review.check_approvable(context, sandboxed)?;
                        review.approve(context, &controller.operator, sandboxed).map(drop)
                    })
                })
            }
            ConsoleAction::ApproveAndGrant(requests) => self.each(
                &requests,
                "Approved, and granted the like of",
                |controller, context, key| {
                    controller.with_review(key, |review| {
                        review.check_approvable(context, false)?;
                        // First, so that the agent's very next call finds it.
                        let mut grants = like(review);
                        grants.retain(|grant| {
                            granted.insert((key.workspace, grant.scope.to_string()))
                        });
                        rules::grant(context, &grants)?;
                        review.approve(context, &controller.operator, false).map(drop)
                    })
                },
            ),
            ConsoleAction::Reject { requests, reason } => {
                self.each(&requests, "Rejected", |controller, context, key| {
                    review::reject(
                        context,
                        &controller.operator,
                        controller.request(key)?,
                        reason.clone(),
                    )
                    .map(drop)
                })
            }
            ConsoleAction::OfferGrant(requests) => self.offer_grant(requests).map(|()| None),
            ConsoleAction::Stop(key) => {
                let watched = &self.workspaces[key.workspace];
                watched.run(&key).map(|run| runs::stop(&watched.context, run)).transpose()?;
                self.audited(&key, "Stopping the command.".into())
            }
            ConsoleAction::Undo(key) => {
                changes::undo_change(&self.workspaces[key.workspace].context, Some(&key.id))?;
                self.audited(&key, "Undone.".into())
            }
            ConsoleAction::Revoke(key) => {
                rules::revoke(&self.workspaces[key.workspace].context, &key.id)?;
                self.audited(&key, "Revoked.".into())
            }
            ConsoleAction::Seek(end) => self.seek(end).map(|()| None),
            ConsoleAction::Copy(text) if text.len() > CLIPBOARD_BYTES => {
                Err(Failure::Refused(format!(
                    "Nothing was copied: the limit is {} KiB. Select fewer lines, or use `mcp-toolhub-admin show`.",
                    CLIPBOARD_BYTES / 1024
                )))
            }
            ConsoleAction::Copy(text) => {
                screen.copy(&text)?;
                Ok(Some(format!("Copied {}.", counted(text.split('\n').count(), "line"))))
            }
            ConsoleAction::Repaint => Ok(screen.repaint().map(|()| None)?),
            ConsoleAction::Quit => Ok(None),
        }
    }

    /// Decides each request, going on past those that fail.
    fn each(
        &self,
        requests: &[ItemId],
        verb: &str,
        mut decide: impl FnMut(&Self, &Context, &ItemId) -> Result<(), Failure>,
    ) -> Result<Option<String>, Failure> {
        let outcomes =
            requests.iter().map(|key| decide(self, &self.workspaces[key.workspace].context, key));
        let mut failures: Vec<String> =
            outcomes.filter_map(|outcome| Some(outcome.err()?.to_string())).collect();
        let decided = requests.len() - failures.len();
        let done = format!("{verb} {}.", counted(decided, "request"));
        match requests.first() {
            Some(key) if failures.is_empty() => self.audited(key, done),
            _ => {
                failures.extend((decided > 0).then_some(done));
                Err(Failure::Refused(failures.join("\n")))
            }
        }
    }

    fn audited(&self, key: &ItemId, done: String) -> Result<Option<String>, Failure> {
        match Audit::new(self.workspaces[key.workspace].context.state().clone()).check_writable() {
            Ok(()) => Ok(Some(done)),
            Err(error) => {
                Err(Failure::Refused(format!("{done}\nBut this was not audited. {error}")))
            }
        }
    }

    fn offer_grant(&mut self, requests: Vec<ItemId>) -> Result<(), Failure> {
        let mut body = Document::default();
        body.push(Tone::Note, "For the next hour, allow:");
        let mut listed = HashSet::new();
        for key in &requests {
            let context = &self.workspaces[key.workspace].context;
            let grants = self.with_review(key, |review| {
                review.check_approvable(context, false).map(|()| like(review))
            })?;
            if grants.is_empty() {
                let summary = &self.request(key)?.summary;
                return Err(Failure::Refused(format!(
                    "No grant can cover this, as it always needs a person:\n{summary}"
                )));
            }
            let view = context.view()?;
            for grant in &grants {
                if listed.insert((key.workspace, grant.scope.to_string())) {
                    body.push(Tone::Heading, format!("  {}", grant.scope));
                    if let Some(caveat) = rules::caveat(&view, grant) {
                        body.push(Tone::Warning, format!("  But {caveat}"));
                    }
                }
            }
        }
        body.push(Tone::Note, "Deny rules and `sandboxed` settings still apply.");
        self.model.open_dialog(
            "Approve, and grant the like?",
            Severity::Warning,
            body,
            Some(ConsoleAction::ApproveAndGrant(requests)),
        );
        Ok(())
    }

    fn request(&self, key: &ItemId) -> Result<&Request, Failure> {
        let gone = || {
            Failure::Refused(
                "That request has closed in the meantime. Nothing was done to it.".into(),
            )
        };
        self.workspaces[key.workspace].request(key).ok_or_else(gone)
    }

    pub(super) fn load(&self, key: &ItemId) -> Result<Review, Failure> {
        Ok(Review::load(&self.workspaces[key.workspace].context, self.request(key)?.clone())?)
    }

    /// Uses the review on the screen if it is this one, which spares reading a large change again.
    fn with_review<T>(
        &self,
        key: &ItemId,
        work: impl FnOnce(&Review) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        match &self.review {
            Some(review) if review.request == *self.request(key)? => work(review),
            _ => work(&self.load(key)?),
        }
    }
}

fn like(review: &Review) -> Vec<Grant> {
    review.action.as_ref().map(|action| Grant::like(action, GRANT_TIME)).unwrap_or_default()
}
