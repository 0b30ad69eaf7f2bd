//! Waiting for a thread to stop. Only the debugger can wait for it, so it is watched through /proc.

use super::{SIGNAL, vetting};
use crate::sample::procfs::{Letter, Status};
use crate::sample::subject::Subject;
use std::time::{Duration, Instant};

/// How long a signal that is neither blocked nor gone may take: the thread can be in a slow ioctl, or in a queue.
const SLOW_ARRIVAL: Duration = Duration::from_millis(500);
/// How long a signal that is blocked, or that something else has taken, is waited for.
const DOUBTFUL_ARRIVAL: Duration = Duration::from_millis(3);

#[derive(PartialEq, Eq)]
pub enum Arrival {
    Stopped,
    Died,
    Never,
}

pub fn await_stop(subject: &Subject, asked: Instant, mut has_hope: impl FnMut(&Status) -> bool) -> Arrival {
    loop {
        match subject.files.status() {
            Some(Status { letter: Letter::Traced, .. }) => return Arrival::Stopped,
            // A thread that has lost its tracer stops for nobody.
            Some(Status { letter: Letter::Dead, .. } | Status { tracer: None, .. }) | None => return Arrival::Died,
            Some(status) if !has_hope(&status) => return Arrival::Never,
            // The thread may need this very CPU.
            Some(_) => std::thread::sleep((asked.elapsed() / 8).max(Duration::from_micros(10))),
        }
    }
}

/// Rule 5: the thread may have blocked the signal since it was vetted.
pub fn await_signal(subject: &Subject, asked: Instant) -> Arrival {
    let mut doubted_since = None;
    await_stop(subject, asked, |status| {
        let is_due = status.pending_for_thread.contains(SIGNAL) && !vetting::blocks_signal(status);
        doubted_since = doubted_since.or(Some(Instant::now())).filter(|_| !is_due);
        let is_lost =
            doubted_since.is_some_and(|since| since.elapsed() > DOUBTFUL_ARRIVAL) && !may_be_about_to_stop(status);
        !is_lost && asked.elapsed() <= SLOW_ARRIVAL
    })
}

/// A thread can be preempted between taking the signal and stopping for it.
fn may_be_about_to_stop(status: &Status) -> bool {
    status.letter == Letter::Running && !status.pending_for_thread.contains(SIGNAL) && !status.blocked.contains(SIGNAL)
}
