//! What `doctor` has found, one line for each check.

use serde::Serialize;

use crate::base::escape;

#[derive(Serialize)]
pub(super) struct CheckResult {
    check: &'static str,
    status: CheckStatus,
    /// What was found and, unless all is well, what to do.
    message: String,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum CheckStatus {
    Ok,
    /// It works, with a drawback.
    Warning,
    Failed,
}

#[derive(Default)]
pub(super) struct CheckResults(pub Vec<CheckResult>);

impl CheckResult {
    pub(super) fn line(&self) -> String {
        let status = match self.status {
            CheckStatus::Ok => "ok",
            CheckStatus::Warning => "warn",
            CheckStatus::Failed => "FAIL",
        };
        format!("{status:<5} {:<14} {}", self.check, escape::line(&self.message))
    }
}

impl CheckResults {
    pub(super) fn pass(&mut self, check: &'static str, message: impl ToString) {
        self.add(check, CheckStatus::Ok, message);
    }

    pub(super) fn warn(&mut self, check: &'static str, message: impl ToString) {
        self.add(check, CheckStatus::Warning, message);
    }

    pub(super) fn fail(&mut self, check: &'static str, message: impl ToString) {
        self.add(check, CheckStatus::Failed, message);
    }

    fn add(&mut self, check: &'static str, status: CheckStatus, message: impl ToString) {
        self.0.push(CheckResult { check, status, message: message.to_string() });
    }

    /// The value, or else a failure on record. Every error here names its own fix.
    pub(super) fn require<T>(
        &mut self,
        check: &'static str,
        result: Result<T, impl ToString>,
    ) -> Option<T> {
        result.map_err(|error| self.fail(check, error)).ok()
    }

    pub(super) fn failures(&self) -> usize {
        self.0.iter().filter(|finding| finding.status == CheckStatus::Failed).count()
    }
}
