//! Finds the command in the arguments of a program whose job is to start it.

use super::word::Word;
use crate::base::is_listed_in;
use crate::command::environment::is_harmless_assignment;

pub(super) enum Wrapped {
    Command {
        words: Vec<Word>,
        variables: Vec<String>,
    },
    /// The script of `sh -c`. It `is_plain` if nothing else is read or set first.
    Script {
        script: Word,
        is_plain: bool,
    },
    /// An option that is not known here, or is computed, hides where the command starts.
    Hidden,
}

/// The options of a wrapper: letters and long names, without a value and with one.
struct Syntax {
    switches: (&'static str, &'static str),
    valued: (&'static str, &'static str),
}

/// Nothing if `name` is no wrapper, or is given no command.
pub(super) fn unwrap(name: &str, args: &[Word]) -> Option<Wrapped> {
    let (switches, valued) = match name {
        "sh" | "bash" | "dash" | "zsh" | "ksh" => return script(args),
        "timeout" => (("fpv", "foreground preserve-status verbose"), ("ks", "kill-after signal")),
        "env" => (("i", "ignore-environment"), ("u", "unset")),
        "nice" => (("0123456789", ""), ("n", "adjustment")),
        "time" => (("pv", "portability verbose"), ("f", "format")),
        "stdbuf" => (("", ""), ("ioe", "input output error")),
        "nohup" | "command" | "exec" => (("", ""), ("", "")),
        "xargs" => (
            ("0rtx", "null no-run-if-empty verbose exit"),
            ("adEILnPs", "arg-file delimiter max-args max-procs max-chars"),
        ),
        _ => return None,
    };
    if matches!(args, [only] if matches!(only.as_known(), Some("--help" | "--version"))) {
        return None;
    }
    let Some((options, mut rest)) = (Syntax { switches, valued }).options(args) else {
        return Some(Wrapped::Hidden);
    };
    let mut variables = Vec::new();
    if name == "timeout" {
        rest = rest.get(1..)?;
    } else if name == "env" {
        // With no environment, the program is looked for on another PATH.
        variables.extend(options.iter().map(|(_, unset)| unset.unwrap_or("PATH").to_owned()));
        while let Some(name) = rest.first().and_then(Word::assigned_name) {
            if !rest[0].as_known().is_some_and(is_harmless_assignment) {
                variables.push(name.to_owned());
            }
            rest = &rest[1..];
        }
    }
    let program = rest.first()?;
    if program.text.contains('=') || program.text.starts_with('-') {
        return Some(Wrapped::Hidden);
    }
    let mut words = rest.to_vec();
    if name == "xargs" {
        for marker in
            options.iter().filter(|(name, _)| *name == "I").filter_map(|(_, value)| *value)
        {
            for word in
                words.iter_mut().filter(|word| !word.is_known() || word.text.contains(marker))
            {
                *word = Word::unknown(&word.text);
            }
        }
        // A later -n or -L turns -I off again, so input may be appended in any case.
        words.push(Word::unknown("…"));
    }
    Some(Wrapped::Command { words, variables })
}

type Options<'a> = Vec<(&'a str, Option<&'a str>)>;

impl Syntax {
    /// The options with their values, and the words after them.
    fn options<'a>(&self, args: &'a [Word]) -> Option<(Options<'a>, &'a [Word])> {
        let (mut options, mut words) = (Vec::new(), args.iter());
        loop {
            let rest = words.as_slice();
            let Some(word) = words.next().filter(|word| word.assigned_name().is_none()) else {
                return Some((options, rest));
            };
            let Some(mut letters) = word.as_known()?.strip_prefix('-') else {
                return Some((options, rest));
            };
            if letters == "-" {
                let rest = words.as_slice();
                return rest.first().is_none_or(Word::is_single).then_some((options, rest));
            } else if let Some(long) = letters.strip_prefix('-') {
                let (name, value) =
                    long.split_once('=').map_or((long, None), |(a, b)| (a, Some(b)));
                options.push(match value {
                    None if is_listed_in(self.switches.1, name) => (name, None),
                    _ if name.is_empty() || !is_listed_in(self.valued.1, name) => return None,
                    _ => (name, Some(value.or_else(|| words.next()?.as_known())?)),
                });
                continue;
            }
            loop {
                let (letter, after) = letters.split_at_checked(1)?;
                if self.valued.0.contains(letter) {
                    let value = if after.is_empty() { words.next()?.as_known()? } else { after };
                    options.push((letter, Some(value)));
                    break;
                } else if !self.switches.0.contains(letter) {
                    return None;
                }
                options.push((letter, None));
                letters = after;
                if letters.is_empty() {
                    break;
                }
            }
        }
    }
}

fn script(args: &[Word]) -> Option<Wrapped> {
    let (mut has_script, mut is_plain) = (false, true);
    let mut words = args.iter();
    while let Some(word) = words.next() {
        match word.as_known() {
            Some("--noprofile" | "--norc" | "--") => {}
            Some(long) if long.starts_with("--") => is_plain = false,
            Some(letters) if letters.starts_with(['-', '+']) => {
                has_script |= letters.contains('c');
                is_plain &= letters.len() > 1 && letters[1..].chars().all(|c| "ceuxvo".contains(c));
                for _ in letters.matches(['o', 'O']) {
                    is_plain &= words.next()?.as_known() == Some("pipefail");
                }
            }
            _ if has_script => {
                // After `--`, a word that starts with a dash would be the script.
                is_plain &= !args.iter().any(|arg| arg.text == "--");
                return Some(Wrapped::Script { script: word.clone(), is_plain });
            }
            _ => return None,
        }
    }
    None
}
