//! Stands in where there is no sandbox. The probe says so first, so nothing calls these.

use std::fs::File;
use std::io;

use super::receipt::Receipt;
use super::setup::SandboxSetup;
use crate::sys::launch::Launch;

fn unsupported<T>() -> io::Result<T> {
    Err(io::ErrorKind::Unsupported.into())
}

pub(crate) fn enter_if_asked() {}

pub(crate) fn hand_over(_: SandboxSetup) -> io::Result<(Launch, Receipt)> {
    unsupported()
}

pub(crate) fn memory_file(_: &[u8]) -> io::Result<(File, String)> {
    unsupported()
}

pub(crate) mod folders {
    use std::ffi::OsString;
    use std::io;
    use std::path::Path;

    use cap_std::fs::{Dir, Metadata};

    use super::unsupported;

    pub(crate) fn ctime(_: &Metadata) -> std::time::SystemTime {
        std::time::UNIX_EPOCH
    }

    pub(crate) fn metadata(_: &Dir, _: &Path) -> io::Result<Metadata> {
        unsupported()
    }

    pub(crate) fn set_mode(_: &Dir, _: &Path, _: u32) -> io::Result<()> {
        unsupported()
    }

    pub(crate) fn open_folder(_: &Dir, _: &Path) -> io::Result<Dir> {
        unsupported()
    }

    pub(crate) fn list(_: &Dir) -> io::Result<Vec<(OsString, bool)>> {
        unsupported()
    }
}
