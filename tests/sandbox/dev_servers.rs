//! One server's commands share a loopback and a `/tmp`, and `forward` lets the person in.

use serde_json::json;

use crate::mocks::{Forward, in_private_network};
use crate::support::{Scratch, run, wait_until};
use crate::{ALLOW, Sandbox, scratch};

#[test]
fn a_dev_server_serves_an_edit_to_the_next_command_and_to_the_person() {
    in_private_network(|| {
        let scratch = scratch();
        scratch.write("index.html", "old\n");
        let mut server = scratch.serve();
        let serve = json!({"command": "/usr/bin/python3 -m http.server -b 127.0.0.1 5173", "background": true});
        let status =
            json!({"execution_id": server.call("execute_command", serve).text("executionId")});
        wait_until("its port", || {
            server.call("shell_output", status.clone())["listening_ports"] == json!([5173])
        });
        assert_eq!(server.can("curl -sS localhost:5173 0.0.0.0:5173"), "old\nold\n");
        server.can("echo new > index.html");
        assert_eq!(server.can("curl -sS localhost:5173"), "new\n");
        scratch.serve().inside("curl -sS localhost:5173").outcome("COMMAND_FAILED");

        let browse = || run(scratch.command("curl").args(["-sS", "127.0.0.1:5173"]), "");
        browse().exits(7);
        let _forward = Forward::start(&scratch, 5173);
        assert_eq!(browse().ok().stdout, "new\n");
        let listeners = std::fs::read_to_string("/proc/net/tcp").unwrap();
        assert!(listeners.contains("0100007F:1435 00000000:0000 0A"), "{listeners}");
    });
}

#[test]
fn tmp_lasts_as_long_as_the_server_and_caches_last_longer() {
    let scratch = scratch();
    let mut first = scratch.serve();
    first.can("echo kept | tee /tmp/x > ~/.cache/x; chmod 0 /tmp");
    assert_eq!(
        first.can("cat /tmp/x; stat -fc %T /tmp"),
        format!("kept\n{}", first.can("stat -fc %T ~/.cache"))
    );
    first.kill();
    let mut second = scratch.serve();
    assert_eq!(second.can("cat ~/.cache/x; test ! -e /tmp/x"), "kept\n");
    assert!(!scratch.exists(scratch.home.join(".cache")));
    let areas = || std::fs::read_dir(scratch.state.join("sandbox/servers")).unwrap().count();
    wait_until("the dead server's /tmp to go", || areas() == 1);
    second.finish();
    assert_eq!(areas(), 0);
}

#[test]
fn the_persons_downloads_are_read_and_added_to_but_never_written() {
    let scratch = scratch();
    let theirs = scratch.write(scratch.home.join(".cargo/registry/theirs"), "theirs\n");
    scratch.serve().can("cd ~/.cargo/registry; echo ours > ours; echo more >> theirs");
    assert_eq!(scratch.serve().can("cat ~/.cargo/registry/*"), "ours\ntheirs\nmore\n");
    assert_eq!(scratch.read(&theirs), "theirs\n");
    assert!(!scratch.exists(theirs.with_file_name("ours")));
}

#[test]
fn the_downloads_that_init_lists_are_read_and_tools_still_write_beside_them() {
    let scratch = Scratch::new();
    let listed = ".cargo/registry/src .cargo/git/checkouts go/pkg/mod .gradle/caches/modules-2 \
                  .m2/repository .nuget/packages";
    for folder in listed.split(' ').chain([".pub-cache/hosted"]) {
        scratch.write(scratch.home.join(folder).join("theirs"), "x");
    }
    scratch.admin(&["init", "--yes", "--client", "codex"]).ok().says(".pub-cache/hosted");
    let script = format!(
        "cd; cat .pub-cache/hosted/theirs; \
         for it in {listed}; do cat $it/theirs && mkdir $it/ours $it/../beside || exit; done"
    );
    assert_eq!(scratch.serve().can(&script), "xxxxxxx");
    assert!(!scratch.exists(scratch.home.join("go/pkg/mod/ours")));
}

#[test]
fn a_program_or_a_writable_folder_may_be_among_the_downloads() {
    let scratch = Scratch::new();
    let program = scratch.script(scratch.home.join(".gradle/wrapper/dist/bin/tool"), "echo ran");
    let folder = scratch.mkdir(scratch.home.join(".m2/repository/mine"));
    scratch.configure(&format!("{ALLOW}sandbox: {{writable: ['{}']}}", folder.display()));
    let mut server = scratch.serve();
    assert_eq!(server.call("shell_run", json!({"program": program})).text("stdout"), "ran\n");
    server.can("touch ~/.m2/repository/mine/made");
    assert!(folder.join("made").exists());
}

#[test]
fn a_program_that_was_built_in_tmp_runs_by_its_path() {
    let scratch = scratch();
    let mut server = scratch.serve();
    let program = format!("/tmp/{}-echo", scratch.root.file_name().unwrap().display());
    server.can(&format!("cp /bin/echo {program}"));
    let reply = server.call("execute_command", json!({"command": format!("{program} built")}));
    assert_eq!(reply.outcome("SUCCEEDED").text("output"), "built\n");
}

#[test]
fn caches_past_the_retention_are_removed() {
    let scratch = scratch();
    scratch.serve().can("head -c 3000000 /dev/zero > ~/.cache/large");
    scratch.configure("retention: {max-mib: 1}");
    let _ = std::fs::remove_file(scratch.state.join("sandbox/pruned"));
    let _next = scratch.serve();
    wait_until("the cache to go", || {
        !scratch.exists(scratch.state.join("sandbox/caches/cache/large"))
    });
}

#[test]
fn a_link_in_a_lasting_folder_redirects_no_later_mount() {
    let scratch = scratch();
    let mut server = scratch.serve();
    let outside = scratch.mkdir("../outside");
    server.can(&format!("ln -s /oldroot{} ~/.cache/node", outside.display()));
    scratch.write(scratch.home.join(".cache/node/corepack/tool"), "tool\n");
    assert_eq!(server.can("cat ~/.cache/node/corepack/tool"), "tool\n");
    assert_eq!(std::fs::read_dir(outside).unwrap().count(), 0);
}
