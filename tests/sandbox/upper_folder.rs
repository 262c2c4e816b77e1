//! Whatever a command leaves in its upper folder gives a right result or a clear refusal.

use std::os::unix::fs::MetadataExt;

use crate::support::run;
use crate::{Sandbox, assert_no_staging_folder, scratch, serve_unprivileged};

#[test]
fn what_cannot_be_reviewed_is_refused_by_name_and_leaves_nothing() {
    let scratch = scratch();
    let mut server = serve_unprivileged(&scratch);
    for (script, cause) in [
        ("mkdir -p closed/in; touch closed/in/a; chmod 0 closed/in closed", "closed has mode 0000"),
        ("touch closed; chmod 0 closed", "closed has mode 0000"),
        ("touch $(printf 'caf\\351')", "not UTF-8"),
        ("truncate -s 1T sparse", "sparse file"),
        ("mkdir -p $(printf 'd/%.0s' $(seq 1500))", "folders deep"),
    ] {
        server.inside(&format!("touch plain; {script}")).outcome("CHANGES_REFUSED").says(cause);
        assert!(scratch.tree().is_empty(), "{script}");
        assert_no_staging_folder(&scratch);
    }
}

#[test]
fn a_disposable_folder_may_hold_any_of_it() {
    let scratch = scratch();
    let mut server = serve_unprivileged(&scratch);
    for name in ["new", "merged"] {
        server.can(&format!(
            "mkdir -p node_modules/{name}/in; cd node_modules; touch $(printf '{name}\\351'); \
             truncate -s 1T {name}.sparse; chmod 0 {name}/in {name}"
        ));
        assert_eq!(
            scratch.path(format!("node_modules/{name}.sparse")).metadata().unwrap().len(),
            1 << 40
        );
    }
    run(scratch.command("chmod").args(["-R", "u+rwx"]).arg(&scratch.workspace), "").ok();
    server.can("rm -r node_modules");
    assert!(scratch.tree().is_empty());
    assert_no_staging_folder(&scratch);
}

#[test]
fn a_socket_or_pipe_is_left_out_and_named() {
    let scratch = scratch();
    scratch.write("was-a-file", "old\n");
    let bind = "/usr/bin/python3 -c 'from socket import *; socket(AF_UNIX).bind(\"socket\")'";
    let script = format!("{bind}; rm was-a-file; mkfifo was-a-file; touch plain");
    scratch.serve().inside(&script).outcome("SUCCEEDED").says("do not land: socket, was-a-file");
    assert_eq!(Vec::from_iter(scratch.tree().into_keys()), ["plain"]);
}

#[test]
fn nothing_lands_through_a_link() {
    let scratch = scratch();
    let outside = scratch.write("../outside/a", "outside\n").parent().unwrap().to_owned();
    let mut server = scratch.serve();
    for name in ["folder", "node_modules"] {
        server.can(&format!("ln -s {} {name}", outside.display()));
        assert_eq!(scratch.path(name).read_link().unwrap(), outside);
        server.can(&format!("rm {name}; mkdir {name}; echo inside > {name}/a"));
        assert_eq!(scratch.read(format!("{name}/a")), "inside\n");
        server.can(&format!("rm -r {name}; ln -s {} {name}", outside.display()));
    }
    assert_eq!(scratch.read("../outside/a"), "outside\n");
}

#[test]
fn a_judged_file_keeps_no_other_name_in_a_disposable_folder() {
    let scratch = scratch();
    scratch.serve().can("mkdir node_modules; echo x > judged; ln judged node_modules/alias");
    assert_eq!(scratch.path("judged").metadata().unwrap().nlink(), 1);
}

#[test]
fn every_name_of_a_hard_linked_file_keeps_its_mode() {
    let scratch = scratch();
    let link = "ln old a; mkdir node_modules; echo x > b; ln b c; ln b node_modules/d; chmod 444 b";
    let mut server = serve_unprivileged(&scratch);
    server.can("echo old > old; chmod 444 old");
    server.can(link);
    for path in ["old", "a", "b", "c", "node_modules/d"] {
        assert_eq!(scratch.mode(path), 0o444, "{path}");
    }
}

#[test]
fn times_and_modes_land_and_the_top_folder_keeps_its_mode() {
    let scratch = scratch();
    scratch.write("kept", "same\n");
    scratch.mkdir("folder");
    let top = scratch.mode(".");
    let script =
        "echo x > made; touch -d @1000000 made kept; chmod 444 made; chmod 750 folder; chmod 311 .";
    serve_unprivileged(&scratch).can(script);
    for name in ["made", "kept"] {
        assert_eq!(scratch.path(name).metadata().unwrap().mtime(), 1_000_000);
    }
    assert_eq!(["made", "folder", "."].map(|name| scratch.mode(name)), [0o444, 0o750, top]);
}
