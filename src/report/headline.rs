//! The first line: how much slower.

use super::view::debugger_of;
use crate::analysis::compare::{Comparison, RatioRange, Slowdown, SlowdownBasis};
use crate::analysis::diagnose::words::{ratio, seconds, short_time};
use crate::analysis::ledger::{Cost, RunLedger};
use crate::recording::DebuggerKind;

/// Two runs of one program differ by less than this for no reason.
pub const NOTICEABLE: f64 = 1.15;
/// Below this the start of a process outweighs its work.
pub const SHORTEST_COMPARABLE: f64 = 0.05;

pub fn headline(comparison: Comparison, slowdown: Option<Slowdown>) -> String {
    let Comparison { subject, native, .. } = comparison;
    let rank = subject.run.start.rank.map(|rank| format!(" (rank {rank})")).unwrap_or_default();
    let (program, active) = (format!("{}{rank}", subject.program), seconds(subject.active()));
    let aside = set_aside(subject);
    let (Some(debugger), Some(slowdown)) = (debugger_of(subject), slowdown) else {
        let ran = if subject.run.start.attached_to.is_some() { "was sampled" } else { "ran" };
        return format!("{program} {ran} for {active}{}{aside}", spread(comparison));
    };
    let so_far = |is_cut| if is_cut { "over " } else { "" };
    let times = match native {
        Some(_) if let Some([debugged, alone]) = comparison.seconds_per_unit() => {
            format!("a unit of progress takes {} alone, {} debugged", short_time(alone), short_time(debugged))
        }
        Some(native) => {
            let alone = seconds(native.active());
            format!("{}{alone} alone, {}{active} debugged", so_far(native.run.is_cut()), so_far(subject.run.is_cut()))
        }
        None => format!("{active} debugged"),
    };
    let verdict = match slowdown.basis {
        _ if subject.active() < SHORTEST_COMPARABLE && subject.run.start.attached_to.is_some() => "hardly ran".into(),
        _ if subject.was_held_throughout() => "stood still".into(),
        _ if subject.active() < SHORTEST_COMPARABLE => "is too short to time".into(),
        SlowdownBasis::Measured if slowdown.ratio >= NOTICEABLE => format!("is {} slower", ratio(slowdown.ratio)),
        SlowdownBasis::Measured if slowdown.ratio >= 1.0 / NOTICEABLE => "is about as fast".into(),
        SlowdownBasis::Measured => "is no slower".into(),
        SlowdownBasis::Estimated if slowdown.ratio >= NOTICEABLE => {
            format!("is at least {} slower", ratio((slowdown.ratio * 10.0).floor() / 10.0))
        }
        SlowdownBasis::Estimated => "ran".into(),
    };
    let spread = match slowdown.range {
        Some(RatioRange { min, max, pairs }) => {
            format!(" (median of {pairs} pairs; range {} to {})", ratio(min), ratio(max))
        }
        None => spread(comparison),
    };
    format!("{program} {verdict} under {debugger}{spread}: {times}{aside}")
}

/// ", plus …", or nothing.
pub fn set_aside(subject: &RunLedger) -> String {
    let start = if subject.debugger == Some(DebuggerKind::Sanitizer) { "to start it" } else { "to start the debugger" };
    let aside = [(Cost::Startup, start), (Cost::Prompt, "at its prompt"), (Cost::Suspended, "suspended")];
    let aside = aside.iter().map(|&(cost, what)| (subject.cost(cost), what)).filter(|&(time, _)| time >= 0.005);
    let aside: Vec<_> = aside.map(|(time, what)| format!("{} {what}", seconds(time))).collect();
    if aside.is_empty() { String::new() } else { format!(", plus {}", aside.join(" and ")) }
}

/// For repeated runs that have no ratio.
fn spread(comparison: Comparison) -> String {
    match &comparison.series(comparison.subject.is_debugged).warm()[..] {
        runs @ [quickest, .., slowest] if !comparison.subject.run.is_cut() => {
            format!(
                " (median of {} runs; range {} to {})",
                runs.len(),
                seconds(quickest.active()),
                seconds(slowest.active())
            )
        }
        _ => String::new(),
    }
}
