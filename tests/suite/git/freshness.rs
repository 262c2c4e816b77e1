//! The private copy of the index never changes an answer. `crate::freshness` has the random changes.

use std::fs::{self, File};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::*;
use crate::support::wait_until;

#[cfg(unix)]
fn long_ago() -> SystemTime {
    UNIX_EPOCH + Duration::from_secs(1_000_000_000)
}

fn write_as_of(scratch: &Scratch, path: &str, content: &str, time: SystemTime) {
    let file = File::options().write(true).open(scratch.write(path, content));
    file.unwrap().set_modified(time).unwrap();
}

/// Calls for status until a new second is well under way, and once more.
fn settle(server: &mut Client) {
    let now = || SystemTime::now().duration_since(UNIX_EPOCH).unwrap();
    let then = Duration::from_secs(now().as_secs() + 1) + Duration::from_millis(100);
    wait_until("the next second", || now() > then);
    server.call("git_status", json!({})).ok();
}

#[test]
fn a_same_size_edit_in_the_second_of_a_commit_shows() {
    let scratch = Scratch::new();
    let now = SystemTime::now();
    write_as_of(&scratch, "a.txt", "one\n", now);
    scratch.commit("First");
    write_as_of(&scratch, "a.txt", "two\n", now);
    File::options()
        .write(true)
        .open(scratch.path(".git/index"))
        .unwrap()
        .set_modified(now)
        .unwrap();
    let mut server = scratch.serve();
    settle(&mut server);
    assert_eq!(raw(&mut server, "git_status", json!({})), "## main\n M a.txt\n");
}

#[cfg(unix)]
#[test]
fn changes_hidden_within_the_second_of_a_refresh_show() {
    let scratch = Scratch::new();
    let age_folder = || File::open(scratch.path("dir")).unwrap().set_modified(long_ago()).unwrap();
    write_as_of(&scratch, "dir/a.txt", "one\n", long_ago());
    scratch.commit("First");
    let mut server = scratch.serve();
    settle(&mut server);
    write_as_of(&scratch, "dir/a.txt", "one\n", long_ago());
    age_folder();
    assert_eq!(raw(&mut server, "git_status", json!({})), "## main\n");
    write_as_of(&scratch, "dir/a.txt", "two\n", long_ago());
    scratch.write("dir/new.txt", "");
    age_folder();
    assert_eq!(
        raw(&mut server, "git_status", json!({})),
        "## main\n M dir/a.txt\n?? dir/new.txt\n"
    );
}

#[test]
fn the_private_files_can_be_deleted_between_calls() {
    let scratch = repository();
    let mut server = scratch.serve();
    settle(&mut server);
    fs::remove_dir_all(scratch.state.join("git")).unwrap();
    append(&scratch, "a.txt", "more\n");
    assert_agrees_with_git(&scratch, &mut server);
}

#[test]
fn an_index_that_was_cut_short_is_an_error() {
    let scratch = repository();
    let (mut server, index) = (scratch.serve(), scratch.bytes(".git/index"));
    for length in [0, 20] {
        scratch.write(".git/index", &index[..length]);
        server.call("git_status", json!({})).fails("GIT_FAILED");
    }
    scratch.write(".git/index", index);
    assert_agrees_with_git(&scratch, &mut server);
}

#[test]
fn the_temporary_files_of_a_change_under_way_are_in_no_answer() {
    let scratch = Scratch::new();
    scratch.write("sub/old", "old\n");
    scratch.commit("first");
    for name in ["sub/plain", "sub/.toolhub-chg_0123456789ab-0.tmp"] {
        scratch.write(name, "needle\n");
    }
    let mut server = scratch.serve();
    for (tool, arguments) in [
        ("git_status", json!({})),
        ("git_diff", json!({"untracked": true})),
        ("filesystem_list_directory", json!({"path": "sub"})),
        ("filesystem_find", json!({"glob": "*"})),
        ("filesystem_search", json!({"pattern": "needle"})),
    ] {
        let answer = server.call(tool, arguments).ok().to_string();
        assert!(answer.contains("plain") && !answer.contains("chg_"), "{tool}: {answer}");
    }
}
