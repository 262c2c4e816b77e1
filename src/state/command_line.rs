//! Reads the command line, the same way for both programs.

use clap::error::ErrorKind;

use crate::base::Failure;

/// Parses this program's arguments, with a usage error cut down to its cause and the way to help.
pub(crate) fn parse_command_line<T: clap::Parser>() -> Result<T, Failure> {
    T::try_parse().map_err(|error| {
        let asked_for_nothing = error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand;
        if asked_for_nothing || !error.use_stderr() {
            error.exit();
        }
        let text = error.render().to_string();
        let lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
        let cause: Vec<&str> = lines
            .take_while(|line| !line.starts_with("Usage:") && !line.starts_with("For more"))
            .collect();
        Failure::Usage(format!("{}\nSee --help.", cause.join(" ").trim_start_matches("error: ")))
    })
}
