//! One connection from the command: it serves one host, and every request on it is checked.

use std::cell::Cell;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::address::Destination;
use super::decisions::Decisions;
use super::relay::{self, relay_with};
use super::request::{self, PlainRequest, ProxyRequest};
use super::tls;
use super::upstream::{self, ConnectError, Upstream};

/// How long a request's header may take, from its first byte or from the connection's start.
const HEADER_TIMEOUT: Duration = Duration::from_secs(10);
const MALFORMED: &str = "400 Bad Request";
const FORBIDDEN: &str = "403 Forbidden";
const UNREACHABLE: &str = "502 Bad Gateway";

/// The command's side of a connection, with a deadline for the reads that have one.
struct ClientReader<'a> {
    stream: &'a TcpStream,
    deadline: &'a Cell<Option<Instant>>,
}

impl Read for ClientReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let left = self.deadline.get().map(|end| end.saturating_duration_since(Instant::now()));
        // A timeout of zero is an error, as it should be here.
        self.stream.set_read_timeout(left)?;
        self.stream.read(buffer)
    }
}

struct ProxiedConnection<'a> {
    client: &'a TcpStream,
    input: BufReader<ClientReader<'a>>,
    decisions: &'a Decisions,
}

/// Serves `client` to its end. `track` is given the far connection, so that it can be closed.
pub(super) fn serve(client: &TcpStream, decisions: &Decisions, track: impl Fn(&Arc<TcpStream>)) {
    let deadline = Cell::new(None);
    let input = BufReader::new(ClientReader { stream: client, deadline: &deadline });
    let mut connection = ProxiedConnection { client, input, decisions };
    let Some(ProxyRequest { destination, plain }) = connection.next_request(None) else {
        return;
    };
    let may_be_private = match decisions.ask(&destination) {
        Ok(may_be_private) => may_be_private,
        Err(why) => return refuse(client, FORBIDDEN, &why),
    };
    let Upstream { stream, proxy_lines } =
        match upstream::connect(&destination, may_be_private, plain.is_none()) {
            Ok(upstream) => upstream,
            Err(ConnectError::Forbidden(cause)) => {
                return connection.block(Some(&destination), FORBIDDEN, &cause);
            }
            Err(ConnectError::Failed(cause)) => {
                return connection.block(Some(&destination), UNREACHABLE, &cause);
            }
        };
    let far = Arc::new(stream);
    track(&far);
    decisions.note_reached(&destination);
    if plain.is_none() && (&*client).write_all(b"HTTP/1.1 200 OK\r\n\r\n").is_err() {
        return;
    }
    relay_with(client, &far, || match plain {
        Some(first) => {
            connection.forward_requests(first, &destination, &far, proxy_lines.as_deref())
        }
        None => connection.tunnel(&destination, &far),
    });
}

impl<'a> ProxiedConnection<'a> {
    /// `None` once the connection is of no more use. A bad request has been answered by then.
    fn next_request(&mut self, serving: Option<&Destination>) -> Option<ProxyRequest> {
        let head = self.in_time(request::read_head);
        let request =
            head.and_then(|head| head.map(|head| request::parse(&head, serving)).transpose());
        request.inspect_err(|cause| self.block(serving, MALFORMED, cause)).ok()?
    }

    fn in_time<T>(&mut self, read: impl FnOnce(&mut BufReader<ClientReader<'a>>) -> T) -> T {
        self.input.get_ref().deadline.set(Some(Instant::now() + HEADER_TIMEOUT));
        let result = read(&mut self.input);
        self.input.get_ref().deadline.set(None);
        result
    }

    /// Waits for more, and gives its first byte.
    fn peek(&mut self) -> Option<u8> {
        self.input.fill_buf().ok()?.first().copied()
    }

    /// Returns whether the command ended its side in good order.
    fn forward_requests(
        &mut self,
        mut plain: PlainRequest,
        destination: &Destination,
        mut far: &TcpStream,
        proxy_lines: Option<&str>,
    ) -> bool {
        loop {
            let sent = far.write_all(&plain.head_for(destination, proxy_lines));
            if sent
                .and_then(|()| request::copy_body(plain.body, &mut self.input, &mut far))
                .is_err()
            {
                return false;
            }
            if self.peek().is_none() {
                return true;
            }
            match self.next_request_to(destination) {
                Some(next) => plain = next,
                None => return false,
            }
        }
    }

    fn next_request_to(&mut self, destination: &Destination) -> Option<PlainRequest> {
        let next = self.next_request(Some(destination))?;
        if next.destination == *destination && next.plain.is_some() {
            return next.plain;
        }
        // Clients keep one connection to a proxy for all hosts. If it closes with no answer, they
        // repeat the request on a new one.
        let cause = format!(
            "a connection to {destination} was closed when it was used for {} too, as each serves \
             one host",
            next.destination
        );
        self.decisions.note_to_be_repeated(next.destination, cause);
        None
    }

    /// The web's ports lead to many sites at one address, so what is sent there must name this one.
    fn tunnel(&mut self, destination: &Destination, mut far: &TcpStream) -> bool {
        match self.peek() {
            None => return true,
            Some(tls::HANDSHAKE) => {
                let hello = self.in_time(tls::read_client_hello);
                let Some((records, _)) = hello.filter(|(_, name)| destination.is_named(name))
                else {
                    let cause = format!(
                        "the TLS connection to {destination} names another server, or none"
                    );
                    self.decisions.note_blocked(Some(destination), &cause);
                    return false;
                };
                if far.write_all(&records).is_err() {
                    return false;
                }
            }
            Some(_) if matches!(destination.port, 80 | 443) || self.begins_like_http() => {
                return self
                    .next_request_to(destination)
                    .is_some_and(|first| self.forward_requests(first, destination, far, None));
            }
            Some(_) => {}
        }
        relay::copy(&mut self.input, far).is_ok()
    }

    fn begins_like_http(&self) -> bool {
        let first_line = self.input.buffer().split(|&byte| byte == b'\r').next();
        first_line.is_some_and(|line| line.ends_with(b" HTTP/1.1"))
    }

    fn block(&self, destination: Option<&Destination>, status: &str, cause: &str) {
        self.decisions.note_blocked(destination, cause);
        refuse(self.client, status, cause);
    }
}

/// Answers with an error, and ends the connection.
pub(super) fn refuse(mut client: &TcpStream, status: &str, cause: &str) {
    let body = format!("MCP ToolHub sandbox: {}.\n", cause.trim_end_matches('.'));
    let response = format!(
        "HTTP/1.1 {status}\r\nContent-Type: text/plain\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{body}",
        body.len()
    );
    let _ = client.write_all(response.as_bytes()).and(client.shutdown(Shutdown::Write));
    // Closing with input unread would reset the connection, and the answer could be lost.
    let deadline = Cell::new(Some(Instant::now() + Duration::from_millis(100)));
    let _ = io::copy(&mut ClientReader { stream: client, deadline: &deadline }, &mut io::sink());
}
