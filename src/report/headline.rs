//! The first line of a report, which says how much slower the program was.

use super::stop_sentences;
use super::words::{ratio, seconds, short_time};
use crate::analysis::compare::{ComparedRuns, RunTimeRange, SlowdownRange};
use crate::analysis::ledger::{Cost, RunLedger};
use crate::analysis::phases::SteadyPhaseTimes;
use crate::analysis::{Analysis, SpeedVerdict};

/// A shorter time would be written as a few milliseconds, which is not worth a mention.
const SHORTEST_SET_ASIDE: f64 = 0.005;
pub const SET_ASIDE: [Cost; 3] = [Cost::Startup, Cost::Prompt, Cost::Suspended];

/// It is about the steady phase if there is one, and otherwise about whole runs. A filter does not change it.
pub fn headline(analysis: &Analysis) -> String {
    let comparison @ ComparedRuns { subject, .. } = analysis.whole_comparison();
    let verdict = verdict(analysis);
    if analysis.stop.is_some() {
        return verdict;
    }
    if let Some(steady) = shown_steady_phase(analysis) {
        return format!("{verdict}: {} alone, {} debugged", seconds(steady.native), seconds(steady.debugged));
    }
    // The debugger's start is among the causes of the added time, and is said there unless the verdict is about it.
    let is_about_running =
        matches!(analysis.verdict, Some(SpeedVerdict::Slower(_) | SpeedVerdict::AboutAsFast | SpeedVerdict::NoSlower));
    let aside = match is_about_running && analysis.diagnosis.added.is_some() && !analysis.subject().is_filtered {
        true => set_aside(subject, &[Cost::Prompt, Cost::Suspended]),
        false => set_aside(subject, &SET_ASIDE),
    };
    match subject.debugger_name().and(analysis.verdict) {
        Some(_) => format!("{verdict}{}: {}{aside}", range(analysis), times(comparison)),
        None => format!("{verdict}{}{aside}", range(analysis)),
    }
}

/// The headline without the times that are compared.
pub fn verdict(analysis: &Analysis) -> String {
    let subject = analysis.whole_comparison().subject;
    if let Some(stop) = &analysis.stop {
        return stop_sentences::headline(stop, subject.title(), &analysis.stacks);
    }
    let rank = subject.run.start.rank.map(|rank| format!(" (rank {rank})")).unwrap_or_default();
    let program = format!("{}{rank}", subject.title());
    match (subject.debugger_name().zip(analysis.verdict), shown_steady_phase(analysis)) {
        (Some((debugger, _)), Some(steady)) => {
            format!(
                "{program}'s loop {} under {debugger}",
                verdict_words(SpeedVerdict::of_measured_ratio(steady.ratio()))
            )
        }
        (Some((debugger, verdict)), None) => format!("{program} {} under {debugger}", verdict_words(verdict)),
        (None, _) => {
            let ran = if subject.run.start.attached_to.is_some() { "was sampled" } else { "ran" };
            format!("{program} {ran} for {}", seconds(subject.active()))
        }
    }
}

/// The sentence about the whole run that follows a headline about the steady phase. Its debugged time has the debugger's start,
/// so that it is the time alone plus all that the summary lists as added.
pub fn whole_run(analysis: &Analysis) -> Option<String> {
    let ComparedRuns { subject, native, .. } = shown_steady_phase(analysis).map(|_| analysis.whole_comparison())?;
    let native = native?;
    let [alone, debugged] = [(native, 0.0), (subject, subject.cost(Cost::Startup))]
        .map(|(ledger, start)| format!("{}{}", lower_bound_mark(ledger), seconds(ledger.active() + start)));
    let aside = set_aside(subject, &[Cost::Prompt, Cost::Suspended]);
    Some(format!("The whole run takes {alone} alone and {debugged} debugged{aside}{}.", range(analysis)))
}

fn lower_bound_mark(ledger: &RunLedger) -> &'static str {
    if ledger.run.is_cut() { "over " } else { "" }
}

/// The headline of runs that were cut short gives the time for a unit of progress, which is the steady phase already.
pub fn shown_steady_phase(analysis: &Analysis) -> Option<SteadyPhaseTimes> {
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
    let time = |ledger: &RunLedger| format!("{}{}", lower_bound_mark(ledger), seconds(ledger.active()));
    match (comparison.native, comparison.seconds_per_unit()) {
        (_, Some([debugged, alone])) => {
            format!("a unit of progress takes {} alone, {} debugged", short_time(alone), short_time(debugged))
        }
        (Some(native), None) => format!("{} alone, {} debugged", time(native), time(comparison.subject)),
        (None, None) => format!("{} debugged", seconds(comparison.subject.active())),
    }
}

/// The clause ", plus …" for the time that ratios leave out. It is empty if there is none.
pub fn set_aside(ledger: &RunLedger, costs: &[Cost]) -> String {
    let is_debugger = ledger.known_debugger().is_none_or(|debugger| debugger.is_gdb_based());
    let start = if is_debugger { "to start the debugger" } else { "to start it" };
    let aside = [(Cost::Startup, start), (Cost::Prompt, "at its prompt"), (Cost::Suspended, "suspended")];
    let aside = aside.iter().filter(|(cost, _)| costs.contains(cost)).map(|&(cost, what)| (ledger.cost(cost), what));
    let aside: Vec<_> = aside
        .filter(|&(time, _)| time >= SHORTEST_SET_ASIDE)
        .map(|(time, what)| format!("{} {what}", seconds(time)))
        .collect();
    if aside.is_empty() { String::new() } else { format!(", plus {}", aside.join(" and ")) }
}
