//! Chooses audit events. Words are looked for before a line is parsed, which keeps a long log quick.

use std::time::SystemTime;

use regex::bytes::{Regex, RegexBuilder};
use serde_json::Value;

use super::event::has_failed;
use crate::admin::review::parse_span;
use crate::audit::LogLine;
use crate::base::Timestamp;

#[derive(Clone, Default, clap::Args)]
#[command(about = None, long_about = None)]
pub(in crate::admin) struct Filter {
    /// Only tools whose name starts with this, such as shell_run, git or admin
    #[arg(long, value_name = "NAME")]
    tool: Option<String>,
    /// Only this action, such as approve
    #[arg(long)]
    action: Option<String>,
    /// Only events of the request, trace, execution or change whose id starts with this
    #[arg(long, visible_alias = "request")]
    id: Option<String>,
    /// Only failures and refusals
    #[arg(long)]
    failed: bool,
    /// Only events since a time (RFC 3339, or a date in UTC) or in the last span, such as 2h
    #[arg(long, value_name = "WHEN", value_parser = moment)]
    since: Option<Timestamp>,
    /// Only events before a time, written as for --since
    #[arg(long, value_name = "WHEN", value_parser = moment)]
    until: Option<Timestamp>,
    /// Only events that hold all these words, in any letter case
    #[arg(long, value_name = "WORDS", value_parser = Words::new)]
    grep: Option<Words>,
}

#[derive(Clone)]
struct Words(Vec<Regex>);

impl Filter {
    pub(in crate::admin) fn words(text: &str) -> Result<Self, regex::Error> {
        Ok(Self { grep: Some(Words::new(text)?), ..Self::default() })
    }

    /// The line's event, if it is wanted.
    pub(in crate::admin) fn select(&self, line: &LogLine) -> Option<Value> {
        let mut words = self.grep.iter().flat_map(|words| &words.0);
        if !words.all(|word| word.is_match(line.without_hashes())) {
            return None;
        }
        if self
            .id
            .as_ref()
            .is_some_and(|id| memchr::memmem::find(&line.bytes, id.as_bytes()).is_none())
        {
            return None;
        }
        line.event().filter(|event| self.wants(event))
    }

    fn wants(&self, event: &Value) -> bool {
        let text = |name| event[name].as_str().unwrap_or("");
        let has_id = |id: &String| {
            let ids = ["request_id", "trace_id", "execution_id", "change_id"].map(text);
            ids.iter().any(|own| crate::base::by_prefix([own], |own| own, id, "id").is_ok())
        };
        let time = || text("timestamp").parse::<Timestamp>().ok();
        let undotted = |name: &str| name.replace('.', "_");
        self.tool.as_ref().is_none_or(|tool| undotted(text("tool")).starts_with(&undotted(tool)))
            && self.action.as_ref().is_none_or(|action| action.eq_ignore_ascii_case(text("action")))
            && self.id.as_ref().is_none_or(has_id)
            && (!self.failed || has_failed(event))
            && self.since.is_none_or(|since| time().is_some_and(|time| time >= since))
            && self.until.is_none_or(|until| time().is_some_and(|time| time < until))
    }

    /// Whether the filter names a stretch of the log, so that all of that stretch is wanted.
    pub(super) fn is_bounded(&self) -> bool {
        self.since.is_some() || self.id.is_some()
    }
}

impl Words {
    fn new(text: &str) -> Result<Self, regex::Error> {
        let words = text.split_whitespace().map(|word| {
            let stored = Value::from(word).to_string();
            RegexBuilder::new(&regex::escape(&stored[1..stored.len() - 1]))
                .case_insensitive(true)
                .build()
        });
        words.collect::<Result<_, _>>().map(Self)
    }
}

pub(in crate::admin) fn moment(text: &str) -> Result<Timestamp, String> {
    let ago = || {
        let span = text.strip_suffix("ago").unwrap_or(text).trim();
        let span = parse_span(span)?;
        let earliest = SystemTime::UNIX_EPOCH;
        Some(SystemTime::now().checked_sub(span).map_or(earliest, |time| time.max(earliest)).into())
    };
    let time = text.parse().or_else(|_| format!("{text}T00:00:00Z").parse());
    time.ok().or_else(ago).ok_or_else(|| {
        "write a span such as 2h, a date in UTC such as 2026-03-14, or an RFC 3339 time".into()
    })
}
