//! The loop: read, dispatch, advance, write, wait.

use std::time::{Duration, Instant};

use super::inbox::{Capacity, Inbox};
use super::recorder::Recorder;
use super::state::{Lifetime, Server};
use crate::base::limits::{FRAME_BYTES, MIB};
use crate::base::{Failure, warn};
use crate::rpc::{self, Frame, Framer};
use crate::sys::{self, Flow, Stdio, WaitSet};

const READ_BYTES: usize = 64 << 10;
/// With this much unread by the client, intake pauses. Timeouts and commands carry on.
const MAX_UNREAD: usize = 4 * MIB;
/// How many pipelined messages are served before the parked calls get a turn.
const MESSAGES_PER_TURN: usize = 16;

/// A debug build reports a turn of the loop that takes longer.
const LONG_TURN: Duration = Duration::from_millis(100);

pub(super) fn serve(server: Server, recorder: Recorder) -> Result<(), Failure> {
    let mut connection = Connection {
        server,
        recorder,
        stdio: Stdio::take()?,
        framer: Framer::new(FRAME_BYTES),
        buffer: vec![0; READ_BYTES],
        inbox: Inbox::default(),
    };
    connection.run();
    connection.close();
    Ok(())
}

/// The server, and its two streams to the client.
struct Connection {
    server: Server,
    recorder: Recorder,
    stdio: Stdio,
    framer: Framer,
    buffer: Vec<u8>,
    inbox: Inbox,
}

impl Connection {
    fn run(&mut self) {
        let mut longest_turn = LONG_TURN;
        while !sys::termination_requested() && !self.stdio.output_closed() {
            let began = Instant::now();
            // Input comes first, so that a cancellation is seen before its call acts.
            if self.wants_input() {
                self.read();
            }
            self.dispatch();
            self.server.advance();
            self.write();
            // Only a new record is reported, so that stderr cannot fill up.
            if cfg!(debug_assertions) && began.elapsed() > longest_turn {
                longest_turn = began.elapsed();
                warn(&format!("a turn of the loop took {} ms", longest_turn.as_millis()));
            }
            if self.is_drained() {
                return;
            }
            if !self.inbox.has_servable(self.capacity()) && !self.stdio.output_closed() {
                let mut set = WaitSet::for_loop();
                set.stdio(&self.stdio, self.wants_input());
                self.server.watch(&mut set);
                set.wait();
            }
        }
    }

    /// Ends all children, then gives the client the time it needs to take the last frames.
    fn close(&mut self) {
        self.server.shut_down();
        self.write();
        while self.stdio.queued() > 0
            && !self.stdio.output_closed()
            && !sys::termination_requested()
        {
            let mut set = WaitSet::for_loop();
            set.stdio(&self.stdio, false);
            set.wait();
            self.stdio.flush();
        }
    }

    fn dispatch(&mut self) {
        for _ in 0..MESSAGES_PER_TURN {
            if sys::termination_requested() {
                return;
            }
            let Some(incoming) = self.inbox.pop(self.capacity()) else { return };
            self.server.receive(incoming);
            self.write();
        }
    }

    fn capacity(&self) -> Capacity {
        if self.stdio.queued() >= MAX_UNREAD {
            Capacity::NoReplies
        } else if self.server.is_full() {
            Capacity::NoCalls
        } else {
            Capacity::Anything
        }
    }

    fn wants_input(&self) -> bool {
        self.server.lifetime != Lifetime::Draining && self.inbox.wants_more(self.capacity())
    }

    /// Whether input has ended, and all that it brought has been answered.
    fn is_drained(&self) -> bool {
        self.server.lifetime == Lifetime::Draining
            && self.inbox.is_empty()
            && self.server.unanswered() == 0
    }

    fn read(&mut self) {
        let mut enqueue = |frame: Frame<'_>| {
            self.recorder.received(&frame);
            let bytes = if let Frame::Line(line) = frame { line.len() } else { 0 };
            self.inbox.push(rpc::parse(&frame), bytes);
        };
        match self.stdio.read(&mut self.buffer) {
            Flow::Data(count) => self.framer.feed(&self.buffer[..count], enqueue),
            Flow::Empty => {}
            Flow::Closed => {
                self.framer.finish(&mut enqueue);
                self.server.lifetime = Lifetime::Draining;
            }
        }
    }

    fn write(&mut self) {
        self.stdio.flush();
        self.server.outbox.drain(|frames| {
            self.recorder.sent(frames);
            self.stdio.send(frames);
        });
        self.server.outbox.congested = self.stdio.queued() > MIB;
    }
}
