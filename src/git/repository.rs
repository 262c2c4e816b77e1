//! What has been learnt about one repository, and the private git directory built from it.
//!
//! Learning takes several processes, so the result is kept. It is used again only while every file
//! that it came from has the stamp that it had, and never if one of those changed while it was read.

use std::cell::RefCell;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::SystemTime;

use super::carried::Carried;
use super::index::{self, Index};
use super::output::Whole;
use super::private::{self, Temporary};
use super::program::Call;
use super::task::{self, Ran, Task};
use super::{Session, notice};
use crate::base::{Code, Result};
use crate::sys::files::{self, FileStamp};

/// How many repositories, submodules included, are remembered.
const REMEMBERED: usize = 512;

pub(super) struct Repository {
    pub top: PathBuf,
    /// The real git directory of this working tree.
    pub git_dir: PathBuf,
    /// The commit, unless there is none yet.
    pub head: Option<String>,
    /// `None` when HEAD is detached.
    pub branch: Option<String>,
    pub upstream: Option<Upstream>,
    pub skipped_filters: Vec<String>,
    pub is_sha256: bool,
    pub index: RefCell<Option<Rc<Index>>>,
    pub private: Temporary,
    in_private: Call,
    stamps: Vec<(PathBuf, Option<FileStamp>)>,
}

pub(super) struct Upstream {
    pub name: String,
    /// Commits ahead and behind, or `None` if the upstream branch is gone.
    pub distance: Option<(u64, u64)>,
    reference: String,
}

/// The facts gathered so far.
struct Findings {
    session: Rc<Session>,
    began: SystemTime,
    top: PathBuf,
    git_dir: PathBuf,
    common_dir: PathBuf,
    is_sha256: bool,
    head: Option<String>,
}

impl Repository {
    /// The repository whose working tree starts at `top`, as it is now.
    pub(super) fn at(session: &Rc<Session>, top: &Path) -> Result<Task<Rc<Self>>> {
        notice::check(&session.state, session.view.workspace.root(), top)?;
        if let Some(known) = session.repositories.borrow().get(top)
            && known.private.path().exists()
            && known.stamps.iter().all(|(path, stamp)| FileStamp::at(path) == *stamp)
        {
            return Ok(Task::Done(known.clone()));
        }
        let (session, top) = (session.clone(), top.to_owned());
        if session.is_new_enough.get() {
            return Findings::begin(session, top)?.then(learn);
        }
        session.program.version(&top)?.then(move |_| {
            session.is_new_enough.set(true);
            Self::at(&session, &top)
        })
    }

    /// git in the private directory, with the real objects and working tree and with no index.
    pub(super) fn git<'a>(&self, args: impl IntoIterator<Item = &'a str>) -> Call {
        self.in_private.clone().args(args)
    }
}

fn learn(found: Findings) -> Result<Task<Rc<Repository>>> {
    let listing = found.git(["config", "--list", "-z", "--show-scope", "--show-origin"]).text()?;
    listing.then(|listing| {
        let carried =
            Carried::from_listing(&listing, &found.top, found.session.view.workspace.root());
        // It fails when HEAD is detached.
        found.git(["symbolic-ref", "-q", "HEAD"]).attempt(Whole::default())?.then(|ran| {
            let reference = ran.output.into_text()?;
            let branch = reference.trim_end().strip_prefix("refs/heads/").map(str::to_owned);
            let upstream = match branch.as_ref().filter(|name| carried.tracking.contains(*name)) {
                Some(_) => found.upstream(reference.trim_end())?,
                None => Task::Done(None),
            };
            upstream.map(|upstream| found.conclude(carried, branch, upstream))
        })
    })
}

impl Findings {
    fn begin(session: Rc<Session>, top: PathBuf) -> Result<Task<Self>> {
        let began = SystemTime::now();
        let questions = "rev-parse --is-inside-work-tree --show-cdup --show-object-format \
                         --git-dir --git-common-dir --quiet --verify HEAD";
        let call = session.program.git(&top, questions.split(' '));
        call.attempt(Whole::default())?.map(move |Ran { output, complaint }| {
            let text = output.into_text()?;
            match (text.lines().collect::<Vec<_>>().as_slice(), complaint) {
                // With no commit yet, only the last question fails.
                (["true", "", format, git_dir, common_dir, head @ ..], _) => Ok(Self {
                    git_dir: top.join(git_dir),
                    common_dir: top.join(common_dir),
                    is_sha256: *format == "sha256",
                    head: head.first().map(|&id| id.to_owned()),
                    session,
                    began,
                    top,
                }),
                ([], Some(said)) if said.contains("safe.directory") => Err(Code::GitFailed.error(
                    "git does not trust this repository, because another user owns it. A person \
                     can add it to `safe.directory` in their global git configuration.",
                )),
                ([], Some(said)) if !said.contains("not a git repository") => {
                    Err(task::failure(&said))
                }
                _ => Err(Code::NotARepository.error(
                    "This is not a git repository: its .git is damaged, or belongs to a working \
                     tree elsewhere (core.worktree, core.bare).",
                )),
            }
        })
    }

    fn git<'a>(&self, args: impl IntoIterator<Item = &'a str>) -> Call {
        self.session.program.git(&self.top, args)
    }

    fn upstream(&self, reference: &str) -> Result<Task<Option<Upstream>>> {
        let format = "--format=%(upstream) %(upstream:short) %(upstream:track,nobracket)";
        self.git(["for-each-ref", "--count=1", format, reference]).text()?.map(|line| {
            let words: Vec<&str> = line.split([' ', ',', '\n']).filter(|w| !w.is_empty()).collect();
            let [reference, name, track @ ..] = words.as_slice() else {
                return Ok(None);
            };
            let count = |way| {
                let pair = track.windows(2).find(|pair| pair[0] == way);
                pair.and_then(|pair| pair[1].parse().ok()).unwrap_or(0)
            };
            let distance = (track != ["gone"]).then(|| (count("ahead"), count("behind")));
            Ok(Some(Upstream { name: (*name).into(), distance, reference: (*reference).into() }))
        })
    }

    fn conclude(
        self,
        carried: Carried,
        branch: Option<String>,
        upstream: Option<Upstream>,
    ) -> Result<Rc<Repository>> {
        let private = self.session.area.reserve("repository");
        self.furnish(private.path(), &carried.config).map_err(private::unwritable)?;
        let references = branch.iter().map(|name| format!("refs/heads/{name}"));
        let references = references.chain(upstream.iter().map(|up| up.reference.clone()));
        let mut sources = carried.sources;
        sources
            .extend(references.map(|name| self.common_dir.join(name)).chain(self.fixed_sources()));
        let stamps: Vec<_> =
            sources.into_iter().map(|path| (path.clone(), FileStamp::at(&path))).collect();
        // That a file is absent is as old as the last change to the folder that lacks it.
        let is_settled = stamps.iter().all(|(path, stamp)| {
            let stamp = stamp.or_else(|| path.ancestors().find_map(FileStamp::at));
            stamp.is_none_or(|stamp| stamp.is_reliable(self.began))
        });
        let in_private = (self.git([]).env("GIT_DIR", private.path()))
            .env("GIT_WORK_TREE", &self.top)
            .env("GIT_OBJECT_DIRECTORY", self.common_dir.join("objects"))
            .env("GIT_CONFIG_GLOBAL", "/dev/null")
            .env("GIT_CONFIG_NOSYSTEM", "1");
        let Self { session, top, git_dir, head, is_sha256, .. } = self;
        let repository = Rc::new(Repository {
            top: top.clone(),
            skipped_filters: carried.skipped_filters,
            index: RefCell::default(),
            git_dir,
            head,
            branch,
            upstream,
            is_sha256,
            private,
            in_private,
            stamps,
        });
        let mut known = session.repositories.borrow_mut();
        known.remove(&top);
        if is_settled && known.len() < REMEMBERED {
            known.insert(top, repository.clone());
        }
        Ok(repository)
    }

    fn furnish(&self, private: &Path, config: &str) -> io::Result<()> {
        for folder in ["refs", "info"] {
            files::create_private_dir(&private.join(folder))?;
        }
        let head = self.head.as_deref().unwrap_or("ref: refs/heads/unborn");
        writeln!(private::create(&private.join("HEAD"))?, "{head}")?;
        private::create(&private.join("config"))?.write_all(config.as_bytes())?;
        self.copied().try_for_each(|(folder, name)| {
            private::copy(&folder.join(name), &private.join(name), Some(index::frozen_time()))
        })
    }

    /// The files that the private directory needs a copy of.
    fn copied(&self) -> impl Iterator<Item = (&PathBuf, &str)> {
        let shared = ["shallow", "info/exclude", "info/attributes"].map(|n| (&self.common_dir, n));
        // Blame needs MERGE_HEAD to credit the lines that a merge is bringing in.
        shared.into_iter().chain(["info/sparse-checkout", "MERGE_HEAD"].map(|n| (&self.git_dir, n)))
    }

    /// The files that could change any repository's findings, whether or not they exist.
    fn fixed_sources(&self) -> impl Iterator<Item = PathBuf> {
        let own = ["HEAD", "commondir", "config.worktree", "reftable/tables.list"];
        let shared = ["config", "packed-refs", "reftable/tables.list"];
        let variable = |name| self.session.program.variable(name);
        let home = variable("HOME").or_else(dirs::home_dir).unwrap_or_default();
        let elsewhere = [
            Some(self.top.join(".git")).filter(|pointer| !pointer.is_dir()),
            Some(variable("GIT_CONFIG_GLOBAL").unwrap_or_else(|| home.join(".gitconfig"))),
            Some(
                variable("XDG_CONFIG_HOME")
                    .unwrap_or_else(|| home.join(".config"))
                    .join("git/config"),
            ),
            Some(variable("GIT_CONFIG_SYSTEM").unwrap_or_else(|| "/etc/gitconfig".into())),
        ];
        (own.map(|name| self.git_dir.join(name)).into_iter())
            .chain(shared.map(|name| self.common_dir.join(name)))
            .chain(self.copied().map(|(folder, name)| folder.join(name)))
            .chain(elsewhere.into_iter().flatten())
    }
}
