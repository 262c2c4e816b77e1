//! Ignore files, with git as the judge wherever it has an opinion.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::TestRunner;

use super::*;
use crate::support::{run, seeded};

fn text_files(server: &mut Client) -> Vec<String> {
    paths(&server.call(FIND, json!({"glob": "*.txt"})))
}

#[test]
fn what_is_found_is_what_git_would_add() {
    let folders = ["", "a/", "a/b/", "a/b/a/", "c/"];
    let scratch = Scratch::new();
    scratch.git_init();
    for folder in folders {
        ["x.log", "y.txt", "d"]
            .iter()
            .for_each(|name| drop(scratch.write(format!("{folder}{name}"), "")));
    }
    let server = std::cell::RefCell::new(scratch.serve());
    let rule = (
        "!?",
        select(&[
            "*.log",
            "/x.log",
            "a",
            "a/",
            "/a/b",
            "b/**",
            "**/a/y.txt",
            "d/",
            "*",
            "*/",
            "[xy].*",
            "# a",
            "a**/y.txt",
            "a/**b/d",
            "[c\\-e]",
            "[a-c]/",
            "[!x].[[:alpha:]]*",
            "**/b/**/*.log",
            "?.txt ",
            "\\d",
        ]),
    );
    let rules = prop::collection::vec(rule.prop_map(|(not, rule)| format!("{not}{rule}\n")), 0..4);
    let result = TestRunner::new(seeded(100)).run(&prop::collection::vec(rules, 4), |files| {
        for (path, rules) in
            [".gitignore", "a/.gitignore", "a/b/.gitignore", ".git/info/exclude"].iter().zip(files)
        {
            scratch.write(path, rules.concat());
        }
        let by_git = scratch.git(&["ls-files", "--others", "--exclude-standard"]);
        let found = paths(&server.borrow_mut().call(FIND, json!({"glob": "*"})));
        prop_assert_eq!(found, by_git.lines().collect::<Vec<_>>());
        Ok(())
    });
    result.unwrap();
}

#[test]
fn ignore_files_count_outside_a_repository_and_can_be_set_aside() {
    let scratch = with_files(&["a.txt", "b.txt", "c.txt", "out/d.txt"]);
    scratch.write(".gitignore", "\u{feff}a.txt\r\nb.txt\r\n\r\nout/\r\n");
    scratch.write(".ignore", "!b.txt\nc.txt");
    let mut server = scratch.serve();
    assert_eq!(text_files(&mut server), ["b.txt"]);
    assert_eq!(paths(&server.call(FIND, json!({"glob": "*.txt", "path": "out"}))), ["out/d.txt"]);
    assert_eq!(server.call(SEARCH, json!({"pattern": "word"}))["count"], 1);
    assert_eq!(server.call(SEARCH, json!({"pattern": "word", "path": "a.txt"}))["count"], 1);
    assert_eq!(
        server.call(SEARCH, json!({"pattern": "word", "include_ignored": true}))["count"],
        4
    );
}

#[test]
fn rules_come_from_the_repository_around_the_workspace() {
    let scratch = with_files(&["a.txt", "b.txt", "c.txt", "kept.txt"]);
    let name = scratch.workspace.file_name().unwrap().to_str().unwrap();
    scratch.write(scratch.root.join(".gitignore"), format!("/{name}/a.txt\n/kept.txt\n"));
    scratch.write(scratch.home.join(".config/git/ignore"), "c.txt\n");
    let mut server = scratch.serve();
    assert_eq!(text_files(&mut server), ["a.txt", "b.txt", "kept.txt"]);
    run(scratch.command("git").arg("init").arg(&scratch.root), "").ok();
    scratch.write(scratch.root.join(".git/info/exclude"), "b.txt\n");
    assert_eq!(text_files(&mut server), ["kept.txt"]);
}

#[test]
fn a_linked_worktree_shares_its_repositorys_excludes() {
    let scratch = Scratch::new();
    scratch.git_init();
    scratch.commit("start");
    scratch.git(&["worktree", "add", "-q", "linked"]);
    scratch.write("linked/a.txt", "");
    scratch.write("linked/b.txt", "");
    scratch.write(".git/info/exclude", "/a.txt\n");
    assert_eq!(paths(&scratch.serve().call(FIND, json!({"glob": "*"}))), ["linked/b.txt"]);
}

#[test]
fn braces_are_alternatives_only_in_ripgreps_own_files() {
    let scratch = with_files(&["a.txt", "{a,b}.txt", "{c.txt", "{{name}}/d.txt", "name/d.txt"]);
    let rules = "{a,b}.txt\n\\{c.txt\n{{name}}/\n";
    scratch.write(".gitignore", rules);
    let mut server = scratch.serve();
    assert_eq!(text_files(&mut server), ["a.txt", "name/d.txt"]);
    scratch.write(".ignore", rules);
    assert!(text_files(&mut server).is_empty());
}

#[test]
fn a_repositorys_own_excludes_file_counts_however_it_is_named() {
    let scratch = with_files(&["a.txt", "b.txt", "c.txt"]);
    scratch.git_init();
    scratch.write("my rules", "a.txt\n");
    scratch.write(scratch.home.join("other"), "b.txt\n");
    let mut server = scratch.serve();
    scratch.git(&["config", "core.excludesFile", "my rules"]);
    assert_eq!(text_files(&mut server), ["b.txt", "c.txt"]);
    scratch.write(".git/more", "[core]\n\texcludesfile = ~/other\n");
    scratch.git(&["config", "includeIf.gitdir:/elsewhere/.path", "more"]);
    assert_eq!(text_files(&mut server), ["b.txt", "c.txt"]);
    scratch.git(&["config", "includeIf.gitdir:.git.path", "more"]);
    assert_eq!(text_files(&mut server), ["a.txt", "c.txt"]);
}

#[test]
fn thousands_of_ignore_files_and_a_huge_one_are_honoured_in_little_memory() {
    let scratch = with_files(&["kept.txt", "gen/49999.txt", "gen/50000.txt"]);
    let huge: String = (0..50_000).map(|number| format!("gen/{number}.txt\n")).collect();
    scratch.write(".gitignore", huge + "z*[0-9]\n");
    for package in 0..3000 {
        let rules: String = (0..150).map(|line| format!("**/p{package}-{line}*.txt\n")).collect();
        scratch.write(format!("{package}/.gitignore"), rules);
    }
    scratch.write("2999/p2999-149.txt", "");
    let mut server = scratch.serve();
    assert_eq!(text_files(&mut server), ["gen/50000.txt", "kept.txt"]);
    #[cfg(target_os = "linux")]
    crate::support::stress::assert_peak_memory_below(server.pid(), 64);
}
