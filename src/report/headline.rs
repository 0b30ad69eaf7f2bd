//! The first line of a report, which says how much slower the program was.

use super::words::{ratio, seconds, short_time};
use crate::analysis::compare::{ComparedRuns, RunTimeRange, SlowdownRange};
use crate::analysis::ledger::{Cost, RunLedger};
use crate::analysis::phases::SteadyPhaseTimes;
use crate::analysis::{Analysis, SpeedVerdict};

/// A shorter time would be written as a few milliseconds, which is not worth a mention.
const SHORTEST_SET_ASIDE: f64 = 0.005;

/// It is about the steady phase if there is one, and otherwise about whole runs. A filter does not change it.
pub fn headline(analysis: &Analysis) -> String {
    let comparison @ ComparedRuns { subject, .. } = analysis.whole_comparison();
    let rank = subject.run.start.rank.map(|rank| format!(" (rank {rank})")).unwrap_or_default();
    let (program, aside, range) = (format!("{}{rank}", subject.title()), set_aside(subject), range(analysis));
    if let Some((steady, debugger)) = shown_steady_phase(analysis).zip(subject.debugger_name()) {
        let verdict = verdict_words(SpeedVerdict::of_measured_ratio(steady.ratio()));
        let [alone, debugged] = [steady.native, steady.debugged].map(seconds);
        return format!("{program}'s loop {verdict} under {debugger}: {alone} alone, {debugged} debugged");
    }
    let Some((debugger, verdict)) = subject.debugger_name().zip(analysis.verdict) else {
        let ran = if subject.run.start.attached_to.is_some() { "was sampled" } else { "ran" };
        return format!("{program} {ran} for {}{range}{aside}", seconds(subject.active()));
    };
    format!("{program} {} under {debugger}{range}: {}{aside}", verdict_words(verdict), times(comparison))
}

/// The sentences about the start and the whole run that follow a headline about the steady phase.
pub fn whole_run(analysis: &Analysis) -> Option<String> {
    let (steady, comparison) = (shown_steady_phase(analysis)?, analysis.whole_comparison());
    let start = match steady.longer_start {
        longer if longer >= SHORTEST_SET_ASIDE => format!("Its start takes {} longer. ", seconds(longer)),
        _ => String::new(),
    };
    Some(format!("{start}The whole run{}: {}{}.", range(analysis), times(comparison), set_aside(comparison.subject)))
}

/// The headline of runs that were cut short gives the time for a unit of progress, which is the steady phase already.
fn shown_steady_phase(analysis: &Analysis) -> Option<SteadyPhaseTimes> {
    analysis.steady.filter(|_| analysis.whole_comparison().seconds_per_unit().is_none())
}

/// The spread of repeated runs, in brackets. It is empty for single runs.
fn range(analysis: &Analysis) -> String {
    match (analysis.slowdown.and_then(|slowdown| slowdown.range), analysis.whole_comparison().time_range()) {
        (Some(SlowdownRange { min, max, pairs }), _) => {
            format!(" (median of {pairs} pairs; range {} to {})", ratio(min), ratio(max))
        }
        (None, Some(RunTimeRange { min, max, runs })) => {
            format!(" (median of {runs} runs; range {} to {})", seconds(min), seconds(max))
        }
        (None, None) => String::new(),
    }
}

fn verdict_words(verdict: SpeedVerdict) -> String {
    match verdict {
        SpeedVerdict::Slower(factor) => format!("is {} slower", ratio(factor)),
        // A lower bound is rounded down, so that it stays true.
        SpeedVerdict::AtLeastSlower(factor) => format!("is at least {} slower", ratio((factor * 10.0).floor() / 10.0)),
        SpeedVerdict::AboutAsFast => "is about as fast".into(),
        SpeedVerdict::NoSlower => "is no slower".into(),
        SpeedVerdict::Unknown => "ran".into(),
        SpeedVerdict::TooShortToTime => "is too short to time".into(),
        SpeedVerdict::SlowToStart => "is slow to start".into(),
        SpeedVerdict::HardlyRan => "hardly ran".into(),
        SpeedVerdict::Hangs => "hangs".into(),
        SpeedVerdict::StoodStill => "stood still".into(),
    }
}

fn times(comparison: ComparedRuns) -> String {
    let time =
        |ledger: &RunLedger| format!("{}{}", if ledger.run.is_cut() { "over " } else { "" }, seconds(ledger.active()));
    match (comparison.native, comparison.seconds_per_unit()) {
        (_, Some([debugged, alone])) => {
            format!("a unit of progress takes {} alone, {} debugged", short_time(alone), short_time(debugged))
        }
        (Some(native), None) => format!("{} alone, {} debugged", time(native), time(comparison.subject)),
        (None, None) => format!("{} debugged", seconds(comparison.subject.active())),
    }
}

/// The clause ", plus …" for the time that ratios leave out. It is empty if there is none.
pub fn set_aside(ledger: &RunLedger) -> String {
    let is_debugger = ledger.known_debugger().is_none_or(|debugger| debugger.is_gdb_based());
    let start = if is_debugger { "to start the debugger" } else { "to start it" };
    let aside = [(Cost::Startup, start), (Cost::Prompt, "at its prompt"), (Cost::Suspended, "suspended")];
    let aside = aside.iter().map(|&(cost, what)| (ledger.cost(cost), what));
    let aside: Vec<_> = aside
        .filter(|&(time, _)| time >= SHORTEST_SET_ASIDE)
        .map(|(time, what)| format!("{} {what}", seconds(time)))
        .collect();
    if aside.is_empty() { String::new() } else { format!(", plus {}", aside.join(" and ")) }
}
