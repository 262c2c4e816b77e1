//! The tools about ToolHub itself.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Handle, Tool, WaitsFor};
use crate::action::follow::ServerQuery;
use crate::base::{Answer, Code, NAME, Result, bulk_budget, json_size};
use crate::workspace::View;

pub(super) const TOOLS: &[Tool] = &[
    Tool {
        name: "toolhub_ping",
        title: "Ping",
        description: "Check that the server is alive.",
        classic: true,
        waits_for: WaitsFor::Nothing,
        audited: &[],
        handler: &Handle(ping),
    },
    Tool {
        name: "toolhub_audit_recent",
        title: "Recent audit events",
        description: "The latest tool calls and decisions, oldest first.",
        classic: true,
        waits_for: WaitsFor::ChangesAndSecrets,
        audited: &[],
        handler: &Handle(audit_recent),
    },
];

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct PingArgs {
    /// Text to echo. Default "hello".
    message: Option<String>,
}

#[derive(Serialize)]
struct Pong<'a> {
    status: &'static str,
    service: &'static str,
    echo: &'a str,
}

fn ping(view: &View, args: PingArgs) -> Result<Answer> {
    let echo = args.message.as_deref().unwrap_or("hello");
    let limit = bulk_budget(view.settings.tools.max_result_bytes, 64);
    if json_size(echo) > limit {
        return Err(
            Code::LimitExceeded.error(format!("`message` is over the limit of {limit} bytes."))
        );
    }
    Ok(Answer::of(Pong { status: "ok", service: NAME, echo }))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct AuditArgs {
    /// How many events, 1 to 100. Default 20.
    limit: Option<usize>,
}

fn audit_recent(_: &View, args: AuditArgs) -> Result<ServerQuery> {
    match args.limit.unwrap_or(20) {
        limit @ 1..=100 => Ok(ServerQuery::RecentAudit { limit }),
        limit => {
            Err(Code::InvalidArguments.error(format!("`limit` is from 1 to 100, not {limit}.")))
        }
    }
}
