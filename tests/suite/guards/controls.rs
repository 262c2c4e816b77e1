//! With all files allowed, exactly the control paths ask.

use crate::support::{Client, Scratch, json};

const ALLOWED: &str = "filesystem: {default-action: allow}";

#[track_caller]
fn check(server: &mut Client, asking: &str, allowed: &str) {
    for (paths, outcome) in [(asking, "APPROVAL_REQUIRED"), (allowed, "SUCCEEDED")] {
        for path in paths.split_whitespace() {
            let write = json!({"path": path, "content": "x\n", "create_parents": true});
            assert_eq!(server.call("filesystem_write_file", write)["outcome"], outcome, "{path}");
        }
    }
}

#[test]
fn what_tools_obey_unasked_needs_a_person_and_build_files_do_not() {
    check(
        &mut Scratch::with_config(ALLOWED).serve(),
        ".devcontainer/devcontainer.json .pre-commit-config.yaml .github/hooks/a.json .gitlab-ci.yml \
         AGENTS.md web/claude.md .cargo/config.toml .yarnrc.yml mise.dev.toml lefthook.yml \
         .circleci/config.yml a.code-workspace .github/copilot-instructions.md",
        "Makefile package.json Cargo.toml .github/CODEOWNERS .cargo/audit.toml docs/agents.txt \
         src/hooks/a.js config.toml",
    );
}

#[test]
fn the_person_adjusts_the_list_in_any_case_or_composition() {
    let config = "filesystem: {default-action: allow, controls: {add: [Démarrer/], except: [docs/AGENTS.md]}}";
    check(
        &mut Scratch::with_config(config).serve(),
        "a/DE\u{301}MARRER/x AGENTS.md",
        "docs/AGENTS.md",
    );
}

#[test]
fn what_git_points_to_asks_as_soon_as_it_does() {
    let scratch = Scratch::with_config(ALLOWED);
    scratch.git_init();
    let mut server = scratch.serve();
    check(&mut server, "", ".githooks/a conf/first conf/second");
    scratch.git(&["config", "core.hooksPath", ".githooks"]);
    check(&mut server, ".githooks/pre-commit .GitHooks/b", ".githooks2/a");
    scratch.write("conf/first", "[includeIf \"onbranch:other\"]\n\tpath = second\n");
    scratch.write("conf/second", "[core]\n\thooksPath = node_modules/hooks\n");
    for path in ["conf/first", "conf/second"] {
        server.call("filesystem_read_file", json!({"path": path})).ok();
    }
    scratch.git(&["config", "include.path", "../conf/first"]);
    check(&mut server, "conf/first conf/second node_modules/hooks/pre-push", "conf/third");

    scratch.git(&["init", "-q", "nested"]);
    scratch.git(&["-C", "nested", "config", "core.hooksPath", "tools"]);
    check(&mut server, "nested/tools/pre-commit", "tools/pre-commit");
    #[cfg(unix)]
    {
        scratch.mkdir(".git/hooks");
        scratch.symlink("../../scripts/check.sh", ".git/hooks/pre-commit");
        scratch.symlink("../scripts/push.sh", ".githooks/pre-push");
        check(&mut server, "scripts/check.sh scripts/push.sh", "scripts/other.sh");
    }
}

#[test]
fn nothing_in_a_disposable_folder_is_a_control_path() {
    let scratch = Scratch::with_config(
        "filesystem: {default-action: allow, disposable: {add: [gen], except: [out]}, \
         rules: [{paths: [guarded/keep/**], action: deny}]}",
    );
    scratch.git_init();
    scratch.write(".gitignore", "target/\nout/\nnotes/\n");
    for marker in
        [".venv/pyvenv.cfg", "guarded/CACHEDIR.TAG", ".github/CACHEDIR.TAG", "CACHEDIR.TAG"]
    {
        scratch.write(marker, "");
    }
    scratch.write("data/a.csv", "");
    check(
        &mut scratch.serve(),
        "dist/a/.idea/b out/a/.idea/b notes/a/.idea/b guarded/a/.idea/b .github/workflows/a.yml \
         .claude/node_modules/a data/CACHEDIR.TAG data/pyvenv.cfg",
        "node_modules/a/.idea/b .venv/lib/.vscode/a target/a/AGENTS.md gen/.envrc new/CACHEDIR.TAG",
    );
}

#[test]
fn a_tracked_file_keeps_its_folder_from_being_disposable_in_every_index_format() {
    for (init, format) in [
        ("--object-format=sha1", "--index-version=2"),
        ("--object-format=sha256", "--index-version=4"),
        ("--object-format=sha1", "--split-index"),
    ] {
        let scratch = Scratch::with_config(ALLOWED);
        scratch.git(&["init", "-q", init]);
        for path in ["a/node_modules.txt", "a/intended", "b/node_modules/x/index.js"] {
            scratch.write(path, "");
        }
        scratch.git(&["add", "--intent-to-add", "a"]);
        let mut server = scratch.serve();
        check(&mut server, "", "b/node_modules/.envrc");
        scratch.git(&["add", "b"]);
        scratch.git(&["update-index", format]);
        check(&mut server, "b/node_modules/x/.envrc", "a/node_modules/x/.envrc");
    }
}
