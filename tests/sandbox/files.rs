//! What a sandboxed command can read and write.

use serde_json::json;

use crate::support::{Client, LEGACY, Scratch, binary};
use crate::{ALLOW, Sandbox, scratch};

/// A folder that is under no temporary directory, so that nothing hides it by accident, if this user
/// may write to one.
pub(super) fn elsewhere() -> tempfile::TempDir {
    tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))
        .or_else(|_| tempfile::tempdir_in("/var/tmp"))
        .unwrap()
}

#[test]
fn it_writes_the_workspace_and_a_private_temporary_folder() {
    let scratch = scratch();
    let mut server = scratch.serve();
    let file =
        server.can("echo hi > made; f=$(mktemp); echo x > $f; echo y > /dev/null; printf $f");
    assert_eq!(scratch.read("made"), "hi\n");
    assert!(!scratch.exists(&file));
    scratch.serve().inside(&format!("cat {file}")).outcome("COMMAND_FAILED");
}

#[test]
fn it_writes_nothing_outside_the_workspace() {
    let (scratch, elsewhere) = (scratch(), elsewhere());
    let mut server = scratch.serve();
    scratch.symlink(elsewhere.path(), "link");
    for path in [
        scratch.root.join("new"),
        scratch.home.join("new"),
        elsewhere.path().join("new"),
        scratch.path("link/other"),
    ] {
        let script = format!("echo x > {}", path.display());
        server.inside(&script).outcome("COMMAND_FAILED");
        assert!(!scratch.exists(&path));
        server.outside(&script).outcome("SUCCEEDED");
    }
    for script in ["chmod 777 link/new", "truncate -s 0 link/new", "rm link/new"] {
        server.only_outside(script);
    }
}

#[test]
fn it_cannot_change_its_own_executable_through_proc() {
    let (scratch, elsewhere) = (scratch(), elsewhere());
    let shell = elsewhere.path().join("sh");
    crate::support::run(scratch.command("cp").arg("/bin/sh").arg(&shell), "").ok();
    let script = format!("{} -c 'chmod 700 /proc/$$/exe; exit $?'", shell.display());
    let mut server = scratch.serve();
    scratch.configure(&format!(
        "execution: {{commands: [{{command: '{}', action: allow}}]}}",
        shell.display()
    ));
    let direct = json!({"program": shell, "args": ["-c", "chmod 700 /proc/$$/exe; exit $?"]});
    server.call("shell_run", direct).outcome("COMMAND_FAILED");
    assert_ne!(scratch.mode(&shell), 0o700);
    server.outside(&script).outcome("SUCCEEDED");
}

#[test]
fn it_inherits_no_descriptor_and_no_capability() {
    let scratch = scratch();
    let mut server = scratch.serve();
    assert_eq!(server.can("ls /proc/$$/fd; true"), "0\n1\n2\n");
    assert!(server.can("grep CapEff /proc/self/status").ends_with("0000000000000000\n"));
}

#[test]
fn it_reads_git_but_cannot_write_it() {
    let scratch = scratch();
    scratch.write("a.txt", "a\n");
    scratch.commit("first");
    scratch.write("a.txt", "b\n");
    let mut server = scratch.serve();
    assert_eq!(server.can("git status --porcelain; git log --format=%s"), " M a.txt\nfirst\n");
    for script in [
        "echo '#' >> .git/config",
        "mkdir -p .git/hooks; touch .git/hooks/pre-commit",
        "git add a.txt",
        "mv .git old",
    ] {
        server.not_directly(script);
    }
}

#[test]
fn it_reads_neither_state_nor_configuration_wherever_they_are() {
    let (mut scratch, elsewhere) = (Scratch::new(), elsewhere());
    (scratch.state, scratch.config) =
        (elsewhere.path().join("state"), elsewhere.path().join("config.yaml"));
    scratch.write(elsewhere.path().join("plain"), "visible\n");
    let folder = elsewhere.path().display();
    let mut server = None;
    for granted in ["readable", "writable"] {
        scratch.configure(&format!(
            "{ALLOW}sandbox: {{{granted}: ['{folder}', '{folder}/state/executions']}}"
        ));
        let server = server.get_or_insert_with(|| scratch.serve());
        assert_eq!(server.can(&format!("cat {folder}/plain")), "visible\n");
        server.only_outside(&format!("grep -q canonical {folder}/state/workspace-binding.json"));
        server.only_outside(&format!("ls {folder}/state/executions/*.log"));
        server.only_outside(&format!("grep -q default-action {folder}/config.yaml"));
        server.only_outside(&format!("echo >> {folder}/config.yaml"));
        server.only_outside(&format!("touch {folder}/state/new"));
    }
    server.unwrap().can(&format!("touch {folder}/granted"));
    assert!(scratch.exists(elsewhere.path().join("granted")));
}

#[test]
fn home_is_hidden_but_for_toolchains_without_their_credentials() {
    let scratch = scratch();
    for (name, text) in [
        (".ssh/id_ed25519", "fake42"),
        (".cargo/credentials.toml", "token = \"fake42\""),
        (".cargo/config.toml", "[registry]\ntoken = \"fake42\"\n"),
        (
            ".gitconfig",
            "[user]\nname = Tester\n[url \"https://me:fake42@host/\"]\ninsteadOf = x:\n",
        ),
        (".local/share/keyrings/login", "fake42"),
        (".cache/token", "fake42"),
    ] {
        scratch.write(scratch.home.join(name), text);
        scratch.serve().only_outside(&format!("grep -q fake42 ~/{name}"));
    }
    scratch.write(scratch.home.join(".cargo/registry/crate"), "source\n");
    let mut server = scratch.serve();
    assert_eq!(
        server.can("cat ~/.cargo/registry/crate; git config user.name; touch ~/.cache/new"),
        "source\nTester\n"
    );
    server.only_outside("touch ~/.bashrc");
}

#[test]
fn nothing_that_the_agent_controls_reveals_more_of_home() {
    let scratch = Scratch::with_config(
        "execution: {commands: [{command: sh, action: allow, env: [RUSTUP_HOME]}]}",
    );
    let secret = scratch.write(scratch.home.join(".ssh/key"), "fake42");
    let ssh = secret.parent().unwrap();
    for name in ["config", "HEAD"] {
        scratch.write(ssh.join(name), "Host private\n");
    }
    for link in ["bin", ".vscode", ".git"] {
        scratch.symlink(ssh, link);
    }
    let path = format!(
        "{}:{}:{}",
        scratch.path("bin").display(),
        scratch.home.display(),
        std::env::var("PATH").unwrap()
    );
    let mut server =
        Client::start(&scratch, scratch.hub_command(&["serve"]).env("PATH", path)).speaking(LEGACY);
    let supplied = json!({"command": "sh -c 'cat ~/.ssh/key'", "env": {"RUSTUP_HOME": ssh}});
    server.call("execute_command", supplied).outcome("COMMAND_FAILED");
    for file in ["~/.ssh/key", "bin/key", ".vscode/key", ".git/key", ".git/config"] {
        server.only_outside(&format!("cat {file}"));
    }
}

#[test]
fn untracked_secrets_are_masked_and_tracked_ones_are_left_alone() {
    let scratch = scratch();
    scratch.write(".gitignore", "ignored/\n");
    scratch.write("tests/id_rsa", "committed\n");
    scratch.write(".env.example", "PW=\n");
    scratch.commit("first");
    let secrets = [".env", "ignored/deep/.env.local", "app/.aws/credentials", "target-of-link"];
    for name in secrets {
        scratch.write(name, "PW=fake42\n");
    }
    scratch.symlink("../target-of-link", "app/.env");
    std::fs::hard_link(scratch.path(".env"), scratch.path("twin")).unwrap();
    let mut server = scratch.serve();
    assert_eq!(
        server.can("cat tests/id_rsa .env.example; git diff --stat; . ./.env"),
        "committed\nPW=\n"
    );
    for name in secrets.into_iter().chain(["twin", "app/.env"]) {
        server.only_outside(&format!("grep -q fake42 {name}"));
    }
    scratch.git(&["rm", "-q", "--cached", "tests/id_rsa"]);
    server.only_outside("grep -q committed tests/id_rsa");
    for script in ["echo x >> .env", "mv .env plain", "mv app/.aws app/plain", "mv app other"] {
        server.not_directly(script);
    }
}

#[test]
fn folders_that_hold_a_secret_still_take_moves_and_hard_links() {
    let scratch = scratch();
    scratch.write("a/b/.env", "PW=fake42\n");
    let script =
        "touch one two; ln one a/b/linked; python3 -c 'import os; os.rename(\"two\", \"a/moved\")'";
    scratch.serve().directly(script).outcome("SUCCEEDED");
    assert!(scratch.exists("a/b/linked") && scratch.exists("a/moved"));
}

#[test]
fn credentials_in_git_config_are_hidden() {
    let scratch = scratch();
    scratch.git_init();
    scratch.git(&["remote", "add", "origin", "https://me:fake42@example.invalid/a.git"]);
    scratch.git(&["config", "http.extraHeader", "Authorization: Bearer fake42"]);
    scratch.write(".git/modules/libs/one/HEAD", "ref: refs/heads/main\n");
    scratch.write(
        ".git/modules/libs/one/config",
        "[remote \"origin\"]\nurl = https://fake42@example.invalid/\n",
    );
    let mut server = scratch.serve();
    server.only_outside("grep -r fake42 .git");
    assert_eq!(server.can("git remote get-url origin"), "https://example.invalid/a.git\n");
}

#[test]
fn a_repository_above_the_workspace_is_seen_only_if_granted_and_without_credentials() {
    let scratch = scratch();
    let top = scratch.root.to_str().unwrap();
    scratch.git(&["init", "-q", top]);
    scratch.git(&["remote", "add", "origin", "https://me:fake42@example.invalid/a.git"]);
    scratch.serve().only_outside("git remote");
    for grant in ["readable", "writable"] {
        scratch.configure(&format!("{ALLOW}sandbox: {{{grant}: ['{top}']}}"));
        let mut server = scratch.serve();
        assert_eq!(server.can("git remote get-url origin"), "https://example.invalid/a.git\n");
        server.only_outside("grep fake42 ../.git/config");
        server.inside("touch ../.git/commondir.new").outcome("CHANGES_PENDING");
    }
}

#[test]
fn a_linked_worktree_sees_its_repository_and_a_forged_one_does_not() {
    let main = scratch();
    main.write("a.txt", "a\n");
    main.commit("first");
    let (linked, forged) = (scratch(), scratch());
    main.git(&["worktree", "add", "-q", linked.workspace.to_str().unwrap()]);
    assert_eq!(linked.serve().can("git status --porcelain; git log --format=%s"), "first\n");
    linked.serve().not_directly("git branch new");
    forged.write(".git", linked.read(".git"));
    forged.serve().only_outside("git log");
}

#[test]
fn a_repository_kept_in_the_workspace_reveals_nothing_and_is_read_only() {
    let forged = scratch();
    let secret = forged.write(forged.home.join("private/key"), "fake42");
    forged.write(".git", "gitdir: .vscode\n");
    forged.write(".vscode/gitdir", "../.git\n");
    forged.write(".vscode/commondir", secret.parent().unwrap().to_str().unwrap());
    forged.serve().only_outside("cat ~/private/key");

    let bare = scratch();
    bare.git(&["init", "-q", "--separate-git-dir", ".bare"]);
    bare.git(&["config", "http.extraHeader", "Authorization: fake42"]);
    let mut server = bare.serve();
    server.can("git status");
    server.only_outside("grep fake42 .bare/config");
    server.not_directly("git config core.fsmonitor false");
}

#[test]
fn a_link_in_place_of_the_submodules_reveals_nothing() {
    let scratch = scratch();
    let other = scratch.home.join("private/one");
    scratch.write(other.join("HEAD"), "ref: refs/heads/main\n");
    scratch.write(other.join("config"), "[private]\ntoken = fake42\n");
    scratch.write(".git/HEAD", "ref: refs/heads/main\n");
    scratch.symlink(other.parent().unwrap(), ".git/modules");
    scratch.serve().only_outside("grep private .git/modules/one/config");
}

#[test]
fn the_workspace_may_be_a_scripts_folder_beside_the_configuration() {
    let mut scratch = scratch();
    scratch.workspace = scratch.mkdir(scratch.config.with_file_name("scripts"));
    scratch.write("a.txt", "a\n");
    assert_eq!(scratch.serve().can("cat a.txt"), "a\n");
}

#[test]
fn workspace_state_and_binaries_may_all_be_under_home() {
    let mut scratch = Scratch::new();
    scratch.workspace = scratch.mkdir(scratch.home.join("code/my project"));
    scratch.state = scratch.home.join(".local/state/hub");
    scratch.config = scratch.home.join(".config/mcp-toolhub/config.yaml");
    scratch.configure(ALLOW);
    scratch.write("../other/notes", "private");
    let hub = scratch.mkdir(scratch.home.join("Downloads")).join("mcp-toolhub");
    crate::support::run(scratch.command("cp").arg(binary("mcp-toolhub")).arg(&hub), "").ok();
    let mut server = Client::start(&scratch, scratch.command(&hub).arg("serve")).speaking(LEGACY);
    // An upgrade replaces the file under a running server.
    std::fs::remove_file(&hub).unwrap();
    assert_eq!(server.can("echo hi > made; cat made"), "hi\n");
    server.only_outside("cat ../other/notes");
    server.only_outside("ls ~/.local/state/hub/executions");
}

#[test]
fn a_bundle_of_certificates_is_masked_only_if_it_holds_more() {
    let scratch = scratch();
    let block = |kind| format!("-----BEGIN {kind}-----\r\nZmFrZQ==\r\n-----END {kind}-----\r\n");
    let bundle = format!("# Issuer: a\n{0}\n{0}", block("CERTIFICATE"));
    scratch.write(".venv/certifi/cacert.pem", &bundle);
    scratch.write("with-key.pem", format!("{bundle}{}", block("PRIVATE KEY")));
    scratch.write("with-text.pem", format!("{bundle}passphrase: fake42\n"));
    let mut server = scratch.serve();
    assert_eq!(server.can("cat .venv/certifi/cacert.pem"), bundle);
    server.only_outside("grep -q PRIVATE with-key.pem");
    server.only_outside("grep -q fake42 with-text.pem");
}

#[test]
fn it_sees_system_folders_and_no_other_data() {
    let (scratch, elsewhere) = (scratch(), elsewhere());
    let data = scratch.write(elsewhere.path().join("data"), "private\n");
    let mut server = scratch.serve();
    server.can("test -e /etc/passwd && test ! -e /srv -a ! -e /media -a ! -e /var/log");
    let read = format!("cat {}", data.display());
    server.inside(&read).outcome("COMMAND_FAILED");
    server.inside("cat ~/notes").outcome("COMMAND_FAILED").says("`sandbox.readable`");
    server.inside("cat ~/.aws/credentials").says("hides credentials").says("`sandboxed: false`");
    server.inside("touch /etc/new").outcome("COMMAND_FAILED").says("`sandbox.writable`");
    assert!(!server.inside("cat missing /usr/missing").message().contains("sandbox"));
    assert!(!server.inside("echo GET /home 404 not found; false").message().contains("sandbox"));
    scratch.configure(&format!("{ALLOW}sandbox: {{readable: ['{}']}}", data.display()));
    assert_eq!(server.can(&read), "private\n");
}

#[test]
fn it_writes_nothing_outside_with_no_landlock_either() {
    let scratch = scratch();
    let mut server = crate::serve_with_landlock(&scratch, 0);
    for path in ["/new", "/etc/new", "/run/new", "~/new", "../new"] {
        server.inside(&format!("echo x > {path}")).outcome("COMMAND_FAILED");
    }
    server.can("mkdir a b; touch a/x; ln a/x b/x");
}

#[test]
fn a_configured_directory_outside_is_shown_without_its_secrets_unless_it_is_home() {
    let scratch = scratch();
    scratch.write(scratch.home.join("other/plain"), "visible\n");
    scratch.write(scratch.home.join("other/.env"), "TOKEN=fake42\n");
    let serve_in = |folder: &str| {
        scratch.configure(&format!(
            "execution: {{default-action: allow, default-working-directory: '{folder}'}}"
        ));
        scratch.serve()
    };
    let mut server = serve_in("~/other");
    assert_eq!(server.can("cat plain"), "visible\n");
    server.can("! grep -q fake42 .env && ! touch new");
    serve_in("~").can("test ! -e other/plain");
}
