//! What must hold of each parser for any input. The targets in `fuzz/` call these functions, and
//! so do the tests below. Each judges by something simpler than the parser, or by a round trip.

#[cfg(unix)]
mod lines;

use serde_json::Value;

#[cfg(unix)]
pub use self::lines::lines;
use crate::base::Platform;
use crate::change::patch::apply_to_bytes;
use crate::command::split::{Split, join, split};
use crate::config::substitute::substitute;
use crate::rpc::{self, Frame, Framer, Id, Incoming, Message, RpcError, encode};
use crate::workspace::RelPath;

const PLATFORMS: [Platform; 2] = [Platform::Linux, Platform::Windows];

/// However a stream is chunked, its frames are its lines that are not blank.
pub fn frames(data: &[u8]) {
    let [limit, chunk, stream @ ..] = data else {
        return;
    };
    let limit = usize::from(*limit) * 5;
    let lines = stream.split(|&byte| byte == b'\n');
    let expected: Vec<_> = lines
        .map(|line| line.strip_suffix(b"\r").unwrap_or(line))
        .filter(|line| line.len() > limit || !line.trim_ascii().is_empty())
        .map(|line| (line.len() <= limit).then(|| line.to_vec()))
        .collect();
    let cut = |chunk: usize| {
        let mut found = Vec::new();
        let mut keep = |frame: Frame<'_>| {
            found.push(match frame {
                Frame::Line(line) => (Some(line.to_vec()), None),
                Frame::TooLong { .. } => (None, Some(rpc::parse(&frame))),
            });
        };
        let mut framer = Framer::new(limit);
        for bytes in stream.chunks(chunk) {
            framer.feed(bytes, &mut keep);
        }
        framer.finish(&mut keep);
        found
    };
    let whole = cut(usize::MAX);
    assert_eq!(whole, cut(usize::from(*chunk) + 1));
    assert!(whole.into_iter().map(|(line, _)| line).eq(expected));
}

/// The parser agrees with a plain reading of the JSON, and whatever id it finds can be sent back.
pub fn messages(data: &[u8]) {
    let json = data.strip_prefix("\u{feff}".as_bytes()).unwrap_or(data);
    // serde_json gives one key a private meaning, which the parser need not share.
    let is_ordinary = memchr::memmem::find(json, b"$serde_json").is_none();
    let value = serde_json::from_slice(json).ok().filter(|_| is_ordinary);
    match (rpc::parse(&Frame::Line(data)), value) {
        (Incoming::Single(message), value) => check_message(&message, value.as_ref()),
        (Incoming::Batch(batch), Some(value)) => {
            let items = value.as_array().unwrap();
            assert_eq!(batch.len(), items.len());
            (batch.iter().zip(items))
                .for_each(|(message, item)| check_message(message, Some(item)));
        }
        (Incoming::Batch(batch), None) => batch.iter().for_each(|m| check_message(m, None)),
    }
}

fn check_message(message: &Message, value: Option<&Value>) {
    let id = match message {
        Message::Request { id, .. } => Some(id),
        Message::Invalid { id, .. } => id.as_ref(),
        _ => None,
    };
    let mut reply = Vec::new();
    encode::error(&mut reply, id.map(Id::as_json), &RpcError::new(0, ""));
    assert!(!reply.contains(&b'\n'));
    serde_json::from_slice::<serde::de::IgnoredAny>(&reply).unwrap();

    let Some(value) = value else { return };
    let sent_id = &value["id"];
    let has_id = sent_id.is_string() || sent_id.is_i64() || sent_id.is_u64();
    let is_call = value["jsonrpc"] == "2.0"
        && value["method"].is_string()
        && (value["params"].is_null() || value["params"].is_object());
    if id.is_some() || (has_id && value.get("method").is_some()) {
        assert_eq!(&serde_json::from_slice::<Value>(&reply).unwrap()["id"], sent_id);
    }
    match message {
        Message::Request { method, params, .. } | Message::Notification { method, params } => {
            assert!(is_call && value["method"] == **method);
            assert_eq!(id.is_some(), value.get("id").is_some());
            assert_eq!(params, &value["params"].as_object().cloned().unwrap_or_default());
        }
        _ => assert!(!is_call || (!has_id && value.get("id").is_some())),
    }
}

/// The input is a file and, after a NUL, some text. As a patch, the text invents no line and
/// drops none that it adds. As the file's next version, it is what their diff makes of the file.
pub fn patches(data: &[u8]) {
    let text = String::from_utf8_lossy(data);
    let (file, other) = text.split_once('\0').unwrap_or(("", &text));
    let applied = apply_to_bytes(other, file.as_bytes());
    // A byte order mark, a CR or a control character is rightly more than text.
    let is_special = |c: char| c == '\u{feff}' || (c.is_control() && c != '\n');
    if file.contains(is_special) || other.contains(is_special) {
        return;
    }
    if let Ok(applied) = applied {
        let applied = String::from_utf8(applied).unwrap();
        let added = || other.lines().filter_map(|line| line.strip_prefix('+'));
        for line in applied.lines().filter(|line| !line.is_empty()) {
            assert!(file.lines().chain(added()).any(|known| known == line));
        }
        // A second file's hunks are applied to the same bytes here, and could remove a line again.
        let hunks = other.lines().skip_while(|line| !line.starts_with("@@"));
        let is_signed = |line: &str| line.starts_with([' ', '+', '-', '@']);
        if hunks.clone().all(|line| is_signed(line) && !line.starts_with("--")) {
            for line in hunks.filter_map(|line| line.strip_prefix('+')) {
                assert!(applied.split('\n').any(|landed| landed == line));
            }
        }
    }
    if file == other {
        return;
    }
    for context in [0, 3] {
        let diff = diffy::DiffOptions::new().set_context_len(context).create_patch(file, other);
        for ending in ["\n", "\r\n"].into_iter().take(1 + usize::from(file.contains('\n'))) {
            let patched = apply_to_bytes(&diff.to_string(), file.replace('\n', ending).as_bytes());
            let patched = patched.map(|bytes| String::from_utf8(bytes).unwrap());
            assert_eq!(patched, Ok(other.replace('\n', ending)), "{diff}");
        }
    }
}

/// An accepted path stays inside the workspace and out of `.git`, and has one spelling.
pub fn paths(data: &[u8]) {
    let given = String::from_utf8_lossy(data);
    for (platform, root) in PLATFORMS.into_iter().zip(["/w", r"C:\w"]) {
        let parse = |given: &str| RelPath::parse_in(given, root, platform);
        let Ok(path) = parse(&given) else { continue };
        assert_eq!(parse(path.as_str()).as_ref(), Ok(&path));
        if path.as_str().len() < 4000 {
            assert_eq!(parse(&format!("{root}/{path}")).as_ref(), Ok(&path));
            assert!(parse(&format!("{root}x/{path}")).is_err());
        }
        for name in path.as_str().split('/').filter(|_| !path.is_root()) {
            assert!(!matches!(name, "" | "." | "..") && !name.contains('\0'));
            let opened = name.split(':').next().unwrap().trim_end_matches(['.', ' ']);
            assert!(!matches!(&*opened.to_ascii_lowercase(), ".git" | "git~1"));
            assert!(platform != Platform::Windows || (opened == name && !name.contains('\\')));
        }
    }
}

/// Shell syntax never passes for plain words, and words survive being joined and split.
pub fn words(data: &[u8]) {
    let line = String::from_utf8_lossy(data);
    let words: Vec<String> = ["a"].into_iter().chain(line.split('\0')).map(Into::into).collect();
    for platform in PLATFORMS {
        match split(&join(&words, platform), platform) {
            Ok(Split::Argv(argv)) => assert_eq!(argv, words),
            // No quoting stops Windows from expanding %NAME%.
            other => assert!(other.is_ok() && platform == Platform::Windows && line.contains('%')),
        }
        let Ok(Split::Argv(argv)) = split(&line, platform) else {
            continue;
        };
        assert!(!argv.is_empty());
        if !line.contains(['"', '\'', '\\']) {
            assert!(!line.contains(['|', '&', ';', '<', '>', '(', ')', '`', '*', '?', '\n']));
            assert!(line.split([' ', '\t']).filter(|word| !word.is_empty()).eq(&argv));
        }
        // Had the line ended inside a quote or an escape, this operator would be taken for text.
        assert_eq!(split(&format!("{line} ; b"), platform), Ok(Split::Shell));
    }
}

/// The input is a source and, after a NUL, the value of every variable whose name has an `A`.
/// Whatever that value holds, it lands as it is and changes nothing around it.
pub fn substitution(data: &[u8]) {
    let text = String::from_utf8_lossy(data);
    let (source, value) = text.split_once('\0').unwrap_or((&text, ""));
    let with = |value: &str| {
        let done = substitute(source, &|name| name.contains('A').then(|| value.to_owned()));
        done.map(|done| (done.text, done.missing))
    };
    let expected = match value {
        "" => substitute(source, &|_| None).map(|done| (done.text, done.missing)),
        _ => with("\0").map(|(text, missing)| (text.replace('\0', value), missing)),
    };
    assert_eq!(with(value), expected);
    if !source.contains("${env://") {
        assert_eq!(expected, Ok((source.to_owned(), Vec::new())));
    }
}

/// What the proxy forwards names the same host and frames the same body as what it read.
pub fn proxy(data: &[u8]) {
    crate::proxy::check_parsers(data);
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 1000, rng_seed: RngSeed::Fixed(8), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn invariants_hold_for_seeded_input(
            text in r#"([aA\n\n \x00/\\"'+;-]|\.\.|\.git|@@\n|\$\{env://A(:-b)?\}|\{"id":1,"jsonrpc":"2\.0","method":"a"\}){0,16}"#,
        ) {
            for check in [frames, messages, patches, paths, words, substitution, proxy] {
                check(text.as_bytes());
            }
        }
    }
}
