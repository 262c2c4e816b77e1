//! What mounts and namespaces leave open, closed by Landlock where the kernel has a usable one, and
//! by seccomp: writes through devices, FIFOs and `/proc`, outside sockets, and the kernel's keyrings.

use std::collections::BTreeMap;
use std::error::Error;

use landlock::{
    ABI, Access, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetStatus, Scope,
    path_beneath_rules,
};
use rustix::process::{Resource, Rlimit};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

use crate::sys::confine::setup::Restrictions;

/// Before this version, Landlock forbids every move from one folder to another, which builds make.
const FIRST_USABLE_LANDLOCK: i64 = 2;
const GUARDS_ABSTRACT_SOCKETS: i64 = 6;
const GUARDS_SOCKET_PATHS: i64 = 9;

/// Whether Landlock keeps a command from the Unix sockets that it can see. If not, they take masks.
pub(crate) fn guards_socket_paths() -> bool {
    static VERSION: std::sync::OnceLock<i64> = std::sync::OnceLock::new();
    *VERSION.get_or_init(landlock_version) >= GUARDS_SOCKET_PATHS
}

/// Negative if the kernel has none.
fn landlock_version() -> i64 {
    const ASK_FOR_VERSION: libc::c_uint = 1;
    // SAFETY: with this flag the call takes a null pointer, and makes nothing.
    let version = unsafe {
        libc::syscall(
            libc::SYS_landlock_create_ruleset,
            std::ptr::null::<u8>(),
            0_usize,
            ASK_FOR_VERSION,
        )
    };
    version as _
}

pub(super) fn apply(restrictions: &Restrictions) -> Result<(), String> {
    let version = landlock_version();
    if version >= FIRST_USABLE_LANDLOCK {
        landlock(restrictions, version).map_err(|error| format!("Landlock failed: {error}"))?;
    }
    if let Some(most) = restrictions.max_processes {
        // The kernel counts them by user namespace, and this command has its own.
        let most = Some(
            rustix::process::getrlimit(Resource::Nproc).maximum.map_or(most, |it| it.min(most)),
        );
        rustix::process::setrlimit(Resource::Nproc, Rlimit { current: most, maximum: most })
            .map_err(|error| format!("its processes cannot be limited: {error}"))?;
    }
    // No mount hides an abstract socket, so in that one case the command gets no Unix socket at all.
    let sees_abstract_sockets = restrictions.has_host_network && version < GUARDS_ABSTRACT_SOCKETS;
    seccomp(!sees_abstract_sockets).map_err(|error| format!("seccomp failed: {error}"))
}

/// Connecting is granted nowhere: it is checked only for sockets that were made outside this sandbox.
fn landlock(restrictions: &Restrictions, version: i64) -> Result<(), Box<dyn Error>> {
    let abi = ABI::from(version.min(GUARDS_SOCKET_PATHS) as i32);
    let (with_connecting, writing) =
        (AccessFs::from_write(abi), AccessFs::from_write(abi.min(ABI::V8)));
    let mut ruleset = Ruleset::default().handle_access(with_connecting)?;
    if version >= GUARDS_ABSTRACT_SOCKETS {
        ruleset = ruleset.scope(Scope::from_all(ABI::V6))?;
    }
    let status = ruleset
        .create()?
        .add_rules(path_beneath_rules(&restrictions.writable, writing))?
        .restrict_self()?;
    if status.ruleset == RulesetStatus::NotEnforced {
        Err("it was not enforced".into())
    } else {
        Ok(())
    }
}

fn seccomp(allow_unix_sockets: bool) -> Result<(), Box<dyn Error>> {
    let when = |argument, comparison, value: libc::c_int| {
        SeccompRule::new(vec![SeccompCondition::new(
            argument,
            SeccompCmpArgLen::Dword,
            comparison,
            value as u64,
        )?])
    };
    // A virtual machine's sockets to its host belong to no network namespace.
    let mut families = vec![when(0, SeccompCmpOp::Eq, libc::AF_VSOCK)?];
    // io_uring makes sockets with no system call to filter.
    let always =
        [libc::SYS_io_uring_setup, libc::SYS_keyctl, libc::SYS_add_key, libc::SYS_request_key];
    let mut refused: BTreeMap<_, _> = always.map(|call| (call, Vec::new())).into();
    if !allow_unix_sockets {
        families.push(when(0, SeccompCmpOp::Eq, libc::AF_UNIX)?);
        // One end of a datagram pair can send to any path. A raw pair is a datagram pair.
        let of_type = |kind| when(1, SeccompCmpOp::MaskedEq(0xf), kind);
        refused.insert(
            libc::SYS_socketpair,
            vec![of_type(libc::SOCK_DGRAM)?, of_type(libc::SOCK_RAW)?],
        );
    }
    refused.insert(libc::SYS_socket, families);
    if cfg!(target_arch = "x86_64") {
        const X32: i64 = 0x4000_0000;
        refused.extend(refused.clone().into_iter().map(|(call, rules)| (call | X32, rules)));
    }
    let refusal = SeccompAction::Errno(libc::EPERM as u32);
    let filter = SeccompFilter::new(
        refused,
        SeccompAction::Allow,
        refusal,
        std::env::consts::ARCH.try_into()?,
    )?;
    Ok(seccompiler::apply_filter(&BpfProgram::try_from(filter)?)?)
}
