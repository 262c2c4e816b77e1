//! Finds the client and shares its connections between commands.
//!
//! A live control socket skips the login and the host-key check. So it lives in the state root,
//! serves one server and one resolved target, and is not used again once a key, password file or
//! known-hosts file has changed.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use super::session::Log;
use crate::base::{Code, Platform, Result, new_id};
use crate::command::{child_environment, find_program};
use crate::config::{Auth, Ssh};
use crate::state::StateRoot;
use crate::sys::files::FileStamp;
use crate::sys::{self, Launch, Process};
use crate::workspace::View;

/// The folder in the state root that `ssh` runs in. Sockets are named relative to it, because a
/// socket's path may be only about a hundred bytes long.
pub(super) const FOLDER: &str = "ssh";
/// Commands on one connection. By default `sshd` allows ten, and counts those still closing.
const SEATS: usize = 8;
const CLOSE_PATIENCE: Duration = Duration::from_millis(100);

/// Holds a command back while another logs in: until socket `$0` exists or log `$1` is gone.
/// `sshd` drops logins at random once ten are under way.
const AFTER_LOGIN: &str =
    r#"until [ -S "$0" ] || [ ! -e "$1" ]; do /bin/sleep 0.02; done; shift; exec "$@""#;

/// The system's `ssh`.
#[derive(Clone)]
pub(super) struct Client {
    program: PathBuf,
    folder: PathBuf,
    env: Vec<(OsString, OsString)>,
}

impl Client {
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
pub(super) type Seat = Option<Arc<()>>;

/// The control sockets that this server has named. `ssh` opens the connection behind each on
/// demand, and closes it when idle.
#[derive(Default)]
pub(super) struct Lanes(Vec<Lane>);

struct Lane {
    route: Route,
    client: Client,
    socket: String,
    seats: Arc<()>,
    /// The log of the command that is logging in, or did.
    opener: Weak<Log>,
}

#[derive(PartialEq)]
struct Route {
    ssh: Ssh,
    files: [Option<FileStamp>; 2],
}

impl Route {
    fn to(ssh: &Ssh) -> Self {
        let credential = match &ssh.auth {
            Auth::IdentityFile(path) | Auth::PasswordFile(path) => FileStamp::at(path),
            Auth::Agent | Auth::PasswordEnv(_) => None,
        };
        Self { ssh: ssh.clone(), files: [credential, FileStamp::at(&ssh.known_hosts_file)] }
    }
}

impl Lanes {
    /// Makes `launch` use a shared connection, if it can. OpenSSH for Windows has none.
    pub(super) fn share(
        &mut self,
        launch: &mut Launch,
        client: &Client,
        ssh: &Ssh,
        log: &Arc<Log>,
    ) -> Seat {
        if sys::PLATFORM == Platform::Windows || ssh.idle_timeout.is_zero() {
            return None;
        }
        let lane = self.with_room(Route::to(ssh), client);
        let idle = ssh.idle_timeout.as_millis().div_ceil(1000).min(i32::MAX as u128);
        let persist = format!("ControlPersist={idle}");
        let options = ["-S", &lane.socket, "-o", "ControlMaster=auto", "-o", &persist];
        launch.args.extend(options.map(Into::into));
        match lane.opener.upgrade() {
            _ if lane.is_open() => {}
            Some(opener) if opener.is_logging_in() => {
                let ssh = std::mem::replace(&mut launch.program, "/bin/sh".into());
                let wait = ["-c", AFTER_LOGIN, &lane.socket, &opener.name].map(OsString::from);
                launch.args.splice(..0, wait.into_iter().chain([ssh.into()]));
            }
            _ => lane.opener = Arc::downgrade(log),
        }
        Some(Arc::clone(&lane.seats))
    }

    fn with_room(&mut self, route: Route, client: &Client) -> &mut Lane {
        let has_room = |lane: &Lane| lane.route == route && Arc::strong_count(&lane.seats) <= SEATS;
        let index = self.0.iter().position(has_room).unwrap_or_else(|| {
            sys::spare_daemons_in(Some(&client.folder));
            self.0.push(Lane {
                route,
                client: client.clone(),
                socket: new_id("control"),
                seats: Arc::default(),
                opener: Weak::new(),
            });
            self.0.len() - 1
        });
        &mut self.0[index]
    }
}

impl Lane {
    fn is_open(&self) -> bool {
        self.client.folder.join(&self.socket).exists()
    }

    fn ask_to_close(&self) -> Option<Process> {
        let mut launch = self.client.launch();
        launch.args.extend(["-S", &self.socket, "-O", "exit", "unused"].map(Into::into));
        Process::spawn(launch).ok()
    }
}

impl Drop for Lanes {
    fn drop(&mut self) {
        let deadline = Instant::now() + CLOSE_PATIENCE;
        let open = self.0.iter().filter(|lane| lane.is_open());
        let requests: Vec<_> = open.filter_map(Lane::ask_to_close).collect();
        sys::spare_daemons_in(None);
        for mut request in requests {
            request.wait_until(deadline);
        }
        for lane in &self.0 {
            let _ = std::fs::remove_file(lane.client.folder.join(&lane.socket));
        }
    }
}
