//! The sandbox's proxy, against a server of our own on loopback, and its lasting caches.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use crate::bench::Bench;
use crate::staging::{STAGED, beside_native, natively, run_line};
use crate::table::{Case, Goal};

const BYTES: usize = 100_000_000;

pub fn run(bench: &Bench) {
    let (root, port) = (bench.small_tree(), serve_zeros());
    let start = |network: &str| {
        bench.hub(&root, &format!("{STAGED}sandbox: {{network: {network}}}")).start()
    };
    let (mut ours, mut offline) = (start(&format!("['localhost:{port}']")), start("false"));
    let download = format!(
        "curl -fsS -o /dev/null -w '%{{size_download}}' http://localhost:{port}/ | grep -qx {BYTES}"
    );
    Case::new("100 MB through the proxy, whole command", 9, Goal::WithinFloor(2.0))
        .ours(|_| run_line(&mut ours, &download, "staged"))
        .floor("direct", |_| natively(&root, &download))
        .measure()
        .print_with_memory(ours.peak_mib(), None);
    Case::new("Staged `true` with a proxy that it does not use", 100, Goal::OverFloorMs(1.0))
        .ours(|_| run_line(&mut ours, "true", "staged"))
        .floor("no network", |_| run_line(&mut offline, "true", "staged"))
        .measure()
        .print();
    second_go_test(bench);
}

/// The first run, which is not timed, fills the cache. A second run that is not served from it fails.
fn second_go_test(bench: &Bench) {
    let setup = r#"printf 'module sample\ngo 1.19\n' >go.mod
        printf 'package sample\nimport ("net/http/httptest"; "testing")\n' >a_test.go
        echo 'func TestIt(t *testing.T) { httptest.NewRecorder() }' >>a_test.go"#;
    let line = "go test ./... | grep -q '(cached)' || { mkdir warmed && go test ./...; }";
    beside_native(bench, "A second `go test`", setup, line, |_, _| {});
}

/// Answers every request with [`BYTES`] zeros until the benchmark ends. Returns the port.
fn serve_zeros() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        let block = vec![0; BYTES / 100];
        for mut client in listener.incoming().flatten() {
            BufReader::new(&client).lines().map_while(Result::ok).find(String::is_empty);
            write!(client, "HTTP/1.1 200 OK\r\nContent-Length: {BYTES}\r\n\r\n").unwrap();
            (0..100).for_each(|_| client.write_all(&block).unwrap());
        }
    });
    port
}
