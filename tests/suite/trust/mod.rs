//! The promises under stress: layering, races, endurance, limits, and state from earlier versions.

mod circles;
#[cfg(unix)]
mod compatibility;
#[cfg(target_os = "linux")]
mod endurance;
mod layers;
mod limits;
mod races;
mod source;

/// The `long` size if `TOOLHUB_TEST_LONG` is set, else the `quick` one.
fn size(quick: usize, long: usize) -> usize {
    match std::env::var_os("TOOLHUB_TEST_LONG") {
        Some(_) => long,
        None => quick,
    }
}

/// A line of `/proc/PID/status` that counts KiB, such as `RssAnon` or the peak `VmHWM`.
#[cfg(target_os = "linux")]
fn memory_kib(pid: u32, field: &str) -> usize {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let line = status.lines().find(|line| line.starts_with(field)).unwrap();
    line.split_whitespace().nth(1).unwrap().parse().unwrap()
}
