use super::*;
use crate::config::Adjustments;

fn check(decide: impl Fn(&str) -> bool, yes: &str, no: &str) {
    yes.split(',').for_each(|path| assert!(decide(path), "{path} should be guarded"));
    no.split(',').for_each(|path| assert!(!decide(path), "{path} should be open"));
}

#[test]
fn secrets_are_known_in_any_case_and_samples_stay_open() {
    check(
        |path| Guards::built_in().is_secret(path),
        ".env,a/.ENV,.env.local,.env.production.local,.env.,.env~,.env::$DATA,.e\u{200d}nv,\
         .ssh/id_rsa,id_ed25519_work,id_rsa.bak,tls/server.KEY,a.pem,.npmrc,.netrc,\
         .aws/credentials,.aws/credentialſ,.docker/config.json,.kube/config,.netrc.bak,\
         a.pem.old,credentials.json.orig,.kube/config.backup,terraform.tfstate,\
         a.tfstate.1700000000.backup,.dev.vars,.dev.vars.prod,prod.env,.env-prod,.zsh_history,\
         kubeconfig-prod,prod-kubeconfig.yaml,k3s.yaml,me/.AWS/sso/cache/a.json,key.properties,\
         .wrangler/config/default.toml,.config/doctl/config.yaml,.huggingface/token",
        ".env.example,.env.local.template,.env.sample,.envrc,env,.env/bin/activate,id_rsa.pub,\
         id_rsa.c,src/credentials.rs,config.json,a/config,monkey,key,a.rs.orig,.bak,\
         example.env,terraform.tfvars.example,.dev.vars.example,auth.json,git_history,main.tf,\
         kubeconfig.go,kubeconfig_test.go,get-kubeconfig.sh,kubeconfig-example.yaml,cache/a.json,\
         sso/cache/a.json,config/default.toml,token",
    );
}

#[test]
fn the_person_adds_and_excepts_secrets() {
    let mut settings = Settings::default();
    settings.filesystem.secrets = Adjustments {
        add: ["*.vars", "vault/", "/top.txt", "conf/*.ini", "Clé*"].map(String::from).into(),
        except: [".env.test", "vault/README"].map(String::from).into(),
    };
    let guards = Guards::of(Arc::new(settings));
    check(
        |path| guards.is_secret(path),
        "a/b.vars,B.VARS,CLE\u{301}s,top.txt.,x/vault/a/b,top.txt,conf/a.ini,.env",
        "a/.env.test,vault/README,a/top.txt,conf/a/b.ini,a.tf",
    );
}

#[test]
fn control_files_are_known_at_any_depth_and_in_any_case() {
    check(
        |path| Guards::built_in().is_control(path),
        ".mcp.json,a/.MCP.json,.vscode,a/.vſcode/tasks.json,.claude./x,.github/workflows,\
         a/.GitHub/Workflows/ci.yml,.envrc,.gitmodules,.husky/pre-commit,.hg/hgrc,\
         a/.jj/repo/config.toml,mise-tasks/build,.pixi/config.toml,Jenkinsfile.prod",
        "mcp.json,.github,.github/CODEOWNERS,workflows/ci.yml,.vscode-test/a,a.envrc,.,\
         repo/config.toml,.jj/repo/store,.pixi/envs",
    );
}

#[test]
fn a_key_is_known_by_how_it_begins() {
    let guards = Guards::built_in();
    check(
        |text| guards.is_secret_content("notes.txt", text.as_bytes()),
        "-----BEGIN PRIVATE KEY-----\nx,\u{feff}\r\n-----BEGIN OPENSSH PRIVATE KEY-----\r\n,\
         -----BEGIN PGP PRIVATE KEY BLOCK-----,PuTTY-User-Key-File-3: x,\
         -----BEGIN EC PARAMETERS-----\nx\n-----BEGIN EC PRIVATE KEY-----,\
         # created: 2025\n# public key: x\nAGE-SECRET-KEY-1X,\
         { \"type\": \"service_account\" \"private_key\" : \"x\" }",
        "-----BEGIN CERTIFICATE-----\nPRIVATE KEY,-----BEGIN PUBLIC KEY-----,,\
         A key starts with\n-----BEGIN PRIVATE KEY-----,\
         { \"const\": \"service_account\" \"private_key\": {} }",
    );
}

#[test]
fn the_manual_prints_every_list() {
    let manual = include_str!("../../../docs/guards.md");
    let lists =
        [lists::CONTROL, lists::SECRET, lists::DISPOSABLE, lists::MARKERS, lists::BUILD_FOLDERS];
    for (heading, names) in lists.into_iter().flatten() {
        let row = format!("| {heading} | `{}` |", names.replace(' ', "` `"));
        assert!(manual.contains(&row), "docs/guards.md lacks the row\n{row}");
    }
}
