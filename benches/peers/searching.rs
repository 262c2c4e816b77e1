//! Searches beside ripgrep and xgrep, and globs beside fd and fff. No pattern is used twice, and
//! every answer is compared with theirs.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::bench::{Bench, Hub, program_in, wait_until_idle, whole};
use crate::client::Client;
use crate::indexed_peers::{Fff, Xgrep};
use crate::table::{Case, Goal};

const ROUNDS: usize = 7;
/// On a cold disk, the first search of the tenfold tree takes minutes.
const CONFIG: &str = "tools: {max-result-bytes: 1048576, wait-seconds: 600}";
/// What makes rg and fd look at the same files as ToolHub.
const RG: [&str; 4] = ["--hidden", "--glob=!.git", "--no-config", "--line-number"];
const FD: [&str; 4] = ["--hidden", "--exclude=.git", "--case-sensitive", "--glob"];

/// In the Linux tree, its hundredth hit is under `sound`, after nine tenths of the files.
const LATE_WORD: &str = "snd_soc_component_update_bits";

type MakePattern = fn(&str) -> String;

pub fn run(bench: &Bench) {
    let linux = Tree::new(bench, "Linux", bench.supplies.linux(), "c", true);
    linux.all_cases(bench, "static");
    Tree::new(bench, "web", bench.supplies.web(), "js", true).all_cases(bench, "function");
    let small = bench.small_tree();
    // Unlike a person's files, these are all too new to be indexed.
    std::thread::sleep(Duration::from_secs(1));
    Tree::new(bench, "small", small, "rs", false).all_cases(bench, "self");
}

pub fn run_on(bench: &Bench, name: &'static str, root: PathBuf) {
    Tree { is_huge: true, ..Tree::new(bench, name, root, "c", true) }.all_cases(bench, "static");
}

struct Tree {
    name: &'static str,
    has_goals: bool,
    /// Whether ripgrep takes too long to be run for each later search.
    is_huge: bool,
    hub: Hub,
    rg: PathBuf,
    fd: PathBuf,
    /// Unused long words from the tree's files, and unused names of its files.
    words: RefCell<Vec<String>>,
    stems: RefCell<Vec<String>>,
    /// The first answer to each question, which the other contender must match.
    answers: RefCell<HashMap<String, BTreeSet<String>>>,
}

impl Tree {
    fn new(
        bench: &Bench,
        name: &'static str,
        root: PathBuf,
        extension: &str,
        has_goals: bool,
    ) -> Self {
        let listed = whole(program_in(&root, "git", &["ls-files", &format!("*.{extension}")])).1;
        let files: Vec<&str> = listed.lines().collect();
        let sample = || files.iter().step_by(files.len().div_ceil(400));
        let word = regex::Regex::new(r"\b[A-Za-z][A-Za-z_]{17,40}\b").unwrap();
        let word_in = |file: &&str| {
            let text = fs::read_to_string(root.join(file)).ok()?;
            Some(word.find_iter(&text).last()?.as_str().to_owned())
        };
        let stem = |file: &&str| Some(Path::new(file).file_stem()?.to_str()?.to_owned());
        let is_plain =
            |stem: &String| stem.len() > 6 && stem.chars().all(|c| c.is_alphanumeric() || c == '_');
        // Ordering by digest is a shuffle that every run repeats.
        let shuffled = |names: BTreeSet<String>| {
            let mut names = Vec::from_iter(names);
            names.sort_by_key(|name| <sha2::Sha256 as sha2::Digest>::digest(name));
            RefCell::new(names)
        };
        Self {
            name,
            has_goals,
            is_huge: false,
            words: shuffled(sample().filter_map(word_in).collect()),
            stems: shuffled(sample().filter_map(stem).filter(is_plain).collect()),
            hub: bench.hub(&root, CONFIG),
            rg: bench.supplies.rg(),
            fd: bench.supplies.fd(),
            answers: RefCell::default(),
        }
    }

    fn goal(&self, times: f64) -> Goal {
        if self.has_goals { Goal::Faster(times) } else { Goal::None }
    }

    fn all_cases(&self, bench: &Bench, common_word: &str) {
        let mut ours = self.hub.start();
        let patterns = self.patterns(str::to_owned);
        Case::new(format!("First search, {} tree never seen", self.name), 1, Goal::None)
            .ours(|_| self.search(&mut ours, &patterns[0], false))
            .peer("rg", |_| {
                self.ripgrep(&patterns[1], false);
                self.ripgrep(&patterns[0], false)
            })
            .measure_cold()
            .print();
        for pattern in &patterns[2..4] {
            self.search(&mut ours, pattern, false);
            wait_until_idle(ours.pid());
        }
        self.first_hits(&mut ours, "Common word", common_word);
        if self.name == "Linux" {
            self.first_hits(&mut ours, "A word that sorts late", LATE_WORD);
        }
        let mut xgrep = Xgrep::start(bench, &self.hub.workspace);
        wait_until_idle(xgrep.0.pid());
        if self.name == "Linux" {
            self.exported_names(&mut ours, &mut xgrep);
        }
        self.later_searches(&mut ours, &mut xgrep);
        drop(xgrep);
        self.later_globs(&mut ours, &mut Fff::start(bench, &self.hub.workspace));
        self.deep_listing(&mut ours);
        drop(ours);
        self.first_calls();
    }

    fn first_calls(&self) {
        let (patterns, globs) = (self.patterns(str::to_owned), self.globs());
        let name = |what| format!("First {what} of a new server, {} tree seen before", self.name);
        Case::new(name("search"), ROUNDS, self.goal(5.0))
            .ours(|round| self.search(&mut self.hub.start(), &patterns[round], false))
            .peer("rg", |round| self.ripgrep(&patterns[round], false))
            .measure()
            .print();
        Case::new(name("glob"), ROUNDS, self.goal(1.0))
            .ours(|round| self.find(&mut self.hub.start(), &globs[round]))
            .peer("fd", |round| self.fd(&globs[round]))
            .measure()
            .print();
    }

    /// The first 100 hits of names that the kernel exports, as an agent looks for a function's uses.
    fn exported_names(&self, ours: &mut Client, xgrep: &mut Xgrep) {
        let grep = ["grep", "-hoP", r"^EXPORT_SYMBOL\(\K\w+", "--", "*.c"];
        let listed = whole(program_in(&self.hub.workspace, "git", &grep)).1;
        let names = Vec::from_iter(listed.lines().collect::<BTreeSet<_>>());
        let name = |round: usize| names[round * (names.len() / 301)];
        let mut timings =
            Case::new("Later searches for 300 exported names", 300, Goal::Faster(5.0))
                .ours(|round| {
                    ours.call("filesystem_search", json!({"pattern": name(round)}))
                        .saying(name(round))
                })
                .peer("xgrep", |round| {
                    let (took, files) = xgrep.search(name(round), false, 100);
                    assert!(!files.is_empty(), "xgrep found no {}", name(round));
                    took
                })
                .time_from(0);
        let (private, shared) = (ours.memory_mib("RssAnon:"), ours.memory_mib("RssFile:"));
        let memory = format!(", median (private memory, beside {shared:.0} MiB shared)");
        timings.row(50).noting(&memory).print_with_memory(private, Some(30.0));
        timings.goal = Goal::Faster(2.0);
        timings.row(90).noting(", 90th percentile").print();
    }

    fn deep_listing(&self, ours: &mut Client) {
        let name = format!("Listing at depth 3, all pages (ours with sizes), {} tree", self.name);
        Case::new(&name, ROUNDS, self.goal(1.0))
            .ours(|_| {
                let (mut took, mut names, mut skip) = (Duration::ZERO, Vec::new(), json!(0));
                while !skip.is_null() {
                    let arguments = json!({"depth": 3, "skip": skip});
                    let page = ours.call("filesystem_list_directory", arguments);
                    let entries = page.field("entries").as_array().unwrap().iter();
                    names.extend(entries.map(|entry| entry["name"].as_str().unwrap().to_owned()));
                    (took, skip) = (took + page.took, page.field("next_skip").clone());
                }
                self.agree(&name, names.iter().map(String::as_str), false);
                took
            })
            .peer("fd", |_| {
                // ToolHub lists ignored entries too, and these trees have no ignored folder.
                let flags = [&FD[..], &["--max-depth=3", "--no-ignore", "*"]].concat();
                let (took, output) = whole(program_in(&self.hub.workspace, &self.fd, &flags));
                self.agree(&name, output.lines().chain([".git"]), false);
                took
            })
            .measure()
            .print();
    }

    fn first_hits(&self, ours: &mut Client, what: &str, word: &str) {
        Case::new(format!("{what}, first 100 hits, {} tree", self.name), 20, self.goal(1.0))
            .ours(|_| {
                ours.call("filesystem_search", json!({"pattern": word})).having("truncated", true)
            })
            .peer("rg", |_| {
                let mut command = program_in(&self.hub.workspace, &self.rg, &RG);
                let began = Instant::now();
                let mut rg = command.arg(word).stdout(Stdio::piped()).spawn().unwrap();
                let hits = BufReader::new(rg.stdout.take().unwrap()).split(b'\n').take(100).count();
                let took = began.elapsed();
                rg.wait().unwrap();
                assert_eq!(hits, 100);
                took
            })
            .measure()
            .print();
    }

    fn later_searches(&self, ours: &mut Client, xgrep: &mut Xgrep) {
        let kinds: [(&str, MakePattern, bool); 3] = [
            ("literal", str::to_owned, false),
            ("any case", str::to_uppercase, true),
            ("regex", |word| format!(r"\b{}\w*{}\b", &word[..12], &word[14..]), false),
        ];
        for (kind, make, ignore_case) in kinds {
            let patterns = self.patterns(make);
            let mut found_by_xgrep = Vec::new();
            if self.is_huge {
                self.ripgrep_together(&patterns, ignore_case);
            }
            let mut case = Case::new(
                format!("Later searches, {kind}, {} tree", self.name),
                ROUNDS,
                self.goal(3.0),
            )
            .ours(|round| self.search(ours, &patterns[round], ignore_case));
            if !self.is_huge {
                case = case.peer("rg", |round| self.ripgrep(&patterns[round], ignore_case));
            }
            case.peer("xgrep", |round| {
                let (took, files) = xgrep.search(&patterns[round], ignore_case, 10_000);
                found_by_xgrep.push(files);
                took
            })
            .measure()
            .print_with_memory(ours.peak_mib(), Some(150.0));
            self.check_indexed_peer(&patterns, &found_by_xgrep);
        }
    }

    fn later_globs(&self, ours: &mut Client, fff: &mut Fff) {
        wait_until_idle(fff.pid());
        let (globs, mut found_by_fff) = (self.globs(), Vec::new());
        Case::new(format!("Later globs, {} tree", self.name), ROUNDS, self.goal(3.0))
            .ours(|round| self.find(ours, &globs[round]))
            .peer("fd", |round| self.fd(&globs[round]))
            .peer("fff", |round| {
                let (took, files) = fff.glob(&globs[round]);
                found_by_fff.push(files);
                took
            })
            .measure()
            .print();
        self.check_indexed_peer(&globs, &found_by_fff);
    }

    /// These peers pass over some files, such as large ones, and cut long answers. So it is enough
    /// that most of their answers name a right file.
    fn check_indexed_peer(&self, questions: &[String], found: &[Vec<String>]) {
        let answers = self.answers.borrow();
        let is_right = |(question, files): &(&String, &Vec<String>)| {
            files.iter().any(|file| answers[*question].iter().any(|place| place.starts_with(file)))
        };
        let right = questions.iter().zip(found).filter(is_right).count();
        assert!(right * 2 > found.len(), "{questions:?}: {found:?}");
    }

    fn patterns(&self, make: impl Fn(&str) -> String) -> Vec<String> {
        (0..=ROUNDS).map(|_| make(&self.words.borrow_mut().pop().expect("enough words"))).collect()
    }

    fn globs(&self) -> Vec<String> {
        (0..=ROUNDS)
            .map(|_| format!("*{}.*", self.stems.borrow_mut().pop().expect("enough names")))
            .collect()
    }

    fn search(&self, ours: &mut Client, pattern: &str, ignore_case: bool) -> Duration {
        let arguments =
            json!({"pattern": pattern, "ignore_case": ignore_case, "max_results": 10_000});
        let found = ours.call("filesystem_search", arguments);
        self.agree(
            pattern,
            found.string("matches").lines().map(place),
            found.field("truncated") == true,
        );
        found.took
    }

    fn ripgrep(&self, pattern: &str, ignore_case: bool) -> Duration {
        let flags = [if ignore_case { "--ignore-case" } else { "--case-sensitive" }, pattern];
        let (took, output) =
            whole(program_in(&self.hub.workspace, &self.rg, &[&RG[..], &flags].concat()));
        self.agree(pattern, output.lines().map(place), false);
        took
    }

    /// Learns the right answers to all of `patterns` in one pass.
    fn ripgrep_together(&self, patterns: &[String], ignore_case: bool) {
        let mut command = program_in(&self.hub.workspace, &self.rg, &RG);
        command.args(ignore_case.then_some("--ignore-case"));
        command.args(patterns.iter().flat_map(|pattern| ["-e", pattern]));
        let output = whole(command).1;
        for pattern in patterns {
            let regex =
                regex::RegexBuilder::new(pattern).case_insensitive(ignore_case).build().unwrap();
            let lines =
                output.lines().filter(|line| regex.is_match(&line[place(line).len() + 1..]));
            self.agree(pattern, lines.map(place), false);
        }
    }

    fn find(&self, ours: &mut Client, glob: &str) -> Duration {
        let found = ours.call("filesystem_find", json!({"glob": glob, "max_results": 10_000}));
        let paths = found.field("paths").as_array().unwrap();
        self.agree(
            glob,
            paths.iter().filter_map(|path| path.as_str()),
            found.field("truncated") == true,
        );
        found.took
    }

    fn fd(&self, glob: &str) -> Duration {
        let (took, output) =
            whole(program_in(&self.hub.workspace, &self.fd, &[&FD[..], &[glob]].concat()));
        self.agree(glob, output.lines(), false);
        took
    }

    /// Checks an answer against the other contender's. One that is cut must be a part of it.
    fn agree<'a>(&self, question: &str, answer: impl Iterator<Item = &'a str>, is_cut: bool) {
        let mut answer: BTreeSet<String> =
            answer.map(|item| item.trim_end_matches('/').to_owned()).collect();
        assert!(!answer.is_empty(), "nothing matches {question}");
        answer.extend(is_cut.then(String::new));
        let Some(other) = self.answers.borrow_mut().insert(question.to_owned(), answer.clone())
        else {
            return;
        };
        let covers = |whole: &BTreeSet<String>, part: &BTreeSet<String>| {
            whole.contains("") || part.iter().all(|item| item.is_empty() || whole.contains(item))
        };
        let differences: Vec<_> = answer.symmetric_difference(&other).take(5).collect();
        assert!(covers(&answer, &other) && covers(&other, &answer), "{question}: {differences:?}");
    }
}

/// The `path:line` of a `path:line:text`.
fn place(line: &str) -> &str {
    &line[..line.match_indices(':').nth(1).map_or(line.len(), |(at, _)| at)]
}
