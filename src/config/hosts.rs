//! The hosts that a sandboxed command may reach, as `sandbox.network` and a grant write them.

use std::fmt;
use std::net::IpAddr;

/// The ports that a name alone stands for.
const WEB_PORTS: [u16; 2] = [80, 443];

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct HostPattern {
    /// In lower case, with no final dot. `*.example.net` is every name below that one.
    pub name: String,
    pub port: Option<u16>,
}

impl HostPattern {
    /// The error says what to write instead.
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        if text.contains(['/', '@']) {
            return Err("write the name alone, with no scheme, login or path".into());
        }
        let (name, port) = text.rsplit_once(':').map_or((text, None), |(a, b)| (a, Some(b)));
        if text.starts_with('[') || [text, name].iter().any(|text| text.parse::<IpAddr>().is_ok()) {
            return Err("write a name, not an address; this machine is localhost:PORT".into());
        }
        let port = match port.map(str::parse) {
            None => None,
            Some(Ok(port @ 1..)) => Some(port),
            Some(_) => return Err("the port must be one number from 1 to 65535".into()),
        };
        let name = normalized_host(name);
        let fixed = name.strip_prefix("*.").unwrap_or(&name);
        if fixed.contains('*') {
            return Err("the only wildcard is a leading `*.`, as in *.example.net".into());
        }
        if !is_host_name(fixed) {
            return Err("write one name of ASCII letters, digits, hyphens and dots".into());
        }
        if name.bytes().all(|byte| byte.is_ascii_digit()) {
            return Err(format!("write a name; a port of this machine is localhost:{name}"));
        }
        if name == "localhost" && port.is_none() {
            return Err("add the port, as in localhost:5432".into());
        }
        Ok(Self { name, port })
    }

    pub(crate) fn matches(&self, name: &str, port: u16) -> bool {
        let name = normalized_host(name);
        let has_name = match self.name.strip_prefix('*') {
            Some(suffix) => name.len() > suffix.len() && name.ends_with(suffix),
            None => name == self.name,
        };
        has_name && self.port.map_or(WEB_PORTS.contains(&port), |own| own == port)
    }

    pub(crate) fn is_exact(&self) -> bool {
        !self.name.starts_with('*')
    }

    /// The port of a service on this machine.
    pub(crate) fn local_port(&self) -> Option<u16> {
        self.port.filter(|_| self.name == "localhost")
    }
}

impl fmt::Display for HostPattern {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.port {
            Some(port) => write!(out, "{}:{port}", self.name),
            None => out.write_str(&self.name),
        }
    }
}

/// In lower case, with no final dot.
pub(crate) fn normalized_host(name: &str) -> String {
    name.strip_suffix('.').unwrap_or(name).to_ascii_lowercase()
}

pub(crate) fn is_host_name(name: &str) -> bool {
    name.split('.').all(|label| {
        (1..=63).contains(&label.len())
            && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    })
}

#[cfg(test)]
mod tests {
    use super::HostPattern;

    #[test]
    fn a_pattern_matches_whole_labels_and_its_own_ports() {
        for (pattern, name, port, expected) in [
            ("Example.org.", "example.ORG", 443, true),
            ("example.org", "example.org.", 80, true),
            ("example.org", "example.org", 22, false),
            ("example.org", "a.example.org", 443, false),
            ("example.org:22", "example.org", 22, true),
            ("example.org:22", "example.org", 443, false),
            ("*.example.net", "a.b.example.net", 443, true),
            ("*.example.net", "example.net", 443, false),
            ("*.example.net", "badexample.net", 443, false),
        ] {
            let matched = HostPattern::parse(pattern).unwrap().matches(name, port);
            assert_eq!(matched, expected, "{pattern} on {name}:{port}");
        }
    }

    #[test]
    fn what_could_never_match_is_refused() {
        let patterns = "https://a.org a.org/x * a.*.org a.org:0 a.org:* a.org,b.org .a.org \
                        5432 localhost 127.0.0.1:80 ::1 [::1]:80 bücher.example “a.org”";
        for pattern in patterns.split(' ').chain(["", "a.org b.org"]) {
            assert!(HostPattern::parse(pattern).is_err(), "{pattern}");
        }
    }
}
