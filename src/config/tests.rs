//! What a configuration's text turns into, and how a bad one is refused.

use std::path::Path;
use std::time::Duration;

use super::places::Places;
use super::*;
use crate::base::Platform;

fn read(source: &str) -> Result<Settings, yaml::SettingError> {
    let lookup = |name: &str| match name {
        "PORT" => Some("2222".to_owned()),
        "EMPTY" => Some(String::new()),
        "TRICKY" => Some("x\nsandboxed: false # ${env://PORT}".to_owned()),
        _ => None,
    };
    let places = Places { workspace: Path::new("/ws"), config_dir: Path::new("/etc/hub") };
    sections::read(source, &places, &lookup, &["git_log", "shell_run"])
}

fn settings(source: &str) -> Settings {
    read(source).unwrap()
}

#[test]
fn nothing_written_means_the_defaults() {
    let defaults = format!("{:?}", Settings::default());
    for source in [
        "",
        "\n# only a comment\n",
        "---\n",
        "tools:\nexecution:\n  commands:\n",
        "{}",
        "tools: {}\n---\n",
    ] {
        assert_eq!(format!("{:?}", settings(source)), defaults, "{source:?}");
    }
}

#[test]
fn each_refusal_names_its_line_its_key_and_the_fix() {
    let ssh = "execution:\n  servers:\n    - name: a\n      transport: ssh\n      host: h\n      user: u\n";
    let linux = format!("{ssh}      target-platform: linux\n");
    let cases: &[(&str, usize, &[&str])] = &[
        ("tools: {}\nexecuton: {}", 2, &["`executon`", "did you mean `execution`"]),
        (
            "execution:\n  default_action: deny",
            2,
            &["`default_action` in `execution`", "`default-action`?"],
        ),
        (
            "execution:\n  commands:\n    - command: a\n      acton: deny",
            4,
            &["`execution.commands[0]`", "`action`?"],
        ),
        (
            "execution:\n  default-action: alow",
            2,
            &["`execution.default-action`", "allow, confirm, deny"],
        ),
        (
            "execution:\n  default-timeout-ms: 0",
            2,
            &["`execution.default-timeout-ms`", "from 1 to"],
        ),
        (
            "execution:\n  default-timeout-ms: 9\n  max-timeout-ms: 5",
            2,
            &["above `max-timeout-ms`"],
        ),
        ("execution:\n  default-server: rak", 2, &["`execution.default-server`", "`host`"]),
        ("execution:\n  path: /opt/bin", 2, &["`execution.path` must be a list"]),
        ("execution:\n  path: [$HOME/bin]", 2, &["`execution.path[0]`", "write ~"]),
        ("sandbox:\n  readable: ['${HOME}/sdk']", 2, &["`sandbox.readable[0]`", "${env://NAME}"]),
        #[cfg(unix)]
        ("execution:\n  path: ['/opt/a:/opt/b']", 2, &["must be one folder"]),
        ("execution:\ncommands: []", 2, &["`commands`", "under `execution:`"]),
        ("execution:\n  env-pass: ['postgres://db']", 2, &["name of one variable"]),
        ("execution:\n  env-pass: [A=1]", 2, &["`execution.env-pass[0]`", "no value"]),
        ("execution:\n  commands:\n    - command: cargo.", 3, &["write `cargo`"]),
        ("execution:\n  commands:\n    - command: ｃａｒｇｏ", 3, &["write `cargo`"]),
        (
            "execution:\n  commands:\n    - command: cargo test",
            3,
            &["`command: cargo`", "`args-prefix: [test]`"],
        ),
        ("execution:\n  commands:\n    - action: deny", 3, &["needs `command`"]),
        (
            "execution:\n  commands:\n    - command: a\n      rules:\n        - args-prefix: [b]",
            5,
            &["needs `action`"],
        ),
        (
            "execution:\n  commands:\n    - command: a\n      rules:\n        - action: allow",
            5,
            &["at least one word"],
        ),
        (ssh, 3, &["needs `target-platform`"]),
        (&format!("{linux}      port: 70000"), 8, &["`execution.servers[0].port`", "65535"]),
        (&format!("{linux}      auth: {{type: password-env}}"), 8, &["needs `ref`"]),
        (
            &format!("{linux}      auth: {{type: password-env, ref: PW}}\n  env-pass: [PW]"),
            9,
            &["SSH password"],
        ),
        (&format!("{linux}    - {{name: a, transport: host}}"), 8, &["repeats `a`"]),
        (&linux.replace("host: h", "host: -oProxyCommand"), 5, &["does not start with -"]),
        (&linux.replace("name: a", "name: host"), 3, &["cannot be `host`"]),
        (
            "tools:\n  allowed-tools: [git_log]\n  excludedTools: [shell_run]",
            3,
            &["`tools.excludedTools`", "`allowed-tools`"],
        ),
        ("tools:\n  allowed-tools:\n    - git_lg", 3, &["`git_lg`", "`git_log`?"]),
        ("tools:\n  max-result-bytes: 2000000", 2, &["1048576"]),
        ("filesystem:\n  disposable: {add: ['**']}", 2, &["beyond review and undo"]),
        ("sandbox:\n  network: [5432]", 2, &["localhost:5432"]),
        ("sandbox:\n  network: maybe", 2, &["`sandbox.network` must be true or false"]),
        (
            "filesystem:\n  rules:\n    - {paths: ['src/[a'], action: deny}",
            3,
            &["`filesystem.rules[0].paths[0]`", "glob"],
        ),
        ("filesystem:\n  secrets:\n    add: [*.pem]", 3, &["in quotes"]),
        ("filesystem:\n  secrets:\n    add:\n      - !keep.pem", 4, &["in quotes"]),
        ("execution:\n  path: [${env://PORT}]", 2, &["in quotes"]),
        ("tools:\n\tprofile: full", 2, &["spaces, not tabs"]),
        ("audit: {}\n\naudit: {}", 3, &["`audit` is already set on line 1"]),
        ("```yaml\naudit: {}\n```", 1, &["Markdown fence"]),
        ("tools:\n  profile:\u{a0}full\n  results: text", 3, &["no-break space"]),
        ("tools:\n  profile:full", 1, &["`tools`", "space after each colon"]),
        ("audit: {}\n---\ntools: {}", 3, &["second document"]),
        ("- a", 1, &["must be a block"]),
        ("audit: {}\nserver:\n  address: x", 2, &["`server:`", "no listener"]),
        ("logging: {}", 1, &["`logging:`", "`retention`"]),
        (
            "tools:\n  profile: ${env://A}\n  results: ${env://EMPTY}",
            2,
            &["A (line 2), EMPTY (line 3)"],
        ),
        ("tools:\n  profile: ${env://A:full}", 2, &["malformed", "NAME:-default"]),
    ];
    for (source, line, parts) in cases {
        let problem = read(source).expect_err(source);
        assert_eq!(problem.line, *line, "{source}: {problem:?}");
        assert!(parts.iter().all(|part| problem.message.contains(part)), "{source}: {problem:?}");
    }
}

#[test]
fn a_rule_that_could_never_match_is_refused() {
    let refusal = |source: String| read(&source).expect_err(&source).message;
    let rule = |prefix: &str, action: &str| {
        format!(
            "execution:\n  commands:\n    - command: git\n      rules: [{{args-prefix: {prefix}, action: {action}}}]"
        )
    };
    for (prefix, cause) in [
        ("[“push”]", "curly quotes"),
        ("[‘push’]", "curly quotes"),
        ("[push, '*']", "wildcard"),
        ("['push *']", "wildcard"),
        ("[push, '--force*']", "wildcard"),
        ("[push\u{a0}--force]", "no-break space"),
        ("[push\u{200b}]", "U+200B"),
        ("[push, –force]", "dash"),
        ("[push，--force]", "full-width"),
        ("['push, --force']", "comma"),
        ("['push|pull']", "alternatives"),
        ("['push ']", "space"),
        ("[\"'push'\"]", "quotes"),
        ("[git, push]", "program's name"),
        ("[git push]", "program's name"),
    ] {
        for action in ["allow", "confirm", "deny"] {
            assert!(refusal(rule(prefix, action)).contains(cause), "{prefix}");
        }
    }
    assert!(refusal(rule("[status -s]", "allow")).contains("write status, -s"));
    for prefix in ["[commit, -m, 'a, b']", "[add, ./...]", "[log, 'a,b']"] {
        settings(&rule(prefix, "allow"));
    }
    for program in ["“rm”", "'rm,mv'", "'rm|mv'", "r\u{ad}m", "'rm?'", "/bin/rm -rf", "$HOME/rm"]
    {
        let source = format!("execution:\n  commands:\n    - command: {program}");
        assert!(refusal(source).contains("`execution.commands[0].command`"));
    }

    let lists = |glob: &str| {
        [
            format!("filesystem: {{rules: [{{paths: ['{glob}'], action: deny}}]}}"),
            format!("filesystem: {{secrets: {{add: ['{glob}']}}}}"),
            format!("filesystem: {{controls: {{add: ['{glob}']}}}}"),
        ]
    };
    for glob in [
        "gen/**, dist/**",
        "gen,dist",
        "gen/** dist/**",
        "*.pem *.key",
        "a/;b/",
        "*.{js, ts}",
        "“gen/**”",
        "gen/**\u{a0}",
        " gen/**",
        "gen//a",
        "gen/...",
        "[gen/**]",
        "gen/** # generated",
        "gen/./a",
        "^gen/.*$",
        "gen/＊＊",
    ] {
        for source in lists(glob) {
            assert!(refusal(source).starts_with("`filesystem."));
        }
    }
    for glob in
        ["My Notes/**", "Ann’s notes/*.md", "*.{js,ts}", "a[,] b.txt", "* copy.*", "$id.tsx"]
    {
        for source in lists(glob) {
            settings(&source);
        }
    }
}

#[test]
fn a_guard_counts_all_its_words_and_ignores_letter_case() {
    let settings = settings(
        "execution:\n  commands:\n    - command: git\n      rules:\n        - {args-prefix: [push --force], action: deny}\n        - {args-prefix: [push], action: allow}\n        - {args-prefix: [branch, -D], action: deny}\n        - {args-prefix: [branch, -d], action: confirm}\n        - {args-prefix: [tag, café], action: deny}\n        - {args-prefix: [--all], action: deny}\n        - {args-prefix: [upstream], action: deny}",
    );
    for (line, expected) in [
        ("push --force", Ruling::Deny),
        ("push origin --FORCE", Ruling::Deny),
        ("-C x push --force", Ruling::Deny),
        ("fetch --all", Ruling::Deny),
        ("fetch upstream", Ruling::Deny),
        ("checkout --force push --force", Ruling::Confirm),
        ("push origin", Ruling::Allow),
        ("PUSH origin", Ruling::Confirm),
        ("branch -D a", Ruling::Deny),
        ("branch -d a", Ruling::Confirm),
        ("tag CAFE\u{301}", Ruling::Deny),
    ] {
        let args: Vec<String> = line.split(' ').map(String::from).collect();
        let rule = settings.execution.commands.best("git", &args, |_| true).unwrap();
        assert_eq!(rule.action, expected, "{line}");
    }
}

#[test]
fn the_network_is_off_open_or_a_list() {
    let network = |value: &str| {
        let Sandbox { network, hosts, .. } =
            settings(&format!("sandbox:\n  network: {value}")).sandbox;
        (network, hosts.map(|hosts| hosts.iter().map(ToString::to_string).collect::<Vec<_>>()))
    };
    assert_eq!(network(""), (false, Some(vec![])));
    assert_eq!(network("false"), (false, None));
    assert_eq!(network("true"), (true, None));
    let listed = vec!["a.org".to_owned(), "localhost:5432".to_owned()];
    assert_eq!(network("[A.org, 'localhost:5432']"), (false, Some(listed)));
}

#[test]
fn the_agent_flag_never_widens_a_read_only_profile() {
    for (flag, listed) in [(Profile::Agent, ToolSet::ReadOnly), (Profile::Full, ToolSet::All)] {
        let mut settings = settings("tools: {profile: read-only}");
        settings.apply_profile(Some(flag));
        assert_eq!(settings.tools.listed, listed);
    }
}

#[test]
fn a_variable_fills_a_value_and_adds_no_structure() {
    let settings = settings(
        "# ${env://UNSET}\napproval:\n  ttl-seconds: ${env://PORT}\n  notify:\n    - say\n    - ${env://TRICKY}\n    - a${env://EMPTY:-b}${env://UNSET:-}c${HOME}\n",
    );
    assert_eq!(settings.approval.ttl, Duration::from_secs(2222));
    assert_eq!(
        settings.approval.notify,
        ["say", "x\nsandboxed: false # ${env://PORT}", "abc${HOME}"]
    );
}

#[test]
fn words_stay_as_typed() {
    let settings = settings(
        "execution:\n  commands:\n    - command: true\n      rules: [{args-prefix: [3.10, no, 007, ''], action: deny}]",
    );
    let rule = settings.execution.commands.named("true").last().unwrap();
    assert_eq!(rule.prefix, ["3.10", "no", "007", ""]);
}

#[test]
fn anchors_and_merges_work() {
    let settings = settings(
        "execution:\n  commands:\n    - &a {command: a, action: deny, reason: No.}\n    - {command: b, <<: *a}",
    );
    let rule = settings.execution.commands.named("b").next().unwrap();
    assert_eq!((rule.action, rule.reason.as_deref()), (Ruling::Deny, Some("No.")));
}

#[test]
fn an_entry_that_only_adds_rules_keeps_the_earlier_action() {
    let settings = settings(
        "execution:\n  default-action: allow\n  commands:\n    - {command: git, action: deny}\n    - {command: git, rules: [{args-prefix: [log], action: allow}]}",
    );
    assert_eq!(
        settings.execution.commands.best("git", &["push".into()], |_| true).unwrap().action,
        Ruling::Deny
    );
}

#[test]
fn limits_resolve() {
    let settings = settings(
        "retention: {days: 0, max-mib: 3}\nexecution: {max-timeout-ms: 1_000}\ntools: {allowed-tools: [], excludedTools: [git.log]}",
    );
    assert_eq!(settings.retention, Retention { max_age: None, max_bytes: Some(3 << 20) });
    assert_eq!(settings.execution.default_timeout, Duration::from_secs(1));
    assert_eq!(settings.tools.filter, ToolFilter::Except(vec!["git_log".into()]));
}

#[test]
fn each_target_gets_its_own_mappings_and_local_ones_the_global_too() {
    let settings = settings(
        r"
execution:
  target-platform: linux
  path-mappings:
    - {from: /p, to: 'D:\', platforms: [windows]}
    - {from: /p, to: /global}
  servers:
    - {name: win, transport: host, target-platform: windows, path-mappings: [{from: /p/own, to: 'E:\own'}]}
    - name: rack
      transport: ssh
      host: rack.example.org
      user: ci
      target-platform: macos
      auth: {type: identity-file, ref: keys/ci}
      path-mappings: [{from: /q, to: /remote}]
",
    );
    let server = |name| settings.execution.target(name).unwrap();
    assert_eq!(settings.map_local_path("/p/a"), "/global/a");
    assert_eq!(
        [server("win").mappings.map("/p/own/a"), server("win").mappings.map("/p/a")],
        [r"E:\own\a", r"D:\a"]
    );
    assert_eq!(
        [server("rack").mappings.map("/q/a"), server("rack").mappings.map("/p/a")],
        ["/remote/a", "/p/a"]
    );

    let Target { platform, ssh: Some(ssh), .. } = &server("rack").target else {
        panic!("not remote")
    };
    assert_eq!(
        (*platform, ssh.port, ssh.idle_timeout),
        (Platform::Macos, 22, Duration::from_secs(300))
    );
    assert_eq!(ssh.auth, Auth::IdentityFile("/etc/hub/keys/ci".into()));
    assert!(ssh.known_hosts_file.ends_with(".ssh/known_hosts"));
}
