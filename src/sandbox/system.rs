//! What every sandbox shows of the machine.

use std::fs;

use super::layout::{Layer, Layout};

/// All that is shown of the machine, read-only, beside toolchains and what is granted.
const SYSTEM: &str = "/usr /bin /sbin /lib /lib32 /lib64 /libx32 /etc /opt /sys /nix /gnu /snap \
    /run/current-system /var/cache/fontconfig /var/lib/alternatives /var/lib/ca-certificates \
    /var/lib/dpkg /var/lib/gems /var/lib/ghc /var/lib/texmf";
/// Other people's files and the sockets of services, hidden even if a folder above them is granted.
const HIDDEN: [&str; 5] = ["/", "/home", "/root", "/run", "/mnt/c/Users"];
pub(super) const TEMPORARY_FOLDER: &str = "/tmp";
const SCRATCH: [&str; 3] = [TEMPORARY_FOLDER, "/var/tmp", "/dev"];

/// The layout before anything is granted.
pub(super) fn bare_layout() -> Layout {
    let mut layout = Layout::default();
    for real in HIDDEN.iter().filter_map(|folder| fs::canonicalize(folder).ok()) {
        layout.set(real, Layer::Hidden);
    }
    SYSTEM.split(' ').for_each(|folder| layout.reveal(folder.as_ref()));
    SCRATCH.iter().for_each(|folder| layout.set(folder, Layer::Scratch));
    layout.conceal(&std::env::temp_dir());
    layout
}
