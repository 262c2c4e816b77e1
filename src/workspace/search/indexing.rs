//! Decides when the index is worth building, and builds it in the background.

use std::sync::atomic::Ordering;

use crate::base::{Cancel, Result, warn};
use crate::sys::tree;
use crate::workspace::index::IndexBuild;
use crate::workspace::linked_secrets::LinkedSecrets;
use crate::workspace::view::View;

/// Notes what one search spent on files that are not indexed. A tree gets its first index after one
/// costly search, and is brought up to date once several together have cost as much.
pub(super) fn note_unindexed_cost(view: &View, cost: u64, has_index: bool) {
    let workspace = &view.workspace;
    let earlier =
        if has_index { workspace.unindexed_cost.fetch_add(cost, Ordering::Relaxed) } else { 0 };
    if earlier + cost < workspace.worth_indexing
        || workspace.is_indexing.swap(true, Ordering::Acquire)
    {
        return;
    }
    workspace.unindexed_cost.store(0, Ordering::Relaxed);
    let view = view.clone();
    // After a failure, or with the index full, the flag stays set and this server builds no more.
    let _ = std::thread::Builder::new().name("index".into()).spawn(move || {
        match build(&view, view.workspace.worth_indexing / 2) {
            Ok(has_room) => view.workspace.is_indexing.store(!has_room, Ordering::Release),
            Err(error) => warn(&format!("{error} Searches go on without it.")),
        }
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
        max_bytes: view.settings.retention.max_bytes.map_or(u64::MAX, |most| most / 2),
    };
    build.run()
}
