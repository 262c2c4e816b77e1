//! Lands a staged command's disposable folders with the rest of its change, or not at all.
//!
//! What they replace is renamed into the hold, so each step can be reversed, and each can be made
//! again. A file in the hold lists the steps, for whoever finds them interrupted.

use std::ffi::OsStr;
use std::io;
use std::path::Path;

use cap_std::fs::Dir;
use serde::{Deserialize, Serialize};

use crate::base::{Code, Result};
use crate::change::{Disk, DisposableMove, Staging};
use crate::state::failed;
use crate::store::{Hold, Store};
use crate::sys::files::unless_missing;
use crate::sys::replace;
use crate::workspace::View;

/// The renames of one landing. Like the folders themselves, it is not flushed.
#[derive(Serialize, Deserialize)]
struct LandingPlan {
    /// The journal's record of the other files, if there are any.
    change_id: Option<String>,
    moves: Vec<DisposableMove>,
}

pub(super) struct DisposableLanding<'a> {
    view: &'a View,
    hold: Hold,
    plan: LandingPlan,
}

impl<'a> DisposableLanding<'a> {
    pub(super) fn begin(
        staging: &Staging,
        change_id: Option<&str>,
        view: &'a View,
    ) -> Result<Self> {
        let plan = LandingPlan {
            change_id: change_id.map(str::to_owned),
            moves: staging.disposable.clone(),
        };
        if !plan.moves.is_empty() {
            let name = staging.hold.name_of(Staging::LANDING_PLAN);
            let json = serde_json::to_vec(&plan).map_err(io::Error::from);
            json.and_then(|json| std::fs::write(view.workspace.state().join(&name), json))
                .map_err(failed("write", &name))?;
        }
        Ok(Self { view, hold: staging.hold.clone(), plan })
    }

    /// The caller holds the journal's lock, so none of these is still under way.
    pub(super) fn interrupted(view: &'a View) -> Result<Vec<Self>> {
        let (state, mut found) = (view.workspace.state(), Vec::new());
        for hold in Store::new(state).holds()? {
            // A list that was cut short was never acted on.
            let json = state.read(&hold.name_of(Staging::LANDING_PLAN))?.unwrap_or_default();
            if let Ok(plan) = serde_json::from_slice(&json) {
                found.push(Self { view, hold, plan });
            }
        }
        Ok(found)
    }

    pub(super) fn change_id(&self) -> Option<&str> {
        self.plan.change_id.as_deref()
    }

    /// Comes before the other files, among which may be the deletion of a folder that holds these.
    pub(super) fn delete(&self) -> Result<()> {
        self.for_each_move(|step| if step.source.is_none() { step.displace() } else { Ok(()) })
    }

    /// Comes after the other files, among which may be the folder that is to hold these.
    pub(super) fn replace(&self) -> Result<()> {
        self.for_each_move(|step| match step.source {
            Some(source) if step.is_in_hold(source) => {
                step.displace()?;
                replace::rename_new(step.hold, source.as_os_str(), step.parent, step.name)
            }
            _ => Ok(()),
        })
    }

    /// Reverses each step that was made, as far as its folder is there.
    pub(super) fn take_back(&self) -> Result<()> {
        self.for_each_move(|step| {
            if let Some(source) = step.source.filter(|source| !step.is_in_hold(source)) {
                unless_missing(replace::rename_new(
                    step.parent,
                    step.name,
                    step.hold,
                    source.as_os_str(),
                ))?;
            }
            match replace::rename_new(step.hold, step.old_name.as_ref(), step.parent, step.name) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
                restored => unless_missing(restored).map(drop),
            }
        })
    }

    /// Removes the hold. The list goes first, since its steps rely on what is in the hold.
    pub(super) fn end(self) -> Result<()> {
        self.view.workspace.state().remove(&self.hold.name_of(Staging::LANDING_PLAN))?;
        // What is left is collected later.
        let _ = self.hold.remove();
        Ok(())
    }

    /// A move whose folder is gone is left out: what it would add to is no longer wanted.
    fn for_each_move(&self, act: impl Fn(&MoveStep) -> io::Result<()>) -> Result<()> {
        if self.plan.moves.is_empty() {
            return Ok(());
        }
        let hold = Dir::open_ambient_dir(self.hold.folder(), cap_std::ambient_authority())
            .map_err(failed("read", "store/held"))?;
        let mut disk = Disk::new(self.view);
        for (index, DisposableMove { path, source }) in self.plan.moves.iter().enumerate() {
            let Some((parent, name)) = path.parent().zip(path.file_name()) else {
                continue;
            };
            if let Some(parent) = disk.real_folder(parent)? {
                let (source, old_name) = (source.as_deref(), format!("replaced-{index}"));
                let step = MoveStep { hold: &hold, parent: &parent, name, source, old_name };
                replace::with_write_access(&parent, || act(&step)).map_err(|error| {
                    let is_passing = matches!(
                        error.kind(),
                        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded
                    );
                    let code = if is_passing { Code::IoError } else { Code::PermissionDenied };
                    code.error(format!("Cannot write {}: {error}.", path.display()))
                })?;
            }
        }
        Ok(())
    }
}

struct MoveStep<'a> {
    hold: &'a Dir,
    parent: &'a Dir,
    name: &'a OsStr,
    source: Option<&'a Path>,
    /// Where in the hold the old file or folder waits.
    old_name: String,
}

impl MoveStep<'_> {
    fn is_in_hold(&self, path: &Path) -> bool {
        self.hold.symlink_metadata(path).is_ok()
    }

    fn displace(&self) -> io::Result<()> {
        if self.is_in_hold(self.old_name.as_ref()) {
            return Ok(());
        }
        unless_missing(replace::rename_new(
            self.parent,
            self.name,
            self.hold,
            self.old_name.as_ref(),
        ))
        .map(drop)
    }
}
