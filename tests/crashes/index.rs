//! No fault in writing the search index costs a match.

use std::fs;

use crate::intercept::{Call, Response, intercepting};
use crate::support::stress::{fill_for_indexing, indexed_path, size};
use crate::support::{Client, Scratch, is_running, json, wait_until};

fn found(server: &mut Client, pattern: &str) -> String {
    let search = json!({"pattern": pattern, "output": "files"});
    server.call("filesystem_search", search).ok().text("matches").to_owned()
}

/// Has a server build the index anew, with `fault` at the `nth` call for that. Returns how many came.
fn build(scratch: &Scratch, nth: usize, fault: fn() -> Response) -> usize {
    let _ = fs::remove_dir_all(scratch.state.join("index"));
    let search = || {
        let mut server = scratch.serve();
        server.begin_call("filesystem_search", json!({"pattern": "absent"}));
        let has_begun = || scratch.state.join("index/lock").exists() || !server.stderr().is_empty();
        let is_building = || {
            let threads = fs::read_dir(format!("/proc/{}/task", server.pid())).unwrap().flatten();
            let mut names = threads.flat_map(|thread| fs::read(thread.path().join("comm")));
            names.any(|name| name == b"index\n")
        };
        wait_until("the build", || !is_running(server.pid()) || has_begun() && !is_building());
        server.finish();
    };
    let mut count = 0;
    intercepting(search, |call: &Call| {
        if !call.arguments.iter().any(|path| path.contains("/state/index")) {
            return Response::Proceed;
        }
        count += 1;
        if count == nth { fault() } else { Response::Proceed }
    });
    count
}

#[test]
fn writing_the_index() {
    let scratch = Scratch::new();
    fill_for_indexing(&scratch);
    // Files are indexed only once they have been left alone for a while.
    wait_until("the files to age", || {
        let saved = scratch.path(indexed_path(4399)).metadata().unwrap().modified().unwrap();
        saved.elapsed().is_ok_and(|age| age.as_secs() >= 2)
    });
    let calls = build(&scratch, 0, || Response::Proceed);
    assert!(scratch.state.join("index/base").exists());
    let points: Vec<_> = (1..=calls).rev().step_by(size(5, 1)).collect();
    for &nth in &points {
        for fault in [|| Response::Kill, || Response::DiskFull] {
            assert!(build(&scratch, nth, fault) >= nth);
            let mut server = scratch.serve();
            let expected = format!("{}\n{}\n", indexed_path(0), indexed_path(4399));
            assert_eq!(found(&mut server, "alpha (0|4399)$"), expected, "at call {nth}");
        }
    }
    println!("indexing: {} points, {} faults", points.len(), 2 * points.len());
}
