//! Chooses a command's working directory.
//! On this machine it is inside the workspace, unless the person's configuration names it.

use std::io::ErrorKind;
use std::path::Path;

use super::lookup::is_share;
use crate::base::{Code, Result, ToolError, abridge};
use crate::config::{ConfiguredTarget, passes_through, resolve_path};
use crate::workspace::View;

/// The directory as `Run::cwd` holds it.
pub(super) fn choose(
    view: &View,
    chosen: &ConfiguredTarget,
    argv: &[String],
    asked: Option<&str>,
) -> Result<String> {
    let execution = &view.settings.execution;
    let rule = argv
        .split_first()
        .and_then(|(program, args)| execution.commands.best(program, args, |_| true));
    let configured =
        rule.and_then(|rule| rule.directory.as_deref()).or(execution.default_directory.as_deref());
    let configured = chosen.mappings.map(configured.unwrap_or("."));
    let asked = asked.filter(|asked| !asked.is_empty()).map(|asked| chosen.mappings.map(asked));
    if chosen.target.is_remote() {
        return Ok(asked.unwrap_or(configured).into_owned());
    }

    let root = view.workspace.root();
    let configured = resolve_path(&configured, root);
    let path =
        asked.as_deref().map_or_else(|| configured.clone(), |asked| resolve_path(asked, root));
    if path == root {
        return Ok(".".to_owned());
    }
    // A link in the workspace is the agent's to retarget, so it never carries the person's leave.
    let may_be_outside = || path == configured && !passes_through(&configured, root);
    let outside = || {
        Code::OutsideWorkspace.error("The working directory is outside the workspace. Use a path relative to the workspace root.")
    };
    if is_share(&path, root) && path != configured {
        return Err(outside());
    }
    let subject = match path.strip_prefix(root) {
        Ok(relative) => format!("The working directory `{}`", abridge(&relative.to_string_lossy())),
        Err(_) if path == configured => "The configured `default-working-directory`".to_owned(),
        Err(_) => "The working directory".to_owned(),
    };
    let real = dunce::canonicalize(&path).map_err(|error| match error.kind() {
        _ if !looks_inside(&path, root) && !may_be_outside() => outside(),
        ErrorKind::NotFound => Code::NotFound
            .error(format!("{subject} does not exist. Create it first, or name another.")),
        _ => ToolError::io(format!("{subject} cannot be used"), &error),
    })?;
    let shown = match real.strip_prefix(root) {
        Ok(relative) if relative.as_os_str().is_empty() => Path::new("."),
        Ok(relative) => relative,
        Err(_) if may_be_outside() => &real,
        Err(_) => return Err(outside()),
    };
    if !real.is_dir() {
        return Err(Code::NotADirectory.error(format!("{subject} is not a directory.")));
    }
    let shown = shown.to_str().ok_or_else(|| {
        Code::InvalidPath.error(format!("{subject} has a name that is not UTF-8."))
    })?;
    Ok(shown.replace(std::path::MAIN_SEPARATOR, "/"))
}

/// Whether the deepest part of a path that exists is in the workspace. Errors about any other path
/// all read alike, so that they tell nothing of what exists outside.
fn looks_inside(path: &Path, root: &Path) -> bool {
    path.ancestors()
        .find_map(|part| dunce::canonicalize(part).ok())
        .is_some_and(|real| real.starts_with(root))
}
