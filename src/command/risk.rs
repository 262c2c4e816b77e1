//! How closely a person should look at a command, and why. Risk never lets anything through.

use std::path::Path;

use super::environment::is_harmless_variable;
use super::executable::ExecutableSource;
use super::line::{Part, PartKind};
use super::lookup;
use super::programs::{GitCommand, INTERPRETERS, family, runner_length};
use super::run::Run;
use crate::base::Risk::{High, Low, Medium};
use crate::base::{Platform, Risk, abridge, is_listed_in};

const SHELLS: &str = "sh bash dash zsh ksh fish csh tcsh ash nu busybox cmd powershell pwsh wsl";
const DESTRUCTIVE: &str = "rm del erase rd dd shred truncate mkfs format fdisk diskpart chown kill \
    killall pkill taskkill shutdown reboot sudo doas su";
const NETWORK: &str =
    "curl wget ssh scp sftp rsync nc gh glab docker podman kubectl helm terraform aws gcloud az";
const READERS: &str = "ls cat head tail wc grep egrep fgrep rg find fd tree stat file du df diff cmp \
    comm cut tr sort uniq nl tac rev paste column jq echo printf pwd which whoami id uname date \
    basename dirname realpath readlink seq sleep true false test sed od hexdump sha256sum md5sum";
/// The options by which one of the `READERS` writes, or starts a program.
const READER_ESCAPES: &str = "-exec -execdir -ok -okdir -delete -fprint -fprintf -fls --pre --exec \
    --exec-batch --output --compress-program";
const EDITORS: &str = "mkdir rmdir touch cp mv ln tee chmod patch tar unzip gzip gunzip zip";
const INSTALLERS: &str = "npm pnpm yarn bun pip uv poetry cargo go bundle composer";
const OUTWARD_WORDS: &str = "publish deploy release upload push login";

type Assessment = (Risk, &'static str);

/// That of its riskiest part.
pub(super) fn assess(run: &Run, workspace: &Path) -> (Risk, String) {
    if run.builtin_output().is_some() {
        return (Low, "The server answers this itself and starts no process.".to_owned());
    }
    let parts = run.parts();
    let assessed = parts.iter().map(|part| (assess_part(part, run, workspace), part));
    let riskiest = assessed.rev().max_by_key(|((risk, _), _)| *risk);
    match (riskiest, concern(run)) {
        (Some(((risk, reason), part)), concern) if risk == High || concern.is_none() => {
            let names_part = parts.len() > 1 && risk > Low;
            (
                risk,
                if names_part {
                    format!("`{}`: {reason}", abridge(&part.text()))
                } else {
                    reason.to_owned()
                },
            )
        }
        (_, Some(reason)) => (High, reason.to_owned()),
        _ => (Low, "It starts no program.".to_owned()),
    }
}

/// The risk of one part of `run`, taken alone.
pub(crate) fn part_risk(part: &Part, run: &Run, workspace: &Path) -> Risk {
    assess_part(part, run, workspace).0
}

/// What makes the whole command risky, whatever it runs.
fn concern(run: &Run) -> Option<&'static str> {
    let executable = run.executable.as_ref();
    let file = executable.map_or(Path::new(&run.program), |executable| &executable.found);
    if run.target.is_remote() {
        Some("It runs on another machine, where the program cannot be checked.")
    } else if lookup::is_batch(file, Platform::Windows) {
        Some("A batch file runs in a shell.")
    } else if !run.env.keys().all(|name| is_harmless_variable(name)) {
        Some(VARIABLES)
    } else if Path::new(&run.cwd).is_absolute() {
        Some("The working directory is outside the workspace.")
    } else if executable.is_some_and(|executable| executable.origin == ExecutableSource::Workspace)
        && !is_dependency(&file.to_string_lossy())
    {
        Some(IN_WORKSPACE)
    } else {
        None
    }
}

const VARIABLES: &str = "Supplied environment variables can change what a program does.";
const IN_WORKSPACE: &str = "The program is in the workspace, where the agent can change it.";

fn is_dependency(program: &str) -> bool {
    ["venv/bin/", "node_modules/.bin/"].iter().any(|folder| program.contains(folder))
}

fn assess_part(part: &Part, run: &Run, workspace: &Path) -> Assessment {
    let place =
        part.directories.first().map_or_else(Default::default, |place| place.to_string_lossy());
    let leaves = |path: &str| leads_outside(path, &format!("{}/{place}", run.cwd), workspace);
    let argv = part.argv();
    let own = match &part.kind {
        PartKind::Unknown(_) => return (High, "What it runs cannot be known beforehand."),
        PartKind::Harmless | PartKind::Guess => return (Low, "It only reads."),
        PartKind::Wrapper { inner, is_shell: false } => {
            let assessed = inner.iter().map(|part| assess_part(part, run, workspace));
            assessed.max_by_key(|(risk, _)| *risk).unwrap_or((Low, "It only reads."))
        }
        PartKind::ChangeDirectory(_) => (Low, "It only reads."),
        PartKind::Write(_) => (Medium, "It writes a file."),
        PartKind::Program | PartKind::Wrapper { .. } => assess_program(&argv),
    };
    let is_program = matches!(part.kind, PartKind::Program);
    let is_wrapper = matches!(part.kind, PartKind::Wrapper { .. });
    // The first operand of these is a pattern, which may well start with a slash.
    let has_pattern = is_program && is_listed_in("sed grep egrep rg tr", &family(&argv[0]));
    let pattern = argv[1..].iter().find(|arg| has_pattern && !arg.starts_with('-'));
    let mut paths =
        argv[1..].iter().filter(|arg| Some(*arg) != pattern).flat_map(|arg| arg.splitn(2, '='));
    match own {
        (High, _) => own,
        _ if !part.variables.iter().all(|name| is_harmless_variable(name)) => (High, VARIABLES),
        _ if !is_wrapper && paths.any(leaves) => (High, "It names a path outside the workspace."),
        _ if (is_program || is_wrapper)
            && argv[0].contains('/')
            && !argv[0].starts_with('/')
            && !is_dependency(&argv[0]) =>
        {
            (High, IN_WORKSPACE)
        }
        (Low, _)
            if is_program
                && part
                    .words
                    .iter()
                    .any(|word| !word.is_known() && word.text.contains(['$', '`'])) =>
        {
            (Medium, "Its arguments are computed.")
        }
        _ => own,
    }
}

fn assess_program(argv: &[String]) -> Assessment {
    let name = family(&argv[0]);
    let is = |list| is_listed_in(list, &name);
    let args = || argv[1..].iter().map(String::as_str);
    let has = |list| args().any(|arg| is_listed_in(list, arg.split('=').next().unwrap_or(arg)));
    let has_letter = |letters: &[char]| {
        args().any(|arg| arg.starts_with('-') && !arg.starts_with("--") && arg.contains(letters))
    };
    if let Some(git) = GitCommand::of(argv) {
        assess_git(&git)
    } else if is(SHELLS) {
        (High, "A shell can run anything.")
    } else if is(DESTRUCTIVE) {
        (High, "A destructive or privileged program.")
    } else if is(NETWORK) {
        (High, "It reaches other machines or services.")
    } else if name == "sed" && (has_letter(&['i']) || has("--in-place")) || is(EDITORS) {
        (Medium, "It changes files.")
    } else if name == "sed" && !args().any(is_sed_line_range) {
        (Medium, "A sed script can also write files and run commands.")
    } else if is(READERS) || is_listed_in(READERS, &argv[0]) {
        let escapes = has(READER_ESCAPES) || (is("sort tree fd") && has_letter(&['o', 'x', 'X']));
        if escapes {
            (High, "An option makes it write or run a program.")
        } else {
            (Low, "It only reads.")
        }
    } else if has(OUTWARD_WORDS) {
        (High, "It may publish something.")
    } else if has("install uninstall add ci sync") && (is(INSTALLERS) || has("pip")) {
        (High, "It installs packages, which can run their own code.")
    } else if runner_length(argv).is_some() && !has("install uninstall") {
        (Medium, "A known build or test runner; it runs the project's own code.")
    } else if is(INTERPRETERS) && args().any(is_inline_switch) {
        (High, "Inline interpreter code can do anything.")
    } else if is(INTERPRETERS) && args().next().is_some_and(|first| !first.starts_with('-')) {
        (Medium, "It runs a script of the project.")
    } else {
        (High, "Not a known program.")
    }
}

fn assess_git(git: &GitCommand) -> Assessment {
    let discards = match git.subcommand {
        "clean" | "restore" | "rebase" | "filter-branch" | "gc" | "prune" | "update-ref" => true,
        "reset" => git.has("--hard"),
        "checkout" | "switch" => git.has("-- . -f --force --discard-changes"),
        "branch" | "tag" => git.has("-d -D -f -M --delete --force"),
        "stash" => git.has("drop clear"),
        _ => false,
    };
    match git.writes() {
        _ if is_listed_in("push pull fetch clone ls-remote submodule", git.subcommand) => {
            (High, "Git reaches a remote.")
        }
        _ if discards => (High, "Git discards work or rewrites history."),
        writes
            if git.is_configured
                || git.has("--output -O --open-files-in-pager")
                || (git.subcommand == "config" && writes == Some(true)) =>
        {
            (High, "Git's configuration and options can make it run any program.")
        }
        Some(false) if git.subcommand != "apply" => (Low, "Git only reads."),
        Some(_) => (Medium, "Git changes the local repository."),
        None => (High, "Not a known git command."),
    }
}

/// `10,20p`, the usual way to show some lines.
fn is_sed_line_range(arg: &str) -> bool {
    arg.strip_suffix('p')
        .is_some_and(|range| range.chars().all(|c| c.is_ascii_digit() || ",$".contains(c)))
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
