//! The peers and the corpora. Each is fetched from its registry on first use, and then kept.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

const COMMIT: &str = "git init -q && git add -A && git -c user.name=bench \
    -c user.email=bench@example.invalid -c gc.auto=0 commit -qm tree";

/// Copies the first KiB of each file that stdin names, from one folder to another.
const COPY_HEADS: &str = r#"
import os, sys
for name in sys.stdin.read().splitlines():
    source, copy = (os.path.join(folder, name) for folder in sys.argv[1:])
    if os.path.isfile(source):
        os.makedirs(os.path.dirname(copy), exist_ok=True)
        with open(source, "rb") as whole, open(copy, "wb") as head:
            head.write(whole.read(1024))
"#;

pub struct Supplies(PathBuf);

impl Supplies {
    /// In `TOOLHUB_BENCH_DIR`, or else the user's cache folder.
    pub fn new() -> Self {
        let default = || dirs::cache_dir().expect("a cache folder").join("mcp-toolhub-bench");
        let dir = std::env::var_os("TOOLHUB_BENCH_DIR").map_or_else(default, PathBuf::from);
        fs::create_dir_all(&dir).unwrap();
        Self(dir.canonicalize().unwrap())
    }

    pub fn dir(&self) -> &Path {
        &self.0
    }

    pub fn rust_fs(&self) -> PathBuf {
        self.rust("rust-mcp-filesystem@0.4.5", "rust-mcp-filesystem")
    }

    pub fn rg(&self) -> PathBuf {
        self.rust("ripgrep", "rg")
    }

    pub fn fd(&self) -> PathBuf {
        self.rust("fd-find", "fd")
    }

    pub fn xgrep(&self) -> PathBuf {
        self.rust("--no-default-features xgrep-search@0.8.2", "xg")
    }

    /// The folder from which the library can be imported.
    pub fn fff(&self) -> PathBuf {
        self.made("fff", "npm install --prefix . @ff-labs/fff-node@0.11")
    }

    pub fn node_fs(&self) -> PathBuf {
        let script = "npm install --prefix . @modelcontextprotocol/server-filesystem";
        self.made("node-fs", script).join("node_modules/.bin/mcp-server-filesystem")
    }

    /// The native program, without the script that npm starts it by.
    pub fn codex(&self) -> PathBuf {
        let dir = self.made("codex", "npm install --prefix . @openai/codex");
        let find = ["-type", "f", "-name", "codex"];
        let found = Command::new("find").arg(dir).args(find).output().unwrap().stdout;
        String::from_utf8(found).unwrap().trim().into()
    }

    pub fn srt(&self) -> PathBuf {
        let script = "npm install --prefix . @anthropic-ai/sandbox-runtime";
        self.made("srt", script).join("node_modules/.bin/srt")
    }

    /// `mcp-server-git` or `mcp-shell-server`.
    pub fn python(&self, package: &str) -> PathBuf {
        let script = format!("python3 -m venv . && bin/pip install {package}");
        self.made(package, &script).join("bin").join(package)
    }

    /// Debian's Linux source, committed. The packaging ignores all of it, which is undone.
    pub fn linux(&self) -> PathBuf {
        self.made("linux", &format!(
            r"apt-get download $(apt-cache depends linux-source | grep -om1 'linux-source-[0-9.]*')
              dpkg-deb -x *.deb .package && tar -xf .package/usr/src/linux-source-*.tar.xz --strip-components=1
              rm -r .package *.deb && sed -i '\|^/\*$|d' .gitignore && {COMMIT}"
        ))
    }

    /// A web project with its `node_modules` committed: many small files, some with huge lines.
    pub fn web(&self) -> PathBuf {
        self.made("web", &format!(
            "npm install --prefix . --ignore-scripts next react react-dom typescript eslint jest \
             webpack @mui/material @mui/icons-material rxjs lodash && {COMMIT}"
        ))
    }

    /// Ten times the Linux tree's files, each cut to its first KiB. The first copy goes into one
    /// pack, which then has every blob of the others.
    pub fn tenfold(&self) -> PathBuf {
        let linux = self.linux();
        let linux = shlex::try_quote(linux.to_str().unwrap()).unwrap();
        self.made(
            "tenfold",
            &format!(
                "git -C {linux} ls-files ':!*.gitignore' | python3 -c '{COPY_HEADS}' {linux} 0
             git init -q && git -c core.bigFileThreshold=1 add 0
             for copy in 1 2 3 4 5 6 7 8 9; do cp -r 0 $copy; done && {COMMIT}"
            ),
        )
    }

    /// The folder `name`, filled by `make` if that has not yet succeeded.
    pub fn made_by(&self, name: &str, make: impl FnOnce(&Path)) -> PathBuf {
        let (dir, done) = (self.0.join(name), self.0.join(format!("{name}.done")));
        if !done.exists() {
            eprintln!("Preparing {name}");
            if dir.exists() {
                fs::remove_dir_all(&dir).unwrap();
            }
            fs::create_dir(&dir).unwrap();
            make(&dir);
            fs::write(done, "").unwrap();
        }
        dir
    }

    pub fn made(&self, name: &str, script: &str) -> PathBuf {
        self.made_by(name, |dir| shell(dir, script))
    }

    fn rust(&self, package: &str, program: &str) -> PathBuf {
        let script = format!("cargo install --locked --root . {package}");
        self.made(program, &script).join("bin").join(program)
    }
}

/// Makes `dir`, which is empty, a repository that holds this project's sources.
pub fn small_tree(dir: &Path) {
    let project = shlex::try_quote(env!("CARGO_MANIFEST_DIR")).unwrap();
    shell(dir, &format!("git -C {project} archive HEAD | tar -xf - && {COMMIT}"));
}

pub fn shell(dir: &Path, script: &str) {
    let mut command = Command::new("sh");
    command.args(["-ec", script]).current_dir(dir).stdin(Stdio::null()).stdout(std::io::stderr());
    assert!(command.status().unwrap().success(), "failed: {script}");
}
