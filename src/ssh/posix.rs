//! The script that runs one command on a POSIX target. Every word reaches it quoted, as data.

use crate::base::{CHILD_MARKER, Code, Platform, Result};
use crate::command::{Run, line};

/// Runs the line in `$1`, which both shells read alike.
const BASH_OR_SH: &str = r#"command -v bash >/dev/null 2>&1 && exec bash --noprofile --norc -c "$1"; exec /bin/sh -c "$1""#;

/// Means the same to every login shell, fish and csh included.
pub(super) fn shell() -> String {
    "exec sh".to_owned()
}

pub(super) fn script(run: &Run, id: &str, merge_output: bool) -> Result<String> {
    let variables = run.env.iter().map(|(name, value)| format!("{name}={value}"));
    let mut words = Vec::new();
    // `env` takes any name, where the shell has names of its own, and reads no option after `--`.
    if !run.env.is_empty() || run.program.starts_with('-') {
        words.extend(["env".to_owned(), "--".to_owned()].into_iter().chain(variables));
        words.push(format!("{CHILD_MARKER}={id}"));
        if run.program.contains('=') {
            // Keeps `env` from taking the program for one more variable.
            words.extend(["nice", "-n", "0", "--"].map(String::from));
        }
    }
    let (program, args) = match run.shell_line.as_deref().filter(|_| run.program == "bash") {
        Some(line) if line::parse(line).bashism.is_none() => {
            ("/bin/sh", vec!["-c", BASH_OR_SH, "sh", line])
        }
        _ => (run.program.as_str(), run.args.iter().map(String::as_str).collect()),
    };
    let words = quoted(words.iter().map(String::as_str).chain([program]).chain(args))?;
    // With `./` first, `cd` neither searches CDPATH nor reads `-` as the last directory.
    let prefix = if run.cwd.starts_with('/') { "" } else { "./" };
    let path = match run.env.get("PATH") {
        Some(path) => quoted([path.as_str()])?,
        None => r#""$PATH""#.to_owned(),
    };
    // In braces, so that the shell has read all of it before anything else can read stdin.
    Ok(format!(
        "{{\n{merge}{wrapper}\nhub_run {CHILD_MARKER} {id} {cwd} {program} {path} {missing} {locale} {words}\n}}\n",
        merge = if merge_output { "exec 2>&1\n" } else { "" },
        wrapper = include_str!("wrapper.sh"),
        cwd = quoted([format!("{prefix}{}", run.cwd).as_str()])?,
        program = quoted([program])?,
        missing = if run.shell_line.is_some() && program == "bash" { 'H' } else { 'P' },
        locale = if run.target.platform == Platform::Macos { "en_US.UTF-8" } else { "C.UTF-8" },
    ))
}

fn quoted<'a>(words: impl IntoIterator<Item = &'a str>) -> Result<String> {
    shlex::try_join(words).map_err(|_| {
        Code::InvalidArguments.error("A command cannot hold a NUL character. Remove it.")
    })
}
