//! The Model Context Protocol. This is the only layer that knows how its revisions differ.

mod lifecycle;
pub(crate) mod listing;
mod notify;
pub(crate) mod result;
mod revision;
mod subscriptions;
pub(crate) mod text_form;

pub(crate) use lifecycle::{McpRoute, Session, cancelled_request};
pub(crate) use notify::{Audience, Level, Notification};
pub(crate) use revision::Revision;
pub(crate) use subscriptions::Subscriptions;
