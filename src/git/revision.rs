//! Turns the names of revisions into commit ids, the only form in which they reach a command line.
//!
//! Blobs and trees are refused: without its path, nothing says whether an object is a secret or
//! lies outside the workspace.

use super::scope::QueryScope;
use crate::action::git::{GitRevision, Span};
use crate::base::{Code, Result};

/// The commit id that `revision` names.
pub(super) fn commit(scope: &QueryScope, revision: &GitRevision) -> Result<String> {
    let (name, location) = (revision.as_str(), &scope.repository.location);
    if name == "HEAD" {
        let unborn = || Code::InvalidRevision.error("HEAD names nothing: there is no commit yet.");
        return location.head.clone().ok_or_else(unborn);
    }
    // The first question peels a tag. The second suits `:/text`, which would swallow a suffix.
    let lookup = scope.repositories.program.git(&location.top, ["cat-file", "--batch-check"]);
    let (text, _) =
        lookup.input(format!("{name}^{{commit}}\n{name}\n")).attempt_text(scope.cancel)?;
    let objects = || text.lines().filter(|line| line.ends_with(|c: char| c.is_ascii_digit()));
    if let Some((id, _)) = objects().find_map(|line| line.split_once(" commit ")) {
        return Ok(id.to_owned());
    }
    Err(Code::InvalidRevision.error(if objects().next().is_some() {
        format!("{name:?} is not a commit. To see a file, give a commit and the file's `path`.")
    } else if text.ends_with(" ambiguous\n") {
        format!("Several objects have an id that starts with {name:?}. Give more of it.")
    } else if name.contains(' ') && !name.contains([':', '{']) {
        format!("There is no revision {name:?}. Write two commits as A..B, and a file as `path`.")
    } else {
        format!("There is no revision {name:?} in this repository. git_log lists the commits.")
    }))
}

/// The argument for `span`, if there is one, with ids in place of names.
pub(super) fn span(scope: &QueryScope, span: Option<&Span>) -> Result<Option<String>> {
    Ok(match span {
        None => None,
        Some(Span::One(revision)) => Some(commit(scope, revision)?),
        Some(Span::Range { from, dots, to }) => {
            Some(format!("{}{dots}{}", commit(scope, from)?, commit(scope, to)?))
        }
    })
}
