//! How long a ping waits while the server is at its busiest, or another process holds a lock.

use std::fs::{self, File};
use std::io::Write;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::bench::{ALLOW_CHANGES, Bench, UNSANDBOXED, source_text};
use crate::client::{Client, Timed};
use crate::table::{Goal, Row, percentile};

/// How long a lock is held.
const HOLD: Duration = Duration::from_secs(1);

pub fn run(bench: &Bench) {
    flood(bench, false);
    flood(bench, true);
    many_files(bench);
    large_move(bench);
    held_lock(bench, "changes.lock");
    held_lock(bench, "audit.lock");
}

/// Pings every 2 ms until `count` calls that were begun have been answered. `each` is told the time
/// so far. Returns the pings' times, and the results in the order of their ids.
pub fn pings_during(
    ours: &mut Client,
    count: usize,
    mut each: impl FnMut(Duration),
) -> (Vec<Duration>, Vec<Timed>) {
    let (began, mut times, mut results) = (Instant::now(), Vec::new(), Vec::new());
    while results.len() < count {
        let sent = ours.begin("ping", json!({}));
        loop {
            let (id, reply) = ours.receive(sent);
            if reply.result == json!({}) {
                break times.push(reply.took);
            }
            results.push((id, Timed { took: began.elapsed(), ..reply }));
        }
        each(began.elapsed());
        std::thread::sleep(Duration::from_millis(2).saturating_sub(sent.elapsed()));
    }
    results.sort_by_key(|(id, _)| *id);
    (times, results.into_iter().map(|(_, result)| result).collect())
}

pub fn ping_row(during: &str, times: Vec<Duration>, most_ms: f64) -> Row {
    Row::single(&format!("Ping p99 {during}"), percentile(times, 99), Goal::UnderMs(most_ms))
}

fn flood(bench: &Bench, with_search: bool) {
    let mut ours = bench.hub(&bench.supplies.linux(), UNSANDBOXED).start();
    ours.call("shell_run", json!({"program": "true"})).having("returncode", 0);
    ours.begin_call("shell_run", json!({"program": "yes", "timeout_seconds": 2}));
    if with_search {
        let search = json!({"pattern": r"\w{9}\s\d{9}\s\w{9}", "output": "count"});
        ours.begin_call("filesystem_search", search);
    }
    let (times, results) = pings_during(&mut ours, 1 + usize::from(with_search), drop);
    for (result, expected) in results.iter().zip(["TIMED_OUT", "count"]) {
        result.saying(expected);
    }
    let during = if with_search { "during a flood and a search" } else { "during a flood" };
    ping_row(during, times, 5.0).print();
}

fn many_files(bench: &Bench) {
    let root = bench.folder();
    let (mut ours, mut times) = (bench.hub(&root, ALLOW_CHANGES).start(), Vec::new());
    for round in 0..3 {
        let names: Vec<String> = (0..1000).map(|index| format!("file-{index}")).collect();
        for (index, name) in names.iter().enumerate() {
            fs::write(root.join(name), source_text(16 << 10, round * 1000 + index)).unwrap();
        }
        let changes: Vec<_> =
            names.iter().map(|name| json!({"op": "delete", "path": name})).collect();
        ours.begin_call("filesystem_edit", json!({"changes": changes}));
        let (pings, results) = pings_during(&mut ours, 1, drop);
        results[0].having("outcome", "SUCCEEDED");
        assert_eq!(fs::read_dir(&root).unwrap().count(), 0);
        times.extend(pings);
    }
    ping_row("while 1,000 files are deleted", times, 10.0)
        .print_with_memory(ours.peak_mib(), Some(64.0));
}

fn large_move(bench: &Bench) {
    let root = bench.folder();
    fs::create_dir(root.join("old")).unwrap();
    let body = source_text(8 << 20, 0);
    for index in 0..128 {
        let mut file = File::create(root.join(format!("old/{index}"))).unwrap();
        write!(file, "{index}\n{body}").and_then(|()| file.sync_all()).unwrap();
    }
    let mut ours = bench.hub(&root, ALLOW_CHANGES).start();
    let mut times = Vec::new();
    for (name, change) in [
        ("Move", json!({"op": "move", "path": "old", "to": "new"})),
        ("Delete, keeping it for undo,", json!({"op": "delete", "path": "new"})),
    ] {
        ours.begin_call("filesystem_edit", json!({"changes": [change]}));
        let (pings, results) = pings_during(&mut ours, 1, drop);
        let took = results[0].having("outcome", "SUCCEEDED").as_secs_f64() * 1e3;
        assert!(!root.join(change["path"].as_str().unwrap()).exists());
        Row::single(&format!("{name} a folder of 1 GiB"), took, Goal::None)
            .print_with_memory(ours.peak_mib(), Some(64.0));
        times.extend(pings);
    }
    ping_row("during those two", times, 10.0).print();
}

fn held_lock(bench: &Bench, name: &str) {
    let hub = bench.hub(&bench.folder(), ALLOW_CHANGES);
    let mut ours = hub.start();
    let write = |path| json!({"path": path, "content": "text"});
    ours.call("filesystem_write_file", write("first")).having("outcome", "SUCCEEDED");
    let lock = File::open(hub.state.join(name)).unwrap();
    lock.lock().unwrap();
    ours.begin_call("filesystem_write_file", write("second"));
    let release = |waited| {
        if waited > HOLD {
            lock.unlock().unwrap();
        }
    };
    let (times, results) = pings_during(&mut ours, 1, release);
    results[0].having("outcome", "SUCCEEDED");
    ping_row(&format!("while a write waits for `{name}`"), times, 10.0).print();
}
