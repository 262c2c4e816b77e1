//! What lines parse into. `fuzzing::lines` checks the same against real bash.

use super::*;
use crate::base::Code;

/// Programs as they are, and every other kind of part behind a sign.
fn listed(parts: &[Part]) -> String {
    let show = |part: &Part| match &part.kind {
        PartKind::Program => part.text(),
        PartKind::Wrapper { inner, .. } => format!("{}<{}>", part.words[0].text, listed(inner)),
        PartKind::Harmless | PartKind::ChangeDirectory(_) => format!("+{}", part.words[0].text),
        PartKind::Write(_) => part.text(),
        PartKind::Unknown(_) => "?".to_owned(),
        PartKind::Guess => format!("~{}", part.words[0].text),
    };
    parts.iter().map(show).collect::<Vec<_>>().join(", ")
}

#[test]
fn each_command_is_a_part_and_no_argument_is() {
    for (line, expected) in [
        ("cd a&&n'p'm pub\\lish 2>&1 | tail -3", "+cd, npm publish, tail -3"),
        ("a || b; c &\nd |& e # f; g", "a, b, c, d, e"),
        ("grep -rn rm . | head", "grep -rn rm ., head"),
        ("echo \"x$(a \"$(b ')')\")\" `c d`", "b ), a $(b ')'), c d, +echo"),
        ("a >out 2>>/dev/null <in &>log >&2", "> out, > log, a"),
        ("a <<E | b\n$(c) it's \\$(d)\nE\ne", "c, a, b, e"),
        ("a <<-'E' <<F\n\t$(b)\n\tE\n`c`\nF", "c, a"),
        (
            "a \"$(cat <<'E'\n1) it's \"((((\n# $(b)\nE\n)\" >/dev/null; c",
            "cat, a $(cat <<'E'\n1) it's \"((((\n# $(b)\nE\n), c",
        ),
        ("for f in *.rs $(a); do if b; then c; else d; fi; done", "a, b, c, d"),
        ("while IFS= read -r x; do (a; { b; }); done < <(c)", "c, +read, a, b"),
        ("case $1 in a|b) c;; *) d;; esac", "c, d"),
        ("[[ -f $(a) && $? -eq 0 ]] && [ \"$b\" = c ]", "+[[ … ]], +[, a"),
        ("ls | xargs -0 -n1 rm -f", "ls, xargs<rm -f …>"),
        ("time timeout -s 9 60 nice -n5 nohup env A=1 a b", "timeout<nice<nohup<env<a b>>>>"),
        ("bash -euo pipefail -c 'a; sh -c b' x", "bash<a, sh<b>>"),
        ("command -v a && command b; exec c", "+command, command<b>, exec<c>"),
        ("a \\$'\\' ; b #'", "a $\\, b"),
        ("a $(b  #)\n); c", "b, a $(b  #)\n), c"),
        ("a ${x:-y} ${x%.*} $((1+2)) $'\\''; b", "a ${x:-y} ${x%.*} $((1+2)) $'\\'', b"),
    ] {
        assert_eq!(listed(&parse(line).parts), expected, "{line}");
    }
}

#[test]
fn what_could_run_anything_is_unknown() {
    let lines = [
        "eval a",
        "source a",
        ". a",
        "$a b",
        "a$(b)",
        "{a,b}",
        "./a*",
        "trap a EXIT",
        "a() { b; }",
        "echo $((x))",
        "((x))",
        "echo ${x:y}",
        "echo ${!x}",
        "echo ${x@P}",
        "echo ${x[y]}",
        "echo ${x:=y}",
        "a[x]=1",
        "a=([x]=1)",
        "printf -v x y",
        "printf -- %2n PATH",
        "test -v 'a[x]'",
        "[ $x ]",
        "[[ $x -eq 1 ]]",
        "[[ a =~ b ]]",
        "read 'a[x]'",
        "export $x",
        "set -a",
        "cd $x",
        "cd",
        "a >&$x",
        "a {x}>f",
        "a >/dev/tcp/localhost/1",
        "timeout $x a",
        "env -S 'a b'",
        "sh -c \"$x\"",
        "bash -lc a",
        "sh -c 'a &>f b'",
        "xargs -I% sh -c 'a %'",
        "command eval a",
        "a <<E\nE\\\n\nb\nE",
        "a $(b <<E\nE)\nc\nE\n)",
        "coproc a",
        "for x in a; do cd b; done",
        "a 99999999999>f",
        "if a",
    ];
    for line in lines {
        assert!(listed(&parse(line).parts).contains('?'), "{line}");
    }
    assert_eq!(listed(&parse("((i++)); X=1 env rm a").parts), "?, ~i++, ~env, ~rm");
}

#[test]
fn variables_and_directories_follow_the_line() {
    let last = |line| parse(line).parts.pop().unwrap();
    assert_eq!(last("x=1; Y=2; export z=3; CI=1 a").variables, ["CI", "Y", "z"]);
    for (line, expected) in [
        ("cd a && cd ../b/c && x", &["b/c"][..]),
        ("cd a; x", &["a", ""]),
        ("cd a || x", &["a", ""]),
        ("(cd a); cd b | y; x", &[""]),
        ("cd $y && x", &[]),
    ] {
        let expected: Vec<_> = expected.iter().map(std::path::PathBuf::from).collect();
        assert_eq!(last(line).directories, expected, "{line}");
    }
}

#[test]
fn syntax_that_sh_would_misread_is_named() {
    let lines = [
        "a &> log",
        "mkdir a/{b,c}",
        "a {1..3}",
        "source a",
        "[[ a ]]",
        "a <<< b",
        "a <(b)",
        "a |& b",
        "a $'b'",
        "a ${b/c/d}",
        "a=(b)",
        "a+=b",
        "echo -e a",
        "[ a == b ]",
        "((a))",
        "set -o pipefail",
        "a $RANDOM",
        "a >& log",
        "a `b &>c`",
        "a ${PIPESTATUS[0]}",
    ];
    for line in lines {
        assert!(parse(line).bashism.is_some(), "{line}");
    }
    for line in ["a > log 2>&1 && . ./b | c '{d,e}' ${f:-g}", "cat <<E\n&> {a,b}\nE"] {
        assert_eq!(parse(line).bashism, None, "{line}");
    }
}

#[test]
fn deep_or_endless_syntax_gets_an_answer() {
    for (open, close) in
        [("$(", ")"), ("\"$(a ", ")\""), ("(a; ", ")"), ("{ ", "; }"), ("env ", "")]
    {
        let nested = |depth| parse(&format!("{}a{}", open.repeat(depth), close.repeat(depth)));
        assert_eq!(nested(16).fault, None, "{open}");
        assert_eq!(nested(17).fault.unwrap().code, Code::LimitExceeded, "{open}");
    }
    let openers = [
        "$(",
        "${a:-",
        "$((",
        "(",
        "( ",
        "{ ",
        "if ",
        "! a | ",
        "[[ ( ",
        "[[ a =~ (b",
        "${a[",
        "`",
        "case a in a) ",
        "{a,",
        "<(",
        "a <<E ",
        "a() ",
        "sh -c ",
        "xargs ",
        "a=(",
        "a[",
        "A=1; ",
    ];
    for open in openers {
        for count in [30, 60, 4000] {
            let parsed = parse(&open.repeat(count));
            assert!(parsed.fault.is_some() || !parsed.parts.is_empty(), "{open}");
        }
    }
}
