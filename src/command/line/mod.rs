//! Parses a bash line into its parts, without running or expanding anything.
//!
//! `flatten` takes out what nests, brush-parser reads the grammar of what is left, and `walk`
//! lists the parts. Only listed kinds of syntax are understood. Any other is an unknown part.

mod builtins;
mod directories;
mod flatten;
mod grammar;
mod part;
#[cfg(test)]
mod tests;
mod walk;
mod word;
mod wrappers;

pub(crate) use self::builtins::{is_also_a_program, is_only_a_builtin};
pub(crate) use self::part::{Part, PartKind};
pub(crate) use self::walk::{ParsedLine, parse, parse_argv, parse_for_shell};
pub(crate) use self::word::Word;
