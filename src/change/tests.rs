//! Seeded properties of the text engine, each against a model too simple to share its faults.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};

use super::decoded_file::DecodedFile;
use super::patch::apply_to_bytes;
use super::replace::{Replacement, replace};
use super::sections::replace_each;
use super::{Change, ChangeOrigin, ChangeParts, Node, PathChange};
use crate::base::{Code, Result};
use crate::sys::replace::Access;
use crate::workspace::RelPath;

/// Few and awkward lines, so that they repeat and look like parts of a patch.
const LINES: [&str; 14] = [
    "a",
    "b",
    "c",
    "",
    " ",
    "\tx",
    "-- a",
    "++ b",
    "@@ x",
    "- ",
    "\\ n",
    "é",
    "```",
    "*** End Patch",
];

fn text(endings: &'static [&'static str]) -> impl Strategy<Value = String> {
    let lines = vec((select(&LINES[..]), select(endings)), 0..24);
    (lines, select(&["", "", "z"][..])).prop_map(|(lines, last)| {
        lines.into_iter().flat_map(|(line, ending)| [line, ending]).chain([last]).collect()
    })
}

/// A text, and one that shares most of its lines.
fn pair(endings: &'static [&'static str]) -> impl Strategy<Value = (String, String)> {
    let edits = vec((any::<Index>(), 0..3_usize, text(endings)), 1..4);
    (text(endings), edits).prop_map(|(old, edits)| {
        let mut lines: Vec<&str> = old.split_inclusive('\n').collect();
        for (at, removed, added) in &edits {
            let at = at.index(lines.len() + 1);
            lines.splice(at..lines.len().min(at + removed), added.split_inclusive('\n').take(2));
        }
        let new = lines.concat();
        (old, new)
    })
}

fn rewriting(old: &[u8], new: &[u8]) -> Change {
    let file = |bytes: &[u8]| Node::File(bytes.to_vec().into(), Access::NEW_FILE);
    let entry = PathChange::new(RelPath::parse("f").unwrap(), file(old), file(new));
    ChangeParts::new(ChangeOrigin::Write, vec![entry]).into()
}

fn replaced(bytes: &[u8], old: &str, new: &str, all: bool) -> Result<Vec<u8>> {
    let document = DecodedFile::open("f", bytes, None)?;
    document.save(replace(&document, &replacement(old, new, all))?)
}

fn replacement(old: &str, new: &str, all: bool) -> Replacement {
    Replacement { old_text: old.into(), new_text: new.into(), all }
}

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

proptest! {
    #![proptest_config(Config { cases: 1500, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Config::default() })]

    #[test]
    fn bytes_outside_an_edit_never_change(
        head in vec(select(&b"ab \r\n\n\xf1\xc3\xa9\x80"[..]), 0..40),
        tail in vec(select(&b"ab \r\n\n\xf1\xc3\xa9\x80"[..]), 0..40),
        new in "[xy\n]{0,8}",
    ) {
        // No character of two bytes ends in `=`, so the match is beyond doubt whatever precedes it.
        let result = replaced(&[&head, &b"=MARK"[..], &tail].concat(), "=MARK", &new, false).unwrap();
        let middle = result.strip_prefix(&head[..]).unwrap().strip_suffix(&tail[..]).unwrap();
        prop_assert_eq!(String::from_utf8_lossy(middle).replace("\r\n", "\n"), new);
    }

    #[test]
    fn an_edit_is_the_same_in_every_form_of_a_file(
        file in text(&["\n"]), old in "[ab\n]{1,3}", new in "[aé\n]{0,4}", all: bool,
    ) {
        let file = format!("\n{file}");
        let matches = (0..file.len()).filter(|&at| file.as_bytes()[at..].starts_with(old.as_bytes())).count();
        let expected = (matches == 1 || (matches > 1 && all)).then(|| file.replace(&old, &new));
        let forms: [fn(&str) -> Vec<u8>; 4] = [
            |text| text.into(),
            |text| text.replace('\n', "\r\n").into(),
            |text| format!("\u{feff}{text}").into(),
            |text| utf16(&text.replace('\n', "\r\n")),
        ];
        for form in forms {
            match replaced(&form(&file), &old, &new, all) {
                Err(error) if error.code == Code::AlreadyApplied => prop_assert!(file.contains(&new)),
                result => prop_assert_eq!(result.ok(), expected.as_deref().map(form)),
            }
        }
    }

    #[test]
    fn lines_quoted_around_an_edit_keep_their_own_endings(endings in vec(select(&["\n", "\r\n"][..]), 1..12), at: Index) {
        let file: String = endings.iter().enumerate().map(|(n, ending)| format!("<{n}>{ending}")).collect();
        let line = format!("<{}>", at.index(endings.len()));
        let old = file.replace('\r', "");
        let result = replaced(file.as_bytes(), &old, &old.replace(&line, "new"), false).unwrap();
        prop_assert_eq!(String::from_utf8(result).unwrap(), file.replace(&line, "new"));
    }

    #[test]
    fn the_diff_of_a_and_b_turns_a_into_b((a, b) in pair(&["\n"]), context in 0..4_usize, crlf: bool) {
        prop_assume!(a != b);
        let patch = diffy::DiffOptions::new().set_context_len(context).create_patch(&a, &b).to_string();
        let form = |text: &str| if crlf && a.contains('\n') { text.replace('\n', "\r\n") } else { text.to_owned() };
        let result = apply_to_bytes(&patch, form(&a).as_bytes()).map(|bytes| String::from_utf8(bytes).unwrap());
        prop_assert_eq!(result, Ok(form(&b)), "{}", patch);
    }

    #[test]
    fn wrong_numbers_give_the_right_result_or_none((a, b) in pair(&["\n"]), header in select(&["@@", "@@ ... @@", "@@ -900,99 +900,77 @@"][..])) {
        // Without counts, `--- a` and `+++ b` before an `@@` can only be read as a file's header.
        let (a, b) = (a.replace("++", "+"), b.replace("++", "+"));
        prop_assume!(a != b);
        let patch = diffy::create_patch(&a, &b).to_string();
        let lines = patch.lines().map(|line| if line.starts_with("@@") { header } else { line });
        let patch = lines.map(|line| if line.is_empty() { " " } else { line }).collect::<Vec<_>>().join("\n");
        match apply_to_bytes(&patch, a.as_bytes()) {
            Ok(result) => prop_assert_eq!(String::from_utf8(result).unwrap(), b, "{}", patch),
            Err(error) => prop_assert_eq!(error.code, Code::AmbiguousMatch, "{}\n{}", error, patch),
        }
    }

    #[test]
    fn the_diff_that_a_person_sees_is_the_change((a, b) in pair(&["\n", "\n", "\r\n"])) {
        let [diff] = &rewriting(a.as_bytes(), b.as_bytes()).diff()[..] else { panic!() };
        let patch = diffy::Patch::from_bytes(&diff.hunks).unwrap();
        prop_assert_eq!(diffy::apply_bytes(a.as_bytes(), &patch).unwrap(), b.as_bytes());
        let signed = |sign| diff.hunks.split(|&byte| byte == b'\n').filter(|line| line.first() == Some(&sign)).count();
        prop_assert_eq!((diff.additions, diff.deletions), (signed(b'+'), signed(b'-')));
        let old: Vec<&str> = a.split_inclusive('\n').collect();
        for hunk in patch.hunks() {
            let first = hunk.lines().iter().find_map(|line| match line {
                diffy::Line::Context(text) | diffy::Line::Delete(text) => Some(*text),
                diffy::Line::Insert(_) => None,
            });
            prop_assert_eq!(first, hunk.old_range().start().checked_sub(1).map(|at| old[at].as_bytes()));
        }
    }

    #[test]
    fn a_stored_change_is_the_same_change(head in 0..1500_usize, tail in 0..1500_usize, old: Vec<u8>, new: Vec<u8>) {
        let file = |middle: &[u8]| [&vec![7; head], middle, &vec![7; tail]].concat();
        let stored = rewriting(&file(&old), &file(&new)).encode();
        let state = crate::state::StateRoot::at("unused".as_ref());
        let change = Change::decode(&stored, &state).unwrap();
        let entry = change.entry("f").unwrap();
        prop_assert_eq!(entry.before.content(), Some(&file(&old).into()));
        prop_assert_eq!(entry.after.content(), Some(&file(&new).into()));
        prop_assert!(stored.len() < file(&old).len() + new.len() + 400);
        prop_assert!(Change::decode(&stored[..stored.len() - 1], &state).is_err());
    }
}

proptest! {
    #![proptest_config(Config { cases: 16, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Config::default() })]

    #[test]
    fn replacements_made_together_give_what_they_give_in_turn(
        endings in vec(select(&["\n", "\n", "\r\n"][..]), 3000),
        picks in vec((any::<Index>(), 1..1200_usize, 0..7_usize, any::<bool>()), 80),
        last in select(&["", "<1", "<7>", "absent"][..]),
    ) {
        let file: String = endings.iter().enumerate().map(|(n, ending)| format!("line <{n}>{ending}")).collect();
        let (mut text, mut sent, mut near) = (file.clone().into_bytes(), Vec::new(), 0);
        for (at, length, kind, follows) in picks {
            // Half of them meet what the one before wrote.
            near = if follows { near } else { at.index(text.len()) }.min(text.len() - 1);
            let length = if kind < 3 { length } else { 4 + length % 20 };
            let old = String::from_utf8_lossy(&text[near..text.len().min(near + length)]).replace('\r', "");
            let new = [String::new(), old.repeat(2), old.replace('\n', " "), "\n<7>".into()];
            let new = &new[kind % 4];
            if let Ok(next) = replaced(&text, &old, new, kind > 4) {
                text = next;
                sent.push(replacement(&old, new, kind > 4));
            }
        }
        let together = |sent: &[Replacement]| replace_each(DecodedFile::open("f", file.as_bytes(), None).unwrap(), sent);
        prop_assert!(together(&sent).is_ok_and(|result| result == text));
        let expected = replaced(&text, last, "x", false).map_err(|error| (sent.len(), error));
        sent.push(replacement(last, "x", false));
        prop_assert!(together(&sent) == expected);
    }
}

#[test]
fn a_nul_byte_does_not_hide_new_content() {
    let diff = &rewriting(b"\0old", b"#!/bin/sh\nrm -rf ~\n\0").diff()[0];
    assert!(String::from_utf8_lossy(&diff.hunks).contains("+rm -rf ~\n"));
    assert!(diff.notes[0].starts_with("was binary data: 4 bytes"), "{:?}", diff.notes);
}

#[test]
fn utf16_is_shown_as_text() {
    let diff = &rewriting(&utf16("a\n"), &utf16("b\n")).diff()[0];
    assert_eq!(diff.hunks, b"@@ -1 +1 @@\n-a\n+b\n");
    assert_eq!(diff.notes, ["was UTF-16LE text", "is UTF-16LE text"]);
}

#[test]
fn what_is_set_aside_shows_in_the_diff() {
    let diff = Change::set_aside(&[".mcp.json".into()], "run").diff();
    assert_eq!(diff.len(), 1);
    assert!(diff[0].header.starts_with("move .mcp.json -> .mcp.json.set-aside-"));
}
