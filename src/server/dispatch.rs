//! Routes each message. A quick request is answered in place; a slow call joins the table.

use std::collections::BTreeMap;
use std::time::Instant;

use serde::Serialize;
use serde_json::{Map, Value};

use super::call::{Call, DecisionWait, Step, Wait};
use super::outbox::ReplyHandle;
use super::replies::{Reply, ReplyBody};
use super::state::{Lifetime, Server};
use crate::audit::{AuditAction, Event};
use crate::base::{Answer, Code, ToolError, abridge, new_id};
use crate::config::{ToolSet, scripts};
use crate::mcp::listing::{self, PromptEntry, ToolEntry};
use crate::mcp::{self, Audience, McpRoute, Revision, Session};
use crate::rpc::{INTERNAL_ERROR, INVALID_PARAMS, Id, Incoming, Message, RpcError};
use crate::tools::{self, ToolKind};

#[derive(Serialize)]
struct Introduction {
    instructions: String,
}

/// What follows the sentence that names the workspace.
const INSTRUCTIONS: &str = "Paths are relative to it. Reading, \
    searching and git inspection need no approval. A file change or a command may need a person's \
    approval, given outside this conversation. If a result has outcome APPROVAL_REQUIRED, nothing \
    has happened yet: pass its message on to the user, then call the tool named in resume_tool with \
    the request_id. Never try to approve a request yourself, or to work around a rejection. Put \
    related changes in one call, so that they are one approval and one undo step. A result with \
    truncated: true says how to get the rest.";

impl Server {
    pub(super) fn receive(&mut self, incoming: Incoming) {
        match incoming {
            Incoming::Single(message) => self.receive_message(message, None),
            Incoming::Batch(messages) => match self.session.accept_batch() {
                Ok(()) => {
                    let batch = self.outbox.open_batch();
                    messages.into_iter().for_each(|m| self.receive_message(m, Some(batch)));
                    self.outbox.release(batch);
                }
                Err(error) => self.outbox.refuse(self.session.unreadable_id(), None, &error),
            },
        }
    }

    fn receive_message(&mut self, message: Message, batch: Option<u64>) {
        match message {
            Message::Request { id, method, params } => {
                let reply_handle = self.outbox.reply_handle(id, batch);
                match batch.map_or(Ok(()), |_| Session::accept_in_batch(&method)) {
                    Ok(()) => self.request(reply_handle, &method, params),
                    Err(error) => self.outbox.fail(reply_handle, &error),
                }
            }
            Message::Notification { method, params } => {
                if let Some(id) = mcp::cancelled_request(&method, &params) {
                    self.subscriptions.cancel(&id);
                    self.cancel(&id);
                }
            }
            Message::Invalid { id, error } => {
                let id = id.as_ref().map(Id::as_json).or(self.session.unreadable_id());
                self.outbox.refuse(id, batch, &error);
            }
            Message::Ignored => {}
        }
    }

    fn request(&mut self, reply_handle: ReplyHandle, method: &str, params: Map<String, Value>) {
        let (audience, route) = match self.session.route(method, params) {
            Ok(routed) => routed,
            Err(error) => return self.outbox.fail(reply_handle, &error),
        };
        let revision = audience.revision;
        let result = match route {
            McpRoute::Done(result) => Ok(result),
            McpRoute::Introduce(result) => Ok(result.followed_by(self.introduction())),
            McpRoute::ListTools => Ok(self.list_tools(revision)),
            McpRoute::ListPrompts => self.list_prompts(revision),
            McpRoute::GetPrompt { name, arguments } => self.get_prompt(&name, &arguments),
            McpRoute::CallTool { name, arguments } => {
                return self.call(reply_handle, audience, &name, arguments);
            }
            McpRoute::Listen { to_tools } => return self.listen(reply_handle, to_tools),
        };
        match result {
            Ok(result) => self.outbox.reply(reply_handle, &mcp::result::complete(revision, result)),
            Err(error) => self.outbox.fail(reply_handle, &error),
        }
    }

    fn call(
        &mut self,
        reply_handle: ReplyHandle,
        audience: Audience,
        name: &str,
        mut arguments: Value,
    ) {
        let arrived = Instant::now();
        self.refresh_config();
        let tool = match self.catalog.find(name) {
            Ok(tool) => tool,
            Err(message) => return self.refuse_unknown_tool(reply_handle, name, message),
        };
        tools::normalise(&mut arguments);
        let settings = &self.view.settings.tools;
        let gives_handles = settings.gives_handles && self.lifetime != Lifetime::OneCall;
        let deadline = arrived + settings.wait;
        let mut call = Call {
            reply_handle: Some(reply_handle),
            arguments: Some(arguments.into()),
            arrived,
            answer_running_at: if gives_handles { Some(deadline) } else { None },
            ..Call::new(tool, audience, DecisionWait { until: deadline, needs_console: true })
        };
        let first = if tool.waits_for != tools::WaitsFor::Nothing {
            self.poll(&mut call, Wait::EarlierChanges, None)
        } else {
            Ok(Step::Describe)
        };
        self.drive(call, first);
    }

    fn refuse_unknown_tool(&mut self, handle: ReplyHandle, name: &str, message: String) {
        let event = Event {
            trace_id: new_id("trc"),
            tool: abridge(name),
            action: AuditAction::Refuse,
            executed: Some(false),
            success: Some(false),
            error: Some("UNKNOWN_TOOL".into()),
            ..Event::default()
        };
        self.record(event, Some(Reply { handle, body: ReplyBody::UnknownTool(message) }));
    }

    fn introduction(&self) -> Answer {
        let workspace = self.view.workspace.root().display();
        let instructions = format!("ToolHub gives you one workspace, {workspace}. {INSTRUCTIONS}");
        Answer::of(Introduction { instructions })
    }

    fn list_tools(&mut self, revision: Revision) -> Answer {
        self.refresh_config();
        let entries = self.catalog.listed().map(|tool| ToolEntry {
            name: self.catalog.spell(tool.name),
            title: tool.title,
            description: tool.description,
            input_schema: tool.input_schema(),
            is_terse: self.view.settings.tools.listed == ToolSet::Agent,
            read_only: tool.kind() == ToolKind::Reads,
            open_world: matches!(tool.kind(), ToolKind::Runs | ToolKind::Resumes),
        });
        listing::tools(revision, entries)
    }

    fn list_prompts(&mut self, revision: Revision) -> Result<Answer, RpcError> {
        let entries = self.scripts()?.into_iter().map(|script| PromptEntry {
            arguments: script.arguments().into_iter().map(|a| (a.name, a.default)).collect(),
            name: script.name,
            description: script.description,
        });
        Ok(listing::prompts(revision, entries))
    }

    fn get_prompt(
        &mut self,
        name: &str,
        values: &BTreeMap<String, String>,
    ) -> Result<Answer, RpcError> {
        let script =
            self.scripts()?.into_iter().find(|script| script.name == name).ok_or_else(|| {
                let message = format!("Unknown prompt `{}`. See `prompts/list`.", abridge(name));
                RpcError::new(INVALID_PARAMS, message)
            })?;
        let text = script.render(values).map_err(protocol_error)?;
        Ok(listing::prompt(script.description, text))
    }

    fn scripts(&mut self) -> Result<Vec<scripts::Script>, RpcError> {
        self.refresh_config();
        scripts::list(&self.config.scripts_dir()).map_err(protocol_error)
    }

    /// Acknowledges a subscription and leaves it open. It is answered only if the server ends it.
    fn listen(&mut self, reply_handle: ReplyHandle, to_tools: bool) {
        self.outbox.announce(self.subscriptions.open(reply_handle.id(), to_tools));
        self.outbox.forfeit(reply_handle);
    }
}

fn protocol_error(error: ToolError) -> RpcError {
    let code = if error.code == Code::InvalidArguments { INVALID_PARAMS } else { INTERNAL_ERROR };
    RpcError::new(code, error.message)
}
