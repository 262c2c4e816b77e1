//! `doctor`: tries each part of the installation for real. Whatever is not right comes with a fix.

mod entries;
mod handshake;
mod results;
mod rules;

use std::fs;

use cap_std::fs::Metadata;

use super::client_file::shown;
use super::entry::ServerEntry;
use crate::action::git::{GitQuery, GitQuestion};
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
use results::{CheckResult, CheckResults};

#[derive(clap::Args)]
pub(in crate::admin) struct DoctorArgs {
    #[command(flatten)]
    listing: Listing,
}

pub(super) fn run(args: &DoctorArgs, roots: &RootArgs) -> Result<(), Failure> {
    report(&args.listing, Context::inspect_or_here(roots))
}

/// Runs every check, and prints what they found.
pub(super) fn report(listing: &Listing, context: Result<Context, Failure>) -> Result<(), Failure> {
    let mut results = CheckResults::default();
    let is_complete = examine(&mut results, context).is_some();
    listing.print(&results.0, "", CheckResult::line)?;
    match results.failures() {
        0 => Ok(()),
        _ if !is_complete => Err(Failure::Usage("The other checks need that fixed first.".into())),
        1 => Err(Failure::Refused("1 check failed.".into())),
        failed => Err(Failure::Refused(format!("{failed} checks failed."))),
    }
}

/// Gives `None` if it had to stop for want of the roots or the configuration.
fn examine(results: &mut CheckResults, context: Result<Context, Failure>) -> Option<()> {
    let context = results.require("workspace", context)?;
    if context.is_stand_in {
        results.pass("workspace", "none here, so an empty one was tried");
    } else {
        results.pass("workspace", shown(&context.roots.workspace));
        check_state(results, &context);
    }
    let config = results.require("configuration", context.config())?;
    check_configuration(results, &config);
    let view = results.require("workspace", context.view())?;
    check_git(results, &context, &view);
    check_sandbox(results, &view);
    check_changes_mode(results, &view);
    rules::check(results, &view, sandbox::availability(&view).is_ok());
    check_server(results, &context);
    entries::check(results, &context);
    Some(())
}

fn check_state(results: &mut CheckResults, context: &Context) -> Option<()> {
    let (state, path) = (context.state(), shown(&context.server_state_path));
    results.require("state", Approvals::new(state.clone()).live())?;
    results.require("state", Grants::new(state.clone()).live())?;
    let with_fix = |error: &dyn ToString| {
        format!("{} Make {path} writable, or pass --state.", error.to_string())
    };
    let writable = Audit::new(state.clone()).check_writable();
    results.require("state", writable.map_err(|error| with_fix(&error)))?;
    let Ok(metadata) = fs::metadata(&context.server_state_path) else {
        let parent = context.server_state_path.ancestors().find(|folder| folder.exists())?;
        let creatable = tempfile::tempfile_in(parent)
            .map_err(|error| with_fix(&format!("It cannot be created: {error}.")));
        results.require("state", creatable)?;
        results.pass("state", format!("{path}, once a server has started"));
        return Some(());
    };
    let access = Access::of(&Metadata::from_just_metadata(metadata));
    if PLATFORM == Platform::Windows || access.mode & 0o077 == 0 {
        results.pass("state", path);
    } else {
        results.warn("state", format!("Other users can enter it. Run: chmod 700 {path}"));
    }
    Some(())
}

fn check_configuration(results: &mut CheckResults, config: &Config) {
    let file =
        config.file().map_or("no file, so the defaults apply and everything asks".into(), shown);
    results.pass("configuration", file);
    for unread in config.misnamed_files() {
        let problem = format!("{} is not read. Name it config.yaml.", shown(&unread));
        results.warn("configuration", problem);
    }
    let scripts = results.require("scripts", scripts::list(&config.scripts_dir()));
    for script in scripts.iter().flatten() {
        let values = script.arguments().into_iter().map(|argument| (argument.name, "x".into()));
        results.require("scripts", script.render(&values.collect()));
    }
}

fn check_git(results: &mut CheckResults, context: &Context, view: &View) -> Option<()> {
    let version = results.require("git", git::version(view))?;
    let query =
        GitQuery { path: RelPath::root(), question: GitQuestion::Status { skip: usize::MAX } };
    match git::Git::new(context.state().clone()).answer(query, view, &Cancel::default()) {
        Err(error) if error.code == Code::NotARepository => {
            results.pass("git", format!("{version}; the workspace is not a repository"));
            return Some(());
        }
        status => results.require("git", status)?,
    };
    results.pass("git", version);
    let secrets = results.require("secrets", git::tracked_secrets(view))?;
    if !secrets.is_empty() {
        let message = format!(
            "git tracks these secret files, so any command that runs git can read them: {}. \
             Replace the secrets and untrack the files (`git rm --cached`), or list harmless \
             ones under `filesystem.secrets.except`.",
            secrets.join(", ")
        );
        results.warn("secrets", message);
    }
    Some(())
}

fn check_sandbox(results: &mut CheckResults, view: &View) {
    match sandbox::availability(view) {
        Ok(()) => results.pass("sandbox", "bubblewrap works"),
        Err(why) => results.warn(
            "sandbox",
            format!("None: {why}. Allowed commands ask instead, unless set to `sandboxed: false`."),
        ),
    }
}

/// Says how an allowed command's changes reach the workspace.
fn check_changes_mode(results: &mut CheckResults, view: &View) {
    let capabilities = sandbox::capabilities(view);
    match (capabilities.sandbox, capabilities.overlay) {
        (Ok(()), Ok(())) => results.pass(
            "changes",
            "staged: a sandboxed command works on a private copy, and its changes pass the file rules",
        ),
        (Ok(()), Err(why)) => results.warn(
            "changes",
            format!(
                "direct or read-only, since there is no overlay: {}. A sandboxed command can change \
                 files only if you approve it, its rule says `changes: allow`, or \
                 `filesystem.default-action` is `allow`.",
                why.trim_end_matches('.')
            ),
        ),
        (Err(_), _) => results.pass(
            "changes",
            "direct, since there is no sandbox: commands change the workspace between two checkpoints",
        ),
    }
}

fn check_server(results: &mut CheckResults, context: &Context) -> Option<()> {
    let entry = results
        .require("server", ServerEntry::serving(context, Some(context.state().path()), None))?;
    let command = &entry.command;
    match handshake::count_tools(&entry) {
        Ok(tools) => {
            results.pass("server", format!("{command} shakes hands and lists {tools} tools"))
        }
        Err(why) => results.fail(
            "server",
            format!("The handshake with {command} failed: {why}. Install {NAME} again."),
        ),
    }
    Some(())
}
