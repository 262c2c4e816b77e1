//! Names and addresses: which can be asked for, and where they may lead.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr};

use ipnet::IpNet;

use crate::base::escape;
use crate::config::{is_host_name, normalized_host};

/// Link-local, where clouds hand out credentials, their other addresses for that, and what is no host.
const FORBIDDEN: [&str; 9] = [
    "169.254.0.0/16",
    "fe80::/10",
    "fd00:ec2::/32",
    "100.100.100.200/32",
    "168.63.129.16/32",
    "0.0.0.0/8",
    "::/128",
    "224.0.0.0/3",
    "ff00::/8",
];
const PRIVATE: [&str; 11] = [
    "127.0.0.0/8",
    "10.0.0.0/8",
    "172.16.0.0/12",
    "192.168.0.0/16",
    "100.64.0.0/10",
    "192.0.0.0/24",
    "198.18.0.0/15",
    "::/96",
    "64:ff9b:1::/48",
    "fc00::/7",
    "fec0::/10",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum AddressKind {
    Public,
    Private,
    Forbidden,
}

pub(super) fn kind_of(address: IpAddr) -> AddressKind {
    let address = carried_ipv4(address).map_or(address, IpAddr::V4);
    let is_in = |networks: &[&str]| {
        networks
            .iter()
            .filter_map(|text| text.parse::<IpNet>().ok())
            .any(|net| net.contains(&address))
    };
    if is_in(&FORBIDDEN) {
        AddressKind::Forbidden
    } else if is_in(&PRIVATE) {
        AddressKind::Private
    } else {
        AddressKind::Public
    }
}

/// The IPv4 address inside a mapped, NAT64 or 6to4 one.
fn carried_ipv4(address: IpAddr) -> Option<Ipv4Addr> {
    let IpAddr::V6(address) = address else {
        return None;
    };
    match address.segments() {
        [0, 0, 0, 0, 0, 0xffff, high, low]
        | [0x64, 0xff9b, 0, 0, 0, 0, high, low]
        | [0x2002, high, low, ..] => Some((u32::from(high) << 16 | u32::from(low)).into()),
        _ => None,
    }
}

/// A host's name, in lower case and with no final dot, and a port.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Destination {
    pub host: String,
    pub port: u16,
}

impl Destination {
    /// Reads `name` or `name:port`. The error is the cause of the refusal.
    pub(super) fn parse(authority: &str, default_port: Option<u16>) -> Result<Self, String> {
        let shown = || escape::line(&authority.chars().take(100).collect::<String>()).into_owned();
        let (name, port) = match authority.rsplit_once(':') {
            Some((name, port)) if port.bytes().all(|byte| byte.is_ascii_digit()) => {
                (name, port.parse().ok())
            }
            _ => (authority, default_port),
        };
        let host = normalized_host(name);
        // Resolvers also take 2130706433 and 0x7f.1 for addresses.
        let last = host.rsplit('.').next().unwrap_or_default();
        let is_number = last.starts_with("0x") || last.bytes().all(|byte| byte.is_ascii_digit());
        if host.starts_with('[') || is_number && !last.is_empty() {
            return Err(format!("{} is an address, and hosts are allowed only by name", shown()));
        }
        match port {
            Some(port @ 1..) if host.len() <= 253 && is_host_name(&host) => Ok(Self { host, port }),
            _ => Err(format!("`{}` is not a host's name and port", shown())),
        }
    }

    pub(super) fn is_named(&self, name: &str) -> bool {
        normalized_host(name) == self.host
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}
