//! Lists a directory to some depth. It reads the disk every time, and asks for the size of only
//! the entries that its page reaches.

use std::borrow::Cow;
use std::io;
use std::ops::ControlFlow;
use std::sync::Arc;

use serde::Serialize;

use super::handle::Workspace;
use super::ignore::{IgnoreRules, RuleFiles, RuleSet};
use super::names::is_git;
use super::page::{Items, Json, Window, as_json};
use super::path::RelPath;
use super::view::View;
use crate::base::{Cancel, Deferred, Result, ToolError};
use crate::sys::tree::{self, Kind};

/// The most entries that are looked at on the loop, rather than on a worker.
const IN_PLACE: usize = 3000;
/// Each level holds a descriptor and a stack frame.
const MAX_DEPTH: u64 = 256;

#[derive(Serialize)]
struct DirectoryEntry<'a> {
    /// The path from the directory that was listed.
    name: Cow<'a, str>,
    kind: Kind,
    /// Set for a regular file.
    size: Option<u64>,
    /// Why a directory within the depth was not entered.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    ignored: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    unreadable: bool,
}

impl View {
    /// One page of the entries down to `depth`, in the order of their names.
    pub(crate) fn list(
        &self,
        given: &RelPath,
        depth: u64,
        window: Window,
    ) -> Result<Deferred<Items<Json>>> {
        let (path, workspace, given) =
            (self.locate_directory(given)?, self.workspace.clone(), given.clone());
        let list = move |most_entries, cancel: &Cancel| {
            let folder = if path.is_root() { Vec::new() } else { format!("{path}/").into_bytes() };
            let rules = if depth > 1 { rules_above(&workspace, &folder) } else { None };
            let page = Items::new(window);
            let mut lister =
                Lister { workspace: &workspace, start: folder.len(), most_entries, cancel, page };
            let listed = lister.list(&folder, depth.min(MAX_DEPTH), rules.as_ref());
            cancel.check()?;
            listed
                .map(|_| lister.page)
                .map_err(|error| ToolError::io(format_args!("Cannot list {given}"), &error))
        };
        if depth == 1 {
            let gave_up = Cancel::default();
            let listed = list(IN_PLACE, &gave_up);
            if !gave_up.is_set() {
                return listed.map(Deferred::Ready);
            }
        }
        Ok(Deferred::background(move |cancel| list(usize::MAX, cancel)))
    }
}

fn rules_above(workspace: &Workspace, folder: &[u8]) -> Option<Arc<IgnoreRules>> {
    let ends = [0].into_iter().chain(memchr::memchr_iter(b'/', folder).map(|at| at + 1));
    ends.filter(|&end| end < folder.len()).fold(None, |above, end| {
        Some(IgnoreRules::load(
            &workspace.tree.reader.root,
            &folder[..end],
            RuleFiles::UNKNOWN,
            above.as_ref(),
            None,
        ))
    })
}

struct Lister<'a> {
    workspace: &'a Workspace,
    /// The length of the listed directory's path, which names leave out.
    start: usize,
    /// A directory with more entries sets `cancel`.
    most_entries: usize,
    cancel: &'a Cancel,
    page: Items<Json>,
}

impl Lister<'_> {
    /// `folder` is empty or ends with a slash.
    fn list(
        &mut self,
        folder: &[u8],
        depth: u64,
        above: Option<&Arc<IgnoreRules>>,
    ) -> io::Result<ControlFlow<()>> {
        let dir = tree::open_directory(
            self.workspace.dir(),
            folder.strip_suffix(b"/").unwrap_or(folder),
        )?;
        // A directory comes twice: as its name, and with a slash where its contents belong.
        let (mut keys, mut present) = (Vec::new(), RuleFiles::default());
        tree::read_entries(&dir, |name, kind| {
            present.note(name);
            keys.push((name.to_vec(), kind));
            if kind == Kind::Directory && depth > 1 {
                keys.push(([name, b"/"].concat(), kind));
            }
            if keys.len() > self.most_entries {
                self.cancel.set();
            }
            !self.cancel.is_set()
        })?;
        if self.cancel.is_set() {
            return Ok(ControlFlow::Break(()));
        }
        let rules = (depth > 1).then(|| {
            IgnoreRules::load(&self.workspace.tree.reader.root, folder, present, above, None)
        });
        // Every slashed key follows a plain one, so the page ends within twice its length.
        let needed = self.page.wanted().saturating_mul(2);
        if needed < keys.len() {
            keys.select_nth_unstable_by(needed, |a, b| a.0.cmp(&b.0));
            keys.truncate(needed);
        }
        keys.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        for (key, kind) in keys {
            let name = key.strip_suffix(b"/").unwrap_or(&key);
            let path = [folder, name].concat();
            let rules_here = rules.as_ref().filter(|_| kind == Kind::Directory);
            let ignored = rules_here
                .is_some_and(|rules| is_git(name) || rules.ignores(&path, true, RuleSet::Search));
            let flow = if name.len() == key.len() {
                self.page.offer(|| {
                    as_json(DirectoryEntry {
                        name: String::from_utf8_lossy(&path[self.start..]),
                        kind,
                        size: match kind {
                            Kind::File => tree::status_at(&dir, name).ok().map(|it| it.stamp.size),
                            _ => None,
                        },
                        ignored,
                        unreadable: rules_here.is_some()
                            && !ignored
                            && tree::open_directory(self.workspace.dir(), &path).is_err(),
                    })
                })
            } else if ignored {
                continue;
            } else {
                self.list(&[folder, &key].concat(), depth - 1, rules_here)
                    .unwrap_or(ControlFlow::Continue(()))
            };
            if flow.is_break() {
                return Ok(flow);
            }
        }
        Ok(ControlFlow::Continue(()))
    }
}
