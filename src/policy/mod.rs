//! Decides whether an action is allowed, needs a person or is denied, and names the rule.
//! With no rule and no grant, everything needs a person.

mod command;
mod covering;
mod files;
mod grants;
mod hosts;
mod matching;
mod parts;
#[cfg(test)]
mod tests;
mod unasked;
mod verdict;

pub(crate) use self::command::{Capabilities, judge_command};
pub(crate) use self::covering::Breadth;
pub(crate) use self::files::{judge_change, judge_paths};
pub(crate) use self::grants::{Grant, Grants, Scope};
pub(crate) use self::hosts::{host_may_be_private, judge_host};
pub(crate) use self::unasked::commands_without_asking;
pub(crate) use self::verdict::{ChangesPlan, PartVerdict, Verdict};
pub(crate) use crate::config::Ruling;
