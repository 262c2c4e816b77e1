//! Finds the file that a program's name means. The current directory is never searched.

use std::collections::BTreeMap;
use std::env;
use std::path::{Component, Path, PathBuf, Prefix};

use super::environment::canonical_name;
use super::executable::ExecutableSource;
use crate::base::{Code, Platform, Result, ToolError, abridge};
use crate::config::{Settings, is_path, passes_through, resolve_path};
use crate::sys::PLATFORM;
use crate::sys::files::is_executable;
use crate::workspace::View;

/// The suffixes that Windows can start without a helper, in PATHEXT's usual order.
const STARTABLE: [&str; 4] = [".com", ".exe", ".bat", ".cmd"];

/// Used where PATH has no bash.
pub(super) const SYSTEM_BASH: &str = "/bin/bash";

/// A program that the server starts on its own account, such as git or ssh.
pub(crate) fn find_program(name: &str, view: &View) -> Result<PathBuf> {
    let found = trusted_programs(name, view).next();
    found.ok_or_else(|| {
        not_on_path(name, &view.settings.execution.search_path, view.workspace.root())
    })
}

/// The programs of this name on PATH, but for those that the agent or a sandboxed command could
/// have put there.
pub(crate) fn trusted_programs(name: &str, view: &View) -> impl Iterator<Item = PathBuf> {
    let writable = view.settings.sandbox.writable.iter();
    let untrusted: Vec<PathBuf> = writable
        .filter_map(|folder| dunce::canonicalize(folder).ok())
        .chain([view.workspace.root().to_owned()])
        .collect();
    matches(name, &view.settings.execution.search_path)
        .filter(move |found| !untrusted.iter().any(|folder| passes_through(found, folder)))
}

pub(super) fn search_configured(name: &str, settings: &Settings) -> Option<PathBuf> {
    matches(name, &settings.execution.search_path).next()
}

/// A program's file, spelt as it was found, links and all.
#[derive(Clone, Debug)]
pub(crate) struct Location {
    pub found: PathBuf,
    pub origin: ExecutableSource,
}

impl Location {
    fn new(found: PathBuf, is_on_path: bool, root: &Path) -> Self {
        let origin = match is_on_path {
            _ if passes_through(&found, root) => ExecutableSource::Workspace,
            true => ExecutableSource::Path,
            false => ExecutableSource::Elsewhere,
        };
        Self { found, origin }
    }
}

/// What a shell would find under this name.
pub(crate) fn locate_on_path(name: &str, view: &View) -> Option<Location> {
    Some(Location::new(search_configured(name, &view.settings)?, true, view.workspace.root()))
}

/// A shell is never taken from a PATH that the agent supplied or can write to.
pub(super) fn locate_shell(shell: &str, view: &View) -> Result<Location> {
    let root = view.workspace.root();
    let by_path = |path| Ok(Location::new(at_path(path, root, root)?, false, root));
    if is_path(shell, PLATFORM) {
        return by_path(shell);
    }
    match find_program(shell, view) {
        Ok(found) => Ok(Location { found, origin: ExecutableSource::Path }),
        Err(_) if shell == "bash" => by_path(SYSTEM_BASH),
        Err(error) => Err(error),
    }
}

/// The program of a local command that runs in `directory` with the variables in `env`.
pub(super) fn locate(
    program: &str,
    directory: &Path,
    env: &BTreeMap<String, String>,
    view: &View,
) -> Result<Location> {
    let root = view.workspace.root();
    let (found, is_on_path) = if is_path(program, PLATFORM) {
        (at_path(program, directory, root)?, false)
    } else {
        let configured = &view.settings.execution.search_path;
        let supplied = env.iter().find(|(name, _)| canonical_name(name, PLATFORM) == "PATH");
        let supplied: Option<Vec<_>> = supplied.map(|(_, path)| {
            env::split_paths(path).filter(|dir| dir.is_absolute() && !is_share(dir, root)).collect()
        });
        let directories = supplied.as_ref().unwrap_or(configured);
        let found = matches(program, directories)
            .next()
            .ok_or_else(|| not_on_path(program, directories, root))?;
        let is_on_path = configured.iter().any(|directory| found.parent() == Some(directory));
        (found, is_on_path)
    };
    Ok(Location::new(found, is_on_path, root))
}

/// Whether `cmd.exe` would read this file, and its arguments.
pub(super) fn is_batch(program: &Path, platform: Platform) -> bool {
    // Windows drops trailing dots and spaces, so `x.bat. ` is a batch file too.
    let name = program.to_string_lossy().trim_end_matches(['.', ' ']).to_ascii_lowercase();
    platform == Platform::Windows && (name.ends_with(".bat") || name.ends_with(".cmd"))
}

/// Whether a path is on a Windows share other than the workspace's own. Merely looking at one
/// would send the person's login to its server.
pub(super) fn is_share(path: &Path, root: &Path) -> bool {
    let start = path.components().next();
    matches!(start, Some(Component::Prefix(prefix)) if !matches!(prefix.kind(), Prefix::Disk(_) | Prefix::VerbatimDisk(_)))
        && start != root.components().next()
}

fn at_path(program: &str, directory: &Path, root: &Path) -> Result<PathBuf> {
    let path = resolve_path(program, directory);
    let refuse = |why: &str| {
        Code::ProgramNotFound.error(format!("The program `{}` {why}.", abridge(program)))
    };
    if is_share(&path, root) {
        return Err(refuse(
            "is on a network share; add its folder to `execution.path` and run it by name",
        ));
    }
    spellings_here(&path).find(|path| is_executable(path)).ok_or_else(|| match path.metadata() {
        Ok(found) if found.is_dir() => refuse("is a directory"),
        Ok(_) => refuse("is not executable; make it so, or pass it to its interpreter"),
        Err(_) if program.contains(' ') => {
            refuse("does not exist; if that is a program and its arguments, pass them separately")
        }
        Err(_) => refuse("does not exist; a relative path starts at the working directory"),
    })
}

fn matches(
    name: &str,
    directories: impl IntoIterator<Item = impl AsRef<Path>>,
) -> impl Iterator<Item = PathBuf> {
    directories
        .into_iter()
        .flat_map(move |directory| spellings_here(&directory.as_ref().join(name)))
        .filter(|path| is_executable(path))
}

fn spellings_here(path: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let pathext = if PLATFORM == Platform::Windows { env::var("PATHEXT").ok() } else { None };
    spellings(path, PLATFORM, pathext.as_deref()).into_iter()
}

/// The files that a name may mean, in order. On Windows a bare `npm` is a shell script that cannot
/// start, and the `npm.cmd` beside it is the program.
fn spellings(path: &Path, platform: Platform, pathext: Option<&str>) -> Vec<PathBuf> {
    let name = || path.to_string_lossy().to_ascii_lowercase();
    if platform != Platform::Windows || STARTABLE.iter().any(|suffix| name().ends_with(suffix)) {
        return vec![path.to_owned()];
    }
    let listed = pathext.unwrap_or_default().split(';');
    let mut suffixes: Vec<&str> = listed
        .filter_map(|suffix| {
            STARTABLE.into_iter().find(|known| known.eq_ignore_ascii_case(suffix.trim()))
        })
        .collect();
    if suffixes.is_empty() {
        suffixes.extend(STARTABLE);
    }
    let with = |suffix: &str| {
        [path.as_os_str(), suffix.as_ref()].into_iter().collect::<std::ffi::OsString>().into()
    };
    suffixes.into_iter().map(with).collect()
}

fn not_on_path(name: &str, directories: &[PathBuf], root: &Path) -> ToolError {
    let home = dirs::home_dir();
    let show = |directory: &PathBuf| match home
        .as_deref()
        .and_then(|home| directory.strip_prefix(home).ok())
    {
        Some(rest) => Path::new("~").join(rest).display().to_string(),
        None => abridge(&directory.to_string_lossy()),
    };
    let places: Vec<String> = directories.iter().take(64).map(show).collect();
    let next = if name.contains(char::is_whitespace) {
        "If that is a program and its arguments, pass them separately. Otherwise"
    } else if spellings_here(&root.join(name)).any(|path| is_executable(&path)) {
        "For the workspace's file of that name, put ./ before it. Otherwise"
    } else {
        "If it is installed elsewhere,"
    };
    Code::ProgramNotFound.error(format!(
        "`{}` is not on PATH (looked in: {}). {next} the person can add its folder to `execution.path` in the configuration.",
        abridge(name),
        places.join(", ")
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(name: &str, platform: Platform, pathext: Option<&str>) -> Vec<String> {
        spellings(Path::new(name), platform, pathext)
            .iter()
            .map(|path| path.display().to_string())
            .collect()
    }

    #[test]
    fn windows_tries_the_startable_suffixes_in_pathext_order() {
        assert_eq!(
            names("npm", Platform::Windows, Some(".CMD;.VBS;;.Exe")),
            ["npm.cmd", "npm.exe"]
        );
        assert_eq!(
            names("py3.11", Platform::Windows, None),
            ["py3.11.com", "py3.11.exe", "py3.11.bat", "py3.11.cmd"]
        );
        assert_eq!(names("npm.CMD", Platform::Windows, Some(".EXE")), ["npm.CMD"]);
        assert_eq!(names("npm", Platform::Linux, Some(".CMD")), ["npm"]);
    }

    #[test]
    fn a_batch_file_is_one_however_it_is_spelt() {
        for name in ["x.bat", "X.CMD", "x.bat. ", "x.cmd..."] {
            assert!(is_batch(Path::new(name), Platform::Windows), "{name}");
            assert!(!is_batch(Path::new(name), Platform::Linux), "{name}");
        }
        assert!(!is_batch(Path::new("x.bat.exe"), Platform::Windows));
    }
}
