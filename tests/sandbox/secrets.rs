//! What a sandboxed command sees of secret files.

use serde_json::json;

use super::files::elsewhere;
use super::{Sandbox, scratch};

#[test]
fn a_masked_npmrc_keeps_its_settings() {
    let scratch = scratch();
    scratch.write("package.json", "{}");
    scratch.write(".npmrc", "legacy-peer-deps=true\r\n//r.example/:_authToken=fake-Zq81x\r\n");
    let mut server = scratch.serve();
    assert_eq!(server.can("npm config get legacy-peer-deps"), "true\n");
    assert_eq!(server.can("grep -c Zq81x .npmrc || true"), "0\n");
}

#[test]
fn a_masked_dotenv_keeps_its_keys_and_plain_settings() {
    let scratch = scratch();
    scratch.write(".env", "PORT=3000\nexport PASS=abc\nTOKEN='fake-Zq81x' # mine\n");
    let printed = scratch.serve().can(". ./.env; echo $PORT $PASS $TOKEN");
    assert_eq!(printed, "3000 toolhub-masked toolhub-masked\n");
}

#[test]
fn a_build_that_holds_a_placeholder_does_not_replace_the_real_one() {
    let scratch = scratch();
    scratch.write(".gitignore", ".env\ndist\nbuild\n");
    scratch.commit("Start");
    scratch.write(".env", "TOKEN=fake-Zq81x\n");
    scratch.write("dist/app.js", "key=fake-Zq81x\n");
    scratch.write("query-cache/index.js", "");
    let (before, mut server) = (scratch.tree(), scratch.serve());
    for (build, path) in [
        (". ./.env; echo key=$TOKEN > dist/app.js", "dist/app.js"),
        ("rm -r dist; mkdir -p dist/a; cp .env dist/a/.env", "dist/a/.env"),
        ("mkdir query-cache/dist; cp .env query-cache/dist/a", "query-cache/dist/a"),
        ("mkdir build; mv .env build/settings", "build/settings"),
    ] {
        server.inside(build).outcome("CHANGES_REFUSED").says(path).says("sandboxed: false");
        assert!(scratch.tree() == before, "{build}");
    }
    let deep = format!("mkdir -p build/{}", "d/".repeat(100));
    server.inside(&deep).outcome("CHANGES_REFUSED").says("nested too deeply");
    server.can(". ./.env; mkdir dist/cache; echo $TOKEN > dist/cache/inputs; echo a > dist/a.js");
    assert_eq!(scratch.read("dist/a.js"), "a\n");
}

#[test]
fn a_secret_in_a_file_that_still_waits_for_approval_is_masked() {
    let scratch = scratch();
    let reply = scratch.serve().inside("echo KEY=fake-Nw$((40 + 2))x | tee .env");
    let reply = reply.outcome("CHANGES_PENDING");
    assert_eq!(reply["stdout"], "KEY=[toolhub-masked]\n");
    let page = scratch.serve().call("shell_output", json!({"execution_id": reply["execution_id"]}));
    assert_eq!(page["output"], "KEY=[toolhub-masked]\n");
}

#[test]
fn a_secret_that_a_staged_command_makes_is_masked_while_it_runs() {
    crate::support::secrets::assert_a_new_secret_is_masked_while_its_command_runs(
        "sandboxed: true",
    );
}

#[test]
fn a_secret_file_in_a_readable_folder_is_masked_and_its_values_are_known() {
    let (scratch, library) = (scratch(), elsewhere());
    let folder = library.path().display();
    scratch.write(library.path().join("app/.env"), "PORT=3000\nTOKEN=fake-Zq81x\n");
    scratch.write(library.path().join("server.key"), "fake-Key81x\n");
    scratch.write(library.path().join("notes"), "fake-Zq81x\n");
    scratch.configure(&format!(
        "execution: {{default-action: allow}}\nfilesystem: {{readable: ['{folder}']}}"
    ));
    let mut server = scratch.serve();
    let printed =
        server.can(&format!(". {folder}/app/.env; echo $PORT $TOKEN; cat {folder}/notes"));
    assert_eq!(printed, "3000 toolhub-masked\n[toolhub-masked]\n");
    server.only_outside(&format!("grep -q Key81x {folder}/server.key"));
}

#[test]
fn a_copied_sample_makes_nothing_secret() {
    let scratch = scratch();
    scratch.write(".env.example", "SITE=https://example.com\n");
    let reply = scratch.serve().inside("cp .env.example .env; cat .env.example");
    assert_eq!(reply.outcome("CHANGES_PENDING")["stdout"], "SITE=https://example.com\n");
}
