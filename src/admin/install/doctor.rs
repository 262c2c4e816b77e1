//! `doctor`: tries each part of the installation for real. Whatever is not right comes with a fix.

use std::fs;
use std::path::Path;

use cap_std::fs::Metadata;
use clap::ValueEnum;
use serde::Serialize;

use super::client_file::ClientFile;
use super::clients::Client;
use super::handshake;
use super::merge::{self, Entry};
use super::setup::{entry_for, shown};
use crate::action::git::{GitQuery, Question};
use crate::admin::context::Listing;
use crate::admin::{Context, PROGRAM};
use crate::approvals::Approvals;
use crate::audit::Audit;
use crate::base::{Code, Failure, NAME, Platform, escape};
use crate::config::{Config, scripts};
use crate::policy::Grants;
use crate::state::RootArgs;
use crate::sys::PLATFORM;
use crate::sys::replace::Access;
use crate::workspace::{RelPath, View};
use crate::{git, sandbox};

#[derive(clap::Args)]
pub(in crate::admin) struct Args {
    #[command(flatten)]
    listing: Listing,
}

#[derive(Serialize)]
struct Finding {
    check: &'static str,
    status: Status,
    /// What was found and, unless all is well, what to do.
    message: String,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    Ok,
    /// It works, with a drawback.
    Warning,
    Failed,
}

#[derive(Default)]
struct Findings(Vec<Finding>);

pub(super) fn run(args: &Args, roots: &RootArgs) -> Result<(), Failure> {
    let mut findings = Findings::default();
    let is_complete = findings.examine(roots).is_some();
    args.listing.print(&findings.0, "", |Finding { check, status, message }| {
        let status = match status {
            Status::Ok => "ok",
            Status::Warning => "warn",
            Status::Failed => "FAIL",
        };
        format!("{status:<5} {check:<14} {}", escape::line(message))
    })?;
    match findings.0.iter().filter(|finding| finding.status == Status::Failed).count() {
        0 => Ok(()),
        _ if !is_complete => Err(Failure::Usage("The other checks need that fixed first.".into())),
        1 => Err(Failure::Refused("1 check failed.".into())),
        failed => Err(Failure::Refused(format!("{failed} checks failed."))),
    }
}

impl Findings {
    fn add(&mut self, check: &'static str, status: Status, message: impl ToString) {
        self.0.push(Finding { check, status, message: message.to_string() });
    }

    /// The value, or else a failure on record. Every error here names its own fix.
    fn need<T>(&mut self, check: &'static str, result: Result<T, impl ToString>) -> Option<T> {
        result.map_err(|error| self.add(check, Status::Failed, error)).ok()
    }

    /// Gives `None` if it had to stop for want of the roots or the configuration.
    fn examine(&mut self, roots: &RootArgs) -> Option<()> {
        let workspace = self.need("workspace", roots.workspace())?;
        self.add("workspace", Status::Ok, shown(&workspace));
        let context = self.need("state", Context::open(roots))?;
        self.state(&context);
        let config = self.need("configuration", context.config())?;
        self.configuration(&config);
        let view = self.need("workspace", context.view())?;
        self.git(&context, &view);
        match sandbox::availability(&view) {
            Ok(()) => self.add("sandbox", Status::Ok, "bubblewrap works"),
            Err(why) => self.add(
                "sandbox",
                Status::Warning,
                format!(
                    "None: {why}. Allowed commands ask instead, unless set to `sandboxed: false`."
                ),
            ),
        }
        if let Some(entry) = self.need("server", entry_for(&context)) {
            self.server(&entry);
            self.clients(&workspace, &entry);
        }
        Some(())
    }

    fn state(&mut self, context: &Context) -> Option<()> {
        let (state, path) = (context.state(), shown(context.state().path()));
        self.need("state", Approvals::new(state.clone()).live())?;
        self.need("state", Grants::new(state.clone()).live())?;
        let writable = Audit::new(state.clone()).check_writable();
        self.need(
            "state",
            writable.map_err(|error| format!("{error} Make {path} writable, or pass --state.")),
        )?;
        let access = fs::metadata(state.path())
            .map(|found| Access::of(&Metadata::from_just_metadata(found)));
        match PLATFORM == Platform::Windows || access.is_ok_and(|access| access.mode & 0o077 == 0) {
            true => self.add("state", Status::Ok, path),
            false => self.add(
                "state",
                Status::Warning,
                format!("Other users can enter it. Run: chmod 700 {path}"),
            ),
        }
        Some(())
    }

    fn configuration(&mut self, config: &Config) {
        let file = config
            .file()
            .map_or("no file, so the defaults apply and everything asks".into(), shown);
        self.add("configuration", Status::Ok, file);
        let scripts = self.need("scripts", scripts::list(&config.scripts_dir()));
        for script in scripts.iter().flatten() {
            let values = script.arguments().into_iter().map(|argument| (argument.name, "x".into()));
            self.need("scripts", script.render(&values.collect()));
        }
    }

    fn git(&mut self, context: &Context, view: &View) -> Option<()> {
        let version = self.need("git", git::version(view))?;
        let query =
            GitQuery { path: RelPath::root(), question: Question::Status { skip: usize::MAX } };
        match git::Git::new(context.state().clone()).start(query, view).and_then(git::GitJob::wait)
        {
            Err(error) if error.code == Code::NotARepository => {
                self.add(
                    "git",
                    Status::Ok,
                    format!("{version}; the workspace is not a repository"),
                );
                return Some(());
            }
            status => self.need("git", status)?,
        };
        self.add("git", Status::Ok, version);
        let secrets = self.need("secrets", git::tracked_secrets(view))?;
        if !secrets.is_empty() {
            let message = format!(
                "git tracks these secret files, so any command that runs git can read them: {}. \
                 Replace the secrets and untrack the files (`git rm --cached`), or list harmless \
                 ones under `filesystem.secrets.except`.",
                secrets.join(", ")
            );
            self.add("secrets", Status::Warning, message);
        }
        Some(())
    }

    fn server(&mut self, entry: &Entry) {
        let command = &entry.command;
        match handshake::count_tools(entry) {
            Ok(tools) => self.add(
                "server",
                Status::Ok,
                format!("{command} shakes hands and lists {tools} tools"),
            ),
            Err(why) => {
                let message =
                    format!("The handshake with {command} failed: {why}. Install {NAME} again.");
                self.add("server", Status::Failed, message);
            }
        }
    }

    /// Looks at every entry that a client has for this workspace.
    fn clients(&mut self, workspace: &Path, wanted: &Entry) {
        let before = self.0.len();
        for &client in Client::value_variants() {
            let files = [(client.user_file(), ""), (client.project_file(workspace), " --project")];
            for (path, flag) in files.into_iter().filter_map(|(path, flag)| Some((path?, flag))) {
                let text =
                    ClientFile::read(&path).ok().and_then(|file| file.text).unwrap_or_default();
                let entries = merge::entries(client, &text).unwrap_or_default().into_iter();
                for (name, entry) in
                    entries.filter(|(_, entry)| agree(entry, wanted, "--workspace"))
                {
                    let found = format!("{} has `{name}` in {}", client.title(), shown(&path));
                    let word = client.to_possible_value().map(|value| value.get_name().to_owned());
                    let fix = format!(
                        "{PROGRAM} setup {} --write --name {name}{flag}",
                        word.unwrap_or_default()
                    );
                    match flaw(&entry, wanted) {
                        None => self.add("client", Status::Ok, found),
                        Some(flaw) => self.add(
                            "client",
                            Status::Failed,
                            format!("{found}, but {flaw}. Run: {fix}"),
                        ),
                    }
                }
            }
        }
        if self.0.len() == before {
            let message = format!(
                "No known client has an entry for this workspace. Run: {PROGRAM} setup CLIENT --write"
            );
            self.add("client", Status::Warning, message);
        }
    }
}

fn agree(entry: &Entry, wanted: &Entry, flag: &str) -> bool {
    let real = |entry: &Entry| entry.value_of(flag).and_then(|path| dunce::canonicalize(path).ok());
    real(entry) == real(wanted)
}

/// Why a client's entry would not work together with this program.
fn flaw(entry: &Entry, wanted: &Entry) -> Option<String> {
    let is_gone = |path: &&str| Path::new(path).is_absolute() && !Path::new(path).is_file();
    if let Some(path) =
        [entry.command.as_str()].into_iter().chain(entry.value_of("--config")).find(is_gone)
    {
        return Some(format!("{path} is gone"));
    }
    let other = entry.value_of("--state").filter(|_| !agree(entry, wanted, "--state"))?;
    Some(format!("it uses the state root {other}, so its requests will not show here"))
}
