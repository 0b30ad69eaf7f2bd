//! Divides a run into its start, its steady phase and its end. A job that runs for hours is nearly all steady phase, so
//! that phase's slowdown is what its user cares about.
//!
//! The steady phase runs from the first to the last line of `--progress`. Without those lines it runs from the first to
//! the last sample in the loop that pays a recurring cost. If neither shows, there is none.

mod loop_search;
mod loop_sites;
mod recurring_costs;

pub(super) use loop_sites::MainLoopStacks;

use super::compare::{ComparedRuns, did_the_same, progress_ratio};
use super::ledger::{Cost, LedgerEntry, RunLedger};
use super::thresholds::MAJORITY;
use crate::recording::RunId;
use std::ops::Range;

/// The steady phase of the two compared runs. Times are in seconds.
#[derive(Clone, Copy, Debug)]
pub struct SteadyPhaseTimes {
    /// For the same work as the debugged run did.
    pub native: f64,
    pub debugged: f64,
    /// How much longer the debugged run took to reach the phase, with the debugger's own start.
    pub longer_start: f64,
    /// For each of the two runs, when the phase begins and when it ends.
    spans: [(RunId, f64, f64); 2],
}

impl SteadyPhaseTimes {
    pub fn ratio(&self) -> f64 {
        self.debugged / self.native
    }

    /// `None` for a run other than the two that are compared.
    pub fn span_in(&self, run: RunId) -> Option<Range<f64>> {
        self.spans.into_iter().find(|(id, ..)| *id == run).map(|(_, start, end)| start..end)
    }
}

/// The part of a run in which a cause lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum RunPhase {
    Start,
    Steady,
}

/// Finds the steady phase in any run of one program.
pub struct SteadyPhaseFinder<'a, 'r> {
    subject: &'a RunLedger<'r>,
    loop_sites: Option<&'a MainLoopStacks>,
}

impl<'a, 'r> SteadyPhaseFinder<'a, 'r> {
    /// `subject` must be the ledger of a whole run.
    pub(super) fn new(subject: &'a RunLedger<'r>, loop_sites: Option<&'a MainLoopStacks>) -> Self {
        Self { subject, loop_sites }
    }

    pub(super) fn steady_phase(&self, comparison: ComparedRuns<'_, 'r>) -> Option<SteadyPhaseTimes> {
        let [native, debugged] = self.phase_of_both(comparison.native?)?;
        let length = |phase: &Range<f64>| phase.end - phase.start;
        let by_progress = progress_ratio(self.subject, comparison.native?).map(|ratio| length(&debugged) / ratio);
        Some(SteadyPhaseTimes {
            native: by_progress.unwrap_or(length(&native)),
            debugged: length(&debugged),
            longer_start: debugged.start - native.start,
            spans: [(comparison.native?.id, native.start, native.end), (self.subject.id, debugged.start, debugged.end)],
        })
    }

    pub(super) fn is_in_loop(&self, entry: &LedgerEntry) -> bool {
        self.loop_sites.is_some_and(|sites| sites.is_in_loop(entry))
    }

    /// The phase that holds most of these entries of the explained run. `None` if that is not known.
    pub(super) fn phase_of(&self, entries: &[LedgerEntry]) -> Option<RunPhase> {
        let sites = self.loop_sites?;
        let share = |fits: &dyn Fn(&LedgerEntry) -> bool| {
            let seconds = |entry: &LedgerEntry| entry.seconds;
            entries.iter().filter(|entry| fits(entry)).map(seconds).sum::<f64>()
                / entries.iter().map(seconds).sum::<f64>()
        };
        let is_early = |entry: &LedgerEntry| entry.cost == Cost::Startup || sites.is_before_loop(entry);
        let phases = [(RunPhase::Steady, share(&|entry| sites.is_in_loop(entry))), (RunPhase::Start, share(&is_early))];
        phases.into_iter().find(|(_, share)| *share > MAJORITY).map(|(phase, _)| phase)
    }

    /// The time of a phase in the explained run, divided by its time in `other`.
    pub(super) fn ratio(&self, phase: RunPhase, other: &RunLedger<'r>) -> Option<f64> {
        let [other_phase, own] = self.phase_of_both(other)?;
        match phase {
            RunPhase::Start => (other_phase.start > 0.0).then(|| own.start / other_phase.start),
            RunPhase::Steady => progress_ratio(self.subject, other)
                .or(Some((own.end - own.start) / (other_phase.end - other_phase.start))),
        }
    }

    /// The steady phase of `other` and of the explained run, in seconds from the start of each.
    fn phase_of_both(&self, other: &RunLedger<'r>) -> Option<[Range<f64>; 2]> {
        let both = [other, self.subject];
        // The ledger does not keep when a run paused, so it cannot be taken out of a phase.
        if both.iter().any(|ledger| ledger.cost(Cost::Prompt) + ledger.cost(Cost::Suspended) > 0.0) {
            return None;
        }
        let [other_phase, own] = match progress_ratio(self.subject, other) {
            Some(_) => both.map(between_progress_marks),
            None if did_the_same(other, self.subject) => {
                let sites = self.loop_sites?;
                both.map(|ledger| sites.phase_in(ledger))
            }
            None => return None,
        };
        Some([other_phase?, own?])
    }
}

fn between_progress_marks(ledger: &RunLedger) -> Option<Range<f64>> {
    let mut marks = ledger.run.progress_marks.iter().filter(|mark| mark.at <= ledger.run.wall());
    Some(marks.next()?.at.seconds()..marks.next_back()?.at.seconds()).filter(|phase| !phase.is_empty())
}

#[cfg(test)]
mod tests;
