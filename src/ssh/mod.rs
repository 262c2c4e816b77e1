//! Commands on other machines, through the system's OpenSSH client.
//!
//! `ssh` is an ordinary child. The far side is only ever asked to start its shell, which reads a
//! script from stdin; so no word of a command passes through a login shell's quoting or shows in an
//! `ssh` command line. Stdin then stays open, and the script ends the remote tree when it closes.

mod connection;
mod failure;
mod log;
mod login;
mod posix;
mod powershell;
mod session;

use std::sync::Arc;
use std::time::Duration;

use log::SshLog;
pub(crate) use login::answer_password_prompt;
pub(crate) use session::RemoteCommand;

use crate::base::{Platform, Result, new_id};
use crate::command::Run;
use crate::config::Ssh;
use crate::state::StateRoot;
use crate::sys::{Input, Launch};
use crate::workspace::View;
use connection::{ConnectionPool, SshClient};
use login::Login;

/// The longest wait for a host to answer. A command's own timeout may cut it shorter.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

/// This server's connections. Dropping it closes them.
pub(crate) struct Connections {
    state: StateRoot,
    pool: ConnectionPool,
}

impl Connections {
    pub(crate) fn new(state: StateRoot) -> Self {
        Self { state, pool: ConnectionPool::default() }
    }

    /// The local process that runs `run` over `ssh`, and what makes sense of its output.
    pub(crate) fn launch(
        &mut self,
        run: &Run,
        ssh: &Ssh,
        view: &View,
        merge_output: bool,
    ) -> Result<(Launch, RemoteCommand)> {
        let id = new_id("ssh");
        let (shell, script) = match run.target.platform {
            Platform::Windows => (powershell::shell(), powershell::script(run, &id)),
            Platform::Linux | Platform::Macos => {
                (posix::shell(), posix::script(run, &id, merge_output)?)
            }
        };
        let login = Login::prepare(&run.target.name, ssh)?;
        let client = SshClient::find(&self.state, view)?;
        let log = Arc::new(SshLog::create(&self.state, &id)?);

        let mut launch = client.launch();
        launch.args.extend(["-T", "-E", &log.name, "-p", &ssh.port.to_string()].map(Into::into));
        launch.args.extend(["-l", &ssh.user].map(Into::into));
        let connect_timeout = format!("ConnectTimeout={}", CONNECT_TIMEOUT.as_secs());
        let always = [&connect_timeout, "LogLevel=ERROR", "ServerAliveInterval=15"];
        for option in always.into_iter().chain(login.options.iter().map(String::as_str)) {
            launch.args.extend(["-o", option].map(Into::into));
        }
        launch.env.extend(login.env);
        let lease = self.pool.share(&mut launch, &client, ssh, &log);
        launch.args.extend(["--", &ssh.host, &shell].map(Into::into));
        launch.input = Input::Held(script.into_bytes());
        launch.merge_output = merge_output;
        Ok((launch, RemoteCommand::new(run, ssh, &id, log, lease)))
    }
}
