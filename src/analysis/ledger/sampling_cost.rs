//! What sampling took from the program.

use super::{Cost, CoveredTime, RunLedger};
use crate::analysis::thresholds::{LONGEST_AFTER_EFFECT_OF_A_BORROW, SAMPLING_COST_TOLERANCE};
use crate::recording::{Micros, RunningStackAttempt};

/// The true cost lies between these two shares of the sampled time.
#[derive(Clone, Copy, Debug)]
pub struct SamplingCost {
    /// The other threads work on while dbgprof holds one.
    least: f64,
    /// All threads wait for the one that dbgprof holds or takes off its CPU.
    pub timed: f64,
    /// The same, with the most that borrows slow a launch loop afterwards. dbgprof cannot time that.
    most: f64,
}

impl SamplingCost {
    pub fn of(ledger: &RunLedger) -> Self {
        let least = ledger.share(ledger.cost(Cost::Observer));
        if ledger.is_filtered {
            return Self { least, timed: least, most: f64::INFINITY };
        }
        let is_own_stop = |capture: &&RunningStackAttempt| {
            capture.held > Micros(0) && ledger.is_own_by_thread[capture.thread.index()]
        };
        let stops = || ledger.run.stack_captures.iter().filter(is_own_stop);
        let held: f64 = stops().map(|capture| capture.held.seconds()).sum();
        let competing = ledger.run.end.as_ref().map_or(0.0, |end| end.competing_cpu_time.seconds());
        // The CPU time that dbgprof takes is lost to one of the running threads at the least.
        let running_threads = (ledger.growth.ran.seconds() / ledger.sampled()).max(1.0);
        let least = least + ledger.share(competing / running_threads);
        let timed = ledger.share(held + competing).max(least);

        let launch_waits = CoveredTime::of(ledger.entries.iter().filter(|entry| entry.is_launch_wait()));
        let borrows_in_launch_loops = stops().filter(|capture| launch_waits.contains(capture.at)).count();
        let after_effects = borrows_in_launch_loops as f64 * LONGEST_AFTER_EFFECT_OF_A_BORROW;
        Self { least, timed, most: timed + ledger.share(after_effects) }
    }

    /// `None` if the cost is not known well enough to be given.
    pub fn share(self) -> Option<f64> {
        let error = (self.timed - self.least).max(self.most - self.timed);
        (error <= SAMPLING_COST_TOLERANCE).then_some(self.timed)
    }
}
