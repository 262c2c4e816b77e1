//! Starts the server as a client would, and sees whether it answers.

use std::io::{self, Read, Write};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use crate::admin::install::entry::ServerEntry;
use crate::base::VERSION;

const TIMEOUT: Duration = Duration::from_secs(30);

/// The number of tools that the server lists, or what went wrong.
pub(super) fn count_tools(entry: &ServerEntry) -> Result<usize, String> {
    let said = exchange_frames(entry).map_err(|error| error.to_string())?;
    let frames = || said.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let result =
        |id: u8| frames().find(|frame| frame["id"] == id).map(|mut frame| frame["result"].take());
    let (greeting, listing) = (result(1).unwrap_or_default(), result(2).unwrap_or_default());
    match (greeting["serverInfo"]["version"].as_str(), listing["tools"].as_array()) {
        (Some(VERSION), Some(tools)) => Ok(tools.len()),
        (Some(other), Some(_)) => {
            Err(format!("it is version {other}, and this program is {VERSION}"))
        }
        _ => Err(format!("it said {:?}", format!("{:.300}", said.trim()))),
    }
}

/// All that the server writes, to either stream, in answer to a handshake and `tools/list`.
fn exchange_frames(entry: &ServerEntry) -> io::Result<String> {
    let hello = json!({
        "protocolVersion": "2025-11-25",
        "capabilities": {},
        "clientInfo": {"name": "doctor", "version": VERSION},
    });
    let frames = [
        json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}),
        json!({"jsonrpc": "2.0", "method": "notifications/initialized"}),
        json!({"jsonrpc": "2.0", "id": 2, "method": "tools/list"}),
    ];
    let (mut output, writer) = io::pipe()?;
    let mut server = (Command::new(&entry.command).args(&entry.args))
        .stdin(Stdio::piped())
        .stdout(writer.try_clone()?)
        .stderr(writer)
        .spawn()?;
    if let Some(mut input) = server.stdin.take() {
        // If it has quit already, what it said is the better explanation.
        let _ = frames.iter().try_for_each(|frame| writeln!(input, "{frame}"));
    }
    let (send, receive) = mpsc::channel();
    thread::spawn(move || {
        let mut said = String::new();
        send.send(output.read_to_string(&mut said).map(|_| said))
    });
    let said = receive.recv_timeout(TIMEOUT);
    server.kill().and_then(|()| server.wait())?;
    said.map_err(|_| io::Error::other(format!("no answer came in {} seconds", TIMEOUT.as_secs())))?
}
