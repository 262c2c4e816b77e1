//! What one server's sandboxed commands share for as long as it lives: `/tmp`, and a loopback.

use std::fs::File;
use std::net::TcpStream;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

use super::probe::{self, Installed};
use crate::base::{Result, lock, new_id};
use crate::state::{Lock, StateRoot, failed};
use crate::store::remove_tree;
use crate::sys::confine::{self, SharedNetwork};
use crate::workspace::View;

const FOLDER: &str = "sandbox/servers";
/// Held while an area is made or a dead server's is removed.
const FOLDER_LOCK: &str = "sandbox/servers.lock";
const VERSION: u32 = 1;

static OWN: Mutex<Option<Arc<ServerArea>>> = Mutex::new(None);

pub(super) struct ServerArea {
    pub tmp: PathBuf,
    /// Absent where only bubblewrap may make namespaces. Each command then has its own loopback.
    pub network: Option<SharedNetwork>,
    folder: String,
    _lock: Lock,
}

/// Tells `forward` where a server holds its namespaces open.
#[derive(Serialize, Deserialize)]
struct NetworkRecord {
    namespaces: [PathBuf; 2],
}

impl ServerArea {
    /// This server's, which is made on first use.
    pub(super) fn own(installed: &Installed, state: &StateRoot) -> Result<Arc<Self>> {
        let mut own = lock(&OWN);
        if let Some(area) = &*own {
            return Ok(area.clone());
        }
        let folder = format!("{FOLDER}/{}", new_id("server"));
        let _lock = {
            let _folder = state.lock(FOLDER_LOCK)?;
            state.lock(&format!("{folder}/lock"))?
        };
        let network =
            installed.launcher.as_ref().ok().and_then(|()| confine::create_network().ok());
        if let Some(network) = &network {
            let record = NetworkRecord { namespaces: confine::network_paths(network) };
            state.store(&format!("{folder}/network.json"), VERSION, &record)?;
        }
        let tmp = state.join(&format!("{folder}/tmp"));
        Ok(own.insert(Arc::new(Self { tmp, network, folder, _lock })).clone())
    }
}

/// Removes this server's `/tmp`. What is left, the next server removes.
pub(crate) fn shut_down(state: &StateRoot) {
    if let Some(area) = lock(&OWN).take() {
        let _ = remove_tree(&state.join(&area.folder));
    }
}

pub(super) fn remove_abandoned(state: &StateRoot) -> Result<()> {
    if areas(state, false)?.is_empty() {
        return Ok(());
    }
    let abandoned = state.lock(FOLDER_LOCK).and_then(|_folder| areas(state, false))?;
    abandoned
        .iter()
        .try_for_each(|folder| remove_tree(&state.join(folder)).map_err(failed("remove", folder)))
}

/// The folders of the servers that are alive, or of those that are not.
fn areas(state: &StateRoot, alive: bool) -> Result<Vec<String>> {
    let folders = state.list(FOLDER)?.into_iter().map(|name| format!("{FOLDER}/{name}"));
    Ok(folders.filter(|folder| state.is_locked(&format!("{folder}/lock")) == alive).collect())
}

/// Why commands have no loopback that can be reached from outside, if they have none.
pub(crate) fn check_shared_loopback(view: &View) -> Result<(), String> {
    let installed = probe::installed(view).map_err(|why| format!("There is no sandbox: {why}."))?;
    installed.launcher.clone().map_err(|_| {
        "Only bubblewrap may make namespaces here, so each sandboxed command has a loopback of its \
         own. Set `sandbox.network: true` to share this machine's."
            .into()
    })
}

/// Connects to the sandboxed command of any of this workspace's servers that listens at `port`.
pub(crate) fn connect_to_command(state: &StateRoot, port: u16) -> Result<Option<TcpStream>> {
    for folder in areas(state, true)? {
        let record: Option<NetworkRecord> =
            state.load(&format!("{folder}/network.json"), VERSION)?;
        if let Some([Ok(user), Ok(net)]) = record.map(|record| record.namespaces.map(File::open))
            && let Ok(stream) = confine::connect_inside(SharedNetwork { user, net }, port)
        {
            return Ok(Some(stream));
        }
    }
    Ok(None)
}
