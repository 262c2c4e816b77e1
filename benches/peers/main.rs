//! ToolHub beside its peers, over real stdio: `cargo bench -- [GROUP…]`. `docs/benchmarks.md` has
//! the method and the current table. It needs Debian, with go, npm, pip, bubblewrap, socat and sshd.

mod bench;
mod changing;
mod checkpoints;
mod client;
mod commands;
mod console;
mod gate;
mod git;
mod indexed_peers;
mod network;
mod protocol;
mod reading;
mod responsiveness;
mod searching;
mod ssh;
mod staging;
mod supplies;
mod table;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitCode;
use std::time::Instant;

use bench::Bench;

type Group = (&'static str, fn(&Bench));

const GROUPS: &[Group] = &[
    ("protocol", protocol::run),
    ("reading", reading::run),
    ("searching", searching::run),
    ("changing", changing::run),
    ("git", git::run),
    ("commands", commands::run),
    ("responsiveness", responsiveness::run),
    ("staging", staging::run),
    ("commit", staging::commit),
    ("checkpoints", checkpoints::run),
    ("network", network::run),
    ("ssh", ssh::run),
    ("gate", gate::run),
    ("console", console::run),
    (TENFOLD, tenfold),
];

/// It takes minutes and several GB to prepare, so it runs only when it is named.
const TENFOLD: &str = "tenfold";

fn tenfold(bench: &Bench) {
    let root = bench.supplies.tenfold();
    // One attempt by a peer takes seconds. This is the last group, so no other is affected.
    table::MOST_ROUNDS.store(3, std::sync::atomic::Ordering::Relaxed);
    searching::run_on(bench, TENFOLD, root.clone());
    git::statuses(bench, TENFOLD, &root);
    staging::staged_true(bench, TENFOLD, &root);
}

fn main() -> ExitCode {
    let wanted: Vec<String> = std::env::args().skip(1).filter(|arg| arg != "--bench").collect();
    let names: Vec<&str> = GROUPS.iter().map(|(name, _)| *name).collect();
    for name in &wanted {
        assert!(names.contains(&name.as_str()), "no group {name}; there are {names:?}");
    }
    let (bench, mut status) = (Bench::new(), ExitCode::SUCCESS);
    for (name, run) in GROUPS {
        if wanted.is_empty() && *name != TENFOLD || wanted.iter().any(|wanted| wanted == name) {
            table::heading(name);
            let began = Instant::now();
            // A wrong answer ends its group, and the later groups still run.
            if catch_unwind(AssertUnwindSafe(|| run(&bench))).is_err() {
                status = ExitCode::FAILURE;
            }
            eprintln!("{name} took {} s", began.elapsed().as_secs());
        }
    }
    status
}
