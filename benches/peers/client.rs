//! A lean MCP client. The clock runs from the first byte sent to the last byte received, and stops
//! before anything is parsed.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

pub struct Client {
    child: Child,
    output: BufReader<ChildStdout>,
    line: Vec<u8>,
    /// Whether it speaks 2026-07-28, with no handshake.
    stateless: bool,
    last_id: u64,
}

/// A result, and how long it took.
pub struct Timed {
    pub took: Duration,
    pub result: Value,
}

impl Client {
    pub fn start(command: &mut Command) -> Self {
        let mut client = Self::spawn(command, false);
        let info = json!({"name": "bench", "version": "1"});
        let params =
            json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": info});
        client.request("initialize", params);
        client.send(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        client
    }

    pub fn start_stateless(command: &mut Command) -> Self {
        Self::spawn(command, true)
    }

    fn spawn(command: &mut Command, stateless: bool) -> Self {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = command.spawn().unwrap();
        let output = BufReader::with_capacity(1 << 16, child.stdout.take().unwrap());
        Self { child, output, line: Vec::new(), stateless, last_id: 0 }
    }

    pub fn call(&mut self, tool: &str, arguments: Value) -> Timed {
        self.request("tools/call", json!({"name": tool, "arguments": arguments}))
    }

    pub fn begin_call(&mut self, tool: &str, arguments: Value) -> u64 {
        self.begin("tools/call", json!({"name": tool, "arguments": arguments}));
        self.last_id
    }

    pub fn request(&mut self, method: &str, params: Value) -> Timed {
        let sent = self.begin(method, params);
        let (id, timed) = self.receive(sent);
        assert_eq!(id, self.last_id);
        timed
    }

    /// Sends a request, and returns when that began.
    pub fn begin(&mut self, method: &str, mut params: Value) -> Instant {
        if self.stateless {
            params["_meta"] = json!({
                "io.modelcontextprotocol/protocolVersion": "2026-07-28",
                "io.modelcontextprotocol/clientCapabilities": {},
            });
        }
        self.last_id += 1;
        self.send(
            &json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params}),
        )
    }

    /// The next response and its id.
    pub fn receive(&mut self, since: Instant) -> (u64, Timed) {
        loop {
            self.line.clear();
            self.output.read_until(b'\n', &mut self.line).unwrap();
            let took = since.elapsed();
            let mut frame: Value = serde_json::from_slice(&self.line).expect("a frame");
            if frame.get("method").is_none() {
                assert!(frame.get("error").is_none(), "{frame}");
                return (
                    frame["id"].as_u64().unwrap(),
                    Timed { took, result: frame["result"].take() },
                );
            }
        }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// The server's peak resident memory so far.
    pub fn peak_mib(&self) -> f64 {
        self.memory_mib("VmHWM:")
    }

    /// A field of the server's `/proc` status.
    pub fn memory_mib(&self, field: &str) -> f64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.pid())).unwrap();
        let peak = status.lines().find_map(|line| line.strip_prefix(field)).unwrap();
        peak.trim_end_matches("kB").trim().parse::<f64>().unwrap() / 1024.0
    }

    fn send(&mut self, frame: &Value) -> Instant {
        let bytes = format!("{frame}\n");
        let began = Instant::now();
        self.child.stdin.as_mut().unwrap().write_all(bytes.as_bytes()).unwrap();
        began
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Timed {
    /// Every text block of a tool's result, which must not be an error.
    pub fn text(&self) -> String {
        assert_ne!(self.result["isError"], true, "{}", self.result);
        let blocks = self.result["content"].as_array().unwrap();
        blocks.iter().filter_map(|block| block["text"].as_str()).collect()
    }

    /// A field of one of ToolHub's structured results.
    pub fn field(&self, name: &str) -> &Value {
        assert_ne!(self.result["isError"], true, "{}", self.result);
        &self.result["structuredContent"][name]
    }

    pub fn string(&self, name: &str) -> &str {
        self.field(name).as_str().unwrap_or_else(|| panic!("no {name} in {}", self.result))
    }

    /// The time, if the result's text holds `expected`.
    #[track_caller]
    pub fn saying(&self, expected: &str) -> Duration {
        let text = self.text();
        assert!(text.contains(expected), "expected {expected:.200} in {text:.2000}");
        self.took
    }

    /// The time, if the field has this value.
    #[track_caller]
    pub fn having(&self, name: &str, expected: impl Into<Value>) -> Duration {
        assert!(
            *self.field(name) == expected.into(),
            "wrong {name} in {:.4000}",
            self.result.to_string()
        );
        self.took
    }
}
