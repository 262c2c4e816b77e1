//! Times and counts, as the admin program words them.

use std::time::Duration;

use crate::base::Timestamp;

pub(in crate::admin) fn to_the_second(time: Timestamp) -> String {
    format!("{time:.19}Z")
}

/// A length of time in at most three characters, up to 99 days.
pub(in crate::admin) fn span(span: Duration) -> String {
    match span.as_secs() {
        seconds @ 0..100 => format!("{seconds}s"),
        seconds @ 100..6000 => format!("{}m", seconds / 60),
        seconds @ 6000..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

/// A length of time as a person types it, such as `90s` or `2 hours`.
pub(in crate::admin) fn parse_span(text: &str) -> Option<Duration> {
    // To humantime a capital M is a month, which nobody who types 30M means.
    humantime::parse_duration(text).ok().filter(|_| !text.contains('M'))
}

/// Such as "1 request" or "2 requests".
pub(in crate::admin) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
