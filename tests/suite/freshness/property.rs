//! Interleaves search, find, status, diff and checkpoints with outside changes, in a tree that is
//! large enough to be watched and indexed. Each answer must equal git's, or a new server's.

use std::fs;
use std::time::{Duration, Instant};

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, TestRunner};

use super::outside_changes::{OutsideChange, every_kind, fill};
use crate::support::{Client, Scratch, Signal, Value, json, run, seeded, tree, wait_until};

/// Files that make the tree large. Once it is indexed, searches leave them out.
const BULK_FILES: usize = 4400;

/// What the person does with git, in groups. Some of it fails in some states.
const SCRIPTS: [&[&str]; 12] = [
    &["git add -A"],
    &["git add -f b/dist a/dist", "git add -f b; git add -f a"],
    &["git add -N .", "git mv y.txt a/z.txt", "git rm -rqf --cached b"],
    &["git commit -q --allow-empty -m More"],
    &["git commit -qam All", "git reset -q --soft HEAD~1", "git update-ref refs/heads/side HEAD"],
    &["git checkout -qf side", "git checkout -qf main", "git checkout -qf --detach"],
    &["git reset -q", "git stash -qu", "git checkout-index -af"],
    &["git status; git update-index --force-write-index"],
    &["git update-index --index-version 4", "git update-index --untracked-cache; git status"],
    &["git pack-refs --all; git gc -q --prune=now", "git config status.renames false"],
    &["echo '*.txt' > ~/.config/git/ignore", "git config core.excludesFile \"$PWD/a/.gitignore\""],
    &[
        "git init -q b/c",
        "cd a/c && git init -q && git add . && git commit -qm In",
        "mkdir .GIT; echo > .GIT/a",
    ],
];

#[derive(Clone, Copy, PartialEq)]
#[allow(dead_code, reason = "each test program makes one of these demands")]
pub enum Demands {
    GitAlone,
    /// The test may mount, and the kernel must give the server change notifications.
    MountsAndNotifications,
}

#[derive(Clone, Debug)]
enum Step {
    Change(OutsideChange),
    Script(&'static str),
    /// A checkout overflows the kernel's queue of notifications, and the change after it is lost.
    Overflow(OutsideChange),
    WhileNoServerRuns(OutsideChange),
    MountOrUnmount,
    /// A command overwrites the files, and undo must put back what they held last.
    ClobberAndUndo,
}

/// Every kind of step, in any order.
fn steps(demands: Demands) -> impl Strategy<Value = Vec<Step>> {
    let changes = || every_kind().into_iter().map(|kind| kind.prop_map(Step::Change).boxed());
    let overwrite = |word| OutsideChange::Overwrite("x.rs".into(), word);
    let mut fixed = vec![
        Step::Overflow(overwrite("omega")),
        Step::WhileNoServerRuns(overwrite("DELTA")),
        Step::ClobberAndUndo,
    ];
    if demands == Demands::MountsAndNotifications {
        fixed.extend([Step::MountOrUnmount, Step::MountOrUnmount]);
    }
    let scripts = SCRIPTS.map(|group| select(group).prop_map(Step::Script).boxed());
    let all = changes().chain(scripts).chain(fixed.into_iter().map(|step| Just(step).boxed()));
    all.collect::<Vec<_>>().prop_shuffle()
}

pub fn check(demands: Demands) {
    let cases = std::env::var("PROPTEST_CASES").map_or(1, |cases| cases.parse().unwrap());
    let mut runner = TestRunner::new(Config { max_shrink_iters: 0, ..seeded(cases) });
    let outcome = runner.run(&[steps(demands), steps(demands)], |steps| {
        // The workspace is the top of its repository, and then a folder of it.
        for (folder, steps) in ["", "sub/"].into_iter().zip(steps) {
            let mut world = World::new(folder, demands);
            for step in steps.iter().chain([&Step::ClobberAndUndo]) {
                world.take(step);
                world.compare_answers(step);
            }
        }
        Ok(())
    });
    outcome.unwrap();
}

struct World {
    server: Option<Client>,
    scratch: Scratch,
    /// The workspace's folder in the repository.
    folder: &'static str,
    demands: Demands,
    is_mounted: bool,
}

impl World {
    fn new(folder: &'static str, demands: Demands) -> Self {
        let mut scratch = Scratch::allowing_everything();
        scratch.git_init();
        scratch.mkdir(".git/info");
        scratch.mkdir(scratch.home.join(".config/git"));
        scratch.write(scratch.home.join(".gitconfig"), "[user]\nname = T\nemail = t@example.org\n");
        scratch.workspace = scratch.mkdir(folder).components().collect();
        fill(&scratch.workspace);
        scratch.write("mounted/x.rs", "alpha\n");
        for number in 0..BULK_FILES {
            scratch.write(format!("bulk/{number}"), "bulk\n");
        }
        let written = Instant::now();
        let mut world = Self { server: None, scratch, folder, demands, is_mounted: false };
        world.person(
            "echo /bulk > .ignore; git add .ignore a bulk mounted x.rs; git commit -qm First
             git branch --track side main; mv .ignore ..",
        );
        wait_until("the files are old enough to index", || {
            written.elapsed() > Duration::from_millis(1100)
        });
        world.start_server();
        let state = world.scratch.state.clone();
        wait_until("the index is written", || {
            world.server().call("filesystem_search", json!({"pattern": "absent"})).ok();
            state.join("index/base").exists()
        });
        world.person("mv ../.ignore .");
        world
    }

    #[track_caller]
    fn person(&self, script: &str) -> String {
        let mut shell = self.scratch.command("sh");
        run(shell.current_dir(&self.scratch.workspace).args(["-ec", script]), "").ok().stdout
    }

    fn server(&mut self) -> &mut Client {
        self.server.as_mut().unwrap()
    }

    /// Runs a script between two checkpoints, and says whether they differ.
    fn command(&mut self, script: &str) -> bool {
        let command = json!({"program": "sh", "args": ["-c", script]});
        let reply = self.server().call("shell_run", command).outcome("SUCCEEDED");
        !reply["changes"]["change_id"].is_null()
    }

    fn start_server(&mut self) {
        self.server = Some(self.scratch.serve());
        self.command("true");
        if self.demands == Demands::MountsAndNotifications {
            let descriptors = format!("/proc/{}/fdinfo", self.server().pid());
            wait_until("every file is watched", || {
                let about = fs::read_dir(&descriptors).unwrap().flatten();
                let mut about = about.filter_map(|entry| fs::read_to_string(entry.path()).ok());
                about.any(|text| text.matches("fanotify ino:").count() > BULK_FILES)
            });
        }
    }

    fn take(&mut self, step: &Step) {
        match step {
            // git itself does not see what new attributes do to a file whose `stat` it has on
            // record, so its answer depends on whether the index was refreshed before.
            Step::Change(change @ OutsideChange::Rule(file, _)) if file.ends_with("attributes") => {
                self.person("git status");
                change.make(&self.scratch.workspace);
            }
            Step::Change(change) => change.make(&self.scratch.workspace),
            Step::Script(script) => drop(self.person(&format!("({script}) || true"))),
            Step::Overflow(change) => {
                self.server().signal(Signal::STOP);
                self.overflow_the_queue();
                change.make(&self.scratch.workspace);
                self.server().signal(Signal::CONT);
            }
            Step::WhileNoServerRuns(change) => {
                self.server.take().unwrap().finish();
                change.make(&self.scratch.workspace);
                self.start_server();
            }
            Step::MountOrUnmount => {
                let mount = "mount -t tmpfs none mounted; echo omega > mounted/y.txt";
                self.person(if self.is_mounted { "umount mounted" } else { mount });
                self.is_mounted = !self.is_mounted;
            }
            Step::ClobberAndUndo => {
                let files = |world: &Self| {
                    let folders = ["a", "b"].map(|name| world.scratch.path(name));
                    let top = ["x.rs", "y.txt"].map(|name| fs::read(world.scratch.path(name)).ok());
                    (folders.map(|folder| folder.exists().then(|| tree(&folder))), top)
                };
                let before = files(self);
                assert!(self.command(
                    "for f in x.rs y.txt [ab]/*.* [ab]/c/*.*; do rm -f $f; done; echo lost > x.rs"
                ));
                self.scratch.admin(&["undo", "--yes"]).ok();
                assert_eq!(files(self), before);
            }
        }
    }

    /// The kernel queues one event for each file and each process that changes it.
    fn overflow_the_queue(&self) {
        let limit = fs::read_to_string("/proc/sys/fs/fanotify/max_queued_events");
        let limit: usize = limit.map_or(16_384, |text| text.trim().parse().unwrap());
        let count_executables = "find bulk -type f -perm -100 | wc -l";
        let executables = || self.person(count_executables).trim().parse::<usize>().unwrap();
        let mut events = 0;
        while events + BULK_FILES <= limit {
            self.person("chmod u+x bulk/*");
            events += executables();
        }
        self.person("git checkout -q -- bulk");
        events += BULK_FILES - executables();
        assert!(events > limit, "{events} events do not overflow a queue of {limit}");
    }

    fn compare_answers(&mut self, step: &Step) {
        let mut elsewhere = self.scratch.clone();
        elsewhere.state = elsewhere.root.join("uncached");
        let mut uncached = elsewhere.serve();
        for (tool, arguments) in [
            ("git_diff", json!({"revision": "HEAD", "untracked": true})),
            ("filesystem_search", json!({"pattern": "alpha"})),
            ("filesystem_search", json!({"pattern": "(?i)delt[a-c]+|omega"})),
            (
                "filesystem_search",
                json!({"pattern": "omega", "path": "a", "include_ignored": true}),
            ),
            ("filesystem_find", json!({"glob": "*"})),
            ("filesystem_find", json!({"glob": "x.*", "include_ignored": true})),
        ] {
            let answer = |server: &mut Client| {
                let reply = server.call(tool, arguments.clone());
                ["raw", "files", "matches", "paths", "count", "error"]
                    .map(|field| reply[field].clone())
            };
            assert_eq!(answer(self.server()), answer(&mut uncached), "{arguments} after {step:?}");
        }
        let stat = |staged| json!({"stat": true, "staged": staged});
        for (tool, arguments, line) in [
            ("git_status", json!({}), "status --porcelain --branch ."),
            ("git_status", json!({"path": "b/dist"}), "status --porcelain --branch b/dist"),
            ("git_diff", stat(false), "diff --name-only ."),
            ("git_diff", stat(true), "diff --name-only --cached ."),
        ] {
            self.compare_with_git(tool, arguments, line, step);
        }
        assert!(!self.command("true"), "`true` changed something after {step:?}");
    }

    fn compare_with_git(&mut self, tool: &str, arguments: Value, line: &str, step: &Step) {
        // `git diff` would refresh the person's index, so it gets a copy.
        let expected = self.person(&format!(
            "export GIT_INDEX_FILE=$TMPDIR/index
             cp -p \"$(git rev-parse --git-dir)/index\" $GIT_INDEX_FILE; git {line}"
        ));
        let reply = self.server().call(tool, arguments).ok();
        let mut raw = reply.text("raw").to_owned();
        if tool == "git_diff" {
            let labels = raw.lines().filter_map(|line| line.split(" | ").next());
            raw = labels
                .filter_map(|label| Some(format!("{}\n", label.rsplit(" => ").next()?)))
                .collect();
        }
        assert_eq!(raw, expected.replace(self.folder, ""), "git {line} after {step:?}");
    }
}
