//! What a tool's declaration is made of. The type that its handler returns fixes both what the
//! server does next and the annotations, so the two cannot drift apart.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::arguments;
use crate::action::follow::{OutputQuery, Resume, ServerQuery, Stop};
use crate::action::git::GitQuery;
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
    /// `&Handle(function)`.
    pub handler: &'static dyn Handler,
}

impl Tool {
    pub(crate) fn kind(&self) -> Kind {
        self.handler.kind()
    }

    pub(crate) fn input_schema(&self) -> Value {
        self.handler.input_schema()
    }
}

/// A plain function from arguments to an [`Intent`].
///
/// The arguments are a struct deriving `Deserialize` and `JsonSchema`, with
/// `#[serde(deny_unknown_fields)]`. A field's doc comment is its description, and states its
/// default and limits, since some clients strip those keywords. A `null` counts as absent.
pub(crate) struct Handle<A, R>(pub fn(&View, A) -> Result<R>);

pub(crate) trait Handler {
    fn kind(&self) -> Kind;
    fn input_schema(&self) -> Value;
    fn call(&self, view: &View, arguments: &Value) -> Result<Work>;
}

impl<A: DeserializeOwned + JsonSchema, R: Intent> Handler for Handle<A, R> {
    fn kind(&self) -> Kind {
        R::KIND
    }

    fn input_schema(&self) -> Value {
        arguments::schema::<A>()
    }

    fn call(&self, view: &View, given: &Value) -> Result<Work> {
        (self.0)(view, arguments::parse(given)?).map(Intent::into_work)
    }
}

/// What a handler leaves for the server to do.
pub(crate) enum Work {
    Answer(Deferred<Answer>),
    Inquire(ServerQuery),
    Git(GitQuery),
    Change(Change),
    Run(Box<Deferred<Run>>),
    Resume(Resume),
    Output(OutputQuery),
    Stop(Stop),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Reads,
    Changes,
    Runs,
    Resumes,
    Stops,
}

/// A type that a handler may return.
pub(crate) trait Intent {
    const KIND: Kind;
    fn into_work(self) -> Work;
}

macro_rules! intents {
    ($($type:ty => $kind:ident, $work:expr;)+) => {$(
        impl Intent for $type {
            const KIND: Kind = Kind::$kind;
            fn into_work(self) -> Work {
                $work(self)
            }
        }
    )+};
}

intents! {
    Answer => Reads, |answer| Work::Answer(Deferred::Ready(answer));
    Deferred<Answer> => Reads, Work::Answer;
    ServerQuery => Reads, Work::Inquire;
    GitQuery => Reads, Work::Git;
    OutputQuery => Reads, Work::Output;
    Change => Changes, Work::Change;
    Deferred<Run> => Runs, |run| Work::Run(Box::new(run));
    Resume => Resumes, Work::Resume;
    Stop => Stops, Work::Stop;
}
