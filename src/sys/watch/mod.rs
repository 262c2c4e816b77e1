//! Change notifications that can be flushed: once a write has returned, the next
//! `Watcher::take_events` reports it. Only Linux has such notifications.

mod events;
#[cfg(target_os = "linux")]
mod fanotify;
#[cfg(not(target_os = "linux"))]
mod unsupported;

pub(crate) use events::{WatchEvents, WatchKey};
#[cfg(target_os = "linux")]
pub(crate) use fanotify::Watcher;
#[cfg(not(target_os = "linux"))]
pub(crate) use unsupported::Watcher;
