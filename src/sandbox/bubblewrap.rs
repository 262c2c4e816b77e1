//! Turns a layout and a command into a launch of bubblewrap. Bubblewrap itself gets no environment
//! and no word of the command's: both go to the inner stage.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::path::Path;

use super::layout::{Layer, Layout};
use crate::sys::Launch;
use crate::sys::confine::{self, Expected, Receipt, Rules};

/// Bubblewrap refuses more.
const MOST_ARGUMENTS: usize = 9000;

pub(super) struct Bubblewrap<'a> {
    pub program: &'a Path,
    pub layout: &'a Layout,
    pub network: bool,
    /// The file that stands in for every masked one.
    pub mask: &'a Path,
}

#[derive(Default)]
struct Line {
    args: Vec<OsString>,
    inherit: Vec<File>,
    rules: Rules,
}

impl Bubblewrap<'_> {
    /// The launch that runs `command` inside, or with none only tries the sandbox.
    pub(super) fn wrap(&self, command: Option<Launch>) -> io::Result<(Launch, Receipt)> {
        let mut line = Line::default();
        line.words("--unshare-user --unshare-pid --unshare-ipc --new-session --die-with-parent --cap-drop ALL");
        if !self.network {
            line.words("--unshare-net");
        }
        line.words("--ro-bind / /");
        self.mount(&mut line)?;
        // Last, so that nothing that was granted brings the outside's processes back.
        line.words("--proc /proc");
        let merge_output = command.as_ref().is_none_or(|command| command.merge_output);
        let stage = confine::inner_stage(command, line.rules)?;
        line.args.extend(stage.argv);
        line.inherit.extend(stage.inherit);
        if line.args.len() > MOST_ARGUMENTS {
            return Err(io::Error::other(
                "the workspace holds more secret files, control paths and repositories than bubblewrap \
                 can mount",
            ));
        }
        let launch = Launch {
            program: self.program.to_owned(),
            args: line.args,
            cwd: "/".into(),
            merge_output,
            inherit: line.inherit,
            ..Launch::default()
        };
        Ok((launch, stage.receipt))
    }

    fn mount(&self, line: &mut Line) -> io::Result<()> {
        let (pins, mut sealed) = (self.pins(), Vec::new());
        for (path, layer) in self.layout.layers() {
            let parent = path.parent().unwrap_or(path);
            match layer {
                Layer::Hidden if *self.layout.at(parent) == Layer::Hidden => {
                    line.option("--dir", [path])
                }
                Layer::Hidden => {
                    line.option("--tmpfs", [path]);
                    // Elsewhere Landlock forbids writing, and a remount is slow.
                    if self
                        .layout
                        .above(parent)
                        .any(|(_, layer)| matches!(layer, Layer::Scratch | Layer::Writable))
                    {
                        sealed.push(path);
                    }
                }
                Layer::Scratch => {
                    line.option(
                        if path == Path::new("/dev") { "--dev" } else { "--tmpfs" },
                        [path],
                    );
                    line.rules.writable.push(path.to_owned());
                }
                Layer::ReadOnly => line.bind(path, path, true),
                Layer::Masked => line.bind(self.mask, path, true),
                Layer::Writable => {
                    if let Some(folders) = pins.get(path) {
                        line.option("--bind", [path, path]);
                        folders.iter().rev().for_each(|folder| line.option("--tmpfs", [folder]));
                    }
                    line.bind(path, path, false);
                    line.rules.writable.push(path.to_owned());
                }
                Layer::Text(bytes) => {
                    let (file, number) = confine::memory_file(bytes)?;
                    let option =
                        if self.layout.shows(parent) { "--ro-bind-data" } else { "--file" };
                    line.option(option, [number.as_ref(), path]);
                    line.inherit.push(file);
                }
                Layer::Link(target) => line.option("--symlink", [target.as_path(), path]),
            }
        }
        sealed.iter().for_each(|path| line.option("--remount-ro", [path]));
        Ok(())
    }

    /// For each writable folder, the folders between it and what is guarded in it. Renaming one
    /// would free the guarded name. The kernel refuses to rename a mount point, even a covered one,
    /// so each gets a mount that the writable folder is then laid over: they stay ordinary folders,
    /// and moves and hard links between them still work.
    fn pins(&self) -> BTreeMap<&Path, BTreeSet<&Path>> {
        let mut pins = BTreeMap::<_, BTreeSet<_>>::new();
        for parent in self.layout.layers().filter_map(|(path, _)| path.parent()) {
            if let Some((top, Layer::Writable)) = self.layout.above(parent).next()
                && top != parent
            {
                pins.entry(top)
                    .or_default()
                    .extend(parent.ancestors().take_while(|folder| *folder != top));
            }
        }
        pins
    }
}

impl Line {
    fn words(&mut self, words: &str) {
        self.args.extend(words.split(' ').map(Into::into));
    }

    fn option<T: AsRef<OsStr> + ?Sized, const N: usize>(&mut self, name: &str, values: [&T; N]) {
        self.args.push(name.into());
        self.args.extend(values.map(Into::into));
    }

    fn bind(&mut self, outside: &Path, inside: &Path, read_only: bool) {
        self.option(if read_only { "--ro-bind" } else { "--bind" }, [outside, inside]);
        self.rules.mounts.push(Expected {
            inside: inside.to_owned(),
            outside: outside.to_owned(),
            read_only,
        });
    }
}
