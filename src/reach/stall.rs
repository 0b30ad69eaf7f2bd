//! Measures for how long the job has made no progress.

use super::settings::StallLimit;
use super::shared_progress::SharedProgress;
use std::time::{Duration, Instant};

/// dbgprof looks far more often. After a longer gap the job was suspended with it, or was waiting for it.
const LONGEST_GAP: Duration = Duration::from_millis(500);

pub struct StallClock {
    pub limit: Duration,
    silence: Duration,
    last_look: Instant,
    /// A stall is reported once, until the job makes progress again.
    is_reported: bool,
    pub other_ranks: Option<SharedProgress>,
}

impl StallClock {
    pub fn start(limit: &StallLimit) -> anyhow::Result<Self> {
        let other_ranks =
            limit.shared_folder.as_ref().map(|folder| SharedProgress::open(folder, limit.time)).transpose()?;
        Ok(Self {
            limit: limit.time,
            silence: Duration::ZERO,
            last_look: Instant::now(),
            is_reported: false,
            other_ranks,
        })
    }

    /// Returns whether a stall is to be reported now.
    pub fn advance(&mut self, now: Instant, has_progressed: bool) -> bool {
        let gap = now - std::mem::replace(&mut self.last_look, now);
        if gap < LONGEST_GAP {
            self.silence += gap;
        }
        let is_due = !self.is_reported && self.silence >= self.limit;
        let have_others_progressed =
            self.other_ranks.as_mut().is_some_and(|ranks| ranks.exchange(has_progressed, is_due));
        if has_progressed || have_others_progressed {
            self.is_reported = false;
            self.restart();
        }
        !self.is_reported && self.silence >= self.limit
    }

    /// Whether so much of the limit has passed that the reason is worth looking for.
    pub fn is_silent(&self) -> bool {
        self.silence > self.limit / 4
    }

    /// The time so far says nothing about the job.
    pub fn restart(&mut self) {
        self.silence = Duration::ZERO;
    }

    /// A debugger has the process. The other ranks wait for it, and must not take that for a stall of their own.
    pub fn hold(&mut self) {
        self.restart();
        if let Some(ranks) = self.other_ranks.as_mut().filter(|_| !self.is_reported) {
            ranks.exchange(true, false);
        }
    }

    pub fn note_reported(&mut self) {
        self.is_reported = true;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_suspension_is_no_silence_and_a_stall_is_reported_once() {
        let mut clock =
            StallClock::start(&StallLimit { time: Duration::from_millis(250), shared_folder: None }).unwrap();
        let mut now = clock.last_look;
        let mut after = |clock: &mut StallClock, milliseconds, has_progressed| {
            now += Duration::from_millis(milliseconds);
            clock.advance(now, has_progressed)
        };
        let steps = [(200, false), (60_000, false), (200, true), (200, false), (50, false)];
        assert_eq!(steps.map(|(time, moves)| after(&mut clock, time, moves)), [false, false, false, false, true]);
        clock.note_reported();
        let steps = [(300, false), (10, true), (300, false)];
        assert_eq!(steps.map(|(time, moves)| after(&mut clock, time, moves)), [false, false, true]);
    }
}
