//! Real package managers install from a mirror without leaving the sandbox, and keep their caches.
//! `tests/days` has pip and npm. The ignored tests need further toolchains on PATH;
//! `.ci/toolchains` installs those and runs them.

use serde_json::json;

use crate::mocks::{WebServer, in_private_network};
use crate::support::{Client, Scratch, run};
use crate::{ALLOW, Sandbox};

/// The sandbox's caches are in the state root, so the real HOME stays as it is.
fn serve(scratch: &Scratch) -> Client {
    scratch.configure(&format!("{ALLOW}tools: {{wait-seconds: 110}}"));
    crate::toolchains::serve_at_home(scratch)
}

/// Serves the folder `mirror`, which `script` fills, as `packages.test`.
fn mirror(scratch: &Scratch, script: &str) -> WebServer {
    let folder = scratch.mkdir(scratch.root.join("mirror"));
    run(scratch.command("sh").args(["-ec", script]).current_dir(&folder), "").ok();
    WebServer::mirror(folder)
}

/// Serves the real packages that `tests/days/fill_mirror.py` has fetched.
fn mirror_of_the_registries() -> WebServer {
    WebServer::mirror(std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("mirror"))
}

/// Runs `install`, which fails for want of the host, approves that one request, and runs it again.
#[track_caller]
fn after_one_decision(scratch: &Scratch, server: &mut Client, install: &str) -> String {
    let refused = server.inside(install).outcome("COMMAND_FAILED");
    assert!(refused["refused_hosts"].to_string().contains("packages.test"), "{refused}");
    assert_eq!(scratch.requests().len(), 1);
    scratch.approve(&refused.request_id()).ok();
    server.can(install)
}

#[test]
fn npm_asks_for_no_host_to_look_for_its_own_update() {
    in_private_network(|| {
        let scratch = Scratch::new();
        scratch.write("package.json", r#"{"scripts": {"test": "sleep 2"}}"#);
        // The check is on by default, but a system's own npmrc may turn it off.
        scratch.write(".npmrc", "update-notifier=true\nregistry=http://packages.test/npm/\n");
        let mut server = serve(&scratch);
        server.can("npm test");
        assert_eq!(scratch.requests().len(), 0);
    });
}

#[test]
fn cargo_downloads_a_crate_once() {
    in_private_network(|| {
        let scratch = Scratch::new();
        let registry = r#"mkdir -p demo-1.0.0/src de/mo; echo 'pub const WORD: &str = "installed";' > demo-1.0.0/src/lib.rs
            printf '[package]\nname = "demo"\nversion = "1.0.0"\nedition = "2021"\n' > demo-1.0.0/Cargo.toml
            tar czf demo.crate demo-1.0.0; echo '{"dl": "http://packages.test/{crate}.crate"}' > config.json
            echo '{"name": "demo", "vers": "1.0.0", "deps": [], "features": {}, "cksum": "'$(sha256sum demo.crate | cut -c-64)'"}' > de/mo/demo"#;
        scratch.write(
            ".cargo/config.toml",
            "[registries.test]\nindex = \"sparse+http://packages.test/\"\n[net]\nretry = 0\n",
        );
        scratch.write("Cargo.toml", "[package]\nname = \"app\"\nedition = \"2021\"\n[dependencies]\ndemo = { version = \"1\", registry = \"test\" }\n");
        scratch.write("src/main.rs", "fn main() { println!(\"{}\", demo::WORD) }\n");
        let (_mirror, mut server) = (mirror(&scratch, registry), serve(&scratch));
        assert_eq!(after_one_decision(&scratch, &mut server, "cargo run -q"), "installed\n");
        let again = serve(&scratch).can("cargo run 2>&1");
        assert!(!again.contains("Download") && !again.contains("Compiling"), "{again}");
    });
}

#[test]
#[ignore = "needs pnpm"]
fn pnpm_installs() {
    in_private_network(|| {
        let scratch = Scratch::new();
        scratch.write("package.json", "{}");
        scratch
            .write(".npmrc", "registry=http://packages.test/npm/\nfetch-retries=0\naudit=false\n");
        let (_mirror, mut server) = (mirror_of_the_registries(), serve(&scratch));
        after_one_decision(&scratch, &mut server, "pnpm add picocolors");
        assert_eq!(server.can("node -p 'typeof require(\"picocolors\").red'"), "function\n");
        assert_eq!(
            Vec::from_iter(scratch.tree().into_keys().filter(|path| path.contains("store"))),
            [""; 0]
        );
    });
}

#[test]
#[ignore = "needs uv"]
fn uvx_runs_a_tool() {
    in_private_network(|| {
        let scratch = Scratch::new();
        let (_mirror, mut server) = (mirror_of_the_registries(), serve(&scratch));
        let tool = "uvx -q --python /usr/bin/python3 --default-index http://packages.test/pip ruff --version";
        assert!(after_one_decision(&scratch, &mut server, tool).starts_with("ruff 0."));
    });
}

#[test]
#[ignore = "needs go"]
fn go_downloads_a_module_and_caches_its_tests() {
    in_private_network(|| {
        let scratch = Scratch::new();
        let module = r#"mkdir -p demo.test/m@v1.0.0; echo 'module demo.test/m' > demo.test/m@v1.0.0/go.mod
            printf 'package m\nconst Word = "installed"\n' > demo.test/m@v1.0.0/m.go
            /usr/bin/python3 -c 'import glob, zipfile; z = zipfile.ZipFile("m.zip", "w"); [z.write(f) for f in glob.glob("demo.test/*/*")]; z.close()'
            mkdir -p demo.test/m/@v; cd demo.test/m/@v; mv ../../../m.zip v1.0.0.zip
            cp ../../m@v1.0.0/go.mod v1.0.0.mod; echo '{"Version": "v1.0.0"}' > v1.0.0.info"#;
        scratch.write("go.mod", "module app\ngo 1.21\nrequire demo.test/m v1.0.0\n");
        scratch.write("a_test.go", "package app\nimport (\"testing\"; \"demo.test/m\")\nfunc TestIt(t *testing.T) { t.Log(m.Word) }\n");
        let (_mirror, mut server) = (mirror(&scratch, module), serve(&scratch));
        after_one_decision(
            &scratch,
            &mut server,
            "GOPROXY=http://packages.test GONOSUMDB=demo.test go mod tidy",
        );
        succeeds_in_time(&mut server, "go test -vet=off ./...");
        assert!(serve(&scratch).can("go test -vet=off ./...").contains("(cached)"));
    });
}

#[test]
#[ignore = "needs gradle"]
fn gradle_resolves_a_dependency() {
    in_private_network(|| {
        let scratch =
            Scratch::with_config(&format!("{ALLOW}sandbox: {{network: [packages.test]}}"));
        let jar = "mkdir -p demo/demo/1.0; echo installed > demo/demo/1.0/demo-1.0.jar";
        scratch.write("settings.gradle", "");
        scratch.write(
            "build.gradle",
            "repositories { maven { url = 'http://packages.test'; allowInsecureProtocol = true; \
             metadataSources { artifact() } } }\nconfigurations { demo }\ndependencies { demo 'demo:demo:1.0' }\n\
             tasks.register('fetch', Copy) { from configurations.demo; into 'lib' }\n",
        );
        let _mirror = mirror(&scratch, jar);
        succeeds_in_time(&mut crate::toolchains::serve_at_home(&scratch), "gradle fetch");
        assert_eq!(scratch.read("lib/demo-1.0.jar"), "installed\n");
    });
}

#[test]
#[ignore = "needs dotnet"]
fn dotnet_builds_and_runs() {
    in_private_network(|| {
        let scratch = Scratch::new();
        scratch.write(
            "nuget.config",
            "<configuration><packageSources><clear/></packageSources></configuration>",
        );
        let build =
            "dotnet new console --name app && dotnet run --project app -p:UseAppHost=false > said";
        succeeds_in_time(&mut serve(&scratch), build);
        assert!(scratch.read("said").ends_with("Hello, World!\n"));
    });
}

/// For a first build, which can take minutes.
#[track_caller]
fn succeeds_in_time(server: &mut Client, line: &str) {
    let first = server.call("execute_command", json!({"command": line, "timeoutMs": 1_200_000}));
    let wait = json!({"execution_id": first.text("executionId"), "wait_seconds": 50});
    let mut last = server.call("shell_output", wait.clone());
    while last["exit"].is_null() {
        last = server.call("shell_output", wait.clone());
    }
    assert!(last["exit"]["code"] == 0 && last["sandboxed"] == true, "{last}");
}
