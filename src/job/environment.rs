//! The answer of `get_execution_environment`. It names targets and never says how to reach them.

use serde_json::{Value, json};

use crate::base::Answer;
use crate::policy::{Grant, commands_without_asking};
use crate::sandbox;
use crate::workspace::View;

pub(crate) fn environment(view: &View, grants: &[Grant]) -> Answer {
    let settings = &view.settings;
    let targets = settings.execution.servers.iter().map(|server| &server.target);
    let targets = targets.map(|target| json!({"name": target.name, "platform": target.platform}));
    let availability = sandbox::availability(view);
    let mut unasked = commands_without_asking(settings, grants, availability.is_ok());
    let (all, mut bytes) = (unasked.len(), 0);
    unasked.retain(|command| {
        bytes += json!(command).to_string().len() + 1;
        bytes <= settings.tools.max_result_bytes
    });
    Answer::of(json!({
        "defaultEnvironment": settings.execution.default_server,
        "environments": targets.collect::<Value>(),
        "sandbox": match &availability {
            Ok(()) => json!({"available": true, "network": settings.sandbox.network}),
            Err(reason) => json!({"available": false, "reason": reason}),
        },
        "commandsWithoutAsking": unasked,
        "truncated": unasked.len() < all,
    }))
}
