//! How `ssh` proves who it is and checks whom it has reached. It uses the one configured kind of
//! login and no other, and a password goes into no argument and no environment but its own.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use crate::base::{Code, Platform, Result, ToolError};
use crate::config::{Auth, Ssh};
use crate::sys;

/// Carries the password from the server, through `ssh`, to [`answer_password_prompt`].
const PASSWORD: &str = "TOOLHUB_SSH_ASKPASS_ANSWER";
const AGENT: &str = "SSH_AUTH_SOCK";

pub(super) struct Login {
    /// Each is the value of one `-o`.
    pub options: Vec<String>,
    pub env: Vec<(OsString, OsString)>,
}

impl Login {
    pub(super) fn prepare(target: &str, ssh: &Ssh) -> Result<Self> {
        let unusable = |why: String| -> ToolError {
            Code::ConnectionFailed.error(format!("Cannot log in to target {target}: {why}."))
        };
        let mut login = Self { options: Vec::new(), env: Vec::new() };
        login.set(&["StrictHostKeyChecking=yes", "UpdateHostKeys=no"]);
        login.set_path("UserKnownHostsFile", &ssh.known_hosts_file);
        match &ssh.auth {
            Auth::Agent => {
                login.use_keys();
                // The agent of Windows has a fixed address.
                if login.env.is_empty() && sys::PLATFORM != Platform::Windows {
                    return Err(unusable(format!(
                        "{AGENT} is not set for the server. Pass it in the client's entry for \
                         this server, or use an identity file"
                    )));
                }
                login.set(&["IdentityFile=none"]);
            }
            Auth::IdentityFile(path) => {
                std::fs::File::open(path).map_err(|error| {
                    unusable(format!("its identity file cannot be read ({error}). Check auth.ref"))
                })?;
                login.use_keys();
                login.set(&["IdentitiesOnly=yes"]);
                login.set_path("IdentityFile", path);
            }
            Auth::PasswordEnv(name) => {
                let password = std::env::var_os(name).filter(|value| !value.is_empty());
                login.use_password(password.ok_or_else(|| {
                    // `ref: ${env://NAME}` is an easy slip, and makes the password the name.
                    let is_usual = name.chars().all(|c| c.is_ascii_uppercase() || c == '_');
                    let name = if is_usual { name } else { "the variable that auth.ref names" };
                    unusable(format!(
                        "{name} is not set for the server. Pass it in the client's entry for \
                         this server"
                    ))
                })?)?;
            }
            Auth::PasswordFile(path) => {
                let bytes = std::fs::read(path).map_err(|error| {
                    unusable(format!("its password file cannot be read ({error}). Check auth.ref"))
                })?;
                login.use_password(
                    password_in(&bytes)
                        .map_err(|why| unusable(format!("its password file {why}")))?,
                )?;
            }
        }
        Ok(login)
    }

    /// An agent, if there is one, can also sign for an identity file that has a passphrase.
    fn use_keys(&mut self) {
        self.set(&["BatchMode=yes", "PreferredAuthentications=publickey"]);
        let agent = std::env::var_os(AGENT).filter(|socket| !socket.is_empty());
        self.env.extend(agent.map(|socket| (AGENT.into(), socket)));
    }

    /// `ssh` takes a password only from a terminal or a helper program. This program is the helper.
    fn use_password(&mut self, password: OsString) -> Result<()> {
        let helper = std::env::current_exe()
            .map_err(|error| ToolError::io("Cannot find the server's own program", &error))?;
        self.set(&[
            "PreferredAuthentications=password,keyboard-interactive",
            "NumberOfPasswordPrompts=1",
        ]);
        self.env.extend([
            ("SSH_ASKPASS".into(), helper.into()),
            ("SSH_ASKPASS_REQUIRE".into(), "force".into()),
            (PASSWORD.into(), password),
        ]);
        Ok(())
    }

    fn set(&mut self, options: &[&str]) {
        self.options.extend(options.iter().map(|&option| option.to_owned()));
    }

    /// `ssh` splits an option's value at spaces and expands `%` tokens in it.
    fn set_path(&mut self, option: &str, path: &Path) {
        let path = path.to_string_lossy().replace('\\', r"\\").replace('"', "\\\"");
        self.options.push(format!("{option}=\"{}\"", path.replace('%', "%%")));
    }
}

/// The one line of a password file, however an editor saved it. Spaces belong to the password.
fn password_in(bytes: &[u8]) -> Result<OsString, &'static str> {
    let (text, _, lossy) = encoding_rs::UTF_8.decode(bytes);
    let mut lines = text.split(['\r', '\n']).filter(|line| !line.is_empty());
    match (lines.next(), lines.next()) {
        _ if lossy || text.contains('\0') => Err("is not UTF-8 text. Save it as UTF-8"),
        (Some(password), None) => Ok(password.into()),
        _ => Err("must hold exactly one line, the password"),
    }
}

/// If `ssh` has started this program to get a password, gives it and returns the exit code.
pub(crate) fn answer_password_prompt() -> Option<ExitCode> {
    let password = std::env::var_os(PASSWORD)?;
    let line = [password.as_encoded_bytes(), b"\n"].concat();
    Some(io::stdout().write_all(&line).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_file_reads_the_same_however_it_was_saved() {
        let saved: [&[u8]; 5] = [
            b" p\xC3\xA9 ",
            b" p\xC3\xA9 \n",
            b"\n p\xC3\xA9 \r\n\r\n",
            b"\xEF\xBB\xBF p\xC3\xA9 \r\n",
            b"\xFF\xFE \0p\0\xE9\0 \0\r\0\n\0",
        ];
        for bytes in saved {
            assert_eq!(password_in(bytes).unwrap(), " p\u{e9} ");
        }
    }

    #[test]
    fn an_ambiguous_password_file_is_refused() {
        assert!(password_in(b"p\xE9\n").unwrap_err().contains("UTF-8"));
        assert!(password_in(b"user\npassword\n").unwrap_err().contains("one line"));
        assert!(password_in(b"\n").unwrap_err().contains("one line"));
    }
}
