//! What a tool's declaration is made of. The type that its handler returns fixes both what the
//! server does next and the annotations, so the two cannot drift apart.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::arguments;
use crate::action::follow::{OutputQuery, Resume, ServerQuery, Stop};
use crate::action::git::GitQuery;
use crate::audit::Audited;
use crate::base::{Answer, Deferred, Result};
use crate::change::Change;
use crate::command::Run;
use crate::workspace::View;

/// One tool. `tools/list`, dispatch, profiles and the reference page all come from these.
pub(crate) struct Tool {
    /// Spelt with underscores.
    pub name: &'static str,
    pub title: &'static str,
    pub description: &'static str,
    /// Whether profile `toolhub` lists it.
    pub classic: bool,
    pub waits_for: WaitsFor,
    /// The arguments whose text the audit log keeps. Any other appears as its size.
    pub audited: &'static [Audited],
    /// `&Handle(function)`.
    pub handler: &'static dyn Handler,
}

/// What a call waits for before its handler runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum WaitsFor {
    /// It does not look at the workspace.
    Nothing,
    /// The changes that were sent before it. It shows only names, or it is a command, whose own
    /// steps search for secret values.
    Changes,
    /// Those, and a search for new secret values, since it may show what a file holds.
    ChangesAndSecrets,
}

impl Tool {
    pub(crate) fn kind(&self) -> ToolKind {
        self.handler.kind()
    }

    /// The other two would fill the log with the act of looking at it.
    pub(crate) fn is_audited(&self) -> bool {
        !matches!(self.name, "toolhub_ping" | "toolhub_audit_recent")
    }

    pub(crate) fn input_schema(&self) -> Value {
        self.handler.input_schema()
    }
}

/// A plain function from arguments to a [`HandlerOutput`].
///
/// The arguments are a struct deriving `Deserialize` and `JsonSchema`, with
/// `#[serde(deny_unknown_fields)]`. A field's doc comment is its description, and states its
/// default and limits, since some clients strip those keywords. A `null` counts as absent.
pub(crate) struct Handle<A, R>(pub fn(&View, A) -> Result<R>);

pub(crate) trait Handler: Sync {
    fn kind(&self) -> ToolKind;
    fn input_schema(&self) -> Value;
    fn call(&self, view: &View, arguments: &Value) -> Result<Described>;
}

impl<A: DeserializeOwned + JsonSchema, R: HandlerOutput> Handler for Handle<A, R> {
    fn kind(&self) -> ToolKind {
        R::KIND
    }

    fn input_schema(&self) -> Value {
        arguments::schema::<A>()
    }

    fn call(&self, view: &View, given: &Value) -> Result<Described> {
        (self.0)(view, arguments::parse(given)?).map(HandlerOutput::into_described)
    }
}

/// What a handler leaves for the server to do.
pub(crate) enum Described {
    Answer(Deferred<Answer>),
    ServerQuery(ServerQuery),
    Git(GitQuery),
    Change(Change),
    Run(Box<Deferred<Run>>),
    Resume(Resume),
    Output(OutputQuery),
    Stop(Stop),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ToolKind {
    Reads,
    Changes,
    Runs,
    Resumes,
    Stops,
}

/// A type that a handler may return.
pub(crate) trait HandlerOutput {
    const KIND: ToolKind;
    fn into_described(self) -> Described;
}

macro_rules! handler_outputs {
    ($($type:ty => $kind:ident, $work:expr;)+) => {$(
        impl HandlerOutput for $type {
            const KIND: ToolKind = ToolKind::$kind;
            fn into_described(self) -> Described {
                $work(self)
            }
        }
    )+};
}

handler_outputs! {
    Answer => Reads, |answer| Described::Answer(Deferred::Ready(answer));
    Deferred<Answer> => Reads, Described::Answer;
    ServerQuery => Reads, Described::ServerQuery;
    GitQuery => Reads, Described::Git;
    OutputQuery => Reads, Described::Output;
    Change => Changes, Described::Change;
    Deferred<Run> => Runs, |run| Described::Run(Box::new(run));
    Resume => Resumes, Described::Resume;
    Stop => Stops, Described::Stop;
}
