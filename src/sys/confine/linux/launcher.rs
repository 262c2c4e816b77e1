//! The launcher, which runs before bubblewrap in user and mount namespaces of its own. It mounts
//! the overlays, and makes every mount inside the workspace by descriptor: bubblewrap goes by path,
//! and before 0.12 it creates a missing mount point wherever a link leads.

use std::convert::Infallible;
use std::ffi::{CString, OsStr};
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd, RawFd};
use std::os::unix::process::CommandExt;
use std::path::Path;

use rustix::fs::CWD;
use rustix::mount::{MountFlags, MoveMountFlags, OpenTreeFlags};

use super::descriptors::{cannot, checked, descriptor_path, open_without_links};
use super::network;
use super::orders::Orders;
use crate::sys::confine::setup::{LauncherSetup, MountSource, Overlay};

const PLAIN: MountFlags = MountFlags::NOSUID.union(MountFlags::NODEV);

pub(super) fn enter(orders: Orders, _: &File) -> Result<Infallible, String> {
    let setup = orders.launcher.ok_or("the launcher has no orders")?;
    enter_namespaces(orders.network).map_err(cannot("make a user namespace"))?;
    setup.overlays.iter().try_for_each(mount_overlay).map_err(cannot("mount an overlay"))?;
    if !setup.mounts.is_empty() {
        guard_workspace(&setup).map_err(|error| match error.raw_os_error() {
            Some(libc::ENOENT | libc::ELOOP | libc::ENOTDIR) => {
                "a protected path changed while it was being set up".to_owned()
            }
            _ => cannot("protect a path in the workspace")(error),
        })?;
    }
    let mut words = std::env::args_os().skip(3);
    let bubblewrap = words.next().ok_or("the launcher was given no program")?;
    Err(cannot("start bubblewrap")(std::process::Command::new(bubblewrap).args(words).exec()))
}

fn enter_namespaces(network: Option<(RawFd, RawFd)>) -> io::Result<()> {
    let Some((user, net)) = network else {
        return network::enter_user_namespace(libc::CLONE_NEWNS);
    };
    network::join(user, net)?;
    // SAFETY: the call takes no pointer.
    checked(unsafe { libc::unshare(libc::CLONE_NEWNS) })
}

/// Without `volatile`, the end of the command would flush the whole file system.
fn mount_overlay(overlay: &Overlay) -> io::Result<()> {
    let open = |path: &OsStr| open_without_links(CWD, path);
    let (lower, upper, work) = (open(&overlay.lower)?, open(&overlay.upper)?, open(&overlay.work)?);
    let masks = overlay.masks.as_deref().map(open).transpose()?;
    let layers: Vec<String> = masks.iter().chain([&lower]).map(descriptor_path).collect();
    let options = CString::new(format!(
        "lowerdir={},upperdir={},workdir={},userxattr,volatile",
        layers.join(":"),
        descriptor_path(&upper),
        descriptor_path(&work)
    ))?;
    Ok(rustix::mount::mount("overlay", descriptor_path(&lower), "overlay", PLAIN, &*options)?)
}

fn guard_workspace(setup: &LauncherSetup) -> io::Result<()> {
    // The guards go on a copy, so that what is opened through `original` stays free of them.
    let original = open_without_links(CWD, &setup.workspace)?;
    let scratch = mount_tmpfs(Path::new(&setup.scratch_folder))?;
    if !setup.unrenamable.is_empty() {
        let underlay = copy_of(&original, false)?;
        attach(&underlay, make_folder(&scratch, "underlay")?)?;
        let empty = make_folder(&scratch, "empty")?;
        for folder in setup.unrenamable.iter().rev() {
            attach(copy_of(&empty, true)?, open_without_links(&underlay, folder)?)?;
        }
    }
    let is_top = |path: &OsStr| path.is_empty();
    let guarded = copy_of(&original, setup.mounts.iter().any(|mount| is_top(&mount.path)))?;
    attach(&guarded, &original)?;
    for (number, mount) in setup.mounts.iter().enumerate().filter(|(_, mount)| !is_top(&mount.path))
    {
        let name = number.to_string();
        let source = match &mount.source {
            MountSource::Itself { read_only } => {
                copy_of(open_without_links(&original, &mount.path)?, *read_only)?
            }
            MountSource::EmptyFolder => copy_of(make_folder(&scratch, &name)?, true)?,
            MountSource::Bytes(bytes) => {
                fs::write(Path::new(&descriptor_path(&scratch)).join(&name), bytes)?;
                copy_of(open_without_links(&scratch, &name)?, true)?
            }
        };
        attach(source, open_without_links(&guarded, &mount.path)?)?;
    }
    Ok(())
}

fn mount_tmpfs(folder: &Path) -> io::Result<File> {
    rustix::mount::mount("tmpfs", folder, "tmpfs", PLAIN, None)?;
    open_without_links(CWD, folder)
}

fn make_folder(parent: &File, name: &str) -> io::Result<File> {
    rustix::fs::mkdirat(parent, name, rustix::fs::Mode::RWXU)?;
    open_without_links(parent, name)
}

/// A bind mount of `place` and of the mounts in it, which is not attached yet. It has the flags
/// that bubblewrap would otherwise add, one slow remount at a time.
fn copy_of(place: impl AsFd, read_only: bool) -> io::Result<OwnedFd> {
    let flags = OpenTreeFlags::OPEN_TREE_CLONE
        | OpenTreeFlags::OPEN_TREE_CLOEXEC
        | OpenTreeFlags::AT_EMPTY_PATH
        | OpenTreeFlags::AT_RECURSIVE;
    let copy = rustix::mount::open_tree(place, "", flags)?;
    let access = if read_only { libc::MOUNT_ATTR_RDONLY } else { 0 };
    let attributes = libc::mount_attr {
        attr_set: libc::MOUNT_ATTR_NOSUID | libc::MOUNT_ATTR_NODEV | access,
        attr_clr: 0,
        propagation: 0,
        userns_fd: 0,
    };
    // SAFETY: the pointers are to an empty string and to a live structure of the given size.
    checked(unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            copy.as_raw_fd(),
            c"".as_ptr(),
            libc::AT_EMPTY_PATH | libc::AT_RECURSIVE,
            &raw const attributes,
            size_of_val(&attributes),
        )
    })?;
    Ok(copy)
}

fn attach(mount: impl AsFd, place: impl AsFd) -> io::Result<()> {
    let flags = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_EMPTY_PATH;
    Ok(rustix::mount::move_mount(mount, "", place, "", flags)?)
}
