//! A pattern finds just the lines that it would match if it were given each by itself.

use super::*;

const LINES: [&str; 6] =
    ["foo bar", "Été \u{212a}iss foo", "", "  if (x) iffy\t", "FOO", "bar foo"];
const PATTERNS: &str = r"^$ foo$ \Afoo foo\s+\S \s$ [^a]+$ (?s)r.É \bif\b \bx\b \Bff \w+iss
                         (?i)\bkiss\b \bÉté\b \w+\s(bar|foo) \b(if|FOO)\b (?-u:[^a-z])bar [a&&b] \d*";

#[test]
fn no_match_spans_or_is_hidden_by_the_end_of_a_line() {
    let (_outer, root) = scratch();
    fs::write(root.join("a"), LINES.join("\n")).unwrap();
    fs::write(root.join("b"), LINES.join("\r\n")).unwrap();
    let view = open(&root);
    for pattern in PATTERNS.split_whitespace() {
        let regex = regex::bytes::Regex::new(pattern).unwrap();
        let found = (1..).zip(LINES).filter(|(_, line)| regex.is_match(line.as_bytes()));
        let lines_of = |file| found.clone().map(move |(at, line)| format!("{file}:{at}:{line}\n"));
        let expected: String = ["a", "b"].into_iter().flat_map(lines_of).collect();
        assert_eq!(matches(&view, pattern), expected, "{pattern}");
    }
}
