//! What other processes can know of a run: `runs/<id>.json`, one line at its start and one at its
//! end. A run is alive only while its server holds the lock `runs/live/<id>`, so that no crash
//! leaves one looking alive. Nothing here is synced: like the log, it is history and not authority.

use std::fs;
use std::io::Write;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::changes::CommandChanges;
use super::log;
use super::result::{RunResult, STILL_RUNNING};
use crate::base::{Code, Outcome, Result, Timestamp, by_prefix};
use crate::gate::Authorization;
use crate::state::{StateRoot, damaged, failed};

pub(super) const FOLDER: &str = "runs";
pub(super) const LIVE: &str = "runs/live";
const VERSION: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct RunRecord {
    pub execution_id: String,
    /// The command in one line, unescaped.
    pub summary: String,
    pub sandboxed: bool,
    pub trace_id: String,
    pub request_id: Option<String>,
    pub started_at: Timestamp,
    /// What the agent is told while the command has exited and its changes wait for the lock.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) held_up: Option<String>,
    #[serde(flatten)]
    pub ending: Option<RunEnding>,
    #[serde(skip)]
    pub(super) alive: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct RunEnding {
    pub outcome: Outcome,
    pub returncode: Option<i32>,
    pub duration_ms: u64,
    pub output_bytes: u64,
    /// How it ended, as the agent is told.
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) changes: Option<CommandChanges>,
    /// The result as it was when its changes went to a person: any server may have to give it again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) kept_result: Option<Box<RunResult>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RunState {
    Running,
    /// Its server died.
    Interrupted,
    Completed,
    TimedOut,
    Stopped,
    Failed,
}

impl RunState {
    pub(crate) fn label(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Interrupted => "interrupted",
            Self::Completed => "completed",
            Self::TimedOut => "timed out",
            Self::Stopped => "stopped",
            Self::Failed => "failed",
        }
    }
}

#[derive(Serialize, Deserialize)]
struct VersionedRecord<T> {
    schema_version: u32,
    #[serde(flatten)]
    record: T,
}

impl RunEnding {
    pub(super) fn of(result: &RunResult, duration: Duration) -> Self {
        Self {
            outcome: result.outcome,
            returncode: result.returncode,
            duration_ms: duration.as_millis() as u64,
            output_bytes: result.output_bytes,
            message: result.ending_with_refusal(),
            changes: result.changes.clone(),
            kept_result: result.changes_request_id.as_ref().map(|_| result.clone().into()),
        }
    }
}

impl RunRecord {
    pub(super) fn new(summary: String, authorization: &Authorization) -> Self {
        Self {
            execution_id: uuid::Uuid::new_v4().to_string(),
            summary,
            sandboxed: authorization.sandboxed,
            trace_id: authorization.trace_id.clone(),
            request_id: authorization.request_id.clone(),
            started_at: Timestamp::now(),
            held_up: None,
            ending: None,
            alive: true,
        }
    }

    pub(crate) fn is_running(&self) -> bool {
        self.alive && self.ending.is_none()
    }

    /// What the agent is told of a run that has no ending yet.
    pub(super) fn message_so_far(&self) -> &str {
        self.held_up.as_deref().unwrap_or(STILL_RUNNING)
    }

    pub(crate) fn status(&self) -> RunState {
        match self.ending.as_ref().map(|ending| ending.outcome) {
            None if self.alive => RunState::Running,
            None => RunState::Interrupted,
            Some(Outcome::Succeeded) => RunState::Completed,
            Some(Outcome::TimedOut) => RunState::TimedOut,
            Some(Outcome::Cancelled) => RunState::Stopped,
            Some(_) => RunState::Failed,
        }
    }

    /// Removes the record and its log, as far as that can be done.
    pub(super) fn remove(&self, state: &StateRoot) {
        remove_run(state, &self.execution_id);
    }
}

/// The result of a run whose changes went to a person, unless the run has been pruned.
pub(crate) fn kept_result(state: &StateRoot, id: &str) -> Result<Option<Box<RunResult>>> {
    Ok(load(state, id)?.and_then(|record| record.ending?.kept_result))
}

/// Whether the command has exited, and its changes wait for another process's lock.
pub(crate) fn is_held_up(state: &StateRoot, id: &str) -> bool {
    get(state, id).is_ok_and(|record| record.held_up.is_some())
}

/// Records what has become of the changes of a run that has ended.
pub(crate) fn update(state: &StateRoot, result: &RunResult) -> Result<()> {
    let mut record = get(state, &result.execution_id)?;
    let Some(ending) = &mut record.ending else { return Ok(()) };
    (ending.message, ending.changes) = (result.ending_with_refusal(), result.changes.clone());
    append(state, &record)
}

/// The last line of a record is the one that counts.
pub(super) fn append(state: &StateRoot, record: &RunRecord) -> Result<()> {
    let name = name(&record.execution_id);
    let mut file = state.append_to(&name)?;
    serde_json::to_string(&VersionedRecord { schema_version: VERSION, record })
        .map_err(Into::into)
        .and_then(|line| file.write_all((line + "\n").as_bytes()))
        .map_err(failed("write", &name))
}

/// Removes a run's log and then its record. What cannot be removed now is found again by `prune`.
pub(super) fn remove_run(state: &StateRoot, id: &str) {
    let _ = log::file_names(id).iter().chain([&name(id)]).try_for_each(|name| state.remove(name));
}

/// The runs of every server on this state root that are alive, oldest first.
pub(crate) fn running(state: &StateRoot) -> Result<Vec<RunRecord>> {
    let ids = state.list(LIVE)?.into_iter().filter(|id| is_alive(state, id));
    let mut records = load_all(state, ids)?;
    records.retain(RunRecord::is_running);
    Ok(records)
}

/// Every live run, and the `limit` latest of the others, oldest first.
pub(crate) fn recent(state: &StateRoot, limit: usize) -> Result<Vec<RunRecord>> {
    let live = running(state)?;
    let mut ids = ids(state)?;
    ids.retain(|id| live.iter().all(|record| record.execution_id != *id));
    if ids.len() > limit {
        ids.sort_by_cached_key(|id| {
            fs::metadata(state.join(&name(id))).and_then(|about| about.modified()).ok()
        });
        ids.drain(..ids.len() - limit);
    }
    load_all(state, ids.into_iter().chain(live.into_iter().map(|record| record.execution_id)))
}

/// The run whose id is or starts with `prefix`.
pub(crate) fn find(state: &StateRoot, prefix: &str) -> Result<RunRecord> {
    if let Some(record) = load(state, prefix)? {
        return Ok(record);
    }
    let id = by_prefix(ids(state)?, String::as_str, prefix, "run");
    get(state, &id.map_err(|why| Code::ExecutionNotFound.error(why))?)
}

/// The run with exactly this id.
pub(super) fn get(state: &StateRoot, id: &str) -> Result<RunRecord> {
    load(state, id)?.ok_or_else(|| {
        Code::ExecutionNotFound.error(
            "No command has this execution_id, or its log has been pruned. Pass the whole id that \
             shell_run or execute_command returned.",
        )
    })
}

pub(crate) fn is_alive(state: &StateRoot, id: &str) -> bool {
    is_id(id) && state.is_locked(&lock_name(id))
}

fn ids(state: &StateRoot) -> Result<Vec<String>> {
    Ok(state.list(FOLDER)?.iter().filter_map(|name| id_of(name)).map(str::to_owned).collect())
}

fn load_all(state: &StateRoot, ids: impl Iterator<Item = String>) -> Result<Vec<RunRecord>> {
    let mut records: Vec<RunRecord> =
        ids.filter_map(|id| load(state, &id).transpose()).collect::<Result<_>>()?;
    records.sort_by_key(|record| record.started_at);
    Ok(records)
}

pub(super) fn load(state: &StateRoot, id: &str) -> Result<Option<RunRecord>> {
    if !is_id(id) {
        return Ok(None);
    }
    // The ending is written before the lock goes, so the lock is looked at first.
    let alive = is_alive(state, id);
    let name = name(id);
    let bytes = state.read(&name)?.unwrap_or_default();
    let Some(line) =
        bytes.split_inclusive(|&byte| byte == b'\n').rfind(|line| line.ends_with(b"\n"))
    else {
        return Ok(None);
    };
    match serde_json::from_slice::<VersionedRecord<RunRecord>>(line) {
        Ok(VersionedRecord { schema_version: VERSION, record }) => {
            Ok(Some(RunRecord { alive, ..record }))
        }
        Ok(other) => Err(damaged(&name, format_args!("unknown version {}", other.schema_version))),
        Err(error) => Err(damaged(&name, error)),
    }
}

/// The id in the name of a record or a log.
pub(super) fn id_of(file_name: &str) -> Option<&str> {
    file_name.strip_suffix(".json").or(file_name.strip_suffix(".log")).filter(|id| is_id(id))
}

/// Ids come from agents and end up in paths, so nothing but a UUID will do.
pub(super) fn is_id(text: &str) -> bool {
    text.len() == 36 && uuid::Uuid::try_parse(text).is_ok()
}

pub(super) fn name(id: &str) -> String {
    format!("{FOLDER}/{id}.json")
}

pub(super) fn lock_name(id: &str) -> String {
    format!("{LIVE}/{id}")
}
