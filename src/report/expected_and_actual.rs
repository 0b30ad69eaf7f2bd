//! The two sentences that a bug ticket opens with.

use super::headline::{set_aside, shown_steady_phase, verdict};
use super::phrases::event_names;
use super::stop_sentences::about_gpu;
use super::words::{seconds, short_time};
use crate::analysis::Analysis;
use crate::analysis::diagnose::FindingShare;
use crate::analysis::ledger::{Cost, RunLedger};
use crate::analysis::stop::StopReason;
use crate::recording::StopTrigger;

pub struct ExpectedAndActual {
    pub expected: String,
    pub actual: String,
}

impl ExpectedAndActual {
    /// `None` without a debugger or a failure, since nothing is expected of such a run.
    pub fn of(analysis: &Analysis) -> Option<Self> {
        if let Some(stop) = &analysis.stop {
            let is_fault = match stop.reason {
                StopReason::Trigger(recorded) => {
                    recorded.trigger.is_failure() || matches!(recorded.trigger, StopTrigger::Stall(_))
                }
                StopReason::Standstill(_) => true,
            };
            let sentences = [format!("{}.", verdict(analysis))].into_iter().chain(about_gpu(stop, &analysis.stacks));
            let actual = sentences.collect::<Vec<_>>().join(" ");
            return is_fault.then(|| Self { expected: "The program runs to its end.".into(), actual });
        }
        let comparison = analysis.whole_comparison();
        let debugger = comparison.subject.debugger_name()?;
        let time = |ledger: &RunLedger| {
            format!("{}{}", if ledger.run.is_cut() { "over " } else { "" }, seconds(ledger.active()))
        };
        let (what, alone, debugged) = match (shown_steady_phase(analysis), comparison.seconds_per_unit()) {
            (Some(steady), _) => ("The loop", Some(seconds(steady.native)), seconds(steady.debugged)),
            (None, Some([debugged, alone])) => ("A unit of progress", Some(short_time(alone)), short_time(debugged)),
            (None, None) => {
                let start = set_aside(comparison.subject, &[Cost::Startup]);
                let alone = comparison.native.filter(|_| comparison.unlike_work().is_none());
                ("The program", alone.map(time), time(comparison.subject) + &start)
            }
        };
        let mut expected = match alone {
            Some(alone) => format!("{what} takes about as long as without a debugger, which is {alone}."),
            None => format!("{what} takes about as long as without a debugger. No run alone did the same work."),
        };
        let mut actual = format!("Under {debugger} it takes {debugged}.");
        let findings = analysis.diagnosis.in_reading_order().into_iter().map(|(_, finding)| finding);
        let mut of_debugger = findings.filter(|finding| finding.share != FindingShare::AlsoAlone);
        if let Some(events) = of_debugger.find_map(|finding| finding.events) {
            let sentence = |each| format!(" One {} takes {}.", event_names(events.kind).0, short_time(each));
            expected += &events.each_alone.map(sentence).unwrap_or_default();
            actual += &sentence(events.each);
        }
        Some(Self { expected, actual })
    }
}
