//! What a sandboxed command can reach beyond files. Every listener here is the test's own.

use std::net::TcpListener;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};

use serde_json::json;

use crate::support::{Client, Scratch, binary, processes_matching, wait_until};
use crate::{ALLOW, Sandbox, direct, scratch, serve_with_landlock};

fn python(code: &str) -> String {
    shlex::try_join(["/usr/bin/python3", "-c", &format!("from socket import *\n{code}")]).unwrap()
}

#[test]
fn it_reaches_loopback_only_if_the_network_is_granted() {
    let scratch = scratch();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let connect = python(&format!(
        "create_connection(('127.0.0.1', {}))",
        listener.local_addr().unwrap().port()
    ));
    let mut server = scratch.serve();
    server.only_outside(&connect);
    server.can(&python("s = create_server(('127.0.0.1', 0)); create_connection(s.getsockname())"));
    scratch.configure(&format!("{ALLOW}sandbox: {{network: true}}"));
    server.can(&connect);
}

/// The sockets are where the command can see them: in the real workspace, and in a granted folder.
fn outside_unix_sockets_are_out_of_reach(network: bool, serve: impl Fn(&Scratch) -> Client) {
    let scratch = Scratch::new();
    let granted = scratch.mkdir(scratch.root.join("granted"));
    let sandbox = format!("{{network: {network}, readable: ['{}']}}", granted.display());
    scratch.configure(&format!("{ALLOW}sandbox: {sandbox}"));
    let name = scratch.root.to_str().unwrap();
    let _streams =
        ["stream", "../granted/stream"].map(|path| UnixListener::bind(scratch.path(path)).unwrap());
    let _datagram = UnixDatagram::bind(scratch.path("datagram")).unwrap();
    let _abstract =
        UnixListener::bind_addr(&SocketAddr::from_abstract_name(name).unwrap()).unwrap();
    let mut server = serve(&scratch);
    for code in [
        "socket(AF_UNIX).connect('stream')",
        "socket(AF_UNIX).connect('../granted/stream')",
        &format!("socket(AF_UNIX).connect('\\0{name}')"),
        "pair = socketpair(AF_UNIX, SOCK_DGRAM); pair[0].sendto(b'x', 'datagram')",
        "pair = socketpair(AF_UNIX, SOCK_RAW); pair[0].sendto(b'x', 'datagram')",
    ] {
        server.inside(&python(code)).outcome("COMMAND_FAILED");
        server.not_directly(&python(code));
    }
    server.can(&python("a, b = socketpair(); a.send(b'x'); b.recv(1)"));
}

#[test]
fn it_reaches_no_outside_unix_socket() {
    for network in [false, true] {
        outside_unix_sockets_are_out_of_reach(network, Scratch::serve);
    }
}

#[test]
fn it_reaches_none_under_an_older_landlock_either() {
    for (version, network) in [(0, false), (2, true), (6, true)] {
        outside_unix_sockets_are_out_of_reach(network, |scratch| {
            serve_with_landlock(scratch, version)
        });
    }
}

fn own_unix_sockets_work(server: &mut Client) {
    server.can(&python(
        "s = socket(AF_UNIX); s.bind('/tmp/s'); s.listen(); socket(AF_UNIX).connect('/tmp/s')",
    ));
    server
        .can(&python("import multiprocessing; assert multiprocessing.Manager().list([1])[0] == 1"));
}

#[test]
fn its_own_unix_sockets_work() {
    own_unix_sockets_work(&mut scratch().serve());
}

#[test]
fn its_own_work_under_an_older_landlock_too() {
    for version in [0, 1, 2] {
        own_unix_sockets_work(&mut serve_with_landlock(&scratch(), version));
    }
}

/// The kernel does not limit root.
#[test]
fn its_processes_are_bounded() {
    let scratch = Scratch::with_config(&format!("{ALLOW}sandbox: {{max-processes: 40}}"));
    let mut server = crate::serve_unprivileged(&scratch);
    let start = |count| format!("for i in $(seq {count}); do sleep 99 & done");
    server.inside(&start(60)).outcome("COMMAND_FAILED").says("`sandbox.max-processes`");
    server.can(&start(20));
}

#[test]
fn it_can_neither_signal_nor_see_the_server() {
    let scratch = scratch();
    let mut server = scratch.serve();
    let pid = server.pid();
    server.only_outside(&format!("kill -CONT {pid}"));
    server.only_outside(&format!("grep -q TOOLHUB_STATE_ROOT /proc/{pid}/environ"));
}

#[test]
fn it_cannot_approve_a_request() {
    let admin = binary("mcp-toolhub-admin");
    let scratch =
        Scratch::with_config(&format!("{ALLOW}sandbox: {{readable: ['{}']}}", admin.display()));
    let mut server = scratch.serve();
    let request = server.ask("filesystem_write_file", json!({"path": ".envrc", "content": "x"}));
    let roots =
        format!("--workspace {} --state {}", scratch.workspace.display(), scratch.state.display());
    let approve = format!("env -u TOOLHUB_CHILD {} {roots} approve {request}", admin.display());
    let under_a_pty = format!("echo APPROVE | script -qec '{approve}' /dev/null");
    server.can(&format!("script -qec '{} --version' /dev/null", admin.display()));
    server.inside(&under_a_pty).outcome("COMMAND_FAILED");
    server
        .inside(&format!("sed -i s/PENDING/APPROVED/ {}/approvals.json", scratch.state.display()))
        .outcome("COMMAND_FAILED");
    assert_eq!(scratch.requests()[0]["status"], "PENDING");

    // The admin program refuses any child of a server, so the control is the person's own shell.
    crate::support::run(scratch.command("sh").args(["-c", &under_a_pty]), "").ok();
    assert_eq!(scratch.requests()[0]["status"], "APPROVED");
}

#[test]
fn nothing_outlives_the_call_or_a_killed_server() {
    let scratch = scratch();
    let marker = format!("{}/daemon", scratch.root.display());
    scratch.write("daemon.sh", format!("setsid sh -c 'touch up; until [ -e down ]; do sleep 0.02; done' {marker} >/dev/null 2>&1 &\nuntil [ -e up ]; do sleep 0.02; done\n"));
    let mut server = scratch.serve();
    server.can("sh daemon.sh");
    assert_eq!(processes_matching(&marker), [0; 0]);

    std::fs::remove_file(scratch.path("up")).unwrap();
    server.begin_call("shell_run", direct("sh daemon.sh; sleep 99"));
    wait_until("the daemon", || scratch.exists("up"));
    assert!(!processes_matching(&marker).is_empty());
    server.kill();
    wait_until("the daemon to go", || processes_matching(&marker).is_empty());

    // The control: left to itself, the daemon outlives what started it.
    std::fs::remove_file(scratch.path("up")).unwrap();
    crate::support::run(scratch.command("sh").arg("daemon.sh").current_dir(&scratch.workspace), "")
        .ok();
    let survivors = processes_matching(&marker);
    scratch.write("down", "");
    wait_until("the daemon to go", || processes_matching(&marker).is_empty());
    assert!(!survivors.is_empty());
}

#[test]
fn a_supplied_variable_acts_only_inside() {
    let scratch = Scratch::with_config(
        "execution: {commands: [{command: 'true', action: allow, env: [LD_DEBUG, LD_DEBUG_OUTPUT]}]}",
    );
    let arguments = json!({"command": "true", "env": {"LD_DEBUG": "libs", "LD_DEBUG_OUTPUT": scratch.home.join("trace")}});
    let traces = || std::fs::read_dir(&scratch.home).unwrap().count();
    let mut server = scratch.serve();
    assert_eq!(
        server.call("execute_command", arguments.clone()).outcome("SUCCEEDED")["sandboxed"],
        true
    );
    assert_eq!(traces(), 0);
    let mut arguments = arguments;
    arguments["sandboxed"] = false.into();
    server.call_approved("execute_command", arguments).outcome("SUCCEEDED");
    assert_eq!(traces(), 1);
}

#[test]
fn arguments_exit_codes_and_signals_are_as_outside() {
    let scratch = scratch();
    scratch.mkdir("sub");
    let mut server = scratch.serve();
    let reply = server.call(
        "shell_run",
        json!({"program": "printf", "args": ["[%s]", "--bind", "", "a b"], "cwd": "sub"}),
    );
    assert_eq!(reply.text("stdout"), "[--bind][][a b]");
    let adapted = "^(TMP|TEMP|GIT_|UV_|DO_NOT_TRACK|CHECKPOINT_)|proxy|telemetry|update_notifier|version_check";
    let script = &format!(
        "pwd; grep -E '^Sig(Ign|Blk)' /proc/self/status; env | grep -Eiv '{adapted}' | sort; echo e >&2; exit 1"
    );
    let (inside, outside) = (server.inside(script), server.outside(script));
    for field in ["stdout", "stderr", "returncode", "outcome"] {
        assert_eq!(inside[field], outside[field]);
    }
}

#[test]
fn a_result_says_that_a_daemon_was_ended() {
    let scratch = scratch();
    let mut server = scratch.serve();
    let daemon = "setsid sleep 999 >/dev/null 2>&1 &";
    server.inside(daemon).outcome("SUCCEEDED").says("1 process that it left running was ended");
    server.directly(&daemon.repeat(2)).says("2 processes that it left running were ended");
    let tidy = server.inside("true & wait; ! readlink /proc/1/exe && ! ls /proc/1/fd/0/");
    assert!(!tidy.outcome("SUCCEEDED").message().contains("left running"));
}

#[test]
fn with_too_few_descriptors_a_command_either_lands_or_is_refused_with_the_cause() {
    use crate::support::{LEGACY, binary};
    let scratch = Scratch::with_config(&format!("{ALLOW}sandbox: {{network: false}}"));
    scratch.write("a.txt", "a\n");
    scratch.commit("first");
    let mut limited = scratch.command("sh");
    limited.args(["-c", r#"ulimit -n 256 && exec "$0" serve"#]).arg(binary("mcp-toolhub"));
    let mut server = Client::start(&scratch, &mut limited).speaking(LEGACY);
    let begin =
        |number| server.begin_call("shell_run", crate::sh(&format!("sleep 3; echo > {number}")));
    let mut landed = 0;
    for (number, call) in (0..32).map(begin).collect::<Vec<_>>().into_iter().enumerate() {
        let reply = server.reply(call);
        if reply["executed"] == true {
            crate::support::wait_until("its file", || scratch.exists(number.to_string()));
            landed += 1;
        } else {
            reply.outcome("REFUSED").says("`ulimit -n`");
        }
    }
    assert_eq!(landed, 16);
}
