//! The proxy's parsers and its table of addresses. Nothing here opens a connection.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::address::{AddressKind, Destination, kind_of};
use super::upstream::OuterProxy;
use super::{check_parsers, request, tls};

#[test]
fn addresses_are_told_apart_in_every_spelling() {
    let table = [
        (AddressKind::Public, "192.0.2.1 172.32.0.1 100.128.0.1 2001:db8::1 ::ffff:192.0.2.1"),
        (AddressKind::Private, "127.9.9.9 10.0.0.1 172.31.0.1 192.168.0.1 100.64.0.1 ::1 fd12::1"),
        (AddressKind::Private, "::ffff:127.0.0.1 64:ff9b::a00:1 2002:c0a8:1::1 ::127.0.0.1"),
        (AddressKind::Forbidden, "169.254.1.1 fe80::1 ::ffff:169.254.1.1 0.0.0.0 :: 224.0.0.1"),
    ];
    for (kind, addresses) in table {
        for address in addresses.split(' ') {
            assert_eq!(kind_of(address.parse().unwrap()), kind, "{address}");
        }
    }
}

#[test]
fn only_a_plain_name_and_port_can_be_asked_for() {
    let parse = |text| Destination::parse(text, Some(80)).map(|it| it.to_string());
    assert_eq!(parse("Mirror.Example.:443").unwrap(), "mirror.example:443");
    assert_eq!(parse("a_b.example").unwrap(), "a_b.example:80");
    for literal in
        ["127.0.0.1", "127.1:80", "[::1]:80", "[::1]", "2130706433", "0x7f000001", "1.0x1."]
    {
        assert!(parse(literal).unwrap_err().contains("is an address"), "{literal}");
    }
    for bad in
        ["", "a:0", "a:65536", "a:", "a..b", "me@a", "a:1@b", "a b", "*.a", "é.example", "a\0"]
    {
        assert!(parse(bad).unwrap_err().contains("not a host"), "{bad}");
    }
}

#[test]
fn a_request_that_could_be_read_in_two_ways_is_refused() {
    for (headers, cause) in [
        ("Host: other.example", "Host header"),
        ("Host: a.example\r\nHost: other.example", "Host header"),
        ("Content-Length: 1\r\nContent-Length: 2", "not clear"),
        ("Content-Length: 1\r\nTransfer-Encoding: chunked", "not clear"),
        ("Transfer-Encoding: gzip, chunked", "not clear"),
        ("Content-Length: -1", "not clear"),
        ("Folded: a\r\n b", "not valid HTTP"),
    ] {
        let head = format!("POST http://a.example/ HTTP/1.1\r\n{headers}\r\n\r\n");
        assert!(request::parse(head.as_bytes(), None).err().unwrap().contains(cause), "{headers}");
    }
}

#[test]
fn a_chunked_body_is_copied_to_its_end_and_no_further() {
    let mut input = &b"3;note\r\nabc\r\n0\r\nHost: other\r\n\r\nGET"[..];
    let mut output = Vec::new();
    request::copy_body(request::BodyFraming::Chunked, &mut input, &mut output).unwrap();
    assert_eq!((&output[..], input), (&b"3\r\nabc\r\n0\r\n\r\n"[..], &b"GET"[..]));
}

fn client_hello(names: &[&str]) -> Vec<u8> {
    let sized = |bytes: &[u8]| [&(bytes.len() as u16).to_be_bytes(), bytes].concat();
    let list: Vec<u8> =
        names.iter().flat_map(|name| [vec![0], sized(name.as_bytes())].concat()).collect();
    let extensions = [vec![0, 43], sized(b"xy"), vec![0, 0], sized(&sized(&list))].concat();
    let hello = [vec![3; 34], vec![0], sized(&[19, 1]), vec![1, 0], sized(&extensions)].concat();
    let message = [vec![1, 0], sized(&hello)].concat();
    message.chunks(20).flat_map(|part| [vec![22, 3, 1], sized(part)].concat()).collect()
}

#[test]
fn the_server_name_is_found_across_records_if_there_is_exactly_one() {
    let read = |names| tls::read_client_hello(&mut &client_hello(names)[..]);
    assert_eq!(read(&["a.example"]), Some((client_hello(&["a.example"]), "a.example".into())));
    assert_eq!((read(&[]), read(&["a.example", "b.example"])), (None, None));
}

#[test]
fn the_servers_own_proxy_is_used_but_for_what_it_exempts() {
    let variable = |name: &str| match name {
        "https_proxy" => Some("http://me:p%40ss@proxy.example:3128/".to_owned()),
        "no_proxy" => Some(".inner.example, one.example:8443".to_owned()),
        _ => None,
    };
    let outer = |host, is_tunnel| {
        let destination = Destination::parse(host, Some(443)).unwrap();
        OuterProxy::for_destination(&destination, is_tunnel, &variable).unwrap()
    };
    let header_lines = "Proxy-Authorization: Basic bWU6cEBzcw==\r\n".to_owned();
    let expected = Some(OuterProxy { authority: "proxy.example:3128".into(), header_lines });
    for host in ["one.example", "winner.example"] {
        assert_eq!(outer(host, true), expected);
    }
    for host in ["a.inner.example", "inner.example", "one.example:8443", "localhost"] {
        assert_eq!(outer(host, true), None);
    }
    assert_eq!(outer("one.example", false), None);
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn damaged_input_is_refused_or_forwarded_with_one_meaning(
        which in 0..3_usize,
        damage in prop::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 0..4),
    ) {
        let mut bytes = [
            b"POST http://a.example:81?q HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\n\r\n".to_vec(),
            b"CONNECT a.example:443 HTTP/1.1\r\n\r\n".to_vec(),
            client_hello(&["a.example"]),
        ][which].clone();
        for (at, byte) in damage {
            *at.get_mut(&mut bytes) = byte;
        }
        check_parsers(&bytes);
    }
}
