//! `signals`: each signal stops the program, even one that the debugger passes on in silence.

use crate::analysis::diagnose::{CauseId, Evidence, Finding, UnclaimedTime};
use crate::analysis::ranked;
use crate::analysis::stop_reasons::StopReason;
use crate::debugger::gdb;
use crate::recording::SignalNumber;

pub const ID: CauseId = CauseId("signals");

pub(super) fn find(unclaimed: &mut UnclaimedTime) -> Option<Finding> {
    let forks = super::fork_churn::forks(unclaimed);
    let selected = unclaimed
        .stops(|reason| matches!(reason, StopReason::Signal(signal) if !(forks && signal == SignalNumber::CHILD)));
    let by_signal = ranked(unclaimed.entries(&selected).filter_map(|entry| match entry.reason() {
        Some(StopReason::Signal(signal)) => Some((signal, entry.seconds)),
        _ => None,
    }));
    let &(signal, _) = by_signal.first()?;
    let finding = unclaimed.take_stops(ID, format!("The debugger stops the program for each {signal}"), &selected)?;
    let finding = match unclaimed.answers.announced(signal) {
        true => finding.with_commands(
            &unclaimed.answers,
            &[&gdb::pass_silently(signal)],
            "to make each stop shorter; the stops remain",
        ),
        false => finding.with_evidence(Evidence::Observation(
            "`handle … nostop noprint` hides such a stop and does not remove it.",
        )),
    };
    Some(
        finding
            .with_remedy(format!("have fewer {signal}s sent while you debug: slow down or turn off what sends them")),
    )
}
