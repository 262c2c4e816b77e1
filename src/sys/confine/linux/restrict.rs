//! What mounts and namespaces leave open, closed by Landlock and seccomp: writes through devices,
//! FIFOs and `/proc`, outside sockets, and the kernel's keyrings. Where Landlock is too old to
//! tell an outside Unix socket from an inside one, the command gets neither.

use std::collections::BTreeMap;
use std::error::Error;
use std::ffi::OsString;

use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr,
    RulesetStatus, Scope, path_beneath_rules,
};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

use crate::sys::confine::setup::Restrictions;

pub(super) fn apply(restrictions: &Restrictions) -> Result<(), String> {
    // Before its second version, Landlock forbids every move from one folder to another.
    let ruleset = Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_write(ABI::V2))
        .map_err(|_| "it needs Linux 5.19 or later, with Landlock enabled")?;
    let guards_sockets = landlock(ruleset, &restrictions.writable)
        .map_err(|error| format!("Landlock failed: {error}"))?;
    seccomp(guards_sockets).map_err(|error| format!("seccomp failed: {error}"))
}

/// Returns whether this kernel's Landlock keeps outside Unix sockets out of reach.
fn landlock(ruleset: Ruleset, writable: &[OsString]) -> Result<bool, Box<dyn Error>> {
    // Connecting is granted nowhere: it is only checked for sockets made outside the sandbox.
    let status = ruleset
        .set_compatibility(CompatLevel::BestEffort)
        .handle_access(AccessFs::from_write(ABI::V9))?
        .scope(Scope::from_all(ABI::V6))?
        .create()?
        .add_rules(path_beneath_rules(writable, AccessFs::from_write(ABI::V8)))?
        .restrict_self()?;
    match status.ruleset {
        RulesetStatus::FullyEnforced => Ok(true),
        RulesetStatus::PartiallyEnforced => Ok(false),
        RulesetStatus::NotEnforced => Err("it was not enforced".into()),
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
