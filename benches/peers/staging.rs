//! Sandboxed commands, whose changes are staged and then landed, beside other agents' sandboxes and
//! beside the same command in a terminal.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use serde_json::json;

use crate::bench::{Bench, program_in, source_text, whole};
use crate::client::Client;
use crate::responsiveness::{ping_row, pings_during};
use crate::supplies::shell;
use crate::table::{Case, Goal};

pub const STAGED: &str =
    "execution: {default-action: allow}\nfilesystem: {default-action: allow}\n";

pub fn run(bench: &Bench) {
    let supplies = &bench.supplies;
    for (name, tree) in
        [("small", bench.small_tree()), ("Linux", supplies.linux()), ("web", supplies.web())]
    {
        staged_true(bench, name, &tree);
    }
    formatter(bench);
    cargo_build(bench);
    npm_ci(bench);
}

pub fn commit(bench: &Bench) {
    let linux = bench.supplies.linux();
    let root = bench.folder();
    // A linked worktree would share the corpus's branches, so this is a clone.
    natively(&root, &format!("git clone -q '{}' . && sleep 1 && git status", linux.display()));
    let mut ours = bench.hub(&root, &format!("{STAGED}git: {{changes: allow}}")).start();
    let line = "echo >>README && git -c user.name=a -c user.email=a@example.invalid \
                -c maintenance.auto=false commit -qam edit";
    Case::new("`git commit -a` of one edit, Linux tree", 5, Goal::Faster(0.67))
        .ours(|_| run_line(&mut ours, line, "staged"))
        .peer("native", |_| natively(&root, line))
        .floor("bwrap on an overlay", |_| on_an_overlay(&root, &bench.folder(), line))
        .measure()
        .print();
    natively(&root, "test $(git rev-list --count HEAD) = 13");
}

/// Runs a shell line in bare bubblewrap, on an overlay that is then dropped. bubblewrap's own
/// overlay cannot be `volatile`, and so would flush the whole file system.
fn on_an_overlay(tree: &Path, layers: &Path, line: &str) -> Duration {
    let script = r#"mkdir "$0/upper" "$0/work"
        mount -t overlay -o "lowerdir=$PWD,upperdir=$0/upper,workdir=$0/work,userxattr,volatile" none "$PWD"
        exec bwrap --ro-bind / / --dev /dev --proc /proc --bind "$PWD" "$PWD" --chdir "$PWD" \
            --unshare-all --unshare-user --uid $1 --gid $2 bash -c "$3""#;
    let id = |option| whole(program_in(tree, "id", &[option])).1.trim().to_owned();
    let mut command = program_in(tree, "unshare", &["-rm", "sh", "-ec", script]);
    command.arg(layers).args([id("-u"), id("-g")]).arg(line);
    let took = whole(command).0;
    assert!(layers.join("upper/.git/COMMIT_EDITMSG").exists());
    natively(layers, "chmod -R u+rwx work");
    took
}

/// Runs a shell line, which must succeed in this mode.
pub fn run_line(ours: &mut Client, line: &str, mode: &str) -> Duration {
    let ran = ours.call("execute_command", json!({"command": line}));
    assert_eq!(ran.field("changes")["mode"], mode, "{}", ran.result);
    ran.having("outcome", "SUCCEEDED")
}

pub fn natively(dir: &Path, line: &str) -> Duration {
    whole(program_in(dir, "bash", &["-c", line])).0
}

pub fn staged_true(bench: &Bench, name: &str, tree: &Path) {
    let home = bench.folder();
    let settings = json!({
        "network": {"allowedDomains": [], "deniedDomains": []},
        "filesystem": {"denyRead": [], "allowWrite": ["."], "denyWrite": []},
        "ripgrep": {"command": bench.supplies.rg()},
    });
    fs::write(home.join("srt.json"), settings.to_string()).unwrap();
    // The peers get a throwaway HOME and no network. The time of `unshare` itself is taken off.
    let isolated = |program: &Path, args: &[&str]| {
        let mut command = program_in(tree, "unshare", &["-rn"]);
        command.arg(program).args(args).env("HOME", &home);
        whole(command).0
    };
    let peer = |program: &Path, args: &[&str]| {
        isolated(program, args).saturating_sub(isolated("true".as_ref(), &[]))
    };
    let (codex, srt) = (bench.supplies.codex(), bench.supplies.srt());
    let mut ours = bench.hub(tree, STAGED).start();
    let srt_settings = home.join("srt.json");
    Case::new(format!("Staged `true`, {name} tree, repeated"), 9, Goal::Faster(3.0))
        .ours(|_| run_line(&mut ours, "true", "staged"))
        .peer("codex", |_| peer(&codex, &["sandbox", "--", "true"]))
        .peer("srt", |_| peer(&srt, &["-s", srt_settings.to_str().unwrap(), "true"]))
        .floor("bwrap", |_| whole(bubblewrap(tree)).0)
        .measure()
        .print_with_memory(ours.peak_mib(), None);
}

fn bubblewrap(tree: &Path) -> Command {
    let mut command =
        program_in(tree, "bwrap", &["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]);
    command.arg("--bind").args([tree, tree]);
    command.arg("--ro-bind").args([tree.join(".git"), tree.join(".git")]);
    command
        .args("--tmpfs /tmp --unshare-user --unshare-pid --unshare-net --unshare-ipc".split(' '));
    command.args("--new-session --die-with-parent --cap-drop ALL true".split(' '));
    command
}

fn formatter(bench: &Bench) {
    const ROUNDS: usize = 3;
    let [root, native] = [(); 2].map(|()| {
        let root = bench.folder();
        for index in 0..5000 {
            let path = root.join(format!("src/{}/{index}.rs", index % 50));
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, format!("// style 0\n{}", source_text(4 << 10, index))).unwrap();
        }
        root
    });
    let format = |style: usize| format!("find src -type f | xargs sed -i '1s/[0-9]*$/{style}/'");
    let has_style = |style: usize| {
        let text = fs::read_to_string(root.join("src/49/4999.rs")).unwrap();
        assert!(text.starts_with(&format!("// style {style}\n")));
    };
    let hub = bench.hub(&root, STAGED);
    let (mut ours, mut pings) = (hub.start(), Vec::new());
    Case::new("A formatter that rewrites 5,000 files", ROUNDS, Goal::WithinFloor(3.0))
        .ours(|round| {
            ours.begin_call("execute_command", json!({"command": format(round + 1)}));
            let (times, results) = pings_during(&mut ours, 1, drop);
            pings.extend(times);
            has_style(round + 1);
            results[0].having("outcome", "SUCCEEDED")
        })
        .floor("native", |round| natively(&native, &format(round + 1)))
        .measure()
        .print_with_memory(ours.peak_mib(), Some(64.0));
    ping_row("during that formatter", pings, 10.0).print();
    Case::new("Admin `undo` of that formatter", ROUNDS, Goal::WithinFloor(3.0))
        .ours(|round| {
            let took = whole(hub.admin(&["undo", "--yes"])).0;
            has_style(ROUNDS - round);
            took
        })
        .floor("native", |round| natively(&native, &format(ROUNDS - round)))
        .measure()
        .print();
}

/// Times `line` in two copies of a project that `setup` makes, with `before` ahead of each round.
pub fn beside_native(
    bench: &Bench,
    name: &str,
    setup: &str,
    line: &str,
    before: impl Fn(&Path, usize),
) {
    let [root, native] = [(); 2].map(|()| bench.folder());
    [&root, &native].into_iter().for_each(|dir| shell(dir, setup));
    let mut ours = bench.hub(&root, STAGED).start();
    Case::new(name, 5, Goal::WithinFloor(1.15))
        .ours(|round| {
            before(&root, round);
            run_line(&mut ours, line, "staged")
        })
        .floor("native", |round| {
            before(&native, round);
            natively(&native, line)
        })
        .measure()
        .print_with_memory(ours.peak_mib(), None);
}

fn cargo_build(bench: &Bench) {
    let setup =
        "cargo init -q --name sample && cargo add -q regex-lite serde_json && cargo fetch -q";
    let line =
        "CARGO_TARGET_DIR=target cargo build -q --offline && target/debug/sample | grep -qxf round";
    beside_native(bench, "An incremental `cargo build`", setup, line, |root, round| {
        let main = format!(
            r#"fn main() {{ println!("{{}}", regex_lite::escape(&serde_json::json!({round}).to_string())); }}"#
        );
        fs::write(root.join("src/main.rs"), main).unwrap();
        fs::write(root.join("round"), format!("{round}\n")).unwrap();
    });
}

fn npm_ci(bench: &Bench) {
    let setup = "git init -q && mkdir .cache
        echo 'Signature: 8a477f597d28d172789f06886806bc55' >.cache/CACHEDIR.TAG
        npm install --silent --prefix . --cache .cache --ignore-scripts \
            --omit-lockfile-registry-resolved=false eslint webpack";
    let line = "npm ci --loglevel error --no-audit --offline --cache .cache --logs-max 0 --ignore-scripts && test -f node_modules/eslint/package.json";
    beside_native(bench, "`npm ci` of eslint and webpack, from a cache", setup, line, |_, _| {});
}
