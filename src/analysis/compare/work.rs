//! How much longer one run took than another for the same work.

use super::unlike_work::UnlikeWork;
use crate::analysis::ledger::{Cost, RunLedger};
use crate::analysis::thresholds::{PROGRESS_STRETCHES, UNEVEN_PROGRESS_RATIO};
use crate::recording::{ProgressCountAtTime, Run};

/// Whether both runs went on to their own end, and nothing shows that they did different work.
pub fn did_the_same(a: &RunLedger, b: &RunLedger) -> bool {
    a.run.own_exit().is_some() && b.run.own_exit().is_some() && UnlikeWork::between(a, b).is_none()
}

/// The time of `a` over the time of `b`. `None` if their work cannot be matched.
pub fn ratio(a: &RunLedger, b: &RunLedger) -> Option<f64> {
    let (a, b) =
        if did_the_same(a, b) { (a.active(), b.active()) } else { (per_unit(a, Some(b))?, per_unit(b, Some(a))?) };
    (b > 0.0).then_some(a / b)
}

/// The time of `a` for a unit of progress over that of `b`. `None` unless both have lines of `--progress`.
pub fn progress_ratio(a: &RunLedger, b: &RunLedger) -> Option<f64> {
    let (a, b) = (per_unit(a, Some(b))?, per_unit(b, Some(a))?);
    (a > 0.0 && b > 0.0).then_some(a / b)
}

/// Seconds per unit of progress, between the marks of the sampled part. Later units may take longer than early ones, so a
/// run that got further than `other` is timed only as far as that one got, unless its pace stays the same beyond.
pub fn per_unit(ledger: &RunLedger, other: Option<&RunLedger>) -> Option<f64> {
    let other = other.map(sampled_marks).unwrap_or_default();
    let [matched, steady] = paces(ledger.run, other);
    // A few milliseconds alone can match a whole debugged run, and the machine may be busy just then. If the warm-up run
    // did the same units faster and at the steady pace, they are no more work than the later ones.
    let in_warm_up = ledger.work.warm_up.and_then(|warm_up| paces(warm_up, other)[0]);
    let undisturbed = in_warm_up.filter(|&pace| Some(pace) < matched);
    let is_even = |steady: &f64| {
        let is_like_steady = |pace| (1.0 / UNEVEN_PROGRESS_RATIO..UNEVEN_PROGRESS_RATIO).contains(&(steady / pace));
        matched.is_none_or(is_like_steady) || undisturbed.is_some_and(is_like_steady)
    };
    let pace = steady.filter(is_even).or(matched)?;
    let paused = ledger.cost(Cost::Prompt) + ledger.cost(Cost::Suspended);
    // The ledger does not keep when the pauses were, so they are taken as spread evenly.
    let running_share = 1.0 - paused / (paused + ledger.active());
    Some(pace * running_share)
}

/// Seconds per unit over the units of `other`, continued to the length of each of [`PROGRESS_STRETCHES`].
fn paces(run: &Run, other: &[ProgressCountAtTime]) -> [Option<f64>; 2] {
    let (from, to) =
        other.first().zip(other.last()).map_or((u64::MAX, u64::MAX), |(first, last)| (first.units, last.units));
    let all = &run.progress_marks;
    let marks = &all[all.partition_point(|mark| mark.at < run.start.delay && mark.units < from)..];
    let marks = &marks[..marks.partition_point(|mark| mark.at <= run.wall())];
    PROGRESS_STRETCHES.map(|length| {
        let first = marks.first()?;
        let last = marks.iter().find(|mark| mark.units >= to && mark.at - first.at >= length).or(marks.last())?;
        (last.units > first.units).then(|| (last.at - first.at).seconds() / (last.units - first.units) as f64)
    })
}

fn sampled_marks<'r>(ledger: &RunLedger<'r>) -> &'r [ProgressCountAtTime] {
    let (marks, run) = (&ledger.run.progress_marks, ledger.run);
    let sampled = &marks[marks.partition_point(|mark| mark.at < run.start.delay)..];
    &sampled[..sampled.partition_point(|mark| mark.at <= run.wall())]
}
