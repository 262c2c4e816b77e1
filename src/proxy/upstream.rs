//! Opens the connection to a host that is allowed: directly, or through the server's own proxy.

use std::io::{BufReader, Write};
use std::net::{SocketAddr, TcpStream, ToSocketAddrs};
use std::time::Duration;

use base64::Engine;
use percent_encoding::percent_decode_str;

use super::address::{self, AddressKind, Destination};
use super::request;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) struct Upstream {
    pub stream: TcpStream,
    /// If it leads to another proxy, the header lines that each request to that one needs.
    pub proxy_lines: Option<String>,
}

pub(super) enum ConnectError {
    /// The name leads where it may not.
    Forbidden(String),
    Failed(String),
}

/// The name is resolved once, and the connection goes to an address that was checked.
pub(super) fn connect(
    destination: &Destination,
    may_be_private: bool,
    is_tunnel: bool,
) -> Result<Upstream, ConnectError> {
    let resolved = (destination.host.as_str(), destination.port).to_socket_addrs();
    let addresses: Vec<SocketAddr> = resolved.into_iter().flatten().collect();
    check(destination, &addresses, may_be_private).map_err(ConnectError::Forbidden)?;
    let connected = match OuterProxy::for_destination(destination, is_tunnel, &variable) {
        Ok(Some(proxy)) => proxy.connect(destination, is_tunnel),
        Ok(None) => connect_to_any(&addresses).map(|stream| Upstream { stream, proxy_lines: None }),
        Err(cause) => Err(cause),
    };
    connected
        .map_err(|cause| ConnectError::Failed(format!("{destination} was not reached: {cause}")))
}

fn check(
    destination: &Destination,
    addresses: &[SocketAddr],
    may_be_private: bool,
) -> Result<(), String> {
    let host = &destination.host;
    match addresses.iter().map(|address| address::kind_of(address.ip())).max() {
        Some(AddressKind::Forbidden) => {
            Err(format!("{host} leads to a link-local or reserved address, which is never allowed"))
        }
        Some(AddressKind::Private) if !may_be_private => Err(format!(
            "{host} leads to a private address, which it may only if `sandbox.network` lists that \
             exact name"
        )),
        _ => Ok(()),
    }
}

pub(super) fn connect_to_any(addresses: &[SocketAddr]) -> Result<TcpStream, String> {
    let mut failure = "its name has no address".to_owned();
    for address in addresses.iter().take(4) {
        match TcpStream::connect_timeout(address, CONNECT_TIMEOUT) {
            Ok(stream) => return Ok(stream),
            Err(error) => failure = error.to_string(),
        }
    }
    Err(failure)
}

fn variable(name: &str) -> Option<String> {
    let spellings = [name.to_owned(), name.to_uppercase()];
    spellings.iter().filter_map(|name| std::env::var(name).ok()).find(|value| !value.is_empty())
}

/// The proxy that the server's environment names.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct OuterProxy {
    pub authority: String,
    pub header_lines: String,
}

impl OuterProxy {
    pub(super) fn for_destination(
        destination: &Destination,
        is_tunnel: bool,
        variable: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Option<Self>, String> {
        let name = if is_tunnel { "https_proxy" } else { "http_proxy" };
        let exempt = variable("no_proxy").unwrap_or_default().to_lowercase();
        let exempt = format!("localhost,{exempt}");
        let Some(url) = variable(name).or_else(|| variable("all_proxy")) else {
            return Ok(None);
        };
        if exempt.split([',', ' ']).any(|entry| exempts(entry, destination)) {
            return Ok(None);
        }
        let rest = url.strip_prefix("http://").unwrap_or(&url).trim_end_matches('/');
        if rest.contains("://") {
            return Err(format!("the server's {name} must be an http:// address"));
        }
        let (login, authority) = rest.rsplit_once('@').map_or((None, rest), |(a, b)| (Some(a), b));
        let header_lines = login.map(|login| {
            let login: Vec<u8> = percent_decode_str(login).collect();
            let encoded = base64::engine::general_purpose::STANDARD.encode(login);
            format!("Proxy-Authorization: Basic {encoded}\r\n")
        });
        let has_port = authority.rsplit_once(':').is_some_and(|(_, port)| !port.ends_with(']'));
        let authority = if has_port { authority.to_owned() } else { format!("{authority}:80") };
        Ok(Some(Self { authority, header_lines: header_lines.unwrap_or_default() }))
    }

    fn connect(self, destination: &Destination, is_tunnel: bool) -> Result<Upstream, String> {
        let failed = |cause: String| format!("the server's own proxy failed: {cause}");
        let addresses: Vec<_> = self.authority.to_socket_addrs().into_iter().flatten().collect();
        let mut stream = connect_to_any(&addresses).map_err(failed)?;
        if !is_tunnel {
            return Ok(Upstream { stream, proxy_lines: Some(self.header_lines) });
        }
        let lines = self.header_lines;
        let head = format!("CONNECT {destination} HTTP/1.1\r\nHost: {destination}\r\n{lines}\r\n");
        stream
            .set_read_timeout(Some(3 * CONNECT_TIMEOUT))
            .and_then(|()| stream.write_all(head.as_bytes()))
            .map_err(|error| failed(error.to_string()))?;
        // One byte at a time, since what follows the answer belongs to the command.
        let answer =
            request::read_head(&mut BufReader::with_capacity(1, &stream)).map_err(failed)?;
        let (answer, mut headers) = (answer.unwrap_or_default(), [httparse::EMPTY_HEADER; 64]);
        let mut response = httparse::Response::new(&mut headers);
        match response.parse(&answer).ok().and(response.code) {
            Some(200..300) => {
                stream.set_read_timeout(None).map_err(|error| failed(error.to_string()))?;
                Ok(Upstream { stream, proxy_lines: None })
            }
            Some(code) => Err(failed(format!("it answered {code}"))),
            None => Err(failed("it gave no answer".into())),
        }
    }
}

fn exempts(entry: &str, destination: &Destination) -> bool {
    let suffix = entry.strip_suffix(&format!(":{}", destination.port)).unwrap_or(entry);
    let suffix = suffix.trim_start_matches(['*', '.']);
    entry == "*" || format!(".{}", destination.host).ends_with(&format!(".{suffix}"))
}
