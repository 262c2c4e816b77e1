//! The only way out of a sandbox's network: an HTTP proxy that listens inside it. Its threads parse
//! and move bytes. The server's loop decides which hosts may be reached.

mod address;
mod connection;
mod decisions;
mod listening;
mod relay;
mod request;
#[cfg(test)]
mod tests;
mod tls;
mod upstream;

pub(crate) use decisions::{HostRequest, ProxyEvent};
pub(crate) use listening::Proxy;
pub(crate) use relay::relay;

/// Feeds any bytes to the parsers, and checks that what would be forwarded means the same.
#[cfg(any(test, fuzzing))]
pub(crate) fn check_parsers(bytes: &[u8]) {
    let _ = tls::read_client_hello(&mut &*bytes);
    let mut input = bytes;
    if let Ok(Some(head)) = request::read_head(&mut input)
        && let Ok(request) = request::parse(&head, None)
    {
        let destination = &request.destination;
        assert_eq!(
            address::Destination::parse(&destination.to_string(), None).as_ref(),
            Ok(destination)
        );
        if let Some(plain) = request.plain {
            let again = request::parse(&plain.head_for(destination, None), Some(destination));
            let again = again.expect("a forwarded head parses");
            assert_eq!(again.plain.map(|again| again.body), Some(plain.body));
            let _ = request::copy_body(plain.body, &mut input, &mut std::io::sink());
        }
    }
}
