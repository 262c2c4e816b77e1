//! How closely a person should look at a command, and why. Risk never lets anything through.

use std::path::Path;

use super::{ExecutableSource, Run, lookup};
use crate::base::{Platform, Risk};
use crate::config::program_name;

const SHELLS: &str = "sh bash dash zsh ksh fish csh tcsh ash nu busybox cmd powershell pwsh wsl";
const DESTRUCTIVE: &str = "rm rmdir del erase rd mv dd shred truncate mkfs format fdisk diskpart chmod chown kill killall pkill taskkill shutdown reboot sudo doas su";
const INTERPRETERS: &str = "python pypy py node nodejs deno bun ruby perl php lua rscript";
/// Runners whose every use is a build or a check.
const RUNNERS: &str = "make gmake cmake ctest ninja meson just pytest tox nox mypy ruff pyright tsc eslint jest vitest rustc rustfmt rspec rake phpunit mvn gradle msbuild";
/// Programs that are runners only under one of the `BUILD_WORDS`.
const MANAGERS: &str = "cargo go npm pnpm yarn bun deno dotnet swift zig bazel mix";
const BUILD_WORDS: &str = "build test check clippy fmt bench doc run vet lint compile nextest";
const OUTWARD_WORDS: &str = "publish deploy install uninstall release upload push";

pub(super) fn assess(run: &Run, workspace: &Path) -> (Risk, String) {
    if run.builtin_output().is_some() {
        return (Risk::Low, "The server answers this itself and starts no process.".to_owned());
    }
    match concern(run, workspace) {
        Some(reason) => (Risk::High, reason.to_owned()),
        None => (
            Risk::Medium,
            "A known build or test runner; it runs the project's own code.".to_owned(),
        ),
    }
}

fn concern(run: &Run, workspace: &Path) -> Option<&'static str> {
    let name = program_name(&run.program).to_ascii_lowercase();
    // `python3.12` is `python`, and `mkfs.ext4` is `mkfs`.
    let name =
        name.split('.').next().unwrap_or_default().trim_end_matches(|c: char| c.is_ascii_digit());
    let is = |list| listed(list, name);
    let file =
        run.executable.as_ref().map_or(Path::new(&run.program), |executable| &executable.found);
    let args = || run.args.iter().map(String::as_str);

    let leaves = |path: &str| leads_outside(path, &run.cwd, workspace);
    let is_runner = is(RUNNERS)
        || (is(MANAGERS)
            && args()
                .find(|arg| !arg.starts_with(['-', '+']))
                .is_some_and(|word| listed(BUILD_WORDS, word)))
        || (is(INTERPRETERS)
            && matches!(&run.args[..], [switch, module, ..] if switch == "-m" && (module == "unittest" || listed(RUNNERS, module))));
    let concerns = [
        (run.shell_line.is_some(), "Shell syntax: the whole string goes to a shell."),
        (is(SHELLS), "A shell can run anything."),
        (lookup::is_batch(file, Platform::Windows), "A batch file runs in a shell."),
        (
            is(INTERPRETERS) && !is_runner && args().any(is_inline_switch),
            "Inline interpreter code can do anything.",
        ),
        (is("git"), "Git can rewrite history, reach remotes and run configured programs."),
        (is(DESTRUCTIVE), "A destructive or privileged program."),
        (!run.env.is_empty(), "Supplied environment variables can change what a program does."),
        (
            run.target.is_remote(),
            "It runs on another machine, where the program cannot be checked.",
        ),
        (Path::new(&run.cwd).is_absolute(), "The working directory is outside the workspace."),
        (
            args().flat_map(|arg| arg.splitn(2, '=')).any(leaves),
            "An argument names a path outside the workspace.",
        ),
        (!is_runner, "Not a known build or test runner."),
        (
            run.executable
                .as_ref()
                .is_some_and(|executable| executable.origin == ExecutableSource::Workspace),
            "The program is in the workspace, where the agent can change it.",
        ),
        (args().any(|arg| listed(OUTWARD_WORDS, arg)), "It may install or publish something."),
    ];
    concerns.into_iter().find_map(|(holds, reason)| holds.then_some(reason))
}

fn listed(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// `-c`, `-e` and the like, alone or among other short switches.
fn is_inline_switch(arg: &str) -> bool {
    match arg.strip_prefix("--") {
        Some(long) => long.starts_with("eval") || long.starts_with("print"),
        None => arg == "eval" || (arg.starts_with('-') && arg.contains(['c', 'e', 'E', 'p', 'r'])),
    }
}

/// Judged by its spelling alone, which is enough for a hint.
fn leads_outside(word: &str, cwd: &str, workspace: &Path) -> bool {
    // The path of `-C/etc` starts after the switch.
    let path = word
        .strip_prefix('-')
        .and_then(|rest| rest.get(1..))
        .filter(|_| !word.starts_with("--"))
        .unwrap_or(word);
    let is_rooted = path.starts_with(['/', '\\', '~'])
        || matches!(path.as_bytes(), [_, b':', b'/' | b'\\', ..]);
    let relative = match Path::new(path).strip_prefix(workspace) {
        Ok(inside) => inside.to_string_lossy().into_owned(),
        Err(_) if is_rooted => return true,
        Err(_) => format!("{cwd}/{path}"),
    };
    let step = |depth: usize, part: &str| match part {
        "" | "." => Some(depth),
        ".." => depth.checked_sub(1),
        _ => Some(depth + 1),
    };
    relative.split(['/', '\\']).try_fold(0, step).is_none()
}
