//! Allowed changes, with fsync, undo and audit all on. The peers do none of the three.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::bench::{ALLOW_CHANGES, Bench, source_text, whole, whole_saying};
use crate::client::Client;
use crate::table::{Case, Goal};

const KIB: usize = 1 << 10;

pub fn run(bench: &Bench) {
    edit_one_line(bench, 1, 60, Goal::Faster(2.0));
    edit_one_line(bench, 10, 10, Goal::None);
    write(bench, 4, Goal::WithinFloor(3.0));
    write(bench, 40, Goal::None);
    many_files(bench);
    many_hunks(bench);
    large_diffs(bench);
}

/// What marks a line as edited in this round, and what marked it before.
fn marks(round: usize) -> (String, String) {
    (format!("mark {round};"), format!("mark {};", round + 1))
}

fn edit_one_line(bench: &Bench, mib: usize, rounds: usize, goal: Goal) {
    let root = bench.folder();
    let half = source_text(mib * KIB * KIB / 2, 0);
    let text = |mark: &str| format!("{half}{mark}\n{half}");
    let (mut ours, mut peer) =
        (bench.hub(&root, ALLOW_CHANGES).start(), Client::start(&mut bench.rust_fs(&root)));
    let edited = |name: &str, round, edit: &mut dyn FnMut(&Path, &str, &str) -> Duration| {
        let (path, (old, new)) = (root.join(name), marks(round));
        if round == 0 {
            fs::write(&path, text(&old)).unwrap();
        }
        let took = edit(&path, &old, &new);
        assert!(fs::read_to_string(path).unwrap() == text(&new));
        took
    };
    Case::new(format!("One-line edit of {mib} MiB"), rounds, goal)
        .ours(|round| {
            edited("ours", round, &mut |path, old, new| {
                edit(&mut ours, [json!({"path": path, "old_text": old, "new_text": new})])
            })
        })
        .peer("rust-fs", |round| {
            edited("peer", round, &mut |path, old, new| peer_edit(&mut peer, path, [(old, new)]))
        })
        .floor("durable write", |_| replace_durably(&root.join("floor"), &text("")))
        .measure()
        .print_with_memory(ours.peak_mib(), None);
}

fn write(bench: &Bench, kib: usize, goal: Goal) {
    let root = bench.folder();
    let (mut ours, mut peers) = (bench.hub(&root, ALLOW_CHANGES).start(), bench.file_peers(&root));
    let written = |client: &mut Client, tool, round| {
        let (path, text) = (root.join(client.pid().to_string()), source_text(kib * KIB, round));
        let took = client.call(tool, json!({"path": path, "content": text})).took;
        assert!(fs::read_to_string(path).unwrap() == text);
        took
    };
    Case::new(format!("Write {kib} KiB"), 200, goal)
        .ours(|round| written(&mut ours, "filesystem_write_file", round))
        .peers(&mut peers, |peer, round| written(peer, "write_file", round))
        .floor("durable write", |round| {
            replace_durably(&root.join("floor"), &source_text(kib * KIB, round))
        })
        .measure()
        .print();
}

fn many_files(bench: &Bench) {
    const FILES: usize = 1000;
    let root = bench.folder();
    let body = source_text(4 * KIB, 0);
    let paths = |owner: &str| {
        (0..FILES).map(|index| root.join(format!("{owner}-{index}"))).collect::<Vec<_>>()
    };
    let (our_paths, peer_paths) = (paths("ours"), paths("peer"));
    let all_marked = |paths: &[_], mark: &str| {
        paths.iter().all(|path| fs::read_to_string(path).unwrap().starts_with(mark))
    };
    for path in our_paths.iter().chain(&peer_paths) {
        fs::write(path, format!("{}\n{body}", marks(0).0)).unwrap();
    }
    let hub = bench.hub(&root, ALLOW_CHANGES);
    let (mut ours, mut peer) = (hub.start(), Client::start(&mut bench.rust_fs(&root)));
    Case::new("Edit 1,000 files (the peer in 1,000 calls)", 3, Goal::None)
        .ours(|round| {
            let (old, new) = marks(round);
            let took = edit(
                &mut ours,
                our_paths
                    .iter()
                    .map(|path| json!({"path": path, "old_text": old, "new_text": new})),
            );
            assert!(all_marked(&our_paths, &new));
            took
        })
        .peer("rust-fs", |round| {
            let (old, new) = marks(round);
            let took =
                peer_paths.iter().map(|path| peer_edit(&mut peer, path, [(&*old, &*new)])).sum();
            assert!(all_marked(&peer_paths, &new));
            took
        })
        .floor("durable writes", |_| {
            paths("floor").iter().map(|path| replace_durably(path, &body)).sum()
        })
        .measure()
        .print_with_memory(ours.peak_mib(), None);
    Case::new("Admin `undo` of those 1,000 files", 3, Goal::None)
        .ours(|round| {
            let took = whole(hub.admin(&["undo"])).0;
            assert!(all_marked(&our_paths, &marks(3 - round).0));
            took
        })
        .measure()
        .print();
}

fn many_hunks(bench: &Bench) {
    let root = bench.folder();
    let old = source_text(KIB * KIB, 0);
    let lines: Vec<&str> = old.split_inclusive('\n').collect();
    let step = lines.len() / 500;
    let edits: Vec<_> = lines
        .iter()
        .step_by(step)
        .take(500)
        .map(|line| (*line, line.replace("let", "const")))
        .collect();
    let new: String = lines
        .iter()
        .map(|line| edits.iter().find(|edit| edit.0 == *line).map_or(*line, |edit| &edit.1))
        .collect();
    let patch = diffy::DiffOptions::new()
        .set_original_filename("hunks")
        .set_modified_filename("hunks")
        .create_patch(&old, &new)
        .to_string();
    let path = root.join("hunks");
    let patched = |apply: &mut dyn FnMut() -> Duration| {
        fs::write(&path, &old).unwrap();
        let took = apply();
        assert!(fs::read_to_string(&path).unwrap() == new);
        took
    };
    let (mut ours, mut peer) =
        (bench.hub(&root, ALLOW_CHANGES).start(), Client::start(&mut bench.rust_fs(&root)));
    Case::new("Patch of 500 hunks on 1 MiB (the peer with 500 edits)", 7, Goal::None)
        .ours(|_| {
            patched(&mut || {
                ours.call("filesystem_apply_patch", json!({"path": "hunks", "patch": patch}))
                    .having("additions", 500)
            })
        })
        .peer("rust-fs", |_| {
            patched(&mut || {
                peer_edit(&mut peer, &path, edits.iter().map(|(old, new)| (*old, &**new)))
            })
        })
        .measure()
        .print_with_memory(ours.peak_mib(), None);
}

/// Asking for a change, and showing it to the person, who always sees the whole diff.
fn large_diffs(bench: &Bench) {
    let root = bench.folder();
    let size = 16 * KIB * KIB - KIB;
    let old = source_text(size, 0);
    fs::write(root.join("large"), &old).unwrap();
    let hub = bench.hub(&root, "");
    let mut ours = hub.start();
    let one_line = |round| old.replacen("value_200000 ", &format!("item {} ", round + 1), 1);
    let unrelated = |round| source_text(size, round + 1);
    let cases: [(&str, &dyn Fn(usize) -> String); 2] =
        [("one line", &one_line), ("every line", &unrelated)];
    for (name, content) in cases {
        Case::new(format!("Request and `show` a 16 MiB write, {name} new"), 3, Goal::None)
            .ours(|round| {
                let asked = ours.call(
                    "filesystem_write_file",
                    json!({"path": "large", "content": content(round)}),
                );
                asked.took
                    + whole_saying(
                        hub.admin(&["show", asked.string("request_id")]),
                        &format!("item {}", round + 1),
                    )
            })
            .measure()
            .print_with_memory(ours.peak_mib(), None);
    }
}

fn edit(ours: &mut Client, changes: impl IntoIterator<Item = Value>) -> Duration {
    ours.call("filesystem_edit", json!({"changes": Value::from_iter(changes)}))
        .having("outcome", "SUCCEEDED")
}

fn peer_edit<'a>(
    peer: &mut Client,
    path: &Path,
    edits: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> Duration {
    let edits: Value =
        edits.into_iter().map(|(old, new)| json!({"oldText": old, "newText": new})).collect();
    peer.call("edit_file", json!({"path": path, "edits": edits})).saying("@@")
}

/// Temp file, fsync, rename, and an fsync of the folder: the least that a safe write can do.
fn replace_durably(path: &Path, text: &str) -> Duration {
    let (began, temporary) = (Instant::now(), path.with_extension("new"));
    let mut file = File::create(&temporary).unwrap();
    file.write_all(text.as_bytes()).and_then(|()| file.sync_all()).unwrap();
    fs::rename(temporary, path).unwrap();
    File::open(path.parent().unwrap()).unwrap().sync_all().unwrap();
    began.elapsed()
}
