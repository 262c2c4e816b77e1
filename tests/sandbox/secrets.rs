//! What a sandboxed command sees of secret files.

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
