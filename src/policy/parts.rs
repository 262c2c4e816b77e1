//! Judges each part of a command by its own rule.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::files::judge_paths;
use super::grants::Grant;
use super::matching::{Invocation, Match, judge_windows_line, verdict_of};
use super::verdict::Verdict;
use crate::base::Platform;
use crate::command::line::{Part, PartKind, Word, is_also_a_program};
use crate::command::{self, ExecutableSource, Location, ResultLayout, Run, is_harmless_variable};
use crate::config::{CommandRule, Execution, Route, Ruling, is_path, program_name, resolve_path};
use crate::sys::PLATFORM;
use crate::workspace::View;

/// What the rules say of one part, before the environment and the sandbox have their say.
pub(super) struct Finding<'a> {
    pub part: &'a Part,
    pub verdict: Verdict,
    /// The rule whose settings hold, as in [`Match`].
    pub rule: Option<&'a CommandRule>,
    /// Whether it needs no rule, and so has no say in where the command runs.
    pub is_neutral: bool,
}

pub(super) struct Findings<'a> {
    pub list: Vec<Finding<'a>>,
    /// Whether a shell that no rule speaks for reads some of it.
    pub has_shell_syntax: bool,
    run: &'a Run,
    view: &'a View,
    grants: &'a [Grant],
    on_path: HashMap<&'a str, Option<Location>>,
}

impl<'a> Findings<'a> {
    /// `parts` are those of `run`.
    pub(super) fn of(run: &'a Run, parts: &'a [Part], view: &'a View, grants: &'a [Grant]) -> Self {
        let has_shell_syntax = run.shell_line.is_some();
        let mut findings =
            Self { list: Vec::new(), has_shell_syntax, run, view, grants, on_path: HashMap::new() };
        match (&run.shell_line, parts) {
            (Some(line), [part]) if run.shell_platform() == Platform::Windows => {
                let commands = command::split::windows_commands(line);
                let verdict = judge_windows_line(&commands, &view.settings.execution);
                findings.push(part, Match { verdict, rule: None });
            }
            (None, [part]) => findings.program(part, true),
            _ => parts.iter().for_each(|part| findings.part(part)),
        }
        findings
    }

    fn part(&mut self, part: &'a Part) {
        if matches!(part.kind, PartKind::Program | PartKind::Wrapper { .. }) {
            return self.program(part, false);
        }
        let restriction = self.restriction(part);
        match &part.kind {
            PartKind::Unknown(why) => {
                let mut found = self.by_default(&format!("What it runs cannot be known: {why}."));
                if let Some(stricter) =
                    restriction.filter(|other| other.verdict.ruling >= found.verdict.ruling)
                {
                    found = stricter;
                }
                self.push(part, found);
            }
            _ if restriction.is_some() => {
                self.list.extend(restriction.map(|found| finding(part, found)))
            }
            PartKind::ChangeDirectory(folder) if !self.stays_inside(part, folder) => {
                self.push(part, self.by_default("It leaves the workspace."));
            }
            PartKind::Write(path) => {
                let denial = path.as_deref().and_then(|path| self.denial_of_write(part, path));
                self.push_neutral(
                    part,
                    denial.unwrap_or_else(|| Verdict::new(Ruling::Allow, "file rules", None)),
                );
            }
            PartKind::Guess => {}
            _ => self.push_neutral(part, Verdict::new(Ruling::Allow, "built-in", None)),
        }
    }

    /// `is_whole` if the part is the command itself, with no shell before it.
    fn program(&mut self, part: &'a Part, is_whole: bool) {
        let execution = &self.view.settings.execution;
        let argv = part.argv();
        let locations = self.locations(part, is_whole);
        let find = |location| {
            let known_args = part.words[1..].iter().take_while(|word| word.is_known()).count();
            Invocation {
                program: &argv[0],
                args: &argv[1..],
                known_args,
                location,
                target: &self.run.target,
            }
            .find(execution, self.grants)
        };
        let found = locations.iter().map(|location| find(location.as_ref()));
        let mut own =
            found.rev().max_by_key(|found| found.verdict.ruling).unwrap_or_else(|| find(None));
        let PartKind::Wrapper { inner, is_shell } = &part.kind else {
            if own.verdict.rule == Verdict::DEFAULT_RULE
                && own.verdict.ruling != Ruling::Allow
                && self.is_as_harmless_as_its_builtin(part, is_whole)
            {
                return self.push_neutral(part, Verdict::new(Ruling::Allow, "built-in", None));
            }
            if own.verdict.ruling < execution.default_action
                && let Some(rule) = self.rule_that_may_apply(part, own.rule)
            {
                let why = format!("Its arguments are computed, so {} may apply.", rule.name());
                own = self.by_default(&why);
            }
            return self.push(part, own);
        };

        // A rule for a shell, or one that spells out what is wrapped, speaks for all that it starts.
        let is_spoken_for =
            own.verdict.rule != Verdict::DEFAULT_RULE || own.verdict.ruling == Ruling::Allow;
        let is_granted = own.rule.is_none() && own.verdict.rule != Verdict::DEFAULT_RULE;
        let names_arguments = is_granted || own.rule.is_some_and(|rule| !rule.prefix.is_empty());
        if is_whole && is_spoken_for && (*is_shell || names_arguments) {
            self.push(part, own);
            return self.restrictions_within(inner);
        }
        let is_restricted = own.rule.is_some() && own.verdict.ruling != Ruling::Allow;
        let is_system_program = |location: &Option<Location>| match location {
            Some(Location { found, origin }) => {
                *origin == ExecutableSource::Path || is_in_system_folder(found)
            }
            None => !argv[0].contains('/'),
        };
        // `\timeout` and `env.cmd` are other programs, though deny rules look into them too.
        let has_exact_name = argv[0].rsplit('/').next() == Some(program_name(&argv[0]));
        if is_restricted || !has_exact_name || !locations.iter().all(is_system_program) {
            self.push(part, own);
        }
        self.has_shell_syntax |= is_shell;
        inner.iter().for_each(|part| self.part(part));
    }

    /// A line's `echo` is the system's program where it stands alone, or behind a wrapper. Unlike
    /// the built-in, that can be made to load code by a variable.
    fn is_as_harmless_as_its_builtin(&self, part: &Part, is_whole: bool) -> bool {
        let (run, program) = (self.run, &part.words[0].text);
        is_also_a_program(program)
            && !(is_whole && run.layout == ResultLayout::ShellRun)
            && allows_any_command(&self.view.settings.execution)
            && !run.target.is_remote()
            && run.sandbox_wish != Some(false)
            && run.variables().chain(&part.variables).all(|name| is_harmless_variable(name))
            && self.rule_that_may_apply(part, None).is_none()
            && command::locate_on_path(program, self.view)
                .is_some_and(|location| is_in_system_folder(&location.found))
    }

    fn restrictions_within(&mut self, parts: &'a [Part]) {
        for part in parts {
            self.list.extend(self.restriction(part).map(|found| finding(part, found)));
            if let PartKind::Wrapper { inner, .. } = &part.kind {
                self.restrictions_within(inner);
            }
        }
    }

    /// The deny or confirm rule that speaks for these words, if one does.
    fn restriction(&self, part: &Part) -> Option<Match<'a>> {
        let commands = &self.view.settings.execution.commands;
        commands.named(part.words.first()?.as_known()?).next()?;
        let argv = part.argv();
        let rule = commands.best(&argv[0], &argv[1..], |_| true)?;
        let found = Match { verdict: verdict_of(rule), rule: Some(rule) };
        Some(found).filter(|_| rule.action != Ruling::Allow)
    }

    /// A deny or confirm rule that could beat `winner`, depending on what a word expands to.
    fn rule_that_may_apply(
        &self,
        part: &Part,
        winner: Option<&CommandRule>,
    ) -> Option<&'a CommandRule> {
        let (program, args) = part.words.split_first()?;
        if args.iter().all(Word::is_known) {
            return None;
        }
        let argv = part.argv();
        let known_start = &argv[1..=args.iter().take_while(|word| word.is_known()).count()];
        let length = winner.map_or(0, |rule| rule.words().count());
        self.view.settings.execution.commands.named(&program.text).find(|rule| {
            rule.action != Ruling::Allow
                && rule.words().count() >= length.max(1)
                && !rule.fits(&argv[1..])
                && !rule.is_for_another_subcommand(known_start)
                && could_fit(rule, args)
        })
    }

    /// Each file that the part's program may be. `None` takes it at its word.
    fn locations(&mut self, part: &'a Part, is_whole: bool) -> Vec<Option<Location>> {
        let (run, program) = (self.run, part.words[0].text.as_str());
        let elsewhere = |found| Some(Location { found, origin: ExecutableSource::Elsewhere });
        if is_whole || run.target.is_remote() {
            let executable = run.executable.as_ref();
            return vec![
                executable.map(|file| Location { found: file.found.clone(), origin: file.origin }),
            ];
        }
        if is_path(program, PLATFORM) {
            let places = self.places(part);
            if places.is_empty() {
                return vec![elsewhere(PathBuf::from(program))];
            }
            return places.iter().map(|place| elsewhere(resolve_path(program, place))).collect();
        }
        if part.variables.iter().chain(run.env.keys()).any(|name| name == "PATH") {
            return vec![elsewhere(PathBuf::from(program))];
        }
        // Where it is matters only to a wrapper, a rule or a grant.
        let has_rule = self.view.settings.execution.commands.named(program).next().is_some();
        if part.kind == PartKind::Program && !has_rule && self.grants.is_empty() {
            return vec![None];
        }
        let view = self.view;
        vec![
            self.on_path
                .entry(program)
                .or_insert_with(|| command::locate_on_path(program, view))
                .clone(),
        ]
    }

    fn places(&self, part: &Part) -> Vec<PathBuf> {
        let start = self.run.directory(self.view);
        part.directories.iter().map(|place| start.join(place)).collect()
    }

    /// With links followed. Nothing is known of another machine's folders.
    fn stays_inside(&self, part: &Part, folder: &Path) -> bool {
        let is_inside = |place: &PathBuf| {
            Route::of(&place.join(folder))
                .is_some_and(|route| route.end.starts_with(self.view.workspace.root()))
        };
        self.run.target.is_remote() || self.places(part).first().is_some_and(is_inside)
    }

    /// Anything milder than a denial is for the judgement of the command's changes.
    fn denial_of_write(&self, part: &Part, path: &Path) -> Option<Verdict> {
        let place =
            self.places(part).into_iter().next().filter(|_| !self.run.target.is_remote())?;
        let end = Route::of(&place.join(path))?.end;
        let relative = end.strip_prefix(self.view.workspace.root()).ok()?.to_str()?;
        let filesystem = &self.view.settings.filesystem;
        let action = filesystem
            .rules
            .last_match(relative)
            .map_or(filesystem.default_action, |rule| rule.action);
        if action != Ruling::Deny {
            return None;
        }
        let verdict = judge_paths(&[&self.view.resolve(relative).ok()?], self.view, self.grants);
        Some(verdict).filter(|verdict| verdict.ruling == Ruling::Deny)
    }

    fn by_default(&self, why: &str) -> Match<'a> {
        let mut verdict = Verdict::by_default(self.view.settings.execution.default_action);
        verdict.explain(why);
        Match { verdict, rule: None }
    }

    fn push(&mut self, part: &'a Part, found: Match<'a>) {
        self.list.push(finding(part, found));
    }

    fn push_neutral(&mut self, part: &'a Part, verdict: Verdict) {
        self.list.push(Finding { part, verdict, rule: None, is_neutral: true });
    }
}

pub(super) fn allows_any_command(execution: &Execution) -> bool {
    execution.commands.iter().any(|rule| rule.action == Ruling::Allow)
}

fn is_in_system_folder(program: &Path) -> bool {
    program.parent().is_some_and(|folder| ["/bin", "/usr/bin"].map(Path::new).contains(&folder))
}

fn finding<'a>(part: &'a Part, Match { verdict, rule }: Match<'a>) -> Finding<'a> {
    Finding { part, verdict, rule, is_neutral: false }
}

/// Whether the rule's words could appear in order. A computed word cannot be the subcommand once
/// that has been written out, so `git commit -m "$text"` is never `git push`.
fn could_fit(rule: &CommandRule, args: &[Word]) -> bool {
    let is_option = |word: &str| word.starts_with(['-', '+']);
    let is_subcommand = |index: usize| {
        let is_operand = |word: &Word| word.as_known().is_some_and(|text| !is_option(text));
        is_operand(&args[index]) && (index == 0 || is_operand(&args[index - 1]))
    };
    let subcommand = (0..args.len()).find(|&index| is_subcommand(index)).unwrap_or(args.len());
    let has_subcommands = !["rm", "mv", "cp", "cat", "make"].contains(&program_name(&rule.command));
    let mut from = 0;
    rule.words().enumerate().all(|(position, wanted)| {
        let is_settled =
            |index| position == 0 && has_subcommands && !is_option(wanted) && index > subcommand;
        let fits = |&index: &usize| {
            args[index].could_be(wanted) && (args[index].is_known() || !is_settled(index))
        };
        let Some(index) = (from..args.len()).find(fits) else { return false };
        from = index + usize::from(args[index].is_single());
        true
    })
}
