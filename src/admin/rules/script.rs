//! `script`: prints a script exactly as a client would get it.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::PathBuf;

use clap::Parser;

use crate::admin::context::Context;
use crate::base::{Failure, escape};
use crate::config::scripts::{self, Script};
use crate::config::suggest;
use crate::state::RootArgs;

const USAGE: &str = "mcp-toolhub-admin script FILE [--args:NAME VALUE]...";

#[derive(clap::Args)]
#[command(override_usage = USAGE)]
pub(in crate::admin) struct ScriptArgs {
    /// A Markdown file, or the name of a script beside the configuration; then its arguments
    #[arg(
        value_name = "FILE",
        required = true,
        allow_hyphen_values = true,
        trailing_var_arg = true
    )]
    words: Vec<String>,
}

/// What is left once the `--args:` options, whose names clap cannot know, are taken out.
#[derive(Parser)]
#[command(no_binary_name = true, override_usage = USAGE)]
struct Rest {
    file: PathBuf,
    #[command(flatten)]
    roots: RootArgs,
}

pub(super) fn run(args: ScriptArgs, roots: &RootArgs) -> Result<(), Failure> {
    let usage = |cause: &str| Failure::Usage(format!("{}\nUsage: {USAGE}", escape::line(cause)));
    let (mut values, mut rest) = (BTreeMap::new(), Vec::new());
    let mut words = args.words.into_iter();
    while let Some(word) = words.next() {
        let Some(option) = word.strip_prefix("--args:") else {
            rest.push(word);
            continue;
        };
        let (name, value) = match option.split_once('=') {
            Some((name, value)) => (name, value.to_owned()),
            None => (
                option,
                words
                    .next()
                    .filter(|value| !value.starts_with("--args:"))
                    .ok_or_else(|| usage(&format!("{word} needs a value.")))?,
            ),
        };
        values.insert(name.to_owned(), value);
    }
    let Rest { file, roots: later } =
        Rest::try_parse_from(rest).map_err(|error| match error.use_stderr() {
            true => usage(
                error.to_string().lines().next().unwrap_or_default().trim_start_matches("error: "),
            ),
            false => error.exit(),
        })?;

    let is_a_name = file.extension().is_none() && file.components().count() == 1 && !file.is_file();
    let script = if is_a_name {
        let RootArgs { workspace, state, config } = roots.clone();
        let roots = RootArgs {
            workspace: later.workspace.or(workspace),
            state: later.state.or(state),
            config: later.config.or(config),
        };
        by_name(&file.to_string_lossy(), &roots)?
    } else {
        Script::load(&file)
    };
    Ok(writeln!(io::stdout(), "{}", script.render(&values)?)?)
}

fn by_name(name: &str, roots: &RootArgs) -> Result<Script, Failure> {
    let folder = Context::inspect_or_here(roots)?.config()?.scripts_dir();
    let mut all = scripts::list(&folder)?;
    match all.iter().position(|script| script.name == name) {
        Some(index) => Ok(all.swap_remove(index)),
        None => {
            let fix = suggest(name, all.iter().map(|script| script.name.as_str()));
            Err(Failure::Usage(
                escape::line(&format!(
                    "`{name}` is no file, and no script in {}; {fix}",
                    folder.path.display()
                ))
                .into_owned(),
            ))
        }
    }
}
