//! What the audit log is told of a call.

use serde_json::Value;

use super::call::Call;
use super::call_result::CallResult;
use crate::audit::{Audited, Event, ExecutableNote};
use crate::base::Outcome;

pub(super) fn audit_event(call: &Call, result: &CallResult<'_>) -> Event {
    let (record, outcome) = (&call.record, result.outcome);
    let executable = record.run.as_ref().and_then(|run| run.executable.as_ref());
    let went_well =
        result.run.is_none_or(|run| matches!(run.outcome, Outcome::Succeeded | Outcome::Running));
    Event {
        trace_id: record.trace_id.clone(),
        tool: record.tool.to_owned(),
        action: result.action,
        outcome: Some(outcome).filter(|_| call.is_gated()),
        request_id: record.request_id().map(str::to_owned),
        approval_status: record.request.as_ref().map(|request| request.status.to_string()),
        risk: record.risk.map(|risk| risk.to_string()),
        rule: record.rule.clone(),
        change_id: result.change_id.clone(),
        executed: Some(result.executed()),
        success: Some(result.error.is_none() && went_well),
        duration_ms: call.arrived.elapsed().as_millis().try_into().ok(),
        arguments: None,
        audited: call.tool.audited,
        executable: executable.map(|executable| ExecutableNote {
            name: executable.canonical.file_name().unwrap_or_default().display().to_string(),
            size: executable.size,
            sha256: executable.sha256,
        }),
        error: result.error.as_ref().map(|error| format!("{}: {}", error.code, error.message)),
        execution_id: result.run.map(|run| run.execution_id.clone()),
        returncode: result.run.and_then(|run| run.returncode),
        stdout_chars: result.run.map(|run| run.stdout_chars),
        stderr_chars: result.run.map(|run| run.stderr_chars),
    }
}

/// A resume's own arguments would not say what it was for.
pub(super) fn audited_arguments(call: &Call, mut arguments: Value) -> Value {
    if let Some(request) =
        call.record.request.as_ref().filter(|request| request.kind != call.record.tool)
    {
        arguments[Audited::SUMMARY] = request.summary.as_str().into();
    }
    arguments
}
