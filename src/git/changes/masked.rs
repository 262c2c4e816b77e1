//! Keeps what a command saw in place of a masked file out of git. Once recorded, it would take the
//! real file's place at the next checkout, and a tracked file is no longer masked.

use std::collections::BTreeMap;
use std::io::{Cursor, Read};
use std::path::{Path, PathBuf};

use memchr::memmem;

use super::baseline::GitBaseline;
use super::context::failed;
use super::entries::IndexMoves;
use super::paths::relative_name;
use crate::base::limits::MIB;
use crate::base::{Code, Result, ToolError, escape};
use crate::masking::HIDDEN_FILE;
use crate::workspace::read_index;

const NAMED_FILES: usize = 5;

pub(crate) struct MaskedFiles {
    pub root: PathBuf,
    /// What the command sees in place of each, by its canonical path.
    pub stand_ins: BTreeMap<PathBuf, Vec<u8>>,
}

impl MaskedFiles {
    /// The lines that make git pass over the files that it does not ignore yet, by the
    /// `info/exclude` that they belong in.
    pub(crate) fn exclusions(
        &self,
        baseline: &GitBaseline,
        is_ignored: impl Fn(&str) -> bool,
    ) -> BTreeMap<PathBuf, String> {
        let mut exclusions = BTreeMap::<_, String>::new();
        for path in self.stand_ins.keys() {
            let locations = baseline.repositories.values().map(|one| &one.location);
            let named = locations.filter_map(|it| Some((it, relative_name(&it.top, path)?)));
            if let Some((location, name)) = named.min_by_key(|(_, name)| name.len())
                && !name.contains(['\n', '\r'])
                && relative_name(&self.root, path).is_some_and(|path| !is_ignored(&path))
            {
                let lines = exclusions.entry(location.common_dir.join("info/exclude")).or_default();
                lines.push('/');
                for character in name.chars() {
                    lines.extend("\\*?[ ".contains(character).then_some('\\'));
                    lines.push(character);
                }
                lines.push('\n');
            }
        }
        exclusions
    }

    /// Refuses if the repository at `top` would begin to track one.
    pub(super) fn check_index(&self, top: &Path, moves: &IndexMoves) -> Result<()> {
        let added = moves.iter().filter(|(_, entries)| entries.before.is_empty());
        self.check_paths(added.map(|(path, _)| top.join(path.to_string())))
    }

    /// The same for the index file of a repository that the command has made.
    pub(crate) fn check_new_index(&self, top: &Path, index: &[u8]) -> Result<()> {
        let mut paths = Vec::new();
        // Only the right length of an object id reads as an index.
        for id_bytes in [20, 32] {
            let _ = read_index(Cursor::new(index), id_bytes, |entry| {
                paths.push(top.join(&*String::from_utf8_lossy(entry.path)));
                Ok(())
            });
        }
        self.check_paths(paths.into_iter())
    }

    fn check_paths(&self, paths: impl Iterator<Item = PathBuf>) -> Result<()> {
        let masked: Vec<PathBuf> = paths.filter(|path| self.stand_ins.contains_key(path)).collect();
        if masked.is_empty() { Ok(()) } else { Err(self.refusal(masked.iter())) }
    }

    /// Refuses a new object that holds a stand-in, under whatever name and however it was edited.
    pub(super) fn check_content(&self, content: impl Read) -> Result<()> {
        let mut start = Vec::new();
        content.take(MIB as u64).read_to_end(&mut start).map_err(failed("read"))?;
        if memmem::find(&start, HIDDEN_FILE.trim_end().as_bytes()).is_none() {
            return Ok(());
        }
        let is_known = self.stand_ins.values().any(|shown| *shown == start);
        let likely = self.stand_ins.iter().filter(|(_, shown)| !is_known || **shown == start);
        Err(self.refusal(likely.map(|(path, _)| path)))
    }

    fn refusal<'a>(&self, paths: impl Iterator<Item = &'a PathBuf>) -> ToolError {
        let names = paths.filter_map(|path| relative_name(&self.root, path)).take(NAMED_FILES);
        Code::SecretFile.error(format!(
            "git would record {}, which the sandbox shows only masked. Leave it out of git, as a \
             line in .gitignore does. To ask a person to record the real file, repeat the call \
             with `sandboxed: false`.",
            escape::line(&names.collect::<Vec<_>>().join(", "))
        ))
    }
}
