//! How much longer one run took than another for the same work.

use super::unlike_work::UnlikeWork;
use crate::analysis::ledger::{Cost, RunLedger};
use crate::analysis::thresholds::{PROGRESS_STRETCHES, UNEVEN_PROGRESS_RATIO};
use crate::recording::{Micros, ProgressCountAtTime, Run};
use std::ops::Range;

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
    let (from, to) =
        other.first().zip(other.last()).map_or((u64::MAX, u64::MAX), |(first, last)| (first.units, last.units));
    let (all, run) = (&ledger.run.progress_marks, ledger.run);
    let marks = &all[all.partition_point(|mark| mark.at < run.start.delay && mark.units < from)..];
    let marks = &marks[..marks.partition_point(|mark| mark.at <= run.wall())];
    let [matched, steady] = PROGRESS_STRETCHES.map(|length| stretch(marks, to, length));
    let pace = ledger
        .work
        .warm_up
        .and_then(|warm_up| pace_after_a_disturbed_start(run, marks, matched, warm_up))
        .or(pace(steady).filter(|&steady| pace(matched).is_none_or(|matched| are_alike(steady, matched))))
        .or(pace(matched))?;
    let paused = ledger.cost(Cost::Prompt) + ledger.cost(Cost::Suspended);
    // The ledger does not keep when the pauses were, so they are taken as spread evenly.
    let running_share = 1.0 - paused / (paused + ledger.active());
    Some(pace * running_share)
}

/// A few milliseconds alone can match a whole debugged run, and the machine may be busy just then. The `matched` units
/// are no more work than those that follow them in `marks` if waits for a CPU explain why they were slow, and the
/// warm-up run, which shows whether the program causes such waits itself, did them at the later pace.
fn pace_after_a_disturbed_start(
    run: &Run,
    marks: &[ProgressCountAtTime],
    matched: &[ProgressCountAtTime],
    warm_up: &Run,
) -> Option<f64> {
    let (first, last) = (matched.first()?, matched.last()?);
    let (from, to) = (first.units, last.units);
    let [_, timed_well] = PROGRESS_STRETCHES;
    let later = pace(stretch(&marks[matched.len() - 1..], to, timed_well))?;
    let first_with = |units| warm_up.progress_marks.iter().position(|mark| mark.units >= units);
    let in_warm_up = pace(&warm_up.progress_marks[first_with(from)?..=first_with(to)?])?;
    let (measured, slow) = (pace(matched)?, UNEVEN_PROGRESS_RATIO * later);
    let without_waits = || measured - longest_wait_for_a_cpu(run, first.at..last.at).seconds() / (to - from) as f64;
    (measured >= slow && are_alike(in_warm_up, later) && without_waits() < slow).then_some(later)
}

/// The most that any one thread waited for a CPU in all during `span`.
fn longest_wait_for_a_cpu(run: &Run, span: Range<Micros>) -> Micros {
    // A sample has the waits since the one before it, so the tick that ends the span counts too.
    let first = run.ticks.partition_point(|tick| tick.at <= span.start);
    let last = run.ticks.partition_point(|tick| tick.at < span.end);
    let mut by_thread = vec![Micros(0); run.threads.len()];
    for sample in run.ticks.iter().take(last + 1).skip(first).flat_map(|tick| &tick.samples) {
        by_thread[sample.thread.index()] += sample.growth.queued;
    }
    by_thread.into_iter().max().unwrap_or_default()
}

/// The first of `marks` that reach `units` and last for `length`, or else all of them.
fn stretch(marks: &[ProgressCountAtTime], units: u64, length: Micros) -> &[ProgressCountAtTime] {
    let last = marks.iter().position(|mark| mark.units >= units && mark.at - marks[0].at >= length);
    last.map_or(marks, |last| &marks[..=last])
}

/// Seconds per unit from the first mark to the last.
fn pace(marks: &[ProgressCountAtTime]) -> Option<f64> {
    let (first, last) = (marks.first()?, marks.last()?);
    (last.units > first.units).then(|| (last.at - first.at).seconds() / (last.units - first.units) as f64)
}

fn are_alike(pace: f64, other: f64) -> bool {
    (1.0 / UNEVEN_PROGRESS_RATIO..UNEVEN_PROGRESS_RATIO).contains(&(pace / other))
}

fn sampled_marks<'r>(ledger: &RunLedger<'r>) -> &'r [ProgressCountAtTime] {
    let (marks, run) = (&ledger.run.progress_marks, ledger.run);
    let sampled = &marks[marks.partition_point(|mark| mark.at < run.start.delay)..];
    &sampled[..sampled.partition_point(|mark| mark.at <= run.wall())]
}
