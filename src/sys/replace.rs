//! The calls behind replacing a file: modes, owners, links, and renames that never overwrite.
//! In the workspace each takes a folder's handle and one name, so none resolves a path.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::path::Path;

use cap_std::fs::{Dir, DirBuilder, Metadata, OpenOptions};
#[cfg(unix)]
use cap_std::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use serde::{Deserialize, Serialize};

/// Who may do what with a file or folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Access {
    pub mode: u32,
    /// User and group. `None` is for something new, whose mode the umask narrows.
    pub owner: Option<(u32, u32)>,
}

impl Access {
    pub(crate) const NEW_FILE: Self = Self { mode: 0o666, owner: None };
    pub(crate) const NEW_FOLDER: Self = Self { mode: 0o777, owner: None };

    pub(crate) fn of(metadata: &Metadata) -> Self {
        #[cfg(unix)]
        let (mode, owner) = (metadata.mode() & 0o7777, (metadata.uid(), metadata.gid()));
        #[cfg(not(unix))]
        let (mode, owner) = (if metadata.permissions().readonly() { 0o444 } else { 0o644 }, (0, 0));
        Self { mode, owner: Some(owner) }
    }

    pub(crate) fn is_executable(self) -> bool {
        self.mode & 0o100 != 0
    }

    /// Lets whoever may read it run it, or nobody. Windows has no such bit.
    #[must_use]
    pub(crate) fn executable(self, executable: bool) -> Self {
        let mode = match executable {
            _ if !cfg!(unix) || executable == self.is_executable() => self.mode,
            true => self.mode | (self.mode & 0o444) >> 2,
            false => self.mode & !0o111,
        };
        Self { mode, ..self }
    }

    /// Whether a folder's owner may not list it, enter it or change its entries.
    pub(crate) fn is_closed_to_owner(self) -> bool {
        cfg!(unix) && self.mode & 0o700 != 0o700
    }

    /// The same, with every right for the owner.
    #[must_use]
    pub(crate) fn opened(self) -> Self {
        Self { mode: self.mode | 0o700, ..self }
    }

    /// Whether something that was given this access, and now has `found`, still has it.
    pub(crate) fn admits(self, found: Self) -> bool {
        self.owner.is_none() || self.mode == found.mode
    }
}

/// Makes a file that did not exist. One that is to take over an owner starts out private.
pub(crate) fn create_file(folder: &Dir, name: &str, access: Access) -> io::Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    options.mode(if access.owner.is_some() { 0o600 } else { access.mode });
    #[cfg(not(unix))]
    let _ = access;
    Ok(folder.open_with(name, options.write(true).create_new(true))?.into_std())
}

/// Hands the file to the owner in `access`, if it has another.
pub(crate) fn set_owner(file: &File, access: Access) -> io::Result<()> {
    match (access.owner, Access::of(&Metadata::from_file(file)?).owner) {
        #[cfg(unix)]
        (Some((user, group)), Some(has)) if has != (user, group) => {
            std::os::unix::fs::fchown(file, Some(user), Some(group))
        }
        _ => Ok(()),
    }
}

/// Comes after writing and after [`set_owner`], both of which clear the set-id bits.
pub(crate) fn set_mode(file: &File, access: Access) -> io::Result<()> {
    let metadata = Metadata::from_file(file)?;
    if access.admits(Access::of(&metadata)) {
        return Ok(());
    }
    let mut permissions = file.metadata()?.permissions();
    #[cfg(unix)]
    std::os::unix::fs::PermissionsExt::set_mode(&mut permissions, access.mode);
    #[cfg(not(unix))]
    permissions.set_readonly(access.mode & 0o200 == 0);
    file.set_permissions(permissions)
}

/// Copies the extended attributes that this user may set, which on Linux hold the access list.
pub(crate) fn copy_attributes(from: &File, to: &File) {
    #[cfg(any(target_os = "linux", target_os = "macos"))]
    {
        use rustix::fs::{XattrFlags, fgetxattr, flistxattr, fsetxattr};
        let mut names = [0_u8; 4096];
        let length = flistxattr(from, &mut names[..]).unwrap_or(0);
        // Writing to a file drops its capabilities, and so does replacing it.
        let kept = |name: &&[u8]| !name.is_empty() && *name != b"security.capability";
        for name in names[..length].split(|&byte| byte == 0).filter(kept) {
            let mut value = vec![0_u8; 1 << 16];
            if let Ok(length) = fgetxattr(from, name, &mut value[..]) {
                let _ = fsetxattr(to, name, &value[..length], XattrFlags::empty());
            }
        }
    }
    #[cfg(not(any(target_os = "linux", target_os = "macos")))]
    let _ = (from, to);
}

/// Its owner gets every right for now, so that it can be filled.
pub(crate) fn create_folder(parent: &Dir, name: &str, access: Access) -> io::Result<()> {
    #[cfg_attr(not(unix), expect(unused_mut))]
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    builder.mode(access.mode | 0o700);
    parent.create_dir_with(name, &builder)?;
    if cfg!(unix) && access.owner.is_some() {
        let folder = reopen(&cap_fs_ext::DirExt::open_dir_nofollow(parent, name)?)?;
        // A folder that comes back as ours is better than one that does not come back.
        let _ = set_owner(&folder, access);
        set_mode(&folder, access.opened())?;
    }
    Ok(())
}

/// Windows has no modes for folders.
pub(crate) fn set_folder_mode(folder: &Dir, access: Access) -> io::Result<()> {
    if cfg!(unix) { set_mode(&reopen(folder)?, access) } else { Ok(()) }
}

/// Gives the file at `source` a further name. Only Unix stages files, so elsewhere it is refused.
#[cfg_attr(not(unix), expect(unused_variables))]
pub(crate) fn link_into(source: &Path, folder: &Dir, name: &str) -> io::Result<()> {
    #[cfg(unix)]
    return Ok(rustix::fs::linkat(
        rustix::fs::CWD,
        source,
        folder,
        name,
        rustix::fs::AtFlags::empty(),
    )?);
    #[cfg(not(unix))]
    Err(io::ErrorKind::Unsupported.into())
}

/// Swaps two names in one step. Returns false, having done nothing, where that cannot be done.
#[cfg_attr(not(any(target_os = "linux", target_os = "macos")), expect(unused_variables))]
pub(crate) fn exchange(from: &Dir, one: &str, to: &Dir, other: &str) -> io::Result<bool> {
    #[cfg(any(target_os = "linux", target_os = "macos"))]
    {
        use rustix::io::Errno;
        match rustix::fs::renameat_with(from, one, to, other, rustix::fs::RenameFlags::EXCHANGE) {
            Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => {}
            done => return Ok(done.map(|()| true)?),
        }
    }
    Ok(false)
}

/// Whether this user may change the folder's mode.
#[cfg_attr(not(unix), expect(unused_variables))]
pub(crate) fn is_own(folder: &Dir) -> bool {
    #[cfg(unix)]
    return folder
        .dir_metadata()
        .is_ok_and(|found| found.uid() == rustix::process::geteuid().as_raw());
    #[cfg(not(unix))]
    false
}

pub(crate) fn create_link(folder: &Dir, name: &str, target: &OsStr) -> io::Result<()> {
    #[cfg(unix)]
    return folder.symlink_contents(target, name);
    #[cfg(windows)]
    match folder.is_dir(target) {
        true => folder.symlink_dir(target, name),
        false => folder.symlink_file(target, name),
    }
}

/// Renames, failing with `AlreadyExists` rather than overwriting.
pub(crate) fn rename_new(from: &Dir, old: &OsStr, to: &Dir, new: &OsStr) -> io::Result<()> {
    #[cfg(any(target_os = "linux", target_os = "macos"))]
    {
        use rustix::io::Errno;
        match rustix::fs::renameat_with(from, old, to, new, rustix::fs::RenameFlags::NOREPLACE) {
            // Network and FUSE file systems may lack the flag.
            Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => {}
            done => return Ok(done?),
        }
    }
    match to.symlink_metadata(new) {
        Ok(_) => Err(io::ErrorKind::AlreadyExists.into()),
        Err(_) => super::files::retry_while_in_use(|| from.rename(old, to, new)),
    }
}

/// Fails if this user may not add or remove entries in the folder.
pub(crate) fn check_writable(folder: &Dir) -> io::Result<()> {
    #[cfg(unix)]
    {
        use rustix::fs::{Access, AtFlags, accessat};
        accessat(folder, ".", Access::WRITE_OK, AtFlags::empty())?;
    }
    #[cfg(not(unix))]
    let _ = folder;
    Ok(())
}

/// Does `work` in a folder, which its owner may have made read-only to prevent just that.
pub(crate) fn with_write_access(folder: &Dir, work: impl Fn() -> io::Result<()>) -> io::Result<()> {
    match work() {
        Err(error) if cfg!(unix) && error.kind() == io::ErrorKind::PermissionDenied => {
            let (handle, access) = (reopen(folder)?, Access::of(&folder.dir_metadata()?));
            set_mode(&handle, access.opened())?;
            work().and(set_mode(&handle, access))
        }
        done => done,
    }
}

/// Whether the folder ignores letter case, as far as its file system says. Where it does not say,
/// the platform's custom is the answer.
#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
pub(crate) fn claims_to_ignore_case(folder: &Dir) -> bool {
    #[cfg(target_os = "linux")]
    {
        const CASEFOLD_FLAG: u32 = 0x4000_0000;
        /// FAT, exFAT, CIFS and SMB2.
        const CASE_BLIND: [u32; 4] = [0x4d44, 0x2011_bab0, 0xff53_4d42, 0xfe53_4d42];
        let Ok(handle) = reopen(folder) else {
            return false;
        };
        rustix::fs::ioctl_getflags(&handle).is_ok_and(|flags| flags.bits() & CASEFOLD_FLAG != 0)
            || rustix::fs::fstatfs(&handle).is_ok_and(|fs| CASE_BLIND.contains(&(fs.f_type as u32)))
    }
    #[cfg(not(target_os = "linux"))]
    true
}

/// A [`Dir`] may be good for look-ups only.
pub(super) fn reopen(folder: &Dir) -> io::Result<File> {
    Ok(folder.open(".")?.into_std())
}
