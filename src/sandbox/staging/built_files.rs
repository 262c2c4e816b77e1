//! Refuses a build that took a masked secret's placeholder for its value. Nobody reviews a
//! disposable folder, so it would replace a working build unnoticed, and might then be deployed.

use std::path::Path;

use cap_std::fs::Dir;

use super::disposable::require_shallow;
use crate::base::limits::LARGEST_HOLES;
use crate::base::{Cancel, Code, Result, escape};
use crate::change::DisposableMove;
use crate::masking::{self, PLACEHOLDER};
use crate::sys::confine::folders;
use crate::sys::tree;

/// Looks through what `moves`, which are all in one disposable `folder`, would bring from the `upper`
/// folder into the `workspace`.
pub(super) fn refuse_new_placeholders(
    folder: &Path,
    moves: &[DisposableMove],
    upper: &Dir,
    workspace: &Dir,
    cancel: &Cancel,
) -> Result<()> {
    let arriving = moves.iter().filter(|one| one.source.is_some());
    let mut unseen: Vec<_> = arriving.map(|one| one.path.clone()).collect();
    while let Some(path) = unseen.pop() {
        cancel.check()?;
        if is_only_for_tools(&path, folder) {
            continue;
        }
        require_shallow(&path)?;
        if let Ok(entries) = folders::open_folder(upper, &path).and_then(|it| folders::list(&it)) {
            unseen.extend(entries.into_iter().map(|(name, _)| path.join(name)));
        } else if has_placeholder(upper, &path) && !has_placeholder(workspace, &path) {
            return Err(Code::SecretFile.error(format!(
                "It would write `{PLACEHOLDER}` to {}, since the sandbox shows that placeholder for \
                 a secret. To only check a build, send its output to /tmp. For a build that works, \
                 run it with `sandboxed: false`, which asks the user.",
                escape::line(&path.to_string_lossy())
            )));
        }
    }
    Ok(())
}

/// Installed packages and caches are large, and are no build's result. The names above the
/// disposable `folder` are the project's own, and say nothing.
fn is_only_for_tools(path: &Path, folder: &Path) -> bool {
    let above = folder.iter().count().saturating_sub(1);
    let mut names = path.iter().skip(above).map(|name| name.to_string_lossy());
    names.any(|name| name == "node_modules" || name.trim_end_matches('_').ends_with("cache"))
}

/// A file that its owner cannot read, or that is mostly holes, is no build's result either.
fn has_placeholder(base: &Dir, path: &Path) -> bool {
    folders::metadata(base, path)
        .is_ok_and(|about| about.is_file() && folders::hole_bytes(&about) <= LARGEST_HOLES)
        && tree::open_file(base, path.as_os_str().as_encoded_bytes())
            .and_then(masking::count_placeholders)
            .is_ok_and(|count| count > 0)
}
