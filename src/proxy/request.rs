//! Reads the HTTP requests that a command sends to the proxy. Each is written out afresh, so that
//! the far end cannot read its bytes in another way.

use std::io::{self, BufRead, Read, Write};

use super::address::Destination;

const LONGEST_HEAD: usize = 32 << 10;
const MOST_HEADERS: usize = 128;
const HTTP_PORT: u16 = 80;
/// These are for the proxy alone, or are written anew.
const DROPPED_HEADERS: [&str; 3] = ["host", "proxy-authorization", "proxy-connection"];

pub(super) struct ProxyRequest {
    pub destination: Destination,
    /// Absent for CONNECT.
    pub plain: Option<PlainRequest>,
}

pub(super) struct PlainRequest {
    method: String,
    path: String,
    minor_version: u8,
    /// Whole lines.
    headers: Vec<u8>,
    pub body: BodyFraming,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum BodyFraming {
    Length(u64),
    Chunked,
}

/// The bytes up to the first empty line, or `None` if the input ends before it has begun.
pub(super) fn read_head(input: &mut impl BufRead) -> Result<Option<Vec<u8>>, String> {
    let mut head = Vec::new();
    loop {
        let (start, room) = (head.len(), LONGEST_HEAD - head.len());
        let read = input.by_ref().take(room as u64).read_until(b'\n', &mut head);
        match &head[start..] {
            b"\r\n" | b"\n" => return Ok(Some(head)),
            [.., b'\n'] => {}
            _ if head.is_empty() => return Ok(None),
            _ if head.len() == LONGEST_HEAD => {
                return Err(format!("the header is longer than {} KiB", LONGEST_HEAD >> 10));
            }
            _ if read.is_err() => return Err("the header did not end in time".into()),
            _ => return Err("the header was cut short".into()),
        }
        // A first line that is no HTTP is refused without waiting for more.
        if start == 0 && !head.starts_with(b"HTTP/") {
            httparse::Request::new(&mut []).parse(&head).map_err(malformed)?;
        }
    }
}

fn malformed(error: httparse::Error) -> String {
    format!("the request is not valid HTTP ({error})")
}

/// Inside a `tunnel`, a request names only its path.
pub(super) fn parse(head: &[u8], tunnel: Option<&Destination>) -> Result<ProxyRequest, String> {
    let mut headers = [httparse::EMPTY_HEADER; MOST_HEADERS + 1];
    let room = if tunnel.is_some() { MOST_HEADERS + 1 } else { MOST_HEADERS };
    let mut request = httparse::Request::new(&mut headers[..room]);
    let status = request.parse(head).map_err(malformed)?;
    let (true, Some(method), Some(target), Some(minor_version)) =
        (status.is_complete(), request.method, request.path, request.version)
    else {
        return Err("the header was cut short".into());
    };
    if method == "CONNECT" {
        return Ok(ProxyRequest { destination: Destination::parse(target, None)?, plain: None });
    }
    let (destination, path) = match (target.strip_prefix("http://"), tunnel) {
        (Some(url), _) => {
            let (authority, path) = url.split_at(url.find(['/', '?']).unwrap_or(url.len()));
            let slash = if path.starts_with('/') { "" } else { "/" };
            (Destination::parse(authority, Some(HTTP_PORT))?, format!("{slash}{path}"))
        }
        (None, Some(tunnel)) if target.starts_with('/') => (tunnel.clone(), target.to_owned()),
        _ => return Err("this is a proxy, which takes an http:// address or CONNECT".into()),
    };
    for host in values(request.headers, "host") {
        let named = Destination::parse(&host, Some(destination.port))?;
        if named != destination {
            return Err(format!("a request to {destination} has a Host header for {named}"));
        }
    }
    let is_dropped = |name: &str| DROPPED_HEADERS.iter().any(|it| name.eq_ignore_ascii_case(it));
    let kept = request.headers.iter().filter(|header| !is_dropped(header.name));
    let lines = kept.flat_map(|header| [header.name.as_bytes(), b": ", header.value, b"\r\n"]);
    let plain = PlainRequest {
        method: method.to_owned(),
        path,
        minor_version,
        headers: lines.flatten().copied().collect(),
        body: framing(request.headers)?,
    };
    Ok(ProxyRequest { destination, plain: Some(plain) })
}

fn values(headers: &[httparse::Header<'_>], name: &str) -> Vec<String> {
    let named = headers.iter().filter(|header| header.name.eq_ignore_ascii_case(name));
    named.map(|header| String::from_utf8_lossy(header.value).trim().to_owned()).collect()
}

fn framing(headers: &[httparse::Header<'_>]) -> Result<BodyFraming, String> {
    let framing =
        match (&values(headers, "content-length")[..], &values(headers, "transfer-encoding")[..]) {
            ([], []) => Some(BodyFraming::Length(0)),
            ([length], []) if !length.starts_with('+') => {
                length.parse().ok().map(BodyFraming::Length)
            }
            ([], [coding]) if coding.eq_ignore_ascii_case("chunked") => Some(BodyFraming::Chunked),
            _ => None,
        };
    framing.ok_or_else(|| "the length of the request's body is not clear".into())
}

impl PlainRequest {
    /// The head to send on: to the host itself, or to another proxy with these header lines.
    pub(super) fn head_for(&self, destination: &Destination, proxy_lines: Option<&str>) -> Vec<u8> {
        let Self { method, path, minor_version, headers, .. } = self;
        let host = match destination.port {
            HTTP_PORT => destination.host.clone(),
            _ => destination.to_string(),
        };
        let origin = if proxy_lines.is_some() { format!("http://{host}") } else { String::new() };
        let start = format!("{method} {origin}{path} HTTP/1.{minor_version}\r\nHost: {host}\r\n");
        [start.as_bytes(), proxy_lines.unwrap_or_default().as_bytes(), headers, b"\r\n"].concat()
    }
}

pub(super) fn copy_body(
    framing: BodyFraming,
    input: &mut impl BufRead,
    output: &mut impl Write,
) -> io::Result<()> {
    if let BodyFraming::Length(length) = framing {
        return copy_exactly(length, input, output);
    }
    loop {
        let size = match httparse::parse_chunk_size(&read_line(input)?) {
            Ok(httparse::Status::Complete((_, size))) => size,
            _ => return Err(io::ErrorKind::InvalidData.into()),
        };
        output.write_all(format!("{size:x}\r\n").as_bytes())?;
        copy_exactly(size, input, output)?;
        // After the last chunk this drops the trailers.
        while read_line(input)? != b"\r\n" {
            if size > 0 {
                return Err(io::ErrorKind::InvalidData.into());
            }
        }
        output.write_all(b"\r\n")?;
        if size == 0 {
            return Ok(());
        }
    }
}

fn read_line(input: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let mut line = Vec::new();
    input.by_ref().take(LONGEST_HEAD as u64).read_until(b'\n', &mut line)?;
    if line.ends_with(b"\n") { Ok(line) } else { Err(io::ErrorKind::InvalidData.into()) }
}

fn copy_exactly(length: u64, input: &mut impl BufRead, output: &mut impl Write) -> io::Result<()> {
    let copied = io::copy(&mut input.by_ref().take(length), output)?;
    if copied == length { Ok(()) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
}
