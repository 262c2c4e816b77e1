//! What bash's own commands do. Several run code that is hidden in a variable's name, as
//! `printf -v 'a[$(…)]'` does, so each is harmless only in the forms that are listed here.

use super::word::Word;
use crate::base::is_listed_in;
use crate::config::is_name;

/// All but the ones that `classify` knows.
const OTHERS: &str = ". alias bg bind builtin caller command compgen complete compopt declare dirs \
    disown enable eval exec fc fg getopts hash help history jobs let local logout mapfile popd \
    pushd readarray readonly shopt source suspend times trap typeset ulimit umask unalias";
const ONLY_IN_BASH: [&str; 11] = [
    "source",
    "declare",
    "typeset",
    "let",
    "pushd",
    "popd",
    "shopt",
    "mapfile",
    "readarray",
    "disown",
    "builtin",
];

pub(super) enum Builtin {
    /// With the variables that it sets or unsets.
    Harmless(Vec<String>),
    /// Absent if the folder is not known.
    ChangeDirectory(Option<String>),
    Unknown,
}

/// Nothing for a program.
pub(super) fn classify(name: &str, args: &[Word]) -> Option<Builtin> {
    let harmless_if = |holds| if holds { Builtin::Harmless(Vec::new()) } else { Builtin::Unknown };
    let known: Option<Vec<&str>> = args.iter().map(Word::as_known).collect();
    Some(match name {
        ":" | "true" | "false" | "echo" | "pwd" | "exit" | "return" | "break" | "continue"
        | "shift" | "type" => harmless_if(true),
        "printf" => {
            let format = args.iter().find(|arg| arg.as_known() != Some("--"));
            harmless_if(format.is_none_or(|format| format.as_known().is_some_and(only_prints)))
        }
        "test" | "[" => harmless_if(!may_test_a_variable(args)),
        "wait" => harmless_if(args.iter().all(|arg| arg.is_number() || arg.text == "$!")),
        "command" if matches!(args.first().and_then(Word::as_known), Some("-v" | "-V")) => {
            harmless_if(true)
        }
        "exec" if args.is_empty() => harmless_if(true),
        "set" => harmless_if(known.is_some_and(|args| args.into_iter().all(is_error_option))),
        "cd" => Builtin::ChangeDirectory(match known.as_deref() {
            Some([folder] | ["--", folder]) if !folder.starts_with('-') => {
                Some((*folder).to_owned())
            }
            _ => None,
        }),
        "export" | "unset" | "read" => {
            let is_switch = |arg: &&Word| name == "read" && arg.as_known() == Some("-r");
            let variable = |arg: &Word| {
                let assigned = arg.assigned_name().filter(|_| name == "export");
                Some(assigned.or(arg.as_known().filter(|name| is_name(name)))?.to_owned())
            };
            let names: Option<_> =
                args.iter().filter(|arg| !is_switch(arg)).map(variable).collect();
            names.map_or(Builtin::Unknown, Builtin::Harmless)
        }
        _ if is_listed_in(OTHERS, name) => Builtin::Unknown,
        _ => return None,
    })
}

/// Whether bash has a command of this name that systems do not also have as a program.
pub(crate) fn is_only_a_builtin(name: &str) -> bool {
    classify(name, &[]).is_some() && !is_also_a_program(name)
}

/// Whether systems have this built-in as a program too. Those are harmless with any arguments.
pub(crate) fn is_also_a_program(name: &str) -> bool {
    matches!(name, "echo" | "printf" | "true" | "false" | "pwd" | "test" | "[")
}

/// Both `-v` and the conversion `%n` assign to a variable.
fn only_prints(format: &str) -> bool {
    let is_modifier = |c: char| c.is_ascii_digit() || "#'-+ .*hjlLtz".contains(c);
    let mut conversions = format.split('%').skip(1);
    !format.starts_with("-v")
        && !conversions.any(|rest| rest.trim_start_matches(is_modifier).starts_with('n'))
}

/// `test -v 'a[$(…)]'` runs the substitution.
fn may_test_a_variable(args: &[Word]) -> bool {
    let may_hold_code = |word: &Word| !word.is_known() || word.text.contains('[');
    args.iter().enumerate().any(|(index, arg)| {
        arg.could_be("-v") && (!arg.is_single() || args.get(index + 1).is_some_and(may_hold_code))
    })
}

/// One word of `set -euxo pipefail` and the like.
fn is_error_option(word: &str) -> bool {
    match word.strip_prefix(['-', '+']) {
        Some(letters) => letters.chars().all(|letter| "euxvoE".contains(letter)),
        None => matches!(word, "pipefail" | "errexit" | "nounset" | "xtrace"),
    }
}

/// What `sh` would misread in this use of a built-in.
pub(super) fn bashism(name: &str, args: &[Word]) -> Option<&'static str> {
    let has = |text: &str| args.iter().any(|arg| arg.text.contains(text));
    match name {
        "echo"
            if has("\\")
                || args
                    .first()
                    .is_some_and(|arg| matches!(&*arg.text, "-e" | "-E" | "-ne" | "-en")) =>
        {
            Some("echo with -e or a backslash")
        }
        "test" | "[" if has("==") => Some("== in a test"),
        "set" if has("pipefail") => Some("pipefail"),
        "read" if args.iter().any(|arg| arg.text.starts_with('-') && arg.text != "-r") => {
            Some("an option of read")
        }
        "printf" if has("%q") || has("\\x") || args.first().is_some_and(|arg| arg.text == "-v") => {
            Some("an extension of printf")
        }
        _ => ONLY_IN_BASH.into_iter().find(|&builtin| builtin == name),
    }
}
