//! `signals`: each signal stops the program, even one that the debugger passes on in silence.

use crate::analysis::diagnose::Finding;
use crate::analysis::diagnose::unclaimed::UnclaimedTime;
use crate::analysis::ranked;
use crate::analysis::stop_reasons::StopReason;
use crate::recording::SignalNumber;

pub fn find(case: &mut UnclaimedTime) -> Option<Finding> {
    let forks = super::fork_churn::forks(case);
    let claim =
        case.stops(|reason| matches!(reason, StopReason::Signal(signal) if !(forks && signal == SignalNumber::CHILD)));
    let by_signal = ranked(case.entries(&claim).filter_map(|entry| match entry.reason() {
        Some(StopReason::Signal(signal)) => Some((signal, entry.seconds)),
        _ => None,
    }));
    let &(signal, _) = by_signal.first()?;
    let finding = case.take_stops("signals", format!("The debugger stops the program for each {signal}"), &claim)?;
    let finding = match case.options.announced(signal) {
        true => finding.setting(
            &case.options,
            &[&format!("handle {signal} nostop noprint")],
            "to make each stop shorter; the stops remain",
        ),
        false => finding.because("`handle … nostop noprint` hides such a stop and does not remove it.".to_owned()),
    };
    Some(finding.remedy(format!("have fewer {signal}s sent while you debug: slow down or turn off what sends them")))
}
