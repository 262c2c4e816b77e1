//! The settings and the commands that the manual of 0.1.0 shows still work.

use crate::support::{Scratch, run};

const EVERY_KEY: &str = r#"
tools: {profile: full, results: structured, wait-seconds: 45, max-result-bytes: 40000, excludedTools: []}
approval: {ttl-seconds: 900, headless: queue, notify: ["true"]}
filesystem:
  default-action: confirm
  rules:
    - { paths: ["src/**", "tests/**", "*.md"], action: allow }
    - { paths: ["src/generated/**"], action: deny, reason: Run the generator. }
  secrets: { add: ["*.tfvars", "vault/"], except: [.env.test, certs/ca.pem] }
execution:
  default-action: ${env://HUB_COMMANDS:-confirm}
  default-server: host
  default-working-directory: .
  default-timeout-ms: 1800000
  max-timeout-ms: 7200000
  target-platform: auto
  sandboxed: true
  path: ["~/.cargo/bin", /opt/homebrew/bin]
  env-pass: [DATABASE_URL, SSH_AUTH_SOCK]
  commands:
    - command: npm
      action: allow
      env: [CI, NODE_ENV]
      rules:
        - { args-prefix: [publish], action: deny, reason: Releases go through CI. }
        - { args-prefix: [install], action: confirm, sandboxed: true }
    - { command: ./gradlew, action: allow, default-working-directory: . }
    - { command: rm, action: deny }
  path-mappings:
    - { from: /project, to: 'D:\app', platforms: [windows] }
    - { from: /project, to: /srv/app, platforms: [linux, wsl] }
  servers:
    - { name: windows-tools, transport: host, target-platform: windows }
    - name: rack
      transport: ssh
      host: rack.example.org
      user: ci
      target-platform: linux
      auth: { type: identity-file, ref: ~/.ssh/id_ed25519 }
      path-mappings: [{ from: /home/me/app, to: /srv/app }]
sandbox: {readable: ["~/src/shared-library"], writable: ["~/.gradle"], network: false, approved: false}
audit: {required: false}
retention: {days: 30, max-mib: 2048}
"#;

/// Each line is run in turn, and must print what follows its `#`.
const SESSION: &str = r#"
mcp-toolhub call filesystem_write_file '{"path": "hello.txt", "content": "Hello\n"}' # APPROVAL_REQUIRED
mcp-toolhub-admin list # hello.txt
mcp-toolhub-admin show req_ # +Hello
echo APPROVE | mcp-toolhub-admin approve req_ # +Hello
mcp-toolhub call filesystem_write_file '{"path": "hello.txt", "content": "Hello\n"}' # SUCCEEDED
mcp-toolhub-admin changes -n 20 --json # hello.txt
mcp-toolhub-admin undo && test ! -e hello.txt # hello.txt
mcp-toolhub call execute_command '{"command": "uname -s"}' # APPROVAL_REQUIRED
mcp-toolhub-admin list --all --json # CONSUMED
mcp-toolhub-admin runs -n 5 --json # []
mcp-toolhub-admin audit # filesystem_write_file
mcp-toolhub-admin audit --since 2h --failed --json # [
mcp-toolhub-admin audit verify #
mcp-toolhub-admin prune # removed
mcp-toolhub-admin grant --path 'docs/**' # docs/**
mcp-toolhub-admin grants # docs/**
mcp-toolhub-admin revoke g_ #
mcp-toolhub-admin grant --for 30m -- cargo build # cargo build
mcp-toolhub-admin --workspace . policy check -- git -C docs push # confirm
mcp-toolhub-admin policy check -- 'npm publish | tail' # Releases go through CI.
mcp-toolhub-admin policy check --path src/main.rs # allow
mcp-toolhub-admin policy check --json --path src/generated/a.rs # Run the generator.
mcp-toolhub-admin script ../review.md --args:file src/main.rs # Review src/main.rs for bugs.
mcp-toolhub-admin setup claude-code --workspace . # serve
mcp-toolhub-admin setup cursor --workspace . --write && cat ~/.cursor/mcp.json # --workspace
mcp-toolhub-admin completions bash # approve
mcp-toolhub-admin completions fish # approve
"#;

#[test]
fn its_commands_work_under_all_of_its_settings() {
    let scratch = Scratch::with_config(EVERY_KEY);
    scratch.write(
        "../review.md",
        "---\ndescription: Review\n---\nReview ${file} for ${focus:-bugs}.\n",
    );
    let programs = crate::support::binary("mcp-toolhub").with_file_name("");
    for (line, printed) in SESSION.lines().filter_map(|line| line.split_once(" #")) {
        let mut shell = scratch.command("sh");
        shell.current_dir(&scratch.workspace).args(["-c", &format!("PATH=$0:$PATH; {line}")]);
        let ran = run(shell.arg(&programs), "");
        assert!(ran.code == Some(0) && ran.stdout.contains(printed.trim()), "{line}: {ran:#?}");
    }
}
