//! Judges a host that a sandboxed command reaches for.

use super::grants::{Grant, Scope};
use super::verdict::Verdict;
use crate::config::{HostPattern, Ruling, Settings};

const RULE: &str = "sandbox.network";

pub(crate) fn judge_host(name: &str, port: u16, settings: &Settings, grants: &[Grant]) -> Verdict {
    let Some(listed) = &settings.sandbox.hosts else {
        let ruling = if settings.sandbox.network { Ruling::Allow } else { Ruling::Deny };
        return Verdict::new(ruling, RULE, None);
    };
    let matching = listed.iter().filter(|pattern| pattern.matches(name, port));
    if let Some(pattern) = matching.max_by_key(|pattern| pattern.is_exact()) {
        return Verdict::new(Ruling::Allow, format!("{RULE}[{pattern}]"), None);
    }
    let covers = |grant: &&Grant| match &grant.scope {
        Scope::Host { host } => {
            HostPattern::parse(host).is_ok_and(|pattern| pattern.matches(name, port))
        }
        _ => false,
    };
    match grants.iter().rfind(covers) {
        Some(grant) => Verdict::new(Ruling::Allow, grant.name(), None),
        None => Verdict::by_default(Ruling::Confirm),
    }
}

/// Whether the name may lead to a private or loopback address. Neither a grant nor an approval can
/// say so: only the configuration can, by listing that exact name.
pub(crate) fn host_may_be_private(name: &str, port: u16, settings: &Settings) -> bool {
    let mut listed = settings.sandbox.hosts.iter().flatten();
    listed.any(|pattern| pattern.is_exact() && pattern.matches(name, port))
}
