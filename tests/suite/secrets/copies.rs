//! A credential that has been copied into an ordinary file.

use std::thread;
use std::time::Duration;

use serde_json::json;

use super::{MARKER, SECRET, workspace};
use crate::support::Scratch;

#[test]
fn a_search_cannot_tell_a_right_guess_from_a_wrong_one() {
    let scratch = workspace();
    scratch.write("notes.txt", format!("above\nTOKEN={SECRET} here\nbelow\n"));
    scratch.write("long.txt", format!("{0} TOKEN={SECRET} {0}\n", "-".repeat(300_000)));
    let mut server = scratch.serve();
    let patterns = [
        "GUESS",
        "TOKEN=GUESS",
        "masked|GUESS",
        "TOKEN=[^G]",
        "below|GUESS",
        "above|GUESS",
        "^-|GUESS",
    ];
    for pattern in patterns {
        for output in ["lines", "count", "files"] {
            let [right, wrong] = [("fake-Z", "f"), ("fake-Y", "g")].map(|(guess, letter)| {
                let pattern = pattern.replace("GUESS", guess).replace('G', letter);
                let search = json!({"pattern": pattern, "output": output, "context": 1});
                server.call("filesystem_search", search).ok().fields
            });
            assert_eq!(right, wrong, "{pattern}");
        }
    }
    for pattern in ["^TOKEN=.*", "here$"] {
        let found = server.call("filesystem_search", json!({"pattern": pattern}));
        assert_eq!(found["matches"], format!("notes.txt:2:TOKEN={MARKER} here\n"));
    }
}

#[test]
fn no_cut_of_a_line_shows_part_of_a_credential() {
    let scratch = workspace();
    scratch.write("notes.txt", format!("<{SECRET}>"));
    let lines = (490..500).map(|gap| format!("#{}{SECRET}{}\n", " ".repeat(gap), " ".repeat(600)));
    scratch.write("long.txt", lines.collect::<String>());
    let mut server = scratch.serve();
    let pieces = (0..4).map(|piece| {
        let read = json!({"path": "notes.txt", "start_byte": 3 * piece, "max_bytes": 3});
        server.call("filesystem_read_file", read).text("content").replace(MARKER, "*")
    });
    assert_eq!(pieces.collect::<Vec<_>>(), ["<*", "*", "*", "*>"]);
    let found = server.call("filesystem_search", json!({"pattern": "#"}));
    assert!(found["count"] == 10 && !found.text("matches").contains(" fa"), "{found}");
}

#[test]
fn masking_keeps_a_result_within_its_limit() {
    let scratch = workspace();
    scratch.write(".gitignore", ".env.local\n");
    scratch.write("notes.txt", "");
    scratch.commit("First");
    scratch.write("notes.txt", format!("{}\n", format!("a {SECRET} ").repeat(50)).repeat(200));
    let mut server = scratch.serve();
    for (tool, arguments) in [
        ("filesystem_read_file", json!({"path": "notes.txt", "max_lines": 200})),
        ("filesystem_search", json!({"pattern": "^a"})),
        ("git_diff", json!({})),
    ] {
        let reply = server.call(tool, arguments).ok();
        let block = reply.result["content"][0]["text"].as_str().unwrap();
        assert!((25_000..=40_000).contains(&block.len()), "{tool}: {} bytes", block.len());
        assert!(block.contains(MARKER) && !block.contains("fake"), "{tool}");
    }
}

#[test]
fn a_credential_of_any_folder_is_known_from_the_first_call() {
    let scratch = Scratch::new();
    let save = |value: &str| {
        scratch.write("backend/.env", format!("TOKEN={value}\n"));
        scratch.write("backend/settings.py", value);
    };
    save(SECRET);
    scratch.serve().call("filesystem_search", json!({"pattern": SECRET})).ok();
    assert!(!json!(scratch.audit()).to_string().contains(SECRET));
    let mut server = scratch.serve();
    for value in [SECRET, "fake-Changed7"] {
        save(value);
        let read = server.call("filesystem_read_file", json!({"path": "backend/settings.py"}));
        assert_eq!(read["content"], MARKER);
    }
}

#[test]
fn a_secret_file_that_appears_or_changes_later_is_known_at_the_next_read() {
    // Few folders are checked with `stat`, more by a scan, and many by notifications.
    for folders in [1, 70, 300] {
        let scratch = Scratch::new();
        for number in 0..folders {
            scratch.write(format!("apps/{number}/main.py"), "");
        }
        let mut server = scratch.serve();
        let mut read = || server.call("filesystem_read_file", json!({"path": "apps/0/main.py"}));
        for (round, file) in ["apps/0/.env", "apps/0/.env", "new/deep/.env"].iter().enumerate() {
            // Only what has been quiet for a moment is trusted to be unchanged.
            for _ in 0..3 {
                read().ok();
                thread::sleep(Duration::from_millis(30));
            }
            let value = format!("fake-Later{round}x");
            scratch.write(file, format!("TOKEN={value}\n"));
            scratch.write("apps/0/main.py", value);
            assert_eq!(read()["content"], MARKER, "{file} among {folders} folders");
        }
    }
}

#[test]
fn no_page_of_git_starts_or_ends_within_a_credential() {
    let scratch = workspace();
    scratch.write(".gitignore", ".env.local\n");
    scratch.write("notes.txt", format!("<{SECRET}>").repeat(5000));
    scratch.commit("First");
    let mut server = scratch.serve();
    for start in 0..SECRET.len() + 2 {
        let show = json!({"revision": "HEAD", "path": "notes.txt", "start_byte": start});
        let page = server.call("git_show", show).ok();
        let shown = page.text("raw").replace(MARKER, "").replace("[masked]", "");
        assert_eq!(shown.replace(['<', '>'], ""), "", "from byte {start}");
    }
}

#[test]
fn a_credential_in_the_name_of_a_changed_file_is_masked() {
    let scratch = workspace();
    let script = super::sh(". ./.env.local; touch $TOKEN.txt; echo $TOKEN");
    let reply = scratch.serve().call("shell_run", script).ok();
    assert_eq!(reply["changes"]["files"][0]["path"], format!("{MARKER}.txt"));
    assert_eq!(reply["masked"], 2);
    assert!(!reply.result.to_string().contains(SECRET), "{reply}");
}
