//! Turns `ssh`'s log into one cause and its fix. The log names local files, so it is never quoted
//! beyond the system's own reason for a failed connection.

use crate::base::{Code, ToolError};
use crate::config::{Auth, Ssh};

/// Why a command never started on `target`.
pub(super) fn explain(target: &str, ssh: &Ssh, log: &str) -> ToolError {
    let Ssh { host, port, user, .. } = ssh;
    let says = |text: &str| log.contains(text);
    let reason_after = |start: &str| {
        let line = log.lines().find(|line| line.starts_with(start))?;
        Some(line.rsplit_once(": ")?.1.trim())
    };
    let unreachable = ["ssh: connect to host", "ssh: Could not resolve hostname"];
    let message = if says("REMOTE HOST IDENTIFICATION HAS CHANGED") || says("REVOKED HOST KEY") {
        format!(
            "The host key of target {target} has changed or been revoked, so this may be another \
             machine. A person must confirm the new key and replace it in the known-hosts file."
        )
    } else if says("Host key verification failed") {
        format!(
            "The host key of target {target} is not in its known-hosts file. A person must check \
             and add it, for example by running `ssh -p {port} {user}@{host}` once."
        )
    } else if let Some(reason) = unreachable.into_iter().find_map(reason_after) {
        format!(
            "Cannot reach target {target} at {host} port {port}: {reason}. Check its host and port."
        )
    } else if says("UNPROTECTED PRIVATE KEY FILE") {
        format!(
            "Other users can read the identity file of target {target}, so ssh will not use it. Run chmod 600 on it."
        )
    } else if says("Permission denied") || says("Too many authentication failures") {
        let fix = match ssh.auth {
            Auth::Agent => "Check that the agent holds a key that is authorised there (ssh-add -l)",
            Auth::IdentityFile(_) => {
                "Check that the identity file is a private key that is authorised there, and that \
                 an agent holds it if it has a passphrase"
            }
            Auth::PasswordEnv(_) | Auth::PasswordFile(_) => {
                "Check the password, and that the host accepts passwords"
            }
        };
        format!("Target {target} refused the login of {user}. {fix}.")
    } else if says("timed out") {
        return silent(target, ssh);
    } else {
        format!(
            "The session with target {target} ended before the command started. Check that \
             `ssh -p {port} {user}@{host}` gives a shell, and that target-platform is right."
        )
    };
    Code::ConnectionFailed.error(message)
}

/// The error for a target that neither accepted nor refused.
pub(super) fn silent(target: &str, Ssh { host, port, .. }: &Ssh) -> ToolError {
    Code::ConnectionFailed.error(format!(
        "Target {target} did not answer at {host} port {port} in time. Check that sshd is \
         listening there, or allow the command more time."
    ))
}
