//! The gate: judge, ask, spend, revalidate. Nothing changes or runs without the [`Permit`] that
//! comes out of it.

mod judge;
pub(crate) mod notice;
mod permit;
mod proposal;
mod record;
mod requests;

pub(crate) use judge::{Gate, GateOutcome, require_audit};
pub(crate) use notice::SandboxNotice;
pub(crate) use permit::{Authorization, Operator, Permit};
pub(crate) use proposal::Proposal;
pub(crate) use record::CallRecord;
pub(crate) use requests::{
    Question, SpentRequest, Withdrawal, ask, close_duplicate, require_live, spend, withdraw,
};
