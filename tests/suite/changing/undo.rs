//! The history of changes, undo and retention.

use std::time::{Duration, SystemTime};

use super::*;

fn history(scratch: &Scratch) -> Vec<Value> {
    serde_json::from_value(scratch.admin(&["changes", "--json"]).ok().json()).unwrap()
}

#[track_caller]
fn change(server: &mut Client, change: Value) -> String {
    edit(server, json!([change])).outcome("SUCCEEDED").text("change_id").to_owned()
}

#[test]
fn a_deleted_file_comes_back_with_its_bytes_and_mode() {
    let (scratch, mut server) = allowed(&[]);
    scratch.write("d/data", b"\0\xFF\r\n");
    #[cfg(unix)]
    for (path, mode) in [("d/data", 0o640), ("d", 0o750)] {
        scratch.chmod(path, mode);
    }
    change(&mut server, deleting("d"));
    assert!(!scratch.exists("d"));
    scratch.admin(&["undo"]).ok().says("d/data");
    assert_eq!(scratch.bytes("d/data"), b"\0\xFF\r\n");
    #[cfg(unix)]
    assert_eq!((scratch.mode("d/data"), scratch.mode("d")), (0o640, 0o750));
}

#[test]
fn an_undo_is_a_change_that_can_be_undone() {
    let (scratch, mut server) = allowed(&[("f", "a")]);
    scratch.admin(&["undo"]).exits(1).says("no change");
    let id = change(&mut server, replacing("f", "a", "b"));
    scratch.admin(&["undo", &id[..12]]).ok();
    let listed = history(&scratch);
    assert_eq!(
        (&listed[1]["undoes"], &listed[0]["undone_by"]),
        (&json!(id), &listed[1]["change_id"])
    );
    scratch.admin(&["undo", &id]).exits(1).says("undone already");
    assert_eq!(scratch.read("f"), "a");
    scratch.admin(&["redo"]).ok();
    assert_eq!((scratch.read("f"), &history(&scratch)[0]["undone_by"]), ("b".into(), &Value::Null));
    assert_eq!(
        scratch
            .audit()
            .iter()
            .filter(|line| line["tool"] == "admin" && line["success"] == true)
            .count(),
        2
    );
    scratch.admin(&["undo", "chg_"]).exits(1).says("more of the id");
}

#[test]
fn undo_never_overwrites_later_work() {
    let (scratch, mut server) = allowed(&[("a", "1"), ("b", "1"), ("c", "1")]);
    let changes = json!([replacing("a", "1", "2"), deleting("b"), moving("c", "d")]);
    let first = edit(&mut server, changes).text("change_id").to_owned();
    for (path, left) in [("a", Some("2")), ("b", None), ("c", None)] {
        scratch.write(path, "theirs");
        let theirs = scratch.tree();
        scratch.admin(&["undo", &first]).exits(1).says(&format!("{path} has changed"));
        assert_eq!(scratch.tree(), theirs);
        match left {
            Some(content) => drop(scratch.write(path, content)),
            None => std::fs::remove_file(scratch.path(path)).unwrap(),
        }
    }
    change(&mut server, creating("unrelated", ""));
    scratch.admin(&["undo", &first]).ok();
    assert_eq!(scratch.tree().into_keys().collect::<Vec<_>>(), ["a", "b", "c", "unrelated"]);
}

#[test]
fn a_refused_undo_names_the_change_to_undo_first() {
    let (scratch, mut server) = allowed(&[("f", "1")]);
    let ids = [("1", "2"), ("2", "3"), ("3", "4")]
        .map(|(old, new)| change(&mut server, replacing("f", old, new)));
    change(&mut server, creating("unrelated", ""));
    for later in [&ids[2], &ids[1]] {
        scratch.admin(&["undo", &ids[0]]).exits(1).says(&later[..12]);
        scratch.admin(&["undo", later]).ok();
    }
    scratch.admin(&["undo", &ids[0]]).ok();
    assert_eq!(scratch.read("f"), "1");
}

#[test]
fn undo_keeps_a_folder_in_use_and_remakes_one_that_is_gone() {
    let (scratch, mut server) = allowed(&[("old/f", "x")]);
    edit(&mut server, json!([moving("old/f", "new/deep/f")])).outcome("SUCCEEDED");
    scratch.write("new/theirs", "");
    std::fs::remove_dir(scratch.path("old")).unwrap();
    scratch.admin(&["undo"]).ok();
    assert_eq!(
        scratch.tree().into_keys().collect::<Vec<_>>(),
        ["new", "new/theirs", "old", "old/f"]
    );
}

#[test]
fn a_command_of_the_agents_cannot_undo() {
    let (scratch, mut server) = allowed(&[("f", "a")]);
    change(&mut server, replacing("f", "a", "b"));
    crate::support::run(scratch.admin_command(&["undo"]).env("TOOLHUB_CHILD", "1"), "").exits(1);
    assert_eq!(scratch.read("f"), "b");
}

#[test]
fn a_small_edit_of_a_large_file_keeps_little() {
    let half = "filler\n".repeat(100_000);
    let (scratch, mut server) = allowed(&[("f", &format!("{half}old{half}"))]);
    change(&mut server, replacing("f", "old", "new"));
    assert!(scratch.bytes(scratch.state.join("journal/current.log")).len() < 2000);
    scratch.admin(&["undo"]).ok();
    assert!(scratch.read("f") == format!("{half}old{half}"));
}

#[test]
fn retention_drops_the_oldest_and_keeps_the_latest() {
    let scratch = Scratch::with_config(
        "filesystem: {default-action: allow}\nretention: {max-mib: 3, days: 2}",
    );
    let mut server = scratch.serve();
    let ids = [1, 1, 1, 1, 1, 4].map(|mib| {
        scratch.write("f", vec![b'x'; mib << 20]);
        change(&mut server, deleting("f"))
    });
    let kept = || {
        history(&scratch)
            .iter()
            .map(|listed| listed["change_id"].as_str().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    assert_eq!(kept(), ids[3..]);
    scratch.admin(&["prune"]).ok();
    assert_eq!(kept(), ids[5..]);
    scratch.admin(&["undo", &ids[0]]).exits(1);
    scratch.admin(&["undo"]).ok();
    assert_eq!(scratch.bytes("f").len(), 4 << 20);

    for file in std::fs::read_dir(scratch.state.join("journal")).unwrap() {
        let file = std::fs::File::options().write(true).open(file.unwrap().path()).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_secs(3 * 24 * 3600)).unwrap();
    }
    scratch.admin(&["prune"]).ok();
    assert_eq!(kept(), [""; 0]);
    assert_eq!([change(&mut server, deleting("f"))], *kept());
}

#[test]
fn a_damaged_or_newer_journal_is_named_and_left_alone() {
    let (scratch, mut server) = allowed(&[("f", "old")]);
    change(&mut server, replacing("f", "old", "new"));
    let log = scratch.state.join("journal/current.log");
    let good = scratch.read(&log);
    for bad in [
        good.replacen("changes 2", "changes 3", 1),
        good[..good.len() - 1].to_owned(),
        String::new(),
    ] {
        scratch.write(&log, &bad);
        edit(&mut server, json!([deleting("f")]))
            .fails("STATE_DAMAGED")
            .says("journal/current.log");
        scratch.admin(&["undo"]).exits(2).says("journal/current.log");
        assert_eq!(scratch.read(&log), bad);
    }
    scratch.write(&log, format!("{}odd", good.strip_suffix("new").unwrap()));
    scratch.admin(&["undo"]).exits(2).says("damaged");
    assert_eq!(scratch.read("f"), "new");
}

#[test]
fn what_a_power_cut_can_do_to_the_journal_loses_no_change() {
    let (scratch, mut server) = allowed(&[("f", "1")]);
    let log = scratch.state.join("journal/current.log");
    change(&mut server, replacing("f", "1", "2"));
    let early = scratch.read(&log);
    change(&mut server, replacing("f", "2", "3"));
    change(&mut server, replacing("f", "3", "4"));
    let late = scratch.read(&log);
    let stale_header = format!("{early}{}", &late[early.len()..]);
    for damaged in [stale_header, format!("{late}{}", &early[64..200]), format!("{late}\0\0\0\0")] {
        scratch.write(&log, damaged);
        assert_eq!((history(&scratch).len(), scratch.read("f")), (3, "4".into()));
        assert_eq!(scratch.read(&log), late);
    }
}

#[cfg(unix)]
#[test]
fn an_empty_read_only_folder_comes_back_with_its_mode() {
    let (scratch, mut server) = allowed(&[]);
    scratch.mkdir("d");
    scratch.chmod("d", 0o555);
    change(&mut server, moving("d", "e"));
    assert_eq!(scratch.mode("e"), 0o555);
    change(&mut server, deleting("e"));
    scratch.admin(&["undo"]).ok();
    assert_eq!(scratch.mode("e"), 0o555);
}
