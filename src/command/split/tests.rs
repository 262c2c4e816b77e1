//! The splitter against tables, and against a real shell.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

use super::*;
use crate::base::Platform::{Linux, Windows};

fn argv(words: &[&str]) -> Result<Split> {
    Ok(Split::Argv(words.iter().map(|&word| word.to_owned()).collect()))
}

fn seeded(cases: u32) -> TestRunner {
    let config = Config { cases, failure_persistence: None, ..Config::default() };
    TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha))
}

/// Lines dense in what is special to a shell.
#[cfg(unix)]
fn lines() -> impl Strategy<Value = String> {
    let piece = prop_oneof![
        8 => "[ab =,.é/-]{1,3}",
        2 => r#"'[a "\\$*;#\n`]{0,4}'"#,
        2 => r#""([a '*;#\n$~]|\\[a\\"$`\n]){0,4}""#,
        2 => r#"\\[a '"\\$*;#~`]"#,
        2 => "[{}!#~$%^\\]:@+\r\t]",
        1 => r#"['"\\*?\[;&|<>()`\n]"#,
    ];
    prop::collection::vec(piece, 0..8).prop_map(|pieces| pieces.concat())
}

#[test]
fn quoted_syntax_is_only_text() {
    for (line, expected) in [
        (
            r#"git commit -m 'fix a; tidy b' "|" ''"#,
            &["git", "commit", "-m", "fix a; tidy b", "|", ""][..],
        ),
        (r#"grep "end$" a\ b \*"#, &["grep", "end$", "a b", "*"]),
        ("git show HEAD~1 HEAD@{2} a#b", &["git", "show", "HEAD~1", "HEAD@{2}", "a#b"]),
        (r"find . -exec wc {} \;", &["find", ".", "-exec", "wc", "{}", ";"]),
        ("make CC=clang 'two\nlines'", &["make", "CC=clang", "two\nlines"]),
    ] {
        assert_eq!(split(line, Linux), argv(expected), "{line}");
    }
}

#[test]
fn shell_syntax_needs_the_shell() {
    let lines = [
        "a && b",
        "a|b",
        "a;",
        "a &",
        "a > f",
        "a <f",
        "(a)",
        "a\nb",
        "a \\\n b",
        "a $X",
        "a \"$X\"",
        "a ${X}",
        "a $(b)",
        "a \"`b`\"",
        "a $'b'",
        "a *.rs",
        "a ?",
        "a [bc]",
        "a ~",
        "a ~/x",
        "a {b,c}",
        "a {1..3}",
        "a # it's",
        "X=1 a",
        "! a",
        "if a",
        "cat <<E\nit's\nE",
        "a \"$(b \"it's\")\"",
    ];
    for line in lines {
        assert_eq!(split(line, Linux), Ok(Split::Shell), "{line}");
    }
}

#[test]
fn unclosed_and_empty_lines_are_refused() {
    for (line, cause) in [
        ("a 'b", "unclosed"),
        ("a \"b", "unclosed"),
        ("a | b 'c", "unclosed"),
        ("a \\", "backslash"),
        ("", "empty"),
        (" \r\n", "empty"),
        ("# a", "empty"),
    ] {
        assert!(split(line, Linux).unwrap_err().message.contains(cause), "{line}");
    }
    assert!(split(r#"a "C:\dir\""#, Windows).unwrap_err().message.contains("doubled"));
}

#[test]
fn windows_backslashes_survive() {
    for (line, expected) in [
        (
            r#""C:\Program Files (x86)\a.exe" C:\dir\ \\nas\c$\x"#,
            &[r"C:\Program Files (x86)\a.exe", r"C:\dir\", r"\\nas\c$\x"][..],
        ),
        (r#"a "b \"c\"" "d\\" e\\\"f"#, &["a", r#"b "c""#, r"d\", r#"e\"f"#]),
        (
            r#"a "say ""hi""" "" it's 50% "x & y""#,
            &["a", r#"say "hi""#, "", "it's", "50%", "x & y"],
        ),
    ] {
        assert_eq!(split(line, Windows), argv(expected), "{line}");
    }
    for line in [
        "a & b",
        "a | b",
        "a > f",
        "a ^b",
        "a %PATH%",
        "a \"%PATH:~1%\"",
        "a $env:X",
        "a; b",
        "a *.txt",
        "a\r\nb",
    ] {
        assert_eq!(split(line, Windows), Ok(Split::Shell), "{line}");
    }
}

#[test]
fn windows_quoting_splits_back_into_the_same_words() {
    let words = prop::collection::vec(r#"[a \\"'&^é\t]{0,6}"#, 1..5);
    let round_trip = |words: Vec<String>| {
        prop_assert_eq!(split(&join(&words, Windows), Windows), Ok(Split::Argv(words)));
        Ok(())
    };
    seeded(2000).run(&words, round_trip).unwrap();
}

#[cfg(unix)]
#[test]
fn a_split_argv_is_what_a_real_shell_would_pass() {
    use proptest::strategy::ValueTree;

    let mut runner = seeded(0);
    let strategy = lines();
    let generated =
        (0..6000).map(|_| format!("show {}", strategy.new_tree(&mut runner).unwrap().current()));
    let plain = |line: String| match split(&line, Linux) {
        Ok(Split::Argv(argv)) => Some((line, argv)),
        _ => None,
    };
    let cases: Vec<(String, Vec<String>)> = generated.filter_map(plain).collect();
    assert!(cases.len() > 2000, "only {} lines were plain", cases.len());

    // The folder has files, so that a glob that went unnoticed would expand.
    let folder = tempfile::tempdir().unwrap();
    let lines: Vec<&str> = cases.iter().map(|(line, _)| line.as_str()).collect();
    let script = format!(
        "show() {{ printf '%s\\000' show \"$@\"; printf '\\001'; }}\n{}\n",
        lines.join("\n")
    );
    for name in ["a", "ab", "script"] {
        std::fs::write(folder.path().join(name), &script).unwrap();
    }
    let output =
        std::process::Command::new("sh").arg("script").current_dir(&folder).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
    let stdout = String::from_utf8(output.stdout).unwrap();
    let passed: Vec<Vec<&str>> = stdout
        .split_terminator('\u{1}')
        .map(|argv| argv.split_terminator('\0').collect())
        .collect();
    assert_eq!(passed.len(), cases.len());
    for ((line, argv), passed) in cases.iter().zip(passed) {
        assert_eq!(*argv, passed, "{line:?}");
    }
}
