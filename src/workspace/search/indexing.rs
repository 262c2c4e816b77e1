//! Decides when the index is worth building, and builds it in the background.

use std::sync::atomic::Ordering;

use crate::base::{Cancel, Result, warn};
use crate::sys::{self, tree};
use crate::workspace::index::{IndexBuild, max_index_bytes};
use crate::workspace::linked_secrets::LinkedSecrets;
use crate::workspace::view::View;

/// A tree gets no index if it would take more than this many searches to be worth one.
const MOST_SEARCHES_TO_REPAY: u64 = 32;

/// Notes what one search spent on files that are not indexed. The index is built, or brought up to
/// date, once this server's searches together have cost enough: one of a large tree, or several.
pub(super) fn note_unindexed_cost(view: &View, cost: u64, has_index: bool) {
    let workspace = &view.workspace;
    let least_cost = workspace.worth_indexing / MOST_SEARCHES_TO_REPAY;
    if !has_index && cost < least_cost
        || workspace.unindexed_cost.fetch_add(cost, Ordering::Relaxed) + cost
            < workspace.worth_indexing
        || workspace.is_indexing.swap(true, Ordering::Acquire)
    {
        return;
    }
    workspace.unindexed_cost.store(0, Ordering::Relaxed);
    let view = view.clone();
    // After a failure, or with the index full, the flag stays set and this server builds no more.
    let _ = std::thread::Builder::new().name("index".into()).spawn(move || {
        match build(&view, least_cost) {
            Ok(has_room) => view.workspace.is_indexing.store(!has_room, Ordering::Release),
            Err(error) => warn(&format!("{error} Searches go on without it.")),
        }
        sys::release_freed_memory();
    });
}

/// Returns whether the index has room for more.
pub(in crate::workspace) fn build(view: &View, least_cost: u64) -> Result<bool> {
    let (workspace, cancel, linked) =
        (&view.workspace, Cancel::default(), LinkedSecrets::default());
    let tree = workspace.tree.scan(&view.guards, &cancel)?;
    // Only now, since searches wait for the scan.
    tree::lower_thread_priority();
    let build = IndexBuild {
        store: &workspace.index,
        state: workspace.state(),
        root: &workspace.tree.reader.root,
        tree: &tree,
        is_linked_secret: &|file| linked.name_of(view, &file.status, &cancel) != Ok(None),
        quiet: workspace.quiet,
        least_cost,
        max_bytes: max_index_bytes(&view.settings.retention),
    };
    build.run()
}
