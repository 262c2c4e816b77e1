//! Real work succeeds in the sandbox with no configuration, on toolchains that live under HOME.

use std::path::{Path, PathBuf};

use serde_json::json;

use crate::support::{Client, LEGACY, Reply, Scratch, run};
use crate::{Sandbox, scratch};

/// A server with the real HOME, and so the real toolchains.
pub fn serve_at_home(scratch: &Scratch) -> Client {
    let mut command = scratch.hub_command(&["serve"]);
    for name in ["HOME", "CARGO_HOME", "RUSTUP_HOME", "RUSTUP_TOOLCHAIN", "PYENV_ROOT"] {
        command.envs(std::env::var_os(name).map(|value| (name, value)));
    }
    Client::start(scratch, &mut command).speaking(LEGACY)
}

fn serve_with_path(scratch: &Scratch, first: &Path) -> Client {
    let path = format!("{}:{}", first.display(), std::env::var("PATH").unwrap());
    Client::start(scratch, scratch.hub_command(&["serve"]).env("PATH", path)).speaking(LEGACY)
}

#[track_caller]
fn execute(server: &mut Client, command: &str, outcome: &str, says: &str) -> Reply {
    let reply = server.call("execute_command", json!({"command": command})).outcome(outcome);
    assert!(reply["sandboxed"] == true && reply.text("output").contains(says), "{reply}");
    reply
}

/// The first YAML block of the page on configuration.
fn documented_configuration() -> &'static str {
    let (_, rest) = include_str!("../../docs/configuration.md").split_once("```yaml\n").unwrap();
    rest.split_once("```").unwrap().0
}

#[test]
fn with_the_documented_configuration_an_agent_edits_and_tests_unasked() {
    assert!(documented_configuration().lines().count() <= 10);
    let scratch = Scratch::with_config(&format!(
        "{}tools: {{wait-seconds: 110}}",
        documented_configuration()
    ));
    // This crate depends on hex too, so cargo has it offline.
    scratch.write(
        "Cargo.toml",
        "[package]\nname = \"demo\"\nedition = \"2021\"\n[dependencies]\nhex = \"0.4\"\n",
    );
    scratch.write(
        "src/lib.rs",
        "#[test]\nfn encodes() {\n    assert_eq!(hex::encode(\"a\"), \"62\");\n}\n",
    );
    scratch.commit("first");
    let mut server = serve_at_home(&scratch);
    let mut lock = std::process::Command::new(env!("CARGO"));
    run(lock.args(["generate-lockfile", "--offline"]).current_dir(&scratch.workspace), "").ok();

    execute(&mut server, "cargo test", "COMMAND_FAILED", "1 failed");
    let edit = json!({"changes": [{"path": "src/lib.rs", "old_text": "62", "new_text": "61"}]});
    server.call("filesystem_edit", edit).outcome("SUCCEEDED");
    execute(&mut server, "cargo test", "SUCCEEDED", "1 passed");
    assert!(scratch.requests().is_empty());

    server
        .call("execute_command", json!({"command": "cargo publish --dry-run --offline"}))
        .fails("POLICY_DENIED");
    server
        .call("execute_command", json!({"command": "git commit -am fix"}))
        .outcome("APPROVAL_REQUIRED");
}

#[test]
fn make_compiles_and_runs_c() {
    let scratch = scratch();
    scratch.write("hello.c", "#include <stdio.h>\nint main(void) { puts(\"built\"); }\n");
    scratch.write("Makefile", "check: hello\n\t./hello > /dev/stdout\n");
    execute(&mut scratch.serve(), "make -j2", "SUCCEEDED", "built");
}

#[test]
fn npm_test_runs_on_a_node_under_home() {
    let scratch = scratch();
    let real = |name| {
        PathBuf::from(
            run(scratch.command("sh").args(["-c", &format!("realpath $(command -v {name})")]), "")
                .ok()
                .stdout
                .trim(),
        )
    };
    let prefix = scratch.home.join("opt/node");
    let (bin, modules) =
        (scratch.mkdir(prefix.join("bin")), scratch.mkdir(prefix.join("lib/node_modules")));
    run(scratch.command("cp").arg(real("node")).arg(bin.join("node")), "").ok();
    run(
        scratch
            .command("cp")
            .arg("-rL")
            .arg(real("npm").ancestors().nth(2).unwrap())
            .arg(modules.join("npm")),
        "",
    )
    .ok();
    scratch.symlink("../lib/node_modules/npm/bin/npm-cli.js", bin.join("npm"));

    scratch.write("package.json", r#"{"scripts": {"test": "node --test"}}"#);
    scratch.write(".npmrc", "//registry.invalid/:_authToken=fake42\n");
    scratch.write(
        "a.test.js",
        "require('node:test')('where', () => console.log(process.execPath));\n",
    );
    execute(&mut serve_with_path(&scratch, &bin), "npm test", "SUCCEEDED", "opt/node/bin/node");
}

#[test]
fn pytest_runs_from_a_virtualenv_in_the_workspace_or_under_home() {
    let scratch = Scratch::with_config(
        "execution: {default-action: allow, commands: [{command: .venv/bin/python, action: allow}]}",
    );
    let test = "import sys\ndef test_prefix(tmp_path):\n    (tmp_path / 'x').touch()\n    print('prefix', sys.prefix)\n";
    scratch.write("test_it.py", test);
    let under_home = scratch.home.join("envs/demo");
    for venv in [&scratch.path(".venv"), &under_home] {
        // The system's packages supply pytest, so that the test needs no network.
        let mut create = scratch.command("/usr/bin/python3");
        run(create.args(["-m", "venv", "--without-pip", "--system-site-packages"]).arg(venv), "")
            .ok();
    }
    let launcher = scratch.write(
        under_home.join("bin/pytest"),
        format!(
            "#!{}/bin/python\nimport pytest\nraise SystemExit(pytest.main())\n",
            under_home.display()
        ),
    );
    scratch.chmod(launcher, 0o755);
    let mut server = serve_with_path(&scratch, &under_home.join("bin"));
    execute(&mut server, ".venv/bin/python -m pytest -s", "SUCCEEDED", "/ws/.venv\n");
    execute(&mut server, "pytest -s", "SUCCEEDED", "/envs/demo\n");
}

#[test]
fn a_build_can_call_the_programs_that_links_on_the_path_lead_to() {
    let scratch = scratch();
    let home = &scratch.home;
    scratch.script(home.join("opt/one/bin/one"), "cat ~/opt/one/lib/word");
    scratch.write(home.join("opt/one/lib/word"), "one\n");
    scratch.script(home.join("dotfiles/two"), "echo two");
    scratch.write(home.join("dotfiles/private"), "fake42");
    let bin = scratch.mkdir(home.join(".local/bin"));
    scratch.symlink(home.join("opt/one/bin/one"), bin.join("one"));
    scratch.symlink("../../dotfiles/two", bin.join("two"));
    scratch.symlink("../../dotfiles", bin.join("folder"));
    let mut server = serve_with_path(&scratch, &bin);
    assert_eq!(server.can("one && two"), "one\ntwo\n");
    server.only_outside("cat ~/dotfiles/private");
}

#[test]
fn the_python_on_the_real_path_works() {
    assert_eq!(
        serve_at_home(&scratch())
            .can("python3 -c 'import json, multiprocessing; multiprocessing.Lock(); print(1)'"),
        "1\n"
    );
}

#[test]
fn a_masked_file_keeps_its_settings_and_is_named_after_a_failure() {
    let scratch = scratch();
    scratch.write(".npmrc", "legacy-peer-deps=true\n//registry.invalid/:_authToken=fake42-Zq81x\n");
    scratch.write(".env", "DEBUG=true\nTOKEN=fake42-Zq81x\n");
    let mut server = serve_at_home(&scratch);
    assert_eq!(server.can("npm config get legacy-peer-deps"), "true\n");
    assert_eq!(server.can(". ./.env; echo $DEBUG; test -n \"$TOKEN\""), "true\n");
    let reply = server.inside("grep -q Zq81x .env .npmrc").outcome("COMMAND_FAILED");
    assert_eq!(reply["masked_files"], json!([".env", ".npmrc"]));
    assert!(!reply.message().contains("masked"), "{reply}");
    let unrelated =
        "echo Unexpected token, KeyError, process.env, test_auth.py::test_unauthorized; false";
    assert!(!server.inside(unrelated).message().contains("masked"));
    server.inside("echo 401 Unauthorized; false").says("secrets masked: .env, .npmrc.");
}

#[test]
fn npm_ci_replaces_packages_that_ship_control_names() {
    let scratch = scratch();
    scratch
        .write(scratch.root.join("package/package.json"), r#"{"name": "dep", "version": "1.0.0"}"#);
    for name in [".idea/dep.iml", ".github/workflows/ci.yml", "AGENTS.md", "test/key.pem", ".env"] {
        scratch.write(scratch.root.join("package").join(name), "shipped\n");
    }
    run(scratch.command("tar").args(["czf", "ws/dep.tgz", "package"]), "").ok();
    scratch.write("package.json", r#"{"dependencies": {"dep": "file:dep.tgz"}}"#);
    let mut server = serve_at_home(&scratch);
    for script in ["npm install --offline", "npm ci --offline", "npm ci --offline"] {
        let reply = server.inside(script).outcome("SUCCEEDED");
        assert!(reply["set_aside"].is_null(), "{reply}");
        assert_eq!(scratch.read("node_modules/dep/.github/workflows/ci.yml"), "shipped\n");
    }
}
