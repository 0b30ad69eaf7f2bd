//! Which of a process's dormant threads a tick looks at. A look costs a system call, and pools have thousands.
//!
//! They take turns. And the process's CPU clock gives them away: when it has grown by more than the threads that were
//! looked at have run, one of the others has woken, and all are looked at.

use crate::sys::Pid;
use crate::sys::scheduling::cpu_time_of;
use std::time::Duration;

/// So many threads get a look at each tick, dormant or not.
const TURN: usize = 64;
/// A thread that runs for less waits for its turn.
const NOTICEABLE: Duration = Duration::from_micros(200);

pub struct Rota {
    pid: Pid,
    turn: usize,
    /// The CPU time that the looks have found so far.
    seen: Duration,
    /// The process's clock at the start of this tick. `None` if every thread gets a look.
    clock: Option<Duration>,
    /// How many seconds the clock is ahead of `seen` while no dormant thread runs.
    lead: f64,
}

impl Rota {
    pub fn new(pid: Pid) -> Self {
        Self { pid, turn: 0, seen: Duration::ZERO, clock: None, lead: 0.0 }
    }

    /// Begins a tick, and says by index which threads are due.
    pub fn begin(&mut self, threads: usize) -> impl Fn(usize) -> bool + use<> {
        // Before the threads are read, so that those which run on can only make the lead look smaller.
        self.clock = (threads > TURN).then(|| cpu_time_of(self.pid)).flatten();
        self.turn = if (self.turn + 1) * TURN < threads { self.turn + 1 } else { 0 };
        let (turn, is_all) = (self.turn, self.clock.is_none());
        move |index| is_all || index == 0 || index / TURN == turn
    }

    pub fn note(&mut self, ran: Duration) {
        self.seen += ran;
    }

    pub fn has_missed_some(&mut self) -> bool {
        let Some(lead) = self.clock.map(|clock| clock.as_secs_f64() - self.seen.as_secs_f64()) else { return false };
        self.lead = self.lead.min(lead);
        lead > self.lead + NOTICEABLE.as_secs_f64()
    }

    /// All the others have now had a look too.
    pub fn note_catching_up(&mut self) {
        self.lead = cpu_time_of(self.pid).unwrap_or_default().as_secs_f64() - self.seen.as_secs_f64();
    }
}
