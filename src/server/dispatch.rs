//! Routes each message. A quick request is answered in place; a slow call joins the table.

use std::collections::BTreeMap;
use std::time::Instant;

use serde_json::{Map, Value};

use super::call::{Call, PROGRESS_INTERVAL, Stage};
use super::hub::{Hub, Lifetime};
use super::outbox::ReplyHandle;
use crate::audit::Event;
use crate::base::limits::CALLS_IN_FLIGHT;
use crate::base::{Answer, Code, ToolError, abridge, new_id};
use crate::config::{Profile, scripts};
use crate::gate::CallRecord;
use crate::mcp::listing::{self, PromptEntry, ToolEntry};
use crate::mcp::{self, Audience, Notice, Revision, Route, Session};
use crate::rpc::{INTERNAL_ERROR, INVALID_PARAMS, Id, Incoming, Message, RpcError};
use crate::tools::{self, Kind};

const INSTRUCTIONS: &str = "ToolHub gives you one workspace; paths are relative to it. Reading, \
    searching and git inspection need no approval. A file change or a command may need a person's \
    approval, given outside this conversation. If a result has outcome APPROVAL_REQUIRED, nothing \
    has happened yet: pass its message on to the user, then call the tool named in resume_tool with \
    the request_id. Never try to approve a request yourself, or to work around a rejection. Put \
    related changes in one call, so that they are one approval and one undo step. A result with \
    truncated: true says how to get the rest.";

impl Hub {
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
                    self.listeners.retain(|listener| *listener != id);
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
            Route::Done(result) => Ok(result),
            Route::Introduce(result) => Ok(result.with("instructions", INSTRUCTIONS)),
            Route::ListTools => Ok(self.list_tools(revision)),
            Route::ListPrompts => self.list_prompts(revision),
            Route::GetPrompt { name, arguments } => self.get_prompt(&name, &arguments),
            Route::CallTool { name, arguments } => {
                return self.call(reply_handle, audience, &name, arguments);
            }
            Route::Listen { to_tools } => return self.listen(reply_handle, to_tools),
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
        let gives_handles =
            settings.profile != Profile::Toolhub && self.lifetime != Lifetime::OneCall;
        let mut call = Call {
            reply_handle: Some(reply_handle),
            audience,
            tool,
            arguments: None,
            record: CallRecord::new(tool.name),
            arrived,
            deadline: gives_handles.then(|| arrived + settings.wait),
            next_progress: arrived + PROGRESS_INTERVAL,
            stage: Stage::Arriving,
        };
        let next = self.begin(&mut call, &arguments);
        call.arguments = Some(arguments);
        self.settle(call, next);
    }

    fn refuse_unknown_tool(&mut self, reply_handle: ReplyHandle, name: &str, message: String) {
        let event = Event {
            trace_id: new_id("trc"),
            tool: abridge(name),
            action: "refuse".into(),
            executed: Some(false),
            success: Some(false),
            error: Some("UNKNOWN_TOOL".into()),
            ..Event::default()
        };
        let warning = self.record(event).map(|warning| format!(" {warning}")).unwrap_or_default();
        self.outbox.fail(reply_handle, &RpcError::new(INVALID_PARAMS, message + &warning));
    }

    fn list_tools(&mut self, revision: Revision) -> Answer {
        self.refresh_config();
        let entries = self.catalog.listed().map(|tool| ToolEntry {
            name: self.catalog.spell(tool.name),
            title: tool.title,
            description: tool.description,
            input_schema: tool.input_schema(),
            read_only: tool.kind() == Kind::Reads,
            open_world: matches!(tool.kind(), Kind::Runs | Kind::Resumes),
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

    /// Acknowledges a subscription and leaves it open: it is never answered.
    fn listen(&mut self, reply_handle: ReplyHandle, to_tools: bool) {
        let granted = to_tools && self.listeners.len() < CALLS_IN_FLIGHT;
        self.outbox.announce(Notice::subscribed(reply_handle.id(), granted));
        if granted {
            self.listeners.push(reply_handle.id().clone());
        }
        self.outbox.forfeit(reply_handle);
    }
}

fn protocol_error(error: ToolError) -> RpcError {
    let code = if error.code == Code::InvalidArguments { INVALID_PARAMS } else { INTERNAL_ERROR };
    RpcError::new(code, error.message)
}
