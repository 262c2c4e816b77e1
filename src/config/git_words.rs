//! git's subcommands, and where among its arguments the subcommand stands.

use crate::base::is_listed_in;

pub(crate) const GIT_READS: &str = "status diff log show blame grep ls-files ls-tree rev-parse rev-list describe \
    shortlog cat-file merge-base show-ref for-each-ref check-ignore diff-tree name-rev version";
pub(crate) const GIT_WRITES: &str = "add am bisect checkout cherry-pick clone commit commit-tree fetch gc init \
    merge mv pack-refs prune pull read-tree rebase repack reset restore revert rm sparse-checkout \
    switch update-index update-ref write-tree";
/// Those that read or write according to their arguments, and those that only talk to a remote.
const OTHERS: &str = "apply archive branch clean config format-patch hash-object help ls-remote \
    notes push reflog remote stash symbolic-ref tag worktree";
/// The options before the subcommand that take the next word as their value.
const OPTIONS_WITH_VALUE: &str = "-C -c --git-dir --work-tree --namespace --config-env \
    --attr-source --super-prefix --shallow-file";

/// The index of the subcommand in the words after `git`.
pub(crate) fn git_subcommand_index(args: &[String]) -> Option<usize> {
    let mut index = 0;
    while args.get(index)?.starts_with('-') {
        index += 1 + usize::from(is_listed_in(OPTIONS_WITH_VALUE, &args[index]));
    }
    Some(index)
}

/// Whether git has this subcommand, and takes no other as its argument. `bisect run` and
/// `submodule foreach` do, and so may an alias or an extension, as in `git lfs push`.
pub(super) fn is_plain_subcommand(word: &str) -> bool {
    word != "bisect" && [GIT_READS, GIT_WRITES, OTHERS].iter().any(|list| is_listed_in(list, word))
}
