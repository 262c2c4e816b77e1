//! What well-known programs do, judged by their words. It decides risk, what a grant covers and
//! whether git needs to write. None of it lets a command through.

use crate::base::is_listed_in;
use crate::config::{GIT_READS, GIT_WRITES, git_subcommand_index, program_name};

pub(super) const INTERPRETERS: &str =
    "python pypy py node nodejs deno bun ruby perl php lua rscript";
/// Runners whose arguments only choose what to check or format.
const CHECKERS: &str = "pytest unittest tox nox mypy ruff black isort pylint pyright tsc eslint \
    prettier biome jest vitest mocha playwright rustc rustfmt gofmt golangci-lint rspec rubocop \
    phpunit ctest shellcheck gcc cc clang javac venv vite";
/// Runners whose first argument is a task.
const BUILDERS: &str = "make gmake cmake ninja meson just rake mvn mvnw gradle gradlew msbuild";
/// Programs that are runners only under one of the `BUILD_WORDS`.
const MANAGERS: &str = "cargo go npm pnpm yarn bun deno dotnet swift zig bazel mix";
const BUILD_WORDS: &str = "build test check clippy fmt bench doc run vet lint compile nextest";

/// `python3.12` is `python`, and `mkfs.ext4` is `mkfs`.
pub(super) fn family(program: &str) -> String {
    let name = program_name(program).split('.').next().unwrap_or_default();
    name.trim_end_matches(|c: char| c.is_ascii_digit()).to_ascii_lowercase()
}

/// For a build or test runner, how many of the words name it: 2 of `cargo test -p a`.
pub(crate) fn runner_length(argv: &[String]) -> Option<usize> {
    let name = family(argv.first()?);
    let word = |index: usize| argv.get(index).map_or("", String::as_str);
    let is_task = |index| !word(index).is_empty() && !word(index).starts_with(['-', '+']);
    let launched_after = match (name.as_str(), word(1)) {
        ("npx" | "bunx" | "uvx", _) => 1,
        ("uv" | "poetry" | "pipenv" | "pdm" | "hatch", "run") | ("bundle" | "pnpm", "exec") => 2,
        (name, "-m") if is_listed_in(INTERPRETERS, name) => 2,
        _ => 0,
    };
    if launched_after > 0 {
        // One launcher deep is enough for `uv run python -m pytest`, and bounds the recursion.
        let rest = &argv[launched_after..];
        let is_launcher = rest.first().is_some_and(|next| {
            is_listed_in("npx bunx uvx uv poetry pipenv pdm hatch bundle pnpm", &family(next))
        });
        let repeats =
            is_listed_in(INTERPRETERS, &name) && rest.get(1).is_some_and(|next| next == "-m");
        return if is_launcher || repeats {
            None
        } else {
            Some(launched_after + runner_length(rest)?)
        };
    }
    let first_task = (1..argv.len()).find(|&index| is_task(index));
    if is_listed_in(CHECKERS, &name) {
        Some(1)
    } else if is_listed_in(BUILDERS, &name) {
        Some(if is_task(1) { 2 } else { argv.len() })
    } else if is_listed_in(MANAGERS, &name) {
        let task = first_task.filter(|&index| is_listed_in(BUILD_WORDS, word(index)))?;
        Some(task + 1 + usize::from(word(task) == "run" && is_task(task + 1)))
    } else {
        None
    }
}

pub(crate) struct GitCommand<'a> {
    pub subcommand: &'a str,
    pub args: &'a [String],
    /// Whether `-c` or the like comes before the subcommand.
    pub is_configured: bool,
}

impl<'a> GitCommand<'a> {
    pub(crate) fn of(argv: &'a [String]) -> Option<Self> {
        if family(argv.first()?) != "git" {
            return None;
        }
        let (options, rest) = argv[1..].split_at(git_subcommand_index(&argv[1..])?);
        let is_configured = options.iter().any(|word| {
            ["-c", "--config", "--exec-path"].iter().any(|start| word.starts_with(start))
        });
        Some(Self { subcommand: &rest[0], args: &rest[1..], is_configured })
    }

    pub(super) fn has(&self, options: &str) -> bool {
        self.args.iter().any(|arg| is_listed_in(options, arg.split('=').next().unwrap_or(arg)))
    }

    /// Whether it writes under `.git`. For a subcommand that is not known here, there is no answer.
    pub(crate) fn writes(&self) -> Option<bool> {
        let mut operands = self.args.iter().filter(|arg| !arg.starts_with('-'));
        let (first, second) = (operands.next().map_or("", String::as_str), operands.next());
        let only_lists = || {
            self.has("-l --list --contains --no-contains --merged --no-merged --points-at --sort --format --verify")
        };
        Some(match self.subcommand {
            _ if self.has("--help") => false,
            "branch" | "tag" => {
                (!first.is_empty() && !only_lists())
                    || self.has("--unset-upstream --set-upstream-to")
            }
            "stash" => !is_listed_in("list show", first),
            "apply" => self.has("--index --cached --3way -3"),
            "config" => {
                self.has("--unset --unset-all --remove-section -e --edit")
                    || (second.is_some()
                        && first != "get"
                        && !self.has("--get --get-all --get-regexp -l --list"))
            }
            "remote" | "worktree" | "submodule" | "notes" => {
                !first.is_empty()
                    && !is_listed_in("list show get-url status summary foreach", first)
            }
            "reflog" => is_listed_in("expire delete", first),
            "symbolic-ref" => second.is_some(),
            "hash-object" => self.has("-w"),
            other if is_listed_in(GIT_WRITES, other) => true,
            other if is_listed_in(GIT_READS, other) => false,
            _ => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn argv(line: &str) -> Vec<String> {
        line.split(' ').map(String::from).collect()
    }

    #[test]
    fn git_writes_only_where_it_changes_the_repository() {
        let writes = |line: &str| GitCommand::of(&argv(&format!("git {line}"))).unwrap().writes();
        for line in
            ["add -A", "-C sub -c a=b commit", "stash", "branch x", "tag -d v1", "config a.b c"]
        {
            assert_eq!(writes(line), Some(true), "{line}");
        }
        for line in [
            "-C add status",
            "log --grep add",
            "stash list",
            "branch -a",
            "tag -l v*",
            "config a.b",
            "remote -v",
        ] {
            assert_eq!(writes(line), Some(false), "{line}");
        }
    }
}
