//! Names that cannot be made, or that cannot have been meant.

use super::*;

#[test]
fn such_a_name_is_refused_before_anyone_is_asked() {
    let long = "x".repeat(300);
    let scratch = Scratch::new();
    scratch.write("f", "a");
    let (mut server, before) = (scratch.serve(), scratch.tree());
    for (change, says) in [
        (creating(&long, ""), "cannot be a name"),
        (creating(&format!("new/{long}"), ""), "cannot be a name"),
        (creating(&format!("new/{long}/f"), ""), "cannot be a name"),
        (moving("f", &format!("new/{long}")), "cannot be a name"),
        (creating("~/.bashrc", ""), "home folder"),
        (moving("f", "~/f"), "home folder"),
        #[cfg(unix)]
        (creating("file:///srv/f", ""), "URL"),
        (creating("new/", ""), "names a folder"),
        (moving("f", "new/"), "names a folder"),
    ] {
        edit(&mut server, json!([change])).fails("INVALID_PATH").says(says);
    }
    server
        .call("filesystem_write_file", json!({"path": "new/", "content": ""}))
        .fails("INVALID_PATH");
    assert_eq!((scratch.tree(), scratch.requests()), (before, vec![]));
}

#[test]
fn names_close_to_those_are_made() {
    let (scratch, mut server) = allowed(&[("d/f", "a"), ("~/old", "")]);
    let long = format!("new/{}", "x".repeat(120));
    let changes = json!([
        creating(&long, ""),
        creating("~/new", ""),
        creating("~lock", ""),
        moving("d/", "e/")
    ]);
    edit(&mut server, changes).outcome("SUCCEEDED");
    assert!([&long, "~/new", "~lock", "e/f"].iter().all(|path| scratch.exists(path)));
}

#[cfg(target_os = "linux")]
#[test]
fn a_folder_with_a_name_that_is_not_text_is_refused_for_that_reason() {
    use std::os::unix::ffi::OsStrExt;
    let (scratch, mut server) = allowed(&[("d/f", "a")]);
    scratch.write(std::ffi::OsStr::from_bytes(b"d/a\xF1o"), "");
    for change in [deleting("d"), moving("d", "e")] {
        edit(&mut server, json!([change])).fails("INVALID_PATH").says("not UTF-8");
    }
    assert_eq!(scratch.read("d/f"), "a");
}

#[cfg(unix)]
#[test]
fn a_folder_that_cannot_be_listed_does_not_hold_up_later_changes() {
    let (scratch, mut server) = allowed(&[("drop/old", "")]);
    scratch.chmod("drop", 0o300);
    // Root can list it all the same.
    let can_list = scratch.path("drop").read_dir().is_ok();
    edit(&mut server, json!([creating("drop/new", "")])).outcome(if can_list {
        "SUCCEEDED"
    } else {
        "FAILED"
    });
    edit(&mut server, json!([creating("next", "")])).outcome("SUCCEEDED");
    assert_eq!(scratch.exists("drop/new"), can_list);
    scratch.chmod("drop", 0o700);
}

#[test]
fn two_new_names_that_the_disk_takes_for_one_are_refused_beforehand() {
    let (scratch, mut server) = allowed(&[("probe", "")]);
    edit(&mut server, json!([creating("d/\u{e9}", "1"), creating("d/e\u{301}", "2")]))
        .fails("INVALID_PATH");
    let reply = edit(&mut server, json!([creating("n.txt", "1"), creating("N.txt", "2")]));
    if scratch.exists("PROBE") {
        reply.fails("INVALID_PATH").says("one file");
        assert_eq!(scratch.tree().len(), 1);
    } else {
        reply.outcome("SUCCEEDED");
    }
}
