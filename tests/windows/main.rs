//! What is particular to Windows, against the real binaries there or under wine.
//!
//! Windows has no `sh` or `sleep`, so this program also plays the commands that the server runs.
#![allow(clippy::disallowed_methods, reason = "tests write files and start programs")]

#[path = "../support/mod.rs"]
mod support;

mod actor;
mod checkpoints;
mod commands;
mod files;

use std::process::ExitCode;

use libtest_mimic::{Arguments, Trial};

macro_rules! trials {
    ($($test:path),* $(,)?) => {
        vec![$(Trial::test(stringify!($test), || {
            $test();
            Ok(())
        })),*]
    };
}

fn main() -> ExitCode {
    if let Some(code) = actor::play() {
        return code;
    }
    if !cfg!(windows) {
        eprintln!("These tests need Windows; .ci/platforms runs them under wine.");
        return ExitCode::FAILURE;
    }
    let trials = trials![
        checkpoints::a_commands_changes_are_undone,
        checkpoints::a_save_that_keeps_the_size_and_time_is_what_undo_restores,
        commands::an_approved_command_runs_once,
        commands::a_program_replaced_after_approval_does_not_run,
        commands::arguments_arrive_unchanged,
        commands::backslashes_survive_splitting,
        commands::a_shim_is_found_and_its_arguments_stay_text,
        commands::a_shell_line_reaches_cmd_as_it_was_shown,
        commands::a_flood_is_kept_to_its_last_byte,
        commands::the_tree_ends_with_its_leader,
        commands::the_tree_ends_on_timeout_cancel_and_crash,
        commands::a_child_cannot_approve,
        files::an_approved_edit_lands_and_can_be_undone,
        files::every_spelling_of_the_workspace_is_the_workspace,
        files::devices_streams_and_aliases_are_refused,
    ];
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}
