//! Runs side by side. They are compared in seconds for the same work, never in shares.

mod functions;
mod ranks;
mod series;
mod work;

pub use functions::{FunctionKey, FunctionMatcher};
pub use ranks::{RankComparison, RankTime, RankVerdict};
pub use series::RepeatedRuns;

use crate::analysis::ledger::{Cost, LedgerEntry, RunLedger};
use crate::analysis::stacks::ClassifiedStacks;
use crate::cuda::CudaPath;
use crate::recording::RemedySettings;
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum SlowdownBasis {
    Measured,
    /// A lower bound.
    Estimated,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Slowdown {
    pub ratio: f64,
    pub basis: SlowdownBasis,
    /// With `--repeat`.
    pub range: Option<RatioRange>,
}

/// The least and the greatest ratio of a debugged run to the run alone before it.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct RatioRange {
    pub min: f64,
    pub max: f64,
    pub pairs: usize,
}

/// Whether a debugger's start is part of the time that a remedy is to shorten.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StartupTime {
    LeftOut,
    Counted,
}

/// The run alone, brought to the amount of work that the debugged run did.
#[derive(Clone, Copy)]
pub struct Baseline<'a, 'r> {
    pub profile: &'a RunLedger<'r>,
    /// One, unless the runs are compared per unit of progress.
    pub scale: f64,
}

impl<'a, 'r> Baseline<'a, 'r> {
    /// `None` if the two runs cannot be compared row by row.
    pub fn of(profile: &'a RunLedger<'r>, subject: &RunLedger) -> Option<Self> {
        let ratio = work::ratio(subject, profile)?;
        let was_watched = |run: &RunLedger| run.cost(Cost::Unsampled) < 0.1 * subject.active();
        match work::did_the_same(subject, profile) {
            true => (was_watched(subject) && was_watched(profile)).then_some(Self { profile, scale: 1.0 }),
            false => (profile.watched() > 0.0)
                .then(|| Self { profile, scale: subject.watched() / ratio / profile.watched() }),
        }
    }

    pub fn seconds(&self, is_wanted: impl Fn(&LedgerEntry) -> bool) -> f64 {
        self.profile.seconds(is_wanted) * self.scale
    }

    /// Work that was not watched has no counterpart in a run that is scaled to the work that was.
    pub fn rows(&self) -> Vec<((CudaPath, Cost), f64)> {
        let rows =
            self.profile.rows().into_iter().filter(|&((_, cost), _)| self.scale == 1.0 || cost != Cost::Unsampled);
        rows.map(|(row @ (_, cost), seconds)| (row, if cost.is_set_aside() { seconds } else { seconds * self.scale }))
            .collect()
    }
}

/// The run that is to be explained, and what it can be held against. Of repeated runs each is the median.
#[derive(Clone, Copy)]
pub struct Comparison<'a, 'r> {
    pub subject: &'a RunLedger<'r>,
    pub native: Option<&'a RunLedger<'r>>,
    /// `None` if the two runs cannot be compared row by row.
    pub baseline: Option<Baseline<'a, 'r>>,
    /// Ratios are those of whole runs, whatever a filter leaves of the two above.
    all: &'a [RunLedger<'r>],
    pairing: RunPair,
}

/// Which of a recording's runs are compared, by index.
#[derive(Clone, Copy)]
pub struct RunPair {
    pub subject: usize,
    pub native: Option<usize>,
    scale: Option<f64>,
    /// The other runs are other ranks, and no repeats.
    is_alone: bool,
}

impl RunPair {
    /// `None` without runs.
    pub fn of(all: &[RunLedger]) -> Option<Self> {
        let [debugged, native] = [true, false].map(|is_debugged| RepeatedRuns::plain(all, is_debugged).median());
        let (subject, native) = (debugged.or(native).or(all.first())?, debugged.and(native));
        let index = |profile: &RunLedger| all.iter().position(|other| std::ptr::eq(other, profile));
        let scale = native.and_then(|native| Baseline::of(native, subject)).map(|baseline| baseline.scale);
        Some(Self { subject: index(subject)?, native: native.and_then(index), scale, is_alone: false })
    }

    pub fn of_rank(subject: usize) -> Self {
        Self { subject, native: None, scale: None, is_alone: true }
    }

    /// For parts of the runs that hold different work.
    pub fn without_baseline(self) -> Self {
        Self { scale: None, ..self }
    }

    /// `shown` has a part of each run of `all`, or is the same.
    pub fn compare<'a, 'r>(self, all: &'a [RunLedger<'r>], shown: &'a [RunLedger<'r>]) -> Comparison<'a, 'r> {
        let native = self.native.map(|index| &shown[index]);
        let baseline = native.zip(self.scale).map(|(profile, scale)| Baseline { profile, scale });
        Comparison { subject: &shown[self.subject], native, baseline, all, pairing: self }
    }
}

impl<'a, 'r> Comparison<'a, 'r> {
    fn whole_subject(&self) -> &'a RunLedger<'r> {
        &self.all[self.pairing.subject]
    }

    pub fn is_of_parts(&self) -> bool {
        !std::ptr::eq(self.subject, self.whole_subject())
    }

    pub fn series(&self, is_debugged: bool) -> RepeatedRuns<'a, 'r> {
        let whole = std::slice::from_ref(self.whole_subject());
        RepeatedRuns::plain(if self.pairing.is_alone { whole } else { self.all }, is_debugged)
    }

    /// Debugged and alone, where the ratio rests on units of progress because a run was cut short.
    pub fn seconds_per_unit(&self) -> Option<[f64; 2]> {
        let native = self.native.filter(|native| !work::did_the_same(self.subject, native))?;
        Some([work::per_unit(self.subject, Some(native))?, work::per_unit(native, Some(self.subject))?])
    }

    /// The seconds that the debugger added to the entries that fit, where that was measured.
    pub fn added(&self, fits: impl Fn(&LedgerEntry) -> bool) -> Option<f64> {
        let counts = |entry: &LedgerEntry| !entry.cost.is_set_aside() && entry.cost != Cost::Unsampled && fits(entry);
        self.baseline.map(|alone| self.subject.seconds(counts) - alone.seconds(counts))
    }

    pub fn slowdown(&self, readings: &ClassifiedStacks) -> Option<Slowdown> {
        let debugged = Some(self.subject).filter(|subject| subject.is_debugged)?;
        if let Some(ratio) = self.native.and_then(|native| work::ratio(debugged, native)) {
            return Some(Slowdown { ratio, basis: SlowdownBasis::Measured, range: self.range() });
        }
        let whole_native =
            self.native.filter(|native| !native.run.is_cut() && debugged.run.is_cut() && native.active() > 0.0);
        let so_far = whole_native.map_or(1.0, |native| debugged.active() / native.active());
        Some(Slowdown {
            ratio: so_far.max(least_slowdown(debugged, readings)),
            basis: SlowdownBasis::Estimated,
            range: None,
        })
    }

    fn range(&self) -> Option<RatioRange> {
        let [debugged, native] = [true, false].map(|is_debugged| self.series(is_debugged));
        let cold = usize::from(debugged.began_cold() || native.began_cold());
        let ratios: Vec<_> =
            debugged.runs.iter().zip(&native.runs).skip(cold).filter_map(|(a, b)| work::ratio(a, b)).collect();
        let (min, max) = (ratios.iter().copied().reduce(f64::min)?, ratios.iter().copied().reduce(f64::max)?);
        (ratios.len() > 1).then_some(RatioRange { min, max, pairs: ratios.len() })
    }

    pub fn can_measure_speedup(&self) -> bool {
        work::ratio(self.subject, self.subject).is_some()
    }

    pub fn was_tried(&self, change: &RemedySettings) -> bool {
        !RepeatedRuns::trials(self.all, change).runs.is_empty()
    }

    /// `None` if it was not tried, or if the run with it did other work.
    pub fn speedup(&self, change: &RemedySettings, start: StartupTime) -> Option<f64> {
        let trial = RepeatedRuns::trials(self.all, change).median()?;
        let with_start = |profile: &RunLedger| profile.active() + profile.cost(Cost::Startup);
        let subject = self.whole_subject();
        match start {
            StartupTime::Counted if work::did_the_same(subject, trial) => Some(with_start(subject) / with_start(trial)),
            _ => work::ratio(subject, trial),
        }
    }
}

/// What the run's own ledger shows: without a debugger there would be no stops and no backend.
fn least_slowdown(debugged: &RunLedger, readings: &ClassifiedStacks) -> f64 {
    let debuggers = debugged.seconds(|entry| {
        entry.cost == Cost::Stopped
            || (!entry.cost.is_set_aside() && entry.stack.is_some_and(|stack| readings.get(stack).in_backend))
    });
    // The rest may stand on a handful of samples, so it is taken at the top of what they allow.
    let (rest, interval) = ((debugged.active() - debuggers).max(0.0), debugged.run.start.interval.seconds());
    let rest = rest + 2.0 * (rest * interval).sqrt() + 3.0 * interval;
    if rest > 0.0 && !debugged.was_held_throughout() { (debugged.active() / rest).max(1.0) } else { 1.0 }
}

#[cfg(test)]
mod tests;
