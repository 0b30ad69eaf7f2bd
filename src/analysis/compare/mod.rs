//! Compares the runs of a recording. They are compared in seconds for the same work, never in shares.

mod functions;
mod ranks;
mod series;
mod unlike_work;
mod work;

pub use functions::{FunctionKey, FunctionMatcher};
pub use ranks::{RankComparison, RankVerdict};
pub use series::ComparableRunsOfOneKind;
pub use unlike_work::UnlikeWork;
pub use work::{did_the_same, progress_ratio};

use crate::analysis::ledger::{Cost, LedgerEntry, RunLedger};
use crate::analysis::stacks::ClassifiedStacks;
use crate::analysis::thresholds::{LARGEST_UNSAMPLED_SHARE, SAMPLING_ERROR_DEVIATIONS, UNSEEN_SAMPLES};
use crate::cuda::CudaPath;
use crate::recording::{AutomaticRemedy, RunId};
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum SlowdownBasis {
    Measured,
    /// The ratio is only a lower bound.
    Estimated,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Slowdown {
    pub ratio: f64,
    pub basis: SlowdownBasis,
    /// `None` without `--repeat`.
    pub range: Option<SlowdownRange>,
}

/// The least and the greatest ratio of a debugged run to the run alone before it.
#[derive(Clone, Copy, Debug, Serialize, schemars::JsonSchema)]
pub struct SlowdownRange {
    pub min: f64,
    pub max: f64,
    pub pairs: usize,
}

/// The seconds of the quickest and of the slowest of repeated runs.
#[derive(Clone, Copy, Debug)]
pub struct RunTimeRange {
    pub min: f64,
    pub max: f64,
    pub runs: usize,
}

/// Whether a debugger's start is part of the time that a remedy is to shorten.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DebuggerStartupInclusion {
    LeftOut,
    Counted,
}

/// The run alone, scaled to the amount of work that the debugged run did.
#[derive(Clone, Copy)]
pub struct ScaledRunAlone<'a, 'r> {
    pub ledger: &'a RunLedger<'r>,
    /// The factor for its seconds. It is one, unless the runs are compared per unit of progress.
    pub scale: f64,
}

impl<'a, 'r> ScaledRunAlone<'a, 'r> {
    /// `None` if the two runs cannot be compared row by row.
    pub fn of(ledger: &'a RunLedger<'r>, subject: &RunLedger) -> Option<Self> {
        let ratio = work::ratio(subject, ledger)?;
        let was_sampled = |run: &RunLedger| run.cost(Cost::Unsampled) < LARGEST_UNSAMPLED_SHARE * subject.active();
        match work::did_the_same(subject, ledger) {
            true => (was_sampled(subject) && was_sampled(ledger)).then_some(Self { ledger, scale: 1.0 }),
            false => {
                (ledger.sampled() > 0.0).then(|| Self { ledger, scale: subject.sampled() / ratio / ledger.sampled() })
            }
        }
    }

    pub fn seconds(&self, is_wanted: impl Fn(&LedgerEntry) -> bool) -> f64 {
        self.ledger.seconds(is_wanted) * self.scale
    }

    /// The scaled rows. A scaled run is matched only to sampled work, so its unsampled time is left out.
    pub fn rows(&self) -> Vec<((CudaPath, Cost), f64)> {
        let rows =
            self.ledger.rows().into_iter().filter(|&((_, cost), _)| self.scale == 1.0 || cost != Cost::Unsampled);
        rows.map(|(row @ (_, cost), seconds)| (row, if cost.is_set_aside() { seconds } else { seconds * self.scale }))
            .collect()
    }
}

/// The run that is to be explained, and the run alone that it is compared with. Of repeated runs, each is the median.
#[derive(Clone, Copy)]
pub struct ComparedRuns<'a, 'r> {
    pub subject: &'a RunLedger<'r>,
    pub native: Option<&'a RunLedger<'r>>,
    /// `None` if the two runs cannot be compared row by row.
    pub baseline: Option<ScaledRunAlone<'a, 'r>>,
    /// The unfiltered ledgers of all runs. Ratios come from these, even if a filter has picked from the two above.
    all: &'a [RunLedger<'r>],
    pair: ComparedRunIds,
}

/// Which of a recording's runs are compared.
#[derive(Clone, Copy)]
pub struct ComparedRunIds {
    pub subject: RunId,
    pub native: Option<RunId>,
    scale: Option<f64>,
    /// The other runs are other ranks of a job, and not repeats of this run.
    is_rank: bool,
}

impl ComparedRunIds {
    /// `None` without runs.
    pub fn of(all: &[RunLedger]) -> Option<Self> {
        let [debugged, native] =
            [true, false].map(|is_debugged| ComparableRunsOfOneKind::without_remedy(all, is_debugged).median());
        let (subject, native) = (debugged.or(native).or(all.first())?, debugged.and(native));
        let scale = native.and_then(|native| ScaledRunAlone::of(native, subject)).map(|baseline| baseline.scale);
        Some(Self { subject: subject.id, native: native.map(|native| native.id), scale, is_rank: false })
    }

    pub fn of_rank(subject: RunId) -> Self {
        Self { subject, native: None, scale: None, is_rank: true }
    }

    /// For a filter that picks different work from the two runs.
    pub fn without_baseline(self) -> Self {
        Self { scale: None, ..self }
    }

    /// `all` has the whole ledger of each run. `shown` is the same, or has what a filter left of each.
    pub fn compare<'a, 'r>(self, all: &'a [RunLedger<'r>], shown: &'a [RunLedger<'r>]) -> ComparedRuns<'a, 'r> {
        let native = self.native.map(|id| &shown[id.index()]);
        let baseline = native.zip(self.scale).map(|(ledger, scale)| ScaledRunAlone { ledger, scale });
        ComparedRuns { subject: &shown[self.subject.index()], native, baseline, all, pair: self }
    }
}

impl<'a, 'r> ComparedRuns<'a, 'r> {
    fn whole_subject(&self) -> &'a RunLedger<'r> {
        &self.all[self.pair.subject.index()]
    }

    pub fn series(&self, is_debugged: bool) -> ComparableRunsOfOneKind<'a, 'r> {
        let whole = std::slice::from_ref(self.whole_subject());
        ComparableRunsOfOneKind::without_remedy(if self.pair.is_rank { whole } else { self.all }, is_debugged)
    }

    /// The seconds for a unit of progress, debugged and alone. `None` unless a run was cut short and the ratio uses them.
    pub fn seconds_per_unit(&self) -> Option<[f64; 2]> {
        let native = self.native.filter(|native| !work::did_the_same(self.subject, native))?;
        Some([work::per_unit(self.subject, Some(native))?, work::per_unit(native, Some(self.subject))?])
    }

    /// The seconds that the debugger added to the entries that fit, where that was measured.
    pub fn added(&self, fits: impl Fn(&LedgerEntry) -> bool) -> Option<f64> {
        let counts = |entry: &LedgerEntry| !entry.cost.is_set_aside() && entry.cost != Cost::Unsampled && fits(entry);
        self.baseline.map(|alone| self.subject.seconds(counts) - alone.seconds(counts))
    }

    /// All the seconds that the debugger added, with those of its own start.
    pub fn added_in_all(&self) -> Option<f64> {
        let (subject, alone) = (self.subject, self.baseline?);
        let added = if alone.scale == 1.0 { subject.active() - alone.ledger.active() } else { self.added(|_| true)? };
        Some(added + subject.cost(Cost::Startup))
    }

    /// `None` unless both runs ended by themselves, and did different work.
    pub fn unlike_work(&self) -> Option<UnlikeWork> {
        let native = self.native.filter(|native| !native.run.is_cut() && !self.subject.run.is_cut())?;
        UnlikeWork::between(native, self.subject)
    }

    pub fn slowdown(&self, stacks: &ClassifiedStacks) -> Option<Slowdown> {
        let debugged = Some(self.subject).filter(|subject| subject.is_debugged)?;
        if let Some(ratio) = self.native.and_then(|native| work::ratio(debugged, native)) {
            return Some(Slowdown { ratio, basis: SlowdownBasis::Measured, range: self.range() });
        }
        let whole_native =
            self.native.filter(|native| !native.run.is_cut() && debugged.run.is_cut() && native.active() > 0.0);
        let so_far = whole_native.map_or(1.0, |native| debugged.active() / native.active());
        Some(Slowdown {
            ratio: so_far.max(least_slowdown(debugged, stacks)),
            basis: SlowdownBasis::Estimated,
            range: None,
        })
    }

    fn range(&self) -> Option<SlowdownRange> {
        let [debugged, native] = [true, false].map(|is_debugged| self.series(is_debugged));
        let cold = usize::from(debugged.began_cold() || native.began_cold());
        let ratios: Vec<_> =
            debugged.runs.iter().zip(&native.runs).skip(cold).filter_map(|(a, b)| work::ratio(a, b)).collect();
        let (min, max) = (ratios.iter().copied().reduce(f64::min)?, ratios.iter().copied().reduce(f64::max)?);
        (ratios.len() > 1).then_some(SlowdownRange { min, max, pairs: ratios.len() })
    }

    /// The spread of the explained run's repeats. `None` for a single run, and for runs that were cut short.
    pub fn time_range(&self) -> Option<RunTimeRange> {
        match &self.series(self.subject.is_debugged).warm()[..] {
            runs @ [quickest, .., slowest] if !self.subject.run.is_cut() => {
                Some(RunTimeRange { min: quickest.active(), max: slowest.active(), runs: runs.len() })
            }
            _ => None,
        }
    }

    pub fn can_measure_speedup(&self) -> bool {
        work::did_the_same(self.subject, self.subject) || work::ratio(self.subject, self.subject).is_some()
    }

    pub fn was_tried(&self, change: &AutomaticRemedy) -> bool {
        !ComparableRunsOfOneKind::with_remedy(self.all, change).runs.is_empty()
    }

    /// The median of the runs with this remedy.
    pub fn trial(&self, change: &AutomaticRemedy) -> Option<&'a RunLedger<'r>> {
        ComparableRunsOfOneKind::with_remedy(self.all, change).median()
    }

    /// The gain over the whole run. `None` if the remedy was not tried, or if the run with it did other work.
    pub fn speedup(&self, change: &AutomaticRemedy, start: DebuggerStartupInclusion) -> Option<f64> {
        let trial = self.trial(change)?;
        let with_start = |ledger: &RunLedger| ledger.active() + ledger.cost(Cost::Startup);
        let subject = self.whole_subject();
        match start {
            DebuggerStartupInclusion::Counted if work::did_the_same(subject, trial) => {
                Some(with_start(subject) / with_start(trial))
            }
            _ => work::ratio(subject, trial),
        }
    }

    /// The least gain of a remedy with which the program ends after too few samples to be timed. `None` for other remedies.
    pub fn least_speedup_of_brief_trial(&self, change: &AutomaticRemedy) -> Option<f64> {
        let subject = self.whole_subject();
        let trial = self.trial(change).filter(|trial| work::did_the_same(subject, trial))?;
        let unseen = UNSEEN_SAMPLES * trial.longest_interval().seconds();
        (trial.active() < unseen).then(|| subject.active() / (trial.active() + unseen))
    }
}

/// A lower bound from the debugged run alone: without a debugger it would have no stops, no waits for a CPU after
/// them, and no time in the backend.
fn least_slowdown(debugged: &RunLedger, stacks: &ClassifiedStacks) -> f64 {
    let debuggers = debugged.seconds(|entry| {
        matches!(entry.cost, Cost::Stopped | Cost::Command)
            || (entry.cost == Cost::Queued && entry.reason().is_some())
            || (!entry.cost.is_set_aside() && entry.stack.is_some_and(|stack| stacks.get(stack).in_backend))
    });
    // The rest may be known from only a few samples, so the largest time that they allow is used.
    let (rest, interval) = ((debugged.active() - debuggers).max(0.0), debugged.longest_interval().seconds());
    let rest = rest + SAMPLING_ERROR_DEVIATIONS * (rest * interval).sqrt() + UNSEEN_SAMPLES * interval;
    if rest > 0.0 && !debugged.was_held_throughout() { (debugged.active() / rest).max(1.0) } else { 1.0 }
}

#[cfg(test)]
mod tests;
