//! The freshness property again, where the kernel must give change notifications and the test may
//! mount; and what those notifications save `git_status`.

#[path = "../suite/freshness/outside_changes.rs"]
mod outside_changes;
#[path = "../suite/freshness/property.rs"]
mod property;

use super::*;
use crate::support::{run, wait_until};

#[test]
fn no_answer_is_ever_stale_even_after_a_mount() {
    const INSIDE: &str = "TOOLHUB_TEST_IN_MOUNT_NAMESPACE";
    if std::env::var_os(INSIDE).is_some() {
        return property::check(property::Demands::MountsAndNotifications);
    }
    let mut again = Command::new("unshare");
    again.arg("-rm").arg(std::env::current_exe().unwrap()).env(INSIDE, "1");
    let output = again.args(["--exact", std::thread::current().name().unwrap()]).output().unwrap();
    let said = String::from_utf8_lossy(&output.stdout);
    assert!(said.contains(" 1 passed"), "{said}{}", String::from_utf8_lossy(&output.stderr));
}

#[test]
fn git_is_asked_only_about_what_has_changed() {
    let scratch = Scratch::new();
    let real = run(scratch.command("sh").args(["-c", "command -v git"]), "").ok().stdout;
    let (log, bin) = (scratch.root.join("log"), scratch.root.join("bin"));
    let note = format!("echo \"$*\" >> {}\nexec {} \"$@\"", log.display(), real.trim());
    scratch.script(bin.join("git"), &note);
    scratch.configure(&format!("execution: {{path: [{}]}}", bin.display()));
    for number in 0..2100 {
        scratch.write(format!("d{}/{number}", number % 10), "old\n");
    }
    scratch.write(".gitignore", "node_modules\n");
    scratch.commit("First");
    let mut server = scratch.serve();
    // The status, and the paths of each `git status` that it took.
    let mut status = || {
        scratch.write(&log, "");
        let raw = server.call("git_status", json!({})).ok().text("raw").to_owned();
        assert_eq!(raw, scratch.git(&["--no-optional-locks", "status", "--porcelain", "--branch"]));
        let asked = scratch.read(&log);
        let paths =
            asked.lines().filter_map(|line| line.split_once("--ignore-submodules=dirty --"));
        paths.map(|(_, paths)| paths.trim().to_owned()).collect::<Vec<_>>()
    };
    wait_until("a status that needs no git", || status().is_empty());

    scratch.git(&["update-index", "--force-write-index"]);
    assert!(status().iter().all(|paths| !paths.is_empty()));
    scratch.write("d1/1", "newer\n");
    scratch.write("new/deep/file", "");
    scratch.write("node_modules/a/b.js", "");
    assert_eq!(status(), ["d1/1 new"]);
    assert_eq!(status(), [""; 0]);

    scratch.git(&["update-index", "--add", "node_modules/a/b.js"]);
    assert_eq!(status(), ["d1/1 new node_modules node_modules/a/b.js"]);
    scratch.write("node_modules/a/b.js", "tracked in an ignored folder\n");
    assert!(status()[0].contains("node_modules"));

    scratch.write("d2/.gitignore", "");
    assert!(status()[0].contains(" d2 "));
    scratch.write(scratch.home.join(".config/git/ignore"), "new\n");
    assert_eq!(status(), [""]);
}
