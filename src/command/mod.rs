//! A command worked out in full. What is judged, shown, stored and run is this one value.

mod directory;
mod environment;
mod executable;
pub(crate) mod line;
mod lookup;
mod plan;
mod programs;
mod risk;
mod run;
mod shell;
pub(crate) mod split;

pub(crate) use self::environment::{add_git_settings, child_environment, is_harmless_variable};
pub(crate) use self::executable::{Executable, ExecutableSource};
pub(crate) use self::lookup::{Location, find_program, locate_on_path, trusted_programs};
pub(crate) use self::plan::{Command, RunSpec, outline, plan};
pub(crate) use self::programs::{GitCommand, runner_length};
pub(crate) use self::risk::part_risk;
pub(crate) use self::run::{ChangesMode, ResultLayout, Run};
