//! Runs a regex's NFA by hand, where the regex engines could take minutes over one line and cannot
//! be interrupted. It is slower than they are at their best, and no slower at their worst.

use std::io;
use std::ops::Range;

use regex_automata::nfa::thompson::{Compiler, Config, NFA, State, WhichCaptures};
use regex_automata::util::primitives::StateID;
use regex_syntax::hir::Hir;

/// How many states are stepped between two looks at whether the search is still wanted.
const STEPS_PER_CHECK: usize = 1 << 16;

pub(super) struct InterruptibleNfa(NFA);

/// The states that are active at one position, each with where its match began.
struct ActiveStates {
    states: Vec<(StateID, usize)>,
    /// For each state, the position after the last at which it was added.
    added_at: Vec<usize>,
    stack: Vec<StateID>,
}

impl InterruptibleNfa {
    pub(super) fn new(hir: &Hir) -> Option<Self> {
        let config = Config::new().utf8(false).which_captures(WhichCaptures::None);
        Compiler::new().configure(config).build_from_hir(hir).ok().map(Self)
    }

    /// The match within `span` that ends first. Assertions see the whole `line`.
    pub(super) fn find(
        &self,
        line: &[u8],
        span: Range<usize>,
        abandoned: &dyn Fn() -> bool,
    ) -> io::Result<Option<Range<usize>>> {
        let added_at = vec![0; self.0.states().len()];
        let mut active = ActiveStates { states: Vec::new(), added_at, stack: Vec::new() };
        let (mut stepping, mut steps) = (Vec::new(), 0);
        for at in span.start..=span.end {
            self.add(&mut active, self.0.start_anchored(), at, line, at);
            std::mem::swap(&mut stepping, &mut active.states);
            steps += stepping.len() + 1;
            if steps > STEPS_PER_CHECK {
                if abandoned() {
                    return Err(io::Error::other("abandoned"));
                }
                steps = 0;
            }
            let byte = line[..span.end].get(at).copied();
            for (state, began) in stepping.drain(..) {
                let next = match (self.0.state(state), byte) {
                    (State::Match { .. }, _) => return Ok(Some(began..at)),
                    (State::ByteRange { trans }, Some(byte)) if trans.matches_byte(byte) => {
                        Some(trans.next)
                    }
                    (State::Sparse(sparse), Some(byte)) => sparse.matches_byte(byte),
                    (State::Dense(dense), Some(byte)) => dense.matches_byte(byte),
                    _ => None,
                };
                if let Some(next) = next {
                    self.add(&mut active, next, began, line, at + 1);
                }
            }
        }
        Ok(None)
    }

    /// Adds `state` and all that it leads to without reading a byte.
    fn add(&self, active: &mut ActiveStates, state: StateID, began: usize, line: &[u8], at: usize) {
        active.stack.push(state);
        while let Some(state) = active.stack.pop() {
            if std::mem::replace(&mut active.added_at[state.as_usize()], at + 1) == at + 1 {
                continue;
            }
            match self.0.state(state) {
                State::Look { look, next } => {
                    if self.0.look_matcher().matches(*look, line, at) {
                        active.stack.push(*next);
                    }
                }
                State::Union { alternates } => active.stack.extend_from_slice(alternates),
                State::BinaryUnion { alt1, alt2 } => active.stack.extend([*alt1, *alt2]),
                State::Capture { next, .. } => active.stack.push(*next),
                _ => active.states.push((state, began)),
            }
        }
    }
}
