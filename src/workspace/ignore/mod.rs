//! Which paths the ignore files leave out.

mod file;
mod rules;

pub(super) use rules::{IgnoreRules, RuleFiles, RuleSet};
