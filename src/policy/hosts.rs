//! Judges a host that a sandboxed command reaches for.

use super::grants::{Grant, Scope};
use crate::config::{HostPattern, Ruling, Settings};

const RULE: &str = "sandbox.network";

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct HostVerdict {
    pub ruling: Ruling,
    pub rule: String,
    /// Whether the name may lead to a private or loopback address. Only the configuration can say
    /// so, by listing that exact name.
    pub may_be_private: bool,
}

pub(crate) fn judge_host(
    name: &str,
    port: u16,
    settings: &Settings,
    grants: &[Grant],
) -> HostVerdict {
    let verdict = |ruling, rule: String| HostVerdict { ruling, rule, may_be_private: false };
    let Some(listed) = &settings.sandbox.hosts else {
        let ruling = if settings.sandbox.network { Ruling::Allow } else { Ruling::Deny };
        return verdict(ruling, RULE.to_owned());
    };
    let matching = listed.iter().filter(|pattern| pattern.matches(name, port));
    if let Some(pattern) = matching.max_by_key(|pattern| pattern.is_exact()) {
        let allowed = verdict(Ruling::Allow, format!("{RULE}[{pattern}]"));
        return HostVerdict { may_be_private: pattern.is_exact(), ..allowed };
    }
    let covers = |grant: &&Grant| match &grant.scope {
        Scope::Host { host } => {
            HostPattern::parse(host).is_ok_and(|pattern| pattern.matches(name, port))
        }
        _ => false,
    };
    match grants.iter().rfind(covers) {
        Some(grant) => verdict(Ruling::Allow, grant.name()),
        None => verdict(Ruling::Confirm, "default".to_owned()),
    }
}
