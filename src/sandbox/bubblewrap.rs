//! Turns a layout and a command into a launch of bubblewrap. Bubblewrap itself gets no environment
//! and no word of the command's: both go to the inner stage.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::path::Path;
use std::time::SystemTime;

use super::layout::{Layer, Layout};
use crate::masking::HIDDEN_FILE;
use crate::sys::Launch;
use crate::sys::confine::{
    self, ExpectedMount, HandOver, LauncherSetup, MountSource, Restrictions, SandboxSetup,
    SharedNetwork, WorkspaceMount,
};

/// Bubblewrap refuses more.
const MOST_ARGUMENTS: usize = 8990;
/// Where the launcher keeps its own mounts. It always exists, and the sandbox gets a new one.
const LAUNCHER_FOLDER: &str = "/dev/pts";

pub(super) enum Network<'a> {
    /// This machine's own.
    Host,
    Loopback {
        /// The one that the server's commands share, or else the command gets its own.
        shared: Option<&'a SharedNetwork>,
        /// If there is a proxy: the ports of the local services that are listed.
        services: Option<Vec<u16>>,
    },
}

pub(super) struct Bubblewrap<'a> {
    pub program: &'a Path,
    pub layout: &'a Layout,
    pub workspace: &'a Path,
    /// Whether the launcher works here. It then makes every mount inside the workspace.
    pub has_launcher: bool,
    pub network: Network<'a>,
    /// A file that holds [`HIDDEN_FILE`].
    pub mask: &'a Path,
    /// The command starts only once a changed file gets a later ctime than this.
    pub not_before: Option<SystemTime>,
    pub max_processes: Option<u64>,
}

#[derive(Default)]
struct CommandLine {
    args: Vec<OsString>,
    inherit: Vec<File>,
    expected: Vec<ExpectedMount>,
    restrictions: Restrictions,
}

impl Bubblewrap<'_> {
    /// The launch that runs `command` inside, or with none only tries the sandbox.
    pub(super) fn wrap(&self, command: Option<Launch>) -> io::Result<HandOver> {
        let mut line = CommandLine::default();
        line.restrictions.not_before = self.not_before;
        line.words("--unshare-user --unshare-pid --unshare-ipc --new-session --die-with-parent");
        line.words("--as-pid-1 --cap-drop ALL");
        let (network, services) = match &self.network {
            Network::Host => (None, None),
            Network::Loopback { shared, services } => (*shared, services.clone()),
        };
        line.restrictions.max_processes = self.max_processes;
        line.restrictions.has_host_network = matches!(self.network, Network::Host);
        if network.is_none() && !line.restrictions.has_host_network {
            line.words("--unshare-net");
        }
        self.mount(&mut line)?;
        if line.args.len() > MOST_ARGUMENTS {
            return Err(io::Error::other(
                "the workspace holds more secret files, control paths and repositories than \
                 bubblewrap can mount",
            ));
        }
        let bubblewrap = Launch {
            program: self.program.to_owned(),
            args: line.args,
            cwd: "/".into(),
            merge_output: command.as_ref().is_none_or(|command| command.merge_output),
            inherit: line.inherit,
            ..Launch::default()
        };
        confine::hand_over(SandboxSetup {
            bubblewrap,
            launcher: self.launcher_setup(network.is_some()),
            network,
            services,
            expected: line.expected,
            restrictions: line.restrictions,
            command,
        })
    }

    /// Whether the launcher mounts this layer, and not bubblewrap.
    pub(super) fn is_left_to_launcher(&self, path: &Path) -> bool {
        self.has_launcher && path.starts_with(self.workspace) && path != self.workspace
    }

    fn launcher_setup(&self, joins_network: bool) -> Option<LauncherSetup> {
        let relative = |path: &Path| Some(path.strip_prefix(self.workspace).ok()?.into());
        let mounts = self.layout.layers().filter_map(|(path, layer)| {
            let source = match layer {
                Layer::Writable if path == self.workspace => return None,
                _ if path != self.workspace && !self.layout.shows(path.parent()?) => return None,
                Layer::ReadOnly => MountSource::Itself { read_only: true },
                Layer::Writable => MountSource::Itself { read_only: false },
                Layer::Hidden | Layer::Scratch | Layer::Lasting(_) => MountSource::EmptyFolder,
                Layer::Masked => MountSource::Bytes(HIDDEN_FILE.into()),
                Layer::Text(bytes) => MountSource::Bytes(bytes.clone()),
                Layer::Link(_) | Layer::Overlay(_) => return None,
            };
            Some(WorkspaceMount { path: relative(path)?, source })
        });
        let overlays = self.layout.layers().filter_map(|(_, layer)| match layer {
            Layer::Overlay(overlay) => Some(overlay.clone()),
            _ => None,
        });
        let setup = LauncherSetup {
            overlays: overlays.collect(),
            workspace: self.workspace.into(),
            mounts: mounts.collect(),
            unrenamable: self.unrenamable_by_launcher().into_iter().filter_map(relative).collect(),
            scratch_folder: LAUNCHER_FOLDER.into(),
        };
        let has_work = joins_network || !setup.mounts.is_empty() || !setup.overlays.is_empty();
        Some(setup).filter(|_| self.has_launcher && has_work)
    }

    fn unrenamable_by_launcher(&self) -> BTreeSet<&Path> {
        let unrenamable = self.layout.unrenamable_folders().into_values().flatten();
        unrenamable.filter(|folder| self.is_left_to_launcher(folder)).collect()
    }

    fn mount(&self, line: &mut CommandLine) -> io::Result<()> {
        let (unrenamable, mut sealed) = (self.layout.unrenamable_folders(), Vec::new());
        for (path, layer) in self.layout.layers() {
            let parent = path.parent().unwrap_or(path);
            if matches!(layer, Layer::Writable | Layer::Overlay(_)) {
                line.restrictions.writable.push(path.into());
            }
            match layer {
                _ if self.is_left_to_launcher(path) => {}
                Layer::Overlay(overlay) => {
                    if self.has_launcher {
                        line.option("--bind", [path, path]);
                    } else {
                        for source in [&overlay.lower].into_iter().chain(&overlay.masks) {
                            line.option("--overlay-src", [source]);
                        }
                        line.option(
                            "--overlay",
                            [&*overlay.upper, &overlay.work, path.as_os_str()],
                        );
                    }
                    let inside = path.to_owned();
                    line.expected.push(ExpectedMount { inside, outside: None, read_only: false });
                }
                _ if self.has_launcher && path == self.workspace => {
                    if !self.unrenamable_by_launcher().is_empty() {
                        line.option(
                            "--bind",
                            [&*Path::new(LAUNCHER_FOLDER).join("underlay"), path],
                        );
                    }
                    // A read-only bind would take in the writable folders that the launcher made.
                    line.option("--bind", [path, path]);
                    line.expect(path, path, *layer != Layer::Writable);
                }
                // Bubblewrap begins with an empty root.
                Layer::Hidden if path == parent => sealed.push(path),
                Layer::Hidden if *self.layout.at(parent) == Layer::Hidden => {
                    line.option("--dir", [path]);
                }
                Layer::Hidden => {
                    line.option("--tmpfs", [path]);
                    sealed.push(path);
                }
                Layer::Lasting(source) => {
                    line.bind(source, path, false);
                    line.restrictions.writable.push(path.into());
                }
                Layer::Scratch => {
                    let option = if path == Path::new("/dev") { "--dev" } else { "--tmpfs" };
                    line.option(option, [path]);
                    line.restrictions.writable.push(path.into());
                }
                Layer::ReadOnly => line.bind(path, path, true),
                Layer::Masked => line.bind(self.mask, path, true),
                Layer::Writable => {
                    if let Some(folders) = unrenamable.get(path) {
                        line.option("--bind", [path, path]);
                        folders.iter().rev().for_each(|folder| line.option("--tmpfs", [folder]));
                    }
                    line.bind(path, path, false);
                }
                Layer::Text(bytes) => {
                    let (file, number) = confine::memory_file(bytes)?;
                    let option = if *self.layout.at(parent) == Layer::Hidden {
                        "--file"
                    } else {
                        "--ro-bind-data"
                    };
                    line.option(option, [number.as_ref(), path]);
                    line.inherit.push(file);
                }
                Layer::Link(_) if self.layout.lasting_mount_point(path).is_some() => {}
                Layer::Link(target) => line.option("--symlink", [target.as_path(), path]),
            }
        }
        // Last, so that nothing that was granted brings the outside's processes back.
        line.words("--proc /proc");
        sealed.iter().for_each(|path| line.option("--remount-ro", [path]));
        Ok(())
    }
}

impl CommandLine {
    fn words(&mut self, words: &str) {
        self.args.extend(words.split(' ').map(Into::into));
    }

    fn option<T: AsRef<OsStr> + ?Sized, const N: usize>(&mut self, name: &str, values: [&T; N]) {
        self.args.push(name.into());
        self.args.extend(values.map(Into::into));
    }

    fn bind(&mut self, outside: &Path, inside: &Path, read_only: bool) {
        self.option(if read_only { "--ro-bind" } else { "--bind" }, [outside, inside]);
        self.expect(outside, inside, read_only);
    }

    fn expect(&mut self, outside: &Path, inside: &Path, read_only: bool) {
        let (inside, outside) = (inside.to_owned(), Some(outside.to_owned()));
        self.expected.push(ExpectedMount { inside, outside, read_only });
    }
}
