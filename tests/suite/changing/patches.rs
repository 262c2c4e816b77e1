//! Patches, as models and tools write them.

use super::*;

const HEAD: &str = "--- a/f\n+++ b/f\n";

#[track_caller]
fn patch(server: &mut Client, patch: &str) -> Reply {
    server.call("filesystem_apply_patch", json!({"patch": patch}))
}

#[test]
fn sloppy_patches_apply_by_their_content() {
    let body = " one\n\n-two\n+2\n+2b\n three\n";
    let clean = format!("{HEAD}@@ -2,4 +2,5 @@\n{body}");
    let mut patches = vec![
        format!("diff --git a/f b/f\nindex 1234567..89abcde 100644\n{clean}"),
        format!("```diff\n{clean}```\n"),
        format!("\u{feff}\n\n{clean}\n\n"),
        format!("Index: f\n=========\n--- f\t2026-01-01\n+++ f\t2026-01-02\n@@\n{body}"),
        format!("diff -u f.orig f\n--- f.orig\n+++ f\n@@\n{body}"),
        format!("*** Begin Patch\n*** Update File: f\n{body}*** End Patch"),
        format!(
            "apply_patch <<'EOF'\n*** Begin Patch\n*** Update File: f\n@@ zero\n{body}*** End Patch\nEOF\n"
        ),
        format!("*** Begin Patch\n*** Update File: f\n{clean}*** End Patch\n*** End Patch\n"),
        format!("*** Begin Patch\ndiff --git a/f b/f\n{clean}*** End Patch\n"),
        format!("{clean}*** End Patch\n"),
        clean.trim_end().to_owned(),
        clean.replace('\n', "\r\n"),
    ];
    let headers = [
        "@@",
        "@@ @@",
        "@@ ... @@",
        "@@ -4 +4 @@",
        "@@ -90,4 +90,5 @@ fn x",
        "@@ -2,40 +2,50 @@",
        "@@ -2,1 +2,1 @@",
    ];
    patches.extend(headers.map(|header| format!("{HEAD}{header}\n{body}")));
    let (scratch, mut server) = allowed(&[]);
    let names = [
        ("f", "b/f"),
        ("a/f", "f"),
        ("a/f", "a/f"),
        ("old/f", "new/f"),
        ("f  2026-01-01 10:00:00", "f  2026-01-02 10:00:00.5 +0100"),
    ];
    patches.extend(names.map(|(old, new)| format!("--- {old}\n+++ {new}\n@@\n{body}")));
    #[cfg(unix)]
    patches.push(format!("--- a{0}\n+++ b{0}\n@@\n{body}", scratch.path("f").display()));
    for sent in patches {
        for ending in ["\n", "\r\n"] {
            scratch.write("f", "zero\none\n\ntwo\nthree\nfour\n".replace('\n', ending));
            let reply = patch(&mut server, &sent);
            assert_eq!(
                scratch.read("f"),
                "zero\none\n\n2\n2b\nthree\nfour\n".replace('\n', ending),
                "{sent}\n{reply}"
            );
            assert_eq!(
                (&reply["additions"], &reply["deletions"], &reply["path"]),
                (&json!(2), &json!(1), &json!("f"))
            );
        }
    }
}

#[test]
fn hunks_land_where_they_say() {
    let unended = "\\ No newline at end of file\n";
    let cases = [
        ("", "@@ -0,0 +1 @@\n+new\n", "new\n"),
        ("a\n", "@@ -0,0 +1 @@\n+new\n", "new\na\n"),
        ("a\nb\nc\n", "@@ -2,0 +3 @@\n+new\n", "a\nb\nnew\nc\n"),
        ("x\ny\nx\n", "@@ -3 +3 @@\n-x\n+z\n", "x\ny\nz\n"),
        ("a\nb\nc\n", "@@\n b\n-c\n+C\n@@\n-a\n+A\n b\n", "A\nb\nC\n"),
        ("a\nb\n", "@@\n-a\n+b\n@@\n-b\n+c\n", "b\nc\n"),
        ("a\nb", "@@\n-b\n+c\n+d\n", "a\nc\nd"),
        ("a\r\nb", "@@\n b\n+c\n", "a\r\nb\r\nc"),
        ("a", &format!("@@ -1 +1 @@\n-a\n{unended}+a\n"), "a\n"),
        ("a\n", &format!("@@ -1 +1 @@\n-a\n+a\n{unended}"), "a"),
        ("a\n", &format!("@@ -1 +1 @@\n-a\n{unended}+b\n{unended}"), "b\n"),
        ("-- old\nb\n", "@@ -1 +1 @@\n--- old\n+++ new\n@@ -2 +2 @@\n-b\n+c\n", "++ new\nc\n"),
        ("a\r\nb\nc\r\n", "@@\n a\n-b\n+B\n c\n+d\n", "a\r\nB\nc\r\nd\r\n"),
        ("a\r\nb\r\n", "@@\n a\r\n+new\n b\r\n", "a\r\nnew\r\nb\r\n"),
        ("a\r\n", "@@\n-a\r\n+a\n", "a\n"),
        ("\u{feff}a\n", "@@\n-a\n+b\n", "\u{feff}b\n"),
        ("\u{feff}a\n", "@@\n-\u{feff}a\n+\u{feff}b\n", "\u{feff}b\n"),
    ];
    let (scratch, mut server) = allowed(&[]);
    for (before, hunks, after) in cases {
        scratch.write("f", before);
        patch(&mut server, &format!("{HEAD}{hunks}")).outcome("SUCCEEDED");
        assert_eq!(scratch.read("f"), after, "{hunks}");
    }
}

#[test]
fn an_insertion_that_is_in_place_is_not_repeated_unless_the_patch_shows_that_it_is_meant() {
    let (scratch, mut server) = allowed(&[]);
    let unified = |hunk| format!("{HEAD}{hunk}");
    let envelope = |hunk| format!("*** Begin Patch\n*** Update File: f\n{hunk}*** End Patch\n");
    for sent in [
        unified("@@ -1,1 +1,2 @@\n import os\n+import re\n"),
        unified("@@ -1,1 +1,2 @@\n+import re\n import os\n"),
        unified("@@\n+import io\n import os\n+import re\n"),
        unified("@@\n-import os\n+import os\n+import re\n"),
        envelope("@@\n import os\n+import re\n"),
        envelope("@@ import os\n+import re\n"),
        envelope("@@\n import os\n+import re\n*** End of File\n"),
        envelope("@@\n+import re\n*** End of File\n"),
    ] {
        scratch.write("f", "import os\n");
        patch(&mut server, &sent).outcome("SUCCEEDED");
        patch(&mut server, &sent).fails("ALREADY_APPLIED");
    }
    for (before, hunk, after) in [
        ("a\n\nb\n", "@@\n a\n+\n", "a\n\n\nb\n"),
        ("a\n}\n", "@@\n a\n+}\n", "a\n}\n}\n"),
        ("a\ngo\n", "@@\n a\n go\n+go\n", "a\ngo\ngo\n"),
        ("a\ngo\ngo\n", "@@ -1,2 +1,3 @@\n a\n+go\n go\n", "a\ngo\ngo\ngo\n"),
        ("go\ngo\n", "@@ -2 +2,2 @@\n go\n+go\n", "go\ngo\ngo\n"),
        ("go\ngo\n", "@@ -1 +1,2 @@\n+go\n go\n", "go\ngo\ngo\n"),
        ("a\ngo\n", "@@ -1,0 +2 @@\n+go\n", "a\ngo\ngo\n"),
    ] {
        scratch.write("f", before);
        patch(&mut server, &unified(hunk)).outcome("SUCCEEDED");
        assert_eq!(scratch.read("f"), after, "{hunk}");
    }
}

#[test]
fn a_doubtful_patch_is_refused_whole() {
    let add = |body| format!("*** Begin Patch\n*** Add File: new\n{body}");
    let cases = [
        (format!("{HEAD}@@\n-x\n+z\n"), "AMBIGUOUS_MATCH", "lines 1 and 3"),
        (format!("{HEAD}@@ -2 +2 @@\n-x\n+z\n"), "AMBIGUOUS_MATCH", "lines 1 and 3"),
        (format!("{HEAD}@@\n-  middle\n+z\n"), "NO_MATCH", "line 2, is:\nmiddle"),
        (format!("{HEAD}@@\n x\n-centre\n+middle\n"), "ALREADY_APPLIED", "line 1"),
        (format!("{HEAD}@@\n+where\n"), "INVALID_PATCH", "context"),
        (format!("{HEAD}@@ -9,0 +10 @@\n+where\n"), "INVALID_PATCH", "context"),
        (
            format!("{HEAD}@@\n-middle\n+a\n@@\n-middle\n+b\n"),
            "INVALID_PATCH",
            "both change line 2",
        ),
        (format!("{HEAD}@@ -2 +2 @@\n-middle\n+a\nstray\n+b\n"), "INVALID_PATCH", "line 6"),
        (format!("{HEAD}@@\n-middle\n+a\n```\n+b\n"), "INVALID_PATCH", "line 6"),
        (format!("{HEAD}@@\n middle\n+a\n@@\n middle\n+a\n"), "INVALID_PATCH", "lines 3 and 6"),
        (format!("{HEAD}@@\n middle\n-- \n1. Lost\n"), "INVALID_PATCH", "1. Lost"),
        ("--- src/f\n+++ src/f\n@@\n-middle\n".into(), "NOT_FOUND", "src/f"),
        (
            format!("*** Begin Patch\n*** Update File: g\n{HEAD}@@\n-x\n*** End Patch"),
            "INVALID_PATCH",
            "line 3",
        ),
        (format!("{HEAD}@@\n"), "INVALID_PATCH", "line 3"),
        (HEAD.into(), "INVALID_PATCH", "line 1"),
        ("Just some words.".into(), "INVALID_PATCH", "line 1"),
        (String::new(), "INVALID_PATCH", "no hunk"),
        (add("+one\ntwo\n+three\n*** End Patch"), "INVALID_PATCH", "line 4 of the patch, \"two\""),
        (add("+one\n two\n*** End Patch"), "INVALID_PATCH", "line 4"),
        (add("+one\n+tw"), "INVALID_PATCH", "cut short"),
        (
            "--- /dev/null\n+++ b/new\n@@ -0,0 +1,3 @@\n+one\ntwo\n+three\n".into(),
            "INVALID_PATCH",
            "line 5",
        ),
        ("--- /dev/null\n+++ b/f\n@@ -0,0 +1 @@\n+one\n".into(), "ALREADY_EXISTS", "f"),
        ("--- a/f\n+++ /dev/null\n@@ -1 +0,0 @@\n-x\n".into(), "NO_MATCH", "does not remove"),
        ("--- a/../f\n+++ b/../f\n@@\n-x\n".into(), "OUTSIDE_WORKSPACE", "outside"),
        ("diff --git a/f b/f\nBinary files a/f and b/f differ\n".into(), "INVALID_PATCH", "binary"),
        ("diff --git a/l b/l\nnew file mode 120000\n".into(), "INVALID_PATCH", "link"),
    ];
    let (scratch, mut server) = allowed(&[("f", "x\nmiddle\nx\n")]);
    let before = scratch.tree();
    for (sent, code, says) in cases {
        patch(&mut server, &sent).outcome("REFUSED").fails(code).says(says);
        assert_eq!(scratch.tree(), before, "{sent}");
    }
}

#[test]
fn a_file_in_a_folder_is_not_taken_for_its_namesake_at_the_top() {
    let (scratch, mut server) = allowed(&[("f", "x\n"), ("a/other", ""), ("src/other", "")]);
    let before = scratch.tree();
    for (header, code) in [
        ("--- a/src/f\n+++ b/lib/f", "NOT_FOUND"),
        ("--- lib/f\n+++ src/f", "NOT_FOUND"),
        ("--- a/a/f\n+++ b/a/f", "NOT_FOUND"),
        ("*** Update File: a/f", "NOT_FOUND"),
        ("*** Update File: f\n--- a/src/f\n+++ b/src/f", "INVALID_PATCH"),
    ] {
        patch(&mut server, &format!("{header}\n@@\n-x\n+y\n")).fails(code);
        assert_eq!(scratch.tree(), before, "{header}");
    }
}

#[test]
fn an_envelope_changes_many_files() {
    let code = "class A:\n  def f():\n    pass\nclass B:\n  def f():\n    pass\n";
    let (scratch, mut server) = allowed(&[("a.py", code), ("gone", "x"), ("old", "x\nx\n")]);
    let sent = "*** Begin Patch\n*** Update File: a.py\n@@ class B:\n@@   def f():\n-    pass\n+    return\n\n\
                *** Add File: d/new\n+one\n\n+two\n*** Delete File: gone\n\
                *** Update File: old\n*** Move to: d/moved\n@@\n-x\n+y\n*** End of File\n*** End Patch\n";
    patch(&mut server, sent).outcome("SUCCEEDED");
    assert_eq!(scratch.tree().into_keys().collect::<Vec<_>>(), ["a.py", "d", "d/moved", "d/new"]);
    assert_eq!(
        scratch.read("a.py"),
        "class A:\n  def f():\n    pass\nclass B:\n  def f():\n    return\n"
    );
    assert_eq!([scratch.read("d/new"), scratch.read("d/moved")], ["one\n\ntwo\n", "x\ny\n"]);
}

#[test]
fn a_missing_file_is_known_however_it_is_spelt() {
    let (scratch, mut server) = allowed(&[]);
    for (none, name) in [
        ("dev/null", "a/f"),
        ("b/dev/null", "a/f"),
        ("new/f\t1970-01-01 00:00:00.000000000 +0000", "old/f"),
        ("b/f\t1969-12-31 19:00:00 -0500", "a/f"),
    ] {
        let created = name.replace("a/", "b/");
        patch(
            &mut server,
            &format!("--- {}\n+++ {created}\n@@ -0,0 +1 @@\n+x\n", none.replace("b/", "a/")),
        )
        .ok();
        assert_eq!(scratch.read("f"), "x\n");
        patch(&mut server, &format!("--- {name}\n+++ {none}\n@@ -1 +0,0 @@\n-x\n")).ok();
        assert!(scratch.tree().is_empty(), "{none}");
    }
}

#[test]
fn path_names_the_only_file() {
    let (scratch, mut server) = allowed(&[("f", "a\n"), ("g", "a\n")]);
    let mut send = |arguments| server.call("filesystem_apply_patch", arguments);
    send(json!({"patch": "@@\n-a\n+b\n"})).fails("INVALID_PATCH").says("`path`");
    send(json!({"patch": format!("{HEAD}@@\n-a\n+b\n"), "path": "g"})).fails("INVALID_PATCH");
    send(json!({"patch": "@@\n-a\n+b\n", "path": "g", "expected_hash": "0".repeat(64)}))
        .outcome("CONFLICT");
    let reply = send(json!({"patch": "@@\n-a\n+bb\n", "path": "g"})).outcome("SUCCEEDED");
    assert_eq!((&reply["bytes_before"], &reply["bytes_after"]), (&json!(2), &json!(3)));
    send(json!({"patch": "--- \n+++ \n@@\n-bb\n+c\n", "path": "g"})).outcome("SUCCEEDED");
    assert_eq!([scratch.read("f"), scratch.read("g")], ["a\n", "c\n"]);
}

#[test]
fn what_git_writes_gives_what_git_has() {
    let long: String = (0..40).map(|n| format!("line {n}\n")).collect();
    let files = [
        ("año.txt", "a\n"),
        ("with space", "a\r\nb\n"),
        ("gone", "x"),
        ("void", ""),
        ("b/moved", &long),
        ("run.sh", "x\n"),
    ];
    let (scratch, mut server) = allowed(&files);
    scratch.commit("before");
    scratch.write("año.txt", "b");
    scratch.write("with space", "a\r\nb\nc\r\n");
    scratch.git(&["rm", "-q", "gone", "void", "b/moved"]);
    scratch.write("b/now here", long.replace("line 7", "seven"));
    scratch.write("a/new", "-- \n1\r\n");
    #[cfg(unix)]
    scratch.chmod("run.sh", 0o755);
    let after = scratch.commit("after\n\n- a bullet\n");
    for command in [
        &["diff", "HEAD~"][..],
        &["diff", "--no-prefix", "-U0", "HEAD~"],
        &["-c", "diff.mnemonicPrefix=true", "diff", "HEAD~"],
        &["show"],
        &["format-patch", "-1", "--stdout"],
    ] {
        let sent = scratch.git(command);
        scratch.git(&["reset", "-q", "--hard", "HEAD~"]);
        patch(&mut server, &sent).outcome("SUCCEEDED");
        scratch.git(&["reset", "-q", &after]);
        assert_eq!(scratch.git(&["status", "--porcelain"]), "", "{sent}");
    }
}

#[test]
fn gits_own_line_tells_the_prefixes_of_a_file_that_comes_or_goes() {
    let (scratch, mut server) = allowed(&[("old", "1\n")]);
    let git = "new file mode 100644\nindex 0000000..d00491f\n";
    for (both, headers, name, created) in [
        ("c/one i/one", git, "i/one", "one"),
        ("b/two b/two", git, "b/two", "b/two"),
        ("b/three b/three", "new file mode 100644\n", "b/three", "three"),
        ("a/four a/four", git, "b/four", "four"),
        ("/dev/null b/fifth.x", git, "b/fifth.x", "fifth.x"),
        ("old/six new/six", git, "new/six", "six"),
        ("before/d/7 after/d/7", git, "after/d/7", "d/7"),
    ] {
        let sent =
            format!("diff --git {both}\n{headers}--- /dev/null\n+++ {name}\n@@ -0,0 +1 @@\n+1\n");
        patch(&mut server, &sent).outcome("SUCCEEDED");
        assert_eq!(scratch.read(created), "1\n");
    }
    let rename =
        "diff --git c/old i/ new\nsimilarity index 100%\nrename from old\nrename to  new\n";
    patch(&mut server, rename).outcome("SUCCEEDED");
    assert!(scratch.exists(" new"));
}

#[test]
fn a_last_line_that_lost_its_sign_is_not_taken_for_wrapping() {
    let new = |name| format!("--- /dev/null\n+++ b/{name}\n@@ -0,0 +1,2 @@\n+one\n");
    let (a, b) = (new("a"), new("b"));
    let (scratch, mut server) = allowed(&[]);
    for last in ["EOF", "```", "~~~", "========", "Index: x", "diff x y"] {
        for sent in [format!("{a}{last}\n"), format!("````diff\n{a}{last}\n````\n")] {
            patch(&mut server, &sent).fails("INVALID_PATCH").says(last);
        }
    }
    for sent in [format!("{a}```\n{b}"), format!("```\n{a}```\n```\n")] {
        patch(&mut server, &sent).fails("INVALID_PATCH").says("```");
    }
    assert!(scratch.tree().is_empty());

    // Nor is a file's patch taken for a part of a commit's message.
    let commit = format!("commit {}\n\n    Subject\n\n", "a".repeat(40));
    let sent = format!("```\n{commit}{a}diff --git a/b b/b\n{b}```\n\n```diff\n{}```", new("c"));
    patch(&mut server, &sent).outcome("SUCCEEDED");
    assert_eq!(scratch.tree().into_keys().collect::<Vec<_>>(), ["a", "b", "c"]);
}

#[test]
fn an_anchor_picks_a_block_but_no_place_within_it() {
    let code = "def a():\n  x\n\ndef b():\n  x\n\n  x\n";
    let under = |anchor| {
        format!("*** Begin Patch\n*** Update File: f\n@@ {anchor}\n-  x\n+  y\n*** End Patch\n")
    };
    let (scratch, mut server) = allowed(&[("f", code)]);
    patch(&mut server, &under("def b():")).fails("AMBIGUOUS_MATCH").says("lines 5 and 7");
    patch(&mut server, &under("def a")).outcome("SUCCEEDED");
    assert_eq!(scratch.read("f"), code.replacen('x', "y", 1));
}

#[test]
fn each_of_many_anchors_is_followed_from_its_own_line() {
    let blocks = |body| (0..12_000).map(|n| format!("def f{n}():\n{body}")).collect::<String>();
    let (scratch, mut server) = allowed(&[("f", &blocks("  x\n"))]);
    let hunks = blocks("-  x\n+  y\n").replace("def", "@@ def");
    patch(&mut server, &format!("*** Begin Patch\n*** Update File: f\n{hunks}*** End Patch")).ok();
    assert!(scratch.read("f") == blocks("  y\n"));
}

#[test]
fn context_that_nearly_fits_everywhere_is_given_up_on() {
    let (scratch, mut server) = allowed(&[("f", &"a\nb\n".repeat(200_000))]);
    let context = " a\n b\n".repeat(20_000);
    patch(&mut server, &format!("{HEAD}@@\n{context}-b\n"))
        .fails("LIMIT_EXCEEDED")
        .says("line number");
    patch(&mut server, &format!("{HEAD}@@ -3 +3 @@\n{context}-a\n")).outcome("SUCCEEDED");
    assert_eq!(scratch.bytes("f").len(), 799_998);
}

/// Applies git's own diff from the tree `old` to the tree `new`.
#[track_caller]
fn check_git_diff(old: &[(&str, &str)], new: &[(&str, &str)]) {
    let (scratch, mut server) = allowed(old);
    scratch.git_init();
    scratch.commit("old");
    scratch.git(&["rm", "-qr", "."]);
    for (path, content) in new {
        scratch.write(path, content);
    }
    scratch.commit("new");
    let files = || {
        scratch.tree().into_iter().filter(|(path, _)| !path.starts_with(".git")).collect::<Vec<_>>()
    };
    let expected = files();
    let patch = scratch.git(&["diff", "-M", "HEAD~", "HEAD"]) + "\n";
    scratch.git(&["reset", "-q", "--hard", "HEAD~"]);
    let before = files();
    server.call("filesystem_apply_patch", json!({"patch": patch})).outcome("SUCCEEDED");
    assert_eq!(files(), expected, "{patch}");
    scratch.admin(&["undo"]).ok();
    assert_eq!(files(), before);
}

#[test]
fn a_git_diff_swaps_files_and_folders() {
    check_git_diff(&[("d/e/x", "1\n"), ("d/y", "2\n")], &[("d", "3\n")]);
    check_git_diff(&[("d", "3\n")], &[("d/e/x", "1\n")]);
    check_git_diff(&[("d/x", "same\n")], &[("d", "same\n")]);
    check_git_diff(&[("d", "same\n")], &[("d/x", "same\n")]);
    check_git_diff(&[("a", "same\n")], &[("a/x", "new\n"), ("z", "same\n")]);
}

#[cfg(unix)]
#[test]
fn spaces_at_the_end_of_a_name_are_part_of_it() {
    check_git_diff(&[("s", "1\n"), ("s ", "1\n")], &[("s", "1\n"), ("s ", "2\n")]);
    check_git_diff(&[("s", "1\n"), ("s ", "1\n")], &[("s", "1\n")]);
    check_git_diff(&[("s", "1\n")], &[("s", "1\n"), ("s ", "2\n"), (" s", "")]);
    check_git_diff(&[("s", "1\n"), ("s ", "2\n")], &[("s", "1\n"), ("t ", "2\n"), ("z", "3\n")]);
    let (scratch, mut server) = allowed(&[("s", "1\n"), ("s ", "1\n"), ("t", "1\n")]);
    let patch = "*** Begin Patch\n*** Update File: s \n@@\n-1\n+2\n*** Update File: t \n@@\n-1\n+2\n*** End Patch";
    server.call("filesystem_apply_patch", json!({"patch": patch})).outcome("SUCCEEDED");
    assert_eq!(["s", "s ", "t"].map(|path| scratch.read(path)), ["1\n", "2\n", "2\n"]);
}
