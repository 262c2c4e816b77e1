//! Decides which of git's settings are copied into the private git directory.
//!
//! It is an allow-list. A repository may say how its files are compared; only the user may name a
//! program; and nobody may change the form of the output.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::{Path, PathBuf};

use crate::command::find_program;
use crate::config::resolve_path;
use crate::workspace::View;

/// Settings that name no program. A `*` stands for any subsection.
const HARMLESS: &[&str] = &[
    "core.abbrev",
    "core.autocrlf",
    "core.bigfilethreshold",
    "core.checkroundtripencoding",
    "core.checkstat",
    "core.eol",
    "core.filemode",
    "core.fscache",
    "core.longpaths",
    "core.sparsecheckout",
    "core.sparsecheckoutcone",
    "core.symlinks",
    "core.trustctime",
    "diff.*.algorithm",
    "diff.*.binary",
    "diff.*.funcname",
    "diff.*.xfuncname",
    "diff.algorithm",
    "diff.context",
    "diff.indentheuristic",
    "diff.interhunkcontext",
    "diff.renamelimit",
    "diff.renames",
    "index.sparse",
    "sparse.expectfilesoutsideofpatterns",
    "status.renamelimit",
    "status.renames",
];

/// What `git lfs install --local` writes. These name the user's own program, not the repository's.
const LFS_COMMANDS: [&str; 3] =
    ["git-lfs clean -- %f", "git-lfs filter-process", "git-lfs filter-process --skip"];

/// What the private directory always has. The index there is a cache: it needs no checksum or
/// fsync, and can be read on several threads.
const FIXED: &str = "[core]
repositoryFormatVersion = 1
quotePath = false
safecrlf = false
sharedRepository = 0600
splitIndex = false
untrackedCache = true
fsync = none
[index]
skipHash = true
threads = true
[diff]
autoRefreshIndex = false
";

#[derive(Default)]
pub(super) struct SafeGitConfig {
    /// The text of the private configuration file.
    pub text: String,
    /// Every file that the settings came from, or would if it existed.
    pub sources: BTreeSet<PathBuf>,
    /// Filters that only the repository defines, and that are therefore not run.
    pub skipped_filters: Vec<String>,
    pub is_partial_clone: bool,
    /// The branches that have an upstream.
    pub tracking: BTreeSet<String>,
    /// The ignore and attribute files that are named, as they are written.
    pub rule_files: Vec<String>,
    /// Whether git may take two spellings for the same name.
    pub folds_names: bool,
}

impl SafeGitConfig {
    /// Reads the output of `git config --list -z --show-scope --show-origin`, run in `top`.
    pub(super) fn from_listing(listing: &str, top: &Path, view: &View) -> Self {
        let workspace = view.workspace.root();
        let has_lfs = || find_program("git-lfs", view).is_ok();
        let mut safe = Self { text: FIXED.to_owned(), ..Self::default() };
        let (mut own_filters, mut user_filters) = (BTreeSet::new(), BTreeSet::new());
        let fields: Vec<&str> = listing.split('\0').collect();
        for [scope, origin, setting] in fields.as_chunks().0 {
            let Some(file) = origin.strip_prefix("file:").map(|file| top.join(file)) else {
                continue;
            };
            let (key, value) = setting.split_once('\n').unwrap_or((setting, "true"));
            let Some((section, rest)) = key.split_once('.') else {
                continue;
            };
            let (subsection, name) =
                rest.rsplit_once('.').map_or((None, rest), |(s, n)| (Some(s), n));
            let is_users = || {
                matches!(*scope, "system" | "global")
                    && dunce::canonicalize(&file).is_ok_and(|file| !file.starts_with(workspace))
            };
            let is_safe = match (section, subsection, name) {
                ("include" | "includeif", _, "path") => {
                    safe.sources.extend(file.parent().map(|folder| resolve_path(value, folder)));
                    false
                }
                ("branch", Some(branch), "merge") => {
                    safe.tracking.insert(branch.to_owned());
                    false
                }
                ("remote", Some(_), "promisor") | ("extensions", None, "partialclone") => {
                    safe.is_partial_clone = true;
                    false
                }
                ("core", None, "excludesfile" | "attributesfile") => {
                    safe.rule_files.push(value.to_owned());
                    true
                }
                ("core", None, "ignorecase" | "precomposeunicode") => {
                    safe.folds_names |= value != "false";
                    true
                }
                ("filter", Some(filter), "clean" | "process") => {
                    let may_run = is_users() || (has_lfs() && LFS_COMMANDS.contains(&value));
                    if may_run { &mut user_filters } else { &mut own_filters }.insert(filter);
                    may_run
                }
                ("filter" | "lfs", ..) => is_users(),
                ("extensions", None, "objectformat") => *scope == "local",
                (_, Some(_), _) => HARMLESS.contains(&format!("{section}.*.{name}").as_str()),
                (_, None, _) => HARMLESS.contains(&key),
            };
            if is_safe {
                let subsection = subsection.map(|text| format!(" {}", quoted(text)));
                let (subsection, value) = (subsection.unwrap_or_default(), quoted(value));
                let _ = writeln!(safe.text, "[{section}{subsection}]\n{name} = {value}");
            }
            safe.sources.insert(file);
        }
        safe.skipped_filters = own_filters.difference(&user_filters).map(|&f| f.into()).collect();
        safe
    }
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"))
}
