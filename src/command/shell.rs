//! Chooses the shell for a line: bash with no start-up files, or `sh` for a line that it reads alike.

use std::path::Path;

use super::lookup::{SYSTEM_BASH, find_program};
use crate::base::{Code, Platform, Result};
use crate::config::{Target, program_name};
use crate::sys::PLATFORM;
use crate::sys::files::is_executable;
use crate::workspace::View;

/// A local target may split by another platform's rules, but the shell is this machine's.
pub(super) fn platform(target: &Target) -> Platform {
    if target.is_remote() { target.platform } else { PLATFORM }
}

/// The shell, its switches and the line. `bashism` is syntax in it that `sh` would misread.
pub(super) fn argv(
    view: &View,
    target: &Target,
    line: &str,
    bashism: Option<&str>,
) -> Result<Vec<String>> {
    let shell = match (&view.settings.execution.shell, platform(target)) {
        (_, Platform::Windows) if target.is_remote() => {
            return Ok(words("powershell", &["-Command"], line));
        }
        // The far side falls back to `sh` where it may.
        _ if target.is_remote() => "bash",
        (Some(shell), _) => shell,
        (None, Platform::Windows) => "cmd.exe",
        (None, _) => {
            let has_bash =
                is_executable(Path::new(SYSTEM_BASH)) || find_program("bash", view).is_ok();
            bash_or_sh(has_bash, bashism)?
        }
    };
    let switches: &[&str] = match program_name(shell).to_ascii_lowercase().as_str() {
        "bash" => &["--noprofile", "--norc", "-c"],
        "zsh" => &["-f", "-c"],
        "fish" => &["--no-config", "-c"],
        "pwsh" | "powershell" => &["-NoProfile", "-NonInteractive", "-Command"],
        "cmd" if line.trim_end().contains('\n') => {
            return Err(Code::InvalidArguments.error(
                "cmd.exe would run only the first line of the command. Join the lines with &&, or put them in a batch file.",
            ));
        }
        "cmd" => &["/d", "/c"],
        _ => &["-c"],
    };
    Ok(words(shell, switches, line))
}

fn bash_or_sh(has_bash: bool, bashism: Option<&str>) -> Result<&'static str> {
    match (has_bash, bashism) {
        (true, _) => Ok("bash"),
        (false, None) => Ok("/bin/sh"),
        (false, Some(syntax)) => Err(Code::InvalidArguments.error(format!(
            "This machine has no bash, and sh would misread the command's use of {syntax}. Write it in POSIX sh, or ask the user to install bash."
        ))),
    }
}

fn words(shell: &str, switches: &[&str], line: &str) -> Vec<String> {
    [&[shell], switches, &[line]].concat().into_iter().map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::bash_or_sh;
    use crate::command::line::parse;

    #[test]
    fn without_bash_only_what_sh_reads_alike_is_run() {
        assert_eq!(bash_or_sh(false, parse("a > log 2>&1").bashism), Ok("/bin/sh"));
        let refusal = bash_or_sh(false, parse("a &> log").bashism).unwrap_err();
        assert!(refusal.message.contains("no bash") && refusal.message.contains("&>"));
    }
}
