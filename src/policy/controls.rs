//! The control paths, as the gate and the file rules ask for them.

use crate::workspace::{ControlPaths, View};

pub(crate) struct Controls<'a>(ControlPaths<'a>);

impl<'a> Controls<'a> {
    pub(crate) fn of(view: &'a View) -> Self {
        Self(view.control_paths())
    }

    pub(crate) fn include(&self, path: &str) -> bool {
        self.0.include(path)
    }
}
