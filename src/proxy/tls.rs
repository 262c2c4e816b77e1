//! Finds the server's name in the first message of a TLS connection (RFC 8446 and RFC 6066).

use std::io::Read;

/// The first byte of a handshake record.
pub(super) const HANDSHAKE: u8 = 22;
const CLIENT_HELLO: u8 = 1;
const LONGEST_HELLO: usize = 64 << 10;

/// The records that hold the ClientHello, as they came, and the one name in it.
pub(super) fn read_client_hello(input: &mut impl Read) -> Option<(Vec<u8>, String)> {
    let (mut records, mut message) = (Vec::new(), Vec::new());
    while records.len() < LONGEST_HELLO {
        let mut header = [0; 5];
        input.read_exact(&mut header).ok().filter(|()| header[0] == HANDSHAKE)?;
        let mut fragment = vec![0; u16::from_be_bytes([header[3], header[4]]).into()];
        input.read_exact(&mut fragment).ok()?;
        records.extend(header.iter().chain(&fragment));
        message.extend(fragment);
        if let Some(mut rest) = message.strip_prefix(&[CLIENT_HELLO])
            && let Some(hello) = field(&mut rest, 3)
        {
            return Some((records, server_name(hello)?));
        }
    }
    None
}

fn server_name(hello: &[u8]) -> Option<String> {
    // After the version and the random bytes come the session, the ciphers and the compression.
    let mut rest = hello.get(34..)?;
    for width in [1, 2, 1] {
        field(&mut rest, width)?;
    }
    let (mut extensions, mut names) = (field(&mut rest, 2)?, Vec::new());
    while let Some(kind) = extensions.split_off(..2) {
        let mut data = field(&mut extensions, 2)?;
        if kind == [0, 0] {
            let mut list = field(&mut data, 2)?;
            while list.split_off(..1).is_some() {
                names.push(field(&mut list, 2)?);
            }
        }
    }
    let [name] = names[..] else {
        return None;
    };
    String::from_utf8(name.to_vec()).ok()
}

/// Takes a length of `width` bytes from the front, and that many bytes after it.
fn field<'a>(input: &mut &'a [u8], width: usize) -> Option<&'a [u8]> {
    let length =
        input.split_off(..width)?.iter().fold(0, |sum, &byte| sum << 8 | usize::from(byte));
    input.split_off(..length)
}
