//! The answer of `get_execution_environment`. It names targets and never says how to reach them.

use serde::Serialize;
use serde_json::json;

use crate::base::{Answer, Platform, as_many_as_fit, bulk_budget};
use crate::policy::{Grant, commands_without_asking};
use crate::sandbox;
use crate::workspace::View;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ExecutionEnvironment<'a, Command> {
    default_environment: &'a str,
    environments: Vec<TargetFields<'a>>,
    sandbox: SandboxFields,
    commands_without_asking: Vec<Command>,
    truncated: bool,
}

#[derive(Serialize)]
struct TargetFields<'a> {
    name: &'a str,
    platform: Platform,
}

#[derive(Serialize)]
#[serde(untagged)]
enum SandboxFields {
    Available { available: bool, network: bool },
    Unavailable { available: bool, reason: String },
}

pub(crate) fn environment(view: &View, grants: &[Grant]) -> Answer {
    let settings = &view.settings;
    let targets = settings.execution.targets.iter().map(|configured| &configured.target);
    let availability = sandbox::availability(view);
    let unasked = commands_without_asking(settings, grants, availability.is_ok());
    let mut environment = ExecutionEnvironment {
        default_environment: &settings.execution.default_target,
        environments: targets
            .map(|it| TargetFields { name: &it.name, platform: it.platform })
            .collect(),
        sandbox: match availability {
            Ok(()) => {
                SandboxFields::Available { available: true, network: settings.sandbox.network }
            }
            Err(reason) => SandboxFields::Unavailable { available: false, reason },
        },
        commands_without_asking: Vec::new(),
        truncated: false,
    };
    let room = bulk_budget(settings.tools.max_result_bytes, json!(environment).to_string().len());
    let count = unasked.len();
    environment.commands_without_asking = as_many_as_fit(unasked.into_iter(), room);
    environment.truncated = environment.commands_without_asking.len() < count;
    Answer::of(environment)
}
