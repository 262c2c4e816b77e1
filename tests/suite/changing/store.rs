//! Large content lives in the store for as long as a request or the journal needs it.

use super::*;
use crate::support::tree;

fn objects(scratch: &Scratch) -> usize {
    tree(&scratch.state).keys().filter(|name| name.starts_with("store/objects/")).count()
}

fn large(word: &str) -> String {
    format!("{word}\n").repeat(50_000)
}

#[test]
fn a_request_keeps_its_content_until_it_is_closed() {
    let scratch = Scratch::new();
    scratch.write("f", large("old"));
    let mut server = scratch.serve();
    let mut ask =
        |word| server.ask("filesystem_write_file", json!({"path": "f", "content": large(word)}));
    let (rejected, approved) = (ask("bad"), ask("new"));
    assert_eq!(ask("new"), approved);
    scratch.admin(&["prune"]).ok();
    assert_eq!(objects(&scratch), 3);
    scratch.admin(&["reject", &rejected]).ok();
    scratch.admin(&["prune"]).ok();
    assert_eq!(objects(&scratch), 2);
    scratch.approve(&approved).says("+new");
    scratch.serve().resume(&approved).outcome("SUCCEEDED");
    scratch.admin(&["prune"]).ok();
    scratch.admin(&["undo"]).ok();
    assert!(scratch.read("f") == large("old"));
}

#[test]
fn content_goes_when_retention_drops_its_change() {
    let scratch =
        Scratch::with_config("filesystem: {default-action: allow}\nretention: {max-mib: 1}");
    let mut server = scratch.serve();
    for round in 0..12 {
        scratch.write("f", large(&format!("{round:04}")));
        edit(&mut server, json!([deleting("f")])).outcome("SUCCEEDED");
    }
    assert!((3..=6).contains(&objects(&scratch)), "{}", objects(&scratch));
    scratch.admin(&["undo"]).ok();
    assert!(scratch.read("f") == large("0011"));
}

#[test]
fn damaged_content_is_never_restored() {
    let (scratch, mut server) = allowed(&[("f", &large("old"))]);
    edit(&mut server, json!([deleting("f")])).outcome("SUCCEEDED");
    let object = std::fs::read_dir(scratch.state.join("store/objects")).unwrap().next().unwrap();
    scratch.write(object.unwrap().path(), large("odd"));
    scratch.admin(&["undo"]).exits(2).says("damaged");
    assert!(scratch.tree().is_empty());
}

#[cfg(target_os = "linux")]
#[test]
fn a_large_change_is_not_held_in_memory() {
    let (scratch, mut server) = allowed(&[]);
    for file in 0..48_u8 {
        scratch.write(format!("d/{file}"), vec![file; 2 << 20]);
    }
    edit(&mut server, json!([moving("d", "e")])).outcome("SUCCEEDED");
    edit(&mut server, json!([deleting("e")])).outcome("SUCCEEDED");
    crate::support::stress::assert_peak_memory_below(server.pid(), 64);
    scratch.admin(&["rewind", "--since", "1h", "--yes"]).ok();
    assert!(scratch.bytes("d/47") == vec![47; 2 << 20]);
}
