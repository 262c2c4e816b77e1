//! The values that each format gives, and the stand-ins.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::classify::FoundValues;
use super::formats;
use super::stand_in;
use crate::masking::{HIDDEN_FILE, PLACEHOLDER, SecretValue};

fn found_in(name: &str, content: impl AsRef<[u8]>) -> Vec<SecretValue> {
    let mut found = FoundValues::default();
    formats::collect_file(name.as_ref(), content.as_ref(), &mut found);
    found.0.into_iter().collect()
}

fn values(name: &str, content: impl AsRef<[u8]>) -> String {
    let mut texts: Vec<String> =
        found_in(name, content).into_iter().map(|value| value.text).collect();
    texts.sort();
    texts.dedup();
    texts.join(" ")
}

#[test]
fn each_format_gives_its_secret_and_none_of_its_settings() {
    for (name, content) in [
        (".env", "DEBUG=true\nPORT=3000\nNODE_ENV=production\nexport TOKEN='fake-Zq81x' # old\n"),
        (".env", "API=http://localhost:3000/v1\nAPP_NAME=my-shop-front\nANYTHING=fake-Zq81x"),
        (".env", "AUTH_USER=someone-else\nPASSWORD_DB=fake-Zq81x\n"),
        (".env", "DB_PASSWORD_USER=fake-Zq81x\n"),
        (".env", "COOKIE_DOMAIN=shop.example.org\nPASSWORD_DOMAIN=fake-Zq81x\n"),
        (".env", "PASSWORD_MS=fake-Zq81x\n"),
        (".env", "PASSWORD_IN=fake-Zq81x\n"),
        (".env", "PUBLIC_KEY_NAME=deployer\nPUBLIC_DB_PASSWORD=fake-Zq81x\n"),
        (".env", "PUBLIC_API_KEY=fake-Zq81x\n"),
        (".env", "KMS_KEY_REGION=eu-central-1\nAPI_KEY_STAGE=fake-Zq81x\n"),
        (".env", "PASSWORD_HASHER=argon2id\nTOKEN_ENCODING=base64url\nKEY_NAME=fake-Zq81x\n"),
        (".env", "SSL_KEY=certs/server.key\nCREDENTIALS=./shop-a1b2c3d4.json\nA=fake-Zq81x\n"),
        (".env", "SSH_AUTH_SOCK=/tmp/ssh-Ab12cd/agent.7\nTOKEN_AGE=604812\nA=fake-Zq81x\n"),
        (".env", "DB_PASSWORD=123456\nPASSWORD=100000\nA=fake-Zq81x\n"),
        (
            "a.tfvars",
            "api_keys = [\n  # the first\n  \"fake-Zq81x\",\n]\nzones = [\"europe-west1\"]",
        ),
        ("a.tfvars", "token = <<-TEXT1\n  fake-Zq81x\n  TEXT1\nzone = \"europe-west1-b\"\n"),
        ("a.tfvars", "db = { user = \"some\\\"body1\", password = \"fake-Zq81x\" }\n"),
        (
            "settings.xml",
            "<settings xmlns=\"http://maven.apache.org/SETTINGS/1.0.0\">\n<id>central-1</id>\n\
             <password>fake-Zq81x</password>\n<passphrase>${env.KEY}</passphrase>\n</settings>\n",
        ),
        ("settings.xml", "<name>Private-Token</name>\n<value><![CDATA[fake-Zq81x]]></value>"),
        ("a.publishsettings", "<profile userName='shop-site-1' userPWD=\"fake-Zq81x\"/>"),
        (".bash_history", "curl -H \"Authorization: Bearer fake-Zq81x\" localhost\n"),
        (
            ".bash_history",
            "git commit -m 'auth: mend the form'\nssh ssh://deployer1@a\nTOKEN=$(cat-token) make\n\
             vault --secret-name shop-database\nmysql -u root -pfake-Zq81x\n",
        ),
        ("kubeconfig-prod", "current-context: shop-cluster\nusers: [{user: {token: fake-Zq81x}}]"),
        (
            "a.tfstate",
            r#"{"key_name":"shop-a1B2c3","partition_key":"customer_id","primary_key":"fake-Zq81x",
            "public_key":"AAAAC3NzaC1lZDI1NTE5","hash_key":"customerId"}"#,
        ),
        (
            "secrets.yaml",
            "kind: Secret\ndata: {username: YXBwbGljYXRpb24=}\n\
             stringData: {username: application, user: fake-Zq81x}",
        ),
        ("credentials.json", r#"{"authUser":"someone-else","adminPasswordDb":"fake-Zq81x"}"#),
        ("prod.env", "# TOKEN=fake-Zq81x\nDB_PASSWORD=postgres\nB=${TOKEN_OF_MINE}\n"),
        (".npmrc", "registry=https://registry.example/\n//r.example/:_authToken=fake-Zq81x\n"),
        ("credentials", "[default]\nregion = eu-central-1\naws_secret_access_key = fake-Zq81x\n"),
        (".netrc", "machine api.example.org\n  login somebody\n  password fake-Zq81x\n"),
        (".pgpass", "db.example.org:5432:shop:somebody:fake-Zq81x\n"),
        (".vault-token", "fake-Zq81x\n"),
        (".bash_history", "git show 3896bcb0dd6eec89ba15f9c9\nexport API_KEY=fake-Zq81x\n"),
        ("credentials.toml", "[registry]\nindex = \"sparse-index\"\ntoken = \"fake-Zq81x\"\n"),
        ("prod.tfvars", "zone = \"europe-west1-b\"\ndb_password = \"fake-Zq81x\"\n"),
        ("credentials.json", r#"{"token_uri":"https://a.example/t","client_secret":"fake-Zq81x"}"#),
        ("credentials.json", r#"{"id":"some-long-id","client_secret":"fake-Zq81x","cut"#),
        ("config", "users:\n- name: cluster-admin\n  user:\n    token: >-\n      fake-Zq81x\n"),
        ("secret.yaml", "kind: Secret\nmetadata: {name: shop-config}\nstringData: {a: fake-Zq81x}"),
        (
            "terraform.tfstate",
            r#"{"lineage":"3896bcb0dd6eec89ba15","resources":[{"type":"random_password",
            "instances":[{"attributes":{"id":"i-0dd6eec89ba15f9c9","result":"fake-Zq81x"}}]}]}"#,
        ),
        ("a.tfstate", r#"{"outputs":{"db":{"value":"fake-Zq81x","sensitive":true}}}"#),
        ("a.tfstate", r#"{"url":"postgres://shop:fake-Zq81x@db.example/shop"}"#),
    ] {
        let utf16 = format!("\u{feff}{content}");
        let utf16: Vec<u8> = utf16.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let windows = format!("\u{feff}{}", content.replace('\n', "\r\n"));
        for saved in [content.as_bytes(), windows.as_bytes(), &utf16, &utf16[2..]] {
            assert_eq!(values(name, saved), "fake-Zq81x", "{name}: {content}");
        }
    }
}

#[test]
fn a_secret_is_found_by_itself_however_it_is_written() {
    for (name, content, secrets) in [
        (".env", "AUTH_HEADER=\"Bearer fake-Zq81x\"", &["fake-Zq81x"][..]),
        (".env", "X_PASSWORD=/x9Kq.z1\nPIN_PASSWORD=482139", &["/x9Kq.z1", "482139"]),
        (".env", "export A_TOKEN=fake-1st; export B='fake-2nd x'", &["fake-1st", "fake-2nd x"]),
        (
            ".env",
            "A=\"fake-1st\" B=\"fake-2nd\"\nC=fake-3rd;",
            &["fake-1st", "fake-2nd", "fake-3rd"],
        ),
        (".env", "A=admin:letmein\nB=scott/tiger", &["admin:letmein", "scott/tiger"]),
        (
            ".env",
            "A=db.example.org\nJWT_SECRET=my.secret.key",
            &["db.example.org", "my.secret.key"],
        ),
        (".env", "DB_HOST=orders.corp\nB=xKq.aBcDe", &["orders.corp", "xKq.aBcDe"]),
        (".env", "A=--pin=Zq81x\nB=bob=builder", &["--pin=Zq81x", "bob=builder"]),
        (".env", "MNEMONIC=correct horse battery", &["correct horse battery"]),
        (".vault_pass", "correct horse=battery staple\n", &["correct horse=battery staple"]),
        (".vault_pass.txt", "Mangoparrot\n", &["Mangoparrot"]),
        ("token", "Mangoparrot\n", &["Mangoparrot"]),
        ("settings.xml", "<password>fake&amp;Zq81x</password>", &["fake&Zq81x"]),
    ] {
        let found = found_in(name, content);
        for secret in secrets {
            assert!(found.iter().any(|value| value.text == *secret), "{secret}: {found:?}");
        }
    }
}

#[test]
fn a_value_is_a_credential_if_its_key_or_its_looks_leave_no_doubt() {
    for (entry, is_credential) in [
        ("DB_PASSWORD=correcthorsebattery", true),
        ("SECRET_KEY=correct-horse", true),
        ("API_KEY_STAGE=fake-Zq81x", true),
        ("API_KEY2=fake-Zq81x", true),
        ("DB_PASS2=Sunflower", true),
        ("DB_PASS_2=Sunflower", true),
        ("PASSCODE=84629173", true),
        ("MAILER=fake-3ax6xnjp29jd6fds4gc373", true),
        ("ADMIN_LOGIN=admin:Hunter2xyz9", true),
        ("INLINE=tok9988AAbbccDD", true),
        ("DEFAULT_LLM=Qwen2.5-Coder/7B", false),
        ("CLIENT_ID=fake-3ax6xnjp29jd6fds4gc373", false),
        ("CACHE_KEY=products_v2", false),
        ("DB_PASSWORD=wordpress", false),
        ("TOKEN_STORAGE=localStorage", false),
        ("PUBLIC_API_KEY=fake-Zq81x", false),
    ] {
        let found: Vec<_> = found_in(".env", entry).iter().map(|it| it.is_credential).collect();
        assert_eq!(found, [is_credential], "{entry}");
    }
}

#[test]
fn the_generated_part_of_a_urls_path_is_a_credential() {
    let code = "cZ3kQ9xP1mN7vB5cL2jH8tRw12ab";
    for (entry, is_credential) in [
        ("RPC_URL=https://eth.example.com/v2/CODE", true),
        ("CHAT_HOOK=https://chat.example/api/webhooks/1234567/CODE?wait=true", true),
        ("FEED=https://example.com?u=CODE", true),
        ("CDN_URL=https://CODE.example.net/assets", false),
        ("OIDC_ISSUER=https://login.example.com/CODE/v2.0", false),
        ("VITE_FORM_URL=https://forms.example.com/CODE", false),
    ] {
        let found = found_in(".env", entry.replace("CODE", code));
        let credentials = found.iter().filter(|it| it.is_credential).map(|it| it.text.as_str());
        assert_eq!(
            Vec::from_iter(credentials),
            Vec::from_iter(is_credential.then_some(code)),
            "{entry}"
        );
    }
}

#[test]
fn what_a_sample_holds_too_is_no_secret_unless_it_looks_real() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(".env.local");
    let shared = "SITE=https://example.com\nPASSWORD=your-password\n";
    let content = format!("{shared}TOKEN=fake-Zq81x\nPASS=my-own-words\n");
    std::fs::write(&path, &content).unwrap();
    std::fs::hard_link(&path, folder.path().join(".env.sample")).unwrap();
    let sample = format!("{shared}TOKEN=fake-Zq81x\nOTHER=my-own-words\n");
    std::fs::write(folder.path().join(".env.example"), sample).unwrap();
    assert_eq!(values(path.to_str().unwrap(), content), "fake-Zq81x my-own-words");
    let shown = format!("{HIDDEN_FILE}{shared}TOKEN={PLACEHOLDER}\nPASS={PLACEHOLDER}\n");
    assert_eq!(String::from_utf8(stand_in(&path).unwrap()).unwrap(), shown);
}

#[test]
fn a_url_and_its_password_are_both_secret() {
    assert_eq!(
        values(".env", "DATABASE_URL=pg://me:fake%40Zq81x@localhost/db\n"),
        "fake%40Zq81x fake@Zq81x pg://me:fake%40Zq81x@localhost/db"
    );
}

#[test]
fn a_stand_in_keeps_keys_and_plain_settings() {
    let folder = tempfile::tempdir().unwrap();
    let settings = "JWT_EXPIRES_IN=7d\nMAX_TOKENS=128000\nTOKEN_EXPIRATION=86400000\n\
        SESSION_COOKIE_SAMESITE=lax\nJWT_ISSUER=myapp\nPASSWORD_HASHER=argon2\n\
        ENTRY=src/index.js\nSETTINGS=mysite.settings\nFLASK_APP=application.py\n\
        NODE_OPTIONS=--max-old-space-size=4096\nRUST_LOG=info,sqlx=warn\nPYTHONPATH=src:tests\n\
        ALLOWED_HOSTS=localhost,127.0.0.1\nAUTH_HEADER=X-Api-Key\n\
        TOKENIZER=cl100k_base\nAUTH_PROVIDERS=google-oauth2\nQUART_APP=app:create_app\n\
        SEARCH_ENGINE=elasticsearch\n\
        VITE_API_URL=https://api.example.org\nNEXT_PUBLIC_TITLE=\"My little shop\"\n";
    for (name, content, shown) in [
        (".env", &*format!("{settings}PASS=abc"), &*format!("{settings}PASS=#\n")),
        (".env", "# was fake-Zq81x\nPORT=1\n", "PORT=1\n"),
        (".env", "PORT=1 # PASS=abc\n", "PORT=1\n"),
        (".env", "PORT=1\nsesame\n", "PORT=1\n"),
        (".env", "VITE_ADMIN_TOKEN=fake-Zq81x\n", "VITE_ADMIN_TOKEN=#\n"),
        (
            ".env",
            "# mine: fake-Zq81x\r\nPORT=3000\r\nexport PASS=abc\r\nK=\"fake-Zq81x\r\nmore\" # c\r\nMODE='test'",
            "PORT=3000\nexport PASS=#\nK=#\nMODE='test'\n",
        ),
        (
            ".npmrc",
            "save-exact\nlegacy-peer-deps=true\n@a:registry=https://r.example/\n//r.example/:_authToken=fake\n_auth=${A}\n",
            "save-exact\nlegacy-peer-deps=true\n@a:registry=https://r.example/\n//r.example/:_authToken=#\n_auth=${A}\n",
        ),
    ] {
        let path = folder.path().join(name);
        std::fs::write(&path, content).unwrap();
        let expected = HIDDEN_FILE.to_owned() + &shown.replace('#', PLACEHOLDER);
        assert_eq!(String::from_utf8(stand_in(&path).unwrap()).unwrap(), expected);
    }
}

#[test]
fn a_file_with_nothing_to_hide_stands_for_itself() {
    let folder = tempfile::tempdir().unwrap();
    for (name, content) in [
        (".env", ""),
        (".env.test", "# For the tests.\r\nPORT=3000 # not 80\r\n\r\nMODE='test'"),
        (".npmrc", "; Old peers\nlegacy-peer-deps=true\nsave-exact\n_auth=${A}\n"),
    ] {
        let path = folder.path().join(name);
        std::fs::write(&path, content).unwrap();
        assert_eq!(String::from_utf8(stand_in(&path).unwrap()).unwrap(), content);
    }
}

proptest! {
    #![proptest_config(Config { cases: 300, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Config::default() })]

    #[test]
    fn whatever_else_a_file_holds_its_secret_is_found(
        noise in r#"(TOKEN|://|PRIVATE KEY|-----BEGIN |-----END |: |\$\{|[<>\]="'`#;:@%\\{}\[ é🦀a1\r\n-]){0,30}"#
    ) {
        for name in [".env", ".npmrc", "a.yaml", "a.toml", "a.json", ".netrc", ".pgpass", "other", "a.xml", "a.tfvars", ".history"] {
            let found = values(name, format!("TOKEN=fake-Zq81x\n{noise}"));
            let is_assigned = matches!(name, ".env" | ".npmrc" | "a.toml" | "a.json");
            prop_assert!(found.contains("fake-Zq81x") || !is_assigned, "{name}: {found}");
        }
    }
}
