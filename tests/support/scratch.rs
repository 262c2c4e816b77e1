//! One test's private world: a workspace, a state root, a HOME and a configuration file.
//! Programs started from it see nothing of the real user's environment but PATH.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::{fs, io};

use serde_json::Value;

use super::process::processes_where;
use super::{Client, LEGACY, Ran, binary, run, wait_for};

/// What a program needs from outside merely to start.
const INHERITED: [&str; 8] = [
    "PATH",
    "PATHEXT",
    "COMSPEC",
    "SYSTEMROOT",
    "WINEPREFIX",
    "WINEDEBUG",
    "RUST_BACKTRACE",
    "LLVM_PROFILE_FILE",
];

/// Clones share the folders, which go when the last one does. Paths are relative to the workspace, or absolute.
#[derive(Clone)]
pub struct Scratch {
    /// Holds the others; a place for files outside the workspace.
    pub root: PathBuf,
    pub workspace: PathBuf,
    /// Absent until a program creates it.
    pub state: PathBuf,
    pub home: PathBuf,
    /// Named by `TOOLHUB_CONFIG` only once [`Self::configure`] has written it.
    pub config: PathBuf,
    _folder: Arc<tempfile::TempDir>,
}

impl Default for Scratch {
    fn default() -> Self {
        Self::new()
    }
}

impl Scratch {
    pub fn new() -> Self {
        let folder = tempfile::Builder::new().prefix("hub").tempdir().unwrap();
        let root = dunce::canonicalize(folder.path()).unwrap();
        let scratch = Self {
            workspace: root.join("ws"),
            state: root.join("state"),
            home: root.join("home"),
            config: root.join("config").join("config.yaml"),
            root,
            _folder: Arc::new(folder),
        };
        for name in ["ws", "home", "tmp"] {
            fs::create_dir(scratch.root.join(name)).unwrap();
        }
        scratch
    }

    pub fn with_config(yaml: &str) -> Self {
        let scratch = Self::new();
        scratch.configure(yaml);
        scratch
    }

    /// Lets every file change and command through unasked and unsandboxed.
    pub fn allowing_everything() -> Self {
        Self::with_config(
            "filesystem: {default-action: allow}\nexecution: {default-action: allow, sandboxed: false}\n",
        )
    }

    /// Saves the configuration atomically. A server that is to notice must have started after the first save.
    pub fn configure(&self, yaml: &str) {
        let draft = self.config.with_extension("new");
        self.write(&draft, yaml);
        fs::rename(draft, &self.config).unwrap();
    }

    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.workspace.join(path)
    }

    /// Writes a file, making its folders.
    pub fn write(&self, path: impl AsRef<Path>, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, bytes).unwrap();
        path
    }

    pub fn mkdir(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = self.path(path);
        fs::create_dir_all(&path).unwrap();
        path
    }

    #[track_caller]
    pub fn bytes(&self, path: impl AsRef<Path>) -> Vec<u8> {
        match fs::read(self.path(&path)) {
            Ok(bytes) => bytes,
            Err(error) => panic!("{}: {error}", path.as_ref().display()),
        }
    }

    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        String::from_utf8(self.bytes(path)).unwrap()
    }

    /// True of a dangling link too.
    pub fn exists(&self, path: impl AsRef<Path>) -> bool {
        self.path(path).symlink_metadata().is_ok()
    }

    /// The whole workspace, to compare before and after.
    pub fn tree(&self) -> BTreeMap<String, Node> {
        tree(&self.workspace)
    }

    /// Waits for a command to write a process id and a newline to this file, as `echo $$ > FILE` does.
    #[track_caller]
    pub fn pid_in(&self, path: impl AsRef<Path>) -> u32 {
        wait_for("a process id in a file", || {
            let text = fs::read_to_string(self.path(&path)).ok()?;
            text.strip_suffix('\n')?.trim().parse().ok()
        })
    }

    /// The processes whose directory is in the workspace. Only Linux can tell.
    #[cfg(target_os = "linux")]
    pub fn processes(&self) -> Vec<u32> {
        processes_where(|folder| {
            fs::read_link(folder.join("cwd")).is_ok_and(|cwd| cwd.starts_with(&self.workspace))
        })
    }

    /// Any program, in this world's environment, started in `root`.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().current_dir(&self.root);
        for name in INHERITED {
            command.envs(std::env::var_os(name).map(|value| (name, value)));
        }
        let temp = self.root.join("tmp");
        command
            .envs(["HOME", "USERPROFILE"].map(|name| (name, &self.home)))
            .envs(["TMPDIR", "TEMP", "TMP"].map(|name| (name, &temp)))
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("TOOLHUB_WORKSPACE_ROOT", &self.workspace)
            .env("TOOLHUB_STATE_ROOT", &self.state);
        if self.config.exists() {
            command.env("TOOLHUB_CONFIG", &self.config);
        }
        command
    }

    /// `mcp-toolhub ARGS`, to adjust and then give to [`run`] or [`Client::start`].
    pub fn hub_command(&self, args: &[&str]) -> Command {
        let mut command = self.command(binary("mcp-toolhub"));
        command.args(args);
        command
    }

    /// `mcp-toolhub-admin ARGS`, to adjust and then give to [`run`].
    pub fn admin_command(&self, args: &[&str]) -> Command {
        let mut command = self.command(binary("mcp-toolhub-admin"));
        command.args(args);
        command
    }

    /// A server that has shaken hands at [`LEGACY`].
    #[track_caller]
    pub fn serve(&self) -> Client {
        self.serve_with(&[])
    }

    /// The same, with flags after `serve`.
    #[track_caller]
    pub fn serve_with(&self, flags: &[&str]) -> Client {
        Client::start(self, self.hub_command(&["serve"]).args(flags)).speaking(LEGACY)
    }

    /// A server that has been sent nothing.
    #[track_caller]
    pub fn serve_raw(&self) -> Client {
        Client::start(self, &mut self.hub_command(&["serve"]))
    }

    /// Runs the admin program with empty stdin.
    #[track_caller]
    pub fn admin(&self, args: &[&str]) -> Ran {
        run(&mut self.admin_command(args), "")
    }

    #[track_caller]
    pub fn approve(&self, request_id: &str) -> Ran {
        let mut approve = self.admin_command(&["approve", request_id]);
        run(&mut approve, "APPROVE\n").ok()
    }

    /// The live requests, from `list --json`.
    #[track_caller]
    pub fn requests(&self) -> Vec<Value> {
        serde_json::from_value(self.admin(&["list", "--json"]).ok().json()).unwrap()
    }

    /// The lines of `audit.jsonl`.
    #[track_caller]
    pub fn audit(&self) -> Vec<Value> {
        let log = self.read(self.state.join("audit.jsonl"));
        log.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Runs git in the workspace, with a fixed author and date, and returns its stdout. It must succeed.
    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        let mut git = self.command("git");
        git.current_dir(&self.workspace);
        git.args(["-c", "maintenance.auto=false"]).args(args);
        for role in ["AUTHOR", "COMMITTER"] {
            git.env(format!("GIT_{role}_NAME"), "Test")
                .env(format!("GIT_{role}_EMAIL"), "test@example.org")
                .env(format!("GIT_{role}_DATE"), "2026-01-02T03:04:05Z");
        }
        run(&mut git, "").ok().stdout
    }

    /// Makes the workspace a repository on branch `main`.
    #[track_caller]
    pub fn git_init(&self) {
        self.git(&["init", "-q", "-b", "main", "--template="]);
    }

    /// Commits everything, making the repository if need be, and returns the commit's id.
    #[track_caller]
    pub fn commit(&self, subject: &str) -> String {
        if !self.exists(".git") {
            self.git_init();
        }
        self.git(&["add", "-A"]);
        self.git(&["commit", "-q", "--allow-empty", "-m", subject]);
        self.git(&["rev-parse", "HEAD"]).trim().to_owned()
    }
}

#[cfg(unix)]
impl Scratch {
    /// Makes `link` point to `target`, as `ln -s TARGET LINK` does.
    pub fn symlink(&self, target: impl AsRef<Path>, link: impl AsRef<Path>) {
        std::os::unix::fs::symlink(target, self.path(link)).unwrap();
    }

    pub fn chmod(&self, path: impl AsRef<Path>, mode: u32) {
        use std::os::unix::fs::PermissionsExt;
        fs::set_permissions(self.path(path), fs::Permissions::from_mode(mode)).unwrap();
    }

    pub fn mode(&self, path: impl AsRef<Path>) -> u32 {
        use std::os::unix::fs::PermissionsExt;
        self.path(path).metadata().unwrap().permissions().mode() & 0o7777
    }

    /// Writes an executable `#!/bin/sh` script.
    pub fn script(&self, path: impl AsRef<Path>, body: &str) -> PathBuf {
        // Another test's fork could inherit a descriptor of ours that is open for writing, and
        // running the script would then fail with ETXTBSY. So a child writes it.
        let path = self.path(path);
        self.mkdir(path.parent().unwrap());
        let mut write = self.command("sh");
        write.args(["-c", r#"cat > "$0" && chmod 755 "$0""#]);
        run(write.arg(&path), format!("#!/bin/sh\n{body}\n")).ok();
        path
    }
}

/// One entry of a [`tree`].
#[derive(Clone, PartialEq, Eq)]
pub enum Node {
    File(Vec<u8>),
    Folder,
    Link(PathBuf),
    Other,
}

impl std::fmt::Debug for Node {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::File(bytes) => write!(out, "\"{:.300}\"", bytes.escape_ascii().to_string()),
            Self::Folder => write!(out, "a folder"),
            Self::Link(target) => write!(out, "a link to {}", target.display()),
            Self::Other => write!(out, "a special file"),
        }
    }
}

/// Everything under `top`, by `/`-separated relative path. Links are not followed. What a server's
/// cleanup removes during the walk is left out.
pub fn tree(top: &Path) -> BTreeMap<String, Node> {
    try_tree(top).unwrap_or_else(|error| panic!("{}: {error}", top.display()))
}

fn try_tree(top: &Path) -> io::Result<BTreeMap<String, Node>> {
    let mut nodes = BTreeMap::new();
    for entry in fs::read_dir(top)? {
        match add_entry(&entry?, &mut nodes) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            added => added?,
        }
    }
    Ok(nodes)
}

fn add_entry(entry: &fs::DirEntry, nodes: &mut BTreeMap<String, Node>) -> io::Result<()> {
    let (path, kind) = (entry.path(), entry.file_type()?);
    let name = entry.file_name().to_string_lossy().into_owned();
    let node = if kind.is_dir() {
        let inner = try_tree(&path)?.into_iter();
        nodes.extend(inner.map(|(rest, node)| (format!("{name}/{rest}"), node)));
        Node::Folder
    } else if kind.is_symlink() {
        Node::Link(fs::read_link(path)?)
    } else if kind.is_file() {
        Node::File(fs::read(path)?)
    } else {
        Node::Other
    };
    nodes.insert(name, node);
    Ok(())
}
