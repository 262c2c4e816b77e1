//! Finds the client and shares its connections between commands.
//!
//! A live control socket skips the login and the host-key check. So it lives in the state root,
//! serves one server and one resolved target, and is not used again once a key, password file or
//! known-hosts file has changed.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use super::log::{FOLDER, SshLog};
use crate::base::{Code, Platform, Result, new_id};
use crate::command::{child_environment, find_program};
use crate::config::{Auth, Ssh};
use crate::state::StateRoot;
use crate::sys::tree::FileStamp;
use crate::sys::{self, Launch, Process};
use crate::workspace::View;

/// Commands on one connection. By default `sshd` allows ten, and counts those still closing.
const COMMANDS_PER_CONNECTION: usize = 8;
const CLOSE_TIMEOUT: Duration = Duration::from_millis(100);

/// Holds a command back while another logs in: until socket `$0` exists or log `$1` is gone.
/// `sshd` drops logins at random once ten are under way.
const AFTER_LOGIN: &str =
    r#"until [ -S "$0" ] || [ ! -e "$1" ]; do /bin/sleep 0.02; done; shift; exec "$@""#;

/// The system's `ssh`.
#[derive(Clone)]
pub(super) struct SshClient {
    program: PathBuf,
    folder: PathBuf,
    env: Vec<(OsString, OsString)>,
}

impl SshClient {
    pub(super) fn find(state: &StateRoot, view: &View) -> Result<Self> {
        let program = find_program("ssh", view).map_err(|_| {
            Code::SpawnFailed.error(
                "There is no ssh on the server's PATH. Install the OpenSSH client, or add its \
                 folder to execution.path.",
            )
        })?;
        Ok(Self { program, folder: state.join(FOLDER), env: child_environment(&view.settings) })
    }

    /// No `ssh_config` is read: it could send an approved command somewhere else.
    pub(super) fn launch(&self) -> Launch {
        Launch {
            program: self.program.clone(),
            args: vec!["-F".into(), "none".into()],
            cwd: self.folder.clone(),
            env: self.env.clone(),
            ..Launch::default()
        }
    }
}

/// A command's place on a connection, given up when dropped.
pub(super) type ConnectionLease = Option<Arc<()>>;

/// The control sockets that this server has named. `ssh` opens the connection behind each on
/// demand, and closes it when idle.
#[derive(Default)]
pub(super) struct ConnectionPool(Vec<SharedConnection>);

struct SharedConnection {
    key: ConnectionKey,
    client: SshClient,
    socket: String,
    leases: Arc<()>,
    /// The log of the command that is logging in, or did.
    opener: Weak<SshLog>,
}

#[derive(PartialEq)]
struct ConnectionKey {
    ssh: Ssh,
    files: [Option<FileStamp>; 2],
}

impl ConnectionKey {
    fn to(ssh: &Ssh) -> Self {
        let credential = match &ssh.auth {
            Auth::IdentityFile(path) | Auth::PasswordFile(path) => FileStamp::at(path),
            Auth::Agent | Auth::PasswordEnv(_) => None,
        };
        Self { ssh: ssh.clone(), files: [credential, FileStamp::at(&ssh.known_hosts_file)] }
    }
}

impl ConnectionPool {
    /// Makes `launch` use a shared connection, if it can. OpenSSH for Windows has none.
    pub(super) fn share(
        &mut self,
        launch: &mut Launch,
        client: &SshClient,
        ssh: &Ssh,
        log: &Arc<SshLog>,
    ) -> ConnectionLease {
        if sys::PLATFORM == Platform::Windows || ssh.idle_timeout.is_zero() {
            return None;
        }
        let connection = self.with_room(ConnectionKey::to(ssh), client);
        let idle = ssh.idle_timeout.as_millis().div_ceil(1000).min(i32::MAX as u128);
        let persist = format!("ControlPersist={idle}");
        let options = ["-S", &connection.socket, "-o", "ControlMaster=auto", "-o", &persist];
        launch.args.extend(options.map(Into::into));
        match connection.opener.upgrade() {
            _ if connection.is_open() => {}
            Some(opener) if opener.is_logging_in() => {
                let ssh = std::mem::replace(&mut launch.program, "/bin/sh".into());
                let wait =
                    ["-c", AFTER_LOGIN, &connection.socket, &opener.name].map(OsString::from);
                launch.args.splice(..0, wait.into_iter().chain([ssh.into()]));
            }
            _ => connection.opener = Arc::downgrade(log),
        }
        Some(Arc::clone(&connection.leases))
    }

    fn with_room(&mut self, key: ConnectionKey, client: &SshClient) -> &mut SharedConnection {
        let has_room = |connection: &SharedConnection| {
            connection.key == key
                && Arc::strong_count(&connection.leases) <= COMMANDS_PER_CONNECTION
        };
        let index = self.0.iter().position(has_room).unwrap_or_else(|| {
            sys::spare_daemons_in(Some(&client.folder));
            self.0.push(SharedConnection {
                key,
                client: client.clone(),
                socket: new_id("control"),
                leases: Arc::default(),
                opener: Weak::new(),
            });
            self.0.len() - 1
        });
        &mut self.0[index]
    }
}

impl SharedConnection {
    fn is_open(&self) -> bool {
        self.client.folder.join(&self.socket).exists()
    }

    fn ask_to_close(&self) -> Option<Process> {
        let mut launch = self.client.launch();
        launch.args.extend(["-S", &self.socket, "-O", "exit", "unused"].map(Into::into));
        Process::spawn(launch).ok()
    }
}

impl Drop for ConnectionPool {
    fn drop(&mut self) {
        let deadline = Instant::now() + CLOSE_TIMEOUT;
        let open = self.0.iter().filter(|connection| connection.is_open());
        let requests: Vec<_> = open.filter_map(SharedConnection::ask_to_close).collect();
        sys::spare_daemons_in(None);
        for mut request in requests {
            request.wait_until(deadline);
        }
        for connection in &self.0 {
            let _ = std::fs::remove_file(connection.client.folder.join(&connection.socket));
        }
    }
}
