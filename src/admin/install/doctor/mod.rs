//! `doctor`: tries each part of the installation for real. Whatever is not right comes with a fix.

mod entries;
mod findings;
mod handshake;

use std::fs;

use cap_std::fs::Metadata;

use super::client_file::shown;
use super::entry::ServerEntry;
use crate::action::git::{GitQuery, Question};
use crate::admin::context::{Context, Listing};
use crate::approvals::Approvals;
use crate::audit::Audit;
use crate::base::{Cancel, Code, Failure, NAME, Platform};
use crate::config::{Config, scripts};
use crate::policy::Grants;
use crate::state::RootArgs;
use crate::sys::PLATFORM;
use crate::sys::replace::Access;
use crate::workspace::{RelPath, View};
use crate::{git, sandbox};
use findings::{Finding, Findings};

#[derive(clap::Args)]
pub(in crate::admin) struct Args {
    #[command(flatten)]
    listing: Listing,
}

pub(super) fn run(args: &Args, roots: &RootArgs) -> Result<(), Failure> {
    report(&args.listing, Context::inspect_or_here(roots))
}

/// Runs every check, and prints what they found.
pub(super) fn report(listing: &Listing, context: Result<Context, Failure>) -> Result<(), Failure> {
    let mut findings = Findings::default();
    let is_complete = examine(&mut findings, context).is_some();
    listing.print(&findings.0, "", Finding::line)?;
    match findings.failures() {
        0 => Ok(()),
        _ if !is_complete => Err(Failure::Usage("The other checks need that fixed first.".into())),
        1 => Err(Failure::Refused("1 check failed.".into())),
        failed => Err(Failure::Refused(format!("{failed} checks failed."))),
    }
}

/// Gives `None` if it had to stop for want of the roots or the configuration.
fn examine(findings: &mut Findings, context: Result<Context, Failure>) -> Option<()> {
    let context = findings.require("workspace", context)?;
    findings.pass("workspace", shown(&context.roots.workspace));
    check_state(findings, &context);
    let config = findings.require("configuration", context.config())?;
    check_configuration(findings, &config);
    let view = findings.require("workspace", context.view())?;
    check_git(findings, &context, &view);
    check_sandbox(findings, &view);
    check_server(findings, &context);
    entries::check(findings, &context);
    Some(())
}

fn check_state(findings: &mut Findings, context: &Context) -> Option<()> {
    let (state, path) = (context.state(), shown(&context.server_state_path));
    findings.require("state", Approvals::new(state.clone()).live())?;
    findings.require("state", Grants::new(state.clone()).live())?;
    let with_fix = |error: &dyn ToString| {
        format!("{} Make {path} writable, or pass --state.", error.to_string())
    };
    let writable = Audit::new(state.clone()).check_writable();
    findings.require("state", writable.map_err(|error| with_fix(&error)))?;
    let Ok(metadata) = fs::metadata(&context.server_state_path) else {
        let parent = context.server_state_path.ancestors().find(|folder| folder.exists())?;
        let creatable = tempfile::tempfile_in(parent)
            .map_err(|error| with_fix(&format!("It cannot be created: {error}.")));
        findings.require("state", creatable)?;
        findings.pass("state", format!("{path}, once a server has started"));
        return Some(());
    };
    let access = Access::of(&Metadata::from_just_metadata(metadata));
    if PLATFORM == Platform::Windows || access.mode & 0o077 == 0 {
        findings.pass("state", path);
    } else {
        findings.warn("state", format!("Other users can enter it. Run: chmod 700 {path}"));
    }
    Some(())
}

fn check_configuration(findings: &mut Findings, config: &Config) {
    let file =
        config.file().map_or("no file, so the defaults apply and everything asks".into(), shown);
    findings.pass("configuration", file);
    let scripts = findings.require("scripts", scripts::list(&config.scripts_dir()));
    for script in scripts.iter().flatten() {
        let values = script.arguments().into_iter().map(|argument| (argument.name, "x".into()));
        findings.require("scripts", script.render(&values.collect()));
    }
}

fn check_git(findings: &mut Findings, context: &Context, view: &View) -> Option<()> {
    let version = findings.require("git", git::version(view))?;
    let query = GitQuery { path: RelPath::root(), question: Question::Status { skip: usize::MAX } };
    match git::Git::new(context.state().clone()).answer(query, view, &Cancel::default()) {
        Err(error) if error.code == Code::NotARepository => {
            findings.pass("git", format!("{version}; the workspace is not a repository"));
            return Some(());
        }
        status => findings.require("git", status)?,
    };
    findings.pass("git", version);
    let secrets = findings.require("secrets", git::tracked_secrets(view))?;
    if !secrets.is_empty() {
        let message = format!(
            "git tracks these secret files, so any command that runs git can read them: {}. \
             Replace the secrets and untrack the files (`git rm --cached`), or list harmless \
             ones under `filesystem.secrets.except`.",
            secrets.join(", ")
        );
        findings.warn("secrets", message);
    }
    Some(())
}

fn check_sandbox(findings: &mut Findings, view: &View) {
    match sandbox::availability(view) {
        Ok(()) => findings.pass("sandbox", "bubblewrap works"),
        Err(why) => findings.warn(
            "sandbox",
            format!("None: {why}. Allowed commands ask instead, unless set to `sandboxed: false`."),
        ),
    }
}

fn check_server(findings: &mut Findings, context: &Context) -> Option<()> {
    let entry = findings.require("server", ServerEntry::pinned(context, context.state().path()))?;
    let command = &entry.command;
    match handshake::count_tools(&entry) {
        Ok(tools) => {
            findings.pass("server", format!("{command} shakes hands and lists {tools} tools"))
        }
        Err(why) => findings.fail(
            "server",
            format!("The handshake with {command} failed: {why}. Install {NAME} again."),
        ),
    }
    Some(())
}
