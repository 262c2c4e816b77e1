//! `filesystem_list_directory`.

use super::*;

#[test]
fn entries_are_sorted_and_carry_kind_and_size() {
    let scratch = with_files(&["b.txt", "b/inner", ".hidden"]);
    let expected = json!({"path": ".", "truncated": false, "entries": [
        {"name": ".hidden", "kind": "file", "size": 5},
        {"name": "b", "kind": "directory", "size": null},
        {"name": "b.txt", "kind": "file", "size": 5},
    ]});
    let mut server = scratch.serve();
    assert_eq!(server.call(LIST, json!({})).fields, expected);
    server.call(LIST, json!({"path": "b.txt"})).fails("NOT_A_DIRECTORY");
    server.call(LIST, json!({"path": "c"})).fails("NOT_FOUND");
    server.call(LIST, json!({"depth": 0})).fails("INVALID_ARGUMENTS");
}

#[test]
fn depth_and_paging_keep_one_order() {
    let scratch = with_files(&["top/a/b/c/deep", "top/a/x", "top/a.txt", "top/a-b/y", "top/z"]);
    let mut server = scratch.serve();
    let expected = ["a", "a-b", "a-b/y", "a.txt", "a/b", "a/b/c", "a/x", "z"];
    for most in [1, 2, 3, 8, 9] {
        let pages =
            pages(&mut server, LIST, json!({"path": "top", "depth": 3, "max_results": most}));
        assert_eq!(pages.iter().flat_map(names).collect::<Vec<_>>(), expected);
        assert_eq!(pages.len(), expected.len().div_ceil(most));
    }
}

#[test]
fn an_ignored_directory_is_listed_and_not_entered() {
    let scratch = with_files(&["web/src/a.js", "web/node_modules/left/pad.js", "web/.git/config"]);
    scratch.write(".gitignore", "node_modules/\n");
    scratch.write("app/node_modules/x", "");
    let mut server = scratch.serve();
    let app = server.call(LIST, json!({"path": "app", "depth": 5}));
    assert_eq!(
        app["entries"],
        json!([{"name": "node_modules", "kind": "directory", "size": null, "ignored": true}])
    );
    assert_eq!(names(&server.call(LIST, json!({"path": "app/node_modules", "depth": 5}))), ["x"]);
    // The rules above a repository do not reach into it.
    let web = names(&server.call(LIST, json!({"path": "web", "depth": 2})));
    assert_eq!(web, [".git", "node_modules", "node_modules/left", "src", "src/a.js"]);
}

#[test]
fn a_crowded_directory_is_paged_by_every_tool() {
    let scratch = Scratch::new();
    let expected: Vec<_> = (0..5000).map(|number| format!("{number:05}")).collect();
    for name in expected.iter().rev() {
        std::fs::write(scratch.path(name), "word\n").unwrap();
    }
    let mut server = scratch.serve();
    let listed = pages(&mut server, LIST, json!({}));
    assert!(listed.iter().all(|page| page["entries"].to_string().len() <= 40_000));
    assert!(listed.iter().flat_map(names).eq(expected.clone()));
    let found = pages(&mut server, FIND, json!({"glob": "*", "max_results": 3000}));
    assert!(found.iter().flat_map(paths).eq(expected.clone()));
    let searched = pages(
        &mut server,
        SEARCH,
        json!({"pattern": "word", "output": "files", "max_results": 3000}),
    );
    assert!(searched.iter().flat_map(|page| page.text("matches").lines()).eq(&expected));
}

#[cfg(unix)]
#[test]
fn every_list_fills_its_result_and_no_more_however_its_names_are_escaped() {
    let scratch = Scratch::with_config(
        "{tools: {max-result-bytes: 4000}, filesystem: {default-action: allow}}",
    );
    scratch.commit("Empty");
    let name = |number| format!("{number}{}", "\"\u{1}".repeat(10));
    let created = (0..100).map(|n| json!({"op": "create", "path": name(n), "content": "x"}));
    let mut server = scratch.serve();
    let mut check = |tool, arguments, field: &str| {
        let reply = server.call(tool, arguments).ok();
        let bytes = reply[field].to_string().len()
            + reply["raw"].as_str().map_or(0, |raw| json!(raw).to_string().len());
        assert!(reply["truncated"] == true && (3600..=4000).contains(&bytes), "{tool}: {bytes}");
    };
    check("filesystem_edit", json!({"changes": created.collect::<Vec<_>>()}), "files");
    check(LIST, json!({}), "entries");
    check(FIND, json!({"glob": "*"}), "paths");
    check("git_status", json!({}), "entries");
    for number in 0..25 {
        scratch.commit(&name(number));
    }
    check("git_log", json!({"max_results": 25}), "commits");
}

#[cfg(target_os = "linux")]
#[test]
fn a_tree_deeper_than_any_path_is_reported_as_unreadable() {
    let scratch = with_files(&["top"]);
    let half = "d/".repeat(1100);
    scratch.write(format!("lower/{half}bottom"), "word\n");
    scratch.write(format!("{half}middle"), "word\n");
    let joined = scratch.path(format!("{half}d"));
    std::fs::rename(scratch.path("lower"), &joined).unwrap();
    let mut server = scratch.serve();
    let found = server.call(SEARCH, json!({"pattern": "word"}));
    assert_eq!((&found["count"], &found["unreadable"]), (&json!(2), &json!(1)));
    let listed = server.call(LIST, json!({"depth": u64::MAX, "skip": 255}));
    assert_eq!(names(&listed), [&half[..511], "top"]);
    // Removing a tree takes a descriptor for each level, so it goes in short lengths.
    std::fs::rename(&joined, scratch.path("lower")).unwrap();
    for top in ["", "lower/"] {
        for levels in (1..1100).step_by(100).rev() {
            std::fs::remove_dir_all(scratch.path(format!("{top}{}", &half[..2 * levels]))).unwrap();
        }
    }
    assert_eq!(server.call(SEARCH, json!({"pattern": "word"}))["count"], 1);
}

#[cfg(target_os = "linux")]
#[test]
fn names_that_are_not_text_hide_nothing() {
    use std::os::unix::ffi::OsStrExt;
    let scratch = with_files(&["two\nlines"]);
    scratch.write(std::ffi::OsStr::from_bytes(b"a\xf1o/file"), "word\n");
    let mut server = scratch.serve();
    assert_eq!(
        names(&server.call(LIST, json!({"depth": 2}))),
        ["a\u{fffd}o", "a\u{fffd}o/file", "two\nlines"]
    );
    let found = server.call(SEARCH, json!({"pattern": "word"}));
    assert_eq!(found.text("matches"), "a\u{fffd}o/file:1:word\ntwo\\nlines:1:word\n");
}
