//! Picks the revision for each request and says what it asks for. Clients with a handshake and
//! clients without may share one pipe: a stateless request leaves nothing behind.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::result::server_info;
use super::{Audience, Level, Revision, listing};
use crate::base::{Answer, abridge};
use crate::rpc::{INVALID_PARAMS, INVALID_REQUEST, Id, METHOD_NOT_FOUND, RpcError};

const UNSUPPORTED_VERSION: i32 = -32022;
const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
const CAPABILITIES_KEY: &str = "io.modelcontextprotocol/clientCapabilities";
const LOG_LEVEL_KEY: &str = "io.modelcontextprotocol/logLevel";

type Params = Map<String, Value>;

/// What a handshake has settled.
#[derive(Default)]
pub(crate) struct Session {
    negotiated: Option<Revision>,
    log_level: Option<Level>,
}

/// What a request asks for.
pub(crate) enum McpRoute {
    /// Nothing more than this result.
    Done(Answer),
    /// This result, with the server's `instructions` added.
    Introduce(Answer),
    ListTools,
    CallTool {
        name: String,
        arguments: Value,
    },
    ListPrompts,
    GetPrompt {
        name: String,
        arguments: BTreeMap<String, String>,
    },
    Listen {
        to_tools: bool,
    },
}

impl Session {
    pub(crate) fn route(
        &mut self,
        method: &str,
        mut params: Params,
    ) -> Result<(Audience, McpRoute), RpcError> {
        let mut meta: Params = optional(&mut params, "_meta")?.unwrap_or_default();
        let token =
            meta.swap_remove("progressToken").filter(|t| t.is_string() || t.is_i64() || t.is_u64());
        if meta.contains_key(VERSION_KEY) {
            let log_level = check_stateless(&mut meta)?;
            let audience = Audience::new(Revision::STATELESS, token, log_level);
            return Ok((audience, stateless_route(method, params)?));
        }
        let route = match (method, self.negotiated) {
            ("initialize", _) => self.initialize(params)?,
            ("ping", _) => McpRoute::Done(Answer::default()),
            (_, None) => {
                return Err(RpcError::new(
                    INVALID_PARAMS,
                    format!(
                        "No protocol version is in force. Send `initialize` first, or put \
                     `{VERSION_KEY}` and `{CAPABILITIES_KEY}` in each request's `params._meta`."
                    ),
                ));
            }
            ("logging/setLevel", _) => {
                self.log_level = Some(required(&mut params, "level")?);
                McpRoute::Done(Answer::default())
            }
            _ => common_route(method, params)?,
        };
        let revision = self.negotiated.unwrap_or(Revision::V2025_11_25);
        Ok((Audience::new(revision, token, self.log_level), route))
    }

    /// Whether a client has shaken hands, and so takes notifications that it did not subscribe to.
    pub(crate) fn is_initialized(&self) -> bool {
        self.negotiated.is_some()
    }

    pub(crate) fn accept_batch(&self) -> Result<(), RpcError> {
        if self.negotiated.is_some_and(Revision::has_batches) {
            return Ok(());
        }
        let message = "Only revision 2025-03-26 has batches. Send one message a line.";
        Err(RpcError::new(INVALID_REQUEST, message))
    }

    /// Whether `method` may stand in a batch.
    pub(crate) fn accept_in_batch(method: &str) -> Result<(), RpcError> {
        if method == "initialize" {
            return Err(RpcError::new(INVALID_REQUEST, "`initialize` cannot be part of a batch."));
        }
        Ok(())
    }

    /// The `id`, as JSON text, of an error whose request has none that can be read.
    pub(crate) fn unreadable_id(&self) -> Option<&'static str> {
        (!self.negotiated.unwrap_or(Revision::STATELESS).omits_unreadable_id()).then_some("null")
    }

    fn initialize(&mut self, mut params: Params) -> Result<McpRoute, RpcError> {
        let revision = Revision::negotiate(&required::<String>(&mut params, "protocolVersion")?);
        self.negotiated = Some(revision);
        Ok(McpRoute::Introduce(
            json!({
                "protocolVersion": revision.name(),
                "capabilities": capabilities(),
                "serverInfo": server_info(revision),
            })
            .into(),
        ))
    }
}

/// The request that a notification cancels, if that is what it does.
pub(crate) fn cancelled_request(method: &str, params: &Params) -> Option<Id> {
    let id = params.get("requestId").filter(|_| method == "notifications/cancelled")?;
    Id::from_json(&id.to_string())
}

/// Checks what a stateless request must say of itself, and returns the log level that it wants.
fn check_stateless(meta: &mut Params) -> Result<Option<Level>, RpcError> {
    let requested = abridge(&required::<String>(meta, VERSION_KEY)?);
    let supported = Revision::STATELESS.name();
    if requested != supported {
        return Err(RpcError {
            code: UNSUPPORTED_VERSION,
            message: format!(
                "Unsupported protocol version. Name {supported} in `_meta`, or start an older \
                 revision with `initialize`."
            ),
            data: Some(json!({"supported": [supported], "requested": requested})),
        });
    }
    required::<Params>(meta, CAPABILITIES_KEY)?;
    optional(meta, LOG_LEVEL_KEY)
}

fn stateless_route(method: &str, mut params: Params) -> Result<McpRoute, RpcError> {
    match method {
        "server/discover" => {
            let revision = Revision::STATELESS;
            let result =
                json!({"supportedVersions": [revision.name()], "capabilities": capabilities()});
            Ok(McpRoute::Introduce(listing::cacheable(revision, result.into())))
        }
        "subscriptions/listen" => {
            let mut wanted: Params = required(&mut params, "notifications")?;
            Ok(McpRoute::Listen {
                to_tools: optional(&mut wanted, "toolsListChanged")? == Some(true),
            })
        }
        _ => common_route(method, params),
    }
}

fn common_route(method: &str, mut params: Params) -> Result<McpRoute, RpcError> {
    match method {
        "tools/list" | "prompts/list" if optional::<Value>(&mut params, "cursor")?.is_some() => {
            let message = "Invalid cursor: every list is one page. Send no cursor.";
            Err(RpcError::new(INVALID_PARAMS, message))
        }
        "tools/list" => Ok(McpRoute::ListTools),
        "prompts/list" => Ok(McpRoute::ListPrompts),
        "tools/call" => Ok(McpRoute::CallTool {
            name: required(&mut params, "name")?,
            arguments: optional::<Params>(&mut params, "arguments")?.unwrap_or_default().into(),
        }),
        "prompts/get" => Ok(McpRoute::GetPrompt {
            name: required(&mut params, "name")?,
            arguments: optional(&mut params, "arguments")?.unwrap_or_default(),
        }),
        _ => Err(RpcError::new(METHOD_NOT_FOUND, format!("Unknown method `{}`.", abridge(method)))),
    }
}

fn capabilities() -> Value {
    json!({"tools": {"listChanged": true}, "prompts": {}, "logging": {}})
}

fn optional<T: DeserializeOwned>(params: &mut Params, name: &str) -> Result<Option<T>, RpcError> {
    serde_json::from_value(params.swap_remove(name).unwrap_or_default()).map_err(|error| {
        RpcError::new(INVALID_PARAMS, format!("Invalid `{name}`: {}.", abridge(&error.to_string())))
    })
}

fn required<T: DeserializeOwned>(params: &mut Params, name: &str) -> Result<T, RpcError> {
    optional(params, name)?
        .ok_or_else(|| RpcError::new(INVALID_PARAMS, format!("`{name}` is required.")))
}
