//! Starting, idling and the cheapest round trips.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::json;

use crate::bench::{Bench, pinned, program_in, whole, whole_saying};
use crate::client::Client;
use crate::table::{Case, Goal};

type Start = fn(&mut Command) -> Client;

pub fn run(bench: &Bench) {
    let root = bench.small_tree();
    let hub = bench.hub(&root, "");
    let eras: [(&str, Start); 2] =
        [("handshake", Client::start), ("stateless", Client::start_stateless)];
    pinned(|| {
        for (era, start) in eras {
            let mut peak = 0.0;
            let row = Case::new(
                format!("Start to the `tools/list` answer, {era}"),
                200,
                Goal::Faster(1.0),
            )
            .ours(|_| {
                let (took, client) = until_listed(hub.serve(&[]), start);
                peak = client.peak_mib();
                took
            })
            .peer("rust-fs", |_| until_listed(bench.rust_fs(&root), Client::start).0)
            .floor("cat", |_| echo_once())
            .measure();
            row.print_with_memory(peak, None);
        }

        let (mut ours, mut peers) = (hub.start(), bench.file_peers(&root));
        let ping = |client: &mut Client, _| {
            let pong = client.request("ping", json!({}));
            assert_eq!(pong.result, json!({}));
            pong.took
        };
        let case =
            Case::new("`ping`", 2000, Goal::Faster(3.0)).ours(|round| ping(&mut ours, round));
        case.peers(&mut peers, ping).measure().print();

        let case = Case::new("`toolhub_ping`, beside the peers' `ping`", 2000, Goal::None)
            .ours(|_| ours.call("toolhub_ping", json!({})).having("echo", "hello"));
        case.peers(&mut peers, ping).measure().print();

        Case::new("`mcp-toolhub call`, whole process", 100, Goal::None)
            .ours(|_| {
                whole_saying(
                    hub.command(env!("CARGO_BIN_EXE_mcp-toolhub"), &["call", "toolhub_ping"]),
                    "hello",
                )
            })
            .floor("true", |_| whole(program_in(&root, "true", &[])).0)
            .measure()
            .print();
    });
}

fn until_listed(mut command: Command, start: Start) -> (Duration, Client) {
    let began = Instant::now();
    let mut client = start(&mut command);
    client.begin("tools/list", json!({}));
    let (_, listed) = client.receive(began);
    assert!(listed.result["tools"].as_array().unwrap().len() > 10);
    (listed.took, client)
}

fn echo_once() -> Duration {
    let mut command = program_in(Path::new("/"), "cat", &[]);
    let began = Instant::now();
    let mut cat = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    cat.stdin.as_mut().unwrap().write_all(b"{}\n").unwrap();
    let echo = BufReader::new(cat.stdout.take().unwrap()).lines().next();
    let took = began.elapsed();
    assert_eq!(echo.unwrap().unwrap(), "{}");
    cat.wait().unwrap();
    took
}
