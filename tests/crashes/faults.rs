//! Finds the calls by which a program changes files, and runs it again with a fault at each.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::intercept::{Call, Response, intercepting};
use crate::support::stress::size;
use crate::support::{LEGACY, Ran, Scratch, Value, binary, json, run};

/// A program to run, with its input.
pub struct Victim {
    program: &'static str,
    args: Vec<String>,
    input: String,
}

/// The `nth` time, from 1, that the program makes a call of this kind.
#[derive(Debug)]
pub struct Point {
    pub call: Call,
    nth: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Kill,
    /// That one call fails.
    DiskFull,
    /// So does every later call of its kind.
    DiskStaysFull,
}

impl Victim {
    /// A server that is sent one tool call.
    pub fn server(tool: &str, arguments: Value) -> Self {
        let hello = json!({"protocolVersion": LEGACY, "capabilities": {}, "clientInfo": {"name": "tests", "version": "1"}});
        let frames = [
            json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}),
            json!({"jsonrpc": "2.0", "method": "notifications/initialized"}),
            json!({"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}),
        ];
        Self {
            program: "mcp-toolhub",
            args: vec!["serve".into()],
            input: frames.map(|frame| format!("{frame}\n")).concat(),
        }
    }

    /// `mcp-toolhub call`, which unlike a server at the end of its input waits for a command.
    pub fn call(tool: &str, arguments: Value) -> Self {
        Self {
            program: "mcp-toolhub",
            args: vec!["call".into(), tool.into(), arguments.to_string()],
            input: String::new(),
        }
    }

    pub fn admin(args: &[&str], input: &str) -> Self {
        Self {
            program: "mcp-toolhub-admin",
            args: args.iter().map(ToString::to_string).collect(),
            input: input.into(),
        }
    }

    /// Runs it unharmed, and returns every call that changed a file.
    pub fn points(&self, scratch: &Scratch) -> Vec<Point> {
        let (mut points, mut counts) = (Vec::new(), HashMap::new());
        let ran = self.run(scratch, |call| {
            let nth = *counts.entry(call.name).and_modify(|count| *count += 1).or_insert(1);
            points.push(Point { call: call.clone(), nth });
            Response::Proceed
        });
        ran.ok();
        points
    }

    /// `None` if the point never came: a server may end before its background work does.
    pub fn suffer(&self, scratch: &Scratch, point: &Point, fault: Fault) -> Option<Ran> {
        let mut count = 0;
        let ran = self.run(scratch, |call| {
            if call.name != point.call.name {
                return Response::Proceed;
            }
            count += 1;
            match fault {
                Fault::Kill if count >= point.nth => Response::Kill,
                Fault::DiskFull if count == point.nth => Response::DiskFull,
                Fault::DiskStaysFull if count >= point.nth => Response::DiskFull,
                _ => Response::Proceed,
            }
        });
        assert!(
            fault == Fault::Kill || matches!(ran.code, Some(0..=2)),
            "not an orderly end: {ran:#?}"
        );
        Some(ran).filter(|_| count >= point.nth)
    }

    pub fn run(&self, scratch: &Scratch, decide: impl FnMut(&Call) -> Response) -> Ran {
        let mut command = scratch.command(binary(self.program));
        intercepting(|| run(command.args(&self.args), &self.input), decide)
    }
}

/// The `outcome` that a server or `call` reported, if it got that far.
pub fn outcome(ran: &Ran) -> Option<String> {
    let printed = serde_json::Deserializer::from_str(&ran.stdout).into_iter::<Value>();
    printed.flatten().find_map(|value| {
        let fields = value.pointer("/result/structuredContent").unwrap_or(&value);
        Some(fields["outcome"].as_str()?.to_owned())
    })
}

/// Runs the victim once for every point and fault, each time in a new world from `prepare`. After
/// `check`, the state must still open and the audit chain verify.
pub fn at_every_point<T>(
    scenario: &str,
    prepare: impl Fn() -> (Scratch, Victim, T),
    check: impl Fn(&Scratch, &T, Fault, &Ran),
) {
    let faults = |_| vec![Fault::Kill, Fault::DiskFull, Fault::DiskStaysFull];
    at_points(1, faults, scenario, prepare, check);
}

/// The same for a costly scenario: every tenth point, or at the long size all of them, and the
/// faults in turn.
pub fn at_many_points<T>(
    scenario: &str,
    prepare: impl Fn() -> (Scratch, Victim, T),
    check: impl Fn(&Scratch, &T, Fault, &Ran),
) {
    let turns = [Fault::Kill, Fault::DiskFull, Fault::Kill, Fault::DiskStaysFull, Fault::Kill];
    at_points(size(10, 1), |number| vec![turns[number % turns.len()]], scenario, prepare, check);
}

fn at_points<T>(
    stride: usize,
    faults_at: impl Fn(usize) -> Vec<Fault>,
    scenario: &str,
    prepare: impl Fn() -> (Scratch, Victim, T),
    check: impl Fn(&Scratch, &T, Fault, &Ran),
) {
    let (scratch, victim, _) = prepare();
    let points: Vec<_> = victim.points(&scratch).into_iter().step_by(stride).collect();
    assert!(!points.is_empty());
    let (mut runs, mut missed, mut failed) = (0, 0, 0);
    for (number, point) in points.iter().enumerate() {
        let mut faults = faults_at(number);
        // A full disk does not stop a file from being opened for reading.
        for fault in faults.iter_mut().filter(|_| point.call.name == "create") {
            *fault = if *fault == Fault::Kill { Fault::Kill } else { Fault::DiskFull };
        }
        faults.dedup();
        for fault in faults {
            let (scratch, victim, known) = prepare();
            let Some(ran) = victim.suffer(&scratch, point, fault) else {
                missed += 1;
                continue;
            };
            // The other points are still tried, so that one run shows every failure.
            let checked = catch_unwind(AssertUnwindSafe(|| {
                check(&scratch, &known, fault, &ran);
                scratch.serve().call("filesystem_list_directory", json!({})).ok();
                scratch.requests();
                scratch.admin(&["audit", "verify"]).ok();
            }));
            if checked.is_err() {
                eprintln!("with {fault:?} at {point:?}");
                failed += 1;
            }
            runs += 1;
        }
    }
    println!("{scenario}: {} points, {runs} faults, {missed} missed", points.len());
    assert!(failed == 0 && missed * 5 < runs, "{failed} failed");
}
