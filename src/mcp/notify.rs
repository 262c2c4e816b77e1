//! The notifications that the server sends, each only to a client that asked for its kind.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::result::server_info;
use super::revision::Revision;
use crate::base::{Answer, NAME};
use crate::rpc::{Id, encode};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Level {
    Debug,
    Info,
    Notice,
    Warning,
    Error,
    Critical,
    Alert,
    Emergency,
}

/// The client behind one request: its revision, and what it asked to be told.
#[derive(Clone, Debug)]
pub(crate) struct Audience {
    pub revision: Revision,
    progress_token: Option<Value>,
    progress_sent: u64,
    log_level: Option<Level>,
}

/// One encoded frame that no reply handle stands for.
pub(crate) struct Notification(pub Vec<u8>);

impl Audience {
    pub(crate) fn new(
        revision: Revision,
        progress_token: Option<Value>,
        log_level: Option<Level>,
    ) -> Self {
        Self { revision, progress_token, progress_sent: 0, log_level }
    }

    pub(crate) fn wants_progress(&self) -> bool {
        self.progress_token.is_some()
    }

    pub(crate) fn wants(&self, level: Level) -> bool {
        self.log_level.is_some_and(|least| level >= least)
    }

    pub(crate) fn progress(&mut self, message: &str) -> Option<Notification> {
        let token = self.progress_token.as_ref()?;
        self.progress_sent += 1;
        let mut params = json!({"progressToken": token, "progress": self.progress_sent});
        if self.revision.has_annotations() {
            params["message"] = message.into();
        }
        Some(Notification::new("notifications/progress", &params))
    }

    pub(crate) fn log(&self, level: Level, data: &impl Serialize) -> Option<Notification> {
        if !self.wants(level) {
            return None;
        }
        let params = json!({"level": level, "logger": NAME, "data": data});
        Some(Notification::new("notifications/message", &params))
    }

    /// What is left once the request has its reply: only a handshake's log level outlives it.
    pub(crate) fn after_reply(&self) -> Self {
        Self::new(self.revision, None, self.log_level.filter(|_| !self.revision.is_stateless()))
    }

    /// What is left once the request is cancelled: nothing.
    pub(crate) fn after_cancel(&self) -> Self {
        Self::new(self.revision, None, None)
    }
}

impl Notification {
    pub(crate) fn subscribed(subscription: &Id, to_tools: bool) -> Self {
        let granted = if to_tools { json!({"toolsListChanged": true}) } else { json!({}) };
        let method = "notifications/subscriptions/acknowledged";
        Self::new(method, &OnSubscription::new(Some(subscription), Some(granted)))
    }

    pub(crate) fn tools_changed(subscription: Option<&Id>) -> Self {
        Self::new("notifications/tools/list_changed", &OnSubscription::new(subscription, None))
    }

    pub(super) fn subscription_result(subscription: &Id) -> Self {
        let meta = json!({
            "io.modelcontextprotocol/subscriptionId": raw(subscription),
            "io.modelcontextprotocol/serverInfo": server_info(Revision::STATELESS),
        });
        let mut frame = Vec::new();
        let result = Answer::of(json!({"resultType": "complete", "_meta": meta}));
        encode::result(&mut frame, subscription, &result);
        Self(frame)
    }

    pub(super) fn subscription_cancelled(subscription: &Id) -> Self {
        let params = json!({"requestId": raw(subscription), "reason": "The server is stopping."});
        Self::new("notifications/cancelled", &params)
    }

    fn new(method: &'static str, params: &impl Serialize) -> Self {
        let mut frame = Vec::new();
        encode::notification(&mut frame, method, params);
        Self(frame)
    }
}

#[derive(Serialize)]
struct OnSubscription<'a> {
    #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
    meta: Option<SubscriptionMeta<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    notifications: Option<Value>,
}

#[derive(Serialize)]
struct SubscriptionMeta<'a> {
    #[serde(rename = "io.modelcontextprotocol/subscriptionId")]
    id: &'a RawValue,
}

impl<'a> OnSubscription<'a> {
    fn new(subscription: Option<&'a Id>, notifications: Option<Value>) -> Self {
        let id = subscription.and_then(raw);
        Self { meta: id.map(|id| SubscriptionMeta { id }), notifications }
    }
}

fn raw(id: &Id) -> Option<&RawValue> {
    serde_json::from_str(id.as_json()).ok()
}
