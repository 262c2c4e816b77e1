//! The parts of one simple command: its assignments, its program and its redirections.

use std::mem;
use std::path::PathBuf;

use brush_parser::ast::{
    self, AssignmentName, AssignmentValue, CommandPrefixOrSuffixItem, IoFileRedirectKind,
    IoFileRedirectTarget, IoRedirect,
};

use super::{MAX_PARTS, Walker, add_variables, count};
use crate::command::environment::is_harmless_assignment;
use crate::command::line::builtins::{self, Builtin};
use crate::command::line::directories::Directories;
use crate::command::line::part::{Part, PartKind};
use crate::command::line::word::Word;
use crate::command::line::wrappers::{self, Wrapped};
use crate::config::program_name;

impl Walker {
    pub(super) fn simple(&mut self, simple: &ast::SimpleCommand) {
        let (mut words, mut variables) = (Vec::new(), Vec::new());
        for item in simple.prefix.iter().flat_map(|prefix| &prefix.0) {
            let CommandPrefixOrSuffixItem::AssignmentWord(assignment, written) = item else {
                self.item(item, &mut words);
                continue;
            };
            let word = self.word(written);
            if let (AssignmentName::VariableName(name), AssignmentValue::Scalar(_)) =
                (&assignment.name, &assignment.value)
            {
                let is_harmless = word.as_known().is_some_and(is_harmless_assignment);
                if !is_harmless || simple.word_or_name.is_none() {
                    variables.push(name.clone());
                }
                self.bashism = self.bashism.or(Some("+=").filter(|_| assignment.append));
            } else {
                self.bashism.get_or_insert("an array");
                self.unknown("an array's subscripts are evaluated", &word.text);
            }
        }
        words.extend(simple.word_or_name.iter().map(|name| self.word(name)));
        for item in simple.suffix.iter().flat_map(|suffix| &suffix.0) {
            self.item(item, &mut words);
        }

        let Some((name, args)) = words.split_first() else {
            for name in &variables {
                self.assign(name);
                self.push(PartKind::Harmless, vec![Word::unknown(format!("{name}=…"))]);
            }
            return;
        };
        let name = name.as_known().unwrap_or_default();
        self.bashism = self.bashism.or_else(|| builtins::bashism(name, args));
        let Some(builtin) = builtins::classify(name, args) else {
            return self.program(words, variables);
        };
        let kind = match builtin {
            Builtin::Unknown if matches!(name, "command" | "exec") => {
                return self.program(words, variables);
            }
            Builtin::Unknown => PartKind::Unknown("this built-in can run or change anything"),
            Builtin::Harmless(names) if name == "export" => {
                self.assigned.extend(names);
                PartKind::Harmless
            }
            Builtin::Harmless(names) => {
                names.iter().for_each(|name| self.assign(name));
                PartKind::Harmless
            }
            Builtin::ChangeDirectory(Some(folder)) => PartKind::ChangeDirectory(folder.into()),
            Builtin::ChangeDirectory(None) => PartKind::Unknown("its folder is not written out"),
        };
        // `IFS= read` sets nothing else; before other built-ins an assignment may last.
        variables
            .iter()
            .filter(|variable| name != "read" || *variable != "IFS")
            .for_each(|name| self.assign(name));
        let is_cd = name == "cd";
        self.push(kind.clone(), words);
        match kind {
            PartKind::ChangeDirectory(folder) => {
                self.directories.enter(&folder);
            }
            _ if is_cd => self.directories = Directories::default(),
            _ => {}
        }
    }

    /// A name in lower case stays in the shell. Any other may be in the environment already, or
    /// mean something to bash.
    pub(super) fn assign(&mut self, name: &str) {
        let is_private = !name.contains(|c: char| c.is_ascii_uppercase())
            && !name.ends_with("_proxy")
            && !name.contains("_config_");
        if !is_private {
            self.assigned.push(name.to_owned());
        }
    }

    pub(super) fn program(&mut self, words: Vec<Word>, mut variables: Vec<String>) {
        let Some(name) = words.first().and_then(Word::as_known) else {
            return self.push(PartKind::Unknown("the program's name is computed"), words);
        };
        let name = program_name(name);
        let kind = match wrappers::unwrap(name, &words[1..]) {
            None => PartKind::Program,
            Some(wrapped) => {
                let outer = mem::take(&mut self.parts);
                let is_shell = matches!(wrapped, Wrapped::Script { .. });
                self.nested(|walker| walker.wrapped(wrapped, name, &words[1..]));
                let mut inner = mem::replace(&mut self.parts, outer);
                add_variables(&mut inner, &variables);
                PartKind::Wrapper { inner, is_shell }
            }
        };
        variables.dedup();
        let directories = self.directories.0.clone();
        self.parts.push(Part { kind, words, variables, directories });
    }

    fn wrapped(&mut self, wrapped: Wrapped, wrapper: &str, args: &[Word]) {
        match wrapped {
            Wrapped::Command { words, variables } => {
                // `command eval …` reaches the built-in, and so does `command cd`.
                let is_builtin = builtins::classify(&words[0].text, &words[1..]).is_some();
                if wrapper == "command" && is_builtin {
                    self.push(PartKind::Unknown("this built-in can run or change anything"), words);
                } else {
                    self.program(words, variables);
                }
            }
            Wrapped::Script { script, is_plain } => {
                if !is_plain || !script.is_known() {
                    self.unknown(
                        "its script is computed, or its options read other files",
                        wrapper,
                    );
                }
                let inner = Self::at(self.directories.clone(), self.depth);
                let mut parts = inner.script(&script.text, wrapper).parts;
                if count(&parts) > MAX_PARTS {
                    self.unknown("its script is too long to judge", wrapper);
                    for part in &mut parts {
                        part.kind = PartKind::Guess;
                    }
                }
                self.parts.extend(parts);
            }
            Wrapped::Hidden => {
                self.unknown("its options hide which program it starts", wrapper);
                for start in 0..args.len().min(6) {
                    self.push(PartKind::Guess, args[start..].to_vec());
                }
            }
        }
    }

    fn item(&mut self, item: &CommandPrefixOrSuffixItem, words: &mut Vec<Word>) {
        match item {
            CommandPrefixOrSuffixItem::IoRedirect(redirection) => self.redirection(redirection),
            CommandPrefixOrSuffixItem::AssignmentWord(assignment, word) => {
                if matches!(assignment.value, AssignmentValue::Array(_)) {
                    self.bashism.get_or_insert("an array");
                    self.unknown("an array's subscripts are evaluated", &word.value);
                }
                words.push(self.word(word));
            }
            CommandPrefixOrSuffixItem::Word(word) => words.push(self.word(word)),
            CommandPrefixOrSuffixItem::ProcessSubstitution(_, subshell) => {
                self.process_substitution(subshell);
                words.push(Word::known("/dev/fd/63"));
            }
        }
    }

    fn process_substitution(&mut self, subshell: &ast::SubshellCommand) {
        self.bashism.get_or_insert("<(…)");
        self.in_subshell(|walker| walker.list(&subshell.list));
    }

    pub(super) fn redirection(&mut self, redirection: &IoRedirect) {
        use IoFileRedirectKind::{DuplicateInput, Read};
        let (target, writes) = match redirection {
            IoRedirect::HereString(_, word) => return drop(self.word(word)),
            IoRedirect::OutputAndError(word, _) => (self.word(word), true),
            IoRedirect::File(_, _, IoFileRedirectTarget::ProcessSubstitution(_, subshell)) => {
                return self.process_substitution(subshell);
            }
            IoRedirect::File(_, kind, IoFileRedirectTarget::Filename(word)) => {
                (self.word(word), !matches!(kind, Read))
            }
            IoRedirect::File(_, kind, IoFileRedirectTarget::Duplicate(word)) => {
                let target = self.word(word);
                let is_made_of = |accepts: fn(char) -> bool| {
                    target.as_known().is_some_and(|text| text.chars().all(accepts))
                };
                if is_made_of(|c| c.is_ascii_digit() || c == '-') {
                    return;
                }
                self.bashism.get_or_insert(">&");
                // bash expands this word twice, and takes a leading `-` as a word of its own.
                if target.text.starts_with('-')
                    || !is_made_of(|c| c.is_alphanumeric() || "._-/".contains(c))
                {
                    return self.unknown(
                        "the redirection's word is evaluated",
                        &format!(">&{}", target.text),
                    );
                }
                (target, !matches!(kind, DuplicateInput))
            }
            IoRedirect::File(_, _, IoFileRedirectTarget::Fd(_)) => return,
            IoRedirect::HereDocument(..) => {
                return self.unknown("it has syntax that is not understood here", "<<");
            }
        };
        if ["/dev/tcp/", "/dev/udp/"].iter().any(|start| target.text.starts_with(start)) {
            self.unknown("the redirection opens a connection", &target.text);
        } else if writes
            && !matches!(target.as_known(), Some("/dev/null" | "/dev/stdout" | "/dev/stderr"))
        {
            let kind = PartKind::Write(target.as_known().map(PathBuf::from));
            self.push(kind, vec![Word::unknown(">"), target]);
        }
    }
}
