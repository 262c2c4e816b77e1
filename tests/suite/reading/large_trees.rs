//! A tree that is large enough to be indexed and watched is never stale.

use std::fs;

use super::*;
use crate::support::wait_until;

#[test]
fn changes_show_at_once_even_if_they_overflow_the_queue_or_no_server_runs() {
    let scratch = Scratch::new();
    scratch.git_init();
    let path = |number: usize| format!("d{}/{number}.txt", number % 40);
    for number in 0..4400 {
        scratch.write(path(number), format!("alpha {number}\n"));
    }
    scratch.commit("Start");
    let found = |server: &mut Client, word: &str| {
        let search = json!({"pattern": word, "output": "files"});
        server.call(SEARCH, search).ok().text("matches").to_owned()
    };
    let mut server = scratch.serve();
    wait_until("the index is written", || {
        assert_eq!(found(&mut server, "omega"), "");
        scratch.state.join("index/base").exists()
    });
    let overwrite = |number: usize, word: &str| {
        let file = fs::File::options().write(true).open(scratch.path(path(number))).unwrap();
        let modified = file.metadata().unwrap().modified().unwrap();
        std::io::Write::write_all(&mut &file, word.as_bytes()).unwrap();
        file.set_modified(modified).unwrap();
    };
    for number in 0..20 {
        overwrite(number, "omega");
        assert_eq!(found(&mut server, &format!("omega {number}$")), path(number) + "\n");
        scratch.write(format!("new{number}/deep/made.rs"), "");
        assert_eq!(paths(&server.call(FIND, json!({"glob": "made.*"}))).len(), number + 1);
    }

    // Each process's events are queued apart, so four make more than the kernel keeps.
    server.signal(crate::support::Signal::STOP);
    scratch.git(&["rm", "-rqf", "d1", "d2"]);
    scratch.git(&["checkout", "HEAD", "."]);
    for _ in 0..4 {
        let mut touch = scratch.command("sh");
        crate::support::run(
            touch.current_dir(&scratch.workspace).args(["-c", "chmod u+w d*/*"]),
            "",
        )
        .ok();
    }
    overwrite(77, "delta");
    server.signal(crate::support::Signal::CONT);
    assert_eq!(found(&mut server, "delta"), path(77) + "\n");
    assert_eq!(found(&mut server, "alpha 1$"), path(1) + "\n");
    server.finish();

    overwrite(78, "sigma");
    assert_eq!(found(&mut scratch.serve(), "sigma"), path(78) + "\n");
}
