//! Finds the secret values of a workspace: those in its secret files, and in `execution.env-pass`.

mod assignments;
mod classify;
mod contents;
mod formats;
mod hcl;
mod history;
mod key_names;
mod known;
mod samples;
mod shapes;
mod stand_in;
mod structured;
mod xml;

pub(crate) use known::{
    are_all_known, known_values, known_values_for_command, known_values_in,
    known_values_without_scan, learn_content,
};
pub(crate) use stand_in::stand_in;

#[cfg(test)]
mod tests;
