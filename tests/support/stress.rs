//! What the tests of races, crashes and endurance share.

use std::sync::Barrier;
use std::thread;

/// The `long` size if `TOOLHUB_TEST_LONG` is set, else the `quick` one.
pub fn size(quick: usize, long: usize) -> usize {
    match std::env::var_os("TOOLHUB_TEST_LONG") {
        Some(_) => long,
        None => quick,
    }
}

/// Checks the most memory that the process has held at any time.
#[cfg(target_os = "linux")]
#[track_caller]
pub fn assert_peak_memory_below(pid: u32, mib: usize) {
    let peak = memory_kib(pid, "VmHWM") >> 10;
    assert!(peak < mib, "the server grew to {peak} MiB, past {mib}");
}

/// A line of `/proc/PID/status` that counts KiB.
#[cfg(target_os = "linux")]
fn memory_kib(pid: u32, field: &str) -> usize {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let line = status.lines().find(|line| line.starts_with(field)).unwrap();
    line.split_whitespace().nth(1).unwrap().parse().unwrap()
}

#[cfg(target_os = "linux")]
pub fn open_entries(pid: u32, folder: &str) -> usize {
    std::fs::read_dir(format!("/proc/{pid}/{folder}")).unwrap().count()
}

/// Runs `round` until the server is warm and then `rounds` times more, which may not make it grow.
#[cfg(target_os = "linux")]
pub fn assert_flat(
    server: &mut super::Client,
    rounds: usize,
    round: impl Fn(&mut super::Client, usize),
) {
    let pid = server.pid();
    let in_use = || (memory_kib(pid, "RssAnon"), open_entries(pid, "fd"));
    let warm = rounds.div_ceil(10);
    (0..warm).for_each(|number| round(server, number));
    server.ping();
    let before = in_use();
    (warm..warm + rounds).for_each(|number| round(server, number));
    server.ping();
    println!("after the last reply, KiB and descriptors are {:?}", in_use());
    // Clean-up goes on after a reply, and holds files open until it is done. A leak stays.
    let after = super::wait_for(&format!("KiB and descriptors to return to {before:?}"), || {
        Some(in_use()).filter(|after| after.0 <= before.0 + 1024 && after.1 <= before.1)
    });
    println!("{rounds} rounds: KiB and descriptors went from {before:?} to {after:?}");
}

/// Runs `work` for each item on a thread of its own, all released together.
pub fn together<I: Send, T: Send>(
    items: impl IntoIterator<Item = I>,
    work: impl Fn(I) -> T + Sync,
) -> Vec<T> {
    let items: Vec<_> = items.into_iter().collect();
    let start = Barrier::new(items.len());
    thread::scope(|scope| {
        let spawn = |item| {
            scope.spawn(|| {
                start.wait();
                work(item)
            })
        };
        let threads: Vec<_> = items.into_iter().map(spawn).collect();
        threads.into_iter().map(|t| t.join().unwrap()).collect()
    })
}

/// The size of the files in a folder.
pub fn bytes_in(folder: &std::path::Path) -> usize {
    let size = |node| if let super::Node::File(bytes) = node { bytes.len() } else { 0 };
    super::tree(folder).into_values().map(size).sum()
}

/// Enough files for a search to have them indexed. The one at [`indexed_path`] `n` reads `alpha n`.
pub fn fill_for_indexing(scratch: &super::Scratch) {
    for number in 0..4400 {
        scratch.write(indexed_path(number), format!("alpha {number}\n"));
    }
}

pub fn indexed_path(number: usize) -> String {
    format!("d{}/{number}.txt", number % 40)
}
