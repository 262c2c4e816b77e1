//! Stands in where there is no sandbox. The probe says so first, so nothing calls these.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};

use super::receipt::{HandOver, SandboxProcesses};
use super::setup::{SandboxSetup, SharedNetwork};

fn unsupported<T>() -> io::Result<T> {
    Err(io::ErrorKind::Unsupported.into())
}

macro_rules! stand_ins {
    ($($name:ident($($argument:ty),*) $(-> $result:ty = $value:expr)?;)*) => {
        $(pub(crate) fn $name($(_: $argument),*) $(-> $result)? { $($value)? })*
    };
}

stand_ins! {
    enter_if_asked();
    bound_socket_paths() -> Vec<PathBuf> = Vec::new();
    connect_inside(SharedNetwork, u16) -> io::Result<TcpStream> = unsupported();
    create_network() -> io::Result<SharedNetwork> = unsupported();
    guards_socket_paths() -> bool = false;
    hand_over(SandboxSetup<'_>) -> io::Result<HandOver> = unsupported();
    has_processes(&SandboxProcesses) -> bool = false;
    is_live_socket(&Path) -> bool = false;
    listening_ports(&SandboxProcesses) -> BTreeSet<u16> = BTreeSet::new();
    network_paths(&SharedNetwork) -> [PathBuf; 2] = Default::default();
    outside_ports() -> BTreeSet<u16> = BTreeSet::new();
    receive_listeners(File) -> Vec<TcpListener> = Vec::new();
    splice_to_end(&TcpStream, &TcpStream) -> Option<io::Result<()>> = None;
    stop_listening(&TcpListener);
    memory_file(&[u8]) -> io::Result<(File, String)> = unsupported();
}

pub(crate) mod folders {
    use std::ffi::{OsStr, OsString};
    use std::io;
    use std::path::{Path, PathBuf};
    use std::time::SystemTime;

    use cap_std::fs::{Dir, Metadata};

    use super::unsupported;

    stand_ins! {
        can_be_upper(&Path) -> bool = false;
        ctime(&Metadata) -> SystemTime = SystemTime::UNIX_EPOCH;
        find(&Dir, &Path) -> io::Result<Option<Metadata>> = unsupported();
        has_other_names(&Metadata) -> bool = false;
        hole_bytes(&Metadata) -> u64 = 0;
        is_copied_up(&Dir) -> bool = false;
        is_foreign(&Dir, &Path, &Metadata) -> bool = false;
        is_opaque(&Dir) -> bool = false;
        is_whiteout(&Metadata) -> bool = false;
        list(&Dir) -> io::Result<Vec<(OsString, bool)>> = unsupported();
        make_link(&Path, &Path) -> io::Result<()> = unsupported();
        metadata(&Dir, &Path) -> io::Result<Metadata> = unsupported();
        mount_inside(&Path) -> Option<PathBuf> = None;
        open_by_force(&Dir, &OsStr) -> io::Result<Dir> = unsupported();
        open_folder(&Dir, &Path) -> io::Result<Dir> = unsupported();
        read_by_force(&Dir, &OsStr) -> io::Result<cap_std::fs::File> = unsupported();
        set_mode(&Dir, &Path, u32) -> io::Result<()> = unsupported();
        strip_overlay_attributes(&Dir, &OsStr);
    }
}
