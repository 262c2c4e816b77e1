//! Times contenders in turn, and prints each row of the table as Markdown.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

/// No case has more rounds than this.
pub static MOST_ROUNDS: AtomicUsize = AtomicUsize::new(usize::MAX);

type Attempt<'a> = Box<dyn FnMut(usize) -> Duration + 'a>;

/// One case. Each attempt gets the round's number, checks its own answer, and returns its time.
pub struct Case<'a> {
    name: String,
    rounds: usize,
    goal: Goal,
    contenders: Vec<(Role, &'a str, Attempt<'a>)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Ours,
    Peer,
    /// The least that the work could cost, or the same work with nothing in its way.
    Floor,
}

#[derive(Clone, Copy)]
pub enum Goal {
    None,
    /// So many times faster than the best peer.
    Faster(f64),
    /// At most so many times the floor.
    WithinFloor(f64),
    /// At most so much longer than the floor.
    OverFloorMs(f64),
    UnderMs(f64),
}

/// A measured case, in milliseconds.
#[must_use]
pub struct Row {
    name: String,
    goal: Goal,
    ours: f64,
    peer: Option<(String, f64)>,
    floor: Option<(String, f64)>,
}

impl<'a> Case<'a> {
    pub fn new(name: impl Into<String>, rounds: usize, goal: Goal) -> Self {
        let rounds = rounds.min(MOST_ROUNDS.load(Ordering::Relaxed));
        Self { name: name.into(), rounds, goal, contenders: Vec::new() }
    }

    pub fn ours(self, attempt: impl FnMut(usize) -> Duration + 'a) -> Self {
        self.with(Role::Ours, "", attempt)
    }

    pub fn peer(self, name: &'a str, attempt: impl FnMut(usize) -> Duration + 'a) -> Self {
        self.with(Role::Peer, name, attempt)
    }

    /// The same attempt against each of several servers.
    pub fn peers<T>(
        self,
        peers: &'a mut [(&'static str, T)],
        attempt: impl Fn(&mut T, usize) -> Duration + Copy + 'a,
    ) -> Self {
        let add = |case: Self, (name, peer): &'a mut (&'static str, T)| {
            case.peer(name, move |round| attempt(peer, round))
        };
        peers.iter_mut().fold(self, add)
    }

    pub fn floor(self, name: &'a str, attempt: impl FnMut(usize) -> Duration + 'a) -> Self {
        self.with(Role::Floor, name, attempt)
    }

    /// Takes each contender's median. Round 0 warms up and is not counted, and the order changes
    /// from round to round.
    pub fn measure(self) -> Row {
        self.time_from(0).row(50)
    }

    /// For what can be done only once, so with no warm-up.
    pub fn measure_cold(self) -> Row {
        self.time_from(1).row(50)
    }

    /// Times every contender, for rows of several percentiles.
    pub fn time_from(mut self, first_round: usize) -> Timings {
        let count = self.contenders.len();
        let mut times: Vec<_> = self
            .contenders
            .iter()
            .map(|(role, name, _)| (*role, name.to_string(), Vec::new()))
            .collect();
        for round in first_round..=self.rounds {
            for index in (0..count).map(|place| (place + round) % count) {
                let took = self.contenders[index].2(round);
                if round > 0 {
                    times[index].2.push(took);
                }
            }
        }
        Timings { name: self.name, goal: self.goal, times }
    }

    fn with(
        mut self,
        role: Role,
        name: &'a str,
        attempt: impl FnMut(usize) -> Duration + 'a,
    ) -> Self {
        self.contenders.push((role, name, Box::new(attempt)));
        self
    }
}

pub struct Timings {
    name: String,
    pub goal: Goal,
    times: Vec<(Role, String, Vec<Duration>)>,
}

impl Timings {
    pub fn row(&self, percent: usize) -> Row {
        let best = |wanted| {
            let all = self.times.iter().filter(|(role, ..)| *role == wanted);
            all.map(|(_, name, times)| (name.clone(), percentile(times.clone(), percent)))
                .min_by(|a, b| a.1.total_cmp(&b.1))
        };
        Row {
            name: self.name.clone(),
            goal: self.goal,
            ours: best(Role::Ours).expect("an attempt of ours").1,
            peer: best(Role::Peer),
            floor: best(Role::Floor),
        }
    }
}

impl Row {
    /// A figure that is not a median of rounds.
    pub fn single(name: &str, ours: f64, goal: Goal) -> Self {
        Self { name: name.into(), goal, ours, peer: None, floor: None }
    }

    pub fn noting(self, note: &str) -> Self {
        Self { name: self.name + note, ..self }
    }

    pub fn print(self) {
        self.print_cells("", "", true);
    }

    /// Prints with the server's peak memory, and the most that it may be.
    pub fn print_with_memory(self, peak_mib: f64, most: Option<f64>) {
        let goal = most.map(|most| format!("{most} MiB")).unwrap_or_default();
        self.print_cells(
            &format!("{peak_mib:.1}"),
            &goal,
            most.is_none_or(|most| peak_mib <= most),
        );
    }

    fn print_cells(self, memory: &str, memory_goal: &str, memory_holds: bool) {
        let faster = self.peer.as_ref().map(|peer| peer.1 / self.ours);
        let of_floor = self.floor.as_ref().map(|floor| self.ours / floor.1);
        let (goal, holds) = match self.goal {
            Goal::None => (String::new(), true),
            Goal::Faster(times) => (format!("{times}×"), faster.expect("a peer") >= times),
            Goal::WithinFloor(times) => {
                (format!("{times}× floor"), of_floor.expect("a floor") <= times)
            }
            Goal::OverFloorMs(ms) => (
                format!("floor + {ms} ms"),
                self.ours <= self.floor.as_ref().expect("a floor").1 + ms,
            ),
            Goal::UnderMs(ms) => (format!("{ms} ms"), self.ours <= ms),
        };
        let goals: Vec<&str> =
            [&goal, memory_goal].into_iter().filter(|goal| !goal.is_empty()).collect();
        let verdict = match (goals.is_empty(), holds && memory_holds) {
            (true, _) => "",
            (false, true) => ": met",
            (false, false) => ": **missed**",
        };
        let named =
            |entry: Option<(String, f64)>| entry.map(|(name, ms)| format!("{name} {}", figure(ms)));
        let cells = [
            self.name,
            figure(self.ours),
            named(self.peer).unwrap_or_default(),
            faster.map(|times| format!("{times:.2}×")).unwrap_or_default(),
            named(self.floor).unwrap_or_default(),
            memory.to_owned(),
            goals.join(", ") + verdict,
        ];
        println!("| {} |", cells.join(" | "));
    }
}

pub fn heading(group: &str) {
    println!("\n### `{group}`\n");
    println!("| Case | ToolHub, ms | Best peer, ms | Faster by | Floor, ms | Peak MiB | Goal |");
    println!("|---|--:|--:|--:|--:|--:|---|");
}

/// In milliseconds.
pub fn percentile(mut times: Vec<Duration>, percent: usize) -> f64 {
    times.sort_unstable();
    times[times.len() * percent / 100].as_secs_f64() * 1e3
}

/// Three significant digits.
fn figure(ms: f64) -> String {
    format!("{ms:.*}", (2.0 - ms.log10().floor()).clamp(0.0, 4.0) as usize)
}
