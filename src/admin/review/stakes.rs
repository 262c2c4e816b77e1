//! What approving a request puts at stake: the sandbox, undo and the network.

use crate::action::HostAccess;
use crate::admin::context::Context;
use crate::approvals::{PlannedChanges, Request, Status};
use crate::change::Change;
use crate::command::{ChangesMode, Run};
use crate::policy::{ChangesPlan, Grants, Scope};
use crate::sandbox;
use crate::workspace::View;

pub(in crate::admin) struct Stake {
    /// For the console's title bar.
    pub words: String,
    pub is_safe: bool,
    /// The label and text of its line in the request, if it has one.
    pub(super) field: Option<(&'static str, String)>,
}

impl Stake {
    fn new(is_safe: bool, words: impl Into<String>) -> Self {
        Self { words: words.into(), is_safe, field: None }
    }

    fn explained(self, label: &'static str, text: impl Into<String>) -> Self {
        Self { field: Some((label, text.into())), ..self }
    }

    fn of_undo(is_covered: bool) -> Self {
        Self::new(is_covered, if is_covered { "undoable" } else { "not undoable" })
    }
}

pub(super) fn of_change(change: &Change) -> Vec<Stake> {
    let mut stakes = vec![Stake::of_undo(change.not_covered().is_empty())];
    if change.command().is_some() {
        let state = "It has run on a private copy. Approving lands what it changed.";
        stakes.insert(0, Stake::new(true, "a command's changes").explained("State", state));
    }
    stakes
}

pub(super) fn of_host(access: &HostAccess) -> Vec<Stake> {
    let reach =
        "One run of this command can send there whatever it can read. It stays in the sandbox.";
    vec![Stake::new(false, format!("reaches {}", access.addresses())).explained("Network", reach)]
}

/// `adds_sandbox` if the person is choosing the sandbox for it.
pub(super) fn of_command(
    context: &Context,
    request: &Request,
    run: &Run,
    adds_sandbox: bool,
) -> Vec<Stake> {
    if !request.sandboxed && !adds_sandbox {
        let whose = if run.target.is_remote() { "that user's" } else { "your" };
        let rights = format!("no: it runs with {whose} full rights, and can reach any host");
        let mut changes = of_changes(request.changes.as_ref(), request.not_covered.as_deref());
        if changes.is_safe {
            // Undo cannot take back a push, or a write outside.
            changes = Stake { field: changes.field, ..Stake::new(false, "undo: workspace only") };
        }
        return vec![
            Stake::new(false, "no sandbox").explained("Sandbox", rights),
            changes,
            Stake::new(false, "any host"),
        ];
    }
    let view = context.view().ok();
    let mut planned = request.changes.clone();
    // The stored plan is from before the person could choose the sandbox.
    if let Some(view) = view.as_ref().filter(|_| adds_sandbox || request.status != Status::Pending)
    {
        let plan = ChangesPlan::approved(run, true, &sandbox::capabilities(view).overlay);
        planned = Some(PlannedChanges { mode: plan.mode, why: plan.why });
    }
    let is_direct = planned.as_ref().is_none_or(|planned| planned.mode == ChangesMode::Direct);
    let mut stakes = vec![
        Stake::new(true, "sandboxed").explained("Sandbox", "yes"),
        of_changes(planned.as_ref(), request.not_covered.as_deref().filter(|_| is_direct)),
    ];
    stakes.extend(view.map(|view| of_network(context, &view)));
    stakes
}

fn of_changes(planned: Option<&PlannedChanges>, not_covered: Option<&str>) -> Stake {
    let mode = planned.map(|planned| format!("{}: {} ", planned.mode, planned.why));
    let undo = match (not_covered, planned.map(|planned| planned.mode)) {
        (Some(why), _) => format!("Undo cannot cover it: {why}"),
        (None, None) => "Undo cannot cover it.".into(),
        (None, Some(ChangesMode::Direct)) => "Undo covers the workspace only.".into(),
        (None, Some(ChangesMode::Staged)) => {
            "Approving it lets its changes land, but for control and secret files.".into()
        }
        (None, Some(ChangesMode::ReadOnly)) => String::new(),
    };
    let text = format!("{}{undo}", mode.unwrap_or_default());
    Stake::of_undo(planned.is_some() && not_covered.is_none()).explained("Changes", text.trim_end())
}

fn of_network(context: &Context, view: &View) -> Stake {
    let sandbox = &view.settings.sandbox;
    if sandbox.network {
        return Stake::new(false, "any host").explained("Hosts", "any");
    }
    let Some(listed) = &sandbox.hosts else {
        return Stake::new(true, "no network").explained("Hosts", "none");
    };
    let mut hosts: Vec<String> = listed.iter().map(ToString::to_string).collect();
    for grant in Grants::new(context.state().clone()).live().unwrap_or_default() {
        if let Scope::Host { host } = grant.scope {
            hosts.push(host);
        }
    }
    match hosts.join(", ") {
        none if none.is_empty() => {
            Stake::new(true, "no hosts").explained("Hosts", "none; each one asks")
        }
        hosts => Stake::new(true, &hosts).explained("Hosts", format!("{hosts}; any other asks")),
    }
}
