//! The proxy: which hosts a sandboxed command reaches, and all that is refused.

use std::process::Stdio;

use serde_json::json;

use crate::mocks::{WebServer, in_private_network};
use crate::support::stress::open_entries;
use crate::support::{Client, LEGACY, Reply, Scratch, run, wait_until};
use crate::{ALLOW, Sandbox, scratch};

fn listing(hosts: &str) -> Scratch {
    Scratch::with_config(&format!("{ALLOW}sandbox: {{network: {hosts}}}"))
}

/// Runs Python with `send(bytes)`, which writes to one connection to the proxy and prints the answer.
fn talk(server: &mut Client, code: &str) -> Reply {
    let prelude = "import os, socket\n\
        def connect(): return socket.create_connection(('127.0.0.1', int(os.environ['http_proxy'].split(':')[2])))\n\
        proxy = connect()\n\
        def send(data): proxy.sendall(data); print(proxy.recv(9999).decode())\n";
    let script = shlex::try_join(["/usr/bin/python3", "-c", &format!("{prelude}{code}")]).unwrap();
    server.inside(&script).outcome("SUCCEEDED")
}

#[test]
fn a_listed_host_is_reached_and_audited_with_no_listener_outside() {
    in_private_network(|| {
        let (web, scratch) = (WebServer::start(80), listing("[mirror.test]"));
        let mut server = scratch.serve();
        assert_eq!(
            server.can("curl -sS mirror.test/a mirror.test/b; curl -sSd posted mirror.test"),
            "hello\nhello\nposted"
        );
        assert_eq!(server.can("curl -sS --proxytunnel mirror.test/c"), "hello\n");
        assert!(web.heads()[0].starts_with("GET /a HTTP/1.1\r\nHost: mirror.test\r\n"));
        assert!(!web.heads()[0].contains("Proxy-"));
        assert!(scratch.requests().is_empty());
        wait_until("the audit line", || {
            json!(scratch.audit()).to_string().contains("\"mirror.test")
        });
        scratch.admin(&["audit"]).ok().says("mirror.test:80");

        server
            .call("execute_command", json!({"command": "touch up; sleep 99", "background": true}));
        wait_until("the command", || scratch.exists("up"));
        let outside = std::fs::read_to_string("/proc/net/tcp").unwrap();
        assert_eq!(outside.matches(" 0A ").count(), 1, "{outside}");
    });
}

#[test]
fn an_unlisted_host_makes_one_request_whose_approval_serves_the_next_run() {
    in_private_network(|| {
        let (web, scratch) = (WebServer::start(80), scratch());
        let (mut server, fetch) =
            (scratch.serve(), "curl -fsS mirror.test || curl -fsS mirror.test");
        let reply = server.inside(fetch).outcome("COMMAND_FAILED");
        assert!(reply["refused_hosts"].to_string().contains("mirror.test"), "{reply}");
        assert_eq!(scratch.requests().len(), 1);
        scratch.approve(&reply.request_id()).ok();
        // The name is allowed now, but only the configuration can let it lead to this machine.
        server.inside(fetch).outcome("COMMAND_FAILED").says("leads to a private address");
        assert!(web.heads().is_empty());
    });
}

#[test]
fn each_host_of_a_command_costs_one_decision_and_the_last_approval_serves_one_run() {
    in_private_network(|| {
        let (_outer, scratch) = (WebServer::start(3128), scratch());
        let mut command = scratch.hub_command(&["serve"]);
        command.env("http_proxy", "http://127.0.0.1:3128");
        let mut server = Client::start(&scratch, &mut command).speaking(LEGACY);
        let fetch = "curl -fsS a.test && curl -fsS b.test && curl -fsS c.test";
        let mut request_id = String::new();
        for (host, summary) in [
            ("a.test", "a.test"),
            ("b.test", "b.test, a.test"),
            ("c.test", "c.test, a.test, b.test"),
        ] {
            if !request_id.is_empty() {
                scratch.approve(&request_id).ok();
            }
            let reply = server.inside(fetch).outcome("COMMAND_FAILED");
            assert_eq!(reply["refused_hosts"], json!([host]));
            request_id = reply.request_id();
            scratch.admin(&["list"]).ok().says(&format!("reach {summary} from"));
        }
        // A run that comes too early makes no further request.
        assert_eq!(server.inside(fetch).request_id(), request_id);
        scratch.approve(&request_id).ok().says("a.test, port 80").says("b.test, port 80");
        server.inside("curl -fsS a.test").outcome("COMMAND_FAILED");
        assert_eq!(server.can(fetch), "hello\n".repeat(3));
        assert_eq!(server.inside(fetch)["refused_hosts"], json!(["a.test"]));

        // Hosts that are asked for at the same moment share an approval.
        let fetch = "curl -fsSZ --parallel-immediate {d,e,f}.test && curl -fsS g.test";
        for _ in 0..2 {
            server.inside(fetch).outcome("COMMAND_FAILED");
            for request in scratch.requests().iter().filter(|it| it["status"] == "PENDING") {
                scratch.approve(request["request_id"].as_str().unwrap()).ok();
            }
        }
        assert_eq!(server.can(fetch), "hello\n".repeat(4));
    });
}

#[test]
fn with_the_network_off_nothing_is_asked() {
    in_private_network(|| {
        let (web, scratch) = (WebServer::start(80), listing("false"));
        scratch.serve().inside("curl -sS mirror.test").outcome("COMMAND_FAILED");
        assert!(scratch.requests().is_empty() && web.heads().is_empty());
    });
}

#[test]
fn what_is_not_plainly_for_a_listed_host_is_refused_with_the_cause() {
    in_private_network(|| {
        let (web, other_port) = (WebServer::start(80), WebServer::start(81));
        let scratch = listing("[mirror.test, '*.wild.test']");
        let mut server = scratch.serve();
        for (bytes, cause) in [
            (r"b'GET http://other.test/ HTTP/1.1\r\n\r\n'", "other.test"),
            (r"b'CONNECT mirror.test:81 HTTP/1.1\r\n\r\n'", "mirror.test:81"),
            (r"b'GET http://127.0.0.1/ HTTP/1.1\r\n\r\n'", "is an address"),
            (r"b'CONNECT 2130706433:80 HTTP/1.1\r\n\r\n'", "is an address"),
            (r"b'GET http://a.wild.test/ HTTP/1.1\r\n\r\n'", "private address"),
            (r"b'GET http://mirror.test/ HTTP/1.1\r\nHost: other.test\r\n\r\n'", "Host header"),
            (r"b'\x00\x01 nonsense\r\n'", "not valid HTTP"),
            (r"b'GET http://mirror.test/ HTTP/1.1\r\nA: ' + b'a' * 99999", "longer than 32 KiB"),
        ] {
            let reply = talk(&mut server, &format!("send({bytes})"));
            let answer = reply.text("stdout");
            assert!(
                answer.starts_with("HTTP/1.1 40") && answer.contains(cause),
                "{bytes}: {answer}"
            );
        }
        assert!(web.heads().is_empty() && other_port.heads().is_empty());
    });
}

#[test]
fn one_connection_serves_one_host() {
    in_private_network(|| {
        let (web, scratch) = (WebServer::start(80), listing("[mirror.test, other.test]"));
        let mut server = scratch.serve();
        let get = |target: &str, host: &str| {
            format!(r"send(b'GET {target} HTTP/1.1\r\nHost: {host}\r\n\r\n');")
        };
        let plain =
            get("http://mirror.test/", "mirror.test") + &get("http://other.test/", "other.test");
        let tunnel =
            format!(r"send(b'CONNECT mirror.test:80 HTTP/1.1\r\n\r\n');{}", get("/", "other.test"));
        talk(&mut server, &plain).says("each serves one host");
        assert!(talk(&mut server, &tunnel).text("stdout").contains("Host header"));
        assert_eq!(web.heads().len(), 1);
        let both = server.inside("curl -fsS mirror.test other.test").outcome("SUCCEEDED");
        assert_eq!(both.text("stdout"), "hello\nhello\n");
        assert!(!both.message().contains("refused"), "{both}");
        let audit = || json!(scratch.audit()).to_string();
        wait_until("the last audit line", || audit().matches("other.test:80\"").count() >= 2);
        assert_eq!(audit().matches("each serves one host").count(), 1);
    });
}

#[test]
fn tls_must_name_the_host_that_was_asked_for() {
    in_private_network(|| {
        let scratch = listing("[mirror.test]");
        let certificate = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out ws/ca.crt \
                           -subj /CN=mirror.test -addext subjectAltName=DNS:mirror.test,DNS:other.test";
        run(scratch.command("openssl").args(certificate.split_whitespace()), "").ok();
        let serve = "s_server -quiet -www -accept 127.0.0.1:443 -key key -cert ws/ca.crt";
        let mut tls = scratch
            .command("openssl")
            .args(serve.split(' '))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        wait_until("the TLS server", || std::net::TcpStream::connect("127.0.0.1:443").is_ok());
        let mut server = scratch.serve();
        let honest = server.inside("curl -fsS --cacert ca.crt https://mirror.test");
        let fronted = server
            .inside("curl -fsS --cacert ca.crt --connect-to ::mirror.test: https://other.test");
        tls.kill().and_then(|()| tls.wait()).unwrap();
        honest.outcome("SUCCEEDED");
        fronted.outcome("COMMAND_FAILED").says("names another server");
    });
}

#[test]
fn connections_are_bounded_and_end_with_the_command() {
    in_private_network(|| {
        let (_web, scratch) = (WebServer::start(80), listing("[mirror.test]"));
        let mut server = scratch.serve();
        let flood = "held = [connect() for _ in range(127)]\n\
                     for one in held: one.sendall(b'CONNECT mirror.test:80 HTTP/1.1\\r\\n\\r\\n'); one.recv(99)\n\
                     print(connect().recv(999).decode())";
        assert!(talk(&mut server, flood).text("stdout").contains("128 connections at most"));
        wait_until("the proxy's threads to end", || open_entries(server.pid(), "task") < 20);
    });
}

#[test]
fn the_servers_own_proxy_carries_the_request() {
    in_private_network(|| {
        let (outer, scratch) = (WebServer::start(3128), listing("[behind.test]"));
        let mut command = scratch.hub_command(&["serve"]);
        command.env("http_proxy", "http://me:fake42@127.0.0.1:3128");
        let mut server = Client::start(&scratch, &mut command).speaking(LEGACY);
        assert_eq!(server.can("curl -sS behind.test/a; ! env | grep fake42"), "hello\n");
        let head = &outer.heads()[0];
        assert!(
            head.starts_with("GET http://behind.test/a ") && head.contains("Basic bWU6ZmFrZTQy"),
            "{head}"
        );
    });
}

#[test]
fn a_local_service_is_reached_only_once_it_is_listed() {
    in_private_network(|| {
        let (_service, scratch) = (WebServer::start(5432), scratch());
        let mut server = scratch.serve();
        server.inside("curl -sS localhost:5432").outcome("COMMAND_FAILED").says("`localhost:5432`");
        scratch.configure(&format!("{ALLOW}sandbox: {{network: ['localhost:5432']}}"));
        for _ in 0..2 {
            assert_eq!(server.can("curl -sS localhost:5432"), "hello\n");
        }
    });
}

#[test]
fn a_long_download_arrives_whole_and_its_connection_serves_the_next() {
    in_private_network(|| {
        let (_web, scratch) = (WebServer::start(80), listing("[mirror.test]"));
        let script = "cd /tmp; seq 1000000 > sent; \
            curl -fsS -H Expect: --data-binary @sent -w '%{num_connects}' -o a -o b mirror.test/{a,b} && \
            cmp sent a && cmp sent b";
        let reply = scratch.serve().call("execute_command", json!({"command": script}));
        assert_eq!(reply.outcome("SUCCEEDED").text("output"), "10");
    });
}
