//! Finds rules that could never match what they plainly mean. Nothing else would ever say so.
//! Each error completes a sentence that starts with the setting's name.

use unicode_normalization::UnicodeNormalization;

type Checked = Result<(), String>;

/// The name or path under `command`.
pub(super) fn check_program(program: &str) -> Checked {
    check_characters(program)?;
    if program.starts_with(['$', '%']) {
        return Err(NO_VARIABLES.into());
    }
    if program.contains(['*', '?', '{']) {
        return Err("takes no wildcard; name one program, or set `execution.default-action`".into());
    }
    let name = super::rules::program_name(program);
    let plain: String = name.trim_end_matches(['.', ',', ';', ':']).nfkc().collect();
    if !plain.is_empty() && !plain.chars().eq(name.nfc()) {
        return Err(format!(
            "has stray punctuation or full-width letters in the program's name; write `{plain}`"
        ));
    }
    if name.contains([',', ';', '|', '&']) || name.is_empty() {
        return Err("must be one program; give each its own entry".into());
    }
    Ok(())
}

/// One item of `args-prefix`.
pub(super) fn check_argument(item: &str) -> Checked {
    check_characters(item)?;
    for word in item.split(' ') {
        if word.contains('*') || matches!(word, "…" | "..." | "<args>") {
            return Err("takes no wildcard: words are literal, and a prefix already covers \
                        whatever follows it"
                .into());
        }
        if word.starts_with(['\u{2010}', '\u{2011}', '–', '—', '−']) {
            return Err("starts with a typographic dash; write - or --".into());
        }
        if word.chars().any(|c| ('\u{ff01}'..='\u{ff5e}').contains(&c)) {
            return Err(format!("has full-width characters; write `{}`", word.nfkc()));
        }
    }
    if item.ends_with(',') || item.contains(", ") {
        return Err("holds a comma; make each word its own item, as in [push, --force]".into());
    }
    if item.contains('|') || item.contains("&&") || (item.starts_with('{') && item.contains(',')) {
        return Err("holds alternatives or shell syntax; give each command its own rule".into());
    }
    Ok(())
}

/// A glob of a file rule or of a list of paths.
pub(crate) fn check_glob(glob: &str) -> Checked {
    check_characters(glob)?;
    let (mut depth, mut outside) = (0_usize, String::new());
    for c in glob.chars() {
        match c {
            '{' | '[' => depth += 1,
            '}' | ']' => depth = depth.saturating_sub(1),
            _ if depth == 0 => outside.push(c),
            _ => {}
        }
    }
    if outside.contains([',', ';', '|']) || is_several_globs(glob) {
        return Err("looks like several globs; make each its own item of the list (for a name \
                    that holds the separator, put it in brackets, as in [,])"
            .into());
    }
    if (glob.contains(", ") && glob.contains('{')) || glob.contains("{ ") || glob.contains(" }") {
        return Err("has a space inside { }, which would be part of the name; remove it".into());
    }
    if glob.contains(['＊', '／', '？', '，', '．', '∗', '…']) {
        return Err("has full-width or typographic punctuation; retype it in ASCII".into());
    }
    if glob.ends_with("/...") || (glob.starts_with('[') && glob.ends_with("*]")) {
        return Err("is not in the form of a glob; write a folder as src/**".into());
    }
    if glob.starts_with('^') || glob.ends_with('$') {
        return Err("looks like a regular expression; write a glob, such as src/**/*.rs".into());
    }
    if ["${", "$HOME", "$PWD", "%USERPROFILE%"].iter().any(|start| glob.starts_with(start)) {
        return Err("is not read by a shell; write it relative to the workspace".into());
    }
    if glob.contains("//") || glob.contains("/./") || glob.ends_with("/.") {
        return Err("has an empty or `.` folder in it; remove that".into());
    }
    Ok(())
}

/// `My Notes/**` is one glob, and `gen/** dist/**` and `a.lock b.lock` are two.
fn is_several_globs(text: &str) -> bool {
    let is_whole = |word: &str| {
        let name = word.rsplit('/').next().unwrap_or(word);
        let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
        matches!(name, "" | "**")
            || word.ends_with("/*")
            || (!extension.is_empty() && extension.chars().all(|c| c.is_alphabetic() || c == '*'))
    };
    text.contains("** ")
        || text.contains("/ ")
        || (text.contains(' ') && text.split_whitespace().all(is_whole))
}

pub(super) const NO_VARIABLES: &str =
    "is not read by a shell; write ~ for the home folder, or \"${env://NAME}\" for a variable";

/// What word processors and web pages put into text that is copied from them.
pub(super) fn check_characters(text: &str) -> Checked {
    if text.contains(['“', '”', '„', '«', '»'])
        || text.starts_with(['‘', '’', '‚'])
        || text.ends_with('’')
    {
        return Err(
            "has curly quotes, which YAML takes as part of the text; write \" instead".into()
        );
    }
    if text.len() > 1 && ['"', '\'', '`'].iter().any(|&q| text.starts_with(q) && text.ends_with(q))
    {
        return Err("has quotes that are part of the text; remove them".into());
    }
    let is_hidden = |c: &char| {
        (c.is_whitespace() && *c != ' ')
            || c.is_control()
            || matches!(c, '\u{ad}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}')
    };
    if let Some(c) = text.chars().find(is_hidden) {
        let kind = if c == '\u{a0}' { "a no-break space" } else { "an invisible character" };
        return Err(format!("holds {kind} (U+{:04X}); retype it", u32::from(c)));
    }
    if text.trim() != text {
        return Err("starts or ends with a space; remove it".into());
    }
    Ok(())
}
