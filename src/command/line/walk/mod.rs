//! Lists the parts of a line by walking its syntax tree.

mod simple;

use std::mem;
use std::ops::Range;

use brush_parser::ast::{
    self, AndOr, BinaryPredicate, CompoundCommand, CompoundList, ExtendedTestExpr, UnaryPredicate,
};

use super::directories::Directories;
use super::flatten::{Expansion, ExpansionKind, FlatLine, Flattener, MAX_NESTING, Unreadable};
use super::grammar;
use super::part::{Part, PartKind};
use super::word::{self, Word};
use super::wrappers::{self, Wrapped};
use crate::base::{Code, ToolError, is_listed_in};
use crate::config::program_name;

const MAX_VARIABLES: usize = 32;
/// Each part costs a few system calls to judge.
const MAX_PARTS: usize = 500;

#[derive(Debug, Default)]
pub(crate) struct ParsedLine {
    pub parts: Vec<Part>,
    /// The words of a line that is one program with literal arguments, and so needs no shell.
    pub argv: Option<Vec<String>>,
    /// The first syntax that `sh` would misread.
    pub bashism: Option<&'static str>,
    /// Why the line should not be run at all.
    pub fault: Option<ToolError>,
    /// Each word of the source, up to its first substitution.
    pub word_spans: Vec<Range<usize>>,
}

pub(crate) fn parse(line: &str) -> ParsedLine {
    parse_for_shell(line, "bash")
}

/// A shell other than bash may read the line differently, which adds an unknown part.
pub(crate) fn parse_for_shell(line: &str, shell: &str) -> ParsedLine {
    Walker::at(Directories::start(), 0).script(line, shell)
}

/// The one part that a program with literal arguments is.
pub(crate) fn parse_argv(argv: impl Iterator<Item = String>) -> Vec<Part> {
    let mut walker = Walker::at(Directories::start(), 0);
    walker.program(argv.map(Word::known).collect(), Vec::new());
    walker.parts
}

struct Walker {
    parts: Vec<Part>,
    directories: Directories,
    /// The variables that are set for the rest of the line.
    assigned: Vec<String>,
    depth: usize,
    is_too_deep: bool,
    bashism: Option<&'static str>,
    /// Those of the flat line that is being walked. Each is taken when it is visited.
    expansions: Vec<Expansion>,
}

impl Walker {
    fn at(directories: Directories, depth: usize) -> Self {
        let (parts, assigned, expansions) = Default::default();
        Self { parts, directories, assigned, depth, is_too_deep: false, bashism: None, expansions }
    }

    fn script(mut self, source: &str, shell: &str) -> ParsedLine {
        let mut flattener = Flattener::new(source);
        let flat = flattener.commands(self.depth, false);
        self.bashism = flattener.bashism;
        let is_unclosed = matches!(flat, Err(Unreadable::Unclosed));
        let is_plain =
            flat.as_ref().is_ok_and(|flat| !flat.has_syntax && flat.expansions.is_empty());
        match flat {
            Ok(flat) => self.flat_line(flat),
            Err(why) => self.unreadable(source, why),
        }
        let argv = shlex::split(source).filter(|_| is_plain).filter(|argv| match &self.parts[..] {
            [part] => part.words.iter().map(Word::as_known).eq(argv.iter().map(|arg| Some(&**arg))),
            _ => false,
        });
        if shell != "bash" && (self.bashism.is_some() || !matches!(shell, "sh" | "dash")) {
            self.unknown("its shell may read it otherwise than bash does", shell);
        }
        add_variables(&mut self.parts, &self.assigned);
        let fault = if self.is_too_deep {
            Some(Code::LimitExceeded.error(format!(
                "The command is nested more than {MAX_NESTING} levels deep. Put it in a script and run that."
            )))
        } else if count(&self.parts) > MAX_PARTS {
            Some(Code::LimitExceeded.error(format!(
                "The line has more than {MAX_PARTS} commands. Put them in a script and run that."
            )))
        } else if is_unclosed {
            Some(Code::InvalidArguments.error(
                "The command has an unclosed quote or `$(`, or ends in a backslash. Close it, or escape it.",
            ))
        } else {
            None
        };
        let Self { parts, bashism, .. } = self;
        ParsedLine { parts, argv, bashism, fault, word_spans: flattener.word_spans }
    }

    fn flat_line(&mut self, flat: FlatLine) {
        let outer = mem::replace(&mut self.expansions, flat.expansions);
        match grammar::parse(&flat.text, &mut self.bashism) {
            Ok(program) => program.complete_commands.iter().for_each(|list| self.list(list)),
            Err(why) => self.unreadable(&flat.text, why),
        }
        for unvisited in mem::replace(&mut self.expansions, outer) {
            self.expansion(unvisited.kind, &unvisited.written);
        }
    }

    /// Deny and confirm rules still hold for whatever stands where a command would.
    fn unreadable(&mut self, text: &str, why: Unreadable) {
        self.is_too_deep |= why == Unreadable::TooDeep;
        self.bashism.get_or_insert("syntax that cannot be checked");
        self.unknown("it has syntax that is not understood here", "the line");
        let is_lead_in = |word: &&str| {
            word.contains('=') || is_listed_in("! { if then elif else while until do time", word)
        };
        let unquoted = text.replace("\\\n", "").replace(['\'', '"', '\\'], "");
        for command in unquoted.split(['\n', ';', '&', '|', '(', ')', '`']) {
            let words: Vec<Word> =
                command.split_whitespace().skip_while(is_lead_in).map(Word::known).collect();
            self.guess(&words);
        }
    }

    fn guess(&mut self, words: &[Word]) {
        let Some((program, args)) = words.split_first() else { return };
        self.push(PartKind::Guess, words.to_vec());
        if let Some(Wrapped::Command { words, .. }) =
            wrappers::unwrap(program_name(&program.text), args)
        {
            self.nested(|walker| walker.guess(&words));
        }
    }

    fn nested(&mut self, walk: impl FnOnce(&mut Self)) {
        if self.depth >= MAX_NESTING {
            self.is_too_deep = true;
            return self.unknown("it is nested too deep", "the line");
        }
        self.depth += 1;
        walk(self);
        self.depth -= 1;
    }

    /// A `cd` in a subshell ends with it.
    fn in_subshell(&mut self, walk: impl FnOnce(&mut Self)) {
        let before = self.directories.clone();
        self.nested(walk);
        self.directories = before;
    }

    /// After `cd a &&` the shell is in `a`. After `cd a;` or `cd a ||` it may not be.
    fn list(&mut self, list: &CompoundList) {
        for ast::CompoundListItem(chain, _) in &list.0 {
            let mut passed = self.directories.clone();
            self.pipeline(&chain.first);
            for link in &chain.additional {
                passed.include(&self.directories);
                match link {
                    AndOr::And(pipeline) => self.pipeline(pipeline),
                    AndOr::Or(pipeline) => {
                        self.directories.include(&passed);
                        self.pipeline(pipeline);
                        self.directories.include(&passed);
                    }
                }
            }
            self.directories.include(&passed);
        }
    }

    fn pipeline(&mut self, pipeline: &ast::Pipeline) {
        let before = self.directories.clone();
        for command in &pipeline.seq {
            self.command(command);
            if pipeline.seq.len() > 1 {
                self.directories.clone_from(&before);
            }
        }
        if pipeline.bang {
            self.directories.include(&before);
        }
    }

    fn command(&mut self, command: &ast::Command) {
        let redirections = match command {
            ast::Command::Simple(simple) => return self.simple(simple),
            ast::Command::Compound(_, list) | ast::Command::ExtendedTest(_, list) => list,
            ast::Command::Function(function) => &function.body.1,
        };
        for redirection in redirections.iter().flat_map(|list| &list.0) {
            self.redirection(redirection);
        }
        match command {
            ast::Command::Simple(_) => {}
            ast::Command::Compound(compound, _) => self.nested(|walker| walker.compound(compound)),
            ast::Command::ExtendedTest(test, _) => self.extended_test(&test.expr),
            ast::Command::Function(function) => {
                self.bashism.get_or_insert("a function");
                self.unknown(
                    "a function can stand in for any program",
                    &format!("{}()", function.fname.value),
                );
                self.in_subshell(|walker| walker.compound(&function.body.0));
            }
        }
    }

    fn compound(&mut self, compound: &CompoundCommand) {
        let before = self.directories.clone();
        match compound {
            CompoundCommand::BraceGroup(group) => return self.list(&group.list),
            CompoundCommand::Subshell(subshell) => {
                self.list(&subshell.list);
                self.directories = before;
                return;
            }
            CompoundCommand::IfClause(clause) => {
                let elses = clause.elses.iter().flatten();
                let others = elses.flat_map(|branch| branch.condition.iter().chain([&branch.body]));
                return [&clause.condition, &clause.then]
                    .into_iter()
                    .chain(others)
                    .for_each(|list| self.list(list));
            }
            CompoundCommand::CaseClause(clause) => {
                self.word(&clause.value);
                return clause
                    .cases
                    .iter()
                    .flat_map(|case| &case.cmd)
                    .for_each(|list| self.list(list));
            }
            CompoundCommand::ForClause(clause) => {
                self.assign(&clause.variable_name);
                clause.values.iter().flatten().for_each(|value| drop(self.word(value)));
                self.list(&clause.body.list);
            }
            CompoundCommand::WhileClause(clause) | CompoundCommand::UntilClause(clause) => {
                self.list(&clause.0);
                self.list(&clause.1.list);
            }
            CompoundCommand::Coprocess(_)
            | CompoundCommand::Arithmetic(_)
            | CompoundCommand::ArithmeticForClause(_) => {
                let text = compound.to_string().replace("coproc", ";");
                self.unreadable(&text, Unreadable::Unsupported);
            }
        }
        if self.directories != before {
            self.directories = Directories::default();
            self.unknown("a loop changes the directory", "cd");
        }
    }

    /// `[[ … ]]` evaluates the operands of `-eq` and `-v`, and so runs what they hold.
    fn extended_test(&mut self, test: &ExtendedTestExpr) {
        use BinaryPredicate::*;
        self.bashism.get_or_insert("[[");
        let (mut stack, mut is_harmless) = (vec![test], true);
        while let Some(test) = stack.pop() {
            match test {
                ExtendedTestExpr::And(a, b) | ExtendedTestExpr::Or(a, b) => stack.extend([&**b, a]),
                ExtendedTestExpr::Not(a) | ExtendedTestExpr::Parenthesized(a) => stack.push(a),
                ExtendedTestExpr::UnaryTest(predicate, _) => {
                    use UnaryPredicate::{
                        ShellVariableIsSetAndAssigned, ShellVariableIsSetAndNameRef,
                    };
                    is_harmless &= !matches!(
                        predicate,
                        ShellVariableIsSetAndAssigned | ShellVariableIsSetAndNameRef
                    );
                }
                ExtendedTestExpr::BinaryTest(predicate, a, b) => {
                    let is_arithmetic = matches!(
                        predicate,
                        ArithmeticEqualTo
                            | ArithmeticNotEqualTo
                            | ArithmeticLessThan
                            | ArithmeticLessThanOrEqualTo
                            | ArithmeticGreaterThan
                            | ArithmeticGreaterThanOrEqualTo
                    );
                    is_harmless &=
                        !is_arithmetic || [a, b].iter().all(|word| self.word(word).is_number());
                }
            }
        }
        if is_harmless {
            self.push(PartKind::Harmless, vec![Word::unknown("[[ … ]]")]);
        } else {
            self.unknown("the test evaluates a variable", "[[ … ]]");
        }
    }

    fn word(&mut self, written: &ast::Word) -> Word {
        let read = word::read(&written.value, &self.expansions);
        if read.has_braces {
            self.bashism.get_or_insert("{a,b}");
        } else if !read.word.is_known() && read.word.text.contains("[^") {
            self.bashism.get_or_insert("[^…]");
        }
        for index in read.expansions {
            let kind = mem::replace(&mut self.expansions[index].kind, ExpansionKind::Text);
            self.expansion(kind, &self.expansions[index].written.clone());
        }
        read.word
    }

    fn expansion(&mut self, kind: ExpansionKind, written: &str) {
        match kind {
            ExpansionKind::Number | ExpansionKind::Text | ExpansionKind::List => {}
            ExpansionKind::Arithmetic => self.unknown("arithmetic evaluates a variable", written),
            ExpansionKind::Commands(flat) => self.in_subshell(|walker| walker.flat_line(flat)),
            ExpansionKind::HereDocument(expansions) => {
                for expansion in expansions {
                    self.expansion(expansion.kind, &expansion.written);
                }
            }
        }
    }

    fn unknown(&mut self, why: &'static str, shown: &str) {
        self.push(PartKind::Unknown(why), vec![Word::unknown(shown)]);
    }

    fn push(&mut self, kind: PartKind, words: Vec<Word>) {
        self.parts.push(Part { directories: self.directories.0.clone(), ..Part::new(kind, words) });
    }
}

fn count(parts: &[Part]) -> usize {
    let each = |part: &Part| match &part.kind {
        PartKind::Guess => 0,
        PartKind::Wrapper { inner, .. } => count(inner),
        _ => 1,
    };
    parts.iter().map(each).sum()
}

/// A loop can carry an assignment back to an earlier part, so each counts for all of them.
fn add_variables(parts: &mut [Part], names: &[String]) {
    for part in parts {
        for name in names {
            if part.variables.len() > MAX_VARIABLES {
                // No rule lists this, so the part asks as it would for the names left out.
                part.variables.push("further variables".to_owned());
                break;
            } else if !part.variables.contains(name) {
                part.variables.push(name.clone());
            }
        }
        if let PartKind::Wrapper { inner, .. } = &mut part.kind {
            add_variables(inner, names);
        }
    }
}
