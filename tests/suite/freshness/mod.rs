//! Nothing that a server remembers, of the tree or of git, ever changes an answer.
#![cfg(unix)]

mod outside_changes;
mod property;

#[test]
fn no_answer_is_ever_stale() {
    property::check(property::Demands::GitAlone);
}
