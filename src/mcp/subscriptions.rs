//! The open `subscriptions/listen` requests.

use super::notify::Notification;
use crate::base::limits::CALLS_IN_FLIGHT;
use crate::rpc::Id;

/// Each request's id, and whether it wants to hear of changes to the tool list.
#[derive(Default)]
pub(crate) struct Subscriptions(Vec<(Id, bool)>);

impl Subscriptions {
    /// Returns the acknowledgement. Past the limit, a subscription is granted nothing.
    pub(crate) fn open(&mut self, id: &Id, to_tools: bool) -> Notification {
        let has_room = self.0.len() < CALLS_IN_FLIGHT;
        if has_room {
            self.0.push((id.clone(), to_tools));
        }
        Notification::subscribed(id, has_room && to_tools)
    }

    pub(crate) fn cancel(&mut self, id: &Id) {
        self.0.retain(|(open, _)| open != id);
    }

    pub(crate) fn to_tools(&self) -> impl Iterator<Item = &Id> {
        self.0.iter().filter(|(_, to_tools)| *to_tools).map(|(id, _)| id)
    }

    /// The frames with which a server ends its subscriptions: each request's result, which says
    /// that the end is graceful, and the cancellation that ends a stream on stdio.
    pub(crate) fn end_all(&mut self) -> impl Iterator<Item = Notification> {
        self.0.drain(..).flat_map(|(id, _)| {
            [Notification::subscription_result(&id), Notification::subscription_cancelled(&id)]
        })
    }
}
