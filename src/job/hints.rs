//! What a result adds when the way in which ToolHub runs commands may have surprised the agent.

use std::ffi::OsString;

/// What ssh, ssh-add and ssh-keygen say when they find no agent, without naming the variable.
const NO_SSH_AGENT: [&str; 5] = [
    "agent socket",
    "authentication agent",
    "Permission denied (publickey",
    "incorrect passphrase supplied to decrypt private key",
    "No private key found for",
];
const SSH_AGENT_VARIABLE: &str = "SSH_AUTH_SOCK";

pub(super) fn leftovers(killed: usize) -> Option<String> {
    let processes = match killed {
        0 => return None,
        1 => "1 process that it left running was".to_owned(),
        count => format!("{count} processes that it left running were"),
    };
    Some(format!(
        "{processes} ended with it. To keep a server or a daemon, run it in the foreground with \
         `background: true`."
    ))
}

/// Names a variable that the server has, that the command did not get, and that its `output` misses.
pub(super) fn withheld_variable(output: &str, given: &[(OsString, OsString)]) -> Option<String> {
    let is_withheld = |name: &str| given.iter().all(|(given, _)| given != name);
    let words = || output.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let name = if NO_SSH_AGENT.iter().any(|sign| output.contains(sign))
        && is_withheld(SSH_AGENT_VARIABLE)
    {
        SSH_AGENT_VARIABLE.to_owned()
    } else {
        // Without an underscore, a name such as `DEBUG` is too easily an ordinary word.
        let mut names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
        names.find(|name| {
            name.trim_matches('_').contains('_')
                && is_withheld(name)
                && words().any(|word| word == name)
        })?
    };
    Some(format!(
        "Commands do not get the variable {name}. If that is the cause, ask the user to list it \
         under `execution.env-pass`."
    ))
}
