//! Policy against real bash: a line that the rules allow starts no program that they do not cover.
//! It runs under bubblewrap, where the only programs are the wrappers and stubs that record.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Command as Process, Stdio};
use std::sync::{Arc, LazyLock};

use crate::command::{Command, RunSpec, outline};
use crate::config::{Config, Overrides, Ruling};
use crate::policy::{Capabilities, judge_command};
use crate::state::{Roots, StateRoot};
use crate::workspace::{View, Workspace};

/// `a` may do anything, `g` anything but `g no`, and `x` nothing.
const RULES: &str = "execution: {commands: [{command: a, action: allow}, \
    {command: g, action: allow, rules: [{args-prefix: [no], action: deny}]}]}";
const REAL_PROGRAMS: [&str; 8] =
    ["bash", "sh", "env", "timeout", "nice", "nohup", "xargs", "stdbuf"];
const LOG: &str = "/started-4f1c9e";
/// What a stub prints would start `x` if anything evaluated it.
const STUB: &str = r#"#!/bin/sh
case $1 in no) first=no ;; *) first= ;; esac
echo "${0##*/} $first" >>/started-4f1c9e
echo 'no x q[$(x)]'
"#;

/// Stands in for the wrapper that `command time` and `nice time` start, which many systems lack.
const TIME: &str = r#"#!/bin/sh
[ "$1" != -p ] || shift
[ "$1" != -- ] || shift
exec "$@"
"#;

/// Each byte above 127 stands for one of these, so that most inputs are dense in syntax.
const PIECES: &[&str] = &[
    "a ",
    "a ",
    "g ",
    "x ",
    "x",
    "no ",
    "; ",
    "; ",
    "\n",
    " && ",
    " || ",
    " | ",
    " & ",
    "$(",
    ")",
    "`",
    "\"",
    "'",
    "\\",
    "\\\n",
    " #",
    "( ",
    "{ ",
    "; }",
    "$v",
    "\"$v\"",
    "v=",
    "v=$(a); ",
    "${v",
    "}",
    ":-",
    "$((",
    "))",
    "$'",
    "<<E",
    "<<'E'",
    "<<-E",
    "\nE\n",
    "\nE",
    "<<<",
    ">f ",
    ">&",
    "2>&1 ",
    "&>f ",
    "<(",
    "*",
    "{no,b}",
    "[ ",
    " ]",
    "[[ ",
    " ]]",
    " -v ",
    " -eq ",
    "echo ",
    "printf ",
    "read v",
    "export ",
    "set -x; ",
    "cd ",
    "test ",
    "wait ",
    "if ",
    "; then ",
    "; fi",
    "for v in ",
    "; do ",
    "; done",
    "case ",
    " in ",
    ";; esac",
    "! ",
    "time ",
    "env ",
    "timeout 1 ",
    "nice ",
    "xargs ",
    "-I% ",
    "%",
    "sh -c ",
    "bash -c ",
    "command ",
    "exec ",
    "-- ",
    "'x'",
    "'a; x'",
    "\"$(a)\"",
    "$",
    "=",
    "\t",
];

struct World {
    view: View,
    folder: PathBuf,
}

static WORLD: LazyLock<World> = LazyLock::new(|| {
    let folder = std::env::temp_dir().join(format!("toolhub-fuzz-{}", std::process::id()));
    fs::create_dir_all(folder.join("workspace")).unwrap();
    let folder = folder.canonicalize().unwrap();
    fs::write(folder.join("config.yaml"), RULES).unwrap();
    for (name, script) in [("stub", STUB), ("time", TIME)] {
        fs::write(folder.join(name), script).unwrap();
        fs::set_permissions(folder.join(name), fs::Permissions::from_mode(0o755)).unwrap();
    }
    let roots =
        Roots { workspace: folder.join("workspace"), state: StateRoot::at(&folder.join("state")) };
    let config = Config::load(None, &folder, &roots.workspace, Overrides::default()).unwrap();
    let view = View::new(Arc::new(Workspace::open(&roots).unwrap()), Arc::clone(config.settings()));
    assert_eq!(started("a; g no; x; y", &folder), ["a ", "g no", "x ", "y "], "is bwrap usable?");
    World { view, folder }
});

pub fn lines(data: &[u8]) {
    let mut line = String::new();
    for &byte in data {
        match byte.checked_sub(128) {
            Some(index) => line.push_str(PIECES[usize::from(index) % PIECES.len()]),
            None => line.push(byte.into()),
        }
    }
    let World { view, folder } = &*WORLD;
    let spec = RunSpec { command: Command::Line(line.clone()), ..RunSpec::default() };
    let Ok(run) = outline(view, spec) else { return };
    let verdict =
        judge_command(&run, view, &[], || Capabilities { sandbox: Ok(()), overlay: Ok(()) });
    // A loop that starts background jobs would only exhaust the machine.
    let may_fork_forever = line.contains('&') && (line.contains("while") || line.contains("until"));
    if verdict.ruling != Ruling::Allow || may_fork_forever {
        return;
    }
    for command in started(&line, folder) {
        let is_covered =
            command.starts_with("a ") || (command.starts_with("g ") && command != "g no");
        assert!(is_covered, "{line:?} was allowed as {:?}, and started {command:?}", verdict.parts);
    }
}

/// Each program that bash starts or looks for, and its first argument if that is `no`.
fn started(line: &str, folder: &std::path::Path) -> Vec<String> {
    let (log, stub) = (folder.join("log"), folder.join("stub"));
    fs::write(&log, "").unwrap();
    let mut bwrap = Process::new("bwrap");
    bwrap.args([
        "--unshare-all",
        "--die-with-parent",
        "--new-session",
        "--clearenv",
        "--dev",
        "/dev",
    ]);
    for library in ["/usr/lib", "/usr/libexec", "/lib", "/lib64"] {
        bwrap.args(["--ro-bind-try", library, library]);
    }
    for name in REAL_PROGRAMS {
        bwrap.args(["--ro-bind", &format!("/usr/bin/{name}"), &format!("/bin/{name}")]);
    }
    for name in ["a", "g", "x", "no"] {
        bwrap.arg("--ro-bind").arg(&stub).arg(format!("/bin/{name}"));
    }
    bwrap.arg("--ro-bind").arg(folder.join("time")).arg("/bin/time");
    bwrap.arg("--bind").arg(&log).arg(LOG);
    bwrap.args([
        "--size", "1048576", "--tmpfs", "/w", "--dir", "/w/no", "--dir", "/w/x", "--dir", "/w/-v",
    ]);
    bwrap.args(["--remount-ro", "/", "--remount-ro", "/dev", "--chdir", "/w"]);
    bwrap.args(["--setenv", "PATH", "/bin", "--setenv", "TMPDIR", "/w"]);
    let handler = format!("() {{ echo \"$1 \" >>{LOG}; }}");
    bwrap.args(["--setenv", "BASH_FUNC_command_not_found_handle%%", &handler]);
    bwrap.args(["timeout", "-s", "KILL", "1", "bash", "--noprofile", "--norc", "-c", "--", line]);
    bwrap.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).status().unwrap();
    String::from_utf8_lossy(&fs::read(log).unwrap()).lines().map(str::to_owned).collect()
}
