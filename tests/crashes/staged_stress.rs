//! Staged commands in races, and by the hundred.

use crate::commands::AUTO;
use crate::state::{AUTHOR, everything};
use crate::support::stress::{assert_flat, size, together};
use crate::support::{Client, Reply, Scratch, json, tree, wait_until};

const SERVERS: usize = 4;
const REVIEW: &str = "execution: {default-action: allow}";

fn staged(server: &mut Client, script: &str) -> Reply {
    let command = json!({"program": "sh", "args": ["-ec", format!("{AUTHOR}{script}")]});
    let reply = server.call("shell_run", command);
    assert_eq!(reply["changes"]["mode"], "staged", "{reply}");
    reply
}

fn wait_for_staging_folders_to_go(scratch: &Scratch) {
    wait_until("the staging folders to go", || tree(&scratch.state.join("store/held")).is_empty());
}

/// One round is three operations.
#[test]
fn racing_commands_land_whole_or_not_at_all_and_one_rewind_takes_all_back() {
    let scratch = Scratch::with_config(AUTO);
    scratch.write(".gitignore", "*.log\n");
    scratch.write("shared.log", "");
    scratch.commit("Start");
    let before = everything(&scratch);
    let landed = together(0..SERVERS, |number| {
        let (mut server, mut landed) = (scratch.serve(), [Vec::new(), Vec::new()]);
        for round in 0..size(2, 20) {
            let mark = format!("s{number}r{round}");
            let append = format!("echo {mark} >> shared.log; touch {mark}.log");
            let commit = format!("touch {mark}; git add {mark}; git commit -qm {mark}");
            for (kind, script, made) in
                [(0, append, format!("{mark}.log")), (1, commit, mark.clone())]
            {
                let reply = staged(&mut server, &script);
                let has_landed = reply["changes"]["state"] == "applied";
                assert_eq!(scratch.exists(made), has_landed, "{reply}");
                if reply.text("stderr").contains(".lock': File exists") {
                    // Git met another command's landing, as it would meet the person's git.
                    assert_eq!(reply["returncode"], 128, "{reply}");
                } else if has_landed {
                    reply.outcome("SUCCEEDED");
                    landed[kind].push(mark.clone());
                } else {
                    reply.outcome("CHANGES_REFUSED").fails("CONFLICT");
                }
            }
            scratch.admin(&["prune"]).ok();
        }
        landed
    });
    let commits = scratch.git(&["log", "--format=%s", "--grep=^s"]);
    for (kind, kept) in [scratch.read("shared.log"), commits].iter().enumerate() {
        let mut kept: Vec<_> = kept.lines().collect();
        let mut landed: Vec<_> = landed.iter().flat_map(|one| &one[kind]).collect();
        kept.sort();
        landed.sort();
        println!("{} of {} landed", landed.len(), SERVERS * size(2, 20));
        assert!(!kept.is_empty() && kept == landed, "{kept:?} {landed:?}");
    }
    assert_eq!(scratch.git(&["diff", "--name-only", "--diff-filter=DM", "HEAD"]), "");
    scratch.admin(&["rewind", "--since", "1d", "--yes"]).ok();
    assert_eq!(everything(&scratch), before);
}

/// One round is seven operations.
#[test]
fn changes_that_waited_land_once_whoever_resumes_or_prunes() {
    let scratch = Scratch::with_config(REVIEW);
    let mut servers = together(0..SERVERS, |_| scratch.serve());
    for round in 0..size(3, 30) {
        let asked = staged(&mut servers[round % SERVERS], "echo line >> log");
        let id = asked.outcome("CHANGES_PENDING").request_id();
        scratch.approve(&id);
        let replies = together(servers.iter_mut().map(Some).chain([None]), |server| {
            if server.is_none() {
                scratch.admin(&["prune"]).ok();
            }
            server.map(|server| server.resume(&id))
        });
        let (winners, losers): (Vec<_>, Vec<_>) =
            replies.into_iter().flatten().partition(|reply| !reply.is_error);
        assert_eq!(winners.len(), 1, "{winners:#?} {losers:#?}");
        losers.into_iter().for_each(|loser| drop(loser.outcome("APPROVAL_CONSUMED")));
        assert_eq!(scratch.read("log"), "line\n".repeat(round + 1));
    }
    wait_for_staging_folders_to_go(&scratch);
}

/// One round is two commands, and in every fifth a third one whose changes are rejected.
#[test]
fn staged_commands_leave_memory_descriptors_and_staging_folders_flat() {
    let scratch = Scratch::with_config(AUTO);
    assert_flat(&mut scratch.serve(), size(10, 100), |server, round| {
        let build = format!("echo {round} > a; mkdir -p node_modules; cp a node_modules/a");
        staged(server, &build).outcome("SUCCEEDED");
        // Every rejection is listed for an hour, which takes memory.
        if round % 5 == 0 {
            let id = staged(server, "touch .mcp.json").outcome("CHANGES_PENDING").request_id();
            scratch.admin(&["reject", &id]).ok();
            server.resume(&id).outcome("CHANGES_REFUSED");
        }
        assert_eq!(staged(server, "cat node_modules/a")["stdout"], format!("{round}\n"));
        wait_for_staging_folders_to_go(&scratch);
    });
}
