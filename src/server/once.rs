//! `mcp-toolhub call`: one call through the same dispatch and gate that a client's would take.

use std::io::{self, Write};
use std::process::ExitCode;

use serde_json::{Map, Value, json};

use super::state::{Lifetime, Server};
use crate::base::{Failure, escape};
use crate::mcp::Revision;
use crate::rpc::{self, Frame};
use crate::sys::{self, WaitSet};

pub(super) fn call(mut server: Server, tool: &str, arguments: &str) -> Result<ExitCode, Failure> {
    let arguments: Map<String, Value> = serde_json::from_str(arguments).map_err(|error| {
        Failure::Usage(format!(
            "The arguments must be one JSON object, such as '{{\"path\":\"README.md\"}}': {error}."
        ))
    })?;
    server.lifetime = Lifetime::OneCall;
    let version = Revision::V2025_11_25.name();
    exchange(&mut server, "initialize", &json!({"protocolVersion": version}))?;
    let result =
        exchange(&mut server, "tools/call", &json!({"name": tool, "arguments": arguments}))?;
    server.shut_down();
    writeln!(io::stdout(), "{}", escape::text(&format!("{:#}", result["structuredContent"])))?;
    Ok(if result["isError"] == true { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

/// Sends one request and runs the server until it is answered.
fn exchange(server: &mut Server, method: &str, params: &Value) -> Result<Value, Failure> {
    let request = json!({"jsonrpc": "2.0", "id": 0, "method": method, "params": params});
    server.receive(rpc::parse(&Frame::Line(request.to_string().as_bytes())));
    server.advance();
    while server.unanswered() > 0 {
        let mut set = WaitSet::for_loop();
        server.watch(&mut set);
        set.wait();
        if sys::termination_requested() { server.shut_down() } else { server.advance() }
    }
    let mut last = Ok(Value::Null);
    server.outbox.drain(|frames| {
        let line = frames.trim_ascii_end().rsplit(|&byte| byte == b'\n').next();
        last = serde_json::from_slice(line.unwrap_or_default());
    });
    let mut response = last.map_err(io::Error::from)?;
    match response["error"]["message"].as_str() {
        Some(message) => Err(Failure::Usage(escape::line(message).into_owned())),
        None => Ok(response["result"].take()),
    }
}
