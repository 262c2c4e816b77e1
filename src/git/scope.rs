//! One query's repository and path, and what every kind of answer needs to know about them.

use std::sync::Arc;

use serde::Serialize;

use super::key_files;
use super::place::QueryPlace;
use super::process::GitInvocation;
use super::repositories::Repositories;
use super::repository::Repository;
use crate::base::{Answer, Cancel, Code, Result, ToolError, bulk_budget, json_size};
use crate::sys::tree;
use crate::workspace::{LinkedSecrets, RelPath, View};

/// Room for the field names, ids, counts and message of any answer.
const FIXED_FIELD_BYTES: usize = 1000;

pub(super) struct QueryScope<'a> {
    pub repositories: &'a Repositories,
    pub repository: Arc<Repository>,
    pub view: &'a View,
    pub place: QueryPlace,
    pub cancel: &'a Cancel,
    linked_secrets: LinkedSecrets,
}

/// The fields that every git tool puts around its own.
#[derive(Serialize)]
struct GitResult<'a, T> {
    path: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    repository: Option<&'a str>,
    #[serde(flatten)]
    own: T,
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<String>,
}

impl<'a> QueryScope<'a> {
    pub(super) fn of(
        repositories: &'a Repositories,
        path: RelPath,
        cancel: &'a Cancel,
    ) -> Result<Self> {
        let view = &repositories.view;
        let place = QueryPlace::of(view.workspace.root(), path)?;
        let repository = repositories.at(&place.top, cancel)?;
        Ok(Self {
            repositories,
            repository,
            view,
            place,
            cancel,
            linked_secrets: LinkedSecrets::default(),
        })
    }

    /// The most text that an answer may hold, as [`json_size`] counts it.
    pub(super) fn budget(&self) -> usize {
        let upstream = self.repository.upstream.as_ref().map(|upstream| upstream.name.as_str());
        let path = Some(self.place.path.as_str());
        let names = [path, path, path, self.repository.branch.as_deref(), upstream];
        let other_fields =
            FIXED_FIELD_BYTES + names.into_iter().flatten().map(json_size).sum::<usize>();
        bulk_budget(self.view.settings.tools.max_result_bytes, other_fields)
    }

    /// Whether a workspace path is a secret file by name, or is a hard link to one.
    pub(super) fn is_secret(&self, path: &str) -> bool {
        let is_linked =
            |file| self.linked_secrets.name_of(self.view, &file, self.cancel) != Ok(None);
        self.view.guards().is_secret(path)
            || tree::status_at(self.view.workspace.dir(), path.as_bytes()).is_ok_and(is_linked)
    }

    /// Refuses a query about one file if that is a secret, as it is now or as it is in `commit`.
    pub(super) fn refuse_secret(&self, commit: Option<&str>) -> Result<()> {
        let path = self.place.path.as_str();
        if self.is_secret(path) || key_files::working_file_holds_key(self.view, path) {
            return Err(Code::SecretFile.error(format!(
                "{path} is a secret file, so its content is withheld at every revision."
            )));
        }
        let (Some(commit), Some(name)) = (commit, &self.place.pathspec) else {
            return Ok(());
        };
        let read = self.repository.git(["cat-file", "blob", &format!("{commit}:{name}")]);
        // If there is no such blob, the query itself fails, and says why.
        if key_files::holds_key(self.view, path, read.start(self.cancel)?).unwrap_or(false) {
            return Err(Code::SecretFile.error(format!(
                "{path} holds a private key at that revision, so it is withheld."
            )));
        }
        Ok(())
    }

    /// git's own words for an object that a partial clone lacks do not say why it is missing.
    pub(super) fn explain_failure(&self, error: ToolError) -> ToolError {
        if error.code != Code::GitFailed || !self.repository.is_partial_clone {
            return error;
        }
        Code::GitFailed.error(format!(
            "{} This is a partial clone, and the git tools never fetch the objects that it lacks. \
             Run git as a command, with the network, to fetch them.",
            error.message
        ))
    }

    /// Keeps an empty answer about a misspelt path, or a glob, from passing for "no changes".
    pub(super) fn missing_path_message(&self) -> Option<String> {
        if self.place.found(self.view.workspace.root()).is_some() {
            return None;
        }
        Some(format!(
            "There is no {} in the working tree. `path` is one file or folder: no glob, and \
             through no link.",
            self.place.path
        ))
    }

    /// Warns that files may only seem to have changed.
    pub(super) fn skipped_filters_message(&self) -> Option<String> {
        let names = self.repository.skipped_filters.join(", ");
        if names.is_empty() {
            return None;
        }
        Some(format!(
            "Filters that only this repository defines were not run ({names:.200}), so files that \
             use them may look changed when they are not."
        ))
    }

    /// git in the private directory, with `args` and then the query's path.
    pub(super) fn git_on_path<'b>(&self, args: impl IntoIterator<Item = &'b str>) -> GitInvocation {
        self.repository.git(args).arg("--").args(&self.place.pathspec)
    }

    pub(super) fn answer(&self, own: impl Serialize, message: Option<String>) -> Answer {
        let (path, repository) = (self.place.path.as_str(), self.place.placement.nested_at());
        Answer::of(GitResult { path, repository, own, message })
    }
}
